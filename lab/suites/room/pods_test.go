package room_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nearside-operator/nearside/internal/placement/gang"
	"github.com/nearside-operator/nearside/internal/placement/room"
	"github.com/nearside-operator/nearside/internal/podinfo"
	. "github.com/nearside-operator/nearside/internal/testcluster/helpers"
	"github.com/nearside-operator/nearside/internal/wellknown"
	"github.com/nearside-operator/nearside/lab/internal/cluster"
)

// app builds the pods that are labelled app=name.
type app struct{ *corev1.Pod }

func pinned(name string, cpus int) app {
	limits := corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(fmt.Sprint(cpus)), corev1.ResourceMemory: resource.MustParse("256Mi")}
	return app{&corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name, Labels: map[string]string{"app": name}, Annotations: map[string]string{}},
		Spec: corev1.PodSpec{SchedulerName: cluster.SchedulerName, Containers: []corev1.Container{
			{Name: "app", Image: "example.com/app", Resources: corev1.ResourceRequirements{Limits: limits}},
		}},
	}}
}

func (a app) onlyOn(node string) app {
	a.Spec.NodeSelector = map[string]string{corev1.LabelHostname: node}
	return a
}

func (a app) notOn(node string) app {
	other := corev1.NodeSelectorRequirement{Key: corev1.LabelHostname, Operator: corev1.NodeSelectorOpNotIn, Values: []string{node}}
	a.Spec.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: &corev1.NodeSelector{
		NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchExpressions: []corev1.NodeSelectorRequirement{other}}},
	}}}
	return a
}

func (a app) class(name string) app {
	a.Spec.PriorityClassName = name
	return a
}

func (a app) annotated(key, value string) app {
	a.Annotations[key] = value
	return a
}

func (a app) claiming(template string) app {
	a.Spec.ResourceClaims = []corev1.PodResourceClaim{{Name: "devices", ResourceClaimTemplateName: &template}}
	a.Spec.Containers[0].Resources.Claims = []corev1.ResourceClaim{{Name: "devices"}}
	return a
}

// asJob makes a pod that can end by itself.
func (a app) asJob() app {
	a.Spec.RestartPolicy = corev1.RestartPolicyNever
	return a
}

// gated is not ready until [openGates] is called.
func (a app) gated() app {
	a.Spec.ReadinessGates = []corev1.PodReadinessGate{{ConditionType: "example.com/open"}}
	return a
}

func openGates(name string) {
	GinkgoHelper()
	const open = `{"status": {"conditions": [{"type": "example.com/open", "status": "True"}]}}`
	for _, pod := range podsOf(name) {
		Expect(lab.Client.Status().Patch(ctx, &pod, client.RawPatch(types.StrategicMergePatchType, []byte(open)))).To(Succeed())
	}
}

func create(object client.Object) {
	GinkgoHelper()
	Expect(lab.Client.Create(ctx, object.DeepCopyObject().(client.Object))).To(Succeed())
}

// bind creates one of the pods on a node, past the scheduler, so that a spec decides how the fleet is split.
func (a app) bind(node string) app {
	GinkgoHelper()
	pod := a.DeepCopy()
	pod.Name, pod.Spec.NodeName = fmt.Sprint(a.Name, "-", len(podsOf(a.Name))), node
	create(pod)
	Eventually(fates).WithArguments(a.Name).Should(HaveEach(HavePrefix("Running")))
	return a
}

// fill binds pods that cannot move.
func fill(node string, cpus ...int) {
	GinkgoHelper()
	for _, count := range cpus {
		pinned("fill", count).bind(node)
	}
}

func (a app) template() corev1.PodTemplateSpec {
	return corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: a.Labels, Annotations: a.Annotations}, Spec: a.Spec}
}

func (a app) selector() *metav1.LabelSelector { return &metav1.LabelSelector{MatchLabels: a.Labels} }

func (a app) meta() metav1.ObjectMeta { return metav1.ObjectMeta{Namespace: namespace, Name: a.Name} }

// adopt gives the pods that are bound a ReplicaSet.
func (a app) adopt() app {
	GinkgoHelper()
	replicas := int32(len(podsOf(a.Name)))
	set := &appsv1.ReplicaSet{ObjectMeta: a.meta(), Spec: appsv1.ReplicaSetSpec{Replicas: &replicas, Selector: a.selector(), Template: a.template()}}
	create(set)
	Eventually(func() (*appsv1.ReplicaSet, error) {
		return set, lab.Client.Get(ctx, client.ObjectKeyFromObject(set), set)
	}).
		Should(HaveField("Status.Replicas", replicas))
	return a
}

