package gangs

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	corehelpers "k8s.io/component-helpers/scheduling/corev1"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/metrics"

	"github.com/nearside-operator/nearside/internal/text"
	"github.com/nearside-operator/nearside/scheduler/internal/plugin"
)

const (
	// maxCandidates is how many nodes are compared for one member, as in the stock preemption.
	maxCandidates = 100
	// maxReprieves bounds the trials that look for victims to spare.
	maxReprieves = 32
	// parallelCalls bounds a gang's concurrent evictions.
	parallelCalls = 16
)

// preempt reports whether the gang fits once pods of lower priority have left, and then fills in the room and the victims.
func (t *trial) preempt(result *outcome) bool {
	if slices.ContainsFunc(t.applicants, t.mayNotPreempt) {
		return false
	}
	lower := t.others(func(pod *corev1.Pod) bool { return corehelpers.PodPriority(pod) < t.priority })
	evicting := t.kept != nil && t.kept.evicting
	if len(lower) > 0 || evicting { // the room of its own departing pods spares victims
		lower = append(lower, t.departing...)
	}
	lower = slices.DeleteFunc(lower, stuck)
	leaving := t.leaving(lower)
	if (len(leaving) == 0 && !evicting) || !t.fitsWithout(leaving, t.kept.assignments()) {
		if len(lower) == len(leaving) || !t.fitsWithout(lower, nil) {
			return false
		}
		metrics.PreemptionAttempts.Inc()
		e := &eviction{trial: t, leaving: leaving, pending: t.c.victimsOfOthers(t.rank)}
		if !e.choose() {
			if e.overBudget {
				result.note = "preemption: there is room only at the cost of a disruption budget."
			}
			return false
		}
		result.evict = e.victims.Pods()
	}
	result.room = &room{owner: t.rank, plan: t.plan(), until: time.Now().Add(firstTerm), victims: append(leaving, result.evict...), evicting: true}
	result.note = fmt.Sprintf("preemption: waiting for pods to leave %s.", text.Some(sets.List(result.room.nodes()), 3))
	return true
}

func (t *trial) mayNotPreempt(a *applicant) bool {
	policy := a.pod.Spec.PreemptionPolicy
	return !t.c.replica.Plugin(a.pod.Spec.SchedulerName).Evicts() || policy != nil && *policy == corev1.PreemptNever
}

// stuck reports whether a pod is still there long after its grace period. A gang that went on waiting for it would keep all its nodes for good.
func stuck(pod *corev1.Pod) bool {
	return pod.DeletionTimestamp != nil && time.Since(pod.DeletionTimestamp.Time) > firstTerm
}

// leaving returns the pods that are terminating or departing, or that the gang has evicted, which the watch may have yet to show.
func (t *trial) leaving(pods []*corev1.Pod) []*corev1.Pod {
	going := uidsOf(t.departing)
	if t.kept != nil {
		going = going.Union(uidsOf(t.kept.victims))
	}
	return slices.DeleteFunc(slices.Clone(pods), func(pod *corev1.Pod) bool { return pod.DeletionTimestamp == nil && !going.Has(pod.UID) })
}

// victimsOfOthers returns the pods that other gangs have just evicted, which the status of a budget may have yet to count.
func (c *Coordinator) victimsOfOthers(own rank) (pods []*corev1.Pod) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for key, g := range c.gangs {
		if g.room != nil && key != own.key {
			pods = append(pods, g.room.victims...)
		}
	}
	return slices.DeleteFunc(pods, func(pod *corev1.Pod) bool { return pod.DeletionTimestamp != nil })
}

// eviction is the search for a gang's victims.
type eviction struct {
	*trial
	// leaving are gone in every trial, and pending count against the budgets.
	leaving, pending []*corev1.Pod
	victims          plugin.Victims
	overBudget       bool
	// options has what it costs to put a pod of one kind on each node that has been looked at since it last changed.
	options map[string]option
	kind    int
}

type option struct {
	// victims is nil if none would do.
	victims plugin.Victims
	// after is how many victims had been chosen by then.
	after int
}

