// Package mover carries out a plan of defrag, through the Eviction API.
package mover

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/nearside-operator/nearside/internal/kubectl/advisor"
	"github.com/nearside-operator/nearside/internal/kubectl/answer"
	"github.com/nearside-operator/nearside/internal/kubectl/cordon"
	"github.com/nearside-operator/nearside/internal/module/guard"
	"github.com/nearside-operator/nearside/internal/numa"
)

// Mover has what a run needs of its surroundings.
type Mover struct {
	Core corev1client.CoreV1Interface
	Now  func() time.Time
	// Read reads the cluster and the plan's subjects anew.
	Read   func(context.Context) (*advisor.Cluster, []advisor.Subject, error)
	Search advisor.Search
	// Timeout limits each wait for a pod.
	Timeout time.Duration
	// Say is given a line for each step. Calls do not overlap.
	Say func(line string)

	// leftovers are the marks that are known to be of killed runs.
	leftovers Leftovers
}

// stop is the cluster's reason not to go on. Any other error is a failure.
type stop string

func (s stop) Error() string { return string(s) }

// run is one plan that is being carried out.
type run struct {
	*Mover
	advisor.Underway
	result  answer.Applied
	cordons cordon.Holder
	// held are the nodes that the run has cordoned, or may have.
	held []string
	// evicted has the node of each pod that has been evicted.
	evicted map[types.UID]string
	// returning are the replacements that wait for the cordons to end, and wanted the subjects' pods that do.
	returning []*replacement
	wanted    []*corev1.Pod
}

// Apply makes at most the plan's moves. However it ends, it lifts its cordons. The error is nil unless the outcome is failed.
func (m *Mover) Apply(ctx context.Context, plan *answer.Plan) (*answer.Applied, error) {
	r := &run{Mover: m, Underway: advisor.Underway{Cordon: plan.Cordon, Moves: plan.Moves}, cordons: m.newHolder(), evicted: map[types.UID]string{}}
	err := r.carryOut(ctx)
	var reason stop
	switch {
	case err == nil:
		r.result.Outcome = answer.OutcomeDone
	case errors.As(err, &reason):
		r.result.Outcome, r.result.Message, err = answer.OutcomeStopped, err.Error(), nil
	default:
		r.result.Outcome, r.result.Message = answer.OutcomeFailed, err.Error()
	}
	return &r.result, err
}

var errInterrupted = errors.New("interrupted")

func (r *run) carryOut(ctx context.Context) error {
	for _, step := range []func() error{
		func() error { return r.dryRun(ctx) },
		func() error { return r.whileCordoned(ctx, r.moveAll) },
		func() error { return r.awaitRest(ctx) },
	} {
		err := step()
		if ctx.Err() != nil && !errors.Is(err, errStillCordoned) {
			return errInterrupted
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// moveAll ends because each turn takes a move off the list, and a check adds none.
func (r *run) moveAll(ctx context.Context) error {
	for len(r.Moves) > 0 {
		if err := r.recheck(ctx); err != nil {
			return err
		}
		if len(r.Moves) == 0 {
			r.Say("No more moves are needed.")
			return nil
		}
		next := r.Moves[0]
		r.Moves = r.Moves[1:]
		if err := r.move(ctx, next); err != nil {
			return err
		}
	}
	return nil
}

// recheckAttempts gives a budget's status and the nodes' reports three seconds to follow the last move.
const recheckAttempts, recheckPause = 4, time.Second

// recheck reads the cluster, and keeps the moves that are still needed.
func (r *run) recheck(ctx context.Context) error {
	deadline := r.Now().Add(r.Timeout)
	for attempt := 1; ; attempt++ {
		cluster, subjects, err := r.Read(ctx)
		if err != nil {
			return err
		}
		if err := r.checkCordons(cluster); err != nil {
			return err
		}
		own := slices.DeleteFunc(slices.Clone(r.held), func(name string) bool { return !isMarked(cluster.Node(name).Object) })
		moves, whyNot := cluster.Uncordoned(own...).Recheck(subjects, r.Underway, r.Search)
		if whyNot == "" {
			r.Moves, r.wanted = moves, nil
			for _, s := range subjects {
				r.wanted = append(r.wanted, s.Waiting()...)
			}
			return nil
		}
		if attempt >= recheckAttempts && (!r.reportsEvicted(cluster) || r.Now().After(deadline)) {
			return stop("the plan no longer holds: " + whyNot)
		}
		if !guard.Sleep(ctx, recheckPause) {
			return ctx.Err()
		}
	}
}

// reportsEvicted reports whether a node's report still lists a pod that the run has evicted.
func (r *run) reportsEvicted(cluster *advisor.Cluster) bool {
	for uid, node := range r.evicted {
		report := cluster.Node(node).Report
		if report != nil && slices.ContainsFunc(report.Pods, func(h numa.Holding) bool { return h.UID == uid }) {
			return true
		}
	}
	return false
}

// move evicts one pod, and waits for its replacement.
func (r *run) move(ctx context.Context, move answer.Move) error {
	next, err := r.expectReplacement(ctx, move)
	if err != nil {
		return err
	}
	evicted := false
	if next != nil {
		evicted, err = r.evict(ctx, move, false)
	}
	if err != nil {
		return err
	}
	if !evicted {
		r.Say(fmt.Sprintf("Pod %s has gone or changed, and is not evicted.", move.Pod))
		return r.recheck(ctx)
	}
	next.position = len(r.result.Evicted)
	r.evicted[move.UID], r.result.Evicted = move.From, append(r.result.Evicted, answer.Eviction{Pod: move.Pod})
	r.Say(fmt.Sprintf("Evicted %s; waiting for its replacement.", move.Pod))
	waiting, err := r.awaitReplacement(ctx, next, move.To == move.From)
	if waiting != nil {
		r.returning, r.Returning = append(r.returning, next), append(r.Returning, waiting.UID)
	}
	return err
}

// awaitRest waits for the pods that the cordons have kept from their nodes.
func (r *run) awaitRest(ctx context.Context) error {
	for _, next := range r.returning {
		if _, err := r.awaitReplacement(ctx, next, false); err != nil {
			return err
		}
	}
	return r.awaitWanted(ctx)
}
