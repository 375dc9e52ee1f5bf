package placement

import (
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/nearside-operator/nearside/internal/ledger"
)

// CauseHeld means that the pod would fit, but that the scheduler holds the node for another.
const CauseHeld Cause = "held"

// Hold keeps pods off a node.
type Hold struct {
	// For names the pod or gang that the node is held for.
	For string
	// Admits, if not nil, picks the pods that may go there all the same.
	Admits func(*corev1.Pod) bool
}

// keepsOut may be called on nil.
func (h *Hold) keepsOut(pod *corev1.Pod) bool {
	return h != nil && pod.Spec.NodeName == "" && (h.Admits == nil || !h.Admits(pod))
}

// Holding returns the cluster in which nodes are held, by name.
func (c *Cluster) Holding(holds map[string]*Hold) *Cluster {
	var changed []*Node
	for name, hold := range holds {
		if n := c.Node(name); n != nil {
			held := *n
			held.hold = hold
			changed = append(changed, &held)
		}
	}
	if len(changed) == 0 {
		return c
	}
	return c.WithNodes(changed...)
}

// IsSplit reports whether the pods do not fit, although what is free on the nodes that are open to them adds up to what they need.
func (c *Cluster) IsSplit(wanted Question) bool {
	lacking := Amounts{}
	for _, r := range wanted.Pods {
		lacking.add(r.Query.Requests, int64(r.Count))
	}
	for _, n := range c.Nodes {
		open := slices.ContainsFunc(wanted.Pods, func(r Replicas) bool {
			cause, _ := r.Query.checkNode(n.Object)
			return cause == Fits && (n.Standing == ledger.Usable || r.Query.Shape.Indifferent())
		})
		if !open {
			continue
		}
		for name := range lacking {
			lacking[name] -= max(n.Available(name), 0)
		}
		maps.DeleteFunc(lacking, func(_ corev1.ResourceName, amount int64) bool { return amount <= 0 })
		if len(lacking) == 0 {
			return !c.InSomeOrder(wanted).Fits
		}
	}
	return false
}

// Nearest keeps the trials of the nodes that lack only resources which their pods hold. Those closest to a free zone come first.
func Nearest(trials []Trial) []Trial {
	trials = slices.DeleteFunc(trials, func(t Trial) bool {
		lacksResources := t.Stage == StageZones || t.Cause == CauseTotals || t.Cause == CauseDevices
		return !lacksResources || t.Node.Standing != ledger.Usable || t.Verdict.Cause.Permanent() || t.Node.hold.keepsOut(t.Query.Pod)
	})
	order := make([]int, len(trials))
	for i := range trials {
		order[i] = i
		// A node whose totals fall short can still have the roomiest zone.
		if t := &trials[i]; t.Stage == StagePods {
			t.shortfall = max(t.shortfall, t.Query.Verdict(t.Node).Shortfall())
		}
	}
	slices.SortFunc(order, func(a, b int) int {
		return cmp.Or(cmp.Compare(trials[a].shortfall, trials[b].shortfall), cmp.Compare(a, b))
	})
	sorted := make([]Trial, len(trials))
	for i, at := range order {
		sorted[i] = trials[at]
	}
	return sorted
}

// spareHomes is how many more nodes than it needs a plan of holds compares.
const spareHomes = 100

// PlanHold returns where the pods would go if the nodes that are closest to having room took no other pods, and theirs ended.
// It returns nothing if the pods fit now, or would not fit then.
func (c *Cluster) PlanHold(wanted Question) []Placement {
	partial := wanted
	partial.Partial = true
	now := c.InSomeOrder(partial)
	if now.Failed == nil {
		return nil
	}
	missing := -len(now.Placed)
	for _, r := range wanted.Pods {
		missing += r.Count
	}
	homes := c.homesFor(now, missing+spareHomes)
	for emptied := 0; emptied < len(homes); {
		next := min(max(missing, 2*emptied), len(homes))
		for _, n := range homes[emptied:next] {
			wanted.Gone = append(wanted.Gone, n.Evictable()...)
		}
		if then := c.InSomeOrder(wanted); then.Fits {
			return then.Placed
		}
		emptied = next
	}
	return nil
}

// homesFor lists the nearest nodes that would take the answer's failed pod. It begins with those where only pods that end by themselves are in the way.
func (c *Cluster) homesFor(now *Answer, limit int) []*Node {
	var ending, lasting []*Node
	for _, t := range Nearest(now.Next(now.Failed)) {
		if len(ending)+len(lasting) == limit {
			break
		}
		n := c.Node(t.Node.Name)
		switch pods := n.Evictable(); {
		case !t.Query.FitsWithout(t.Node, pods...):
		case t.Query.FitsWithout(t.Node, slices.DeleteFunc(pods, runsUntilDeleted)...):
			ending = append(ending, n)
		default:
			lasting = append(lasting, n)
		}
	}
	return append(ending, lasting...)
}

func runsUntilDeleted(pod *corev1.Pod) bool {
	restarts := cmp.Or(pod.Spec.RestartPolicy, corev1.RestartPolicyAlways) == corev1.RestartPolicyAlways
	return restarts && pod.Spec.ActiveDeadlineSeconds == nil && pod.DeletionTimestamp == nil
}
