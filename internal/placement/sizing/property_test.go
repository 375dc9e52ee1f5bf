package sizing_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/nearside-operator/nearside/internal/placement"
	"github.com/nearside-operator/nearside/internal/placement/sizing"
)

// bruteForce plays every order within each step and every choice of nodes. It builds the
// cluster afresh for each pod, so it shares nothing with the planner but the check of one pod.
type bruteForce struct {
	// seen has the results by each node's pods in their order.
	seen map[string][2]bool
}

func (b bruteForce) play(in placement.Input, steps [][]*corev1.Pod) (some, all bool) {
	if len(steps) == 0 {
		return true, true
	}
	if len(steps[0]) == 0 {
		return b.play(in, steps[1:])
	}
	c := placement.New(in)
	key := describe(c)
	if result, known := b.seen[key]; known {
		return result[0], result[1]
	}
	stuck, all := true, true
	for i, pod := range steps[0] {
		if slices.Index(steps[0], pod) < i {
			continue
		}
		q, rest := c.NewQuery(pod), append([][]*corev1.Pod{slices.Delete(slices.Clone(steps[0]), i, i+1)}, steps[1:]...)
		for _, n := range c.Nodes {
			if (all || !some) && q.Check(n).Fits() {
				someAfter, allAfter := b.play(bind(in, pod, n.Name), rest)
				stuck, some, all = false, some || someAfter, all && allAfter
			}
		}
	}
	b.seen[key] = [2]bool{some, all && !stuck}
	return some, all && !stuck
}

// describe is equal for clusters that differ only in which node of a kind has which pods.
func describe(c *placement.Cluster) string {
	var nodes []string
	for _, n := range c.Nodes {
		text := n.Object.Labels[rack]
		for _, pod := range n.Pods {
			text += " " + pod.Name
		}
		nodes = append(nodes, text)
	}
	slices.Sort(nodes)
	return strings.Join(nodes, ";")
}

func bind(in placement.Input, template *corev1.Pod, node string) placement.Input {
	pod := *template
	pod.UID, pod.Spec.NodeName = types.UID(fmt.Sprint("bound-", len(in.Pods))), node
	pod.CreationTimestamp = metav1.NewTime(in.Now.Add(time.Duration(len(in.Pods)) * time.Second))
	in.Pods = append(slices.Clip(in.Pods), pod)
	return in
}

func (p problem) bruteForce(size []int, order [][]int) (some, all bool) {
	in := p.input(size)
	for _, daemon := range p.daemons {
		for _, n := range in.Nodes {
			in = bind(in, daemon.Pod, n.Name)
		}
	}
	steps := make([][]*corev1.Pod, len(order))
	for i, workloads := range order {
		for _, w := range workloads {
			steps[i] = append(steps[i], slices.Repeat([]*corev1.Pod{p.workloads[w].Pod}, p.workloads[w].count)...)
		}
	}
	return bruteForce{map[string][2]bool{}}.play(in, steps)
}

func randomProblem(random *rand.Rand) problem {
	var p problem
	for g := range 1 + random.IntN(2) {
		p.kinds = append(p.kinds, kind{[]zone{{CPUs: 4 + random.IntN(4), GPUs: 2 * (1 - g)}, {CPUs: 3 + random.IntN(4), GPUs: 1 - g}}, 1 + random.IntN(3)})
	}
	if random.IntN(4) == 0 {
		p.daemons = []template{pinned(1, "agent", 1)}
	}
	for i := range 2 + random.IntN(2) {
		containers := []zone{{CPUs: 2 + random.IntN(3), GPUs: random.IntN(3) / 2}, {CPUs: 1 + random.IntN(2)}}
		t := pods(1+random.IntN(2), fmt.Sprint("p", i), containers[:1+random.IntN(4)/3]...)
		other, key := fmt.Sprint("p", random.IntN(2)), []string{host, rack}[random.IntN(2)]
		switch random.IntN(14) {
		case 0, 1:
			t.apart(other, key)
		case 2:
			t.near(other, key)
		case 3:
			t.spread(key, int32(1+random.IntN(2)))
		case 4:
			t.on(random.IntN(len(p.kinds)))
		case 5:
			t.Spec.Containers[0].Ports = []corev1.ContainerPort{{HostPort: 80}}
		case 6:
			t.shared(3500)
		}
		p.workloads = append(p.workloads, t)
	}
	return p
}

