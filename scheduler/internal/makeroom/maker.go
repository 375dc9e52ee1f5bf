// Package makeroom holds nodes, suggests moves or makes them, for the pods and gangs that wait only because free capacity is split.
//
// It works in the leader, outside the scheduling loop, which sees only its holds:
//
//	waited long enough ─► plan ─┬─ Suggest: an event
//	                            ├─ Hold:    hold the nodes ───────────────────────────────────────┐
//	                            └─ Move:    dry run ─► hold ─► check ─► evict one ─► replacement  │
//	                                                             ▲                    is ready    ▼
//	                                                             └───────────────────────┴─► bound, deleted or late: release
//
// Only the record of recent moves is stored. A new leader holds nothing, lets the last recorded move end, and plans afresh.
package makeroom

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	utilcache "k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/component-base/metrics/legacyregistry"
	"k8s.io/klog/v2"
	"k8s.io/kubernetes/pkg/scheduler"
	"k8s.io/kubernetes/pkg/scheduler/framework"

	v1 "github.com/nearside-operator/nearside/api/nodetopology/v1"
	"github.com/nearside-operator/nearside/internal/ledger"
	"github.com/nearside-operator/nearside/internal/module/guard"
	"github.com/nearside-operator/nearside/internal/placement/room"
	"github.com/nearside-operator/nearside/scheduler/internal/gangs"
	"github.com/nearside-operator/nearside/scheduler/internal/plugin"
)

const (
	// restFactor is the ratio of a rest to the time that the planning before it took.
	restFactor = 40
	// freshFor is how long one reading of the cluster serves further subjects.
	freshFor = 30 * time.Second
	// heldShare is the number of usable nodes for each that may be held while its pods end.
	heldShare = 10
)

// maker makes room for the pods of one profile.
type maker struct {
	settings
	sched   *scheduler.Scheduler
	profile framework.Framework
	replica *plugin.Replica
	gangs   *gangs.Coordinator
	logger  klog.Logger
	sources *sources
	journal *journal
	// cycle is locked while the scheduling loop works on a pod or a gang.
	cycle sync.Mutex

	// pauses has a pause by the key of like subjects. Outlasted has the names of the nodes whose pods
	// have outlasted a hold, and refused the UIDs of the pods whose eviction was refused.
	pauses, outlasted, refused *utilcache.Expiring
	// heldInVain has, by node name, how long the node has lately been held for pods that were then deleted.
	heldInVain *utilcache.Expiring
	heldNodes  atomic.Int64

	// holdLimit is the number of held nodes at which no more are held. Only the loop uses it, and the fields below.
	holdLimit int
	restUntil time.Time
	// tookOver is set once no earlier leader's move is under way.
	tookOver bool
}

// Attach starts making room once the scheduler leads, if a profile asks for it. Otherwise it changes nothing.
// Call it before the scheduler's informers start, and before the gangs' coordinator is attached.
func Attach(ctx context.Context, sched *scheduler.Scheduler, replica *plugin.Replica, coordinator *gangs.Coordinator) error {
	profiles := slices.DeleteFunc(slices.Sorted(maps.Keys(sched.Profiles)), func(name string) bool {
		p := replica.Plugin(name)
		return p == nil || p.MakeRoom() == nil || p.MakeRoom().Mode == v1.MakeRoomDisabled
	})
	if len(profiles) == 0 {
		return nil
	}
	if len(profiles) > 1 {
		return fmt.Errorf("profiles %s and %s both set makeRoom; keep it in one", profiles[0], profiles[1])
	}
	s, err := settingsOf(replica.Plugin(profiles[0]).MakeRoom())
	if err != nil {
		return fmt.Errorf("makeRoom of profile %s: %w", profiles[0], err)
	}
	m := &maker{
		settings: s, sched: sched, profile: sched.Profiles[profiles[0]], replica: replica, gangs: coordinator, logger: klog.FromContext(ctx),
		pauses: utilcache.NewExpiring(), outlasted: utilcache.NewExpiring(), refused: utilcache.NewExpiring(), heldInVain: utilcache.NewExpiring(),
		holdLimit: 1,
	}
	m.sources = newSources(sched, m.profile, replica)
	m.journal = &journal{configMaps: m.profile.ClientSet().CoreV1().ConfigMaps(replica.Namespace), lease: &replica.Lease}
	legacyregistry.RawMustRegister(m.metrics()...)
	m.followCycles(ctx)
	return nil
}

// followCycles starts the loop when the scheduler first asks for a pod, which only the leader does.
func (m *maker) followCycles(ctx context.Context) {
	next, started := m.sched.NextEntity, false
	m.sched.NextEntity = func(logger klog.Logger) (framework.QueuedEntityInfo, error) {
		if started {
			m.cycle.Unlock()
		} else {
			started = true
			go m.loop(ctx)
		}
		defer m.cycle.Lock()
		return next(logger)
	}
}

