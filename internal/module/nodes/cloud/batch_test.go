package cloud

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	. "github.com/onsi/gomega"
)

// These run on a simulated clock, which a Ginkgo spec cannot use.

// stream asks for keys with pauses between them, and returns each key's error.
func stream[V any](b *batcher[V], keys int, pause func() time.Duration, check func(asked time.Time, value V)) []error {
	errs := make([]error, keys)
	var asking sync.WaitGroup
	for i := range keys {
		asking.Go(func() {
			asked := time.Now()
			value, err := b.get(context.Background(), fmt.Sprintf("%04d", i))
			if errs[i] = err; err == nil && check != nil {
				check(asked, value)
			}
		})
		time.Sleep(pause())
	}
	asking.Wait()
	return errs
}

// clock is an API that answers after a second with the time of the call, unless fail says otherwise.
func clock(calls *atomic.Int64, fail func(keys []string) error) *batcher[time.Time] {
	return &batcher[time.Time]{ctx: context.Background(), size: 200, fetch: func(_ context.Context, keys []string) (map[string]time.Time, error) {
		calls.Add(1)
		values := map[string]time.Time{}
		for _, key := range keys {
			values[key] = time.Now()
		}
		time.Sleep(time.Second)
		return values, fail(keys)
	}}
}

func never([]string) error  { return nil }
func atOnce() time.Duration { return 0 }

func TestAStreamOfQuestionsSharesFewCalls(t *testing.T) {
	for _, over := range []time.Duration{0, time.Second, 10 * time.Second, 75 * time.Second} {
		synctest.Test(t, func(t *testing.T) {
			g, random := NewWithT(t), rand.New(rand.NewPCG(1, uint64(over)))
			var calls atomic.Int64
			errs := stream(clock(&calls, never), 1000, func() time.Duration { return time.Duration(random.ExpFloat64() * float64(over) / 1000) },
				func(asked, sent time.Time) {
					if wait := sent.Sub(asked); wait < 0 || wait > maxWindow {
						t.Errorf("a call was sent %s after its question", wait)
					}
				})
			g.Expect(errs).To(HaveEach(Succeed()))
			g.Expect(calls.Load()).To(BeNumerically("<=", 20), "1,000 questions over %s", over)
		})
	}
}

func TestAQuestionDoesNotJoinACallInFlight(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var calls atomic.Int64
		b := clock(&calls, never)
		first := b.ask("key")
		time.Sleep(minWindow + time.Millisecond)
		second := b.ask("key")
		<-first.done
		<-second.done
		NewWithT(t).Expect(second.value).To(BeTemporally(">", first.value))
	})
}

func TestKeysThatStallACallFailAlone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var calls atomic.Int64
		errs := stream(clock(&calls, func(keys []string) error {
			if slices.Contains(keys, "0007") || slices.Contains(keys, "0150") {
				return errStalled
			}
			return nil
		}), 200, atOnce, nil)
		for i, err := range errs {
			if (err != nil) != (i == 7 || i == 150) {
				t.Errorf("key %d: %v", i, err)
			}
		}
	})
}

func TestAnOutageOrADenialDoesNotMultiplyCalls(t *testing.T) {
	for cause, want := range map[error]int64{errStalled: 1 + splitWays, errors.New("denied"): 1} {
		synctest.Test(t, func(t *testing.T) {
			g := NewWithT(t)
			var calls atomic.Int64
			g.Expect(stream(clock(&calls, func([]string) error { return cause }), 200, atOnce, nil)).To(HaveEach(MatchError(cause)))
			g.Expect(calls.Load()).To(Equal(want))
		})
	}
}

func TestAPanicInACallIsAnError(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var calls atomic.Int64
		errs := stream(clock(&calls, func([]string) error { panic("odd reply") }), 2, atOnce, nil)
		NewWithT(t).Expect(errs).To(HaveEach(MatchError(ContainSubstring("odd reply"))))
	})
}