// choose gives each member that does not fit the node with the cheapest victims. The kubelets will release those before they admit any
// member, so it then tries the whole gang in that order. It reports whether the gang fits, and leaves it placed.
func (e *eviction) choose() bool {
	e.suppose(e.leaving)
	need, refused := e.need, sets.New[int]()
	for _, a := range e.applicants {
		switch {
		case !need.Wants(a.pod) || refused.Has(a.kind):
		case e.makeRoom(a):
			need = need.After(a.pod)
			delete(e.options, e.placed[len(e.placed)-1].node())
		default:
			refused.Insert(a.kind)
		}
	}
	if !need.Met() || !e.fitsWith(e.victims, e.plan()) {
		return false
	}
	return e.reprieve()
}

func (e *eviction) fitsWith(victims plugin.Victims, earlier plan) bool {
	return e.fitsWithout(slices.Concat(e.leaving, victims.Pods()), earlier)
}

// makeRoom places a member, with more victims if need be.
func (e *eviction) makeRoom(a *applicant) bool {
	r := e.try(a, scope{})
	if r == nil {
		return true
	}
	if a.kind != e.kind {
		e.kind, e.options = a.kind, map[string]option{}
	}
	node, victims := e.cheapest(r)
	if len(victims) == 0 {
		return false
	}
	e.victims = append(e.victims, victims...)
	e.remove(victims.Pods())
	for _, pod := range victims.Pods() {
		delete(e.options, pod.Spec.NodeName)
	}
	return e.try(a, scope{only: node}) == nil
}

// cheapest looks at the best node again if victims have been chosen since, as they may have used up a budget.
func (e *eviction) cheapest(r *refusal) (string, plugin.Victims) {
	nodes, err := r.err.Diagnosis.NodeToStatus.NodesForStatusCode(e.c.snapshot, fwk.Unschedulable)
	for e.err = cmp.Or(e.err, err); e.err == nil; {
		best, cost, candidates := "", option{}, 0
		for _, node := range nodes {
			o := e.optionOn(r, node, candidates < maxCandidates)
			if len(o.victims) == 0 {
				continue
			}
			candidates++
			if o.victims.CheaperThan(cost.victims) {
				best, cost = node.Node().Name, o
			}
		}
		if best == "" || cost.after == len(e.victims) {
			return best, cost.victims
		}
		delete(e.options, best)
	}
	return "", nil
}

// optionOn returns what is known of a node. If nothing is, it may look.
func (e *eviction) optionOn(r *refusal, node fwk.NodeInfo, look bool) option {
	o, known := e.options[node.Node().Name]
	if known || !look {
		return o
	}
	member := plugin.Preemptor{Pod: r.pod, State: r.state, Priority: e.priority, Chosen: append(e.victims.Pods(), e.pending...)}
	victims, overBudget, err := e.c.replica.Plugin(r.pod.Spec.SchedulerName).VictimsOn(e.ctx, member, node)
	e.overBudget, e.err = e.overBudget || overBudget, cmp.Or(e.err, err)
	o = option{victims, len(e.victims)}
	e.options[node.Node().Name] = o
	return o
}

// reprieve spares the victims that later ones have made needless, the most important first. It leaves the gang placed.
func (e *eviction) reprieve() bool {
	found, order := e.plan(), slices.Clone(e.victims)
	slices.SortStableFunc(order, plugin.MostImportantFirst)
	for _, victim := range order[:min(len(order), maxReprieves, maxSteps/len(found)+1)] {
		i := slices.Index(e.victims, victim)
		if rest := slices.Delete(slices.Clone(e.victims), i, i+1); e.fitsWith(rest, found) {
			e.victims, found = rest, e.plan()
		}
	}
	return e.fitsWith(e.victims, found)
}

// evict evicts a gang's victims. If that fails, the gang gives up its room and plans again.
func (c *Coordinator) evict(ctx context.Context, g *record, members, victims []*corev1.Pod) {
	metrics.PreemptionVictims.Observe(float64(len(victims)))
	var calls errgroup.Group
	calls.SetLimit(parallelCalls)
	for _, victim := range victims {
		calls.Go(func() error { return c.replica.Plugin(members[0].Spec.SchedulerName).Evict(ctx, members[0], victim) })
	}
	if err := calls.Wait(); err != nil {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.setRoom(g, nil)
		c.backOff(g, members, fmt.Errorf("evicting its victims: %w", err))
	}
}