// afterCycle runs fn between two scheduling cycles. By then, each pod that passed the filter before a hold was set has been assumed.
func (m *maker) afterCycle(fn func()) {
	m.cycle.Lock()
	defer m.cycle.Unlock()
	fn()
}

func (m *maker) loop(ctx context.Context) {
	if m.mode != v1.MakeRoomHold && !m.sources.watchOwners(ctx) {
		return
	}
	for guard.Sleep(ctx, m.tick()) {
		if err := m.pass(ctx); err != nil {
			m.logger.Error(err, "Cannot plan to make room; trying again")
			guard.Sleep(ctx, max(m.retry(), time.Second))
		}
	}
}

// pass plans for each subject that is due, until pods have been moved for one.
func (m *maker) pass(ctx context.Context) error {
	var planner *room.Planner
	for _, pod := range m.waiting() {
		if int(m.heldNodes.Load()) >= m.holdLimit {
			return nil
		}
		if m.subjectOf(pod) == nil || !guard.Sleep(ctx, time.Until(m.restUntil)) {
			continue
		}
		s, start := m.subjectOf(pod), time.Now() // the rest may have been long
		if s == nil {
			continue
		}
		var err error
		if planner == nil || start.Sub(planner.Now) > freshFor {
			planner, err = m.newPlanner(ctx)
		}
		if err != nil {
			m.advise(s, outcomeNotFound, err.Error())
			return err
		}
		plan := m.planFor(planner, s)
		m.spent(start)
		if m.act(ctx, s, plan) {
			return nil
		}
	}
	return nil
}

// spent notes planning that began at start. The rest that follows leaves the CPU to the scheduling of other pods.
func (m *maker) spent(start time.Time) {
	took := time.Since(start)
	planning.Observe(took.Seconds())
	m.restUntil = time.Now().Add(restFactor * took)
}

func (m *maker) newPlanner(ctx context.Context) (*room.Planner, error) {
	in := m.sources.read(ctx)
	in.MaxMoves = m.perPlan
	usable := 0
	for _, n := range in.Cluster.Nodes {
		if n.Standing == ledger.Usable {
			usable++
		}
	}
	m.holdLimit = max(usable/heldShare, 1)
	if m.mode != v1.MakeRoomMove {
		return room.NewPlanner(in), nil
	}
	history, err := m.journal.read(ctx)
	if err != nil {
		return nil, err
	}
	in.Limits = new(m.limits)
	in.Limits.History, in.Limits.Refused = history, func(pod *corev1.Pod) bool {
		_, refused := m.refused.Get(pod.UID)
		return refused
	}
	return room.NewPlanner(in), nil
}

func (m *maker) planFor(planner *room.Planner, s *subject) room.Plan {
	// A gang gives up the room that it keeps by itself once nodes are held for it.
	request := room.Request{Pods: s.needed, Closed: m.replica.Holds.HeldByOthers(gangs.HoldOwner(s.gang))}
	if m.mode == v1.MakeRoomHold {
		for _, n := range planner.Cluster.Nodes {
			if _, outlasted := m.outlasted.Get(n.Name); outlasted {
				request.Closed.Insert(n.Name)
			}
		}
		return planner.Hold(request)
	}
	if m.mode == v1.MakeRoomMove {
		if whyNot := m.whyNotNow(planner, s); whyNot != "" {
			return room.Plan{WhyNot: whyNot}
		}
	}
	return planner.Moves(request)
}

// whyNotNow is empty unless an earlier move rules out new ones for the subject.
func (m *maker) whyNotNow(planner *room.Planner, s *subject) string {
	// The hold on that move's destination ended with its leader, so a new plan could give the place away.
	if !m.tookOver {
		if pod := planner.Unfinished(m.deadline); pod != "" {
			return "an earlier leader has evicted " + pod + ", whose replacement is not ready yet"
		}
		m.tookOver = true
	}
	if slices.ContainsFunc(s.needed, planner.Limits.History.MayBeReplacement) {
		return "a pod of its owner has lately been moved, and one move must not lead to another"
	}
	return ""
}

// act reports whether it has carried out a plan of moves, after which the cluster must be read anew.
func (m *maker) act(ctx context.Context, s *subject, plan room.Plan) (moved bool) {
	switch held := int(m.heldNodes.Load()); {
	case !plan.Found():
		m.advise(s, outcomeNotFound, plan.WhyNot)
	case m.mode == v1.MakeRoomSuggest:
		m.advise(s, outcomeSuggested, describeMoves(plan))
	case m.mode == v1.MakeRoomMove:
		m.newRun(s, plan).moveAll(ctx)
		return true
	case held > 0 && held+len(plan.Nodes()) > m.holdLimit:
		m.advise(s, outcomeNotFound, "")
	default:
		r := m.newRun(s, plan)
		r.begin()
		go r.outwait(ctx)
	}
	return false
}
