package workload

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nearside-operator/nearside/internal/placement/gang"
	"github.com/nearside-operator/nearside/internal/podinfo"
)

// Definitions are the objects from which controllers and webhooks complete a workload's pods.
// One of a cluster-wide kind has no namespace.
type Definitions struct {
	Networks         []definition[struct{}]            `json:"networks,omitempty"`
	TrainingRuntimes []definition[trainingRuntimeSpec] `json:"trainingRuntimes,omitempty"`
	ServingRuntimes  []definition[servingRuntimeSpec]  `json:"servingRuntimes,omitempty"`
	LLMConfigs       []definition[llmSpec]             `json:"llmInferenceServiceConfigs,omitempty"`
	InstanceTypes    []definition[instanceTypeSpec]    `json:"instanceTypes,omitempty"`
	PodGroups        []gang.PodGroup                   `json:"podGroups,omitempty"`
	// Listed has the API groups whose definitions were all read, so that one which is missing does not exist.
	Listed []string `json:"listed,omitempty"`
}

type definition[Spec any] struct {
	metav1.ObjectMeta `json:"metadata"`
	Spec              Spec `json:"spec,omitzero"`
}

// DefinitionKind says where a kind of definition is served.
type DefinitionKind struct {
	Group, Version, Kind, Resource string
	Namespaced                     bool
}

// DefinitionKinds are those that [Definitions.Add] takes.
var DefinitionKinds = append([]DefinitionKind{
	{networkGroup, "v1", "NetworkAttachmentDefinition", "network-attachment-definitions", true},
	{trainerGroup, "v1alpha1", "TrainingRuntime", "trainingruntimes", true},
	{trainerGroup, "v1alpha1", "ClusterTrainingRuntime", "clustertrainingruntimes", false},
	{kserveGroup, "v1alpha1", "ServingRuntime", "servingruntimes", true},
	{kserveGroup, "v1alpha1", "ClusterServingRuntime", "clusterservingruntimes", false},
	{kserveGroup, "v1alpha1", llmConfigKind, "llminferenceserviceconfigs", true},
	{instanceTypeGroup, "v1beta1", "VirtualMachineInstancetype", "virtualmachineinstancetypes", true},
	{instanceTypeGroup, "v1beta1", "VirtualMachineClusterInstancetype", "virtualmachineclusterinstancetypes", false},
}, podGroupKinds()...)

const podGroupKind = "PodGroup"

func podGroupKinds() (all []DefinitionKind) {
	for _, api := range gang.APIs {
		for _, version := range api.Versions {
			all = append(all, DefinitionKind{api.Group, version, podGroupKind, gang.Resource, true})
		}
	}
	return all
}

// APIVersion is the kind's group and version.
func (k *DefinitionKind) APIVersion() string { return k.Group + "/" + k.Version }

func definitionKindOf(group, kind string) *DefinitionKind {
	if i := slices.IndexFunc(DefinitionKinds, func(k DefinitionKind) bool { return k.Group == group && k.Kind == kind }); i >= 0 {
		return &DefinitionKinds[i]
	}
	return nil
}

// Add keeps a definition, given as JSON. Where is for its errors.
func (d *Definitions) Add(kind *DefinitionKind, where string, content []byte) error {
	switch {
	case kind.Kind == podGroupKind:
		var group gang.PodGroup
		if err := decodeJSON(where, content, &group, inResources); err != nil {
			return err
		}
		group.TypeMeta = metav1.TypeMeta{APIVersion: kind.APIVersion(), Kind: kind.Kind}
		d.PodGroups = append(d.PodGroups, group)
		return nil
	case kind.Group == networkGroup:
		return add(&d.Networks, where, content)
	case kind.Group == trainerGroup:
		return add(&d.TrainingRuntimes, where, content)
	case kind.Group == instanceTypeGroup:
		return add(&d.InstanceTypes, where, content)
	case kind.Kind == llmConfigKind:
		return add(&d.LLMConfigs, where, content)
	}
	return add(&d.ServingRuntimes, where, content)
}

func add[Spec any](list *[]definition[Spec], where string, content []byte) error {
	var decoded definition[Spec]
	if err := decodeJSON(where, content, &decoded, inResources); err != nil {
		return err
	}
	*list = append(*list, decoded)
	return nil
}

// addObject passes over an object that is no definition. The namespace is for one that needs it.
func (d *Definitions) addObject(object Object, namespace string) error {
	kind := definitionKindOf(groupOf(object), object.GetKind())
	if kind == nil {
		return nil
	}
	if !kind.Namespaced {
		namespace = ""
	}
	object.SetNamespace(namespace)
	content, err := json.Marshal(object.Object)
	if err != nil {
		return fmt.Errorf("%s: %w", object.Where, err)
	}
	return d.Add(kind, object.Where, content)
}

