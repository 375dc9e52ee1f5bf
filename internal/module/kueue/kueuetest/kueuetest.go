// Package kueuetest builds the nodes and the Workloads that the module's specs need.
package kueuetest

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nearside-operator/nearside/internal/ledger/ledgertest"
	api "github.com/nearside-operator/nearside/internal/module/kueue/v1beta2"
	"github.com/nearside-operator/nearside/internal/numa"
)

// Check is the name of our AdmissionCheck, and FlavorName that of the flavor which has every [Node].
const (
	Check      = "zones"
	FlavorName = "pinned"
)

// Flavor selects every [Node].
func Flavor() *api.ResourceFlavor {
	return &api.ResourceFlavor{ObjectMeta: metav1.ObjectMeta{Name: FlavorName}, Spec: api.ResourceFlavorSpec{NodeLabels: map[string]string{"kind": FlavorName}}}
}

// Node has two zones, each with 8 CPUs and 2 GPUs.
func Node(name string) (*corev1.Node, *numa.Report) {
	zone := ledgertest.Zone{CPUs: 8, GPUs: 2}
	totals := corev1.ResourceList{
		corev1.ResourceCPU: resource.MustParse("16"), corev1.ResourceMemory: resource.MustParse("64Gi"),
		corev1.ResourcePods: resource.MustParse("110"), ledgertest.GPU: resource.MustParse("4"),
	}
	return &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{corev1.LabelHostname: name, "kind": FlavorName}},
		Status:     corev1.NodeStatus{Capacity: totals, Allocatable: totals.DeepCopy()},
	}, ledgertest.Machine(name, zone, zone)
}

// Spec is that of a pod with so many pinned CPUs in each container. As in most manifests, it has only limits.
func Spec(cpus ...int) corev1.PodSpec {
	var containers []ledgertest.Zone
	for _, count := range cpus {
		containers = append(containers, ledgertest.Zone{CPUs: count})
	}
	spec := ledgertest.Pod("", containers...).Spec
	for i := range spec.Containers {
		spec.Containers[i].Image, spec.Containers[i].Resources.Requests = "worker", nil
	}
	spec.SchedulerName = "topo-aware-scheduler"
	return spec
}

// Workload has one pod set, named main, for which Kueue has just reserved quota.
func Workload(name string, pods int32, cpus ...int) *api.Workload {
	now := metav1.Now().Rfc3339Copy()
	template := api.Template{PodTemplateSpec: corev1.PodTemplateSpec{Spec: Spec(cpus...)}}
	return &api.Workload{
		ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: name},
		Spec:       api.WorkloadSpec{PodSets: []api.PodSet{{Name: "main", Count: pods, Template: template}}},
		Status: api.WorkloadStatus{
			Conditions: []metav1.Condition{Condition(api.ConditionQuotaReserved)},
			Admission: &api.Admission{ClusterQueue: "queue", PodSetAssignments: []api.PodSetAssignment{
				{Name: "main", Count: &pods, Flavors: map[corev1.ResourceName]string{corev1.ResourceCPU: FlavorName}},
			}},
			AdmissionChecks: []api.Check{{Name: Check, State: api.Pending, LastTransitionTime: now}},
		},
	}
}

// Condition is true.
func Condition(name string) metav1.Condition {
	return metav1.Condition{Type: name, Status: metav1.ConditionTrue, Reason: name, LastTransitionTime: metav1.Now().Rfc3339Copy()}
}

// PodOf is a pod of the Workload's first set, as Kueue marks it.
func PodOf(w *api.Workload, name, node string) *corev1.Pod {
	pod := &corev1.Pod{Spec: *w.Spec.PodSets[0].Template.Spec.DeepCopy(), ObjectMeta: metav1.ObjectMeta{
		Namespace: w.Namespace, Name: name,
		Labels: map[string]string{api.PodSetLabel: w.Spec.PodSets[0].Name}, Annotations: map[string]string{api.WorkloadAnnotation: w.Name},
	}}
	pod.Spec.NodeName = node
	return pod
}
