package cache

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/klog/v2"

	"github.com/nearside-operator/nearside/internal/numa"
)

// refusalReasons are the reasons with which the kubelet's NUMA managers fail a pod.
var refusalReasons = []string{numa.ReasonTopology, numa.ReasonSMT, numa.ReasonUnexpected, numa.ReasonSharedPool}

// outOfResource stands for the kubelet's reasons OutOfcpu, OutOfmemory and so on.
const outOfResource = "OutOfResource"

var (
	nodesDesc = prometheus.NewDesc("nearside_scheduler_nodes",
		"Nodes, by the standing of their report.", []string{"report"}, nil)
	ledgerDesc = prometheus.NewDesc("nearside_scheduler_ledger_entries",
		"Pods that are charged to a node whose report does not cover them yet.", nil, nil)
	waitingDesc = prometheus.NewDesc("nearside_scheduler_waiting_pods",
		"Pods that wait after a node was refused for alignment.", nil, nil)
	strandedDesc = prometheus.NewDesc("nearside_scheduler_stranded",
		"Free CPUs, bytes or devices that a pod confined to one zone cannot use.", []string{"resource"}, nil)
)

func newRefusalCounter() *prometheus.CounterVec {
	counter := prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "nearside_scheduler_kubelet_refusals_total",
		Help: "Pods that this scheduler placed and the kubelet refused, by the kubelet's reason.",
	}, []string{"reason"})
	// A series that is born at 1 shows no increase.
	for _, reason := range append(refusalReasons, outOfResource) {
		counter.WithLabelValues(reason)
	}
	return counter
}

type podRef struct {
	namespace, name string
	uid             types.UID
}

// countRefusal has to read the pod, because the scheduler's watch never shows a failed one.
func (f *Fleet) countRefusal(ctx context.Context, ref podRef) {
	pod, err := f.client.CoreV1().Pods(ref.namespace).Get(ctx, ref.name, metav1.GetOptions{})
	if err != nil || pod.UID != ref.uid || pod.Status.Phase != corev1.PodFailed {
		return
	}
	reason := pod.Status.Reason
	if strings.HasPrefix(reason, "OutOf") {
		reason = outOfResource
	} else if !slices.Contains(refusalReasons, reason) {
		return
	}
	f.refusals.WithLabelValues(reason).Inc()
	klog.FromContext(ctx).Info("The kubelet refused a pod that this scheduler placed",
		"pod", klog.KObj(pod), "node", pod.Spec.NodeName, "reason", pod.Status.Reason, "message", pod.Status.Message)
}

// Describe implements prometheus.Collector.
func (f *Fleet) Describe(out chan<- *prometheus.Desc) {
	f.refusals.Describe(out)
	for _, desc := range []*prometheus.Desc{nodesDesc, ledgerDesc, waitingDesc, strandedDesc} {
		out <- desc
	}
}

// Collect implements prometheus.Collector.
func (f *Fleet) Collect(out chan<- prometheus.Metric) {
	f.refusals.Collect(out)
	c := f.census()
	for standing, count := range c.nodes {
		out <- prometheus.MustNewConstMetric(nodesDesc, prometheus.GaugeValue, float64(count), Standing(standing).String())
	}
	for resource, amount := range c.stranded {
		// A report can name a resource in any way, and a label must be valid UTF-8.
		if metric, err := prometheus.NewConstMetric(strandedDesc, prometheus.GaugeValue, float64(amount), string(resource)); err == nil {
			out <- metric
		}
	}
	out <- prometheus.MustNewConstMetric(ledgerDesc, prometheus.GaugeValue, float64(c.entries))
	out <- prometheus.MustNewConstMetric(waitingDesc, prometheus.GaugeValue, float64(f.waiting.size()))
}

type census struct {
	nodes    [standings]int
	entries  int
	stranded map[corev1.ResourceName]int64
}

func (f *Fleet) census() census {
	c, now := census{stranded: map[corev1.ResourceName]int64{}}, time.Now()
	nodes, _ := f.nodeLister.List(labels.Everything()) // a lister's List cannot fail
	for _, object := range nodes {
		view := f.View(object.Name)
		c.nodes[view.Standing(now)]++
		f.read(object.Name, func(n *node) {
			count, _ := n.ledger.Unreported()
			c.entries += count
		})
		if view.State != nil {
			for _, resource := range view.Resources {
				c.stranded[resource] += view.State.Stranded(resource)
			}
		}
	}
	return c
}
