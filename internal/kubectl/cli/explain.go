package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/nearside-operator/nearside/internal/kubectl/answer"
	"github.com/nearside-operator/nearside/internal/text"
)

func (a *app) explain() *cobra.Command {
	var in input
	cmd := &cobra.Command{
		Use:   "explain (POD | KIND/NAME | -f FILE)",
		Short: "Say whether a workload fits, or why not and what would fix it",
		Long: `Say whether all pods of a workload fit, or why not and what would fix it.

Several workloads share the room, and each remedy has been tried on the model.
For a pod that has a node, say where it landed, or why the kubelet refused it.
Exit with 0 if every pod fits in whatever order they arrive, and 1 if not.`,
		Example: `  kubectl numa explain -n ran du-5d8f7-x2k4p
  kubectl numa explain -n ml job/train
  kubectl numa explain -f manifests/`,
		RunE: func(cmd *cobra.Command, args []string) error {
			cluster, subjects, err := a.subjects(cmd, &in, args)
			if err != nil {
				return err
			}
			a.progress.show("Placing the pods on %d nodes", len(cluster.Nodes))
			explanations := cluster.ExplainAll(subjects, func(done int) { a.progress.show("Explaining workload %d of %d", done+1, len(subjects)) })
			allFit := !slices.ContainsFunc(explanations, func(e *answer.Explanation) bool { return !e.Fits })
			return yesOrNo(allFit, emitAll(a, explanations, printExplanation))
		},
	}
	a.takeInput(cmd, &in)
	return cmd
}

func printExplanation(t *plainText, e *answer.Explanation) {
	t.linef("%s %s.", subjectName(e.Subject), headline(e))
	printGang(t, e.Gang, e.Blockers)
	printMisalignedOf(t, e)
	printHolders(t, e.Holders)
	printDevices(t, e)
	if r := e.Refusal; r != nil {
		t.linef("The kubelet said: %s", r.Message)
		if r.Now != nil {
			t.linef("On that node now: %s", r.Now.Message)
		}
		t.linef("A new pod like it %s.", room(e))
	}
	t.labelled("Blocked", e.Blockers)
	printTemplates(t, e.Templates)
	if lead := leadToGroups(e); lead != "" {
		t.gap()
		t.linef("%s", lead)
	}
	printGroups(t, e.Groups)
	if len(e.Remedies) > 0 {
		t.gap()
		t.linef("%s", leadToRemedies(e))
	}
	for _, remedy := range e.Remedies {
		t.linef("  - %s [%s]", remedy.Message, remedy.Node)
	}
	if e.TotalsFit {
		t.gap()
		t.linef("%s", e.Autoscaler)
	}
	t.notes(e.Header)
}

func headline(e *answer.Explanation) string {
	switch {
	case e.State == answer.StatePlaced && e.Node != "":
		return "is on node " + e.Node
	case e.State == answer.StatePlaced:
		return fmt.Sprintf("has %d of %s placed", e.Placed, text.Count(e.Wanted, "pod"))
	case e.State == answer.StateRefused:
		return fmt.Sprintf("was refused by the kubelet of %s with %s", e.Node, e.Refusal.Reason)
	case e.State == answer.StateEnded && e.Subject.Kind == "Pod":
		return "has ended; a new pod like it " + room(e)
	case len(e.Blockers) > 0 && e.Wanted == 1:
		return "is blocked; otherwise it " + room(e)
	case len(e.Blockers) > 0 && e.Wanted == 0:
		return "is blocked"
	case len(e.Blockers) > 0:
		return fmt.Sprintf("is blocked: %d of its %d pods can be placed", e.Placed, e.Wanted)
	case makingRoom(e) != "":
		return makingRoom(e)
	case e.Wanted == 1 && !e.DependsOnOrder:
		return room(e)
	}
	return share(e.Counts, e.Subject.Kind == "Pod" && e.Gang != nil)
}

// share says how much of a workload, or of a pod's gang, has room.
func share(c answer.Counts, ofGang bool) string {
	pods, running := "its "+text.Count(c.Wanted, "pod"), ""
	if ofGang {
		pods = "the " + text.Count(c.Wanted, "pod") + " of its gang"
	}
	if c.Running > 0 {
		running = fmt.Sprintf(", counting the %d already placed", c.Running)
	}
	switch {
	case c.Wanted == 0:
		return "wants no pods"
	case c.DependsOnOrder:
		return "fits only if the pods arrive in a certain order"
	case c.Placed < c.Wanted:
		return fmt.Sprintf("does not fit: there is room for %d of %s%s", c.Placed, pods, running)
	case c.Wanted == 1:
		return "fits"
	}
	return fmt.Sprintf("fits: there is room for all of %s%s", pods, running)
}

// printGang leaves out a message that is printed as a blocker.
func printGang(t *plainText, g *answer.Gang, blockers []string) {
	if g != nil && g.Message != "" && !slices.Contains(blockers, g.Message) {
		t.linef("The %s.", g.Message)
	}
}

func printTemplates(t *plainText, templates []answer.TemplateCount) {
	if len(templates) < 2 {
		return
	}
	rows := [][]string{{"TEMPLATE", "WANTED", "PLACED"}}
	for _, count := range templates[:min(len(templates), maxGroups)] {
		rows = append(rows, []string{cmp.Or(count.Name, count.Template, "its own"), strconv.Itoa(count.Wanted), strconv.Itoa(count.Placed)})
	}
	t.table(rows)
	if len(templates) > maxGroups {
		t.linef("... and %s; -o yaml lists all.", text.Count(len(templates)-maxGroups, "more template"))
	}
}

// leadToGroups says which pod the table of nodes is about, where there are several.
func leadToGroups(e *answer.Explanation) string {
	pod := "pod"
	if role := cmp.Or(e.Role, e.Subject.Template); len(e.Templates) > 1 && role != "" {
		pod += " (" + role + ")"
	}
	switch {
	case len(e.Groups) == 0 || e.Wanted == 1 && !e.DependsOnOrder:
		return ""
	case e.DependsOnOrder:
		return "In the worst order, for the " + pod + " that comes last:"
	case e.Groups[0].Cause == answer.CauseFits:
		return "For the first " + pod + ":"
	}
	return "For the next " + pod + ":"
}

// leadToRemedies allows for a workload that fits, whose only remedy is another scheduler.
func leadToRemedies(e *answer.Explanation) string {
	if e.Fits {
		return "To have it placed by zone:"
	}
	return "Any one of these gets it running:"
}

func room(e *answer.Explanation) string {
	fitting, all := 0, 0
	for _, group := range e.Groups {
		all += len(group.Nodes)
		if group.Cause == answer.CauseFits {
			fitting += len(group.Nodes)
		}
	}
	if fitting == 0 {
		return "fits on none of " + text.Count(all, "node")
	}
	return fmt.Sprintf("fits on %d of %s", fitting, text.Count(all, "node"))
}
