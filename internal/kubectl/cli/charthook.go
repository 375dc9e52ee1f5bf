package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/nearside-operator/nearside/internal/kubectl/charthook"
	"github.com/nearside-operator/nearside/internal/kubectl/toggle"
)

// hookTimeout ends a hook, with its reason, before Helm's default timeout would end the wait for it.
const hookTimeout = 4 * time.Minute

func (a *app) chartHook() *cobra.Command {
	release := &charthook.Release{Request: toggle.Request{On: true, Progress: a.tellWaiting}}
	steps := map[string]func(context.Context) error{"prepare": release.Prepare, "enable": release.Enable, "uninstall": release.Uninstall}
	cmd := &cobra.Command{
		Use: "chart-hook prepare|enable|uninstall", Short: "Take a step of a Helm release; only the chart's Jobs run this", Hidden: true,
		ValidArgs: []string{"prepare", "enable", "uninstall"}, Args: cobra.MatchAll(cobra.ExactArgs(1), cobra.OnlyValidArgs),
	}
	modules := cmd.Flags().String("modules", "", "the `names` of all modules that are to be on")
	cmd.Flags().StringVar(&release.Manifests, "manifests", "", "with prepare, a `directory` of CRDs and the Namespace")
	release.AddFlags(cmd.Flags())
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		release.Namespace = *a.kube.Namespace
		if release.Namespace == "" {
			return errors.New("name the release's namespace with --namespace")
		}
		release.Modules, err = a.Modules.Parse(*modules)
		if err != nil {
			return fmt.Errorf("%w; use the image and the chart of one release", err)
		}
		config, err := a.restConfig()
		if err != nil {
			return err
		}
		release.Client, err = charthook.NewClient(config)
		if err != nil {
			return err
		}
		ctx, cancel := context.WithTimeoutCause(cmd.Context(), hookTimeout, fmt.Errorf("%s have passed", hookTimeout))
		defer cancel()
		return steps[args[0]](ctx)
	}
	return cmd
}
