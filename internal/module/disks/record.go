package disks

import (
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/nearside-operator/nearside/api/discoblocks/v1"
)

// The annotations that say whose a claim is.
const (
	// ModeAnnotation has the availabilityMode in which the claim was given out.
	ModeAnnotation = "nearside.dev/disk-mode"
	// WorkloadAnnotation lists the workloads that use it, each as Kind/name.
	WorkloadAnnotation = "nearside.dev/disk-workload"
	PodAnnotation      = "nearside.dev/disk-pod"
	OrdinalAnnotation  = "nearside.dev/disk-ordinal"
	NodeAnnotation     = "nearside.dev/disk-node"
	// UnstartedAnnotation is on a new claim until a pod is seen to start with it.
	UnstartedAnnotation = "nearside.dev/disk-unstarted"
)

const (
	// replaced is the mode of a claim that another has superseded. No pod gets it again.
	replaced v1.AvailabilityMode = "Replaced"
	// maxWorkloads bounds the list on a claim that each run of a CronJob shares.
	maxWorkloads = 16
)

func modeOf(claim *corev1.PersistentVolumeClaim) v1.AvailabilityMode {
	return v1.AvailabilityMode(claim.Annotations[ModeAnnotation])
}

// WorkloadsOf lists the workloads that a claim names.
func WorkloadsOf(claim *corev1.PersistentVolumeClaim) []string {
	return strings.FieldsFunc(claim.Annotations[WorkloadAnnotation], func(r rune) bool { return r == ',' || r == ' ' })
}

// WorkloadOf names a pod's controller, or the Deployment behind it, or else the pod.
func WorkloadOf(pod *corev1.Pod) string {
	owner := metav1.GetControllerOfNoCopy(pod)
	if owner == nil {
		return "Pod/" + pod.Name
	}
	deployment, hashed := strings.CutSuffix(owner.Name, "-"+pod.Labels[appsv1.DefaultDeploymentUniqueLabelKey])
	if hashed && owner.Kind == "ReplicaSet" {
		return "Deployment/" + deployment
	}
	return owner.Kind + "/" + owner.Name
}

// Given reports whether config gave a pod this first claim, which a pod may also name by itself.
func Given(pod *corev1.Pod, config *v1.DiskConfig, first string) bool {
	if named, annotated := pod.Annotations[FamilyPrefix+config.Name]; annotated {
		return named == first && Mounts(pod, first)
	}
	return len(configHashes(pod, config)) > 0 && Mounts(pod, first)
}

// configHashes returns the hashed UID of each DiskConfig of this name that has admitted the pod.
func configHashes(pod *corev1.Pod, config *v1.DiskConfig) (hashes []string) {
	for key, name := range pod.Labels {
		if hash, ours := strings.CutPrefix(key, ConfigLabel+"/"); ours && name == config.Name {
			hashes = append(hashes, hash)
		}
	}
	return hashes
}

// Record notes on a claim whose it is, from the pods that have its family's first claim.
// It overwrites nothing, so a person can give the claim to another workload.
func Record(claim *corev1.PersistentVolumeClaim, config *v1.DiskConfig, pods []corev1.Pod) {
	first, workloads := FamilyOf(claim), WorkloadsOf(claim)
	if config.Spec.AvailabilityMode == v1.ReadWriteSame && first == sharedName(config) {
		noteOnce(claim, ModeAnnotation, string(v1.ReadWriteSame))
	}
	named := len(workloads) > 0
	for i := range pods {
		pod := &pods[i]
		if Started(pod) {
			delete(claim.Annotations, UnstartedAnnotation)
		}
		if !Given(pod, config, first) {
			continue
		}
		noteOnce(claim, ModeAnnotation, string(modeGiven(pod, config, first)))
		notePlace(claim, pod)
		open := !named || modeOf(claim) == v1.ReadWriteSame
		if workload := WorkloadOf(pod); open && len(workloads) < maxWorkloads && !slices.Contains(workloads, workload) {
			workloads = append(workloads, workload)
			slices.Sort(workloads)
			metav1.SetMetaDataAnnotation(&claim.ObjectMeta, WorkloadAnnotation, strings.Join(workloads, ","))
		}
	}
}

func notePlace(claim *corev1.PersistentVolumeClaim, pod *corev1.Pod) {
	switch modeOf(claim) {
	case v1.ReadWriteOnce:
		noteOnce(claim, PodAnnotation, pod.Name)
	case v1.ReadWriteOrdinal:
		noteOnce(claim, PodAnnotation, pod.Name)
		noteOnce(claim, OrdinalAnnotation, pod.Name[strings.LastIndex(pod.Name, "-")+1:])
	case v1.ReadWriteDaemon:
		noteOnce(claim, NodeAnnotation, DaemonNode(pod))
	}
}

func noteOnce(claim *corev1.PersistentVolumeClaim, key, value string) {
	if claim.Annotations[key] == "" && value != "" {
		metav1.SetMetaDataAnnotation(&claim.ObjectMeta, key, value)
	}
}

// modeGiven tells the mode from the claim's name, since a stored DiskConfig's may have been edited.
func modeGiven(pod *corev1.Pod, config *v1.DiskConfig, first string) v1.AvailabilityMode {
	namesShared := func(hash string) bool { return first == claimName(config, hash) }
	switch {
	case first == daemonName(config, pod), first == NodeFamily(config, pod):
		return v1.ReadWriteDaemon
	case first == ordinalName(config, pod):
		return v1.ReadWriteOrdinal
	case slices.ContainsFunc(configHashes(pod, config), namesShared),
		config.Spec.AvailabilityMode == v1.ReadWriteSame && hasShortHash(first):
		return v1.ReadWriteSame
	}
	return v1.ReadWriteOnce
}

// Started reports whether any of a pod's containers has run, so that its disks may hold data.
func Started(pod *corev1.Pod) bool {
	if pod.Status.Phase == corev1.PodRunning || pod.Status.Phase == corev1.PodSucceeded {
		return true
	}
	return slices.ContainsFunc(pod.Status.InitContainerStatuses, HasRun) || slices.ContainsFunc(pod.Status.ContainerStatuses, HasRun)
}

// HasRun reports whether a container was started. The kubelet also calls one terminated that never was.
func HasRun(status corev1.ContainerStatus) bool {
	ran := func(state corev1.ContainerState) bool {
		return state.Running != nil || (state.Terminated != nil && !state.Terminated.StartedAt.IsZero())
	}
	return ran(status.State) || ran(status.LastTerminationState)
}

// Unstarted reports whether no pod was seen to start with a claim.
func Unstarted(claim *corev1.PersistentVolumeClaim) bool {
	return metav1.HasAnnotation(claim.ObjectMeta, UnstartedAnnotation)
}
