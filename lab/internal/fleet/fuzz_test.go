package fleet_test

import (
	"os"
	"path/filepath"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/nearside-operator/nearside/lab/internal/fleet"
)

// FuzzLoad requires that a fleet file is refused by name, or else describes the machines that it says.
// A costly amount that reached the kubelet's own checks would show as a hang.
func FuzzLoad(f *testing.F) {
	for _, fields := range []string{
		"count: 2, threadsPerCore: 2, sockets: 1, coresPerL3: 2, devicesPerZone: {example.com/nic: 1}, hugepagesPerZone: {hugepages-1Gi: 2Gi}",
		"pool: cnf, labels: {a: b}, taints: [{key: k, effect: NoSchedule}]",
		"kubelet: {cpuManagerPolicy: static, reservedSystemCPUs: '0-1', topologyManagerPolicy: restricted, evictionHard: {memory.available: 5%}}",
		"kubelet: {memoryManagerPolicy: Static, reservedMemory: [{numaNode: 0, limits: {memory: 100Mi}}]}",
		"memoryPerZone: '1e-999999999'",
		"hugepagesPerZone: {hugepages-1e-999999999: 1}",
		"kubelet: {kubeReserved: {cpu: '1e-999999999'}}",
		"kubelet: {evictionHard: {memory.available: '1e-999999999'}}",
		"kubelet: {containerLogMaxSize: '1e-999999999'}",
		"kubelet: {reservedSystemCPUs: '0-99999999999'}",
	} {
		f.Add([]byte(group(fields)))
	}
	path := filepath.Join(f.TempDir(), "fleet.yaml")
	f.Fuzz(func(t *testing.T, data []byte) {
		g := NewWithT(t)
		g.Expect(os.WriteFile(path, data, 0o600)).To(Succeed())
		groups, err := fleet.Load(path)
		if err != nil {
			g.Expect(err).To(MatchError(HavePrefix(path)))
		}
		for _, group := range groups {
			g.Expect(group.Machine().Zones).To(HaveLen(group.Zones))
			g.Expect(group.NodeNames()).To(HaveLen(group.Count))
		}
	})
}
