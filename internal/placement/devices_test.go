package placement_test

import (
	"fmt"
	"slices"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nearside-operator/nearside/internal/ledger/ledgertest"
	"github.com/nearside-operator/nearside/internal/numa/dra"
	"github.com/nearside-operator/nearside/internal/placement"
	"github.com/nearside-operator/nearside/internal/wellknown"
)

const driver = "gpu.example.com"

// withDRA gives each node so many devices in each zone. Template "n" asks for n of them, and ResourceClaim "shared" for one.
func (s scene) withDRA(perZone ...int) scene {
	namespace := pinned("any", 1).Namespace
	s.DRA = &placement.DRA{
		Classes: []resourcev1.DeviceClass{{ObjectMeta: metav1.ObjectMeta{Name: "gpu"}, Spec: resourcev1.DeviceClassSpec{ExtendedResourceName: new(string(ledgertest.GPU))}}},
		Claims:  []resourcev1.ResourceClaim{{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "shared", UID: "shared"}, Spec: claimFor(1)}},
	}
	for count := 1; count <= 8; count++ {
		s.DRA.Templates = append(s.DRA.Templates, resourcev1.ResourceClaimTemplate{
			ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: fmt.Sprint(count)}, Spec: resourcev1.ResourceClaimTemplateSpec{Spec: claimFor(count)},
		})
	}
	for _, node := range s.Nodes {
		spec := resourcev1.ResourceSliceSpec{Driver: driver, NodeName: &node.Name, Pool: resourcev1.ResourcePool{Name: node.Name, ResourceSliceCount: 1}}
		for zone, count := range perZone {
			for i := range count {
				spec.Devices = append(spec.Devices, resourcev1.Device{
					Name:       fmt.Sprintf("gpu-%d-%d", zone, i),
					Attributes: map[resourcev1.QualifiedName]resourcev1.DeviceAttribute{dra.ZoneAttribute: {IntValue: new(int64(zone))}},
				})
			}
		}
		s.DRA.Slices = append(s.DRA.Slices, resourcev1.ResourceSlice{ObjectMeta: metav1.ObjectMeta{Name: node.Name}, Spec: spec})
	}
	return s
}

func claimFor(count int) resourcev1.ResourceClaimSpec {
	spec := resourcev1.ResourceClaimSpec{}
	spec.Devices.Requests = []resourcev1.DeviceRequest{{Name: "gpu", Exactly: &resourcev1.ExactDeviceRequest{DeviceClassName: "gpu", Count: int64(count)}}}
	dra.DefaultClaim(&spec)
	return spec
}

func claiming(pod *corev1.Pod, count int) *corev1.Pod {
	pod.Spec.ResourceClaims = []corev1.PodResourceClaim{{Name: "gpu", ResourceClaimTemplateName: new(fmt.Sprint(count))}}
	return pod
}

func sharing(pod *corev1.Pod) *corev1.Pod {
	pod.Spec.ResourceClaims = []corev1.PodResourceClaim{{Name: "gpu", ResourceClaimName: new("shared")}}
	return pod
}

func insisting(pod *corev1.Pod) *corev1.Pod {
	metav1.SetMetaDataAnnotation(&pod.ObjectMeta, wellknown.AlignmentAnnotation, "required")
	return pod
}

// fill returns how many such pods fit, and how many of those are misaligned.
func (s scene) fill(pod *corev1.Pod) [2]int {
	c, question := s.ask(ample, times(100, pod)...)
	placed := c.InOrder(question).Placed
	return [2]int{len(placed), countMisaligned(placed)}
}

func countMisaligned(placed []placement.Placement) int {
	return len(slices.DeleteFunc(slices.Clone(placed), func(p placement.Placement) bool { return !p.Misaligned }))
}

