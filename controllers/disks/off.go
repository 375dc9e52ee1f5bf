package disks

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/nearside-operator/nearside/api/discoblocks/v1"
	"github.com/nearside-operator/nearside/internal/module/guard"
	"github.com/nearside-operator/nearside/internal/module/host"
)

// cleanUpInterval is how often the core checks whether the policy of the disabled module can be deleted.
const cleanUpInterval = 30 * time.Second

var errPolicyNeeded = errors.New("a DiskConfig still needs the admission policy")

// policyKeeper runs in the core's manager. It maintains the module's admission objects, which outlast the module.
type policyKeeper struct {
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
	live, err := host.UncachedClient(core, scheme)
	if err != nil {
		return err
	}
	return core.Add(&policyKeeper{core: core, live: live, policy: newPodPolicy(live, env.Namespace), enabled: enabled})
}

// NeedLeaderElection is false: in an upgrade, OLM deletes the policy's old owner before the new manager leads.
func (*policyKeeper) NeedLeaderElection() bool { return false }

// Start only logs errors, since returning one would stop the core.
func (c *policyKeeper) Start(ctx context.Context) error {
	c.try(ctx, c.renewOwners)
	if c.enabled {
		return nil
	}
	select {
	case <-ctx.Done():
		return nil
	case <-c.core.Elected():
	}
	for !c.try(ctx, c.cleanUp) {
		if !guard.Sleep(ctx, cleanUpInterval) {
			break
		}
	}
	return nil
}

// try runs a task, logs its error or panic, and reports whether the task is done.
func (c *policyKeeper) try(ctx context.Context, task func(context.Context) error) (done bool) {
	err := guard.Task(func() error { return task(ctx) })()
	if err != nil && !errors.Is(err, errPolicyNeeded) && ctx.Err() == nil {
		c.core.GetLogger().Error(err, "Could not look after the webhooks and the admission policy of the disks module")
	}
	return err == nil
}

func (c *policyKeeper) renewOwners(ctx context.Context) error {
	if err := c.live.Get(ctx, client.ObjectKey{Name: webhookName}, &registrationv1.ValidatingAdmissionPolicy{}); err != nil {
		return client.IgnoreNotFound(err)
	}
	return c.policy.apply(ctx)
}

// cleanUp removes the webhooks, which no server answers, and the policy once no served DiskConfig needs it.
func (c *policyKeeper) cleanUp(ctx context.Context) error {
	if err := c.remove(ctx, &registrationv1.MutatingWebhookConfiguration{}, &registrationv1.ValidatingWebhookConfiguration{}); err != nil {
		return err
	}
	configs, err := configsIn(ctx, c.live, "")
	if client.IgnoreNotFound(err) != nil && !meta.IsNoMatchError(err) {
		return err
	}
	if slices.ContainsFunc(configs, func(config v1.DiskConfig) bool { return config.Status.Served }) {
		return cmp.Or(c.policy.apply(ctx), errPolicyNeeded)
	}
	return c.remove(ctx, &registrationv1.ValidatingAdmissionPolicyBinding{}, &registrationv1.ValidatingAdmissionPolicy{})
}

// remove reads first, so that a module that was never on writes nothing.
func (c *policyKeeper) remove(ctx context.Context, objects ...client.Object) error {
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
