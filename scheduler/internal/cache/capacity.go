package cache

import (
	"cmp"
	"strconv"
	"time"
	"unicode/utf8"

	"github.com/prometheus/client_golang/prometheus"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/nearside-operator/nearside/internal/ledger"
	"github.com/nearside-operator/nearside/internal/numa"
	"github.com/nearside-operator/nearside/internal/wellknown"
)

var (
	poolLabels = []string{"pool", "resource"}
	zoneLabels = []string{"pool", "node", "zone", "resource"}

	strandedDesc = prometheus.NewDesc("nearside_scheduler_stranded",
		"Free CPUs, bytes or devices that would be in a roomier zone if each node's pods were packed, and devices whose zones have no free CPU.", []string{"resource"}, nil)
	poolAllocatableDesc = prometheus.NewDesc("nearside_scheduler_pool_allocatable",
		"CPUs, bytes or healthy devices that the kubelets of a pool can give out by zone.", poolLabels, nil)
	poolFreeDesc     = prometheus.NewDesc("nearside_scheduler_pool_free", "CPUs, bytes or devices of a pool that no pod holds.", poolLabels, nil)
	poolStrandedDesc = prometheus.NewDesc("nearside_scheduler_pool_stranded", "The part of what is free in a pool that is stranded.", poolLabels, nil)
	zoneFreeDesc     = prometheus.NewDesc("nearside_scheduler_zone_free", "CPUs, bytes or devices of a NUMA zone that no pod holds.", zoneLabels, nil)
	zoneStrandedDesc = prometheus.NewDesc("nearside_scheduler_zone_stranded", "The part of what is free in a NUMA zone that is stranded.", zoneLabels, nil)
)

// capacity exports what is free and stranded on the nodes whose reports are usable.
type capacity struct {
	cache *Cache
	leads func() bool
}

// Capacity returns the collector of free and stranded capacity. The series of zones
// are many and equal in all replicas, so it has them only while leads returns true.
func (c *Cache) Capacity(leads func() bool) prometheus.Collector { return capacity{c, leads} }

// trackPool takes the node's pool from its exporter's pod.
func (n *node) trackPool(pod *corev1.Pod, namespace string) {
	if ledger.IsExporter(pod, namespace) && pod.DeletionTimestamp == nil {
		n.pool = pod.Labels[wellknown.PoolLabel]
	}
}

// Describe implements prometheus.Collector.
func (capacity) Describe(out chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{strandedDesc, poolAllocatableDesc, poolFreeDesc, poolStrandedDesc, zoneFreeDesc, zoneStrandedDesc} {
		out <- desc
	}
}

type poolResource struct{ pool, resource string }

// Collect implements prometheus.Collector.
func (c capacity) Collect(out chan<- prometheus.Metric) {
	gauge := func(desc *prometheus.Desc, value int64, labels ...string) {
		out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, float64(value), labels...)
	}
	pools, stranded, byZone := map[poolResource]numa.Stock{}, map[string]int64{}, c.leads()
	c.cache.eachStock(func(node string, of poolResource, stock numa.Stock) {
		sum := pools[of]
		pools[of] = numa.Stock{Allocatable: sum.Allocatable + stock.Allocatable, Free: sum.Free + stock.Free, Stranded: sum.Stranded + stock.Stranded}
		stranded[of.resource] += stock.Stranded
		if byZone {
			zone := strconv.Itoa(stock.Zone)
			gauge(zoneFreeDesc, stock.Free, of.pool, node, zone, of.resource)
			gauge(zoneStrandedDesc, stock.Stranded, of.pool, node, zone, of.resource)
		}
	})
	for of, sum := range pools {
		gauge(poolAllocatableDesc, sum.Allocatable, of.pool, of.resource)
		gauge(poolFreeDesc, sum.Free, of.pool, of.resource)
		gauge(poolStrandedDesc, sum.Stranded, of.pool, of.resource)
	}
	for resource, amount := range stranded {
		gauge(strandedDesc, amount, resource)
	}
}

func (c *Cache) eachStock(visit func(node string, of poolResource, stock numa.Stock)) {
	now := time.Now()
	nodes, _ := c.nodeLister.List(labels.Everything()) // a lister's List cannot fail
	for _, object := range nodes {
		view, pool := c.View(object.Name), ""
		if view.Standing(now) != ledger.Usable {
			continue
		}
		c.read(object.Name, func(n *node) { pool = n.pool })
		// While a node can be in too many states, its last report stands in, so that its series have no gap.
		state := cmp.Or(view.State, view.Report.State)
		for _, resource := range view.Report.Resources {
			// A report can name a resource in any way, and a label must be valid UTF-8.
			if name := string(resource); utf8.ValidString(name) {
				for _, stock := range state.Stocks(resource) {
					visit(object.Name, poolResource{pool, name}, stock)
				}
			}
		}
	}
}
