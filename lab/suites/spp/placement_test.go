package spp_test

import (
	"context"
	"fmt"
	"slices"
	"sync"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/nearside-operator/nearside/api/spp/v1"
	"github.com/nearside-operator/nearside/internal/numa"
	"github.com/nearside-operator/nearside/lab/internal/fleet"
)

// occupy runs a pod with exclusive CPUs until the spec ends.
func (p panel) occupy(ctx context.Context, node string, cpus int64) {
	GinkgoHelper()
	limits := corev1.ResourceList{corev1.ResourceCPU: *resource.NewQuantity(cpus, resource.DecimalSI), corev1.ResourceMemory: resource.MustParse("1Gi")}
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: p.Namespace, GenerateName: "radio-"}, Spec: corev1.PodSpec{
		NodeName: node, Containers: []corev1.Container{{Name: "radio", Image: "radio", Resources: corev1.ResourceRequirements{Limits: limits}}},
	}}
	Expect(lab.Client.Create(ctx, pod)).To(Succeed())
	DeferCleanup(func(ctx context.Context) error { return lab.Client.Delete(ctx, pod, client.GracePeriodSeconds(0)) })
	Eventually(ctx, func() (*corev1.Pod, error) { return pod, lab.Client.Get(ctx, client.ObjectKeyFromObject(pod), pod) }).Should(HaveField("Status.Phase", corev1.PodRunning))
}

func (p panel) expectNothingMade(ctx context.Context) {
	GinkgoHelper()
	Expect(p.pods(ctx)).To(BeEmpty())
	Expect(lab.Clientset.CoreV1().Services(p.Namespace).List(ctx, metav1.ListOptions{})).To(HaveField("Items", BeEmpty()))
	Expect(p.status(ctx)).To(And(HaveField("Node", ""), HaveField("Status", "Pending")))
}

