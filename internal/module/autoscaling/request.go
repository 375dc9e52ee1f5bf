package autoscaling

import (
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/nearside-operator/nearside/internal/numa"
	"github.com/nearside-operator/nearside/internal/placement"
	"github.com/nearside-operator/nearside/internal/placement/gang"
)

// searchTrials bounds the search for an order in which all waiting pods fit.
const searchTrials = 50_000

// request is a pod that needs a placeholder.
type request struct {
	*demand
	pod *corev1.Pod
	// machines limits the instance types. domain keeps the new node where the pod's affinity and spread allow it.
	machines, domain []corev1.NodeSelectorRequirement
}

// lacking counts the pods of each demand that have no place yet.
type lacking map[*demand]int

// findRequests places the waiting pods in three steps: by zones, then on the nodes that are starting, and then by totals alone.
// Only the pods of the last step need placeholders. The autoscaler takes those for placed, and acts by itself for the rest.
func (r *round) findRequests() []request {
	left, units := lacking{}, r.units()
	for _, unit := range units {
		if !r.reportRefusal(unit) {
			for _, d := range unit {
				left[d] = len(d.pods)
			}
		}
	}
	if len(left) == 0 {
		return nil
	}
	now := r.asAutoscalerSees(r.placeOnStarting(r.placeByZones(left), left))
	r.retainForHeld(left)
	absorbed := map[*demand][]*placement.Node{}
	r.place(now, left, byTotals(now, false), nil, func(d *demand, node string) { absorbed[d] = append(absorbed[d], now.Node(node)) })
	var requests []request
	for _, unit := range units {
		var wanted []request
		for _, d := range unit {
			if len(absorbed[d]) > 0 && r.waitsForZone(d, now) {
				wanted = append(wanted, r.requestsOf(d, absorbed[d], left[d])...)
			}
		}
		requests = r.withinLimit(requests, unit, wanted)
	}
	return requests
}

// reportRefusal refuses a whole gang for one member, since nodes for the others would stay empty.
func (r *round) reportRefusal(unit []*demand) (refused bool) {
	i := slices.IndexFunc(unit, func(d *demand) bool { return d.refusal.reason != "" })
	if i < 0 {
		return false
	}
	refusal := unit[i].refusal
	if !slices.ContainsFunc(unit[i].pods, r.isDue) || unit[i].gang == (gang.Key{}) && !r.waitsForZone(unit[i], r.cluster) {
		return true
	}
	for _, d := range unit {
		message := refusal.message
		if d != unit[i] {
			message = fmt.Sprintf("About pod %s of the same gang: %s", unit[i].pods[0].Name, message)
		}
		r.notice(d.pods, corev1.EventTypeWarning, refusal.reason, message)
		if refusal.reason == ReasonCapReached {
			r.plan.Capped += len(d.pods)
		}
	}
	return true
}

// place puts as many pods as it can on the nodes that are not closed, and takes them off left.
func (r *round) place(c *placement.Cluster, left lacking, queryOf func(*demand) *placement.Query, closed map[string]bool,
	placed func(d *demand, node string),
) *placement.Answer {
	question := placement.Question{Partial: true, Gradual: true, Budget: &placement.Budget{Trials: searchTrials}}
	demands := map[*placement.Query]*demand{}
	for _, d := range r.demands {
		if left[d] > 0 {
			q := queryOf(d)
			demands[q], question.Pods = d, append(question.Pods, placement.Replicas{Query: q, Count: left[d], Closed: closed})
		}
	}
	answer := c.InSomeOrder(question)
	for _, p := range answer.Placed {
		left[demands[p.Query]]--
		placed(demands[p.Query], p.Node)
	}
	return answer
}

func (r *round) await(_ *demand, node string) { r.awaited.Insert(node) }

func (r *round) placeByZones(left lacking) *placement.Cluster {
	closed := maps.Clone(r.starting)
	maps.Copy(closed, r.nominated)
	return r.place(r.cluster, left, func(d *demand) *placement.Query { return d.query }, closed, r.await).After()
}

// placeOnStarting hopes for the best of a node whose zones are not known. The pods' placeholders then go, for
// the autoscaler may imagine a waiting pod itself on the new node, and would add another for its placeholder.
func (r *round) placeOnStarting(c *placement.Cluster, left lacking) *placement.Cluster {
	if len(r.starting) == 0 {
		return c
	}
	closed := make(map[string]bool, len(c.Nodes))
	for _, n := range c.Nodes {
		closed[n.Name] = !r.starting[n.Name]
	}
	return r.place(c, left, byTotals(c, true), closed, r.await).After()
}

