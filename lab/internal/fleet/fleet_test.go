package fleet_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/nearside-operator/nearside/lab/internal/fleet"
	"github.com/nearside-operator/nearside/lab/internal/managers"
)

func TestFleet(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Fleet files")
}

func load(text string) (fleet.Fleet, error) {
	path := filepath.Join(GinkgoT().TempDir(), "fleet.yaml")
	Expect(os.WriteFile(path, []byte(text), 0o600)).To(Succeed())
	return fleet.Load(path)
}

// group is a valid group, with the given fields laid over it.
func group(fields string) string {
	return "- {<<: {name: cnf, zones: 2, coresPerZone: 4, memoryPerZone: 8Gi}, " + fields + "}\n"
}

var _ = Describe("a fleet file", func() {
	It("numbers CPUs through the first threads, zone by zone, and then the second", func() {
		groups, err := load(group("threadsPerCore: 2, sockets: 1, coresPerL3: 2, devicesPerZone: {example.com/nic: 1}"))
		Expect(err).NotTo(HaveOccurred())
		zone := groups[0].Machine().Zones[1]
		Expect(zone.Cores[2]).To(Equal(managers.Core{CPUs: []int{6, 14}, Socket: 0, L3: 3}))
		Expect(zone.Distances).To(Equal([]uint64{12, 10}))
		Expect(groups[0].Devices()["example.com/nic"]).To(Equal([]managers.Device{{ID: "nic-0-0", Zones: []int{0}}, {ID: "nic-1-0", Zones: []int{1}}}))
	})

	It("defaults to one node in the worker pool, and may have several documents", func() {
		groups, err := load(group("") + "---\n" + strings.TrimPrefix(group("name: gpu, count: 2, pool: fast"), "- "))
		Expect(err).NotTo(HaveOccurred())
		Expect(groups[0].NodeNames()).To(Equal([]string{"cnf-0"}))
		Expect(groups[1].NodeNames()).To(Equal([]string{"gpu-0", "gpu-1"}))
		Expect(groups.Pools()).To(Equal([]string{"worker", "fast"}))
	})

	It("is built in for a lab that is given none", func() {
		Expect(fleet.Default()).To(HaveLen(2))
	})

	DescribeTable("is refused with the field at fault",
		func(text, want string) { Expect(load(text)).Error().To(MatchError(ContainSubstring(want))) },
		func(_, want string) string { return want },
		Entry(nil, "# nothing\n", "fleet.yaml: no groups"),
		Entry(nil, "just text", `group 1: want a mapping, found "just text"`),
		Entry(nil, "- {}", "group 1: name: missing"),
		Entry(nil, "- {name: cnf}", `group 1 ("cnf"): zones: missing or 0`),
		Entry(nil, group("coresPerzone: 4"), `unknown field "coresPerzone"; check its spelling`),
		Entry(nil, group("name: ../etc"), "name: want up to 40 lower-case letters"),
		Entry(nil, group("")+group(""), `group 2 ("cnf"): name: already used by group 1`),
		Entry(nil, group("pool: master"), "pool: the lab's own nodes have this role"),
		Entry(nil, group("labels: {'a b': c}"), "labels: Invalid value"),
		Entry(nil, group("taints: [{key: gpu}]"), "taints[0].effect"),
		Entry(nil, group("taints: [{key: gpu, effect: NoSchedule}, {key: gpu, effect: NoSchedule}]"), "taints[1]: repeats"),
		Entry(nil, group("count: -1"), "count: want 0 to 500, found -1"),
		Entry(nil, group("count: 2.5"), "count: want a whole number"),
		Entry(nil, group("count: "), "count: has no value"),
		Entry(nil, group("count: 300")+group("name: more, count: 300"), "count: brings the fleet to 600 nodes"),
		Entry(nil, strings.Repeat(group(""), fleet.MaxGroups+1), "more than 100 groups"),
		Entry(nil, group("zones: 1000000000"), "zones: want 1 to 16"),
		Entry(nil, group("zones: 3, sockets: 2"), "sockets: 3 zones cannot be shared evenly among 2"),
		Entry(nil, group("threadsPerCore: 0"), "threadsPerCore: missing or 0"),
		Entry(nil, group("coresPerZone: 4000"), "coresPerZone: makes 8000 CPUs"),
		Entry(nil, group("memoryPerZone: 64GB"), `memoryPerZone: want an amount such as 4, 500m or 16Gi, found "64GB"`),
		Entry(nil, group("memoryPerZone: 64"), "memoryPerZone: want whole KiB from 256Mi"),
		Entry(nil, group(`memoryPerZone: "1e-999999999"`), "is past 999"),
		Entry(nil, group("hugepagesPerZone: {1Gi: 2Gi}"), "hugepagesPerZone: want a name such as hugepages-2Mi"),
		Entry(nil, group("hugepagesPerZone: {hugepages-1G: 2G}"), `found "hugepages-1G"`),
		Entry(nil, group("hugepagesPerZone: {hugepages-1Gi: 4}"), "hugepages-1Gi: want the size of the pool, a multiple of 1Gi"),
		Entry(nil, group("hugepagesPerZone: {hugepages-1Gi: 8Gi}"), "leaves nothing of memoryPerZone"),
		Entry(nil, group("devicesPerZone: {nic: 1}"), "devicesPerZone: want a name with a domain"),
		Entry(nil, group("devicesPerZone: {example.com/nic: 99999}"), "devicesPerZone.example.com/nic: want 1 to 1024"),
		Entry(nil, group("kubelet: {cpuManagerPolcy: static}"), `unknown field "kubelet.cpuManagerPolcy"`),
		Entry(nil, group("kubelet: {cpuManagerPolicyOptions: {full-pcpus-only: true}}"), "full-pcpus-only: want text, found true; put the value in quotes"),
		Entry(nil, group("kubelet: {topologyManagerPolicy: single-numa}"), "kubelet: topologyManagerPolicy"),
		Entry(nil, group("kubelet: {cpuManagerPolicy: static}"), "reservedSystemCPUs"),
		Entry(nil, group("kubelet: {reservedSystemCPUs: '0,9'}"), `kubelet: reservedSystemCPUs: "0,9" names CPUs that the machine lacks; it has 0-7`),
		Entry(nil, group("kubelet: {reservedSystemCPUs: '0-99999999999'}"), "names CPUs that the machine lacks"),
		Entry(nil, group("kubelet: {memoryManagerPolicy: Static}"), "kubelet: memoryManagerPolicy Static and reservedMemory"),
		Entry(nil, group("kubelet: {systemReserved: {memory: 1Ti}}"), "but the machine has 16Gi"),
		Entry(nil, group("host: {os: darwin}"), "host.os: want linux or windows"),
		Entry(nil, group("host: {configFile: /etc/../../kubelet.yaml}"), "host.configFile: want an absolute path"),
		Entry(nil, group("host: {inDropIn: [maxPods]}"), "host.configDir: missing"),
		Entry(nil, group("host: {inFlags: [maxPods]}"), `fields that kubelet sets, each once; found "maxPods"`),
		Entry(nil, group("kubelet: {featureGates: {Unheard: true}}"), "kubelet: featureGates: unrecognized feature gate: Unheard"),
	)
})
