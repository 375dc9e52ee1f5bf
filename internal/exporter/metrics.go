package exporter

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

// Label values.
const (
	callList        = "list"
	callAllocatable = "get_allocatable_resources"
	writeCreate     = "create"
	writeUpdate     = "update"
	operationScan   = "podresources_scan"
	operationUpdate = "node_resource_object_update"
)

type metrics struct {
	registry                            *prometheus.Registry
	callFailures, writes, patchFailures *prometheus.CounterVec
	operationDelay, wakeupDelay         *prometheus.GaugeVec
	patchRatio                          prometheus.Histogram
}

func newMetrics(node string) *metrics {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	factory := promauto.With(prometheus.WrapRegistererWith(prometheus.Labels{"node": node}, registry))
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return factory.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
	}
	gauge := func(name, help string, labels ...string) *prometheus.GaugeVec {
		return factory.NewGaugeVec(prometheus.GaugeOpts{Name: name, Help: help}, labels)
	}
	m := &metrics{
		registry: registry,
		callFailures: counter("rte_podresource_api_call_failures_total",
			"Calls to the kubelet's pod-resources API that failed.", "function_name"),
		writes: counter("rte_noderesourcetopology_writes_total",
			"Successful writes of the NodeResourceTopology.", "operation", "trigger"),
		patchFailures: counter("rte_noderesourcetopology_patch_failures_total",
			"Patches that failed, so that the whole object was sent.", "trigger"),
		operationDelay: gauge("rte_operation_delay_milliseconds",
			"How long the latest scan or write took.", "operation_name", "trigger"),
		wakeupDelay: gauge("rte_wakeup_delay_milliseconds",
			"Time between the latest scan and the one before.", "trigger"),
		patchRatio: factory.NewHistogram(prometheus.HistogramOpts{
			Name:    "rte_noderesourcetopology_patch_size_ratio",
			Help:    "Size of a patch over that of the whole object.",
			Buckets: prometheus.LinearBuckets(0.1, 0.1, 10),
		}),
	}
	// A counter must be seen at 0 for its first increase to show in a rate.
	m.callFailures.WithLabelValues(callList)
	m.callFailures.WithLabelValues(callAllocatable)
	for _, trigger := range []string{periodic, reactive} {
		m.writes.WithLabelValues(writeCreate, trigger)
		m.writes.WithLabelValues(writeUpdate, trigger)
		m.patchFailures.WithLabelValues(trigger)
	}
	return m
}

func (m *metrics) took(operation, trigger string, start time.Time) {
	m.operationDelay.WithLabelValues(operation, trigger).Set(milliseconds(time.Since(start)))
}

func milliseconds(d time.Duration) float64 { return d.Seconds() * 1000 }
