package cli

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/nearside-operator/nearside/internal/kubectl/advisor"
	"github.com/nearside-operator/nearside/internal/kubectl/answer"
	"github.com/nearside-operator/nearside/internal/kubectl/snapshot"
	"github.com/nearside-operator/nearside/internal/text"
)

type drainOptions struct {
	advisor.DrainQuestion
	selector, pool, maxUnavailable string
}

func (a *app) drainCheck() *cobra.Command {
	var o drainOptions
	o.Progress = func(steps int) { a.progress.show("Checking the reboot: %d steps", steps) }
	cmd := &cobra.Command{
		Use:   "drain-check (NODE... | -l SELECTOR | --pool POOL)",
		Short: "Say whether every pod that a drain would evict has a place elsewhere",
		Long: `Say whether every pod that kubectl drain would evict has a place on another node: by zones,
all together, in whatever order the scheduler takes them, and within disruption budgets.

Nothing is changed. Exit with 1 if a pod could be left without a node, or the drain would not end.`,
		Example: "  kubectl numa drain-check worker-3 && kubectl drain worker-3 --ignore-daemonsets\n" +
			"  kubectl numa drain-check -l topology.kubernetes.io/zone=a\n  kubectl numa drain-check --pool worker-cnf",
		ValidArgsFunction: func(cmd *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
			return a.completeNodes(cmd, nil, typed)
		},
		RunE: func(cmd *cobra.Command, args []string) error { return a.runDrainCheck(cmd.Context(), o, args) },
	}
	cmd.Flags().StringVarP(&o.selector, "selector", "l", "", "drain the nodes with these labels")
	cmd.Flags().StringVar(&o.pool, "pool", "", "check a rolling reboot of this pool, at its maxUnavailable")
	cmd.Flags().StringVar(&o.maxUnavailable, "max-unavailable", "", "check a rolling reboot with this number or percentage of the nodes down at once")
	cmd.Flags().BoolVar(&o.Force, "force", false, "accept the loss of pods that have no controller")
	cmd.Flags().IntVar(&o.Trials, "max-trials", 200_000, "how often each search may try a pod on a node")
	return cmd
}

var positiveAmount = regexp.MustCompile(`^[1-9][0-9]{0,5}%?$`)

func (o *drainOptions) validate(args []string) error {
	ways := slices.DeleteFunc([]bool{len(args) > 0, o.selector != "", o.pool != ""}, func(given bool) bool { return !given })
	switch {
	case len(ways) != 1:
		return errors.New("name the nodes, or give one of -l and --pool")
	case o.maxUnavailable != "" && !positiveAmount.MatchString(o.maxUnavailable):
		return errors.New("--max-unavailable must be a number of nodes, such as 2, or a percentage, such as 10%")
	case o.Trials < 1:
		return errors.New("--max-trials must be 1 or more")
	}
	return nil
}

func (a *app) runDrainCheck(ctx context.Context, o drainOptions, args []string) error {
	if err := o.validate(args); err != nil {
		return err
	}
	selector, err := labels.Parse(o.selector)
	if err != nil {
		return fmt.Errorf("--selector: %w", err)
	}
	cluster, err := a.cluster(ctx, snapshot.Options{Placement: true, Owners: true})
	if err != nil {
		return err
	}
	if o.Nodes, err = o.nodesIn(cluster, selector, args); err != nil {
		return err
	}
	assumed, err := o.setAtOnce(cluster)
	if err != nil {
		return err
	}
	a.progress.show("Checking the drain")
	check, err := cluster.CheckDrain(o.DrainQuestion)
	if err != nil {
		return err
	}
	check.Pool = o.pool
	if assumed {
		check.Notes = append(check.Notes, "no MachineConfigPool manages the nodes, so one is taken to be down at a time; give --max-unavailable for more")
	}
	return yesOrNo(check.Safe, emit(a, check, printDrainCheck))
}

func (o *drainOptions) nodesIn(cluster *advisor.Cluster, selector labels.Selector, args []string) (nodes []string, err error) {
	for _, argument := range args {
		name := strings.TrimPrefix(argument, "node/")
		if cluster.Node(name) == nil {
			return nil, fmt.Errorf("there is no node %q; `kubectl numa top` lists them", argument)
		}
		nodes = append(nodes, name)
	}
	if o.pool != "" {
		nodes = cluster.NodesOfPool(o.pool)
	}
	for _, n := range cluster.Nodes {
		if o.selector != "" && selector.Matches(labels.Set(n.Object.Labels)) {
			nodes = append(nodes, n.Name)
		}
	}
	if len(nodes) == 0 {
		return nil, errors.New("no node matches; `kubectl numa top` lists the pools and their nodes")
	}
	slices.Sort(nodes)
	return slices.Compact(nodes), nil
}

// setAtOnce reports whether it had to assume the pool's maxUnavailable.
func (o *drainOptions) setAtOnce(cluster *advisor.Cluster) (assumed bool, err error) {
	switch {
	case o.maxUnavailable != "":
		o.AtOnce, err = advisor.AtOnce(new(intstr.Parse(o.maxUnavailable)), len(o.Nodes))
	case o.pool != "":
		o.AtOnce, err = cluster.MaxUnavailable(o.Nodes)
		assumed, o.AtOnce = o.AtOnce == 0, max(o.AtOnce, 1)
	}
	o.AtOnce = min(o.AtOnce, len(o.Nodes))
	return assumed, err
}

// maxProblems is the most that text shows.
const maxProblems = 20

func printDrainCheck(t *plainText, check *answer.DrainCheck) {
	what, pods := "A drain of "+text.Some(check.Nodes, 3), text.Count(len(check.Evicted), "pod")
	if check.MaxUnavailable > 0 {
		nodes := text.Some(check.Nodes, 3)
		if check.Pool != "" {
			nodes = "pool " + check.Pool
		}
		what = fmt.Sprintf("A rolling reboot of %s, %d of %s at a time,", nodes, check.MaxUnavailable, text.Count(len(check.Nodes), "node"))
	}
	switch {
	case !check.Safe:
		t.linef("%s is not safe.", what)
	case len(check.Evicted) == 0:
		t.linef("%s evicts no pod.", what)
	case check.MaxUnavailable > 0:
		t.linef("%s evicts %s. Each replacement has a place in the %s checked.", what, pods, text.Count(check.Steps, "step"))
	default:
		t.linef("%s is safe. It evicts %s, and each replacement has a place in any order.", what, pods)
	}
	for _, problem := range check.Problems[:min(len(check.Problems), maxProblems)] {
		printDrainProblem(t, problem)
	}
	if more := len(check.Problems) - maxProblems; more > 0 {
		t.gap()
		t.linef("And %d more, which -o yaml lists.", more)
	}
	t.notes(check.Header)
}

func printDrainProblem(t *plainText, problem answer.DrainProblem) {
	names := make([]string, len(problem.Pods))
	for i, pod := range problem.Pods {
		names[i] = pod.String()
	}
	t.gap()
	t.linef("%s", text.Some(names, 10))
	switch {
	case len(problem.Rebooted) > 0:
		t.linef("  Step:    the drain of %s, after %s", text.Some(problem.Draining, 5), text.Some(problem.Rebooted, 5))
	case len(problem.Draining) > 0:
		t.linef("  Step:    the drain of %s", text.Some(problem.Draining, 5))
	}
	t.linef("  Problem: %s", problem.Message)
}
