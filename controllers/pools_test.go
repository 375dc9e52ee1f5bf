package controllers_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	mcov1 "github.com/openshift/api/machineconfiguration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/nearside-operator/nearside/api/nodetopology/v1"
	"github.com/nearside-operator/nearside/controllers"
	"github.com/nearside-operator/nearside/internal/operator/platform"
)

var _ = Describe("MachineConfigPools", func() {
	BeforeEach(func() {
		create(mcp("worker"), mcp("cnf"), node("plain", "worker"), node("tuned", "worker", "cnf"), node("other", "infra"))
		start(platform.OpenShift, func(o *controllers.Options) { o.ForwardPoolConditions = true })
	})

	It("runs the exporter on exactly the nodes that matchExpressions select", func() {
		edit(mcp("worker"), func(p *mcov1.MachineConfigPool) {
			p.Spec.NodeSelector.MatchExpressions = []metav1.LabelSelectorRequirement{{Key: role("cnf"), Operator: metav1.LabelSelectorOpDoesNotExist}}
		})
		create(operator(byLabel("worker")))
		Eventually(nodesOf("worker")).Should(ConsistOf("plain"))
	})

	It("gives a node in two pools to the custom one, and back when that group goes", func() {
		create(operator(byName("worker"), byName("cnf")))
		Eventually(nodesOf("worker")).Should(ConsistOf("plain"))
		Expect(nodesOf("cnf")()).To(ConsistOf("tuned"))
		setGroups(byName("worker"))
		Eventually(nodesOf("worker")).Should(ConsistOf("plain", "tuned"))
	})

	It("moves between selector and poolName with no restart", func() {
		create(operator(byLabel("worker")))
		awaitAvailable(operator())
		before := fetch(daemonSet("worker"))
		for _, group := range []v1.NodeGroup{byName("worker"), byLabel("worker")} {
			setGroups(group)
			awaitAvailable(operator())
			Expect(fetch(daemonSet("worker"))).To(Equal(before))
		}
	})

	It("reports a deleted pool, removes its objects, and carries on with the others", func() {
		create(operator(withPolicy("cnf"), byName("worker")))
		rollPool("cnf", 3, true)
		awaitAvailable(operator())
		remove(mcp("cnf"))
		awaitDegraded(operator(), v1.ReasonInvalidNodeGroups, "nodeGroups[0]: there is no MachineConfigPool cnf")
		for _, obj := range []client.Object{daemonSet("cnf"), configMap("cnf"), machineConfig("cnf")} {
			Eventually(presence(obj)).Should(BeFalse())
		}
		Eventually(nodesOf("worker")).Should(ConsistOf("plain", "tuned"))
	})

	It("reports a relabelled pool, and neither reboots it nor stops its exporter", func() {
		group := byLabel("cnf")
		group.Annotations = switchedOn(v1.CustomSELinuxPolicy)
		create(operator(group))
		rollPool("cnf", 3, true)
		awaitAvailable(operator())
		edit(mcp("cnf"), func(p *mcov1.MachineConfigPool) { p.Labels["pool"] = "typo" })
		awaitDegraded(operator(), v1.ReasonInvalidNodeGroups, `no MachineConfigPool has the labels "pool=cnf"`)
		Consistently(func() bool {
			return exists(machineConfig("cnf")) && exists(daemonSet("cnf")) && exists(configMap("cnf"))
		}).Should(BeTrue())
		edit(mcp("cnf"), func(p *mcov1.MachineConfigPool) { p.Labels["pool"] = "cnf" })
		awaitAvailable(operator())
	})

	It("deploys every pool of a wide selector, and is Degraded until that is declared", func() {
		create(operator(v1.NodeGroup{MachineConfigPoolSelector: &metav1.LabelSelector{}}))
		awaitProgressing(operator(), v1.ReasonDaemonSetUpdating, "numaresourcesoperator-cnf", "numaresourcesoperator-worker")
		finishRollouts()
		awaitDegraded(operator(), v1.ReasonInvalidNodeGroups, "matches 2 MachineConfigPools")
		edit(operator(), func(nro *v1.NUMAResourcesOperator) { nro.Annotations = switchedOn(v1.MultiplePoolsPerGroup) })
		Expect(awaitAvailable(operator()).Status.NodeGroups).To(HaveLen(2))
	})

	It("names each faulty group, and serves the sound one", func() {
		blind := mcp("blind")
		blind.Spec.NodeSelector = nil
		create(blind, operator(byName("worker"), byLabel("worker"), byLabel("not valid"), byName("blind")))
		awaitDegraded(operator(), v1.ReasonInvalidNodeGroups,
			"[1]: pool worker already belongs", "[2]: machineConfigPoolSelector is not valid", "[3]: MachineConfigPool blind selects no nodes")
		fetch(daemonSet("worker"))
	})

	It("forwards their conditions when asked to", func() {
		create(operator(byName("cnf")))
		rollPool("cnf", 1, false)
		Eventually(live(operator())).Should(HaveField("Status.MachineConfigPools", ConsistOf(HaveField("Conditions",
			ConsistOf(v1.MachineConfigPoolCondition{Type: "Updated", Status: corev1.ConditionFalse})))))
	})
})
