package disks

import (
	"cmp"
	"context"
	"path"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	v1 "github.com/nearside-operator/nearside/api/discoblocks/v1"
	"github.com/nearside-operator/nearside/internal/module/disks"
	"github.com/nearside-operator/nearside/internal/module/disks/hotmount"
)

// The labels and annotations of a Job.
const (
	appLabel, appName = "app", "discoblocks"
	// workloadLabel has the UID of the pod that the Job serves.
	workloadLabel = "nearside.dev/disks-for"

	operationAnnotation = "discoblocks/operation"
	podAnnotation       = "discoblocks/pod"
	claimAnnotation     = "discoblocks/pvc"
	namespaceAnnotation = "nearside.dev/pod-namespace"
	holderAnnotation    = "nearside.dev/holder-uid"
	pathAnnotation      = "nearside.dev/mount-path"
	// bootAnnotation has a node's boot ID. It is copied to the holder when the Job has succeeded.
	bootAnnotation = "nearside.dev/mounted-in-boot"
)

const (
	mounterAccount   = "nearside-disks-mounter"
	jobPriorityClass = "system-node-critical"
	podsDir          = "/host-pods"
	// holderGraceSeconds lets an evicted holder wait for its pod. deleteHolder shortens it.
	holderGraceSeconds = 24 * 60 * 60
)

func (i *installation) stepContainer(operation string, step hotmount.Step) corev1.Container {
	return corev1.Container{
		Name: operation, Image: i.Image.Name, ImagePullPolicy: i.Image.PullPolicy, Command: step.Command(operation),
		TerminationMessagePolicy: corev1.TerminationMessageFallbackToLogsOnError,
		Resources: corev1.ResourceRequirements{
			Requests: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("1m"), corev1.ResourceMemory: resource.MustParse("32Mi")},
			Limits:   corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("500m"), corev1.ResourceMemory: resource.MustParse("128Mi")},
		},
	}
}

// holder returns a pod that mounts a claim on pod's node, with the ownership and SELinux label that pod would have
// given it. It meets the restricted Pod Security standard, unless those two settings do not.
func (i *installation) holder(pod *corev1.Pod, claim *corev1.PersistentVolumeClaim) *corev1.Pod {
	container := i.stepContainer(hotmount.Hold, hotmount.Step{})
	release := hotmount.ReleaseVolume(string(pod.UID))
	container.VolumeMounts = []corev1.VolumeMount{{Name: claim.Name, MountPath: "/disk"}, {Name: release, MountPath: hotmount.ReleasePath, ReadOnly: true}}
	container.SecurityContext = &corev1.SecurityContext{
		AllowPrivilegeEscalation: new(false), ReadOnlyRootFilesystem: new(true), Capabilities: &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
	}
	theirs := cmp.Or(pod.Spec.SecurityContext, &corev1.PodSecurityContext{})
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: pod.Namespace, Name: disks.HolderName(pod.UID, claim.Name), Labels: map[string]string{disks.HolderLabel: string(pod.UID)},
			OwnerReferences: []metav1.OwnerReference{{APIVersion: "v1", Kind: "Pod", Name: pod.Name, UID: pod.UID, Controller: new(true)}},
		},
		Spec: corev1.PodSpec{
			Containers: []corev1.Container{container},
			Volumes: []corev1.Volume{
				{Name: claim.Name, VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: claim.Name}}},
				{Name: release, VolumeSource: corev1.VolumeSource{DownwardAPI: &corev1.DownwardAPIVolumeSource{}}},
			},
			SecurityContext: &corev1.PodSecurityContext{
				RunAsNonRoot: new(true), SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
				FSGroup: theirs.FSGroup, FSGroupChangePolicy: theirs.FSGroupChangePolicy, SELinuxOptions: theirs.SELinuxOptions,
			},
			// The scheduler, unlike spec.nodeName, takes into account how many volumes the node can attach.
			Affinity: &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: &corev1.NodeSelector{
				NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchFields: []corev1.NodeSelectorRequirement{{
					Key: metav1.ObjectNameField, Operator: corev1.NodeSelectorOpIn, Values: []string{pod.Spec.NodeName},
				}}}},
			}}},
			Tolerations: pod.Spec.Tolerations, PriorityClassName: pod.Spec.PriorityClassName,
			ServiceAccountName: pod.Spec.ServiceAccountName, ImagePullSecrets: pod.Spec.ImagePullSecrets,
			AutomountServiceAccountToken: new(false), EnableServiceLinks: new(false), TerminationGracePeriodSeconds: new(int64(holderGraceSeconds)),
		},
	}
}

