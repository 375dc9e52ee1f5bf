package main

import (
	"github.com/spf13/cobra"

	"github.com/nearside-operator/nearside/lab/internal/fleet"
)

func newCheckCommand() *cobra.Command {
	return &cobra.Command{
		Use: "check FILE", Short: "Check a fleet file and show how it was read, without starting anything", Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			groups, err := fleet.Load(args[0])
			if err != nil {
				return err
			}
			return fleet.Describe(cmd.OutOrStdout(), groups)
		},
	}
}
