package workload

import (
	"cmp"
	"fmt"
	"math"
	"regexp"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
)

type rayClusterSpec struct {
	Suspend           *bool `json:"suspend"`
	Autoscaling       bool  `json:"enableInTreeAutoscaling"`
	AutoscalerOptions struct {
		Resources *corev1.ResourceRequirements `json:"resources"`
	} `json:"autoscalerOptions"`
	Head struct {
		Template corev1.PodTemplateSpec `json:"template"`
	} `json:"headGroupSpec"`
	Workers []rayWorkers `json:"workerGroupSpecs"`
}

type rayWorkers struct {
	Name        string                 `json:"groupName"`
	Suspend     bool                   `json:"suspend"`
	Replicas    int32                  `json:"replicas"`
	MinReplicas int32                  `json:"minReplicas"`
	MaxReplicas *int32                 `json:"maxReplicas"`
	NumOfHosts  *int32                 `json:"numOfHosts"`
	Template    corev1.PodTemplateSpec `json:"template"`
}

func readRayCluster(s *source) {
	var object struct {
		Spec rayClusterSpec `json:"spec"`
	}
	if s.decode(&object, inTemplates) {
		s.addRayCluster("spec", &object.Spec, func(cluster string) bool { return cluster == s.Name })
	}
}

// rayClusterSuffix is what KubeRay adds to the name of a RayJob or a RayService to name its cluster.
var rayClusterSuffix = regexp.MustCompile(`^-(raycluster-)?[a-z0-9]{5}$`)

func (s *source) madeRayCluster(cluster string) bool {
	suffix, found := strings.CutPrefix(cluster, s.Name)
	return found && rayClusterSuffix.MatchString(suffix)
}

func readRayService(s *source) {
	var object struct {
		Spec struct {
			Suspend *bool          `json:"suspend"`
			Cluster rayClusterSpec `json:"rayClusterConfig"`
		} `json:"spec"`
	}
	if s.decode(&object, inTemplates) {
		s.suspended(object.Spec.Suspend)
		s.addRayCluster("spec.rayClusterConfig", &object.Spec.Cluster, s.madeRayCluster)
		s.note("an upgrade without downtime starts a second cluster beside the first, which is not counted")
	}
}

func readRayJob(s *source) {
	var object struct {
		Spec struct {
			Suspend        *bool                   `json:"suspend"`
			Cluster        *rayClusterSpec         `json:"rayClusterSpec"`
			SubmissionMode string                  `json:"submissionMode"`
			Submitter      *corev1.PodTemplateSpec `json:"submitterPodTemplate"`
		} `json:"spec"`
	}
	if !s.decode(&object, inTemplates) {
		return
	}
	spec := &object.Spec
	s.suspended(spec.Suspend)
	submitter := corev1.Container{
		Name: "ray-job-submitter", Resources: corev1.ResourceRequirements{Limits: cpuAndMemory("1", "1Gi"), Requests: cpuAndMemory("500m", "200Mi")},
	}
	if spec.Cluster == nil {
		s.note("it has no rayClusterSpec, so it runs on a Ray cluster whose pods are not counted")
	} else {
		if head := &spec.Cluster.Head.Template.Spec; spec.SubmissionMode == "SidecarMode" {
			head.Containers = append(head.Containers, submitter)
		}
		s.addRayCluster("spec.rayClusterSpec", spec.Cluster, s.madeRayCluster)
	}
	if cmp.Or(spec.SubmissionMode, "K8sJobMode") == "K8sJobMode" {
		template := cmp.Or(spec.Submitter, &corev1.PodTemplateSpec{Spec: corev1.PodSpec{Containers: []corev1.Container{submitter}}})
		s.add(Template{Name: "submitter", Path: "spec.submitterPodTemplate", Replicas: 1, Pod: podOf(template), RunsOnce: true, owns: ownedBy("Job", s.Name)}, nil)
	}
}

func (s *source) addRayCluster(path string, spec *rayClusterSpec, isCluster func(name string) bool) {
	s.suspended(spec.Suspend)
	add := func(t Template, nodeType string) {
		labels := map[string]string{"ray.io/node-type": nodeType}
		if nodeType == "worker" {
			labels["ray.io/group"] = t.Name
		}
		t.owns = func(pod *corev1.Pod) bool {
			return hasLabels(pod.Labels, labels) && isCluster(pod.Labels["ray.io/cluster"])
		}
		s.add(t, overlay(labels, map[string]string{"ray.io/cluster": s.Name}))
	}
	head := podOf(&spec.Head.Template)
	if spec.Autoscaling && len(head.Spec.Containers) > 0 {
		stock := corev1.ResourceRequirements{Limits: cpuAndMemory("500m", "512Mi"), Requests: cpuAndMemory("500m", "512Mi")}
		head.Spec.Containers = append(head.Spec.Containers, corev1.Container{Name: "autoscaler", Resources: ptr.Deref(spec.AutoscalerOptions.Resources, stock)})
	}
	add(Template{Name: "head", Path: path + ".headGroupSpec.template", Replicas: 1, Pod: head}, "head")
	for i := range spec.Workers {
		group, path := &spec.Workers[i], fmt.Sprintf("%s.workerGroupSpecs[%d]", path, i)
		replicas := group.replicas()
		pods := s.count(path+".replicas", &replicas, 0) * s.count(path+".numOfHosts", group.NumOfHosts, 1)
		if spec.Autoscaling && !group.Suspend && ptr.Deref(group.MaxReplicas, math.MaxInt32) > replicas {
			s.note("Ray's autoscaler may add workers to the %d of group %.70s that are counted", pods, group.Name)
		}
		add(Template{Name: group.Name, Path: path + ".template", Replicas: pods, Pod: podOf(&group.Template), Elastic: spec.Autoscaling}, "worker")
	}
}

func (w *rayWorkers) replicas() int32 {
	switch {
	case w.Suspend:
		return 0
	case w.Replicas < w.MinReplicas:
		return w.MinReplicas
	}
	return min(w.Replicas, ptr.Deref(w.MaxReplicas, math.MaxInt32))
}
