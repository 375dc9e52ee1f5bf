package lease_test

import (
	"context"
	"errors"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"

	"github.com/nearside-operator/nearside/scheduler/internal/lease"
)

func TestLease(t *testing.T) {
	RegisterFailHandler(Fail)
	SetDefaultEventuallyTimeout(time.Minute)
	RunSpecs(t, "Lease")
}

type record = resourcelock.LeaderElectionRecord

// storedLock stands in for a Lease. Its writes take delay, and then end with failure.
type storedLock struct {
	resourcelock.Interface
	record  record
	delay   time.Duration
	failure error
}

func (*storedLock) Identity() string { return "us" }

func (l *storedLock) Get(context.Context) (*record, []byte, error) { return new(l.record), nil, nil }

func (l *storedLock) Update(_ context.Context, r record) error {
	time.Sleep(l.delay)
	if l.failure == nil {
		l.record = r
	}
	return l.failure
}

var _ = Describe("A guard", func() {
	var (
		guard  *lease.Guard
		stored *storedLock
		lock   resourcelock.Interface
	)
	ours := record{HolderIdentity: "us"}
	watch := func(renewDeadline time.Duration) {
		guard, stored = &lease.Guard{}, &storedLock{}
		election := &leaderelection.LeaderElectionConfig{Lock: stored, RenewDeadline: renewDeadline}
		guard.Watch(election)
		lock = election.Lock
	}
	allows := func(ctx context.Context) bool {
		ctx, cancel := context.WithTimeout(ctx, 200*time.Millisecond)
		defer cancel()
		return guard.Do(ctx, func(context.Context) error { return nil }) == nil
	}
	BeforeEach(func() { watch(time.Hour) })

	It("allows everything without an election", func(ctx SpecContext) {
		guard = &lease.Guard{}
		Expect(guard.Await(ctx)).To(Succeed())
		Expect(allows(ctx)).To(BeTrue())
	})

	It("holds a call back until the lease is won, and ends it with the configured deadline", func(ctx SpecContext) {
		deadlines := make(chan time.Time, 1)
		go func() {
			_ = guard.Do(ctx, func(ctx context.Context) error {
				deadline, _ := ctx.Deadline()
				deadlines <- deadline
				return nil
			})
		}()
		Consistently(deadlines).ShouldNot(Receive())
		Expect(lock.Update(ctx, ours)).To(Succeed())
		Eventually(deadlines).Should(Receive(BeTemporally("~", time.Now().Add(time.Hour), time.Minute)))
	})

	It("counts from when a renewal was sent, since the replica may freeze before it reads the answer", func(ctx SpecContext) {
		watch(10 * time.Millisecond)
		stored.delay = 20 * time.Millisecond
		Expect(lock.Update(ctx, ours)).To(Succeed())
		Expect(allows(ctx)).To(BeFalse())
	})

	It("rides out a renewal that did not reach the API server", func(ctx SpecContext) {
		Expect(lock.Update(ctx, ours)).To(Succeed())
		stored.failure = errors.New("connection refused")
		Expect(lock.Update(ctx, ours)).NotTo(Succeed())
		Expect(allows(ctx)).To(BeTrue())
	})

	It("lets a deposed leader neither act, lead again, nor release its successor's lease", func(ctx SpecContext) {
		Expect(lock.Update(ctx, ours)).To(Succeed())
		stored.record = record{HolderIdentity: "successor"}
		Expect(lock.Get(ctx)).Error().NotTo(HaveOccurred())
		Expect(lock.Update(ctx, ours)).NotTo(Succeed())
		Expect(lock.Update(ctx, record{})).NotTo(Succeed())
		Expect(stored.record.HolderIdentity).To(Equal("successor"))
		Expect(allows(ctx)).To(BeFalse())
	})

	It("finishes the calls under way before it hands over", func(ctx SpecContext) {
		Expect(lock.Update(ctx, ours)).To(Succeed())
		running, stop := context.WithCancel(ctx)
		released := make(chan error, 1)
		Expect(guard.Do(running, func(call context.Context) error {
			stop()
			go func() { released <- lock.Update(ctx, record{}) }()
			Consistently(released).ShouldNot(Receive())
			return call.Err()
		})).To(Succeed())
		Eventually(released).Should(Receive(Succeed()))
		Expect(allows(ctx)).To(BeFalse())
	})
})
