package bench

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/nearside-operator/nearside/lab/internal/cluster"
)

// leaseName is the lease of a contender that elects a leader.
const leaseName = "bench"

// replicas are the processes of one scheduler. One that exits is started again, as a kubelet would.
type replicas struct {
	bed *bed
	// running has nil for a replica that is starting.
	running []atomic.Pointer[scheduler]
	// leader is the replica that awaitStandby last found leading.
	leader *scheduler
	stop   func()
}

// startReplicas returns once each has read the cluster. Several elect a leader, with the default timings.
func (b *bed) startReplicas(ctx context.Context, c contender, count int) (*replicas, error) {
	running, cancel := context.WithCancel(ctx)
	var supervisors sync.WaitGroup
	r := &replicas{bed: b, running: make([]atomic.Pointer[scheduler], count), stop: func() { cancel(); supervisors.Wait() }}
	c.elects = count > 1
	for i := range count {
		replica := c
		replica.name = fmt.Sprint(c.name, "-", i)
		s, err := b.startScheduler(ctx, replica)
		if err != nil {
			r.stop()
			return nil, err
		}
		r.running[i].Store(s)
		supervisors.Go(func() { r.supervise(running, replica, &r.running[i]) })
	}
	return r, nil
}

func (r *replicas) supervise(ctx context.Context, c contender, slot *atomic.Pointer[scheduler]) {
	for s := slot.Load(); ; slot.Store(s) {
		select {
		case <-ctx.Done():
			s.Kill()
			return
		case <-s.Done():
			slot.Store(nil)
		}
		var err error
		if s, err = r.bed.startScheduler(ctx, c); err != nil {
			if ctx.Err() == nil {
				r.bed.Fail(fmt.Errorf("restarting %s: %w", c.name, err))
			}
			return
		}
	}
}

// awaitStandby waits until all replicas run and only one claims to lead, which a deposed one does until it exits.
func (r *replicas) awaitStandby(ctx context.Context) error {
	return r.bed.Await(ctx, "a leader with a standby", func(ctx context.Context) error {
		leaders := 0
		for i := range r.running {
			s := r.running[i].Load()
			if s == nil {
				return errors.New("a replica is starting")
			}
			leads, err := s.leads(ctx)
			if err != nil {
				return err
			}
			if leads {
				r.leader = s
				leaders++
			}
		}
		if leaders != 1 {
			return fmt.Errorf("%d replicas claim to lead", leaders)
		}
		return nil
	})
}

func (s *scheduler) leads(ctx context.Context) (bool, error) {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second) // a frozen replica never answers
	defer cancel()
	metrics, err := s.get(ctx, "/metrics")
	if err != nil {
		return false, err
	}
	status, err := numberAfter(metrics, `leader_election_master_status{name="kube-scheduler"} `)
	return status == 1, err
}

// freezeLeader stops the leader's process. The function that it returns lets it go on once another replica holds the lease.
func (r *replicas) freezeLeader(ctx context.Context) (thaw func() error, err error) {
	frozen := r.leader
	if err := frozen.signal(syscall.SIGSTOP); err != nil {
		return nil, err
	}
	holder, err := r.holder(ctx)
	if err != nil {
		return nil, err
	}
	return func() error {
		err := r.bed.Await(ctx, "a standby to take over", func(ctx context.Context) error {
			now, err := r.holder(ctx)
			if err == nil && now == holder {
				return errors.New("the frozen replica still holds the lease")
			}
			return err
		})
		return errors.Join(err, frozen.signal(syscall.SIGCONT))
	}, nil
}

func (r *replicas) holder(ctx context.Context) (string, error) {
	lease, err := r.bed.Clientset.CoordinationV1().Leases(cluster.Namespace).Get(ctx, leaseName, metav1.GetOptions{})
	if err != nil {
		return "", err
	}
	return ptr.Deref(lease.Spec.HolderIdentity, ""), nil
}
