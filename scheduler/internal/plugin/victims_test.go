package plugin

import (
	"context"
	"fmt"
	"math/bits"
	"math/rand/v2"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/nearside-operator/nearside/internal/numa"
)

func (s *scene) victims(ctx context.Context, pod *corev1.Pod, budgets ...*policyv1.PodDisruptionBudget) []*corev1.Pod {
	r := s.rig(ctx, Default)
	candidates, _, err := r.plugin.evaluator().DryRunPreemption(ctx, r.begin(ctx, Default, pod), pod, r.nodes, budgets, 0, 1)
	Expect(err).NotTo(HaveOccurred())
	if len(candidates) == 0 {
		return nil
	}
	return candidates[0].Victims().Pods
}

func budget(allowed int32, pods ...string) *policyv1.PodDisruptionBudget {
	return &policyv1.PodDisruptionBudget{
		ObjectMeta: metav1.ObjectMeta{Namespace: "default"},
		Spec: policyv1.PodDisruptionBudgetSpec{Selector: &metav1.LabelSelector{
			MatchExpressions: []metav1.LabelSelectorRequirement{{Key: "name", Operator: metav1.LabelSelectorOpIn, Values: pods}},
		}},
		Status: policyv1.PodDisruptionBudgetStatus{DisruptionsAllowed: allowed},
	}
}

var _ = Describe("Choosing victims", func() {
	four, eight := zone{CPUs: 4}, zone{CPUs: 8}
	oneAndTwo := func(priority int32) *scene {
		return sceneOf(eight, eight).run("big", priority, 0, eight).run("a", 1, 1, four).run("b", 1, 1, four)
	}

	DescribeTable("for a pod of 8 CPUs",
		func(ctx SpecContext, s *scene, pdb *policyv1.PodDisruptionBudget, want []string) {
			var names []string
			for _, pod := range s.victims(ctx, ranked("p", 10, eight), pdb) {
				names = append(names, pod.Name)
			}
			Expect(names).To(ConsistOf(want))
		},
		Entry("takes the fewest", oneAndTwo(1), budget(0, "none"), []string{"big"}),
		Entry("takes more to spare a higher priority", oneAndTwo(2), budget(0, "none"), []string{"a", "b"}),
		Entry("goes round a spent budget", oneAndTwo(1), budget(0, "big"), []string{"a", "b"}),
		Entry("counts what a budget allows", oneAndTwo(2), budget(1, "a", "b"), []string{"big"}),
		Entry("never breaks a budget", oneAndTwo(1), budget(0, "big", "a"), nil),
		Entry("takes none if each zone keeps a pod",
			sceneOf(eight, eight).run("x", 10, 0, four).run("a", 1, 0, four).run("y", 20, 1, four).run("b", 1, 1, four), budget(0, "none"), nil),
	)

	It("finds the lowest priority and the fewest pods that a search of every subset finds", func(ctx SpecContext) {
		solved := 0
		for seed := range uint64(150) {
			random := rand.New(rand.NewPCG(seed, 0))
			s, pod := fullNode(random), ranked("p", 3, zone{CPUs: 3 + random.IntN(6), GPUs: random.IntN(3)})
			want, found := cheapestEviction(s, pod)
			got := s.victims(ctx, pod)
			if !found || want.count == 0 {
				Expect(got).To(BeEmpty(), "seed %d", seed)
				continue
			}
			solved++
			Expect(got).NotTo(BeEmpty(), "seed %d", seed)
			Expect(cost{*got[0].Spec.Priority, len(got)}).To(Equal(want), "seed %d", seed)
		}
		Expect(solved).To(BeNumerically(">", 50))
	})
})

func fullNode(random *rand.Rand) *scene {
	s := sceneOf(zone{CPUs: 10, GPUs: 3}, zone{CPUs: 10, GPUs: 3})
	for in := range 2 {
		for left := (zone{CPUs: 10, GPUs: 3}); left.CPUs >= 2; {
			holds := zone{CPUs: min(2+random.IntN(3), left.CPUs), GPUs: min(random.IntN(3), left.GPUs)}
			s.run(fmt.Sprint("pod-", len(s.running)), random.Int32N(4), in, holds)
			left = zone{CPUs: left.CPUs - holds.CPUs, GPUs: left.GPUs - holds.GPUs}
		}
	}
	return s
}

type cost struct {
	priority int32
	count    int
}

func cheapestEviction(s *scene, pod *corev1.Pod) (best cost, found bool) {
	node, err := numa.NewNode(s.reports[0])
	Expect(err).NotTo(HaveOccurred())
	shape := numa.NewPod(pod)
	for set := range uint(1) << len(s.running) {
		c := cost{priority: -1, count: bits.OnesCount(set)}
		var uids []types.UID
		for i, victim := range s.running {
			if set&(1<<i) != 0 {
				uids, c.priority = append(uids, victim.UID), max(c.priority, *victim.Spec.Priority)
			}
		}
		cheaper := !found || c.priority < best.priority || (c.priority == best.priority && c.count < best.count)
		if c.priority < *pod.Spec.Priority && cheaper && node.Release(uids...).Check(shape).Cause == numa.Fits {
			best, found = c, true
		}
	}
	return best, found
}
