package room_test

import (
	"fmt"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/nearside-operator/nearside/internal/kubectl/advisor"
	build "github.com/nearside-operator/nearside/internal/kubectl/snapshot/snapshottest"
	"github.com/nearside-operator/nearside/internal/placement"
	"github.com/nearside-operator/nearside/internal/placement/gang"
	"github.com/nearside-operator/nearside/internal/placement/room"
	"github.com/nearside-operator/nearside/internal/wellknown"
)

func TestRoom(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Room")
}

var node = build.NewNode

// replica has run for an hour.
func replica(name string, cpus int) build.Pod {
	return build.Replica(name, cpus).With(func(p *corev1.Pod) { p.Status.StartTime = &p.CreationTimestamp })
}

func unschedulable(p *corev1.Pod) {
	p.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Reason: corev1.PodReasonUnschedulable}}
}

// scene is a namespace that has opted in, with a ReplicaSet for each that a pod names. Its zones have 16 CPUs.
type scene struct {
	room.Input
	room.Request
}

// newScene asks for room for the waiting pods whose names begin with "du".
func newScene(nodes []*build.Node, waiting ...build.Pod) *scene {
	cluster, s := build.Of(nodes...), &scene{}
	optedIn := map[string]string{wellknown.MoveLabel: wellknown.MoveEnabled}
	cluster.Namespaces = []corev1.Namespace{{ObjectMeta: metav1.ObjectMeta{Name: "default", Labels: optedIn}}}
	for _, p := range waiting {
		cluster.Pods = append(cluster.Pods, *p.With(unschedulable).Pod)
		if p.Name[:2] == "du" {
			s.Pods = append(s.Pods, p.Pod)
		}
	}
	s.Input = room.Input{
		Now: build.Now, Cluster: advisor.New(cluster).Cluster, MaxMoves: 4,
		Limits: &room.Limits{MinAge: time.Minute, MaxGrace: time.Minute, PerHour: 10, PerOwner: 2},
		Ours:   func(pod *corev1.Pod) bool { return pod.Spec.SchedulerName != corev1.DefaultSchedulerName },
	}
	byName := map[string]*appsv1.ReplicaSet{}
	for _, pod := range cluster.Pods {
		owner := metav1.GetControllerOf(&pod)
		if owner == nil || owner.Kind != "ReplicaSet" {
			continue
		}
		if byName[owner.Name] == nil {
			set := &appsv1.ReplicaSet{ObjectMeta: metav1.ObjectMeta{UID: owner.UID}, Spec: appsv1.ReplicaSetSpec{Replicas: new(int32(0))}}
			set.Spec.Template.Spec.Containers = pod.Spec.DeepCopy().Containers
			byName[owner.Name], s.ReplicaSets = set, append(s.ReplicaSets, set)
		}
		*byName[owner.Name].Spec.Replicas++
	}
	return s
}

func (s *scene) moves() room.Plan { return room.NewPlanner(s.Input).Moves(s.Request) }

func (s *scene) held() []string { return sets.List(room.NewPlanner(s.Input).Hold(s.Request).Nodes()) }

func steps(plan room.Plan) (texts []string) {
	for _, move := range plan.Moves {
		texts = append(texts, move.Pod.Name+" to "+move.To)
	}
	return texts
}

// around has the pods in zone 0 of node a, and room for them on b and c, but none for a pod of 16 CPUs.
func around(pods ...build.Pod) *scene {
	a := node("a").Free(16, 0)
	for _, p := range pods {
		a.Run(0, p)
	}
	return newScene([]*build.Node{a, node("b").Free(8, 0), node("c").Free(8, 0)}, build.Pinned("du", 16))
}

func with(s *scene, change func(*scene)) *scene {
	change(s)
	return s
}

func movable(value string) func(*corev1.Pod) {
	return func(p *corev1.Pod) { p.Annotations = map[string]string{wellknown.MovableAnnotation: value} }
}

func withLocalData(p *corev1.Pod) {
	p.Spec.Volumes = []corev1.Volume{{Name: "scratch", VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}}}
}

func movedBefore(ago time.Duration, count int, pod build.Pod) func(*scene) {
	return func(s *scene) {
		for range count {
			s.Limits.History = s.Limits.History.With(pod.Pod, build.Now.Add(-ago), nil)
		}
	}
}

