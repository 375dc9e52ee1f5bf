package workload

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const llmConfigKind = "LLMInferenceServiceConfig"

const maxBaseRefs = 64

// llmSpec is that of an LLMInferenceService, or of a config that one builds on.
type llmSpec struct {
	LLMPart `json:",inline"`
	Prefill *LLMPart `json:"prefill,omitempty"`
	Router  struct {
		Scheduler *LLMPart `json:"scheduler,omitempty"`
	} `json:"router,omitzero"`
	BaseRefs []reference `json:"baseRefs,omitempty"`
}

// LLMPart is the pods of an LLMInferenceService that decode, prefill or route. A strategic merge sees only exported embedded types.
type LLMPart struct {
	Replicas *int32 `json:"replicas,omitempty"`
	Scaling  struct {
		MinReplicas *int32 `json:"minReplicas,omitempty"`
		MaxReplicas int32  `json:"maxReplicas,omitempty"`
	} `json:"scaling,omitzero"`
	Parallelism struct {
		Pipeline  *int32 `json:"pipeline,omitempty"`
		Data      *int32 `json:"data,omitempty"`
		DataLocal *int32 `json:"dataLocal,omitempty"`
	} `json:"parallelism,omitzero"`
	Labels      map[string]string `json:"labels,omitempty"`
	Annotations map[string]string `json:"annotations,omitempty"`
	Template    *corev1.PodSpec   `json:"template,omitempty"`
	Worker      *corev1.PodSpec   `json:"worker,omitempty"`
}

func (spec *llmSpec) parts() []*LLMPart {
	return slices.DeleteFunc([]*LLMPart{&spec.LLMPart, spec.Prefill, spec.Router.Scheduler}, func(part *LLMPart) bool { return part == nil })
}

func readLLMInferenceService(s *source) {
	var object struct {
		Spec llmSpec `json:"spec"`
	}
	if !s.decode(&object, inResources) {
		return
	}
	spec := s.withLLMConfigs(&object.Spec)
	if s.err != nil {
		return
	}
	s.addLLMPart(&spec.LLMPart, "spec", "", "workload")
	if spec.Prefill != nil {
		s.addLLMPart(spec.Prefill, "spec.prefill", "-prefill", "workload")
	}
	if router := spec.Router.Scheduler; router != nil {
		s.addLLMPart(router, "spec.router.scheduler", "", "router-scheduler")
	}
	s.note("the presets of KServe's runtime may add resources, a storage initializer and a routing sidecar, which are not counted")
}

// withLLMConfigs lays each config over the one before, and the service over them all.
func (s *source) withLLMConfigs(own *llmSpec) *llmSpec {
	if len(own.BaseRefs) > maxBaseRefs {
		s.fail("it has %d baseRefs, and at most %d are read", len(own.BaseRefs), maxBaseRefs)
		return nil
	}
	var layers []*llmSpec
	for _, ref := range own.BaseRefs {
		configs := s.Definitions.LLMConfigs
		// A config that the service's namespace lacks comes from KServe's, whose name varies.
		elsewhere := slices.IndexFunc(configs, func(d definition[llmSpec]) bool { return d.Name == ref.Name })
		if elsewhere < 0 {
			s.block("%s %.253s %s, so its pods are not known; give it with -f", llmConfigKind, ref.Name, unread)
			continue
		}
		layers = append(layers, &cmp.Or(lookUp(configs, s.Namespace, ref.Name), &configs[elsewhere]).Spec)
	}
	spec := &llmSpec{}
	for _, layer := range append(layers, own) {
		merged, err := merge(spec, layer)
		if err != nil {
			s.fail("it cannot be merged with its baseRefs: %w", err)
			return nil
		}
		spec = merged
	}
	return spec
}

// addLLMPart names the templates as KServe's component label does.
func (s *source) addLLMPart(part *LLMPart, path, suffix, role string) {
	replicas, elastic := s.count(path+".replicas", part.Replicas, 1), part.Scaling.MaxReplicas > 0
	if elastic {
		replicas = s.servingReplicas(path+".scaling", part.Scaling.MinReplicas, part.Scaling.MaxReplicas)
	}
	add := func(component, field string, spec *corev1.PodSpec, replicas int) {
		pod := podOf(&corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: part.Labels, Annotations: part.Annotations}, Spec: *cmp.Or(spec, &corev1.PodSpec{})})
		if len(pod.Spec.Containers) == 0 {
			pod.Spec.Containers = []corev1.Container{{Name: "main"}}
		}
		labels := map[string]string{"app.kubernetes.io/name": s.Name, "app.kubernetes.io/component": "llminferenceservice-" + component + suffix}
		s.add(Template{Name: component + suffix, Path: path + field, Replicas: replicas, Pod: pod, Elastic: elastic, Estimated: true}, labels)
	}
	if part.Worker == nil {
		add(role, ".template", part.Template, replicas)
		return
	}
	s.Whole = true
	add(role+"-leader", ".template", cmp.Or(part.Template, part.Worker), replicas)
	add(role+"-worker", ".worker", part.Worker, replicas*(s.llmGroupSize(part, path+".parallelism")-1))
}

// llmGroupSize is the number of pods that serve one replica.
func (s *source) llmGroupSize(part *LLMPart, path string) int {
	data, local := s.count(path+".data", part.Parallelism.Data, 0), s.count(path+".dataLocal", part.Parallelism.DataLocal, 0)
	if data+local > 0 {
		return max(data/max(local, 1), 1)
	}
	return max(s.count(path+".pipeline", part.Parallelism.Pipeline, 1), 1)
}