var _ = Describe("DRA devices", func() {
	var one, two scene
	BeforeEach(func() {
		one, two = machines(cpus(48, 48)).withDRA(4, 4), machines(cpus(48, 48), cpus(48, 48)).withDRA(4, 4)
	})

	DescribeTable("are taken by the pods that are placed", func(pod *corev1.Pod, fit, misaligned int) {
		Expect(one.fill(pod)).To(Equal([2]int{fit, misaligned}))
	},
		Entry("in the other zone once the CPUs' has none", claiming(pinned("a", 4), 1), 8, 4),
		Entry("only beside the CPUs for a pod that insists", insisting(claiming(pinned("a", 4), 1)), 4, 0),
		Entry("all aligned where CPUs and devices run out together", insisting(claiming(pinned("a", 12), 1)), 8, 0),
		Entry("from two zones for more than one has", insisting(claiming(pinned("a", 4), 6)), 1, 0),
		Entry("as an extended resource", ledgertest.Pod("a", zone{CPUs: 4, GPUs: 2}), 4, 2),
		Entry("anywhere for a pod without pinned CPUs", claiming(&corev1.Pod{ObjectMeta: pinned("a").ObjectMeta}, 3), 2, 0),
	)

	It("leave an extended resource to a node's device plugin", func() {
		s := machines([]zone{{CPUs: 48, GPUs: 1}, {CPUs: 48, GPUs: 2}}).withDRA(4, 4)
		Expect(s.fill(ledgertest.Pod("a", zone{CPUs: 4, GPUs: 1}))).To(Equal([2]int{3, 0}))
	})

	It("say what is missing in which zone", func() {
		Expect(one.inSomeOrder(ample, times(5, insisting(claiming(pinned("a", 4), 1)))...).Why().Message()).To(
			MatchRegexp(`^claim gpu needs 1 device of class gpu in zone 0, where .* would have its CPUs; free: 0, 4 \(the pod has`))
		Expect(one.inSomeOrder(ample, times(3, claiming(pinned("a", 4), 3))...).Why().Message()).To(
			Equal("the pod needs 3 devices of class gpu; the whole node has 2 free"))
	})

	It("go misaligned only when no node aligns the pod", func() {
		two.DRA.Slices[0].Spec.Devices = two.DRA.Slices[0].Spec.Devices[3:]
		placed := two.inSomeOrder(ample, times(6, claiming(pinned("a", 4), 1))...).Placed
		Expect([]int{countMisaligned(placed[:5]), countMisaligned(placed)}).To(Equal([]int{0, 1}))
	})

	It("are freed with the last pod that has them", func() {
		after := one.inSomeOrder(ample, claiming(pinned("large", 4), 7), sharing(pinned("a", 1)), sharing(pinned("b", 1))).After()
		n, q := after.Nodes[0], after.NewQuery(claiming(pinned("new", 1), 1))
		Expect(n.Pods).To(HaveLen(3))
		Expect([]bool{q.FitsWithout(n), q.FitsWithout(n, n.Pods[0]), q.FitsWithout(n, n.Pods[1]), q.FitsWithout(n, n.Pods[1:]...)}).To(
			Equal([]bool{false, true, false, true}))
	})

	It("keep the pods of a named claim on one node, which the search picks", func() {
		s, pods := machines(cpus(8, 8), cpus(16, 16)).withDRA(1, 1), times(3, sharing(pinned("a", 8)))
		Expect(s.inSomeOrder(ample, pods...).Placed).To(And(HaveLen(3), HaveEach(HaveField("Node", "n1"))))
		Expect(s.inAnyOrder(ample, pods...)).To(HaveField("Fits", false))
		Expect(s.inAnyOrder(ample, pods[:2]...)).To(HaveField("Fits", true))
	})

	It("are counted once if several nodes reach them", func() {
		two.DRA.Slices = two.DRA.Slices[:1]
		two.DRA.Slices[0].Spec.NodeName, two.DRA.Slices[0].Spec.AllNodes = nil, new(true)
		Expect(two.fill(insisting(claiming(pinned("a", 4), 1)))).To(Equal([2]int{8, 0}))
	})

	It("serve several claims up to their capacity", func() {
		s := machines(cpus(48, 48)).withDRA(1)
		device := &s.DRA.Slices[0].Spec.Devices[0]
		device.AllowMultipleAllocations = new(true)
		device.Capacity = map[resourcev1.QualifiedName]resourcev1.DeviceCapacity{"bandwidth": {Value: resource.MustParse("100")}}
		s.DRA.Templates[0].Spec.Spec.Devices.Requests[0].Exactly.Capacity = &resourcev1.CapacityRequirements{
			Requests: map[resourcev1.QualifiedName]resource.Quantity{"bandwidth": resource.MustParse("30")},
		}
		Expect(s.fill(claiming(pinned("a", 1), 1))).To(Equal([2]int{3, 0}))
	})

	It("are kept from pods by a taint rule", func() {
		one.DRA.TaintRules = []resourcev1.DeviceTaintRule{{Spec: resourcev1.DeviceTaintRuleSpec{
			DeviceSelector: &resourcev1.DeviceTaintSelector{Device: new("gpu-0-0")},
			Taint:          resourcev1.DeviceTaint{Key: "broken", Effect: resourcev1.DeviceTaintEffectNoSchedule},
		}}}
		Expect(one.fill(claiming(pinned("a", 4), 1))).To(Equal([2]int{7, 4}))
	})

	DescribeTable("cannot be had", func(spoil func(*placement.DRA), message string) {
		spoil(one.DRA)
		c := placement.New(one.Input)
		q := c.NewQuery(claiming(pinned("a", 4), 1))
		trial := q.Try(c.Nodes[0])
		Expect(trial.Fits()).To(BeFalse())
		Expect(q.ClaimFault() + trial.Message()).To(ContainSubstring(message))
	},
		Entry("without the template", func(d *placement.DRA) { d.Templates = nil }, "there is no ResourceClaimTemplate 1 in namespace"),
		Entry("without the class", func(d *placement.DRA) { d.Classes = nil }, "there is no DeviceClass gpu"),
		Entry("by an empty request", func(d *placement.DRA) { d.Templates[0].Spec.Spec.Devices.Requests[0].Exactly = nil }, "needs either exactly"),
		Entry("by a selector that does not compile", func(d *placement.DRA) {
			d.Templates[0].Spec.Spec.Devices.Requests[0].Exactly.Selectors = []resourcev1.DeviceSelector{{CEL: &resourcev1.CELDeviceSelector{Expression: "device."}}}
		}, "cannot be allocated"),
	)

	It("are left out, with a word, if the input has none", func() {
		c := placement.New(machines(cpus(8)).Input)
		q := c.NewQuery(claiming(pinned("a", 4), 1))
		Expect([]bool{q.Check(c.Nodes[0]).Fits(), q.ClaimsUnchecked()}).To(HaveEach(BeTrue()))
	})
})
