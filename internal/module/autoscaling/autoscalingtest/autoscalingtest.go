// Package autoscalingtest builds the nodes and pods that the module's specs need.
package autoscalingtest

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nearside-operator/nearside/internal/ledger/ledgertest"
	"github.com/nearside-operator/nearside/internal/numa"
)

// Scheduler is the name of our scheduler.
const Scheduler = "topo-aware-scheduler"

// Node belongs to a NodePool, and has zones with so many CPUs. An empty instance type gives it no such label.
func Node(name, instanceType string, cpus ...int) (*corev1.Node, *numa.Report) {
	var zones []ledgertest.Zone
	var total int64
	for _, count := range cpus {
		zones, total = append(zones, ledgertest.Zone{CPUs: count}), total+int64(count)
	}
	totals := corev1.ResourceList{
		corev1.ResourceCPU: *resource.NewQuantity(total, resource.DecimalSI), corev1.ResourceMemory: resource.MustParse("64Gi"),
		corev1.ResourcePods: resource.MustParse("110"),
	}
	node := &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{corev1.LabelHostname: "host-" + name, "karpenter.sh/nodepool": "pinned"}},
		Status:     corev1.NodeStatus{Capacity: totals, Allocatable: totals.DeepCopy()},
	}
	if instanceType != "" {
		node.Labels[corev1.LabelInstanceTypeStable] = instanceType
	}
	return node, ledgertest.Machine(name, zones...)
}

// Pod has so many pinned CPUs.
func Pod(name string, cpus int) *corev1.Pod {
	pod := ledgertest.Pod(name, ledgertest.Zone{CPUs: cpus})
	pod.Labels, pod.Spec.SchedulerName, pod.Spec.Containers[0].Image = map[string]string{"app": "worker"}, Scheduler, "worker"
	return pod
}

// Unschedulable is the status that a scheduler gives a pod for which it finds no node.
func Unschedulable(since time.Time, message string) corev1.PodStatus {
	return corev1.PodStatus{Phase: corev1.PodPending, Conditions: []corev1.PodCondition{{
		Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Reason: corev1.PodReasonUnschedulable, Message: message, LastTransitionTime: metav1.NewTime(since),
	}}}
}
