package kueue

import (
	"cmp"
	"slices"
	"unique"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"

	api "github.com/nearside-operator/nearside/internal/module/kueue/v1beta2"
	"github.com/nearside-operator/nearside/internal/placement"
	"github.com/nearside-operator/nearside/internal/podinfo"
	"github.com/nearside-operator/nearside/internal/wellknown"
)

// Pod is what the cache keeps of a pod. A corev1.Pod takes over a kilobyte even when it is empty,
// so all that replicas have in common is encoded, and stored once.
type Pod struct {
	namespace, name, resourceVersion string
	uid                              types.UID
	node                             string
	// job is [jobOf] the pod's Workload, and set is its pod set.
	job, set string

	created, scheduled metav1.Time
	started, deleted   *metav1.Time
	ended              bool
	// repels is set for a pod with required anti-affinity, which can close other nodes than its own.
	repels bool

	// labels is an encoded metav1.ObjectMeta, and rest a corev1.Pod. Labels often differ among replicas, so they are kept apart.
	labels, rest unique.Handle[string]
}

// keptAnnotations are those that bear on where pods go.
var keptAnnotations = []string{corev1.MirrorPodAnnotationKey, wellknown.RoutedAnnotation, wellknown.AlignmentAnnotation}

// KeptAnnotations returns those of a pod's or a template's annotations that the module reads.
func KeptAnnotations(all map[string]string) map[string]string {
	var kept metav1.ObjectMeta
	for _, key := range keptAnnotations {
		if value, ok := all[key]; ok {
			metav1.SetMetaDataAnnotation(&kept, key, value)
		}
	}
	return kept.Annotations
}

// Compact takes the pod apart.
func Compact(pod *corev1.Pod) *Pod {
	_, antiAffinity := podinfo.RequiredTerms(pod.Spec.Affinity)
	p := &Pod{
		namespace: pod.Namespace, name: pod.Name, resourceVersion: pod.ResourceVersion, uid: pod.UID, node: pod.Spec.NodeName,
		job:     cmp.Or(pod.Annotations[api.SliceAnnotation], pod.Annotations[api.WorkloadAnnotation]),
		set:     cmp.Or(pod.Labels[api.PodSetLabel], pod.Annotations[api.RoleAnnotation]),
		created: pod.CreationTimestamp, scheduled: podinfo.Condition(pod, corev1.PodScheduled).LastTransitionTime,
		started: pod.Status.StartTime, deleted: pod.DeletionTimestamp, ended: podinfo.Ended(pod), repels: len(antiAffinity) > 0,
		labels: encode(&metav1.ObjectMeta{Labels: pod.Labels}),
	}
	podinfo.Strip(pod)
	dropWhatVaries(pod)
	p.rest = encode(pod)
	return p
}

// dropWhatVaries leaves what is equal among replicas. Of the rest, [Pod] has what matters once a pod is bound.
func dropWhatVaries(pod *corev1.Pod) {
	pod.ObjectMeta = metav1.ObjectMeta{Annotations: KeptAnnotations(pod.Annotations)}
	spec, status := &pod.Spec, &pod.Status
	spec.NodeName, spec.NodeSelector, spec.Volumes = "", nil, nil
	if spec.Affinity != nil {
		spec.Affinity.NodeAffinity = nil
	}
	status.ResourceClaimStatuses = nil
	if claim := status.ExtendedResourceClaimStatus; claim != nil {
		claim.ResourceClaimName = ""
	}
	status.StartTime, status.Message, status.NominatedNodeName = nil, "", ""
	status.Conditions = slices.DeleteFunc(status.Conditions, func(c corev1.PodCondition) bool { return c.Type == corev1.PodScheduled })
	for i, c := range status.Conditions {
		status.Conditions[i] = corev1.PodCondition{Type: c.Type, Status: c.Status, Reason: c.Reason}
	}
	for _, statuses := range [][]corev1.ContainerStatus{status.InitContainerStatuses, status.ContainerStatuses} {
		for i := range statuses {
			statuses[i].State, statuses[i].RestartCount = corev1.ContainerState{}, 0
		}
	}
}

// message is an API type, with its generated encoding.
type message interface {
	Marshal() ([]byte, error)
	Unmarshal([]byte) error
}

func encode(m message) unique.Handle[string] {
	data, err := m.Marshal()
	utilruntime.Must(err) // no field of a pod fails to encode
	return unique.Make(string(data))
}

// GetObjectMeta lets an informer store the pod.
func (p *Pod) GetObjectMeta() metav1.Object {
	return &metav1.ObjectMeta{Namespace: p.namespace, Name: p.name, UID: p.uid, ResourceVersion: p.resourceVersion}
}

// holdsPlace reports whether the pod is on a node, and stays there.
func (p *Pod) holdsPlace() bool { return p.node != "" && !p.ended && p.deleted == nil }

// decoder expands pods. Those that it returns share their common parts, and must not be changed.
type decoder struct {
	labels map[unique.Handle[string]]map[string]string
	rest   map[unique.Handle[string]]replica
}

// replica is what like pods have in common.
type replica struct {
	pod *corev1.Pod
	// background is nil unless they take only totals.
	background placement.Amounts
}

func newDecoder() decoder {
	return decoder{map[unique.Handle[string]]map[string]string{}, map[unique.Handle[string]]replica{}}
}

func (d decoder) replicaOf(p *Pod) replica {
	r, known := d.rest[p.rest]
	if !known {
		r.pod = decode(p.rest, &corev1.Pod{})
		if placement.TakesOnlyTotals(r.pod) {
			r.background = placement.RequestsOf(r.pod)
		}
		d.rest[p.rest] = r
	}
	return r
}

func (d decoder) expand(p *Pod) corev1.Pod {
	if _, known := d.labels[p.labels]; !known {
		d.labels[p.labels] = decode(p.labels, &metav1.ObjectMeta{}).Labels
	}
	pod := *d.replicaOf(p).pod
	pod.Namespace, pod.Name, pod.UID, pod.Labels = p.namespace, p.name, p.uid, d.labels[p.labels]
	pod.CreationTimestamp, pod.DeletionTimestamp, pod.Status.StartTime, pod.Spec.NodeName = p.created, p.deleted, p.started, p.node
	scheduled := corev1.PodCondition{Type: corev1.PodScheduled, LastTransitionTime: p.scheduled}
	pod.Status.Conditions = slices.Concat(pod.Status.Conditions, []corev1.PodCondition{scheduled})
	return pod
}

func decode[M message](data unique.Handle[string], into M) M {
	utilruntime.Must(into.Unmarshal([]byte(data.Value()))) // encode wrote it
	return into
}
