package controllers_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	mcov1 "github.com/openshift/api/machineconfiguration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/nearside-operator/nearside/api/nodetopology/v1"
	"github.com/nearside-operator/nearside/internal/operator/platform"
)

func selinuxTypeOf(pool string) func() string {
	return func() string { return exporterOf(pool)().SecurityContext.SELinuxOptions.Type }
}

func pause(pool string, paused bool) {
	GinkgoHelper()
	edit(mcp(pool), func(p *mcov1.MachineConfigPool) { p.Spec.Paused = paused })
}

var _ = Describe("the custom SELinux policy", func() {
	const stock, custom = "container_device_plugin_t", "rte.process"
	BeforeEach(func() {
		create(mcp("a"), mcp("b"))
		start(platform.OpenShift)
	})

	It("holds back only the pool that asks for it, and says for what", func() {
		create(operator(withPolicy("a"), byName("b")))
		Expect(fetch(machineConfig("a")).Labels).To(HaveKeyWithValue("machineconfiguration.openshift.io/role", "a"))
		rollPool("a", 1, false)
		Expect(selinuxTypeOf("b")()).To(Equal(stock))
		finishRollouts()
		awaitProgressing(operator(), v1.ReasonPoolUpdating, "a is updating to install MachineConfig 51-numaresourcesoperator-a: 1 of 3 machines")
		Eventually(live(operator())).Should(HaveField("Status.DaemonSets", ConsistOf(HaveField("Name", daemonSet("b").Name))))
		Expect(exists(daemonSet("a"))).To(BeFalse())
		Expect(exists(machineConfig("b"))).To(BeFalse())

		rollPool("a", 3, true)
		Expect(conditionOf(awaitAvailable(operator()), v1.ConditionSELinuxPolicyCurrent)()).To(HaveField("Status", metav1.ConditionTrue))
		Expect(selinuxTypeOf("a")()).To(Equal(custom))
		Expect(fetch(daemonSet("a")).Spec.Template.Annotations).To(HaveKeyWithValue("openshift.io/required-scc", "resource-topology-exporter"))
	})

	It("does not wait for rollouts that are not ours, degraded or not", func() {
		rollPool("a", 3, true)
		create(operator(withPolicy("a"), byName("b")))
		awaitAvailable(operator())
		rollPool("a", 1, true)
		rollPool("b", 0, false, mcov1.MachineConfigPoolDegraded)
		edit(operator(), func(nro *v1.NUMAResourcesOperator) { nro.Spec.LogLevel = v1.LogLevelDebug })
		awaitAvailable(operator())
		Expect(exporterOf("a")().Args).To(ContainElement("-v=4"))
		Expect(selinuxTypeOf("a")()).To(Equal(custom))
	})

	It("names a degraded pool that it waits for, and serves the others", func() {
		rollPool("a", 1, false, mcov1.MachineConfigPoolDegraded)
		create(operator(withPolicy("a"), byName("b")))
		awaitDegraded(operator(), v1.ReasonPoolDegraded, "a is degraded", "1 of 3 machines", "oc describe mcp a")
		fetch(daemonSet("b"))
	})

	It("keeps a running exporter on the stock type until the nodes have the policy", func() {
		create(operator(byName("a")))
		awaitAvailable(operator())
		setGroups(withPolicy("a"))
		awaitProgressing(operator(), v1.ReasonPoolUpdating)
		Expect(selinuxTypeOf("a")()).To(Equal(stock))
		rollPool("a", 3, true)
		Eventually(selinuxTypeOf("a")).Should(Equal(custom))
	})

	It("leaves the custom type before the nodes lose the policy", func() {
		rollPool("a", 3, true)
		create(operator(withPolicy("a")))
		awaitAvailable(operator())
		setGroups(byName("a"))
		awaitProgressing(operator(), v1.ReasonPoolUpdating, "to remove MachineConfig")
		Expect(selinuxTypeOf("a")()).To(Equal(stock))
		Eventually(presence(machineConfig("a"))).Should(BeFalse())
		rollPool("a", 3, false)
		awaitAvailable(operator())
	})

	It("neither changes nor waits for a paused pool, whose exporter keeps a type that works", func() {
		pause("b", true)
		pause("a", true)
		create(operator(byName("b"), withPolicy("a")))
		Expect(conditionOf(awaitAvailable(operator()), v1.ConditionMachineConfigPoolPaused)()).To(HaveField("Message", "detected paused MCPs: a, b"))
		Expect(selinuxTypeOf("a")()).To(Equal(stock))
		Expect(exists(machineConfig("a"))).To(BeFalse())

		pause("a", false)
		fetch(machineConfig("a"))
		rollPool("a", 3, true)
		pause("a", true)
		Eventually(conditionOf(operator(), v1.ConditionMachineConfigPoolPaused)).Should(HaveField("Message", HaveSuffix("a, b")))
		setGroups(byName("b"))
		awaitAvailable(operator())
		Expect(exists(machineConfig("a"))).To(BeTrue())
		pause("a", false)
		Eventually(presence(machineConfig("a"))).Should(BeFalse())
	})

	It("says so when a pool would not take the MachineConfig", func() {
		edit(mcp("a"), func(p *mcov1.MachineConfigPool) {
			p.Spec.MachineConfigSelector = &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{
				{Key: "machineconfiguration.openshift.io/role", Operator: metav1.LabelSelectorOpIn, Values: []string{"worker"}},
			}}
		})
		create(operator(withPolicy("a")))
		awaitDegraded(operator(), v1.ReasonInvalidNodeGroups, "MachineConfigPool a does not accept the labels")
	})
})
