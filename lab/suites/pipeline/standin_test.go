package pipeline_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	mcov1 "github.com/openshift/api/machineconfiguration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

func mergePatch(json string) client.Patch { return client.RawPatch(types.MergePatchType, []byte(json)) }

func standInSpecs() {
	named := metav1.ObjectMeta{Name: "worker-cnf"}
	pool, config := &mcov1.MachineConfigPool{ObjectMeta: named}, &mcov1.KubeletConfig{ObjectMeta: named}

	It("degrades a pool whose kubelets would not start, until the change is undone", func(ctx SpecContext) {
		Expect(api.Patch(ctx, config, mergePatch(`{"spec":{"kubeletConfig":{"reservedSystemCPUs":"0,99"}}}`))).To(Succeed())
		eventually(ctx, pool).Should(And(holding("Degraded"), saying("names CPUs that the machine lacks"), HaveField("Status.DegradedMachineCount", int32(1))))
		eventually(ctx, lab.OperatorResource()).Should(saying("pool worker-cnf: it is degraded with 0 of 2 machines updated"))
		Expect(api.Patch(ctx, config, mergePatch(`{"spec":{"kubeletConfig":{"reservedSystemCPUs":"0,9"}}}`))).To(Succeed())
		eventually(ctx, pool).Should(And(holding("Updated"), Not(holding("Degraded"))))
	})

	It("holds a change while the pool is paused, then drains and reboots, and the scheduler follows the new policy", func(ctx SpecContext) {
		bystander, wide := create(ctx, pinned("bystander", 1)), create(ctx, pinned("wide", 12))
		eventually(ctx, bystander).Should(inPhase(corev1.PodRunning))
		eventually(ctx, wide).Should(saying("12 CPUs"))
		Expect(api.Delete(ctx, wide)).To(Succeed())

		Expect(api.Patch(ctx, pool, mergePatch(`{"spec":{"paused":true}}`))).To(Succeed())
		Expect(api.Patch(ctx, config, mergePatch(`{"spec":{"kubeletConfig":{"topologyManagerPolicy":"restricted"}}}`))).To(Succeed())
		eventually(ctx, pool).Should(And(HaveField("Status.UpdatedMachineCount", BeZero()), Not(holding("Updated")), Not(holding("Updating"))))
		Expect(listPods(ctx)).To(HaveLen(1))
		operator := lab.OperatorResource()
		eventually(ctx, operator).Should(And(holding("Available"), saying("but KubeletConfig worker-cnf asks for restricted")))
		availableSince := operator.Status.Conditions[0].LastTransitionTime

		Expect(api.Patch(ctx, pool, mergePatch(`{"spec":{"paused":false}}`))).To(Succeed())
		eventually(ctx, pool).Should(And(holding("Updated"), HaveField("Status.UpdatedMachineCount", int32(2))))
		Expect(listPods(ctx)).To(BeEmpty())
		for _, n := range lab.Workers() {
			eventually(ctx, report(n.Name)).Should(withAttribute("topologyManagerPolicy", "restricted"))
		}
		eventually(ctx, create(ctx, pinned("wide", 12))).Should(inPhase(corev1.PodRunning))
		eventually(ctx, operator).Should(holding("KubeletAligned"))
		Expect(operator.Status.Conditions[0]).To(HaveField("LastTransitionTime", availableSince), "Available has held through both reboots")
	})
}
