package dra_test

import (
	"context"
	"fmt"
	"slices"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nearside-operator/nearside/internal/machine"
	"github.com/nearside-operator/nearside/internal/module/tokens"
	"github.com/nearside-operator/nearside/internal/numa"
	"github.com/nearside-operator/nearside/internal/podinfo"
	. "github.com/nearside-operator/nearside/internal/testcluster/helpers"
	"github.com/nearside-operator/nearside/internal/wellknown"
	"github.com/nearside-operator/nearside/lab/internal/cluster"
)

const (
	gpuClass = machine.NVIDIADriver
	nicClass = machine.NetDriver
)

// shape is what a pod asks for. With no CPUs, it is in the shared pool.
type shape struct{ cpus, gpus, nics int }

func (s shape) template() string { return fmt.Sprintf("%d-gpus-%d-nics", s.gpus, s.nics) }

func (s shape) claim() resourcev1.ResourceClaimSpec {
	var spec resourcev1.ResourceClaimSpec
	request := func(name, class string, count int) {
		if count > 0 {
			spec.Devices.Requests = append(spec.Devices.Requests,
				resourcev1.DeviceRequest{Name: name, Exactly: &resourcev1.ExactDeviceRequest{DeviceClassName: class, Count: int64(count)}})
		}
	}
	request("gpus", gpuClass, s.gpus)
	request("nics", nicClass, s.nics)
	return spec
}

func createTemplates(ctx context.Context) {
	GinkgoHelper()
	for _, s := range []shape{{gpus: 1}, {gpus: 2}, {gpus: 8}, {gpus: 1, nics: 1}, {gpus: 2, nics: 1}} {
		Expect(lab.Client.Create(ctx, &resourcev1.ResourceClaimTemplate{
			ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: s.template()}, Spec: resourcev1.ResourceClaimTemplateSpec{Spec: s.claim()},
		})).To(Succeed())
	}
}

// newPod is for Nearside's scheduler, and has its devices from a template.
func newPod(s shape) *corev1.Pod {
	app := corev1.Container{Name: "app", Image: "app"}
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, GenerateName: fmt.Sprintf("%d-cpus-%s-", s.cpus, s.template())},
		Spec:       corev1.PodSpec{SchedulerName: cluster.SchedulerName, NodeSelector: map[string]string{"churn": "true"}},
	}
	if s.cpus > 0 {
		app.Resources.Limits = corev1.ResourceList{"cpu": *resource.NewQuantity(int64(s.cpus), resource.DecimalSI), "memory": resource.MustParse("1Gi")}
	}
	if s.gpus > 0 {
		app.Resources.Claims = []corev1.ResourceClaim{{Name: "devices"}}
		pod.Spec.ResourceClaims = []corev1.PodResourceClaim{{Name: "devices", ResourceClaimTemplateName: new(s.template())}}
	}
	pod.Spec.Containers = []corev1.Container{app}
	return pod
}

// trainer has 4 CPUs and a GPU on the large node.
func trainer() *corev1.Pod { return on(large, newPod(shape{cpus: 4, gpus: 1})) }

func on(node string, pod *corev1.Pod) *corev1.Pod {
	pod.Spec.NodeSelector = map[string]string{corev1.LabelHostname: node}
	return pod
}

func byStock(pod *corev1.Pod) *corev1.Pod {
	pod.Spec.SchedulerName = corev1.DefaultSchedulerName
	return pod
}

func optedOut(pod *corev1.Pod) *corev1.Pod {
	metav1.SetMetaDataLabel(&pod.ObjectMeta, tokens.OptOutLabel, tokens.OptOut)
	return pod
}

func inGangOfEight(pod *corev1.Pod) *corev1.Pod {
	pod.Labels = map[string]string{"pod-group.scheduling.sigs.k8s.io/name": "job", "pod-group.scheduling.sigs.k8s.io/min-available": "8"}
	return pod
}

func requiring(pod *corev1.Pod) *corev1.Pod {
	metav1.SetMetaDataAnnotation(&pod.ObjectMeta, wellknown.AlignmentAnnotation, string(numa.AlignmentRequired))
	return pod
}

// newClaim creates a claim for one of the GPUs that the expressions select.
func newClaim(ctx context.Context, expressions ...string) string {
	GinkgoHelper()
	claim := &resourcev1.ResourceClaim{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, GenerateName: "gpu-"}, Spec: shape{gpus: 1}.claim()}
	for _, expression := range expressions {
		request := claim.Spec.Devices.Requests[0].Exactly
		request.Selectors = append(request.Selectors, resourcev1.DeviceSelector{CEL: &resourcev1.CELDeviceSelector{Expression: expression}})
	}
	Expect(lab.Client.Create(ctx, claim)).To(Succeed())
	return claim.Name
}

func withClaim(name string, pod *corev1.Pod) *corev1.Pod {
	pod.Spec.ResourceClaims = []corev1.PodResourceClaim{{Name: "devices", ResourceClaimName: &name}}
	return pod
}

func create(ctx context.Context, pod *corev1.Pod) *corev1.Pod {
	GinkgoHelper()
	Expect(lab.Client.Create(ctx, pod)).To(Succeed())
	return pod
}

// burst creates pods without waiting for any.
func burst(ctx context.Context, count int, build func() *corev1.Pod) []*corev1.Pod {
	GinkgoHelper()
	pods := make([]*corev1.Pod, count)
	for i := range pods {
		pods[i] = create(ctx, build())
	}
	return pods
}

func current(ctx context.Context, pod *corev1.Pod) (*corev1.Pod, error) {
	var fresh corev1.Pod
	return &fresh, lab.Client.Get(ctx, client.ObjectKeyFromObject(pod), &fresh)
}

// run waits until the pods run, and brings them up to date.
func run(ctx context.Context, pods ...*corev1.Pod) []*corev1.Pod {
	GinkgoHelper()
	for _, pod := range pods {
		Eventually(ctx, current).WithArguments(pod).Should(HaveField("Status.Phase", Not(Equal(corev1.PodPending))), pod.Name)
		*pod = *Must(current(ctx, pod))
		Expect(pod.Status.Phase).To(Equal(corev1.PodRunning), "%s: %s", pod.Name, pod.Status.Message)
	}
	return pods
}

func misaligned(ctx context.Context, pods ...*corev1.Pod) []*corev1.Pod {
	GinkgoHelper()
	return slices.DeleteFunc(slices.Clone(run(ctx, pods...)), func(pod *corev1.Pod) bool { return Must(lab.ZonesOf(ctx, pod)).Aligned() })
}

func remove(ctx context.Context, pods ...*corev1.Pod) {
	GinkgoHelper()
	for _, pod := range pods {
		Expect(lab.Client.Delete(ctx, pod)).To(Succeed())
	}
}

func waits(pod *corev1.Pod) bool {
	return pod.Spec.NodeName == "" && podinfo.Condition(pod, corev1.PodScheduled).Reason == corev1.PodReasonUnschedulable
}

func listPods(ctx context.Context, namespace string, options ...client.ListOption) []corev1.Pod {
	GinkgoHelper()
	var pods corev1.PodList
	Expect(lab.Client.List(ctx, &pods, append(options, client.InNamespace(namespace))...)).To(Succeed())
	return pods.Items
}

func listClaims(ctx context.Context) ([]resourcev1.ResourceClaim, error) {
	var claims resourcev1.ResourceClaimList
	err := lab.Client.List(ctx, &claims, client.InNamespace(namespace))
	return claims.Items, err
}
