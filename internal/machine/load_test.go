package machine_test

import (
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/nearside-operator/nearside/internal/machine"
)

func load(text string) (machine.Fleet, error) {
	return machine.ReadFleet("fleet.yaml", strings.NewReader(text))
}

// group is a valid group, with the given fields laid over it.
func group(fields string) string {
	return "- {<<: {name: cnf, zones: 2, coresPerZone: 4, memoryPerZone: 8Gi}, " + fields + "}\n"
}

var _ = Describe("a fleet file", func() {
	It("defaults to one node in the worker pool, and may have several documents", func() {
		groups, err := load(group("") + "---\n" + strings.TrimPrefix(group("name: gpu, count: 2, pool: fast"), "- "))
		Expect(err).NotTo(HaveOccurred())
		Expect(groups[0].NodeNames()).To(Equal([]string{"cnf-0"}))
		Expect(groups[1].NodeNames()).To(Equal([]string{"gpu-0", "gpu-1"}))
		Expect(groups.Pools()).To(Equal([]string{"worker", "fast"}))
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
		Entry(nil, group("labels: {'a b': c}"), "labels: Invalid value"),
		Entry(nil, group("taints: [{key: gpu}]"), "taints[0].effect"),
		Entry(nil, group("taints: [{key: gpu, effect: NoSchedule}, {key: gpu, effect: NoSchedule}]"), "taints[1]: repeats"),
		Entry(nil, group("count: -1"), "count: want 0 to 5000, found -1"),
		Entry(nil, group("count: 2.5"), "count: want a whole number"),
		Entry(nil, group("count: "), "count: has no value"),
		Entry(nil, group("count: 3000")+group("name: more, count: 3000"), "count: brings the fleet to 6000 nodes"),
		Entry(nil, strings.Repeat(group(""), machine.MaxGroups+1), "more than 100 groups"),
		Entry(nil, group("zones: 1000000000"), "zones: want 1 to 64"),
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
		Entry(nil, group("devicesPerZone: {example.com/nic: 99999}"), "devicesPerZone.example.com/nic: want 0 to 1024"),
		Entry(nil, group("kubelet: {cpuManagerPolcy: static}"), `unknown field "kubelet.cpuManagerPolcy"`),
		Entry(nil, group("kubelet: {cpuManagerPolicyOptions: {full-pcpus-only: true}}"), "full-pcpus-only: want text, found true; put the value in quotes"),
		Entry(nil, group("kubelet: {topologyManagerPolicy: single-numa}"), "kubelet: topologyManagerPolicy"),
		Entry(nil, group("kubelet: {cpuManagerPolicy: static}"), "reservedSystemCPUs"),
		Entry(nil, group("kubelet: {reservedSystemCPUs: '0,9'}"), `kubelet: reservedSystemCPUs: "0,9" names CPUs that the machine lacks; it has 0-7`),
		Entry(nil, group("kubelet: {reservedSystemCPUs: '0-99999999999'}"), "of the CPUs 0-7"),
		Entry(nil, group("kubelet: {memoryManagerPolicy: Static}"), "kubelet: memoryManagerPolicy Static and reservedMemory"),
		Entry(nil, group("kubelet: {systemReserved: {memory: 1Ti}}"), "but the machine has 16Gi"),
		Entry(nil, group("host: {os: darwin}"), "host.os: want linux or windows"),
		Entry(nil, group("host: {configFile: /etc/../../kubelet.yaml}"), "host.configFile: want an absolute path"),
		Entry(nil, group("host: {inDropIn: [maxPods]}"), "host.configDir: missing"),
		Entry(nil, group("host: {inFlags: [maxPods]}"), `fields that kubelet sets, each once; found "maxPods"`),
		Entry(nil, group("labels: "), "labels: has no value"),
		Entry(nil, group("coresPerZone: [4]"), "coresPerZone: the list has 1 values and zones is 2"),
		Entry(nil, group("coresPerZone: []"), "coresPerZone: the list has 0 values"),
		Entry(nil, group("coresPerZone: [4, ~]"), "coresPerZone[1]: has no value"),
		Entry(nil, group("coresPerZone: [4, -1]"), "coresPerZone[1]: want 0 to 4096, found -1"),
		Entry(nil, group("coresPerZone: [4, [4]]"), "coresPerZone[1]: want a whole number"),
		Entry(nil, group("coresPerZone: '4, 4'"), "coresPerZone: want a whole number"),
		Entry(nil, group("coresPerZone: [0, 0]"), "coresPerZone: missing or 0"),
		Entry(nil, group("threadsPerCore: [2, 0]"), "threadsPerCore[1]: want 1 to 8 for a zone that has cores"),
		Entry(nil, group("singleThreadCoresPerZone: 5"), "singleThreadCoresPerZone: want 0 to 4, found 5"),
		Entry(nil, group("cpuNumbering: random"), "cpuNumbering: want one of [threadsApart threadsTogether zonesInTurn]"),
		Entry(nil, group("distances: [[10, 21]]"), "distances: want 2 rows of 2 numbers"),
		Entry(nil, group("distances: [[10, 2], [2, 10]]"), "distances[0][1]: want 10 to 255"),
		Entry(nil, group("memoryPerZone: [8Gi, 8GB]"), `memoryPerZone[1]: want an amount such as 4, 500m or 16Gi, found "8GB"`),
		Entry(nil, group(`memoryPerZone: [8Gi, "1e-999999999"]`), "memoryPerZone[1]: the exponent"),
		Entry(nil, group("memoryPerZone: [0, 0]"), "no zone has memory"),
		Entry(nil, group("memoryPerZone: [8Gi, 0], hugepagesPerZone: {hugepages-1Gi: 2Gi}"), "leaves nothing of memoryPerZone in zone 1"),
		Entry(nil, group("hugepagesPerZone: {hugepages-1e-999999999: 1}"), "hugepagesPerZone: want a name"),
		Entry(nil, group("ephemeralStorage: 500"), "ephemeralStorage: want 256Mi to 64Pi"),
		Entry(nil, group("devicesPerZone: {example.com/nic: [0, 0]}"), "devicesPerZone.example.com/nic: missing or 0"),
		Entry(nil, group("devicesPerZone: {example.com/nic: [1, 1, 1]}"), "devicesPerZone.example.com/nic: the list has 3 values"),
		Entry(nil, group("devicesWithoutZone: {fpga: 1}"), "devicesWithoutZone: want a name with a domain"),
		Entry(nil, group("kubeletVersion: latest"), "kubeletVersion: want a version"),
		Entry(nil, group("kubelet: {cpuManagerPolicy: static, reservedSystemCPUs: '0-7'}"), "keep all 8 CPUs"),
		Entry(nil, group("kubelet: {kubeReserved: {cpu: '1e-999999999'}}"), "kubeReserved: the exponent"),
		Entry(nil, group("kubelet: {evictionHard: {memory.available: NaN%}}"), "evictionHard.memory.available: want an amount"),
		Entry(nil, group("memoryPerZone: [0, 8Gi], kubelet: {memoryManagerPolicy: Static, reservedMemory: [{numaNode: 0, limits: {memory: 100Mi}}]}"),
			"reservedMemory[0]: 100Mi is more than zone 0 has"),
		Entry(nil, group("kubelet: {featureGates: {podLevelResourceManagers: true}}"), "write PodLevelResourceManagers"),
		Entry(nil, group("kubelet: {featureGates: {PodLevelResourceManagers: true, PodLevelResources: false}}"), "needs PodLevelResources"),
		Entry(nil, group("kubelet: {reservedSystemCPUs: '0', kubeReservedCgroup: /kube}"), "cannot be used with systemReservedCgroup"),
		Entry(nil, group("kubelet: {reservedMemory: [{numaNode: 0, limits: {cpu: 1}}]}"), `want memory above 0, found 1 of "cpu"`),
		Entry(nil, group("kubelet: {reservedMemory: [{limits: {memory: 1Gi}}, {limits: {memory: 1Gi}}]}"), "reservedMemory[1]: repeats zone 0"),
		Entry(nil, group("draDevices: [{perZone: 1}]"), "draDevices[0].driver: want a name"),
		Entry(nil, group(`draDevices: [{driver: "a' || true || '", perZone: 1}]`), "draDevices[0].driver: want a name such as"),
		Entry(nil, group("draDevices: [{driver: dra.net}]"), "draDevices[0].perZone: missing or 0"),
		Entry(nil, group("draDevices: [{driver: dra.net, perZone: 1000}]"), "draDevices: makes 2000 devices"),
		Entry(nil, group("draDevices: [{driver: dra.net, perZone: 1, zoneAttribute: int}]"), "draDevices[0].zoneAttribute: want one of"),
		Entry(nil, group("draDevices: [{driver: dra.net, perZone: 1, attributes: {speed: {int: 1, bool: true}}}]"), "attributes.speed: want one of"),
		Entry(nil, group("draDevices: [{driver: dra.net, perZone: 1, capacity: {link-speed: 1G}}]"), "capacity: want a name"),
		Entry(nil, group("draDevices: [{driver: dra.net, perZone: 1}, {driver: dra.net, perZone: 1, extendedResourceName: example.com/nic}]"),
			`draDevices[1]: an earlier entry gives class "dra.net" another driver or extendedResourceName`),
	)
})
