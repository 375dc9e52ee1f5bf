package spp

import (
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/nearside-operator/nearside/api/spp/v1"
	"github.com/nearside-operator/nearside/internal/operator/condition"
	"github.com/nearside-operator/nearside/internal/operator/deployer"
)

// longestPause is the longest wait between two attempts at something that keeps failing.
const longestPause = 5 * time.Minute

// history is what one sync of a switch leaves for the next. Losing it costs only an early retry or an entry in status.events.
type history struct {
	uid        types.UID
	generation int64
	helper     *deployer.Helper
	// deleted are the pods that the cache may still show as alive.
	deleted sets.Set[types.UID]
	// unwritten are the events that status does not have yet.
	unwritten []string
	// waiting has what the last sync waited for, and since when.
	waiting map[string]time.Time

	mu       sync.Mutex
	backoffs map[string]backoff
}

// backoff is the wait after a failed attempt.
type backoff struct {
	cause error
	// circumstances describe the state in which the attempt failed. In any other state it is repeated at once.
	circumstances string
	pause         time.Duration
	until         time.Time
}

func (r *ReconcileSpp) historyOf(object *v1.Spp) *history {
	r.mu.Lock()
	defer r.mu.Unlock()
	key := client.ObjectKeyFromObject(object)
	h := r.histories[key]
	if h == nil || h.uid != object.UID {
		h = &history{uid: object.UID, helper: deployer.NewHelper(r.client, r.server, r.client.Scheme()), deleted: sets.New[types.UID]()}
		r.histories[key] = h
	}
	if h.generation != object.Generation {
		h.generation, h.backoffs = object.Generation, map[string]backoff{}
	}
	return h
}

func (r *ReconcileSpp) forget(key client.ObjectKey) {
	portCounters.set(key, nil)
	condition.Unexport(&v1.Spp{}, key)
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.histories, key)
}

// backingOff returns the cause of a task's last failure, until it is time to try again.
func (h *history) backingOff(task, circumstances string) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	if b := h.backoffs[task]; b.circumstances == circumstances && time.Now().Before(b.until) {
		return b.cause
	}
	return nil
}

// fail doubles the pause before the task's next attempt, from first up to longest.
func (h *history) fail(task, circumstances string, cause error, first, longest time.Duration) {
	h.mu.Lock()
	defer h.mu.Unlock()
	pause := min(max(2*h.backoffs[task].pause, first), longest)
	h.backoffs[task] = backoff{cause, circumstances, pause, time.Now().Add(pause)}
}

func (h *history) succeed(task string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	delete(h.backoffs, task)
}
