package workload

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nearside-operator/nearside/internal/podinfo"
)

// In a training runtime, ancestorLabel marks the job that trains. trainingNode names that job's container, and MPI's workers.
const ancestorLabel, trainingNode = "trainer.kubeflow.org/trainjob-ancestor-step", "node"

type trainingRuntimeSpec struct {
	MLPolicy struct {
		NumNodes *int32 `json:"numNodes,omitempty"`
		MPI      *struct {
			RunLauncherAsNode bool `json:"runLauncherAsNode,omitempty"`
		} `json:"mpi,omitempty"`
	} `json:"mlPolicy,omitzero"`
	Template jobSet `json:"template"`
}

type trainJobSpec struct {
	RuntimeRef reference `json:"runtimeRef"`
	Suspend    *bool     `json:"suspend"`
	Trainer    struct {
		NumNodes         *int32                      `json:"numNodes"`
		ResourcesPerNode corev1.ResourceRequirements `json:"resourcesPerNode"`
	} `json:"trainer"`

	// Trainer 2.0, 2.1 and later releases each have their own way to change the pods.
	PodSpecOverrides []struct {
		TargetJobs []reference `json:"targetJobs"`
		placementPatch
	} `json:"podSpecOverrides"`
	PodTemplateOverrides []struct {
		TargetJobs []reference `json:"targetJobs"`
		podPatch
	} `json:"podTemplateOverrides"`
	RuntimePatches []struct {
		TrainingRuntimeSpec struct {
			Template jobSet `json:"template"`
		} `json:"trainingRuntimeSpec"`
	} `json:"runtimePatches"`
}

// reference names another object.
type reference struct {
	Kind string `json:"kind"`
	Name string `json:"name"`
}

type podPatch struct {
	Metadata metav1.ObjectMeta `json:"metadata"`
	Spec     placementPatch    `json:"spec"`
}

// placementPatch has the fields of a pod that a TrainJob can change and that bear on its place.
type placementPatch struct {
	NodeSelector    map[string]string          `json:"nodeSelector,omitempty"`
	Affinity        *corev1.Affinity           `json:"affinity,omitempty"`
	Tolerations     []corev1.Toleration        `json:"tolerations,omitempty"`
	SchedulingGates []corev1.PodSchedulingGate `json:"schedulingGates,omitempty"`
	Volumes         []corev1.Volume            `json:"volumes,omitempty"`
}

func readTrainJob(s *source) {
	var object struct {
		Spec trainJobSpec `json:"spec"`
	}
	if !s.decode(&object, inResources) {
		return
	}
	spec := &object.Spec
	s.suspended(spec.Suspend)
	runtime := s.trainingRuntime(spec.RuntimeRef)
	set := &runtime.Template
	for _, patch := range spec.RuntimePatches {
		set.Annotations = overlay(set.Annotations, patch.TrainingRuntimeSpec.Template.Annotations)
	}
	for i := range set.Spec.ReplicatedJobs {
		job := &set.Spec.ReplicatedJobs[i]
		s.sizeTrainingJob(job, runtime, spec)
		for _, patch := range spec.patchesFor(job.Name) {
			patched, err := merge(&job.Template.Spec.Template, patch)
			if err != nil {
				s.fail("the patch of job %.70s: %w", job.Name, err)
				return
			}
			job.Template.Spec.Template = *patched
		}
	}
	s.addJobSet(set, func(i int) string { return "the runtime's job " + set.Spec.ReplicatedJobs[i].Name })
	for i := range s.Templates {
		t := &s.Templates[i]
		t.Path = "spec.trainer"
		if t.Name == trainingNode && runtime.MLPolicy.MPI == nil {
			t.ReplicasField = "spec.trainer.numNodes"
		}
	}
}

// trainingRuntime returns a copy of the runtime, or the least that any runtime has.
func (s *source) trainingRuntime(ref reference) *trainingRuntimeSpec {
	kind, namespace := cmp.Or(ref.Kind, "ClusterTrainingRuntime"), ""
	if kind == "TrainingRuntime" {
		namespace = s.Namespace
	}
	content := fmt.Appendf(nil, `{"template": {"spec": {"replicatedJobs": [{"name": %[1]q, "template": {"metadata": {"labels": {%[2]q: "trainer"}},
		"spec": {"template": {"spec": {"containers": [{"name": %[1]q}]}}}}}]}}}`, trainingNode, ancestorLabel)
	if known := lookUp(s.Definitions.TrainingRuntimes, namespace, ref.Name); known != nil {
		content, _ = json.Marshal(known.Spec) // it was decoded from JSON
	} else {
		s.note("%.60s %.253s %s, so only spec.trainer is counted; "+
			"the runtime may add resources, containers, initializers, a launcher and a scheduler name", kind, ref.Name, unread)
	}
	runtime := &trainingRuntimeSpec{}
	if err := json.Unmarshal(content, runtime); err != nil {
		s.fail("%.60s %.253s: %w", kind, ref.Name, err)
	}
	return runtime
}

// sizeTrainingJob gives one of the runtime's jobs the TrainJob's numbers. With MPI, the job that trains is the launcher.
func (s *source) sizeTrainingJob(job *replicatedJob, runtime *trainingRuntimeSpec, spec *trainJobSpec) {
	trains, mpi, nodes := job.Template.Labels[ancestorLabel] == "trainer", runtime.MLPolicy.MPI, spec.Trainer.NumNodes
	worker := mpi != nil && job.Name == trainingNode
	s.count("spec.trainer.numNodes", nodes, 1)
	pods := job.Template.Spec.Parallelism
	switch {
	case worker && nodes != nil && mpi.RunLauncherAsNode:
		pods = new(max(*nodes-1, 1))
	case nodes != nil && (worker || trains && mpi == nil):
		pods = nodes
	case trains:
		pods = runtime.MLPolicy.NumNodes
	}
	job.Replicas, job.Template.Spec.Parallelism, job.Template.Spec.Completions = nil, pods, nil
	c := podinfo.Container(&job.Template.Spec.Template.Spec, trainingNode)
	if c != nil && (trains || worker && mpi.RunLauncherAsNode) {
		own := &spec.Trainer.ResourcesPerNode
		c.Resources.Limits, c.Resources.Requests = overlay(c.Resources.Limits, own.Limits), overlay(c.Resources.Requests, own.Requests)
	}
}

func (spec *trainJobSpec) patchesFor(job string) []podPatch {
	var patches []podPatch
	named := func(target reference) bool { return target.Name == job }
	for _, override := range spec.PodSpecOverrides {
		if slices.ContainsFunc(override.TargetJobs, named) {
			patches = append(patches, podPatch{Spec: override.placementPatch})
		}
	}
	for _, override := range spec.PodTemplateOverrides {
		if slices.ContainsFunc(override.TargetJobs, named) {
			patches = append(patches, override.podPatch)
		}
	}
	for _, patch := range spec.RuntimePatches {
		for _, patched := range patch.TrainingRuntimeSpec.Template.Spec.ReplicatedJobs {
			if pod := &patched.Template.Spec.Template; patched.Name == job {
				patches = append(patches, podPatch{pod.ObjectMeta, placementPatch{
					pod.Spec.NodeSelector, pod.Spec.Affinity, pod.Spec.Tolerations, pod.Spec.SchedulingGates, pod.Spec.Volumes,
				}})
			}
		}
	}
	return patches
}
