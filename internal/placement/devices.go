package placement

import (
	"context"
	"iter"
	"maps"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/dynamic-resource-allocation/structured"
	"k8s.io/utils/ptr"

	"github.com/nearside-operator/nearside/internal/numa"
	"github.com/nearside-operator/nearside/internal/numa/dra"
	"github.com/nearside-operator/nearside/internal/numa/dra/zoned"
	"github.com/nearside-operator/nearside/internal/podinfo"
)

// DRA is a cluster's objects of resource.k8s.io. Claims must have all that are allocated.
type DRA struct {
	Slices     []resourcev1.ResourceSlice
	Classes    []resourcev1.DeviceClass
	Claims     []resourcev1.ResourceClaim
	Templates  []resourcev1.ResourceClaimTemplate
	TaintRules []resourcev1.DeviceTaintRule
	// SomeTemplatesHidden is set if a template that is not listed may exist all the same.
	SomeTemplatesHidden bool
}

// allocatorFeatures are all on, since an API server drops the fields of those that its cluster has off.
var allocatorFeatures = structured.Features{
	AdminAccess: true, PrioritizedList: true, PartitionableDevices: true, DeviceTaints: true, DeviceBindingAndStatus: true, ConsumableCapacity: true,
	FractionalCapacityRange: true, ListTypeAttributes: true, OptionalNodeOperations: true, DerivedAttributes: true, CompatibilityGroups: true,
}

// deviceIndex is a [DRA], arranged for look-ups. It is safe for concurrent use.
type deviceIndex struct {
	*DRA
	// inventory has no device allocated.
	inventory *zoned.Inventory
	// served has the classes by each resource name that stands for one.
	served    map[corev1.ResourceName]*deviceClass
	claims    map[types.NamespacedName]*resourcev1.ResourceClaim
	templates map[types.NamespacedName]*resourcev1.ResourceClaimSpec
	// owners are the pods for which claims have been made from templates.
	owners map[types.UID]*corev1.Pod
	// homes has the node of each pool. It is empty for a pool that is not in one node.
	homes map[poolID]string
	// timedOut has the signatures of claims that the allocator has given up on.
	timedOut sync.Map
}

type poolID struct{ driver, name string }

type deviceClass struct {
	*resourcev1.DeviceClass
	// attaches reports whether it has devices that are in no single node.
	attaches func() bool
}

// classList implements structured.DeviceClassLister.
type classList map[string]*resourcev1.DeviceClass

func (l classList) List() ([]*resourcev1.DeviceClass, error) {
	return slices.Collect(maps.Values(l)), nil
}

func (l classList) Get(name string) (*resourcev1.DeviceClass, error) {
	if l[name] == nil {
		return nil, apierrors.NewNotFound(resourcev1.Resource("deviceclasses"), name)
	}
	return l[name], nil
}

// indexDevices evaluates no selector, so that a question without claims pays little for DRA.
func (c *Cluster) indexDevices() {
	if c.input.DRA == nil {
		return
	}
	x := &deviceIndex{DRA: c.input.DRA}
	x.indexSlices()
	x.indexClaims(c.input.allPods)
	own, shared := map[string][]*resourcev1.ResourceClaim{}, &claimList{}
	for i := range x.Claims {
		switch claim := x.claim(x.Claims[i].Namespace, x.Claims[i].Name); {
		case claim.Status.Allocation == nil:
		case x.homeOf(claim) == "":
			*shared = append(*shared, claim)
		default:
			own[x.homeOf(claim)] = append(own[x.homeOf(claim)], claim)
		}
	}
	for _, n := range c.Nodes {
		var geometry numa.Geometry
		if report := c.input.Reports[n.Name]; report != nil && report.Err == nil {
			geometry = report.State.Geometry()
		}
		local := sync.OnceValue(func() *dra.Node { return x.inventory.Node(n.Name, geometry) })
		n.devices = (&nodeDevices{index: x, local: local}).withClaims(own[n.Name], shared)
	}
	c.devices = x
}

