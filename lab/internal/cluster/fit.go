package cluster

import (
	"context"
	"fmt"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/component-helpers/resource"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// FitsNowhere puts a pod to a copy of the kubelet on every worker that a
// scheduler could choose for it, and is an error if one of them admits it.
func (l *Lab) FitsNowhere(ctx context.Context, pod *corev1.Pod) error {
	for _, n := range l.Workers() {
		var object corev1.Node
		if err := l.Client.Get(ctx, client.ObjectKey{Name: n.Name}, &object); err != nil {
			return err
		}
		if !Eligible(&object, pod) {
			continue
		}
		if verdict, err := n.Kubelet.Try(&object, pod); err != nil {
			return fmt.Errorf("trying pod %s on %s: %w", pod.Name, n.Name, err)
		} else if verdict.Admit {
			return fmt.Errorf("the kubelet of %s would admit pod %s", n.Name, pod.Name)
		}
	}
	return nil
}

// Eligible checks what a kubelet leaves to the scheduler: it would run a pod
// despite a cordon or a NoSchedule taint, and without a resource that it has never heard of.
func Eligible(node *corev1.Node, pod *corev1.Pod) bool {
	for name, amount := range resource.PodRequests(pod, resource.PodResourcesOptions{}) {
		if _, offered := node.Status.Allocatable[name]; !offered && !amount.IsZero() {
			return false
		}
	}
	repels := func(taint *corev1.Taint) bool { return taint.Effect == corev1.TaintEffectNoSchedule }
	_, repelled := corev1helpers.FindMatchingUntoleratedTaint(logr.Discard(), node.Spec.Taints, pod.Spec.Tolerations, repels, false)
	return !repelled && !node.Spec.Unschedulable
}
