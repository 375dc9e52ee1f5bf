package kueue

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/nearside-operator/nearside/internal/module/compact"
	api "github.com/nearside-operator/nearside/internal/module/kueue/v1beta2"
	"github.com/nearside-operator/nearside/internal/podinfo"
	"github.com/nearside-operator/nearside/internal/wellknown"
)

// demand is the pods of a Workload that have quota and no node.
type demand struct {
	workload *api.Workload
	sets     []podSet
	// fault says why the pods cannot be worked out.
	fault error
}

// podSet is those of one template.
type podSet struct {
	name    string
	flavors []string
	// pod may go to any node of the flavors. Parts are narrowed by this admission's checks and topology.
	pod   *corev1.Pod
	parts []part
	// assigned is set if Kueue has chosen the topology domains.
	assigned bool
}

// part is pods that are alike.
type part struct {
	pod   *corev1.Pod
	count int
}

// jobOf identifies the pods of a Workload. The Workloads of an elastic job replace each other, and share their pods.
func jobOf(w *api.Workload) types.NamespacedName {
	return types.NamespacedName{Namespace: w.Namespace, Name: cmp.Or(w.Annotations[api.SliceAnnotation], w.Name)}
}

func (r *Round) demandOf(w *api.Workload) *demand {
	d := &demand{workload: w}
	for _, assignment := range w.Status.Admission.PodSetAssignments {
		i := slices.IndexFunc(w.Spec.PodSets, func(set api.PodSet) bool { return set.Name == assignment.Name })
		if i < 0 {
			return &demand{workload: w, fault: fmt.Errorf("the admission names pod set %s, which the workload lacks", assignment.Name)}
		}
		bound := slices.DeleteFunc(slices.Clone(r.bound[jobOf(w)]), func(p *Pod) bool { return p.set != assignment.Name })
		missing := podsWithQuota(w, &w.Spec.PodSets[i], &assignment) - len(bound)
		if missing <= 0 {
			continue
		}
		set, err := r.newPodSet(w, &w.Spec.PodSets[i], &assignment)
		if err == nil {
			set.parts, err = r.partsOf(withUpdates(set.pod, w, set.name), assignment.TopologyAssignment, bound, missing)
		}
		if err != nil {
			return &demand{workload: w, fault: fmt.Errorf("pod set %s: %w", assignment.Name, err)}
		}
		d.sets = append(d.sets, set)
	}
	return d
}

// podsWithQuota follows Kueue, which takes back the quota of pods that have finished for good.
func podsWithQuota(w *api.Workload, set *api.PodSet, assignment *api.PodSetAssignment) int {
	count := set.Count
	for _, finished := range w.Status.ReclaimablePods {
		if finished.Name == set.Name {
			count -= finished.Count
		}
	}
	return int(min(count, ptr.Deref(assignment.Count, count)))
}

// newPodSet works out the pod that Kueue and the API server will make of the template.
func (r *Round) newPodSet(w *api.Workload, set *api.PodSet, assignment *api.PodSetAssignment) (podSet, error) {
	if set.Template.Malformed != "" {
		return podSet{}, fmt.Errorf("its template cannot be read: %s; correct the job", set.Template.Malformed)
	}
	template := set.Template.PodTemplateSpec.DeepCopy()
	pod := &corev1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec}
	pod.Namespace, pod.Name = w.Namespace, w.Name+"-"+set.Name
	if owner := r.owningPod(w, set.Name); owner != nil {
		// Kueue leaves out the metadata when it makes a Workload of plain pods.
		stored := compact.NewDecoder().Expand(&owner.Pod)
		pod.Labels, pod.Annotations = stored.Labels, stored.Annotations
	}
	pod.Labels = labels.Merge(pod.Labels, labels.Set{api.PodSetLabel: set.Name})
	if cmp.Or(pod.Spec.SchedulerName, corev1.DefaultSchedulerName) == corev1.DefaultSchedulerName {
		// Whether or not routing takes the pod, it may go to nodes that are not ours.
		metav1.SetMetaDataAnnotation(&pod.ObjectMeta, wellknown.RoutedAnnotation, "true")
	}
	flavors := slices.Compact(slices.Sorted(maps.Values(assignment.Flavors)))
	if err := r.addFlavors(pod, flavors); err != nil {
		return podSet{}, err
	}
	class, err := r.runtimeClassOf(pod)
	if err != nil {
		return podSet{}, err
	}
	podinfo.Default(pod, r.objects.LimitRanges, class)
	return podSet{name: set.Name, flavors: flavors, pod: pod, assigned: assignment.TopologyAssignment != nil}, nil
}

