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
	// machines limits the instance types that are asked for. It has at most one requirement.
	machines []corev1.NodeSelectorRequirement
	// probing is set if no known machine can align the pods, so that one node is tried at a time.
	probing bool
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
		declared.try(q.Pod, machine.instanceType, machine.idle)
	}
	maps.Copy(declared, live)
	return declared
}

// chooseMachines rules out the instance types that cannot align each shape, and applies the cap.
func (r *round) chooseMachines() {
	idle := map[string]*placement.Cluster{}
	for _, s := range r.shapes {
		known, failures := r.knownMachines(s.demands[0].query, idle), ptr.Deref(r.plan.State.Failures[s.key], Failures{})
		for _, instanceType := range failures.InstanceTypes {
			known[instanceType] = false
		}
		s.probing = !slices.Contains(slices.Collect(maps.Values(known)), true)
		fit, unfit := known.named(true), known.named(false)
		switch limit := r.Settings.MaxUnfitNodes; {
		case failures.Others >= limit, failures.count() >= limit && len(fit) == 0:
			s.refuse(r.capMessage(&failures, unfit))
		case failures.count() >= limit:
			// Each further failure rules out one of these, so this ends too.
			s.machines = []corev1.NodeSelectorRequirement{{Key: corev1.LabelInstanceTypeStable, Operator: corev1.NodeSelectorOpIn, Values: fit}}
		case len(unfit) > 0:
			s.machines = []corev1.NodeSelectorRequirement{{Key: corev1.LabelInstanceTypeStable, Operator: corev1.NodeSelectorOpNotIn, Values: unfit}}
		}
	}
}

// named lists the types that have the verdict. Nodes without the label of a type cannot be asked for, or ruled out.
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
	message := fmt.Sprintf("No more nodes are asked for, as the cap of %d that could not take such a pod is reached. The last was this: %s. ",
		r.Settings.MaxUnfitNodes, failures.Why)
	if len(unfit) > 0 {
		message += fmt.Sprintf("These types cannot align it: %s. Change the pod, or declare a type that can in ConfigMap %s. ", text.Some(unfit, 3), ConfigMapName)
	}
	return message + fmt.Sprintf("To try again, delete ConfigMap %s/%s", r.Namespace, StateName)
}
