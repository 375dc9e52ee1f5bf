// Package doctor checks an installation and its nodes, and gives a remedy with each finding.
package doctor

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/nearside-operator/nearside/internal/kubectl/advisor"
	"github.com/nearside-operator/nearside/internal/kubectl/answer"
	"github.com/nearside-operator/nearside/internal/kubectl/snapshot"
	"github.com/nearside-operator/nearside/internal/ledger"
	"github.com/nearside-operator/nearside/internal/module"
	"github.com/nearside-operator/nearside/internal/operator/machinepool"
	"github.com/nearside-operator/nearside/internal/placement"
)

type check struct {
	name string
	run  func(*exam)
}

var checks = []check{
	{"install", checkInstall},
	{"kubelet", checkKubelets},
	{"reports", checkReports},
	{"versions", checkVersions},
	{"pods", checkPods},
	{"routing", checkRouting},
	{"refusals", checkRefusals},
	{"devices", checkDevices},
	{"cordons", checkCordons},
	{"modules", checkModules},
	{"disks", checkDisks},
	{"autoscaling", checkAutoscaling},
}

// Checks names the checks, in the order in which they run.
func Checks() []string {
	var names []string
	for _, c := range checks {
		names = append(names, c.name)
	}
	return names
}

// Options says what to examine.
type Options struct {
	// Selector picks the nodes. If it is empty, they are those of the node groups and those with a report.
	Selector labels.Selector
	// Checks are those to run. None means all.
	Checks []string
	// Ignore has the codes of warnings that are known and meant. It hides no failure.
	Ignore []string
	// Strict makes a warning count as a failure.
	Strict bool
}

// Examine runs the checks.
func Examine(c *advisor.Cluster, options Options) (*answer.Diagnosis, error) {
	for _, name := range options.Checks {
		if !slices.Contains(Checks(), name) {
			return nil, fmt.Errorf("there is no check %q; the checks are %s", name, strings.Join(Checks(), ", "))
		}
	}
	e := &exam{
		Snapshot: c.Snapshot, cluster: c, groups: groupsOf(c.Snapshot), machinePools: machinepool.NewIndex(c.Snapshot.Pools),
		index: map[string]int{}, findings: []answer.Finding{}, refusals: map[[2]string][]string{},
	}
	e.nodes = nodesToCheck(c, e.groups, options.Selector)
	if len(e.nodes) == 0 && !options.Selector.Empty() {
		return nil, fmt.Errorf("no node has the labels %q", options.Selector)
	}
	d := &answer.Diagnosis{Header: c.Header("Diagnosis"), Nodes: len(e.nodes)}
	for _, c := range checks {
		if len(options.Checks) == 0 || slices.Contains(options.Checks, c.name) {
			e.check, d.Checks = c.name, append(d.Checks, c.name)
			c.run(e)
		}
	}
	d.Notes, d.Modules = append(d.Notes, e.notes...), e.health
	d.Findings = slices.DeleteFunc(e.findings, func(f answer.Finding) bool {
		return f.Severity == answer.Warning && slices.Contains(options.Ignore, f.Code)
	})
	slices.SortStableFunc(d.Findings, func(a, b answer.Finding) int { return cmp.Compare(a.Severity, b.Severity) })
	d.Healthy = len(d.Findings) == 0 || !options.Strict && d.Findings[0].Severity != answer.Failure
	return d, nil
}

// exam collects findings. Those that read the same become one, with all of their nodes and pods.
type exam struct {
	*snapshot.Snapshot
	cluster      *advisor.Cluster
	nodes        []*placement.Node
	groups       groups
	machinePools machinepool.Index

	check    string
	findings []answer.Finding
	index    map[string]int
	notes    []string
	health   []module.Health
	// refusals caches the results of refusedInPool.
	refusals map[[2]string][]string
}

// note tells, once, of something that needs no action.
func (e *exam) note(format string, args ...any) {
	if note := fmt.Sprintf(format, args...); !slices.Contains(e.notes, note) {
		e.notes = append(e.notes, note)
	}
}

// finding adds a finding, or finds an equal one. The pointer is valid until the next call.
func (e *exam) finding(severity answer.Severity, code, message, remedy string) *answer.Finding {
	key := strings.Join([]string{string(severity), code, message, remedy}, "\n")
	i, seen := e.index[key]
	if !seen {
		i, e.index[key] = len(e.findings), len(e.findings)
		e.findings = append(e.findings, answer.Finding{Check: e.check, Code: code, Severity: severity, Message: message, Remedy: remedy})
	}
	return &e.findings[i]
}

// onNode only warns of a node that no group selects, as Nearside was not asked to look after it.
func (e *exam) onNode(node string, severity answer.Severity, code, message, remedy string) *answer.Finding {
	if n := e.cluster.Node(node); n != nil && e.groups.leavesOut(n.Object) {
		severity = answer.Warning
	}
	f := e.finding(severity, code, message, remedy)
	// A check is done with one node before it goes to the next.
	if len(f.Nodes) == 0 || f.Nodes[len(f.Nodes)-1] != node {
		f.Nodes = append(f.Nodes, node)
	}
	return f
}

// namespace is Nearside's, for use in a command.
func (e *exam) namespace() string { return cmp.Or(e.Namespace, "NAMESPACE") }

func nodesToCheck(c *advisor.Cluster, g groups, selector labels.Selector) []*placement.Node {
	return slices.DeleteFunc(slices.Clone(c.Nodes), func(n *placement.Node) bool {
		if !selector.Empty() {
			return !selector.Matches(labels.Set(n.Object.Labels))
		}
		return n.Standing == ledger.NoExporter && !g.selects(n.Object)
	})
}
