package gangs

import (
	"cmp"
	"encoding/json"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/kubernetes/pkg/scheduler"
	"k8s.io/kubernetes/pkg/scheduler/framework"

	"github.com/nearside-operator/nearside/internal/numa"
	"github.com/nearside-operator/nearside/internal/placement/gang"
	"github.com/nearside-operator/nearside/internal/podinfo"
)

// applicant is a pending member, read once for a trial.
type applicant struct {
	pod     *corev1.Pod
	info    *framework.PodInfo
	profile framework.Framework
	// kind is equal for pods that fit the same nodes, so that one refusal stands for all of them.
	kind int
}

// newApplicants puts the pods that are hardest to place first, but a pod that has to be near others after those that do not.
func newApplicants(sched *scheduler.Scheduler, pods []*corev1.Pod) ([]*applicant, error) {
	applicants, kinds := make([]*applicant, len(pods)), map[string]int{}
	for i, original := range pods {
		// The scheduler would try a nominated node even outside the scope.
		pod := *original
		pod.Status.NominatedNodeName = ""
		info, err := framework.NewPodInfo(&pod)
		if err != nil {
			return nil, err
		}
		key, err := kindOf(info)
		if err != nil {
			return nil, err
		}
		kinds[key] = cmp.Or(kinds[key], len(kinds)+1)
		applicants[i] = &applicant{&pod, info, sched.Profiles[pod.Spec.SchedulerName], kinds[key]}
	}
	slices.SortStableFunc(applicants, func(a, b *applicant) int {
		return cmp.Or(slices.Compare(hardness(b.info), hardness(a.info)), cmp.Compare(a.kind, b.kind))
	})
	return applicants, nil
}

// hardness is part of a kind, so that the pods of one kind are next to each other in the order.
func hardness(info *framework.PodInfo) []int64 {
	requests := info.CalculateResource().Resource
	devices := int64(len(info.Pod.Spec.ResourceClaims))
	for name, amount := range requests.GetScalarResources() {
		if !numa.IsMemory(name) {
			devices += amount
		}
	}
	return []int64{-int64(min(len(info.RequiredAffinityTerms), 1)), devices, requests.GetMilliCPU(), requests.GetMemory()}
}

// kindOf describes what the filters read of a pod. It leaves out labels, which job controllers make unique.
func kindOf(info *framework.PodInfo) (string, error) {
	pod := info.Pod
	kind := struct {
		Shape, Task string
		Hardness    []int64
		Spec        corev1.PodSpec
		Containers  []corev1.Container
	}{Shape: numa.NewPod(pod).Signature(), Task: pod.Annotations[gang.TaskAnnotation], Hardness: hardness(info), Spec: corev1.PodSpec{
		SchedulerName: pod.Spec.SchedulerName, Priority: pod.Spec.Priority, Overhead: pod.Spec.Overhead, Resources: pod.Spec.Resources,
		NodeSelector: pod.Spec.NodeSelector, Affinity: pod.Spec.Affinity, Tolerations: pod.Spec.Tolerations,
		TopologySpreadConstraints: pod.Spec.TopologySpreadConstraints, ResourceClaims: pod.Spec.ResourceClaims,
	}}
	for c := range podinfo.Containers(&pod.Spec) {
		kind.Containers = append(kind.Containers, corev1.Container{Resources: c.Resources, Ports: c.Ports})
	}
	for _, volume := range pod.Spec.Volumes {
		if volume.PersistentVolumeClaim != nil || volume.Ephemeral != nil {
			kind.Spec.Volumes = append(kind.Spec.Volumes, volume)
		}
	}
	key, err := json.Marshal(&kind)
	return string(key), err
}

func (t *trial) ofKind(kind int) []*applicant {
	return slices.DeleteFunc(slices.Clone(t.applicants), func(a *applicant) bool { return a.kind != kind })
}

func podsOf(applicants []*applicant) []*corev1.Pod {
	pods := make([]*corev1.Pod, len(applicants))
	for i, a := range applicants {
		pods[i] = a.pod
	}
	return pods
}
