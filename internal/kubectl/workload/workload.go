// Package workload reads the pods that users' manifests describe, and fills
// them in as the API server would.
package workload

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/utils/ptr"

	"github.com/nearside-operator/nearside/internal/text/yamlfile"
)

// Workload is an object that makes pods.
type Workload struct {
	// Where locates the object in its file.
	Where string
	// Namespace is empty unless the object names one.
	Kind, Namespace, Name string
	Templates             []Template
	// Notes say what was assumed in reading the object.
	Notes []string
}

// Template is the pods of a workload that are alike.
type Template struct {
	// Name is the pods' role, as in "Worker". It is empty in a kind that has one template.
	Name string
	// Path locates the template in a kind that Kubernetes does not define.
	Path string
	// Replicas is how many of the pods run at once. With PerNode, it is one on each node that they may go to.
	Replicas int
	PerNode  bool
	// Pod has no namespace: it gets the workload's.
	Pod *corev1.Pod
}

// OfPod returns a workload of pods like this one.
func OfPod(pod *corev1.Pod, replicas int) Workload {
	template := Template{Replicas: replicas, Pod: &corev1.Pod{ObjectMeta: pod.ObjectMeta, Spec: pod.Spec}}
	return Workload{Kind: "Pod", Namespace: pod.Namespace, Name: pod.Name, Templates: []Template{template}}
}

// Find returns the pod templates in the documents, and passes over objects that have none.
func Find(documents []yamlfile.Document) ([]Workload, error) {
	objects, err := Objects(documents)
	if err != nil {
		return nil, err
	}
	var all []Workload
	for _, object := range objects {
		found, err := read(object)
		if err != nil {
			return nil, err
		}
		w := Workload{Where: object.Where, Kind: object.GetKind(), Namespace: object.GetNamespace(), Templates: found}
		w.Name = cmp.Or(object.GetName(), object.GetGenerateName())
		for _, t := range found {
			if err := validate(t.Pod); err != nil {
				return nil, fmt.Errorf("%s: %s: %w", w.Where, strings.TrimSpace(w.Kind+" "+w.Name), err)
			}
		}
		if len(found) > 0 {
			all = append(all, w)
		}
	}
	return all, nil
}

func read(source Object) ([]Template, error) {
	if err := checkKind(metav1.TypeMeta{APIVersion: source.GetAPIVersion(), Kind: source.GetKind()}); err != nil {
		return nil, fmt.Errorf("%s: %w", source.Where, err)
	}
	kind := source.GroupVersionKind()
	object, err := scheme.Scheme.New(kind)
	if err != nil {
		return readCustom(source)
	}
	if template, _ := templateOf(object); template == nil {
		return nil, nil
	}
	if err := decode(source.Where, source.Object, object); err != nil {
		return nil, err
	}
	template, replicas := templateOf(object)
	w := newTemplate(source, template)
	w.Replicas = int(ptr.Deref(replicas, 1))
	switch object := object.(type) {
	case *appsv1.DaemonSet:
		w.Replicas, w.PerNode = 0, true
		w.Pod.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(object, kind)}
		w.Pod.Spec.Tolerations = append(w.Pod.Spec.Tolerations, daemonTolerations()...)
	case *appsv1.StatefulSet:
		for _, claim := range object.Spec.VolumeClaimTemplates {
			w.Pod.Spec.Volumes = append(w.Pod.Spec.Volumes, corev1.Volume{
				Name: claim.Name, VolumeSource: corev1.VolumeSource{Ephemeral: &corev1.EphemeralVolumeSource{}},
			})
		}
	}
	return []Template{w}, nil
}

