package kueue_test

import (
	"fmt"
	"runtime"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/nearside-operator/nearside/internal/ledger"
	"github.com/nearside-operator/nearside/internal/module/kueue"
	"github.com/nearside-operator/nearside/internal/module/kueue/kueuetest"
	api "github.com/nearside-operator/nearside/internal/module/kueue/v1beta2"
	"github.com/nearside-operator/nearside/internal/podinfo"
)

const benchNodes, benchPods, replicas = 5000, 150_000, 30

// runningPod has labels of its own, as the pods of an indexed Job do. Its template is that of 29 others, and every tenth template is Guaranteed.
func runningPod(i int) *corev1.Pod {
	job, now := fmt.Sprint("job-", i/replicas), metav1.Now()
	requests := corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("100m"), corev1.ResourceMemory: resource.MustParse("1Gi")}
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: "default", Name: fmt.Sprint(job, "-", i), UID: types.UID(fmt.Sprintf("%036d", i)), ResourceVersion: fmt.Sprint(i), CreationTimestamp: now,
			Labels: map[string]string{"batch.kubernetes.io/job-name": job, "batch.kubernetes.io/job-completion-index": fmt.Sprint(i % replicas)},
		},
		Spec: corev1.PodSpec{
			NodeName:   fmt.Sprint("n", (i+i/benchNodes*replicas)%benchNodes),
			Containers: []corev1.Container{{Name: "app", Image: job, Resources: corev1.ResourceRequirements{Requests: requests}}},
		},
		Status: corev1.PodStatus{Phase: corev1.PodRunning, StartTime: &now, ContainerStatuses: []corev1.ContainerStatus{{
			Name: "app", AllocatedResources: requests.DeepCopy(), Resources: &corev1.ResourceRequirements{Requests: requests.DeepCopy()},
		}}},
	}
	if i/replicas%10 == 0 {
		pod.Spec.Containers[0].Resources.Limits = requests.DeepCopy()
	}
	for _, c := range []corev1.PodConditionType{corev1.PodScheduled, corev1.PodInitialized, corev1.ContainersReady, corev1.PodReady} {
		pod.Status.Conditions = append(pod.Status.Conditions, corev1.PodCondition{Type: c, Status: corev1.ConditionTrue, LastTransitionTime: now})
	}
	return pod
}

// retainedMiB is the growth of the live heap by what build returns.
func retainedMiB[T any](build func() T) (T, float64) {
	live := func() float64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return float64(stats.HeapAlloc) / (1 << 20)
	}
	before := live()
	value := build()
	return value, live() - before
}

func allPods[T any](keep func(*corev1.Pod) T) func() []T {
	return func() []T {
		pods := make([]T, benchPods)
		for i := range pods {
			pods[i] = keep(runningPod(i))
		}
		return pods
	}
}

// BenchmarkCache compares the cache of pods with one of stripped corev1.Pods.
func BenchmarkCache(b *testing.B) {
	for b.Loop() {
		_, stripped := retainedMiB(allPods(func(pod *corev1.Pod) *corev1.Pod { podinfo.Strip(pod); return pod }))
		_, compact := retainedMiB(allPods(kueue.Compact))
		b.ReportMetric(stripped, "MiB-stripped")
		b.ReportMetric(compact, "MiB-compact")
	}
}

// BenchmarkRound judges ten Workloads of 64 pods, on a flavor with a tenth of the nodes and on one with all.
func BenchmarkRound(b *testing.B) {
	s := nodes(benchNodes)
	s.Pods, s.Now, s.Reports = allPods(kueue.Compact)(), time.Now(), map[string]*ledger.Report{}
	for name, report := range s.reports {
		s.Reports[name] = ledger.NewReport(report)
	}
	var workloads []*api.Workload
	for i := range 10 {
		workloads = append(workloads, workload(fmt.Sprint("job-", i), 64, 5))
	}
	for _, size := range []int{benchNodes / 10, benchNodes} {
		for i := range s.Nodes {
			s.Nodes[i].Labels["kind"] = map[bool]string{true: kueuetest.FlavorName}[i < size]
		}
		b.Run(fmt.Sprint(size, "-nodes"), func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				for _, answer := range kueue.NewRound(batchOf(workloads...), &s.Objects).Judge(kueue.Volumes{}) {
					if answer.State != api.Ready {
						b.Fatal(answer.Message)
					}
				}
			}
		})
	}
}
