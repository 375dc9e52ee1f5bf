package manager

import (
	"context"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	nropv1 "github.com/nearside-operator/nearside/api/nodetopology/v1"
	"github.com/nearside-operator/nearside/internal/ledger"
)

// selectionFrom tells modules which nodes the node groups select, since they cannot import the NUMA API.
func selectionFrom(cache client.Reader) func(context.Context) (ledger.Selection, error) {
	return func(ctx context.Context) (ledger.Selection, error) {
		var operator nropv1.NUMAResourcesOperator
		if err := cache.Get(ctx, client.ObjectKey{Name: nropv1.OperatorObjectName}, &operator); err != nil {
			return ledger.Selection{}, client.IgnoreNotFound(err)
		}
		return ledger.NewSelection(operator.Status.SelectedNodes), nil
	}
}

// schedulerNameFrom tells modules the name of our own scheduler, since they cannot import the NUMA API.
func schedulerNameFrom(cache client.Reader) func(context.Context) (string, error) {
	return func(ctx context.Context) (string, error) {
		var scheduler nropv1.NUMAResourcesScheduler
		err := cache.Get(ctx, client.ObjectKey{Name: nropv1.SchedulerObjectName}, &scheduler)
		if err != nil || scheduler.Spec.SchedulerImage != "" {
			return "", client.IgnoreNotFound(err)
		}
		return scheduler.Status.SchedulerName, nil
	}
}

// makeRoomAfterFrom tells modules when our own scheduler begins to make room for a pod.
func makeRoomAfterFrom(cache client.Reader) func(context.Context) (time.Duration, error) {
	return func(ctx context.Context) (time.Duration, error) {
		var scheduler nropv1.NUMAResourcesScheduler
		err := cache.Get(ctx, client.ObjectKey{Name: nropv1.SchedulerObjectName}, &scheduler)
		room := scheduler.Spec.MakeRoom
		if err != nil || room == nil || room.Mode != nropv1.MakeRoomHold && room.Mode != nropv1.MakeRoomMove {
			return 0, client.IgnoreNotFound(err)
		}
		return room.AfterOrDefault(), nil
	}
}
