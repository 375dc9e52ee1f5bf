package podquota

import (
	"fmt"
	"maps"
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"
	resourcehelper "k8s.io/component-helpers/resource"

	"github.com/nearside-operator/nearside/internal/podinfo"
	"github.com/nearside-operator/nearside/internal/text"
)

// Quotas are a cluster's ResourceQuotas, which decide whether a pod can be created.
type Quotas []corev1.ResourceQuota

// Charged returns the quotas after so many such pods have been created.
func (all Quotas) Charged(pod *corev1.Pod, count int) Quotas {
	all = slices.Clone(all)
	for i := range all {
		quota := &all[i]
		if quota.Namespace != pod.Namespace || !InScope(pod, &quota.Spec) {
			continue
		}
		used := corev1.ResourceList{}
		maps.Copy(used, quota.Status.Used)
		for name, charge := range Charges(pod) {
			charge = charge.DeepCopy()
			charge.Mul(int64(count))
			charge.Add(used[name])
			used[name] = charge
		}
		quota.Status.Used = used
	}
	return all
}

// Room is how many more such pods the quotas allow, and which quota says so.
func (all Quotas) Room(pod *corev1.Pod) (room int, why string) {
	room = math.MaxInt
	charges := Charges(pod)
	for i := range all {
		quota := &all[i]
		if quota.Namespace != pod.Namespace || !InScope(pod, &quota.Spec) {
			continue
		}
		for _, name := range slices.Sorted(maps.Keys(quota.Status.Hard)) {
			if container := omits(pod, name); container != "" {
				return 0, fmt.Sprintf("ResourceQuota %s counts %s, which container %s does not set; set it", quota.Name, name, container)
			}
			charge, left := charges[name], quota.Status.Hard[name].DeepCopy()
			if charge.IsZero() {
				continue
			}
			left.Sub(quota.Status.Used[name])
			// Thousandths of a large quota in bytes would overflow.
			fit := left.Value() / charge.Value()
			if charge.MilliValue()%1000 != 0 || left.MilliValue()%1000 != 0 && left.Value() < math.MaxInt32 {
				fit = left.MilliValue() / charge.MilliValue()
			}
			fit = max(fit, 0)
			if fit < int64(room) {
				room = int(fit)
				why = fmt.Sprintf("ResourceQuota %s has %s of %s left, which is enough for %s; raise it", quota.Name, &left, name, text.Count(room, "pod"))
			}
		}
	}
	return room, why
}

// omits names a container that lacks a CPU or memory figure which the quota counts.
func omits(pod *corev1.Pod, counted corev1.ResourceName) string {
	if resourcehelper.IsPodLevelResourcesSet(pod) {
		return ""
	}
	for c := range podinfo.Containers(&pod.Spec) {
		for _, name := range []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory} {
			_, requested := c.Resources.Requests[name]
			_, limited := c.Resources.Limits[name]
			if !requested && (counted == name || counted == "requests."+name) || !limited && counted == "limits."+name {
				return c.Name
			}
		}
	}
	return ""
}