// byTotals makes the queries of a scheduler that does not see zones. Narrowed leaves out the instance types that are ruled out.
func byTotals(c *placement.Cluster, narrowed bool) func(*demand) *placement.Query {
	return func(d *demand) *placement.Query {
		pod := d.query.Pod
		if narrowed {
			pod = withTerms(pod, both(requiredTerms(pod), allOf(d.shape.allowed()...)))
		}
		q := c.NewQuery(pod)
		q.TotalsOnly = true
		return q
	}
}

func (r *round) asAutoscalerSees(c *placement.Cluster) *placement.Cluster {
	var changed []*placement.Node
	for name, room := range r.expendable {
		if c.Node(name) == nil {
			continue
		}
		n := *c.Node(name)
		n.Free = maps.Clone(n.Free)
		for resource, amount := range room {
			n.Free[resource] += amount
		}
		changed = append(changed, &n)
	}
	if len(changed) == 0 {
		return c
	}
	return c.WithNodes(changed...)
}

// hopeless are the causes that no other machine cures.
var hopeless = []numa.Cause{numa.CausePartialBytes, numa.CauseSharedPool, numa.CauseBadAnnotation}

// waitsForZone reports whether some node has room by its totals, and refuses the pod for a cause that a new node could cure.
// A missing report is no such cause.
func (r *round) waitsForZone(d *demand, c *placement.Cluster) bool {
	totals := byTotals(c, false)(d)
	return slices.ContainsFunc(c.Nodes, func(n *placement.Node) bool {
		if r.starting[n.Name] || !totals.Check(n).Fits() {
			return false
		}
		result := d.query.CheckZones(n)
		isCause := func(cause numa.Cause) bool { return result.Cause == placement.Cause(cause.Label()) }
		switch result.Stage {
		case placement.StageFits:
			return r.nominated[n.Name]
		case placement.StageZones:
			return !isUndecided(result.Cause) && !slices.ContainsFunc(hopeless, isCause)
		}
		return !n.Ours
	})
}

// requestsOf takes the nodes whose totals have room for the pods. The oldest pods have found places, and the last beyond have no room at all.
func (r *round) requestsOf(d *demand, nodes []*placement.Node, beyond int) (requests []request) {
	pods := d.pods[len(d.pods)-beyond-len(nodes):]
	for i, n := range nodes {
		wanted := request{demand: d, pod: pods[i]}
		for key := range peerRules(d.query.Pod) {
			value, labelled := n.Object.Labels[key]
			if labelled && key != corev1.LabelHostname {
				wanted.domain = append(wanted.domain, corev1.NodeSelectorRequirement{Key: key, Operator: corev1.NodeSelectorOpIn, Values: []string{value}})
			}
		}
		requests = append(requests, wanted)
	}
	return requests
}

// withinLimit adds the requests of one unit that are due. A gang's come all at once, so that the autoscaler packs them.
func (r *round) withinLimit(requests []request, unit []*demand, wanted []request) []request {
	isGang, all := unit[0].gang != (gang.Key{}), len(wanted)
	wanted = slices.DeleteFunc(wanted, func(w request) bool { return !r.isDue(w.pod) })
	if isGang && len(wanted) < all {
		return requests
	}
	var allowed []request
	for _, w := range wanted {
		same := func(other request) bool { return other.shape == w.shape }
		machines, ok := w.shape.machinesFor(!slices.ContainsFunc(requests, same) && !slices.ContainsFunc(allowed, same))
		if ok {
			w.machines = machines
			allowed = append(allowed, w)
		}
	}
	room := min(r.Settings.MaxPlaceholders-len(requests), len(allowed))
	if isGang && room < len(allowed) {
		room = 0
	}
	var refused []*corev1.Pod
	for _, w := range allowed[room:] {
		refused = append(refused, w.pod)
	}
	r.notice(refused, corev1.EventTypeWarning, ReasonNotRequested, fmt.Sprintf(
		"No node is asked for while that takes more than %d placeholder pods; raise maxPlaceholders in ConfigMap %s/%s",
		r.Settings.MaxPlaceholders, r.Namespace, ConfigMapName))
	return append(requests, allowed[:room]...)
}
