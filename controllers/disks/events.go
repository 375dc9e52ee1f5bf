package disks

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/events"
)

// EventService tells the owner of a pod what happens to its disks. A holder's events go to the pod that it serves.
type EventService struct{ recorder events.EventRecorder }

// Normal records an event. The claim may be nil.
func (e EventService) Normal(pod *corev1.Pod, claim *corev1.PersistentVolumeClaim, reason, format string, args ...any) {
	e.record(pod, claim, corev1.EventTypeNormal, reason, fmt.Sprintf(format, args...))
}

// Warning records a warning. The claim may be nil.
func (e EventService) Warning(pod *corev1.Pod, claim *corev1.PersistentVolumeClaim, reason, format string, args ...any) {
	e.record(pod, claim, corev1.EventTypeWarning, reason, fmt.Sprintf(format, args...))
}

func (e EventService) record(pod *corev1.Pod, claim *corev1.PersistentVolumeClaim, eventType, reason, note string) {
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
