package patchpanel

import (
	"context"
	"errors"
	"io"

	"github.com/nearside-operator/nearside/internal/module"
	"github.com/nearside-operator/nearside/lab/internal/cluster"
	"github.com/nearside-operator/nearside/lab/internal/fleet"
)

// StartLab starts a lab with the module on and the stand-in attached. Its workers are the default
// fleet's machines for packet workloads, and have reported. Nearside's scheduler is not needed.
func StartLab(ctx context.Context, workers int, managerEnv map[string]string, log io.Writer) (*cluster.Lab, *StandIn, error) {
	group, err := Machines()
	if err != nil {
		return nil, nil, err
	}
	group.Count = workers
	lab, err := cluster.Start(ctx, cluster.Options{
		Fleet: fleet.Fleet{group}, Bare: true, Modules: []module.Module{{Name: "spp"}}, ManagerEnv: managerEnv, Log: log,
	})
	if err != nil {
		return nil, nil, err
	}
	if err = lab.Client.Create(ctx, lab.OperatorResource()); err == nil {
		err = lab.AwaitReports(ctx)
	}
	if err != nil {
		return nil, nil, errors.Join(lab.WithLogs(ctx, err), lab.Stop())
	}
	return lab, Attach(lab), nil
}

// Machines has two zones, each with 16 CPUs for pods in whole cores of two threads, and 16Gi of huge pages.
func Machines() (fleet.Group, error) {
	groups, err := fleet.Default()
	if err != nil {
		return fleet.Group{}, err
	}
	return groups[0], nil
}
