package bench

import (
	"context"
	"encoding/json"
	"errors"
	"path/filepath"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/nearside-operator/nearside/internal/exporter/kubelet"
	"github.com/nearside-operator/nearside/lab/internal/fleet"
	"github.com/nearside-operator/nearside/lab/internal/managers"
	"github.com/nearside-operator/nearside/lab/internal/node"
)

// lightNode is the kubelet's own managers, with no socket, watch or process.
type lightNode struct {
	*nodeKind
	name    string
	bed     *bed
	kubelet *managers.Kubelet

	mu     sync.Mutex
	object *corev1.Node
	inbox  []podEvent
	// pods are those that the kubelet has admitted and not yet stopped.
	pods map[types.UID]*kubelet.Pod
	// down is set while the kubelet is stopped.
	down bool
	reporter
	// history is nil unless refusals are being explained.
	history *history
}

type podEvent struct {
	pod     *corev1.Pod
	removed bool
	// stopped is set when a pod that is slow to stop has done so.
	stopped bool
}

func (n *lightNode) start(ctx context.Context) (err error) {
	n.pods = map[types.UID]*kubelet.Pod{}
	if n.kubelet, err = managers.New(n.hardware, &n.group.Kubelet, filepath.Join(n.bed.Dir, "nodes", n.name)); err != nil {
		return err
	}
	if err := n.kubelet.BatchWrites(); err != nil {
		return err
	}
	for resource, devices := range fleet.Devices(n.group) {
		if err := n.kubelet.SetDevices(resource, devices); err != nil {
			return err
		}
	}
	object := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: n.name, Labels: map[string]string{corev1.LabelHostname: n.name}}}
	object.Status.Capacity, object.Status.Allocatable = n.kubelet.Resources()
	object.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}
	object.Status.NodeInfo.KubeletVersion = n.config.Version
	if n.object, err = n.bed.Clientset.CoreV1().Nodes().Create(ctx, object, metav1.CreateOptions{}); err != nil {
		return err
	}
	if err := n.startExporter(ctx); err != nil {
		return err
	}
	n.locked(n.changed)
	return nil
}

func (n *lightNode) locked(do func()) {
	n.mu.Lock()
	defer n.mu.Unlock()
	do()
}

func (n *lightNode) receive(event podEvent) {
	n.bed.busy.Add(1)
	n.locked(func() { n.inbox = append(n.inbox, event) })
	n.bed.admissions.Add(n)
}

// admit works off the inbox in order, and only then writes to the API, as a kubelet's status manager would.
func (n *lightNode) admit(ctx context.Context) error {
	var writes []func() error
	var events []podEvent
	n.locked(func() {
		if !n.down {
			events, n.inbox = n.inbox, nil
		}
		for _, event := range events {
			writes = append(writes, n.handle(ctx, event))
		}
	})
	defer n.bed.busy.Add(-int64(len(events)))
	for _, write := range writes {
		if err := write(); err != nil {
			return err
		}
	}
	return nil
}

func (n *lightNode) handle(ctx context.Context, event podEvent) (write func() error) {
	pod := event.pod
	switch {
	case event.removed:
		n.stop(pod.UID)
		n.kubelet.Forget(pod.UID)
		return func() error { return nil }
	case event.stopped:
		// The scheduler has long known that the pod is leaving, so its end excuses no refusal.
		n.end(pod.UID)
		return func() error { return n.bed.delete(ctx, pod.Name, 0) }
	case pod.DeletionTimestamp != nil && n.stopsSlowly(pod):
		return func() error { return nil }
	case pod.DeletionTimestamp != nil:
		n.stop(pod.UID)
		return func() error { return n.bed.delete(ctx, pod.Name, 0) }
	}
	if isForeign(pod) {
		n.surprise(causeForeignPod)
	}
	verdict, err := n.run(pod)
	if err != nil {
		return func() error { return err }
	}
	if verdict.Admit {
		return func() error { return n.bed.setPhase(ctx, pod, corev1.PodRunning, "") }
	}
	n.history.refused(pod, verdict)
	if n.bed.keepsFailed.Load() {
		return func() error { return n.bed.setPhase(ctx, pod, corev1.PodFailed, verdict.Reason) }
	}
	return func() error { return n.bed.finish(ctx, pod, corev1.PodFailed, verdict.Reason) }
}

// run puts a pod to the kubelet, and starts it if it is admitted. The caller holds the lock.
func (n *lightNode) run(pod *corev1.Pod) (managers.Verdict, error) {
	defer n.changed()
	verdict := n.kubelet.AdmitOn(n.object, pod)
	if !verdict.Admit {
		return verdict, nil
	}
	started := *pod
	started.Status.Phase = corev1.PodRunning
	n.pods[pod.UID] = kubelet.NewPod(&started)
	n.history.admitted(pod)
	return verdict, n.kubelet.StartPod(pod.UID)
}

