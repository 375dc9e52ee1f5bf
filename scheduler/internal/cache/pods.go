package cache

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	toolscache "k8s.io/client-go/tools/cache"

	"github.com/nearside-operator/nearside/internal/ledger"
	"github.com/nearside-operator/nearside/internal/podinfo"
)

func lastState[T any](obj any) T {
	if tombstone, ok := obj.(toolscache.DeletedFinalStateUnknown); ok {
		obj = tombstone.Obj
	}
	return obj.(T)
}

// podHandler reads the scheduler's own pod informer, where a pod that has finished is deleted.
type podHandler struct{ *Cache }

func (h podHandler) OnAdd(obj any, initial bool) {
	pod := obj.(*corev1.Pod)
	fresh := h.advanceVersion(pod)
	if pod.Spec.NodeName != "" {
		h.observe(pod, fresh && !initial)
	}
}

func (h podHandler) OnUpdate(oldObj, newObj any) {
	old, pod := oldObj.(*corev1.Pod), newObj.(*corev1.Pod)
	switch {
	case old.UID != pod.UID: // re-created while the watch was down
		h.OnDelete(old)
		h.OnAdd(pod, true)
	case old.Spec.NodeName == "":
		h.OnAdd(pod, false)
	default:
		h.advanceVersion(pod)
		h.update(old, pod)
	}
}

func (h podHandler) OnDelete(obj any) {
	pod := lastState[*corev1.Pod](obj)
	h.waiting.remove(pod.UID)
	h.Unreserve(pod.UID)
	if pod.Spec.NodeName == "" {
		return
	}
	h.change(pod.Spec.NodeName, func(n *node) {
		if podinfo.IsMirror(pod) {
			n.ledger.Forget(pod.UID)
			return
		}
		ours := n.ledger.End(pod.UID)
		if ours && pod.Status.Phase == corev1.PodPending {
			h.neverStarted.Add(podRef{pod.Namespace, pod.Name, pod.UID})
		}
	})
}

// advanceVersion reports whether this is the newest event so far. The events
// that follow a broken watch come in the order of names, so not all of them are.
func (h podHandler) advanceVersion(pod *corev1.Pod) bool {
	if order, err := resourceversion.CompareResourceVersion(pod.ResourceVersion, h.lastVersion); err == nil && order <= 0 {
		return false
	}
	h.lastVersion = pod.ResourceVersion
	return true
}

func (h podHandler) observe(pod *corev1.Pod, fresh bool) {
	entry := ledger.NewPod(pod)
	seen := ledger.Observation{Progress: ledger.ProgressOf(pod), At: time.Now()}
	seen.InOrder = fresh && !seen.Started && !seen.Terminating && !podinfo.IsMirror(pod)

	h.waiting.remove(pod.UID)
	h.change(pod.Spec.NodeName, func(n *node) {
		n.ledger.Observe(entry, seen)
		n.ledger.TrackExporter(pod, h.namespace)
		n.trackPool(pod, h.namespace)
	})
	// The ledger has taken over a reservation on this node. One on any other node is void.
	h.reservations.CompareAndDelete(pod.UID, pod.Spec.NodeName)
	h.Unreserve(pod.UID)
}

func (h podHandler) update(old, pod *corev1.Pod) {
	before, after := ledger.ProgressOf(old), ledger.ProgressOf(pod)
	advance := func(n *node) {
		n.ledger.Advance(pod.UID, after)
		n.ledger.TrackExporter(pod, h.namespace)
		n.trackPool(pod, h.namespace)
	}
	switch {
	case before.Terminating != after.Terminating, ledger.IsExporter(old, h.namespace), ledger.IsExporter(pod, h.namespace):
		h.change(pod.Spec.NodeName, advance)
	case before != after: // a start matters only to reports that are yet to come
		h.read(pod.Spec.NodeName, advance)
	}
}
