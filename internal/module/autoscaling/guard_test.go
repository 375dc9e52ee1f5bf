package autoscaling_test

import (
	"fmt"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nearside-operator/nearside/internal/module/autoscaling"
	. "github.com/nearside-operator/nearside/internal/testcluster/helpers"
)

var _ = Describe("the guard", forBoth(func(autoscaler autoscaling.Autoscaler) {
	var s *scene
	key := guardKeys[autoscaler]
	BeforeEach(func() { s = fragmented(autoscaler) })
	lone := func(name string, cpus int) *corev1.Pod {
		s.addNode(name, "small", 8, 8)
		return s.run(name, 0, cpus)
	}
	// pin adds a node that the user keeps, with one free zone.
	pin := func(name string) {
		lone(name, 8)
		s.node(name).Annotations = map[string]string{key: "true"}
	}

	It("keeps a node whose pod fits another's totals, and not its zones", func() {
		lone("a", 4)
		s.node("old").Annotations = map[string]string{key: "true"}
		s.settle()
		Expect(s.guarded()).To(ConsistOf("old", "a"))
		s.reports["old"].Pods = s.reports["old"].Pods[1:]
		s.remove(s.pods[0])
		s.settle()
		Expect(s.guarded()).To(ConsistOf("old"))
	})

	It("releases the emptier of two nodes that cannot both go, and keeps to that choice", func() {
		s.removeNode("old")
		pin("target")
		lone("a", 6)
		lone("b", 5)
		s.run("a", 1, 1)
		apart(s.pods[3], rack)
		s.settle()
		Expect(s.guarded()).To(ConsistOf("target", "a"))
		s.run("b", 1, 3)
		s.settle()
		Expect(s.guarded()).To(ConsistOf("target", "a"))
	})

	It("has a node that is over half full give way to an emptier one", func() {
		s.removeNode("old")
		pin("target")
		s.addNode("full", "tiny", 8)
		s.run("full", 0, 8)
		s.settle()
		Expect(s.guarded()).To(ConsistOf("target"))
		lone("light", 1)
		s.node("light").Annotations = map[string]string{key: "true", autoscaling.GuardAnnotation: key}
		s.settle()
		Expect(s.guarded()).To(ConsistOf("target", "full"))
	})

	It("counts on no node that may go too, unless the settings say that it stays", func() {
		s.addNode("empty", "small", 8, 8)
		s.settle()
		Expect(s.guarded()).To(ConsistOf("old"))
		s.node("old").Labels[rack] = "elastic"
		s.configure(map[string]string{autoscaling.ConfigFile: fmt.Sprintf("{autoscaler: %s, nodeSelector: {matchLabels: {%s: elastic}}}", autoscaler, rack)})
		s.settle()
		Expect(s.guarded()).To(BeEmpty())
		s.node("old").Labels[rack] = "misspelt"
		s.settle()
		Expect(s.guarded()).To(ConsistOf("old"))
	})

	DescribeTable("keeps a node that could otherwise go", func(edit func(*corev1.Pod)) {
		s.removeNode("old")
		pin("target")
		pod := lone("a", 5)
		s.settle()
		Expect(s.guarded()).NotTo(ContainElement("a"))
		edit(pod)
		s.settle()
		Expect(s.guarded()).To(ContainElement("a"))
	},
		Entry("if its pod's volume is local", func(pod *corev1.Pod) { s.mount(pod, selector(corev1.LabelHostname, corev1.NodeSelectorOpIn, "host-a")) }),
		Entry("if its pod selects no other", func(pod *corev1.Pod) { pod.Spec.NodeSelector = map[string]string{rack: "a"} }),
		Entry("if its pod has DRA devices", func(pod *corev1.Pod) { pod.Spec.ResourceClaims = []corev1.PodResourceClaim{{Name: "gpu"}} }),
		Entry("if the other node has no report", func(*corev1.Pod) { delete(s.reports, "target") }),
		Entry("if the room is kept for a nominated pod", func(*corev1.Pod) { s.wait(9).Status.NominatedNodeName = "target" }),
		Entry("if the pod of a node that is being removed may take the room", func(*corev1.Pod) {
			lone("leaving", 5)
			s.node("leaving").Spec.Taints = []corev1.Taint{{Key: "ToBeDeletedByClusterAutoscaler", Effect: corev1.TaintEffectNoSchedule}}
		}),
		Entry("if its pod's scheduler could pick a node that refuses it", func(pod *corev1.Pod) {
			s.addFragmented("split")
			pod.Spec.SchedulerName = corev1.DefaultSchedulerName
		}),
	)

	It("keeps no node for a DaemonSet's pod, or one that is being deleted", func() {
		s.pods[0].OwnerReferences = []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: "DaemonSet", Name: "agent", Controller: new(true)}}
		s.pods[1].DeletionTimestamp = new(metav1.NewTime(s.Now))
		s.settle()
		Expect(s.guarded()).To(BeEmpty())
	})

	DescribeTable("leaves the annotation to a user", func(edit func(*corev1.Node), want string) {
		s.settle()
		edit(s.node("old"))
		Expect(autoscaling.Unmarked(s.node("old")).Annotations).To(Equal(map[string]string{key: want}))
		s.settle()
		s.pods = nil
		s.settle()
		Expect(s.node("old").Annotations).To(Equal(map[string]string{key: want}))
	},
		Entry("who changes its value", func(node *corev1.Node) { node.Annotations[key] = "false" }, "false"),
		Entry("who removes our second one", func(node *corev1.Node) { delete(node.Annotations, autoscaling.GuardAnnotation) }, "true"),
		Entry("who applies it too", func(node *corev1.Node) {
			fields := metav1.NewFieldsV1(`{"f:metadata":{"f:annotations":{"f:` + key + `":{}}}}`)
			node.ManagedFields = []metav1.ManagedFieldsEntry{{Manager: "gitops", Operation: metav1.ManagedFieldsOperationApply, FieldsV1: fields}}
		}, "true"),
	)
}))

