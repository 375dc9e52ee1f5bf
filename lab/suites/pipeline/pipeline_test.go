// Package pipeline_test follows pods from the custom resources to the kubelet's
// verdict, and checks the lab that it runs on.
package pipeline_test

import (
	"context"
	"testing"
	"time"

	nrtv1alpha2 "github.com/k8stopologyawareschedwg/noderesourcetopology-api/pkg/apis/topology/v1alpha2"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/types"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	logf "sigs.k8s.io/controller-runtime/pkg/log"

	. "github.com/nearside-operator/nearside/internal/testcluster/helpers"
	"github.com/nearside-operator/nearside/lab/internal/cluster"
)

func TestPipeline(t *testing.T) {
	NeedsKubernetes(t)
	RegisterFailHandler(Fail)
	logf.SetLogger(GinkgoLogr)
	SetDefaultEventuallyTimeout(3 * time.Minute)
	SetDefaultEventuallyPollingInterval(100 * time.Millisecond)
	RunSpecs(t, "Pipeline")
}

const fleetFile = "testdata/fleet.yaml"

// lab and api belong to the container of specs that is running.
var (
	lab *cluster.Lab
	api client.Client
)

func startLab(ctx context.Context, options cluster.Options) {
	GinkgoHelper()
	options.Log = GinkgoWriter
	started, err := cluster.Start(ctx, options)
	Expect(err).NotTo(HaveOccurred())
	lab, api = started, client.NewNamespacedClient(started.Client, metav1.NamespaceDefault)
	DeferCleanup(func() error {
		lab = nil
		return started.Stop()
	})
}

var _ = JustAfterEach(func() {
	if lab != nil && CurrentSpecReport().Failed() {
		GinkgoWriter.Println(lab.Logs())
	}
})

// pinned is a Guaranteed pod for Nearside's scheduler.
func pinned(name string, cpus int64, changes ...func(*corev1.Pod)) *corev1.Pod {
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: name, Namespace: metav1.NamespaceDefault},
		Spec: corev1.PodSpec{SchedulerName: cluster.SchedulerName, Containers: []corev1.Container{{
			Name: "app", Image: "example.com/app",
			Resources: corev1.ResourceRequirements{Limits: corev1.ResourceList{
				corev1.ResourceCPU: *resource.NewQuantity(cpus, resource.DecimalSI), corev1.ResourceMemory: resource.MustParse("1Gi"),
			}},
		}}},
	}
	for _, change := range changes {
		change(pod)
	}
	return pod
}

func byDefaultScheduler(pod *corev1.Pod) { pod.Spec.SchedulerName = corev1.DefaultSchedulerName }

func boundTo(node string) func(*corev1.Pod) {
	return func(pod *corev1.Pod) { pod.Spec.NodeName = node }
}

func annotated(key, value string) func(*corev1.Pod) {
	return func(pod *corev1.Pod) { metav1.SetMetaDataAnnotation(&pod.ObjectMeta, key, value) }
}

func create(ctx context.Context, pod *corev1.Pod) *corev1.Pod {
	GinkgoHelper()
	Expect(api.Create(ctx, pod)).To(Succeed())
	return pod
}

// eventually polls an object, and leaves it as last read.
func eventually(ctx context.Context, object client.Object) AsyncAssertion {
	return Eventually(func() (client.Object, error) {
		return object, api.Get(ctx, client.ObjectKeyFromObject(object), object)
	})
}

func inPhase(phase corev1.PodPhase) types.GomegaMatcher { return HaveField("Status.Phase", phase) }

func failedFor(reason string) types.GomegaMatcher {
	return And(inPhase(corev1.PodFailed), HaveField("Status.Reason", reason))
}

func withCondition(matchers ...types.GomegaMatcher) types.GomegaMatcher {
	return HaveField("Status.Conditions", ContainElement(And(matchers...)))
}

func holding(condition string) types.GomegaMatcher {
	return withCondition(HaveField("Type", BeEquivalentTo(condition)), HaveField("Status", BeEquivalentTo("True")))
}

func saying(text string) types.GomegaMatcher {
	return withCondition(HaveField("Message", ContainSubstring(text)))
}

func report(node string) *nrtv1alpha2.NodeResourceTopology {
	return &nrtv1alpha2.NodeResourceTopology{ObjectMeta: metav1.ObjectMeta{Name: node}}
}

func withAttribute(name, value string) types.GomegaMatcher {
	return HaveField("Attributes", ContainElement(nrtv1alpha2.AttributeInfo{Name: name, Value: value}))
}

// withFree matches a report by what its zones have left of a resource.
func withFree(name string, amounts ...int64) types.GomegaMatcher {
	return WithTransform(func(nrt *nrtv1alpha2.NodeResourceTopology) (free []int64) {
		for _, zone := range nrt.Zones {
			for _, info := range zone.Resources {
				if info.Name == name {
					free = append(free, info.Available.Value())
				}
			}
		}
		return free
	}, Equal(amounts))
}

func listPods(ctx context.Context) ([]corev1.Pod, error) {
	var pods corev1.PodList
	err := api.List(ctx, &pods)
	return pods.Items, err
}

func deletePods(ctx context.Context) {
	GinkgoHelper()
	Expect(api.DeleteAllOf(ctx, &corev1.Pod{}, client.GracePeriodSeconds(0))).To(Succeed())
	Eventually(listPods).WithArguments(ctx).Should(BeEmpty())
}
