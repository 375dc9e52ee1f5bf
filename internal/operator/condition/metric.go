package condition

import (
	"maps"
	"reflect"
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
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
	key  client.ObjectKey
}

type series struct{ kind, conditionType, status, reason string }

type collector struct {
	description *prometheus.Desc

	mu      sync.Mutex
	objects map[object][]series
}

// Export makes the metric count these conditions, and no others, for an object.
func Export(obj client.Object, conditions []metav1.Condition) {
	id := object{kindOf(obj), client.ObjectKeyFromObject(obj)}
	var all []series
	for _, c := range conditions {
		all = append(all, series{id.kind, c.Type, string(c.Status), c.Reason})
	}
	exported.mu.Lock()
	defer exported.mu.Unlock()
	exported.objects[id] = all
}

// Unexport takes an object that is gone out of the metric.
func Unexport(kind client.Object, key client.ObjectKey) {
	exported.mu.Lock()
	defer exported.mu.Unlock()
	delete(exported.objects, object{kindOf(kind), key})
}

// UnexportAll takes a kind out of the metric, for when no controller follows its objects.
func UnexportAll(kind client.Object) {
	exported.mu.Lock()
	defer exported.mu.Unlock()
	maps.DeleteFunc(exported.objects, func(id object, _ []series) bool { return id.kind == kindOf(kind) })
}

// kindOf goes by the Go type, because a typed client leaves TypeMeta empty.
func kindOf(obj client.Object) string { return reflect.TypeOf(obj).Elem().Name() }

// Describe implements [prometheus.Collector].
func (c *collector) Describe(out chan<- *prometheus.Desc) { out <- c.description }

// Collect implements [prometheus.Collector].
func (c *collector) Collect(out chan<- prometheus.Metric) {
	c.mu.Lock()
	defer c.mu.Unlock()
	counts := map[series]float64{}
	for _, all := range c.objects {
		for _, s := range all {
			counts[s]++
		}
	}
	for s, count := range counts {
		out <- prometheus.MustNewConstMetric(c.description, prometheus.GaugeValue, count, s.kind, s.conditionType, s.status, s.reason)
	}
}
