package ledger

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/nearside-operator/nearside/internal/podinfo"
	"github.com/nearside-operator/nearside/internal/wellknown"
)

// StaleAfter is how long a bound pod may go unreported before its node's report is distrusted.
const StaleAfter = time.Minute

// Standing says whether a node's report can be used, and if not, why.
type Standing uint8

// The standings. All but Usable keep out every pod that a kubelet could refuse.
const (
	Usable Standing = iota
	NoExporter
	Paused
	Pending
	ExporterDown
	Unreadable
	Stale
	// Standings is how many there are.
	Standings
)

var standings = [Standings]struct{ label, problem string }{
	Usable:       {"usable", ""},
	NoExporter:   {"no_exporter", "no exporter runs on the node"},
	Paused:       {"paused", "the node group's reports are paused"},
	Pending:      {"pending", "the exporter has not reported yet"},
	ExporterDown: {"exporter_down", "the exporter is not ready, so its report may be out of date"},
	Unreadable:   {"unreadable", "the node's report cannot be read"},
	Stale:        {"stale", "the report is stale: it lacks a pod that was bound over a minute ago"},
}

// String gives the standing's name in metrics and in machine-readable output.
func (s Standing) String() string { return standings[s].label }

// Problem describes a standing. It is empty for Usable.
func (s Standing) Problem() string { return standings[s].problem }

// IsExporter reports whether the pod is one of our exporters, which run in the given namespace.
func IsExporter(pod *corev1.Pod, namespace string) bool {
	return pod.Namespace == namespace && pod.Labels[wellknown.ExporterLabel] == wellknown.Exporter
}

// TrackExporter records the health of one of the node's pods, if it is an exporter of that namespace.
func (l *Ledger) TrackExporter(pod *corev1.Pod, namespace string) {
	if !IsExporter(pod, namespace) {
		delete(l.exporters, pod.UID)
		return
	}
	if l.exporters == nil {
		l.exporters = map[types.UID]Standing{}
	}
	l.exporters[pod.UID] = exporterStanding(pod)
}

// exporterStanding reads the readiness gates as well as Ready: the exporter
// closes them when the kubelet is away, and only the kubelet updates Ready.
func exporterStanding(pod *corev1.Pod) Standing {
	closed := func(gate corev1.PodReadinessGate) bool {
		return podinfo.Condition(pod, gate.ConditionType).Status != corev1.ConditionTrue
	}
	switch {
	case pod.Labels[wellknown.PausedLabel] == "true":
		return Paused
	case pod.DeletionTimestamp != nil, !podinfo.IsReady(pod), slices.ContainsFunc(pod.Spec.ReadinessGates, closed):
		return ExporterDown
	}
	return Usable
}

// Standing judges the node's report at the given time.
func (l *Ledger) Standing(now time.Time) Standing {
	view := l.viewWithoutState()
	return view.Standing(now)
}

// standing is never Stale, which depends on the time.
func (l *Ledger) standing() Standing {
	// During a rollout a node can have two exporter pods, and the better one counts.
	exporter := NoExporter
	for _, standing := range l.exporters {
		if exporter == NoExporter || standing < exporter {
			exporter = standing
		}
	}
	switch {
	case l.unreadable != nil:
		return Unreadable
	case l.report == nil && (exporter == NoExporter || exporter == Paused):
		return exporter
	case l.report == nil:
		return Pending
	case !l.report.NeedsExporter:
		return Usable
	case exporter == NoExporter:
		return ExporterDown
	}
	return exporter
}
