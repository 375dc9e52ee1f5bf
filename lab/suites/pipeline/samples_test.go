package pipeline_test

import (
	"context"
	"path/filepath"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	nearsidev1 "github.com/nearside-operator/nearside/api/nodetopology/v1"
	"github.com/nearside-operator/nearside/internal/operator/platform"
	"github.com/nearside-operator/nearside/internal/wellknown"
	"github.com/nearside-operator/nearside/lab/internal/assets"
	"github.com/nearside-operator/nearside/lab/internal/cluster"
	"github.com/nearside-operator/nearside/lab/internal/fleet"
)

// tuned is a group like that of fleetFile, in the pool of workers.
func tuned(name string, count int) fleet.Group {
	GinkgoHelper()
	groups, err := fleet.Load(fleetFile)
	Expect(err).NotTo(HaveOccurred())
	group := groups[0]
	group.Name, group.Count, group.Pool = name, count, ""
	return group
}

func inCheckout(path string) string {
	GinkgoHelper()
	root, err := assets.Checkout()
	Expect(err).NotTo(HaveOccurred())
	return filepath.Join(root, path)
}

func operator() *nearsidev1.NUMAResourcesOperator {
	return &nearsidev1.NUMAResourcesOperator{ObjectMeta: metav1.ObjectMeta{Name: nearsidev1.OperatorObjectName}}
}

// applySamples applies them unedited, and waits until every node of the fleet is reported exactly.
func applySamples(ctx context.Context, names ...string) {
	GinkgoHelper()
	for _, name := range names {
		Expect(lab.ApplyFiles(ctx, inCheckout("config/samples/"+name))).To(Succeed())
	}
	Expect(lab.AwaitReports(ctx)).To(Succeed())
	eventually(ctx, operator()).Should(And(holding("Available"), holding("NodesCovered"), holding("PredictionExact")))
	Expect(lab.AwaitScheduler(ctx)).To(Succeed())
}

func expectZonesToBeRespected(ctx context.Context, changes ...func(*corev1.Pod)) {
	GinkgoHelper()
	eventually(ctx, create(ctx, pinned("too-wide", 9, changes...))).Should(saying("app needs 9 CPUs in one zone"))
	eventually(ctx, create(ctx, pinned("fits", 8, changes...))).Should(inPhase(corev1.PodRunning))
}

// exporters maps each node to the UID of its Ready exporter.
func exporters(ctx context.Context) (map[string]types.UID, error) {
	var pods corev1.PodList
	err := lab.Client.List(ctx, &pods, client.InNamespace(cluster.Namespace), client.MatchingLabels{wellknown.ExporterLabel: wellknown.Exporter})
	ready := map[string]types.UID{}
	for _, pod := range pods.Items {
		if isReady, _ := holding("Ready").Match(&pod); isReady && pod.DeletionTimestamp == nil {
			ready[pod.Spec.NodeName] = pod.UID
		}
	}
	return ready, err
}

var _ = Describe("the sample, where critical pods need a quota as on GKE", Ordered, func() {
	BeforeAll(func(ctx SpecContext) {
		gpu := tuned("gpu", 3)
		gpu.Taints = []corev1.Taint{{Key: "nvidia.com/gpu", Effect: corev1.TaintEffectNoSchedule}}
		rule := inCheckout("lab/suites/pipeline/testdata/gke-admission.yaml")
		startLab(ctx, cluster.Options{Fleet: fleet.Fleet{gpu}, Bare: true, APIServerFlags: []string{"--admission-control-config-file=" + rule}})
	})

	It("runs, and covers tainted nodes", func(ctx SpecContext) {
		critical := pinned("critical", 1, func(pod *corev1.Pod) { pod.Spec.PriorityClassName = "system-node-critical" })
		Expect(api.Create(ctx, critical)).To(MatchError(ContainSubstring("insufficient quota to match these scopes")))

		applySamples(ctx, "kubernetes.yaml")
		eventually(ctx, operator()).Should(holding("KubeletAligned"))
		expectZonesToBeRespected(ctx, func(pod *corev1.Pod) {
			pod.Spec.Tolerations = []corev1.Toleration{{Key: "nvidia.com/gpu", Operator: corev1.TolerationOpExists}}
		})
	})

	It("rolls the exporters, one of four at a time, when the group gets another DaemonSet", func(ctx SpecContext) {
		Eventually(exporters).WithArguments(ctx).Should(HaveLen(4))
		Expect(api.Patch(ctx, operator(), mergePatch(
			`{"spec":{"nodeGroups":[{"nodeSelector":{},"config":{"tolerations":[{"operator":"Exists"}]}}]}}`))).To(Succeed())
		Eventually(func() ([]appsv1.DaemonSet, error) {
			Expect(exporters(ctx)).To(Or(HaveLen(3), HaveLen(4)))
			var list appsv1.DaemonSetList
			err := lab.Client.List(ctx, &list)
			return list.Items, err
		}).Should(ConsistOf(And(HaveField("Name", "numaresourcesoperator-all-nodes"), HaveField("Status.NumberReady", int32(4)))))
	})
})

var _ = DescribeTable("the sample, on OpenShift whose masters are its workers",
	func(ctx SpecContext, nodes int) {
		startLab(ctx, cluster.Options{Fleet: fleet.Fleet{tuned("node", nodes)}, Platform: platform.OpenShift, Compact: true, Bare: true})
		applySamples(ctx, "nodetopology_v1_numaresourcesoperator.yaml", "nodetopology_v1_numaresourcesscheduler.yaml")
		expectZonesToBeRespected(ctx)

		By("keeping the exporters when worker, which has no machine, is given the custom SELinux policy")
		before, err := exporters(ctx)
		Expect(before, err).To(HaveLen(nodes))
		edited := operator()
		Expect(api.Get(ctx, client.ObjectKeyFromObject(edited), edited)).To(Succeed())
		patch := client.MergeFrom(edited.DeepCopy())
		edited.Spec.NodeGroups[0].Annotations = map[string]string{nearsidev1.CustomSELinuxPolicy.Key: nearsidev1.CustomSELinuxPolicy.Value}
		Expect(api.Patch(ctx, edited, patch)).To(Succeed())
		eventually(ctx, operator()).Should(And(holding("Degraded"), saying("add a group with poolName master")))
		Consistently(exporters, "1s").WithArguments(ctx).Should(Equal(before))
	},
	Entry("is exact on a single node", 1),
	Entry("is exact on a compact cluster", 3),
)
