package controllers_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	mcov1 "github.com/openshift/api/machineconfiguration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/nearside-operator/nearside/api/nodetopology/v1"
	"github.com/nearside-operator/nearside/internal/operator/platform"
	"github.com/nearside-operator/nearside/manifests"
)

var _ = Describe("nodes that the group of worker selects, and another pool configures", func() {
	var aligned func() metav1.Condition
	usesCustomPolicy := func() bool { return manifests.UsesCustomPolicy(fetch(daemonSet("worker"))) }
	ofWorker := []corev1.ObjectReference{{Name: machineConfig("worker").Name}}
	BeforeEach(func() {
		aligned = conditionOf(operator(), v1.ConditionKubeletAligned)
		create(mcp("master"), mcp("worker"), customPool("cnf"))
		start(platform.OpenShift)
	})

	Context("on a single-node cluster", func() {
		BeforeEach(func() { create(node("only", "master", "worker")) })

		It("get the settings and the advice of master", func() {
			create(kubeletConfig("pods", "worker", `{"maxPods": 500}`), reportOf("only", policyNone), operator(byName("worker")))
			Eventually(aligned).Should(is("False", v1.ReasonAlignmentOff, "in a KubeletConfig for pool master"))
			Expect(poolConfigOf("worker")()).To(MatchYAML("{}"))
			create(kubeletConfig("tuning", "master", aligning))
			Eventually(aligned).Should(is("False", v1.ReasonKubeletMismatch, "KubeletConfig tuning asks", "let pool master finish"))
			Eventually(poolConfigOf("worker")).Should(ContainSubstring("single-numa-node"))
		})

		It("keep their exporter when worker is given the custom policy, and get it by the remedy", func() {
			create(operator(withPolicy("worker")))
			rollPool("worker", 3, true) // a pool without machines is updated at once
			awaitDegraded(operator(), v1.ReasonInvalidNodeGroups, "only: pool worker selects these nodes", "add a group with poolName master")
			Expect(usesCustomPolicy()).To(BeFalse())
			Expect(exists(machineConfig("worker"))).To(BeFalse())

			setGroups(withPolicy("worker"), withPolicy("master"))
			fetch(machineConfig("master"))
			rollPool("master", 3, true)
			awaitAvailable(operator())
			Expect(manifests.UsesCustomPolicy(fetch(daemonSet("master")))).To(BeTrue())
			Expect(nodesOf("master")()).To(ConsistOf("only"))
		})
	})

	Context("with a custom pool", func() {
		BeforeEach(func() { create(node("plain", "worker"), node("tuned", "worker", "cnf")) })

		It("inherit worker's KubeletConfig unless the pool has a kubelet file of its own", func() {
			create(kubeletConfig("all", "worker", `{"topologyManagerPolicy": "restricted"}`), reportOf("tuned"), operator(byName("worker")))
			Eventually(aligned).Should(is("False", v1.ReasonKubeletMismatch, "tuned: ", "KubeletConfig all asks", "let pool cnf finish"))
			Expect(poolConfigOf("worker")()).To(ContainSubstring("restricted"))
			before := fetch(daemonSet("worker")).Generation

			edit(mcp("cnf"), func(p *mcov1.MachineConfigPool) {
				p.Spec.Configuration.Source = []corev1.ObjectReference{{Name: "98-cnf-generated-kubelet"}}
			})
			Eventually(aligned).Should(HaveField("Status", metav1.ConditionTrue))
			create(kubeletConfig("own", "cnf", `{"topologyManagerPolicy": "best-effort"}`))
			Eventually(aligned).Should(is("False", v1.ReasonKubeletMismatch, "KubeletConfig own asks"))

			By("stating no settings for nodes that differ, and restarting no exporter for that")
			Eventually(poolConfigOf("worker")).Should(MatchYAML("{}"))
			Expect(fetch(daemonSet("worker")).Generation).To(Equal(before))
		})

		It("change to the custom policy only when that pool has it too, and are told of its reboot", func() {
			create(operator(byName("worker")))
			awaitAvailable(operator())
			setGroups(withPolicy("worker"))
			Eventually(eventsOf(operator())).Should(ContainElement(HaveSuffix("51-numaresourcesoperator-worker reboots pool cnf, pool worker")))
			rollPool("worker", 3, true)
			rollPool("cnf", 1, false)
			Eventually(conditionOf(operator(), "Progressing")).Should(HaveField("Message",
				"cnf is updating to install MachineConfig 51-numaresourcesoperator-worker: 1 of 3 machines updated"))
			Expect(usesCustomPolicy()).To(BeFalse())
			rollPoolTo("cnf", 3, ofWorker)
			awaitAvailable(operator())
			Expect(usesCustomPolicy()).To(BeTrue())

			By("keeping it, and the MachineConfig, when a master becomes schedulable")
			create(node("first", "master", "worker"))
			awaitDegraded(operator(), v1.ReasonInvalidNodeGroups, "first: ", "MachineConfigPool master")
			Expect(usesCustomPolicy()).To(BeTrue())
			Expect(exists(machineConfig("worker"))).To(BeTrue())

			By("leaving it when no node has the policy")
			remove(node("plain"), node("tuned"))
			Eventually(usesCustomPolicy).Should(BeFalse())
		})
	})
})