// ofJob has the pod of a Job with these rules.
func ofJob(rules ...batchv1.PodFailurePolicyRule) *scene {
	pod := replica("x", 4).OwnedBy("Job", "x").With(movable("true"))
	pod.OwnerReferences[0].APIVersion = "batch/v1"
	s := around(pod)
	s.Jobs = []*batchv1.Job{{ObjectMeta: metav1.ObjectMeta{UID: pod.UID}, Spec: batchv1.JobSpec{PodFailurePolicy: &batchv1.PodFailurePolicy{Rules: rules}}}}
	return s
}

var ignoreEvictions = batchv1.PodFailurePolicyRule{
	Action:          batchv1.PodFailurePolicyActionIgnore,
	OnPodConditions: []batchv1.PodFailurePolicyOnPodConditionsPattern{{Type: corev1.DisruptionTarget, Status: corev1.ConditionTrue}},
}

func failOn(operator batchv1.PodFailurePolicyOnExitCodesOperator) batchv1.PodFailurePolicyRule {
	return batchv1.PodFailurePolicyRule{
		Action: batchv1.PodFailurePolicyActionFailJob, OnExitCodes: &batchv1.PodFailurePolicyOnExitCodesRequirement{Operator: operator, Values: []int32{42}},
	}
}

func budget(allowed int32) func(*scene) {
	return func(s *scene) {
		s.Budgets = []policyv1.PodDisruptionBudget{{
			ObjectMeta: metav1.ObjectMeta{Namespace: "default"}, Spec: policyv1.PodDisruptionBudgetSpec{Selector: &metav1.LabelSelector{}},
			Status: policyv1.PodDisruptionBudgetStatus{DisruptionsAllowed: allowed},
		}}
	}
}

func siblings() *scene { return around(replica("x", 4), replica("y", 3).OwnedBy("ReplicaSet", "x")) }

func twins() *scene { return around(replica("x", 4), replica("y", 4).OwnedBy("ReplicaSet", "x")) }

// ownZone has room for x only in the other zone of its own node.
func ownZone(others ...build.Pod) *scene {
	return newScene([]*build.Node{node("a").Free(12, 16).Run(1, replica("x", 12))}, append(others, build.Pinned("du", 16))...)
}

// ofDeployment has a pod of 4 CPUs whose Deployment's template is then edited.
func ofDeployment(edit func(*corev1.PodSpec)) *scene {
	s := around(replica("x", 4))
	s.ReplicaSets[0].OwnerReferences = []metav1.OwnerReference{{UID: "deployment", Controller: new(true)}}
	edit(&s.ReplicaSets[0].Spec.Template.Spec)
	return s
}

func ofStatefulSet(updated int32) *scene {
	pod := replica("x", 4).OwnedBy("StatefulSet", "x")
	s := around(pod)
	s.StatefulSets = []*appsv1.StatefulSet{{
		ObjectMeta: metav1.ObjectMeta{UID: pod.UID}, Status: appsv1.StatefulSetStatus{Replicas: 1, UpdatedReplicas: updated},
	}}
	return s
}

// volumesFail has a node that cannot serve the volumes of one pod.
func volumesFail(pod, node string) func(*scene) {
	return func(s *scene) {
		s.VolumesFit = func(p *corev1.Pod, n *placement.Node) bool { return p.Name != pod || n.Name != node }
	}
}

