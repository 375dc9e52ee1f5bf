package cloud

import (
	"cmp"
	"maps"
	"slices"

	nrtv1alpha2 "github.com/k8stopologyawareschedwg/noderesourcetopology-api/pkg/apis/topology/v1alpha2"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/nearside-operator/nearside/internal/ledger"
	"github.com/nearside-operator/nearside/internal/module/inmemory/store"
	"github.com/nearside-operator/nearside/internal/numa"
	"github.com/nearside-operator/nearside/internal/podinfo"
)

// A node's report is the only record of what its pods hold. Each step reads it, asks the model, and writes it back.

func (c *Cluster) watchPods() {
	c.pods, _ = c.Store.Watch(store.Selection{Kind: store.Pods}, "") // only a version can be refused
}

// SyncPods has the kubelets act on the changes to pods since the last call, in their order.
// They admit or refuse the pods that were bound, and release those that have ended or gone.
func (c *Cluster) SyncPods() {
	c.mu.Lock()
	defer c.mu.Unlock()
	events, _, err := c.pods.Next()
	if err != nil { // the history has moved on
		c.watchPods()
		c.syncNodes(slices.Collect(maps.Keys(c.machines)), c.Store.List(store.Selection{Kind: store.Pods}))
	}
	for _, event := range events {
		if pod := event.Object.(*corev1.Pod); event.Type == watch.Deleted || podinfo.Ended(pod) {
			c.release(pod.Spec.NodeName, func(uid types.UID) bool { return uid == pod.UID })
		} else {
			c.admit(pod)
		}
	}
}

// syncNodes releases on these nodes all but these pods, and admits the pods that no report lists: those that run first, and oldest first.
func (c *Cluster) syncNodes(nodes []string, pods []store.Object) {
	pods = slices.DeleteFunc(pods, func(pod store.Object) bool { return podinfo.Ended(pod.(*corev1.Pod)) })
	live := make(map[types.UID]bool, len(pods))
	for _, pod := range pods {
		live[pod.GetUID()] = true
	}
	for _, node := range nodes {
		c.release(node, func(uid types.UID) bool { return !live[uid] })
	}
	slices.SortStableFunc(pods, func(a, b store.Object) int { return a.GetCreationTimestamp().Compare(b.GetCreationTimestamp().Time) })
	for _, started := range []bool{true, false} {
		for _, obj := range pods {
			if pod := obj.(*corev1.Pod); ledger.ProgressOf(pod).Started == started {
				c.admit(pod)
			}
		}
	}
}

// reportOf returns nil for a node that has no report.
func (c *Cluster) reportOf(node string) *ledger.Report {
	topology, err := c.Store.Get(topologyKey(node))
	if err != nil {
		return nil
	}
	source, err := numa.Decode(topology.(*nrtv1alpha2.NodeResourceTopology))
	if err != nil {
		return &ledger.Report{Err: err}
	}
	return ledger.NewReport(source)
}

// publish writes the first of the states to the node's report. Init containers take no time here.
func (c *Cluster) publish(node string, report *ledger.Report, states *numa.Node) error {
	next, err := numa.Encode(report.Source.With(states.Example().Started()))
	if err != nil {
		return err
	}
	_, err = change(c.Store, topologyKey(node), store.Durable, func(topology *nrtv1alpha2.NodeResourceTopology) {
		topology.Attributes, topology.Zones = next.Attributes, next.Zones
	})
	return err
}

func (c *Cluster) release(node string, gone func(types.UID) bool) {
	report := c.reportOf(node)
	if report == nil {
		return
	}
	if uids := slices.DeleteFunc(report.Pods, func(uid types.UID) bool { return !gone(uid) }); len(uids) > 0 {
		_ = c.publish(node, report, report.State.Release(uids...)) // a report that shrinks fails only if it is gone
	}
}

// admit starts a pod whose node exists, or fails it as its kubelet would. An event may be older than the pod, so that is read again.
func (c *Cluster) admit(seen *corev1.Pod) {
	key := store.KeyOf(seen)
	obj, err := c.Store.Get(key)
	if err != nil || obj.GetUID() != seen.UID {
		return
	}
	pod := obj.(*corev1.Pod)
	if _, err := c.Store.Get(nodeKey(pod.Spec.NodeName)); err != nil || podinfo.Ended(pod) {
		return
	}
	reason, message := c.allocate(pod)
	// The first release ran every pod. One of those that does not fit keeps running, and stays out of the report.
	if ledger.ProgressOf(pod).Started {
		return
	}
	_, _ = change(c.Store, key, store.Durable, func(pod *corev1.Pod) { // in a full store the pod stays Pending
		switch {
		case pod.UID != seen.UID:
		case reason == "":
			setRunning(pod, true)
		default:
			pod.Status = corev1.PodStatus{
				Phase: corev1.PodFailed, Reason: reason, Message: "Pod was rejected: " + message, StartTime: new(metav1.Now().Rfc3339Copy()),
			}
		}
	})
}

// allocate adds a pod to its node's report, or returns why the kubelet refuses it. Where a kubelet could go either way, it refuses.
func (c *Cluster) allocate(pod *corev1.Pod) (reason, message string) {
	node, shape := pod.Spec.NodeName, ledger.NewPod(pod).Shape
	if shape == nil {
		return "", ""
	}
	report := c.reportOf(node)
	switch {
	case report == nil:
		return "", ""
	case report.Err != nil:
		return numa.ReasonUnexpected, report.Err.Error()
	case report.State.Has(pod.UID):
		return "", ""
	}
	verdict := report.State.Judge(shape)
	if verdict.Cause != numa.Fits {
		reason, message = cmp.Or(verdict.Reason, numa.ReasonUnexpected), verdict.String()
	}
	if reason != "" && ledger.ProgressOf(pod).Started {
		return reason, message
	}
	// A refused pod can leave its mark on the memory manager's groups, so that outcome is published too.
	for outcome := range report.State.Admit(pod.UID, shape).Outcomes() {
		if reason != "" && outcome.Has(pod.UID) {
			continue
		}
		if err := c.publish(node, report, outcome); err != nil {
			return numa.ReasonUnexpected, err.Error()
		}
		break
	}
	return reason, message
}
