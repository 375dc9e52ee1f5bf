package disks_test

import (
	"context"
	"errors"
	"os"
	"time"

	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	v1 "github.com/nearside-operator/nearside/api/discoblocks/v1"
	diskscontrollers "github.com/nearside-operator/nearside/controllers/disks"
	"github.com/nearside-operator/nearside/internal/module"
	"github.com/nearside-operator/nearside/internal/module/host"
	"github.com/nearside-operator/nearside/internal/testcluster"
	"github.com/nearside-operator/nearside/internal/wellknown"
	"github.com/nearside-operator/nearside/lab/internal/controlplane"
	"github.com/nearside-operator/nearside/lab/internal/standin/storage"
	"github.com/nearside-operator/nearside/manifests"
)

const (
	moduleRole = "nearside-module-disks"
	hotAddRole = "nearside-module-disks-hot-add"
	class      = "standard"
)

// rig is a real control plane with stand-ins for storage and kubelets. The module runs
// in this process, under the manager's ServiceAccount and the roles that we ship.
type rig struct {
	*controlplane.ControlPlane
	client.Client
	storage *storage.StandIn
	// requests are those of the module.
	requests   *testcluster.Requests
	config     *rest.Config
	stopModule func()
}

func startRig(ctx context.Context, options controlplane.Options, interval time.Duration) (*rig, error) {
	cp, err := controlplane.Start(ctx, options)
	if err != nil {
		return nil, err
	}
	r := &rig{ControlPlane: cp, stopModule: func() {}}
	scheme := runtime.NewScheme()
	if err := errors.Join(clientgoscheme.AddToScheme(scheme), v1.AddToScheme(scheme)); err != nil {
		return nil, err
	}
	if r.Client, err = client.New(cp.Config, client.Options{Scheme: scheme}); err != nil {
		return nil, err
	}
	installer := &testcluster.Cluster{Environment: &envtest.Environment{Config: cp.Config}, Client: r.Client}
	if err := errors.Join(installer.Install(ctx, "config/default"), installer.Install(ctx, "config/modules/disks"),
		r.Create(ctx, binding(moduleRole)), r.Create(ctx, storage.Class(class))); err != nil {
		return nil, err
	}
	if r.config, err = installer.As(ctx, wellknown.ManagerName, nil); err != nil {
		return nil, err
	}
	r.config.QPS = -1
	r.config, r.requests = testcluster.Record(r.config)
	r.storage, err = storage.Start(ctx, cp)
	return r, errors.Join(err, os.Setenv("POD_IP", cp.NewAddress()), os.Setenv("DISKS_INTERVAL", interval.String()))
}

func (r *rig) stop() error {
	r.stopModule()
	r.storage.Stop()
	return r.Stop()
}

// binding gives the manager a role.
func binding(role string) *rbacv1.ClusterRoleBinding {
	return &rbacv1.ClusterRoleBinding{
		ObjectMeta: metav1.ObjectMeta{Name: role},
		RoleRef:    rbacv1.RoleRef{Kind: "ClusterRole", Name: role},
		Subjects:   []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: testcluster.Namespace, Name: wellknown.ManagerName}},
	}
}

// startCore runs a manager that has these modules on.
func (r *rig) startCore(ctx context.Context, enabled ...module.Module) error {
	core, err := ctrl.NewManager(r.config, ctrl.Options{Metrics: metricsserver.Options{BindAddress: "0"}})
	if err != nil {
		return err
	}
	env := host.Env{Namespace: testcluster.Namespace, Image: manifests.Image{Name: "localhost/nearside"}, WebhookPort: 9443}
	if err := host.Add(core, []host.Definition{diskscontrollers.Module}, enabled, env); err != nil {
		return err
	}
	running, stop := context.WithCancel(context.WithoutCancel(ctx))
	done := make(chan struct{})
	go func() {
		defer close(done)
		if err := core.Start(running); err != nil {
			r.Fail(err)
		}
	}()
	r.stopModule = func() { stop(); <-done }
	return nil
}

// startModule returns once the webhook answers. The module remembers nothing of an earlier run.
func (r *rig) startModule(ctx context.Context) error {
	if err := r.startCore(ctx, diskscontrollers.Module.Module); err != nil {
		return err
	}
	return r.Await(ctx, "the webhook", func(ctx context.Context) error {
		probe := &v1.DiskConfig{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "probe"}, Spec: v1.DiskConfigSpec{StorageClassName: "none", PodSelector: map[string]string{}}}
		if err := r.Create(ctx, probe, client.DryRunAll); !apierrors.IsForbidden(err) {
			return errors.Join(errors.New("it does not refuse a missing class"), err)
		}
		return nil
	})
}