var _ = DescribeTable("A plan",
	func(s *scene, want ...string) {
		Expect(steps(s.moves())).To(HaveExactElements(want))
	},
	Entry("moves a replica", around(replica("x", 4)), "x to b"),
	Entry("moves a StatefulSet's", ofStatefulSet(1), "x to b"),
	Entry("moves one to which admission has added", ofDeployment(func(t *corev1.PodSpec) { t.Containers[0].Resources.Limits = nil }), "x to b"),
	Entry("sends no replacement where its volumes cannot follow", with(around(replica("x", 4)), volumesFail("x", "b")), "x to c"),
	Entry("clears no node that cannot serve the waiting pod's volumes", with(around(replica("x", 4)), volumesFail("du", "a"))),
	Entry("moves one with local data that is annotated", around(replica("x", 4).With(withLocalData).With(movable("true"))), "x to b"),
	Entry("moves a Job's pod if the Job ignores that", ofJob(failOn(batchv1.PodFailurePolicyOnExitCodesOpIn), ignoreEvictions), "x to b"),
	Entry("moves two pods in turn under a budget of one", with(twins(), budget(1)), "y to b", "x to b"),
	Entry("keeps to an owner's limit", with(twins(), func(s *scene) { s.Limits.PerOwner = 1 })),
	Entry("keeps to what is left of the hour's", with(twins(), movedBefore(time.Minute, 9, replica("other", 1)))),
	Entry("forgets moves after an hour", with(around(replica("x", 4)), movedBefore(time.Hour, 10, replica("x", 4))), "x to b"),
	Entry("counts no room on a node that is held for another", with(around(replica("x", 4)), func(s *scene) { s.Closed = sets.New("b") }), "x to c"),
	Entry("needs no opt-in and no age as a suggestion",
		with(around(build.Replica("x", 4).With(func(p *corev1.Pod) { p.Namespace = "other" })), func(s *scene) { s.Limits = nil }), "x to b"),
	Entry("moves a pod to the other zone of its node", ownZone(), "x to a"),
	Entry("does not if a waiting pod could take that place once the holds had ended", ownZone(build.Pinned("rival", 14).With(func(p *corev1.Pod) {
		p.Spec.Containers = append(p.Spec.Containers, build.Pinned("", 6).Spec.Containers...)
	}))),
	Entry("clears a node for each member of a gang", newScene([]*build.Node{
		node("a").Free(16, 0).Run(0, replica("x", 4)), node("b").Free(16, 0).Run(0, replica("y", 6)), node("c").Free(8, 8),
	}, build.Pinned("du-0", 16), build.Pinned("du-1", 16)), "y to c", "x to c"),
)

var _ = DescribeTable("A pod stays",
	func(s *scene, why string) {
		Expect(s.moves()).To(And(HaveField("Found()", false), HaveField("WhyNot", ContainSubstring(why))))
	},
	Entry("in a namespace without the label", around(replica("x", 4).With(func(p *corev1.Pod) { p.Namespace = "other" })), "lacks the label"),
	Entry("while it is young", around(replica("x", 4).Aged(time.Second)), "minPodAge"),
	Entry("with any annotation but true", around(replica("x", 4).With(movable("True"))), "annotated against"),
	Entry("that Kueue admits", around(replica("x", 4).Label(wellknown.KueueManagedLabel, "true")), "Kueue"),
	Entry("that may take too long to leave",
		around(replica("x", 4).With(func(p *corev1.Pod) { p.Spec.TerminationGracePeriodSeconds = new(int64(1 << 62)) })), "grace period"),
	Entry("that has been resized", ofDeployment(func(t *corev1.PodSpec) { t.Containers = build.Pinned("", 12).Spec.Containers }), "its size"),
	Entry("whose replacement would be gated",
		ofDeployment(func(t *corev1.PodSpec) { t.SchedulingGates = []corev1.PodSchedulingGate{{Name: "example.com/gate"}} }), "scheduling gates"),
	Entry("of a StatefulSet that is being rolled back", ofStatefulSet(0), "being updated"),
	Entry("in a gang", around(replica("x", 4).Label(gang.NameLabel, "g")), "gang"),
	Entry("with a higher priority", around(replica("x", 4).With(func(p *corev1.Pod) { p.Spec.Priority = new(int32(1)) })), "higher priority"),
	Entry("with local data", around(replica("x", 4).With(withLocalData)), "local data"),
	Entry("of another scheduler", around(replica("x", 4).Scheduler(corev1.DefaultSchedulerName)), "another scheduler"),
	Entry("of an unknown controller", around(replica("x", 4).OwnedBy("Workflow", "w")), "no ReplicaSet or StatefulSet"),
	Entry("of a Job without a policy", ofJob(), "count it as failed"),
	Entry("of a Job that an earlier rule would fail", ofJob(failOn(batchv1.PodFailurePolicyOnExitCodesOpNotIn), ignoreEvictions), "count it as failed"),
	Entry("of a ReplicaSet whose template has changed", siblings(), "being updated"),
	Entry("of a Deployment that is being rolled out", with(around(replica("x", 4), replica("y", 4)), func(s *scene) {
		for _, set := range s.ReplicaSets {
			set.OwnerReferences = []metav1.OwnerReference{{UID: "deployment", Controller: new(true)}}
		}
	}), "2 (its owner is being updated)"),
	Entry("of an owner that lacks a pod", with(around(replica("x", 4)), func(s *scene) { *s.ReplicaSets[0].Spec.Replicas = 2 }), "not all of its owner's pods"),
	Entry("of an owner that has reached its limit", with(around(replica("x", 4)), movedBefore(59*time.Minute, 2, replica("x", 4))), "maxMovesPerOwner"),
	Entry("once the hour's limit is reached", with(around(replica("x", 4)), movedBefore(time.Minute, 10, replica("other", 1))), "moves in an hour, 10"),
	Entry("under a budget that is spent", with(around(replica("x", 4)), budget(0)), "disruption budget"),
	Entry("after a refusal", with(around(replica("x", 4)), func(s *scene) { s.Limits.Refused = func(*corev1.Pod) bool { return true } }), "was refused"),
	Entry("under a quota that has been lowered", with(around(replica("x", 4)), func(s *scene) {
		s.Quotas = []corev1.ResourceQuota{{ObjectMeta: metav1.ObjectMeta{Namespace: "default"}, Status: corev1.ResourceQuotaStatus{
			Hard: corev1.ResourceList{"pods": resource.MustParse("1")}, Used: corev1.ResourceList{"pods": resource.MustParse("2")},
		}}}
	}), "quota"),
)

