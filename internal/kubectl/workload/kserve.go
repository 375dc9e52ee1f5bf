package workload

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/utils/ptr"
)

const (
	servingContainer, servingWorker = "kserve-container", "worker-container"
	executorAnnotation              = "multinode/executor-backend"
	servingAdds                     = "KServe may add a storage initializer and, under Knative, a queue proxy, whose resources it takes from its own settings"
)

// servingPod is a pod as KServe's kinds give it, with the fields of its spec in line.
type servingPod struct {
	corev1.PodSpec
	Labels      map[string]string `json:"labels,omitempty"`
	Annotations map[string]string `json:"annotations,omitempty"`
	WorkerSpec  *servingWorkers   `json:"workerSpec,omitempty"`
}

type servingWorkers struct {
	corev1.PodSpec
	Pipeline *int32 `json:"pipelineParallelSize,omitempty"`
	Tensor   *int32 `json:"tensorParallelSize,omitempty"`
}

type servingRuntimeSpec struct {
	servingPod
	Disabled   bool `json:"disabled,omitempty"`
	MultiModel bool `json:"multiModel,omitempty"`
	Formats    []struct {
		Name       string `json:"name"`
		AutoSelect bool   `json:"autoSelect,omitempty"`
		Priority   int32  `json:"priority,omitempty"`
	} `json:"supportedModelFormats,omitempty"`
}

// component is a predictor, a transformer or an explainer.
type component struct {
	servingPod
	MinReplicas *int32 `json:"minReplicas"`
	MaxReplicas int32  `json:"maxReplicas"`
	Model       *model `json:"model"`
}

type model struct {
	corev1.Container
	Runtime string `json:"runtime"`
	Format  struct {
		Name string `json:"name"`
	} `json:"modelFormat"`
}

// frameworks are the older fields that stand for a model of their own name's format.
var frameworks = []string{"sklearn", "xgboost", "tensorflow", "pytorch", "triton", "onnx", "huggingface", "pmml", "lightgbm", "paddle", "art"}

func readInferenceService(s *source) {
	var object struct {
		metav1.ObjectMeta `json:"metadata"`
		Spec              struct {
			Predictor   *component `json:"predictor"`
			Transformer *component `json:"transformer"`
			Explainer   *component `json:"explainer"`
		} `json:"spec"`
	}
	if !s.decode(&object, inResources) {
		return
	}
	if object.Spec.Predictor == nil {
		s.fail("spec.predictor is missing; check its spelling and indentation")
	}
	for i, c := range []*component{object.Spec.Predictor, object.Spec.Transformer, object.Spec.Explainer} {
		if c != nil {
			c.Labels, c.Annotations = overlay(object.Labels, c.Labels), overlay(object.Annotations, c.Annotations)
			s.addComponent([]string{"predictor", "transformer", "explainer"}[i], c)
		}
	}
	s.note(servingAdds)
}

func (s *source) addComponent(name string, c *component) {
	path := "spec." + name
	executor := s.completeComponent(name, c)
	replicas := s.servingReplicas(path, c.MinReplicas, c.MaxReplicas)
	labels := map[string]string{kserveGroup + "/inferenceservice": s.Name, "component": name}
	add := func(name, path string, spec *corev1.PodSpec, replicas int) {
		pod := podOf(&corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: c.Labels, Annotations: c.Annotations}, Spec: *spec})
		works := name == "worker"
		owns := func(pod *corev1.Pod) bool {
			return hasLabels(pod.Labels, labels) && works == slices.ContainsFunc(pod.Spec.Containers, func(c corev1.Container) bool { return c.Name == servingWorker })
		}
		s.add(Template{Name: name, Path: path, Replicas: replicas, Pod: pod, Elastic: true, Estimated: true, owns: owns}, labels)
	}
	if c.WorkerSpec == nil || len(c.Containers) == 0 {
		add(name, path, &c.PodSpec, replicas)
		return
	}
	nodes := s.shareGPUs(path+".workerSpec", c, executor)
	add(name, path, &c.PodSpec, replicas)
	add("worker", path+".workerSpec", &c.WorkerSpec.PodSpec, replicas*(nodes-1))
}

// servingReplicas counts one pod for a service that scales to zero, as it needs that to answer.
func (s *source) servingReplicas(path string, least *int32, most int32) int {
	replicas := max(s.count(path+".minReplicas", least, 1), 1)
	if int(most) > replicas {
		s.note("%s may scale to %d replicas, and %d are counted", path, most, replicas)
	}
	return replicas
}

// completeComponent turns its model into a container, and lays it over its runtime. It returns the runtime's executor.
func (s *source) completeComponent(name string, c *component) (executor string) {
	for _, framework := range frameworks {
		if value, found, _ := unstructured.NestedFieldNoCopy(s.object.Object, "spec", name, framework); found && c.Model == nil {
			c.Model = &model{}
			s.keep(decodeValue(s.Where+", spec."+name+"."+framework, value, c.Model, inResources))
			c.Model.Format.Name = framework
		}
	}
	if c.WorkerSpec != nil {
		c.WorkerSpec.Containers = append(c.WorkerSpec.Containers, corev1.Container{})[:1]
		c.WorkerSpec.Containers[0].Name = servingWorker
	}
	if c.Model == nil {
		s.completeCustomContainer(c)
		return ""
	}
	c.Model.Name = servingContainer
	c.Containers = append([]corev1.Container{c.Model.Container}, c.Containers...)
	runtime := s.servingRuntime(c)
	if runtime == nil {
		s.note("the serving runtime of spec.%s %s, so only the service's own fields are counted; "+
			"the runtime may add requests, limits, containers and a node selector", name, unread)
		return ""
	}
	s.note("spec.%s is counted with serving runtime %s", name, runtime.Name)
	s.layOver(&runtime.Spec.servingPod, &c.servingPod)
	return runtime.Annotations[executorAnnotation]
}

