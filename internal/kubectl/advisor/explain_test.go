package advisor_test

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	nropv1 "github.com/nearside-operator/nearside/api/nodetopology/v1"
	"github.com/nearside-operator/nearside/internal/kubectl/advisor"
	"github.com/nearside-operator/nearside/internal/kubectl/answer"
	"github.com/nearside-operator/nearside/internal/kubectl/snapshot"
	build "github.com/nearside-operator/nearside/internal/kubectl/snapshot/snapshottest"
	"github.com/nearside-operator/nearside/internal/numa"
	"github.com/nearside-operator/nearside/internal/wellknown"
)

func withPort(p *corev1.Pod) { p.Spec.Containers[0].Ports = []corev1.ContainerPort{{HostPort: 80}} }

func withClaim(p *corev1.Pod) {
	p.Spec.Volumes = []corev1.Volume{{Name: "data", VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: "data"}}}}
}

func volumeOn(name string) func(*snapshot.Snapshot) {
	return func(s *snapshot.Snapshot) {
		there := corev1.NodeSelectorTerm{MatchExpressions: []corev1.NodeSelectorRequirement{{Key: host, Operator: corev1.NodeSelectorOpIn, Values: []string{name}}}}
		s.Claims = []corev1.PersistentVolumeClaim{{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "data"}, Spec: corev1.PersistentVolumeClaimSpec{VolumeName: "local"}}}
		s.Volumes = []corev1.PersistentVolume{{ObjectMeta: metav1.ObjectMeta{Name: "local"}, Spec: corev1.PersistentVolumeSpec{
			NodeAffinity: &corev1.VolumeNodeAffinity{Required: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{there}}},
		}}}
	}
}

func exporterDown(n *build.Node) { n.Exporter.Status.Conditions = nil }

