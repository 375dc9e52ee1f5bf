package nodes

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/tools/record"
	"k8s.io/client-go/util/workqueue"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	"github.com/nearside-operator/nearside/internal/operator/condition"
)

// The reasons of the module's events, besides those for what a cloud or a state store said.
const (
	ReasonLabelled             = "Labelled"
	ReasonPodCIDRAssigned      = "PodCIDRAssigned"
	ReasonHostsUpdated         = "HostsUpdated"
	ReasonDryRun               = "DryRun"
	ReasonNoProviderID         = "NoProviderID"
	ReasonInvalidLabel         = "InvalidLabel"
	ReasonLabelConflict        = "LabelConflict"
	ReasonLabelsDeferred       = "LabelsDeferred"
	ReasonPodCIDRPending       = "PodCIDRPending"
	ReasonPodCIDRRefused       = "PodCIDRRefused"
	ReasonWriteFailed          = "WriteFailed"
	ReasonInvalidConfiguration = "InvalidConfiguration"
)

const (
	// component is the source of events, and the field manager of every write.
	component = "nearside-nodes"

	// workers are many, since each mostly waits for a cloud call that it shares with many others.
	workers = 1000
	// maxWrites bounds the concurrent writes, which would otherwise be as many as the workers.
	maxWrites    = 16
	writeTimeout = 30 * time.Second

	defaultRefreshPeriod = 5 * time.Minute
	firstRetry           = 500 * time.Millisecond
	slowestRetry         = time.Minute
)

// Options are the settings of the reconcilers. The zero value of each is its default.
type Options struct {
	// ClusterName ends host names, and must be that of a state store's Cluster.
	ClusterName string
	// DryRun turns every change into an event that describes it.
	DryRun bool
	// RefreshPeriod is how often labels are derived again. The default is five minutes.
	RefreshPeriod time.Duration
	// PodFamilies are the families of a Node's pod CIDRs, in order. The default is IPv6 alone.
	PodFamilies []corev1.IPFamily
	// PodInterface is the index of the interface that holds them. The default depends on the cloud.
	PodInterface *int
	// KopsCachesInstances is kops-controller's cacheNodeidentityInfo. Labels then change only once its cache has expired.
	KopsCachesInstances bool
}

// base is what all reconcilers share: how they write, report and retry.
type base struct {
	Options
	client   client.Client
	recorder record.EventRecorder
	backoff  workqueue.TypedRateLimiter[ctrl.Request]
	writes   chan struct{}
	trouble  *cloudTrouble
}

// newBase takes the name of what the reconciler writes, such as "labels".
func newBase(mgr ctrl.Manager, options Options, job string) base {
	options.RefreshPeriod = cmp.Or(options.RefreshPeriod, defaultRefreshPeriod)
	b := base{
		Options: options, client: client.WithFieldOwner(mgr.GetClient(), component),
		recorder: mgr.GetEventRecorderFor(component), //nolint:staticcheck // it aggregates and limits events by object
		backoff:  workqueue.NewTypedItemExponentialFailureRateLimiter[ctrl.Request](firstRetry, min(slowestRetry, options.RefreshPeriod)),
		writes:   make(chan struct{}, maxWrites),
		trouble:  &cloudTrouble{job: job, nodes: sets.New[string]()},
	}
	if options.DryRun { // the API server still validates and admits the write
		b.client = client.NewDryRunClient(b.client)
	}
	return b
}

// write sends one request to the API server.
func (b *base) write(ctx context.Context, what string, send func(context.Context) error) error {
	b.writes <- struct{}{}
	defer func() { <-b.writes }()
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	if err := send(ctx); err != nil {
		return condition.Blocked(ReasonWriteFailed,
			"the API server did not take %s: %.600s; if that lasts, check admission policies and ClusterRole nearside-module-nodes", what, err)
	}
	return nil
}

// announce records a change. The text follows a verb such as "Set".
func (b *base) announce(ctx context.Context, obj client.Object, reason, change string) {
	message := "Set " + change
	if b.DryRun {
		reason, message = ReasonDryRun, "Would set "+change
	}
	log.FromContext(ctx).Info(message)
	b.recorder.Event(obj, corev1.EventTypeNormal, reason, message)
}

// report records an error as an event. The event is a warning unless the error will pass by itself.
func (b *base) report(ctx context.Context, obj client.Object, err error) {
	state, reason, message := condition.Summarize(err)
	eventType := corev1.EventTypeWarning
	if state == condition.Progressing {
		eventType = corev1.EventTypeNormal
	}
	log.FromContext(ctx).V(2).Info("Held up", "reason", reason, "cause", message)
	b.recorder.Event(obj, eventType, reason, message)
}

// finish ends a reconcile. No watch says when a cloud has changed, so every failure is retried.
func (b *base) finish(ctx context.Context, req ctrl.Request, obj client.Object, result ctrl.Result, err error) (ctrl.Result, error) {
	if err == nil || ctx.Err() != nil {
		b.backoff.Forget(req)
		return result, nil
	}
	b.report(ctx, obj, err)
	if errors.Is(err, errNoProviderID) {
		return ctrl.Result{}, nil
	}
	return ctrl.Result{RequeueAfter: b.backoff.When(req)}, nil
}

var errNoProviderID = condition.Waiting(ReasonNoProviderID,
	"the Node has no spec.providerID yet; if that lasts, check the cloud controller manager, or the kubelet's --provider-id")

// nodeWork is what a reconciler does for a Node.
type nodeWork interface {
	converge(ctx context.Context, node *corev1.Node) (ctrl.Result, error)
	// forget drops what is kept for a Node that is gone.
	forget(name string)
}

func (b *base) reconcileNode(ctx context.Context, req ctrl.Request, work nodeWork) (ctrl.Result, error) {
	node := &corev1.Node{}
	if err := b.client.Get(ctx, req.NamespacedName, node); apierrors.IsNotFound(err) {
		b.backoff.Forget(req)
		b.trouble.note(ctx, req.Name, nil)
		work.forget(req.Name)
		return ctrl.Result{}, nil
	} else if err != nil {
		return ctrl.Result{}, err
	}
	result, err := work.converge(ctx, node)
	b.trouble.note(ctx, req.Name, err)
	return b.finish(ctx, req, node, result, err)
}

// watchNodes wakes a controller for a new, replaced or deleted Node, a new provider ID, or a change for which differs is true.
func watchNodes(mgr ctrl.Manager, name string, differs func(before, after *corev1.Node) bool) *builder.Builder {
	return ctrl.NewControllerManagedBy(mgr).Named(name).
		WithOptions(controller.Options{MaxConcurrentReconciles: workers}).
		For(&corev1.Node{}, builder.WithPredicates(predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool {
			before, after := e.ObjectOld.(*corev1.Node), e.ObjectNew.(*corev1.Node)
			return before.UID != after.UID || before.Spec.ProviderID != after.Spec.ProviderID || differs(before, after)
		}}))
}

func labelsDiffer(before, after *corev1.Node) bool { return !maps.Equal(before.Labels, after.Labels) }
