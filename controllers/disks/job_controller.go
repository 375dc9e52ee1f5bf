package disks

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nearside-operator/nearside/internal/module/disks"
)

// reportedAnnotation marks a failed Job whose event has been recorded.
const reportedAnnotation = "nearside.dev/reported"

// JobReconciler ends the privileged steps of a hot add: it tells the pod how each went,
// records a success, has a failure tried again, and only then deletes the Job.
type JobReconciler struct {
	EventService EventService
	client.Client
	Scheme *runtime.Scheme

	// server has no cache.
	server client.Client
	// retryAfter is how long a failed Job stays, with its log.
	retryAfter time.Duration
	// successor returns a new unmount Job for a pod.
	successor func(*corev1.Pod) *batchv1.Job
}

// SetupWithManager registers the controller.
func (r *JobReconciler) SetupWithManager(mgr ctrl.Manager) error {
	return ctrl.NewControllerManagedBy(mgr).Named("disks-job").For(&batchv1.Job{}).WithOptions(retryEachMinute()).Complete(r)
}

// Reconcile deals with a Job that has finished.
func (r *JobReconciler) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	// The read is uncached, since a Job that was just deleted would be reported twice.
	var job batchv1.Job
	if err := r.server.Get(ctx, req.NamespacedName, &job); err != nil || job.DeletionTimestamp != nil || job.Labels[workloadLabel] == "" {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	for _, c := range job.Status.Conditions {
		switch {
		case c.Status != corev1.ConditionTrue:
		case c.Type == batchv1.JobFailed:
			return r.failed(ctx, &job, c)
		case c.Type == batchv1.JobComplete && isUnmount(job):
			return ctrl.Result{}, r.unmounted(ctx, &job)
		case c.Type == batchv1.JobComplete:
			return ctrl.Result{}, r.mounted(ctx, &job)
		}
	}
	return ctrl.Result{}, nil
}

func claimOfJob(job *batchv1.Job) *corev1.PersistentVolumeClaim {
	return &corev1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{Namespace: job.Annotations[namespaceAnnotation], Name: job.Annotations[claimAnnotation]}}
}

func (r *JobReconciler) mounted(ctx context.Context, job *batchv1.Job) error {
	pod, claim := workloadOfJob(job), claimOfJob(job)
	var holder corev1.Pod
	key := client.ObjectKey{Namespace: pod.Namespace, Name: disks.HolderName(pod.UID, claim.Name)}
	if err := r.server.Get(ctx, key, &holder); client.IgnoreNotFound(err) != nil {
		return err
	}
	if before := holder.DeepCopy(); string(holder.UID) == job.Annotations[holderAnnotation] {
		metav1.SetMetaDataAnnotation(&holder.ObjectMeta, bootAnnotation, job.Annotations[bootAnnotation])
		if err := patchIfCurrent(ctx, r, before, &holder); err != nil {
			return err
		}
	}
	countOperation("mount")
	r.EventService.Normal(pod, claim, "DiskMounted", "Claim %s is mounted at %s in the running pod", claim.Name, job.Annotations[pathAnnotation])
	return deleteJob(ctx, r, job)
}

func (r *JobReconciler) unmounted(ctx context.Context, job *batchv1.Job) error {
	countOperation("unmount")
	r.EventService.Normal(workloadOfJob(job), nil, "DiskUnmounted", "The disks that were added to the running pod are unmounted; their claims stay")
	return cleanUpAfterPod(ctx, r.server, job)
}

func (r *JobReconciler) failed(ctx context.Context, job *batchv1.Job, failure batchv1.JobCondition) (ctrl.Result, error) {
	if before := job.DeepCopy(); job.Annotations[reportedAnnotation] == "" {
		r.reportFailure(ctx, job, failure)
		job.Annotations[reportedAnnotation] = "true"
		if err := r.Patch(ctx, job, client.MergeFrom(before)); err != nil {
			return ctrl.Result{}, err
		}
	}
	if wait := time.Until(failure.LastTransitionTime.Add(r.retryAfter)); wait > 0 {
		return ctrl.Result{RequeueAfter: wait}, nil
	}
	// hotAdder creates a mount Job again by itself. It cannot do so for an unmount, as the pod may be gone.
	if isUnmount(*job) {
		if err := r.Create(ctx, r.successor(workloadOfJob(job))); err != nil {
			return ctrl.Result{}, err
		}
	}
	return ctrl.Result{}, deleteJob(ctx, r, job)
}

func (r *JobReconciler) reportFailure(ctx context.Context, job *batchv1.Job, failure batchv1.JobCondition) {
	cause := failure.Message
	var pods corev1.PodList
	// If the pod's termination message cannot be read, the Job's message is used.
	_ = r.server.List(ctx, &pods, client.InNamespace(job.Namespace), client.MatchingLabels{batchv1.ControllerUidLabel: string(job.UID)})
	for i := range pods.Items {
		cause = cmp.Or(strings.TrimSpace(terminationMessage(&pods.Items[i])), cause)
	}
	countError(r.Scheme, job, job.Annotations[operationAnnotation])
	if isUnmount(*job) {
		r.EventService.Warning(workloadOfJob(job), nil, "DiskUnmountFailed", "Job %s could not unmount the added disks, and will be run again: %s", job.Name, cause)
		return
	}
	claim := claimOfJob(job)
	r.EventService.Warning(workloadOfJob(job), claim, "DiskMountFailed", "Job %s could not mount claim %s, and will be run again: %s", job.Name, claim.Name, cause)
}

func terminationMessage(pod *corev1.Pod) (message string) {
	for _, status := range pod.Status.ContainerStatuses {
		if end := status.State.Terminated; end != nil {
			message = cmp.Or(end.Message, message)
		}
	}
	return message
}

// cleanUpAfterPod removes the holders of a pod that has nothing mounted any more, and then its Job.
func cleanUpAfterPod(ctx context.Context, server client.Client, job *batchv1.Job) error {
	pod := workloadOfJob(job)
	var holders corev1.PodList
	err := server.List(ctx, &holders, client.InNamespace(pod.Namespace), client.MatchingLabels{disks.HolderLabel: string(pod.UID)})
	for i := range holders.Items {
		err = errors.Join(err, deleteHolder(ctx, server, &holders.Items[i]))
	}
	if err != nil {
		return err
	}
	return deleteJob(ctx, server, job)
}

// deleteHolder deletes a holder with a grace period of one second, unless its long one has begun. With none, the kubelet would not confirm its end.
func deleteHolder(ctx context.Context, writer client.Writer, holder *corev1.Pod) error {
	return ignoreOutdated(writer.Delete(ctx, holder, client.GracePeriodSeconds(1), client.Preconditions{UID: &holder.UID}))
}

func deleteJob(ctx context.Context, writer client.Writer, job *batchv1.Job) error {
	return ignoreOutdated(writer.Delete(ctx, job, client.PropagationPolicy(metav1.DeletePropagationBackground), client.Preconditions{UID: &job.UID}))
}
