package demo

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/nearside-operator/nearside/lab/internal/clusterapi"
)

type inMemoryDemo struct {
	*clusterapi.Management
	workload clusterapi.Workload
	// phases has the phase in which each Machine was last seen.
	phases map[string]string
}

// runInMemory shows the real Cluster API bringing up and upgrading a cluster that does not exist.
func runInMemory(ctx context.Context) (err error) {
	heading("A lab: a real control plane, Nearside with the inmemory module on, and Cluster API's three managers")
	management, err := clusterapi.Start(ctx, os.Stdout)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, management.Stop()) }()
	d := &inMemoryDemo{Management: management, phases: map[string]string{}}
	return play(ctx, d.Lab, d.StartManagers, d.AwaitProvider, d.create, d.look, d.fill, d.upgrade)
}

func (d *inMemoryDemo) create(ctx context.Context) error {
	heading("A cluster from a ClusterClass: three control-plane machines, and two workers with two NUMA zones each")
	d.workload = clusterapi.Workload{Name: "rehearsal", FromClass: true, Version: clusterapi.OldVersion, ControlPlane: 3, Workers: 2}
	return d.roll(ctx)
}

func (d *inMemoryDemo) look(ctx context.Context) error {
	heading("It has an API of its own, and can say how many pods of 10 pinned CPUs would fit")
	return d.show(ctx, clusterapi.PinnedPod, "kubectl get nodes", "kubectl get pods -A", "kubectl numa capacity -f -")
}

func (d *inMemoryDemo) fill(ctx context.Context) error {
	heading("One such pod is bound to a worker, whose report follows")
	machines, err := d.Machines(ctx, &d.workload)
	if err != nil {
		return err
	}
	worker := machines[slices.IndexFunc(machines, func(m clusterv1.Machine) bool { return m.Labels[clusterv1.MachineDeploymentNameLabel] != "" })]
	if err := d.show(ctx, clusterapi.BoundPod(worker.Status.NodeRef.Name), "kubectl create -f -"); err != nil {
		return err
	}
	return d.show(ctx, clusterapi.PinnedPod, "kubectl numa capacity -f -", "kubectl numa doctor")
}

func (d *inMemoryDemo) upgrade(ctx context.Context) error {
	heading("An upgrade to %s", clusterapi.NewVersion)
	d.workload.Version = clusterapi.NewVersion
	if err := d.roll(ctx); err != nil {
		return err
	}
	return d.show(ctx, "", "kubectl get nodes")
}

// show prints command lines, and runs them against the workload cluster.
func (d *inMemoryDemo) show(ctx context.Context, input string, lines ...string) error {
	kubeconfig, err := d.WriteWorkloadKubeconfig(ctx, &d.workload)
	if err != nil {
		return err
	}
	return show(ctx, d.Lab, kubeconfig, input, lines...)
}

// roll applies the workload, and prints each change to its machines until it has settled.
func (d *inMemoryDemo) roll(ctx context.Context) error {
	if err := d.Apply(ctx, &d.workload); err != nil {
		return err
	}
	start := time.Now()
	return d.Await(ctx, "the cluster", func(ctx context.Context) error {
		time.Sleep(time.Second)
		machines, err := d.Machines(ctx, &d.workload)
		for _, machine := range machines {
			if phase := machine.Status.Phase; phase != d.phases[machine.Name] {
				d.phases[machine.Name] = phase
				fmt.Printf("  %4.0fs  %-40s %s  %s\n", time.Since(start).Seconds(), machine.Name, machine.Spec.Version, phase)
			}
		}
		return errors.Join(err, d.Settled(ctx, &d.workload))
	})
}
