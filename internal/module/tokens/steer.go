package tokens

import (
	"context"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"

	"github.com/nearside-operator/nearside/internal/ledger"
	"github.com/nearside-operator/nearside/internal/numa"
	"github.com/nearside-operator/nearside/internal/numa/dra"
	"github.com/nearside-operator/nearside/internal/placement"
)

// Foresee returns the cluster in which new pods get the tokens that the module would
// give them. That is the cluster itself if no node offers any. Quotas are of all namespaces.
func Foresee(c *placement.Cluster, quotas []corev1.ResourceQuota) *placement.Cluster {
	if c.DRA() == nil || !slices.ContainsFunc(c.Nodes, offers) {
		return c
	}
	// A pod that waits has been admitted already.
	passedOver := func(pod *corev1.Pod) bool {
		return pod.UID != "" && slices.ContainsFunc(c.Waiting, func(other *corev1.Pod) bool { return other.UID == pod.UID && Carried(other) == nil })
	}
	return steer(c, quotas, offers, passedOver)
}

// Assume is [Foresee] for the cluster as it would be with the module on, and its waiting pods made anew.
func Assume(c *placement.Cluster, quotas []corev1.ResourceQuota) *placement.Cluster {
	if c.DRA() == nil {
		return c
	}
	var changed []*placement.Node
	for _, n := range c.Nodes {
		if n.Standing != ledger.Usable || n.Report.Foreign || offers(n) {
			continue
		}
		if offer := nodeOf(c, n, true).Offer(Relief{}); len(offer) > 0 {
			changed = append(changed, c.WithReport(n, ledger.NewReport(offer.In(n.Report))))
		}
	}
	return steer(c.WithNodes(changed...), quotas, reportsTokens, func(*corev1.Pod) bool { return false })
}

// offers also asks the Node, since a kubelet's report keeps the name of a plugin that has gone.
func offers(n *placement.Node) bool {
	return reportsTokens(n) && slices.ContainsFunc(n.Report.Devices, func(pool numa.DevicePool) bool {
		return IsToken(pool.Resource) && !n.Object.Status.Capacity.Name(pool.Resource, "").IsZero()
	})
}

func reportsTokens(n *placement.Node) bool {
	return n.Report != nil && slices.ContainsFunc(n.Report.Devices, func(pool numa.DevicePool) bool { return IsToken(pool.Resource) })
}

func steer(c *placement.Cluster, quotas []corev1.ResourceQuota, serves func(*placement.Node) bool, passedOver func(*corev1.Pod) bool) *placement.Cluster {
	known := sync.OnceValue(func() Cluster {
		cluster := Cluster{Classes: c.DRA().Classes}
		for _, n := range c.Nodes {
			cluster.Nodes = append(cluster.Nodes, nodeOf(c, n, serves(n)))
		}
		for i := range c.DRA().Slices {
			if slice := &c.DRA().Slices[i]; slice.Spec.NodeName == nil {
				cluster.Attached = append(cluster.Attached, slice)
			}
		}
		return cluster
	})
	assign := func(pod *corev1.Pod, claims []dra.Claim) *corev1.Pod {
		if !numa.NewPod(pod).WantsExclusiveCPUs() || c.NamespaceLabels(pod.Namespace)[OptOutLabel] == OptOut || passedOver(pod) {
			return pod
		}
		cluster := known()
		cluster.Quotas = slices.DeleteFunc(slices.Clone(quotas), func(quota corev1.ResourceQuota) bool { return quota.Namespace != pod.Namespace })
		return Assign(context.Background(), pod, claims, &cluster)
	}
	return c.WithSteering(&placement.Steering{Assign: assign, Token: Resource})
}

func nodeOf(c *placement.Cluster, n *placement.Node, serves bool) *Node {
	var published []*resourcev1.ResourceSlice
	for _, device := range n.Devices().Devices {
		published = append(published, device.Slice)
	}
	return NewNode(context.Background(), NodeInput{
		Object: n.Object, Report: n.Report, Slices: slices.Compact(published), Classes: c.DRA().Classes, Claims: n.Claims(), Planned: serves,
	})
}
