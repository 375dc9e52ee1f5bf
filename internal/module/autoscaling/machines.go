package autoscaling

import (
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"github.com/nearside-operator/nearside/internal/ledger"
	"github.com/nearside-operator/nearside/internal/numa"
	"github.com/nearside-operator/nearside/internal/placement"
	"github.com/nearside-operator/nearside/internal/text"
)

// shape is the waiting pods that need the same kind of node.
type shape struct {
	key     string
	demands []*demand
	known   verdicts
	// fit and unfit are the instance types of known.
	fit, unfit []string
	// mayTryUnknown is set while another unfit node would be within the cap, and none is still to be judged. failed is set after one.
	mayTryUnknown, failed bool
}

func idleCluster(node corev1.Node, report *ledger.Report) *placement.Cluster {
	node.Spec = corev1.NodeSpec{}
	return placement.New(placement.Input{Nodes: []corev1.Node{node}, Reports: map[string]*ledger.Report{node.Name: report}})
}

// isUndecided reports whether a refusal says nothing about the machine.
func isUndecided(cause placement.Cause) bool {
	return cause == placement.Cause(numa.CauseUncertain.Label()) || cause == placement.Cause(numa.CauseUnknownSetting.Label())
}

// verdicts says of instance types whether an empty node can align a pod. A type that the autoscaler rules out by its totals is left out.
type verdicts map[string]bool

func (v verdicts) try(pod *corev1.Pod, instanceType string, idle *placement.Cluster) {
	bare := *pod
	bare.Spec.NodeSelector, bare.Spec.Affinity, bare.Spec.TopologySpreadConstraints = nil, nil, nil
	if result := idle.NewQuery(&bare).Check(idle.Nodes[0]); result.Stage >= placement.StageZones && !isUndecided(result.Cause) {
		v[instanceType] = v[instanceType] || result.Fits()
	}
}

// knownMachines tries the pod on one node of each kind that is open to it, and on the declared types of which there is none.
func (r *round) knownMachines(q *placement.Query, idle map[string]*placement.Cluster) verdicts {
	type kind struct {
		instanceType, pool string
		cpus               int64
	}
	live, declared, seen := verdicts{}, verdicts{}, sets.New[kind]()
	for _, n := range r.cluster.Nodes {
		k := kind{instanceTypeOf(n.Object), n.Pool, n.Offered(corev1.ResourceCPU)}
		if seen.Has(k) || n.Standing != ledger.Usable || n.Report.Foreign || r.starting[n.Name] || !couldHold(n, q) {
			continue
		}
		if idle[n.Name] == nil {
			idle[n.Name] = idleCluster(*n.Object, ledger.NewReport(n.Report.Emptied()))
		}
		seen.Insert(k)
		live.try(q.Pod, k.instanceType, idle[n.Name])
	}
	for _, machine := range r.Settings.declared {
		if allowsType(q.Pod, machine.instanceType) {
			declared.try(q.Pod, machine.instanceType, machine.idle)
		}
	}
	maps.Copy(declared, live)
	return declared
}

// tryMachines works out what is known of the instance types for each shape.
func (r *round) tryMachines() {
	idle := map[string]*placement.Cluster{}
	for _, s := range r.shapes {
		s.known = r.knownMachines(s.demands[0].query, idle)
		s.ruleOut(r.plan.State.Failures[s.key])
	}
}

// ruleOut takes the failures, which may be nil, into account.
func (s *shape) ruleOut(failures *Failures) {
	for _, instanceType := range ptr.Deref(failures, Failures{}).InstanceTypes {
		s.known[instanceType] = false
	}
	s.fit, s.unfit = s.known.named(true), s.known.named(false)
}

// applyCaps comes after the added nodes have been judged.
func (r *round) applyCaps() {
	for _, s := range r.shapes {
		failures, limit := ptr.Deref(r.plan.State.Failures[s.key], Failures{}), r.Settings.MaxUnfitNodes
		s.ruleOut(&failures)
		s.mayTryUnknown, s.failed = failures.count() < limit && !r.isAwaiting(s), failures.count() > 0
		// Past the cap, each further failure rules out one of the fit types or is among the others, so that ends too.
		if failures.Others >= limit || failures.count() >= limit && len(s.fit) == 0 {
			s.refuse(r.capMessage(&failures, s.unfit))
		}
	}
}

// allowed limits a node to the types that are not ruled out.
func (s *shape) allowed() []corev1.NodeSelectorRequirement {
	if len(s.unfit) == 0 {
		return nil
	}
	return []corev1.NodeSelectorRequirement{{Key: corev1.LabelInstanceTypeStable, Operator: corev1.NodeSelectorOpNotIn, Values: s.unfit}}
}

// machinesFor limits the types for one placeholder. Only the shape's first may bring one that is not known, so that
// a wrong guess costs one node. Wanted is false if there is to be no placeholder until that node has been judged.
func (s *shape) machinesFor(first bool) (machines []corev1.NodeSelectorRequirement, wanted bool) {
	switch {
	case first && s.mayTryUnknown:
		return s.allowed(), true
	case len(s.fit) > 0:
		return []corev1.NodeSelectorRequirement{{Key: corev1.LabelInstanceTypeStable, Operator: corev1.NodeSelectorOpIn, Values: s.fit}}, true
	}
	// Nodes without the label of a type cannot be told apart, so one that fits speaks for all until another has failed.
	return s.allowed(), s.known[""] && !s.failed
}

// named lists the types that have the verdict.
func (v verdicts) named(fits bool) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(v)), func(instanceType string) bool { return instanceType == "" || v[instanceType] != fits })
}

func (s *shape) refuse(message string) {
	for _, d := range s.demands {
		if d.refusal.reason == "" {
			d.refusal = refusal{ReasonCapReached, message}
		}
	}
}

func (r *round) capMessage(failures *Failures, unfit []string) string {
	message := fmt.Sprintf("No more nodes are asked for, as the cap of %d nodes that were of no use to such a pod is reached. Last, %s. ",
		r.Settings.MaxUnfitNodes, failures.Why)
	if len(unfit) > 0 {
		message += fmt.Sprintf("These types cannot align it: %s. Change the pod, or declare a type that can in ConfigMap %s. ", text.Some(unfit, 3), ConfigMapName)
	}
	return message + fmt.Sprintf("To try again, delete ConfigMap %s/%s", r.Namespace, StateName)
}
