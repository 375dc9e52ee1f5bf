package dra

import (
	"cmp"
	"errors"
	"fmt"

	resourcev1 "k8s.io/api/resource/v1"
)

// DefaultClaim sets what the API server would.
func DefaultClaim(spec *resourcev1.ResourceClaimSpec) {
	complete := func(mode *resourcev1.DeviceAllocationMode, count *int64, tolerations []resourcev1.DeviceToleration) {
		*mode = cmp.Or(*mode, resourcev1.DeviceAllocationModeExactCount)
		if *mode == resourcev1.DeviceAllocationModeExactCount {
			*count = cmp.Or(*count, 1)
		}
		for i := range tolerations {
			tolerations[i].Operator = cmp.Or(tolerations[i].Operator, resourcev1.DeviceTolerationOpEqual)
		}
	}
	for _, request := range spec.Devices.Requests {
		if r := request.Exactly; r != nil {
			complete(&r.AllocationMode, &r.Count, r.Tolerations)
		}
		for i := range request.FirstAvailable {
			r := &request.FirstAvailable[i]
			complete(&r.AllocationMode, &r.Count, r.Tolerations)
		}
	}
}

// ClassFor names the class of a request, given as in an allocation's results.
func ClassFor(spec *resourcev1.ResourceClaimSpec, name string) string {
	for _, request := range spec.Devices.Requests {
		if request.Exactly != nil && request.Name == name {
			return request.Exactly.DeviceClassName
		}
		for i := range request.FirstAvailable {
			if alternative := &request.FirstAvailable[i]; request.Name+"/"+alternative.Name == name {
				return alternative.DeviceClassName
			}
		}
	}
	return ""
}

// CheckClaim refuses what the allocator trusts the API server to have refused.
func CheckClaim(spec *resourcev1.ResourceClaimSpec) error {
	if len(spec.Devices.Requests) > resourcev1.DeviceRequestsMaxSize {
		return fmt.Errorf("it has more than %d requests; split it", resourcev1.DeviceRequestsMaxSize)
	}
	for _, request := range spec.Devices.Requests {
		alternatives := request.FirstAvailable
		if (request.Exactly == nil) == (len(alternatives) == 0) || len(alternatives) > resourcev1.FirstAvailableDeviceRequestMaxSize {
			return fmt.Errorf("request %.63q needs either exactly, or up to %d entries in firstAvailable", request.Name, resourcev1.FirstAvailableDeviceRequestMaxSize)
		}
		if r := request.Exactly; r != nil {
			alternatives = []resourcev1.DeviceSubRequest{{DeviceClassName: r.DeviceClassName, Count: r.Count, Selectors: r.Selectors}}
		}
		for i := range alternatives {
			if err := checkAlternative(&alternatives[i]); err != nil {
				return fmt.Errorf("request %.63q %w", request.Name, err)
			}
		}
	}
	return nil
}

func checkAlternative(r *resourcev1.DeviceSubRequest) error {
	switch {
	case r.DeviceClassName == "":
		return errors.New("has no deviceClassName; name a DeviceClass")
	case r.Count < 0 || r.Count > resourcev1.AllocationResultsMaxSize:
		return fmt.Errorf("has count %d; give a number from 1 to %d, the most that a claim can have", r.Count, resourcev1.AllocationResultsMaxSize)
	}
	return CheckSelectors(r.Selectors)
}

// CheckSelectors is [CheckClaim] for the selectors of a request or a class. Its errors have no subject.
func CheckSelectors(selectors []resourcev1.DeviceSelector) error {
	for _, selector := range selectors {
		if selector.CEL == nil || len(selector.CEL.Expression) > resourcev1.CELSelectorExpressionMaxLength {
			return fmt.Errorf("has a selector without a cel.expression of up to %d bytes; give one", resourcev1.CELSelectorExpressionMaxLength)
		}
	}
	return nil
}