func asJob(p *corev1.Pod) { p.Spec.RestartPolicy = corev1.RestartPolicyNever }

var _ = DescribeTable("A hold for 12 CPUs",
	func(nodes []*build.Node, want ...string) {
		Expect(newScene(nodes, build.Pinned("du", 12)).held()).To(HaveExactElements(want))
	},
	Entry("is on the node with the roomiest zone, though its totals fall short", []*build.Node{node("a").Free(8, 8), node("b").Free(10, 0)}, "b"),
	Entry("prefers a node whose pods end", []*build.Node{node("a").Free(10, 0), node("b").Free(16, 0).Run(0, build.Pinned("job", 8).With(asJob))}, "b"),
	Entry("passes over a node that is closed to the pod", []*build.Node{node("a").Free(10, 0).Taint("t"), node("b").Free(8, 8)}, "b"),
	Entry("is none on a fleet that is full", []*build.Node{node("a").Free(4, 4), node("b").Free(2, 0)}),
	Entry("is none for a pod that fits", []*build.Node{node("a").Free(8, 8), node("b").Free(12, 0)}),
)

var _ = It("holds no node for a pod that no zone is large enough for, or that waits for its turn on a held node", func() {
	Expect(newScene([]*build.Node{node("a")}, build.Pinned("du", 20)).held()).To(BeEmpty())
	s := newScene([]*build.Node{node("a").Free(8, 8), node("b").Free(12, 0)}, build.Pinned("du", 12))
	s.Closed = sets.New("b")
	Expect(s.held()).To(BeEmpty())
})

var _ = Describe("A check", func() {
	check := func(plan room.Plan, nodes ...*build.Node) room.Plan {
		s := newScene(nodes, build.Pinned("du", 16))
		return room.NewPlanner(s.Input).Check(s.Request, plan)
	}
	source := func() *build.Node { return node("a").Free(16, 0).Run(0, replica("x", 4)) }
	toC := with(around(replica("x", 4)), func(s *scene) { s.Closed = sets.New("b") })

	It("keeps a destination while it has room, and then finds another", func() {
		Expect(steps(check(toC.moves(), source(), node("b").Free(8, 0), node("c").Free(8, 0)))).To(ConsistOf("x to c"))
		Expect(steps(check(toC.moves(), source(), node("b").Free(8, 0), node("c").Free(2, 0)))).To(ConsistOf("x to b"))
	})

	It("fails when no place is left, and drops a move that is no longer needed", func() {
		Expect(check(toC.moves(), source(), node("c").Free(2, 0)).Found()).To(BeFalse())
		Expect(check(toC.moves(), source(), node("c"))).To(And(HaveField("Found()", true), HaveField("Moves", BeEmpty())))
	})
})

var _ = It("takes a pod for a replacement for as long as it waits", func() {
	moved, next := replica("x", 4), replica("x", 4).Aged(3*time.Hour)
	history := room.History{}.With(moved.Pod, next.CreationTimestamp.Time, nil)
	Expect(history.MayBeReplacement(replica("x", 4).Pod)).To(BeFalse())
	Expect(history.MayBeReplacement(replica("y", 4).Aged(3 * time.Hour).Pod)).To(BeFalse())
	Expect(history.With(replica("y", 1).Pod, build.Now, []*corev1.Pod{next.Pod}).MayBeReplacement(next.Pod)).To(BeTrue())
	Expect(history.With(replica("y", 1).Pod, build.Now, nil)).To(HaveLen(1))
})

