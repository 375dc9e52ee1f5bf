package tokens

import (
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/nearside-operator/nearside/internal/numa"
	"github.com/nearside-operator/nearside/internal/podinfo"
)

// count is the devices and tokens of one class in one set of zones.
type count struct{ devices, free, held int }

type tally map[numa.Mask]*count

func (t tally) in(zones numa.Mask) *count {
	if t[zones] == nil {
		t[zones] = &count{}
	}
	return t[zones]
}

// moveFree leaves free tokens only in one group: those that were in its zones, and at least so many.
func (t tally) moveFree(zones numa.Mask, least int) {
	within := 0
	for own, c := range t {
		if own&^zones == 0 {
			within += c.free
		}
		c.free = 0
	}
	t.in(zones).free = max(within, least)
}

// Offer returns what the node's agent should list: in each zone the tokens that pods hold, and a free one for each
// free device. So a device that was claimed without a token takes one away, and a token that is held
// for a device in another zone is made up for. The relief may be the zero value.
func (n *Node) Offer(relief Relief) Offer {
	return n.offerOf(func(resource corev1.ResourceName, counts tally) {
		if wanted := relief.Tokens[resource]; wanted > 0 && relief.Zones != 0 {
			counts.moveFree(relief.Zones, wanted)
		}
	})
}

func (n *Node) offerOf(adjust func(corev1.ResourceName, tally)) Offer {
	if n.in.Report == nil {
		return nil // nothing would foresee the kubelet's refusals
	}
	tallies := n.tallies()
	var offer Offer
	for _, resource := range offered(tallies) {
		counts := tallies[resource]
		adjust(resource, counts)
		pool := numa.DevicePool{Resource: resource}
		for _, zones := range slices.Sorted(maps.Keys(counts)) {
			c := counts[zones]
			healthy := min(c.free+c.held, MaxTokens)
			pool.Groups = append(pool.Groups, numa.DeviceGroup{Zones: zones, Healthy: healthy, Unhealthy: max(min(c.devices, MaxTokens)-healthy, 0)})
		}
		offer = append(offer, pool)
	}
	return offer
}

// offered keeps to the limit. Classes whose tokens are held come first, and then those whose devices have zones.
func offered(tallies map[corev1.ResourceName]tally) []corev1.ResourceName {
	rank := func(resource corev1.ResourceName) (rank int) {
		for zones, c := range tallies[resource] {
			rank = max(rank, 2*min(c.held, 1), min(zones.Width(), 1))
		}
		return rank
	}
	resources := slices.SortedFunc(maps.Keys(tallies), func(a, b corev1.ResourceName) int { return cmp.Or(rank(b)-rank(a), cmp.Compare(a, b)) })
	return slices.Sorted(slices.Values(resources[:min(len(resources), MaxClasses)]))
}

func (n *Node) tallies() map[corev1.ResourceName]tally {
	tallies := map[corev1.ResourceName]tally{}
	in := func(resource corev1.ResourceName, zones numa.Mask) *count {
		if tallies[resource] == nil {
			tallies[resource] = tally{}
		}
		return tallies[resource].in(zones)
	}
	held := n.held()
	for _, shares := range held {
		for _, share := range shares {
			in(share.Resource, share.Zones).held += int(share.Amount)
		}
	}
	for resource, devices := range n.devices {
		for _, d := range devices {
			if !d.Countable() {
				continue
			}
			c := in(resource, d.zones())
			c.devices++
			if d.free() || n.awaitsToken(d, resource, held) {
				c.free++
			}
		}
	}
	return tallies
}

// held returns the tokens that each pod holds, by the report.
func (n *Node) held() map[types.UID][]numa.Share {
	held := map[types.UID][]numa.Share{}
	for _, holding := range n.in.Report.Pods {
		for _, container := range holding.Containers {
			for _, share := range container.Devices {
				if IsToken(share.Resource) {
					held[holding.UID] = append(held[holding.UID], share)
				}
			}
		}
	}
	return held
}

// awaitsToken reports whether the device belongs to a pod whose token the report does not show.
func (n *Node) awaitsToken(d *device, resource corev1.ResourceName, held map[types.UID][]numa.Share) bool {
	if d.claim == nil {
		return false
	}
	for _, consumer := range d.claim.Status.ReservedFor {
		if pod := n.pod(consumer.UID); pod != nil && held[pod.UID] == nil && Carried(pod)[resource] > 0 {
			return true
		}
	}
	return false
}

// Settled reports whether the claims, the pods and the report tell of the same moment. While they do not, a pod
// is on its way to the kubelet or has just left. The offer must then stay as it is, or the kubelet could refuse that pod.
func (n *Node) Settled() bool {
	if n.in.Report == nil {
		return true
	}
	held, reserved := n.held(), n.consumers()
	for uid := range reserved.Union(sets.KeySet(held)) {
		switch pod := n.pod(uid); {
		case pod == nil || podinfo.Ended(pod):
			return false
		case Carried(pod) != nil && !slices.ContainsFunc(n.in.Report.Pods, func(h numa.Holding) bool { return h.UID == uid }):
			return false
		case !reserved.Has(uid) && pod.Status.Phase == corev1.PodPending:
			return false
		}
	}
	return true
}

// consumers are the pods that the node's devices are reserved for.
func (n *Node) consumers() sets.Set[types.UID] {
	pods := sets.New[types.UID]()
	for _, claim := range n.in.Claims {
		for _, consumer := range claim.Status.ReservedFor {
			if consumer.Resource == "pods" {
				pods.Insert(consumer.UID)
			}
		}
	}
	return pods
}

// Listed reports whether the report shows the offer that the agent was last given.
func (n *Node) Listed() bool {
	if n.in.Report == nil {
		return true
	}
	state, err := numa.NewNode(n.in.Report)
	return err == nil && !slices.ContainsFunc(n.listed, func(pool numa.DevicePool) bool { return !n.listed.ShownBy(state, pool.Resource) })
}

// inStep reports whether the kubelet has the offer that the node's devices call for.
func (n *Node) inStep() bool {
	return n.Settled() && n.Offer(Relief{}).String() == n.listed.String() && n.Listed()
}
