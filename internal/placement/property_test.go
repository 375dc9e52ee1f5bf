package placement_test

import (
	"fmt"
	"math/rand/v2"
	"slices"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nearside-operator/nearside/internal/ledger"
	"github.com/nearside-operator/nearside/internal/ledger/ledgertest"
	"github.com/nearside-operator/nearside/internal/placement"
)

// nodesFor builds the cluster afresh, so brute force shares nothing with the searches but the check of one pod.
func (s scene) nodesFor(pod *corev1.Pod) (names []string) {
	c := placement.New(s.Input)
	q := c.NewQuery(pod)
	for _, n := range c.Nodes {
		if q.Check(n).Fits() {
			names = append(names, n.Name)
		}
	}
	return names
}

// bruteForce plays every order and every choice of nodes.
func (s scene) bruteForce(pods []*corev1.Pod) (some, all bool) {
	some, all = len(pods) == 0, true
	for i, pod := range pods {
		nodes := s.nodesFor(pod)
		all = all && len(nodes) > 0
		for _, node := range nodes {
			someAfter, allAfter := s.bind(pod, node).bruteForce(slices.Delete(slices.Clone(pods), i, i+1))
			some, all = some || someAfter, all && allAfter
			if some && !all {
				return true, false
			}
		}
	}
	return some, all
}

// expectReal replays an answer: each placement is allowed in its turn, and then no node takes the failed pod.
func (s scene) expectReal(a *placement.Answer) {
	GinkgoHelper()
	for _, p := range a.Placed {
		Expect(s.nodesFor(p.Query.Pod)).To(ContainElement(p.Node))
		s = s.bind(p.Query.Pod, p.Node)
	}
	if !a.Fits {
		Expect(s.nodesFor(a.Failed.Pod)).To(BeEmpty())
		Expect(a.Why().Fits()).To(BeFalse())
	}
}

func randomMachines(random *rand.Rand, count int) scene {
	all := make([][]zone, count)
	for i := range all {
		all[i] = []zone{{CPUs: 2 + random.IntN(6), GPUs: 1}, {CPUs: 2 + random.IntN(6), GPUs: random.IntN(2)}}
	}
	return machines(all...)
}

func randomPod(random *rand.Rand, i int) *corev1.Pod {
	containers := []zone{{CPUs: 1 + random.IntN(4), GPUs: random.IntN(5) / 4}, {CPUs: 1 + random.IntN(3)}}
	pod := ledgertest.Pod(fmt.Sprint("p", i), containers[:1+random.IntN(4)/3]...)
	pod.Labels = map[string]string{"app": fmt.Sprint(random.IntN(2))}
	other, key := fmt.Sprint(random.IntN(2)), []string{host, "rack"}[random.IntN(2)]
	switch random.IntN(12) {
	case 0, 1:
		apart(pod, other, key)
	case 2:
		near(pod, other, key)
	case 3:
		pod.Spec.TopologySpreadConstraints = []corev1.TopologySpreadConstraint{
			{MaxSkew: 1, TopologyKey: key, WhenUnsatisfiable: corev1.DoNotSchedule, LabelSelector: app(other)},
		}
	case 4:
		pod.Spec.NodeSelector = map[string]string{"rack": other}
	case 5:
		pod.Spec.Containers[0].Ports = []corev1.ContainerPort{{HostPort: 80}}
	}
	return pod
}

var _ = It("gives both answers as brute force over orders and nodes does", func() {
	outcomes := map[string]int{}
	for seed := range uint64(800) {
		random := rand.New(rand.NewPCG(seed, 0))
		s, size := randomMachines(random, 1+random.IntN(3)), 2+random.IntN(3)
		var pods []*corev1.Pod
		for len(pods) < size {
			pods = append(pods, times(1+random.IntN(3)/2, randomPod(random, len(pods)))...)
		}
		pods = pods[:size]
		some, all := s.bruteForce(pods)
		inSome, inAny := s.inSomeOrder(ample, pods...), s.inAnyOrder(ample, pods...)
		Expect(inSome).To(And(HaveField("Fits", some), HaveField("CutShort", false)), "seed %d", seed)
		Expect(inAny).To(And(HaveField("Fits", all), HaveField("CutShort", false)), "seed %d", seed)
		s.expectReal(inSome)
		s.expectReal(inAny)
		if short := s.inAnyOrder(random.IntN(30), pods...); !short.CutShort {
			Expect(short.Fits).To(Equal(all), "seed %d", seed)
		}
		outcomes[fmt.Sprintf("first attempt %t, some %t, all %t", s.inSomeOrder(0, pods...).Fits, some, all)]++
	}
	AddReportEntry("outcomes", outcomes)
	Expect(outcomes).To(And(HaveLen(4), HaveEach(BeNumerically(">", 10))))
})

