package workload

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/nearside-operator/nearside/internal/text"
)

// found is a part of an object that may describe a pod.
type found struct {
	path string
	// parent is the mapping that has the part as one of its fields, if any does.
	part, parent map[string]any
}

// readUnknown takes every mapping with spec.containers for a pod template. Failing
// those, it takes each mapping that has containers, or has resources, for a pod.
func readUnknown(s *source) {
	var assumed []string
	for _, f := range search(s.object.Object, isTemplate) {
		var template corev1.PodTemplateSpec
		if err := decodeValue(s.Where+", "+f.path, f.part, &template, everywhere); err != nil {
			s.err = err
			return
		}
		assumed = append(assumed, s.addGuess(f, podOf(&template)))
	}
	if len(assumed) == 0 {
		assumed = s.addLooseGuesses()
	}
	if len(assumed) > 0 {
		s.note("the rules of kind %s are not known, so it is assumed to run %s", s.Kind, text.Some(assumed, 10))
		return
	}
	if sized := search(s.object.Object, hasOwnSize); len(sized) > 0 && len(search(s.object.Object, hasImage)) > 0 {
		s.blockUnreadable(sized[0])
	}
	s.passedOver = len(s.Blockers) == 0
}

func (s *source) blockUnreadable(f found) {
	s.block("%s looks like a pod of kind %s, whose rules are not known, and cannot be read as one; give its pods as a manifest", f.path, s.Kind)
}

// hasOwnSize is true where a kind asks for CPUs or GPUs in fields of its own.
func hasOwnSize(part map[string]any) bool {
	return slices.ContainsFunc([]string{"cores", "cpu", "cpus", "gpu", "gpus"}, func(name string) bool { return part[name] != nil })
}

func hasImage(part map[string]any) bool { return part["image"] != nil }

func (s *source) addLooseGuesses() (assumed []string) {
	for _, f := range search(s.object.Object, func(part map[string]any) bool { return hasContainers(part) || asksForRoom(part) }) {
		pod := &corev1.Pod{}
		if decodeValue(s.Where, loosePodSpec(f.part), &pod.Spec, inResources) == nil {
			assumed = append(assumed, s.addGuess(f, pod))
		} else {
			s.blockUnreadable(f)
			assumed = append(assumed, "pods from "+f.path)
		}
	}
	return assumed
}

func loosePodSpec(part map[string]any) map[string]any {
	spec := map[string]any{}
	for _, name := range []string{"containers", "initContainers", "nodeSelector", "affinity", "tolerations", "schedulerName", "runtimeClassName"} {
		if value, set := part[name]; set {
			spec[name] = value
		}
	}
	if asksForRoom(part) {
		containers, _ := spec["containers"].([]any)
		spec["containers"] = append([]any{map[string]any{"name": "assumed", "resources": part["resources"]}}, containers...)
	}
	return spec
}

// addGuess takes the number of pods from a field named replicas in or beside the part, and says what it has done.
func (s *source) addGuess(f found, pod *corev1.Pod) string {
	t, basis := Template{Path: f.path, Replicas: 1, Pod: pod, Estimated: true}, "as no replicas field is beside it"
	for _, mapping := range []map[string]any{f.parent, f.part} {
		if replicas, counted, _ := unstructured.NestedInt64(mapping, "replicas"); counted {
			t.Replicas, basis = s.count(prefix(f.path)+"replicas", new(int32(max(min(replicas, 1<<31-1), -1))), 1), "by the replicas field beside it"
		}
	}
	for i := range pod.Spec.Containers { // some operators name them
		pod.Spec.Containers[i].Name = cmp.Or(pod.Spec.Containers[i].Name, fmt.Sprint("container-", i))
	}
	own, labels, live := ownedBy(s.Kind, s.Name), maps.Clone(pod.Labels), s.UID != ""
	t.owns = func(other *corev1.Pod) bool {
		return (own(other) || live && len(labels) > 0) && hasLabels(other.Labels, labels)
	}
	s.add(t, nil)
	return fmt.Sprintf("%d of %s (%s)", t.Replicas, f.path, basis)
}

func isTemplate(part map[string]any) bool { return hasList(part, "spec", "containers") }

// hasContainers tells a pod's containers from a list of names.
func hasContainers(part map[string]any) bool {
	containers, _ := part["containers"].([]any)
	return slices.ContainsFunc(containers, func(item any) bool {
		container, _ := item.(map[string]any)
		return hasImage(container) || asksForRoom(container)
	})
}

func hasList(part map[string]any, path ...string) bool {
	value, _, _ := unstructured.NestedFieldNoCopy(part, path...)
	_, isList := value.([]any)
	return isList
}

// asksForRoom tells a container's resources from those of a volume claim.
func asksForRoom(part map[string]any) bool {
	for _, list := range []string{"limits", "requests"} {
		value, _, _ := unstructured.NestedFieldNoCopy(part, "resources", list)
		amounts, _ := value.(map[string]any)
		for name := range amounts {
			if name == "cpu" || name == "memory" || strings.Contains(name, "/") {
				return true
			}
		}
	}
	return false
}

// The path of a template is far shallower and shorter than this in every known kind.
const maxDepth, maxPathLength = 16, 1024

// search returns the outermost mappings that pass the test, in the order of their paths.
func search(object map[string]any, test func(map[string]any) bool) []found {
	var all []found
	var visit func(path string, value any, parent map[string]any, depth int)
	visit = func(path string, value any, parent map[string]any, depth int) {
		if path == ".status" || len(path) > maxPathLength || depth > maxDepth {
			return
		}
		switch value := value.(type) {
		case map[string]any:
			if path != "" && test(value) {
				all = append(all, found{path[1:], value, parent})
				return
			}
			for name, field := range value {
				visit(path+"."+name, field, value, depth+1)
			}
		case []any:
			for i, item := range value {
				visit(fmt.Sprintf("%s[%d]", path, i), item, nil, depth+1)
			}
		}
	}
	visit("", object, nil, 0)
	slices.SortFunc(all, func(a, b found) int { return cmp.Compare(a.path, b.path) })
	return all
}
