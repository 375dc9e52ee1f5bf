package cli_test

import (
	"encoding/json"
	"slices"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	mcov1 "github.com/openshift/api/machineconfiguration/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	nropv1 "github.com/nearside-operator/nearside/api/nodetopology/v1"
	"github.com/nearside-operator/nearside/internal/kubectl/answer"
	"github.com/nearside-operator/nearside/internal/kubectl/cordon"
	"github.com/nearside-operator/nearside/internal/kubectl/snapshot"
	build "github.com/nearside-operator/nearside/internal/kubectl/snapshot/snapshottest"
	"github.com/nearside-operator/nearside/internal/numa"
	"github.com/nearside-operator/nearside/internal/placement"
	"github.com/nearside-operator/nearside/internal/placement/gang"
	"github.com/nearside-operator/nearside/internal/placement/room"
	"github.com/nearside-operator/nearside/internal/wellknown"
)

type edit = func(*snapshot.Snapshot)

// leaving has the pods in zone 0 of node "a", whose zone 1 a DaemonSet fills, and one other node.
func leaving(other *build.Node, pods ...build.Pod) *snapshot.Snapshot {
	n := build.NewNode("a").Run(1, build.Pinned("agent", 16).OwnedBy("DaemonSet", "agent"))
	for _, pod := range pods {
		n.Run(0, pod)
	}
	return build.Of(n, other)
}

// withFree is a node "b" that has so many CPUs free in its zones.
func withFree(cpus ...int) *build.Node { return build.NewNode("b").Free(cpus...) }

func edited(s *snapshot.Snapshot, edits ...edit) *snapshot.Snapshot {
	for _, change := range edits {
		change(s)
	}
	return s
}

func allowing(evictions int32) edit {
	return func(s *snapshot.Snapshot) {
		s.Budgets = append(s.Budgets, policyv1.PodDisruptionBudget{
			ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "all"}, Spec: policyv1.PodDisruptionBudgetSpec{Selector: &metav1.LabelSelector{}},
			Status: policyv1.PodDisruptionBudgetStatus{DisruptionsAllowed: evictions, DesiredHealthy: 1, CurrentHealthy: 1 + evictions},
		})
	}
}

func alsoWaiting(pod build.Pod) edit {
	return func(s *snapshot.Snapshot) { s.Pods = append(s.Pods, *pod.Pod) }
}

func podNamed(s *snapshot.Snapshot, name string) *corev1.Pod {
	return &s.Pods[slices.IndexFunc(s.Pods, func(pod corev1.Pod) bool { return pod.Name == name })]
}

// templated gives pod "web" a ReplicaSet with that template.
func templated(template build.Pod) edit {
	return func(s *snapshot.Snapshot) {
		set := snapshot.ReplicaSet{UID: podNamed(s, "web").OwnerReferences[0].UID, Template: corev1.PodTemplateSpec{Spec: template.Spec}}
		s.Owners.ReplicaSets = append(s.Owners.ReplicaSets, set)
	}
}

// ofDeployment follows [templated]. A Deployment never changes the template of a ReplicaSet.
func ofDeployment(s *snapshot.Snapshot) { s.Owners.ReplicaSets[0].Controller = "web" }

func marked(key, value string) func(*corev1.Pod) {
	return func(pod *corev1.Pod) { metav1.SetMetaDataAnnotation(&pod.ObjectMeta, key, value) }
}

func web(cpus int) build.Pod { return build.Replica("web", cpus) }

func ofGang(pod build.Pod, minimum string) build.Pod {
	return pod.Label(gang.NameLabel, "train").Label(gang.MinimumLabel, minimum)
}

// sharingVolume has all pods of the names use one bound claim.
func sharingVolume(mode corev1.PersistentVolumeAccessMode, names ...string) edit {
	return func(s *snapshot.Snapshot) {
		s.Volumes = []corev1.PersistentVolume{{ObjectMeta: metav1.ObjectMeta{Name: "disk"}}}
		s.Claims = []corev1.PersistentVolumeClaim{{
			ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "data"},
			Spec:       corev1.PersistentVolumeClaimSpec{VolumeName: "disk", AccessModes: []corev1.PersistentVolumeAccessMode{mode}},
		}}
		for _, name := range names {
			source := corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: "data"}}
			podNamed(s, name).Spec.Volumes = []corev1.Volume{{Name: "data", VolumeSource: source}}
		}
	}
}

