package schedulersetup_test

import (
	"context"
	"errors"
	"maps"
	"slices"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/kubelet/config/v1beta1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/nearside-operator/nearside/api/nodetopology/v1"
	"github.com/nearside-operator/nearside/internal/machine"
	"github.com/nearside-operator/nearside/lab/internal/cluster"
	"github.com/nearside-operator/nearside/lab/internal/cluster/clustertest"
	"github.com/nearside-operator/nearside/lab/internal/fleet"
	"github.com/nearside-operator/nearside/lab/internal/node"
)

// brokenImage stands in for a scheduler image that exits as it starts.
type brokenImage struct{}

func (brokenImage) Plays(c *corev1.Container) bool { return c.Image == "example.com/broken" }

func (brokenImage) Run(context.Context, node.Task) error {
	return errors.New("cannot read its configuration")
}

// deployment has Guaranteed pods for our scheduler, or BestEffort ones if cpus is empty.
func deployment(name string, replicas int32, cpus string) *appsv1.Deployment {
	labels, app := map[string]string{"app": name}, corev1.Container{Name: "app", Image: "example.com/app"}
	if cpus != "" {
		app.Resources.Limits = corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(cpus), corev1.ResourceMemory: resource.MustParse("256Mi")}
	}
	return &appsv1.Deployment{
		ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: name},
		Spec: appsv1.DeploymentSpec{
			Replicas: &replicas, Selector: &metav1.LabelSelector{MatchLabels: labels},
			Template: corev1.PodTemplateSpec{
				ObjectMeta: metav1.ObjectMeta{Labels: labels},
				Spec:       corev1.PodSpec{SchedulerName: cluster.SchedulerName, Containers: []corev1.Container{app}},
			},
		},
	}
}

var _ = Describe("A scheduler that is installed first", Ordered, func() {
	var lab *cluster.Lab
	podsOf := func(ctx context.Context, d *appsv1.Deployment) ([]corev1.Pod, error) {
		var pods corev1.PodList
		err := lab.Client.List(ctx, &pods, client.InNamespace(d.Namespace), client.MatchingLabels(d.Spec.Selector.MatchLabels))
		return pods.Items, err
	}
	// finish waits for all replicas to run, deletes them, and returns how many each node had.
	finish := func(ctx context.Context, d *appsv1.Deployment) []int {
		GinkgoHelper()
		Eventually(podsOf).WithArguments(ctx, d).Should(And(HaveLen(int(*d.Spec.Replicas)), HaveEach(HaveField("Status.Phase", corev1.PodRunning))))
		pods, err := podsOf(ctx, d)
		Expect(err).NotTo(HaveOccurred())
		counts := map[string]int{}
		for _, pod := range pods {
			counts[pod.Spec.NodeName]++
		}
		Expect(lab.Client.Delete(ctx, d)).To(Succeed())
		Eventually(podsOf).WithArguments(ctx, d).Should(BeEmpty())
		return slices.Collect(maps.Values(counts))
	}
	run := func(ctx context.Context, d *appsv1.Deployment) []int {
		GinkgoHelper()
		Expect(lab.Client.Create(ctx, d)).To(Succeed())
		return finish(ctx, d)
	}
	condition := func(ctx context.Context, kind string) (*metav1.Condition, error) {
		scheduler := cluster.SchedulerResource()
		err := lab.Client.Get(ctx, client.ObjectKeyFromObject(scheduler), scheduler)
		return meta.FindStatusCondition(scheduler.Status.Conditions, kind), err
	}

	BeforeAll(func(ctx SpecContext) {
		var err error
		lab, err = cluster.Start(ctx, cluster.Options{Bare: true, Log: GinkgoWriter, Fleet: fleet.Fleet{{
			Name: "node", Count: 3, Zones: 2, CoresPerZone: machine.Each(17), MemoryPerZone: machine.Each(resource.MustParse("16Gi")),
			Kubelet: v1beta1.KubeletConfiguration{TopologyManagerPolicy: "single-numa-node", CPUManagerPolicy: "static", ReservedSystemCPUs: "0,17"},
		}}})
		Expect(err).NotTo(HaveOccurred())
		DeferCleanup(lab.Stop)
		scheduler := cluster.SchedulerResource()
		scheduler.Spec.ScoringStrategy = &v1.ScoringStrategy{Type: v1.MostAllocated}
		Expect(lab.Client.Create(ctx, scheduler)).To(Succeed())
		Expect(lab.AwaitScheduler(ctx)).To(Succeed())
	})
	JustAfterEach(func() {
		if CurrentSpecReport().Failed() && lab != nil {
			GinkgoWriter.Println(lab.Logs())
		}
	})

	It("runs ordinary pods, and says what is missing", func(ctx SpecContext) {
		run(ctx, deployment("best-effort", 1, ""))
		run(ctx, deployment("fractional", 1, "100m"))
		Expect(condition(ctx, v1.ConditionReportsAvailable)).To(HaveField("Reason", v1.ReasonNoOperator))
	})

	It("picks up reports when they come", func(ctx SpecContext) {
		pinned := deployment("pinned", 1, "2")
		Expect(lab.Client.Create(ctx, pinned)).To(Succeed())
		Eventually(podsOf).WithArguments(ctx, pinned).Should(ConsistOf(
			HaveField("Status.Conditions", ContainElement(HaveField("Message", ContainSubstring("are in no NUMA node group"))))))
		Expect(lab.Client.Create(ctx, lab.OperatorResource())).To(Succeed())
		finish(ctx, pinned)
		Expect(lab.AwaitOperator(ctx)).To(Succeed())
		Expect(lab.AwaitReports(ctx)).To(Succeed())
		Expect(condition(ctx, v1.ConditionReportsAvailable)).To(HaveField("Status", metav1.ConditionTrue))
	})

	It("packs a Deployment as it would bare pods", func(ctx SpecContext) {
		Expect(run(ctx, deployment("packed", 6, "2"))).To(ConsistOf(6))
	})

	It("still follows the spread that a user wrote", func(ctx SpecContext) {
		spread := deployment("spread", 6, "2")
		spread.Spec.Template.Spec.TopologySpreadConstraints = []corev1.TopologySpreadConstraint{{
			MaxSkew: 1, TopologyKey: corev1.LabelHostname, WhenUnsatisfiable: corev1.ScheduleAnyway, LabelSelector: spread.Spec.Selector,
		}}
		Expect(run(ctx, spread)).To(ConsistOf(2, 2, 2))
	})

	It("outlives an edit that crashes, even if it restarts, and shows the crash", func(ctx SpecContext) {
		for _, n := range lab.Nodes() {
			n.SetStandIn(brokenImage{})
		}
		edit := client.RawPatch(types.MergePatchType, []byte(`{"spec": {"imageSpec": "example.com/broken"}}`))
		Expect(lab.Client.Patch(ctx, cluster.SchedulerResource(), edit)).To(Succeed())
		Eventually(condition).WithArguments(ctx, v1.ConditionDegraded).Should(
			HaveField("Message", ContainSubstring(`keeps exiting with status 1: "cannot read its configuration"`)))

		By("replacing the old pod, as a drain would")
		pods := clustertest.SchedulerPods(ctx, lab)
		Expect(pods).To(HaveLen(2))
		for _, pod := range pods {
			Expect(lab.Client.Delete(ctx, &pod)).To(Succeed())
		}
		for _, pod := range pods {
			Eventually(lab.Client.Get).WithArguments(ctx, client.ObjectKeyFromObject(&pod), &pod).Should(MatchError(ContainSubstring("not found")))
		}
		run(ctx, deployment("afterwards", 1, "2"))
	})
})
