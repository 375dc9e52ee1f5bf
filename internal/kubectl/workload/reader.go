package workload

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/nearside-operator/nearside/internal/text/limits"
)

// maxExpansion limits the text that parameters make, in all objects together.
const maxExpansion = 2 * limits.MaxFileSize

var errExpansion = fmt.Errorf("parameters and loops expand to more than %d MiB; give fewer", maxExpansion>>20)

// reader has what the objects of one command share.
type reader struct {
	Cluster
	// objects are copies without nulls, with each OpenShift Template replaced by its objects.
	objects []Object
	byName  map[objectKey]Object
	// scaled has the least number of replicas that a HorizontalPodAutoscaler among the objects gives a workload.
	scaled map[objectKey]int32
	// called has the WorkflowTemplates that other objects refer to.
	called map[objectKey]bool
	// expansion is what is left of maxExpansion.
	expansion int
}

type objectKey struct{ kind, namespace, name string }

func (r *reader) prepare(objects []Object) error {
	for _, object := range objects {
		object.Unstructured = object.DeepCopy()
		dropNulls(object.Object)
		if !isOpenShiftTemplate(object) {
			r.objects = append(r.objects, object)
			continue
		}
		inner, err := r.process(object)
		if err != nil {
			return err
		}
		r.objects = append(r.objects, inner...)
		if len(r.objects) > maxObjects {
			return fmt.Errorf("%s: %w", object.Where, errTooManyObjects)
		}
	}
	r.dropDependents()
	return r.index()
}

// dropDependents leaves out the objects whose controller is among them, as in the output of `kubectl get all`. It counts their pods.
func (r *reader) dropDependents() {
	workloads := map[types.UID]bool{}
	for _, object := range r.objects {
		if uid := object.GetUID(); uid != "" {
			workloads[uid] = kindOf(object) != nil
		}
	}
	r.objects = slices.DeleteFunc(r.objects, func(object Object) bool {
		owner := metav1.GetControllerOf(object)
		return owner != nil && owner.UID != object.GetUID() && workloads[owner.UID]
	})
}

func (r *reader) index() error {
	r.byName, r.scaled, r.called = map[objectKey]Object{}, map[objectKey]int32{}, map[objectKey]bool{}
	var own Definitions
	for _, object := range r.objects {
		s := r.newSource(object)
		r.byName[objectKey{s.Kind, s.Namespace, s.Name}] = object
		s.indexAutoscaler()
		s.indexCalls()
		s.keep(own.addObject(object, s.Namespace))
		if s.err != nil {
			return s.err
		}
	}
	r.Definitions = own.before(r.Definitions)
	return nil
}

// expand replaces the matches of a pattern in JSON text. The value function gets a match's groups, and returns nil to keep it.
func (r *reader) expand(content []byte, pattern *regexp.Regexp, value func(groups [][]byte) []byte) ([]byte, error) {
	r.expansion -= len(content)
	expanded := pattern.ReplaceAllFunc(content, func(match []byte) []byte {
		if r.expansion < 0 {
			return match
		}
		replacement := value(pattern.FindSubmatch(match))
		if replacement == nil {
			return match
		}
		r.expansion -= len(replacement)
		return replacement
	})
	if r.expansion < 0 {
		return nil, errExpansion
	}
	return expanded, limits.CheckJSON(expanded)
}

// escaped is text as it stands within a JSON string.
func escaped(text string) []byte {
	quoted, _ := json.Marshal(text) // every string can be encoded
	return quoted[1 : len(quoted)-1]
}
