package machine_test

import (
	"testing"

	. "github.com/onsi/gomega"

	"github.com/nearside-operator/nearside/internal/numa"
)

// FuzzLoad requires that a fleet file is refused by name, or else describes the machines that it says.
// A costly amount that got past the checks would show as a hang.
func FuzzLoad(f *testing.F) {
	for _, fields := range []string{
		"count: 2, threadsPerCore: 2, sockets: 1, coresPerL3: 2, devicesPerZone: {example.com/nic: 1}, hugepagesPerZone: {hugepages-1Gi: 2Gi}",
		"coresPerZone: [4, 0], memoryPerZone: [0, 8Gi], threadsPerCore: [2, 0], singleThreadCoresPerZone: 1, devicesWithoutZone: {example.com/fpga: 1}",
		"draDevices: [{driver: gpu.nvidia.com, perZone: [2, 0], withoutZone: 1, zoneAttribute: list}], distances: [[10, 32], [32, 10]]",
		"kubelet: {cpuManagerPolicy: static, kubeReserved: {cpu: 2500m}, cpuManagerPolicyOptions: {distribute-cpus-across-numa: 'true'}}",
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
	f.Fuzz(func(t *testing.T, data []byte) {
		g := NewWithT(t)
		groups, err := load(string(data))
		if err != nil {
			g.Expect(err).To(MatchError(HavePrefix("fleet.yaml")))
		}
		for _, group := range groups {
			idle, err := group.Machine().Idle()
			g.Expect(err).NotTo(HaveOccurred())
			g.Expect(idle.Report.Zones).To(HaveLen(group.Zones))
			g.Expect(numa.Encode(idle.Report)).Error().NotTo(HaveOccurred())
			g.Expect(group.NodeNames()).To(HaveLen(group.Count))
		}
	})
}
