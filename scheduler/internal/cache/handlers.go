package cache

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"

	"github.com/nearside-operator/nearside/internal/ledger"
	"github.com/nearside-operator/nearside/internal/podinfo"
	"github.com/nearside-operator/nearside/internal/wellknown"
)

func newReportInformer(client rest.Interface) cache.SharedIndexInformer {
	source := reportSource{client}
	return cache.NewSharedIndexInformerWithOptions(newOptionalAPI(source.list, source.watch), &published{},
		cache.SharedIndexInformerOptions{ObjectDescription: "NodeResourceTopology"})
}

type reportHandler struct{ *Fleet }

func (h reportHandler) OnAdd(obj any, _ bool) {
	p := obj.(*published)
	if p.err != nil {
		klog.Background().Error(p.err, "Cannot read a NodeResourceTopology; its node takes no aligned pods", "node", p.Name)
	}
	h.publish(p.Name, p)
}

func (h reportHandler) OnUpdate(_, obj any) { h.OnAdd(obj, false) }

func (h reportHandler) OnDelete(obj any) { h.publish(lastState[*published](obj).Name, nil) }

func lastState[T any](obj any) T {
	if tombstone, ok := obj.(cache.DeletedFinalStateUnknown); ok {
		obj = tombstone.Obj
	}
	return obj.(T)
}

// podHandler reads the scheduler's own pod informer, where a pod that has finished is deleted.
type podHandler struct{ *Fleet }

func (h podHandler) OnAdd(obj any, initial bool) {
	pod := obj.(*corev1.Pod)
	if fresh := h.advanceVersion(pod); pod.Spec.NodeName != "" {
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
		delete(n.exporters, pod.UID)
		if podinfo.IsMirror(pod) {
			n.ledger.Forget(pod.UID)
		} else if ours := n.ledger.End(pod.UID); ours && pod.Status.Phase == corev1.PodPending {
			h.suspects.Add(podRef{pod.Namespace, pod.Name, pod.UID})
		}
	})
}

// advanceVersion reports whether this is the newest event so far. The events
// that follow a broken watch come in the order of names, and so are not.
func (h podHandler) advanceVersion(pod *corev1.Pod) bool {
	if order, err := resourceversion.CompareResourceVersion(pod.ResourceVersion, h.lastVersion); err == nil && order <= 0 {
		return false
	}
	h.lastVersion = pod.ResourceVersion
	return true
}

func (h podHandler) observe(pod *corev1.Pod, fresh bool) {
	entry := ledger.Pod{UID: pod.UID, Namespace: pod.Namespace, Name: pod.Name}
	if shape := boundShape(pod); !shape.Indifferent() {
		entry.Shape = shape
	}
	seen := ledger.Sighting{Progress: progress(pod), At: time.Now()}
	seen.InOrder = fresh && !seen.Started && !seen.Terminating && !podinfo.IsMirror(pod)

	h.waiting.remove(pod.UID)
	h.change(pod.Spec.NodeName, func(n *node) {
		n.ledger.Observe(entry, seen)
		h.noteExporter(n, pod)
	})
	// What is left after this is a reservation on another node than the one that got the pod.
	h.reservations.CompareAndDelete(pod.UID, pod.Spec.NodeName)
	h.Unreserve(pod.UID)
}

func (h podHandler) update(old, pod *corev1.Pod) {
	before, after := progress(old), progress(pod)
	advance := func(n *node) {
		n.ledger.Advance(pod.UID, after)
		h.noteExporter(n, pod)
	}
	switch {
	case before.Terminating != after.Terminating, h.isExporter(old), h.isExporter(pod):
		h.change(pod.Spec.NodeName, advance)
	case before != after: // a start matters only to reports that are yet to come
		h.read(pod.Spec.NodeName, advance)
	}
}

func progress(pod *corev1.Pod) ledger.Progress {
	return ledger.Progress{
		Started:     pod.Status.StartTime != nil || pod.Status.Phase == corev1.PodRunning,
		Terminating: pod.DeletionTimestamp != nil && !podinfo.IsMirror(pod),
	}
}

func (f *Fleet) isExporter(pod *corev1.Pod) bool {
	return pod.Namespace == f.namespace && pod.Labels[wellknown.ExporterLabel] == wellknown.Exporter
}

func (f *Fleet) noteExporter(n *node, pod *corev1.Pod) {
	if !f.isExporter(pod) {
		delete(n.exporters, pod.UID)
		return
	}
	if n.exporters == nil {
		n.exporters = map[types.UID]Standing{}
	}
	n.exporters[pod.UID] = exporterStanding(pod)
}

// exporterStanding reads the readiness gates as well as Ready: the exporter
// closes them when the kubelet is away, and only the kubelet updates Ready.
func exporterStanding(pod *corev1.Pod) Standing {
	unmet := func(gate corev1.PodReadinessGate) bool {
		return podinfo.Condition(pod, gate.ConditionType).Status != corev1.ConditionTrue
	}
	switch {
	case pod.Labels[wellknown.PausedLabel] == "true":
		return Paused
	case pod.DeletionTimestamp != nil, unmet(corev1.PodReadinessGate{ConditionType: corev1.PodReady}),
		slices.ContainsFunc(pod.Spec.ReadinessGates, unmet):
		return ExporterDown
	default:
		return Usable
	}
}
