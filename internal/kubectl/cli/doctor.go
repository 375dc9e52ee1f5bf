package cli

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/nearside-operator/nearside/internal/kubectl/answer"
	"github.com/nearside-operator/nearside/internal/kubectl/doctor"
	"github.com/nearside-operator/nearside/internal/kubectl/snapshot"
	"github.com/nearside-operator/nearside/internal/text"
)

func (a *app) doctor() *cobra.Command {
	var options doctor.Options
	var selector string
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Check the installation and each node",
		Long: `Check the installation and its modules, and each node's kubelet, report and pods.

Every finding comes with its remedy. Exit with 1 if one of them is a failure.`,
		Example:           "  kubectl numa doctor\n  kubectl numa doctor -l node-role.kubernetes.io/worker-cnf --checks kubelet --strict",
		Args:              noArgs("select nodes with -l"),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			if options.Selector, err = labels.Parse(selector); err != nil {
				return fmt.Errorf("--selector: %w", err)
			}
			cluster, err := a.cluster(cmd.Context(), snapshot.Options{Devices: true, Disks: true, Modules: true})
			if err != nil {
				return err
			}
			diagnosis, err := doctor.Examine(cluster, options)
			if err != nil {
				return err
			}
			return yesOrNo(diagnosis.Healthy, emit(a, diagnosis, printDiagnosis))
		},
	}
	cmd.Flags().StringVarP(&selector, "selector", "l", "", "check the nodes with these labels, instead of those of the node groups")
	cmd.Flags().StringSliceVar(&options.Checks, "checks", nil, "run only these of "+strings.Join(doctor.Checks(), ", "))
	cmd.Flags().StringSliceVar(&options.Ignore, "ignore", nil, "leave out the warnings with these codes, such as memory_policy; -o yaml shows the codes")
	cmd.Flags().BoolVar(&options.Strict, "strict", false, "exit with 1 for a warning too")
	completeFlag(cmd, "checks", oneOf(doctor.Checks()...))
	return cmd
}

func printDiagnosis(t *plainText, d *answer.Diagnosis) {
	for _, health := range d.Modules {
		t.linef("Module %s: %s", health.Name, health.State)
	}
	counts := map[answer.Severity]int{}
	for _, f := range d.Findings {
		counts[f.Severity]++
		t.gap()
		t.linef("%s (%s): %s", strings.ToUpper(string(f.Severity)), f.Check, f.Message)
		if len(f.Nodes) > 0 {
			t.linef("  Nodes:  %s", text.Some(f.Nodes, 5))
		}
		if len(f.Pods) > 0 {
			t.linef("  Pods:   %s", text.Some(f.Pods, 3))
		}
		t.linef("  Remedy: %s", f.Remedy)
	}
	t.notes(d.Header)
	t.gap()
	t.linef("Ran %s on %s: %s, %s.", text.Count(len(d.Checks), "check"), text.Count(d.Nodes, "node"),
		text.Count(counts[answer.Failure], "failure"), text.Count(counts[answer.Warning], "warning"))
}
