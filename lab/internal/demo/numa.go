package demo

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"text/tabwriter"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"sigs.k8s.io/yaml"

	"github.com/nearside-operator/nearside/internal/operator/platform"
	"github.com/nearside-operator/nearside/lab/internal/cluster"
	"github.com/nearside-operator/nearside/lab/internal/fleet"
)

type numaDemo struct {
	platform platform.Platform
	workload []appsv1.Deployment
	lab      *cluster.Lab
	// stock and ours are the outcomes under each scheduler.
	stock, ours tally
}

// runNUMA sends one workload to both schedulers. It fails if a kubelet refuses a pod that Nearside placed,
// or would admit one that Nearside keeps waiting.
func runNUMA(ctx context.Context, posesAs platform.Platform) (err error) {
	d := &numaDemo{platform: posesAs}
	if err := yaml.UnmarshalStrict(workloadFile, &d.workload); err != nil {
		return err
	}
	if err := d.start(ctx); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, d.lab.Stop()) }()
	return play(ctx, d.lab, d.rollOut, d.runStock, d.runOurs, d.compare, d.explain)
}

func (d *numaDemo) start(ctx context.Context) error {
	groups, err := fleet.Default()
	if err != nil {
		return err
	}
	heading("A lab: a real control plane, and the kubelet's own admission code on made-up machines")
	if err := fleet.Describe(os.Stdout, groups); err != nil {
		return err
	}
	fmt.Println()
	if d.lab, err = cluster.Start(ctx, cluster.Options{Fleet: groups, Platform: d.platform, Bare: true, Log: os.Stdout}); err != nil {
		return err
	}
	if version, err := d.lab.Clientset.Discovery().ServerVersion(); err == nil {
		fmt.Printf("The API server is %s, and the platform is %s\n", version, d.platform)
	}
	return nil
}

func (d *numaDemo) runStock(ctx context.Context) (err error) {
	heading("One mixed workload")
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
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

func (d *numaDemo) runOurs(ctx context.Context) (err error) {
	d.ours, err = d.runOn(ctx, cluster.SchedulerName)
	return err
}

func (d *numaDemo) runOn(ctx context.Context, scheduler string) (tally, error) {
	heading("Sent to %s", scheduler)
	t, err := d.send(ctx, scheduler)
	if err != nil {
		return t, err
	}
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	for _, pod := range t.refused {
		fmt.Fprintf(table, "%s\trefused by %s: %s\n", pod.Name, pod.Spec.NodeName, pod.Status.Reason)
	}
	for _, pod := range t.waiting {
		fmt.Fprintf(table, "%s\twaits: %s\n", pod.Name, whyWaiting(&pod))
	}
	return t, table.Flush()
}

func (d *numaDemo) compare(context.Context) error {
	heading("Counted from the API server")
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 3, ' ', 0)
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
	fmt.Println("\nEach waiting pod was put to a copy of every node's kubelet, and none would admit it.")
	return nil
}

func (d *numaDemo) explain(ctx context.Context) error {
	heading("What kubectl numa says")
	if err := show(ctx, d.lab, d.lab.Kubeconfig, "", "kubectl numa top"); err != nil || len(d.ours.waiting) == 0 {
		return err
	}
	fmt.Println()
	const doesNotFit = 1
	err := show(ctx, d.lab, d.lab.Kubeconfig, "", "kubectl numa explain "+d.ours.waiting[0].Name)
	if exit, ok := errors.AsType[*exec.ExitError](err); !ok || exit.ExitCode() != doesNotFit {
		return errors.Join(errors.New("kubectl numa explain does not say that the waiting pod fits nowhere"), err)
	}
	return nil
}
