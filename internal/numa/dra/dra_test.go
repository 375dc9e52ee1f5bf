package dra_test

import (
	"fmt"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"

	"github.com/nearside-operator/nearside/internal/numa"
	"github.com/nearside-operator/nearside/internal/numa/dra"
	"github.com/nearside-operator/nearside/internal/wellknown"
)

func TestDRA(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "DRA")
}

const driver = "gpu.example.com"

type attributes = map[resourcev1.QualifiedName]resourcev1.DeviceAttribute

func number(n int64) resourcev1.DeviceAttribute { return resourcev1.DeviceAttribute{IntValue: &n} }

// machine has CPUs in zones 0 to 2. Zone 4 has none, and is nearest to zone 1.
func machine() numa.Geometry {
	cores := []numa.CoreGroup{{}}
	return numa.NewGeometry([]numa.Zone{{ID: 0, Cores: cores}, {ID: 1, Cores: cores}, {ID: 2, Cores: cores}, {ID: 4, Distances: []int{80, 40, 80, 10}}})
}

// slice has a device for each entry, named by its position.
func slice(devices ...attributes) *resourcev1.ResourceSlice {
	s := &resourcev1.ResourceSlice{Spec: resourcev1.ResourceSliceSpec{Driver: driver, NodeName: new("node"), Pool: resourcev1.ResourcePool{Name: "node"}}}
	for i, device := range devices {
		s.Spec.Devices = append(s.Spec.Devices, resourcev1.Device{Name: fmt.Sprint(i), Attributes: device})
	}
	return s
}

func in(zone int64) attributes { return attributes{dra.ZoneAttribute: number(zone)} }

func nodeOf(slices ...*resourcev1.ResourceSlice) *dra.Node {
	return dra.NewNode("node", machine(), slices)
}

var _ = DescribeTable("A device's zone",
	func(device attributes, want int) {
		Expect(nodeOf(slice(device)).Devices).To(HaveExactElements(HaveField("Zone", want)))
	},
	Entry("is the standard attribute", in(1), 1),
	Entry("is the first of a list", attributes{dra.ZoneAttribute: {IntValues: []int64{1, 0}}}, 1),
	Entry("is dranet's older name", attributes{"dra.net/numaNode": number(2)}, 2),
	Entry("is a name in the driver's domain", attributes{"numa": number(1)}, 1),
	Entry("is such a name in full, as text", attributes{driver + "/numaNode": {StringValue: new("1")}}, 1),
	Entry("is the standard one where names disagree", attributes{"numaNode": number(0), dra.ZoneAttribute: number(2)}, 2),
	Entry("is the nearest with CPUs", in(4), 1),
	Entry("is none without an attribute", attributes{"other.example.com/numaNode": number(0)}, dra.NoZone),
	Entry("is none for -1", in(-1), dra.NoZone),
	Entry("is none if the machine lacks it", in(3), dra.NoZone),
	Entry("is none for a huge number", in(1<<32), dra.NoZone),
)

var _ = It("takes only a node's own devices, of each pool's newest generation", func() {
	old, current, elsewhere, shared, perDevice := slice(in(0)), slice(in(1)), slice(in(0)), slice(in(0)), slice(in(0), in(2))
	current.Spec.Pool.Generation = 1
	elsewhere.Spec.NodeName, elsewhere.Spec.Pool.Name = new("other"), "other"
	shared.Spec.NodeName, shared.Spec.AllNodes, shared.Spec.Pool.Name = nil, new(true), "shared"
	perDevice.Spec.NodeName, perDevice.Spec.PerDeviceNodeSelection, perDevice.Spec.Pool.Name = nil, new(true), "rack"
	perDevice.Spec.Devices[1].NodeName = new("node")
	Expect(nodeOf(old, current, elsewhere, shared, perDevice).Zones()).To(Equal(numa.MaskOf(1, 2)))
})

