package spp

import (
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/nearside-operator/nearside/internal/module/spp/sppctl"
	"github.com/nearside-operator/nearside/internal/placement/podquota"
	"github.com/nearside-operator/nearside/internal/podinfo"
)

// ImageCheck is the role of the pod that shows whether a node can pull a switch's images.
const ImageCheck Role = "image-check"

// ProcessOf returns the process that a pod runs just as it is declared, or nil.
func (s *Stack) ProcessOf(pod *corev1.Pod, site Site) *Process {
	for _, p := range s.Processes {
		if p.Identity == IdentityOf(pod) && s.Digest(p, site) == pod.Annotations[DigestAnnotation] {
			return p
		}
	}
	return nil
}

// Pods returns those of the processes.
func (s *Stack) Pods(processes []*Process, site Site) (pods []*corev1.Pod) {
	for _, p := range processes {
		pods = append(pods, s.Pod(p, site))
	}
	return pods
}

// Replacement is what it takes to get from a switch's pods to a stack.
type Replacement struct {
	// Successors are the processes that need a new pod, in their order, and Gone the pods that leave first.
	Successors []*Process
	Gone       []*corev1.Pod
}

// Replacement counts the dependents in with a primary that has no pod to keep.
func (s *Stack) Replacement(pods []*corev1.Pod, site Site) Replacement {
	kept := map[*Process]*corev1.Pod{}
	for _, pod := range pods {
		if p := s.ProcessOf(pod, site); p != nil && pod.DeletionTimestamp == nil && !podinfo.Ended(pod) {
			kept[p] = pod
		}
	}
	if kept[s.Processes[1]] == nil {
		maps.DeleteFunc(kept, func(p *Process, _ *corev1.Pod) bool { return p.Dependent })
	}
	staying := slices.Collect(maps.Values(kept))
	return Replacement{
		Successors: slices.DeleteFunc(slices.Clone(s.Processes), func(p *Process) bool { return kept[p] != nil }),
		Gone:       slices.DeleteFunc(slices.Clone(pods), func(pod *corev1.Pod) bool { return slices.Contains(staying, pod) }),
	}
}

// StartsBeyond reports whether the stack has a process that an earlier one lacks, or runs in another way.
func (s *Stack) StartsBeyond(earlier *Stack) bool {
	digests := map[string]bool{}
	for _, p := range earlier.Processes {
		digests[earlier.Digest(p, Site{})] = true
	}
	return slices.ContainsFunc(s.Processes, func(p *Process) bool { return !digests[s.Digest(p, Site{})] })
}

// HandOver returns a secondary's state in an earlier stack, less the uses of ports that now are other processes'.
func (s *Stack) HandOver(earlier *Stack, p *Process) (interim sppctl.State, moved bool) {
	i := slices.IndexFunc(earlier.Processes, func(before *Process) bool { return before.Identity == p.Identity })
	if i < 0 {
		return interim, false
	}
	before, kept := earlier.Processes[i].Want, p.Want.Uses()
	given := slices.DeleteFunc(before.Uses(), func(use sppctl.Use) bool {
		return slices.Contains(kept, use) || !slices.ContainsFunc(s.Processes, func(other *Process) bool { return slices.Contains(other.Want.Uses(), use) })
	})
	return before.Without(given), len(given) > 0
}

// ImageCheckPod returns an unprivileged pod with a container for each image of these pods. It does not matter whether
// an image has the command, since the kubelet pulls it and creates the container first.
func (s *Stack) ImageCheckPod(pods []*corev1.Pod, hostname string) *corev1.Pod {
	check := s.emptyPod(s.Name+"-"+string(ImageCheck), hostname)
	check.Labels[RoleLabel], check.Spec.RestartPolicy = string(ImageCheck), corev1.RestartPolicyNever
	for _, pod := range pods {
		for c := range podinfo.Containers(&pod.Spec) {
			if slices.ContainsFunc(check.Spec.Containers, func(other corev1.Container) bool { return other.Image == c.Image }) {
				continue
			}
			check.Spec.Containers = append(check.Spec.Containers, corev1.Container{
				Name: fmt.Sprint("image-", len(check.Spec.Containers)), Image: c.Image, ImagePullPolicy: c.ImagePullPolicy,
				Command: []string{"true"}, SecurityContext: unprivileged(),
				// A LimitRange that admits the switch admits these, and could refuse smaller ones.
				Resources: corev1.ResourceRequirements{Requests: ctlRequests()},
			})
		}
	}
	return check
}

// OverQuota says how a quota would be exceeded if the pods in gone made way for the successors. It is empty if it would not.
func OverQuota(quota *corev1.ResourceQuota, successors, gone []*corev1.Pod) string {
	charge := func(pods []*corev1.Pod, name corev1.ResourceName) (sum resource.Quantity) {
		for _, pod := range pods {
			if podquota.InScope(pod, &quota.Spec) && !podinfo.Ended(pod) {
				sum.Add(podquota.Charges(pod)[name])
			}
		}
		return sum
	}
	for _, name := range slices.Sorted(maps.Keys(quota.Status.Hard)) {
		need, free := charge(successors, name), charge(gone, name)
		free.Add(quota.Status.Hard[name])
		free.Sub(quota.Status.Used[name])
		if !need.IsZero() && need.Cmp(free) > 0 {
			return fmt.Sprintf("the new pods need %s of %s, and ResourceQuota %s leaves %s", &need, name, quota.Name, &free)
		}
	}
	return ""
}
