package cli

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nearside-operator/nearside/internal/kubectl/answer"
	"github.com/nearside-operator/nearside/internal/kubectl/toggle"
	"github.com/nearside-operator/nearside/internal/text"
)

func (a *app) moduleCommand(verb, short string, on bool) *cobra.Command {
	known := "this release's modules are " + strings.Join(a.Modules.Names(), ", ")
	var dryRun string
	cmd := &cobra.Command{
		Use:   verb + " MODULE...",
		Short: short,
		Long: short + `.

Under OLM the setting goes in the Subscription, and otherwise in the manager's
Deployment. Either way the manager restarts.

Note: ` + known + ".",
		ValidArgsFunction: oneOf(a.Modules.Names()...),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			request := toggle.Request{On: on, Namespace: *a.kube.Namespace}
			if request.Modules, err = a.Modules.Parse(strings.Join(args, ",")); err != nil {
				return err
			}
			if len(request.Modules) == 0 {
				return fmt.Errorf("name a module; %s", known)
			}
			return a.runToggle(cmd, request, dryRun)
		},
	}
	cmd.Flags().StringVar(&dryRun, "dry-run", "none", "print the objects and change nothing; with =server, also have the API server check them")
	cmd.Flags().Lookup("dry-run").NoOptDefVal = "client"
	completeFlag(cmd, "dry-run", oneOf("none", "client", "server"))
	return cmd
}

func (a *app) runToggle(cmd *cobra.Command, request toggle.Request, dryRun string) error {
	if dryRun != "none" && dryRun != "client" && dryRun != "server" {
		return fmt.Errorf("--dry-run is %q; use none, client or server", dryRun)
	}
	config, err := a.restConfig()
	if err != nil {
		return err
	}
	c, err := client.New(config, client.Options{Scheme: toggle.Scheme()})
	if err != nil {
		return err
	}
	change, err := toggle.Plan(cmd.Context(), c, request)
	if err == nil && dryRun != "client" {
		err = change.Apply(cmd.Context(), c, dryRun == "server")
	}
	if err != nil {
		return err
	}
	result := change.Answer()
	result.DryRun = dryRun != "none"
	return emit(a, result, printChange)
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
}
