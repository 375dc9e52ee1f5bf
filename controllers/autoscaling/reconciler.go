package autoscaling

import (
	"context"
	"errors"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/tools/record"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nearside-operator/nearside/internal/module/autoscaling"
	"github.com/nearside-operator/nearside/internal/module/guard"
	"github.com/nearside-operator/nearside/internal/module/host"
	"github.com/nearside-operator/nearside/internal/text"
)

const (
	// After a round, the next waits for at least minPause, and for pauseFactor times as long as the decision took.
	minPause, pauseFactor = 200 * time.Millisecond, 3
	// unsettledInterval is the time between rounds while pods or nodes come of age, and retryInterval that after an error.
	unsettledInterval, retryInterval = time.Second, 5 * time.Second
	// reminderInterval repeats an event before the API server drops it.
	reminderInterval = 30 * time.Minute
	maxMessage       = 1020
)

var errNoScheduler = errors.New("no node is asked for, as Nearside's own scheduler does not run; create a NUMAResourcesScheduler without imageSpec")

// reconciler runs rounds over the whole cluster, since all pods and nodes compete for the same room. It is a loop
// and no controller, because the cached pods and reports are of types that a controller's watches cannot deliver.
type reconciler struct {
	objects  *observer
	settings *settingsSource
	client   client.Client
	recorder record.EventRecorder

	// irremovable is kept until all nodes have been tried, and the cluster has changed since.
	irremovable       sets.Set[string]
	stale, unfinished bool
	// told has when each notice of the last round became an event.
	told map[noticeKey]time.Time
}

type noticeKey struct {
	pod             types.UID
	reason, message string
}

// pace says when the next round is due at the earliest, and when at the latest.
type pace struct{ pause, interval time.Duration }

func (r *reconciler) run(ctx context.Context) error {
	defer func() {
		placeholderPods.Reset()
		guardedNodes.Reset()
		cappedPods.Reset()
	}()
	for {
		next, err := r.round(ctx)
		if err != nil && ctx.Err() == nil {
			ctrl.LoggerFrom(ctx).Error(err, "A round of module autoscaling has failed")
			next.interval = retryInterval
		}
		host.Warn(ctx, "round", err)
		if !guard.Sleep(ctx, max(next.pause, minPause)) {
			return nil
		}
		select {
		case <-ctx.Done():
			return nil
		case <-r.objects.changed:
			r.stale = true
		case <-time.After(next.interval):
		}
	}
}

func (r *reconciler) round(ctx context.Context) (pace, error) {
	ctx, cancel := context.WithTimeout(ctx, host.ReconcileTimeout)
	defer cancel()
	in, stored, err := r.observe(ctx)
	if err != nil {
		return pace{}, err
	}
	plan := autoscaling.Decide(in)
	next := pace{pauseFactor * time.Since(in.Now), host.UpkeepInterval}
	r.stale, r.unfinished = r.stale || plan.Unsettled, plan.Unfinished
	if err := stored.store(ctx, r.client, plan.State); err != nil {
		return next, err
	}
	r.report(plan)
	w := &writer{reconciler: r}
	err = w.write(ctx, plan)
	if plan.Unsettled || plan.Unfinished || w.incomplete {
		next.interval = unsettledInterval
	}
	return next, err
}

func (r *reconciler) observe(ctx context.Context) (*autoscaling.Input, *storedState, error) {
	settings, err := r.settings.read(ctx, r.objects.cache)
	if err != nil {
		return nil, nil, err
	}
	stored, err := readState(ctx, r.objects.server, r.objects.env.Namespace)
	if err != nil {
		return nil, nil, err
	}
	in, err := r.objects.input(ctx, settings)
	if err != nil {
		return nil, nil, err
	}
	if r.stale && !r.unfinished {
		r.stale, r.irremovable = false, sets.New[string]()
	}
	in.State, in.Irremovable = stored.State, r.irremovable
	if in.SchedulerName == "" {
		host.Warn(ctx, "scheduler", errNoScheduler)
	} else {
		host.Warn(ctx, "scheduler", nil)
	}
	return in, stored, nil
}

// report sets the metrics, and tells the pods what is new.
func (r *reconciler) report(plan *autoscaling.Plan) {
	for _, outcome := range plan.Outcomes {
		addedNodes.WithLabelValues(string(outcome)).Inc()
	}
	placeholderPods.WithLabelValues().Set(float64(plan.Placeholders))
	guardedNodes.WithLabelValues().Set(float64(plan.Guarded))
	cappedPods.WithLabelValues().Set(float64(plan.Capped))
	told := make(map[noticeKey]time.Time, len(plan.Notices))
	for _, notice := range plan.Notices {
		key := noticeKey{notice.Pod.UID, notice.Reason, notice.Message}
		told[key] = r.told[key]
		if time.Since(told[key]) > reminderInterval {
			r.recorder.Event(notice.Pod, notice.Type, notice.Reason, text.Cut(notice.Message, maxMessage))
			told[key] = time.Now()
		}
	}
	r.told = told
}
