package zoned

import (
	"cmp"
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/dynamic-resource-allocation/structured"

	"github.com/nearside-operator/nearside/internal/numa"
	"github.com/nearside-operator/nearside/internal/numa/dra"
)

// maxWidenings limits the sets of zones, of each width, that are tried for more devices than the CPUs' zones have.
const maxWidenings = 70

// Attempt is one search for a pod's devices on one node.
type Attempt struct {
	Pod *corev1.Pod
	// Claims are the pod's. The run adds the claim for extended resources, and the allocations that it finds.
	Claims []dra.Claim
	// Zones is nil if any devices will do.
	Zones *Zones
	// Ran is set once [Attempt.Allocate] has been called.
	Ran bool
}

// Zones confines an attempt to the devices that are aligned with the pod's CPUs.
type Zones struct {
	Inventory *Inventory
	Node      *dra.Node
	// Pinning is empty where it is not known. Only devices without a zone will then do.
	Pinning numa.Pinning
}

// Spans compares the allocations of a confined attempt with the pod's CPUs.
func (a *Attempt) Spans() []dra.Span { return a.Zones.Node.Spans(a.Pod, a.Zones.Pinning, a.Claims) }

// AlignedIn reports whether the devices are aligned in each of the states, which are nil on a node without a report.
// If they are in the first, pinned is the pod with the zones that its CPUs must be in.
func (a *Attempt) AlignedIn(states *numa.Node, shape *numa.Pod) (pinned *numa.Pod, aligned bool) {
	spans := a.Spans()
	if !allAligned(spans) {
		return nil, false
	}
	pinned = shape.PinnedTo(dra.Relied(a.Zones.Pinning, spans))
	return pinned, len(spans) == 0 || states.Check(pinned).Cause == numa.Fits
}

func allAligned(spans []dra.Span) bool {
	return !slices.ContainsFunc(spans, func(s dra.Span) bool { return !s.Aligned })
}

// Allocate finds devices for the claims, and records them. It uses anywhere only if the attempt has no zones.
func (a *Attempt) Allocate(ctx context.Context, anywhere structured.Allocator, node *corev1.Node,
	claims []*resourcev1.ResourceClaim,
) ([]resourcev1.AllocationResult, error) {
	a.begin(claims)
	if a.Zones != nil {
		return a.allocateAligned(ctx, node, claims)
	}
	results, err := anywhere.Allocate(ctx, node, claims)
	a.record(claims, results)
	return results, err
}

func (a *Attempt) indexOf(claim *resourcev1.ResourceClaim) int {
	return slices.IndexFunc(a.Claims, func(c dra.Claim) bool { return c.UID == claim.UID })
}

// begin takes the claims that are to be allocated. One that the pod does not name serves its extended resources.
func (a *Attempt) begin(claims []*resourcev1.ResourceClaim) {
	a.Ran, a.Claims = true, slices.Clone(a.Claims)
	for _, claim := range claims {
		if i := a.indexOf(claim); i >= 0 {
			a.Claims[i].ResourceClaim = claim
		} else {
			a.Claims = append(a.Claims, dra.Claim{ResourceClaim: claim})
		}
	}
}

// record gives the claims these results, or takes earlier ones back if there are none.
func (a *Attempt) record(claims []*resourcev1.ResourceClaim, results []resourcev1.AllocationResult) {
	for i, claim := range claims {
		if i < len(results) {
			claim = new(*claim)
			claim.Status.Allocation = &results[i]
		}
		a.Claims[a.indexOf(claim)].ResourceClaim = claim
	}
}

// allocateAligned tries the zones of the CPUs, and then wider sets if the pod asks for more devices than a zone has.
func (a *Attempt) allocateAligned(ctx context.Context, node *corev1.Node, claims []*resourcev1.ResourceClaim) ([]resourcev1.AllocationResult, error) {
	all := dra.Requests(a.Pod, a.Claims)
	requests := slices.DeleteFunc(slices.Clone(all), func(r dra.Request) bool { return !slices.Contains(claims, r.Claim.ResourceClaim) })
	results, err := a.allocateIn(ctx, node, claims, requests, 0)
	if results != nil || err != nil {
		return results, err
	}
	for _, extra := range a.widenings(all) {
		if results, err = a.allocateIn(ctx, node, claims, requests, extra); results != nil || err != nil {
			break
		}
	}
	return results, err
}

// allocateIn returns nil unless it finds an aligned allocation in the zones of each request's CPUs and the extra ones.
func (a *Attempt) allocateIn(ctx context.Context, node *corev1.Node, claims []*resourcev1.ResourceClaim,
	requests []dra.Request, extra numa.Mask,
) ([]resourcev1.AllocationResult, error) {
	zones := func(r *dra.Request) numa.Mask { return r.Zones(a.Zones.Pinning) | extra }
	c := a.Zones.confine(ctx, node.Name, claims, requests, zones)
	if c.hopeless() || c.tooFew(ctx, requests, zones) {
		return nil, nil
	}
	stock, err := a.Zones.Inventory.allocator(ctx, node.Name, c.slices, c.classes)
	if err != nil {
		return nil, err
	}
	results, err := stock.Allocate(ctx, node, c.claims)
	if results == nil || err != nil {
		return nil, err
	}
	a.record(claims, results)
	if !allAligned(a.Spans()) {
		a.record(claims, nil)
		return nil, nil
	}
	return results, nil
}

// widenings lists the zones to add to those of the CPUs: the fewest first, and of those the nearest.
func (a *Attempt) widenings(requests []dra.Request) []numa.Mask {
	node, pinning := a.Zones.Node, a.Zones.Pinning
	if alignment, _ := numa.AlignmentOf(a.Pod); alignment == numa.AlignmentSingleZone || len(pinning) == 0 {
		return nil
	}
	common := pinning.Zones()
	for i := range requests {
		common &= requests[i].Zones(pinning)
	}
	spread := func(extra numa.Mask) int {
		return node.Geometry.Spread((pinning.Zones() | extra) & node.Geometry.Homes())
	}
	var all []numa.Mask
	for _, width := range node.Widths(requests) {
		first := len(all)
		for extra := range (node.Zones() &^ common).Subsets(width - common.Width()) {
			if extra == 0 || len(all) == first+maxWidenings {
				break
			}
			all = append(all, extra)
		}
		slices.SortStableFunc(all[first:], func(x, y numa.Mask) int { return cmp.Compare(spread(x), spread(y)) })
	}
	return all
}
