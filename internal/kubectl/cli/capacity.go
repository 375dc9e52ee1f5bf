package cli

import (
	"slices"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/nearside-operator/nearside/internal/kubectl/answer"
	"github.com/nearside-operator/nearside/internal/text"
)

func (a *app) capacity() *cobra.Command {
	var in input
	cmd := &cobra.Command{
		Use:   "capacity (-f FILE | KIND/NAME | POD)",
		Short: "Count how many more pods, or whole jobs, fit",
		Long: `Count how many more pods would run, in each pool, beside the number that node totals suggest.

A job is counted whole, and each workload beside the pods that the others want.
Exit with 0 if the pods that are wanted all fit, and 1 if not.`,
		Example: "  kubectl numa capacity -f deployment.yaml\n  kubectl numa capacity -n ml pytorchjob/train",
		RunE: func(cmd *cobra.Command, args []string) error {
			cluster, subjects, err := a.subjects(cmd, &in, args)
			if err != nil {
				return err
			}
			capacities := cluster.CapacityAll(subjects, func(replicas int) { a.progress.show("Placing replicas: %d", replicas) })
			allFit := !slices.ContainsFunc(capacities, func(c *answer.Capacity) bool { return !c.Fits })
			return yesOrNo(allFit, emitAll(a, capacities, printCapacity))
		},
	}
	a.takeInput(cmd, &in)
	return cmd
}

func printCapacity(t *plainText, c *answer.Capacity) {
	if c.PodsPerJob > 0 {
		t.linef("%s: there is room for %s of %d pods. Node totals suggest %d.",
			subjectName(c.Subject), text.Count(c.Jobs, "more whole job"), c.PodsPerJob, c.ByTotals/c.PodsPerJob)
	} else {
		t.linef("%s: there is room for %s. Node totals suggest %d.", subjectName(c.Subject), text.Count(c.Replicas, "more pod"), c.ByTotals)
	}
	printMisaligned(t, "would be", c.MisalignedReplicas, c.Replicas)
	if c.Wanted > 1 && c.Placed < c.Wanted || c.DependsOnOrder {
		t.linef("It %s.", share(c.Counts, c.Subject.Kind == "Pod" && c.Gang != nil))
	}
	printGang(t, c.Gang, c.Blockers)
	t.labelled("Limited", c.Blockers)
	printPools(t, c.Pools)
	t.notes(c.Header)
}

// printPools leaves out the pools that the pod is not meant for, unless there are no others.
func printPools(t *plainText, pools []answer.PoolCapacity) {
	if len(pools) == 0 {
		return
	}
	meant := func(pool answer.PoolCapacity) bool { return !pool.Next.Excluded }
	rows, left := [][]string{{"POOL", "NODES", "FIT", "BY TOTALS", "WHY NO MORE"}}, 0
	for _, pool := range pools {
		if !meant(pool) && slices.ContainsFunc(pools, meant) {
			left += pool.Nodes
			continue
		}
		rows = append(rows, []string{
			poolName(pool.Name), strconv.Itoa(pool.Nodes), strconv.Itoa(pool.Replicas), strconv.Itoa(pool.ByTotals), pool.Next.Message,
		})
	}
	t.table(rows)
	printLeftOut(t, left)
}
