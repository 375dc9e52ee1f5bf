package spp

import (
	"fmt"
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/nearside-operator/nearside/internal/module/spp/sppctl"
)

// The label is not "namespace", which Prometheus gives to the scraped pod's.
var (
	portLabels  = []string{"spp_namespace", "spp", "port", "direction"}
	packetsDesc = prometheus.NewDesc("nearside_spp_port_packets_total", "Packets that a port of a switch has received or sent.", portLabels, nil)
	droppedDesc = prometheus.NewDesc("nearside_spp_port_dropped_packets_total", "Packets that a port of a switch has dropped.", portLabels, nil)

	portCounters = &portCollector{switches: map[client.ObjectKey]*sppctl.PrimaryStatus{}}
)

func init() { metrics.Registry.MustRegister(portCounters) }

// portCollector serves what each primary last said, so that a scrape never waits on a switch.
type portCollector struct {
	mu       sync.Mutex
	switches map[client.ObjectKey]*sppctl.PrimaryStatus
}

// set drops the series of a switch whose status is nil.
func (c *portCollector) set(key client.ObjectKey, status *sppctl.PrimaryStatus) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if status == nil {
		delete(c.switches, key)
	} else {
		c.switches[key] = status
	}
}

func (c *portCollector) clear() {
	c.mu.Lock()
	defer c.mu.Unlock()
	clear(c.switches)
}

func (c *portCollector) Describe(out chan<- *prometheus.Desc) {
	out <- packetsDesc
	out <- droppedDesc
}

func (c *portCollector) Collect(out chan<- prometheus.Metric) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for key, status := range c.switches {
		collectPorts(out, key, "phy", status.PhyPorts)
		collectPorts(out, key, "ring", status.RingPorts)
	}
}

func collectPorts(out chan<- prometheus.Metric, key client.ObjectKey, kind string, ports []sppctl.Counters) {
	seen := map[int]bool{} // a repeated series would fail the manager's whole scrape
	for _, port := range ports {
		if seen[port.ID] {
			continue
		}
		seen[port.ID] = true
		emit := func(desc *prometheus.Desc, direction string, value uint64) {
			out <- prometheus.MustNewConstMetric(desc, prometheus.CounterValue, float64(value), key.Namespace, key.Name, fmt.Sprint(kind, ":", port.ID), direction)
		}
		emit(packetsDesc, "rx", port.Rx)
		emit(packetsDesc, "tx", port.Tx)
		emit(droppedDesc, "tx", port.TxDrop)
		if kind == "ring" {
			emit(droppedDesc, "rx", port.RxDrop)
		}
	}
}