var _ = Describe("placement", func() {
	It("prefers the node where all lands in one zone, and moves the memory there", func(ctx SpecContext) {
		p := newPanel(ctx, small, exclusive, reported)
		p.occupy(ctx, "cnf-0", 14)
		p.occupy(ctx, "cnf-1", 16)
		Expect(p.create(ctx).settle(ctx)).To(And(HaveField("Node", "cnf-1"), HaveField("Zones", "1")))
		Expect(p.run("nfv-1").Placement.Zones).To(Equal([]int{1}))
		Expect(p.run("primary").Flag(true, "--socket-mem")).To(Equal("0,1536"))

		By("taking two zones when nothing better is left, with a warning")
		second := newPanel(ctx, small, exclusive, reported).create(ctx)
		Expect(second.settle(ctx)).To(And(HaveField("Node", "cnf-0"), have(v1.ConditionAligned, metav1.ConditionFalse, v1.ReasonSeveralZones, "zones 0-1")))
		Expect(slices.Concat(second.run("primary").Placement.Zones, second.run("nfv-1").Placement.Zones)).To(Equal([]int{0, 1}))
	})

	It("creates nothing while no kubelet would admit it, and says why with numbers", func(ctx SpecContext) {
		p := newPanel(ctx, small, exclusive, reported, func(s *v1.SppSpec) { s.Primary.EAL.Lcores = "1,3-19" }).create(ctx)
		Eventually(ctx, p.status).Should(have(v1.ConditionPlaced, metav1.ConditionFalse, v1.ReasonNoNodeFits, "cnf-0, cnf-1: at primary, pod 2 of 3: the pod needs 18 CPUs in one zone; free: 16, 16"))
		p.expectNothingMade(ctx)
		Eventually(ctx, p.events).Should(ContainElement(HavePrefix("NoNodeFits: no node fits a switch that needs 20.05 CPUs")))
	})

	It("takes lcores for the node's CPU ids by default", func(ctx SpecContext) {
		p := newPanel(ctx, small, reported, func(s *v1.SppSpec) { s.Nfvs[0].EAL.Lcores = "1,10" }).create(ctx)
		Expect(p.settle(ctx).Zones).To(Equal("0-1"))
		Expect(p.run("nfv-1").Command[:3]).To(Equal([]string{"spp_nfv", "-l", "1,10"}))
		Expect(p.run("nfv-1").Placement.CPUs.IsEmpty()).To(BeTrue())

		By("warning when the kubelet gives them to another pod")
		p.occupy(ctx, p.status(ctx).Node, 16)
		Eventually(ctx, p.status).Should(have(v1.ConditionAligned, metav1.ConditionFalse, v1.ReasonLcoresUnusable, "primary names lcores 1, which the kubelet keeps for others"))
	})

	It("needs no Static memory manager for the default pinning", func(ctx SpecContext) {
		addNode(ctx, "plain", "plain", func(g *fleet.Group) {
			g.Pool, g.Kubelet.MemoryManagerPolicy, g.Kubelet.ReservedMemory = "worker-cnf", numa.MemoryPolicyNone, nil
		})
		DeferCleanup(lab.RemoveNode, "plain")
		Expect(lab.AwaitReports(ctx, "plain")).To(Succeed())
		p := newPanel(ctx, small, in("plain")).create(ctx)
		Expect(p.settle(ctx)).To(have(v1.ConditionAligned, metav1.ConditionTrue, "Aligned", "zone 0"))
	})

	It("gives each of several switches of one name a node of its own, by totals where there is no report", func(ctx SpecContext) {
		var panels []panel
		for i := range 4 {
			panels = append(panels, newPanel(ctx, small, in("race")))
			if i < 3 {
				addNode(ctx, fmt.Sprint("race-", i), "race")
			}
		}
		var together sync.WaitGroup
		for _, p := range panels {
			together.Go(func() {
				defer GinkgoRecover()
				p.create(ctx)
			})
		}
		together.Wait()
		nodes := func() (names []string) {
			for _, p := range panels {
				names = append(names, p.status(ctx).Node)
			}
			return names
		}
		Eventually(ctx, nodes).Should(ConsistOf("race-0", "race-1", "race-2", ""))
		winner, loser := panels[slices.Index(nodes(), "race-1")], panels[slices.Index(nodes(), "")]
		Eventually(ctx, loser.status).Should(beDegraded(v1.ReasonNoNodeFits, "race-0, race-1, race-2: another Spp has the node"))
		Expect(winner.settle(ctx)).To(have(v1.ConditionAligned, metav1.ConditionUnknown, v1.ReasonNodeTotals, "only its totals were checked"))

		By("handing a node on once its switch has gone")
		winner.delete(ctx)
		Expect(loser.settle(ctx).Node).To(Equal("race-1"))
	})

	It("follows tolerations and the selector, and leaves a node that is deleted", func(ctx SpecContext) {
		addNode(ctx, "east-0", "east", func(g *fleet.Group) { g.Taints = []corev1.Taint{{Key: "dpdk", Effect: corev1.TaintEffectNoSchedule}} })
		p := newPanel(ctx, small, in("east")).create(ctx)
		Eventually(ctx, p.status).Should(beDegraded(v1.ReasonNoNodeFits, "east-0: the pod does not tolerate taint dpdk"))
		p.edit(ctx, func(s *v1.SppSpec) {
			s.Tolerations = []corev1.Toleration{{Key: "dpdk", Operator: corev1.TolerationOpExists}}
		})
		Expect(p.settle(ctx).Node).To(Equal("east-0"))

		By("staying until another node fits")
		p.edit(ctx, in("west"))
		Eventually(ctx, p.status).Should(And(beDegraded(v1.ReasonNoNodeFits, ""), HaveField("Node", "east-0"), HaveField("Nfvs.Status", "1/1")))
		addNode(ctx, "west-0", "west")
		Expect(p.settle(ctx).Node).To(Equal("west-0"))
		Expect(p.run("nfv-1").Node.Name).To(Equal("west-0"))

		addNode(ctx, "west-1", "west")
		Expect(lab.RemoveNode(ctx, "west-0")).To(Succeed())
		Eventually(ctx, p.status).Should(HaveField("Node", "west-1"))
		p.settle(ctx)
		Expect(p.run("nfv-1").Node.Name).To(Equal("west-1"))
	})
})
