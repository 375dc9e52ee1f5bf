package scheduling_test

import (
	"context"
	"fmt"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/types"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nearside-operator/nearside/lab/internal/cluster"
)

// podBuilder makes a Guaranteed pod for our scheduler that can go to one node only.
type podBuilder struct{ *corev1.Pod }

func pinned(name, node string, cpus int) podBuilder {
	return podBuilder{&corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name, Labels: map[string]string{"app": name}},
		Spec: corev1.PodSpec{
			SchedulerName: cluster.SchedulerName,
			NodeSelector:  map[string]string{corev1.LabelHostname: node},
			Containers:    []corev1.Container{container("app", fmt.Sprint(cpus))},
		},
	}}
}

func container(name, cpus string) corev1.Container {
	return corev1.Container{Name: name, Image: "example.com/app", Resources: corev1.ResourceRequirements{Limits: corev1.ResourceList{
		corev1.ResourceCPU: resource.MustParse(cpus), corev1.ResourceMemory: resource.MustParse("256Mi"),
	}}}
}

func (b podBuilder) asking(name corev1.ResourceName, amount string) podBuilder {
	b.Spec.Containers[0].Resources.Limits[name] = resource.MustParse(amount)
	return b
}

func (b podBuilder) unpinned() podBuilder {
	b.Spec.Containers[0].Resources = corev1.ResourceRequirements{}
	return b
}

func (b podBuilder) withSidecar(cpus int) podBuilder {
	sidecar := container("sidecar", fmt.Sprint(cpus))
	sidecar.RestartPolicy = new(corev1.ContainerRestartPolicyAlways)
	b.Spec.InitContainers = append(b.Spec.InitContainers, sidecar)
	return b
}

func (b podBuilder) urgent() podBuilder {
	b.Spec.PriorityClassName = urgent
	return b
}

// timed sets how long the lab node runs the pod ("run-for") or takes to stop it ("stop-in").
func (b podBuilder) timed(what, duration string) podBuilder {
	metav1.SetMetaDataAnnotation(&b.ObjectMeta, "lab.nearside.dev/"+what, duration)
	return b
}

func (b podBuilder) create(ctx context.Context) *corev1.Pod {
	GinkgoHelper()
	Expect(lab.Client.Create(ctx, b.Pod)).To(Succeed())
	return b.Pod
}

func (b podBuilder) run(ctx context.Context) *corev1.Pod {
	GinkgoHelper()
	eventually(ctx, b.create(ctx)).Should(beRunning())
	return b.Pod
}

func current(ctx context.Context, pod *corev1.Pod) (*corev1.Pod, error) {
	return lab.Clientset.CoreV1().Pods(pod.Namespace).Get(ctx, pod.Name, metav1.GetOptions{})
}

// fate sums a pod up, for a readable failure: its phase and reason, or why it is not bound.
func fate(ctx context.Context, pod *corev1.Pod) (string, error) {
	now, err := current(ctx, pod)
	switch {
	case apierrors.IsNotFound(err):
		return "gone", nil
	case err != nil:
		return "", err
	case now.DeletionTimestamp != nil:
		return "terminating", nil
	case now.Spec.NodeName == "":
		return "unbound: " + whyWaiting(now), nil
	}
	return strings.TrimSpace(string(now.Status.Phase) + " " + now.Status.Reason), nil
}

func whyWaiting(pod *corev1.Pod) string {
	for _, condition := range pod.Status.Conditions {
		if condition.Type == corev1.PodScheduled {
			return condition.Message
		}
	}
	return ""
}

func eventually(ctx context.Context, pod *corev1.Pod) types.AsyncAssertion {
	return Eventually(func() (string, error) { return fate(ctx, pod) })
}

func consistently(ctx context.Context, pod *corev1.Pod) types.AsyncAssertion {
	return Consistently(func() (string, error) { return fate(ctx, pod) })
}

func beRunning() types.GomegaMatcher { return Equal("Running") }

func beGone() types.GomegaMatcher { return Equal("gone") }

func waitWith(text string) types.GomegaMatcher {
	return And(HavePrefix("unbound: "), ContainSubstring(text))
}

func events(ctx context.Context, pod *corev1.Pod) (messages []string, err error) {
	var list corev1.EventList
	err = lab.Client.List(ctx, &list, client.InNamespace(pod.Namespace), client.MatchingFields{"involvedObject.uid": string(pod.UID)})
	for _, event := range list.Items {
		messages = append(messages, event.Message)
	}
	return messages, err
}

func expectEvent(ctx context.Context, pod *corev1.Pod, text string) {
	GinkgoHelper()
	Eventually(func() ([]string, error) { return events(ctx, pod) }).Should(ContainElement(ContainSubstring(text)))
}

func remove(ctx context.Context, object client.Object, options ...client.DeleteOption) {
	GinkgoHelper()
	Expect(lab.Client.Delete(ctx, object, options...)).To(Succeed())
}

// zonesOf asks the node's kubelet where it put the pod's app container.
func zonesOf(node string, pod *corev1.Pod) []int {
	return lab.Node(node).Kubelet.Placement(pod.UID)["app"].Zones
}
