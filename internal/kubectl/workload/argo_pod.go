package workload

import (
	"cmp"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nearside-operator/nearside/internal/podinfo"
	"github.com/nearside-operator/nearside/internal/text/limits"
	"github.com/nearside-operator/nearside/internal/text/yamlfile"
)

// podSettings are those that a workflow and each of its templates can give.
type podSettings struct {
	NodeSelector   map[string]string            `json:"nodeSelector"`
	Affinity       *corev1.Affinity             `json:"affinity"`
	Tolerations    []corev1.Toleration          `json:"tolerations"`
	SchedulerName  string                       `json:"schedulerName"`
	Volumes        []corev1.Volume              `json:"volumes"`
	PodResources   *corev1.ResourceRequirements `json:"podResources"`
	ResourceClaims []corev1.PodResourceClaim    `json:"resourceClaims"`
	PodSpecPatch   string                       `json:"podSpecPatch"`
}

// orElse takes each setting that is missing from the outer ones, whole. The patch is not inherited.
func (p *podSettings) orElse(outer *podSettings) {
	if len(p.NodeSelector) == 0 {
		p.NodeSelector = outer.NodeSelector
	}
	if len(p.Tolerations) == 0 {
		p.Tolerations = outer.Tolerations
	}
	if len(p.ResourceClaims) == 0 {
		p.ResourceClaims = outer.ResourceClaims
	}
	p.Affinity, p.PodResources = cmp.Or(p.Affinity, outer.Affinity), cmp.Or(p.PodResources, outer.PodResources)
	p.SchedulerName, p.Volumes = cmp.Or(p.SchedulerName, outer.SchedulerName), slices.Concat(p.Volumes, outer.Volumes)
}

// argoPod has the fields of a template that describe its pod.
type argoPod struct {
	podSettings
	Metadata          metav1.ObjectMeta  `json:"metadata"`
	PriorityClassName string             `json:"priorityClassName"`
	Container         *corev1.Container  `json:"container"`
	Script            *corev1.Container  `json:"script"`
	InitContainers    []corev1.Container `json:"initContainers"`
	Sidecars          []corev1.Container `json:"sidecars"`
	ContainerSet      struct {
		Containers []corev1.Container `json:"containers"`
	} `json:"containerSet"`
}

func (p *argoPod) runsPod() bool {
	return p.Container != nil || p.Script != nil || len(p.ContainerSet.Containers) > 0
}

func (p *argoPod) takeDefaults(defaults *argoPod) {
	p.orElse(&defaults.podSettings)
	p.PodSpecPatch, p.PriorityClassName = cmp.Or(p.PodSpecPatch, defaults.PodSpecPatch), cmp.Or(p.PriorityClassName, defaults.PriorityClassName)
	p.Metadata.Labels = overlay(defaults.Metadata.Labels, p.Metadata.Labels)
	p.Metadata.Annotations = overlay(defaults.Metadata.Annotations, p.Metadata.Annotations)
	for _, pair := range [][2]*corev1.Container{{p.Container, defaults.Container}, {p.Script, defaults.Script}} {
		if own, stock := pair[0], pair[1]; own != nil && stock != nil {
			own.Resources.Limits = overlay(stock.Resources.Limits, own.Resources.Limits)
			own.Resources.Requests = overlay(stock.Resources.Requests, own.Resources.Requests)
		}
	}
}

