package nodes

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"

	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"
	ctrl "sigs.k8s.io/controller-runtime"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/nearside-operator/nearside/internal/module"
	"github.com/nearside-operator/nearside/internal/module/host"
	"github.com/nearside-operator/nearside/internal/version"
)

// Command runs the module without the manager, as the DaemonSet of config/nodes does.
// That is on the host network, so it opens no port unless it is asked to.
func Command(args []string) error {
	flags := flag.NewFlagSet("nearside nodes", flag.ExitOnError)
	klog.InitFlags(flags)
	metricsAddress := flags.String("metrics-bind-address", "0", "`address` at which to serve metrics over plain HTTP, or 0 for none")
	if err := flags.Parse(args); err != nil {
		return err
	}
	env := host.Env{Namespace: os.Getenv("NAMESPACE"), Pod: os.Getenv("PODNAME")}
	if env.Namespace == "" || flags.NArg() > 0 {
		return errors.New("set NAMESPACE to that of ConfigMap " + ConfigMapName + ", and give no arguments")
	}
	config, err := ctrl.GetConfig()
	if err != nil {
		return fmt.Errorf("finding the API server: %w", err)
	}
	config.UserAgent = component + "/" + version.Version
	return runAlone(ctrl.SetupSignalHandler(), config, env, *metricsAddress)
}

func runAlone(ctx context.Context, config *rest.Config, env host.Env, metricsAddress string) error {
	core, err := ctrl.NewManager(config, ctrl.Options{
		Metrics:        metricsserver.Options{BindAddress: metricsAddress},
		LeaderElection: true, LeaderElectionID: component, LeaderElectionNamespace: env.Namespace, LeaderElectionReleaseOnCancel: true,
	})
	if err != nil {
		return err
	}
	env.Alone = true
	if err := host.Add(core, []host.Definition{Module}, []module.Module{Module.Module}, env); err != nil {
		return err
	}
	return core.Start(ctx)
}
