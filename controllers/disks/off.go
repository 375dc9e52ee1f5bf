package disks

import (
	"context"
	"slices"
	"time"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/nearside-operator/nearside/api/discoblocks/v1"
	"github.com/nearside-operator/nearside/internal/module/guard"
	"github.com/nearside-operator/nearside/internal/module/host"
)

// cleanUpInterval is how often a module that is off looks whether its policy can go.
const cleanUpInterval = 30 * time.Second

// caretaker runs in the core's manager, and looks after what the module has registered with the API server.
type caretaker struct {
	core    ctrl.Manager
	live    client.Client
	policy  *podPolicy
	enabled bool
}

func setupCore(core ctrl.Manager, env host.Env, enabled bool) error {
	scheme, kinds := runtime.NewScheme(), runtime.NewSchemeBuilder(clientgoscheme.AddToScheme, v1.AddToScheme)
	if err := kinds.AddToScheme(scheme); err != nil {
		return err
	}
	live, err := client.New(core.GetConfig(), client.Options{Scheme: scheme, Mapper: core.GetRESTMapper(), HTTPClient: core.GetHTTPClient()})
	if err != nil {
		return err
	}
	return core.Add(&caretaker{core: core, live: live, policy: newPodPolicy(live, env.Namespace), enabled: enabled})
}

// NeedLeaderElection is false, since OLM deletes the policy's owner of the last release before this one leads.
func (*caretaker) NeedLeaderElection() bool { return false }

// Start never fails, which would stop the core.
func (c *caretaker) Start(ctx context.Context) error {
	c.try(ctx, func() error { return c.renewOwners(ctx) })
	if c.enabled {
		return nil
	}
	select {
	case <-ctx.Done():
		return nil
	case <-c.core.Elected():
	}
	_ = wait.PollUntilContextCancel(ctx, cleanUpInterval, true, func(ctx context.Context) (done bool, _ error) { // ends with ctx
		c.try(ctx, func() (err error) {
			done, err = c.cleanUp(ctx)
			return err
		})
		return done, nil
	})
	return nil
}

func (c *caretaker) try(ctx context.Context, task func() error) {
	if err := guard.Task(task)(); err != nil && ctx.Err() == nil {
		c.core.GetLogger().Error(err, "Could not look after the webhooks and the admission policy of the disks module")
	}
}

func (c *caretaker) renewOwners(ctx context.Context) error {
	if err := c.live.Get(ctx, client.ObjectKey{Name: webhookName}, &registrationv1.ValidatingAdmissionPolicy{}); err != nil {
		return client.IgnoreNotFound(err)
	}
	return c.policy.apply(ctx)
}

// cleanUp removes the webhooks, which nothing answers, and keeps the policy while a served DiskConfig needs it.
func (c *caretaker) cleanUp(ctx context.Context) (done bool, err error) {
	if err := c.remove(ctx, &registrationv1.MutatingWebhookConfiguration{}, &registrationv1.ValidatingWebhookConfiguration{}); err != nil {
		return false, err
	}
	configs, err := configsIn(ctx, c.live, "")
	if err != nil && !meta.IsNoMatchError(err) && client.IgnoreNotFound(err) != nil {
		return false, err
	}
	if slices.ContainsFunc(configs, func(config v1.DiskConfig) bool { return config.Status.Served }) {
		return false, c.policy.apply(ctx)
	}
	err = c.remove(ctx, &registrationv1.ValidatingAdmissionPolicyBinding{}, &registrationv1.ValidatingAdmissionPolicy{})
	return err == nil, err
}

// remove reads first, so that a module that was never on writes nothing.
func (c *caretaker) remove(ctx context.Context, objects ...client.Object) error {
	for _, object := range objects {
		err := c.live.Get(ctx, client.ObjectKey{Name: webhookName}, object)
		if err == nil {
			err = c.live.Delete(ctx, object)
		}
		if client.IgnoreNotFound(err) != nil {
			return err
		}
	}
	return nil
}