var _ = Describe("the guard", func() {
	It("lets Karpenter replace a node that has drifted, and leaves alone those that are not its own", func() {
		s := fragmented(autoscaling.Karpenter)
		s.addFragmented("static")
		delete(s.node("static").Labels, "karpenter.sh/nodepool")
		s.settle()
		Expect(s.guarded()).To(ConsistOf("old"))
		drifted := []metav1.Condition{{Type: "Drifted", Status: metav1.ConditionTrue}}
		s.NodeClaims = []autoscaling.NodeClaim{{Status: autoscaling.NodeClaimStatus{NodeName: "old", Conditions: drifted}}}
		s.settle()
		Expect(s.guarded()).To(BeEmpty())
	})

	It("moves its marks when the autoscaler changes", func() {
		s := fragmented(autoscaling.Karpenter)
		s.wait(4)
		s.settle()
		s.Settings.Autoscaler = autoscaling.ClusterAutoscaler
		s.settle()
		key := guardKeys[autoscaling.ClusterAutoscaler]
		Expect(s.node("old").Annotations).To(Equal(map[string]string{key: "true", autoscaling.GuardAnnotation: key}))
		Expect(s.node("old").Labels).NotTo(HaveKey(autoscaling.TriedLabel))
		Expect(selects(s.placeholders()[0], s.node("old"))).To(BeFalse())
	})

	It("is patched away key by key, and takes no other annotation that its own names", func() {
		annotations := map[string]string{autoscaling.GuardAnnotation: "theirs", "theirs": "true"}
		node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{ResourceVersion: "7", Annotations: annotations}}
		Expect(Must(autoscaling.NodeChange{Before: node, After: autoscaling.Unmarked(node)}.Patch())).
			To(MatchJSON(`{"metadata": {"resourceVersion": "7", "annotations": {"nearside.dev/scale-down-guard": null}}}`))
	})
})
