package disks

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	authorizationv1 "k8s.io/api/authorization/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	v1 "github.com/nearside-operator/nearside/api/discoblocks/v1"
	"github.com/nearside-operator/nearside/internal/module/disks"
	"github.com/nearside-operator/nearside/internal/module/disks/hotmount"
	"github.com/nearside-operator/nearside/internal/module/guard"
	"github.com/nearside-operator/nearside/internal/podinfo"
)

// hotAddRole is the ClusterRole that an administrator binds to allow hot adds.
const hotAddRole = "nearside-module-disks-hot-add"

// hotAdder mounts added claims into running pods. A request's name is the UID of such a pod.
//
// Each step leaves an object from which the next follows, so that the work resumes after a crash:
//
//  1. a suspended unmount Job, which outlives the pod and so ensures the clean-up;
//  2. a holder pod, for which the kubelet attaches, formats and mounts the claim;
//  3. a mount Job, which binds that mount into the pod;
//  4. an annotation on the holder, with the node's boot ID at the time of that mount.
//
// When the pod has ended, the unmount Job is resumed, and then the holders are deleted.
type hotAdder struct {
	*installation
	cached   client.Client
	events   EventService
	readings *readings
	allowed  atomic.Bool
}

// startWhenAllowed starts the controllers of the hot add once the manager has their rights.
func (h *hotAdder) startWhenAllowed(ctx context.Context, mgr ctrl.Manager) error {
	// An earlier run may have left Jobs, so the first check is unconditional. Later ones need a DiskConfig that waits.
	allowed := h.hasRights(ctx)
	for !allowed {
		if !guard.Sleep(ctx, h.interval) {
			return nil
		}
		allowed = len(h.hotAddConfigs(ctx)) > 0 && h.hasRights(ctx)
	}
	jobs := &JobReconciler{Client: h.cached, Scheme: mgr.GetScheme(), EventService: h.events, server: h.live, retryAfter: 2 * h.interval, successor: h.unmountJob}
	if err := jobs.SetupWithManager(mgr); err != nil {
		return err
	}
	h.allowed.Store(true)
	for _, config := range h.hotAddConfigs(ctx) {
		h.readings.wake(request(config.Namespace, config.Name))
	}
	return ctrl.NewControllerManagedBy(mgr).Named("disks-hot-add").
		Watches(&corev1.Pod{}, handler.EnqueueRequestsFromMapFunc(workloadOf)).
		Watches(&batchv1.Job{}, handler.EnqueueRequestsFromMapFunc(workloadOf)).
		Watches(&corev1.PersistentVolumeClaim{}, handler.EnqueueRequestsFromMapFunc(h.podsOfFamily)).
		Watches(&v1.DiskConfig{}, handler.EnqueueRequestsFromMapFunc(h.podsOfConfig), builder.WithPredicates(predicate.GenerationChangedPredicate{})).
		WithOptions(retryEachMinute()).Complete(h)
}

func (h *hotAdder) hotAddConfigs(ctx context.Context) []v1.DiskConfig {
	configs, _ := configsIn(ctx, h.cached, "") // a synced cache cannot fail
	return slices.DeleteFunc(configs, func(config v1.DiskConfig) bool { return !config.Spec.Policy.HotAdd })
}

func (h *hotAdder) hasRights(ctx context.Context) bool {
	review := &authorizationv1.SelfSubjectAccessReview{Spec: authorizationv1.SelfSubjectAccessReviewSpec{
		ResourceAttributes: &authorizationv1.ResourceAttributes{Namespace: h.Namespace, Group: batchv1.GroupName, Resource: "jobs", Verb: "create"},
	}}
	return h.live.Create(ctx, review) == nil && review.Status.Allowed
}

// workloadOf maps a holder or a Job to the pod that it serves, and a pod that may have an anchor volume to itself.
func workloadOf(_ context.Context, o client.Object) []ctrl.Request {
	if uid := cmp.Or(o.GetLabels()[disks.HolderLabel], o.GetLabels()[workloadLabel]); uid != "" {
		return []ctrl.Request{request("", uid)}
	}
	if pod, ok := o.(*corev1.Pod); ok && slices.ContainsFunc(pod.Spec.Volumes, func(v corev1.Volume) bool { return v.DownwardAPI != nil }) {
		return []ctrl.Request{request("", string(pod.UID))}
	}
	return nil
}

