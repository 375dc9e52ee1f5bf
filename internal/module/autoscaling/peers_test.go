package autoscaling_test

import (
	"slices"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nearside-operator/nearside/internal/module/autoscaling"
)

var ofDatabase = &metav1.LabelSelector{MatchLabels: map[string]string{"app": "database"}}

func spreadOverRacks(pod *corev1.Pod) *corev1.Pod {
	pod.Labels["app"] = "database"
	pod.Spec.TopologySpreadConstraints = []corev1.TopologySpreadConstraint{
		{MaxSkew: 1, TopologyKey: rack, WhenUnsatisfiable: corev1.DoNotSchedule, LabelSelector: ofDatabase},
	}
	return pod
}

func nearDatabase(pod *corev1.Pod, key string) {
	terms := []corev1.PodAffinityTerm{{TopologyKey: key, LabelSelector: ofDatabase}}
	pod.Spec.Affinity = &corev1.Affinity{PodAffinity: &corev1.PodAffinity{RequiredDuringSchedulingIgnoredDuringExecution: terms}}
}

var _ = Describe("a pod that is tied to others", forBoth(func(autoscaler autoscaling.Autoscaler) {
	var s *scene
	BeforeEach(func() {
		s = newScene(autoscaler)
		s.addFragmented("a", "b", "c")
	})
	databaseOn := func(node string) {
		s.pods[slices.IndexFunc(s.pods, func(pod *corev1.Pod) bool { return pod.Spec.NodeName == node })].Labels["app"] = "database"
	}
	racksAskedFor := func() []string {
		s.settle()
		return slices.DeleteFunc([]string{"a", "b", "c"}, func(name string) bool { return !s.asksFor("small", rack, name) })
	}
	joinRack := func(name string) (start func()) {
		start = s.join("new-"+name, "small", 8, 8)
		s.node("new-" + name).Labels[rack] = name
		return start
	}

	It("gets a node where its spread allows one, and takes no other for it", func() {
		databaseOn("a")
		databaseOn("b")
		spreadOverRacks(s.wait(4))
		Expect(racksAskedFor()).To(ConsistOf("c"))

		joinRack("a")()
		Expect(racksAskedFor()).To(ConsistOf("c"))
		Expect(s.guarded()).NotTo(ContainElement("new-a"))
		start := joinRack("c")
		Expect(racksAskedFor()).To(BeEmpty())
		start()
		Expect(racksAskedFor()).To(BeEmpty())
		Expect(s.outcomes).To(ConsistOf(autoscaling.Aligned))
	})

	It("spreads the nodes of several such pods", func() {
		databaseOn("b")
		spreadOverRacks(s.wait(4))
		spreadOverRacks(s.wait(4))
		Expect(racksAskedFor()).To(ConsistOf("a", "c"))
	})

	It("gets a node near the pod that it needs, and none while there is no such pod", func() {
		nearDatabase(s.wait(4), rack)
		Expect(racksAskedFor()).To(BeEmpty())
		databaseOn("b")
		Expect(racksAskedFor()).To(ConsistOf("b"))
	})

	It("gets none if it must share a node", func() {
		databaseOn("b")
		nearDatabase(s.wait(4), corev1.LabelHostname)
		Expect(racksAskedFor()).To(BeEmpty())
		Expect(s.events).To(ConsistOf(ContainSubstring("must share a node")))
	})
}))

var _ = Describe("a node with a startup taint of its NodeClaim", func() {
	var s *scene
	BeforeEach(func() {
		s = fragmented(autoscaling.Karpenter)
		s.wait(4)
		s.settle()
		s.join("new", "small", 8, 8)()
		taints := []corev1.Taint{{Key: "example.com/agent-not-ready", Effect: corev1.TaintEffectNoExecute}}
		s.node("new").Spec.Taints = taints
		s.NodeClaims = []autoscaling.NodeClaim{{Spec: autoscaling.NodeClaimSpec{StartupTaints: taints}, Status: autoscaling.NodeClaimStatus{NodeName: "new"}}}
		s.settle()
	})

	It("is waited for, although it has a report", func() {
		Expect(s.placeholders()).To(BeEmpty())
		Expect(s.guarded()).To(ContainElement("new"))
		Expect(s.outcomes).To(BeEmpty())
		s.node("new").Spec.Taints = nil
		s.settle()
		Expect(s.outcomes).To(ConsistOf(autoscaling.Aligned))
	})

	It("counts against the cap if the taint stays, but rules out no type", func() {
		s.Now = s.Now.Add(10 * time.Minute)
		s.settle()
		Expect(s.State.Failures).To(ConsistOf(And(HaveField("Others", 1), HaveField("Why", ContainSubstring("agent-not-ready")))))
		Expect(s.guarded()).NotTo(ContainElement("new"))
		Expect(s.asksFor("small")).To(BeTrue())
	})
})