// start has the scheduler place a workload's one pod, on a node that alone is open meanwhile.
func (a app) start(workload client.Object, node string) {
	GinkgoHelper()
	cordon := func(on bool) {
		for _, name := range nodes {
			patch(&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}}, fmt.Sprintf(`{"spec": {"unschedulable": %t}}`, on && name != node))
		}
	}
	cordon(true)
	create(workload)
	expect(a.Name, runOn(node))
	cordon(false)
	Eventually(func() (list corev1.NodeList, err error) { return list, lab.Client.List(ctx, &list) }).
		Should(HaveField("Items", HaveEach(HaveField("Spec.Taints", Not(ContainElement(HaveField("Key", corev1.TaintNodeUnschedulable)))))))
}

func (a app) budget(maxUnavailable int) {
	GinkgoHelper()
	budget := &policyv1.PodDisruptionBudget{
		ObjectMeta: a.meta(), Spec: policyv1.PodDisruptionBudgetSpec{Selector: a.selector(), MaxUnavailable: new(intstr.FromInt(maxUnavailable))},
	}
	create(budget)
	Eventually(func() (*policyv1.PodDisruptionBudget, error) {
		return budget, lab.Client.Get(ctx, client.ObjectKeyFromObject(budget), budget)
	}).Should(HaveField("Status", And(HaveField("ExpectedPods", Not(BeZero())), HaveField("DisruptionsAllowed", BeEquivalentTo(maxUnavailable)))))
}

// gangOf creates a gang of so many of the pods.
func (a app) gangOf(size int) {
	GinkgoHelper()
	for i := range size {
		pod := a.DeepCopy()
		pod.Name = fmt.Sprint(a.Name, "-", i)
		maps.Copy(pod.Labels, map[string]string{gang.NameLabel: a.Name, gang.MinimumLabel: fmt.Sprint(size)})
		create(pod)
	}
}

func pods(options ...client.ListOption) []corev1.Pod {
	var list corev1.PodList
	Expect(lab.Client.List(ctx, &list, append(options, client.InNamespace(namespace))...)).To(Succeed())
	return list.Items
}

func podsOf(name string) []corev1.Pod { return pods(client.MatchingLabels{"app": name}) }

func remove(name string) {
	GinkgoHelper()
	ofApp := client.MatchingLabels{"app": name}
	Expect(lab.Client.DeleteAllOf(ctx, &corev1.Pod{}, client.InNamespace(namespace), ofApp, client.GracePeriodSeconds(0))).To(Succeed())
}

func fateOf(pod *corev1.Pod) string {
	switch {
	case pod.DeletionTimestamp != nil:
		return "terminating"
	case pod.Spec.NodeName == "":
		return fmt.Sprintf("waiting for [%s]: %s", pod.Status.NominatedNodeName, podinfo.Condition(pod, corev1.PodScheduled).Message)
	}
	return fmt.Sprintf("%s%s on %s", pod.Status.Phase, pod.Status.Reason, pod.Spec.NodeName)
}

func fates(name string) (all []string) {
	for _, pod := range podsOf(name) {
		all = append(all, fateOf(&pod))
	}
	return all
}

// expect waits until the app has one pod for each fate.
func expect(name string, each ...OmegaMatcher) {
	GinkgoHelper()
	Eventually(fates).WithArguments(name).Should(ConsistOf(each), name)
}

func runOn(node string) OmegaMatcher { return Equal("Running on " + node) }

// waitFor matches a pod with that nominated node, which may be none, and that text in its condition.
func waitFor(nominated, text string) OmegaMatcher {
	return And(HavePrefix("waiting for ["+nominated+"]"), ContainSubstring(text))
}

// events returns those of the app's pods, past and present, as "Reason: message".
func events(name string) (lines []string) {
	var list corev1.EventList
	Expect(lab.Client.List(ctx, &list, client.InNamespace(namespace))).To(Succeed())
	for _, event := range list.Items {
		if about := event.InvolvedObject; about.Kind == "Pod" && strings.HasPrefix(about.Name+"-", name+"-") && event.Action == "MakingRoom" {
			lines = append(lines, event.Reason+": "+event.Message)
		}
	}
	return lines
}

func expectEvent(name, pattern string) {
	GinkgoHelper()
	Eventually(events).WithArguments(name).Should(ContainElement(MatchRegexp(pattern)))
}

func journal() *corev1.ConfigMap {
	return &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: cluster.Namespace, Name: wellknown.MovesConfigMap}}
}

func history() (h room.History) {
	GinkgoHelper()
	configMap := journal()
	Expect(lab.Client.Get(ctx, client.ObjectKeyFromObject(configMap), configMap)).To(Succeed())
	Expect(json.Unmarshal([]byte(configMap.Data["moves.json"]), &h)).To(Succeed())
	return h
}

// setHistory stores the records, and so many more of other pods.
func setHistory(h room.History, others int) {
	GinkgoHelper()
	for range others {
		h = append(h, room.Record{At: metav1.NewTime(time.Now().Add(-time.Minute)), Owner: "another", Pod: "another/pod"})
	}
	patch(journal(), fmt.Sprintf(`{"data": {"moves.json": %q}}`, Must(json.Marshal(h))))
}
