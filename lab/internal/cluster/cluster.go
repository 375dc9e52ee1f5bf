// Package cluster puts a lab together: a control plane, lab nodes, the
// platform's stand-ins, and Nearside installed from its own manifests.
package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	nrtv1alpha2 "github.com/k8stopologyawareschedwg/noderesourcetopology-api/pkg/apis/topology/v1alpha2"
	configv1 "github.com/openshift/api/config/v1"
	mcov1 "github.com/openshift/api/machineconfiguration/v1"
	securityv1 "github.com/openshift/api/security/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	nearsidev1 "github.com/nearside-operator/nearside/api/nodetopology/v1"
	sppv1 "github.com/nearside-operator/nearside/api/spp/v1"
	"github.com/nearside-operator/nearside/internal/module"
	"github.com/nearside-operator/nearside/internal/operator/platform"
	"github.com/nearside-operator/nearside/lab/internal/assets"
	"github.com/nearside-operator/nearside/lab/internal/controlplane"
	"github.com/nearside-operator/nearside/lab/internal/fleet"
	"github.com/nearside-operator/nearside/lab/internal/node"
	"github.com/nearside-operator/nearside/lab/internal/process"
)

const (
	// Namespace is where Nearside is installed.
	Namespace = "nearside"
	// SchedulerName is what a pod names to get Nearside's scheduler.
	SchedulerName = nearsidev1.DefaultSchedulerName
)

// Options describes a lab.
type Options struct {
	Fleet fleet.Fleet
	// Platform is what the lab poses as. The default is Kubernetes.
	Platform platform.Platform
	// Bare installs the operator and applies no custom resources.
	Bare bool
	// NoOperator leaves it to the caller to install Nearside in a bare lab.
	NoOperator bool
	// ControlPlaneNodes is the number of tainted nodes for the manager and the
	// scheduler. The default is one; HyperShift has none.
	ControlPlaneNodes int
	// Compact makes the fleet's own nodes the control plane, untainted. With one node, that is a single-node cluster.
	Compact bool
	// APIServerFlags follow, and so override, the lab's own.
	APIServerFlags []string
	// Modules are turned on from the start, and ManagerEnv is added to the manager's variables.
	Modules    []module.Module
	ManagerEnv map[string]string
	// Images has the directory that holds the programs of an image, such as an earlier release's.
	Images map[string]string
	// Log receives progress. It may be nil.
	Log io.Writer
}

// Lab is a running lab.
type Lab struct {
	*controlplane.ControlPlane
	// Client acts as the administrator, has no cache, and knows every kind in the lab.
	Client client.WithWatch

	options     Options
	stopStandIn func()

	mu    sync.Mutex
	nodes map[string]*node.Node
}

// Start returns once the manager is ready and, unless the lab is bare, both custom
// resources are Available and every worker has its report. The context bounds only the start.
func Start(ctx context.Context, options Options) (*Lab, error) {
	options.Platform, options.Log = cmp.Or(options.Platform, platform.Kubernetes), cmp.Or(options.Log, io.Discard)
	if err := check(options); err != nil {
		return nil, err
	}
	if options.Fleet.HasListAttributes() {
		options.APIServerFlags = append([]string{"--feature-gates=DRAListTypeAttributes=true"}, options.APIServerFlags...)
	}
	options.logf("Starting etcd, the API server, the controller manager and the default scheduler")
	cp, err := controlplane.Start(ctx, controlplane.Options{APIServerFlags: options.APIServerFlags, Log: options.Log})
	if err != nil {
		return nil, err
	}
	lab := &Lab{ControlPlane: cp, options: options, stopStandIn: func() {}, nodes: map[string]*node.Node{}}
	steps := []func(context.Context) error{lab.connect, lab.setUpPlatform, lab.addFleet, lab.awaitPools}
	if !options.NoOperator {
		steps = append(steps, lab.install)
	}
	if !options.Bare {
		steps = append(steps, lab.configure)
	}
	for _, step := range steps {
		if err := step(ctx); err != nil {
			return nil, errors.Join(lab.WithLogs(ctx, err), lab.Stop())
		}
	}
	return lab, nil
}

// check finds what it can before anything is started.
func check(options Options) error {
	for _, program := range []node.Program{node.Manager, node.Exporter, node.Scheduler} {
		if _, err := assets.Program(string(program)); err != nil {
			return err
		}
	}
	if options.Platform == platform.HyperShift && options.Compact {
		return errors.New("a HyperShift cluster has no control-plane nodes, so it cannot be compact; choose another platform")
	}
	if options.Platform == platform.HyperShift && !slices.ContainsFunc(options.Fleet, func(g fleet.Group) bool { return g.Count > 0 && len(g.Taints) == 0 }) {
		return errors.New("on HyperShift the operator runs on a worker; give the fleet a node without taints")
	}
	return fleet.Check(options.Fleet)
}

func (o Options) logf(format string, args ...any) { fmt.Fprintf(o.Log, format+"\n", args...) }

func (l *Lab) connect(context.Context) (err error) {
	l.Client, err = NewClient(l.Config)
	return err
}

// NewClient returns a client that has no cache, and knows every kind in a lab.
func NewClient(config *rest.Config) (client.WithWatch, error) {
	scheme := runtime.NewScheme()
	kinds := runtime.NewSchemeBuilder(clientgoscheme.AddToScheme, apiextensionsv1.AddToScheme, nearsidev1.AddToScheme,
		nrtv1alpha2.AddToScheme, mcov1.Install, configv1.Install, securityv1.Install, sppv1.AddToScheme)
	if err := kinds.AddToScheme(scheme); err != nil {
		return nil, err
	}
	return client.NewWithWatch(config, client.Options{Scheme: scheme})
}

// Stop ends every process of the lab and removes its files.
func (l *Lab) Stop() error {
	l.stopStandIn()
	var errs []error
	for _, n := range l.Nodes() {
		errs = append(errs, n.Stop())
	}
	return errors.Join(append(errs, l.ControlPlane.Stop())...)
}

// WithLogs adds Logs to an error, unless it came of the context's end.
func (l *Lab) WithLogs(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return err
	}
	return fmt.Errorf("%w\n%s", err, l.Logs())
}

// Logs returns the end of the latest logs of Nearside's containers, to explain a failure.
func (l *Lab) Logs() string {
	const mostLogs, lines = 12, 15
	entries, _ := os.ReadDir(filepath.Dir(l.LogFile(""))) // an unreadable directory has nothing to show
	var report strings.Builder
	shown := 0
	// In this order the scheduler and the manager come first.
	for _, prefix := range []string{"secondary-scheduler", "numaresources-controller", "numaresourcesoperator"} {
		for _, entry := range entries {
			name := strings.TrimSuffix(entry.Name(), ".log")
			if strings.HasPrefix(name, Namespace+"_"+prefix) && shown < mostLogs {
				shown++
				fmt.Fprintf(&report, "--- %s\n%s\n", name, process.Tail(l.LogFile(name), lines))
			}
		}
	}
	return report.String()
}
