package gangs

import (
	"maps"
	"reflect"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	toolscache "k8s.io/client-go/tools/cache"

	"github.com/nearside-operator/nearside/internal/module/tokens"
	"github.com/nearside-operator/nearside/internal/placement/gang"
)

// record is all that is known of one gang. The coordinator's lock guards it.
type record struct {
	key gang.Key
	// members are its pods that have not ended, whichever scheduler they name.
	members map[types.UID]*member
	// changedAt is when they, or their PodGroups, last changed in a way that matters.
	changedAt time.Time
	// deletedAt is when a bound member was last deleted.
	deletedAt time.Time
	// references, minimum and rank are from the last time at which the gang was assessed.
	references map[gang.Reference]bool
	minimum    int
	rank       rank

	// started is set from when the minimum is bound until no member is.
	started bool
	// reviewed is set once the gang, being short of pods, has been checked for an earlier start. Waived is the answer.
	reviewed, waived bool
	// queued is set from when the gang gets a ticket until its trial has ended, and binding while its minimum is being bound.
	queued, binding bool
	// stale is set if the gang was woken during its trial.
	stale bool
	// blocker is nil unless the last attempt failed.
	blocker *blocker
	// failures counts the errors since the last binding.
	failures int
	// lost is set from when a member's bind fails until the gang is whole.
	lost bool

	room *room
	// lapses counts the rooms that were kept in vain, and lapsedAt is when the last one ended.
	lapses   int
	lapsedAt time.Time
}

type member struct {
	pod *corev1.Pod
	// assumed is the pod with its node, from its reservation until the watch shows its binding.
	assumed *corev1.Pod
	// status is what its PodScheduled condition should say, if that has a message.
	status status
}

// placed returns the pod with its node, or nil if it has none.
func (m *member) placed() *corev1.Pod {
	if m.pod.Spec.NodeName != "" {
		return m.pod
	}
	return m.assumed
}

// podHandler reads the scheduler's own pod informer, where a pod that has finished is deleted.
type podHandler struct{ *Coordinator }

func (h podHandler) OnAdd(obj any, _ bool) { h.observe(obj.(*corev1.Pod)) }

func (h podHandler) OnUpdate(oldObj, newObj any) {
	old, pod := oldObj.(*corev1.Pod), newObj.(*corev1.Pod)
	before, was := gang.Of(old)
	if after, is := gang.Of(pod); was && (!is || before != after || old.UID != pod.UID) {
		h.forget(old)
	}
	h.observe(pod)
}

func (h podHandler) OnDelete(obj any) {
	if tombstone, ok := obj.(toolscache.DeletedFinalStateUnknown); ok {
		obj = tombstone.Obj
	}
	h.forget(obj.(*corev1.Pod))
}

func (c *Coordinator) observe(pod *corev1.Pod) {
	key, isMember := gang.Of(pod)
	if !isMember {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	g := c.gangs[key]
	if g == nil {
		g = &record{key: key, members: map[types.UID]*member{}}
		c.gangs[key] = g
	}
	m := g.members[pod.UID]
	if m == nil {
		g.members[pod.UID] = &member{pod: pod}
		c.changed(g)
		return
	}
	old := m.pod
	m.pod = pod
	g.noteDeletion(old, pod)
	if pod.Spec.NodeName != "" {
		m.assumed = nil
	}
	if matters(old, pod) {
		c.changed(g)
	} else if m.outdated() {
		c.unpublished.AddAfter(key, publishDelay)
	}
}

func (g *record) noteDeletion(old, pod *corev1.Pod) {
	if pod.Spec.NodeName != "" && old.DeletionTimestamp == nil && pod.DeletionTimestamp != nil {
		g.deletedAt = time.Now()
	}
}

// matters reports whether an update can change what the gang needs, or where it fits.
func matters(old, pod *corev1.Pod) bool {
	if old.Spec.NodeName != pod.Spec.NodeName || !old.DeletionTimestamp.Equal(pod.DeletionTimestamp) ||
		!maps.Equal(old.Labels, pod.Labels) || !maps.Equal(old.Annotations, pod.Annotations) || tokens.Steered(old) != tokens.Steered(pod) {
		return true
	}
	return pod.Spec.NodeName == "" && (!reflect.DeepEqual(&old.Spec, &pod.Spec) ||
		!reflect.DeepEqual(old.Status.ResourceClaimStatuses, pod.Status.ResourceClaimStatuses) ||
		!slices.Equal(othersConditions(old), othersConditions(pod)))
}

// othersConditions sums up the conditions that the scheduler does not write.
func othersConditions(pod *corev1.Pod) (conditions []corev1.PodCondition) {
	for _, c := range pod.Status.Conditions {
		if c.Type != corev1.PodScheduled {
			conditions = append(conditions, corev1.PodCondition{Type: c.Type, Status: c.Status})
		}
	}
	return conditions
}

func (c *Coordinator) forget(pod *corev1.Pod) {
	key, isMember := gang.Of(pod)
	if !isMember {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	g := c.gangs[key]
	if g == nil {
		return
	}
	if m := g.members[pod.UID]; m != nil {
		g.noteDeletion(m.pod, pod)
	}
	delete(g.members, pod.UID)
	c.changed(g)
	if len(g.members) == 0 {
		c.halt(g)
		delete(c.gangs, key)
	}
}

// changed has the gang looked at again.
func (c *Coordinator) changed(g *record) {
	g.changedAt, g.reviewed = time.Now(), false
	if c.leading {
		c.wake(g)
		c.dirty.Add(g.key)
	}
}

// podGroupsChanged has the gangs looked at again that name a PodGroup which matches.
func (c *Coordinator) podGroupsChanged(match func(gang.Reference) bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, g := range c.gangs {
		for reference := range g.references {
			if match(reference) {
				c.changed(g)
			}
		}
	}
}

// running returns the pods of a gang that have a node, or nil if one of them is enough for it.
func (c *Coordinator) running(key gang.Key) (pods []*corev1.Pod) {
	c.mu.Lock()
	defer c.mu.Unlock()
	g := c.gangs[key]
	if g == nil || g.minimum <= 1 {
		return nil
	}
	for _, m := range g.members {
		if pod := m.placed(); pod != nil && m.pod.DeletionTimestamp == nil {
			pods = append(pods, pod)
		}
	}
	return pods
}

// unbound returns the pod as the informer has it now, which is ahead of the records, or nil if it has gone or has a node.
func (c *Coordinator) unbound(pod *corev1.Pod) *corev1.Pod {
	current, err := c.profile.SharedInformerFactory().Core().V1().Pods().Lister().Pods(pod.Namespace).Get(pod.Name)
	if err != nil || current.UID != pod.UID || current.Spec.NodeName != "" {
		return nil
	}
	return current
}
