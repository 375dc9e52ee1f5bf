package gangs

import (
	"context"
	"encoding/json"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/nearside-operator/nearside/internal/placement/gang"
	"github.com/nearside-operator/nearside/internal/podinfo"
	"github.com/nearside-operator/nearside/internal/text"
)

const (
	// publishDelay spares the writes for a gang that waits only for a moment.
	publishDelay = 500 * time.Millisecond
	// The numbers in a message follow the cluster's every change. The limit on rewriting them leaves the client's rate to binds.
	rewritesPerSecond, rewriteBurst = 10, 300
	// maxMessage keeps an event within the API's 1,024 bytes.
	maxMessage = 1020
)

// status is the reason and the message of a PodScheduled condition.
type status struct{ reason, message string }

func unschedulable(message string) status { return status{corev1.PodReasonUnschedulable, message} }

// setStatus has the pods told why they wait.
func (c *Coordinator) setStatus(g *record, pods []*corev1.Pod, s status) {
	for _, pod := range pods {
		if m := g.members[pod.UID]; m != nil {
			m.status = s
		}
	}
	c.unpublished.AddAfter(g.key, publishDelay)
}

func (m *member) waits() bool {
	return m.status.message != "" && m.placed() == nil && m.pod.DeletionTimestamp == nil
}

// outdated reports whether the pod's condition differs from its status.
func (m *member) outdated() bool {
	condition := podinfo.Condition(m.pod, corev1.PodScheduled)
	return m.waits() && m.status != status{condition.Reason, condition.Message}
}

// update is a write to one pod's status.
type update struct {
	pod *corev1.Pod
	status
	nominated string
}

// updates lists the writes that are due. Later is set if the limit on rewrites has left some out.
func (c *Coordinator) updates(key gang.Key) (updates []update, later bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	g := c.gangs[key]
	if g == nil {
		return nil, false
	}
	nominated := map[types.UID]string{}
	if g.room != nil && g.room.evicting {
		for _, a := range g.room.plan {
			nominated[a.uid] = a.node
		}
	}
	for uid, m := range g.members {
		if claim, held := c.replica.Holds.ClaimOf(m.pod); held && (g.room == nil || !g.room.evicting) {
			nominated[uid] = claim.Node
		}
		renominate := m.waits() && m.pod.Status.NominatedNodeName != nominated[uid]
		switch first := podinfo.Condition(m.pod, corev1.PodScheduled).Reason != m.status.reason; {
		case !renominate && !m.outdated():
		case renominate || first || c.rewrites.TryAccept():
			updates = append(updates, update{m.pod, m.status, nominated[uid]})
		default:
			later = true
		}
	}
	return updates, later
}

// publish gives the gang's waiting pods their condition and their event.
func (c *Coordinator) publish(ctx context.Context, key gang.Key) {
	updates, later := c.updates(key)
	for _, u := range updates {
		err := c.replica.Lease.Do(ctx, func(ctx context.Context) error { return c.write(ctx, u) })
		switch {
		case err == nil:
			c.sched.Profiles[u.pod.Spec.SchedulerName].EventRecorder().Eventf(u.pod, nil, corev1.EventTypeWarning,
				"FailedScheduling", "Scheduling", "%s", text.Cut(u.message, maxMessage))
		case apierrors.IsConflict(err), apierrors.IsNotFound(err):
			later = true
		default:
			c.logger.Error(err, "Cannot say why a member of a gang waits", "gang", key, "pod", u.pod.Name)
			later = true
		}
	}
	if later {
		c.unpublished.AddAfter(key, settle)
	}
}

// statusPatch names the pod's version, so that it cannot call a pod unscheduled that has been bound since.
type statusPatch struct {
	Metadata struct {
		ResourceVersion string `json:"resourceVersion"`
	} `json:"metadata"`
	Status struct {
		Conditions        []corev1.PodCondition `json:"conditions"`
		NominatedNodeName string                `json:"nominatedNodeName"`
	} `json:"status"`
}

func (c *Coordinator) write(ctx context.Context, u update) error {
	condition := podinfo.Condition(u.pod, corev1.PodScheduled)
	if condition.Status != corev1.ConditionFalse {
		condition = corev1.PodCondition{Type: corev1.PodScheduled, Status: corev1.ConditionFalse, LastTransitionTime: metav1.Now()}
	}
	condition.Reason, condition.Message, condition.ObservedGeneration = u.reason, u.message, u.pod.Generation
	var patch statusPatch
	patch.Metadata.ResourceVersion = u.pod.ResourceVersion
	patch.Status.Conditions, patch.Status.NominatedNodeName = []corev1.PodCondition{condition}, u.nominated
	body, err := json.Marshal(patch)
	if err != nil {
		return err
	}
	_, err = c.profile.ClientSet().CoreV1().Pods(u.pod.Namespace).Patch(ctx, u.pod.Name, types.StrategicMergePatchType, body, metav1.PatchOptions{}, "status")
	return err
}
