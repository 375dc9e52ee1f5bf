package tokens

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nearside-operator/nearside/internal/numa"
	"github.com/nearside-operator/nearside/internal/numa/dra"
	"github.com/nearside-operator/nearside/internal/placement"
	"github.com/nearside-operator/nearside/internal/wellknown"
)

// Cluster is what [Assign] needs to know.
type Cluster struct {
	Nodes   []*Node
	Classes []resourcev1.DeviceClass
	// Attached are the slices that name no single node.
	Attached []*resourcev1.ResourceSlice
	// Quotas are those of the pod's namespace.
	Quotas []corev1.ResourceQuota
}

// Assign returns a new pod of Nearside's scheduler as the module admits it. If the pod pins CPUs and has devices that follow
// them, that is with tokens, or else with [ReasonAnnotation]. Tokens that the pod has, as the copy of another, do not count.
// Ctx bounds the time spent on selectors.
func Assign(ctx context.Context, pod *corev1.Pod, claims []dra.Claim, cluster *Cluster) *corev1.Pod {
	pod = Without(pod)
	needs := NeedsOf(pod, claims, cluster.Classes)
	if len(needs) == 0 || pod.Spec.NodeName != "" || pod.Labels[OptOutLabel] == OptOut {
		return pod
	}
	needs = slices.DeleteFunc(needs, func(need Need) bool { return need.Allocation != nil || !cluster.counts(ctx, &need) })
	reason := cluster.objection(ctx, pod, needs)
	if reason == "" {
		return with(pod, needs)
	}
	metav1.SetMetaDataAnnotation(&pod.ObjectMeta, ReasonAnnotation, reason)
	return pod
}

// counts reports whether tokens stand for every device that the need could get, and whether some of those have a zone.
func (c *Cluster) counts(ctx context.Context, need *Need) bool {
	zoned, resource := false, need.resource()
	for _, n := range c.Nodes {
		for _, d := range n.devices[resource] {
			if !d.Countable() && selects(ctx, need.Selectors, d.Slice.Spec.Driver, d.Device.Device) {
				return false
			}
			zoned = zoned || d.zones() != 0
		}
	}
	return zoned && !c.attaches(ctx, need)
}

// attaches reports whether the need could get a device that is in no node.
func (c *Cluster) attaches(ctx context.Context, need *Need) bool {
	class := slices.IndexFunc(c.Classes, func(class resourcev1.DeviceClass) bool { return class.Name == need.Class })
	if class < 0 {
		return false
	}
	selectors := slices.Concat(c.Classes[class].Spec.Selectors, need.Selectors)
	return slices.ContainsFunc(c.Attached, func(slice *resourcev1.ResourceSlice) bool {
		return slices.ContainsFunc(slice.Spec.Devices, func(d resourcev1.Device) bool { return selects(ctx, selectors, slice.Spec.Driver, &d) })
	})
}

// objection is empty if the pod should have the needs' tokens.
func (c *Cluster) objection(ctx context.Context, pod *corev1.Pod, needs []Need) string {
	if len(needs) == 0 {
		return "the pod's devices are allocated already, or are shared, partitioned or in no zone, or no node has them"
	}
	if pod.Labels[wellknown.KueueManagedLabel] == "true" {
		return "Kueue admits the pod by its requests, and has no quota for tokens"
	}
	for _, quota := range c.Quotas {
		for _, need := range needs {
			if _, limited := quota.Spec.Hard[corev1.DefaultResourceRequestsPrefix+need.resource()]; limited {
				return fmt.Sprintf("ResourceQuota %s limits %s", quota.Name, need.resource())
			}
		}
	}
	return newTrial(pod, with(pod, needs), needs, c.Classes).objection(ctx, c.Nodes)
}

// trial is one pod, with and without its tokens.
type trial struct {
	needs []Need
	// totals checks all but zones, tokens and DRA devices.
	totals         *placement.Query
	plain, steered *numa.Pod
}

