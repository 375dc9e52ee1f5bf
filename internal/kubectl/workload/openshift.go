package workload

import (
	"cmp"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/nearside-operator/nearside/internal/text"
	"github.com/nearside-operator/nearside/internal/text/yamlfile"
)

const templateGroup = "template.openshift.io"

func readDeploymentConfig(s *source) {
	var object struct {
		Spec struct {
			Replicas *int32                 `json:"replicas"`
			Template corev1.PodTemplateSpec `json:"template"`
			Strategy struct {
				Type    string `json:"type"`
				Rolling struct {
					MaxUnavailable *intstr.IntOrString `json:"maxUnavailable"`
					MaxSurge       *intstr.IntOrString `json:"maxSurge"`
				} `json:"rollingParams"`
			} `json:"strategy"`
		} `json:"spec"`
	}
	if !s.decode(&object, inTemplates) {
		return
	}
	t, strategy := s.replicated(&object.Spec.Template, object.Spec.Replicas), &object.Spec.Strategy
	t.Path, t.owns = "spec.template", nil
	if cmp.Or(strategy.Type, "Rolling") == "Rolling" {
		t.rolling = newRollingUpdate("spec.strategy.rollingParams", strategy.Rolling.MaxUnavailable, strategy.Rolling.MaxSurge)
	}
	s.add(t, map[string]string{"deploymentconfig": s.Name})
}

func isOpenShiftTemplate(object Object) bool {
	return object.GetKind() == "Template" && groupOf(object) == templateGroup
}

type openShiftTemplate struct {
	Objects    []map[string]any `json:"objects"`
	Parameters []struct {
		Name     string `json:"name"`
		Value    string `json:"value"`
		Generate string `json:"generate"`
		Required bool   `json:"required"`
	} `json:"parameters"`
}

// parameterUse matches "${{NAME}}", which stands for a whole JSON value, and ${NAME}. It matches
// JSON's escapes too, so that an escaped quote is not taken for the start of a string.
var parameterUse = regexp.MustCompile(`\\.|"\$\{\{(\w+)\}\}"|\$\{(\w+)\}`)

// process returns a Template's objects as `oc process` would, with the parameters' defaults.
func (r *reader) process(template Object) ([]Object, error) {
	var decoded openShiftTemplate
	if err := decodeValue(template.Where, template.Object, &decoded, inResources); err != nil {
		return nil, err
	}
	values, unset := decoded.values()
	var all []Object
	for i, object := range decoded.Objects {
		where := fmt.Sprintf("%s, objects[%d]", template.Where, i)
		// OpenShift drops a namespace that no parameter gives.
		if namespace, _, _ := unstructured.NestedString(object, "metadata", "namespace"); !strings.Contains(namespace, "${") {
			unstructured.RemoveNestedField(object, "metadata", "namespace")
		}
		content, used, err := r.substitute(object, values)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", where, err)
		}
		used = slices.DeleteFunc(used, func(name string) bool { return !unset[name] })
		objects, err := Objects([]yamlfile.Document{{Where: where, JSON: content}})
		if err != nil {
			return nil, withUnset(err, used)
		}
		for _, inner := range objects {
			dropNulls(inner.Object)
			inner.unset = used
			inner.SetNamespace(cmp.Or(inner.GetNamespace(), template.GetNamespace()))
			all = append(all, inner)
		}
	}
	return all, nil
}

// values gives a parameter that has no default, but needs a value, its own name as one.
func (t *openShiftTemplate) values() (values map[string]string, unset map[string]bool) {
	values, unset = map[string]string{}, map[string]bool{}
	for _, p := range t.Parameters {
		values[p.Name] = p.Value
		if p.Value == "" && (p.Required || p.Generate != "") {
			values[p.Name], unset[p.Name] = strings.ReplaceAll(strings.ToLower(p.Name), "_", "-"), p.Generate == ""
		}
	}
	return values, unset
}

func (r *reader) substitute(object map[string]any, values map[string]string) (content []byte, used []string, err error) {
	content, err = json.Marshal(object)
	if err != nil {
		return nil, nil, err
	}
	content, err = r.expand(content, parameterUse, func(groups [][]byte) []byte {
		name := string(groups[1]) + string(groups[2])
		value, known := values[name]
		if !known || name == "" {
			return nil
		}
		used = append(used, name)
		switch {
		case len(groups[1]) == 0:
			return escaped(value)
		case json.Valid([]byte(value)):
			return []byte(value)
		}
		return fmt.Appendf(nil, `"%s"`, escaped(value))
	})
	slices.Sort(used)
	return content, slices.Compact(used), err
}

func describeUnset(parameters []string) string {
	return "the template has no value for " + text.Some(parameters, 5) + ", so the name stands in for it; to give one, pipe in `oc process -p`"
}

// withUnset adds the parameters that had no value to an error, which they may have caused.
func withUnset(err error, parameters []string) error {
	if err == nil || len(parameters) == 0 {
		return err
	}
	return fmt.Errorf("%w (%s)", err, describeUnset(parameters))
}
