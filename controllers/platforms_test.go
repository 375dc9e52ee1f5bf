package controllers_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/nearside-operator/nearside/api/nodetopology/v1"
	"github.com/nearside-operator/nearside/internal/operator/platform"
)

func hostedKubeletConfig(name, nodePool, text string) *corev1.ConfigMap {
	return &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Namespace: "openshift-config-managed", Name: name, Labels: map[string]string{
			"hypershift.openshift.io/kubeletconfig-config": "true", "hypershift.openshift.io/nodePool": nodePool,
		}},
		Data: map[string]string{"config": text},
	}
}

var _ = Describe("HyperShift", func() {
	It("serves NodePools, with the KubeletConfigs that are mirrored as ConfigMaps", func() {
		config := hostedKubeletConfig("tuning", "np", "kind: KubeletConfig\nspec:\n  kubeletConfig: "+aligning)
		create(config, hostedKubeletConfig("empty", "np", ""), hostedKubeletConfig("garbage", "np", "]"), operator(withPolicy("np")))
		m := start(platform.HyperShift)
		nro := awaitAvailable(operator())
		Expect(nro.Status.MachineConfigPools).To(BeEmpty())
		Expect(conditionOf(nro, v1.ConditionMachineConfigPoolPaused)()).To(HaveField("Status", metav1.ConditionUnknown))
		Expect(fetch(daemonSet("np")).Spec.Template.Spec.NodeSelector).To(Equal(map[string]string{"hypershift.openshift.io/nodePool": "np"}))
		Expect(selinuxTypeOf("np")()).To(Equal("container_device_plugin_t"))
		Expect(poolConfigOf("np")()).To(ContainSubstring("single-numa-node"))
		Expect(m.All()).NotTo(ContainElement(ContainSubstring("machineconfiguration")))

		m.stop()
		remove(config)
		start(platform.HyperShift)
		Eventually(poolConfigOf("np")).Should(MatchYAML("{}"))
		setGroups(byLabel("np"))
		awaitDegraded(operator(), v1.ReasonInvalidNodeGroups, "name the NodePool in poolName")
	})

	It("names the PerformanceProfile of a node's own NodePool, also in a nodeSelector group", func() {
		n := node("n1")
		n.Labels["hypershift.openshift.io/nodePool"] = "np"
		config := hostedKubeletConfig("mirror", "np", "metadata: {name: performance-du}\nspec:\n  kubeletConfig: "+aligning)
		create(n, config, reportOf("n1", policyNone), operator(v1.NodeGroup{NodeSelector: &metav1.LabelSelector{}}))
		start(platform.HyperShift)
		Eventually(conditionOf(operator(), v1.ConditionKubeletAligned)).Should(is("False", v1.ReasonKubeletMismatch, "PerformanceProfile du asks", "let pool np finish"))
		Expect(poolConfigOf("all-nodes")()).To(ContainSubstring("single-numa-node"))
	})

	It("hands the kubelets' authority to the exporters, and follows its rotation", func() {
		authority := &corev1.ConfigMap{
			ObjectMeta: metav1.ObjectMeta{Namespace: "openshift-config-managed", Name: "kubelet-serving-ca"},
			Data:       map[string]string{"ca-bundle.crt": "first"},
		}
		create(authority, operator(byName("np")))
		start(platform.HyperShift)
		Expect(exporterOf("np")().Args).To(ContainElement("--kubelet-ca-file=/etc/kubelet-ca/ca-bundle.crt"))
		edit(authority, func(c *corev1.ConfigMap) { c.Data["ca-bundle.crt"] = "second" })
		Eventually(live(&corev1.ConfigMap{ObjectMeta: inNamespace("rte-kubelet-serving-ca")})).Should(HaveField("Data", ConsistOf("second")))
	})
})

