package disks

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	v1 "github.com/nearside-operator/nearside/api/discoblocks/v1"
	"github.com/nearside-operator/nearside/internal/module/disks"
	"github.com/nearside-operator/nearside/internal/operator/condition"
)

// PVCReconciler creates the claims that stored pods wait for, notes whose they are, and grows them.
type PVCReconciler struct {
	EventService EventService
	NodeCache    nodeCache
	// InProgress has the addresses of the kubelets that are being asked.
	InProgress sync.Map
	client.Client
	Scheme *runtime.Scheme

	readings      *readings
	interval      time.Duration
	hotAddAllowed *atomic.Bool
	stop          chan bool
}

// SetupWithManager registers the controller. Closing the channel, or sending on it, ends MonitorVolumes.
func (r *PVCReconciler) SetupWithManager(mgr ctrl.Manager) (chan<- bool, error) {
	r.stop = make(chan bool, 1)
	return r.stop, ctrl.NewControllerManagedBy(mgr).Named("disks-claim").
		For(&corev1.PersistentVolumeClaim{}).
		Watches(&corev1.Pod{}, handler.EnqueueRequestsFromMapFunc(claimsOfPod)).
		Watches(&v1.DiskConfig{}, handler.EnqueueRequestsFromMapFunc(r.claimsOfConfig), builder.WithPredicates(predicate.GenerationChangedPredicate{})).
		WithOptions(retryEachMinute()).Complete(r)
}

// families returns the first claims that the webhook gave a pod, by the name of their DiskConfig.
func families(pod client.Object) map[string]string {
	firsts := map[string]string{}
	for key, first := range pod.GetAnnotations() {
		if config, ours := strings.CutPrefix(key, disks.FamilyPrefix); ours {
			firsts[config] = first
		}
	}
	return firsts
}

func claimsOfPod(_ context.Context, object client.Object) (requests []ctrl.Request) {
	if pod, ok := object.(*corev1.Pod); ok {
		for _, claim := range claimsOf(pod) {
			requests = append(requests, request(pod.Namespace, claim))
		}
	}
	return requests
}

// claimsOfConfig returns a DiskConfig's claims, and those that pods were given and may have waited for.
func (r *PVCReconciler) claimsOfConfig(ctx context.Context, config client.Object) (requests []ctrl.Request) {
	// A synced cache cannot fail.
	claims, _ := claimsBy(ctx, r, config.GetNamespace(), byConfig, config.GetName())
	pods, _ := podsWith(ctx, r, config.GetNamespace(), anyClaim)
	for i := range claims {
		requests = append(requests, request(config.GetNamespace(), claims[i].Name))
	}
	for i := range pods {
		if first := pods[i].Annotations[disks.FamilyPrefix+config.GetName()]; first != "" {
			requests = append(requests, request(config.GetNamespace(), first))
		}
	}
	return requests
}

// Reconcile creates a claim that a pod waits for, or updates the metadata of one that exists.
func (r *PVCReconciler) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	if !strings.HasPrefix(req.Name, disks.NamePrefix) {
		return ctrl.Result{}, nil
	}
	var claim corev1.PersistentVolumeClaim
	switch err := r.Get(ctx, req.NamespacedName, &claim); {
	case apierrors.IsNotFound(err):
		return r.createMissing(ctx, req.NamespacedName)
	case err != nil:
		return ctrl.Result{}, err
	}
	return ctrl.Result{}, r.syncFamily(ctx, claim.Namespace, disks.FamilyOf(&claim))
}

// createMissing creates a first claim if a pod that has yet to start was given it.
func (r *PVCReconciler) createMissing(ctx context.Context, key client.ObjectKey) (ctrl.Result, error) {
	pods, err := podsWith(ctx, r, key.Namespace, key.Name)
	if err != nil {
		return ctrl.Result{}, err
	}
	waiting := slices.DeleteFunc(pods, func(pod corev1.Pod) bool {
		return pod.Status.Phase != corev1.PodPending || pod.DeletionTimestamp != nil
	})
	for _, pod := range waiting {
		for name, first := range families(&pod) {
			if first != key.Name {
				continue
			}
			// Without its DiskConfig the claim has no size or class. The watch says when that appears.
			var config v1.DiskConfig
			if err := r.Get(ctx, client.ObjectKey{Namespace: key.Namespace, Name: name}, &config); err != nil || !disks.NamesClaim(&config, first) {
				return ctrl.Result{}, client.IgnoreNotFound(err)
			}
			return r.createFirst(ctx, &config, &pod, disks.ClaimFor(&config, first, waiting))
		}
	}
	return ctrl.Result{}, nil
}

func (r *PVCReconciler) createFirst(ctx context.Context, config *v1.DiskConfig, pod *corev1.Pod, claim *corev1.PersistentVolumeClaim) (ctrl.Result, error) {
	const refused = "Cannot create claim %s, so the pod waits: %v"
	if err := checkAbandoned(ctx, r, config); err != nil {
		r.EventService.Warning(pod, nil, "ClaimRefused", refused, claim.Name, err)
		return ctrl.Result{RequeueAfter: max(r.interval, time.Second)}, errors.Join(condition.Faults(err)...)
	}
	switch err := r.Create(ctx, claim); {
	case apierrors.IsAlreadyExists(err): // the cache is behind
	case err != nil:
		countError(r.Scheme, claim, "create")
		r.EventService.Warning(pod, nil, "ClaimRefused", refused, claim.Name, err)
		return ctrl.Result{}, fmt.Errorf("creating the claim: %w", err)
	default:
		countOperation("create")
	}
	return ctrl.Result{}, nil
}
