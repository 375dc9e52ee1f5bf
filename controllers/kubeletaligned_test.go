package controllers_test

import (
	"strings"

	nrtv1alpha2 "github.com/k8stopologyawareschedwg/noderesourcetopology-api/pkg/apis/topology/v1alpha2"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	mcov1 "github.com/openshift/api/machineconfiguration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/nearside-operator/nearside/api/nodetopology/v1"
	"github.com/nearside-operator/nearside/internal/exporter/kubelet"
	"github.com/nearside-operator/nearside/internal/numa"
	"github.com/nearside-operator/nearside/internal/operator/platform"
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

	It("asks for no alignment of a group that is untuned on purpose, or of a node that is kept for the control plane", func() {
		republish("n1", policyNone)
		republish("n2", policyNone)
		edit(node("n2"), func(n *corev1.Node) {
			n.Spec.Taints = []corev1.Taint{{Key: role("control-plane"), Effect: corev1.TaintEffectNoSchedule}}
		})
		Eventually(aligned).Should(And(is("False", v1.ReasonAlignmentOff, "or set untuned"), HaveField("Message", HavePrefix("n1: "))))
		group := byName("worker")
		group.Untuned = true
		setGroups(group)
		Eventually(aligned).Should(HaveField("Status", metav1.ConditionTrue))
	})

	It("compares every setting that the model reads, however it is spelt", func() {
		const asked = `{"topologyManagerPolicy": "single-numa-node", "topologyManagerPolicyOptions": {"max-allowable-numa-nodes": "16"},
			"cpuManagerPolicy": "static", "cpuManagerPolicyOptions": {"full-pcpus-only": "true"}, "reservedSystemCPUs": "0,1,2",
			"memoryManagerPolicy": "Static", "reservedMemory": [{"numaNode": 0, "limits": {"memory": "1024Mi"}}],
			"featureGates": {"PodLevelResources": true}}`
		run := func(oldText, newText string) {
			running, err := kubelet.ParseConfig([]byte(strings.NewReplacer(oldText, newText, "0,1,2", "0-2", "1024Mi", "1Gi").Replace(asked)))
			Expect(err).NotTo(HaveOccurred())
			running.Source = "configz"
			republish("n1", func(r *numa.Report) { r.Config = running })
		}
		remove(reportOf("n2"))
		create(kubeletConfig("tuning", "worker", asked))
		for _, drift := range []struct{ oldText, newText, finding string }{
			{`"single-numa-node"`, `"single-numa-node", "topologyManagerScope": "pod"`, "topologyManagerScope is pod"},
			{`"16"`, `"16", "prefer-closest-numa-nodes": "true"`, "topologyManagerPolicyOptions.prefer-closest-numa-nodes is true, but KubeletConfig tuning asks for it not to be set"},
			{`"static"`, `"none"`, "cpuManagerPolicy is none"},
			{`"full-pcpus-only": "true"`, ``, "cpuManagerPolicyOptions.full-pcpus-only is not set"},
			{`0,1,2`, `0,1`, "reservedSystemCPUs is 0-1, but KubeletConfig tuning asks for 0-2"},
			{`"Static"`, `"None"`, "memoryManagerPolicy is None"},
			{`1024Mi`, `2Gi`, "reservedMemory is 0: memory=2Gi"},
			{`"PodLevelResources": true`, `"PodLevelResources": false`, "featureGates.PodLevelResources is false"},
		} {
			run(drift.oldText, drift.newText)
			Eventually(aligned).Should(is("False", v1.ReasonKubeletMismatch, "n1: "+drift.finding))
		}
		run("static", "static")
		Eventually(aligned).Should(HaveField("Status", metav1.ConditionTrue))
	})

	It("names a degraded pool, and a KubeletConfig that the Machine Config Operator refuses", func() {
		rollPool("worker", 0, false, mcov1.MachineConfigPoolDegraded)
		Eventually(aligned).Should(is("False", v1.ReasonPoolDegraded, "pool worker: it is degraded with 0 of 3 machines updated", "oc describe mcp worker"))
		rollPool("worker", 3, false)
		config := kubeletConfig("tuning", "worker", aligning)
		create(config)
		editStatus(config, func(c *mcov1.KubeletConfig) {
			c.Status.Conditions = []mcov1.KubeletConfigCondition{{Type: mcov1.KubeletConfigFailure, Status: corev1.ConditionFalse, Message: "clusterDNS is not allowed"}}
		})
		Eventually(aligned).Should(is("False", v1.ReasonKubeletMismatch, "refuses KubeletConfig tuning (clusterDNS is not allowed)"))
	})

	It("does not vouch for a node whose exporter only repeats the ConfigMap", func() {
		republish("n1", func(r *numa.Report) { r.Config.Source = "configmap" })
		Eventually(aligned).Should(is("False", v1.ReasonKubeletUnread, "n1: ", "PredictionExact gives the cause"))
	})

	It("names inexact nodes with their exporter's remedy, and stays Available", func() {
		republish("n1", func(r *numa.Report) { r.Inexact = "no state files; check kubelet.rootDir" })
		Eventually(exact).Should(is("False", v1.ReasonInexactReports, "n1: no state files; check kubelet.rootDir (pool worker)"))
		awaitAvailable(operator())
	})

	It("is not Available while a policy is unknown, and is Degraded unless that exporter is new", func() {
		awaitAvailable(operator())
		republish("n1", func(r *numa.Report) {
			r.Config, r.Inexact = numa.Config{Source: "none", TopologyPolicy: numa.PolicyUnknown}, "it cannot be read; set kubelet.configFile"
		})
		awaitDegraded(operator(), v1.ReasonPolicyUnknown, "n1: no pod that needs alignment is scheduled", "set kubelet.configFile (pool worker)")
		Expect(exact()).To(is("False", v1.ReasonPolicyUnknown))
		create(exporterPod("n1"))
		awaitProgressing(operator(), v1.ReasonPolicyUnknown, "n1: the exporter has not read")
		republish("n1")
		awaitAvailable(operator())
	})
})
