package kubelet_test

import (
	"fmt"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	podresourcesv1 "k8s.io/kubelet/pkg/apis/podresources/v1"

	"github.com/nearside-operator/nearside/internal/exporter/kubelet"
	"github.com/nearside-operator/nearside/internal/numa"
)

var _ = Describe("A report", func() {
	var s *kubelet.Snapshot
	BeforeEach(func() { s = busyNode() })
	unsettled := func(cause string) {
		GinkgoHelper()
		Expect(s.Report()).Error().To(And(MatchError(kubelet.ErrUnsettled), MatchError(ContainSubstring(cause))))
	}

	Context("with the state files", func() {
		It("lists a pod as soon as the files have all of it, init containers included", func() {
			s.Pods = []*kubelet.Pod{pod("a", "1", withInit("3"), pending)}
			s.List, s.State = listing(entry("a", 1)), cpuState(`{"A":{"init":"1-3","app":"1"}}`)
			Expect(holdings(s)).To(ConsistOf("A;app cpu=1;init cpu=1-3"))
		})

		It("waits for an admission that is under way, and leaves out one that never finished", func() {
			s.Pods = []*kubelet.Pod{pod("a", "1", withInit("3"), pending)}
			s.List, s.State = listing(entry("a")), cpuState(`{"A":{"init":"1-3"}}`)
			unsettled("ns/a (A) is being admitted")
			s.Lasting = nil
			Expect(holdings(s)).To(BeEmpty())
		})

		It("leaves out a pod that the kubelet had not reached when it replied", func() {
			s.Pods = []*kubelet.Pod{pod("a", "1", withInit("3"), pending)}
			Expect(holdings(s)).To(BeEmpty())
			s.State = cpuState(`{"A":{"init":"1-3"}}`)
			Expect(holdings(s)).To(BeEmpty())
		})

		It("waits for the files of a pod that holds only its init container's CPUs", func() {
			s.Pods, s.List = []*kubelet.Pod{pod("a", "500m", withInit("2"))}, listing(entry("a"))
			unsettled("holds less than it asks for")
			s.State = cpuState(`{"A":{"init":"1-2"}}`)
			Expect(holdings(s)).To(ConsistOf("A;init cpu=1-2"))
		})

		It("waits for files that are behind the kubelet, and does without them if they stay behind", func() {
			s.Pods, s.List = []*kubelet.Pod{pod("a", "2")}, listing(entry("a", 1, 2))
			unsettled("lack allocations")
			s.Lasting = nil
			Expect(holdings(s)).To(ConsistOf("A;app cpu=1-2"))
			Expect(s.Report()).To(HaveField("Inexact", ContainSubstring("lack allocations")))
		})

		It("does not show a later pod without an earlier one that the API has yet to deliver", func() {
			s.Pods = []*kubelet.Pod{pod("b", "1")}
			s.List, s.State = listing(entry("a", 1), entry("b", 2)), cpuState(`{"A":{"app":"1"},"B":{"app":"2"}}`)
			unsettled("ns/a, which is not in the API")
		})

		It("finds a static pod without a mirror by what it holds", func() {
			s.List, s.State = listing(entry("a", 1)), cpuState(`{"hash":{"app":"1","init":"1-2"},"GONE":{"app":"3"}}`)
			s.Lasting = nil
			Expect(holdings(s)).To(ConsistOf("hash;app cpu=1;init cpu=1-2"))
		})

		It("files a static pod under its mirror's UID", func() {
			s.Pods = []*kubelet.Pod{pod("a", "1", pending, func(p *corev1.Pod) {
				metav1.SetMetaDataAnnotation(&p.ObjectMeta, corev1.MirrorPodAnnotationKey, "hash")
			})}
			s.List, s.State = listing(entry("a", 1)), cpuState(`{"hash":{"app":"1"}}`)
			Expect(holdings(s)).To(ConsistOf("A;app cpu=1"))
		})

		It("does not give a re-created pod the CPUs of its namesake", func() {
			s.Pods = []*kubelet.Pod{pod("a", "1", pending)}
			s.List, s.State = listing(entry("a", 1)), cpuState(`{"OLD":{"app":"1"}}`)
			Expect(s.Report()).Error().To(MatchError(kubelet.ErrUnsettled))
			s.List, s.State = listing(entry("a", 4)), cpuState(`{"OLD":{"app":"1"},"A":{"app":"4"}}`)
			Expect(holdings(s)).To(ConsistOf("A;app cpu=4"))
		})

		It("keeps a terminating pod until it has stopped, and then lists it as holding nothing", func() {
			s.Pods, s.State = []*kubelet.Pod{pod("a", "1", terminating)}, cpuState(`{"A":{"app":"1"}}`)
			Expect(holdings(s)).To(ConsistOf("A;app cpu=1"))
			s.State = cpuState(`{}`)
			Expect(holdings(s)).To(ConsistOf("A"))
		})

		It("frees a CPU that the kubelet gave out twice once either pod has ended", func() {
			s.Pods, s.List = []*kubelet.Pod{pod("a", "3")}, listing(entry("a", 1, 2, 3))
			s.State = cpuState(`{"A":{"app":"1-3"},"GONE":{"app":"3"}}`)
			s.State.SharedCPUs = numa.CPUSetOf(0, 2)
			Expect(holdings(s)).To(ConsistOf("A;app cpu=1"))
		})

		It("charges a pod-level allocation once", func() {
			s.Config.Gates = map[string]bool{numa.GatePodLevelManagers: true}
			s.Config.TopologyScope = numa.ScopePod
			s.Pods = []*kubelet.Pod{pod("a", "1", pending, func(p *corev1.Pod) { p.Spec.Resources = new(container("", "3").Resources) })}
			s.List, s.State = listing(entry("a", 1)), cpuState(`{"A":{"app":"1"}},"podEntries":{"A":{"cpuSet":"1-3"}}`)
			Expect(holdings(s)).To(ConsistOf("A; cpu=1-3"))
		})
	})

	Context("without the state files", func() {
		BeforeEach(func() { s.State, s.NoState = nil, "denied" })

		It("says why it is inexact, and bounds what init containers can hold", func() {
			s.Pods, s.List = []*kubelet.Pod{pod("a", "1", withInit("3"))}, listing(entry("a", 1))
			Expect(s.Report()).To(HaveField("Inexact", "denied"))
			Expect(holdings(s)).To(ConsistOf("A;app cpu=1;? cpu@0=2"))
		})

		It("believes a listed allocation only once the kubelet has written that pod's status", func() {
			s.Pods, s.List = []*kubelet.Pod{pod("a", "1", pending)}, listing(entry("a", 1))
			unsettled("is being admitted")
			s.Pods[0] = pod("a", "1", pending, func(p *corev1.Pod) { p.Status.StartTime = new(metav1.Now()) })
			Expect(holdings(s)).To(ConsistOf("A;app cpu=1"))
		})

		It("never frees a running pod that the kubelet fails to list", func() {
			s.Pods, s.Lasting = []*kubelet.Pod{pod("a", "1")}, nil
			unsettled("does not list its running pod ns/a")
		})
	})

	DescribeTable("frees an ended pod that an old kubelet still lists", func(state func() *kubelet.State) {
		s.Pods = []*kubelet.Pod{pod("job", "2", succeeded), pod("b", "1")}
		s.List, s.State = listing(entry("job", 1, 2), entry("b", 1)), state()
		Expect(holdings(s)).To(ConsistOf("B;app cpu=1"))
	},
		Entry("with the state files", func() *kubelet.State { return cpuState(`{"B":{"app":"1"}}`) }),
		Entry("without them", func() *kubelet.State { return nil }),
	)

	It("is not made of a kubelet that has yet to start its managers or to learn its pods", func() {
		s.Lasting, s.Config.CPUPolicy, s.Allocatable = nil, numa.CPUPolicyStatic, nil
		unsettled("still starting")
		s = busyNode()
		s.Lasting, s.Pods, s.List = nil, []*kubelet.Pod{pod("a", "500m")}, listing()
		unsettled("still starting")
	})

	It("names CPUs that have gone offline under the kubelet", func() {
		s.Allocatable.CpuIds = append(s.Allocatable.CpuIds, 8, 9)
		Expect(s.Report()).Error().To(MatchError(ContainSubstring("CPUs 8-9")))
	})

	Describe("of memory", func() {
		const gi = 1 << 30
		memoryState := func(free int64, entries string) {
			var err error
			s.State, err = kubelet.ParseState(nil, fmt.Appendf(nil, `{"policyName":"Static","entries":%s,"machineState":{"0":
				{"numberOfAssignments":1,"cells":[0],"memoryMap":{"memory":{"allocatable":%d,"free":%d}}}}}`, entries, 4*gi, free), nil)
			Expect(err).NotTo(HaveOccurred())
		}
		block := fmt.Sprintf(`[{"numaAffinity":[0],"type":"memory","size":%d}]`, gi)
		BeforeEach(func() {
			s.Allocatable = &podresourcesv1.AllocatableResourcesResponse{Memory: []*podresourcesv1.ContainerMemory{
				{MemoryType: "memory", Size: 4 * gi, Topology: device("", 0).Topology},
			}}
		})

		It("releases what an ended pod has left in the file", func() {
			memoryState(3*gi, `{"GONE":{"app":`+block+`}}`)
			report, err := s.Report()
			Expect(err).NotTo(HaveOccurred())
			Expect(report.Pods).To(BeEmpty())
			Expect(report.Zones[0]).To(And(HaveField("Assignments", 0), HaveField("Memory", ConsistOf(HaveField("Free", int64(4*gi))))))
		})

		It("waits between the memory manager's two writes", func() {
			memoryState(3*gi, `{}`)
			unsettled("do not add up")
		})

		It("marks an init container's memory as passing until the pod runs", func() {
			memoryState(2*gi, `{"A":{"init":`+block+`,"app":`+block+`}}`)
			s.Pods, s.List = []*kubelet.Pod{pod("a", "1", withInit("1"), pending)}, listing(entry("a"))
			Expect(holdings(s)).To(ConsistOf("A;app memory@0=1Gi;~init memory@0=1Gi"))
		})
	})
})

