package dra

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/utils/ptr"

	"github.com/nearside-operator/nearside/internal/numa"
	"github.com/nearside-operator/nearside/internal/podinfo"
)

// Claim is one of a pod's ResourceClaims.
type Claim struct {
	// Ref is the claim's name in the pod's spec.resourceClaims. It is empty for the claim that serves its extended resources.
	Ref string
	*resourcev1.ResourceClaim
}

// ClaimsOf returns those of a pod's claims that exist, in the order of its spec. Get returns nil for a name that the pod's namespace lacks.
func ClaimsOf(pod *corev1.Pod, get func(name string) *resourcev1.ResourceClaim) []Claim {
	var claims []Claim
	add := func(ref string, name *string) {
		if name == nil {
			return
		}
		if claim := get(*name); claim != nil {
			claims = append(claims, Claim{ref, claim})
		}
	}
	for _, ref := range pod.Spec.ResourceClaims {
		name := ref.ResourceClaimName
		for _, generated := range pod.Status.ResourceClaimStatuses {
			if generated.Name == ref.Name {
				name = generated.ResourceClaimName
			}
		}
		add(ref.Name, name)
	}
	if extended := pod.Status.ExtendedResourceClaimStatus; extended != nil {
		add("", &extended.ResourceClaimName)
	}
	return claims
}

// Held lists the devices that a claim's allocation keeps from others. Admin access keeps none.
func Held(claim *resourcev1.ResourceClaim) []resourcev1.DeviceRequestAllocationResult {
	if claim.Status.Allocation == nil {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(claim.Status.Allocation.Devices.Results), func(result resourcev1.DeviceRequestAllocationResult) bool {
		return ptr.Deref(result.AdminAccess, false)
	})
}

// MayUse reports whether a pod has claims, or asks for a resource that DRA serves where no device plugin does.
func MayUse(pod *corev1.Pod, classes []resourcev1.DeviceClass) bool {
	for c := range podinfo.Containers(&pod.Spec) {
		// A pod must have a limit for each extended resource that it asks for.
		for name := range c.Resources.Limits {
			if ClassOf(name, classes) != "" {
				return true
			}
		}
	}
	return len(pod.Spec.ResourceClaims) > 0
}

// Request is a request, or one alternative of a prioritized list, whose devices follow the pod's CPUs.
type Request struct {
	Claim Claim
	// Name is that of the allocation's results: "request", or "request/alternative".
	Name      string
	Class     string
	Count     int64
	Selectors []resourcev1.DeviceSelector
	// Containers use the devices. Init containers that end are left out if a container that stays uses them too.
	Containers []string
}

// Requests lists the requests of the claims that follow the pod's CPUs. Those for admin access or for all devices do not.
func Requests(pod *corev1.Pod, claims []Claim) []Request {
	var all []Request
	for _, claim := range claims {
		for _, request := range claim.Spec.Devices.Requests {
			users := usersOf(pod, claim.Ref, request.Name)
			if r := request.Exactly; r != nil && r.AllocationMode != resourcev1.DeviceAllocationModeAll && !ptr.Deref(r.AdminAccess, false) {
				all = append(all, Request{claim, request.Name, r.DeviceClassName, max(r.Count, 1), r.Selectors, users})
			}
			for _, r := range request.FirstAvailable {
				if r.AllocationMode != resourcev1.DeviceAllocationModeAll {
					all = append(all, Request{claim, request.Name + "/" + r.Name, r.DeviceClassName, max(r.Count, 1), r.Selectors, users})
				}
			}
		}
	}
	return all
}

func usersOf(pod *corev1.Pod, ref, request string) []string {
	var lasting, passing []string
	position := 0
	for c := range podinfo.Containers(&pod.Spec) {
		switch {
		case !uses(c, position, ref, request):
		case position < len(pod.Spec.InitContainers) && !podinfo.IsSidecar(c):
			passing = append(passing, c.Name)
		default:
			lasting = append(lasting, c.Name)
		}
		position++
	}
	if len(lasting) == 0 {
		return passing
	}
	return lasting
}

func uses(c *corev1.Container, position int, ref, request string) bool {
	if ref == "" {
		return strings.HasPrefix(request, requestPrefix(position))
	}
	return slices.ContainsFunc(c.Resources.Claims, func(used corev1.ResourceClaim) bool {
		return used.Name == ref && (used.Request == "" || used.Request == request)
	})
}

// Follows returns the CPUs that the request's devices belong with: those of each container that uses them.
// If none of these has pinned CPUs of its own, the one entry has no name, and is for the whole pod.
func (r *Request) Follows(pinning numa.Pinning) numa.Pinning {
	var followed numa.Pinning
	for _, placed := range pinning {
		if slices.Contains(r.Containers, placed.Name) {
			followed = append(followed, placed)
		}
	}
	if len(followed) == 0 {
		return numa.Pinning{{Zones: pinning.Zones()}}
	}
	return followed
}

// Zones returns the zones that all the containers which the request follows have CPUs in.
func (r *Request) Zones(pinning numa.Pinning) numa.Mask {
	zones := pinning.Zones()
	for _, placed := range r.Follows(pinning) {
		zones &= placed.Zones
	}
	return zones
}
