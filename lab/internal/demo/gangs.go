package demo

import (
	"context"
	_ "embed" // for the fleet and the job
	"errors"
	"fmt"
	"os"
	"slices"
	"text/tabwriter"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/nearside-operator/nearside/internal/placement/gang"
	"github.com/nearside-operator/nearside/lab/internal/cluster"
	"github.com/nearside-operator/nearside/lab/internal/fleet"
)

var (
	//go:embed gangs_fleet.yaml
	gangsFleet string
	//go:embed gangs_job.yaml
	gangsJob []byte
)

const workers = 4

var jobNames = []string{"first", "second"}

type gangsDemo struct{ lab *cluster.Lab }

// runGangs sends two jobs to both schedulers. It fails unless they deadlock under the default one, and run whole and in turn under ours.
func runGangs(ctx context.Context) (err error) {
	groups, err := fleet.Parse(gangsFleet)
	if err != nil {
		return err
	}
	heading("A lab with room for six workers of 4 GPUs")
	if err := fleet.Describe(os.Stdout, groups); err != nil {
		return err
	}
	fmt.Println()
	d := &gangsDemo{}
	if d.lab, err = cluster.Start(ctx, cluster.Options{Fleet: groups, Log: os.Stdout}); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, d.lab.Stop()) }()
	heading("Two Jobs like this one, whose workers arrive in turns")
	fmt.Printf("%s", gangsJob)
	return play(ctx, d.lab, d.deadlock, d.oneRuns, d.otherFollows)
}

func (d *gangsDemo) deadlock(ctx context.Context) error {
	heading("Sent to %s", corev1.DefaultSchedulerName)
	if err := d.send(ctx, corev1.DefaultSchedulerName); err != nil {
		return err
	}
	if err := d.expect(ctx, 3, 3); err != nil {
		return err
	}
	fmt.Println("\nAll 24 GPUs are held, and neither job can start.")
	for _, name := range jobNames {
		if err := d.remove(ctx, name); err != nil {
			return err
		}
	}
	return nil
}

func (d *gangsDemo) oneRuns(ctx context.Context) error {
	heading("Sent to %s", cluster.SchedulerName)
	if err := d.send(ctx, cluster.SchedulerName); err != nil {
		return err
	}
	return d.expect(ctx, workers, 0)
}

func (d *gangsDemo) otherFollows(ctx context.Context) error {
	heading("The first job ends")
	if err := d.remove(ctx, jobNames[0]); err != nil {
		return err
	}
	return d.expect(ctx, 0, workers)
}

// send raises the Jobs' parallelism in turns. Jobs that are submitted together get their pods in some such order, but not always this one.
func (d *gangsDemo) send(ctx context.Context, scheduler string) error {
	jobs := make([]batchv1.Job, len(jobNames))
	for i, name := range jobNames {
		job := &jobs[i]
		if err := yaml.UnmarshalStrict(gangsJob, job); err != nil {
			return err
		}
		job.Namespace, job.Name, job.Spec.Parallelism = metav1.NamespaceDefault, name, new(int32(0))
		job.Spec.Template.Labels[gang.NameLabel], job.Spec.Template.Spec.SchedulerName = name, scheduler
		if err := d.lab.Client.Create(ctx, job); err != nil {
			return err
		}
	}
	for count := 1; count <= workers; count++ {
		for i := range jobs {
			patch := client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"spec": {"parallelism": %d}}`, count))
			if err := d.lab.Client.Patch(ctx, &jobs[i], patch); err != nil {
				return err
			}
			if err := d.awaitPods(ctx, jobs[i].Name, count); err != nil {
				return err
			}
		}
	}
	return nil
}

func (d *gangsDemo) remove(ctx context.Context, name string) error {
	job := &batchv1.Job{ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: name}}
	if err := d.lab.Client.Delete(ctx, job, client.PropagationPolicy(metav1.DeletePropagationBackground)); err != nil {
		return err
	}
	return d.awaitPods(ctx, name, 0)
}

func (d *gangsDemo) pods(ctx context.Context, job string) ([]corev1.Pod, error) {
	var pods corev1.PodList
	err := d.lab.Client.List(ctx, &pods, inDefault, client.MatchingLabels{batchv1.JobNameLabel: job})
	return pods.Items, err
}

func (d *gangsDemo) awaitPods(ctx context.Context, job string, count int) error {
	return d.lab.Await(ctx, fmt.Sprintf("job %s to have %d pods", job, count), func(ctx context.Context) error {
		pods, err := d.pods(ctx, job)
		if err == nil && len(pods) != count {
			err = fmt.Errorf("it has %d", len(pods))
		}
		return err
	})
}

// expect waits until so many pods of each job run and the others say why they wait, and then shows that.
func (d *gangsDemo) expect(ctx context.Context, running ...int) error {
	tallies := make([]tally, len(jobNames))
	err := d.lab.Await(ctx, fmt.Sprint("the jobs to have running pods: ", running), func(ctx context.Context) error {
		for i, name := range jobNames {
			pods, err := d.pods(ctx, name)
			if err != nil {
				return err
			}
			if tallies[i], err = tallyOf(pods); err != nil {
				return err
			}
			if t := tallies[i]; t.running != running[i] || len(t.refused) > 0 || slices.ContainsFunc(t.waiting, awaitsPods) {
				return fmt.Errorf("job %s has %d running, %d waiting and %d refused", name, t.running, len(t.waiting), len(t.refused))
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 3, ' ', 0)
	fmt.Fprintln(table, "JOB\tRUNNING\tWAITING\tBECAUSE")
	for i, t := range tallies {
		if len(t.waiting) > 0 {
			fmt.Fprintf(table, "%s\t%d\t%d\t%s\n", jobNames[i], t.running, len(t.waiting), whyWaiting(&t.waiting[0]))
		} else if t.running > 0 {
			fmt.Fprintf(table, "%s\t%d\t0\t\n", jobNames[i], t.running)
		}
	}
	return table.Flush()
}

// awaitsPods reports whether the pod still has the message from before its job had all its workers.
func awaitsPods(pod corev1.Pod) bool {
	key, _ := gang.Of(&pod)
	for have := range workers {
		if whyWaiting(&pod) == key.Short(have, workers) {
			return true
		}
	}
	return false
}
