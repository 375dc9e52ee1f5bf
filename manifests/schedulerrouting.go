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

	"github.com/nearside-operator/nearside/internal/wellknown"
)

// routingPatch names the scheduler and marks the pod. A JSON patch cannot add a key to a map that is missing.
const routingPatch = `[
  JSONPatch{op: "add", path: "/spec/schedulerName", value: %q},
  has(object.metadata.annotations) ?
    JSONPatch{op: "add", path: "/metadata/annotations/" + jsonpatch.escapeKey(%[2]q), value: "true"} :
    JSONPatch{op: "add", path: "/metadata/annotations", value: {%[2]q: "true"}}
]`

// noClassResources holds for a pod that names no DeviceClass as a resource, by the implicit prefix or by a list of names.
const noClassResources = `[object.spec.containers, object.spec.?initContainers.orValue([])].all(containers, containers.all(c,
  [c.?resources.?limits.orValue({}), c.?resources.?requests.orValue({})].all(amounts, amounts.all(name,
    !name.startsWith(%q) && !(name in [%s])))))`

// Routing renders the admission policy that gives opted-in pods our scheduler's name.
func (m Scheduler) Routing(o SchedulerOptions) []client.Object {
	objects := instantiate(m.routing, o.Namespace, nil)
	for _, obj := range objects {
		policy, ok := obj.(*admissionv1.MutatingAdmissionPolicy)
		if !ok {
			continue
		}
		// The scheduler cannot schedule its own first pod.
		policy.Spec.MatchConstraints.NamespaceSelector.MatchExpressions = []metav1.LabelSelectorRequirement{
			{Key: corev1.LabelMetadataName, Operator: metav1.LabelSelectorOpNotIn, Values: []string{o.Namespace}},
		}
		policy.Spec.MatchConditions = append(policy.Spec.MatchConditions, admissionv1.MatchCondition{
			Name:       "no-dra-extended-resources",
			Expression: fmt.Sprintf(noClassResources, resourcev1.ResourceDeviceClassPrefix, quotedSet(o.ClassResources)),
		})
		policy.Spec.Mutations = []admissionv1.Mutation{{
			PatchType: admissionv1.PatchTypeJSONPatch,
			JSONPatch: &admissionv1.JSONPatch{Expression: fmt.Sprintf(routingPatch, o.SchedulerName(), wellknown.RoutedAnnotation)},
		}}
	}
	return objects
}

func quotedSet(names []string) string {
	quoted := slices.Compact(slices.Sorted(slices.Values(names)))
	for i, name := range quoted {
		quoted[i] = strconv.Quote(name)
	}
	return strings.Join(quoted, ", ")
}
