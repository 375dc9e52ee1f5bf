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

// ReconcileSpp keeps each switch as declared. An Spp has no finalizer, so it can be deleted while the
// module is off; the garbage collector removes what it owns.
type ReconcileSpp struct {
	client   client.Client
	server   client.Reader
	settings settings
	// recorder announces conditions. It drops all but 25 events of an object, so changes has a recorder of its own.
	recorder record.EventRecorder
	changes  events.EventRecorder

	// placing is held from reading which nodes are taken until the choice is stored.
	placing sync.Mutex

	mu        sync.Mutex
	histories map[client.ObjectKey]*history
}

// switchSync is one reconcile of one switch.
type switchSync struct {
	*ReconcileSpp
	// object has the status that is being built, and stored is what the server has.
	object, stored *v1.Spp
	// stack is that of status.applied. Replaced is the one before it, in the sync in which an edit takes effect.
	stack, replaced *spp.Stack
	history         *history
	conditions      *condition.Set
	waitingBefore   map[string]time.Time

	node *corev1.Node
	// pods are all that the Spp controls but imageCheck, which may be nil, and processes its declared processes, in their order.
	pods       []*corev1.Pod
	imageCheck *corev1.Pod
	processes  []*liveProcess
	// ctl is nil unless spp-ctl answers.
	ctl *sppctl.Client
	// starting is set while processes come up. A spec that needs a change must not slow that down.
	starting bool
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
	s := &switchSync{
		ReconcileSpp: r, object: object, stored: object.DeepCopy(), history: r.historyOf(object),
		conditions: condition.NewSet(object.Status.Conditions, object.Generation, v1.ConditionPlaced, v1.ConditionAligned),
	}
	s.waitingBefore, s.history.waiting = s.history.waiting, map[string]time.Time{}
	outcome := s.converge(ctx)
	stored, err := s.writeStatus(ctx, outcome)
	if !stored && err == nil {
		return reconcile.Result{RequeueAfter: r.settings.shortInterval()}, nil
	}
	result := r.retry(ctx, errors.Join(outcome, err))
	if s.starting && err == nil {
		result.RequeueAfter = r.settings.shortInterval()
	}
	return result, nil
}

// retry logs faults and does not return them: the queue's backoff would grow to many minutes,
// in which lost state would go unnoticed.
func (r *ReconcileSpp) retry(ctx context.Context, outcome error) reconcile.Result {
	if err := errors.Join(condition.Faults(outcome)...); err != nil && ctx.Err() == nil {
		log.FromContext(ctx).Error(err, "Could not reconcile a switch")
	}
	if state, _, _ := condition.Summarize(outcome); state == condition.Progressing {
		return reconcile.Result{RequeueAfter: r.settings.shortInterval()}
	}
	return reconcile.Result{RequeueAfter: r.settings.interval}
}

func (s *switchSync) converge(ctx context.Context) error {
	if err := s.findPods(ctx); err != nil {
		return err
	}
	edit := s.chooseStack(ctx)
	if s.stack == nil {
		return edit
	}
	outcome := s.followStack(ctx)
	state, _, _ := condition.Summarize(outcome)
	s.starting = state == condition.Progressing
	return errors.Join(edit, outcome, s.storedFaults())
}

func (s *switchSync) followStack(ctx context.Context) error {
	placement := s.place(ctx)
	if s.node == nil {
		return errors.Join(placement, s.stack.Omitted)
	}
	// No pod starts before the NetworkPolicy exists and the Service's address is known.
	if err := s.applyNetwork(ctx); err != nil {
		return errors.Join(placement, err)
	}
	s.matchPods()
	s.probe(ctx)
	removal := s.removePods(ctx)
	s.handOver(ctx)
	s.configure(ctx)
	creation := s.createPod(ctx)
	return errors.Join(placement, s.stack.Omitted, removal, creation, s.locate(ctx), s.problems())
}

func (s *switchSync) site() spp.Site {
	return spp.Site{Hostname: s.object.Status.Node, VIP: s.object.Status.ServiceVIP}
}
