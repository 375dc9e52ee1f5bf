package advisor_test

import (
	"fmt"
	"maps"
	"math/rand/v2"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	"github.com/nearside-operator/nearside/internal/kubectl/advisor"
	"github.com/nearside-operator/nearside/internal/kubectl/answer"
	build "github.com/nearside-operator/nearside/internal/kubectl/snapshot/snapshottest"
	"github.com/nearside-operator/nearside/internal/numa"
)

var _ = Describe("usage", func() {
	usage := func(n *build.Node) answer.NodeUsage {
		c := advisor.New(cluster(n))
		return c.NodeUsage(c.Nodes[0]).Pools[0].Nodes[0]
	}
	sized := func(cpus, gpus int64) OmegaMatcher {
		return And(HaveField("CPUs", cpus), WithTransform(func(pod *answer.Largest) int64 { return pod.Devices[build.GPU] }, Equal(gpus)))
	}
	limitedBy := func(resource corev1.ResourceName, cause, message string) OmegaMatcher {
		return HaveField("LimitedBy", ContainElement(answer.Limit{Resource: resource, Cause: cause, Message: message}))
	}
	gpusInZone1 := func(n *build.Node) {
		n.Report.Devices[0].Groups = []numa.DeviceGroup{{Zones: numa.MaskOf(1), Healthy: 4}}
	}

	It("gives each zone, what is stranded, and the largest pod", func() {
		u := usage(node("a").Free(6, 9))
		Expect(u.Zones[0].Resources[0].Total).To(Equal(answer.Total{Amount: answer.Amount{Resource: "cpu", Allocatable: 16, Free: 6}, Stranded: 6}))
		Expect(u.Zones[1].Resources[1].Amount).To(Equal(answer.Amount{Resource: "memory", Allocatable: 64 << 30, Free: 63 << 30}))
		Expect(u.Totals[0]).To(Equal(answer.Total{Amount: answer.Amount{Resource: "cpu", Allocatable: 32, Free: 15}, Stranded: 6}))
		Expect(u.Largest).To(And(sized(9, 0), HaveField("Memory", int64(63<<30)), limitedBy("cpu", "cpu", "the pod needs 10 CPUs in one zone; free: 6, 9")))
		Expect(u.Holders).To(HaveExactElements(HaveField("CPUs", "2-11"), HaveField("CPUs", "20-26")))
	})

	It("strands nothing in an idle pool", func() {
		c := advisor.New(cluster(node("a").GPUs(4), gpuNode().With(func(n *build.Node) { n.Object.Name, n.Report.Node, n.Exporter.Spec.NodeName = "b", "b", "b" })))
		Expect(c.Usage(c.Nodes).Pools[0].Totals).To(And(HaveLen(3), HaveEach(HaveField("Stranded", BeZero()))))
	})

	It("counts devices in the largest pod", func() {
		Expect(usage(gpuNode())).To(And(HaveField("Largest", And(sized(32, 8), HaveField("LimitedBy", BeEmpty()))), HaveField("LargestWithDevices", BeNil())))
		Expect(usage(node("a").GPUs(4)).Largest).To(And(sized(16, 4), limitedBy(build.GPU, "device", "the pod needs 5 example.com/gpu in one zone; free: 4, 4")))
	})

	It("gives a second pod where the devices are in the zone with fewer CPUs", func() {
		u := usage(node("a").GPUs(2).With(gpusInZone1).Free(16, 4))
		Expect(u.Largest).To(sized(16, 0))
		Expect(u.LargestWithDevices).To(And(sized(4, 4), HaveField("LimitedBy", ContainElement(And(HaveField("Resource", corev1.ResourceCPU), HaveField("Cause", "apart"))))))
	})

	It("blames the node's totals where unpinned pods leave less than a zone has", func() {
		u := usage(node("a").Free(8, 0).Bind(build.NewPod("sidecars", "app 3500m").With(burstable)))
		Expect(u.Largest).To(And(sized(4, 0), limitedBy("cpu", "totals", "the pod needs 5 CPUs; the whole node has 4.5 free")))
	})

	It("says why a node takes no pod", func() {
		Expect(usage(node("a").Free(0, 0))).To(And(HaveField("Largest", BeNil()), HaveField("NoPod.Cause", "cpu")))
	})

	It("gives largest pods that fit, and that cannot have more of anything", func() {
		random, seconds := rand.New(rand.NewPCG(3, 3)), 0
		for range 200 {
			n := randomGPUNode(random, "a")
			n.Object.Spec = corev1.NodeSpec{}
			if random.IntN(2) == 0 {
				n.With(gpusInZone1)
			}
			fits := func(limits map[corev1.ResourceName]int64) bool {
				return explain(cluster(n), pod(fmt.Sprintf("app %d memory=%d %s=%d", limits["cpu"], limits["memory"], build.GPU, limits[build.GPU]))).Fits
			}
			u := usage(n)
			if u.LargestWithDevices != nil {
				seconds++
			}
			for _, largest := range []*answer.Largest{u.Largest, u.LargestWithDevices} {
				if largest == nil {
					continue
				}
				limits := map[corev1.ResourceName]int64{"cpu": largest.CPUs, "memory": largest.Memory, build.GPU: largest.Devices[build.GPU]}
				if limits[build.GPU] == 0 { // a limit of 0 is not the same as none
					Expect(explain(cluster(n), pod(fmt.Sprintf("app %d memory=%d", largest.CPUs, largest.Memory))).Fits).To(BeTrue(), "%+v", largest)
				} else {
					Expect(fits(limits)).To(BeTrue(), "%+v", largest)
				}
				for name, step := range map[corev1.ResourceName]int64{"cpu": 1, "memory": 1 << 20, build.GPU: 1} {
					more := maps.Clone(limits)
					more[name] += step
					Expect(fits(more)).To(BeFalse(), "%+v with more %s", largest, name)
				}
			}
			if u.Largest != nil {
				Expect(explain(cluster(n), pinned("new", int(u.Largest.CPUs)+1)).Fits).To(BeFalse())
			}
		}
		Expect(seconds).To(BeNumerically(">", 10))
	})
})
