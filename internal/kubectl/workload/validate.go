package workload

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"github.com/nearside-operator/nearside/internal/podinfo"
)

// MaxContainers is the most containers that a pod may have.
const MaxContainers = 256

// maxResources is the most resources that one container may name.
const maxResources = 256

// maxAmount, a pebibyte, keeps sums of thousandths within an int64.
const maxAmount = 1 << 50

// validate refuses what the API server would, as far as it bears on placement:
// an answer for a pod that cannot be created would mislead.
func validate(pod *corev1.Pod) error {
	spec := &pod.Spec
	if len(spec.Containers) == 0 {
		return errors.New("the pod has no containers; check the indentation under spec")
	}
	if count := len(spec.InitContainers) + len(spec.Containers); count > MaxContainers {
		return fmt.Errorf("the pod has %d containers, and at most %d are read", count, MaxContainers)
	}
	names := map[string]bool{}
	for c := range podinfo.Containers(spec) {
		if names[c.Name] || len(validation.IsDNS1123Label(c.Name)) > 0 {
			return fmt.Errorf("container name %.70q: give each container its own name, of lower-case letters, digits and '-'", c.Name)
		}
		names[c.Name] = true
		if err := validateContainer(c); err != nil {
			return fmt.Errorf("container %s: %w", c.Name, err)
		}
	}
	if spec.Resources != nil {
		if err := validateResources(spec.Resources); err != nil {
			return fmt.Errorf("spec.resources: %w", err)
		}
	}
	return cmp.Or(validateNames(pod), validateTolerations(spec.Tolerations), validateAffinity(spec.Affinity), validateSpread(spec.TopologySpreadConstraints))
}

func validateNames(pod *corev1.Pod) error {
	// The name can be a generateName, which may end in a dash.
	if len(validation.IsDNS1123Subdomain(strings.TrimSuffix(pod.Name, "-"))) > 0 {
		return fmt.Errorf("metadata.name is %.70q; give a name of lower-case letters, digits, '-' and '.'", pod.Name)
	}
	for name, value := range map[string]string{"namespace": pod.Namespace, "nodeName": pod.Spec.NodeName, "schedulerName": pod.Spec.SchedulerName} {
		if value != "" && len(validation.IsDNS1123Subdomain(value)) > 0 {
			return fmt.Errorf("%s %.70q: use lower-case letters, digits, '-' and '.'", name, value)
		}
	}
	return append(metavalidation.ValidateLabels(pod.Labels, field.NewPath("labels")),
		metavalidation.ValidateLabels(pod.Spec.NodeSelector, field.NewPath("nodeSelector"))...).ToAggregate()
}

func validateContainer(c *corev1.Container) error {
	if c.RestartPolicy != nil {
		if err := oneOf("restartPolicy", string(*c.RestartPolicy), "Always", "OnFailure", "Never"); err != nil {
			return err
		}
	}
	for _, port := range c.Ports {
		if err := oneOf("protocol", string(cmp.Or(port.Protocol, corev1.ProtocolTCP)), "TCP", "UDP", "SCTP"); err != nil {
			return err
		}
	}
	return validateResources(&c.Resources)
}

