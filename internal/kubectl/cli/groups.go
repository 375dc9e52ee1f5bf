package cli

import (
	"slices"
	"strconv"

	"github.com/nearside-operator/nearside/internal/kubectl/answer"
	"github.com/nearside-operator/nearside/internal/text"
)

// maxGroups bounds the table for people. Each node can be a group of its own, as when each has another taint.
const maxGroups = 20

// relevantGroups leaves out the nodes that the pod is not meant for, unless there are no others.
func relevantGroups(groups []answer.Group) []answer.Group {
	relevant := slices.DeleteFunc(slices.Clone(groups), func(g answer.Group) bool { return g.Excluded })
	if len(relevant) == 0 {
		return groups
	}
	return relevant
}

func printGroups(t *plainText, all []answer.Group) {
	groups := relevantGroups(all)
	if len(groups) == 0 {
		return
	}
	rows := [][]string{{"POOL", "NODES", "CLOSEST", "VERDICT"}}
	for _, group := range groups[:min(len(groups), maxGroups)] {
		rows = append(rows, []string{poolName(group.Pool), strconv.Itoa(len(group.Nodes)), group.Nodes[0], group.Message})
	}
	t.table(rows)
	if len(groups) > maxGroups {
		t.linef("... and %s; -o yaml lists all.", text.Count(len(groups)-maxGroups, "more group"))
	}
	printLeftOut(t, nodesInGroups(all)-nodesInGroups(groups))
}

func printLeftOut(t *plainText, nodes int) {
	if nodes > 0 {
		t.linef("... and %s that the pod is not meant for.", text.Count(nodes, "node"))
	}
}

func nodesInGroups(groups []answer.Group) int {
	count := 0
	for _, group := range groups {
		count += len(group.Nodes)
	}
	return count
}

// makingRoom is the headline for a pod that has only to wait for its victims. It is empty for any other.
func makingRoom(e *answer.Explanation) string {
	if len(e.Remedies) == 0 || e.Remedies[0].Reason != answer.ReasonPreemption {
		return ""
	}
	return "waits while preemption is making room for it on " + e.Remedies[0].Node
}
