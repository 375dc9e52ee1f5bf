// Package demo shows Nearside's main job from start to end, in a lab.
package demo

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"text/tabwriter"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/nearside-operator/nearside/lab/internal/assets"
	"github.com/nearside-operator/nearside/lab/internal/cluster"
	"github.com/nearside-operator/nearside/lab/internal/fleet"
)

type demo struct {
	out      io.Writer
	platform cluster.Platform
	workload []appsv1.Deployment
	lab      *cluster.Lab
	// stock and ours are the outcomes under each scheduler.
	stock, ours tally
}

// Run plays the demo. It fails if a kubelet refuses a pod that Nearside placed,
// or would admit one that Nearside keeps waiting.
func Run(ctx context.Context, platform cluster.Platform, out io.Writer) (err error) {
	d := &demo{out: out, platform: platform}
	if d.workload, err = workload(); err != nil {
		return err
	}
	if err := d.start(ctx); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, d.lab.Stop()) }()
	for _, step := range []func(context.Context) error{d.rollOut, d.runStock, d.runOurs, d.compare, d.explain} {
		if err := step(ctx); err != nil {
			return d.lab.WithLogs(ctx, err)
		}
	}
	return nil
}

func (d *demo) heading(format string, args ...any) {
	fmt.Fprintf(d.out, "\n== "+format+"\n\n", args...)
}

func (d *demo) start(ctx context.Context) error {
	groups, err := fleet.Default()
	if err != nil {
		return err
	}
	d.heading("A lab: a real control plane, and the kubelet's own admission code on made-up machines")
	if err := groups.Describe(d.out); err != nil {
		return err
	}
	fmt.Fprintln(d.out)
	if d.lab, err = cluster.Start(ctx, cluster.Options{Fleet: groups, Platform: d.platform, Bare: true, Log: d.out}); err != nil {
		return err
	}
	if version, err := d.lab.Clientset.Discovery().ServerVersion(); err == nil {
		fmt.Fprintf(d.out, "The API server is %s, and the platform is %s\n", version, d.platform)
	}
	return nil
}

func (d *demo) runStock(ctx context.Context) (err error) {
	d.heading("One mixed workload")
	table := tabwriter.NewWriter(d.out, 0, 0, 2, ' ', 0)
	for _, kind := range d.workload {
		fmt.Fprintf(table, "%d x %s\t%s\n", *kind.Spec.Replicas, kind.Name, kind.Annotations["about"])
	}
	if err := table.Flush(); err != nil {
		return err
	}
	if d.stock, err = d.runOn(ctx, corev1.DefaultSchedulerName); err != nil {
		return err
	}
	return d.clear(ctx)
}

func (d *demo) runOurs(ctx context.Context) (err error) {
	d.ours, err = d.runOn(ctx, cluster.SchedulerName)
	return err
}

func (d *demo) runOn(ctx context.Context, scheduler string) (tally, error) {
	d.heading("Sent to %s", scheduler)
	t, err := d.send(ctx, scheduler)
	if err != nil {
		return t, err
	}
	table := tabwriter.NewWriter(d.out, 0, 0, 2, ' ', 0)
	for _, pod := range t.refused {
		fmt.Fprintf(table, "%s\trefused by %s: %s\n", pod.Name, pod.Spec.NodeName, pod.Status.Reason)
	}
	for _, pod := range t.waiting {
		fmt.Fprintf(table, "%s\twaits: %s\n", pod.Name, whyWaiting(&pod))
	}
	return t, table.Flush()
}

func (d *demo) compare(context.Context) error {
	d.heading("Counted from the API server")
	table := tabwriter.NewWriter(d.out, 0, 0, 3, ' ', 0)
	fmt.Fprintln(table, "SCHEDULER\tRUNNING\tWAITING\tREFUSED BY THE KUBELET")
	row := func(name string, t tally) {
		fmt.Fprintf(table, "%s\t%d\t%d\t%d\n", name, t.running, len(t.waiting), len(t.refused))
	}
	row(corev1.DefaultSchedulerName, d.stock)
	row(cluster.SchedulerName, d.ours)
	if err := table.Flush(); err != nil {
		return err
	}
	if len(d.ours.refused) > 0 {
		return fmt.Errorf("kubelets refused %d of the pods that %s placed", len(d.ours.refused), cluster.SchedulerName)
	}
	fmt.Fprintln(d.out, "\nEach waiting pod was put to a copy of every node's kubelet, and none would admit it.")
	return nil
}

func (d *demo) explain(ctx context.Context) error {
	const success, doesNotFit = 0, 1
	if err := d.kubectlNUMA(ctx, success, "top"); err != nil || len(d.ours.waiting) == 0 {
		return err
	}
	return d.kubectlNUMA(ctx, doesNotFit, "explain", d.ours.waiting[0].Name)
}

func (d *demo) kubectlNUMA(ctx context.Context, wantStatus int, args ...string) error {
	title := "kubectl numa " + strings.Join(args, " ")
	d.heading("%s", title)
	path, err := assets.Program("kubectl-numa")
	if err != nil {
		return err
	}
	cmd := exec.CommandContext(ctx, path, args...)
	// With a home of its own, the plugin leaves no discovery cache in the user's.
	cmd.Env, cmd.Stdout, cmd.Stderr = append(os.Environ(), "KUBECONFIG="+d.lab.Kubeconfig, "HOME="+d.lab.Dir), d.out, d.out
	if err := cmd.Run(); cmd.ProcessState.ExitCode() != wantStatus {
		return errors.Join(fmt.Errorf("%s: want exit status %d", title, wantStatus), err)
	}
	return nil
}
