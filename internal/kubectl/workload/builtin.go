package workload

import (
	"cmp"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/nearside-operator/nearside/internal/podinfo"
)

func readPod(s *source) {
	var pod corev1.Pod
	if s.decode(&pod, everywhere) {
		same := func(other *corev1.Pod) bool { return other.Name == pod.Name }
		s.add(Template{Replicas: 1, Pod: podOf(&corev1.PodTemplateSpec{ObjectMeta: pod.ObjectMeta, Spec: pod.Spec}), owns: same}, nil)
	}
}

func readPodTemplate(s *source) {
	var object corev1.PodTemplate
	if s.decode(&object, everywhere) {
		s.add(Template{Replicas: 1, Pod: podOf(&object.Template)}, nil)
	}
}

func readReplicationController(s *source) {
	var object corev1.ReplicationController
	if s.decode(&object, everywhere) {
		s.add(s.replicated(cmp.Or(object.Spec.Template, &corev1.PodTemplateSpec{}), object.Spec.Replicas), nil)
	}
}

func readReplicaSet(s *source) {
	var object appsv1.ReplicaSet
	if s.decode(&object, everywhere) {
		s.add(s.replicated(&object.Spec.Template, object.Spec.Replicas), nil)
	}
}

// replicated is the template of a kind that has spec.replicas, and that owns its pods itself.
func (s *source) replicated(template *corev1.PodTemplateSpec, replicas *int32) Template {
	t := Template{Replicas: s.count("spec.replicas", replicas, 1), ReplicasField: "spec.replicas", Pod: podOf(template), owns: ownedBy(s.Kind, s.Name)}
	t.Elastic = replicas == nil // applying it leaves the cluster's number as it is
	least, scaled := s.scaled[objectKey{s.Kind, s.Namespace, s.Name}]
	if scaled && t.Replicas > 0 {
		t.Replicas, t.ReplicasField, t.Elastic = max(t.Replicas, s.count("its autoscaler's minReplicas", &least, 1)), "", true
		s.note("its HorizontalPodAutoscaler may ask for more than the %d pods that are counted", t.Replicas)
	}
	return t
}

func (s *source) indexAutoscaler() {
	var object struct {
		Spec struct {
			MinReplicas    *int32 `json:"minReplicas"`
			ScaleTargetRef struct {
				Kind string `json:"kind"`
				Name string `json:"name"`
			} `json:"scaleTargetRef"`
		} `json:"spec"`
	}
	if s.Kind == "HorizontalPodAutoscaler" && groupOf(s.object) == "autoscaling" && s.decode(&object, inResources) {
		target := object.Spec.ScaleTargetRef
		s.scaled[objectKey{target.Kind, s.Namespace, target.Name}] = ptr.Deref(object.Spec.MinReplicas, 1)
	}
}

func readDeployment(s *source) {
	var object appsv1.Deployment
	if !s.decode(&object, everywhere) {
		return
	}
	t, strategy := s.replicated(&object.Spec.Template, object.Spec.Replicas), object.Spec.Strategy
	t.owns = controlledBy("ReplicaSet", func(name string, pod *corev1.Pod) bool {
		return name == object.Name+"-"+pod.Labels[appsv1.DefaultDeploymentUniqueLabelKey]
	})
	if strategy.Type != appsv1.RecreateDeploymentStrategyType {
		rolling := ptr.Deref(strategy.RollingUpdate, appsv1.RollingUpdateDeployment{})
		t.rolling = newRollingUpdate("spec.strategy.rollingUpdate", rolling.MaxUnavailable, rolling.MaxSurge)
	}
	s.add(t, nil)
}

func readStatefulSet(s *source) {
	var object appsv1.StatefulSet
	if s.decode(&object, everywhere) {
		t := s.replicated(&object.Spec.Template, object.Spec.Replicas)
		t.InOrder = object.Spec.PodManagementPolicy != appsv1.ParallelPodManagement
		addClaims(t.Pod, object.Spec.VolumeClaimTemplates)
		s.add(t, nil)
	}
}

// addClaims stands for claims that are made for each pod, so that their volumes are not known yet.
func addClaims(pod *corev1.Pod, claims []corev1.PersistentVolumeClaim) {
	for _, claim := range claims {
		pod.Spec.Volumes = append(pod.Spec.Volumes, corev1.Volume{
			Name: claim.Name, VolumeSource: corev1.VolumeSource{Ephemeral: &corev1.EphemeralVolumeSource{}},
		})
	}
}

func readDaemonSet(s *source) {
	var object appsv1.DaemonSet
	if !s.decode(&object, everywhere) {
		return
	}
	pod := podOf(&object.Spec.Template)
	pod.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(&object, s.object.GroupVersionKind())}
	pod.Spec.Tolerations = slices.Concat(pod.Spec.Tolerations, podinfo.DaemonTolerations(pod.Spec.HostNetwork))
	s.add(Template{PerNode: true, Pod: pod, owns: ownedBy(s.Kind, s.Name)}, nil)
}

func readJob(s *source) {
	var object batchv1.Job
	if !s.decode(&object, everywhere) {
		return
	}
	s.suspended(object.Spec.Suspend)
	replicas := s.parallelism("spec", &object.Spec)
	switch done := object.Status.Succeeded; {
	case done <= 0 || s.Ended:
	case object.Spec.Completions == nil: // no pod of a work queue starts once one has succeeded
		replicas = min(replicas, int(max(object.Status.Active, 0)))
	default:
		replicas = min(replicas, int(max(*object.Spec.Completions-done, 0)))
	}
	labels := map[string]string{batchv1.JobNameLabel: s.Name, "job-name": s.Name}
	t := Template{Replicas: replicas, Pod: podOf(&object.Spec.Template), owns: ownedBy("Job", s.Name)}
	if replicas == int(ptr.Deref(object.Spec.Parallelism, 1)) {
		t.ReplicasField = "spec.parallelism"
	}
	s.add(t, labels)
}

// parallelism is the number of pods with which a Job starts.
func (s *source) parallelism(path string, job *batchv1.JobSpec) int {
	if job.Completions != nil && *job.Completions < ptr.Deref(job.Parallelism, 1) {
		return s.count(path+".completions", job.Completions, 1)
	}
	return s.count(path+".parallelism", job.Parallelism, 1)
}

func readCronJob(s *source) {
	var object batchv1.CronJob
	if !s.decode(&object, everywhere) {
		return
	}
	s.suspended(object.Spec.Suspend)
	job := &object.Spec.JobTemplate.Spec
	ofRun := controlledBy("Job", func(name string, _ *corev1.Pod) bool {
		minute, found := strings.CutPrefix(name, object.Name+"-")
		return found && len(minute) >= 8 && strings.Trim(minute, "0123456789") == ""
	})
	s.add(Template{Replicas: s.parallelism("spec.jobTemplate.spec", job), Pod: podOf(&job.Template), owns: ofRun}, nil)
}
