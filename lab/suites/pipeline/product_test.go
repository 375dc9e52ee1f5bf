package pipeline_test

import (
	"fmt"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nearside-operator/nearside/internal/operator/platform"
	"github.com/nearside-operator/nearside/lab/internal/cluster"
	"github.com/nearside-operator/nearside/lab/internal/fleet"
	"github.com/nearside-operator/nearside/lab/internal/managers"
)

var _ = Describe("an OpenShift lab with two nodes of 2x8 CPUs", Ordered, ContinueOnFailure, func() {
	BeforeAll(func(ctx SpecContext) {
		groups, err := fleet.Load(fleetFile)
		Expect(err).NotTo(HaveOccurred())
		startLab(ctx, cluster.Options{Fleet: groups, Platform: platform.OpenShift})
	})
	AfterEach(func(ctx SpecContext) { deletePods(ctx) })

	Describe("Nearside", productSpecs)
	Describe("a lab node", nodeSpecs)
	Describe("a pod that crashes a kubelet", crashSpecs)
	Describe("the stand-in for the Machine Config Operator", standInSpecs)
})

func productSpecs() {
	fillZones := func(ctx SpecContext) (pods []*corev1.Pod) {
		for i := range 4 {
			pods = append(pods, create(ctx, pinned(fmt.Sprint("five-", i), 5)))
		}
		for _, pod := range pods {
			eventually(ctx, pod).Should(inPhase(corev1.PodRunning))
		}
		return pods
	}

	It("reports each node's policy and zones, and that its prediction is exact", func(ctx SpecContext) {
		for _, n := range lab.Workers() {
			eventually(ctx, report(n.Name)).Should(And(
				withAttribute("topologyManagerPolicy", "single-numa-node"), withFree("cpu", 8, 8), withFree("example.com/nic", 2, 2)))
		}
		eventually(ctx, lab.OperatorResource()).Should(holding("PredictionExact"))
	})

	It("holds back the pod that the default scheduler gets refused, says why, and binds it when a zone is freed", func(ctx SpecContext) {
		pods := fillZones(ctx)
		eventually(ctx, report("cnf-0")).Should(withFree("cpu", 3, 3))
		eventually(ctx, create(ctx, pinned("stock", 5, byDefaultScheduler))).Should(failedFor("TopologyAffinityError"))

		ours := create(ctx, pinned("ours", 5))
		Eventually(func() ([]corev1.Event, error) {
			var events corev1.EventList
			err := api.List(ctx, &events, client.MatchingFields{"involvedObject.uid": string(ours.UID)})
			return events.Items, err
		}).Should(ContainElement(HaveField("Message", ContainSubstring("app needs 5 CPUs in one zone; free: 3, 3"))))
		Expect(lab.FitsNowhere(ctx, ours)).To(Succeed())

		freed := lab.Node(pods[0].Spec.NodeName).Kubelet.Placement(pods[0].UID)["app"].Zones
		Expect(api.Delete(ctx, pods[0])).To(Succeed())
		eventually(ctx, ours).Should(And(inPhase(corev1.PodRunning), HaveField("Spec.NodeName", pods[0].Spec.NodeName)))
		Expect(lab.Node(ours.Spec.NodeName).Kubelet.Placement(ours.UID)["app"].Zones).To(And(HaveLen(1), Equal(freed)))
		Expect(lab.FitsNowhere(ctx, pinned("small", 2, managers.Default))).To(MatchError(ContainSubstring("would admit")))
	})
}
