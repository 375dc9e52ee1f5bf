package advisor

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/nearside-operator/nearside/internal/placement"
	"github.com/nearside-operator/nearside/internal/text"
)

// crowding is an order of arrival that leaves a pod no node.
type crowding struct {
	answer  *placement.Answer
	next    *demand
	message string
}

// checkOrder holds pods that fit in some order to every order, since their controllers and the
// scheduler pick it. Only a gang by itself is spared: the scheduler then searches as we do.
func (s *sharing) checkOrder(accepted []*fitting) {
	placing := slices.DeleteFunc(slices.Clone(accepted), func(f *fitting) bool { return len(replicasOf(f.demands)) == 0 })
	if len(placing) == 0 || !slices.ContainsFunc(placing, func(f *fitting) bool { return f.gang != placing[0].gang || !f.gang.placedTogether() }) {
		return
	}
	worst, proven := worstOrder(s.c.Cluster, s.question(placing...))
	s.unproven = !proven
	if worst == nil {
		return
	}
	owners, demands := map[*placement.Query]*fitting{}, map[*placement.Query]*demand{}
	for _, f := range placing {
		for _, d := range f.demands {
			owners[d.Query], demands[d.Query] = f, d
		}
	}
	var earlier []string
	for _, alike := range groupBy(worst.Placed, func(p placement.Placement) *placement.Query { return p.Query }) {
		var nodes notes
		for _, p := range alike {
			nodes.addAll(p.Node)
		}
		earlier = append(earlier, fmt.Sprintf("%s of %s on %s", text.Count(len(alike), "pod"), demands[alike[0].Query].title(), text.Some(nodes, 3)))
	}
	next := demands[worst.Failed]
	owners[worst.Failed].crowded = &crowding{worst, next, fmt.Sprintf(
		"the fit depends on the order: if the scheduler first puts %s, no node is left for a pod of %s; start the latter first, or make them all one gang",
		text.Some(earlier, 3), next.title())}
}

func (p *Part) title() string {
	if p.Name == "" {
		return p.Ref.Kind + " " + p.Ref.Name
	}
	return fmt.Sprintf("%s %s (%s)", p.Ref.Kind, p.Ref.Name, p.Name)
}

// worstOrder takes pods that fit in some order, and returns an order after which one of them has no node.
// Without one, proven says whether there is surely none.
func worstOrder(c *placement.Cluster, question placement.Question) (worst *placement.Answer, proven bool) {
	question.Progress, question.Budget, question.Partial = nil, nil, false
	if len(question.Pods) == 0 || len(question.Pods) == 1 && (question.Pods[0].Count == 1 || !question.Pods[0].Query.DependsOnFirstReplicas()) {
		return nil, true
	}
	found := c.InAnyOrder(question)
	if found.Fits {
		return nil, true
	}
	if !found.CutShort && staysStuck(found, question) {
		return found, true
	}
	// Small pods that come first and are spread over the nodes do the most harm.
	question.Pods = slices.SortedStableFunc(slices.Values(question.Pods), func(a, b placement.Replicas) int { return placement.HardestFirst(b, a) })
	found = c.InOrder(question)
	if !found.Fits && staysStuck(found, question) {
		return found, true
	}
	found = crowdOutChoosy(c, question)
	return found, found != nil
}

// maxChoosy is the most templates that are each tried last.
const maxChoosy = 16

// crowdOutChoosy takes the templates that have the fewest nodes to go to. For each, it first puts the others' pods on just those nodes.
func crowdOutChoosy(c *placement.Cluster, question placement.Question) *placement.Answer {
	closed := map[*placement.Query]map[string]bool{}
	for _, r := range question.Pods {
		closed[r.Query] = map[string]bool{}
		for _, n := range c.Nodes {
			if !r.Query.Check(n).Fits() {
				closed[r.Query][n.Name] = true
			}
		}
	}
	choosy := slices.SortedStableFunc(slices.Values(question.Pods), func(a, b placement.Replicas) int {
		return cmp.Compare(len(closed[b.Query]), len(closed[a.Query]))
	})
	for _, last := range choosy[:min(len(choosy), maxChoosy)] {
		first := placement.Question{Gone: question.Gone, Gradual: question.Gradual, Partial: true}
		for _, r := range question.Pods {
			if r.Query == last.Query {
				continue
			}
			own := r.Closed
			r.Closed = maps.Clone(closed[last.Query])
			maps.Copy(r.Closed, own)
			first.Pods = append(first.Pods, r)
		}
		found := c.InOrder(first).Then(placement.Question{Pods: []placement.Replicas{last}, Gradual: question.Gradual})
		if !found.Fits && staysStuck(found, question) {
			return found
		}
	}
	return nil
}

// staysStuck is false where the pod that found no node only had to wait for another that it must be near.
func staysStuck(found *placement.Answer, question placement.Question) bool {
	placed := map[*placement.Query]int{}
	for _, p := range found.Placed {
		placed[p.Query]++
	}
	question.Pods = slices.Clone(question.Pods)
	for i := range question.Pods {
		question.Pods[i].Count -= placed[question.Pods[i].Query]
	}
	return !found.Then(question).Fits
}

// confirm is the test that a remedy for the fitting has to pass, beyond fitting in some order.
func (f *fitting) confirm(c *placement.Cluster, question placement.Question) bool {
	if f.gang.placedTogether() {
		return true
	}
	worst, _ := worstOrder(c, question)
	return worst == nil
}