// stopsSlowly starts the timer of a running pod that takes time to stop, if it is given any. The caller holds the lock.
func (n *lightNode) stopsSlowly(pod *corev1.Pod) bool {
	delay, err := time.ParseDuration(pod.Annotations[node.StopIn])
	if err != nil || n.pods[pod.UID] == nil || ptr.Deref(pod.DeletionGracePeriodSeconds, 0) == 0 {
		return false
	}
	n.bed.busy.Add(1)
	time.AfterFunc(delay, func() {
		n.receive(podEvent{pod: pod, stopped: true})
		n.bed.busy.Add(-1)
	})
	return true
}

// stop ends a pod before the scheduler can know of it. The caller holds the lock.
func (n *lightNode) stop(uid types.UID) {
	if n.pods[uid] != nil {
		n.surprise(causePodEnded)
	}
	n.end(uid)
}

// end releases a pod if it runs. The caller holds the lock.
func (n *lightNode) end(uid types.UID) {
	if n.pods[uid] == nil {
		return
	}
	delete(n.pods, uid)
	n.kubelet.End(uid)
	n.changed()
}

// complete lets a running pod succeed. The kubelet frees it before the API hears of it.
func (n *lightNode) complete(ctx context.Context, pod *corev1.Pod) error {
	n.locked(func() { n.stop(pod.UID) })
	return n.bed.finish(ctx, pod, corev1.PodSucceeded, "")
}

// restartKubelet brings a stopped kubelet back. It takes the pods that came meanwhile by age, not by binding.
func (n *lightNode) restartKubelet(ctx context.Context) error {
	var refused map[types.UID]managers.Verdict
	var lost []*corev1.Pod
	n.locked(func() {
		n.surprise(causeRestart)
		// A memory manager that rejects its own state file leaves the old managers running, which will do.
		refused, _ = n.kubelet.Restart()
		_ = n.kubelet.BatchWrites() // it worked at the start
		for uid := range refused {
			lost = append(lost, n.bed.census.get(n.pods[uid].Name))
			delete(n.pods, uid)
		}
		slices.SortStableFunc(n.inbox, func(a, b podEvent) int { return a.pod.CreationTimestamp.Compare(b.pod.CreationTimestamp.Time) })
		n.down = false
		n.changed()
	})
	n.bed.admissions.Add(n)
	var errs []error
	for _, pod := range lost {
		if pod != nil {
			errs = append(errs, n.bed.finish(ctx, pod, corev1.PodFailed, refused[pod.UID].Reason))
		}
	}
	return errors.Join(errs...)
}

// setDevices has a device plugin report a change.
func (n *lightNode) setDevices(ctx context.Context, resource string, devices []managers.Device) (err error) {
	var status corev1.NodeStatus
	n.locked(func() {
		n.surprise(causeDevices)
		err = n.kubelet.SetDevices(resource, devices)
		n.object = n.object.DeepCopy()
		n.object.Status.Capacity, n.object.Status.Allocatable = n.kubelet.Resources()
		status = n.object.Status
		n.changed()
	})
	patch, marshalErr := json.Marshal(map[string]corev1.NodeStatus{"status": status})
	if err := errors.Join(err, marshalErr); err != nil {
		return err
	}
	return persist(ctx, func() error {
		_, err := n.bed.Clientset.CoreV1().Nodes().PatchStatus(ctx, n.name, patch)
		return err
	})
}

func (b *bed) setPhase(ctx context.Context, pod *corev1.Pod, phase corev1.PodPhase, reason string) error {
	if b.silenced.Load() {
		return nil
	}
	update := pod.DeepCopy()
	update.ResourceVersion, update.ManagedFields = "", nil
	update.Status.Phase, update.Status.Reason, update.Status.StartTime = phase, reason, new(metav1.Now())
	if phase == corev1.PodRunning {
		update.Status.Conditions = append(update.Status.Conditions, corev1.PodCondition{Type: corev1.PodReady, Status: corev1.ConditionTrue})
	}
	return b.writeStatus(ctx, update)
}

// writeStatus replaces a pod's status whatever its version, which costs the API server less than a patch.
func (b *bed) writeStatus(ctx context.Context, pod *corev1.Pod) error {
	return persist(ctx, func() error {
		_, err := b.Clientset.CoreV1().Pods(pod.Namespace).UpdateStatus(ctx, pod, metav1.UpdateOptions{})
		if apierrors.IsConflict(err) {
			return nil // the pod is gone
		}
		return err
	})
}

// finish writes a pod's last phase and then removes it, as its controller would.
func (b *bed) finish(ctx context.Context, pod *corev1.Pod, phase corev1.PodPhase, reason string) error {
	if err := b.setPhase(ctx, pod, phase, reason); err != nil {
		return err
	}
	return b.delete(ctx, pod.Name, 0)
}