// podFor returns nil for a template that runs no pod of the user's, or one that cannot be worked out.
func (w *workflow) podFor(t *argoTemplate, values map[string]string) *corev1.Pod {
	if !t.runsPod() || w.err != nil {
		return nil
	}
	var outer podSettings
	content, _ := json.Marshal(w.spec.podSettings) // it was decoded from JSON
	w.keep(decodeJSON(w.Where+", spec", w.fill(content, values), &outer, inResources))
	if len(w.callers) > 0 {
		caller := w.callers[len(w.callers)-1]
		t.orElse(&podSettings{NodeSelector: caller.NodeSelector, Affinity: caller.Affinity, Tolerations: caller.Tolerations})
	}
	t.orElse(&outer)
	spec := &corev1.PodSpec{
		InitContainers: t.InitContainers, Containers: slices.Concat(t.mainContainers(), t.Sidecars), Resources: t.PodResources,
		NodeSelector: t.NodeSelector, Affinity: t.Affinity, Tolerations: t.Tolerations, Volumes: t.Volumes, ResourceClaims: t.ResourceClaims,
		SchedulerName: t.SchedulerName, PriorityClassName: cmp.Or(t.PriorityClassName, w.spec.PodPriorityClassName), HostNetwork: w.spec.HostNetwork,
	}
	spec, err := patched(spec, outer.PodSpecPatch, t.PodSpecPatch)
	switch {
	case err != nil && !strings.Contains(outer.PodSpecPatch+t.PodSpecPatch, "{{"):
		w.fail("the podSpecPatch for template %.70s: %w", t.Name, err)
		return nil
	case err != nil || slices.ContainsFunc(slices.Collect(maps.Values(spec.NodeSelector)), hasTag):
		w.block("the pod of template %.70s depends on a value that is known only when the workflow runs", t.Name)
		return nil
	}
	podinfo.StripSpec(spec)
	pod := &corev1.Pod{Spec: *spec}
	pod.Labels, pod.Annotations = overlay(w.spec.PodMetadata.Labels, t.Metadata.Labels), overlay(w.spec.PodMetadata.Annotations, t.Metadata.Annotations)
	maps.DeleteFunc(pod.Labels, func(key, value string) bool { return hasTag(key + value) })
	return pod
}

func hasTag(text string) bool { return strings.Contains(text, "{{") }

func (p *argoPod) mainContainers() []corev1.Container {
	main := cmp.Or(p.Container, p.Script)
	if main == nil {
		return p.ContainerSet.Containers
	}
	main.Name = "main"
	return []corev1.Container{*main}
}

// patched applies patches that are given as YAML text.
func patched(spec *corev1.PodSpec, patches ...string) (*corev1.PodSpec, error) {
	for _, patch := range patches {
		documents, err := yamlfile.Parse("its text", strings.NewReader(patch), limits.AsKubectl)
		if err != nil {
			return nil, err
		}
		if len(documents) > 1 {
			return nil, errors.New("it has several documents")
		}
		for _, document := range documents {
			// The merge trusts the types of a patch's values.
			if err := decodeJSON(document.Where, document.JSON, &corev1.PodSpec{}, inResources); err != nil {
				return nil, err
			}
			spec, err = merge(spec, document.JSON)
			if err != nil {
				return nil, err
			}
		}
	}
	return spec, nil
}

// created returns the steps of the object that a resource template makes.
func (w *workflow) created(template, manifest string) []step {
	documents, err := yamlfile.Parse("its manifest", strings.NewReader(manifest), limits.AsKubectl)
	var objects []Object
	if err == nil {
		objects, err = Objects(documents)
	}
	if err != nil || len(objects) != 1 || groupOf(objects[0]) == argoGroup {
		w.note("template %.70s creates an object whose own pods, if it has any, are not counted", template)
		return nil
	}
	dropNulls(objects[0].Object)
	objects[0].SetNamespace(w.Namespace)
	inner := w.newSource(objects[0])
	inner.read()
	if inner.err != nil {
		w.block("the pods of the object that template %.70s creates are not known: %v", template, inner.err)
		return nil
	}
	for _, note := range inner.Notes {
		w.note("of template %.70s: %s", template, note)
	}
	for _, blocker := range inner.Blockers {
		w.block("of template %.70s: %s", template, blocker)
	}
	if inner.passedOver {
		w.note("template %.70s creates %s, in which no pod was found", template, inner.title())
	}
	w.Scheduler = cmp.Or(w.Scheduler, inner.Scheduler)
	var steps []step
	for _, t := range inner.Templates {
		steps = append(steps, make([]step, max(t.Step+1-len(steps), 0))...)
		t.Name, t.Path, t.ReplicasField = strings.TrimSpace(template+" "+t.Name), "spec.templates", ""
		t.created = true
		steps[t.Step] = append(steps[t.Step], t)
	}
	return steps
}
