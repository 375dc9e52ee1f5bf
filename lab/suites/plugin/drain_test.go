package plugin_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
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

	"github.com/nearside-operator/nearside/internal/kubectl/answer"
	build "github.com/nearside-operator/nearside/internal/kubectl/snapshot/snapshottest"
	"github.com/nearside-operator/nearside/internal/placement/gang"
	"github.com/nearside-operator/nearside/internal/podinfo"
	"github.com/nearside-operator/nearside/internal/wellknown"
	"github.com/nearside-operator/nearside/lab/internal/assets"
)

var drains = flag.Int("drains", 3, "how many random drains to compare with drain-check")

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

// fillAtRandom runs workloads of many kinds, with up to about so many CPUs in all. It returns their names.
func fillAtRandom(random *rand.Rand, cpus int) (apps []string) {
	GinkgoHelper()
	count := 0
	for cpus > 0 {
		name, size, replicas := fmt.Sprint("app", len(apps)), 2*(1+random.IntN(6)), 1+random.IntN(2)
		p := pod(name, fmt.Sprint("app ", size))
		switch random.IntN(9) {
		case 0:
			p = pod(name, fmt.Sprintf("app %dm", size*1000-500))
		case 1:
			p = pod(name, fmt.Sprint("app ", size, " memory=20Gi"))
		case 2:
			p = p.Apart(name, corev1.LabelHostname)
		case 3:
			p = p.Label(gang.NameLabel, name).Label(gang.MinimumLabel, fmt.Sprint(replicas))
		case 4:
			p.Annotations = map[string]string{wellknown.AlignmentAnnotation: "single-zone"}
		case 5:
			p = inPool("cnf", p)
		}
		// On the empty nodes, the default scheduler cannot go wrong.
		if len(apps) == 0 && random.IntN(3) == 0 {
			p = pod(name, fmt.Sprint("app ", size)).Scheduler(corev1.DefaultSchedulerName)
		}
		cpus -= size * replicas
		set := replicaSet(p, replicas)
		if numa("explain", "-f", manifestOf(set)).Code == 0 {
			create(set)
			apps, count = append(apps, name), count+replicas
			Eventually(tally).WithArguments(name).WithPolling(20 * time.Millisecond).Should(Equal(map[string]int{"Running": replicas}))
		}
	}
	atRest(count)
	awaitReports()
	return apps
}

func uncordonAll() {
	for _, name := range []string{cnf0, cnf1, gpu0} {
		cordon(name, false)
	}
}

var _ = Describe("drain-check", func() {
	BeforeEach(func() { DeferCleanup(uncordonAll) })

	It("never passes a drain with which the real kubectl drain strands a pod", func() {
		outcomes := map[string]int{}
		for seed := range uint64(*drains) {
			random := rand.New(rand.NewPCG(seed, 22))
			apps, timeout := fillAtRandom(random, []int{16, 64, 40, 28, 52}[seed%5]), "2m"
			before := pods()
			victim := before[random.IntN(len(before))]
			switch random.IntN(12) {
			case 0:
				guard(victim.Labels["app"], 0)
				timeout = "1s"
			case 1, 2:
				guard(apps[random.IntN(len(apps))], 1)
				timeout = "14s"
			}
			check := ask[answer.DrainCheck]("drain-check", victim.Spec.NodeName)
			if check.Safe {
				timeout = "2m"
			}
			evicted, finished := drain(timeout, victim.Spec.NodeName)
			Expect(check.Evicted).To(HaveLen(len(evicted)), "seed %d", seed)
			Expect(check.Evicted).To(HaveEach(WithTransform(answer.Ref.String, BeElementOf(evicted))), "seed %d", seed)
			verdict := "safe"
			if check.Safe {
				Expect(finished).To(BeTrue(), "seed %d", seed)
				Eventually(pods).Should(And(HaveLen(len(before)), HaveEach(HaveField("Status.Phase", corev1.PodRunning))), "seed %d", seed)
			} else {
				verdict = check.Problems[0].Code
			}
			worked := finished && !slices.ContainsFunc(atRest(len(before)), func(pod corev1.Pod) bool { return !podinfo.IsReady(&pod) })
			GinkgoWriter.Printf("seed %d: %s, worked: %t\n", seed, verdict, worked)
			outcomes[fmt.Sprintf("%s, worked: %t", verdict, worked)]++
			unguard()
			emptyNodes()
			uncordonAll()
		}
		AddReportEntry("verdicts and outcomes", outcomes)
		Expect(outcomes).To(HaveKey("safe, worked: true"))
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
