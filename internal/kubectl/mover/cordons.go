package mover

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/uuid"

	"github.com/nearside-operator/nearside/internal/kubectl/advisor"
	"github.com/nearside-operator/nearside/internal/kubectl/cordon"
	"github.com/nearside-operator/nearside/internal/module/guard"
)

// writeTimeout limits a write that an interrupt does not end, since its outcome would then be unknown.
const writeTimeout = 30 * time.Second

func uninterrupted(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.WithoutCancel(ctx), writeTimeout)
}

func (m *Mover) newHolder() cordon.Holder {
	return cordon.Holder{Nodes: m.Core.Nodes(), Run: string(uuid.NewUUID()), Now: m.Now}
}

func isMarked(node *corev1.Node) bool {
	_, marked := cordon.MarkOf(node)
	return marked
}

var errStillCordoned = errors.New("could not be uncordoned")

// whileCordoned cordons the plan's nodes, does the work, and lifts its own cordons whatever has happened.
func (r *run) whileCordoned(ctx context.Context, work func(context.Context) error) (err error) {
	defer func() {
		if liftErr := r.lift(ctx, r.cordons, r.held...); liftErr != nil {
			err = liftErr
		}
	}()
	for _, name := range r.Cordon {
		if err := r.hold(ctx, name); err != nil {
			return err
		}
	}
	renewing, stopRenewing := context.WithCancel(ctx)
	var renewal errgroup.Group
	renewal.Go(guard.Task(func() error {
		for guard.Sleep(renewing, cordon.RenewEvery) {
			for _, name := range r.held {
				_ = r.cordons.Renew(renewing, name) // if another run lifts the cordon for that, the next check ends this one
			}
		}
		return nil
	}))
	defer func() {
		stopRenewing()
		_ = renewal.Wait() // the work has its own result
	}()
	return work(ctx)
}

func (r *run) hold(ctx context.Context, name string) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	ctx, cancel := uninterrupted(ctx)
	defer cancel()
	set, err := r.cordons.Set(ctx, name, false)
	if set {
		r.held = append(r.held, name)
	}
	switch {
	case err != nil:
		return fmt.Errorf("cordoning %s: %w", name, err)
	case set:
		r.Say("Cordoned " + name + ".")
	default:
		r.Say("Node " + name + " is cordoned already, and stays so.")
	}
	return nil
}

// lift tries every node, even if one fails.
func (m *Mover) lift(ctx context.Context, cordons cordon.Holder, nodes ...string) error {
	var failed []string
	var cause error
	for _, name := range nodes {
		writing, cancel := uninterrupted(ctx)
		lifted, err := cordons.Lift(writing, name)
		cancel()
		switch {
		case err != nil:
			failed, cause = append(failed, name), err
		case lifted:
			m.Say("Uncordoned " + name + ".")
		default:
			m.Say("Node " + name + " is left as it is, since somebody else has changed its cordon.")
		}
	}
	if cause != nil {
		return fmt.Errorf("%s %w: %w; run `kubectl uncordon %s`", strings.Join(failed, ", "), errStillCordoned, cause, strings.Join(failed, " "))
	}
	return nil
}

// Leftovers are the marks of runs that were killed, by node name.
type Leftovers map[string]cordon.Mark

// Nodes returns the names in order.
func (l Leftovers) Nodes() []string { return slices.Sorted(maps.Keys(l)) }

// FindLeftovers fails if another run is alive. It watches the marks for a renewal, since the other run's clock may differ from ours.
func (m *Mover) FindLeftovers(ctx context.Context) (Leftovers, error) {
	marks, err := m.readMarks(ctx)
	if err != nil || len(marks) == 0 {
		return nil, err
	}
	m.Say("Another run has cordoned " + strings.Join(marks.Nodes(), ", ") + "; waiting to see whether it is alive.")
	for deadline := m.Now().Add(cordon.ExpiresAfter); len(marks) > 0 && m.Now().Before(deadline); {
		if !guard.Sleep(ctx, time.Second) {
			return nil, ctx.Err()
		}
		later, err := m.readMarks(ctx)
		if err != nil {
			return nil, err
		}
		for name, mark := range later {
			if !mark.Renewed.Equal(marks[name].Renewed) {
				return nil, fmt.Errorf("another run of defrag --apply is at work on %s; wait until it has ended", name)
			}
		}
		marks = later
	}
	m.leftovers = marks
	return marks, nil
}

// checkCordons stops a run that has lost a cordon, or that is not alone. Two runs could count on the same room.
// Each cordons before it reads the cluster, so at least one of them sees the other.
func (r *run) checkCordons(cluster *advisor.Cluster) error {
	for _, name := range r.Cordon {
		if n := cluster.Node(name); n == nil || !n.Object.Spec.Unschedulable {
			return stop("node " + name + " is no longer cordoned, so a replacement could take its room back")
		}
	}
	for _, n := range cluster.Nodes {
		if mark, marked := cordon.MarkOf(n.Object); marked && mark.Run != r.cordons.Run && mark.Run != r.leftovers[n.Name].Run {
			return stop("another run of defrag --apply is at work on " + n.Name)
		}
	}
	return nil
}

func (m *Mover) readMarks(ctx context.Context) (Leftovers, error) {
	nodes, err := m.Core.Nodes().List(ctx, metav1.ListOptions{FieldSelector: "spec.unschedulable=true"})
	if err != nil {
		return nil, fmt.Errorf("listing nodes: %w", err)
	}
	marks := Leftovers{}
	for i := range nodes.Items {
		if mark, ours := cordon.MarkOf(&nodes.Items[i]); ours {
			marks[nodes.Items[i].Name] = mark
		}
	}
	return marks, nil
}

// LiftLeftovers ends the cordons as their runs would have.
func (m *Mover) LiftLeftovers(ctx context.Context, leftovers Leftovers) error {
	for _, name := range leftovers.Nodes() {
		if err := m.lift(ctx, cordon.Holder{Nodes: m.Core.Nodes(), Run: leftovers[name].Run, Now: m.Now}, name); err != nil {
			return err
		}
	}
	return nil
}