// templateOf returns nil for a kind that makes no pods.
func templateOf(object runtime.Object) (template *corev1.PodTemplateSpec, replicas *int32) {
	switch o := object.(type) {
	case *corev1.Pod:
		return &corev1.PodTemplateSpec{ObjectMeta: o.ObjectMeta, Spec: o.Spec}, nil
	case *corev1.PodTemplate:
		return &o.Template, nil
	case *corev1.ReplicationController:
		return cmp.Or(o.Spec.Template, &corev1.PodTemplateSpec{}), o.Spec.Replicas
	case *appsv1.Deployment:
		return &o.Spec.Template, o.Spec.Replicas
	case *appsv1.ReplicaSet:
		return &o.Spec.Template, o.Spec.Replicas
	case *appsv1.StatefulSet:
		return &o.Spec.Template, o.Spec.Replicas
	case *appsv1.DaemonSet:
		return &o.Spec.Template, nil
	case *batchv1.Job:
		return &o.Spec.Template, o.Spec.Parallelism
	case *batchv1.CronJob:
		return &o.Spec.JobTemplate.Spec.Template, o.Spec.JobTemplate.Spec.Parallelism
	}
	return nil, nil
}

// currentAPIs has the apiVersion of each kind in templateOf.
var currentAPIs = map[string]string{
	"Pod": "v1", "PodTemplate": "v1", "ReplicationController": "v1", "Job": "batch/v1", "CronJob": "batch/v1",
	"Deployment": "apps/v1", "ReplicaSet": "apps/v1", "StatefulSet": "apps/v1", "DaemonSet": "apps/v1",
}

// checkKind refuses a mistyped kind, which would otherwise be passed over like a Service.
func checkKind(header metav1.TypeMeta) error {
	if header.APIVersion == "" {
		return errors.New("apiVersion is missing; check its spelling")
	}
	kind := header.GroupVersionKind()
	// The group of a custom resource has a dot in it.
	if strings.Contains(kind.Group, ".") {
		return nil
	}
	for name, api := range currentAPIs {
		if strings.EqualFold(name, strings.TrimSpace(header.Kind)) && header != (metav1.TypeMeta{APIVersion: api, Kind: name}) {
			return fmt.Errorf("there is no kind %.60q in %.60q; write apiVersion: %s and kind: %s", header.Kind, header.APIVersion, api, name)
		}
	}
	if !scheme.Scheme.Recognizes(kind) {
		return errNoKind(header)
	}
	return nil
}

// readCustom takes every mapping with spec.containers in it for a pod template.
func readCustom(source Object) ([]Template, error) {
	templates := map[string]map[string]any{}
	collectTemplates("", source.Object, templates)
	var found []Template
	for _, path := range slices.Sorted(maps.Keys(templates)) {
		var template corev1.PodTemplateSpec
		if err := decode(source.Where+", "+path, templates[path], &template); err != nil {
			return nil, err
		}
		w := newTemplate(source, &template)
		w.Path, w.Replicas = path, 1
		found = append(found, w)
	}
	return found, nil
}

// The path of a template is far shallower and shorter than this in every known kind.
const maxDepth, maxPathLength = 16, 1024

func collectTemplates(path string, value any, into map[string]map[string]any) {
	if path == ".status" || len(path) > maxPathLength || strings.Count(path, ".")+strings.Count(path, "[") > maxDepth {
		return
	}
	switch value := value.(type) {
	case map[string]any:
		containers, _, _ := unstructured.NestedFieldNoCopy(value, "spec", "containers")
		if _, isList := containers.([]any); isList && path != "" {
			into[path[1:]] = value
			return
		}
		for name, field := range value {
			collectTemplates(path+"."+name, field, into)
		}
	case []any:
		for i, item := range value {
			collectTemplates(fmt.Sprintf("%s[%d]", path, i), item, into)
		}
	}
}

func newTemplate(source Object, template *corev1.PodTemplateSpec) Template {
	name := cmp.Or(source.GetName(), source.GetGenerateName())
	return Template{Pod: &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: name, Namespace: source.GetNamespace(), Labels: template.Labels},
		Spec:       template.Spec,
	}}
}

// daemonTolerations are what the DaemonSet controller adds to its pods.
func daemonTolerations() []corev1.Toleration {
	var tolerations []corev1.Toleration
	for _, key := range []string{corev1.TaintNodeUnschedulable, corev1.TaintNodeDiskPressure, corev1.TaintNodeMemoryPressure, corev1.TaintNodePIDPressure} {
		tolerations = append(tolerations, corev1.Toleration{Key: key, Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoSchedule})
	}
	return tolerations
}
