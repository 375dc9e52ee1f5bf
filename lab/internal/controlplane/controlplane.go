// Package controlplane runs a real etcd, kube-apiserver, kube-controller-manager
// and kube-scheduler as child processes, with RBAC on.
package controlplane

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/go-logr/logr"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
	logf "sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/nearside-operator/nearside/lab/internal/assets"
	"github.com/nearside-operator/nearside/lab/internal/process"
)

// Options says which parts to run. The zero value runs them all.
type Options struct {
	// NoControllers leaves out kube-controller-manager. Pods then need no ServiceAccount.
	NoControllers bool
	// NoScheduler leaves out the default scheduler.
	NoScheduler bool
	// Address is where real nodes reach the API server, which then also backs the
	// kubernetes Service. The default is a loopback address.
	Address string
	// APIServerFlags follow, and so override, the lab's own.
	APIServerFlags []string
	// Env is the environment of the parts, which inherit none.
	Env []string
	// Log receives progress, above all that of the first build. It may be nil.
	Log io.Writer
}

// ControlPlane is a running cluster without nodes.
type ControlPlane struct {
	// Config and Clientset act as the administrator, with no rate limit.
	Config    *rest.Config
	Clientset kubernetes.Interface
	// Kubeconfig is the path of the administrator's kubeconfig.
	Kubeconfig string
	// Dir is private scratch space, in memory if possible, that is removed at the end.
	Dir       string
	Authority *Authority

	options   Options
	network   *network
	removeDir func() error
	failed    chan error

	mu       sync.Mutex
	programs map[string]string
	running  map[string]*process.Process
}

// Start returns once the API server is ready. The context bounds only the start.
func Start(ctx context.Context, options Options) (*ControlPlane, error) {
	// Without a logger controller-runtime prints a stack trace. One that was set earlier stays.
	logf.SetLogger(logr.Discard())
	options.Log = cmp.Or(options.Log, io.Discard)
	cp := &ControlPlane{options: options, failed: make(chan error, 1), programs: map[string]string{}, running: map[string]*process.Process{}}
	for _, step := range []func(context.Context) error{cp.findPrograms, cp.prepare, cp.writeCredentials, cp.launch} {
		if err := step(ctx); err != nil {
			return nil, errors.Join(err, cp.Stop())
		}
	}
	return cp, nil
}

func (cp *ControlPlane) findPrograms(ctx context.Context) (err error) {
	names := []string{assets.Etcd, assets.APIServer}
	if !cp.options.NoControllers {
		names = append(names, assets.ControllerManager)
	}
	if !cp.options.NoScheduler {
		names = append(names, assets.Scheduler)
	}
	for _, name := range names {
		if cp.programs[name], err = assets.Kubernetes(ctx, name, cp.options.Log); err != nil {
			return err
		}
	}
	return nil
}

func (cp *ControlPlane) prepare(ctx context.Context) (err error) {
	if cp.network, err = claimNetwork(ctx); err != nil {
		return err
	}
	if cp.Dir, err = os.MkdirTemp(process.ScratchParent(), "nearside-lab-"); err != nil {
		return err
	}
	if cp.removeDir, err = process.RemoveAtExit(cp.Dir); err != nil {
		return errors.Join(err, os.Remove(cp.Dir))
	}
	return os.Mkdir(cp.path("logs"), 0o700)
}

func (cp *ControlPlane) launch(ctx context.Context) error {
	if err := cp.run(assets.Etcd, cp.etcdFlags()); err != nil {
		return err
	}
	// An API server that finds no etcd waits seconds before it looks again.
	if err := cp.Await(ctx, "etcd", func(context.Context) error {
		_, err := os.Stat(cp.path(etcdSocket))
		return err
	}); err != nil {
		return err
	}
	if err := cp.StartAPIServer(ctx); err != nil {
		return err
	}
	if !cp.options.NoControllers {
		if err := cp.run(assets.ControllerManager, cp.controllerManagerFlags()); err != nil {
			return err
		}
	}
	if cp.options.NoScheduler {
		return nil
	}
	return cp.run(assets.Scheduler, cp.schedulerFlags())
}