var _ = DescribeTable("a node's verdict",
	func(n *build.Node, p build.Pod, cause, message string) {
		e := explain(cluster(n), p)
		Expect(e.Groups).To(ConsistOf(And(HaveField("Cause", cause), HaveField("Message", ContainSubstring(message)))))
		Expect(e.Fits).To(Equal(cause == "fits"))
	},
	Entry("says where the pod fits", node("a").Free(6, 10), pod("app 8"), "fits", "fits in zone 1"),
	Entry("says where each container fits", node("a").Free(6, 10), pod("one 6", "two 8"), "fits", "one in 0, two in 1"),
	Entry("gives the numbers at fault", node("a").Free(6, 6), pod("app 8"), "cpu", "app needs 8 CPUs in one zone; free: 6, 6"),
	Entry("counts node totals", node("a").Bind(build.NewPod("shared", "app 29500m").With(burstable)), pod("app 4"), "totals", "the pod needs 4 CPUs; the whole node has 2.5 free"),
	Entry("writes a large request in full", node("a"), pod("app 4294967298"), "totals", "the pod needs 4294967298 CPUs"),
	Entry("quotes a request that no integer holds", node("a"), pod("app 1e30"), "totals", "the pod needs 1e30 CPUs"),
	Entry("quotes memory in the pod's own unit", node("a"), pod("app 1 memory=200G"), "totals", "the pod needs 200G of memory"),
	Entry("names a resource that the node lacks", node("a"), pod("app 2 example.com/gpu=1"), "totals", "the node has no example.com/gpu"),
	Entry("counts pods", node("a").With(func(n *build.Node) { n.Object.Status.Allocatable["pods"] = resource.MustParse("1") }), pod("app 2"), "totals", "as many pods"),
	Entry("counts selectors", node("a"), pod("app 2").With(func(p *corev1.Pod) { p.Spec.NodeSelector = map[string]string{"rack": "7"} }), "selector", "selector"),
	Entry("counts taints", node("a").Taint("ran"), pod("app 2"), "taint", "ran:NoSchedule"),
	Entry("counts a cordon", node("a").With(func(n *build.Node) { n.Object.Spec.Unschedulable = true }), pod("app 2"), "cordoned", "cordoned"),
	Entry("lets a pod that names its node past a taint", node("a").Taint("ran"), pod("app 2").With(func(p *corev1.Pod) { p.Spec.NodeName = "a" }), "fits", "zone 0"),
	Entry("counts host ports", node("a").Run(0, pinned("web", 2).With(withPort)), pod("app 2").With(withPort), "host_port", "ports"),
	Entry("counts the pod's anti-affinity", node("a").Run(0, replica("db", 2)), pod("app 2").Apart("db", host), "pod_anti_affinity", host),
	Entry("counts other pods' anti-affinity", node("a").Run(0, pinned("db", 2).Apart("new", host)), replica("new", 2), "pod_anti_affinity", host),
	Entry("counts affinity", node("a"), pod("app 2").Near("db", host), "pod_affinity", host),
	Entry("lets the first of pods that seek each other start", node("a"), replica("db", 2).Near("db", host), "fits", "zone 0"),

	Entry("keeps a pinned pod off a node with no exporter", node("a").With(func(n *build.Node) { n.Exporter, n.Report = nil, nil }), pod("app 2"), "no_exporter", "no exporter"),
	Entry("lets other pods onto it", node("a").With(func(n *build.Node) { n.Exporter, n.Report = nil, nil }), pod("app 2").With(burstable), "fits", "no alignment"),
	Entry("waits for a first report", node("a").With(func(n *build.Node) { n.Report = nil }), pod("app 2"), "pending", "not reported"),
	Entry("distrusts a dead exporter's report", node("a").With(exporterDown), pod("app 2"), "exporter_down", "not ready"),
	Entry("reads readiness gates", node("a").With(func(n *build.Node) {
		n.Exporter.Spec.ReadinessGates = []corev1.PodReadinessGate{{ConditionType: "PodresourcesFetched"}}
	}), pod("app 2"), "exporter_down", "not ready"),
	Entry("knows a paused group", node("a").With(func(n *build.Node) { n.Exporter.Labels[wellknown.PausedLabel] = "true" }), pod("app 2"), "paused", "paused"),
	Entry("waits for a device that the report lacks", node("a").GPUs(1).With(func(n *build.Node) { n.Report.Devices = nil }), pod("app 2 example.com/gpu=1"), "device_unreported", "example.com/gpu"),
	Entry("replays a bound pod that is not reported", node("a").Free(16, 6).Bind(pinned("fresh", 10).Aged(time.Second)), pod("app 8"), "cpu", "free: 6, 6"),
	Entry("replays bound pods in the order of their bindings",
		node("a").Free(10, 12).Bind(pinned("first", 10).Aged(3*time.Second)).Bind(pinned("second", 4).Aged(2*time.Second)), pod("app 8"), "fits", "zone 1"),
	Entry("allows for any order within one second",
		node("a").Free(10, 12).Bind(pinned("first", 10).Aged(2*time.Second)).Bind(pinned("second", 4).Aged(2*time.Second)), pod("app 8"), "cpu", "one of the states"),
	Entry("calls a report stale after a minute", node("a").Bind(pinned("lost", 2).Aged(61*time.Second)), pod("app 2"), "stale", "stale"),
	Entry("frees what an ended pod held", node("a").Free(16, 0).Run(0, pinned("done", 16).Failed("Error")), pod("app 16"), "fits", "zone 0"),
	Entry("does not free what a terminating pod holds", node("a").Free(16, 6).Run(0, pinned("going", 10).Deleted()), pod("app 8"), "cpu", "free: 6, 6"),
)

func burstable(p *corev1.Pod) {
	p.Spec.Containers[0].Resources.Limits, p.Status.QOSClass = nil, corev1.PodQOSBurstable
}

