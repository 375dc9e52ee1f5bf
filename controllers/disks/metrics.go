package disks

import (
	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"
	"sigs.k8s.io/controller-runtime/pkg/metrics"
)

// The two counters have Discoblocks' names, but none of its labels of unbounded range.
var (
	operations = prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "operator_discoblocks_pvc_operation_counter", Help: "Claims that the disks module has created, reused, resized, mounted or unmounted.",
	}, []string{"operation"})
	failures = prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "operator_discoblocks_error_counter", Help: "Operations of the disks module that failed.",
	}, []string{"resourceType", "operation"})
	diskStates = prometheus.NewGaugeVec(prometheus.GaugeOpts{
		Name: "nearside_disks", Help: "Mounted disks, by the state that was last found.",
	}, []string{"state"})
)

func init() { metrics.Registry.MustRegister(operations, failures, diskStates) }

func countOperation(operation string) { operations.WithLabelValues(operation).Inc() }

// countError counts a failed operation under the kind of its object.
func countError(scheme *runtime.Scheme, object runtime.Object, operation string) {
	kind, _ := apiutil.GVKForObject(object, scheme) // the scheme has every kind that the module uses
	failures.WithLabelValues(kind.Kind, operation).Inc()
}
