package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/nearside-operator/nearside/internal/kubectl/advisor"
	"github.com/nearside-operator/nearside/internal/kubectl/answer"
	"github.com/nearside-operator/nearside/internal/kubectl/mover"
	"github.com/nearside-operator/nearside/internal/text"
)

func (a *app) defrag() *cobra.Command {
	var in input
	applying := &applying{app: a}
	search := advisor.Search{Progress: func(trials int) { a.progress.show("Searching for a plan: %d trials", trials) }}
	cmd := &cobra.Command{
		Use:   "defrag (POD | KIND/NAME | -f FILE)",
		Short: "Plan the fewest pod moves that make room for a workload, and make them",
		Long: `Plan the fewest pod moves that make room for all pods of the workloads.

Every pod in a plan has a controller and a place to go, and the plan keeps
within disruption budgets. Exit with 0 if there is a plan, and 1 if not.

Nothing is changed without --apply. That asks first, cordons the plan's nodes,
evicts one pod at a time, waits for each replacement, and uncordons. It exits
with 1 if it has to stop before the room is made.`,
		Example: "  kubectl numa defrag -n ran du-5d8f7-x2k4p\n  kubectl numa defrag -f deployment.yaml --max-moves 5 --apply",
		RunE:    func(cmd *cobra.Command, args []string) error { return a.runDefrag(cmd, &in, args, search, applying) },
	}
	a.takeInput(cmd, &in)
	cmd.Flags().IntVar(&search.Moves, "max-moves", 4, fmt.Sprintf("the most moves in a plan, up to %d", advisor.MaxMoves))
	cmd.Flags().IntVar(&search.Trials, "max-trials", 2_000_000, "how often the search may try a pod on a node")
	cmd.Flags().BoolVar(&search.LocalData, "move-local-data", false, "also move pods with emptyDir or hostPath volumes, whose data does not follow them")
	applying.addFlags(cmd)
	return cmd
}

func (a *app) runDefrag(cmd *cobra.Command, in *input, args []string, search advisor.Search, applying *applying) error {
	if search.Moves < 1 || search.Moves > advisor.MaxMoves {
		return fmt.Errorf("--max-moves must be from 1 to %d", advisor.MaxMoves)
	}
	if search.Trials < 1 {
		return errors.New("--max-trials must be 1 or more")
	}
	if err := applying.validate(cmd, in); err != nil {
		return err
	}
	a.evicts = true
	if applying.apply {
		return applying.run(cmd, in, args, search)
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

// planWords says what a plan is for, and where that fits.
func planWords(plan *answer.Plan) (subject, where string) {
	subject, where = subjectName(plan.Subject), "on "+plan.Node
	if len(plan.Subjects) > 1 {
		subject += " with " + text.Count(len(plan.Subjects)-1, "more workload")
	}
	if plan.Wanted > 1 {
		where = fmt.Sprintf("with all %d pods", plan.Wanted)
	}
	return subject, where
}

func movesHeadline(plan *answer.Plan) string {
	subject, where := planWords(plan)
	return fmt.Sprintf("%s fits %s after %s.", subject, where, text.Count(len(plan.Moves), "move"))
}

func printPlan(t *plainText, plan *answer.Plan) {
	subject, where := planWords(plan)
	switch {
	case !plan.Found:
		t.linef("Found no moves that make room for %s. `kubectl numa explain` has other remedies.", subject)
		if plan.Wanted > 1 {
			t.linef("It %s.", share(plan.Counts, false))
		}
		t.labelled("Blocked", plan.Blockers)
		var stay []string
		for _, why := range slices.Sorted(maps.Keys(plan.Unmovable)) {
			stay = append(stay, fmt.Sprintf("%s (%s)", text.Count(plan.Unmovable[why], "pod"), why))
		}
		t.labelled("Cannot move", stay)
	case plan.Node == "":
		t.linef("%s needs no moves: it has all the pods that it wants.", subject)
	case len(plan.Moves) == 0:
		t.linef("%s needs no moves: it fits %s.", subject, where)
	default:
		t.linef("%s Nothing has been changed.", movesHeadline(plan))
		t.linef("Add --apply to make the moves, or take these steps:")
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
			t.linef("# Its replacement may wait for the last step; wait until this pod is gone.")
		} else {
			t.linef("# Its replacement has room on %s; wait until it runs.", move.To)
		}
		t.linef("%s", evictionCommand(move))
	}
	t.linef("kubectl uncordon %s", strings.Join(nodes, " "))
}

// evictionCommand uses the Eviction API, which keeps to disruption budgets. Only drain does that in kubectl, and it cannot name a pod.
func evictionCommand(move answer.Move) string {
	body, _ := json.Marshal(mover.EvictionOf(move)) // an API type can always be encoded
	path := fmt.Sprintf("/api/v1/namespaces/%s/pods/%s/eviction", url.PathEscape(move.Pod.Namespace), url.PathEscape(move.Pod.Name))
	return fmt.Sprintf("printf %%s %s | kubectl create --raw %s -f -", shellWord(string(body)), shellWord(path))
}

// shellWord quotes all but plain names and paths. A snapshot file can hold any name, and people paste these lines.
func shellWord(name string) string {
	if strings.Trim(name, "abcdefghijklmnopqrstuvwxyz0123456789.-/") == "" {
		return name
	}
	return "'" + strings.ReplaceAll(name, "'", `'\''`) + "'"
}