// runningOnFirst has up to three pods of ReplicaSets in the report of the first node.
func runningOnFirst(random *rand.Rand) scene {
	s := randomMachines(random, 2+random.IntN(2))
	report := s.Reports["n0"].Source
	free := []int{report.Zones[0].CPUs().Len(), report.Zones[1].CPUs().Len()}
	for i := range 3 {
		pod, in, count := randomPod(random, i), random.IntN(2), 1+random.IntN(3)
		if count > free[in] {
			continue
		}
		free[in] -= count
		pod.Spec.Containers = ledgertest.Pod("", zone{CPUs: count}).Spec.Containers
		pod.OwnerReferences = []metav1.OwnerReference{{Kind: "ReplicaSet", Controller: new(true)}}
		s = s.bind(pod, "n0")
		ledgertest.Hold(report, s.Pods[len(s.Pods)-1].UID, in, zone{CPUs: count})
	}
	s.Reports["n0"] = ledger.NewReport(report)
	return s
}

func replace(pod *corev1.Pod) (*corev1.Pod, string) {
	next := pod.DeepCopy()
	next.Spec.NodeName = ""
	return next, ""
}

// survives carries out moves off the first node, for every choice that the scheduler has.
func (s scene) survives(moves []placement.Move, waiting []*corev1.Pod) bool {
	if len(moves) == 0 {
		_, all := s.bruteForce(waiting)
		return all
	}
	s.Pods = slices.Clone(s.Pods)
	s.Pods[slices.IndexFunc(s.Pods, func(pod corev1.Pod) bool { return pod.UID == moves[0].Pod.UID })].Status.Phase = corev1.PodSucceeded
	next, _ := replace(moves[0].Pod)
	nodes := slices.DeleteFunc(s.nodesFor(next), func(name string) bool { return name == "n0" })
	if len(nodes) == 0 {
		return s.survives(moves[1:], append(slices.Clip(waiting), next))
	}
	return !slices.ContainsFunc(nodes, func(node string) bool { return !s.bind(next, node).survives(moves[1:], waiting) })
}

var _ = Describe("A plan of moves", func() {
	plan := func(s scene, pod *corev1.Pod) placement.Plan {
		c := placement.New(s.Input)
		options := placement.MoveOptions{MaxMoves: 3, Budget: &placement.Budget{Trials: ample}, Replace: replace}
		return c.PlanMoves(c.NewQuery(pod).TryAll(c.Nodes[:1]), options)
	}

	It("holds whatever the scheduler does", func() {
		sizes := map[int]int{}
		for seed := range uint64(3000) {
			random := rand.New(rand.NewPCG(seed, 1))
			s, pod := runningOnFirst(random), randomPod(random, 9)
			pod.Spec.Containers, pod.Spec.NodeSelector = pinned("", 3+random.IntN(3), 1+random.IntN(4)).Spec.Containers, map[string]string{host: "n0"}
			if found := plan(s, pod); found.Node != "" {
				Expect(s.survives(found.Moves, []*corev1.Pod{pod})).To(BeTrue(), "seed %d", seed)
				sizes[len(found.Moves)]++
			}
		}
		AddReportEntry("plans by size", sizes)
		Expect(sizes).To(And(HaveLen(3), HaveEach(BeNumerically(">", 10))))
	})

	It("does not move a pod that could come back to the cordoned node", func() {
		web := pinned("web", 2)
		web.OwnerReferences = []metav1.OwnerReference{{Kind: "ReplicaSet", Controller: new(true)}}
		s := machines(cpus(4), cpus(2))
		Expect(plan(s.bind(web, "n0"), pinned("new", 4)).Moves).To(ConsistOf(HaveField("To", "n1")))
		web.Spec.Tolerations = []corev1.Toleration{{Operator: corev1.TolerationOpExists}}
		Expect(plan(s.bind(web, "n0"), pinned("new", 4))).To(And(HaveField("Node", ""), HaveField("Unmovable", HaveKey("tolerates a cordon"))))
	})
})
