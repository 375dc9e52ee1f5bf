package placement

import (
	"context"
	"fmt"
	"iter"
	"slices"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/nearside-operator/nearside/internal/numa"
	"github.com/nearside-operator/nearside/internal/numa/dra"
	"github.com/nearside-operator/nearside/internal/numa/dra/zoned"
)

// uncounted stands for the number of devices that serve any number of claims, or that several nodes draw on.
const uncounted = 1 << 20

type claimList []*resourcev1.ResourceClaim

// nodeDevices is the DRA devices that one node can use, and who has them. Its claims do not change.
type nodeDevices struct {
	index *deviceIndex
	local func() *dra.Node
	// own are allocated claims whose devices are all in this node.
	own claimList
	// shared are the claims that other nodes must know of: those with devices that are not in one
	// node, and those that pods can name and that differ from the input. A search keeps it equal on all nodes.
	shared *claimList
	// misaligned counts the pods that were placed here with misaligned devices.
	misaligned int

	inventory func() *zoned.Inventory
	// attempts has an outcome for each attemptKey.
	attempts sync.Map
}

func (d *nodeDevices) withClaims(own claimList, shared *claimList) *nodeDevices {
	inventory := d.index.inventory
	return &nodeDevices{
		index: d.index, local: d.local, own: own, shared: shared, misaligned: d.misaligned,
		inventory: sync.OnceValue(func() *zoned.Inventory { return inventory.AllocatedTo(slices.Concat(own, *shared)) }),
	}
}

// changed returns the devices after some claims have come or changed. One that has no name is one pod's alone.
func (d *nodeDevices) changed(claims claimList) *nodeDevices {
	own, shared := slices.Clone(d.own), d.shared
	for _, claim := range claims {
		same := func(other *resourcev1.ResourceClaim) bool { return other.UID == claim.UID }
		own = slices.DeleteFunc(own, same)
		allocated, isPods := claim.Status.Allocation != nil, claim.Name == "" || isGenerated(claim)
		switch {
		case !isPods, slices.ContainsFunc(*shared, same), allocated && d.index.homeOf(claim) == "":
			shared = new(append(slices.DeleteFunc(slices.Clone(*shared), same), claim))
		case allocated:
			own = append(own, claim)
		}
	}
	return d.withClaims(own, shared)
}

func isGenerated(claim *resourcev1.ResourceClaim) bool {
	return len(claim.OwnerReferences) > 0 && claim.OwnerReferences[0].Kind == "Pod"
}

// with returns the devices after a pod has got its claims.
func (d *nodeDevices) with(a *allotment, uid types.UID) *nodeDevices {
	if !a.Fits() || a.attempt == nil {
		return d
	}
	var claims claimList
	for _, given := range a.attempt.Claims {
		claim := *given.ResourceClaim
		if claim.Name == "" {
			claim.UID = uid + "/" + claim.UID
		}
		claim.Status.ReservedFor = append(slices.Clip(claim.Status.ReservedFor), resourcev1.ResourceClaimConsumerReference{Resource: "pods", UID: uid})
		claims = append(claims, &claim)
	}
	after := d.changed(claims)
	if a.Misaligned {
		after.misaligned++
	}
	return after
}

// without returns the devices after the pods have left.
func (d *nodeDevices) without(uids []types.UID) *nodeDevices {
	if d == nil {
		return nil
	}
	var claims claimList
	for _, claim := range slices.Concat(d.own, *d.shared) {
		if after := released(claim, func(uid types.UID) bool { return slices.Contains(uids, uid) }); after != claim {
			claims = append(claims, after)
		}
	}
	if len(claims) == 0 {
		return d
	}
	return d.changed(claims)
}

// current returns a claim of the input as it is after the pods that have come and gone.
func (d *nodeDevices) current(claim *resourcev1.ResourceClaim) *resourcev1.ResourceClaim {
	if i := slices.IndexFunc(*d.shared, func(other *resourcev1.ResourceClaim) bool { return other.UID == claim.UID }); i >= 0 {
		return (*d.shared)[i]
	}
	return claim
}

// key is equal for copies of a node that have given out the same devices.
func (d *nodeDevices) key() string {
	if d == nil || len(d.own)+len(*d.shared) == 0 {
		return ""
	}
	var held []string
	for _, claim := range slices.Concat(d.own, *d.shared) {
		for _, result := range dra.Held(claim) {
			entry := result.Driver + "/" + result.Pool + "/" + result.Device
			for name, amount := range result.ConsumedCapacity {
				held = append(held, entry+"/"+string(name)+"="+amount.String())
			}
			held = append(held, entry)
		}
	}
	slices.Sort(held)
	return fmt.Sprint("|", d.misaligned, "|", strings.Join(held, ","))
}

