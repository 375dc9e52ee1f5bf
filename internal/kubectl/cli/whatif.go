package cli

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/nearside-operator/nearside/internal/kubectl/answer"
	"github.com/nearside-operator/nearside/internal/kubectl/kubeletchange"
	"github.com/nearside-operator/nearside/internal/kubectl/snapshot"
	"github.com/nearside-operator/nearside/internal/placement"
	"github.com/nearside-operator/nearside/internal/text"
	"github.com/nearside-operator/nearside/internal/text/yamlfile"
)

// maxAffectedRows is the most pods that the text lists.
const maxAffectedRows = 100

type whatIfOptions struct {
	files          []string
	selector, pool string
	dropIn         bool
}

func (a *app) whatIf() *cobra.Command {
	var o whatIfOptions
	cmd := &cobra.Command{
		Use:     "what-if -f KUBELET-CONFIG",
		Aliases: []string{"whatif"},
		Short:   "Check that the pods still fit after a change to the kubelets",
		Long: `Check that the running pods still fit, and stay pinned and aligned, after a change to the kubelets' settings.

A KubeletConfig reaches the pools that it selects. A KubeletConfiguration reaches the
nodes of all node groups, or those of --pool or --selector. Nothing is changed.`,
		Example: "  kubectl numa what-if -f kubeletconfig.yaml\n  kubectl numa what-if -f 10-cores.conf --drop-in --pool cnf --from numa-snapshot.json.gz",
		Args:    noArgs("give the kubelet's settings with -f"), ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error { return a.runWhatIf(cmd, &o) },
	}
	a.takeSource(cmd)
	flags := cmd.Flags()
	flags.StringArrayVarP(&o.files, "filename", "f", nil, "a file with a KubeletConfiguration or with KubeletConfigs, or - for standard input")
	flags.StringVarP(&o.selector, "selector", "l", "", "change only the nodes with these labels")
	flags.StringVar(&o.pool, "pool", "", "change only the nodes of this pool")
	flags.BoolVar(&o.dropIn, "drop-in", false, "merge a KubeletConfiguration into the present settings, as a file of the kubelet's --config-dir")
	return cmd
}

func (a *app) runWhatIf(cmd *cobra.Command, o *whatIfOptions) error {
	selector, err := labels.Parse(o.selector)
	if err != nil {
		return fmt.Errorf("--selector: %w", err)
	}
	change, err := a.readChange(o)
	if err != nil {
		return err
	}
	cluster, err := a.cluster(cmd.Context(), snapshot.Options{Placement: true, Support: change.ByPool()})
	if err != nil {
		return err
	}
	if cluster.Snapshot.Lacks(snapshot.ResourcePods) {
		return errors.New("not all pods can be read, and any of them may take a zone; get the right to list pods in all namespaces")
	}
	nodes := slices.DeleteFunc(slices.Clone(cluster.Nodes), func(n *placement.Node) bool {
		return !selector.Matches(labels.Set(n.Object.Labels)) || o.pool != "" && n.Pool != o.pool
	})
	if len(nodes) == 0 {
		return errors.New("no node is selected; `kubectl numa top` lists the nodes and their pools")
	}
	reach, err := change.Reach(cluster.Snapshot, nodes, o.pool != "" || o.selector != "")
	if err != nil {
		return err
	}
	result := cluster.WhatIf(reach, func(nodes int) { a.progress.show("Restarting kubelets: %d of %d", nodes, len(reach.Edits)) })
	return yesOrNo(result.Fits, emit(a, result, printWhatIf))
}

func (a *app) readChange(o *whatIfOptions) (*kubeletchange.Change, error) {
	if len(o.files) == 0 {
		return nil, errors.New("give a KubeletConfig or a KubeletConfiguration with -f")
	}
	var documents []yamlfile.Document
	for _, name := range o.files {
		more, err := a.documents(name, false)
		if err != nil {
			return nil, err
		}
		documents = append(documents, more...)
	}
	change, err := kubeletchange.Read(documents)
	if err != nil {
		return nil, err
	}
	change.DropIn = o.dropIn
	return change, nil
}

func printWhatIf(t *plainText, w *answer.WhatIf) {
	t.linef("%s", whatIfHeadline(w))
	for _, nodes := range w.Nodes {
		printChangedNodes(t, nodes)
	}
	if len(w.Pods) > 0 {
		printAffectedPods(t, w.Pods)
	}
	t.notes(w.Header)
}

func whatIfHeadline(w *answer.WhatIf) string {
	refusing, unchecked, changed, harmed := 0, 0, 0, 0
	for _, nodes := range w.Nodes {
		switch count := len(nodes.Names); {
		case nodes.Refusal != "":
			refusing += count
		case nodes.Unchecked != "":
			unchecked += count
		case len(nodes.Changes) > 0:
			changed += count
		}
	}
	for _, pod := range w.Pods {
		if pod.Effect != answer.EffectMoves {
			harmed++
		}
	}
	pods := text.Count(w.Checked, "pod") + " on " + text.Count(changed, "changed node")
	switch {
	case refusing > 0:
		return fmt.Sprintf("No: the kubelet would not start on %s.", text.Count(refusing, "node"))
	case harmed > 0:
		return fmt.Sprintf("No: of %s, %d would not fit, or would lose pinning or alignment.", pods, harmed)
	case unchecked > 0:
		return fmt.Sprintf("Not known: %s cannot be checked.", text.Count(unchecked, "node"))
	case !w.Fits:
		return fmt.Sprintf("Not for sure: of %s, %d would have to move.", pods, len(w.Pods))
	case len(w.Pods) > 0:
		return fmt.Sprintf("Yes, but of %s, %d would be failed, and replaced where there is room.", pods, len(w.Pods))
	case changed == 0:
		return "Yes: nothing changes that bears on pods."
	}
	return fmt.Sprintf("Yes: the %s would still fit, and keep their pinning and alignment.", pods)
}

func printChangedNodes(t *plainText, nodes answer.ChangedNodes) {
	t.gap()
	t.linef("On %s:", text.Some(nodes.Names, 5))
	switch {
	case nodes.Refusal != "":
		t.linef("  the kubelet would not start: %s", nodes.Refusal)
	case nodes.Unchecked != "":
		t.linef("  not checked: %s", nodes.Unchecked)
	case len(nodes.Changes) == 0:
		t.linef("  no change")
	}
	for _, change := range nodes.Changes {
		t.linef("  %s: %s -> %s", change.Name, cmp.Or(change.From, "(unset)"), cmp.Or(change.To, "(unset)"))
	}
}

// printAffectedPods lists the pods that only move last.
func printAffectedPods(t *plainText, pods []answer.AffectedPod) {
	effects := map[answer.Effect]string{answer.EffectRefused: "not fit", answer.EffectUnpinned: "lose pinning", answer.EffectUnaligned: "lose alignment"}
	var harmed, moving [][]string
	for _, pod := range pods {
		if pod.Effect == answer.EffectMoves {
			moving = append(moving, []string{pod.Pod.String(), pod.Node, "move to " + pod.To, pod.Message})
		} else {
			harmed = append(harmed, []string{pod.Pod.String(), pod.Node, effects[pod.Effect], pod.Message})
		}
	}
	rows := slices.Concat([][]string{{"POD", "NODE", "WOULD", "WHY"}}, harmed, moving)
	t.table(rows[:min(len(rows), 1+maxAffectedRows)])
	if more := len(pods) - maxAffectedRows; more > 0 {
		t.linef("And %d more, which -o json lists.", more)
	}
}
