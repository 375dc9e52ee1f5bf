package makeroom

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/nearside-operator/nearside/internal/placement/room"
	"github.com/nearside-operator/nearside/internal/text"
)

// The reasons of events: on a waiting pod, on one that is moved, and on its replacement.
const (
	reasonHeld      = "RoomHeld"
	reasonSuggested = "MovesSuggested"
	reasonMoving    = "MovingPods"
	reasonNotFound  = "NoMovesFound"
	reasonMade      = "RoomMade"
	reasonNotMade   = "RoomNotMade"

	reasonMoved = "Moved"

	reasonReplaces = "ReplacesMovedPod"
	reasonLate     = "ReplacementLate"
)

// The outcomes of a plan, and of a move.
const (
	outcomePlaced    = "placed"
	outcomeExpired   = "expired"
	outcomeAbandoned = "abandoned"
	outcomeStopped   = "stopped"
	outcomeSuggested = "suggested"
	outcomeNotFound  = "not_found"

	outcomeReplaced   = "replaced"
	outcomeUnreplaced = "unreplaced"
	outcomeRefused    = "refused"
)

var (
	plans = prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "nearside_scheduler_room_plans_total",
		Help: "Plans to make room for a waiting pod or gang, by outcome.",
	}, []string{"outcome"})
	moves = prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "nearside_scheduler_room_moves_total",
		Help: "Evictions to make room: replaced by a ready pod, unreplaced at the deadline, or refused.",
	}, []string{"outcome"})
	planning = prometheus.NewHistogram(prometheus.HistogramOpts{
		Name:    "nearside_scheduler_room_planning_seconds",
		Help:    "Time to read the cluster and to make or check one plan.",
		Buckets: prometheus.ExponentialBuckets(0.001, 4, 9),
	})
)

func (m *maker) metrics() []prometheus.Collector {
	// Each series starts at 0, or Prometheus would not see its first increase.
	for _, outcome := range []string{outcomePlaced, outcomeExpired, outcomeAbandoned, outcomeStopped, outcomeSuggested, outcomeNotFound} {
		plans.WithLabelValues(outcome)
	}
	for _, outcome := range []string{outcomeReplaced, outcomeUnreplaced, outcomeRefused} {
		moves.WithLabelValues(outcome)
	}
	held := prometheus.NewGaugeFunc(prometheus.GaugeOpts{
		Name: "nearside_scheduler_room_held_nodes",
		Help: "Nodes that are held to make room for a waiting pod or gang.",
	}, func() float64 { return float64(m.heldNodes.Load()) })
	return []prometheus.Collector{plans, moves, planning, held}
}

const (
	// maxMessage keeps an event within the API's 1,024 bytes.
	maxMessage = 1020
	// maxTold is how many members of a gang get each event.
	maxTold = 16
	// New advice is given at most once in adviceChangesAfter. The same is repeated before its event expires.
	adviceChangesAfter, adviceRepeatsAfter = time.Minute, 30 * time.Minute
)

// event takes a related pod that may be nil.
func (m *maker) event(pod *corev1.Pod, related runtime.Object, kind, reason, message string) {
	m.profile.EventRecorder().Eventf(pod, related, kind, reason, "MakingRoom", "%s", text.Cut(message, maxMessage))
}

func (m *maker) tell(s *subject, kind, reason, message string) {
	m.logger.V(2).Info("Making room", "for", s.name, "reason", reason, "message", message)
	for _, pod := range s.needed[:min(len(s.needed), maxTold)] {
		m.event(cmp.Or(m.sources.current(pod), pod), nil, kind, reason, message)
	}
}

// advise pauses a subject for which nothing is done, and tells it why or what could be, unless the advice is empty.
func (m *maker) advise(s *subject, outcome, advice string) {
	p := m.pauseOf(s.needed[0])
	p.until = time.Now().Add(m.retry())
	since := time.Since(p.advisedAt)
	isNew := outcome != p.outcome || advice != p.advice && since > adviceChangesAfter || since > adviceRepeatsAfter
	if advice != "" && isNew {
		p.outcome, p.advice, p.advisedAt = outcome, advice, time.Now()
		plans.WithLabelValues(outcome).Inc()
		if outcome == outcomeSuggested {
			m.tell(s, corev1.EventTypeNormal, reasonSuggested, "It would fit after these moves, which `kubectl numa defrag --apply` can make: "+advice)
		} else {
			m.tell(s, corev1.EventTypeWarning, reasonNotFound, "No pods are moved for it: "+advice)
		}
	}
	m.setPause(s, p)
}

func describeMoves(plan room.Plan) string {
	var parts []string
	for _, move := range plan.Moves {
		to := move.To
		if room.Returns(move) {
			to = "another of its zones"
		}
		parts = append(parts, fmt.Sprintf("%s from %s to %s", nameOf(move.Pod), move.Pod.Spec.NodeName, to))
	}
	return strings.Join(parts, "; ")
}

func nameOf(pod *corev1.Pod) string { return pod.Namespace + "/" + pod.Name }