func (h *hotAdder) podsOfFamily(ctx context.Context, claim client.Object) []ctrl.Request {
	return h.workloadsWith(ctx, claim.GetNamespace(), disks.FamilyOf(claim))
}

func (h *hotAdder) podsOfConfig(ctx context.Context, config client.Object) []ctrl.Request {
	return h.workloadsWith(ctx, config.GetNamespace(), anyClaim)
}

func (h *hotAdder) workloadsWith(ctx context.Context, namespace, claim string) (requests []ctrl.Request) {
	pods, _ := podsWith(ctx, h.cached, namespace, claim) // a synced cache cannot fail
	for i := range pods {
		requests = append(requests, workloadOf(ctx, &pods[i])...)
	}
	return requests
}

// Reconcile gives a running pod its added disks, or takes them from one that has ended.
func (h *hotAdder) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	var pods corev1.PodList
	if err := h.cached.List(ctx, &pods, client.MatchingFields{byUID: req.Name}); err != nil {
		return ctrl.Result{}, err
	}
	var busy bool
	var err error
	switch {
	case len(pods.Items) == 0 || podinfo.Ended(&pods.Items[0]):
		busy, err = h.unmountAdded(ctx, types.UID(req.Name))
	case pods.Items[0].Status.Phase == corev1.PodRunning && pods.Items[0].DeletionTimestamp == nil:
		busy, err = h.mountAdded(ctx, &pods.Items[0])
	}
	if err != nil || !busy {
		return ctrl.Result{}, err
	}
	// No watch shows a node's reboot or removal. While nothing changes, the requeue reads only the cache.
	return ctrl.Result{RequeueAfter: h.interval}, nil
}

// mountAdded takes the next step for each added claim that is not among the pod's own volumes.
func (h *hotAdder) mountAdded(ctx context.Context, pod *corev1.Pod) (busy bool, err error) {
	for name, first := range families(pod) {
		var config v1.DiskConfig
		if h.cached.Get(ctx, client.ObjectKey{Namespace: pod.Namespace, Name: name}, &config) != nil || !disks.Anchored(pod, &config) || !disks.Mounts(pod, first) {
			continue
		}
		added, _, listErr := addedClaims(ctx, h.cached, pod.Namespace, first)
		err = errors.Join(err, listErr)
		for _, claim := range added {
			if disks.Mounts(pod, claim.Name) {
				continue
			}
			busy = true
			if stepErr := ignoreOutdated(h.nextStep(ctx, pod, &config, claim)); stepErr != nil {
				countError(h.live.Scheme(), pod, hotmount.Mount)
				h.events.Warning(pod, claim, "DiskMountFailed", "Cannot mount claim %s in the running pod: %v", claim.Name, stepErr)
				err = errors.Join(err, stepErr)
			}
		}
	}
	return busy, err
}

func (h *hotAdder) nextStep(ctx context.Context, pod *corev1.Pod, config *v1.DiskConfig, claim *corev1.PersistentVolumeClaim) error {
	var holder corev1.Pod
	err := h.cached.Get(ctx, client.ObjectKey{Namespace: pod.Namespace, Name: disks.HolderName(pod.UID, claim.Name)}, &holder)
	missing := apierrors.IsNotFound(err)
	if client.IgnoreNotFound(err) != nil || (missing && !config.Spec.Policy.HotAdd) {
		return client.IgnoreNotFound(err)
	}
	if err := h.ensureUnmountJob(ctx, pod); err != nil {
		return err
	}
	switch {
	case missing:
		return h.createHolder(ctx, pod, claim)
	case podinfo.Ended(&holder):
		return deleteHolder(ctx, h.cached, &holder) // the next reconcile creates another
	case holder.Status.Phase != corev1.PodRunning || holder.Spec.NodeName != pod.Spec.NodeName || claim.Spec.VolumeName == "":
		return nil
	}
	return h.mount(ctx, pod, &holder, config, claim)
}