var _ = Describe("plain Kubernetes", func() {
	var m *manager
	var covered func() metav1.Condition
	BeforeEach(func() {
		covered = conditionOf(operator(), v1.ConditionNodesCovered)
		m = start(platform.Kubernetes)
	})

	It("runs both resources without touching an OpenShift API", func() {
		create(node("n1", "gpu"), node("n2"), operator(byNodes("gpu"), v1.NodeGroup{NodeSelector: &metav1.LabelSelector{}}), scheduler())
		awaitAvailable(operator())
		awaitAvailable(scheduler())
		Expect(nodesOf("gpu")()).To(ConsistOf("n1"))
		Eventually(nodesOf("all-nodes")).Should(ConsistOf("n2"))
		Expect(m.All()).NotTo(ContainElement(MatchRegexp(`(config|security|machineconfiguration)\.openshift\.io|openshift-config`)))
	})

	It("changes no exporter when another group's first node joins or leaves", func() {
		create(node("n1"), operator(byNodes("gpu"), v1.NodeGroup{NodeSelector: &metav1.LabelSelector{}}))
		awaitAvailable(operator())
		before := fetch(daemonSet("all-nodes")).Generation
		create(node("n2", "gpu"), exporterPod("n1"))
		Eventually(covered).Should(is("False", v1.ReasonExporterMissing, "n2: "))
		Expect(nodesOf("all-nodes")()).To(ConsistOf("n1"))
		remove(node("n2"))
		Eventually(covered).Should(HaveField("Status", metav1.ConditionTrue))
		Expect(fetch(daemonSet("all-nodes")).Generation).To(Equal(before))
	})

	It("does not count a Windows node as one that lacks an exporter", func() {
		windows := node("windows", "gpu")
		windows.Labels[corev1.LabelOSStable] = "windows"
		create(windows, node("n1", "gpu"), exporterPod("n1"), operator(byNodes("gpu")))
		Eventually(covered).Should(HaveField("Status", metav1.ConditionTrue))
	})

	It("keeps the objects of unnamed groups when they are reordered", func() {
		a, b := v1.NodeGroup{NodeSelector: selecting("a", "1")}, v1.NodeGroup{NodeSelector: selecting("b", "1")}
		create(operator(a, b))
		before := awaitAvailable(operator()).Status.DaemonSets
		setGroups(b, a)
		Expect(awaitAvailable(operator()).Status.DaemonSets).To(HaveExactElements(before[1], before[0]))
	})

	It("says what to write instead of a pool, or of a selector that cannot work", func() {
		create(node("n1", "gpu"), operator(byName("worker"), v1.NodeGroup{NodeSelector: &metav1.LabelSelector{}}, byNodes("gpu"), byNodes("x")))
		awaitDegraded(operator(), v1.ReasonInvalidNodeGroups, "select the nodes with nodeSelector", "list all-nodes last")
	})

	It("names the nodes that a taint keeps the exporter from", func() {
		create(operator(byNodes("gpu")))
		Eventually(covered).Should(is("False", v1.ReasonNoMatchingNodes))
		tainted := node("n2", "gpu")
		tainted.Spec.Taints = []corev1.Taint{{Key: "nvidia.com/gpu", Effect: corev1.TaintEffectNoSchedule}}
		create(node("n1", "gpu"), exporterPod("n1"), tainted)
		Eventually(covered).Should(is("False", v1.ReasonUntoleratedTaint, "n2: no exporter, because of taint nvidia.com/gpu:NoSchedule", "config.tolerations"))

		group := byNodes("gpu")
		group.Config = &v1.NodeGroupConfig{Tolerations: []corev1.Toleration{{Key: "nvidia.com/gpu", Operator: "Exists"}}}
		setGroups(group)
		Eventually(covered).Should(is("False", v1.ReasonExporterMissing, "n2: "))
		create(exporterPod("n2"))
		Eventually(covered).Should(HaveField("Status", metav1.ConditionTrue))
	})

	It("names a namespace whose Pod Security level blocks the exporter", func() {
		enforce := func(level string) {
			edit(&corev1.Namespace{ObjectMeta: named(namespace)}, func(ns *corev1.Namespace) { ns.Labels["pod-security.kubernetes.io/enforce"] = level })
		}
		enforce("baseline")
		DeferCleanup(enforce, "privileged")
		create(operator(byNodes("gpu")))
		awaitDegraded(operator(), v1.ReasonPodSecurity, "namespace nearside enforces Pod Security level baseline", "enforce=privileged")
		enforce("privileged")
		awaitProgressing(operator(), v1.ReasonDaemonSetUpdating)
	})
})
