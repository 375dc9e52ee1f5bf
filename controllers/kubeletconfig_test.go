package controllers_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/nearside-operator/nearside/api/nodetopology/v1"
	"github.com/nearside-operator/nearside/internal/operator/platform"
)

func poolConfigOf(pool string) func() string {
	return func() string { return fetch(configMap(pool)).Data["config.yaml"] }
}

var _ = Describe("a pool's ConfigMap", func() {
	var m *manager
	BeforeEach(func() {
		nro := operator(byName("a"), byName("b"))
		nro.Spec.PodExcludes = []v1.PodPattern{{Namespace: "ci", Name: "job-*"}}
		create(mcp("a"), mcp("b"), nro)
		m = start(platform.OpenShift)
	})
	const excludesOnly = "podExclude: [{namespacePattern: ci, namePattern: job-*}]"

	It("has the excludes with or without a KubeletConfig, and restarts the exporters when it changes", func() {
		Expect(poolConfigOf("a")()).To(MatchYAML(excludesOnly))
		Expect(fetch(configMap("a")).Labels).To(HaveKeyWithValue("nodegroup.nodetopology.openshift.io/machineconfigpool", "a"))
		hash := func() string { return fetch(daemonSet("a")).Spec.Template.Annotations["configmap.hash"] }
		before := hash()

		config := kubeletConfig("tuning", "a", `{"topologyManagerPolicy": "restricted", "topologyManagerScope": "pod", "cpuManagerPolicy": "static", "maxPods": 9}`)
		create(config)
		Eventually(poolConfigOf("a")).Should(MatchYAML(excludesOnly + "\nkubelet: {topologyManagerPolicy: restricted, topologyManagerScope: pod}"))
		Expect(fetch(configMap("a")).Data["kubelet.yaml"]).To(MatchYAML("{cpuManagerPolicy: static, memoryManagerPolicy: None}"))
		Eventually(hash).ShouldNot(Equal(before))
		Eventually(eventsOf(operator())).Should(ContainElement(ContainSubstring("exporters of pool a take it up")))
		Expect(poolConfigOf("b")()).To(MatchYAML(excludesOnly))

		remove(config)
		Eventually(poolConfigOf("a")).Should(MatchYAML(excludesOnly))
		Eventually(hash).Should(Equal(before))
	})

	It("serves every pool that a KubeletConfig matches, and takes the one that the nodes will get", func() {
		both := kubeletConfig("z-first", "a", aligning)
		both.Spec.MachineConfigPoolSelector = &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{{Key: "pool", Operator: "Exists"}}}
		later := kubeletConfig("a-second", "b", `{"topologyManagerPolicy": "best-effort"}`)
		later.Annotations = map[string]string{"machineconfiguration.openshift.io/mc-name-suffix": "1"}
		create(later, both)
		Eventually(poolConfigOf("a")).Should(ContainSubstring("single-numa-node"))
		Eventually(poolConfigOf("b")).Should(ContainSubstring("best-effort"))
		Expect(fetch(configMap("b")).Data["kubelet.yaml"]).To(ContainSubstring("cpuManagerPolicy: none"))

		By("giving the defaults after a later one that sets no kubelet field")
		last := kubeletConfig("log-level", "b", "")
		last.Annotations = map[string]string{"machineconfiguration.openshift.io/mc-name-suffix": "2"}
		create(last)
		Eventually(poolConfigOf("b")).Should(ContainSubstring("topologyManagerPolicy: none"))
	})

	It("ignores unselective, unrelated and deleted KubeletConfigs without a request", func() {
		awaitAvailable(operator())
		m.rest()
		before := m.All()
		unselective := kubeletConfig("unselective", "", aligning)
		unselective.Spec.MachineConfigPoolSelector = nil
		create(unselective, kubeletConfig("unrelated", "c", aligning))
		remove(unselective)
		Consistently(m.All).Should(HaveLen(len(before)))
	})

	It("names a KubeletConfig that it cannot read", func() {
		create(kubeletConfig("broken", "a", `{"featureGates": "all"}`))
		Eventually(conditionOf(operator(), v1.ConditionKubeletAligned)).Should(is("False", v1.ReasonKubeletMismatch, "KubeletConfig broken cannot be read"))
		Expect(poolConfigOf("a")()).To(MatchYAML(excludesOnly))
	})

	It("follows edits that were made while the manager was down", func() {
		config := kubeletConfig("tuning", "a", aligning)
		create(config)
		Eventually(poolConfigOf("a")).Should(ContainSubstring("single-numa-node"))
		fetch(configMap("b"))
		m.stop()
		remove(config)
		setGroups(byName("a"))
		start(platform.OpenShift)
		Eventually(poolConfigOf("a")).Should(MatchYAML(excludesOnly))
		Eventually(presence(configMap("b"))).Should(BeFalse())
	})
})
