package autoscaling

import (
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	resourcehelper "k8s.io/component-helpers/resource"

	"github.com/nearside-operator/nearside/internal/numa"
	"github.com/nearside-operator/nearside/internal/placement"
	"github.com/nearside-operator/nearside/internal/text"
	"github.com/nearside-operator/nearside/internal/wellknown"
)

// PriorityClassName is that of placeholder pods. The API server lets a pod give up preemption only through its class.
const PriorityClassName = "nearside-placeholder"

const (
	// ForAnnotation names the pod for which a placeholder pod was made. It may since stand for another of the same shape.
	ForAnnotation = "nearside.dev/placeholder-for"
	// termsAnnotation and domainAnnotation are digests of what a placeholder's node affinity was made from, since that cannot be changed.
	termsAnnotation, domainAnnotation = "nearside.dev/placeholder-terms", "nearside.dev/placeholder-domain"
)

// planPlaceholders keeps all that it can, since the Cluster Autoscaler passes over a pod that is only seconds old.
func (r *round) planPlaceholders(requests []request) {
	wanted, existing := map[string][]request{}, map[string][]*corev1.Pod{}
	for _, w := range requests {
		terms := digest(fmt.Sprintln(w.shape.key, r.Settings.Autoscaler, r.SchedulerName, w.machines))
		wanted[terms] = append(wanted[terms], w)
		r.notice([]*corev1.Pod{w.pod}, corev1.EventTypeNormal, ReasonRequested, w.message())
	}
	for _, pod := range r.placeholders {
		terms := pod.Annotations[termsAnnotation]
		existing[terms] = append(existing[terms], pod)
	}
	kept, seen := r.retained.Clone(), r.asAutoscalerSees(r.cluster)
	for _, terms := range slices.Sorted(maps.Keys(wanted)) {
		kept.Insert(r.planAlike(seen, terms, wanted[terms], existing[terms])...)
	}
	for _, pod := range r.placeholders {
		if !kept.Has(pod) && pod.DeletionTimestamp == nil {
			r.plan.Delete = append(r.plan.Delete, pod)
		}
	}
	// Karpenter must see those go before it sees the label on the node that they have brought.
	if len(r.plan.Delete) > 0 {
		r.plan.Unsettled = true
		clear(r.tried)
	}
	r.plan.Placeholders = len(requests) + len(r.retained)
}

func (w request) message() string {
	message := fmt.Sprintf("A placeholder pod with the label %s=%s asks the autoscaler for a node", wellknown.PlaceholderLabel, w.shape.key)
	for _, machines := range w.machines {
		lead := map[corev1.NodeSelectorOperator]string{corev1.NodeSelectorOpIn: ", of type ", corev1.NodeSelectorOpNotIn: ", of another type than "}
		message += lead[machines.Operator] + text.Some(machines.Values, 5)
	}
	if len(w.shape.fit) == 0 && !w.shape.known[""] {
		message += ". No known machine can align the pod, so one node is tried at a time"
	}
	return message
}

// planAlike is for placeholders that differ at most in their domains. It returns those that stay.
func (r *round) planAlike(seen *placement.Cluster, terms string, requests []request, existing []*corev1.Pod) (kept []*corev1.Pod) {
	q := requests[0].query
	tried := slices.DeleteFunc(slices.Clone(seen.Nodes), func(n *placement.Node) bool { return r.starting[n.Name] || !couldHold(n, q) })
	usable := slices.DeleteFunc(slices.Clone(existing), func(pod *corev1.Pod) bool {
		return pod.DeletionTimestamp != nil || pod.Spec.NodeName != "" || r.retained.Has(pod) || r.fitsTriedNode(pod, tried)
	})
	var unmatched []request
	for _, w := range requests {
		i := slices.IndexFunc(usable, func(pod *corev1.Pod) bool { return pod.Annotations[domainAnnotation] == digest(fmt.Sprint(w.domain)) })
		if i < 0 {
			unmatched = append(unmatched, w)
			continue
		}
		kept = append(kept, usable[i])
		usable = slices.Delete(usable, i, i+1)
	}
	// A placeholder for another domain stays too, as its node may be on its way.
	others := min(len(usable), len(unmatched))
	kept = append(kept, usable[:others]...)
	exclusion, names := r.exclude(tried), freeNames(terms, existing, len(unmatched))
	for i, w := range unmatched[others:] {
		r.plan.Create = append(r.plan.Create, r.newPlaceholder(w, names[i], terms, exclusion))
	}
	return kept
}

