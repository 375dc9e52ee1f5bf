package autoscaling_test

import (
	"fmt"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/nearside-operator/nearside/internal/module/autoscaling"
)

// largeScene gives each node 4 pinned pods and 26 others. No zone has room for the 100 pods that wait.
func largeScene(nodes int) *scene {
	s := newScene(autoscaling.ClusterAutoscaler)
	for i := range nodes {
		name := fmt.Sprint("n", i)
		s.addNode(name, "large", 16, 16)
		for j := range 4 {
			s.run(name, j%2, 1+(i+j)%5)
		}
		for range 26 {
			pod := s.newPod(1)
			pod.Spec.NodeName = name
			pod.Spec.Containers[0].Resources = corev1.ResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("10m")}}
		}
	}
	for range 100 {
		s.wait(16)
	}
	return s
}

// BenchmarkRound measures the first round, and one that finds nothing left to do. The smaller cluster is the baseline.
func BenchmarkRound(b *testing.B) {
	for _, nodes := range []int{500, 5000} {
		s := largeScene(nodes)
		measure := func(b *testing.B) {
			in := s.input()
			for b.Loop() {
				in.Irremovable = s.Irremovable.Clone()
				plan := autoscaling.Decide(in)
				b.ReportMetric(float64(len(slices.Concat(plan.Mark, plan.Release))+len(plan.Create)+len(plan.Delete)), "writes")
				b.ReportMetric(float64(plan.Guarded), "guarded")
			}
		}
		b.Run(fmt.Sprint(nodes, "-nodes/first"), measure)
		s.Irremovable = sets.New[string]()
		for busy := true; busy; {
			plan, wrote := s.round()
			busy = wrote || plan.Unfinished
		}
		b.Run(fmt.Sprint(nodes, "-nodes/at-rest"), measure)
	}
}
