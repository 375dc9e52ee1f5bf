package autoscaling_test

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nearside-operator/nearside/internal/ledger"
	"github.com/nearside-operator/nearside/internal/podinfo"
	. "github.com/nearside-operator/nearside/internal/testcluster/helpers"
	"github.com/nearside-operator/nearside/internal/wellknown"
	"github.com/nearside-operator/nearside/lab/internal/cluster"
)

// kubectl runs a command line, and returns what it printed.
func kubectl(ctx context.Context, input, line string) string {
	GinkgoHelper()
	out, err := Must(lab.Command(ctx, lab.Kubeconfig, input, "kubectl "+line)).CombinedOutput()
	Expect(err).NotTo(HaveOccurred(), string(out))
	return string(out)
}

// deploy creates a Deployment of pods with pinned CPUs.
func deploy(ctx context.Context, name string, replicas int32, cpus int64, edits ...func(*corev1.PodTemplateSpec)) {
	GinkgoHelper()
	limits := corev1.ResourceList{corev1.ResourceCPU: *resource.NewQuantity(cpus, resource.DecimalSI), corev1.ResourceMemory: resource.MustParse("1Gi")}
	template := corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{"app": name}}, Spec: corev1.PodSpec{
		SchedulerName: cluster.SchedulerName, TerminationGracePeriodSeconds: new(int64(1)),
		Containers: []corev1.Container{{Name: "worker", Image: "worker", Resources: corev1.ResourceRequirements{Limits: limits}}},
	}}
	for _, edit := range edits {
		edit(&template)
	}
	Expect(lab.Client.Create(ctx, &appsv1.Deployment{
		ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: name},
		Spec:       appsv1.DeploymentSpec{Replicas: &replicas, Selector: &metav1.LabelSelector{MatchLabels: map[string]string{"app": name}}, Template: template},
	})).To(Succeed())
}

func gangOf(members int) func(*corev1.PodTemplateSpec) {
	return func(t *corev1.PodTemplateSpec) {
		t.Labels["pod-group.scheduling.sigs.k8s.io/name"] = t.Labels["app"]
		t.Labels["pod-group.scheduling.sigs.k8s.io/min-available"] = fmt.Sprint(members)
	}
}

func notOn(instanceType string) func(*corev1.PodTemplateSpec) {
	other := corev1.NodeSelectorRequirement{Key: corev1.LabelInstanceTypeStable, Operator: corev1.NodeSelectorOpNotIn, Values: []string{instanceType}}
	return func(t *corev1.PodTemplateSpec) {
		t.Spec.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: &corev1.NodeSelector{
			NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchExpressions: []corev1.NodeSelectorRequirement{other}}},
		}}}
	}
}

// fragment leaves 3 free CPUs in each zone of the first node.
func fragment(ctx context.Context) {
	GinkgoHelper()
	deploy(ctx, "resident", 2, 5)
	expectRunning(ctx, "resident", 2)
}

func pods(ctx context.Context, options ...client.ListOption) []corev1.Pod {
	GinkgoHelper()
	var list corev1.PodList
	Expect(lab.Client.List(ctx, &list, options...)).To(Succeed())
	return list.Items
}

func podsOf(ctx context.Context, app string) []corev1.Pod {
	return pods(ctx, client.MatchingLabels{"app": app})
}

func placeholders(ctx context.Context) []corev1.Pod {
	return pods(ctx, client.HasLabels{wellknown.PlaceholderLabel})
}

// states has the phase of each pod of a Deployment, or the reason why the scheduler leaves it waiting.
func states(ctx context.Context, app string) []string {
	var all []string
	for _, pod := range podsOf(ctx, app) {
		all = append(all, cmp.Or(podinfo.Condition(&pod, corev1.PodScheduled).Message, string(pod.Status.Phase)))
	}
	return all
}

func expectRunning(ctx context.Context, app string, count int) {
	GinkgoHelper()
	Eventually(states).WithArguments(ctx, app).Should(Equal(slices.Repeat([]string{"Running"}, count)), app)
}

// expectWaiting returns the one pod of a Deployment, once the scheduler has found no zone for it.
func expectWaiting(ctx context.Context, app string) corev1.Pod {
	GinkgoHelper()
	Eventually(states).WithArguments(ctx, app).Should(ConsistOf(ContainSubstring("zone")), app)
	return podsOf(ctx, app)[0]
}

func nodes(ctx context.Context) []corev1.Node {
	GinkgoHelper()
	var list corev1.NodeList
	Expect(lab.Client.List(ctx, &list)).To(Succeed())
	return list.Items
}

// bought names the nodes that the autoscaler owns now.
func bought(ctx context.Context) []string {
	var names []string
	for _, node := range nodes(ctx) {
		if node.Spec.ProviderID != "" {
			names = append(names, node.Name)
		}
	}
	return names
}

// orders returns a function that lists the types of all the nodes bought from now on.
func orders() func() []string {
	before := len(cloud.Ordered())
	return func() []string { return cloud.Ordered()[before:] }
}

// events has a line for each event of an object: its reason and its message.
func events(ctx context.Context, name string) string {
	GinkgoHelper()
	var list corev1.EventList
	Expect(lab.Client.List(ctx, &list, client.MatchingFields{"involvedObject.name": name})).To(Succeed())
	var lines strings.Builder
	for _, event := range list.Items {
		fmt.Fprintf(&lines, "%s: %s\n", event.Reason, event.Message)
	}
	return lines.String()
}

// reset leaves the first node alone and empty. It also fails a spec in which a kubelet has refused a pod.
func reset(ctx context.Context) {
	GinkgoHelper()
	Expect(slices.DeleteFunc(pods(ctx), func(pod corev1.Pod) bool { return ledger.RefusalReason(&pod) == "" })).To(BeEmpty())
	kubectl(ctx, "", "delete deployments --all --wait=false")
	Eventually(pods).WithArguments(ctx, client.InNamespace(metav1.NamespaceDefault)).Should(BeEmpty())
	Eventually(placeholders).WithArguments(ctx).Should(BeEmpty())
	// That is quicker than to wait for the autoscaler.
	for _, name := range bought(ctx) {
		Expect(client.IgnoreNotFound(lab.Client.Delete(ctx, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}}))).To(Succeed())
	}
	Eventually(bought).WithArguments(ctx).Should(BeEmpty())
}
