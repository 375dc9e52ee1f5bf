package sizing_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nearside-operator/nearside/internal/ledger"
	"github.com/nearside-operator/nearside/internal/ledger/ledgertest"
	"github.com/nearside-operator/nearside/internal/placement"
	"github.com/nearside-operator/nearside/internal/placement/sizing"
)

func TestSizing(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Sizing")
}

type zone = ledgertest.Zone

const host, rack = corev1.LabelHostname, "rack"

// kind is a single-numa-node machine. Each kind has a rack of its own.
type kind struct {
	zones []zone
	cost  int
}

func cpus(counts ...int) kind {
	k := kind{cost: 1}
	for _, count := range counts {
		k.zones = append(k.zones, zone{CPUs: count})
	}
	return k
}

var hgx = kind{[]zone{{CPUs: 48, GPUs: 4}, {CPUs: 48, GPUs: 4}}, 1000}

type template struct {
	*corev1.Pod
	count int
}

// pods are labelled app=name.
func pods(count int, name string, containers ...zone) template {
	pod := ledgertest.Pod(name, containers...)
	pod.Labels = map[string]string{"app": name}
	return template{pod, count}
}

func pinned(count int, name string, cpus int) template { return pods(count, name, zone{CPUs: cpus}) }

func (t template) shared(milliCPUs int64) template {
	t.Spec.Containers[0].Resources = corev1.ResourceRequirements{Requests: corev1.ResourceList{"cpu": *resource.NewMilliQuantity(milliCPUs, resource.DecimalSI)}}
	return t
}

func terms(app, key string) []corev1.PodAffinityTerm {
	return []corev1.PodAffinityTerm{{TopologyKey: key, LabelSelector: &metav1.LabelSelector{MatchLabels: map[string]string{"app": app}}}}
}

func (t template) apart(from, key string) template {
	t.Spec.Affinity = &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{RequiredDuringSchedulingIgnoredDuringExecution: terms(from, key)}}
	return t
}

func (t template) near(to, key string) template {
	t.Spec.Affinity = &corev1.Affinity{PodAffinity: &corev1.PodAffinity{RequiredDuringSchedulingIgnoredDuringExecution: terms(to, key)}}
	return t
}

func (t template) spread(key string, minDomains int32) template {
	t.Spec.TopologySpreadConstraints = []corev1.TopologySpreadConstraint{{
		MaxSkew: 1, TopologyKey: key, WhenUnsatisfiable: corev1.DoNotSchedule, MinDomains: &minDomains, LabelSelector: terms(t.Name, key)[0].LabelSelector,
	}}
	return t
}

func (t template) on(kind int) template {
	t.Spec.NodeSelector = map[string]string{rack: fmt.Sprint(kind)}
	return t
}

// problem has a workload for each template.
type problem struct {
	kinds              []kind
	workloads, daemons []template
}

func on(kinds ...kind) problem { return problem{kinds: kinds} }

func (p problem) input(size []int) placement.Input {
	in := placement.Input{Now: time.Unix(1000, 0), Reports: map[string]*ledger.Report{}}
	for g, k := range p.kinds {
		var all zone
		for _, z := range k.zones {
			all = zone{CPUs: all.CPUs + z.CPUs, GPUs: all.GPUs + z.GPUs}
		}
		for i := range size[g] {
			name := fmt.Sprint("kind", g, "-", i)
			in.Reports[name] = ledger.NewReport(ledgertest.Machine(name, k.zones...))
			in.Nodes = append(in.Nodes, corev1.Node{
				ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{host: name, rack: fmt.Sprint(g)}},
				Status: corev1.NodeStatus{Allocatable: corev1.ResourceList{
					"cpu": *resource.NewQuantity(int64(all.CPUs), resource.DecimalSI), ledgertest.GPU: *resource.NewQuantity(int64(all.GPUs), resource.DecimalSI),
					"memory": resource.MustParse("1Ti"), "pods": resource.MustParse("110"),
				}},
			})
		}
	}
	return in
}

func (p problem) request(workloads ...template) sizing.Request {
	c := placement.New(p.input(slices.Repeat([]int{1}, len(p.kinds))))
	var request sizing.Request
	for g, k := range p.kinds {
		request.Groups = append(request.Groups, sizing.Group{Node: c.Nodes[g], Cost: k.cost})
	}
	for _, t := range p.daemons {
		request.Daemons = append(request.Daemons, c.NewQuery(t.Pod))
	}
	for _, t := range append(p.workloads, workloads...) {
		request.Workloads = append(request.Workloads, []placement.Replicas{{Query: c.NewQuery(t.Pod), Count: t.count}})
	}
	return request
}

func solve(request sizing.Request) *sizing.Plan {
	GinkgoHelper()
	plan, err := sizing.Solve(request)
	Expect(err).NotTo(HaveOccurred())
	return plan
}

func (p problem) plan(workloads ...template) *sizing.Plan {
	GinkgoHelper()
	return solve(p.request(workloads...))
}

func nodes(size ...int) OmegaMatcher { return HaveField("Nodes", Equal(size)) }

var leastAndProven = And(HaveField("Least", true), HaveField("Proven", true), HaveField("Unplaced", BeEmpty()))

