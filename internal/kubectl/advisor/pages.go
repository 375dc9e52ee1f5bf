package advisor

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/nearside-operator/nearside/internal/kubectl/answer"
	"github.com/nearside-operator/nearside/internal/numa"
	"github.com/nearside-operator/nearside/internal/placement"
	"github.com/nearside-operator/nearside/internal/podinfo"
)

// pageRemovals drops the requests for 0 huge pages, where those would crash a kubelet that lacks the page size.
func (q query) pageRemovals(closest []placement.Trial) []answer.Remedy {
	pod, removed := withoutEmptyPages(q.Pod)
	if len(removed) == 0 {
		return nil
	}
	changed := q.Resized(pod)
	for _, t := range closest {
		if t.Verdict.Cause != numa.CauseCrash || !changed.Check(t.Node).Fits() {
			continue
		}
		var parts []string
		for _, r := range removed {
			parts = append(parts, fmt.Sprintf("%s: 0 from %s", r.Resource, cmp.Or(r.Container, "the pod")))
		}
		return []answer.Remedy{{Type: answer.RemedyResize, Node: t.Node.Name, Resizes: removed, Message: "remove " + strings.Join(parts, ", and ")}}
	}
	return nil
}

func withoutEmptyPages(pod *corev1.Pod) (changed *corev1.Pod, removed []answer.Resize) {
	changed = pod.DeepCopy()
	strip := func(container string, resources *corev1.ResourceRequirements) {
		for _, name := range slices.Sorted(maps.Keys(resources.Requests)) {
			if amount := resources.Requests[name]; amount.IsZero() && strings.HasPrefix(string(name), corev1.ResourceHugePagesPrefix) {
				delete(resources.Requests, name)
				delete(resources.Limits, name)
				removed = append(removed, answer.Resize{Container: container, Resource: name, From: "0"})
			}
		}
	}
	for c := range podinfo.Containers(&changed.Spec) {
		strip(c.Name, &c.Resources)
	}
	if changed.Spec.Resources != nil {
		strip("", changed.Spec.Resources)
	}
	return changed, removed
}
