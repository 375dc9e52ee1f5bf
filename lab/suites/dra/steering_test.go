package dra_test

import (
	"context"
	"slices"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nearside-operator/nearside/internal/module/tokens"
	"github.com/nearside-operator/nearside/internal/numa"
	. "github.com/nearside-operator/nearside/internal/testcluster/helpers"
	"github.com/nearside-operator/nearside/lab/internal/cluster"
)

func unpinned() *corev1.Pod { return on(large, newPod(shape{gpus: 1})) }

var _ = Describe("eight pods of 4 CPUs and a GPU, on two zones of 48 CPUs and 4 GPUs", func() {
	It("are half misaligned under the stock scheduler, which gets no tokens", func(ctx SpecContext) {
		pods := burst(ctx, 8, func() *corev1.Pod { return byStock(trainer()) })
		Expect(pods).To(HaveEach(WithTransform(tokens.Carried, BeEmpty())))
		Expect(misaligned(ctx, pods...)).To(HaveLen(4))
	})

	It("are half misaligned under ours without tokens", func(ctx SpecContext) {
		Expect(misaligned(ctx, burst(ctx, 8, func() *corev1.Pod { return optedOut(trainer()) })...)).To(HaveLen(4))
	})

	It("half wait there, with no claim allocated, if they require alignment", func(ctx SpecContext) {
		burst(ctx, 8, func() *corev1.Pod { return requiring(optedOut(trainer())) })
		Eventually(ctx, func() []corev1.Pod { return listPods(ctx, namespace, client.MatchingFields{"status.phase": "Running"}) }).Should(HaveLen(4))
		Expect(slices.DeleteFunc(settle(ctx, waits), func(pod corev1.Pod) bool { return waits(&pod) })).To(HaveLen(4))
	})

	It("are steered when their namespace routes them", func(ctx SpecContext) {
		kubectl(ctx, "kubectl label namespace default nearside.dev/schedule=all")
		schedulerOfNewPod := func(ctx context.Context) (string, error) {
			pod := byStock(trainer())
			err := lab.Client.Create(ctx, pod, client.DryRunAll)
			return pod.Spec.SchedulerName, err
		}
		DeferCleanup(func(ctx context.Context) {
			kubectl(ctx, "kubectl label namespace default nearside.dev/schedule-")
			Eventually(ctx, schedulerOfNewPod).Should(Equal(corev1.DefaultSchedulerName))
		})
		Eventually(ctx, schedulerOfNewPod).Should(Equal(cluster.SchedulerName))
		Expect(misaligned(ctx, burst(ctx, 8, func() *corev1.Pod { return byStock(trainer()) })...)).To(BeEmpty())
	})

	DescribeTable("have all 8 GPUs, aligned, with steering", func(ctx SpecContext, build func(context.Context) *corev1.Pod) {
		pods := burst(ctx, 8, func() *corev1.Pod { return build(ctx) })
		Expect(misaligned(ctx, pods...)).To(BeEmpty())
		gpus := sets.New[string]()
		for _, pod := range pods {
			gpus.Insert(Must(lab.ZonesOf(ctx, pod)).Names...)
		}
		Expect(gpus).To(HaveLen(8))
	},
		Entry("from a template", func(context.Context) *corev1.Pod { return trainer() }),
		Entry("from claims of their own", func(ctx context.Context) *corev1.Pod { return withClaim(newClaim(ctx), trainer()) }),
		Entry("as a gang", func(context.Context) *corev1.Pod { return inGangOfEight(trainer()) }),
		Entry("as an extended resource", func(context.Context) *corev1.Pod {
			pod := on(large, newPod(shape{cpus: 4}))
			pod.Spec.Containers[0].Resources.Limits["nvidia.com/gpu"] = resource.MustParse("1")
			return pod
		}),
	)
})

