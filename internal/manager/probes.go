package manager

import (
	"context"
	"errors"
	"net/http"
	"sync/atomic"

	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
)

// addProbes makes a manager ready once it can take over, since a rollout then stops the one that leads.
//
// The modules have no say in it, as OLM passes on a corrected Subscription only after a rollout has ended.
func addProbes(mgr ctrl.Manager) error {
	var synced atomic.Bool
	// Runnables start once the caches have synced, as does the election.
	markSynced := everyReplica(func(context.Context) error {
		synced.Store(true)
		return nil
	})
	ready := func(*http.Request) error {
		if !synced.Load() {
			return errors.New("the caches have not synced")
		}
		return nil
	}
	return errors.Join(mgr.Add(markSynced), mgr.AddHealthzCheck("ping", healthz.Ping), mgr.AddReadyzCheck("caches", ready))
}
