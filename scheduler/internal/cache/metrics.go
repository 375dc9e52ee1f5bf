package cache

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"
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
)

// Describe implements prometheus.Collector.
func (c *Cache) Describe(out chan<- *prometheus.Desc) {
	c.refusals.Describe(out)
	c.misses.Describe(out)
	for _, desc := range []*prometheus.Desc{nodesDesc, ledgerDesc, waitingDesc} {
		out <- desc
	}
}

// Collect implements prometheus.Collector.
func (c *Cache) Collect(out chan<- prometheus.Metric) {
	c.refusals.Collect(out)
	c.misses.Collect(out)
	var standings [ledger.Standings]int
	entries, now := 0, time.Now()
	nodes, _ := c.nodeLister.List(labels.Everything()) // a lister's List cannot fail
	for _, object := range nodes {
		standings[c.View(object.Name).Standing(now)]++
		c.read(object.Name, func(n *node) {
			count, _ := n.ledger.Unreported()
			entries += count
		})
	}

	for standing, count := range standings {
		out <- prometheus.MustNewConstMetric(nodesDesc, prometheus.GaugeValue, float64(count), ledger.Standing(standing).String())
	}
	out <- prometheus.MustNewConstMetric(ledgerDesc, prometheus.GaugeValue, float64(entries))
	out <- prometheus.MustNewConstMetric(waitingDesc, prometheus.GaugeValue, float64(c.waiting.size()))
}
