package disks

import (
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	v1 "github.com/nearside-operator/nearside/api/discoblocks/v1"
)

// resizeDeadline is how long a mounted claim may be resizing before a person is told.
const resizeDeadline = 10 * time.Minute

// Unsettled returns the state of a claim that is not bound, or is being resized.
func Unsettled(claim *corev1.PersistentVolumeClaim) (Plan, bool) {
	request, capacity := claim.Spec.Resources.Requests.Storage(), claim.Status.Capacity.Storage()
	statuses := slices.Collect(maps.Values(claim.Status.AllocatedResourceStatuses))
	failure := conditionOf(claim, corev1.PersistentVolumeClaimControllerResizeError, corev1.PersistentVolumeClaimNodeResizeError)
	switch {
	case claim.Status.Phase == corev1.ClaimLost:
		return Plan{State: v1.DiskLost, Message: "its PersistentVolume is gone; restore that, or delete the claim"}, true
	case claim.Status.Phase != corev1.ClaimBound || capacity.Sign() <= 0:
		return Plan{State: v1.DiskPending, Message: "the claim is not bound yet"}, true
	// An infeasible resize also has an error condition, which would hide its remedy.
	case slices.Contains(statuses, corev1.PersistentVolumeClaimControllerResizeInfeasible):
		return Plan{State: v1.DiskResizeFailed, Message: fmt.Sprintf(
			"the driver cannot grow it to %s; lower the claim's request and policy.maximumCapacityOfDisk", request)}, true
	case slices.Contains(statuses, corev1.PersistentVolumeClaimNodeResizeInfeasible):
		return Plan{State: v1.DiskResizeFailed, Message: fmt.Sprintf(
			"the node cannot grow its filesystem to %s; restart the pod, and if that does not help, "+
				"lower policy.maximumCapacityOfDisk and see the claim's conditions", request)}, true
	case failure != nil:
		return Plan{State: v1.DiskResizeFailed, Message: fmt.Sprintf("growing to %s fails with %s; see the claim's conditions", request, failure.Type)}, true
	case request.Cmp(*capacity) > 0 || len(statuses) > 0 || progressOf(claim) != nil:
		return Plan{State: v1.DiskResizing, Message: fmt.Sprintf("growing from %s to %s", capacity, request)}, true
	}
	return Plan{}, false
}

// conditionOf returns the first true condition of one of these types, or nil.
func conditionOf(claim *corev1.PersistentVolumeClaim, types ...corev1.PersistentVolumeClaimConditionType) *corev1.PersistentVolumeClaimCondition {
	for i, c := range claim.Status.Conditions {
		if c.Status == corev1.ConditionTrue && slices.Contains(types, c.Type) {
			return &claim.Status.Conditions[i]
		}
	}
	return nil
}

func progressOf(claim *corev1.PersistentVolumeClaim) *corev1.PersistentVolumeClaimCondition {
	return conditionOf(claim, corev1.PersistentVolumeClaimResizing, corev1.PersistentVolumeClaimFileSystemResizePending)
}

// resizeOverdue reports whether anything shows that the resize began before the deadline.
// What the claim shows outlasts a restart, but somebody else's resize may leave no time on it.
func (f *Facts) resizeOverdue() bool {
	starts := []time.Time{f.ResizeSeen}
	if progress := progressOf(f.Claim); progress != nil {
		starts = append(starts, progress.LastTransitionTime.Time)
	}
	if f.Trend.Measured(f.Now) && f.Trend.Latest().Size <= grownFrom(f.Claim) {
		starts = append(starts, lastChange(f.Claim))
	}
	return slices.ContainsFunc(starts, func(start time.Time) bool { return !start.IsZero() && f.Now.Sub(start) > resizeDeadline })
}

// stuck names the remedy for the step at which a resize has stopped.
func stuck(claim *corev1.PersistentVolumeClaim) Plan {
	request := claim.Spec.Resources.Requests.Storage()
	remedy := "see the claim's events and the log of the driver's resizer; a driver that expands only offline needs the pod stopped"
	switch {
	case request.Cmp(*claim.Status.Capacity.Storage()) <= 0:
		remedy = "it has that size, so restart the pod, or remove the leftover allocatedResourceStatuses and conditions " +
			"with `kubectl edit pvc --subresource=status`"
	case conditionOf(claim, corev1.PersistentVolumeClaimFileSystemResizePending) != nil:
		remedy = "the volume has grown and its filesystem has not, so restart the pod"
	}
	return Plan{State: v1.DiskResizeStuck, Message: fmt.Sprintf("growing to %s has not finished in %.0f minutes; %s", request, resizeDeadline.Minutes(), remedy)}
}
