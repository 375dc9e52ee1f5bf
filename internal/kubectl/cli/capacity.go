package cli

import (
	"strconv"

	"github.com/spf13/cobra"

	"github.com/nearside-operator/nearside/internal/kubectl/advisor"
	"github.com/nearside-operator/nearside/internal/kubectl/answer"
)

func (a *app) capacity() *cobra.Command {
	var in input
	cmd := &cobra.Command{
		Use:   "capacity (-f FILE | POD)",
		Short: "Count how many more of a pod fit",
		Long: `Count how many more of a pod would run, in each pool, beside the number that node totals suggest.

Each pod template is counted by itself, against the cluster as it is.`,
		Example: "  kubectl numa capacity -f deployment.yaml",
		RunE: func(cmd *cobra.Command, args []string) error {
			cluster, subjects, err := a.subjects(cmd, &in, args)
			if err != nil {
				return err
			}
			var capacities []*answer.Capacity
			for _, subject := range subjects {
				capacities = append(capacities, cluster.Capacity(subject, func(replicas int) { a.progress.show("Placing replicas: %d", replicas) }))
			}
			return emitAll(a, capacities, printCapacity)
		},
	}
	a.takeInput(cmd, &in)
	return cmd
}

func printCapacity(t *plainText, c *answer.Capacity) {
	t.linef("%s: there is room for %s. Node totals suggest %d.", subjectName(c.Subject), advisor.Count(c.Replicas, "more pod"), c.ByTotals)
	t.labelled("Limited", c.Blockers)
	rows := [][]string{{"POOL", "NODES", "FIT", "BY TOTALS", "WHY NO MORE"}}
	for _, pool := range c.Pools {
		rows = append(rows, []string{
			poolName(pool.Name), strconv.Itoa(pool.Nodes), strconv.Itoa(pool.Replicas), strconv.Itoa(pool.ByTotals), pool.Next.Message,
		})
	}
	t.table(rows)
	t.notes(c.Header)
}