func (h *hotAdder) ensureUnmountJob(ctx context.Context, pod *corev1.Pod) error {
	for _, from := range []client.Reader{h.cached, h.live} {
		if jobs, err := h.jobsOf(ctx, from, pod.UID); err != nil || slices.ContainsFunc(jobs, isUnmount) {
			return err
		}
	}
	account := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: h.Namespace, Name: mounterAccount}}
	if err := h.install(ctx, account); err != nil {
		return err
	}
	return h.cached.Create(ctx, h.unmountJob(pod))
}

func (h *hotAdder) createHolder(ctx context.Context, trimmed *corev1.Pod, claim *corev1.PersistentVolumeClaim) error {
	var pod corev1.Pod
	if err := h.live.Get(ctx, client.ObjectKeyFromObject(trimmed), &pod); err != nil || pod.UID != trimmed.UID {
		return err
	}
	if err := h.cached.Create(ctx, h.holder(&pod, claim)); err != nil {
		return fmt.Errorf("creating its holder pod: %w", err)
	}
	return nil
}

// mount creates a Job unless one has succeeded since the node booted. The Job's fixed name prevents a second one.
func (h *hotAdder) mount(ctx context.Context, pod, holder *corev1.Pod, config *v1.DiskConfig, claim *corev1.PersistentVolumeClaim) error {
	var node corev1.Node
	if err := h.cached.Get(ctx, client.ObjectKey{Name: pod.Spec.NodeName}, &node); err != nil {
		return err
	}
	boot := node.Status.NodeInfo.BootID
	done := func(holder *corev1.Pod) bool {
		noted, mounted := holder.Annotations[bootAnnotation]
		return mounted && noted == boot
	}
	job := h.mountJob(pod, holder, config, claim, boot)
	if done(holder) || h.cached.Get(ctx, client.ObjectKeyFromObject(job), &batchv1.Job{}) == nil {
		return nil
	}
	// The Job may have just been cleaned up, and the holder's annotation not have reached the cache.
	var current corev1.Pod
	if err := h.live.Get(ctx, client.ObjectKeyFromObject(holder), &current); err != nil || done(&current) {
		return err
	}
	return h.cached.Create(ctx, job)
}

func (h *hotAdder) jobsOf(ctx context.Context, from client.Reader, pod types.UID) ([]batchv1.Job, error) {
	var jobs batchv1.JobList
	err := from.List(ctx, &jobs, client.InNamespace(h.Namespace), client.MatchingLabels{appLabel: appName, workloadLabel: string(pod)})
	return jobs.Items, err
}

// unmountAdded resumes the unmount Job of a pod that has ended, once no mount Job can undo its work.
func (h *hotAdder) unmountAdded(ctx context.Context, pod types.UID) (busy bool, err error) {
	jobs, err := h.jobsOf(ctx, h.cached, pod)
	if err != nil || len(jobs) == 0 {
		return false, err
	}
	nodeGone := apierrors.IsNotFound(h.cached.Get(ctx, client.ObjectKey{Name: jobs[0].Spec.Template.Spec.NodeName}, &corev1.Node{}))
	if !nodeGone && !slices.ContainsFunc(jobs, func(job batchv1.Job) bool { return !isUnmount(job) || isSuspended(&job) }) {
		return true, nil
	}
	// The cache may be wrong that the pod has ended, and a running pod must never lose a disk.
	var current corev1.Pod
	err = h.live.Get(ctx, client.ObjectKeyFromObject(workloadOfJob(&jobs[0])), &current)
	if client.IgnoreNotFound(err) != nil || (current.UID == pod && !podinfo.Ended(&current)) {
		return true, err
	}
	if jobs, err = h.jobsOf(ctx, h.live, pod); err != nil {
		return true, err
	}
	mounting := slices.ContainsFunc(jobs, func(job batchv1.Job) bool { return !isUnmount(job) })
	for _, job := range jobs {
		switch before := job.DeepCopy(); {
		case nodeGone:
			err = errors.Join(err, cleanUpAfterPod(ctx, h.live, &job))
		case !isUnmount(job):
			err = errors.Join(err, client.IgnoreNotFound(h.live.Delete(ctx, &job, client.PropagationPolicy(metav1.DeletePropagationForeground))))
		case !mounting && isSuspended(&job):
			job.Spec.Suspend = new(false)
			err = errors.Join(err, h.live.Patch(ctx, &job, client.MergeFrom(before)))
		}
	}
	return true, err
}
