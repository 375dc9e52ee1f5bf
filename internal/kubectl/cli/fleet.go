package cli

import (
	"encoding/json"
	"fmt"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/nearside-operator/nearside/internal/kubectl/snapshot"
	"github.com/nearside-operator/nearside/internal/kubectl/survey"
	"github.com/nearside-operator/nearside/internal/machine"
	"github.com/nearside-operator/nearside/internal/text"
)

func (a *app) fleetCommand() *cobra.Command {
	var to, selector string
	cmd := &cobra.Command{
		Use:   "fleet",
		Short: "Describe the cluster's machines in a fleet file",
		Long: `Describe the cluster's machines in a fleet file, with a group for each kind of node.

Every reading command takes the file with --fleet, and so does the lab. What the
file cannot express is said in its comments, and on standard error.`,
		Example:           "  kubectl numa fleet --to fleet.yaml\n  kubectl numa fleet --from numa-snapshot.json.gz -l nvidia.com/gpu.present",
		Args:              noArgs("name the file to write with --to, and a snapshot with --from"),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE:              func(cmd *cobra.Command, _ []string) error { return a.runFleet(cmd, to, selector) },
	}
	cmd.Flags().StringVar(&to, "to", "-", "the file to write, or - for standard output")
	cmd.Flags().StringVarP(&selector, "selector", "l", "", "describe only the nodes with these labels")
	return cmd
}

func (a *app) runFleet(cmd *cobra.Command, to, selector string) error {
	selected, err := labels.Parse(selector)
	if err != nil {
		return fmt.Errorf("--selector: %w", err)
	}
	cluster, err := a.cluster(cmd.Context(), snapshot.Options{Devices: true})
	if err != nil {
		return err
	}
	fleet, notes, err := survey.Fleet(cluster, selected, func(nodes int) { a.progress.show("Describing nodes: %d", nodes) })
	if err != nil {
		return err
	}
	content, err := encodeFleet(fleet, notes, a.output)
	if err != nil {
		return err
	}
	if err := a.save(to, content); err != nil {
		return err
	}
	var summary plainText
	if to != "-" {
		summary.linef("Wrote %s: %s in %s.", to, text.Count(fleet.Size(), "node"), text.Count(len(fleet), "group"))
	}
	summary.labelled("Note", notes)
	a.progress.clear()
	_, err = summary.WriteTo(a.ErrOut)
	return err
}

// encodeFleet gives a fleet file in either format. Only YAML has a place for the notes.
func encodeFleet(fleet machine.Fleet, notes []string, as format) ([]byte, error) {
	if as == formatJSON {
		content, err := json.MarshalIndent(fleet, "", "  ")
		return append(text.EscapeJSON(content), '\n'), err
	}
	var file plainText
	for _, note := range notes {
		file.linef("# %s.", note)
	}
	groups, err := fleet.YAML()
	return append(file.Bytes(), groups...), err
}
