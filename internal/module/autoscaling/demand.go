package autoscaling

import (
	"cmp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	corehelpers "k8s.io/component-helpers/scheduling/corev1"

	"github.com/nearside-operator/nearside/internal/numa"
	"github.com/nearside-operator/nearside/internal/placement"
	"github.com/nearside-operator/nearside/internal/placement/gang"
	"github.com/nearside-operator/nearside/internal/podinfo"
)

const (
	// maxDemands bounds the work of a round. Further kinds of pods wait their turn.
	maxDemands  = 500
	defaultWait = 30 * time.Second
)

// demand is like pods that wait for room.
type demand struct {
	// pods are the oldest first.
	pods []*corev1.Pod
	// query has their volumes folded into its node affinity.
	query    *placement.Query
	likeness string
	shape    *shape
	// gang is the zero value unless the pods can start only with others.
	gang gang.Key
	// held is set while the scheduler holds nodes for the pods. No further node is asked for then.
	held bool
	// refusal says why no node is asked for. It is empty if one may be.
	refusal refusal
}

type refusal struct{ reason, message string }

func waitingSince(pod *corev1.Pod) time.Time {
	return podinfo.Condition(pod, corev1.PodScheduled).LastTransitionTime.Time
}

// findDemands lists those of the highest priority first, and then those that have waited longest.
func (r *round) findDemands() {
	type key struct {
		gang     gang.Key
		likeness string
		held     bool
	}
	index, gangs := map[key]*demand{}, r.findNominated()
	pods := slices.Clone(r.unbound)
	slices.SortStableFunc(pods, func(a, b *corev1.Pod) int { return cmp.Compare(corehelpers.PodPriority(b), corehelpers.PodPriority(a)) })
	for _, pod := range pods {
		together, wanted := r.waitsForRoom(pod)
		nomination := max(r.nominationOf(pod), gangs[together])
		if !wanted || nomination == nominatedOtherwise {
			continue
		}
		template := r.volumes.fold(pod)
		k := key{together, likenessOf(template, r.selected), nomination == nominatedByHold}
		if index[k] == nil && len(r.demands) < maxDemands {
			index[k] = &demand{query: r.cluster.NewQuery(template), likeness: k.likeness, gang: together, held: k.held}
			r.addDemand(index[k])
		}
		if d := index[k]; d != nil {
			d.pods = append(d.pods, pod)
		}
	}
}

func (r *round) addDemand(d *demand) {
	key := shapeOf(d.query.Pod)
	if r.shapes[key] == nil {
		r.shapes[key] = &shape{key: key}
	}
	d.shape = r.shapes[key]
	if why := WhyUnserved(d.query.Pod); why != "" {
		d.refusal = refusal{ReasonNotRequested, "No node is asked for, as " + why}
	}
	d.shape.demands, r.demands = append(d.shape.demands, d), append(r.demands, d)
}

// waitsForRoom leaves out the pods that no node would help. It returns the pod's gang if they wait together.
func (r *round) waitsForRoom(pod *corev1.Pod) (together gang.Key, wanted bool) {
	message := podinfo.Condition(pod, corev1.PodScheduled).Message
	// The scheduler's own message is the only sign of a claim that is missing, or that must be bound first.
	lacksClaim := strings.Contains(strings.ToLower(message), "persistentvolumeclaim")
	if pod.Spec.SchedulerName != r.SchedulerName || lacksClaim || placement.BelongsToNode(pod) || r.isExpendable(corehelpers.PodPriority(pod)) {
		return together, false
	}
	if key, member := gang.Of(pod); member {
		if withGang, forRoom := key.ReadWait(message); withGang {
			return key, forRoom
		}
	}
	return together, !numa.NewPod(pod).Indifferent()
}

// WhyUnserved says why no placeholder pod can stand for a pod. It is empty if one can.
func WhyUnserved(pod *corev1.Pod) string {
	together, _ := podinfo.RequiredTerms(pod.Spec.Affinity)
	_, possible := forNewNodes(requiredTerms(pod))
	_, namesNode := pod.Spec.NodeSelector[corev1.LabelHostname]
	switch {
	case len(pod.Spec.ResourceClaims) > 0:
		return "the pod has resource claims, which a placeholder pod cannot share"
	case !possible, namesNode:
		return "the pod's node selector, node affinity or volumes tie it to nodes that exist"
	case slices.ContainsFunc(together, func(term corev1.PodAffinityTerm) bool { return term.TopologyKey == corev1.LabelHostname }):
		return "the pod must share a node with other pods"
	}
	return ""
}

// units groups the demands that are served together: those of a gang, or else one alone.
func (r *round) units() [][]*demand {
	var units [][]*demand
	position := map[gang.Key]int{}
	for _, d := range r.demands {
		i, seen := position[d.gang]
		if !seen || d.gang == (gang.Key{}) {
			i, position[d.gang], units = len(units), len(units), append(units, nil)
		}
		units[i] = append(units[i], d)
	}
	return units
}

// wait is the setting. Without one, a hold or moves come first, or a pod would get both them and a node.
func (r *round) wait() time.Duration {
	if r.Settings.Wait != nil {
		return r.Settings.Wait.Duration
	}
	return r.MakeRoomAfter + defaultWait
}

// isDue reports whether the pod has waited long enough.
func (r *round) isDue(pod *corev1.Pod) bool {
	due := r.Now.Sub(waitingSince(pod)) >= r.wait()
	r.plan.Unsettled = r.plan.Unsettled || !due
	return due
}