// pair has replicas "web" and "twin" on node "a", which must be near each other by the key. Both nodes are in one rack.
func pair(key string) *snapshot.Snapshot {
	s := leaving(withFree(), web(4).Near("web", key), build.Replica("twin", 4).Label("app", "web").Near("web", key))
	s.Nodes[0].Labels["rack"], s.Nodes[1].Labels["rack"] = "1", "1"
	return s
}

// heldOn has the scheduler say that it holds the nodes for a waiting pod. The first is the pod's own.
func heldOn(pod build.Pod, moving bool, nodes ...string) build.Pod {
	notice := room.Notice{Nodes: nodes, Until: build.Now.Add(time.Minute), Moving: moving}
	pod.Status.NominatedNodeName, pod.Status.Conditions = nodes[0], []corev1.PodCondition{{Type: corev1.PodScheduled, Message: notice.String()}}
	return pod
}

func checkDrain(s *snapshot.Snapshot, args ...string) (check answer.DrainCheck) {
	GinkgoHelper()
	result := on(s, append([]string{"drain-check", "-o", "json"}, args...)...)
	Expect(json.Unmarshal([]byte(result.Out), &check)).To(Succeed(), result.Err)
	Expect(result.Code).To(Equal(map[bool]int{true: 0, false: 1}[check.Safe]))
	return check
}

func hasProblem(code, message string) OmegaMatcher {
	return HaveField("Problems", ConsistOf(And(HaveField("Code", code), HaveField("Message", ContainSubstring(message)))))
}

var isSafe = HaveField("Safe", true)

func isSafeBut(note string) OmegaMatcher {
	return And(isSafe, HaveField("Notes", ContainElement(ContainSubstring(note))))
}

func withGPUs(pod build.Pod, edits ...edit) *snapshot.Snapshot {
	s := build.WithDRA(leaving(withFree(8, 0).Run(0, build.Pinned("one", 2)).Run(0, build.Pinned("two", 2)), pod), gpus)
	build.Allocate(s, "web", "gpu-0")
	build.Allocate(s, "one", "gpu-0")
	build.Allocate(s, "two", "gpu-1")
	return edited(s, edits...)
}