var _ = Describe("a pod that runs without the module", func() {
	DescribeTable("gets no tokens that no kubelet would admit, and says why", func(ctx SpecContext, node string, s shape, reason string) {
		pod := run(ctx, create(ctx, on(node, newPod(s))))[0]
		Expect(tokens.Carried(pod)).To(BeEmpty())
		Expect(pod.Annotations[tokens.ReasonAnnotation]).To(ContainSubstring(reason))
	},
		Entry("8 GPUs under single-numa-node", large, shape{cpus: 4, gpus: 8}, "needs 8 tokens.nearside.dev/gpu.nvidia.com in one zone"),
		Entry("8 GPUs and few CPUs under restricted", "restricted-0", shape{cpus: 4, gpus: 8}, "equally many zones"),
	)

	It("gets none that a quota would refuse", func(ctx SpecContext) {
		quota := &corev1.ResourceQuota{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "no-tokens"}}
		quota.Spec.Hard = corev1.ResourceList{"requests." + gpuToken: resource.MustParse("0")}
		Expect(lab.Client.Create(ctx, quota)).To(Succeed())
		DeferCleanup(func(ctx context.Context) error { return lab.Client.Delete(ctx, quota) })
		Eventually(ctx, func() (map[string]string, error) {
			pod := trainer()
			err := lab.Client.Create(ctx, pod, client.DryRunAll)
			return pod.Annotations, err
		}).Should(HaveKeyWithValue(tokens.ReasonAnnotation, ContainSubstring("ResourceQuota no-tokens")))
		run(ctx, create(ctx, trainer()))
	})

	It("is created before its template", func(ctx SpecContext) {
		pod := trainer()
		pod.Spec.ResourceClaims[0].ResourceClaimTemplateName = new("later")
		Expect(tokens.Carried(create(ctx, pod))).To(BeEmpty())
	})

	DescribeTable("still runs, and is told so, where the free GPUs have no CPUs beside them", func(ctx SpecContext, build func() *corev1.Pod) {
		run(ctx, create(ctx, on(large, newPod(shape{cpus: 46}))))
		missed := misaligned(ctx, burst(ctx, 8, build)...)
		Expect(missed).To(HaveLen(4))
		for _, pod := range missed {
			Eventually(ctx, reasonsOf).WithArguments(pod).Should(ContainElements("TokensReleased", "DevicesNotAligned"))
		}
	},
		Entry("alone", trainer),
		Entry("in a gang", func() *corev1.Pod { return inGangOfEight(trainer()) }),
	)
})

var _ = Describe("tokens follow devices", func() {
	It("that pods without tokens take, and give back", func(ctx SpecContext) {
		others := burst(ctx, 3, unpinned)
		Expect(misaligned(ctx, burst(ctx, 5, trainer)...)).To(BeEmpty())
		queued := burst(ctx, 3, trainer)
		remove(ctx, run(ctx, others...)...)
		Expect(misaligned(ctx, queued...)).To(BeEmpty())
	})

	It("that fail, and that come back", func(ctx SpecContext) {
		n := lab.Node(large)
		healthy := n.DRADevices()
		fewer := slices.Clone(healthy)
		fewer[0].Devices = fewer[0].Devices[3:]
		Expect(n.SetDRADevices(ctx, fewer)).To(Succeed())
		DeferCleanup(n.SetDRADevices, healthy)
		Expect(misaligned(ctx, burst(ctx, 5, trainer)...)).To(BeEmpty())
	})

	It("that a pod selects in the zone which the kubelet would not choose", func(ctx SpecContext) {
		claim := newClaim(ctx, `device.attributes["resource.kubernetes.io"].numaNode == 1`)
		picky := run(ctx, create(ctx, withClaim(claim, trainer())))[0]
		Expect(lab.ZonesOf(ctx, picky)).To(And(HaveField("CPUs", numa.MaskOf(1)), HaveField("Devices", numa.MaskOf(1))))
		Expect(misaligned(ctx, burst(ctx, 7, trainer)...)).To(BeEmpty())
	})

	It("that several pods share through one claim", func(ctx SpecContext) {
		claim := newClaim(ctx)
		sharing := burst(ctx, 5, func() *corev1.Pod { return withClaim(claim, trainer()) })
		Expect(misaligned(ctx, sharing...)).To(BeEmpty())
		Expect(misaligned(ctx, burst(ctx, 7, trainer)...)).To(BeEmpty())
	})
})
