package kueue

import (
	"github.com/nearside-operator/nearside/internal/numa/dra"
)

// NeedsDRA reports whether a pod that needs room may use DRA devices. Only then must [Objects] have them.
func (r *Round) NeedsDRA() bool {
	for pod := range r.templates {
		if dra.MayUse(pod, r.objects.DeviceClasses) {
			return true
		}
	}
	return false
}
