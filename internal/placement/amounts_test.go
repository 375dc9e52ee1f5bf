package placement_test

import (
	"fmt"
	"math/rand/v2"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	resourcehelper "k8s.io/component-helpers/resource"

	"github.com/nearside-operator/nearside/internal/placement"
	"github.com/nearside-operator/nearside/internal/podinfo"
)

// resizing makes pods that may be in the middle of a resize, of their containers or as a whole.
type resizing struct{ *rand.Rand }

func (r resizing) sometimes() bool { return r.IntN(4) == 0 }

// oddAmounts include some that are rounded up, and some that are capped alone or as a sum.
var oddAmounts = []string{"0", "1", "3", "1.5Gi", "400m", "100u", "3Pi", "3T", "9Ei"}

func (r resizing) amounts() corev1.ResourceList {
	list := corev1.ResourceList{corev1.ResourceCPU: *resource.NewQuantity(r.Int64N(4), resource.DecimalSI)}
	if r.sometimes() {
		list[corev1.ResourceMemory] = resource.MustParse(oddAmounts[r.IntN(len(oddAmounts))])
	}
	if r.IntN(16) == 0 {
		list[corev1.ResourceCPU] = resource.MustParse(oddAmounts[r.IntN(len(oddAmounts))])
	}
	return list
}

func (r resizing) orOther(same corev1.ResourceList) corev1.ResourceList {
	if r.sometimes() {
		return []corev1.ResourceList{nil, r.amounts()}[r.IntN(2)]
	}
	return same
}

func (r resizing) containers(prefix string, count int) (specs []corev1.Container, statuses []corev1.ContainerStatus) {
	for i := range count {
		c := corev1.Container{Name: fmt.Sprint(prefix, i), Resources: corev1.ResourceRequirements{Requests: r.amounts()}}
		if prefix == "init" && r.sometimes() {
			c.RestartPolicy = new(corev1.ContainerRestartPolicyAlways)
		}
		actual := &corev1.ResourceRequirements{Requests: r.orOther(c.Resources.Requests)}
		specs = append(specs, c)
		statuses = append(statuses, corev1.ContainerStatus{Name: c.Name, AllocatedResources: r.orOther(c.Resources.Requests), Resources: actual})
	}
	return specs, statuses
}

func (r resizing) pod() *corev1.Pod {
	pod := &corev1.Pod{}
	pod.Spec.Containers, pod.Status.ContainerStatuses = r.containers("app", 1+r.IntN(2))
	pod.Spec.InitContainers, pod.Status.InitContainerStatuses = r.containers("init", r.IntN(3))
	pod.Spec.Overhead = r.orOther(nil)
	if r.sometimes() {
		pod.Spec.Resources = &corev1.ResourceRequirements{Requests: r.amounts()}
	}
	if r.sometimes() {
		total := resourcehelper.PodRequests(pod.DeepCopy(), resourcehelper.PodResourcesOptions{})
		pod.Status.AllocatedResources, pod.Status.Resources = r.orOther(total), &corev1.ResourceRequirements{Requests: r.orOther(total)}
	}
	if r.sometimes() {
		pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodResizePending, Reason: corev1.PodReasonInfeasible}}
	}
	return pod
}

var _ = It("charges a pod what the scheduler does, at any point of a resize", func() {
	random := resizing{rand.New(rand.NewPCG(uint64(GinkgoRandomSeed()), 0))}
	asScheduler := resourcehelper.PodResourcesOptions{UseStatusResources: true, InPlacePodLevelResourcesVerticalScalingEnabled: true}
	for range 20_000 {
		pod, want := random.pod(), placement.Amounts{corev1.ResourcePods: 1}
		for name, quantity := range resourcehelper.PodRequests(pod.DeepCopy(), asScheduler) {
			want[name] = placement.AmountOf(name, quantity)
		}
		Expect(placement.RequestsOf(pod)).To(Equal(want), "%v", pod)
	}
})

var _ = It("charges a manifest's pod its overhead once, however often it is asked", func() {
	memory := func(amount string) corev1.ResourceList {
		return corev1.ResourceList{corev1.ResourceMemory: resource.MustParse(amount)}
	}
	pod := &corev1.Pod{Spec: corev1.PodSpec{Resources: &corev1.ResourceRequirements{Limits: memory("1.5Gi")}}}
	podinfo.Default(pod, nil, &nodev1.RuntimeClass{Overhead: &nodev1.Overhead{PodFixed: memory("512Mi")}})
	for range 3 {
		Expect(placement.RequestsOf(pod)).To(HaveKeyWithValue(corev1.ResourceMemory, int64(2<<30)))
	}
})
