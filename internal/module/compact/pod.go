// Package compact keeps the pods and reports of a large cluster in little memory, and turns them into the input of package placement.
package compact

import (
	"slices"
	"unique"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"

	"github.com/nearside-operator/nearside/internal/placement"
	"github.com/nearside-operator/nearside/internal/podinfo"
	"github.com/nearside-operator/nearside/internal/wellknown"
)

// Pod is what a cache keeps of a pod. A corev1.Pod takes over a kilobyte even when it is empty,
// so all that replicas have in common is encoded, and stored once.
type Pod struct {
	Namespace, Name string
	UID             types.UID
	Node            string
	Deleted         *metav1.Time
	Ended           bool
	// HasPeers is set for a pod with required affinity or anti-affinity to pods, or with a spread constraint.
	HasPeers bool
	// repels is set for a pod with required anti-affinity, which can close other nodes than its own.
	repels bool

	resourceVersion    string
	created, scheduled metav1.Time
	started            *metav1.Time

	// labels is an encoded metav1.ObjectMeta, and rest a corev1.Pod. Labels often differ among replicas, so they are kept apart.
	// So is reach, a corev1.PodSpec with the node selector, the node affinity and the claims.
	labels, reach, rest unique.Handle[string]
}

var keptAnnotations = []string{corev1.MirrorPodAnnotationKey, wellknown.RoutedAnnotation, wellknown.AlignmentAnnotation}

// KeptAnnotations returns those of a pod's or a template's annotations that bear on where pods go.
func KeptAnnotations(all map[string]string) map[string]string {
	var kept metav1.ObjectMeta
	for _, key := range keptAnnotations {
		if value, ok := all[key]; ok {
			metav1.SetMetaDataAnnotation(&kept, key, value)
		}
	}
	return kept.Annotations
}

// NewPod takes the pod apart.
func NewPod(pod *corev1.Pod) Pod {
	affinity, antiAffinity := podinfo.RequiredTerms(pod.Spec.Affinity)
	p := Pod{
		Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID, Node: pod.Spec.NodeName, Deleted: pod.DeletionTimestamp, Ended: podinfo.Ended(pod),
		HasPeers: len(affinity)+len(antiAffinity)+len(pod.Spec.TopologySpreadConstraints) > 0, repels: len(antiAffinity) > 0,
		resourceVersion: pod.ResourceVersion, created: pod.CreationTimestamp, scheduled: podinfo.Condition(pod, corev1.PodScheduled).LastTransitionTime,
		started: pod.Status.StartTime, labels: encode(&metav1.ObjectMeta{Labels: pod.Labels}),
	}
	podinfo.Strip(pod)
	p.reach = encode(reachOf(pod))
	dropWhatVaries(pod)
	p.rest = encode(pod)
	return p
}

// reachOf leaves out the affinity of a DaemonSet's pod, which names its node.
func reachOf(pod *corev1.Pod) *corev1.PodSpec {
	spec := &corev1.PodSpec{NodeSelector: pod.Spec.NodeSelector, Volumes: pod.Spec.Volumes, Affinity: &corev1.Affinity{}}
	if pod.Spec.Affinity != nil && !placement.BelongsToNode(pod) {
		spec.Affinity.NodeAffinity = pod.Spec.Affinity.NodeAffinity
	}
	return spec
}

// dropWhatVaries leaves what is equal among replicas. Of the rest, [Pod] has what matters once a pod is bound.
func dropWhatVaries(pod *corev1.Pod) {
	owner := metav1.GetControllerOf(pod)
	pod.ObjectMeta = metav1.ObjectMeta{Annotations: KeptAnnotations(pod.Annotations)}
	if owner != nil {
		pod.OwnerReferences = []metav1.OwnerReference{{APIVersion: owner.APIVersion, Kind: owner.Kind, Controller: owner.Controller}}
	}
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
	return &metav1.ObjectMeta{Namespace: p.Namespace, Name: p.Name, UID: p.UID, ResourceVersion: p.resourceVersion}
}

// HoldsPlace reports whether the pod is on a node, and stays there.
func (p *Pod) HoldsPlace() bool { return p.Node != "" && !p.Ended && p.Deleted == nil }

// Same reports whether two versions of a pod bear alike on where others go.
func (p *Pod) Same(other *Pod) bool {
	return p.UID == other.UID && p.Node == other.Node && p.Deleted.Equal(other.Deleted) && p.labels == other.labels && p.rest == other.rest
}
