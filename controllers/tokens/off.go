package tokens

import (
	"context"
	"time"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/tools/record"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/nearside-operator/nearside/internal/module/guard"
	"github.com/nearside-operator/nearside/internal/module/host"
	"github.com/nearside-operator/nearside/internal/module/tokens"
	"github.com/nearside-operator/nearside/internal/podinfo"
)

// reminderInterval is the time between two warnings on a pod that waits for tokens which no agent lists.
const reminderInterval = time.Minute

// caretaker runs in the core's manager. Tokens cannot be taken off a pod, so it tells the owners of those that are left waiting.
type caretaker struct {
	live      client.Client
	recorder  record.EventRecorder
	namespace string
	enabled   bool
}

func setupCore(core ctrl.Manager, env host.Env, enabled bool) error {
	live, err := host.UncachedClient(core, clientgoscheme.Scheme)
	if err != nil {
		return err
	}
	recorder := core.GetEventRecorderFor(eventSource) //nolint:staticcheck // the core may write only this kind of event
	return core.Add(manager.RunnableFunc((&caretaker{live: live, recorder: recorder, namespace: env.Namespace, enabled: enabled}).run))
}

// run ends once the module is off and has left nothing behind. It only logs errors, since returning one would stop the core.
func (c *caretaker) run(ctx context.Context) error {
	for {
		waiting := 0
		err := guard.Task(func() (err error) {
			waiting, err = c.look(ctx)
			return err
		})()
		if err != nil && ctx.Err() == nil {
			ctrl.LoggerFrom(ctx).Error(err, "Could not look after what the tokens module has left")
		}
		if err == nil && waiting == 0 && !c.enabled || !guard.Sleep(ctx, reminderInterval) {
			return nil
		}
	}
}

// look returns the number of pods that it has warned.
func (c *caretaker) look(ctx context.Context) (warned int, err error) {
	var agents appsv1.DaemonSetList
	if err := c.live.List(ctx, &agents, client.InNamespace(c.namespace), client.HasLabels{tokens.AgentLabel}); err != nil {
		return 0, err
	}
	if c.enabled && len(agents.Items) > 0 {
		return 0, nil
	}
	if !c.enabled {
		if err := c.remove(ctx, agents.Items); err != nil {
			return 0, err
		}
	}
	return c.warn(ctx)
}

// remove deletes what did not go with the module's binding. It reads first, so that a module that was never on writes nothing.
func (c *caretaker) remove(ctx context.Context, agents []appsv1.DaemonSet) error {
	for i := range agents {
		if err := c.live.Delete(ctx, &agents[i]); client.IgnoreNotFound(err) != nil {
			return err
		}
	}
	var configuration registrationv1.MutatingWebhookConfiguration
	if err := c.live.Get(ctx, client.ObjectKey{Name: objectName}, &configuration); err != nil {
		return client.IgnoreNotFound(err)
	}
	return client.IgnoreNotFound(c.live.Delete(ctx, &configuration))
}

func (c *caretaker) warn(ctx context.Context) (warned int, err error) {
	const pageSize = 500
	for page := ""; ; {
		var unbound corev1.PodList
		if err := c.live.List(ctx, &unbound, client.MatchingFields{byNode: ""}, client.Limit(pageSize), client.Continue(page)); err != nil {
			return warned, err
		}
		for _, pod := range pointersTo(unbound.Items) {
			if tokens.Carried(pod) != nil && !podinfo.Ended(pod) {
				warned++
				c.recorder.Event(pod, corev1.EventTypeWarning, reasonMissing, "The pod has tokens, which no node offers while module tokens is not running; "+
					"recreate the pod, which then gets none, or run `kubectl numa enable tokens`")
			}
		}
		if page = unbound.Continue; page == "" {
			return warned, nil
		}
	}
}
