package spp

import (
	"context"
	"errors"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/tools/events"
	"k8s.io/client-go/tools/record"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	v1 "github.com/nearside-operator/nearside/api/spp/v1"
	"github.com/nearside-operator/nearside/internal/module/spp"
	"github.com/nearside-operator/nearside/internal/module/spp/sppctl"
	"github.com/nearside-operator/nearside/internal/operator/condition"
)

// hurry is the pause between passes while a switch is on its way.
const hurry = time.Second

// ReconcileSpp keeps each switch as declared. An Spp has no finalizer, so it can be deleted while the
// module is off; the garbage collector removes what it owns.
type ReconcileSpp struct {
	client   client.Client
	server   client.Reader
	settings settings
	// recorder announces conditions. It lets only 25 events of an object through, too few for the changes.
	recorder record.EventRecorder
	changes  events.EventRecorder

	// placing is held from reading which nodes are taken until the choice is stored.
	placing sync.Mutex

	mu       sync.Mutex
	memories map[client.ObjectKey]*memory
}

// pass is one reconcile of one switch.
type pass struct {
	*ReconcileSpp
	// object has the status that is being built, and stored is what the server has.
	object, stored *v1.Spp
	stack          *spp.Stack
	memory         *memory
	conditions     *condition.Set
	waitingBefore  map[string]time.Time

	node *corev1.Node
	// pods are all that the Spp controls, and members its declared processes, in their order.
	pods    []*corev1.Pod
	members []*member
	// ctl is nil unless spp-ctl answers.
	ctl *sppctl.Client
}

// Reconcile brings one switch a step closer to its spec.
func (r *ReconcileSpp) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	// Status holds the node and the address, so a cached copy that lags could move a switch.
	object := &v1.Spp{}
	if err := r.server.Get(ctx, request.NamespacedName, object); apierrors.IsNotFound(err) || object.DeletionTimestamp != nil {
		r.forget(request.NamespacedName)
		return reconcile.Result{}, nil
	} else if err != nil {
		return r.retry(ctx, err), nil
	}
	p := &pass{
		ReconcileSpp: r, object: object, stored: object.DeepCopy(), memory: r.recall(object),
		conditions: condition.NewSet(object.Status.Conditions, object.Generation, v1.ConditionPlaced, v1.ConditionAligned),
	}
	p.waitingBefore, p.memory.waiting = p.memory.waiting, map[string]time.Time{}
	outcome := p.converge(ctx)
	stored, err := p.writeStatus(ctx, outcome)
	if !stored && err == nil {
		return reconcile.Result{RequeueAfter: min(hurry, r.settings.interval)}, nil
	}
	return r.retry(ctx, errors.Join(outcome, err)), nil
}

// retry logs faults and does not return them: the queue's backoff would grow to many minutes,
// in which lost state would go unnoticed.
func (r *ReconcileSpp) retry(ctx context.Context, outcome error) reconcile.Result {
	if err := errors.Join(condition.Faults(outcome)...); err != nil && ctx.Err() == nil {
		log.FromContext(ctx).Error(err, "Could not reconcile a switch")
	}
	if state, _, _ := condition.Summarize(outcome); state == condition.Progressing {
		return reconcile.Result{RequeueAfter: min(hurry, r.settings.interval)}
	}
	return reconcile.Result{RequeueAfter: r.settings.interval}
}

func (p *pass) converge(ctx context.Context) (err error) {
	if p.stack, err = spp.NewStack(p.object, p.settings.Settings); err != nil {
		return err
	}
	if err := p.findPods(ctx); err != nil {
		return err
	}
	placement := p.place(ctx)
	if p.node == nil {
		return errors.Join(placement, p.stack.Omitted)
	}
	// No pod starts before its port is guarded and its address is known.
	if err := p.keepNetwork(ctx); err != nil {
		return errors.Join(placement, err)
	}
	p.matchPods()
	p.greet(ctx)
	removal := p.removePods(ctx)
	p.configure(ctx)
	creation := p.createPod(ctx)
	return errors.Join(placement, p.stack.Omitted, removal, creation, p.locate(ctx), p.troubles())
}

func (p *pass) site() spp.Site {
	return spp.Site{Hostname: p.object.Status.Node, VIP: p.object.Status.ServiceVIP}
}