func newTrial(plain, steered *corev1.Pod, needs []Need, classes []resourcev1.DeviceClass) *trial {
	fromDRA := func(name corev1.ResourceName) bool { return dra.ClassOf(name, classes) != "" }
	plain, steered = without(plain, fromDRA), without(steered, fromDRA)
	// Nodes are judged one by one, so rules about other pods are left to the scheduler.
	plain.Spec.ResourceClaims, plain.Spec.TopologySpreadConstraints = nil, nil
	if affinity := plain.Spec.Affinity; affinity != nil {
		affinity.PodAffinity, affinity.PodAntiAffinity = nil, nil
	}
	t := &trial{needs: needs, totals: placement.New(placement.Input{}).NewQuery(plain), plain: numa.NewPod(plain), steered: numa.NewPod(steered)}
	t.totals.TotalsOnly = true
	return t
}

// objection wants some node on which tokens align the pod, and none that they would close to it.
func (t *trial) objection(ctx context.Context, nodes []*Node) string {
	open := slices.DeleteFunc(slices.Clone(nodes), func(n *Node) bool {
		return !n.hasClasses(t.needs) && !t.hasPlugin(n) || !t.totals.Check(n.empty()).Fits()
	})
	if !slices.ContainsFunc(open, func(n *Node) bool { return t.aligns(ctx, n) }) {
		return t.whyNoneAligns(open)
	}
	hasRoom := slices.ContainsFunc(open, func(n *Node) bool { return n.hasFree(ctx, t.needs) && t.aligns(ctx, n) })
	for _, n := range open {
		if reason := t.closes(ctx, n, hasRoom); reason != "" {
			return "tokens would keep the pod off node " + n.Name() + ", " + reason
		}
	}
	return ""
}

// hasPlugin reports whether a device plugin serves one of the pod's extended resources on the node, in place of DRA.
func (t *trial) hasPlugin(n *Node) bool {
	return slices.ContainsFunc(t.needs, func(need Need) bool { return !n.in.Object.Status.Allocatable.Name(need.Extended, "").IsZero() })
}

// aligns reports whether tokens would steer the pod's CPUs on the node, if that were idle.
func (t *trial) aligns(ctx context.Context, n *Node) bool {
	if !n.serves(t.needs) || n.idle() == nil {
		return false
	}
	fit := n.idle().Check(t.steered)
	return fit.Cause == numa.Fits && fit.Aligned && n.idle().Pinning(t.steered) != nil && n.has(ctx, t.needs)
}

func (t *trial) whyNoneAligns(open []*Node) string {
	i := slices.IndexFunc(open, func(n *Node) bool { return n.serves(t.needs) && n.idle() != nil })
	if i < 0 {
		return "no node that the pod can use offers tokens for its devices"
	}
	const lead = "no kubelet would align the pod's CPUs with its devices"
	if verdict := open[i].idle().Judge(t.steered); verdict.Cause != numa.Fits {
		return fmt.Sprintf("%s; on an idle %s, %s", lead, open[i].Name(), verdict)
	}
	return lead
}

// closes says why the pod could run on a node only without tokens. An agent that is down will
// be back, so its node counts only if the pod could go there at once, and to no node that aligns it.
func (t *trial) closes(ctx context.Context, n *Node, hasRoom bool) string {
	switch {
	case t.hasPlugin(n):
		return "where a device plugin has its devices"
	case n.in.Report == nil:
		if !t.totals.AsksForAlignment && n.has(ctx, t.needs) {
			return "which has no report"
		}
	case !n.serves(t.needs):
		if !hasRoom && n.hasFree(ctx, t.needs) {
			return "which offers none yet"
		}
	case !fits(n.idle(), t.steered) && fits(n.idle(), t.plain) && !fits(n.idleLoose(), t.steered) && n.has(ctx, t.needs):
		return "whose kubelet would refuse it with them"
	}
	return ""
}
