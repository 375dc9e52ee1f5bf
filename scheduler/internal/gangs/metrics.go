package gangs

import (
	"maps"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/util/sets"
)

// The ends of an attempt to bind a gang's minimum.
const resultWhole, resultWithdrawn, resultPartial = "whole", "withdrawn", "partial"

var bindings = prometheus.NewCounterVec(prometheus.CounterOpts{
	Name: "nearside_scheduler_gang_bindings_total",
	Help: "Attempts to bind a gang's minimum: whole, withdrawn with no pod bound, or partial, where the gang lost a member on the way.",
}, []string{"result"})

func (c *Coordinator) metrics() []prometheus.Collector {
	// Each series starts at 0, or Prometheus would not see its first increase.
	for _, result := range []string{resultWhole, resultWithdrawn, resultPartial} {
		bindings.WithLabelValues(result)
	}
	waiting := prometheus.NewGaugeFunc(prometheus.GaugeOpts{
		Name: "nearside_scheduler_waiting_gangs",
		Help: "Gangs that have been tried, and have pods that wait for room.",
	}, func() float64 {
		c.mu.Lock()
		defer c.mu.Unlock()
		return float64(len(c.blocked))
	})
	kept := prometheus.NewGaugeFunc(prometheus.GaugeOpts{
		Name: "nearside_scheduler_gang_kept_nodes",
		Help: "Nodes that take no more pods, because they are kept for a waiting gang.",
	}, func() float64 {
		c.mu.Lock()
		defer c.mu.Unlock()
		nodes := sets.New[string]()
		for _, g := range c.gangs {
			maps.Copy(nodes, g.room.nodes())
		}
		return float64(len(nodes))
	})
	return []prometheus.Collector{bindings, waiting, kept}
}