func (p problem) cost(size []int) (sum int) {
	for g, k := range p.kinds {
		sum += k.cost * size[g]
	}
	return sum
}

// sizesBelow lists the sizes that cost less than the given one, and have no more nodes than there can be pods.
func (p problem) sizesBelow(limit []int) (sizes [][]int) {
	for a := range 7 {
		for b := range 1 + (6-a)*(len(p.kinds)-1) {
			if size := []int{a, b}[:len(p.kinds)]; p.cost(size) < p.cost(limit) {
				sizes = append(sizes, size)
			}
		}
	}
	return sizes
}

func (p problem) expectSound(plan *sizing.Plan, seed uint64) {
	GinkgoHelper()
	atOnce := [][]int{slices.Concat(plan.Steps...)}
	Expect(plan.Proven).To(BeTrue(), "seed %d", seed)
	_, holds := p.bruteForce(plan.Nodes, plan.Steps)
	Expect(holds).To(BeTrue(), "seed %d: %v does not hold in the order %v", seed, plan.Nodes, plan.Steps)
	_, inAnyOrder := p.bruteForce(plan.Nodes, atOnce)
	Expect(inAnyOrder).To(Equal(len(plan.Steps) <= 1), "seed %d: %v in any order", seed, plan.Nodes)
	Expect(plan.Least).To(Equal(p.cost(plan.Nodes) == p.cost(plan.LowerBound)), "seed %d", seed)
	Expect(p.cost(plan.ByTotals)).To(BeNumerically("<=", p.cost(plan.Nodes)), "seed %d", seed)
	for _, size := range p.sizesBelow(plan.LowerBound) {
		fits, _ := p.bruteForce(size, atOnce)
		Expect(fits).To(BeFalse(), "seed %d: %v is below the bound %v", seed, size, plan.LowerBound)
	}
}

// beaten reports whether a cheaper size holds in some order of the plan's workloads.
func (p problem) beaten(plan *sizing.Plan) bool {
	var holds func(size []int, order [][]int, rest []int) bool
	holds = func(size []int, order [][]int, rest []int) bool {
		if _, all := p.bruteForce(size, order); !all || len(rest) == 0 {
			return all
		}
		return slices.ContainsFunc(rest, func(w int) bool {
			return holds(size, append(slices.Clip(order), []int{w}), slices.DeleteFunc(slices.Clone(rest), func(other int) bool { return other == w }))
		})
	}
	return slices.ContainsFunc(p.sizesBelow(plan.Nodes), func(size []int) bool {
		return p.cost(size) >= p.cost(plan.LowerBound) && holds(size, nil, slices.Concat(plan.Steps...))
	})
}

var _ = It("holds, needs its order and bounds the size as brute force finds", func() {
	const cases = 400
	outcomes := map[string]int{}
	for seed := range uint64(cases) {
		p := randomProblem(rand.New(rand.NewPCG(seed, 0)))
		plan := p.plan()
		p.expectSound(plan, seed)
		for outcome, is := range map[string]bool{
			"least": plan.Least, "best found": !plan.Least, "ordered": len(plan.Steps) > 1, "unplaced": len(plan.Unplaced) > 0, "beaten": p.beaten(plan),
		} {
			if is {
				outcomes[outcome]++
			}
		}
	}
	AddReportEntry("outcomes", outcomes)
	for _, outcome := range []string{"best found", "ordered", "unplaced"} {
		Expect(outcomes[outcome]).To(BeNumerically(">", 10), outcome)
	}
	Expect(outcomes["least"]).To(BeNumerically(">", cases*8/10))
	Expect(outcomes["beaten"]).To(BeNumerically("<", cases/50))
})
