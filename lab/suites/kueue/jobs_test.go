package kueue_test

import (
	"context"
	"fmt"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nearside-operator/nearside/internal/ledger"
	api "github.com/nearside-operator/nearside/internal/module/kueue/v1beta2"
	. "github.com/nearside-operator/nearside/internal/testcluster/helpers"
	"github.com/nearside-operator/nearside/lab/internal/cluster"
)

// kubectl runs a command line, and returns what it printed.
func kubectl(ctx context.Context, input, line string) string {
	GinkgoHelper()
	out, err := Must(lab.Command(ctx, lab.Kubeconfig, input, "kubectl "+line)).CombinedOutput()
	Expect(err).NotTo(HaveOccurred(), string(out))
	return string(out)
}

func submit(ctx context.Context, manifests ...string) {
	GinkgoHelper()
	kubectl(ctx, strings.Join(manifests, "\n---\n"), "create -f -")
}

// podSpec is for a worker with pinned CPUs and a GPU.
func podSpec(cpus int, restartPolicy string) string {
	return fmt.Sprintf("{schedulerName: %s, restartPolicy: %s, terminationGracePeriodSeconds: 1, "+
		"containers: [{name: worker, image: worker, resources: {limits: {cpu: %d, memory: 1Gi, nvidia.com/gpu: 1}}}]}", cluster.SchedulerName, restartPolicy, cpus)
}

func header(apiVersion, kind, name, queue string) string {
	return fmt.Sprintf("apiVersion: %s\nkind: %s\nmetadata: {name: %s, labels: {kueue.x-k8s.io/queue-name: %s}}\n", apiVersion, kind, name, queue)
}

func jobSpec(pods, cpus int) string {
	return fmt.Sprintf("{parallelism: %d, completions: %[1]d, template: {spec: %s}}", pods, podSpec(cpus, "Never"))
}

func job(name, queue string, pods, cpus int) string {
	return header("batch/v1", "Job", name, queue) + "spec: " + jobSpec(pods, cpus)
}

// jobSet has a driver of 2 CPUs, and two Jobs of two workers.
func jobSet(name string) string {
	return header("jobset.x-k8s.io/v1alpha2", "JobSet", name, "training") + fmt.Sprintf(
		"spec: {replicatedJobs: [{name: driver, template: {spec: %s}}, {name: workers, replicas: 2, template: {spec: %s}}]}", jobSpec(1, 2), jobSpec(2, 5))
}

// leaderWorkerSet has groups of a leader and three workers.
func leaderWorkerSet(name string, groups int) string {
	return header("leaderworkerset.x-k8s.io/v1", "LeaderWorkerSet", name, "training") + fmt.Sprintf(
		"spec: {replicas: %d, leaderWorkerTemplate: {size: 4, leaderTemplate: {spec: %s}, workerTemplate: {spec: %[2]s}}}", groups, podSpec(5, "Always"))
}

func pods(ctx context.Context) []corev1.Pod {
	GinkgoHelper()
	var list corev1.PodList
	Expect(lab.Client.List(ctx, &list, client.InNamespace(metav1.NamespaceDefault))).To(Succeed())
	return list.Items
}

// census counts the pods whose names begin alike: those that run, and those that are open to a scheduler and do not.
type census struct{ Running, Waiting int }

func podsOf(ctx context.Context, prefix string) census {
	var c census
	for _, pod := range pods(ctx) {
		switch {
		case !strings.HasPrefix(pod.Name, prefix), len(pod.Spec.SchedulingGates) > 0:
		case pod.Status.Phase == corev1.PodRunning:
			c.Running++
		default:
			c.Waiting++
		}
	}
	return c
}

func expectRunning(ctx context.Context, prefix string, count int) {
	GinkgoHelper()
	Eventually(podsOf).WithArguments(ctx, prefix).Should(Equal(census{Running: count}), prefix)
}

func workloads(ctx context.Context) []api.Workload {
	GinkgoHelper()
	var list api.WorkloadList
	Expect(lab.Client.List(ctx, &list)).To(Succeed())
	return list.Items
}

// queued has, for each Workload without quota, its job and the reason that Kueue shows.
func queued(ctx context.Context) map[string]string {
	reasons := map[string]string{}
	for _, w := range workloads(ctx) {
		if c := meta.FindStatusCondition(w.Status.Conditions, api.ConditionQuotaReserved); c != nil && c.Status == metav1.ConditionFalse {
			reasons[w.OwnerReferences[0].Name] = c.Message
		}
	}
	return reasons
}

func expectQueued(ctx context.Context, name, reason string) {
	GinkgoHelper()
	Eventually(queued).WithArguments(ctx).Should(HaveKeyWithValue(name, ContainSubstring(reason)))
}

// oneOf waits until one of two competing jobs is sent back to its queue, and returns the other first.
func oneOf(ctx context.Context, a, b, reason string) (winner, loser string) {
	GinkgoHelper()
	var reasons map[string]string
	Eventually(func() map[string]string {
		reasons = queued(ctx)
		return reasons
	}).Should(ContainElement(ContainSubstring(reason)))
	if strings.Contains(reasons[a], reason) {
		return b, a
	}
	return a, b
}

// removeJobs also fails a spec in which a kubelet has refused a pod.
func removeJobs(ctx context.Context) {
	if CurrentSpecReport().Failed() {
		GinkgoWriter.Println(kubectl(ctx, "", "get pods -o wide"))
		for _, w := range workloads(ctx) {
			GinkgoWriter.Printf("%s: %+v\n", w.Name, w.Status)
		}
	}
	printLogs()
	Expect(pods(ctx)).NotTo(ContainElement(Satisfy(func(pod corev1.Pod) bool { return ledger.RefusalReason(&pod) != "" })))
	kubectl(ctx, "", "delete jobsets,leaderworkersets,jobs,pods --all --wait=false")
	Eventually(pods).WithArguments(ctx).Should(BeEmpty())
	Eventually(workloads).WithArguments(ctx).Should(BeEmpty())
}
