package dra

import (
	resourcev1 "k8s.io/api/resource/v1"

	"github.com/nearside-operator/nearside/internal/podinfo"
)

// The functions here drop configuration, which only its driver can read and which can hold anything. They leave an object's own metadata alone.

// StripClass keeps what decides which devices are of the class.
func StripClass(class *resourcev1.DeviceClass) {
	class.Spec = resourcev1.DeviceClassSpec{Selectors: class.Spec.Selectors, ExtendedResourceName: class.Spec.ExtendedResourceName}
}

// StripTemplate keeps what its claims ask for.
func StripTemplate(template *resourcev1.ResourceClaimTemplate) {
	template.Spec = resourcev1.ResourceClaimTemplateSpec{Spec: stripSpec(template.Spec.Spec)}
}

// StripClaim keeps what the claim asks for, which devices it has, and who uses it.
func StripClaim(claim *resourcev1.ResourceClaim) {
	allocation := claim.Status.Allocation
	if allocation != nil {
		allocation = &resourcev1.AllocationResult{Devices: resourcev1.DeviceAllocationResult{Results: allocation.Devices.Results}, NodeSelector: allocation.NodeSelector}
	}
	claim.Spec, claim.Status = stripSpec(claim.Spec), resourcev1.ResourceClaimStatus{Allocation: allocation, ReservedFor: claim.Status.ReservedFor}
}

func stripSpec(spec resourcev1.ResourceClaimSpec) resourcev1.ResourceClaimSpec {
	for _, request := range spec.Devices.Requests {
		if request.Exactly != nil {
			capAmounts(request.Exactly.Capacity)
		}
		for i := range request.FirstAvailable {
			capAmounts(request.FirstAvailable[i].Capacity)
		}
	}
	return resourcev1.ResourceClaimSpec{Devices: resourcev1.DeviceClaim{Requests: spec.Devices.Requests, Constraints: spec.Devices.Constraints}}
}

func capAmounts(capacity *resourcev1.CapacityRequirements) {
	if capacity != nil {
		podinfo.CapAmounts(capacity.Requests)
	}
}
