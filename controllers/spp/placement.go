package spp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/nearside-operator/nearside/api/spp/v1"
	"github.com/nearside-operator/nearside/internal/ledger"
	"github.com/nearside-operator/nearside/internal/module/spp"
	"github.com/nearside-operator/nearside/internal/numa"
	"github.com/nearside-operator/nearside/internal/operator/condition"
	"github.com/nearside-operator/nearside/internal/placement"
	"github.com/nearside-operator/nearside/internal/podinfo"
)

// searchPauses is the longest pause between two searches for a node, in intervals.
const searchPauses = 6

// place sets p.node, unless there is none. A switch is wired to its node's NICs, so it stays through
// a cordon or an outage. It moves only if the node is deleted, or is no longer selected and another fits.
func (p *pass) place(ctx context.Context) (err error) {
	status := &p.object.Status
	if p.node, err = p.nodeCalled(ctx, status.Node); err != nil {
		return err
	}
	if p.node == nil || !p.stack.Selects(p.node) {
		// The alignment on a former node must not be kept if this pass ends early.
		p.conditions.Put(v1.ConditionAligned, metav1.ConditionUnknown, "", "")
		err = p.search(ctx)
	}
	if p.node == nil {
		status.Node, status.Zones = "", ""
		_, reason, message := condition.Summarize(err)
		p.conditions.Put(v1.ConditionPlaced, metav1.ConditionFalse, reason, message)
		return err
	}
	p.conditions.Mark(v1.ConditionPlaced, true, "on node "+status.Node)
	if !spp.Ready(p.node) {
		err = errors.Join(err, condition.Blocked(v1.ReasonNodeNotReady, "node %s is not ready; if it is lost for good, delete the Node, and the switch is placed again", status.Node))
	}
	return err
}

func (r *ReconcileSpp) nodeCalled(ctx context.Context, hostname string) (*corev1.Node, error) {
	if hostname == "" {
		return nil, nil
	}
	var nodes corev1.NodeList
	if err := r.client.List(ctx, &nodes, client.MatchingLabels{corev1.LabelHostname: hostname}); err != nil || len(nodes.Items) == 0 {
		return nil, err
	}
	return &nodes.Items[0], nil
}

func (p *pass) search(ctx context.Context) error {
	const task = "search"
	if cause := p.memory.resting(task, ""); cause != nil {
		return cause
	}
	// A switch whose pods would be refused must not take a node, or leave a ctl behind.
	err := p.rehearse(ctx)
	if err == nil {
		err = p.claimNode(ctx)
	}
	if err != nil {
		p.memory.fail(task, "", err, min(hurry, p.settings.interval), searchPauses*p.settings.interval)
		return err
	}
	p.memory.succeed(task)
	p.announce(nil, "Placed", "Node "+p.object.Status.Node+" is chosen")
	p.node, err = p.nodeCalled(ctx, p.object.Status.Node)
	return err
}

// rehearse sends the primary's pod through admission, and stores nothing.
func (p *pass) rehearse(ctx context.Context) error {
	pod := p.stack.Pod(p.stack.Processes[1], spp.Site{Hostname: "undecided"})
	return explainRefusal(pod, client.IgnoreAlreadyExists(p.client.Create(ctx, pod, client.DryRunAll)))
}

// claimNode stores its choice before another switch can choose.
func (p *pass) claimNode(ctx context.Context) error {
	p.placing.Lock()
	defer p.placing.Unlock()
	fit, err := p.DetermineWorkerNode(ctx, p.stack)
	if err != nil {
		return err
	}
	claimed := p.stored.DeepCopy()
	claimed.Status.Node, claimed.Status.Zones = fit.Hostname, fit.Zones.String()
	// What held on a former node must not be read as holding on this one.
	interim := condition.NewSet(claimed.Status.Conditions, claimed.Generation)
	claimed.Status.Conditions = interim.Conclude(condition.Waiting(v1.ReasonStarting, "node %s is chosen", fit.Hostname))
	err = p.client.Status().Patch(ctx, claimed, client.MergeFromWithOptions(p.stored, client.MergeFromWithOptimisticLock{}))
	if apierrors.IsConflict(err) {
		return condition.Waiting(v1.ReasonStarting, "the Spp changed while a node was chosen")
	} else if err != nil {
		return fmt.Errorf("storing the choice of node %s: %w", fit.Hostname, err)
	}
	p.stored, p.object.ResourceVersion = claimed, claimed.ResourceVersion
	p.object.Status.Node, p.object.Status.Zones = claimed.Status.Node, claimed.Status.Zones
	return nil
}

