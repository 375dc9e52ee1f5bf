package spp

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/labels"
	resourcehelper "k8s.io/component-helpers/resource"

	v1 "github.com/nearside-operator/nearside/api/spp/v1"
	"github.com/nearside-operator/nearside/internal/ledger"
	"github.com/nearside-operator/nearside/internal/numa"
	"github.com/nearside-operator/nearside/internal/operator/condition"
	"github.com/nearside-operator/nearside/internal/placement"
	"github.com/nearside-operator/nearside/internal/wellknown"
)

// Fit is a node's answer to a switch.
type Fit struct {
	Hostname string
	// Zones is where the switch would land. It is empty if that cannot be told.
	Zones numa.Mask
	// Refusal is empty if the switch fits.
	Refusal string
	// ByKubelet is set if the scheduler would bind a pod that the kubelet might then fail.
	ByKubelet bool
	// CPUStep is the number of CPUs to which the node's requests are rounded up.
	CPUStep int

	// reached counts the checks that the node passed and the pods that it took, to rank refusals.
	reached int
}

// Ideal reports whether no node could be better.
func (f Fit) Ideal() bool { return f.Refusal == "" && f.Zones.Width() == 1 }

// Compare puts one zone before several, those before unknown ones, and then refusals, the closest first.
func (f Fit) Compare(other Fit) int {
	rank := func(f Fit) int {
		if f.Refusal != "" {
			return numa.MaxZones + 2
		}
		return cmp.Or(f.Zones.Width(), numa.MaxZones+1)
	}
	return cmp.Or(cmp.Compare(rank(f), rank(other)), cmp.Compare(other.reached, f.reached), cmp.Compare(f.Hostname, other.Hostname))
}

// Selects reports whether the node has the labels of spec.nodeSelector.
func (s *Stack) Selects(node *corev1.Node) bool {
	return labels.SelectorFromValidatedSet(s.Spec.NodeSelector).Matches(labels.Set(node.Labels))
}

// Ready reports whether a node's kubelet is.
func Ready(node *corev1.Node) bool {
	return slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
	})
}

// Screen says why a node is closed to the switch whatever runs there. It is empty for a node that is worth judging.
func (s *Stack) Screen(node *corev1.Node) string {
	has := labels.Set(node.Labels).Has
	switch pages := node.Status.Allocatable[HugePages]; {
	case !s.Selects(node):
		return "spec.nodeSelector does not match"
	case len(s.Spec.NodeSelector) == 0 && (has(wellknown.ControlPlaneRole) || has(wellknown.MasterRole)):
		return "a control-plane node is used only if spec.nodeSelector matches it"
	case node.Labels[corev1.LabelHostname] == "":
		return "the node has no label " + corev1.LabelHostname
	case !Ready(node):
		return "the node is not ready"
	case pages.IsZero():
		return "the node has no " + string(HugePages)
	}
	bare := placement.New(placement.Input{Nodes: []corev1.Node{*node}})
	q := bare.NewQuery(s.Pod(s.Processes[0], Site{Hostname: node.Labels[corev1.LabelHostname]}))
	q.TotalsOnly = true
	if trial := q.Try(bare.Nodes[0]); !trial.Fits() {
		return trial.Message()
	}
	return ""
}

