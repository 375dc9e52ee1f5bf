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
	"github.com/nearside-operator/nearside/internal/placement/gang"
)

// bindAttempts bounds the tries to bind a pod that others keep writing to.
const bindAttempts = 5

// Reserve charges the pod to the node's ledger, or to the trial of its gang.
func (p *Plugin) Reserve(_ context.Context, state fwk.CycleState, pod *corev1.Pod, node string) *fwk.Status {
	if !state.IsPodGroupSchedulingCycle() {
		p.cache.StopWaiting(pod.UID)
	}
	c := cycleOf(state)
	if c == nil {
		return nil
	}
	info, err := p.handle.SnapshotSharedLister().NodeInfos().Get(node)
	if err != nil {
		return fwk.AsStatus(err)
	}
	_, inGang := gang.Of(pod)
	entry := ledger.Pod{UID: pod.UID, Namespace: pod.Namespace, Name: pod.Name, Shape: reservedShape(state, info), InGang: inGang}
	if state.IsPodGroupSchedulingCycle() {
		p.cache.Try(node, entry)
		return nil
	}
	verdicts.WithLabelValues(numa.Fits.Label()).Inc()
	p.cache.Reserve(node, entry)
	return nil
}

// Unreserve gives the room back.
func (p *Plugin) Unreserve(_ context.Context, state fwk.CycleState, pod *corev1.Pod, node string) {
	if state.IsPodGroupSchedulingCycle() {
		p.cache.Untry(node, pod.UID)
		return
	}
	p.cache.Unreserve(pod.UID)
}

// Bind binds the pod in its turn, if it still fits.
func (p *Plugin) Bind(ctx context.Context, state fwk.CycleState, pod *corev1.Pod, node string) (status *fwk.Status) {
	if c := cycleOf(state); c == nil {
		status = fwk.AsStatus(p.store(ctx, pod, node))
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
	fits, err := p.cache.BeginBind(ctx, node, pod.UID, cycleOf(state).AsksForAlignment)
	bindWait.Observe(time.Since(start).Seconds())
	switch {
	case err != nil:
		return fwk.AsStatus(err)
	case !fits, !tokensStand(ctx, state):
		return fwk.NewStatus(fwk.Unschedulable, "node "+node+" changed before the pod was bound, and its kubelet might now refuse it; trying again")
	}
	if err := p.store(ctx, pod, node); err != nil {
		return fwk.AsStatus(err)
	}
	p.cache.EndBind(node, pod.UID)
	return nil
}

// store fails only if the pod is not bound, since it then loses its room and its DRA devices.
func (p *Plugin) store(ctx context.Context, pod *corev1.Pod, node string) error {
	if err := p.bind(ctx, pod, node); err != nil && !p.wasStored(ctx, pod, node) {
		return err
	}
	return nil
}

// bind stores a binding while the lease holds. The binding names a version of the pod that was read before the
// lease was checked. So even a call that a freeze holds up after that check fails once a new leader has written to the pod.
func (p *Plugin) bind(ctx context.Context, pod *corev1.Pod, node string) error {
	binding := &corev1.Binding{
		ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID, ResourceVersion: pod.ResourceVersion},
		Target:     corev1.ObjectReference{Kind: "Node", Name: node},
	}
	if plan, carried := pod.Annotations[gang.PlanAnnotation]; carried { // the API server copies a binding's annotations to the pod
		binding.Annotations = map[string]string{gang.PlanAnnotation: plan}
	}
	for attempt := 1; ; attempt++ {
		err := p.lease.Do(ctx, func(ctx context.Context) error { return p.post(ctx, binding) })
		if !apierrors.IsConflict(err) || attempt == bindAttempts {
			return err
		}
		current, readErr := p.handle.ClientSet().CoreV1().Pods(pod.Namespace).Get(ctx, pod.Name, metav1.GetOptions{})
		if readErr != nil || current.Spec.NodeName != "" || current.ResourceVersion == binding.ResourceVersion {
			return err
		}
		binding.ResourceVersion = current.ResourceVersion
	}
}

// postBinding also gives the API server the call's deadline, since a frozen client cannot hang up.
// The client must not repeat the call by itself, which would start that time afresh.
func (p *Plugin) postBinding(ctx context.Context, binding *corev1.Binding) error {
	request := p.handle.ClientSet().CoreV1().RESTClient().Post().MaxRetries(0).
		Namespace(binding.Namespace).Resource("pods").Name(binding.Name).SubResource("binding").Body(binding)
	if deadline, bounded := ctx.Deadline(); bounded {
		request.Timeout(max(time.Until(deadline), time.Nanosecond))
	}
	return request.Do(ctx).Error()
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