// DetermineWorkerNode returns the best free node for a switch, or an error that says why none fits.
func (r *ReconcileSpp) DetermineWorkerNode(ctx context.Context, stack *spp.Stack) (spp.Fit, error) {
	var nodes corev1.NodeList
	taken, err := r.takenNodes(ctx, stack.Spp)
	if err := errors.Join(err, r.client.List(ctx, &nodes, client.UnsafeDisableDeepCopy)); err != nil {
		return spp.Fit{}, fmt.Errorf("listing the free nodes: %w", err)
	}
	slices.SortFunc(nodes.Items, func(a, b corev1.Node) int { return cmp.Compare(a.Name, b.Name) })
	var fits []spp.Fit
	for i := range nodes.Items {
		node := &nodes.Items[i]
		fit := spp.Fit{Hostname: cmp.Or(node.Labels[corev1.LabelHostname], node.Name), Refusal: stack.Screen(node)}
		if fit.Refusal == "" && taken[fit.Hostname] {
			fit.Refusal = "another Spp has the node"
		}
		if fit.Refusal == "" {
			if fit, err = r.judge(ctx, stack, node, stack.Processes); err != nil || fit.Ideal() {
				return fit, err
			}
		}
		fits = append(fits, fit)
	}
	if !slices.ContainsFunc(fits, func(fit spp.Fit) bool { return fit.Refusal == "" }) {
		return spp.Fit{}, stack.NoFit(fits)
	}
	return slices.MinFunc(fits, spp.Fit.Compare), nil
}

// takenNodes has the nodes of the other switches, and those where pods of a former one still hold the NICs.
func (r *ReconcileSpp) takenNodes(ctx context.Context, object *v1.Spp) (map[string]bool, error) {
	var switches v1.SppList
	var pods corev1.PodList
	err := errors.Join(r.server.List(ctx, &switches), r.client.List(ctx, &pods, client.UnsafeDisableDeepCopy))
	taken := map[string]bool{}
	for i := range switches.Items {
		if other := &switches.Items[i]; other.UID != object.UID {
			taken[other.Status.Node] = true
		}
	}
	for i := range pods.Items {
		if pod := &pods.Items[i]; !metav1.IsControlledBy(pod, object) && !podinfo.Ended(pod) {
			taken[spp.HostnameOf(pod)] = true
		}
	}
	return taken, err
}

// judge tries processes on a node as it is now.
func (r *ReconcileSpp) judge(ctx context.Context, stack *spp.Stack, node *corev1.Node, processes []*spp.Process) (spp.Fit, error) {
	var pods corev1.PodList
	topology, err := r.topologyOf(ctx, node)
	if err := errors.Join(err, r.server.List(ctx, &pods, client.MatchingFields{"spec.nodeName": node.Name})); err != nil {
		return spp.Fit{}, fmt.Errorf("reading node %s: %w", node.Name, err)
	}
	in := placement.Input{Now: time.Now(), Nodes: []corev1.Node{*node}, Pods: pods.Items, ExporterNamespace: r.settings.Namespace}
	if topology != nil {
		in.Reports = map[string]*ledger.Report{node.Name: ledger.ReadReport(topology)}
	}
	return stack.Judge(in, processes), nil
}

// topologyOf returns nil if the node has no report. The kind is not watched, as its CRD may be absent.
func (r *ReconcileSpp) topologyOf(ctx context.Context, node *corev1.Node) (*numa.Topology, error) {
	topology := &numa.Topology{}
	if err := r.server.Get(ctx, client.ObjectKey{Name: node.Name}, topology); apierrors.IsNotFound(err) || meta.IsNoMatchError(err) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return topology, nil
}

// locate sets status.zones and the Aligned condition.
func (p *pass) locate(ctx context.Context) error {
	status := &p.object.Status
	topology, err := p.topologyOf(ctx, p.node)
	if err != nil {
		return fmt.Errorf("reading the report of node %s: %w", p.node.Name, err)
	}
	unknown := func(why string) error {
		p.conditions.Put(v1.ConditionAligned, metav1.ConditionUnknown, v1.ReasonNodeTotals, fmt.Sprintf("node %s %s", status.Node, why))
		return nil
	}
	if topology == nil {
		status.Zones = ""
		return unknown("has no NodeResourceTopology, so only its totals were checked; cover it with a NUMAResourcesOperator")
	}
	report, err := topology.Report()
	if err != nil || report.Foreign {
		return unknown("has a NodeResourceTopology that does not say which CPUs are where; cover it with Nearside's exporter")
	}
	var foreseen numa.Mask
	_ = foreseen.UnmarshalText([]byte(status.Zones)) // what cannot be read foresees nothing
	zones, fault := p.stack.Locate(report, p.pods, foreseen)
	switch status.Zones = zones.String(); {
	case fault != "":
		p.conditions.Warn(v1.ConditionAligned, v1.ReasonLcoresUnusable, fault)
	case zones.Width() > 1:
		p.conditions.Warn(v1.ConditionAligned, v1.ReasonSeveralZones, fmt.Sprintf("the switch spans zones %s, so packets may cross between them", zones))
	case zones.Width() == 1:
		p.conditions.Mark(v1.ConditionAligned, true, "in zone "+status.Zones)
	default:
		return unknown("has not reported the switch's pods yet")
	}
	return nil
}
