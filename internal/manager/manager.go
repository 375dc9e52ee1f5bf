// Package manager is the operator's process: its flags, its start-up and its list of modules.
package manager

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	ctrlconfig "sigs.k8s.io/controller-runtime/pkg/config"
	ctrlmanager "sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/nearside-operator/nearside/controllers"
	"github.com/nearside-operator/nearside/internal/module/host"
	"github.com/nearside-operator/nearside/internal/operator/platform"
	"github.com/nearside-operator/nearside/internal/podinfo"
	"github.com/nearside-operator/nearside/internal/version"
	"github.com/nearside-operator/nearside/manifests"
)

// +kubebuilder:rbac:namespace=nearside,groups="",resources=pods,verbs=get
// +kubebuilder:rbac:namespace=nearside,groups="",resources=pods/status,verbs=patch

// recheckInterval is how often the manager looks for a new TLS profile, server version or API.
var recheckInterval = 30 * time.Second

// Start runs the manager, or the command that args name, until it ends or is told to.
func Start(args []string) error {
	if len(args) > 0 && moduleCommands[args[0]] != nil {
		return moduleCommands[args[0]](args[1:])
	}
	s, err := parseSettings(flag.CommandLine, args, os.Getenv)
	if err != nil {
		return err
	}
	return run(ctrl.SetupSignalHandler(), s, ctrl.GetConfig, os.Stdout)
}

func run(ctx context.Context, s *settings, connect func() (*rest.Config, error), out io.Writer) error {
	switch {
	case s.showVersion:
		_, err := fmt.Fprintln(out, "nearside", version.Version)
		return err
	case s.render.all, s.render.onlyCRD:
		return render(s, out)
	}
	config, err := connect()
	if err != nil {
		return fmt.Errorf("finding the API server: %w", err)
	}
	config.UserAgent = "nearside/" + version.Version
	detector, err := platform.NewDetector(config)
	if err != nil {
		return err
	}
	detector.Platform, detector.Version = s.platform, s.platformVersion
	if s.Cluster, err = detector.Detect(ctx); err != nil {
		return err
	}
	if s.detectOnly {
		_, err := fmt.Fprintf(out, "platform=%s version=%s\n", s.Cluster.Platform, s.Cluster.Version)
		return err
	}
	return serve(ctx, config, s, detector)
}

func serve(ctx context.Context, config *rest.Config, s *settings, detector *platform.Detector) error {
	options, err := managerOptions(s)
	if err != nil {
		return err
	}
	if s.leaderElect {
		lease, err := newLease(config, s.Namespace)
		if err != nil {
			return err
		}
		lease.notBefore, err = earliestLead(ctx, config, s)
		if err != nil {
			return err
		}
		config = lease.govern(config, &options)
		defer lease.release(ctx)
	}
	mgr, err := newManager(ctx, config, options, s)
	if err != nil {
		return err
	}
	if err := mgr.Add(everyReplica(func(ctx context.Context) error { return detector.Watch(ctx, s.Cluster, recheckInterval) })); err != nil {
		return err
	}
	ctrl.Log.Info("Starting", "version", version.Version, "namespace", s.Namespace, "cluster", s.Cluster)
	if err = mgr.Start(ctx); errors.Is(err, platform.ErrChanged) {
		ctrl.Log.Info("Exiting to be restarted", "cause", err)
		return nil
	}
	return err
}

func managerOptions(s *settings) (ctrl.Options, error) {
	metrics, err := metricsOptions(s)
	return ctrl.Options{
		Scheme: controllers.NewScheme(), Cache: controllers.CacheOptions(s.Namespace, s.Cluster),
		Metrics: metrics, HealthProbeBindAddress: s.probeAddress,
		// A reconcile that hangs is ended and tried again.
		Controller:              ctrlconfig.Controller{ReconciliationTimeout: 3 * time.Minute},
		GracefulShutdownTimeout: new(stopTimeout),
	}, err
}

func newManager(ctx context.Context, config *rest.Config, options ctrl.Options, s *settings) (ctrl.Manager, error) {
	mgr, err := ctrl.NewManager(config, options)
	if err != nil {
		return nil, fmt.Errorf("creating the manager: %w", err)
	}
	if s.podName != "" || s.ExporterImage == "" || (s.SchedulerImage == "" && !s.DisableScheduler) {
		if s.Image, err = ownImage(ctx, mgr.GetAPIReader(), s); err != nil {
			return nil, err
		}
	}
	if err := controllers.Setup(mgr, s.Options); err != nil {
		return nil, err
	}
	enabled, err := modulesToRun(ctx, mgr.GetAPIReader(), s)
	if err != nil {
		return nil, err
	}
	env := host.Env{Namespace: s.Namespace, Cluster: s.Cluster, Image: s.Image, WebhookPort: s.webhookPort, Selection: selectionFrom(mgr.GetCache())}
	env.Pod, env.ListError = s.podName, s.modulesErr
	env.ClusterAPI = s.clusterAPI
	env.Steer = steerByTokens
	env.SchedulerName, env.MakeRoomAfter = schedulerNameFrom(mgr.GetCache()), makeRoomAfterFrom(mgr.GetCache())
	if err := host.Add(mgr, moduleDefinitions, enabled, env); err != nil {
		return nil, err
	}
	return mgr, addProbes(mgr)
}

// ownImage finds the manager's image, which also holds the exporter and the scheduler.
func ownImage(ctx context.Context, cli client.Reader, s *settings) (manifests.Image, error) {
	const remedy = "set NAMESPACE and PODNAME to the manager's pod, or pass --image-exporter and --image-scheduler"
	var pod corev1.Pod
	if err := cli.Get(ctx, client.ObjectKey{Namespace: s.Namespace, Name: s.podName}, &pod); err != nil {
		return manifests.Image{}, fmt.Errorf("finding the manager's own image: %w; %s", err, remedy)
	}
	if c := podinfo.Container(&pod.Spec, "manager"); c != nil {
		return manifests.Image{Name: c.Image, PullPolicy: c.ImagePullPolicy}, nil
	}
	return manifests.Image{}, fmt.Errorf("pod %s has no container named manager; %s", pod.Name, remedy)
}

// everyReplica is a task that does not wait for the lead.
type everyReplica ctrlmanager.RunnableFunc

func (f everyReplica) Start(ctx context.Context) error { return f(ctx) }
func (everyReplica) NeedLeaderElection() bool          { return false }
