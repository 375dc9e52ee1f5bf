package snapshot

import (
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
)

// The resources that show what a pod's replacement would be.
const (
	ResourceReplicaSets  = "replicasets"
	ResourceStatefulSets = "statefulsets"
)

// ReplicaSet is one that has or wants pods.
type ReplicaSet struct {
	UID types.UID `json:"uid"`
	// Controller is usually a Deployment, which never changes the template.
	Controller types.UID              `json:"controller,omitempty"`
	Template   corev1.PodTemplateSpec `json:"template"`
}

// StatefulSet has what decides when one makes a pod anew, and from which template.
type StatefulSet struct {
	UID      types.UID              `json:"uid"`
	Template corev1.PodTemplateSpec `json:"template"`
	// Revision is that of the template. It is empty until the controller has seen a change.
	Revision string `json:"revision,omitempty"`
	// Partition is the least ordinal that gets the template.
	Partition int32 `json:"partition,omitempty"`
	// Updating is set while some pods are of another revision.
	Updating bool `json:"updating,omitempty"`
	// Ordered is set if a pod is made only when all those before it are ready.
	Ordered bool `json:"ordered,omitempty"`
}

// Owners has what is needed to evict pods, beyond what is needed to place them.
type Owners struct {
	ReplicaSets     []ReplicaSet                 `json:"replicaSets,omitempty"`
	StatefulSets    []StatefulSet                `json:"statefulSets,omitempty"`
	PriorityClasses []schedulingv1.PriorityClass `json:"priorityClasses,omitempty"`
}

func (o *Owners) sources() []source {
	const consequence = "a pod's replacement is taken to be like the pod"
	return []source{
		{api: "apps/v1", resource: ResourceReplicaSets, keep: each(o.noteReplicaSet), consequence: consequence},
		{api: "apps/v1", resource: ResourceStatefulSets, keep: each(o.noteStatefulSet), consequence: consequence},
		{api: "scheduling.k8s.io/v1", resource: "priorityclasses", consequence: "a new pod's priority is taken to be 0",
			keep: into(&o.PriorityClasses, func(class *schedulingv1.PriorityClass) { class.Description = "" })},
	}
}

func (o *Owners) noteReplicaSet(set *appsv1.ReplicaSet) {
	if ptr.Deref(set.Spec.Replicas, 1) == 0 && set.Status.Replicas == 0 {
		return
	}
	stripTemplate(&set.Spec.Template)
	kept := ReplicaSet{UID: set.UID, Template: set.Spec.Template}
	if controller := metav1.GetControllerOfNoCopy(set); controller != nil {
		kept.Controller = controller.UID
	}
	o.ReplicaSets = append(o.ReplicaSets, kept)
}

func (o *Owners) noteStatefulSet(set *appsv1.StatefulSet) {
	stripTemplate(&set.Spec.Template)
	kept := StatefulSet{UID: set.UID, Template: set.Spec.Template, Ordered: set.Spec.PodManagementPolicy != appsv1.ParallelPodManagement}
	if set.Status.ObservedGeneration >= set.Generation {
		kept.Revision = set.Status.UpdateRevision
	}
	kept.Updating = kept.Revision == "" || set.Status.UpdatedReplicas < set.Status.Replicas && set.Status.CurrentRevision != set.Status.UpdateRevision
	if update := set.Spec.UpdateStrategy.RollingUpdate; update != nil {
		kept.Partition = ptr.Deref(update.Partition, 0) + ptr.Deref(set.Spec.Ordinals, appsv1.StatefulSetOrdinals{}).Start
	}
	o.StatefulSets = append(o.StatefulSets, kept)
}
