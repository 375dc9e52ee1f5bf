package advisor

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/nearside-operator/nearside/internal/kubectl/answer"
	"github.com/nearside-operator/nearside/internal/kubectl/kubeletchange"
	"github.com/nearside-operator/nearside/internal/ledger"
	"github.com/nearside-operator/nearside/internal/machine"
	"github.com/nearside-operator/nearside/internal/numa"
	"github.com/nearside-operator/nearside/internal/placement"
)

// restart is one node under a change to its kubelet.
type restart struct {
	answer.ChangedNodes
	// before is the node as it is, and after is nil unless it restarts with other settings.
	before, after *placement.Node
	// idleBefore and idleAfter are its reports without pods.
	idleBefore, idleAfter *ledger.Report
	trials                []placement.Trial
	guessed               bool
}

// WhatIf restarts each kubelet that the change reaches, and says which pods would then not run as they do.
// Progress, if not nil, is told the number of nodes so far.
func (c *Cluster) WhatIf(reach *kubeletchange.Reach, progress func(nodes int)) *answer.WhatIf {
	result := &answer.WhatIf{Header: c.Header("WhatIf"), Nodes: []answer.ChangedNodes{}}
	var restarts []*restart
	for _, n := range c.Nodes {
		if edit := reach.Edits[n.Name]; edit != nil {
			restarts = append(restarts, c.restart(n, edit))
			result.Checked += len(restarts[len(restarts)-1].trials)
			if progress != nil {
				progress(len(restarts))
			}
		}
	}
	for _, alike := range groupBy(restarts, func(r *restart) string { return fmt.Sprint(r.ChangedNodes) }) {
		nodes := alike[0].ChangedNodes
		for _, r := range alike {
			nodes.Names = append(nodes.Names, r.before.Name)
		}
		result.Nodes = append(result.Nodes, nodes)
	}
	var movesVary bool
	result.Pods, movesVary = c.affectedPods(restarts)
	result.Fits = !movesVary &&
		!slices.ContainsFunc(result.Nodes, func(n answer.ChangedNodes) bool { return n.Refusal != "" || n.Unchecked != "" }) &&
		!slices.ContainsFunc(result.Pods, func(pod answer.AffectedPod) bool { return pod.Effect != answer.EffectMoves })
	result.Notes = slices.Concat(result.Notes, reach.Notes, c.restartNotes(restarts, movesVary))
	return result
}

func (c *Cluster) restartNotes(restarts []*restart, movesVary bool) []string {
	var n notes
	n.add(movesVary, "the replacements fit only if they come in the right order and get the right nodes, so some can be left waiting")
	n.add(slices.ContainsFunc(restarts, func(r *restart) bool { return r.guessed }),
		"a report shows only the sum of what a kubelet reserves, which is taken for systemReserved; set both kubeReserved and systemReserved to be sure")
	n.add(slices.ContainsFunc(restarts, func(r *restart) bool { return r.after != nil && pinsMemory(r.idleAfter) && !pinsMemory(r.idleBefore) }),
		"without the Static memory policy a report does not show each zone's memory, so the zones with CPUs are taken to have equal shares")
	claims := func(r *restart) bool { return r.after != nil && slices.ContainsFunc(r.before.Pods, hasClaims) }
	n.add(c.DRA() == nil && slices.ContainsFunc(restarts, claims), "not checked: whether CPUs stay beside DRA devices, as the pods' devices are not known")
	return n
}

func pinsMemory(report *ledger.Report) bool {
	return report.Source.Config.MemoryPolicy == numa.MemoryPolicyStatic
}

func (c *Cluster) restart(n *placement.Node, edit kubeletchange.Edit) *restart {
	r := &restart{before: n}
	if n.Standing != ledger.Usable {
		r.Unchecked = n.Problem()
		return r
	}
	m, before, err := idleOf(n)
	if err != nil {
		r.Unchecked = err.Error()
		return r
	}
	settings, guessed, err := edit(m)
	if err != nil {
		r.Unchecked = err.Error()
		return r
	}
	m.Kubelet, r.guessed = *settings, guessed
	after, err := m.Idle()
	if err != nil {
		r.Refusal = err.Error()
		return r
	}
	r.idleBefore, r.idleAfter = ledger.NewReport(before.Report), ledger.NewReport(after.Report)
	if err := cmp.Or(r.idleBefore.Err, r.idleAfter.Err); err != nil {
		r.Unchecked = err.Error()
		return r
	}
	r.Changes = changesBetween(before, after)
	if len(r.Changes) > 0 {
		r.after, r.trials = c.Restart(n, r.idleAfter, after.Allocatable)
	}
	return r
}

func idleOf(n *placement.Node) (*machine.Machine, *machine.Idle, error) {
	m, err := machine.Of(n.Object, n.Report)
	if err != nil {
		return nil, nil, err
	}
	idle, err := m.Idle()
	return m, idle, err
}

func changesBetween(before, after *machine.Idle) []answer.SettingChange {
	from, to := visibleSettings(before), visibleSettings(after)
	names := maps.Clone(from)
	maps.Copy(names, to)
	var changes []answer.SettingChange
	for _, name := range slices.Sorted(maps.Keys(names)) {
		if from[name] != to[name] {
			changes = append(changes, answer.SettingChange{Name: name, From: from[name], To: to[name]})
		}
	}
	// What is allocatable follows from the settings, so it comes after them.
	follows := func(change answer.SettingChange) int { return strings.Count(change.Name, "allocatable.") }
	slices.SortStableFunc(changes, func(a, b answer.SettingChange) int { return follows(a) - follows(b) })
	return changes
}

// visibleSettings has all that bears on pods, by name.
func visibleSettings(idle *machine.Idle) map[string]string {
	config := &idle.Report.Config
	settings := map[string]string{
		"topologyManagerPolicy": string(config.TopologyPolicy), "topologyManagerScope": string(config.TopologyScope),
		"cpuManagerPolicy": config.CPUPolicy, "memoryManagerPolicy": config.MemoryPolicy, "reservedMemory": config.ReservedMemory,
	}
	if config.CPUPolicy == numa.CPUPolicyStatic {
		settings["reservedSystemCPUs"] = idle.Report.Reserved.String()
	}
	for field, options := range map[string]map[string]string{"topologyManagerPolicyOptions.": config.TopologyOptions, "cpuManagerPolicyOptions.": config.CPUOptions} {
		for name, value := range options {
			settings[field+name] = value
		}
	}
	for name, on := range config.Gates {
		settings["featureGates."+name] = fmt.Sprint(on)
	}
	for name, amount := range idle.Allocatable {
		settings["allocatable."+string(name)] = amount.String()
		if placement.IsBytes(name) {
			settings["allocatable."+string(name)] = numa.FormatAmount(corev1.ResourceMemory, amount.Value())
		}
	}
	return settings
}
