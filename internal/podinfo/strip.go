package podinfo

import (
	"strconv"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/nearside-operator/nearside/internal/text/limits"
)

// Strip drops what can hold secrets, and most of what does not bear on where pods go. It leaves the metadata alone.
// It names what stays, so that a field which Kubernetes adds later is left out.
func Strip(pod *corev1.Pod) {
	StripSpec(&pod.Spec)
	status := &pod.Status
	*status = corev1.PodStatus{
		Phase: status.Phase, Reason: status.Reason, Message: status.Message, Conditions: status.Conditions,
		QOSClass: status.QOSClass, StartTime: status.StartTime, NominatedNodeName: status.NominatedNodeName,
		Resources: status.Resources, AllocatedResources: status.AllocatedResources, ExtendedResourceClaimStatus: status.ExtendedResourceClaimStatus,
		ResourceClaimStatuses: status.ResourceClaimStatuses,
		InitContainerStatuses: stripStatuses(status.InitContainerStatuses),
		ContainerStatuses:     stripStatuses(status.ContainerStatuses),
	}
}

// StripSpec is [Strip] for a template.
func StripSpec(spec *corev1.PodSpec) {
	if spec.Resources != nil {
		capAmounts(spec.Resources)
	}
	*spec = corev1.PodSpec{
		InitContainers: stripContainers(spec.InitContainers), Containers: stripContainers(spec.Containers),
		Resources: spec.Resources, Overhead: spec.Overhead, ResourceClaims: spec.ResourceClaims, Volumes: claimsOnly(spec.Volumes),
		NodeName: spec.NodeName, NodeSelector: spec.NodeSelector, Affinity: spec.Affinity, Tolerations: spec.Tolerations,
		TopologySpreadConstraints: spec.TopologySpreadConstraints, HostNetwork: spec.HostNetwork,
		SchedulerName: spec.SchedulerName, SchedulingGroup: spec.SchedulingGroup, SchedulingGates: spec.SchedulingGates, ReadinessGates: spec.ReadinessGates,
		Priority: spec.Priority, PriorityClassName: spec.PriorityClassName, PreemptionPolicy: spec.PreemptionPolicy, RuntimeClassName: spec.RuntimeClassName,
		ServiceAccountName: spec.ServiceAccountName, ActiveDeadlineSeconds: spec.ActiveDeadlineSeconds,
	}
}

func stripContainers(containers []corev1.Container) []corev1.Container {
	for i := range containers {
		c := &containers[i]
		capAmounts(&c.Resources)
		*c = corev1.Container{Name: c.Name, Image: c.Image, Resources: c.Resources, Ports: c.Ports, RestartPolicy: c.RestartPolicy}
	}
	return containers
}

func capAmounts(resources *corev1.ResourceRequirements) {
	CapAmounts(resources.Requests)
	CapAmounts(resources.Limits)
}

// CapAmounts lowers what the API server stores but a file may not hold, such as 1e9999,
// so that one tenant's object cannot get a whole snapshot refused. No node has either amount.
func CapAmounts[Name ~string](amounts map[Name]resource.Quantity) {
	for name, amount := range amounts {
		if limits.CheckAmount(amount.String()) != nil {
			amounts[name] = resource.MustParse("1e" + strconv.Itoa(limits.MaxExponent))
		}
	}
}

// stripStatuses drops messages, which can quote a container's command or its output.
func stripStatuses(statuses []corev1.ContainerStatus) []corev1.ContainerStatus {
	for i := range statuses {
		s := &statuses[i]
		*s = corev1.ContainerStatus{
			Name: s.Name, Ready: s.Ready, RestartCount: s.RestartCount, State: s.State,
			Resources: s.Resources, AllocatedResources: s.AllocatedResources,
		}
		if s.State.Waiting != nil {
			s.State.Waiting.Message = ""
		}
		if s.State.Terminated != nil {
			s.State.Terminated.Message = ""
		}
	}
	return statuses
}

// claimsOnly keeps the volumes that can tie a pod to a node.
func claimsOnly(volumes []corev1.Volume) []corev1.Volume {
	var kept []corev1.Volume
	for _, volume := range volumes {
		switch {
		case volume.PersistentVolumeClaim != nil:
			kept = append(kept, volume)
		case volume.Ephemeral != nil:
			kept = append(kept, corev1.Volume{Name: volume.Name, VolumeSource: corev1.VolumeSource{Ephemeral: &corev1.EphemeralVolumeSource{}}})
		}
	}
	return kept
}
