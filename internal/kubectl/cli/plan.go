package cli

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/nearside-operator/nearside/internal/kubectl/advisor"
	"github.com/nearside-operator/nearside/internal/kubectl/answer"
	"github.com/nearside-operator/nearside/internal/machine"
	"github.com/nearside-operator/nearside/internal/text"
)

type planOptions struct {
	input
	spares, costs []string
	anyOrder      bool
	to            string
}

func (a *app) plan() *cobra.Command {
	var o planOptions
	cmd := &cobra.Command{
		Use:   "plan --fleet FILE -f WORKLOADS",
		Short: "Count the nodes that workloads need, with no cluster",
		Long: `Count the nodes of each group of a fleet file that the workloads need, beside the number that node totals suggest.

The plan holds whichever nodes the scheduler picks. Where it counts on the order of
the workloads, it gives that order. DaemonSets among them take their room first.
The counts in the fleet file do not limit it.

Without --cost, it has the fewest nodes with devices, and then the fewest others.`,
		Example: "  kubectl numa plan --fleet fleet.yaml -f workloads/\n  kubectl numa plan --fleet fleet.yaml -f workloads/ --spare 1 --to planned.yaml",
		RunE:    func(cmd *cobra.Command, _ []string) error { return a.runPlan(cmd, &o) },
	}
	a.takeInput(cmd, &o.input)
	cmd.Args, cmd.ValidArgsFunction = noArgs("give the fleet file with --fleet, and the workloads with -f"), cobra.NoFileCompletions
	flags := cmd.Flags()
	flags.Var(fileName{&a.fleet}, "fleet", "the fleet file, or - for standard input")
	flags.StringSliceVar(&o.spares, "spare", nil, "spare nodes for each group that is needed, as 1 or 10%, or for one, as GROUP=2")
	flags.StringSliceVar(&o.costs, "cost", nil, "the price of a node of each group, as GROUP=250,OTHER=30, for the cheapest plan")
	flags.BoolVar(&o.anyOrder, "any-order", false, "plan for workloads that come in any order")
	flags.Var(fileName{&o.to}, "to", "also write the fleet file with the planned counts")
	_ = cmd.MarkFlagFilename("fleet", "yaml", "yml", "json") // the flag exists
	return cmd
}

func (a *app) runPlan(cmd *cobra.Command, o *planOptions) error {
	options, err := a.planOptions(o)
	if err != nil {
		return err
	}
	a.machines = withCounts(options.Fleet, func(int) int { return 1 })
	cluster, subjects, err := a.subjects(cmd, &o.input, nil)
	if err != nil {
		return err
	}
	plan, err := cluster.Plan(subjects, options)
	if err != nil {
		return err
	}
	if o.to != "" {
		if err := a.savePlanned(o.to, options.Fleet, plan); err != nil {
			return err
		}
	}
	return yesOrNo(plan.Fits, emit(a, plan, printFleetPlan))
}

func (a *app) savePlanned(name string, fleet machine.Fleet, plan *answer.FleetPlan) error {
	if plan.Nodes > machine.MaxNodes {
		return fmt.Errorf("--to: the plan has %d nodes, and a fleet file at most %d; leave out --to", plan.Nodes, machine.MaxNodes)
	}
	content, err := withCounts(fleet, func(group int) int { return plan.Groups[group].Nodes }).YAML()
	if err != nil {
		return err
	}
	return a.save(name, content)
}

func (a *app) planOptions(o *planOptions) (options advisor.PlanOptions, err error) {
	switch {
	case a.fleet == "":
		return options, errors.New("give the machines with --fleet; `kubectl numa fleet` writes that file for a cluster")
	case len(o.files) == 0:
		return options, errors.New("give the workloads with -f")
	case o.to == "-":
		return options, errors.New("--to: the plan goes to standard output; name a file")
	}
	options = advisor.PlanOptions{AnyOrder: o.anyOrder, Progress: func(checked int) { a.progress.show("Checking fleets: %d", checked) }}
	options.Fleet, err = a.readFleet()
	if err != nil {
		return options, err
	}
	options.Costs, err = parseCosts(o.costs, options.Fleet)
	if err != nil {
		return options, fmt.Errorf("--cost: %w", err)
	}
	options.Spare, err = parseSpares(o.spares, options.Fleet)
	if err != nil {
		return options, fmt.Errorf("--spare: %w", err)
	}
	return options, nil
}