var _ = Describe("drain-check", func() {
	It("names the pods that have no place, and what they lack", func() {
		Expect(on(leaving(withFree(6, 6), web(8), build.Replica("api", 4)), "drain-check", "node/a")).To(prints(1, `
A drain of a is not safe.

default/web
  Problem: no node is left for the replacement: on the closest, b, app needs 8 CPUs in one zone; free: 6, 6
`))
		Expect(on(leaving(withFree(8, 8), web(8), build.Replica("api", 4)), "drain-check", "-l", "kubernetes.io/hostname=a")).To(prints(0, `
A drain of a is safe. It evicts 2 pods, and each replacement has a place in any order.
`))
	})

	DescribeTable("of one node",
		func(s *snapshot.Snapshot, want OmegaMatcher) { Expect(checkDrain(s, "a")).To(want) },
		Entry("gives no two pods one place", leaving(withFree(8, 6), web(8), build.Replica("api", 8)), hasProblem("no_room", "1 of the 2 replacements")),
		Entry("fails if one order does", leaving(withFree(8, 4), web(8), build.Replica("api", 4)), hasProblem("order", "if first api goes to b")),
		Entry("counts a pod that waits", edited(leaving(withFree(8, 0), web(8)), alsoWaiting(build.Pinned("new", 2))), hasProblem("order", "new goes to b")),
		Entry("but not one that fits nowhere", edited(leaving(withFree(8, 0), web(8)), alsoWaiting(build.Pinned("new", 10))), isSafe),
		Entry("counts no room that preemption is adding to", edited(leaving(withFree(8, 0), web(8)),
			alsoWaiting(build.Pinned("new", 10).With(func(p *corev1.Pod) { p.Status.NominatedNodeName = "b" }))), hasProblem("no_room", "")),
		Entry("nor any that is held for the replacement of a moved pod",
			edited(build.Of(build.NewNode("a").Run(0, web(8)), withFree(8, 0), build.NewNode("c").Free(0, 0)),
				alsoWaiting(heldOn(build.Pinned("new", 10), true, "c", "b"))), hasProblem("no_room", "")),
		Entry("leaves a static pod", leaving(withFree(0, 0), build.Pinned("etcd", 4).With(marked(corev1.MirrorPodAnnotationKey, "x"))), HaveField("Evicted", BeEmpty())),
		Entry("fails for a pod without a controller", leaving(withFree(), build.Pinned("bare", 4)), hasProblem("no_controller", "--force")),
		Entry("needs no place for a pod that its ReplicaSet has replaced", leaving(withFree(0, 0), web(4).Deleted()), isSafe),
		Entry("needs one for that of a StatefulSet", leaving(withFree(0, 0), web(4).OwnedBy("StatefulSet", "web").Deleted()), hasProblem("no_room", "")),
		Entry("fails for a node that is down", edited(leaving(withFree(), web(4)), func(s *snapshot.Snapshot) {
			s.Nodes[0].Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionUnknown}}
		}), hasProblem("node_not_ready", "")),

		Entry("fails for a budget that is spent", edited(leaving(withFree(), web(4)), allowing(0)), hasProblem("disruption_budget", "needs 1 healthy, and has 1")),
		Entry("fails for two budgets", edited(leaving(withFree(), web(4)), allowing(1), allowing(1)), hasProblem("disruption_budget", "overlap")),
		Entry("passes one that allows a pod at a time", edited(leaving(withFree(), web(4), build.Replica("api", 2)), allowing(1)), isSafeBut("1 eviction at a time")),
		Entry("passes one that does not guard an unready pod", edited(leaving(withFree(), web(4)), allowing(0),
			func(s *snapshot.Snapshot) { podNamed(s, "web").Status.Conditions = nil }), isSafe),

		Entry("passes pods that must be on one node", pair(corev1.LabelHostname), isSafe),
		Entry("but not if a budget keeps the second in place", edited(pair(corev1.LabelHostname), allowing(1)), hasProblem("disruption_budget", "pod affinity")),
		Entry("unless the first has a node near it", edited(pair("rack"), allowing(1)), isSafe),

		Entry("fails pods that could be parted from their volume", edited(pair("rack"), sharingVolume(corev1.ReadWriteOnce, "web", "twin")),
			HaveField("Problems", And(HaveLen(2), HaveEach(HaveField("Code", "shared_volume"))))),
		Entry("passes them if they stay together", edited(pair(corev1.LabelHostname), sharingVolume(corev1.ReadWriteOnce, "web", "twin")), isSafe),
		Entry("or if many nodes can mount it", edited(pair("rack"), sharingVolume(corev1.ReadWriteMany, "web", "twin")), isSafe),
		Entry("passes a volume's only user", edited(leaving(withFree(), web(4)), sharingVolume(corev1.ReadWriteOnce, "web")), isSafe),

		Entry("judges a changed template", edited(leaving(withFree(6, 6), web(4)), templated(web(8))), hasProblem("no_room", "8 CPUs")),
		Entry("gives a pod that was shrunk in place its template's size", edited(leaving(withFree(6, 6), web(4)), templated(web(8)), ofDeployment),
			hasProblem("no_room", "8 CPUs in one zone")),
		Entry("and a larger one its own", edited(leaving(withFree(6, 6), web(8)), templated(web(4)), ofDeployment), hasProblem("no_room", "8 CPUs in one zone")),
		Entry("knows a template that names the node", edited(leaving(withFree(), web(4)), templated(web(4).On("a"))), hasProblem("no_room", "names node a")),
		Entry("knows that a StatefulSet waits for an earlier pod",
			edited(leaving(withFree(), build.Pinned("db-1", 4).OwnedBy("StatefulSet", "db")), alsoWaiting(build.Pinned("db-0", 40).OwnedBy("StatefulSet", "db")),
				func(s *snapshot.Snapshot) {
					s.Owners.StatefulSets = []snapshot.StatefulSet{{UID: podNamed(s, "db-1").OwnerReferences[0].UID, Ordered: true}}
				}), hasProblem("not_created", "db-0 is not ready")),
		Entry("knows a quota that has been lowered", edited(leaving(withFree(), web(4)), func(s *snapshot.Snapshot) {
			s.Quotas = []corev1.ResourceQuota{{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "small"}, Status: corev1.ResourceQuotaStatus{
				Hard: corev1.ResourceList{"cpu": resource.MustParse("2")}, Used: corev1.ResourceList{"cpu": resource.MustParse("4")},
			}}}
		}), hasProblem("not_created", "ResourceQuota small")),

		Entry("passes the default scheduler where totals cannot mislead it", leaving(withFree(), web(8).Scheduler(corev1.DefaultSchedulerName)), isSafe),
		Entry("fails it where they can", build.Of(build.NewNode("a").Run(0, web(8).Scheduler(corev1.DefaultSchedulerName)), withFree(6, 6), build.NewNode("c")),
			hasProblem("refusal", "could send the replacement to b")),
		Entry("or could, after another replacement",
			build.Of(build.NewNode("a").Run(0, web(8).Scheduler(corev1.DefaultSchedulerName)).Run(0, build.Replica("api", 4)), withFree(10, 6), build.NewNode("c")),
			hasProblem("refusal", "if first api goes to b")),
		Entry("knows that routing has ended", edited(build.Of(build.NewNode("a").Run(0, web(8).With(marked(wellknown.RoutedAnnotation, "true"))), withFree(6, 6), build.NewNode("c")),
			func(s *snapshot.Snapshot) {
				s.Namespaces = []corev1.Namespace{{ObjectMeta: metav1.ObjectMeta{Name: "default", Labels: map[string]string{corev1.LabelMetadataName: "default"}}}}
			}), hasProblem("refusal", "default scheduler")),
		Entry("does not vouch for a third scheduler", leaving(withFree(), web(4).Scheduler("volcano")), hasProblem("scheduler", "volcano")),

		Entry("passes a gang that can start again", leaving(withFree(), ofGang(web(4), "2"), ofGang(build.Replica("api", 4), "2")), isSafeBut("whole job")),
		Entry("fails one that cannot", leaving(withFree(), ofGang(web(4), "2")), hasProblem("gang", "1 of the 2 pods")),
		Entry("tells of one that waits", edited(leaving(withFree(8, 0), web(4)), alsoWaiting(ofGang(build.Pinned("new", 10), "1"))), isSafeBut("a gang waits")),
		Entry("passes a split for a pod that allows it", leaving(withFree(6, 6).Policy(numa.PolicyBestEffort), web(8)), isSafe),
		Entry("but not for one that requires alignment",
			leaving(withFree(6, 6).Policy(numa.PolicyBestEffort), web(8).With(marked(wellknown.AlignmentAnnotation, "required"))), hasProblem("no_room", "8 CPUs")),
		Entry("tells of DRA devices that would be misaligned", withGPUs(web(4)), isSafeBut("misaligned")),
		Entry("fails them for a pod that requires alignment", withGPUs(web(4).With(marked(wellknown.AlignmentAnnotation, "required"))), hasProblem("no_room", "alignment")),
		Entry("fails a claim whose template is gone", withGPUs(web(4), func(s *snapshot.Snapshot) { s.ResourceClaimTemplates = nil }),
			hasProblem("no_room", "there is no ResourceClaimTemplate")),
		Entry("fails claims that cannot be read", leaving(withFree(), web(4).Claiming()), hasProblem("unchecked", "resource claims")),
	)

	It("lets a pod be lost with --force, unless that uses up a budget", func() {
		s := leaving(withFree(), build.Pinned("bare", 4), web(2))
		Expect(checkDrain(s, "a", "--force")).To(isSafeBut("lost, for want of a controller: default/bare"))
		Expect(checkDrain(edited(s, allowing(1)), "a", "--force")).To(hasProblem("disruption_budget", "used up"))
	})

	Describe("of a pool", func() {
		// Each node has one pod of 16 CPUs, and room for another.
		halfFull := func() *snapshot.Snapshot {
			var nodes []*build.Node
			for _, name := range []string{"a", "b", "c"} {
				nodes = append(nodes, build.NewNode(name).Label("role", "cnf").Run(0, build.Replica("on-"+name, 16)))
			}
			return build.Of(nodes...)
		}
		managed := func(maxUnavailable string) edit {
			return func(s *snapshot.Snapshot) {
				s.Pools = []mcov1.MachineConfigPool{{ObjectMeta: metav1.ObjectMeta{Name: "worker-cnf"}, Spec: mcov1.MachineConfigPoolSpec{
					NodeSelector: &metav1.LabelSelector{MatchLabels: map[string]string{"role": "cnf"}}, MaxUnavailable: new(intstr.Parse(maxUnavailable)),
				}}}
			}
		}

		It("keeps to maxUnavailable", func() {
			Expect(checkDrain(halfFull(), "--pool", "cnf")).To(And(isSafeBut("one is taken to be down"), HaveField("Steps", 7)))
			Expect(checkDrain(edited(halfFull(), managed("50%")), "--pool", "worker-cnf")).To(And(isSafe, HaveField("MaxUnavailable", 1)))
			for _, args := range [][]string{{"--pool", "worker-cnf"}, {"--pool", "cnf"}} {
				Expect(checkDrain(edited(halfFull(), managed("2")), args...).Problems[0].Draining).To(Equal([]string{"a", "b"}))
			}
			Expect(checkDrain(halfFull(), "--pool", "cnf", "--max-unavailable", "67%").Safe).To(BeFalse())
			Expect(checkDrain(halfFull(), "a", "b").Safe).To(BeFalse())
		})

		It("follows the pods that an earlier step has moved", func() {
			// Once one node has all four pods, both pods of 6 can take the same zone of the other.
			s := build.Of(
				build.NewNode("a").Run(0, build.Replica("x", 10)).Run(0, build.Replica("y", 6)),
				build.NewNode("b").Run(0, build.Replica("z", 10)).Run(0, build.Replica("w", 6)))
			Expect(checkDrain(s, "a")).To(isSafe)
			Expect(checkDrain(s, "b")).To(isSafe)
			Expect(on(s, "drain-check", "--pool", "cnf")).To(tells(1, "1 of 2 nodes at a time, is not safe", "Step:    the drain of b, after a"))
		})
	})

	DescribeTable("refuses",
		func(want string, args ...string) {
			Expect(on(fragmented(), append([]string{"drain-check"}, args...)...)).To(failsWith(want))
		},
		Entry(nil, "name the nodes"),
		Entry(nil, "name the nodes", "cnf-0", "--pool", "cnf"),
		Entry(nil, `no node "cnf-9"`, "cnf-0", "cnf-9"),
		Entry(nil, "no node matches", "--pool", "gpu"),
		Entry(nil, "--selector", "-l", "a b"),
		Entry(nil, "--max-unavailable must be", "--pool", "cnf", "--max-unavailable", "0"),
	)

	It("gives no answer without the disruption budgets", func() {
		s := edited(fragmented(), func(s *snapshot.Snapshot) { s.Gaps = []snapshot.Gap{{Resource: snapshot.ResourceBudgets}} })
		Expect(on(s, "drain-check", "cnf-0")).To(failsWith("get the right to list"))
	})
})

