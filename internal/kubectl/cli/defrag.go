package cli

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/nearside-operator/nearside/internal/kubectl/advisor"
	"github.com/nearside-operator/nearside/internal/kubectl/answer"
)

func (a *app) defrag() *cobra.Command {
	var in input
	search := advisor.Search{Progress: func(trials int) { a.progress.show("Searching for a plan: %d trials", trials) }}
	cmd := &cobra.Command{
		Use:   "defrag (POD | KIND/NAME | -f FILE)",
		Short: "Plan the fewest pod moves that make room for a workload",
		Long: `Plan the fewest pod moves that make room for all pods of the workloads. Nothing is changed.

Every pod in a plan has a controller and a place to go, and the plan keeps
within disruption budgets. Exit with 0 if there is a plan, and 1 if not.`,
		Example: "  kubectl numa defrag -n ran du-5d8f7-x2k4p\n  kubectl numa defrag -f deployment.yaml --max-moves 5",
		RunE:    func(cmd *cobra.Command, args []string) error { return a.runDefrag(cmd, &in, args, search) },
	}
	a.takeInput(cmd, &in)
	cmd.Flags().IntVar(&search.Moves, "max-moves", 4, fmt.Sprintf("the most moves in a plan, up to %d", advisor.MaxMoves))
	cmd.Flags().IntVar(&search.Trials, "max-trials", 2_000_000, "how often the search may try a pod on a node")
	return cmd
}

func (a *app) runDefrag(cmd *cobra.Command, in *input, args []string, search advisor.Search) error {
	if search.Moves < 1 || search.Moves > advisor.MaxMoves {
		return fmt.Errorf("--max-moves must be from 1 to %d", advisor.MaxMoves)
	}
	if search.Trials < 1 {
		return errors.New("--max-trials must be 1 or more")
	}
	cluster, subjects, err := a.subjects(cmd, in, args)
	if err != nil {
		return err
	}
	plan, err := cluster.DefragAll(subjects, search)
	if err != nil {
		return err
	}
	return yesOrNo(plan.Found, emit(a, plan, printPlan))
}

func printPlan(t *plainText, plan *answer.Plan) {
	subject, where := subjectName(plan.Subject), "on "+plan.Node
	if len(plan.Subjects) > 1 {
		subject += " with " + advisor.Count(len(plan.Subjects)-1, "more workload")
	}
	if plan.Wanted > 1 {
		where = fmt.Sprintf("with all %d pods", plan.Wanted)
	}
	switch {
	case !plan.Found:
		t.linef("Found no moves that make room for %s. `kubectl numa explain` has other remedies.", subject)
		if plan.Wanted > 1 {
			t.linef("It %s.", share(plan.Counts, false))
		}
		t.labelled("Blocked", plan.Blockers)
		var stay []string
		for _, why := range slices.Sorted(maps.Keys(plan.Unmovable)) {
			stay = append(stay, fmt.Sprintf("%s (%s)", advisor.Count(plan.Unmovable[why], "pod"), why))
		}
		t.labelled("Cannot move", stay)
	case plan.Node == "":
		t.linef("%s needs no moves: it has all the pods that it wants.", subject)
	case len(plan.Moves) == 0:
		t.linef("%s needs no moves: it fits %s.", subject, where)
	default:
		t.linef("%s fits %s after %s. Nothing has been changed.", subject, where, advisor.Count(len(plan.Moves), "move"))
		printSteps(t, plan)
	}
	t.notes(plan.Header)
}

func printSteps(t *plainText, plan *answer.Plan) {
	nodes := make([]string, len(plan.Cordon))
	for i, name := range plan.Cordon {
		nodes[i] = shellWord(name)
	}
	t.gap()
	t.linef("kubectl cordon %s", strings.Join(nodes, " "))
	for _, move := range plan.Moves {
		if move.To == move.From {
			t.linef("# Its replacement waits for the last step, and returns to another zone.")
		} else {
			t.linef("# Its replacement has room on %s; wait until it runs.", move.To)
		}
		t.linef("kubectl delete pod -n %s %s", shellWord(move.Pod.Namespace), shellWord(move.Pod.Name))
	}
	t.linef("kubectl uncordon %s", strings.Join(nodes, " "))
}

// shellWord quotes a name that no API server would allow. A snapshot file can hold one, and people paste these lines.
func shellWord(name string) string {
	if strings.Trim(name, "abcdefghijklmnopqrstuvwxyz0123456789.-") == "" {
		return name
	}
	return "'" + strings.ReplaceAll(name, "'", `'\''`) + "'"
}