// owningPod returns a pod of the set, if the Workload stands for plain pods.
func (r *Round) owningPod(w *api.Workload, set string) *Pod {
	for _, owner := range w.OwnerReferences {
		if p := r.unbound[owner.UID]; p != nil && (p.set == set || len(w.Spec.PodSets) == 1) {
			return p
		}
	}
	return nil
}

func (r *Round) addFlavors(pod *corev1.Pod, names []string) error {
	flavors := r.objects.Flavors
	for _, name := range names {
		i := slices.IndexFunc(flavors, func(flavor api.ResourceFlavor) bool { return flavor.Name == name })
		if i < 0 {
			return fmt.Errorf("there is no ResourceFlavor %s; create it, or take it out of the ClusterQueue", name)
		}
		pod.Spec.NodeSelector = labels.Merge(pod.Spec.NodeSelector, flavors[i].Spec.NodeLabels)
		pod.Spec.Tolerations = append(pod.Spec.Tolerations, flavors[i].Spec.Tolerations...)
	}
	return nil
}

// runtimeClassOf returns nil for a pod that names none.
func (r *Round) runtimeClassOf(pod *corev1.Pod) (*nodev1.RuntimeClass, error) {
	name, classes := ptr.Deref(pod.Spec.RuntimeClassName, ""), r.objects.RuntimeClasses
	if name == "" {
		return nil, nil
	}
	i := slices.IndexFunc(classes, func(class nodev1.RuntimeClass) bool { return class.Name == name })
	if i < 0 {
		return nil, fmt.Errorf("there is no RuntimeClass %q; create it, or correct runtimeClassName", name)
	}
	return &classes[i], nil
}

// withUpdates returns the pod with what the Workload's checks add to its set.
func withUpdates(base *corev1.Pod, w *api.Workload, set string) *corev1.Pod {
	pod := *base
	for _, check := range w.Status.AdmissionChecks {
		for _, update := range check.PodSetUpdates {
			if update.Name == set {
				pod.Labels, pod.Annotations = labels.Merge(pod.Labels, update.Labels), labels.Merge(pod.Annotations, update.Annotations)
				pod.Spec.NodeSelector = labels.Merge(pod.Spec.NodeSelector, update.NodeSelector)
				pod.Spec.Tolerations = slices.Concat(pod.Spec.Tolerations, update.Tolerations)
			}
		}
	}
	return &pod
}

// partsOf spreads the missing pods over the places that the bound ones have left in the topology's domains.
func (r *Round) partsOf(pod *corev1.Pod, topology *api.TopologyAssignment, bound []*Pod, missing int) ([]part, error) {
	if topology == nil {
		return []part{{pod, missing}}, nil
	}
	domains, err := topology.Domains()
	if err != nil {
		return nil, fmt.Errorf("its topology assignment cannot be read: %w", err)
	}
	taken := map[string]int{}
	for _, p := range bound {
		taken[domainKey(topology.Levels, r.nodeLabels[p.Node])]++
	}
	var parts []part
	for _, domain := range domains {
		count := min(missing, domain.Count-taken[domainKey(topology.Levels, domain.Labels)])
		if count > 0 {
			narrowed := *pod
			narrowed.Spec.NodeSelector = labels.Merge(pod.Spec.NodeSelector, domain.Labels)
			parts, missing = append(parts, part{&narrowed, count}), missing-count
		}
	}
	return parts, nil
}

func domainKey(levels []string, nodeLabels map[string]string) (key string) {
	for _, level := range levels {
		key += nodeLabels[level] + ","
	}
	return key
}