// members yields the node's devices of a class, and whether no claim has each to itself.
func (d *nodeDevices) members(class *deviceClass) iter.Seq2[*dra.Device, bool] {
	return func(yield func(*dra.Device, bool) bool) {
		inventory := d.inventory()
		for device := range inventory.Members(context.Background(), d.local(), class.DeviceClass) {
			if !yield(device, !inventory.Taken(device.Slice, device.Device)) {
				return
			}
		}
	}
}

// count bounds the devices of a class that the node has, and that it has free.
func (d *nodeDevices) count(class *deviceClass) (all, free int64) {
	if class.attaches() {
		return uncounted, uncounted
	}
	for device, isFree := range d.members(class) {
		if ptr.Deref(device.AllowMultipleAllocations, false) {
			return uncounted, uncounted
		}
		all++
		if isFree {
			free++
		}
	}
	return all, free
}

// classServing returns the class that serves a resource on the node, or nil. A device plugin comes first.
func (n *Node) classServing(name corev1.ResourceName) *deviceClass {
	if n.devices == nil {
		return nil
	}
	if class := n.devices.index.served[name]; class != nil && n.Object.Status.Allocatable.Name(name, "").IsZero() {
		return class
	}
	return nil
}

// Available is what the whole node has free of a resource, be it in Free or served by DRA.
func (n *Node) Available(name corev1.ResourceName) int64 {
	if class := n.classServing(name); class != nil {
		_, free := n.devices.count(class)
		return free
	}
	return n.Free[name]
}

// Offered is what the node has of a resource when it is empty.
func (n *Node) Offered(name corev1.ResourceName) int64 {
	if class := n.classServing(name); class != nil {
		all, _ := n.devices.count(class)
		return all
	}
	return AmountOf(name, n.Object.Status.Allocatable[name])
}

// Devices returns the DRA devices that are in the node. It is nil if the input had no DRA.
func (n *Node) Devices() *dra.Node {
	if n.devices == nil {
		return nil
	}
	return n.devices.local()
}

// Claims lists the allocated claims whose devices may be in the node.
func (n *Node) Claims() []*resourcev1.ResourceClaim {
	if n.devices == nil {
		return nil
	}
	return slices.Concat(n.devices.own, *n.devices.shared)
}

// Misaligned counts the pods that searches have placed on the node with misaligned devices.
func (n *Node) Misaligned() int {
	if n.devices == nil {
		return 0
	}
	return n.devices.misaligned
}

// ClassStock is a node's DRA devices of one class, without those that are tainted.
type ClassStock struct {
	Class *resourcev1.DeviceClass
	// Zones has an entry for each zone with devices. The first is of dra.NoZone, if some have none.
	Zones []numa.Stock
}

// ClassStocks lists the classes of which the node has devices.
func (n *Node) ClassStocks() []ClassStock {
	if n.devices == nil || len(n.Devices().Devices) == 0 {
		return nil
	}
	var all []ClassStock
	for _, class := range n.devices.index.Classes {
		if stock := n.devices.stockOf(n.devices.index.served[dra.ClassResource(class.Name)]); len(stock.Zones) > 0 {
			all = append(all, stock)
		}
	}
	return all
}

func (d *nodeDevices) stockOf(class *deviceClass) ClassStock {
	var zones []numa.Stock
	for device, free := range d.members(class) {
		if device.Tainted() {
			continue
		}
		i, found := slices.BinarySearchFunc(zones, device.Zone, func(s numa.Stock, zone int) int { return s.Zone - zone })
		if !found {
			zones = slices.Insert(zones, i, numa.Stock{Zone: device.Zone, Attached: numa.MaskOf(device.Zone)})
		}
		zones[i].Allocatable++
		if free {
			zones[i].Free++
		}
	}
	return ClassStock{class.DeviceClass, zones}
}

// shareClaims tells the other nodes of the shared claims that have changed on the i-th, which was before.
func (s *search) shareClaims(i int, before *Node) (undo func()) {
	if before.devices == nil || before.devices.shared == s.nodes[i].devices.shared {
		return func() {}
	}
	earlier, shared := slices.Clone(s.nodes), s.nodes[i].devices.shared
	for j, n := range earlier {
		after := *n
		after.devices = n.devices.withClaims(n.devices.own, shared)
		s.nodes[j] = &after
	}
	return func() { copy(s.nodes, earlier) }
}
