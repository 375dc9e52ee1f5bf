package numa_test

import (
	"fmt"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"pgregory.net/rapid"

	"github.com/nearside-operator/nearside/internal/numa"
)

func freeOf(node *numa.Node, resource corev1.ResourceName) (free []int64) {
	for zone := range node.Zones().All() {
		free = append(free, node.Free(resource, zone))
	}
	return free
}

var _ = Describe("replaying admissions", func() {
	It("depends on their order", func() {
		node, six, four := zones(2).free(6, 4).node(), pod("app 6"), pod("app 4")
		Expect(node.Admit("six", six).Check(four).Cause).To(Equal(numa.Fits))
		Expect(node.Admit("four", four).Check(six).Cause).To(Equal(numa.CauseCPU))
	})

	It("holds a pod back if a departure would get it refused", func() {
		staying := zones(2).free(5, 14).gpus(in(0, 1)).node().Admit("leaving", pod("app 2"))
		p := pod("first 4", "second 2 example.com/gpu=1")
		Expect(staying.Check(p).Cause).To(Equal(numa.Fits))

		verdict := staying.Union(staying.Release("leaving")).Judge(p)
		Expect(verdict.Cause).To(Equal(numa.CauseApart))
		Expect(verdict.Varies).To(BeTrue())
	})

	It("keeps what an init container does not pass on until the pod ends", func() {
		node := zones(2).node().Admit("a", pod("init 10", "app 2"))
		Expect(freeOf(node, corev1.ResourceCPU)).To(HaveExactElements(int64(4), int64(14)))
		Expect(freeOf(node.Release("a"), corev1.ResourceCPU)).To(HaveExactElements(int64(14), int64(14)))
	})

	It("follows an init container's memory both held and released", func() {
		node := zones(1).pinMemory().node()
		Expect(node.Admit("a", pod("init 1 memory=20Gi", "app 1")).States()).To(Equal(2))
		Expect(node.Admit("a", pod("init 1 memory=20Gi", "app 1")).Started().Free(corev1.ResourceMemory, 0)).To(Equal(31 * gi))
		Expect(node.Admit("a", pod("init 1", "app 1")).States()).To(Equal(1))
	})

	It("follows every choice of devices", func() {
		node := zones(2).policy(numa.PolicyRestricted).gpus(in(0, 2), in(1, 2)).node().Admit("a", pod("app 100m example.com/gpu=3"))
		Expect(node.States()).To(Equal(2))
		Expect(node.Check(pod("app 100m example.com/gpu=1")).Cause).To(Equal(numa.Fits))
		Expect(freeOf(node, gpu)).To(HaveEach(BeZero()))
		for outcome := range node.Outcomes() {
			Expect(freeOf(outcome, gpu)).To(ConsistOf(int64(0), int64(1)))
		}
	})

	It("stops promising past the limit on states, except to pods that hold nothing", func() {
		node := zones(2).node()
		for i := 0; !node.Overflowed(); i++ {
			node = node.Union(node.Admit(types.UID(fmt.Sprint(i)), pod("app 1")))
		}
		Expect(node.States()).To(Equal(numa.MaxStates))
		Expect(node.Check(pod("app 1")).Cause).To(Equal(numa.CauseUncertain))
		Expect(node.Check(pod("app 100m")).Cause).To(Equal(numa.Fits))
	})

	It("gives everything back, whatever the order of departure", func() {
		rapid.Check(GinkgoT(), func(t *rapid.T) {
			policy := rapid.SampledFrom([]numa.Policy{numa.PolicyNone, numa.PolicySingleNUMANode}).Draw(t, "policy")
			idle := zones(2).policy(policy).pinMemory().gpus(in(0, 2), in(1, 2)).node()
			node, uids := idle, []types.UID{"a", "b", "c", "d"}
			for _, uid := range uids {
				node = node.Admit(uid, drawPod(t))
			}
			for _, uid := range rapid.Permutation(uids).Draw(t, "order") {
				node = node.Release(uid)
			}
			g := NewWithT(t)
			g.Expect(node.Union(idle).States()).To(Equal(1))
		})
	})
})

