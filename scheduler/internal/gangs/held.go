package gangs

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/nearside-operator/nearside/internal/placement/gang"
)

// Waiting returns the pods that a gang lacks room for, and all its pending ones. There are none
// unless its last trial has failed, and neither victims nor the places of a partial binding are awaited.
func (c *Coordinator) Waiting(key gang.Key) (needed, pending []*corev1.Pod) {
	c.mu.Lock()
	defer c.mu.Unlock()
	g := c.gangs[key]
	if g == nil || g.blocker == nil || g.blocker.backoff || g.room != nil && g.room.evicting {
		return nil, nil
	}
	s := c.assess(g)
	if !s.ready() || s.interrupted {
		return nil, nil
	}
	need := s.need
	for _, pod := range s.pending {
		if need.Wants(pod) {
			needed, need = append(needed, pod), need.After(pod)
		}
	}
	return needed, s.pending
}

// HoldOwner names a gang as the owner of the room that it keeps.
func HoldOwner(key gang.Key) string { return "gang " + key.Namespace + "/" + key.Name }
