package advisor

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"github.com/nearside-operator/nearside/internal/kubectl/answer"
	"github.com/nearside-operator/nearside/internal/numa"
	"github.com/nearside-operator/nearside/internal/placement"
	"github.com/nearside-operator/nearside/internal/podinfo"
	"github.com/nearside-operator/nearside/internal/text"
)

const pinningRule = "for CPUs of its own, every container needs CPU and memory limits equal to its requests"

// whyUnpinned explains a running pod that holds no CPUs.
func whyUnpinned(pod *corev1.Pod, report *numa.Report) string {
	loose := looseContainers(pod)
	switch {
	case report.Config.CPUPolicy != numa.CPUPolicyStatic:
		return "its kubelet does not have cpuManagerPolicy: static"
	case pod.Spec.Resources != nil && pod.Status.QOSClass == corev1.PodQOSGuaranteed:
		return "its kubelet does not pin a pod that sets spec.resources"
	case len(loose) > 0:
		return text.Some(loose, 3) + "; " + pinningRule
	}
	return "only a container that asks for a whole number of CPUs gets its own"
}

// unpinnedNotes names the containers that cost another, which is written to be pinned, its CPUs.
func unpinnedNotes(pod *corev1.Pod) []string {
	loose := looseContainers(pod)
	if len(loose) == 0 || pod.Spec.Resources != nil {
		return nil
	}
	for c := range podinfo.Containers(&pod.Spec) {
		if looseness(c) == "" && c.Resources.Limits.Cpu().MilliValue()%1000 == 0 && !placement.IsPlainInit(pod, c) {
			return []string{fmt.Sprintf("%s, so the CPUs of %s are not pinned; %s", text.Some(loose, 3), c.Name, pinningRule)}
		}
	}
	return nil
}

// apartNotes remarks on containers that run side by side in different zones, as scope container allows.
func apartNotes(pod *corev1.Pod, holders []answer.Holder, report *numa.Report) []string {
	var places []string
	zones := map[numa.Mask]bool{}
	for _, holder := range holders {
		if c := podinfo.Container(&pod.Spec, holder.Container); c != nil && len(holder.Zones) > 0 && !placement.IsPlainInit(pod, c) {
			mask := numa.MaskOf(holder.Zones...)
			zones[mask] = true
			places = append(places, c.Name+" in "+mask.String())
		}
	}
	if len(zones) < 2 || report.Config.TopologyScope == numa.ScopePod {
		return nil
	}
	return []string{"the pod's containers are in different zones (" + text.Some(places, 4) + "); topologyManagerScope: pod aligns a pod as a whole"}
}

// looseContainers describes each container that keeps the pod from being Guaranteed.
func looseContainers(pod *corev1.Pod) []string {
	var loose []string
	for c := range podinfo.Containers(&pod.Spec) {
		if why := looseness(c); why != "" {
			loose = append(loose, "container "+c.Name+" "+why)
		}
	}
	return loose
}

func looseness(c *corev1.Container) string {
	for _, name := range []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory} {
		limit := c.Resources.Limits[name]
		request, requested := c.Resources.Requests[name]
		switch {
		case limit.IsZero():
			return fmt.Sprintf("has no %s limit", name)
		case requested && !request.Equal(limit):
			return fmt.Sprintf("requests less %s than its limit", name)
		}
	}
	return ""
}
