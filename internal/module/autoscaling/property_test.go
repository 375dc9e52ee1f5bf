package autoscaling_test

import (
	"fmt"
	"maps"
	"slices"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"pgregory.net/rapid"

	"github.com/nearside-operator/nearside/internal/module/autoscaling"
	"github.com/nearside-operator/nearside/internal/podinfo"
)

var anyAutoscaler = rapid.SampledFrom([]autoscaling.Autoscaler{autoscaling.Karpenter, autoscaling.ClusterAutoscaler})

// freeCPUs are those of each zone, by the node's report.
func (s *scene) freeCPUs(node string) (free []int) {
	report := s.reports[node]
	for i := 0; report != nil && i < len(report.Zones); i++ {
		cpus := report.Zones[i].CPUs()
		for j := range report.Pods {
			cpus = cpus.Without(report.Pods[j].CPUs())
		}
		free = append(free, cpus.Len())
	}
	return free
}

// firstZone is the kubelet's choice, or -1.
func firstZone(free []int, cpus int) int {
	return slices.IndexFunc(free, func(count int) bool { return count >= cpus })
}

// alwaysFit tries every order of the pods, and every node for each.
func alwaysFit(pods []int, nodes [][]int) bool {
	for i, cpus := range pods {
		placed := false
		for _, free := range nodes {
			zone := firstZone(free, cpus)
			if zone < 0 {
				continue
			}
			free[zone] -= cpus
			rest := alwaysFit(slices.Concat(pods[:i], pods[i+1:]), nodes)
			free[zone] += cpus
			if !rest {
				return false
			}
			placed = true
		}
		if !placed {
			return false
		}
	}
	return true
}

// mayGo reports whether the pods of all nodes that are not kept always fit on those that are.
func (s *scene) mayGo(kept []string) bool {
	var evicted []int
	var room [][]int
	for _, pod := range s.pods {
		if !slices.Contains(kept, pod.Spec.NodeName) {
			evicted = append(evicted, cpusOf(pod))
		}
	}
	for _, name := range kept {
		room = append(room, s.freeCPUs(name))
	}
	return alwaysFit(evicted, room)
}

var _ = It("releases a set of nodes that can go in any order, and to which no other could be added", func() {
	released := 0
	rapid.Check(GinkgoT(), func(t *rapid.T) {
		s, g := newScene(anyAutoscaler.Draw(t, "autoscaler")), NewWithT(t)
		for i := range rapid.IntRange(1, 5).Draw(t, "nodes") {
			s.addNode(fmt.Sprint("n", i), "small", 8, 8)
		}
		for range rapid.IntRange(1, 7).Draw(t, "pods") {
			node, cpus := rapid.SampledFrom(s.Nodes).Draw(t, "node").Name, rapid.IntRange(1, 8).Draw(t, "cpus")
			if zone := firstZone(s.freeCPUs(node), cpus); zone >= 0 {
				s.run(node, zone, cpus)
			}
			s.settle()
			g.Expect(s.mayGo(s.guarded())).To(BeTrue())
		}
		for i, name := range s.guarded() {
			g.Expect(s.mayGo(slices.Delete(s.guarded(), i, i+1))).To(BeFalse(), "%s is guarded needlessly", name)
		}
		if slices.ContainsFunc(s.pods, func(pod *corev1.Pod) bool { return !slices.Contains(s.guarded(), pod.Spec.NodeName) }) {
			released++
		}
	})
	Expect(released).To(BeNumerically(">", 5))
})

// market is a stand-in for a scheduler and an autoscaler. The latter buys one node at a time, of the cheapest type
// whose totals hold a placeholder that fits no node, and removes each empty node that is not guarded.
type market struct {
	*scene
	// catalog has the CPUs in each of a type's two zones.
	catalog map[string]int
	bought  []int
}

func (m *market) schedule() {
	for _, pod := range m.pods {
		for i := 0; i < len(m.Nodes) && pod.Spec.NodeName == "" && !podinfo.IsPlaceholder(pod); i++ {
			if zone := firstZone(m.freeCPUs(m.Nodes[i].Name), cpusOf(pod)); zone >= 0 {
				m.bind(pod, m.Nodes[i].Name, zone)
			}
		}
	}
}

func (m *market) buy() (start func()) {
	if len(m.placeholders()) == 0 {
		return nil
	}
	pod := m.placeholders()[0]
	for i := range m.Nodes {
		if free := m.freeCPUs(m.Nodes[i].Name); selects(pod, &m.Nodes[i]) && free[0]+free[1] >= cpusOf(pod) {
			return nil
		}
	}
	for _, name := range slices.SortedFunc(maps.Keys(m.catalog), func(a, b string) int { return m.catalog[a] - m.catalog[b] }) {
		if size := m.catalog[name]; 2*size >= cpusOf(pod) && m.asksFor(name) {
			m.bought = append(m.bought, size)
			return m.join(fmt.Sprint("new-", len(m.bought)), name, size, size)
		}
	}
	return nil
}

func (m *market) removeEmpty() {
	for _, node := range slices.Clone(m.Nodes[1:]) {
		if len(m.reports[node.Name].Pods) == 0 && !slices.Contains(m.guarded(), node.Name) {
			m.removeNode(node.Name)
		}
	}
}

var _ = It("brings as many nodes as the pods need, and no more unfit ones than the cap", func() {
	rapid.Check(GinkgoT(), func(t *rapid.T) {
		m, g := &market{scene: newScene(anyAutoscaler.Draw(t, "autoscaler")), catalog: map[string]int{}}, NewWithT(t)
		m.Settings.MaxUnfitNodes = rapid.IntRange(1, 3).Draw(t, "cap")
		m.addNode("old", "many-zones", slices.Repeat([]int{7}, 8)...)
		for _, size := range rapid.SliceOfNDistinct(rapid.IntRange(4, 24), 1, 6, rapid.ID).Draw(t, "types") {
			m.catalog[fmt.Sprint("type-", size)] = size
		}
		cpus, count := rapid.IntRange(8, 14).Draw(t, "cpus"), rapid.IntRange(1, 4).Draw(t, "pods")
		for range count {
			m.wait(cpus)
		}
		m.settle()
		for start := m.buy(); start != nil; start = m.buy() {
			g.Expect(len(m.bought)).To(BeNumerically("<", 10))
			m.settle()
			start()
			m.settle()
			m.removeEmpty()
			m.schedule()
			m.settle()
		}
		sizes := slices.DeleteFunc(slices.Sorted(maps.Values(m.catalog)), func(size int) bool { return 2*size < cpus })
		unfit := slices.IndexFunc(append(slices.Clip(sizes), cpus), func(size int) bool { return size >= cpus })
		want := slices.Clone(sizes[:min(unfit, m.Settings.MaxUnfitNodes)])
		for left := count; unfit < m.Settings.MaxUnfitNodes && unfit < len(sizes) && left > 0; left -= 2 * (sizes[unfit] / cpus) {
			want = append(want, sizes[unfit])
		}
		g.Expect(m.bought).To(HaveExactElements(want))
		g.Expect(m.outcomes).To(HaveLen(len(want)))
	})
})
