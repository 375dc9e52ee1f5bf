package host

import (
	"context"
	"encoding/json"
	"errors"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"

	"github.com/nearside-operator/nearside/internal/module/guard"
	"github.com/nearside-operator/nearside/internal/operator/deployer"
)

// ConditionRunning is False on the objects of a module that is not running, and absent otherwise.
const ConditionRunning = "ModuleRunning"

// The reasons for ConditionRunning.
const (
	ReasonOff         = "ModuleOff"
	ReasonLacksRights = "ModuleLacksRights"
	ReasonFailed      = "ModuleFailed"
)

// notice is why a module is not running. An empty reason means that it runs.
type notice struct {
	current atomic.Pointer[metav1.Condition]
	wake    signal
	// translate may be nil. See [Definition].
	translate func(*unstructured.Unstructured, metav1.Condition) *metav1.Condition
}

func (n *notice) set(reason, message string) (changed bool) {
	next := metav1.Condition{Type: ConditionRunning, Status: metav1.ConditionFalse, Reason: reason, Message: message}
	old := n.current.Swap(&next)
	n.wake.send()
	return old == nil || *old != next
}

// signal wakes one waiter. Signals that are sent while it is busy become one.
type signal chan struct{}

func newSignal() signal { return make(signal, 1) }

func (s signal) send() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// conditioned is the part of any module's object that a notice touches.
type conditioned struct {
	Metadata struct {
		ResourceVersion string `json:"resourceVersion"`
	} `json:"metadata"`
	Status struct {
		Conditions []metav1.Condition `json:"conditions"`
	} `json:"status"`
}

// patchFor returns nil if the object already shows the notice.
func (n *notice) patchFor(obj *unstructured.Unstructured) ([]byte, error) {
	var patch conditioned
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(obj.Object, &patch); err != nil {
		return nil, err
	}
	notice := *n.current.Load()
	notice.ObservedGeneration = obj.GetGeneration()
	if n.translate != nil {
		translated := n.translate(obj, notice)
		if translated == nil {
			return nil, nil
		}
		notice = *translated
	}
	if notice.Reason == "" && !meta.RemoveStatusCondition(&patch.Status.Conditions, ConditionRunning) {
		return nil, nil
	}
	if notice.Reason != "" && !meta.SetStatusCondition(&patch.Status.Conditions, notice) {
		return nil, nil
	}
	return json.Marshal(patch)
}

// check asks for a pass over all objects only if this one needs it, as a module may have thousands that keep changing.
func (n *notice) check(obj any) {
	if patch, err := n.patchFor(obj.(*unstructured.Unstructured)); patch != nil || err != nil {
		n.wake.send()
	}
}

// noticeRetry is the pause before a notice that could not be posted is tried again.
const noticeRetry = 30 * time.Second

// postNotices keeps the notice on the module's objects. A missing CRD only makes it try again later.
func (h *host) postNotices(ctx context.Context) error {
	// A panic over one object is logged, and must not stop the core.
	ctx = guard.WithStop(ctx, func(error) {})
	objects, err := cache.New(h.core.GetConfig(), cache.Options{
		Mapper: h.core.GetRESTMapper(), DefaultTransform: cache.TransformStripManagedFields(), NewInformer: GuardedInformers(ctx),
	})
	if err != nil {
		return err
	}
	guard.Go(ctx, func() { _ = objects.Start(ctx) }) // fails only if started twice
	objects.WaitForCacheSync(ctx)
	watched := map[schema.GroupVersionKind]bool{}
	var retry <-chan time.Time
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-h.notice.wake:
		case <-retry:
		}
		retry = nil
		for _, kind := range h.Kinds {
			post := guard.Task(func() error { return h.postOnKind(ctx, objects, kind, watched) })
			err := post()
			if err != nil {
				retry = time.After(noticeRetry)
			}
			// The chart installs no CRD of a module that was never on.
			if err != nil && !meta.IsNoMatchError(err) {
				h.core.GetLogger().V(2).Info("Could not set the condition of a module's objects", "module", h.Name, "err", err)
			}
		}
	}
}

func (h *host) postOnKind(ctx context.Context, objects cache.Cache, kind client.Object, watched map[schema.GroupVersionKind]bool) error {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	gvk, err := apiutil.GVKForObject(kind, h.scheme)
	if err != nil {
		return err
	}
	if !watched[gvk] {
		informer, err := objects.GetInformer(ctx, &unstructured.Unstructured{Object: map[string]any{"apiVersion": gvk.GroupVersion().String(), "kind": gvk.Kind}})
		if err != nil {
			return err
		}
		if _, err := informer.AddEventHandler(toolscache.ResourceEventHandlerFuncs{
			AddFunc: h.notice.check, UpdateFunc: func(_, obj any) { h.notice.check(obj) },
		}); err != nil {
			return err
		}
		watched[gvk] = true
	}
	list := &unstructured.UnstructuredList{}
	list.SetGroupVersionKind(gvk.GroupVersion().WithKind(gvk.Kind + "List"))
	err = objects.List(ctx, list, client.UnsafeDisableDeepCopy)
	for i := range list.Items {
		err = errors.Join(err, h.post(ctx, &list.Items[i]))
	}
	return err
}

func (h *host) post(ctx context.Context, obj *unstructured.Unstructured) error {
	body, err := h.notice.patchFor(obj)
	if body == nil {
		return err
	}
	err = h.core.GetClient().Status().Patch(ctx, obj.DeepCopy(), client.RawPatch(types.MergePatchType, body), client.FieldOwner(deployer.FieldOwner))
	if apierrors.IsConflict(err) { // the newer object wakes us
		return nil
	}
	return client.IgnoreNotFound(err)
}
