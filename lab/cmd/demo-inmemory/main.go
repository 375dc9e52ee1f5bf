// Command demo-inmemory shows the real Cluster API bringing up and upgrading a cluster that does not exist.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/klog/v2"

	"github.com/nearside-operator/nearside/lab/internal/clusterapi"
)

func main() {
	klog.SetLogger(logr.Discard())
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	err := run(ctx)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "demo-inmemory:", err)
		os.Exit(1)
	}
}

type demo struct {
	*clusterapi.Management
	workload clusterapi.Workload
	// phases has the phase in which each Machine was last seen.
	phases map[string]string
}

func run(ctx context.Context) (err error) {
	heading("A lab: a real control plane, Nearside with the inmemory module on, and Cluster API's three managers")
	management, err := clusterapi.Start(ctx, os.Stdout)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, management.Stop()) }()
	d := &demo{Management: management, phases: map[string]string{}}
	for _, step := range []func(context.Context) error{d.StartManagers, d.AwaitProvider, d.create, d.look, d.upgrade} {
		if err := step(ctx); err != nil {
			return d.WithLogs(ctx, err)
		}
	}
	return nil
}

func heading(text string) { fmt.Printf("\n== %s\n\n", text) }

func (d *demo) create(ctx context.Context) error {
	heading("A cluster from a ClusterClass: three control-plane machines, and two workers with two NUMA zones each")
	d.workload = clusterapi.Workload{Name: "rehearsal", FromClass: true, Version: clusterapi.OldVersion, ControlPlane: 3, Workers: 2}
	return d.roll(ctx)
}

func (d *demo) look(ctx context.Context) error {
	heading("It has an API of its own, and can say how many pods of 10 pinned CPUs would fit")
	return errors.Join(d.show(ctx, "", "kubectl get nodes"), d.show(ctx, "", "kubectl get pods -A"),
		d.show(ctx, clusterapi.PinnedPod, "kubectl numa capacity -f -"))
}

func (d *demo) upgrade(ctx context.Context) error {
	heading("An upgrade to " + clusterapi.NewVersion)
	d.workload.Version = clusterapi.NewVersion
	if err := d.roll(ctx); err != nil {
		return err
	}
	return d.show(ctx, "", "kubectl get nodes")
}

// show prints a command line, and runs it against the workload cluster.
func (d *demo) show(ctx context.Context, input, line string) error {
	kubeconfig, err := d.WriteWorkloadKubeconfig(ctx, &d.workload)
	if err != nil {
		return err
	}
	output, err := d.Run(ctx, kubeconfig, input, line)
	fmt.Printf("\n$ %s\n%s", line, output)
	return err
}

// roll applies the workload, and prints each change to its machines until it has settled.
func (d *demo) roll(ctx context.Context) error {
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
