package spp

import (
	"fmt"
	"strings"
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/nearside-operator/nearside/internal/module/spp"
	"github.com/nearside-operator/nearside/internal/module/spp/sppctl"
)

// The label is not "namespace", which Prometheus gives to the scraped pod's.
var (
	portLabels  = []string{"spp_namespace", "spp", "port", "direction"}
	packetsDesc = prometheus.NewDesc("nearside_spp_port_packets_total",
		"Packets that nfvs have received from or sent to a port. SPP does not count those of vfs, mirrors, pcaps and apps.", portLabels, nil)
	droppedDesc = prometheus.NewDesc("nearside_spp_port_dropped_packets_total",
		"Packets that nfvs could not send to a port. SPP does not count what vfs, mirrors, pcaps, apps and NICs drop.", portLabels, nil)

	portCounters = &portCollector{switches: map[client.ObjectKey]traffic{}}
)

func init() { metrics.Registry.MustRegister(portCounters) }

// traffic has a port's counters once for each direction in which they count something.
type traffic map[sppctl.Use]sppctl.Counters

// countedTraffic leaves out what no nfv moves, which SPP reports as zero however busy it is. The status may be nil.
func countedTraffic(stack *spp.Stack, status *sppctl.PrimaryStatus) traffic {
	if status == nil {
		return nil
	}
	ports := map[string]sppctl.Counters{}
	for i, port := range status.PhyPorts {
		if port.ID == i { // after a gap in the portmask, SPP gives each port the counters of another
			ports[fmt.Sprint("phy:", port.ID)] = port
		}
	}
	for _, port := range status.RingPorts {
		ports[fmt.Sprint("ring:", port.ID)] = port
	}
	counted := traffic{}
	for _, p := range stack.Processes {
		for _, use := range p.Want.Uses() {
			use.Port, _, _ = strings.Cut(use.Port, "nq")
			if counters, known := ports[use.Port]; known && p.Role == spp.Nfv {
				counted[use] = counters
			}
		}
	}
	return counted
}

// portCollector serves what each primary last said, so that a scrape never waits on a switch.
type portCollector struct {
	mu       sync.Mutex
	switches map[client.ObjectKey]traffic
}

// set drops the series of a switch whose traffic is nil.
func (c *portCollector) set(key client.ObjectKey, counted traffic) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if counted == nil {
		delete(c.switches, key)
	} else {
		c.switches[key] = counted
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
	for key, counted := range c.switches {
		for use, counters := range counted {
			emit := func(desc *prometheus.Desc, direction string, value uint64) {
				out <- prometheus.MustNewConstMetric(desc, prometheus.CounterValue, float64(value), key.Namespace, key.Name, use.Port, direction)
			}
			if use.Access == sppctl.Read {
				emit(packetsDesc, "rx", counters.Rx)
			} else {
				emit(packetsDesc, "tx", counters.Tx)
				emit(droppedDesc, "tx", counters.TxDrop)
			}
		}
	}
}
