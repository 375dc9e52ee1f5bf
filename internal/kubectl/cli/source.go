package cli

import (
	"errors"
	"fmt"
	"io/fs"

	"github.com/spf13/cobra"

	"github.com/nearside-operator/nearside/internal/kubectl/snapshot"
	"github.com/nearside-operator/nearside/internal/machine"
)

// takeSource gives a reading command the flags for the files that can stand for the cluster.
func (a *app) takeSource(cmd *cobra.Command) {
	cmd.Flags().StringVar(&a.from, "from", "", "read this file from gather, or - for standard input, instead of the cluster")
	cmd.Flags().Var(fileName{&a.fleet}, "fleet", "take the idle machines of this fleet file, or - for standard input, instead of the cluster")
	_ = cmd.MarkFlagFilename("fleet", "yaml", "yml", "json") // the flag exists
	cmd.PreRunE = func(*cobra.Command, []string) error {
		if a.from != "" && a.fleet != "" {
			return errors.New("--from and --fleet both stand for the cluster; give one")
		}
		return nil
	}
}

// fileName is a flag that refuses an empty name, with which a script's unset variable would read the cluster.
type fileName struct{ name *string }

func (f fileName) String() string { return *f.name }

func (fileName) Type() string { return "file" }

func (f fileName) Set(name string) error {
	if name == "" {
		return errors.New("name a file")
	}
	*f.name = name
	return nil
}

// offline reports whether a file stands for the cluster.
func (a *app) offline() bool { return a.from != "" || a.fleet != "" }

func (a *app) readFleet() (machine.Fleet, error) {
	if a.fleet == "-" {
		return machine.ReadFleet("standard input", a.In)
	}
	fleet, err := machine.LoadFleet(a.fleet)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("--fleet: %w", err)
	}
	return fleet, err
}

func (a *app) fleetSnapshot() (*snapshot.Snapshot, error) {
	if a.machines != nil {
		return snapshot.OfFleet(a.machines, a.Now())
	}
	fleet, err := a.readFleet()
	if err != nil {
		return nil, err
	}
	return snapshot.OfFleet(fleet, a.Now())
}
