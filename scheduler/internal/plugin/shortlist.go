package plugin

import (
	"cmp"
	"context"
	"math/rand/v2"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"
	"k8s.io/utils/ptr"

	"github.com/nearside-operator/nearside/scheduler/internal/cache"
)

const (
	// shortlistSize is the most nodes of which kube-scheduler always scores all. Of those, shortlistBest
	// are the strategy's best, and the others give the stock scores a choice that the strategy has not biased.
	shortlistSize, shortlistBest = 100, 20
	// ratedPerPod bounds the nodes that one pod rates for those that follow it. It is kube-scheduler's sample of 5,000.
	ratedPerPod = 500
)

const shortlistKey fwk.StateKey = Name + "/shortlist"

// shortlist is in the state of an attempt that may try only some nodes. PreFilter fills it in, if it can.
type shortlist struct {
	nodes, best sets.Set[string]
	// feasible are those of the nodes that have passed all filters.
	feasible []fwk.NodeInfo
}

// Clone implements fwk.StateData.
func (s *shortlist) Clone() fwk.StateData { return s }

// shortlistOf returns nil in an attempt that must try all nodes.
func shortlistOf(state fwk.CycleState) *shortlist {
	data, _ := state.Read(shortlistKey)
	s, _ := data.(*shortlist)
	return s
}

// UseShortlists makes the scheduler try a shortlist first, and all nodes if that does not settle where the pod goes.
// So a pod never waits for having had one, and preemption and the pod's events see every node's own verdict.
func (r *Replica) UseShortlists(sched *scheduler.Scheduler) {
	schedule := sched.SchedulePod
	sched.SchedulePod = func(ctx context.Context, f framework.Framework, state fwk.CycleState, pod *framework.QueuedPodInfo) (scheduler.ScheduleResult, error) {
		p := r.Plugin(f.ProfileName())
		if p == nil || ptr.Deref(f.PercentageOfNodesToScore(), 0) != 0 || state.IsPodGroupSchedulingCycle() || !mayHaveShortlist(pod) {
			return schedule(ctx, f, state, pod)
		}
		s := &shortlist{}
		state.Write(shortlistKey, s)
		result, err := schedule(ctx, f, state, pod)
		state.Delete(shortlistKey)
		if s.nodes == nil || err == nil && s.settles(state, result.SuggestedHost) {
			return result, err
		}
		// The next such pod would most likely need both attempts too.
		p.unlisted = p.lastKey
		return schedule(ctx, f, state, pod)
	}
}

// mayHaveShortlist is false where more than the cached scores has a say in which nodes are worth trying.
// A pod with a signature needs none, since kube-scheduler batches it.
func mayHaveShortlist(queued *framework.QueuedPodInfo) bool {
	pod := queued.Pod
	return queued.PodSignature == nil && pod.Status.NominatedNodeName == "" &&
		len(pod.Spec.ResourceClaims) == 0 && len(pod.Spec.TopologySpreadConstraints) == 0 && !prefersNodes(pod.Spec.Affinity)
}

// prefersNodes takes an affinity that may be nil. Whether a preference for other pods applies is known only after scoring.
func prefersNodes(affinity *corev1.Affinity) bool {
	return affinity != nil && affinity.NodeAffinity != nil && len(affinity.NodeAffinity.PreferredDuringSchedulingIgnoredDuringExecution) > 0
}

// settles reports whether the chosen node stands. The feasible ones must include the fleet's best by the
// strategy, and be enough for the stock scores. No user's preference may be met better by a node that was left out.
func (s *shortlist) settles(state fwk.CycleState, chosen string) bool {
	isBest := func(node fwk.NodeInfo) bool { return s.best.Has(node.Node().Name) }
	isAvoided := func(node fwk.NodeInfo) bool {
		return node.Node().Name == chosen && slices.ContainsFunc(node.Node().Spec.Taints, func(taint corev1.Taint) bool {
			return taint.Effect == corev1.TaintEffectPreferNoSchedule
		})
	}
	return 2*len(s.feasible) >= len(s.nodes) && slices.ContainsFunc(s.feasible, isBest) &&
		state.GetSkipScorePlugins().HasAll(names.NodeAffinity, names.InterPodAffinity) && !slices.ContainsFunc(s.feasible, isAvoided)
}

// narrow names the nodes to try for a pod that follows a like one. It returns nil for all nodes.
func (p *Plugin) narrow(ctx context.Context, state fwk.CycleState, pod *corev1.Pod, nodes int) *fwk.PreFilterResult {
	s, c := shortlistOf(state), cycleOf(state)
	if s == nil || nodes <= shortlistSize || c.key == p.unlisted || c.withoutDRA != nil || !c.alwaysRated() {
		return nil
	}
	refs := p.cache.Refs()
	if !p.rateAll(ctx, state, pod, refs) {
		return nil
	}
	s.choose(refs, c.key)
	if s.nodes == nil {
		return nil
	}
	return &fwk.PreFilterResult{NodeNames: s.nodes}
}

// rateAll caches a verdict for the nodes that have none, and reports whether it got to all of them.
func (p *Plugin) rateAll(ctx context.Context, state fwk.CycleState, pod *corev1.Pod, refs []cache.Ref) bool {
	key := cycleOf(state).key
	var unrated []cache.Ref
	for _, ref := range refs {
		if !ref.Rated(key) {
			unrated = append(unrated, ref)
		}
	}
	nodes := p.handle.SnapshotSharedLister().NodeInfos()
	p.handle.Parallelizer().Until(ctx, min(len(unrated), ratedPerPod), func(i int) {
		ref := unrated[i]
		view := ref.View()
		if node, err := nodes.Get(ref.Name()); err == nil && p.Filter(ctx, state, pod, node).IsSuccess() {
			p.Score(ctx, state, pod, node) // caches the score, if that will stay true
		}
		if !ref.Rated(key) {
			ref.StoreNoScore(view, key)
		}
	}, Name)
	return len(unrated) <= ratedPerPod
}

// choose takes the best nodes, and fills up with others that fit. It begins at a random one, which also breaks ties.
func (s *shortlist) choose(refs []cache.Ref, key cache.ShapeKey) {
	type scored struct {
		cache.Ref
		score uint8
	}
	var best []scored
	var sample []cache.Ref
	start := rand.IntN(len(refs) + 1)
	for _, part := range [][]cache.Ref{refs[start:], refs[:start]} {
		for _, ref := range part {
			score, fits := ref.CachedScore(key)
			if fits && len(sample) < shortlistSize {
				sample = append(sample, ref)
			}
			if fits && (len(best) < shortlistBest || score > best[len(best)-1].score) {
				best = append(best[:min(len(best), shortlistBest-1)], scored{ref, score})
				slices.SortFunc(best, func(a, b scored) int { return cmp.Compare(b.score, a.score) })
			}
		}
	}
	if len(best) == 0 {
		return
	}
	s.best = make(sets.Set[string], len(best))
	s.nodes = make(sets.Set[string], shortlistSize)
	for _, node := range best {
		s.best.Insert(node.Name())
		s.nodes.Insert(node.Name())
	}
	for i := 0; i < len(sample) && len(s.nodes) < shortlistSize; i++ {
		s.nodes.Insert(sample[i].Name())
	}
}
