package disks

import (
	"fmt"

	"github.com/prometheus/client_golang/prometheus"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/events"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/metrics"
)

// The first two keep the names that Discoblocks gave them, without its labels of unbounded range.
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

func countError(kind, operation string) { failures.WithLabelValues(kind, operation).Inc() }

// EventService tells the owner of a pod what happens to its disks.
type EventService interface {
	// Normal and Warning record an event on pod, or on the pod for which it holds a disk. Claim may be nil.
	Normal(pod *corev1.Pod, claim *corev1.PersistentVolumeClaim, reason, format string, args ...any)
	Warning(pod *corev1.Pod, claim *corev1.PersistentVolumeClaim, reason, format string, args ...any)
}

type podEvents struct{ recorder events.EventRecorder }

func newEventService(mgr ctrl.Manager) EventService {
	return podEvents{mgr.GetEventRecorder("nearside.dev/disks")}
}

func (e podEvents) Normal(pod *corev1.Pod, claim *corev1.PersistentVolumeClaim, reason, format string, args ...any) {
	e.record(pod, claim, corev1.EventTypeNormal, reason, fmt.Sprintf(format, args...))
}

func (e podEvents) Warning(pod *corev1.Pod, claim *corev1.PersistentVolumeClaim, reason, format string, args ...any) {
	e.record(pod, claim, corev1.EventTypeWarning, reason, fmt.Sprintf(format, args...))
}

func (e podEvents) record(pod *corev1.Pod, claim *corev1.PersistentVolumeClaim, eventType, reason, note string) {
	if owner := metav1.GetControllerOf(pod); owner != nil && isHolder(pod) {
		pod = &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: owner.Name, UID: owner.UID}}
	}
	var related runtime.Object
	if claim != nil {
		related = claim
	}
	// The API server refuses a note of more than 1,024 bytes.
	e.recorder.Eventf(pod, related, eventType, reason, "PVC Monitor", "%.700s", note)
}
