package disks

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"
	ctrl "sigs.k8s.io/controller-runtime"

	v1 "github.com/nearside-operator/nearside/api/discoblocks/v1"
	"github.com/nearside-operator/nearside/internal/module/disks"
)

// reading is what the monitor knows of one mounted claim.
type reading struct {
	config ctrl.Request
	// disk is the latest finding, for status.
	disk atomic.Pointer[v1.Disk]

	mu    sync.Mutex
	trend disks.Trend
	// resizeSeen is when the claim was first seen with its unfinished resize, or zero.
	resizeSeen time.Time
	// refusal is the last error from a change, which is not tried again before retryAt.
	refusal  error
	refusals int
	retryAt  time.Time
}

// noteResize returns since when a claim has been seen with an unfinished resize.
func (r *reading) noteResize(claim *corev1.PersistentVolumeClaim, now time.Time) time.Time {
	switch plan, _ := disks.Unsettled(claim); {
	case plan.State != v1.DiskResizing && plan.State != v1.DiskResizeFailed:
		r.resizeSeen = time.Time{}
	case r.resizeSeen.IsZero():
		r.resizeSeen = now
	}
	return r.resizeSeen
}

// readings pass the monitor's findings to the reconciler that writes status.
type readings struct {
	// delay gathers the findings of many nodes into one write.
	delay time.Duration

	mu      sync.Mutex
	byClaim map[types.UID]*reading
	queue   workqueue.TypedRateLimitingInterface[ctrl.Request]
}

// Start makes readings a source of the DiskConfig controller.
func (r *readings) Start(_ context.Context, queue workqueue.TypedRateLimitingInterface[ctrl.Request]) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.queue = queue
	return nil
}

// wake has a DiskConfig reconciled soon. A controller that has yet to start will reconcile them all.
func (r *readings) wake(config ctrl.Request) {
	r.mu.Lock()
	queue := r.queue
	r.mu.Unlock()
	if queue != nil {
		queue.AddAfter(config, r.delay)
	}
}

// of returns a claim's reading, or nil.
func (r *readings) of(claim types.UID) *reading {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.byClaim[claim]
}

// replace keeps these readings and no others.
func (r *readings) replace(current map[types.UID]*reading) {
	r.mu.Lock()
	old := r.byClaim
	r.byClaim = current
	r.mu.Unlock()
	counts := map[v1.DiskState]float64{}
	for claim, reading := range old {
		if current[claim] != reading {
			r.wake(reading.config)
		} else if disk := reading.disk.Load(); disk != nil {
			counts[disk.State]++
		}
	}
	diskStates.Reset()
	for state, count := range counts {
		diskStates.WithLabelValues(string(state)).Set(count)
	}
}
