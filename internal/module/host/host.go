// Package host runs each optional module on a manager of its own, so that one that lacks rights,
// fails or panics leaves the others running. It tells the objects of a module that is not running why,
// and publishes each module's health on the manager's pod.
// Package guard says which crashes cannot be contained.
package host

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	toolscache "k8s.io/client-go/tools/cache"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/metrics"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/nearside-operator/nearside/internal/ledger"
	"github.com/nearside-operator/nearside/internal/module"
	"github.com/nearside-operator/nearside/internal/module/guard"
	"github.com/nearside-operator/nearside/internal/module/webhook"
	"github.com/nearside-operator/nearside/internal/operator/condition"
	"github.com/nearside-operator/nearside/internal/operator/platform"
	"github.com/nearside-operator/nearside/internal/placement"
	"github.com/nearside-operator/nearside/internal/wellknown"
)

// ReconcileTimeout is the deadline of one reconcile in a module, unless its controller sets another.
const ReconcileTimeout = 5 * time.Minute

var running = prometheus.NewGaugeVec(prometheus.GaugeOpts{
	Name: "nearside_module_running",
	Help: "For each module that is turned on, 1 if it runs, and 0 if it lacks rights or has failed.",
}, []string{"module"})

func init() { metrics.Registry.MustRegister(running) }

// Env is what a module may need to know about the installation.
type Env struct {
	Namespace string
	// Pod names the manager's own, which shows the modules' health. It is empty outside a pod.
	Pod string
	// Alone is set in a process that runs one module without the manager. Its rights come with its own manifest, and are not checked.
	Alone bool
	// ListError is what is wrong with the list of modules, if anything.
	ListError error
	Cluster   platform.Cluster
	// SchedulerName returns the name that Nearside's own scheduler serves. It is empty if that does not run.
	SchedulerName func(context.Context) (string, error)
	// MakeRoomAfter returns how long a pod waits before that scheduler holds nodes or moves pods for it. It is 0 if it does neither.
	MakeRoomAfter func(context.Context) (time.Duration, error)
	// Image is the manager's own.
	Image       wellknown.Image
	WebhookPort int
	// Selection returns the nodes that the node groups select.
	Selection func(context.Context) (ledger.Selection, error)
	// Steer, if not nil, returns a cluster whose new pods get what another module adds to them.
	Steer func(*placement.Cluster) *placement.Cluster
	// Webhooks is shared by all modules. Add sets it.
	Webhooks   *webhook.Server
	ClusterAPI ClusterAPI
}

// ClusterAPI has the two flags that Cluster API wants of every provider. Each is empty to take all objects.
type ClusterAPI struct{ Namespace, WatchFilter string }

// Definition plugs a module into the manager.
type Definition struct {
	module.Module
	// AddToScheme registers the kinds that the module uses, beyond the built-in ones.
	AddToScheme func(*runtime.Scheme) error
	// Kinds are the module's own. Each has status.conditions, a list of metav1.Condition.
	Kinds []client.Object
	// Translate is set if another project defines Kinds. It turns [ConditionRunning], which has no reason while
	// the module runs, into the condition that this project reads. It returns nil for an object that is not the module's.
	// Such objects are left alone while the module is off.
	Translate func(*unstructured.Unstructured, metav1.Condition) *metav1.Condition
	// Configure, if set, adjusts the options of the module's manager, such as its cache.
	Configure func(Env, *ctrl.Options)
	// Setup registers the module's controllers. After a failure it is called again, with a new
	// manager; ctx ends with that manager.
	Setup func(ctx context.Context, mgr ctrl.Manager, env Env) error
	// SetupCore, if set, registers with the core's manager what must also run while the module is off.
	// That has only the core's rights, and must neither fail nor panic.
	SetupCore func(core ctrl.Manager, env Env, enabled bool) error
}

// Add makes the leader of core run the enabled modules, and speak for those that do not run.
func Add(core ctrl.Manager, definitions []Definition, enabled []module.Module, env Env) error {
	env.Webhooks = webhook.NewServer(env.Namespace, env.WebhookPort, env.Cluster.TLS)
	publisher := &publisher{core: core, env: env, changed: newSignal()}
	for _, d := range definitions {
		scheme := runtime.NewScheme()
		if err := errors.Join(clientgoscheme.AddToScheme(scheme), d.AddToScheme(scheme)); err != nil {
			return fmt.Errorf("module %s: %w", d.Name, err)
		}
		h := &host{Definition: d, core: core, scheme: scheme, env: env, notice: &notice{wake: newSignal(), translate: d.Translate}, changed: publisher.changed}
		task := h.stayOff
		if slices.Contains(enabled, d.Module) {
			task, publisher.hosts = h.supervise, append(publisher.hosts, h)
		} else if d.Translate != nil {
			h.Kinds = nil // only the module's role covers another project's kinds
		}
		if err := errors.Join(core.Add(manager.RunnableFunc(task)), core.Add(manager.RunnableFunc(h.postNotices))); err != nil {
			return err
		}
		if d.SetupCore == nil {
			continue
		}
		if err := d.SetupCore(core, env, slices.Contains(enabled, d.Module)); err != nil {
			return fmt.Errorf("module %s: %w", d.Name, err)
		}
	}
	return core.Add(publisher)
}

