package advisor

import (
	"errors"
	"fmt"
	"slices"

	"github.com/nearside-operator/nearside/internal/kubectl/answer"
	"github.com/nearside-operator/nearside/internal/placement"
	"github.com/nearside-operator/nearside/internal/text"
)

// MaxMoves is the most moves that a plan can have.
const MaxMoves = 6

// Search limits the search for a plan.
type Search struct {
	// Moves is the most that a plan may have, up to MaxMoves.
	Moves int
	// Trials is the number of times that a pod may be tried on a node.
	Trials int
	// LocalData lets pods be moved whose volumes keep data on their node.
	LocalData bool
	// Progress, if not nil, is told the number of trials now and then.
	Progress func(trials int)
}

// ErrPlaced is in the error for a subject that is a pod with a node.
var ErrPlaced = errors.New("is already on node")

// Defrag is [Cluster.DefragAll] for one subject.
func (c *Cluster) Defrag(s Subject, limits Search) (*answer.Plan, error) {
	return c.DefragAll([]Subject{s}, limits)
}

// DefragAll looks for the fewest evictions that make room for all of the subjects' pods.
func (c *Cluster) DefragAll(subjects []Subject, limits Search) (*answer.Plan, error) {
	for _, s := range subjects {
		if s.live != nil && s.state() == answer.StatePlaced {
			return nil, fmt.Errorf("pod %s %w %s; to make room for another like it, give -f its manifest under another name", s.ref, ErrPlaced, s.live.Spec.NodeName)
		}
	}
	c = c.withoutKeptRoom(subjects)
	shared := c.share(subjects, sharingOptions{})
	plan := shared.planWithoutMoves()
	plan.Notes = append(plan.Notes, c.cordonNotes()...)
	if plan.Found || len(plan.Blockers) > 0 {
		return plan, nil
	}
	options := shared.moveOptions(limits, nil)
	found := shared.findMoves(options)
	plan.Found, plan.Node, plan.Cordon, plan.CutShort = found.Node != "", found.Node, found.Cordon, found.CutShort
	for _, move := range found.Moves {
		plan.Moves = append(plan.Moves, moveOf(move))
	}
	if plan.Found {
		plan.Placed, plan.DependsOnOrder = plan.Wanted, false
		for i := range plan.Templates {
			plan.Templates[i].Placed = plan.Templates[i].Wanted
		}
		plan.Notes = append(plan.Notes, c.rivals(shared.own)...)
		return plan, nil
	}
	n, size, exhausted := notes(plan.Notes), text.Count(found.Size, "move"), options.Budget.Exhausted()
	n.add(found.CutShort && exhausted, "the search was cut short after %d trials, among plans of %s; raise --max-trials", limits.Trials, size)
	n.add(found.CutShort && !exhausted, "the search was cut short at plans of %s, the value of --max-moves", size)
	plan.Notes, plan.Unmovable = n, found.Unmovable
	return plan, nil
}

// planWithoutMoves is found if everything fits as the cluster is.
func (s *sharing) planWithoutMoves() *answer.Plan {
	plan := &answer.Plan{Header: s.c.Header("Plan"), Subject: s.fittings[0].ref, Found: true}
	remarks, blockers := notes(plan.Notes), notes(nil)
	for _, f := range s.fittings {
		counts := f.counts()
		plan.Wanted, plan.Placed, plan.Running = plan.Wanted+counts.Wanted, plan.Placed+counts.Placed, plan.Running+counts.Running
		plan.Templates, plan.DependsOnOrder = append(plan.Templates, counts.Templates...), plan.DependsOnOrder || counts.DependsOnOrder
		plan.Found, plan.Misaligned = plan.Found && f.fits(), plan.Misaligned+counts.Misaligned
		plan.OrdersUntried = plan.OrdersUntried || counts.OrdersUntried
		remarks.addAll(s.notes(f)...)
		blockers.addAll(f.allBlockers()...)
		blockers.addAll(s.c.beingMovedFor(f.Subject)...)
		if len(s.fittings) > 1 {
			plan.Subjects = append(plan.Subjects, f.ref)
		}
	}
	plan.Notes, plan.Blockers = remarks, blockers
	if plan.Found && len(s.last.Placed) > 0 {
		plan.Node = s.last.Placed[0].Node
	}
	return plan
}

func (s *sharing) findMoves(options placement.MoveOptions) placement.Plan {
	question := s.question(s.fittings...)
	if one := question.Pods[0]; question.Gradual || len(question.Gone) > 0 || one.OnePerNode {
		return s.c.PlanRoom(question, options)
	}
	found := s.c.PlanMoves(slices.Concat(group(question.Pods[0].Query.TryAll(s.c.Nodes))...), options)
	if len(found.Moves) > 0 {
		found.Cordon = []string{found.Node}
	}
	return found
}