func (i *installation) mountJob(pod, holder *corev1.Pod, config *v1.DiskConfig, claim *corev1.PersistentVolumeClaim, boot string) *batchv1.Job {
	at := disks.MountPath(config, disks.IndexOf(claim))
	step := hotmount.Step{Holder: string(holder.UID), Volume: claim.Spec.VolumeName, Anchor: disks.AnchorName(config), Name: path.Base(at)}
	job := i.job(hotmount.Mount, pod, step)
	job.Name, job.Spec.ActiveDeadlineSeconds = "disks-mount-"+string(holder.UID), new(int64(600))
	job.Annotations[claimAnnotation], job.Annotations[pathAnnotation] = claim.Name, at
	job.Annotations[holderAnnotation], job.Annotations[bootAnnotation] = string(holder.UID), boot
	return job
}

// unmountJob has a generated name, so that one that has failed can be replaced before it is deleted.
func (i *installation) unmountJob(pod *corev1.Pod) *batchv1.Job {
	job := i.job(hotmount.Unmount, pod, hotmount.Step{})
	job.GenerateName, job.Spec.Suspend = "disks-unmount-", new(true)
	return job
}

// job returns a Job that runs a step as root on pod's node. Mounts reach the host only from a privileged container.
func (i *installation) job(operation string, pod *corev1.Pod, step hotmount.Step) *batchv1.Job {
	step.PodsDir, step.Pod = podsDir, string(pod.UID)
	container := i.stepContainer(operation, step)
	container.VolumeMounts = []corev1.VolumeMount{{Name: "pods", MountPath: podsDir, MountPropagation: new(corev1.MountPropagationBidirectional)}}
	container.SecurityContext = &corev1.SecurityContext{Privileged: new(true), RunAsUser: new(int64(0)), ReadOnlyRootFilesystem: new(true)}
	return &batchv1.Job{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: i.Namespace, Labels: map[string]string{appLabel: appName, workloadLabel: string(pod.UID)},
			Annotations: map[string]string{operationAnnotation: operation, podAnnotation: pod.Name, namespaceAnnotation: pod.Namespace},
		},
		Spec: batchv1.JobSpec{BackoffLimit: new(int32(0)), Template: corev1.PodTemplateSpec{Spec: corev1.PodSpec{
			NodeName: pod.Spec.NodeName, RestartPolicy: corev1.RestartPolicyNever, Containers: []corev1.Container{container},
			Volumes: []corev1.Volume{{Name: "pods", VolumeSource: corev1.VolumeSource{
				HostPath: &corev1.HostPathVolumeSource{Path: path.Join(i.kubeletRoot, "pods"), Type: new(corev1.HostPathDirectory)},
			}}},
			// A node that is full or under pressure must still let a pod's disks go.
			PriorityClassName: jobPriorityClass, Tolerations: []corev1.Toleration{{Operator: corev1.TolerationOpExists}},
			ServiceAccountName: mounterAccount, AutomountServiceAccountToken: new(false), EnableServiceLinks: new(false),
		}}},
	}
}

// applyQuota lets the Jobs run on GKE, which admits their priority class only where a quota names it. It limits nothing.
func (i *installation) applyQuota(ctx context.Context) error {
	return i.install(ctx, &corev1.ResourceQuota{
		ObjectMeta: metav1.ObjectMeta{Namespace: i.Namespace, Name: "nearside-disks-critical-pods"},
		Spec: corev1.ResourceQuotaSpec{ScopeSelector: &corev1.ScopeSelector{MatchExpressions: []corev1.ScopedResourceSelectorRequirement{{
			ScopeName: corev1.ResourceQuotaScopePriorityClass, Operator: corev1.ScopeSelectorOpIn, Values: []string{jobPriorityClass},
		}}}},
	})
}

func isUnmount(job batchv1.Job) bool { return job.Annotations[operationAnnotation] == hotmount.Unmount }

func isSuspended(job *batchv1.Job) bool { return ptr.Deref(job.Spec.Suspend, false) }

// workloadOfJob returns the identity and the node of the pod that a Job serves, which may be gone.
func workloadOfJob(job *batchv1.Job) *corev1.Pod {
	uid := types.UID(job.Labels[workloadLabel])
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: job.Annotations[namespaceAnnotation], Name: job.Annotations[podAnnotation], UID: uid},
		Spec:       corev1.PodSpec{NodeName: job.Spec.Template.Spec.NodeName},
	}
}