func validateResources(resources *corev1.ResourceRequirements) error {
	for _, list := range []corev1.ResourceList{resources.Limits, resources.Requests} {
		if len(list) > maxResources {
			return fmt.Errorf("it names %d resources, and at most %d are read", len(list), maxResources)
		}
		for _, name := range slices.Sorted(maps.Keys(list)) {
			if err := validateAmount(name, list[name]); err != nil {
				return err
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(resources.Requests)) {
		request := resources.Requests[name]
		limit, limited := resources.Limits[name]
		switch {
		case !canOvercommit(name) && (!limited || !limit.Equal(request)):
			return fmt.Errorf("%s needs a limit equal to its request of %s", name, &request)
		case limited && request.Cmp(limit) > 0:
			return fmt.Errorf("the %s request of %s is above its limit of %s; raise the limit", name, &request, &limit)
		}
	}
	return nil
}

func canOvercommit(name corev1.ResourceName) bool {
	return name == corev1.ResourceCPU || name == corev1.ResourceMemory || name == corev1.ResourceEphemeralStorage ||
		strings.Contains(string(name), corev1.ResourceDefaultNamespacePrefix)
}

func validateAmount(name corev1.ResourceName, amount resource.Quantity) error {
	// The float comes first, because Value overflows.
	if size := amount.AsApproximateFloat64(); math.IsNaN(size) || size < 0 || size > maxAmount {
		return fmt.Errorf("the amount of %.70s must be from 0 to 1Pi", name)
	}
	pageSize, isPages := strings.CutPrefix(string(name), corev1.ResourceHugePagesPrefix)
	switch {
	case canOvercommit(name):
	case isPages:
		page, err := resource.ParseQuantity(pageSize)
		if size := page.AsApproximateFloat64(); err != nil || math.IsNaN(size) || size < 1 || size > maxAmount {
			return fmt.Errorf("unknown resource %.70q; name a page size, as in hugepages-2Mi or hugepages-1Gi", name)
		}
		if amount.Value()%page.Value() != 0 {
			return fmt.Errorf("%s: %s is not a whole number of pages; give bytes, as in %s", name, &amount, pageSize)
		}
	case !strings.Contains(string(name), "/") || len(validation.IsQualifiedName(string(name))) > 0:
		return fmt.Errorf("unknown resource %.70q; use cpu, memory, ephemeral-storage, hugepages-SIZE, or a name with a domain such as example.com/gpu", name)
	case amount.MilliValue()%1000 != 0:
		return fmt.Errorf("%s: %s is not a whole number", name, &amount)
	}
	return nil
}

func validateTolerations(tolerations []corev1.Toleration) error {
	for i, t := range tolerations {
		err := cmp.Or(
			oneOf("operator", string(cmp.Or(t.Operator, corev1.TolerationOpEqual)), "Equal", "Exists", "Lt", "Gt"),
			oneOf("effect", string(cmp.Or(t.Effect, corev1.TaintEffectNoSchedule)), "NoSchedule", "PreferNoSchedule", "NoExecute"))
		if err != nil {
			return fmt.Errorf("tolerations[%d]: %w", i, err)
		}
	}
	return nil
}

func validateAffinity(affinity *corev1.Affinity) error {
	if affinity == nil {
		return nil
	}
	if node := affinity.NodeAffinity; node != nil && node.RequiredDuringSchedulingIgnoredDuringExecution != nil {
		if _, err := nodeaffinity.NewNodeSelector(node.RequiredDuringSchedulingIgnoredDuringExecution); err != nil {
			return fmt.Errorf("nodeAffinity: %w", err)
		}
	}
	together, apart := podinfo.RequiredTerms(affinity)
	for _, term := range slices.Concat(together, apart) {
		if err := validateTerm(term.TopologyKey, term.LabelSelector, term.NamespaceSelector); err != nil {
			return fmt.Errorf("pod affinity: %w", err)
		}
	}
	return nil
}

func validateSpread(constraints []corev1.TopologySpreadConstraint) error {
	for i, c := range constraints {
		err := cmp.Or(oneOf("whenUnsatisfiable", string(c.WhenUnsatisfiable), "DoNotSchedule", "ScheduleAnyway"), validateTerm(c.TopologyKey, c.LabelSelector))
		if err == nil && c.MaxSkew < 1 {
			err = errors.New("maxSkew must be 1 or more")
		}
		if err != nil {
			return fmt.Errorf("topologySpreadConstraints[%d]: %w", i, err)
		}
	}
	return nil
}

func validateTerm(topologyKey string, selectors ...*metav1.LabelSelector) error {
	if len(validation.IsQualifiedName(topologyKey)) > 0 {
		return fmt.Errorf("topologyKey %.70q must be a node label, such as %s", topologyKey, corev1.LabelHostname)
	}
	for _, selector := range selectors {
		if _, err := metav1.LabelSelectorAsSelector(selector); err != nil {
			return err
		}
	}
	return nil
}

func oneOf(name, value string, known ...string) error {
	if slices.Contains(known, value) {
		return nil
	}
	return fmt.Errorf("%s is %.70q; use one of %s", name, value, strings.Join(known, ", "))
}
