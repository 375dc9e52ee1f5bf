package cli

import (
	"bytes"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/nearside-operator/nearside/internal/kubectl/answer"
	"github.com/nearside-operator/nearside/internal/kubectl/snapshot"
	"github.com/nearside-operator/nearside/internal/text"
)

func (a *app) gather() *cobra.Command {
	var to string
	cmd := &cobra.Command{
		Use:   "gather",
		Short: "Save the cluster's state in one file, for support",
		Long: `Save the cluster's state in one file, which every reading command takes with --from.

The file has names, labels, images and resource figures. It has no secrets,
environment values, commands or logs.`,
		Example:           "  kubectl numa gather\n  kubectl numa doctor --from numa-snapshot.json.gz",
		Args:              noArgs("name the file with --to"),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE:              func(cmd *cobra.Command, _ []string) error { return a.runGather(cmd, to) },
	}
	cmd.Flags().StringVar(&to, "to", "numa-snapshot.json.gz", "the file to write, packed if its name ends in .gz, or - for standard output")
	return cmd
}

func (a *app) runGather(cmd *cobra.Command, to string) error {
	s, err := a.snapshot(cmd.Context(), snapshot.Options{Placement: true, Owners: true, Support: true, Disks: true, Modules: true})
	if err != nil {
		return err
	}
	if to == "-" && a.output != "" {
		return emit(a, s, nil)
	}
	a.progress.show("Writing %s", to)
	content, err := encodeSnapshot(s, strings.HasSuffix(to, ".gz"))
	if err != nil {
		return err
	}
	if err := a.save(to, content); err != nil || to == "-" {
		return err
	}
	gathered := answer.Gathered{
		Header: answer.NewHeader("Gathered", s.Notes()...), File: to, Bytes: len(content), Nodes: len(s.Nodes), Reports: len(s.Topologies), Pods: len(s.Pods),
	}
	return emit(a, gathered, func(t *plainText, g answer.Gathered) {
		t.linef("Wrote %s: %s, %s, %s.", g.File, text.Count(g.Nodes, "node"), text.Count(g.Reports, "report"), text.Count(g.Pods, "pod"))
		t.notes(g.Header)
	})
}

func encodeSnapshot(s *snapshot.Snapshot, packed bool) ([]byte, error) {
	var content bytes.Buffer
	if err := s.Write(&content, packed); err != nil || packed {
		return content.Bytes(), err
	}
	return text.EscapeJSON(content.Bytes()), nil
}

// save takes content that is complete, so that a command which fails leaves an older file as it was.
func (a *app) save(name string, content []byte) error {
	if name == "-" {
		a.progress.clear()
		_, err := a.Out.Write(content)
		return err
	}
	target, _ := os.Stat(name)
	for kind, read := range map[string]string{"snapshot": a.from, "fleet file": a.fleet} {
		if source, err := os.Stat(read); err == nil && os.SameFile(source, target) {
			return fmt.Errorf("--to names the %s that is being read; choose another file", kind)
		}
	}
	if err := os.WriteFile(name, content, 0o600); err != nil {
		return fmt.Errorf("--to: %w", err)
	}
	return nil
}