func (s *source) layOver(runtime, own *servingPod) {
	spec, err := merge(&runtime.PodSpec, own.PodSpec)
	if err == nil && own.WorkerSpec != nil && runtime.WorkerSpec != nil {
		var workers *corev1.PodSpec
		workers, err = merge(&runtime.WorkerSpec.PodSpec, own.WorkerSpec.PodSpec)
		own.WorkerSpec = &servingWorkers{
			ptr.Deref(workers, corev1.PodSpec{}), cmp.Or(own.WorkerSpec.Pipeline, runtime.WorkerSpec.Pipeline), cmp.Or(own.WorkerSpec.Tensor, runtime.WorkerSpec.Tensor),
		}
	}
	if err != nil {
		s.fail("it cannot be merged with its serving runtime: %w", err)
		return
	}
	own.PodSpec, own.Labels, own.Annotations = *spec, overlay(runtime.Labels, own.Labels), overlay(runtime.Annotations, own.Annotations)
}

// completeCustomContainer fills in the defaults of KServe's stock settings, where the API server would accept them.
func (s *source) completeCustomContainer(c *component) {
	if len(c.Containers) == 0 {
		return
	}
	first := &c.Containers[0]
	first.Name = cmp.Or(first.Name, servingContainer)
	stock, own := cpuAndMemory("1", "2Gi"), first.Resources
	completed := corev1.ResourceRequirements{Limits: overlay(stock, own.Limits), Requests: overlay(stock, own.Requests), Claims: own.Claims}
	if len(completed.Limits)+len(completed.Requests) > len(own.Limits)+len(own.Requests) && validateResources(&completed) == nil {
		first.Resources = completed
		s.note("container %s gets 1 CPU and 2Gi of memory for each request and limit that it leaves out, as with KServe's stock settings", first.Name)
	}
}

// servingRuntime picks as KServe does: by name, or else by format and priority, with the namespace's own first.
func (s *source) servingRuntime(c *component) *definition[servingRuntimeSpec] {
	runtimes := s.Definitions.ServingRuntimes
	if name := c.Model.Runtime; name != "" {
		return cmp.Or(lookUp(runtimes, s.Namespace, name), lookUp(runtimes, "", name))
	}
	for _, namespace := range []string{s.Namespace, ""} {
		var best *definition[servingRuntimeSpec]
		var highest int32
		for i := range runtimes {
			spec := &runtimes[i].Spec
			if runtimes[i].Namespace != namespace || spec.Disabled || spec.MultiModel || (spec.WorkerSpec == nil) != (c.WorkerSpec == nil) {
				continue
			}
			for _, format := range spec.Formats {
				if format.AutoSelect && format.Name == c.Model.Format.Name && (best == nil || format.Priority > highest) {
					best, highest = &runtimes[i], format.Priority
				}
			}
		}
		if best != nil {
			return best
		}
	}
	return nil
}

// shareGPUs gives the head and the workers of a model that spans nodes their GPUs, and returns the number of its pods.
func (s *source) shareGPUs(path string, c *component, executor string) int {
	head, worker := &c.Containers[0], &c.WorkerSpec.Containers[0]
	pipeline := max(s.count(path+".pipelineParallelSize", c.WorkerSpec.Pipeline, 1), 1)
	tensor := max(s.count(path+".tensorParallelSize", c.WorkerSpec.Tensor, 1), 1)
	headGPU, ofHead := gpusOf(head)
	workerGPU, ofWorker := gpusOf(worker)
	nodes, all := pipeline, pipeline*tensor
	switch {
	case executor == "mp":
		ofHead, ofWorker = tensor, tensor
	case ofWorker == 0:
		ofHead, ofWorker = max(ofHead, 1), 1
		nodes = max(all-ofHead, 0) + 1
	case max(ofHead, ofWorker) >= all:
		nodes, ofHead = 1, all
	default:
		nodes = (all + ofWorker - 1) / ofWorker
		ofHead = cmp.Or(ofHead, all-ofWorker*(nodes-1))
	}
	setAmount(head, cmp.Or(headGPU, workerGPU, "nvidia.com/gpu"), ofHead)
	setAmount(worker, cmp.Or(workerGPU, headGPU, "nvidia.com/gpu"), ofWorker)
	return min(nodes, MaxPods+1)
}

func gpusOf(c *corev1.Container) (found corev1.ResourceName, count int) {
	for name, amount := range c.Resources.Limits {
		isGPU := strings.HasSuffix(string(name), "/gpu") || name == "habana.ai/gaudi"
		if isGPU && validateAmount(name, amount) == nil && (found == "" || name < found) {
			found, count = name, int(amount.Value())
		}
	}
	return found, count
}