func (cp *ControlPlane) path(name string) string { return filepath.Join(cp.Dir, name) }

// LogFile returns the path of the log with this name.
func (cp *ControlPlane) LogFile(name string) string {
	return filepath.Join(cp.Dir, "logs", name+".log")
}

func (cp *ControlPlane) run(name string, flags []string) error {
	cp.mu.Lock()
	defer cp.mu.Unlock()
	if cp.running[name] != nil {
		return fmt.Errorf("%s is already running", name)
	}
	p, err := process.Start(process.Spec{Path: cp.programs[name], Args: flags, Env: cp.options.Env, Dir: cp.Dir, Log: cp.LogFile(name)})
	if err != nil {
		return err
	}
	cp.running[name] = p
	go func() {
		if code := p.ExitCode(); cp.Process(name) == p {
			cp.Fail(fmt.Errorf("%s exited with status %d:\n%s", name, code, process.Tail(cp.LogFile(name), 10)))
		}
	}()
	return nil
}

// Process returns a running part by its program's name, or nil.
func (cp *ControlPlane) Process(name string) *process.Process {
	cp.mu.Lock()
	defer cp.mu.Unlock()
	return cp.running[name]
}

func (cp *ControlPlane) kill(name string) {
	cp.mu.Lock()
	p := cp.running[name]
	delete(cp.running, name)
	cp.mu.Unlock()
	if p != nil {
		p.Kill()
	}
}

// Fail reports a fault after which the cluster is of no use.
func (cp *ControlPlane) Fail(err error) {
	select {
	case cp.failed <- err:
	default:
	}
}

// Failed delivers such a fault, for example the end of etcd.
func (cp *ControlPlane) Failed() <-chan error { return cp.failed }

// patience is far above any start-up, even on a busy machine.
const patience = 5 * time.Minute

// Await calls check until it returns nil. It gives up when the cluster fails,
// the context ends or minutes have passed, and then tells what check last said.
func (cp *ControlPlane) Await(ctx context.Context, what string, check func(context.Context) error) error {
	var last error
	err := wait.PollUntilContextTimeout(ctx, 200*time.Millisecond, patience, true, func(ctx context.Context) (bool, error) {
		select {
		case err := <-cp.failed:
			return false, err
		default:
		}
		err := check(ctx)
		if ctx.Err() == nil {
			last = err
		}
		return err == nil, nil
	})
	if err != nil {
		return fmt.Errorf("waiting for %s: %w", what, errors.Join(err, last))
	}
	return nil
}

// InstallCRDs creates or updates the definitions, and returns once they are served.
func (cp *ControlPlane) InstallCRDs(crds ...*apiextensionsv1.CustomResourceDefinition) error {
	_, err := envtest.InstallCRDs(cp.Config, envtest.CRDInstallOptions{CRDs: crds, MaxTime: patience})
	return err
}

// StopAPIServer kills the API server. Its data and address stay.
func (cp *ControlPlane) StopAPIServer() { cp.kill(assets.APIServer) }

// StartAPIServer starts a stopped API server and waits until it is ready.
func (cp *ControlPlane) StartAPIServer(ctx context.Context) error {
	if err := cp.run(assets.APIServer, cp.apiServerFlags()); err != nil {
		return err
	}
	return cp.Await(ctx, "the API server", func(ctx context.Context) error {
		if err := cp.Clientset.Discovery().RESTClient().Get().AbsPath("/readyz").MaxRetries(0).Do(ctx).Error(); err != nil {
			return err
		}
		_, err := cp.Clientset.CoreV1().Namespaces().Get(ctx, metav1.NamespaceDefault, metav1.GetOptions{})
		return err
	})
}

// Stop ends every part and removes Dir.
func (cp *ControlPlane) Stop() error {
	for _, name := range []string{assets.Scheduler, assets.ControllerManager, assets.APIServer, assets.Etcd} {
		cp.kill(name)
	}
	if cp.network != nil {
		_ = cp.network.claim.Close() // fails only on a second Stop
	}
	if cp.removeDir == nil {
		return nil
	}
	return cp.removeDir()
}
