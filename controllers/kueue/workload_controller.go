package kueue

import (
	"context"
	"errors"
	"slices"
	"time"

	"k8s.io/client-go/tools/record"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nearside-operator/nearside/internal/module/kueue"
	api "github.com/nearside-operator/nearside/internal/module/kueue/v1beta2"
)

const (
	// cachePause is the time between two looks at a cache that has yet to show our last writes.
	cachePause = 20 * time.Millisecond
	// newNodePause is the time between two rounds while a Workload waits for new nodes.
	newNodePause = 5 * time.Second
)

// reconciler answers all Workloads that wait for our checks. Changes to pods and nodes
// do not wake it: a Workload that does not fit goes back to Kueue, which sends it again.
type reconciler struct {
	client   client.Client
	objects  *observer
	recorder record.EventRecorder
	// replaced has the versions of the Workloads that we have written over, until the cache has moved past them.
	replaced map[client.ObjectKey]string
}

// Reconcile runs one round.
func (r *reconciler) Reconcile(ctx context.Context, _ ctrl.Request) (ctrl.Result, error) {
	if r.cacheIsBehind(ctx) {
		return ctrl.Result{RequeueAfter: cachePause}, nil
	}
	batch, err := r.objects.batch(ctx)
	if err != nil {
		return ctrl.Result{}, err
	}
	// One Workload's failure must not hold up the others.
	var failures []error
	for _, w := range batch.Delayed {
		failures = append(failures, r.evict(ctx, batch, w))
	}
	judged, err := r.judge(ctx, batch)
	failures = append(failures, err)
	for _, answer := range slices.Concat(batch.Answers, judged) {
		failures = append(failures, r.write(ctx, batch, answer))
	}
	if err := errors.Join(failures...); err != nil {
		return ctrl.Result{}, err
	}
	if slices.ContainsFunc(judged, func(a kueue.Answer) bool { return a.State == api.Pending }) {
		return ctrl.Result{RequeueAfter: newNodePause}, nil
	}
	return ctrl.Result{}, nil
}

// cacheIsBehind reports whether a round could miss a Workload that we have passed, and give its room to another.
func (r *reconciler) cacheIsBehind(ctx context.Context) bool {
	for key, version := range r.replaced {
		var cached api.Workload
		if err := r.client.Get(ctx, key, &cached); err == nil && cached.ResourceVersion == version {
			return true
		}
		delete(r.replaced, key)
	}
	return false
}

func (r *reconciler) judge(ctx context.Context, batch *kueue.Batch) ([]kueue.Answer, error) {
	if len(batch.Due) == 0 {
		return nil, nil
	}
	objects, err := r.objects.cluster(ctx)
	if err != nil {
		return nil, err
	}
	round := kueue.NewRound(batch, objects)
	if round.NeedsDRA() {
		if err := r.objects.addDRA(ctx, objects); err != nil {
			return nil, err
		}
	}
	volumes, err := r.objects.volumes(ctx, round.Claims())
	if err != nil {
		return nil, err
	}
	return round.Judge(volumes), nil
}