func (d Definitions) before(others Definitions) Definitions {
	return Definitions{
		Networks:         slices.Concat(d.Networks, others.Networks),
		TrainingRuntimes: slices.Concat(d.TrainingRuntimes, others.TrainingRuntimes),
		ServingRuntimes:  slices.Concat(d.ServingRuntimes, others.ServingRuntimes),
		LLMConfigs:       slices.Concat(d.LLMConfigs, others.LLMConfigs),
		InstanceTypes:    slices.Concat(d.InstanceTypes, others.InstanceTypes),
		PodGroups:        slices.Concat(d.PodGroups, others.PodGroups),
		Listed:           others.Listed,
	}
}

// ErrUnlisted is the error for a PodGroup that may exist, but was not read.
var ErrUnlisted = errors.New(unread)

// PodGroup is a [gang.Lookup].
func (d Definitions) PodGroup(reference gang.Reference) (*gang.PodGroup, error) {
	api := gang.APIs[reference.Source].Group
	for i := range d.PodGroups {
		if g := &d.PodGroups[i]; g.GroupVersionKind().Group == api && g.Namespace == reference.Namespace && g.Name == reference.Name {
			return g, nil
		}
	}
	if slices.Contains(d.Listed, api) {
		return nil, nil
	}
	return nil, ErrUnlisted
}

func lookUp[Spec any](list []definition[Spec], namespace, name string) *definition[Spec] {
	if i := slices.IndexFunc(list, func(d definition[Spec]) bool { return d.Namespace == namespace && d.Name == name }); i >= 0 {
		return &list[i]
	}
	return nil
}

var readAnnotations = []string{
	resourceNameAnnotation, networkSelectorAnnotation, networksAnnotation, defaultNetworkAnnotation,
	executorAnnotation, evenParityAnnotation, exclusiveJobAnnotation,
}

// Strip drops what can hold secrets. It keeps the annotations that this package reads, and those that pass the test.
func (d *Definitions) Strip(keep func(annotation string) bool) {
	annotations := func(all map[string]string) (kept map[string]string) {
		for key, value := range all {
			if keep(key) || slices.Contains(readAnnotations, key) {
				kept = overlay(kept, map[string]string{key: value})
			}
		}
		return kept
	}
	meta := func(m *metav1.ObjectMeta) {
		*m = metav1.ObjectMeta{Namespace: m.Namespace, Name: m.Name, Labels: m.Labels, Annotations: annotations(m.Annotations)}
	}
	for i := range d.PodGroups {
		meta(&d.PodGroups[i].ObjectMeta)
	}
	stripAll(d.Networks, meta, func(*struct{}) {})
	stripAll(d.InstanceTypes, meta, func(spec *instanceTypeSpec) { spec.Annotations = annotations(spec.Annotations) })
	stripAll(d.TrainingRuntimes, meta, func(spec *trainingRuntimeSpec) {
		meta(&spec.Template.ObjectMeta)
		for i := range spec.Template.Spec.ReplicatedJobs {
			job := &spec.Template.Spec.ReplicatedJobs[i].Template
			meta(&job.ObjectMeta)
			meta(&job.Spec.Template.ObjectMeta)
			stripSpecs(&job.Spec.Template.Spec)
		}
	})
	stripAll(d.ServingRuntimes, meta, func(spec *servingRuntimeSpec) {
		spec.Annotations = annotations(spec.Annotations)
		stripSpecs(&spec.PodSpec)
		if spec.WorkerSpec != nil {
			stripSpecs(&spec.WorkerSpec.PodSpec)
		}
	})
	stripAll(d.LLMConfigs, meta, func(spec *llmSpec) {
		for _, part := range spec.parts() {
			part.Annotations = annotations(part.Annotations)
			stripSpecs(part.Template, part.Worker)
		}
	})
}

func stripAll[Spec any](list []definition[Spec], meta func(*metav1.ObjectMeta), spec func(*Spec)) {
	for i := range list {
		meta(&list[i].ObjectMeta)
		spec(&list[i].Spec)
	}
}

func stripSpecs(specs ...*corev1.PodSpec) {
	for _, spec := range specs {
		if spec != nil {
			podinfo.StripSpec(spec)
		}
	}
}

// unread says of a definition that it was not found.
const unread = "cannot be read from the files or the cluster"
