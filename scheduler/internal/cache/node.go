package cache

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/nearside-operator/nearside/internal/ledger"
	"github.com/nearside-operator/nearside/internal/numa"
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
	Unreported
	ExporterDown
	Unreadable
	Stale
	standings
)

// String gives the standing as a metric label.
func (s Standing) String() string {
	return [standings]string{"usable", "no_exporter", "paused", "pending", "exporter_down", "unreadable", "stale"}[s]
}

// View is what was known of a node at one moment.
type View struct {
	// State is nil when there are too many possible states, and when there is no usable report.
	State *numa.Node
	// Resources are those that the kubelet accounts for by zone.
	Resources []corev1.ResourceName
	// Scope is that of the Topology Manager. Empty means the default.
	Scope numa.Scope
	// Err says why an Unreadable report is so.
	Err error

	reported *numa.Node
	standing Standing
	staleAt  time.Time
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

// StateFor returns the states to judge a pod by, or nil if it cannot be judged.
// A pod that would hold nothing does not have to wait for the states to be known.
func (v *View) StateFor(shape *numa.Pod) *numa.Node {
	if v.State == nil && v.reported != nil && !v.reported.Holds(shape) {
		return v.reported
	}
	return v.State
}

// unknown is the view of a node of which nothing has been heard.
var unknown = &View{standing: NoExporter}

// node is everything about one node.
type node struct {
	name string
	// view is nil after a change, until it is next asked for.
	view atomic.Pointer[View]
	// memo has a kind of pod that fits by the view in its upper bits, and that kind's score in the lowest eight.
	memo *atomic.Uint64

	mu        sync.Mutex
	ledger    ledger.Ledger
	published *published
	exporters map[types.UID]Standing
	// changedAt is the fleet's clock at the last change.
	changedAt uint64
	// changed is closed at the next change. It is nil while no bind waits.
	changed chan struct{}
	// refused has the shapes of waiting pods that were turned away here.
	refused map[*waitGroup]Refusal
	// removed is set once the fleet no longer holds this node.
	removed bool
}

// ref can be asked of a nil node.
func (n *node) ref() Ref {
	if n == nil {
		return Ref{}
	}
	return Ref{n, n.memo}
}

func (n *node) forgetView() {
	n.view.Store(nil)
	n.memo.Store(0)
}

func (n *node) currentView() *View {
	if view := n.view.Load(); view != nil {
		return view
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.lockedView()
}

func (n *node) lockedView() *View {
	view := n.view.Load()
	if view == nil {
		view = n.viewWithoutState()
		if view.standing == Usable {
			view.State = n.ledger.State()
		}
		n.view.Store(view)
	}
	return view
}

func (n *node) viewWithoutState() *View {
	view := &View{standing: n.standing()}
	switch view.standing {
	case Unreadable:
		view.Err = n.published.err
	case Usable:
		view.reported, view.Resources = n.published.report.State, n.published.resources
		view.Scope = n.published.scope
		if _, oldest := n.ledger.Unreported(); !oldest.IsZero() {
			view.staleAt = oldest.Add(StaleAfter)
		}
	}
	return view
}

func (n *node) known() bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.standing() != NoExporter
}

func (n *node) standing() Standing {
	// During a rollout a node can have two exporter pods, and the better one counts.
	exporter := NoExporter
	for _, standing := range n.exporters {
		if exporter == NoExporter || standing < exporter {
			exporter = standing
		}
	}
	switch {
	case n.published == nil && (exporter == NoExporter || exporter == Paused):
		return exporter
	case n.published == nil:
		return Unreported
	case n.published.err != nil:
		return Unreadable
	case !n.published.ours:
		return Usable
	case exporter == NoExporter:
		return ExporterDown
	default:
		return exporter
	}
}

// beginBind blocks until it is the pod's turn, and reports whether the pod still fits.
func (n *node) beginBind(ctx context.Context, uid types.UID) (bool, error) {
	for {
		turn, changed := n.tryBind(uid)
		if turn != ledger.Wait {
			return turn == ledger.Go, nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return false, context.Cause(ctx)
		}
	}
}

func (n *node) tryBind(uid types.UID) (ledger.Turn, <-chan struct{}) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.viewWithoutState().Standing(time.Now()) != Usable {
		return ledger.Withdraw, nil
	}
	reordered := !n.ledger.IsNext(uid)
	turn := n.ledger.BeginBind(uid)
	switch {
	case turn == ledger.Go && reordered:
		n.forgetView()
	case turn == ledger.Wait && n.changed == nil:
		n.changed = make(chan struct{})
	}
	return turn, n.changed
}

func (n *node) wakeBinds() {
	if n.changed != nil {
		close(n.changed)
		n.changed = nil
	}
}
