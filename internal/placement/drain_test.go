package placement_test

import (
	"fmt"
	"math/rand/v2"
	"slices"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/nearside-operator/nearside/internal/placement"
)

// unpinned takes only the node's totals.
func unpinned(name string, milliCPUs int) *corev1.Pod {
	pod := pinned(name, 1)
	pod.Spec.Containers[0].Resources = corev1.ResourceRequirements{Requests: corev1.ResourceList{"cpu": *resource.NewMilliQuantity(int64(milliCPUs), resource.DecimalSI)}}
	pod.Status.QOSClass = corev1.PodQOSBurstable
	return pod
}

// drainFirst puts the pods on n0, and drains it. Pods of one name are alike.
func (s scene) drainFirst(pods ...*corev1.Pod) *placement.Drain {
	for _, pod := range pods {
		s = s.bind(pod, "n0")
	}
	return placement.New(s.Input).Drain([]string{"n0"}, placement.DrainOptions{Trials: 200_000, Replace: func(pod *corev1.Pod) placement.Replacement {
		next := pod.DeepCopy()
		next.Spec.NodeName = ""
		return placement.Replacement{Pod: next, Likeness: pod.Name}
	}})
}

// placesAll tries every order of the pods, and every node but n0 for each.
func (s scene) placesAll(pods []*corev1.Pod) bool {
	for i, pod := range pods {
		nodes := slices.DeleteFunc(s.nodesFor(pod), func(name string) bool { return name == "n0" })
		rest := slices.Delete(slices.Clone(pods), i, i+1)
		if len(nodes) == 0 || slices.ContainsFunc(nodes, func(node string) bool { return !s.bind(pod, node).placesAll(rest) }) {
			return false
		}
	}
	return true
}

var _ = Describe("A drain", func() {
	It("is safe only if every order and every choice of nodes places all replacements", func() {
		verdicts := map[placement.DrainCause]int{}
		for seed := range uint64(400) {
			random := rand.New(rand.NewPCG(seed, 22))
			s := machines(cpus(16, 16), cpus(1+random.IntN(5), 1+random.IntN(4)), cpus(1+random.IntN(4), 1+random.IntN(3)))
			var pods []*corev1.Pod
			for i := range 2 + random.IntN(3) {
				pod := pinned(fmt.Sprint("p", i), 1+random.IntN(4))
				switch random.IntN(6) {
				case 0, 1:
					pod = unpinned(pod.Name, 500*(1+random.IntN(7)))
				case 2:
					pod = apart(pod, fmt.Sprint("p", i+1), host)
				}
				pods = append(pods, pod)
			}
			problems := s.drainFirst(pods...).Problems
			// The pods that come first are not held to their own anti-affinity, so only such a drain may fail needlessly.
			passed := len(problems) == 0
			if passed || !slices.ContainsFunc(pods, func(pod *corev1.Pod) bool { return pod.Spec.Affinity != nil }) {
				Expect(passed).To(Equal(s.placesAll(pods)), "seed %d", seed)
			}
			verdicts[append(problems, placement.DrainProblem{Cause: "safe"})[0].Cause]++
		}
		AddReportEntry("verdicts", verdicts)
		Expect(verdicts).To(And(HaveLen(3), HaveEach(BeNumerically(">", 10))))
	})

	It("is proved safe for a hundred unlike pods, which have too many orders to try", func() {
		pods := []*corev1.Pod{pinned("a", 8), pinned("b", 6), pinned("c", 4), pinned("d", 2)}
		for i := range 96 {
			pods = append(pods, unpinned(fmt.Sprint("small", i), 50+i))
		}
		Expect(machines(cpus(16, 16), cpus(16, 16), cpus(8, 2)).drainFirst(pods...).Problems).To(BeEmpty())
		Expect(machines(cpus(16, 16), cpus(8, 8), cpus(7, 7)).drainFirst(pods...).Problems).NotTo(BeEmpty())
	})
})