func withCounts(fleet machine.Fleet, count func(group int) int) machine.Fleet {
	counted := slices.Clone(fleet)
	for i := range counted {
		counted[i].Count = count(i)
	}
	return counted
}

func printFleetPlan(t *plainText, p *answer.FleetPlan) {
	for _, u := range p.Unplaced {
		printUnplaced(t, u)
	}
	t.gap()
	switch {
	case p.Nodes > 0:
		printSize(t, p)
		printOrder(t, p)
	case p.Fits:
		t.linef("The workloads need no nodes: they have no pods, other than those of DaemonSets.")
	}
	t.notes(p.Header)
}

func printUnplaced(t *plainText, u answer.Unplaced) {
	t.gap()
	t.linef("%s cannot be planned for:", subjectName(u.Subject))
	for _, blocker := range u.Blockers {
		t.linef("  %s", blocker)
	}
	for _, group := range u.Groups {
		t.linef("  %s: %s", group.Name, group.Message)
	}
}

func printSize(t *plainText, p *answer.FleetPlan) {
	spare, who := 0, "The workloads"
	for _, g := range p.Groups {
		spare += g.Spare
	}
	if !p.Fits {
		who = "The other workloads"
	}
	need := text.Count(p.Nodes-spare, "node")
	if spare > 0 {
		need += fmt.Sprintf(", or %d with the spare ones,", p.Nodes)
	}
	t.linef("%s need %s for %s. Node totals suggest %d.", who, need, text.Count(p.Pods, "pod"), p.ByTotals)
	printMisaligned(t, "would be", p.Misaligned, p.Pods)
	rows := [][]string{{"GROUP", "NODES", "OF THEM SPARE", "BY TOTALS", "STRANDED"}}
	var bound []string
	for _, g := range p.Groups {
		rows = append(rows, []string{g.Name, strconv.Itoa(g.Nodes), strconv.Itoa(g.Spare), strconv.Itoa(g.ByTotals), cmp.Or(strandedText(g.Totals), "-")})
		if g.LowerBound > 0 {
			bound = append(bound, fmt.Sprintf("%d %s", g.LowerBound, g.Name))
		}
	}
	if spare == 0 {
		for i := range rows {
			rows[i] = slices.Delete(rows[i], 2, 3)
		}
	}
	t.table(rows)
	t.gap()
	if p.Least {
		t.linef("This is the least: nothing cheaper has room, however the pods are placed.")
	} else {
		t.linef("This is only the best plan found. However the pods are placed, they need at least %s, or as costly a mix.", cmp.Or(strings.Join(bound, " + "), "one node"))
	}
}

func printOrder(t *plainText, p *answer.FleetPlan) {
	holds := "It holds whichever nodes the scheduler picks"
	if !p.Proven {
		holds = "It is not proved. It has held for every simulated scheduler"
	}
	switch {
	case !p.Ordered && len(p.Order) < 2:
		t.linef("%s, and in any order of the workloads.", holds)
		return
	case !p.Ordered:
		t.linef("%s, and in any order of the workloads once the DaemonSets run.", holds)
		return
	}
	t.linef("%s, but only in this order. Apply each step once the pods of the one before run:", holds)
	t.gap()
	for i, step := range p.Order {
		label := fmt.Sprintf("%3d.", i+1)
		for _, ref := range step {
			t.linef("%4s %s", label, subjectName(ref))
			label = ""
		}
	}
	t.gap()
	if p.AtRisk != nil {
		t.linef("In another order, pods of %s can be left waiting. --any-order plans for that.", subjectName(*p.AtRisk))
	}
}
