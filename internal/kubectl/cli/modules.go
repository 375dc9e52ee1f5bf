package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nearside-operator/nearside/internal/kubectl/answer"
	"github.com/nearside-operator/nearside/internal/kubectl/toggle"
	"github.com/nearside-operator/nearside/internal/module"
	"github.com/nearside-operator/nearside/internal/text"
)

// toggleOptions are the flags of enable and disable.
type toggleOptions struct {
	toggle.Request
	dryRun  string
	wait    bool
	timeout time.Duration
}

func (a *app) moduleCommand(verb, short string, on bool) *cobra.Command {
	known := "this release's modules are " + strings.Join(a.Modules.Names(), ", ")
	options := toggleOptions{Request: toggle.Request{On: on}}
	cmd := &cobra.Command{
		Use:   verb + " MODULE...",
		Short: short,
		Long: short + `.

Under OLM the setting goes in the Subscription, and otherwise in the manager's
Deployment. Either way the manager restarts. Under Helm and OLM v1, which would
undo the change, the command refuses and says what to set.

Note: ` + known + ".",
		ValidArgsFunction: oneOf(a.Modules.Names()...),
		RunE: func(cmd *cobra.Command, args []string) error {
			list := strings.Join(args, ",")
			if len(module.Split(list)) == 0 {
				return fmt.Errorf("name a module; %s", known)
			}
			return a.runToggle(cmd.Context(), list, options)
		},
	}
	goal := map[bool]string{true: "the modules work", false: "a manager without the modules leads"}[on]
	cmd.Flags().BoolVar(&options.wait, "wait", false, "return once "+goal+", or exit with 1 and say what is in the way")
	cmd.Flags().DurationVar(&options.timeout, "timeout", 5*time.Minute, "how long the command may take")
	cmd.Flags().StringVar(&options.dryRun, "dry-run", "none", "print the objects and change nothing; with =server, also have the API server check them")
	cmd.Flags().Lookup("dry-run").NoOptDefVal = "client"
	completeFlag(cmd, "dry-run", oneOf("none", "client", "server"))
	options.AddFlags(cmd.Flags())
	return cmd
}

func (o toggleOptions) check() error {
	switch {
	case o.dryRun != "none" && o.dryRun != "client" && o.dryRun != "server":
		return fmt.Errorf("--dry-run is %q; use none, client or server", o.dryRun)
	case o.wait && o.dryRun != "none":
		return errors.New("a dry run changes nothing to wait for; leave out --wait or --dry-run")
	case o.timeout <= 0:
		return fmt.Errorf("--timeout is %s; give a duration such as 5m", o.timeout)
	}
	return nil
}

func (a *app) runToggle(ctx context.Context, list string, options toggleOptions) error {
	if err := options.check(); err != nil {
		return err
	}
	var unknown error
	options.Modules, unknown = a.Modules.Parse(list)
	if unknown != nil && options.On {
		return unknown
	}
	config, err := a.restConfig()
	if err != nil {
		return err
	}
	c, err := client.New(config, client.Options{Scheme: toggle.Scheme()})
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeoutCause(ctx, options.timeout, fmt.Errorf("--timeout of %s has passed", options.timeout))
	defer cancel()
	options.Namespace, options.Progress = *a.kube.Namespace, a.tellWaiting
	if unknown != nil {
		// A name that this plugin does not know, such as a mistyped one, can still be taken out of the manager's list.
		listed, err := toggle.Listed(ctx, c, options.Namespace)
		options.Modules, _ = slices.Concat(a.Modules, listed).Parse(list) // on an error it returns none
		if options.Modules == nil {
			return errors.Join(unknown, err)
		}
	}
	change, err := options.change(ctx, c)
	if err != nil {
		return err
	}
	return a.answerToggle(ctx, config, c, change, options)
}

func (o toggleOptions) change(ctx context.Context, c client.Client) (*toggle.Change, error) {
	if o.dryRun == "none" {
		return toggle.Run(ctx, c, o.Request)
	}
	change, err := toggle.Plan(ctx, c, o.Request)
	if err != nil || o.dryRun == "client" {
		return change, err
	}
	return change, change.Apply(ctx, c, true)
}

func (a *app) answerToggle(ctx context.Context, config *rest.Config, c client.Reader, change *toggle.Change, options toggleOptions) error {
	result := change.Answer()
	result.DryRun = options.dryRun != "none"
	if options.wait {
		services, err := corev1client.NewForConfig(config)
		if err != nil {
			return err
		}
		var failure error
		result.Health, failure = change.Await(ctx, c, services, options.Request)
		if failure != nil {
			result.Failure = failure.Error()
		}
	}
	return yesOrNo(result.Failure == "", emit(a, result, printChange))
}

// tellWaiting writes to a log as to a terminal, since a wait can be long.
func (a *app) tellWaiting(reason string) {
	fmt.Fprintln(a.ErrOut, "Waiting:", text.Printable(reason, ""))
}

// printChange prints a dry run as a stream of manifests, with the rest in comments.
func printChange(t *plainText, change *answer.ModuleChange) {
	modules := cmp.Or(strings.Join(change.Modules, ", "), "none")
	for _, step := range change.Steps {
		target := step.Target.Kind + " " + strings.TrimPrefix(step.Target.String(), "/")
		if !change.DryRun {
			t.linef("%s %sd", target, step.Action)
			continue
		}
		t.linef("---")
		t.linef("# Would %s %s", step.Action, target)
		manifest, _ := text.MarshalYAML(step.Object) // it came from the API server, or is bound for it
		t.Write(manifest)
	}
	switch {
	case change.DryRun:
		t.linef("# Modules that would be on: %s", modules)
	case len(change.Steps) == 0:
		t.linef("Nothing to change. Modules that are on: %s", modules)
	default:
		t.linef("Modules that are on: %s", modules)
	}
	for _, health := range change.Health {
		if health.State == module.Running {
			t.linef("Module %s works.", health.Name)
		}
		if health.State == module.Running && health.Message != "" {
			t.linef("  Warning: %s", health.Message)
		}
	}
	if change.Failure != "" {
		t.linef("FAILURE: %s", change.Failure)
	}
}
