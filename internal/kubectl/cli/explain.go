package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/nearside-operator/nearside/internal/kubectl/advisor"
	"github.com/nearside-operator/nearside/internal/kubectl/answer"
)

func (a *app) explain() *cobra.Command {
	var in input
	cmd := &cobra.Command{
		Use:   "explain (POD | -f FILE)",
		Short: "Say where a pod fits, or why not and what would fix it",
		Long: `Say where a pod fits, or why not and what would fix it.

Each remedy has been tried on the model. For a pod that has a node, say where it
landed, or why the kubelet refused it. Exit with 0 if the pod fits, and 1 if not.`,
		Example: `  kubectl numa explain -n ran du-5d8f7-x2k4p
  kubectl numa explain -f deployment.yaml
  kubectl get deployment du -o yaml | kubectl numa explain -f -`,
		RunE: func(cmd *cobra.Command, args []string) error {
			cluster, subjects, err := a.subjects(cmd, &in, args)
			if err != nil {
				return err
			}
			var explanations []*answer.Explanation
			allFit := true
			for i, subject := range subjects {
				a.progress.show("Trying pod %d of %d on %d nodes", i+1, len(subjects), len(cluster.Nodes))
				e := cluster.Explain(subject)
				explanations = append(explanations, e)
				allFit = allFit && e.Fits
			}
			return yesOrNo(allFit, emitAll(a, explanations, printExplanation))
		},
	}
	a.takeInput(cmd, &in)
	return cmd
}

func printExplanation(t *plainText, e *answer.Explanation) {
	t.linef("%s %s.", subjectName(e.Subject), headline(e))
	printHolders(t, e.Holders)
	if r := e.Refusal; r != nil {
		t.linef("The kubelet said: %s", r.Message)
		if r.Now != nil {
			t.linef("On that node now: %s", r.Now.Message)
		}
		t.linef("A new pod like it %s.", room(e))
	}
	t.labelled("Blocked", e.Blockers)
	printGroups(t, e.Groups)
	if len(e.Remedies) > 0 {
		t.gap()
		t.linef("Any one of these gets it running:")
	}
	for _, remedy := range e.Remedies {
		t.linef("  - %s [%s]", remedy.Message, remedy.Node)
	}
	if e.TotalsFit {
		t.gap()
		t.linef("%s", autoscalerNote)
	}
	t.notes(e.Header)
}

const autoscalerNote = "A cluster autoscaler will not add a node for this pod, because a node's totals have room for it."

func headline(e *answer.Explanation) string {
	switch {
	case e.State == answer.StatePlaced:
		return "is on node " + e.Node
	case e.State == answer.StateRefused:
		return fmt.Sprintf("was refused by the kubelet of %s with %s", e.Node, e.Refusal.Reason)
	case e.State == answer.StateEnded:
		return "has ended; a new pod like it " + room(e)
	case len(e.Blockers) > 0:
		return "is blocked; otherwise it " + room(e)
	case makingRoom(e) != "":
		return makingRoom(e)
	}
	return room(e)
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
		return "fits on none of " + advisor.Count(all, "node")
	}
	return fmt.Sprintf("fits on %d of %s", fitting, advisor.Count(all, "node"))
}
