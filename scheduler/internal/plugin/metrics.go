package plugin

import "github.com/prometheus/client_golang/prometheus"

var (
	verdicts = prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "nearside_scheduler_verdicts_total",
		Help: "Attempts to place a pod that needs alignment: fits, or the reason of the closest node.",
	}, []string{"reason"})
	boundPods = prometheus.NewCounter(prometheus.CounterOpts{
		Name: "nearside_scheduler_bound_pods_total",
		Help: "Pods that this scheduler has bound.",
	})
	bindWait = prometheus.NewHistogram(prometheus.HistogramOpts{
		Name:    "nearside_scheduler_bind_wait_seconds",
		Help:    "Time that a bind waited for earlier binds to the same node.",
		Buckets: prometheus.ExponentialBuckets(0.001, 4, 9),
	})
)
