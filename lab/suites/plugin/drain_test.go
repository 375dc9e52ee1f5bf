package plugin_test

import (
	"os/exec"
	"regexp"
	"slices"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	build "github.com/nearside-operator/nearside/internal/kubectl/snapshot/snapshottest"
	"github.com/nearside-operator/nearside/internal/podinfo"
	"github.com/nearside-operator/nearside/lab/internal/assets"
)

func kubectlPath() string {
	GinkgoHelper()
	program, err := assets.Kubernetes(ctx, assets.Kubectl, GinkgoWriter)
	Expect(err).NotTo(HaveOccurred())
	return program
}

var evicting = regexp.MustCompile(`(?m)^evicting pod (\S+)$`)

// drain runs the real kubectl drain, and returns the pods that it set out to evict.
func drain(timeout string, nodes ...string) (evicted []string, finished bool) {
	cmd := exec.Command(kubectlPath(), append([]string{"drain", "--ignore-daemonsets", "--timeout", timeout, "--cache-dir", GinkgoT().TempDir()}, nodes...)...)
	cmd.Env = []string{"KUBECONFIG=" + lab.Kubeconfig}
	out, err := cmd.CombinedOutput()
	GinkgoWriter.Printf("%s", out)
	for _, match := range evicting.FindAllStringSubmatch(string(out), -1) {
		evicted = append(evicted, match[1])
	}
	slices.Sort(evicted)
	return slices.Compact(evicted), err == nil
}

// guard gives an app a disruption budget, and waits for its status.
func guard(app string, maxUnavailable int32) {
	GinkgoHelper()
	budget := &policyv1.PodDisruptionBudget{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: app}, Spec: policyv1.PodDisruptionBudgetSpec{
		MaxUnavailable: new(intstr.FromInt32(maxUnavailable)), Selector: build.App(app),
	}}
	create(budget)
	DeferCleanup(unguard)
	Eventually(func() int64 {
		Expect(lab.Client.Get(ctx, client.ObjectKeyFromObject(budget), budget)).To(Succeed())
		return budget.Status.ObservedGeneration
	}).ShouldNot(BeZero())
}

func unguard() {
	Expect(lab.Client.DeleteAllOf(ctx, &policyv1.PodDisruptionBudget{}, client.InNamespace(namespace))).To(Succeed())
}

func isStuck(pod corev1.Pod) bool {
	return podinfo.Condition(&pod, corev1.PodScheduled).Reason == corev1.PodReasonUnschedulable
}

func isRefused(pod corev1.Pod) bool { return pod.Status.Phase == corev1.PodFailed }

// atRest waits until there are so many pods, each ready or turned away for a while, or until a kubelet has refused one.
func atRest(count int) (now []corev1.Pod) {
	GinkgoHelper()
	since := time.Now()
	Eventually(func() bool {
		now = pods()
		if len(now) != count || slices.ContainsFunc(now, func(pod corev1.Pod) bool { return !podinfo.IsReady(&pod) && !isStuck(pod) }) {
			since = time.Now()
			return slices.ContainsFunc(now, isRefused)
		}
		return !slices.ContainsFunc(now, isStuck) || time.Since(since) > 1500*time.Millisecond
	}).Should(BeTrue())
	return now
}

func uncordonAll() {
	for _, name := range []string{cnf0, cnf1, gpu0} {
		cordon(name, false)
	}
}

var _ = Describe("drain-check", func() {
	BeforeEach(func() { DeferCleanup(uncordonAll) })

	It("fails pods that must be together once a budget keeps one of them in place, as kubectl drain then never ends", func() {
		create(replicaSet(inPool("cnf", pod("pair", "app 2")).Near("pair", corev1.LabelHostname), 2))
		node := atRest(2)[0].Spec.NodeName
		awaitReports()
		Expect(numa("drain-check", node).Code).To(BeZero())
		guard("pair", 1)
		Expect(numa("drain-check", node)).To(And(HaveField("Code", 1), HaveField("Out", ContainSubstring("pod affinity"))))
		_, finished := drain("3s", node)
		Expect(finished).To(BeFalse())
		Expect(atRest(2)).To(ConsistOf(Satisfy(isStuck), HaveField("Spec.NodeName", node)))
	})

	It("passes a pool that a rolling drain leaves running, and reads what a StatefulSet would make", func() {
		set := statefulSet(inPool("cnf", pod("db", "app 10")), 2)
		create(set)
		atRest(2)
		awaitReports()
		Expect(numa("drain-check", "--pool", "cnf").Code).To(BeZero())
		Expect(numa("drain-check", "--pool", "cnf", "--max-unavailable", "2").Code).To(Equal(1))
		for _, name := range []string{cnf0, cnf1} {
			_, finished := drain("2m", name)
			Expect(finished).To(BeTrue())
			Eventually(tally).WithArguments("db").Should(Equal(map[string]int{"Running": 2}))
			cordon(name, false)
		}

		const larger = `{"spec": {"template": {"spec": {"containers": [{"name": "app", "resources": {"limits": {"cpu": "18"}}}]}}}}`
		Expect(lab.Client.Patch(ctx, set, client.RawPatch("application/strategic-merge-patch+json", []byte(larger)))).To(Succeed())
		Expect(numa("drain-check", cnf0)).To(And(HaveField("Code", 1), HaveField("Out", ContainSubstring("needs 18 CPUs"))))
	})
})

// statefulSet updates no pod by itself.
func statefulSet(p build.Pod, replicas int) *appsv1.StatefulSet {
	like := replicaSet(p, replicas)
	return &appsv1.StatefulSet{ObjectMeta: like.ObjectMeta, Spec: appsv1.StatefulSetSpec{
		Replicas: like.Spec.Replicas, Selector: like.Spec.Selector, Template: like.Spec.Template,
		UpdateStrategy: appsv1.StatefulSetUpdateStrategy{Type: appsv1.OnDeleteStatefulSetStrategyType},
	}}
}