var _ = Describe("an explanation", func() {
	It("groups like nodes by pool, and gives the numbers of the closest", func() {
		e := explain(cluster(node("a").Free(4, 4), node("b").Free(6, 7), node("c").Pool("gpu").Free(5, 5), node("d").Taint("ran")), pod("app 8"))
		Expect(e.Groups).To(HaveExactElements(
			And(HaveField("Pool", "cnf"), HaveField("Nodes", []string{"b", "a"}), HaveField("Container", "app"),
				HaveField("Needs", []answer.Need{{Resource: "cpu", Amount: 8, Zones: 1, Free: []float64{6, 7}}})),
			And(HaveField("Pool", "gpu"), HaveField("Nodes", []string{"c"})),
			HaveField("Cause", "taint"),
		))
	})

	It("blames the autoscaler's silence on totals only when they fit", func() {
		Expect(explain(cluster(node("a").Free(6, 6)), pod("app 8")).TotalsFit).To(BeTrue())
		Expect(explain(cluster(node("a").Free(3, 3)), pod("app 8")).TotalsFit).To(BeFalse())
		Expect(explain(cluster(node("a")), pod("app 8")).TotalsFit).To(BeFalse())
	})

	It("says where a running pod landed", func() {
		e := explainLive(cluster(node("a").Run(1, pinned("du", 4))), "du")
		Expect(e).To(And(HaveField("State", answer.StatePlaced), HaveField("Fits", true), HaveField("Node", "a")))
		Expect(e.Holders).To(ConsistOf(answer.Holder{
			Pod: "default/du", Container: "app", Zones: []int{1}, CPUs: "20-23", Resources: map[corev1.ResourceName]int64{"memory": 1 << 30},
		}))
	})

	It("says why a running pod holds nothing", func() {
		Expect(explainLive(cluster(node("a").Bind(pinned("web", 4).With(burstable))), "web")).To(noting("limits equal to its requests"))
	})

	It("says why a kubelet refused a pod, and that the scheduler would not have put it there", func() {
		refused := pinned("du", 8).Scheduler(corev1.DefaultSchedulerName).Failed(numa.ReasonTopology)
		e := explainLive(cluster(node("a").Free(6, 6).Bind(refused), node("b")), "du")
		Expect(e).To(And(HaveField("State", answer.StateRefused), HaveField("Fits", false)))
		Expect(e.Refusal).To(And(HaveField("Reason", numa.ReasonTopology), HaveField("Now.Message", ContainSubstring("free: 6, 6"))))
		Expect(e.Remedies).To(ConsistOf(And(HaveField("Type", answer.RemedyScheduler), HaveField("Node", "b"))))
	})

	It("knows that a labelled namespace routes its new pods", func() {
		s, plain := cluster(node("a")), pod("app 2").Scheduler("")
		Expect(explain(s, plain)).To(noting("goes to default-scheduler"))
		s.Namespaces = []corev1.Namespace{{ObjectMeta: metav1.ObjectMeta{Name: "default", Labels: map[string]string{nropv1.RoutingLabel: "enabled"}}}}
		Expect(explain(s, plain).Notes).To(BeEmpty())
		Expect(explain(s, plain.OwnedBy("DaemonSet", "agent")).Remedies).To(ConsistOf(HaveField("Message", "set schedulerName: topo-aware-scheduler")))
	})

	It("keeps a pod with its volume, and says when it cannot tell", func() {
		Expect(explain(changed(cluster(node("a")), volumeOn("b")), pod("app 2").With(withClaim)).Groups[0].Cause).To(Equal("volume"))
		Expect(explain(cluster(node("a")), pod("app 2").With(withClaim))).To(And(HaveField("Fits", true), noting("volume data")))
	})

	It("charges a runtime class's overhead, and is blocked by a class that is missing", func() {
		s, p := cluster(node("a").Free(0, 8)), pod("app 8").With(func(p *corev1.Pod) { p.Spec.RuntimeClassName = new("kata") })
		Expect(explain(s, p).Blockers).To(ConsistOf(ContainSubstring(`no RuntimeClass "kata"`)))
		s.RuntimeClasses = []nodev1.RuntimeClass{{ObjectMeta: metav1.ObjectMeta{Name: "kata"}, Overhead: &nodev1.Overhead{PodFixed: corev1.ResourceList{"cpu": resource.MustParse("250m")}}}}
		Expect(explain(s, p).Groups[0].Message).To(ContainSubstring("needs 8.25 CPUs"))
	})

	It("is blocked by a scheduler that is not installed", func() {
		e := explain(changed(cluster(node("a")), func(s *snapshot.Snapshot) { s.Schedulers = nil }), pod("app 2"))
		Expect(e).To(And(HaveField("Fits", false), HaveField("Blockers", ConsistOf(ContainSubstring("NUMAResourcesScheduler")))))
	})

	It("loses only the node whose report is unreadable", func() {
		s := cluster(node("a"), node("b"))
		s.Topologies[0].Attributes = s.Topologies[0].Attributes[:0]
		s.Topologies[0].Zones[0].Name = "socket-x"
		Expect(explain(s, pod("app 2")).Groups).To(HaveExactElements(HaveField("Nodes", []string{"b"}), HaveField("Cause", "unreadable")))
	})

	It("trusts the reports when other namespaces' pods cannot be read", func() {
		s := cluster(node("a").Free(6, 10))
		s.Pods, s.Gaps = nil, []snapshot.Gap{{Resource: snapshot.ResourcePods, Message: "you may not list pods"}}
		Expect(explain(s, pod("app 8"))).To(And(HaveField("Groups", ConsistOf(HaveField("Message", "fits in zone 1"))), noting("may not list pods")))
	})

	It("points to a pod of that name in another namespace", func() {
		_, err := advisor.New(cluster(node("a").Run(0, pinned("du", 2)))).FromCluster("ran", "du")
		Expect(err).To(MatchError(ContainSubstring("there is one in default")))
	})
})
