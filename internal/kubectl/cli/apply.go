package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/nearside-operator/nearside/internal/kubectl/advisor"
	"github.com/nearside-operator/nearside/internal/kubectl/answer"
	"github.com/nearside-operator/nearside/internal/kubectl/mover"
	"github.com/nearside-operator/nearside/internal/kubectl/snapshot"
	"github.com/nearside-operator/nearside/internal/text"
)

// applying is one run of defrag --apply.
type applying struct {
	*app
	apply, yes bool
	timeout    time.Duration
	// replies buffers standard input over several questions.
	replies *bufio.Reader
}

func (p *applying) addFlags(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&p.apply, "apply", false, "carry the plan out, after asking")
	cmd.Flags().BoolVarP(&p.yes, "yes", "y", false, "with --apply, do not ask")
	cmd.Flags().DurationVar(&p.timeout, "timeout", 5*time.Minute, "with --apply, the longest wait for one pod to end and its replacement to be ready")
}

func (p *applying) validate(cmd *cobra.Command, in *input) error {
	switch {
	case !p.apply && (p.yes || cmd.Flags().Changed("timeout")):
		return errors.New("--yes and --timeout need --apply")
	case !p.apply:
		return nil
	case p.offline():
		return errors.New("--apply needs the cluster itself; leave out --from and --fleet")
	case p.tokens:
		return errors.New("--apply takes the cluster as it is; leave out --tokens")
	case p.timeout <= 0:
		return errors.New("--timeout must be more than 0")
	case !p.yes && slices.Contains(in.files, "-"):
		return errors.New("standard input cannot have both the manifest and your answer; give --yes, or name a file")
	}
	return nil
}

func (p *applying) run(cmd *cobra.Command, in *input, args []string, search advisor.Search) error {
	m, err := p.newMover(cmd, in, args, search)
	if err != nil {
		return err
	}
	lifted, err := p.liftLeftovers(cmd.Context(), m)
	if err != nil {
		return err
	}
	cluster, subjects, err := m.Read(cmd.Context())
	if err != nil {
		return err
	}
	plan, err := cluster.Uncordoned(lifted...).DefragAll(subjects, search)
	// The killed run may have made the room.
	if errors.Is(err, advisor.ErrPlaced) && len(lifted) > 0 {
		plan, err = &answer.Plan{Header: cluster.Header("Plan"), Subject: subjects[0].Ref(), Found: true}, nil
	}
	if err != nil {
		return err
	}
	if len(plan.Moves) == 0 {
		return yesOrNo(plan.Found, emit(p.app, plan, printPlan))
	}
	agreed, err := p.propose(plan)
	if err != nil {
		return err
	}
	plan.Applied = &answer.Applied{Outcome: answer.OutcomeDeclined}
	if agreed {
		ctx, release := catchSignals(cmd.Context())
		defer release()
		plan.Applied, err = m.Apply(ctx, plan)
	}
	printErr := emit(p.app, plan, printApplied)
	if err != nil {
		return err
	}
	return yesOrNo(plan.Applied.Outcome == answer.OutcomeDone, printErr)
}

// catchSignals keeps the process alive until it has lifted its cordons, even if its terminal or pipe is closed.
func catchSignals(ctx context.Context) (context.Context, func()) {
	brokenPipes := make(chan os.Signal, 1)
	signal.Notify(brokenPipes, syscall.SIGPIPE)
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	return ctx, func() {
		stop()
		signal.Stop(brokenPipes)
	}
}

func (p *applying) newMover(cmd *cobra.Command, in *input, args []string, search advisor.Search) (*mover.Mover, error) {
	config, err := p.restConfig()
	if err != nil {
		return nil, err
	}
	core, err := corev1client.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	read := func(ctx context.Context) (*advisor.Cluster, []advisor.Subject, error) {
		cmd.SetContext(ctx)
		cluster, subjects, err := p.subjects(cmd, in, args)
		if err != nil {
			return nil, nil, err
		}
		for _, resource := range []string{snapshot.ResourcePods, snapshot.ResourceBudgets, snapshot.ResourceReplicaSets, snapshot.ResourceStatefulSets} {
			if cluster.Snapshot.Lacks(resource) {
				return nil, nil, fmt.Errorf("no move can be checked without the %s of all namespaces; get the right to list them", resource)
			}
		}
		return cluster, subjects, nil
	}
	return &mover.Mover{Core: core, Now: p.Now, Read: read, Search: search, Timeout: p.timeout, Say: p.say}, nil
}

// liftLeftovers returns the nodes that a killed run had left cordoned. It returns none if the user wants them to stay so.
func (p *applying) liftLeftovers(ctx context.Context, m *mover.Mover) ([]string, error) {
	leftovers, err := m.FindLeftovers(ctx)
	if err != nil || len(leftovers) == 0 {
		return nil, err
	}
	nodes := strings.Join(leftovers.Nodes(), ", ")
	p.say("A run that was killed has left " + nodes + " cordoned.")
	agreed, err := p.ask("Uncordon " + nodes + "?")
	if err != nil || !agreed {
		return nil, err
	}
	return leftovers.Nodes(), m.LiftLeftovers(ctx, leftovers)
}

// console is where a person reads along. With -o, standard output has only the answer.
func (p *applying) console() io.Writer {
	p.progress.clear()
	if p.output != "" {
		return p.ErrOut
	}
	return p.Out
}

func (p *applying) say(line string) { fmt.Fprintln(p.console(), text.Printable(line, "")) }

func (p *applying) propose(plan *answer.Plan) (agreed bool, err error) {
	t := &plainText{}
	t.linef("%s", movesHeadline(plan))
	rows := [][]string{{"EVICT", "FROM", "ITS REPLACEMENT"}}
	for _, move := range plan.Moves {
		fate := "has room on " + move.To
		if move.To == move.From {
			fate = "may wait until the last step"
		}
		rows = append(rows, []string{move.Pod.String(), move.From, fate})
	}
	t.table(rows)
	t.notes(plan.Header)
	t.gap()
	if _, err := p.console().Write(t.Bytes()); err != nil {
		return false, err
	}
	return p.ask(fmt.Sprintf("Cordon %s and evict %s?", strings.Join(plan.Cordon, ", "), text.Count(len(plan.Moves), "pod")))
}

func (p *applying) ask(question string) (bool, error) {
	if p.yes {
		return true, nil
	}
	if p.replies == nil {
		p.replies = bufio.NewReader(p.In)
	}
	p.progress.clear()
	fmt.Fprint(p.ErrOut, text.Printable(question, ""), " [y/N] ")
	reply, err := p.replies.ReadSlice('\n')
	if err != nil && len(reply) == 0 {
		fmt.Fprintln(p.ErrOut)
		return false, errors.New("standard input has no answer, so nothing has been changed; give --yes to go on without one")
	}
	return slices.Contains([]string{"y", "yes"}, strings.ToLower(strings.TrimSpace(string(reply)))), nil
}

func printApplied(t *plainText, plan *answer.Plan) {
	applied := plan.Applied
	made := fmt.Sprintf("%d of %s", len(applied.Evicted), text.Count(len(plan.Moves), "move"))
	switch applied.Outcome {
	case answer.OutcomeDone:
		t.linef("Made room for %s with %s.", subjectName(plan.Subject), text.Count(len(applied.Evicted), "move"))
	case answer.OutcomeDeclined:
		t.linef("Nothing has been changed.")
	case answer.OutcomeStopped:
		t.linef("Stopped after %s: %s. Run the command again for a new plan.", made, applied.Message)
	case answer.OutcomeFailed:
		t.linef("Stopped after %s.", made)
	}
}