// fitsTriedNode reports whether the Cluster Autoscaler would take the placeholder for placed, because its list of nodes is out of date.
func (r *round) fitsTriedNode(pod *corev1.Pod, tried []*placement.Node) bool {
	if r.Settings.Autoscaler != ClusterAutoscaler {
		return false
	}
	listed := sets.New[string]()
	for _, term := range requiredTerms(pod) {
		for _, requirement := range term.MatchExpressions {
			if requirement.Key == corev1.LabelHostname {
				listed.Insert(requirement.Values...)
			}
		}
	}
	unlisted := slices.DeleteFunc(slices.Clone(tried), func(n *placement.Node) bool {
		hostname, labelled := n.Object.Labels[corev1.LabelHostname]
		return !labelled || listed.Has(hostname)
	})
	if len(unlisted) == 0 {
		return false
	}
	q := r.cluster.NewQuery(pod)
	q.TotalsOnly = true
	return slices.ContainsFunc(unlisted, func(n *placement.Node) bool { return q.CheckRoom(n).Fits() })
}

// exclude keeps a placeholder off the nodes. Karpenter ignores a pod that names nodes,
// and the Cluster Autoscaler would copy a label to the new node that it imagines.
func (r *round) exclude(nodes []*placement.Node) []corev1.NodeSelectorRequirement {
	hostnames := sets.New[string]()
	for _, n := range nodes {
		if r.Settings.Autoscaler == Karpenter {
			r.tried.Insert(n.Name)
		} else if hostname, labelled := n.Object.Labels[corev1.LabelHostname]; labelled {
			hostnames.Insert(hostname)
		}
	}
	switch {
	case r.Settings.Autoscaler == Karpenter:
		return []corev1.NodeSelectorRequirement{{Key: TriedLabel, Operator: corev1.NodeSelectorOpDoesNotExist}}
	case hostnames.Len() == 0:
		return nil
	}
	return []corev1.NodeSelectorRequirement{{Key: corev1.LabelHostname, Operator: corev1.NodeSelectorOpNotIn, Values: sets.List(hostnames)}}
}

// freeNames are numbered, so that a round on a cache that is behind makes no second set.
func freeNames(stem string, existing []*corev1.Pod, count int) (names []string) {
	for i := 0; len(names) < count; i++ {
		name := fmt.Sprintf("placeholder-%s-%d", stem, i)
		if !slices.ContainsFunc(existing, func(pod *corev1.Pod) bool { return pod.Name == name }) {
			names = append(names, name)
		}
	}
	return names
}

// newPlaceholder makes a pod that is harmless if another scheduler binds it: it gets no CPU of its own, prints a version and ends.
func (r *round) newPlaceholder(w request, name, termsDigest string, exclusion []corev1.NodeSelectorRequirement) *corev1.Pod {
	model := w.query.Pod
	terms, _ := forNewNodes(requiredTerms(model)) // a pod that no new node could take makes no request
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: r.Namespace, Name: name, Labels: map[string]string{wellknown.PlaceholderLabel: w.shape.key},
			Annotations: map[string]string{
				ForAnnotation: w.pod.Namespace + "/" + w.pod.Name, termsAnnotation: termsDigest, domainAnnotation: digest(fmt.Sprint(w.domain)),
			},
		},
		Spec: corev1.PodSpec{
			SchedulerName: r.SchedulerName, PriorityClassName: PriorityClassName, NodeSelector: model.Spec.NodeSelector, Tolerations: model.Spec.Tolerations,
			RestartPolicy: corev1.RestartPolicyNever, ActiveDeadlineSeconds: new(int64(1)), TerminationGracePeriodSeconds: new(int64(0)),
			AutomountServiceAccountToken: new(false), EnableServiceLinks: new(false),
			SecurityContext: &corev1.PodSecurityContext{RunAsNonRoot: new(true), SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault}},
			Containers: []corev1.Container{{
				Name: "placeholder", Image: r.Image.Name, ImagePullPolicy: r.Image.PullPolicy, Command: []string{"/bin/nearside", "--version"},
				Resources: summedResources(model),
				SecurityContext: &corev1.SecurityContext{
					AllowPrivilegeEscalation: new(false), ReadOnlyRootFilesystem: new(true), Capabilities: &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
				},
			}},
		},
	}
	return withTerms(pod, both(terms, allOf(slices.Concat(exclusion, w.machines, w.domain)...))).DeepCopy()
}

// summedResources has limits only where the API server demands them.
func summedResources(pod *corev1.Pod) corev1.ResourceRequirements {
	requests := resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{})
	limits := maps.Clone(requests)
	for name := range limits {
		if !numa.IsExtended(name) && (!numa.IsMemory(name) || name == corev1.ResourceMemory) {
			delete(limits, name)
		}
	}
	return corev1.ResourceRequirements{Requests: requests, Limits: limits}
}
