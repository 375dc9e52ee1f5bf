package plugin_test

import (
	"slices"
	"strconv"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nearside-operator/nearside/internal/kubectl/answer"
	build "github.com/nearside-operator/nearside/internal/kubectl/snapshot/snapshottest"
)

// pod takes the containers of [build.NewPod], and gives them limits only, as users do.
func pod(name string, containers ...string) build.Pod {
	p := build.NewPod(name, containers...)
	p.ObjectMeta, p.Status = metav1.ObjectMeta{Namespace: namespace, Name: name, Labels: map[string]string{"app": name}}, corev1.PodStatus{}
	for _, list := range [][]corev1.Container{p.Spec.InitContainers, p.Spec.Containers} {
		for i := range list {
			list[i].Image, list[i].Resources.Requests = "registry.example/app:1", nil
		}
	}
	return p
}

func confinedTo(node string, p build.Pod) build.Pod {
	p.Spec.NodeSelector = map[string]string{corev1.LabelHostname: node}
	return p
}

func inPool(pool string, p build.Pod) build.Pod {
	p.Spec.NodeSelector = map[string]string{"node-role.kubernetes.io/" + pool: ""}
	return p
}

func replicaSet(p build.Pod, replicas int) *appsv1.ReplicaSet {
	return &appsv1.ReplicaSet{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: p.Name}, Spec: appsv1.ReplicaSetSpec{
		Replicas: new(int32(replicas)), Selector: build.App(p.Name),
		Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: p.Labels, Annotations: p.Annotations}, Spec: *p.Spec.DeepCopy()},
	}}
}

func create(object client.Object) {
	GinkgoHelper()
	Expect(lab.Client.Create(ctx, object.DeepCopyObject().(client.Object))).To(Succeed())
}

func pods(options ...client.ListOption) []corev1.Pod {
	var list corev1.PodList
	Expect(lab.Client.List(ctx, &list, append(options, client.InNamespace(namespace))...)).To(Succeed())
	return list.Items
}

// tally counts an app's pods by their fate: Running, Unschedulable, a kubelet's reason, or still Pending.
func tally(app string) map[string]int {
	counts := map[string]int{}
	for _, pod := range pods(client.MatchingLabels{"app": app}) {
		fate := string(pod.Status.Phase)
		if pod.Status.Reason != "" {
			fate = pod.Status.Reason
		} else if slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Reason == corev1.PodReasonUnschedulable }) {
			fate = corev1.PodReasonUnschedulable
		}
		counts[fate]++
	}
	return counts
}

func await(app, fate string) {
	GinkgoHelper()
	Eventually(tally).WithArguments(app).Should(Equal(map[string]int{fate: 1}), app)
}

// run starts a pod, and waits until its node's report lists it.
func run(object client.Object) {
	GinkgoHelper()
	create(object)
	await(object.GetName(), "Running")
	name := pods(client.MatchingLabels{"app": object.GetName()})[0].Name
	Eventually(func() []answer.Holder { return ask[answer.Explanation]("explain", name).Holders }).ShouldNot(BeEmpty())
}

// occupy runs a pod without a controller for each number of CPUs. The kubelet fills zone 0 first.
func occupy(node string, cpus ...int) {
	GinkgoHelper()
	for i, count := range cpus {
		run(confinedTo(node, pod(strings.Join([]string{"fill", node, strconv.Itoa(i)}, "-"), "app "+strconv.Itoa(count))).Pod)
	}
}

func remove(name string) {
	GinkgoHelper()
	Expect(lab.Client.Delete(ctx, &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}})).To(Succeed())
}

func patchNode(name, patch string) {
	GinkgoHelper()
	Expect(lab.Client.Patch(ctx, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}}, client.RawPatch("application/merge-patch+json", []byte(patch)))).To(Succeed())
}

func cordon(node string, on bool) {
	GinkgoHelper()
	patchNode(node, `{"spec": {"unschedulable": `+strconv.FormatBool(on)+`}}`)
}