var _ = Describe("A plan", func() {
	It("needs more nodes than their totals suggest", func() {
		Expect(on(cpus(16, 16)).plan(pinned(12, "du", 10))).To(And(nodes(6), HaveField("ByTotals", []int{4}), HaveField("Steps", HaveLen(1)), leastAndProven))
	})

	It("gives an order where small pods could break up the room of large ones", func() {
		request := on(hgx).request(pods(4000, "infer", zone{CPUs: 10, GPUs: 1}), pods(500, "tune", zone{CPUs: 20, GPUs: 2}), pods(750, "train", zone{CPUs: 40, GPUs: 4}))
		Expect(solve(request)).To(And(nodes(1000), leastAndProven, HaveField("Steps", [][]int{{1, 2}, {0}}), HaveField("AtRisk", Not(BeNil()))))
		request.AnyOrder = true
		Expect(solve(request)).To(And(HaveField("Nodes", ConsistOf(BeNumerically(">", 1000))), HaveField("Least", false), HaveField("Steps", HaveLen(1))))
	})

	It("puts small pods first where the kubelet would give their zone to large ones", func() {
		Expect(on(cpus(6, 4)).plan(pinned(1, "four", 4), pinned(2, "three", 3))).To(And(nodes(1), leastAndProven, HaveField("Steps", [][]int{{1}, {0}})))
	})

	It("uses what GPU nodes have left, and buys cheaper nodes for the rest", func() {
		Expect(on(hgx, cpus(16, 16)).plan(pods(8, "infer", zone{CPUs: 8, GPUs: 1}), pinned(6, "web", 16))).To(And(nodes(1, 2), leastAndProven))
	})

	It("takes the smaller of two machines that cost the same", func() {
		Expect(on(cpus(32, 32), cpus(8, 8), cpus(16, 16)).plan(pinned(2, "web", 8))).To(And(nodes(0, 1, 0), leastAndProven))
	})

	It("gives daemons their room first, on the groups that they select", func() {
		p := on(cpus(8, 8), cpus(8, 8))
		p.daemons = []template{pinned(1, "agent", 1).on(0)}
		Expect(p.plan(pinned(4, "a", 8).on(0), pinned(4, "b", 8).on(1))).To(And(nodes(4, 2), leastAndProven))
		p.daemons = []template{pinned(1, "agent", 9).on(0)}
		Expect(p.plan(pinned(1, "a", 8).on(0)).Unplaced).To(ConsistOf(HaveField("Query.Pod.Name", "agent")))
	})

	It("adds spare nodes", func() {
		request := on(cpus(8, 8)).request(pinned(6, "du", 8))
		request.Spare = func(int, int) int { return 2 }
		Expect(solve(request)).To(And(nodes(5), HaveField("Spare", []int{2}), HaveField("ByTotals", []int{3}), leastAndProven))
	})

	It("counts anti-affinity and spread", func() {
		racks := on(cpus(8, 8), cpus(8, 8), cpus(8, 8))
		Expect(on(cpus(8, 8)).plan(pinned(300, "db", 1).apart("db", host))).To(And(nodes(300), leastAndProven))
		Expect(racks.plan(pinned(3, "db", 1).apart("db", rack))).To(And(nodes(1, 1, 1), HaveField("ByTotals", []int{1, 1, 1}), leastAndProven))
		Expect(racks.plan(pinned(600, "web", 8).spread(rack, 3))).To(And(nodes(100, 100, 100), HaveField("Least", true), HaveField("Proven", false)))
		Expect(racks.plan(pinned(40, "mpi", 8).near("mpi", rack)).Nodes).To(ConsistOf(0, 0, 20))
	})

	It("counts a node that takes no pod as a domain of a spread", func() {
		request := on(cpus(8, 8)).request(pinned(5, "web", 1).spread(host, 1))
		Expect(solve(request)).To(nodes(1))
		request.Others = []corev1.Node{{ObjectMeta: metav1.ObjectMeta{Name: "other", Labels: map[string]string{host: "other"}}}}
		Expect(solve(request)).To(nodes(5))
	})

	It("names the pods that no size has room for, and plans for the others", func() {
		plan := on(cpus(8, 8)).plan(pinned(1, "wide", 9), pinned(4, "du", 8), pinned(2, "db", 1).apart("db", rack))
		Expect(plan).To(And(nodes(2), HaveField("Steps", [][]int{{1}})))
		Expect(plan.Unplaced).To(HaveLen(2))
		Expect(plan.Unplaced[0].Trials[0].Message()).To(Equal("app needs 9 CPUs in one zone; free: 8, 8"))
		Expect(plan.Unplaced[1].Rule).To(HaveField("Cause", placement.CauseAntiAffinity))
	})

	It("still has a bound, and stays near it, with more kinds of small pods than can be listed", func() {
		p := on(hgx, cpus(32, 32))
		for i := range 30 {
			p.workloads = append(p.workloads, pinned(100, fmt.Sprint("service", i), 1).shared(int64(500+100*i)))
		}
		plan := p.plan(pods(100, "train", zone{CPUs: 40, GPUs: 4}))
		Expect(plan.LowerBound).To(Equal([]int{50, 79}))
		Expect(plan.Nodes).To(HaveExactElements(50, BeNumerically("~", 80, 1)))
	})

	It("refuses to plan for too many nodes", func() {
		_, err := sizing.Solve(on(cpus(8)).request(pinned(sizing.MaxNodes+1, "du", 8)))
		Expect(err).To(MatchError(ContainSubstring("at least 20001 nodes")))
	})
})