var _ = DescribeTable("The last move",
	func(ago time.Duration, pod build.Pod, want string) {
		s := with(around(pod), movedBefore(ago, 1, replica("x", 4)))
		Expect(room.NewPlanner(s.Input).Unfinished(10 * time.Minute)).To(Equal(want))
	},
	Entry("has ended if nothing was evicted", time.Second, replica("x", 4), ""),
	Entry("goes on while its pod is leaving", time.Second, leavingUntil(time.Minute), "default/x"),
	Entry("but not once that is stuck", time.Hour, leavingUntil(-2*time.Minute), ""),
	Entry("goes on while the replacement is not ready", time.Minute, unreadyFor(time.Minute), "default/x"),
	Entry("but not past the deadline", 11*time.Minute, unreadyFor(11*time.Minute), ""),
	Entry("is not kept going by the owner's later pods", 30*time.Minute, unreadyFor(time.Minute), ""),
	Entry("nor by another owner's", time.Minute, unreadyFor(time.Minute).OwnedBy("ReplicaSet", "y"), ""),
)

func leavingUntil(end time.Duration) build.Pod {
	return replica("x", 4).With(func(p *corev1.Pod) { p.DeletionTimestamp = new(metav1.NewTime(build.Now.Add(end))) })
}

func unreadyFor(age time.Duration) build.Pod {
	return replica("next", 4).OwnedBy("ReplicaSet", "x").Aged(age).With(func(p *corev1.Pod) { p.Status.Phase = corev1.PodRunning })
}

var _ = Describe("On a large fleet", func() {
	// crowded has 1,500 nodes that lack 2 CPUs, where the replica is not what is in the way. Only the farthest node can be cleared.
	crowded := func(pod func(name string, cpus int) build.Pod, waiting ...build.Pod) *scene {
		nodes := []*build.Node{node("z").Free(16, 0).Run(0, replica("x", 8))}
		for i := range 1500 {
			nodes = append(nodes, node(fmt.Sprint("n", i)).Free(14, 1).Run(1, pod(fmt.Sprint("small-", i), 1)))
		}
		return newScene(append(nodes, node("zz").Free(16, 0).Run(0, replica("y", 8))), waiting...)
	}

	DescribeTable("a search stops at a limit, and later ones reach the other nodes", func(waiting ...build.Pod) {
		s, outcomes := crowded(replica, waiting...), sets.New[string]()
		for range 4 {
			s.Now = s.Now.Add(251 * time.Microsecond)
			outcomes.Insert(s.moves().WhyNot)
		}
		Expect(outcomes.UnsortedList()).To(ConsistOf(BeEmpty(), ContainSubstring("on the 1000 nodes that were tried; the next search tries others")))
	},
		Entry("for a pod", build.Pinned("du", 16)),
		Entry("for a gang", build.Pinned("du-0", 16), build.Pinned("du-1", 15)),
	)

	It("nodes whose pods must all stay do not count", func() {
		s := crowded(build.Pinned, build.Pinned("du", 16))
		for range 4 {
			s.Now = s.Now.Add(251 * time.Microsecond)
			Expect(s.moves().Moves).To(HaveLen(1))
		}
	})
})

// BenchmarkMoves searches fleets where every zone has 2 CPUs free. Only with a spare node is there a plan.
func BenchmarkMoves(b *testing.B) {
	for _, spare := range []bool{true, false} {
		for _, size := range []int{500, 5000} {
			nodes := make([]*build.Node, size)
			for i := range nodes {
				nodes[i] = node(fmt.Sprint("n", i))
				for j, cpus := range []int{4, 4, 6, 4, 4, 6} {
					nodes[i].Run(j/3, replica(fmt.Sprint("app-", i, "-", j), cpus))
				}
			}
			if spare {
				nodes[size-1] = node("spare").Free(7, 0)
			}
			s := newScene(nodes, build.Pinned("du", 8))
			b.Run(fmt.Sprintf("spare=%t/nodes=%d", spare, size), func(b *testing.B) {
				for b.Loop() {
					if plan := s.moves(); plan.Found() != spare {
						b.Fatal(plan)
					}
				}
			})
		}
	}
}
