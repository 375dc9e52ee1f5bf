package advisor

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/nearside-operator/nearside/internal/kubectl/answer"
	"github.com/nearside-operator/nearside/internal/numa"
	"github.com/nearside-operator/nearside/internal/placement"
	"github.com/nearside-operator/nearside/internal/wellknown"
)

// likeness is equal for the nodes of one group.
type likeness struct {
	pool string
	ours bool
	placement.Result
	zones     numa.Mask
	container string
	resource  corev1.ResourceName
	width     int
}

// group gathers the nodes of one pool that give the same answer. The groups, and the nodes in each, come closest first.
func group(trials []placement.Trial) [][]placement.Trial {
	groups := groupBy(trials, func(t placement.Trial) likeness {
		fault := &t.Verdict.Fault
		return likeness{t.Node.Pool, t.Node.Ours, t.Result, t.Verdict.Zones, fault.Container, fault.Resource, fault.Width}
	})
	for _, group := range groups {
		slices.SortFunc(group, func(a, b placement.Trial) int {
			return cmp.Or(placement.Closer(a, b), cmp.Compare(a.Node.Name, b.Node.Name))
		})
	}
	slices.SortStableFunc(groups, func(a, b []placement.Trial) int { return placement.Closer(a[0], b[0]) })
	return groups
}

// groupBy keeps the items in order, and the groups in the order of their first items.
func groupBy[T any, K comparable](items []T, keyOf func(T) K) [][]T {
	var groups [][]T
	index := map[K]int{}
	for _, item := range items {
		key := keyOf(item)
		i, seen := index[key]
		if !seen {
			i, index[key], groups = len(groups), len(groups), append(groups, nil)
		}
		groups[i] = append(groups[i], item)
	}
	return groups
}

func describe(t placement.Trial) answer.Verdict {
	v := answer.Verdict{Cause: string(t.Cause), Message: t.Message(), Excluded: excluded(t), Misaligned: t.Misaligned}
	switch {
	case t.Fits():
		for _, c := range t.Verdict.Containers {
			if c.Unaligned {
				c.Zones = 0
			}
			v.Containers = append(v.Containers, answer.Placement{Name: c.Name, Zones: c.Zones.IDs()})
		}
	case t.Stage == placement.StageZones:
		v.Container = t.Verdict.Fault.Container
		for _, want := range wantsOf(t.Verdict) {
			need := answer.Need{Resource: want.Resource, Amount: float64(want.Need), Zones: want.Width, Free: []float64{}}
			for _, free := range want.Free {
				need.Free = append(need.Free, float64(free))
			}
			v.Needs = append(v.Needs, need)
		}
	case t.Cause == placement.CauseTotals:
		name := corev1.ResourceName(t.About)
		need, free, scale := t.Query.Requests[name], max(t.Node.Available(name), 0), float64(placement.Unit(name))
		v.Needs = []answer.Need{{Resource: name, Amount: float64(need) / scale, Free: []float64{float64(free) / scale}}}
	}
	return v
}

// excluded reports whether the pod was never meant for the node.
func excluded(t placement.Trial) bool {
	if t.Cause == placement.CauseTaint {
		return wellknown.ReservesForControlPlane(*t.Query.Untolerated(t.Node.Object.Spec.Taints...))
	}
	return t.Cause == placement.CauseSelector || t.Cause == placement.CauseNodeName
}

func wantsOf(v numa.Verdict) []numa.Want {
	if v.Fault.Resource == "" {
		return nil
	}
	return append([]numa.Want{v.Fault.Want}, v.Fault.With...)
}