// Judge tries processes, in their order, on the one node of the input, after the pods in gone have left it.
func (s *Stack) Judge(in placement.Input, processes []*Process, gone ...*corev1.Pod) Fit {
	cluster := placement.New(in)
	node := cluster.Nodes[0]
	fit := Fit{Hostname: node.Object.Labels[corev1.LabelHostname], CPUStep: cpuStep(node.Report), reached: 1}
	fit.Zones, fit.Refusal = s.judgeMachine(node, processes, gone)
	if fit.Refusal != "" {
		return fit
	}
	stays := func(pod *corev1.Pod) bool { return placement.FindPod(gone, pod.UID) == nil }
	question := placement.Question{Gone: slices.DeleteFunc(slices.Clone(node.Pods), stays)}
	for _, p := range processes {
		q := cluster.NewQuery(s.Pod(p, Site{Hostname: fit.Hostname, CPUStep: fit.CPUStep}))
		// An exporter that has yet to report is worth waiting for. One that is absent or paused is not.
		q.TotalsOnly = node.Report == nil && (node.Standing == ledger.NoExporter || node.Standing == ledger.Paused)
		question.Pods = append(question.Pods, placement.Replicas{Query: q, Count: 1})
	}
	answer := cluster.InOrder(question)
	for _, placed := range answer.Placed {
		fit.Zones |= placed.Zones
	}
	admitted := len(answer.Placed)
	fit.reached = 2 + admitted
	if answer.Fits {
		return fit
	}
	why := answer.Why()
	fit.Refusal, fit.ByKubelet = "at "+processes[admitted].Name, why.Stage == placement.StageZones
	if len(processes) > 1 {
		fit.Refusal += fmt.Sprintf(", pod %d of %d", admitted+1, len(processes))
	}
	// The init container is refused first, but it only asks on behalf of the process.
	fit.Refusal += ": " + strings.Replace(why.Message(), launcher, "the pod", 1)
	return fit
}

// judgeMachine checks what the kubelet's admission does not: that the pinning can work there.
func (s *Stack) judgeMachine(node *placement.Node, processes []*Process, gone []*corev1.Pod) (zones numa.Mask, refusal string) {
	switch report := node.Report; {
	case s.Exclusive() && report != nil && !report.Foreign && report.Config.CPUPolicy != numa.CPUPolicyStatic:
		return 0, "spec.pinning is Exclusive, but the kubelet's cpuManagerPolicy is not static"
	case s.Exclusive():
		return 0, ""
	case report != nil && !report.Foreign:
		return hostZones(report, processes, gone)
	}
	cpus := node.Object.Status.Capacity.Cpu().Value()
	for _, p := range processes {
		if ids := p.lcores.IDs(); len(ids) > 0 && int64(slices.Max(ids)) >= cpus {
			return 0, fmt.Sprintf("%s names lcore %d, but the node has %d CPUs", p.Name, slices.Max(ids), cpus)
		}
	}
	return 0, ""
}

func enabled(report *numa.Report, cpuOption string) bool {
	on, _ := strconv.ParseBool(report.Config.CPUOptions[cpuOption]) // unset is off
	return on
}

func cpuStep(report *numa.Report) int {
	step := 1
	if report != nil && enabled(report, numa.OptionFullCores) {
		for _, zone := range report.Zones {
			for _, group := range zone.Cores {
				for _, core := range group.Cores {
					step = max(step, core.Len())
				}
			}
		}
	}
	return step
}

// NoFit explains refusals. Nodes with the same one are named together.
func (s *Stack) NoFit(refusals []Fit) error {
	if len(refusals) == 0 {
		return condition.Blocked(v1.ReasonNoNodeFits, "the cluster has no nodes")
	}
	var causes condition.Findings
	for _, f := range slices.SortedFunc(slices.Values(refusals), Fit.Compare) {
		causes.Add(f.Hostname, f.Refusal)
	}
	return condition.Blocked(v1.ReasonNoNodeFits, "no node fits a switch that needs %s. %s", s.needs(), &causes)
}

func (s *Stack) needs() string {
	var cpus, memory, pages resource.Quantity
	for _, p := range s.Processes {
		requests := resourcehelper.PodRequests(s.Pod(p, Site{}), resourcehelper.PodResourcesOptions{})
		cpus.Add(requests[corev1.ResourceCPU])
		memory.Add(requests[corev1.ResourceMemory])
		pages.Add(requests[HugePages])
	}
	return fmt.Sprintf("%g CPUs, %s of memory and %s of %s", float64(cpus.MilliValue())/1000, &memory, &pages, HugePages)
}