var _ = Describe("A report's devices", func() {
	var s *kubelet.Snapshot
	offer := func(capacity, allocatable int64, healthy ...*podresourcesv1.ContainerDevices) {
		s.NodeCapacity = corev1.ResourceList{nic: *resource.NewQuantity(capacity, resource.DecimalSI)}
		s.NodeAllocatable = corev1.ResourceList{nic: *resource.NewQuantity(allocatable, resource.DecimalSI)}
		s.Allocatable.Devices = healthy
		s.State.Registered = map[corev1.ResourceName][]string{nic: nil}
		for _, d := range healthy {
			s.State.Registered[nic] = append(s.State.Registered[nic], d.GetDeviceIds()...)
		}
	}
	// pool also remembers the report, as the exporter does.
	pool := func() numa.DevicePool {
		GinkgoHelper()
		report, err := s.Report()
		Expect(err).NotTo(HaveOccurred())
		Expect(report.Devices).To(HaveLen(1))
		s.Known = report.Devices
		return report.Devices[0]
	}
	type group = numa.DeviceGroup
	zone0, zone1 := numa.MaskOf(0), numa.MaskOf(1)
	BeforeEach(func() { s = busyNode() })

	It("are grouped by their set of zones, which unknown ids do not join", func() {
		offer(5, 5, device("a", 0), device("b", 0), device("b", 1), device("c"), device("d", -1), device("e", 7))
		Expect(pool().Groups).To(Equal([]group{{Healthy: 3}, {Zones: zone0, Healthy: 1}, {Zones: zone0 | zone1, Healthy: 1}}))
	})

	It("stay where they were seen when they fail, before the Node or the checkpoint says so", func() {
		offer(2, 2, device("a", 0), device("b", 1))
		pool()
		s.Allocatable.Devices = s.Allocatable.Devices[:1]
		want := numa.DevicePool{Resource: nic, Groups: []group{{Zones: zone0, Healthy: 1}, {Zones: zone1, Unhealthy: 1}}}
		Expect(pool()).To(Equal(want))
		offer(2, 1, device("a", 0))
		Expect(pool()).To(Equal(want))
	})

	It("are unlocated if they were never seen healthy", func() {
		offer(3, 1, device("a", 0))
		Expect(pool()).To(Equal(numa.DevicePool{Resource: nic, Groups: []group{{Zones: zone0, Healthy: 1}}, Unlocated: 2}))
	})

	It("are forgotten when they are removed", func() {
		offer(2, 2, device("a", 0), device("b", 1))
		pool()
		offer(1, 1, device("a", 0))
		Expect(pool()).To(Equal(numa.DevicePool{Resource: nic, Groups: []group{{Zones: zone0, Healthy: 1}}}))
	})

	It("include those with an empty topology, which only the checkpoint names", func() {
		offer(2, 2, device("a", 0), device("hidden"))
		s.Allocatable.Devices = s.Allocatable.Devices[:1]
		for range 2 {
			Expect(pool()).To(Equal(numa.DevicePool{Resource: nic, Groups: []group{{Healthy: 1}, {Zones: zone0, Healthy: 1}}}))
		}
	})

	It("count once when passed on by an init container, and not at all when unhealthy", func() {
		offer(3, 2, device("a", 0), device("b", 0))
		s.Pods, s.List = []*kubelet.Pod{pod("a", "500m", withInit("500m"))}, listing(entry("a"))
		s.State.Pods["A"] = kubelet.Grants{
			"init": {Devices: kubelet.Devices{nic: {"a": zone0, "b": zone0, "failed": zone1}}},
			"app":  {Devices: kubelet.Devices{nic: {"a": zone0}}},
		}
		Expect(holdings(s)).To(ConsistOf("A;app example.com/nic@0=1;init example.com/nic@0=1"))
		Expect(pool().Groups).To(ContainElement(group{Zones: zone1, Unhealthy: 1}))
	})

	It("are told from extended resources that have no plugin", func() {
		offer(2, 2)
		s.State.Registered = nil
		Expect(s.Report()).To(And(HaveField("Unmanaged", ConsistOf(nic)), HaveField("Devices", BeEmpty())))
		offer(2, 0)
		s.State = nil
		Expect(pool().Unlocated).To(Equal(2))
	})
})
