package advisor

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/nearside-operator/nearside/internal/kubectl/snapshot"
	"github.com/nearside-operator/nearside/internal/kubectl/workload"
	"github.com/nearside-operator/nearside/internal/podinfo"
	"github.com/nearside-operator/nearside/internal/wellknown"
)

// replacer says which pod a controller makes after an eviction.
type replacer struct {
	c            *Cluster
	replicaSets  map[types.UID]*snapshot.ReplicaSet
	statefulSets map[types.UID]*snapshot.StatefulSet
	// revisions counts the ReplicaSets of each Deployment.
	revisions map[types.UID]int
	// unready has the first pod of each StatefulSet that is not ready.
	unready map[types.UID]*corev1.Pod
	// selected has the keys of the labels that some pod's affinity or spread looks at.
	selected sets.Set[string]
}

func (c *Cluster) newReplacer() *replacer {
	r := &replacer{
		c: c, replicaSets: map[types.UID]*snapshot.ReplicaSet{}, statefulSets: map[types.UID]*snapshot.StatefulSet{},
		revisions: map[types.UID]int{}, unready: map[types.UID]*corev1.Pod{}, selected: sets.New[string](),
	}
	owners := &c.Snapshot.Owners
	for i := range owners.ReplicaSets {
		set := &owners.ReplicaSets[i]
		r.replicaSets[set.UID] = set
		r.revisions[set.Controller]++
		r.noteSelectors(&set.Template.Spec)
	}
	for i := range owners.StatefulSets {
		set := &owners.StatefulSets[i]
		r.statefulSets[set.UID] = set
		r.noteSelectors(&set.Template.Spec)
	}
	for i := range c.Snapshot.Pods {
		pod := &c.Snapshot.Pods[i]
		r.noteSelectors(&pod.Spec)
		owner := controllerOf(pod)
		if first := r.unready[owner]; r.statefulSets[owner] != nil && !podinfo.IsReady(pod) && (first == nil || ordinalOf(pod) < ordinalOf(first)) {
			r.unready[owner] = pod
		}
	}
	return r
}

func (r *replacer) noteSelectors(spec *corev1.PodSpec) {
	note := func(selector *metav1.LabelSelector, keys ...string) {
		r.selected.Insert(keys...)
		if selector == nil {
			return
		}
		for key := range selector.MatchLabels {
			r.selected.Insert(key)
		}
		for _, requirement := range selector.MatchExpressions {
			r.selected.Insert(requirement.Key)
		}
	}
	for _, term := range slices.Concat(podinfo.RequiredTerms(spec.Affinity)) {
		note(term.LabelSelector, slices.Concat(term.MatchLabelKeys, term.MismatchLabelKeys)...)
	}
	for _, spread := range spec.TopologySpreadConstraints {
		note(spread.LabelSelector, spread.MatchLabelKeys...)
	}
}

// ordinalOf is for the pod of a StatefulSet.
func ordinalOf(pod *corev1.Pod) int {
	ordinal, _ := strconv.Atoi(pod.Name[strings.LastIndex(pod.Name, "-")+1:]) // the controller adopts no pod with another name
	return ordinal
}

// templateOf returns nil if the pod's controller is of another kind. Changed is set if the pod is not as the template would make it.
func (r *replacer) templateOf(pod *corev1.Pod) (template *corev1.PodTemplateSpec, changed bool) {
	owner := controllerOf(pod)
	if set := r.statefulSets[owner]; set != nil {
		return &set.Template, ordinalOf(pod) >= int(set.Partition) && pod.Labels[appsv1.StatefulSetRevisionLabel] != set.Revision
	}
	if set := r.replicaSets[owner]; set != nil {
		written := workload.Template{Pod: &corev1.Pod{ObjectMeta: set.Template.ObjectMeta, Spec: set.Template.Spec}}
		return &set.Template, set.Controller == "" && !written.Describes(pod)
	}
	return nil, false
}

// updating reports whether the pod's owner is between two templates.
func (r *replacer) updating(pod *corev1.Pod) bool {
	_, changed := r.templateOf(pod)
	replicaSet, statefulSet := r.replicaSets[controllerOf(pod)], r.statefulSets[controllerOf(pod)]
	return changed || statefulSet != nil && statefulSet.Updating || replicaSet != nil && replicaSet.Controller != "" && r.revisions[replicaSet.Controller] > 1
}

