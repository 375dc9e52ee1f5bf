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

// memory is what one pass leaves for the next. Losing it costs only an early retry or an entry in status.events.
type memory struct {
	uid        types.UID
	generation int64
	helper     *deployer.Helper
	// deleted are the pods that the cache may still show as alive.
	deleted sets.Set[types.UID]
	// unwritten are the events that status does not have yet.
	unwritten []string
	// waiting has what the last pass waited for, and since when.
	waiting map[string]time.Time

	mu       sync.Mutex
	setbacks map[string]setback
}

// setback is an attempt that failed, and is not worth repeating at once.
type setback struct {
	cause error
	// circumstances are those in which it failed. In others it is tried again at once.
	circumstances string
	pause         time.Duration
	until         time.Time
}

func (r *ReconcileSpp) recall(object *v1.Spp) *memory {
	r.mu.Lock()
	defer r.mu.Unlock()
	key := client.ObjectKeyFromObject(object)
	m := r.memories[key]
	if m == nil || m.uid != object.UID {
		m = &memory{uid: object.UID, helper: deployer.NewHelper(r.client, r.server, r.client.Scheme()), deleted: sets.New[types.UID]()}
		r.memories[key] = m
	}
	if m.generation != object.Generation {
		m.generation, m.setbacks = object.Generation, map[string]setback{}
	}
	return m
}

func (r *ReconcileSpp) forget(key client.ObjectKey) {
	portCounters.set(key, nil)
	condition.Unexport(&v1.Spp{}, key)
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.memories, key)
}

// resting returns the cause of a task's last failure, until it is time to try again.
func (m *memory) resting(task, circumstances string) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if s := m.setbacks[task]; s.circumstances == circumstances && time.Now().Before(s.until) {
		return s.cause
	}
	return nil
}

// fail doubles the pause before the task's next attempt, from first up to longest.
func (m *memory) fail(task, circumstances string, cause error, first, longest time.Duration) {
	m.mu.Lock()
	defer m.mu.Unlock()
	pause := min(max(2*m.setbacks[task].pause, first), longest)
	m.setbacks[task] = setback{cause, circumstances, pause, time.Now().Add(pause)}
}

func (m *memory) succeed(task string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.setbacks, task)
}