var _ = Describe("An allocation", func() {
	// Devices 0 and 1 are in zone 0, 2 and 3 in zone 1, 4 and 5 in zone 2, and 6 in none.
	node := nodeOf(slice(in(0), in(0), in(1), in(1), in(2), in(2), nil))
	apart := numa.Pinning{{Name: "app", Zones: numa.MaskOf(0)}, {Name: "proxy", Zones: numa.MaskOf(1)}}
	var (
		pod   *corev1.Pod
		claim dra.Claim
	)
	BeforeEach(func() {
		pod = &corev1.Pod{Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "app"}, {Name: "proxy"}}}}
		pod.Spec.Containers[0].Resources.Claims = []corev1.ResourceClaim{{Name: "gpu"}}
		claim = dra.Claim{Ref: "gpu", ResourceClaim: &resourcev1.ResourceClaim{}}
		claim.Spec.Devices.Requests = []resourcev1.DeviceRequest{{Name: "r", Exactly: &resourcev1.ExactDeviceRequest{}}}
	})
	misses := func(pinning numa.Pinning, request string, devices ...int) []dra.Span {
		claim.Status.Allocation = &resourcev1.AllocationResult{}
		results := &claim.Status.Allocation.Devices.Results
		for _, i := range devices {
			*results = append(*results, resourcev1.DeviceRequestAllocationResult{Request: request, Driver: driver, Pool: "node", Device: fmt.Sprint(i)})
		}
		return node.Misses(pod, pinning, []dra.Claim{claim})
	}

	It("follows the container that names the claim", func() {
		Expect(misses(apart, "r", 0, 1)).To(BeEmpty())
		Expect(fmt.Sprint(misses(apart, "r", 2))).To(Equal("[app has its CPUs in zone 0, and DRA devices in zone 1]"))
	})

	It("cannot follow two containers in different zones", func() {
		pod.Spec.Containers[1].Resources.Claims = []corev1.ResourceClaim{{Name: "gpu", Request: "r"}}
		Expect(misses(apart, "r", 0)).To(HaveExactElements(HaveField("Container", "proxy")))
	})

	It("follows the whole pod if no pinned container names the claim", func() {
		pod.Spec.Containers[0].Resources.Claims[0].Request = "another"
		Expect(misses(apart, "r", 2)).To(BeEmpty())
		Expect(misses(apart, "r", 4)).To(HaveLen(1))
	})

	It("follows the container that asks for an extended resource", func() {
		claim.Ref, claim.Spec.Devices.Requests[0].Name = "", "container-1-request-0"
		Expect(misses(apart, "container-1-request-0", 2)).To(BeEmpty())
		Expect(misses(apart, "container-1-request-0", 0)).To(HaveLen(1))
	})

	It("may take the fewest zones that hold it, with the CPUs' among them, unless the pod asks for one", func() {
		Expect(misses(apart, "r", 0, 1, 4)).To(BeEmpty())
		Expect(misses(apart, "r", 0, 2)).To(HaveLen(1))
		Expect(misses(apart, "r", 0, 2, 4)).To(HaveLen(1))
		Expect(misses(apart, "r", 2, 3, 4)).To(HaveLen(1))
		pod.Annotations = map[string]string{wellknown.AlignmentAnnotation: string(numa.AlignmentSingleZone)}
		Expect(misses(apart, "r", 0, 1, 4)).To(HaveLen(1))
	})

	It("is not aligned with CPUs that are not pinned", func() { Expect(misses(nil, "r", 0)).To(HaveLen(1)) })

	It("is left alone for a device without a zone, admin access and all devices", func() {
		Expect(misses(apart, "r", 6)).To(BeEmpty())
		request := &claim.Spec.Devices.Requests[0]
		request.Exactly.AdminAccess = new(true)
		Expect(misses(apart, "r", 2)).To(BeEmpty())
		request.Exactly = nil
		request.FirstAvailable = []resourcev1.DeviceSubRequest{{Name: "all", AllocationMode: resourcev1.DeviceAllocationModeAll}, {Name: "one"}}
		Expect(misses(apart, "r/all", 2)).To(BeEmpty())
		Expect(misses(apart, "r/one", 2)).To(HaveLen(1))
	})
})
