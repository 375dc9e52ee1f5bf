package autoscaling

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/nearside-operator/nearside/internal/placement/gang"
	"github.com/nearside-operator/nearside/internal/placement/room"
)

// nomination is why a waiting pod has a nominated node. A gang has the greatest of its members'.
type nomination int

const (
	notNominated nomination = iota
	// nominatedByHold may last until the hold's deadline, and may not place the pod.
	nominatedByHold
	// nominatedOtherwise is for a pod that has preempted, replaces a moved one, or is being bound.
	nominatedOtherwise
)

func (r *round) nominationOf(pod *corev1.Pod) nomination {
	if pod.Status.NominatedNodeName == "" {
		return notNominated
	}
	if _, held := room.NoticeOf(pod, r.Now); held {
		return nominatedByHold
	}
	return nominatedOtherwise
}

// findNominated notes the nodes that the scheduler keeps, which include the destinations of its moves. It returns the gangs' nominations.
func (r *round) findNominated() map[gang.Key]nomination {
	gangs := map[gang.Key]nomination{}
	for _, pod := range r.unbound {
		if pod.Status.NominatedNodeName == "" {
			continue
		}
		r.nominated[pod.Status.NominatedNodeName] = true
		if notice, held := room.NoticeOf(pod, r.Now); held {
			for _, name := range notice.Nodes {
				r.nominated[name] = true
			}
		}
		if key, member := gang.Of(pod); member {
			gangs[key] = max(gangs[key], r.nominationOf(pod))
		}
	}
	return gangs
}

// retainForHeld takes the held demands off left, and retains the placeholders that they had before their holds.
// The autoscaler may have ordered those nodes already, and one that came without its placeholder would not be counted.
func (r *round) retainForHeld(left lacking) {
	for _, d := range r.demands {
		if !d.held {
			continue
		}
		for _, placeholder := range r.placeholders {
			madeFor := func(pod *corev1.Pod) bool {
				return placeholder.Annotations[ForAnnotation] == pod.Namespace+"/"+pod.Name
			}
			if left[d] > 0 && placeholder.DeletionTimestamp == nil && slices.ContainsFunc(d.pods, madeFor) {
				r.retained.Insert(placeholder)
				left[d]--
			}
		}
		delete(left, d)
	}
}