var _ = Describe("defrag", func() {
	planFor := func(s *snapshot.Snapshot, args ...string) outcome {
		return on(edited(s, alsoWaiting(build.Pinned("du", 16))), append([]string{"defrag", "du"}, args...)...)
	}
	mounting := func(source corev1.VolumeSource) build.Pod {
		return web(4).With(func(p *corev1.Pod) { p.Spec.Volumes = []corev1.Volume{{Name: "data", VolumeSource: source}} })
	}
	undisturbed := func(period string) build.Pod {
		return web(4).With(marked(placement.DoNotDisruptAnnotation, period)).With(func(p *corev1.Pod) { p.Status.StartTime = &p.CreationTimestamp })
	}
	inRollout := func(s *snapshot.Snapshot) {
		s.Owners.ReplicaSets = []snapshot.ReplicaSet{{UID: podNamed(s, "web").OwnerReferences[0].UID, Controller: "web"}, {UID: "next", Controller: "web"}}
	}
	moves := tells(0, "after 1 move")

	DescribeTable("keeps to the rules for what may move",
		func(s *snapshot.Snapshot, want OmegaMatcher) { Expect(planFor(s)).To(want) },
		Entry("a higher priority", leaving(withFree(4, 0), web(4).With(func(p *corev1.Pod) { p.Spec.Priority = new(int32(1)) })), tells(1, "higher priority")),
		Entry("the descheduler's annotation", leaving(withFree(4, 0), web(4).With(marked(placement.PreferNoEvictionAnnotation, ""))), tells(1, "annotated")),
		Entry("our own", leaving(withFree(4, 0), web(4).With(marked("nearside.dev/movable", "false"))), tells(1, "annotated")),
		Entry("a pod that Kueue admits", leaving(withFree(4, 0), web(4).Label("kueue.x-k8s.io/managed", "true")), tells(1, "Kueue")),
		Entry("a pod that was shrunk in place", edited(leaving(withFree(4, 0), web(4)), templated(web(8)), ofDeployment), tells(1, "its size")),
		Entry("Karpenter's period", leaving(withFree(4, 0), undisturbed("2h")), tells(1, "annotated")),
		Entry("one that is over", leaving(withFree(4, 0), undisturbed("30m")), moves),
		Entry("local data", leaving(withFree(4, 0), mounting(corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}})), tells(1, "local data")),
		Entry("huge pages", leaving(withFree(4, 0), mounting(corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{Medium: corev1.StorageMediumHugePages}})), moves),
		Entry("a shared volume", edited(leaving(withFree(4, 0), web(4)), sharingVolume(corev1.ReadWriteOnce, "web", "agent")), tells(1, "ReadWriteOnce")),
		Entry("a volume of its own", edited(leaving(withFree(4, 0), web(4)), sharingVolume(corev1.ReadWriteOnce, "web")), moves),
		Entry("a rollout", edited(leaving(withFree(4, 0), web(4)), inRollout), tells(1, "being updated")),
		Entry("a changed template", edited(leaving(withFree(4, 0), web(4)), templated(web(2))), tells(1, "being updated")),
		Entry("a waiting pod that could take the destination", edited(leaving(withFree(4, 0), web(4)), alsoWaiting(build.Pinned("new", 2))), tells(1, "no moves")),
		Entry("a destination that is kept for a nominated pod", edited(leaving(withFree(4, 0), web(4)),
			alsoWaiting(build.Pinned("new", 6).With(func(p *corev1.Pod) { p.Status.NominatedNodeName = "b" }))), tells(1, "no moves")),
		Entry("one that could not", edited(leaving(withFree(4, 0), web(4)), alsoWaiting(build.Pinned("new", 6))), moves),
	)

	DescribeTable("for a pod that the scheduler makes room for",
		func(moving bool, node string, want OmegaMatcher) {
			Expect(on(edited(leaving(withFree(4, 0), web(4)), alsoWaiting(heldOn(build.Pinned("du", 16), moving, node))), "defrag", "du")).To(want)
		},
		Entry("clears the node that is held", false, "a", moves),
		Entry("sends no replacement there", false, "b", tells(1, "no moves")),
		Entry("leaves the moves to the scheduler", true, "a", tells(1, "the scheduler is moving pods")),
	)

	DescribeTable("with a replacement that must wait for its own node",
		func(mode nropv1.Toggle, policy corev1.PreemptionPolicy, want OmegaMatcher) {
			s := build.Of(build.NewNode("a").Free(8, 16).Run(1, web(8)), withFree(0, 0))
			s.Schedulers[0].Spec.PreemptionMode = mode
			podNamed(s, "b-fill-0").Spec.Priority, podNamed(s, "web").Spec.PreemptionPolicy = new(int32(-1)), &policy
			Expect(planFor(s)).To(want)
		},
		Entry("has no plan if it would preempt meanwhile", nropv1.Enabled, corev1.PreemptLowerPriority, tells(1, "no moves")),
		Entry("has one if it never preempts", nropv1.Enabled, corev1.PreemptNever, moves),
		Entry("or if the scheduler frees no zones", nropv1.Disabled, corev1.PreemptLowerPriority, moves),
	)

	It("moves local data if it may", func() {
		Expect(planFor(leaving(withFree(4, 0), mounting(corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{}})), "--move-local-data")).To(moves)
	})

	It("makes a replacement wait only after the moves that give it room", func() {
		s := build.Of(build.NewNode("a").Free(8, 16).Run(0, build.Replica("small", 4)).Run(1, web(8)), withFree(4, 0))
		Expect(planFor(s)).To(And(tells(0), HaveField("Out", MatchRegexp(`(?s)pods/small/eviction.*may wait.*pods/web/eviction`))))
	})

	DescribeTable("refuses",
		func(want string, args ...string) {
			Expect(run("", append([]string{"defrag"}, args...)...)).To(failsWith(want))
		},
		Entry(nil, "need --apply", "du", "--yes"),
		Entry(nil, "needs the cluster itself", "du", "--apply", "--from", "file"),
		Entry(nil, "leave out --tokens", "du", "--apply", "--tokens"),
		Entry(nil, "more than 0", "du", "--apply", "--timeout", "0"),
		Entry(nil, "give --yes", "-f", "-", "--apply"),
	)

	It("leaves a mark that doctor finds once it has expired", func() {
		s := build.Of(build.NewNode("a"))
		s.Nodes[0].Annotations = map[string]string{cordon.Annotation: "run " + build.Now.Add(-time.Minute).Format(time.RFC3339)}
		Expect(on(s, "doctor").Code).To(BeZero())
		s.Nodes[0].Spec.Unschedulable = true
		Expect(on(s, "doctor")).To(tells(1, "FAILURE (cordons)", "Nodes:  a"))
	})
})
