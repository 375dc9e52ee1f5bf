package cloud

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/time/rate"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/nearside-operator/nearside/internal/module/guard"
	"github.com/nearside-operator/nearside/internal/operator/condition"
)

const (
	throttleAttempts = 3
	throttlePause    = 250 * time.Millisecond
	// maxPages ends a listing whose tokens never do.
	maxPages = 200
)

var calls = prometheus.NewCounterVec(prometheus.CounterOpts{
	Name: "nearside_nodes_cloud_calls_total",
	Help: "Requests that the nodes module sent to a cloud or a state store.",
}, []string{"call", "outcome"})

func init() { metrics.Registry.MustRegister(calls) }

// outcome is how a request ended, in terms that all vendors share.
type outcome string

const (
	succeeded outcome = "ok"
	missing   outcome = "missing"
	denied    outcome = "denied"
	throttled outcome = "throttled"
	timedOut  outcome = "timeout"
	failed    outcome = "failed"
)

var (
	// errMissing is for the caller to explain, since only it knows what was asked for.
	errMissing = errors.New("not found")
	// errStalled marks a failure that a single key of a batch can cause.
	errStalled = errors.New("the call failed")
)

// marked is an error for which errors.Is also matches its mark.
type marked struct {
	error
	mark error
}

func (m marked) Is(target error) bool { return target == m.mark }
func (m marked) Unwrap() error        { return m.error }

// caller sends requests at a limited rate, each with a deadline. The vendors' own retries
// are off where they can be, so that every attempt is paced and counted.
type caller struct {
	limiter  *rate.Limiter
	timeout  time.Duration
	classify func(error) outcome
}

func newCaller(options Options, classify func(error) outcome) *caller {
	burst := max(1, int(2*options.CallsPerSecond))
	return &caller{limiter: rate.NewLimiter(rate.Limit(options.CallsPerSecond), burst), timeout: options.CallTimeout, classify: classify}
}

// call sends one request, and again if it is throttled. The message of a denial names the permission.
func (c *caller) call(ctx context.Context, name, permission string, send func(context.Context) error) error {
	for attempt := 1; ; attempt++ {
		if err := c.limiter.Wait(ctx); err != nil {
			return err
		}
		result, err := c.attempt(ctx, send)
		calls.WithLabelValues(name, string(result)).Inc()
		if result != throttled || attempt == throttleAttempts {
			return c.explain(name, permission, result, err)
		}
		pause := throttlePause << attempt
		if !guard.Sleep(ctx, pause/2+rand.N(pause/2)) {
			return ctx.Err()
		}
	}
}

func (c *caller) attempt(ctx context.Context, send func(context.Context) error) (outcome, error) {
	ctx, cancel := context.WithTimeout(ctx, c.timeout)
	defer cancel()
	switch err := send(ctx); {
	case err == nil:
		return succeeded, nil
	case ctx.Err() != nil:
		return timedOut, err
	default:
		return c.classify(err), err
	}
}

func (c *caller) explain(name, permission string, result outcome, err error) error {
	switch result {
	case succeeded:
		return nil
	case missing:
		return marked{condition.Blocked(ReasonUnavailable, "%s found nothing: %.400s; check the endpoint, region and project", name, err), errMissing}
	case denied:
		return condition.Blocked(ReasonDenied, "%s was denied: %.400s; check the manager's cloud credentials, and grant them %s", name, err, permission)
	case throttled:
		return condition.Blocked(ReasonThrottled,
			"the cloud is throttling %s; if that lasts, lower callsPerSecond in settings.yaml, or have the account's quota raised", name)
	case timedOut:
		return marked{condition.Blocked(ReasonUnavailable,
			"%s had no answer in %s; check the manager's route to the cloud, or raise callTimeout in settings.yaml", name, c.timeout), errStalled}
	default:
		return marked{condition.Blocked(ReasonUnavailable,
			"%s failed: %.400s; if that lasts, check the endpoint and the manager's cloud credentials", name, err), errStalled}
	}
}

// list calls page with each token until there is none. A page may be empty and yet not the last.
func (c *caller) list(ctx context.Context, name, permission string, page func(ctx context.Context, token string) (next string, err error)) error {
	token := ""
	for range maxPages {
		err := c.call(ctx, name, permission, func(ctx context.Context) error {
			next, err := page(ctx, token)
			if err == nil {
				token = next
			}
			return err
		})
		if err != nil || token == "" {
			return err
		}
	}
	return c.explain(name, permission, failed, fmt.Errorf("still not done after %d pages", maxPages))
}
