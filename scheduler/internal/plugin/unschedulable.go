package plugin

import (
	"cmp"
	"maps"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	corelisters "k8s.io/client-go/listers/core/v1"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"

	"github.com/nearside-operator/nearside/internal/ledger"
	"github.com/nearside-operator/nearside/internal/numa"
)

var unschedulableDesc = prometheus.NewDesc("nearside_scheduler_unschedulable_pods",
	"Pods that found no node at their last attempt, by what they wait for and the closest node's cause.", []string{"waits_for", "cause"}, nil)

// waitCause is the labels of a pod that found no node.
type waitCause struct{ waitsFor, cause string }

// What a pod can wait for.
const (
	// forZone means that a node's totals have room, so that a cluster autoscaler adds no node.
	forZone       = "zone"
	forReport     = "report"
	forNode       = "node"
	forPreemption = "preemption"
)

var (
	forTotals = waitCause{forNode, "totals"}
	// alwaysExported are there at 0 too, so that queries have an answer while no pod waits.
	alwaysExported = []waitCause{{forZone, numa.CauseCPU.Label()}, forTotals}
)

// unschedulable counts the pods that found no node. It asks the pod
// cache which still wait, since a pod can be deleted during its attempt.
type unschedulable struct {
	mu    sync.Mutex
	pods  corelisters.PodLister
	byPod map[waitingPod]waitRecord
	// pruneAt is the size at which record drops the pods that wait no more, in case nobody scrapes.
	pruneAt int
}

type waitRecord struct {
	waitCause
	// since is when the pod first found no node.
	since time.Time
}

type waitingPod struct {
	namespace, name string
	uid             types.UID
}

// countWait records why a pod found no node. Closest is empty if our filter refused none, and result is that of preemption.
func (p *Plugin) countWait(pod *corev1.Pod, closest nodeAnswer, statuses fwk.NodeToStatusReader, result *fwk.PostFilterResult) {
	why := waitCause{forZone, closest.label}
	switch {
	// A node that is not ours says nothing of why the others are no use.
	case closest.node == nil, closest.standing == ledger.NoExporter && !p.cache.Selection().Selects(closest.node.Node()):
		why = p.stockCause(statuses)
	case closest.distance >= distanceExplained, closest.verdict.Cause == numa.CauseUnknownSetting:
		why.waitsFor = forReport
	}
	nominated := pod.Status.NominatedNodeName
	if result != nil && result.Mode() == fwk.ModeOverride {
		nominated = result.NominatedNodeName
	}
	if nominated != "" {
		why.waitsFor = forPreemption
	}
	p.unschedulable.record(pod, why)
}

func (p *Plugin) stockCause(statuses fwk.NodeToStatusReader) waitCause {
	nodes, _ := p.handle.SnapshotSharedLister().NodeInfos().List() // a snapshot's List cannot fail
	for _, node := range nodes {
		if status := statuses.Get(node.Node().Name); status != nil && status.Plugin() == names.NodeResourcesFit {
			return forTotals
		}
	}
	return waitCause{forNode, "other"}
}

func (u *unschedulable) record(pod *corev1.Pod, why waitCause) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.byPod == nil {
		u.byPod = map[waitingPod]waitRecord{}
	}
	if len(u.byPod) > u.pruneAt {
		u.prune()
	}
	key := waitingPod{pod.Namespace, pod.Name, pod.UID}
	u.byPod[key] = waitRecord{why, cmp.Or(u.byPod[key].since, time.Now())}
}

func (u *unschedulable) prune() {
	maps.DeleteFunc(u.byPod, func(waiter waitingPod, _ waitRecord) bool {
		pod, err := u.pods.Pods(waiter.namespace).Get(waiter.name)
		return err != nil || pod.UID != waiter.uid || pod.Spec.NodeName != "" || pod.DeletionTimestamp != nil
	})
	u.pruneAt = 2 * len(u.byPod)
}

// WaitingForRoom lists the pods that first found no node before a time, and that last lacked a zone or a node's totals.
func (r *Replica) WaitingForRoom(before time.Time) (pods []*corev1.Pod) {
	u := &r.unschedulable
	u.mu.Lock()
	defer u.mu.Unlock()
	u.prune()
	for waiter, record := range u.byPod {
		if record.since.After(before) || record.waitsFor != forZone && record.waitCause != forTotals {
			continue
		}
		if pod, err := u.pods.Pods(waiter.namespace).Get(waiter.name); err == nil {
			pods = append(pods, pod)
		}
	}
	return pods
}

// Describe implements prometheus.Collector.
func (*unschedulable) Describe(out chan<- *prometheus.Desc) { out <- unschedulableDesc }

// Collect implements prometheus.Collector.
func (u *unschedulable) Collect(out chan<- prometheus.Metric) {
	for why, count := range u.counts() {
		out <- prometheus.MustNewConstMetric(unschedulableDesc, prometheus.GaugeValue, float64(count), why.waitsFor, why.cause)
	}
}

func (u *unschedulable) counts() map[waitCause]int {
	counts := map[waitCause]int{}
	for _, why := range alwaysExported {
		counts[why] = 0
	}
	u.mu.Lock()
	defer u.mu.Unlock()
	u.prune()
	for _, record := range u.byPod {
		counts[record.waitCause]++
	}
	return counts
}
