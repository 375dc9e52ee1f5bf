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

// place finds the switch's node, if any fits. A switch is wired to its node's NICs, so it stays through
// a cordon or an outage. It moves only if the node is deleted, or is no longer selected and another fits.
func (s *switchSync) place(ctx context.Context) (err error) {
	status := &s.object.Status
	if s.node, err = s.nodeByHostname(ctx, status.Node); err != nil {
		return err
	}
	if s.node == nil || !s.stack.Selects(s.node) {
		err = s.search(ctx)
	}
	if s.node == nil {
		status.Node, status.Zones = "", ""
		_, reason, message := condition.Summarize(err)
		s.conditions.Put(v1.ConditionPlaced, metav1.ConditionFalse, reason, message)
		return err
	}
	s.conditions.Mark(v1.ConditionPlaced, true, "on node "+status.Node)
	if !spp.Ready(s.node) {
		err = errors.Join(err,
			condition.Blocked(v1.ReasonNodeNotReady, "node %s is not ready; if it is lost for good, delete the Node, and the switch is placed again", status.Node))
	}
	return err
}

func (r *ReconcileSpp) nodeByHostname(ctx context.Context, hostname string) (*corev1.Node, error) {
	if hostname == "" {
		return nil, nil
	}
	var nodes corev1.NodeList
	if err := r.client.List(ctx, &nodes, client.MatchingLabels{corev1.LabelHostname: hostname}); err != nil || len(nodes.Items) == 0 {
		return nil, err
	}
	return &nodes.Items[0], nil
}

func (s *switchSync) search(ctx context.Context) error {
	const task = "search"
	// The alignment on a former node must not be kept if this sync ends early.
	s.conditions.Put(v1.ConditionAligned, metav1.ConditionUnknown, "", "")
	if cause := s.history.backingOff(task, ""); cause != nil {
		return cause
	}
	// A switch whose pods would be refused must not take a node, or leave a ctl behind.
	err := s.dryRun(ctx, s.stack.Pods(s.stack.Processes, spp.Site{Hostname: "undecided"}))
	if err == nil {
		err = s.claimNode(ctx)
	}
	if err != nil {
		s.history.fail(task, "", err, s.settings.shortInterval(), searchPauses*s.settings.interval)
		return err
	}
	s.history.succeed(task)
	s.announce(nil, "Placed", "Node "+s.object.Status.Node+" is chosen")
	s.node, err = s.nodeByHostname(ctx, s.object.Status.Node)
	return err
}

// claimNode stores its choice before another switch can choose.
func (s *switchSync) claimNode(ctx context.Context) error {
	s.placing.Lock()
	defer s.placing.Unlock()
	fit, err := s.DetermineWorkerNode(ctx, s.stack)
	if err != nil {
		return err
	}
	claimed := s.stored.DeepCopy()
	claimed.Status.Node, claimed.Status.Zones = fit.Hostname, fit.Zones.String()
	recordApplied(&claimed.Status, s.stack)
	// The conditions from a former node must not be taken to describe this one.
	interim := condition.NewSet(claimed.Status.Conditions, claimed.Generation)
	claimed.Status.Conditions = interim.Conclude(condition.Waiting(v1.ReasonStarting, "node %s is chosen", fit.Hostname))
	err = s.client.Status().Patch(ctx, claimed, client.MergeFromWithOptions(s.stored, client.MergeFromWithOptimisticLock{}))
	if apierrors.IsConflict(err) {
		return condition.Waiting(v1.ReasonStarting, "the Spp changed while a node was chosen")
	} else if err != nil {
		return fmt.Errorf("storing the choice of node %s: %w", fit.Hostname, err)
	}
	s.stored, s.object.ResourceVersion = claimed, claimed.ResourceVersion
	s.object.Status.Node, s.object.Status.Zones = claimed.Status.Node, claimed.Status.Zones
	recordApplied(&s.object.Status, s.stack)
	return nil
}

// DetermineWorkerNode returns the best free node for a switch, or an error that says why none fits.
func (r *ReconcileSpp) DetermineWorkerNode(ctx context.Context, stack *spp.Stack) (spp.Fit, error) {
	var nodes corev1.NodeList
	taken, err := r.takenNodes(ctx, stack.Spp)
	if err == nil {
		err = r.client.List(ctx, &nodes, client.UnsafeDisableDeepCopy)
	}
	if err != nil {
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

// takenNodes returns the nodes of the other switches, and those where pods of a former one still hold the NICs.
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
		if pod := &pods.Items[i]; !metav1.IsControlledBy(pod, object) && !podinfo.Ended(pod) && spp.IdentityOf(pod).Role != spp.ImageCheck {
			taken[spp.HostnameOf(pod)] = true
		}
	}
	return taken, err
}

// judge tries processes on a node as it is now, but for the pods in gone.
func (r *ReconcileSpp) judge(ctx context.Context, stack *spp.Stack, node *corev1.Node, processes []*spp.Process, gone ...*corev1.Pod) (spp.Fit, error) {
	var pods corev1.PodList
	topology, err := r.topologyOf(ctx, node)
	if err := errors.Join(err, r.server.List(ctx, &pods, client.MatchingFields{"spec.nodeName": node.Name})); err != nil {
		return spp.Fit{}, fmt.Errorf("reading node %s: %w", node.Name, err)
	}
	in := placement.Input{Now: time.Now(), Nodes: []corev1.Node{*node}, Pods: pods.Items, ExporterNamespace: r.settings.Namespace}
	if topology != nil {
		in.Reports = map[string]*ledger.Report{node.Name: ledger.ReadReport(topology)}
	}
	return stack.Judge(in, processes, gone...), nil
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
