package controllers

import (
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"

	v1 "github.com/nearside-operator/nearside/api/nodetopology/v1"
	"github.com/nearside-operator/nearside/internal/operator/condition"
	"github.com/nearside-operator/nearside/internal/podinfo"
)

// restartGrace is how long an exporter that has worked may take to be ready again, after its node's reboot or its own restart.
const restartGrace = 5 * time.Minute

// awaitExporters says what a pool's DaemonSet is waited for, or nil. Nodes come and go all the time,
// so those that are down do not count, and nor, once the pool was ready, do those that are restarting.
func (seen *observation) awaitExporters(p *pool, ds *appsv1.DaemonSet, wasReady bool) error {
	s := &ds.Status
	if s.ObservedGeneration < ds.Generation {
		return condition.Waiting(v1.ReasonDaemonSetUpdating, "%s/%s is updating", ds.Namespace, ds.Name)
	}
	missing := s.DesiredNumberScheduled - min(s.UpdatedNumberScheduled, s.NumberReady)
	if missing <= 0 {
		return nil
	}
	var down, restarting int32
	for _, node := range p.toleratedNodes() {
		if isDown(node) {
			down++
		} else if wasReady && seen.isRestarting(node) {
			restarting++
		}
	}
	outdated := s.CurrentNumberScheduled - s.UpdatedNumberScheduled
	if missing <= down+restarting && outdated <= down {
		return nil
	}
	return condition.Waiting(v1.ReasonDaemonSetUpdating, "%s/%s is updating: of %d pods, %d are current and %d are ready",
		ds.Namespace, ds.Name, s.DesiredNumberScheduled, s.UpdatedNumberScheduled, s.NumberReady)
}

// wasReady reports whether the last status lists the pool as ready, for the spec as it is now.
func wasReady(nro *v1.NUMAResourcesOperator, p *pool) bool {
	available := meta.FindStatusCondition(nro.Status.Conditions, v1.ConditionAvailable)
	return available != nil && available.ObservedGeneration == nro.Generation &&
		slices.ContainsFunc(nro.Status.NodeGroups, func(group v1.NodeGroupStatus) bool { return group.PoolName == p.name })
}

// isRestarting reports whether a node is cordoned, or it or its exporter has just come or gone.
func (seen *observation) isRestarting(node *corev1.Node) bool {
	justChanged := func(pod *corev1.Pod) bool {
		return seen.graces.running(podReadiness(pod).LastTransitionTime.Time, restartGrace)
	}
	return node.Spec.Unschedulable ||
		seen.graces.running(nodeReadiness(node).LastTransitionTime.Time, restartGrace) ||
		slices.ContainsFunc(seen.exporters[node.Name], justChanged)
}

func isDown(node *corev1.Node) bool {
	status := nodeReadiness(node).Status
	return status == corev1.ConditionFalse || status == corev1.ConditionUnknown
}

func isReady(pod *corev1.Pod) bool {
	return pod.DeletionTimestamp == nil && podReadiness(pod).Status == corev1.ConditionTrue
}

// nodeReadiness is the Ready condition, without the parts that every heartbeat changes.
func nodeReadiness(node *corev1.Node) corev1.NodeCondition {
	for _, c := range node.Status.Conditions {
		if c.Type == corev1.NodeReady {
			return corev1.NodeCondition{Type: c.Type, Status: c.Status, LastTransitionTime: c.LastTransitionTime}
		}
	}
	return corev1.NodeCondition{}
}

func podReadiness(pod *corev1.Pod) corev1.PodCondition {
	c := podinfo.Condition(pod, corev1.PodReady)
	return corev1.PodCondition{Type: c.Type, Status: c.Status, LastTransitionTime: c.LastTransitionTime}
}

// graces tells which grace periods are running. No watch announces the end of one, so it remembers the first.
type graces struct {
	now time.Time
	// firstEnd is the time until then, or zero if none that was asked about is running.
	firstEnd time.Duration
}

func (g *graces) running(since time.Time, grace time.Duration) bool {
	left := since.Add(grace).Sub(g.now)
	if left > 0 && (g.firstEnd == 0 || left < g.firstEnd) {
		g.firstEnd = left
	}
	return left > 0
}
