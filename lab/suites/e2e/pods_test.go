package e2e_test

import (
	"context"
	"fmt"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/nearside-operator/nearside/api/nodetopology/v1"
	. "github.com/nearside-operator/nearside/internal/testcluster/helpers"
)

// Each workload prints the CPUs and memory zones that the kernel has confined it to.
const workloadScript = `trap exit TERM; grep _allowed_list /proc/self/status; sleep 86400 & wait`

// newPod has a container for each list of limits, such as "cpu=2 memory=1Gi".
// A list that begins with init or sidecar makes that kind of container.
func newPod(name string, containers ...string) *corev1.Pod {
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: workloads, Name: name},
		Spec:       corev1.PodSpec{NodeName: nodeName, AutomountServiceAccountToken: new(false), DNSPolicy: corev1.DNSDefault},
	}
	for i, text := range containers {
		container := corev1.Container{
			Name: fmt.Sprint("c", i), Image: helperImage("busybox"), Command: []string{"sh", "-c", workloadScript},
			Resources: corev1.ResourceRequirements{Limits: limits(text)},
		}
		switch {
		case strings.HasPrefix(text, "init "):
			container.Command = []string{"true"}
			pod.Spec.InitContainers = append(pod.Spec.InitContainers, container)
		case strings.HasPrefix(text, "sidecar "):
			container.RestartPolicy = new(corev1.ContainerRestartPolicyAlways)
			pod.Spec.InitContainers = append(pod.Spec.InitContainers, container)
		default:
			pod.Spec.Containers = append(pod.Spec.Containers, container)
		}
	}
	return pod
}

func limits(text string) corev1.ResourceList {
	list := corev1.ResourceList{}
	for word := range strings.FieldsSeq(text) {
		if name, amount, ok := strings.Cut(word, "="); ok {
			list[corev1.ResourceName(strings.Replace(name, "devices", testDevice, 1))] = resource.MustParse(amount)
		}
	}
	return list
}

// scheduledBy leaves the pod to a scheduler, with the node under test as its only choice.
func scheduledBy(scheduler string, pod *corev1.Pod) *corev1.Pod {
	pod.Spec.NodeName, pod.Spec.SchedulerName = "", scheduler
	pod.Spec.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{
		RequiredDuringSchedulingIgnoredDuringExecution: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{
			MatchFields: []corev1.NodeSelectorRequirement{{Key: metav1.ObjectNameField, Operator: corev1.NodeSelectorOpIn, Values: []string{nodeName}}},
		}}},
	}}
	return pod
}

func byNearside(pod *corev1.Pod) *corev1.Pod { return scheduledBy(v1.DefaultSchedulerName, pod) }

func create(ctx context.Context, pod *corev1.Pod) *corev1.Pod {
	GinkgoHelper()
	Expect(cluster.Create(ctx, pod)).To(Succeed())
	return pod
}

// outcome waits until the kubelet has started or failed the pod.
func outcome(ctx context.Context, pod *corev1.Pod) *corev1.Pod {
	GinkgoHelper()
	Eventually(ctx, current(ctx, pod)).Should(HaveField("Status.Phase", BeElementOf(corev1.PodRunning, corev1.PodFailed)), "pod %s", pod.Name)
	return Must(current(ctx, pod)())
}

func start(ctx context.Context, pod *corev1.Pod) *corev1.Pod {
	GinkgoHelper()
	return expectToRun(ctx, create(ctx, pod))
}

func expectToRun(ctx context.Context, pod *corev1.Pod) *corev1.Pod {
	GinkgoHelper()
	pod = outcome(ctx, pod)
	Expect(pod.Status.Phase).To(Equal(corev1.PodRunning), "pod %s: %s", pod.Name, pod.Status.Message)
	return pod
}

// expectUndisturbed checks that a pod still runs the very containers that it did.
func expectUndisturbed(ctx context.Context, before *corev1.Pod) {
	GinkgoHelper()
	now := Must(current(ctx, before)())
	Expect(now.UID).To(Equal(before.UID))
	for i, status := range now.Status.ContainerStatuses {
		Expect(status.ContainerID).To(Equal(before.Status.ContainerStatuses[i].ContainerID))
		Expect(status.State.Running).NotTo(BeNil())
	}
}

func podsIn(ctx context.Context, namespace string, labels client.MatchingLabels) ([]corev1.Pod, error) {
	list := &corev1.PodList{}
	err := cluster.List(ctx, list, client.InNamespace(namespace), labels)
	return list.Items, err
}

func removeWorkloads(ctx context.Context) {
	GinkgoHelper()
	var pods []client.Object
	for _, pod := range Must(podsIn(ctx, workloads, nil)) {
		if pod.Name != probePod {
			pods = append(pods, &pod)
		}
	}
	remove(ctx, pods...)
}

func containerID(pod *corev1.Pod, name string) string {
	GinkgoHelper()
	var status corev1.ContainerStatus
	Expect(pod.Status.ContainerStatuses).To(ContainElement(HaveField("Name", name), &status))
	_, id, _ := strings.Cut(status.ContainerID, "://")
	Expect(id).NotTo(BeEmpty())
	return id
}