type host struct {
	Definition
	core   ctrl.Manager
	scheme *runtime.Scheme
	env    Env
	notice *notice
	// health is that of the module's latest run, and changed wakes its publisher.
	health  atomic.Pointer[health]
	changed signal
}

func (h *host) stayOff(context.Context) error {
	h.notice.set(ReasonOff, fmt.Sprintf(
		"module %s is off, so nothing acts on this object; run `kubectl numa enable %[1]s`, "+
			"or bind ClusterRole %s to the manager and add %[1]s to its %[3]s variable",
		h.Name, h.ClusterRole(), module.EnvVar))
	return nil
}

// supervise keeps the module running until ctx ends. It never fails, which would stop the core.
func (h *host) supervise(ctx context.Context) error {
	var retries backoff
	var lastPanic error
	for {
		running.WithLabelValues(h.Name).Set(0)
		started := time.Now()
		reason, err := ReasonLacksRights, h.checkRights(ctx)
		if err == nil {
			reason, err = ReasonFailed, guard.Task(func() error { return h.run(ctx, lastPanic) })()
		}
		if ctx.Err() != nil {
			return nil
		}
		switch {
		case errors.Is(err, guard.ErrPanic):
			lastPanic = fmt.Errorf("it was restarted after a %w", err)
		case errors.Is(err, errUnbound):
			reason = ReasonLacksRights
		}
		running.WithLabelValues(h.Name).Set(0)
		if h.notice.set(reason, fmt.Sprintf("module %s is not running: %v", h.Name, err)) {
			h.changed.send()
			h.core.GetLogger().Error(err, "A module is not running; the rest carries on", "module", h.Name)
		}
		if !guard.Sleep(ctx, retries.next(reason, time.Since(started))) {
			return nil
		}
	}
}

func (h *host) run(ctx context.Context, lastPanic error) error {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	ctx = guard.WithStop(ctx, stop)
	ctx = withHealth(ctx, h.changed)
	h.health.Store(healthOf(ctx))
	Warn(ctx, panicTopic, lastPanic)
	defer h.forgetConditions()

	plain, err := ctrl.NewManager(h.core.GetConfig(), h.options(ctx, stop))
	if err != nil {
		return err
	}
	mgr := guardedManager{Manager: plain, module: ctx}
	if err := h.Setup(ctx, mgr, h.env); err != nil {
		return err
	}
	if err := errors.Join(h.stopWhenUnbound(ctx, mgr, stop), mgr.Add(manager.RunnableFunc(h.markRunning))); err != nil {
		return err
	}
	err = mgr.Start(ctx)
	return errors.Join(context.Cause(ctx), err)
}

func (h *host) options(ctx context.Context, stop context.CancelCauseFunc) ctrl.Options {
	options := ctrl.Options{
		Scheme: h.scheme, Logger: h.core.GetLogger().WithValues("module", h.Name),
		Metrics:    metricsserver.Options{BindAddress: "0"}, // the core serves the shared registry
		Controller: config.Controller{SkipNameValidation: new(true), EnableWarmup: new(true), ReconciliationTimeout: ReconcileTimeout},
		// Runnables and reconciles find their module's guard in this context. The manager cancels them in order.
		BaseContext: func() context.Context { return context.WithoutCancel(ctx) },
	}
	if h.Configure != nil {
		h.Configure(h.env, &options)
	}
	options.Cache.NewInformer, options.NewCache = GuardedInformers(ctx), stoppableCaches(ctx, cache.New)
	// Rights that are taken away would otherwise leave the module with a frozen cache.
	options.Cache.DefaultWatchErrorHandler = func(ctx context.Context, r *toolscache.Reflector, err error) {
		if apierrors.IsForbidden(err) {
			stop(err)
		}
		toolscache.DefaultWatchErrorHandler(ctx, r, err)
	}
	return options
}

// forgetConditions takes a stopped module's objects out of the metric, since it would not see them go.
func (h *host) forgetConditions() {
	for _, kind := range h.Kinds {
		condition.UnexportAll(kind)
	}
}

// markRunning waits for the module's start-up work. It first waits a moment, in which every
// runnable announces such work, and a module that fails at once does so without flapping.
func (h *host) markRunning(ctx context.Context) error {
	for pause := time.Second; guard.Sleep(ctx, pause); pause = 50 * time.Millisecond {
		if healthOf(ctx).started() {
			running.WithLabelValues(h.Name).Set(1)
			h.notice.set("", "")
			h.changed.send()
			break
		}
	}
	return nil
}