func (x *deviceIndex) indexSlices() {
	x.homes, x.served = map[poolID]string{}, map[corev1.ResourceName]*deviceClass{}
	published := make([]*resourcev1.ResourceSlice, len(x.Slices))
	for i := range x.Slices {
		spec := &x.Slices[i].Spec
		pool, node := poolID{spec.Driver, spec.Pool.Name}, ptr.Deref(spec.NodeName, "")
		if home, seen := x.homes[pool]; seen && home != node {
			node = ""
		}
		x.homes[pool], published[i] = node, dra.WithTaints(&x.Slices[i], x.TaintRules)
	}
	classes := classList{}
	for i := range x.Classes {
		class := &x.Classes[i]
		entry := &deviceClass{class, sync.OnceValue(func() bool { return x.inventory.Attaches(context.Background(), class) })}
		classes[class.Name], x.served[dra.ClassResource(class.Name)] = class, entry
		if name := corev1.ResourceName(ptr.Deref(class.Spec.ExtendedResourceName, "")); numa.IsExtended(name) && dra.ClassOf(name, x.Classes) == class.Name {
			x.served[name] = entry
		}
	}
	x.inventory = zoned.NewCatalog(classes, allocatorFeatures).NewInventory(published, structured.AllocatedState{})
}

// indexClaims frees the claims of pods that have ended, as their controller is about to.
func (x *deviceIndex) indexClaims(pods iter.Seq[*corev1.Pod]) {
	x.claims = make(map[types.NamespacedName]*resourcev1.ResourceClaim, len(x.Claims))
	x.templates = make(map[types.NamespacedName]*resourcev1.ResourceClaimSpec, len(x.Templates))
	x.owners = map[types.UID]*corev1.Pod{}
	ended := sets.New[types.UID]()
	for pod := range pods {
		if len(x.Claims) == 0 {
			break
		}
		if podinfo.Ended(pod) {
			ended.Insert(pod.UID)
		}
		if len(pod.Status.ResourceClaimStatuses) > 0 {
			x.owners[pod.UID] = pod
		}
	}
	for i := range x.Claims {
		claim := &x.Claims[i]
		x.claims[types.NamespacedName{Namespace: claim.Namespace, Name: claim.Name}] = released(claim, ended.Has)
	}
	for i := range x.Templates {
		template := &x.Templates[i]
		x.templates[types.NamespacedName{Namespace: template.Namespace, Name: template.Name}] = &template.Spec.Spec
	}
}

// claim returns nil if there is none of that name.
func (x *deviceIndex) claim(namespace, name string) *resourcev1.ResourceClaim {
	return x.claims[types.NamespacedName{Namespace: namespace, Name: name}]
}

func (x *deviceIndex) claimsOf(pod *corev1.Pod) []dra.Claim {
	return dra.ClaimsOf(pod, func(name string) *resourcev1.ResourceClaim { return x.claim(pod.Namespace, name) })
}

// homeOf names the node that has all the devices of an allocated claim, if one has.
func (x *deviceIndex) homeOf(claim *resourcev1.ResourceClaim) (node string) {
	for i, result := range claim.Status.Allocation.Devices.Results {
		home := x.homes[poolID{result.Driver, result.Pool}]
		if i > 0 && home != node {
			return ""
		}
		node = home
	}
	return node
}

// released returns the claim without the users that have gone. After the last of them, it is not allocated.
func released(claim *resourcev1.ResourceClaim, gone func(types.UID) bool) *resourcev1.ResourceClaim {
	hasGone := func(user resourcev1.ResourceClaimConsumerReference) bool { return gone(user.UID) }
	if !slices.ContainsFunc(claim.Status.ReservedFor, hasGone) {
		return claim
	}
	after := *claim
	after.Status.ReservedFor = slices.DeleteFunc(slices.Clone(claim.Status.ReservedFor), hasGone)
	if len(after.Status.ReservedFor) == 0 {
		after.Status = resourcev1.ResourceClaimStatus{}
	}
	return &after
}

// ClaimsOf returns the claims that one of the cluster's pods has. There are none if the input had no DRA.
func (c *Cluster) ClaimsOf(pod *corev1.Pod) []dra.Claim {
	if c.devices == nil {
		return nil
	}
	return c.devices.claimsOf(pod)
}

// DRA returns that of the input, which may be nil.
func (c *Cluster) DRA() *DRA { return c.input.DRA }
