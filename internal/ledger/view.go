package ledger

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/nearside-operator/nearside/internal/numa"
)

// View is what a ledger knew at one moment. It can be read without a lock.
type View struct {
	// State is nil when there are too many possible states, and when there is no usable report.
	State *numa.Node
	// Report is nil when there is no usable report, and Err then says why if it is unreadable.
	Report *Report
	Err    error

	standing Standing
	staleAt  time.Time
}

// View returns what is known of the node, supposing that the pods in gone have left.
func (l *Ledger) View(gone ...types.UID) *View {
	view := l.viewWithoutState()
	if view.standing == Usable {
		view.State = l.State(gone...)
	}
	return &view
}

func (l *Ledger) viewWithoutState() View {
	view := View{standing: l.standing(), Err: l.unreadable}
	if view.standing == Usable {
		view.Report = l.report
		if _, oldest := l.Unreported(); !oldest.IsZero() {
			view.staleAt = oldest.Add(StaleAfter)
		}
	}
	return view
}

// Standing judges the node's report at the given time.
func (v *View) Standing(now time.Time) Standing {
	if !v.staleAt.IsZero() && now.After(v.staleAt) {
		return Stale
	}
	return v.standing
}

// Known reports whether the node has a report or an exporter pod.
func (v *View) Known() bool { return v.standing != NoExporter }

// Obstacle is the step of [View.Judge] at which a pod was refused.
type Obstacle uint8

// The obstacles, in the order in which they are looked for.
const (
	// NoObstacle means that the pod may be bound.
	NoObstacle Obstacle = iota
	// NotOurs means that the pod asks for alignment, and that the node is in no node group.
	NotOurs
	// ReportUnusable means that the standing is not Usable.
	ReportUnusable
	// TooManyStates means that the verdict has to wait for the next report.
	TooManyStates
	// DeviceUnreported means that the Node offers a device of the pod's that the report lacks.
	DeviceUnreported
	// KubeletRefuses means that the kubelet refuses the pod in a state that it could be in.
	KubeletRefuses
)

// Judgement is a node's answer to a pod, without the numbers. It is kept small, as the scheduler's filter gets one for every node.
type Judgement struct {
	Obstacle Obstacle
	Standing Standing
	// Cause is the model's answer.
	Cause numa.Cause
	// States are those by which the model judged the pod. They are nil if it was not asked.
	States *numa.Node
}

// Label names the answer in metrics and in machine-readable output.
func (j Judgement) Label() string {
	switch j.Obstacle {
	case NotOurs, ReportUnusable:
		return j.Standing.String()
	case DeviceUnreported:
		return "device_unreported"
	}
	return j.Cause.Label()
}

// Judge decides whether a pod may be bound to the node. It does not allocate for a pod of one container that may.
func (v *View) Judge(pod *Request, node *corev1.Node, selection *Selection, now time.Time) Judgement {
	standing, states := v.Standing(now), v.State
	if standing != Usable {
		switch {
		case selection.Ours(node, v.Known()):
			return Judgement{Obstacle: ReportUnusable, Standing: standing}
		case pod.AsksForAlignment:
			return Judgement{Obstacle: NotOurs, Standing: standing}
		}
		return Judgement{Standing: standing}
	}
	if states == nil {
		if v.Report.State.Holds(pod.Shape) {
			return Judgement{Obstacle: TooManyStates, Cause: numa.CauseUncertain}
		}
		states = v.Report.State // what the other pods hold does not matter to this one
	}
	if len(pod.Devices) > 0 && pod.UnreportedDevice(states, node) != "" {
		return Judgement{Obstacle: DeviceUnreported}
	}
	if cause := states.Check(pod.Shape).Cause; cause != numa.Fits {
		return Judgement{Obstacle: KubeletRefuses, Cause: cause, States: states}
	}
	return Judgement{States: states}
}
