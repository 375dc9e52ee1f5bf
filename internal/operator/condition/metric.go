package condition

import (
	"maps"
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/metrics"
)

// exported counts objects instead of naming them, so that tenants cannot multiply its series.
var exported = &collector{
	description: prometheus.NewDesc("nearside_resource_condition", "The number of Nearside resources of a kind that have a condition now.",
		[]string{"kind", "type", "status", "reason"}, nil),
	objects: map[object][]series{},
}

func init() { metrics.Registry.MustRegister(exported) }

type object struct {
	kind string
	key  types.NamespacedName
}

type series struct{ kind, conditionType, status, reason string }

type collector struct {
	description *prometheus.Desc

	mu      sync.Mutex
	objects map[object][]series
}

// Export makes the metric show these conditions, and no others, for a kind that has one object.
func Export(kind string, conditions []metav1.Condition) {
	ExportObject(kind, types.NamespacedName{}, conditions)
}

// ExportObject makes the metric count these conditions for one object. An object that is gone has none.
func ExportObject(kind string, key types.NamespacedName, conditions []metav1.Condition) {
	exported.mu.Lock()
	defer exported.mu.Unlock()
	id := object{kind, key}
	delete(exported.objects, id)
	for _, c := range conditions {
		exported.objects[id] = append(exported.objects[id], series{kind, c.Type, string(c.Status), c.Reason})
	}
}

// Forget takes a kind out of the metric, for when no controller follows its objects.
func Forget(kind string) {
	exported.mu.Lock()
	defer exported.mu.Unlock()
	maps.DeleteFunc(exported.objects, func(id object, _ []series) bool { return id.kind == kind })
}

// Describe implements [prometheus.Collector].
func (c *collector) Describe(out chan<- *prometheus.Desc) { out <- c.description }

// Collect implements [prometheus.Collector].
func (c *collector) Collect(out chan<- prometheus.Metric) {
	for s, count := range c.counts() {
		out <- prometheus.MustNewConstMetric(c.description, prometheus.GaugeValue, count, s.kind, s.conditionType, s.status, s.reason)
	}
}

func (c *collector) counts() map[series]float64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	counts := map[series]float64{}
	for _, all := range c.objects {
		for _, s := range all {
			counts[s]++
		}
	}
	return counts
}
