package scheduling_test

import (
	"context"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/nearside-operator/nearside/api/nodetopology/v1"
	"github.com/nearside-operator/nearside/internal/wellknown"
	"github.com/nearside-operator/nearside/lab/internal/cluster"
)

var _ = Describe("A node that has neither a report nor an exporter", func() {
	const (
		plain      = "plain"
		noExporter = "are in a NUMA node group but have no topology exporter"
	)
	// The exporter does not tolerate the node's taint, so no group gives it one.
	tolerant := func(name string, cpus string) podBuilder {
		pod := pinned(name, plain, 1)
		pod.Spec.Containers[0].Resources.Limits[corev1.ResourceCPU] = resource.MustParse(cpus)
		pod.Spec.Tolerations = []corev1.Toleration{{Key: plain, Operator: corev1.TolerationOpExists}}
		return pod
	}
	patch := func(ctx context.Context, object client.Object, kind types.PatchType, text string) {
		GinkgoHelper()
		Expect(lab.Client.Patch(ctx, object, client.RawPatch(kind, []byte(text)))).To(Succeed())
	}
	joinPlain := func(ctx context.Context, pool string) {
		group := twoByEight("single-numa-node")
		group.Pool, group.Taints = pool, []corev1.Taint{{Key: plain, Effect: corev1.TaintEffectNoSchedule}}
		join(ctx, plain, group)
	}

	It("takes routed pods and those that pin no CPUs, if no group selects it", func(ctx SpecContext) {
		joinPlain(ctx, "uncovered")
		routed := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "routed", Labels: map[string]string{v1.RoutingLabel: "enabled"}}}
		Expect(lab.Client.Create(ctx, routed)).To(Succeed())
		pod := tolerant("routed", "2")
		pod.Namespace, pod.Spec.SchedulerName = routed.Name, ""
		Eventually(func() (string, error) {
			trial := pod.DeepCopy()
			err := lab.Client.Create(ctx, trial, client.DryRunAll)
			return trial.Spec.SchedulerName, err
		}).Should(Equal(cluster.SchedulerName))
		remove(ctx, pod.run(ctx), client.GracePeriodSeconds(0))
		tolerant("web", "100m").run(ctx)

		demanding := tolerant("demanding", "100m")
		demanding.Annotations = map[string]string{wellknown.AlignmentAnnotation: "required"}
		eventually(ctx, demanding.create(ctx)).Should(waitWith("are in no NUMA node group"))
	})

	It("stays closed until it leaves its group", func(ctx SpecContext) {
		joinPlain(ctx, "telco")
		web := tolerant("web", "100m").create(ctx)
		eventually(ctx, web).Should(waitWith(noExporter))
		patch(ctx, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: plain}}, types.MergePatchType,
			`{"metadata": {"labels": {"node-role.kubernetes.io/telco": null}}}`)
		eventually(ctx, web).Should(beRunning())
	})

	It("stays closed until its group is removed", func(ctx SpecContext) {
		joinPlain(ctx, "extra")
		asking := tolerant("asking", "2").create(ctx)
		eventually(ctx, asking).Should(waitWith("are in no NUMA node group"))
		patch(ctx, lab.OperatorResource(), types.JSONPatchType, `[{"op": "add", "path": "/spec/nodeGroups/-",
			"value": {"name": "extra", "nodeSelector": {"matchLabels": {"node-role.kubernetes.io/extra": ""}}}}]`)
		removeGroup := once(func() {
			patch(context.WithoutCancel(ctx), lab.OperatorResource(), types.JSONPatchType, `[{"op": "remove", "path": "/spec/nodeGroups/2"}]`)
		})
		eventually(ctx, asking).Should(waitWith(noExporter))
		web := tolerant("web", "100m").create(ctx)
		eventually(ctx, web).Should(waitWith(noExporter))
		removeGroup()
		eventually(ctx, web).Should(beRunning())
	})
})
