package node

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	applycorev1 "k8s.io/client-go/applyconfigurations/core/v1"

	"github.com/nearside-operator/nearside/lab/internal/managers"
)

const crashReportTimeout = 30 * time.Second

// crash stops a kubelet whose managers panicked or stalled on a pod, and gives the failure in the
// node's Ready condition. The pod stays pending. As on a real node, it ends each new kubelet until it is deleted.
func (n *Node) crash(ctx context.Context, pod *corev1.Pod, failure *managers.Failure) {
	n.StopKubelet()
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), crashReportTimeout)
	defer cancel()
	ready := applycorev1.NodeCondition().WithType(corev1.NodeReady).WithStatus(corev1.ConditionUnknown).WithLastTransitionTime(now()).
		WithReason(failure.Reason).WithMessage(fmt.Sprintf("admitting pod %s/%s: %s", pod.Namespace, pod.Name, failure.Message))
	status := applycorev1.Node(n.Name).WithStatus(applycorev1.NodeStatus().WithConditions(ready))
	// The write can fail only when the lab is shutting down.
	_, _ = n.client.CoreV1().Nodes().ApplyStatus(ctx, status, metav1.ApplyOptions{FieldManager: "lab", Force: true})
}
