package machine_test

import (
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"

	"github.com/nearside-operator/nearside/internal/machine"
	"github.com/nearside-operator/nearside/internal/numa"
)

func TestMachine(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Machine")
}

// described reads [group] with the fields.
func described(fields string) *machine.Group {
	GinkgoHelper()
	fleet, err := load(group(fields))
	Expect(err).NotTo(HaveOccurred())
	return &fleet[0]
}

var _ = Describe("a described machine", func() {
	It("numbers first threads before second ones, and keeps a socket's zones close", func() {
		zone := described("zones: 4, sockets: 2, coresPerZone: 3, threadsPerCore: 2, coresPerL3: 2").Machine().Zones[2]
		Expect(zone.Cores).To(Equal([]machine.Core{
			{CPUs: []int{6, 18}, Socket: 1, L3: 4}, {CPUs: []int{7, 19}, Socket: 1, L3: 4}, {CPUs: []int{8, 20}, Socket: 1, L3: 5},
		}))
		Expect(zone.Distances).To(Equal([]int{21, 21, 10, 12}))
	})

	DescribeTable("gives the last zone its CPUs", func(fields string, want ...int) {
		zones := described("coresPerZone: 2, threadsPerCore: 2, " + fields).Machine().Zones
		Expect(zones[len(zones)-1].CPUs()).To(Equal(want))
	},
		Entry("with a core's threads together", "cpuNumbering: threadsTogether", 4, 5, 6, 7),
		Entry("with the zones in turn", "cpuNumbering: zonesInTurn", 1, 5, 3, 7),
		Entry("with cores of one thread", "singleThreadCoresPerZone: 1", 2, 5, 3),
		Entry("where another zone has more", "singleThreadCoresPerZone: [0, 2]", 2, 3),
	)

	It("shares its sockets among the zones that have CPUs", func() {
		zones := described("zones: 4, sockets: 2, coresPerZone: [1, 1, 0, 0], memoryPerZone: [8Gi, 0, 96Gi, 96Gi]").Machine().Zones
		Expect(zones[1]).To(And(HaveField("Cores", []machine.Core{{CPUs: []int{1}, Socket: 1, L3: 1}}), HaveField("Memory", BeZero())))
		Expect(zones[2]).To(And(HaveField("Cores", BeEmpty()), HaveField("Distances", []int{21, 21, 10, 21})))
	})

	It("has devices in some zones, and in none", func() {
		idle, err := described("zones: 4, devicesPerZone: {nvidia.com/gpu: [2, 0, 2, 0]}, devicesWithoutZone: {nvidia.com/gpu: 1}").Machine().Idle()
		Expect(err).NotTo(HaveOccurred())
		Expect(idle.Report.Devices).To(Equal([]numa.DevicePool{{Resource: "nvidia.com/gpu", Groups: []numa.DeviceGroup{
			{Healthy: 1}, {Zones: numa.MaskOf(0), Healthy: 2}, {Zones: numa.MaskOf(2), Healthy: 2},
		}}}))
		Expect(idle.Allocatable.Name("nvidia.com/gpu", "").Value()).To(BeEquivalentTo(5))
	})

	It("takes another configuration field by field", func() {
		m := described("kubelet: {cpuManagerPolicy: static, reservedSystemCPUs: '0', evictionHard: {}}").Machine()
		changed, err := machine.Overlay(&m.Kubelet, []byte(`{"reservedSystemCPUs": "0,4"}`))
		Expect(err).NotTo(HaveOccurred())
		m.Kubelet = *changed
		idle, err := m.Idle()
		Expect(err).NotTo(HaveOccurred())
		Expect(idle.Report.Reserved.String()).To(Equal("0,4"))
		Expect(idle.Allocatable[corev1.ResourceMemory]).To(Equal(idle.Capacity[corev1.ResourceMemory]))
	})
})

var _ = Describe("a group's DRA devices", func() {
	const standard resourcev1.QualifiedName = "resource.kubernetes.io/numaNode"
	one := resourcev1.DeviceAttribute{IntValue: new(int64(1))}

	DescribeTable("tell their zone", func(fields string, want map[resourcev1.QualifiedName]resourcev1.DeviceAttribute) {
		pool := described("zones: 4, sockets: 2, draDevices: [{perZone: [0, 1, 0, 0], withoutZone: 1, " + fields + "}]").DRA()[0]
		Expect(pool.Zones).To(Equal(map[string]int{pool.Devices[0].Name: 1, pool.Devices[1].Name: machine.NoZone}))
		for _, name := range []resourcev1.QualifiedName{standard, "dra.net/numaNode", "numa", "numaNode"} {
			Expect(pool.Devices[0].Attributes[name]).To(Equal(want[name]), "%s", name)
			Expect(pool.Devices[1].Attributes).NotTo(HaveKey(name))
		}
	},
		Entry("as a number", "driver: gpu.nvidia.com", attributes{standard: one}),
		Entry("as a list with the nearest zones", "driver: gpu.nvidia.com, zoneAttribute: list", attributes{standard: {IntValues: []int64{1, 0}}}),
		Entry("under both of dranet's names", "driver: dra.net", attributes{standard: one, "dra.net/numaNode": one}),
		Entry("under dranet's older name", "driver: dra.net, zoneAttribute: older", attributes{"dra.net/numaNode": one}),
		Entry("under NVIDIA's older name", "driver: gpu.nvidia.com, zoneAttribute: older", attributes{"numa": one}),
		Entry("not at all", "driver: dra.net, zoneAttribute: none", attributes{}),
	)

	It("make one pool for each driver, in as many slices as it needs", func() {
		g := described("draDevices: [{driver: gpu.nvidia.com, perZone: 32}, {driver: gpu.nvidia.com, perZone: [0, 1], attributes: {productName: {string: L4}}}]")
		slices := machine.Slices("cnf-0", 3, g.DRA())
		Expect(slices).To(HaveExactElements(HaveField("Spec.Devices", HaveLen(64)), HaveField("Spec.Devices", ConsistOf(HaveField("Name", "gpu-64")))))
		Expect(slices).To(HaveEach(HaveField("Spec.Pool", resourcev1.ResourcePool{Name: "cnf-0", Generation: 3, ResourceSliceCount: 2})))
		Expect(slices[1].Spec.Devices[0].Attributes["productName"].StringValue).To(HaveValue(Equal("L4")))
		Expect(machine.Fleet{*g}.DeviceClasses()).To(ConsistOf(HaveField("Name", "gpu.nvidia.com")))
	})
})

type attributes = map[resourcev1.QualifiedName]resourcev1.DeviceAttribute
