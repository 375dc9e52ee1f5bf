package workload

import (
	"maps"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Template is the pods of a workload that are alike.
type Template struct {
	// Name is the pods' role, as in "Worker". It is empty in a kind that has one template.
	Name string
	// Path locates the template in a kind that Kubernetes does not define.
	Path string
	// Replicas is how many of the pods run at once. With PerNode, it is one on each node that they may go to.
	Replicas int
	PerNode  bool
	// ReplicasField is the field that gives Replicas, if one does by itself.
	ReplicasField string
	// Step is equal for the templates whose pods run at once. Only a workflow has more than one.
	Step int
	Pod  *corev1.Pod

	// Elastic is set if the cluster may run more than Replicas, as with an autoscaler.
	Elastic bool
	// RunsOnce is set if a pod that has succeeded is not followed by another.
	RunsOnce bool
	// InOrder is set if no pod is created until the one before it is ready.
	InOrder bool
	// Estimated is set if the real pods depend on settings of their controller.
	Estimated bool

	// owns is nil if the template's pods cannot be told from others.
	owns func(*corev1.Pod) bool
	// rolling is nil if an update may end the old pods first.
	rolling *rollingUpdate
	// exclusive is set if Pod has an affinity that the controller gives only to the first pod of a group.
	exclusive bool
	// created is set if a workflow's step creates the object that makes the pods.
	created bool
	machine *machine
}

// Owns reports whether a pod of the workload's namespace was made from this template, or from an earlier form of it.
func (t *Template) Owns(pod *corev1.Pod) bool { return t.owns != nil && t.owns(pod) }

func hasLabels(all, want map[string]string) bool {
	for key, value := range want {
		if have, labelled := all[key]; !labelled || have != value {
			return false
		}
	}
	return true
}

// overlay returns a new map in which the later maps win. It is nil if they are all empty.
func overlay[M ~map[K]V, K comparable, V any](layers ...M) M {
	var all M
	for _, layer := range layers {
		if all == nil && len(layer) > 0 {
			all = M{}
		}
		maps.Copy(all, layer)
	}
	return all
}

// podOf copies what a controller takes from a template.
func podOf(template *corev1.PodTemplateSpec) *corev1.Pod {
	template = template.DeepCopy()
	return &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Labels: template.Labels, Annotations: template.Annotations}, Spec: template.Spec}
}

// controlledBy matches the pods whose controller is of that kind and has a name that passes the test.
func controlledBy(kind string, named func(name string, pod *corev1.Pod) bool) func(*corev1.Pod) bool {
	return func(pod *corev1.Pod) bool {
		owner := metav1.GetControllerOfNoCopy(pod)
		return owner != nil && owner.Kind == kind && named(owner.Name, pod)
	}
}

func ownedBy(kind, name string) func(*corev1.Pod) bool {
	return controlledBy(kind, func(owner string, _ *corev1.Pod) bool { return owner == name })
}