func drawPod(t *rapid.T) *numa.Pod {
	var containers []string
	for _, name := range rapid.SampledFrom([][]string{{"app"}, {"init", "app"}, {"sidecar", "app", "more"}}).Draw(t, "containers") {
		containers = append(containers, fmt.Sprintf("%s %d memory=%dGi example.com/gpu=%d", name,
			rapid.IntRange(1, 8).Draw(t, "cpus"), rapid.IntRange(1, 20).Draw(t, "memory"), rapid.IntRange(0, 2).Draw(t, "gpus")))
	}
	return pod(containers...)
}

var _ = Describe("a report made without the state files", func() {
	bound := func(containers ...string) *numa.Node {
		h := zones(2).free(12, 6)
		h.Bound("no state files", map[types.UID]*numa.Pod{"filler-0": pod(containers...)})
		return h.node()
	}

	It("allows for the CPUs that an init container may still hold", func() {
		node := bound("init 10", "app 2")
		Expect(node.Judge(pod("app 8")).String()).To(And(
			HavePrefix("app needs 8 CPUs in one zone; free: 7, 6"), HaveSuffix("(the node's report is inexact: no state files)")))
		Expect(node.Check(pod("app 6")).Cause).To(Equal(numa.Fits))
		Expect(freeOf(node, corev1.ResourceCPU)).To(HaveExactElements(int64(4), int64(6)))
		Expect(node.Release("filler-0").Check(pod("app 14")).Cause).To(Equal(numa.Fits))
	})

	It("loses nothing to an init container that its app container takes over", func() {
		Expect(bound("init 2", "app 2").Check(pod("app 12")).Cause).To(Equal(numa.Fits))
	})
})

var _ = It("sweeps an ended pod's memory as the kubelet will", func() {
	h := zones(2).pinMemory()
	for i, free := range []int64{0, 24 * gi} {
		h.Zones[i].Cells, h.Zones[i].Assignments, h.Zones[i].Memory[0].Free = 3, 1, free
	}
	h.Pods = []numa.Holding{{UID: "gone", Ended: true, Containers: []numa.ContainerHolding{
		{Name: "app", Memory: []numa.Share{{Resource: corev1.ResourceMemory, Zones: 3, Amount: 40 * gi}}},
	}}}
	h.Sweep()
	Expect(h.Pods).To(BeEmpty())
	Expect(h.Zones[1].Cells).To(Equal(numa.MaskOf(1)))
	Expect(freeOf(h.node(), corev1.ResourceMemory)).To(HaveEach(32 * gi))
})

var _ = Describe("a pod", func() {
	It("is indifferent unless it is Guaranteed or names an extended resource", func() {
		burstable := func(container string) *numa.Pod {
			p := spec(container)
			p.Status.QOSClass = corev1.PodQOSBurstable
			return numa.NewPod(p)
		}
		Expect(burstable("app 4").Indifferent()).To(BeTrue())
		Expect(burstable("app 4 example.com/gpu=1").Indifferent()).To(BeFalse())
		Expect(pod("app 100m").Indifferent()).To(BeFalse())
	})

	It("shares its signature only with pods that nodes treat alike", func() {
		Expect(pod("app 4").Signature()).To(Equal(pod("web 4").Signature()))
		Expect(pod("init 2", "app 4").Signature()).NotTo(Equal(pod("sidecar 2", "app 4").Signature()))
		Expect(pod("app 4").Signature()).NotTo(Equal(budgeted("4", "1Gi", "app 4").Signature()))
	})

	It("is complete once every container has what it is due", func() {
		h, p := zones(2), pod("init 2", "app 2")
		holding := &numa.Holding{Containers: []numa.ContainerHolding{{Name: "app", CPUs: numa.CPUSetOf(2, 3)}}}
		Expect(h.Complete(&numa.Holding{}, p)).To(BeFalse())
		Expect(h.Complete(holding, p)).To(BeTrue())
		Expect(h.CompleteWithInit(holding, p)).To(BeFalse())
	})
})