// replacement returns the pod as it would be admitted today, before routing. The namespace's label may have gone since the pod was routed.
func (r *replacer) replacement(pod *corev1.Pod) *corev1.Pod {
	next := r.c.withoutTokens(successor(pod))
	if _, routed := next.Annotations[wellknown.RoutedAnnotation]; routed && r.c.NamespaceLabels(pod.Namespace) != nil {
		delete(next.Annotations, wellknown.RoutedAnnotation)
		next.Spec.SchedulerName = corev1.DefaultSchedulerName
	}
	template, changed := r.templateOf(pod)
	switch {
	case changed:
		next.Labels, next.Annotations, next.Spec = labels.Merge(next.Labels, template.Labels), template.Annotations, template.Spec
		// A StatefulSet adds each pod's own claims to the template's volumes.
		next.Spec.Volumes = slices.Concat(template.Spec.Volumes, pod.Spec.Volumes)
	case template != nil:
		next.Spec.NodeName = template.Spec.NodeName
		restoreSize(&next.Spec, &r.c.admitted(&corev1.Pod{Spec: template.Spec}, pod.Namespace).Spec)
	}
	return r.c.admitted(next, pod.Namespace)
}

// restoreSize undoes a resize in place that has made a pod smaller than its template.
// A larger pod stays so, since a webhook may have sized it, and would size the next one too.
func restoreSize(pod, template *corev1.PodSpec) {
	restore := func(actual, written *corev1.ResourceRequirements) {
		for _, name := range []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory} {
			request, requested := actual.Requests[name]
			if !requested || request.Cmp(written.Requests[name]) >= 0 {
				continue
			}
			setRequest(actual, name, written.Requests[name])
			if limit, limited := written.Limits[name]; limited && actual.Limits != nil {
				actual.Limits[name] = limit
			}
		}
	}
	for c := range podinfo.Containers(pod) {
		if written := podinfo.Container(template, c.Name); written != nil {
			restore(&c.Resources, &written.Resources)
		}
	}
	if pod.Resources != nil && template.Resources != nil {
		restore(pod.Resources, template.Resources)
	}
}

// whyNotCreated is empty if the controller can make the replacement.
func (r *replacer) whyNotCreated(pod, replacement *corev1.Pod) string {
	owner := controllerOf(pod)
	if first := r.unready[owner]; first != nil && r.statefulSets[owner].Ordered && ordinalOf(first) < ordinalOf(pod) {
		return fmt.Sprintf("the StatefulSet makes no replacement while %s is not ready", first.Name)
	}
	if room, why := quotas(r.c.Snapshot.Quotas).Charged(pod, -1).Room(replacement); room < 1 {
		return why
	}
	return ""
}

// likeness is equal for pods without a node that every node and every other pod treats alike, whoever their owners are.
func (r *replacer) likeness(pod *corev1.Pod) string {
	var b strings.Builder
	seen, tied := labels.Set{}, *pod
	for key, value := range pod.Labels {
		if r.selected.Has(key) {
			seen[key] = value
		}
	}
	tied.Spec.Volumes = slices.DeleteFunc(slices.Clone(pod.Spec.Volumes), func(v corev1.Volume) bool { return v.PersistentVolumeClaim == nil && v.Ephemeral == nil })
	_, routed := pod.Annotations[wellknown.RoutedAnnotation]
	fmt.Fprintln(&b, likenessOf(&tied), pod.Namespace, seen, pod.Spec.NodeName, schedulerOf(pod), routed, pod.Annotations[wellknown.AlignmentAnnotation])
	for c := range podinfo.Containers(&pod.Spec) {
		fmt.Fprintln(&b, slices.DeleteFunc(slices.Clone(c.Ports), func(port corev1.ContainerPort) bool { return port.HostPort == 0 }), c.Resources.Claims)
	}
	// Such a claim is found by the name of its pod.
	if slices.ContainsFunc(pod.Spec.Volumes, func(v corev1.Volume) bool { return v.Ephemeral != nil }) {
		b.WriteString(pod.Name)
	}
	return b.String()
}

// asScheduled returns the pod as a query needs it. A pod of another scheduler may go to any node, as a routed one does.
func (c *Cluster) asScheduled(pod *corev1.Pod) *corev1.Pod {
	if schedulerOf(pod) == c.Snapshot.SchedulerName() {
		return pod
	}
	marked := pod.DeepCopy()
	metav1.SetMetaDataAnnotation(&marked.ObjectMeta, wellknown.RoutedAnnotation, "true")
	return marked
}

// contending returns the waiting pods that a scheduler may place at any time, as queries need them.
func (c *Cluster) contending() (pods []*corev1.Pod) {
	for _, pod := range c.Waiting {
		if len(pod.Spec.SchedulingGates) == 0 {
			pods = append(pods, c.asScheduled(c.withoutTokens(successor(pod))))
		}
	}
	return pods
}
