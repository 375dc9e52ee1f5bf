package gangs

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/nearside-operator/nearside/internal/placement/gang"
)

// The limits of the search for a placement, beyond the first order of the pods.
const (
	maxDomains = 64
	maxOrders  = 3
	maxSteps   = 1000
)

// place reports whether the pods that the gang needs fit, and then leaves them placed. Pods of one kind fill
// the nodes until none takes another, which settles the question, unless pod affinity ties them to the first one's node.
func (t *trial) place() bool {
	r := t.inOrder(t.applicants, scope{}, t.supposing == nil)
	if r == nil {
		return true
	}
	if len(r.info.RequiredAffinityTerms) > 0 && len(t.placed) > 0 {
		return t.inOtherDomains(r)
	}
	order, used := t.applicants, sets.New[string]()
	for range maxOrders {
		// The pod is in nobody's way if only its own kind was placed.
		if !slices.ContainsFunc(t.placed, func(p *placement) bool { return p.kind != r.kind }) {
			return false
		}
		used.Insert(t.plan().nodes().UnsortedList()...)
		order = append(t.ofKind(r.kind), slices.DeleteFunc(slices.Clone(order), func(a *applicant) bool { return a.kind == r.kind })...)
		if r = t.inOrder(order, scope{}, false); r == nil {
			return true
		}
	}
	return t.arrange(sets.List(used.Union(t.plan().nodes())), maxSteps)
}

// inOrder starts afresh, and gives each pod its best node. It returns the refusal after which the gang cannot reach its minimum, or nil.
func (t *trial) inOrder(order []*applicant, within scope, explain bool) *refusal {
	t.undo(0)
	need := t.need
	for len(order) > 0 && !need.Met() {
		a := order[0]
		order = order[1:]
		if !need.Wants(a.pod) {
			continue
		}
		r := t.try(a, within)
		if r == nil {
			need = need.After(a.pod)
			continue
		}
		if explain {
			t.explain(r)
		}
		order = slices.DeleteFunc(slices.Clone(order), func(other *applicant) bool { return other.kind == a.kind })
		if !need.MetBy(podsOf(order)) {
			return r
		}
	}
	return nil
}

// placeRest adds every other pod that fits.
func (t *trial) placeRest() {
	placed, refused := sets.New[*applicant](), sets.New[int]()
	for _, p := range t.placed {
		placed.Insert(p.applicant)
	}
	for _, a := range t.applicants {
		if !placed.Has(a) && !refused.Has(a.kind) && t.try(a, scope{}) != nil {
			refused.Insert(a.kind)
		}
	}
}

// inOtherDomains tries the gang again without the rack, or whatever else pod affinity names, in which it last began.
func (t *trial) inOtherDomains(r *refusal) bool {
	avoid := sets.New[string]()
	for range maxDomains {
		first, err := t.c.snapshot.Get(t.placed[0].node())
		if err != nil {
			return false
		}
		for _, node := range t.nodes() {
			if sameDomain(r.applicant, first.Node(), node.Node()) {
				avoid.Insert(node.Node().Name)
			}
		}
		if t.inOrder(t.applicants, scope{avoid: avoid}, false) == nil {
			return true
		}
		if len(t.placed) == 0 {
			break
		}
	}
	return false
}

func sameDomain(a *applicant, one, other *corev1.Node) bool {
	for i := range a.info.RequiredAffinityTerms {
		if key := a.info.RequiredAffinityTerms[i].TopologyKey; one.Labels[key] != other.Labels[key] {
			return false
		}
	}
	return true
}

// arrange starts afresh, and fills the nodes one by one, backtracking over the pods of each and their order.
func (t *trial) arrange(nodes []string, steps int) bool {
	t.undo(0)
	var kinds [][]*applicant
	for i, a := range t.applicants {
		if i == 0 || a.kind != t.applicants[i-1].kind {
			kinds = append(kinds, nil)
		}
		kinds[len(kinds)-1] = append(kinds[len(kinds)-1], a)
	}
	var extend func(nodes []string, need gang.Need) bool
	extend = func(nodes []string, need gang.Need) bool {
		for ; !need.Met() && len(nodes) > 0 && steps > 0; nodes = nodes[1:] {
			for k, left := range kinds {
				if len(left) == 0 || !need.Wants(left[0].pod) {
					continue
				}
				steps--
				if t.try(left[0], scope{only: nodes[0]}) != nil {
					continue
				}
				kinds[k] = left[1:]
				if extend(nodes, need.After(left[0].pod)) {
					return true
				}
				kinds[k] = left
				t.undo(len(t.placed) - 1)
			}
		}
		return need.Met()
	}
	return extend(nodes, t.need)
}

// plan describes the pods that are placed now.
func (t *trial) plan() plan { return planOf(t.placed) }

// replay starts afresh, and reports whether an earlier plan still gives the gang what it needs.
func (t *trial) replay(earlier plan) bool {
	t.undo(0)
	need := t.need
	for _, step := range earlier {
		i := slices.IndexFunc(t.applicants, func(a *applicant) bool { return a.pod.UID == step.uid })
		if i < 0 || !need.Wants(t.applicants[i].pod) {
			continue
		}
		if t.try(t.applicants[i], scope{only: step.node}) != nil {
			return false
		}
		need = need.After(t.applicants[i].pod)
	}
	return need.Met()
}

// fitsWithout reports whether the gang would fit once the pods have left, and then leaves it placed. It tries the earlier plan first.
func (t *trial) fitsWithout(gone []*corev1.Pod, earlier plan) bool {
	t.suppose(gone)
	return t.replay(earlier) || t.place()
}
