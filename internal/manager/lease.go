package manager

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
	"k8s.io/client-go/util/retry"
	ctrl "sigs.k8s.io/controller-runtime"

	"github.com/nearside-operator/nearside/internal/module/guard"
)

// +kubebuilder:rbac:namespace=nearside,groups=coordination.k8s.io,resources=leases,verbs=create
// +kubebuilder:rbac:namespace=nearside,groups=coordination.k8s.io,resources=leases,resourceNames=nearside-manager,verbs=get;update

// leaseName differs from the lease of the operator that we replace, so that we can run and say that it does too.
const leaseName = "nearside-manager"

const (
	// A leader rides out the restart of a single-node cluster's API server. It gives up after
	// renewInterval + retryPeriod + renewDeadline without a renewal, which must be less than leaseDuration.
	leaseDuration, renewDeadline, renewInterval = 137 * time.Second, 107 * time.Second, 25 * time.Second
	// retryPeriod is how often a standby looks whether the lease is free.
	retryPeriod = time.Second
	// stopTimeout is for controllers and modules to stop, and releaseTimeout for what follows. The pod's grace period covers both.
	stopTimeout, releaseTimeout = 20 * time.Second, 5 * time.Second
)

// lease is the manager's lock. A standby takes it as soon as it is released, so by then nothing may write any more.
type lease struct {
	resourcelock.Interface
	// notBefore is when this manager may first take the lease.
	notBefore time.Time
	// renewed is when the last renewal was sent.
	renewed time.Time
	writes  writeGate
}

func newLease(config *rest.Config, namespace string) (*lease, error) {
	hostname, err := os.Hostname()
	if err != nil {
		return nil, err
	}
	holder := resourcelock.ResourceLockConfig{Identity: hostname + "_" + string(uuid.NewUUID())}
	lock, err := resourcelock.NewFromKubeconfig(resourcelock.LeasesResourceLock, namespace, leaseName, holder, config, renewDeadline)
	return &lease{Interface: lock}, err
}

// govern makes a manager act only while it holds the lease. The manager must use the configuration that it returns.
func (l *lease) govern(config *rest.Config, options *ctrl.Options) *rest.Config {
	options.LeaderElection, options.LeaderElectionID, options.LeaderElectionResourceLockInterface = true, leaseName, l
	options.LeaseDuration, options.RenewDeadline, options.RetryPeriod = new(leaseDuration), new(renewDeadline), new(retryPeriod)
	config = rest.CopyConfig(config)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return gatedTransport{next: next, gate: &l.writes} })
	return config
}

// Get holds the elector back until notBefore.
func (l *lease) Get(ctx context.Context) (*resourcelock.LeaderElectionRecord, []byte, error) {
	guard.Sleep(ctx, time.Until(l.notBefore))
	return l.Interface.Get(ctx)
}

// Update skips a renewal that is not due. The elector has one period for both, and would renew as often as a standby looks.
func (l *lease) Update(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	if time.Since(l.renewed) < renewInterval {
		return nil
	}
	sent := time.Now()
	if err := l.Interface.Update(ctx, record); err != nil {
		return err
	}
	l.renewed = sent
	return nil
}

// release is for after the manager has returned. The manager's own release would not stop the writes of a runnable that has overrun its time.
func (l *lease) release(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), releaseTimeout)
	defer cancel()
	err := l.writes.shut(ctx)
	if err == nil {
		err = retry.OnError(retry.DefaultRetry, apierrors.IsConflict, func() error { return l.vacate(ctx) })
	}
	if err != nil && !apierrors.IsNotFound(err) {
		ctrl.Log.Error(err, "Could not release the lease; if this manager held it, the next waits until it expires")
	}
}

func (l *lease) vacate(ctx context.Context) error {
	held, _, err := l.Interface.Get(ctx)
	if err != nil || held.HolderIdentity != l.Identity() {
		return err
	}
	now := metav1.Now()
	return l.Interface.Update(ctx, resourcelock.LeaderElectionRecord{
		LeaderTransitions: held.LeaderTransitions, LeaseDurationSeconds: 1, AcquireTime: now, RenewTime: now,
	})
}

var errStopped = errors.New("the manager has stopped, and writes no more")

// writeGate ends the process's writes to the API server. Each write holds it for reading.
type writeGate struct {
	mu     sync.RWMutex
	closed bool
}

// shut refuses new writes, and waits for those that are under way.
func (g *writeGate) shut(ctx context.Context) error {
	done := make(chan struct{})
	go func() {
		g.mu.Lock()
		defer g.mu.Unlock()
		g.closed = true
		close(done)
	}()
	select {
	case <-done:
		return nil
	case <-ctx.Done():
		return fmt.Errorf("waiting for a write that is under way: %w", ctx.Err())
	}
}

type gatedTransport struct {
	next http.RoundTripper
	gate *writeGate
}

func (t gatedTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.Method == http.MethodGet {
		return t.next.RoundTrip(request)
	}
	t.gate.mu.RLock()
	defer t.gate.mu.RUnlock()
	if t.gate.closed {
		return nil, errStopped
	}
	return t.next.RoundTrip(request)
}

// WrappedRoundTripper lets client-go find the transport below.
func (t gatedTransport) WrappedRoundTripper() http.RoundTripper { return t.next }
