package workload

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	"k8s.io/utils/ptr"

	"github.com/nearside-operator/nearside/internal/text"
	"github.com/nearside-operator/nearside/internal/text/yamlfile"
)

// source is one object while its kind reads it. It keeps the first error, so that a kind's rules need no checks between them.
type source struct {
	*reader
	Workload
	object Object

	err        error
	passedOver bool
}

func (r *reader) newSource(object Object) *source {
	return &source{reader: r, object: object, Workload: Workload{
		Where: object.Where, Kind: object.GetKind(), UID: object.GetUID(),
		Namespace: cmp.Or(object.GetNamespace(), r.Namespace), Name: cmp.Or(object.GetName(), object.GetGenerateName()),
	}}
}

func (s *source) title() string { return text.Cut(strings.TrimSpace(s.Kind+" "+s.Name), 300) }

func (s *source) fail(format string, args ...any) {
	s.keep(fmt.Errorf("%s: %s: %w", s.Where, s.title(), fmt.Errorf(format, args...)))
}

// keep takes an error that says where it is, or nil.
func (s *source) keep(err error) { s.err = cmp.Or(s.err, withUnset(err, s.object.unset)) }

func (s *source) note(format string, args ...any) { s.Notes = appendOnce(s.Notes, format, args...) }

func (s *source) block(format string, args ...any) {
	s.Blockers = appendOnce(s.Blockers, format, args...)
}

// maxRemarks bounds the notes of a workload that has hundreds of templates.
const maxRemarks = 20

func appendOnce(remarks []string, format string, args ...any) []string {
	remark := text.Cut(fmt.Sprintf(format, args...), 1000)
	if len(remarks) == maxRemarks || slices.Contains(remarks, remark) {
		return remarks
	}
	return append(remarks, remark)
}

// Which unknown fields are errors. A type of ours lacks most fields of its kind, but a pod template is whole.
var (
	everywhere  = regexp.MustCompile(``)
	inTemplates = regexp.MustCompile(`[tT]emplate\.spec\.`)
	inResources = regexp.MustCompile(`[cC]ontainers?(\[\d+\])?\.resources\.`)
)

// decisive are fields whose misspelling would change the answer, wherever they are.
var decisive = []string{
	"replicas", "minReplicas", "numNodes", "numOfHosts", "size", "parallelism", "workerGroupSpecs",
	"resources", "resourcesPerNode", "limits", "requests", "nodeSelector", "tolerations", "schedulerName",
	"cores", "sockets", "threads", "gpus", "hostDevices", "hugepages", "dedicatedCpuPlacement", "isolateEmulatorThread",
}

func misspelt(path string) bool {
	name := path[strings.LastIndex(path, ".")+1:]
	return slices.ContainsFunc(decisive, func(known string) bool {
		return name != known && strings.EqualFold(strings.TrimSuffix(name, "s"), strings.TrimSuffix(known, "s"))
	})
}

func decodeJSON(where string, content []byte, into any, strict *regexp.Regexp) error {
	return yamlfile.Document{Where: where, JSON: content}.DecodeWhere(into, func(path string) bool { return strict.MatchString(path) || misspelt(path) })
}

func decodeValue(where string, value, into any, strict *regexp.Regexp) error {
	content, err := json.Marshal(value)
	if err != nil {
		return fmt.Errorf("%s: %w", where, err)
	}
	return decodeJSON(where, content, into, strict)
}

// decode fills a type from the whole object, and reports whether it could.
func (s *source) decode(into any, strict *regexp.Regexp) bool {
	s.keep(decodeValue(s.Where, s.object.Object, into, strict))
	return s.err == nil
}

// count reads a number of pods.
func (s *source) count(path string, value *int32, byDefault int) int {
	if value == nil {
		return byDefault
	}
	if *value < 0 || *value > MaxPods {
		s.fail("%s is %d; give a number from 0 to %d, the most pods that a cluster can have", path, *value, MaxPods)
		return 0
	}
	return int(*value)
}

// add checks a template's pod, and gives it the labels that its controller would. Unless
// the template has a test of its own, those labels tell its pods from others.
func (s *source) add(t Template, labels map[string]string) {
	if s.err != nil || len(s.Templates) > MaxTemplates {
		return
	}
	t.Pod.Name, t.Pod.Namespace = s.Name, s.Namespace
	err := validate(t.Pod)
	if err == nil && t.machine == nil {
		err = s.injectNetworks(t.Pod)
	}
	if err != nil {
		s.fail("%s%w", prefix(t.Path), err)
		return
	}
	t.Pod.Labels = overlay(t.Pod.Labels, labels)
	if t.owns == nil && len(labels) > 0 {
		t.owns = func(pod *corev1.Pod) bool { return hasLabels(pod.Labels, labels) }
	}
	if s.object.GetName() == "" { // the API server will make up a new name
		t.owns = nil
	}
	s.Templates = append(s.Templates, t)
}

func prefix(path string) string {
	if path == "" {
		return ""
	}
	return text.Cut(path, 200) + ": "
}

// suspended counts the pods all the same, since a queue admits a job by resuming it.
func (s *source) suspended(suspend *bool) {
	if ptr.Deref(suspend, false) {
		s.note("it is suspended, and is counted as it will be when it is resumed")
	}
}

// finished reports whether the status says that the job has run.
func (s *source) finished() bool {
	ends := []string{"Complete", "Completed", "Succeeded", "Failed", "Error", "Aborted", "Terminated"}
	for _, path := range [][]string{{"status", "phase"}, {"status", "state", "phase"}, {"status", "jobDeploymentStatus"}} {
		if phase, _, _ := unstructured.NestedString(s.object.Object, path...); slices.Contains(ends, phase) {
			return true
		}
	}
	var object struct {
		Status struct {
			Conditions []struct {
				Type   string `json:"type"`
				Status string `json:"status"`
			} `json:"conditions"`
		} `json:"status"`
	}
	_ = decodeValue(s.Where, map[string]any{"status": s.object.Object["status"]}, &object, inResources) // a status of another form says nothing
	for _, condition := range object.Status.Conditions {
		if condition.Status == "True" && slices.Contains(ends, condition.Type) {
			return true
		}
	}
	return false
}

// merge applies a strategic merge patch, which may be a typed value.
func merge[T any](base *T, patch any) (*T, error) {
	var layers [2]map[string]any
	for i, value := range []any{base, patch} {
		content, err := json.Marshal(value)
		if err != nil {
			return nil, err
		}
		if err := json.Unmarshal(content, &layers[i]); err != nil {
			return nil, errors.New("a patch must be a mapping")
		}
		dropNulls(layers[i])
	}
	merged, err := strategicpatch.StrategicMergeMapPatch(layers[0], layers[1], base)
	if err != nil {
		return nil, err
	}
	result := new(T)
	return result, decodeValue("the result", merged, result, inResources)
}

// dropNulls does what the API server does to a custom resource, and kubectl apply to any object.
func dropNulls(value any) {
	switch value := value.(type) {
	case map[string]any:
		for name, field := range value {
			if field == nil {
				delete(value, name)
			}
			dropNulls(field)
		}
	case []any:
		for _, item := range value {
			dropNulls(item)
		}
	}
}

func cpuAndMemory(cpu, memory string) corev1.ResourceList {
	return corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(cpu), corev1.ResourceMemory: resource.MustParse(memory)}
}

func units(count int) resource.Quantity {
	return *resource.NewQuantity(int64(count), resource.DecimalSI)
}
