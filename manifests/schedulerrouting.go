package manifests

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/nearside-operator/nearside/api/nodetopology/v1"
	"github.com/nearside-operator/nearside/internal/placement/gang"
	"github.com/nearside-operator/nearside/internal/wellknown"
)

// routingPatch names the scheduler and marks the pod. A JSON patch cannot add a key to a map that is missing.
const routingPatch = `[
  JSONPatch{op: "add", path: "/spec/schedulerName", value: %q},
  has(object.metadata.annotations) ?
    JSONPatch{op: "add", path: "/metadata/annotations/" + jsonpatch.escapeKey(%[2]q), value: "true"} :
    JSONPatch{op: "add", path: "/metadata/annotations", value: {%[2]q: "true"}}
]`

// noDRA holds for a pod that has no claims, and names no DeviceClass as a resource, by the implicit prefix or by a list of names.
const noDRA = `size(object.spec.?resourceClaims.orValue([])) == 0 &&
  [object.spec.containers, object.spec.?initContainers.orValue([])].all(containers, containers.all(c,
  [c.?resources.?limits.orValue({}), c.?resources.?requests.orValue({})].all(amounts, amounts.all(name,
    !name.startsWith(%q) && !(name in [%s])))))`

// noGang holds for a pod that has none of the labels, and not the annotation, by which a pod joins a gang.
const noGang = `![%s].exists(name, name in object.metadata.?labels.orValue({})) && !(%q in object.metadata.?annotations.orValue({}))`

// Routing renders the admission policy that gives opted-in pods our scheduler's name.
func (m Scheduler) Routing(o SchedulerOptions) []client.Object {
	objects := instantiate(m.routing, o.Namespace, nil)
	for _, obj := range objects {
		policy, ok := obj.(*admissionv1.MutatingAdmissionPolicy)
		if !ok {
			continue
		}
		// The scheduler cannot schedule its own first pod.
		namespaces := policy.Spec.MatchConstraints.NamespaceSelector
		namespaces.MatchExpressions = append(namespaces.MatchExpressions,
			metav1.LabelSelectorRequirement{Key: corev1.LabelMetadataName, Operator: metav1.LabelSelectorOpNotIn, Values: []string{o.Namespace}})
		if o.Spec.SchedulerImage != "" { // another image would bind a gang's pods one by one
			policy.Spec.MatchConditions = append(policy.Spec.MatchConditions, admissionv1.MatchCondition{
				Name: "not-of-a-gang", Expression: fmt.Sprintf(noGang, quotedSet(gang.Labels), gang.VolcanoAnnotation),
			})
		}
		policy.Spec.Mutations = []admissionv1.Mutation{{
			PatchType: admissionv1.PatchTypeJSONPatch,
			JSONPatch: &admissionv1.JSONPatch{Expression: o.routingMutation()},
		}}
	}
	return objects
}

// routingMutation also has the rule for pods that can use DRA devices, because a match condition cannot read the namespace.
func (o SchedulerOptions) routingMutation() string {
	routed := fmt.Sprintf(noDRA, resourcev1.ResourceDeviceClassPrefix, quotedSet(o.ClassResources))
	if o.Spec.SchedulerImage == "" { // another image's profile allocates no DRA devices
		routed = fmt.Sprintf("namespaceObject.metadata.labels[%q] == %q || %s", v1.RoutingLabel, v1.RoutingAll, routed)
	}
	return fmt.Sprintf("(%s) ? %s : []", routed, fmt.Sprintf(routingPatch, o.SchedulerName(), wellknown.RoutedAnnotation))
}

func quotedSet(names []string) string {
	quoted := slices.Compact(slices.Sorted(slices.Values(names)))
	for i, name := range quoted {
		quoted[i] = strconv.Quote(name)
	}
	return strings.Join(quoted, ", ")
}
