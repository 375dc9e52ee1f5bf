package cache

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/nearside-operator/nearside/internal/ledger"
)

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

// Describe implements prometheus.Collector.
func (c *Cache) Describe(out chan<- *prometheus.Desc) {
	c.refusals.Describe(out)
	c.misses.Describe(out)
	for _, desc := range []*prometheus.Desc{nodesDesc, ledgerDesc, waitingDesc, strandedDesc} {
		out <- desc
	}
}

// Collect implements prometheus.Collector.
func (c *Cache) Collect(out chan<- prometheus.Metric) {
	c.refusals.Collect(out)
	c.misses.Collect(out)
	var standings [ledger.Standings]int
	entries, stranded, now := 0, map[corev1.ResourceName]int64{}, time.Now()
	nodes, _ := c.nodeLister.List(labels.Everything()) // a lister's List cannot fail
	for _, object := range nodes {
		view := c.View(object.Name)
		standings[view.Standing(now)]++
		c.read(object.Name, func(n *node) {
			count, _ := n.ledger.Unreported()
			entries += count
		})
		if view.State != nil {
			for _, resource := range view.Report.Resources {
				stranded[resource] += view.State.Stranded(resource)
			}
		}
	}

	for standing, count := range standings {
		out <- prometheus.MustNewConstMetric(nodesDesc, prometheus.GaugeValue, float64(count), ledger.Standing(standing).String())
	}
	for resource, amount := range stranded {
		// A report can name a resource in any way, and a label must be valid UTF-8.
		if metric, err := prometheus.NewConstMetric(strandedDesc, prometheus.GaugeValue, float64(amount), string(resource)); err == nil {
			out <- metric
		}
	}
	out <- prometheus.MustNewConstMetric(ledgerDesc, prometheus.GaugeValue, float64(entries))
	out <- prometheus.MustNewConstMetric(waitingDesc, prometheus.GaugeValue, float64(c.waiting.size()))
}
