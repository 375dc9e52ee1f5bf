package controllers_test

import (
	"fmt"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/nearside-operator/nearside/api/nodetopology/v1"
	"github.com/nearside-operator/nearside/internal/operator/platform"
)

var _ = Describe("an edit that gives a group's nodes to another DaemonSet", func() {
	var m *manager
	var old []*corev1.Pod
	renamed := v1.NodeGroup{Name: "new", NodeSelector: selecting(role("old"), "")}
	BeforeEach(func() {
		create(operator(byNodes("old")))
		m, old = start(platform.OpenShift), nil
		for i := range 5 {
			name := fmt.Sprint("n", i)
			create(node(name, "old"))
			old = append(old, runExporter("old", name, time.Now()))
		}
		awaitAvailable(operator())
		m.rest()
	})

	It("stops a quarter of the old exporters at a time, each batch when the one before is replaced", func() {
		setGroups(renamed)
		Eventually(nodesOf("old")).Should(ConsistOf("n2", "n3", "n4"))
		Expect(fetch(daemonSet("old")).Spec.UpdateStrategy.Type).To(Equal(appsv1.OnDeleteDaemonSetStrategyType))
		remove(old[0], old[1])
		m.rest()
		Expect(nodesOf("old")()).To(ConsistOf("n2", "n3", "n4"))

		runExporter("new", "n0", time.Now())
		Eventually(nodesOf("old")).Should(ConsistOf("n3", "n4"))
		remove(old[2])
		runExporter("new", "n1", time.Now())
		runExporter("new", "n2", time.Now())
		Eventually(presence(daemonSet("old"))).Should(BeFalse())
	})

	It("is undone without touching the exporters that still run", func() {
		before := fetch(daemonSet("old"))
		setGroups(renamed)
		Eventually(nodesOf("old")).Should(HaveLen(3))
		setGroups(byNodes("old"))
		Eventually(live(daemonSet("old"))).Should(And(HaveField("UID", before.UID), HaveField("Spec", before.Spec)))
		Eventually(presence(daemonSet("new"))).Should(BeFalse())
	})

	It("stops none on a tainted or rebooting node while the new DaemonSet is refused", func() {
		edit(node("n0"), func(n *corev1.Node) {
			n.Spec.Taints = append(n.Spec.Taints, corev1.Taint{Key: "gpu", Effect: corev1.TaintEffectNoSchedule})
		})
		setPodReady(old[1], corev1.ConditionFalse, time.Now())
		m.rest()
		mistyped := &v1.NodeGroupConfig{Tolerations: []corev1.Toleration{{Key: "g pu", Operator: "Exists"}}}
		setGroups(v1.NodeGroup{Name: "new", NodeSelector: renamed.NodeSelector, Config: mistyped})
		awaitDegraded(operator(), v1.ReasonInvalidNodeGroups)
		m.rest()
		Expect(nodesOf("old")()).To(HaveLen(5))
	})

	It("stops none if the edit is a typo", func() {
		before := fetch(daemonSet("old"))
		for _, typo := range []v1.NodeGroup{
			byName("wroker"),
			{NodeSelector: &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{{Key: role("old"), Operator: "Exist"}}}},
			{Name: "new", NodeSelector: renamed.NodeSelector, Config: &v1.NodeGroupConfig{Tolerations: []corev1.Toleration{{Key: "a b", Operator: "Exists"}}}},
		} {
			setGroups(typo)
			awaitDegraded(operator(), v1.ReasonInvalidNodeGroups)
			m.rest()
			Expect(fetch(daemonSet("old"))).To(And(HaveField("UID", before.UID), HaveField("Spec.Template.Spec.NodeSelector", before.Spec.Template.Spec.NodeSelector)))
			Expect(nodesOf("old")()).To(HaveLen(5))
		}
	})
})
