package plugin

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/nearside-operator/nearside/internal/ledger"
	"github.com/nearside-operator/nearside/internal/numa"
)

// Reserve charges the pod to the node's ledger.
func (p *Plugin) Reserve(_ context.Context, state fwk.CycleState, pod *corev1.Pod, node string) *fwk.Status {
	p.fleet.StopWaiting(pod.UID)
	if c := cycleOf(state); c != nil {
		verdicts.WithLabelValues(numa.Fits.Label()).Inc()
		p.fleet.Reserve(node, ledger.Pod{UID: pod.UID, Namespace: pod.Namespace, Name: pod.Name, Shape: c.shape})
	}
	return nil
}

// Unreserve gives the room back.
func (p *Plugin) Unreserve(_ context.Context, _ fwk.CycleState, pod *corev1.Pod, _ string) {
	p.fleet.Unreserve(pod.UID)
}

// Bind binds the pod in its turn, if it still fits.
func (p *Plugin) Bind(ctx context.Context, state fwk.CycleState, pod *corev1.Pod, node string) (status *fwk.Status) {
	if cycleOf(state) == nil {
		status = p.binder.Bind(ctx, state, pod, node)
	} else {
		status = p.bindInTurn(ctx, state, pod, node)
	}
	if status.IsSuccess() {
		boundPods.Inc()
	}
	return status
}

func (p *Plugin) bindInTurn(ctx context.Context, state fwk.CycleState, pod *corev1.Pod, node string) *fwk.Status {
	start := time.Now()
	fits, err := p.fleet.BeginBind(ctx, node, pod.UID)
	bindWait.Observe(time.Since(start).Seconds())
	switch {
	case err != nil:
		return fwk.AsStatus(err)
	case !fits:
		return fwk.NewStatus(fwk.Unschedulable, "node "+node+" changed before the pod was bound, and its kubelet might now refuse it; trying again")
	}
	if status := p.binder.Bind(ctx, state, pod, node); !status.IsSuccess() && !p.wasStored(ctx, pod, node) {
		return status
	}
	p.fleet.EndBind(node, pod.UID)
	return nil
}

// wasStored finds out whether a bind call that failed took effect, as one that
// timed out may have. The node's next bind depends on it, so it keeps asking.
func (p *Plugin) wasStored(ctx context.Context, pod *corev1.Pod, node string) (stored bool) {
	_ = wait.PollUntilContextCancel(ctx, time.Second, true, func(ctx context.Context) (bool, error) {
		current, err := p.handle.ClientSet().CoreV1().Pods(pod.Namespace).Get(ctx, pod.Name, metav1.GetOptions{})
		stored = err == nil && current.UID == pod.UID && current.Spec.NodeName == node
		return err == nil || apierrors.IsNotFound(err), nil
	})
	return stored
}
