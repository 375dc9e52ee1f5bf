package controllers_test

import (
	nrtv1alpha2 "github.com/k8stopologyawareschedwg/noderesourcetopology-api/pkg/apis/topology/v1alpha2"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/nearside-operator/nearside/api/nodetopology/v1"
	"github.com/nearside-operator/nearside/internal/numa"
	"github.com/nearside-operator/nearside/internal/platform"
)

func republish(node string, tweaks ...func(*numa.Report)) {
	GinkgoHelper()
	next := reportOf(node, tweaks...)
	edit(reportOf(node), func(nrt *nrtv1alpha2.NodeResourceTopology) { nrt.Attributes = next.Attributes })
}

func policyNone(r *numa.Report) { r.Config.TopologyPolicy = numa.PolicyNone }

var _ = Describe("what the kubelets really run", func() {
	var aligned, exact func() metav1.Condition
	BeforeEach(func() {
		aligned, exact = conditionOf(operator(), v1.ConditionKubeletAligned), conditionOf(operator(), v1.ConditionPredictionExact)
		create(mcp("worker"), node("n1", "worker"), node("n2", "worker"), operator(byName("worker")))
		start(platform.OpenShift)
		Eventually(aligned).Should(is("Unknown", v1.ReasonNoReports))
		create(reportOf("n1"), reportOf("n2"))
		Eventually(aligned).Should(HaveField("Status", metav1.ConditionTrue))
		Expect(exact()).To(HaveField("Status", metav1.ConditionTrue))
	})

	It("names the nodes that differ from their pool's KubeletConfig, in a condition and an event", func() {
		create(kubeletConfig("tuning", "worker", aligning))
		republish("n2", policyNone)
		const finding = "n2: topologyManagerPolicy is none, but KubeletConfig tuning asks for single-numa-node"
		Eventually(aligned).Should(And(is("False", v1.ReasonKubeletMismatch), HaveField("Message", HavePrefix(finding))))
		Eventually(eventsOf(operator())).Should(ContainElement(HavePrefix("Warning KubeletConfigMismatch: " + finding)))
		republish("n2")
		Eventually(aligned).Should(HaveField("Status", metav1.ConditionTrue))
	})

	It("names the setting to change where nothing can be aligned", func() {
		republish("n1", policyNone)
		republish("n2", func(r *numa.Report) { r.Config.CPUPolicy = numa.CPUPolicyNone })
		Eventually(aligned).Should(is("False", v1.ReasonAlignmentOff,
			"n1: topologyManagerPolicy is none", "n2: the CPU manager is off", "set cpuManagerPolicy to static in a KubeletConfig for pool worker"))
	})

	It("sends the user to the PerformanceProfile that generated the KubeletConfig", func() {
		generated := kubeletConfig("performance-du", "worker", `{"kind": "KubeletConfiguration", "cpuManagerPolicy": "static", "topologyManagerPolicy": "none", "cpuManagerReconcilePeriod": "5s"}`)
		generated.OwnerReferences = []metav1.OwnerReference{{APIVersion: "performance.openshift.io/v2", Kind: "PerformanceProfile", Name: "du", UID: "1"}}
		create(generated)
		republish("n1", policyNone)
		republish("n2", policyNone)
		Eventually(aligned).Should(is("False", v1.ReasonAlignmentOff, "n1, n2: ", "set spec.numa.topologyPolicy", "in PerformanceProfile du"))
	})

	It("does not vouch for a node whose exporter only repeats the ConfigMap", func() {
		republish("n1", func(r *numa.Report) { r.Config.Source = "configmap" })
		Eventually(aligned).Should(is("False", v1.ReasonKubeletUnread, "n1: ", "insecureSkipTLSVerify"))
	})

	It("names inexact nodes and the remedy", func() {
		republish("n1", func(r *numa.Report) { r.Inexact = "permission denied" })
		Eventually(exact).Should(is("False", v1.ReasonInexactReports, "n1: permission denied", "selinux-policy=custom"))
		group := byName("worker")
		group.Kubelet = &v1.KubeletAccess{StateFiles: v1.Disabled}
		setGroups(group)
		Eventually(exact).Should(is("False", v1.ReasonInexactReports, "set kubelet.stateFiles to Enabled"))
	})
})
