package cli

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/nearside-operator/nearside/internal/kubectl/answer"
	"github.com/nearside-operator/nearside/internal/numa"
	"github.com/nearside-operator/nearside/internal/placement"
	"github.com/nearside-operator/nearside/internal/text"
)

// largestPod is a node's largest pod in a few words, for a table or a card.
type largestPod struct{ Size, Limit string }

func largestPods(n answer.NodeUsage) []largestPod {
	switch {
	case n.Cordoned:
		return []largestPod{{Size: "cordoned"}}
	case n.NoPod != nil:
		return []largestPod{{"none", limitText(*n.NoPod)}}
	case n.Largest == nil:
		return []largestPod{{Size: "none"}}
	}
	pods := []largestPod{{sizeText(n.Largest), limitsText(n.Largest.LimitedBy)}}
	if other := n.LargestWithDevices; other != nil {
		pods = append(pods, largestPod{"or " + sizeText(other), limitsText(other.LimitedBy)})
	}
	return pods
}

func sizeText(pod *answer.Largest) string {
	parts := []string{text.Count(int(pod.CPUs), "CPU"), brief(corev1.ResourceMemory, pod.Memory)}
	for _, name := range slices.Sorted(maps.Keys(pod.Devices)) {
		parts = append(parts, fmt.Sprintf("%d %s", pod.Devices[name], label(name)))
	}
	return strings.Join(parts, ", ")
}

// limitsText gives the first limit, and any other that the zones' figures would not suggest.
func limitsText(limits []answer.Limit) string {
	if len(limits) == 0 {
		return "what is free"
	}
	parts := []string{limitText(limits[0])}
	for _, limit := range limits[1:] {
		if limit.Cause == string(placement.CauseTotals) || limit.Cause == numa.CauseStall.Label() || limit.Cause == numa.CauseCrash.Label() {
			parts = append(parts, limitText(limit))
		}
	}
	return strings.Join(parts, ", ")
}

func limitText(limit answer.Limit) string {
	switch limit.Cause {
	case string(placement.CauseTotals):
		if limit.Resource == corev1.ResourcePods {
			return "the number of pods"
		}
		return fmt.Sprintf("other pods' %s requests", limit.Resource)
	case numa.CauseCPU.Label(), numa.CauseFreeCores.Label():
		return "free CPUs per zone"
	case numa.CauseMemory.Label(), numa.CauseDevice.Label():
		return fmt.Sprintf("free %s per zone", noun(limit.Resource))
	case numa.CauseApart.Label():
		return noun(limit.Resource) + " in other zones"
	case numa.CauseWidths.Label():
		return noun(limit.Resource) + " in as many zones as the rest"
	case numa.CauseStall.Label():
		return "the kubelet's time to align " + noun(limit.Resource)
	}
	return strings.ReplaceAll(limit.Cause, "_", " ")
}

// printLimits gives the verdict on each pod that is a little larger than the node's largest.
func printLimits(t *plainText, n answer.NodeUsage) {
	if n.NoPod != nil {
		t.gap()
		t.linef("No pod with a CPU of its own fits: %s.", n.NoPod.Message)
	}
	for _, pod := range []*answer.Largest{n.Largest, n.LargestWithDevices} {
		if pod == nil || len(pod.LimitedBy) == 0 {
			continue
		}
		t.gap()
		t.linef("With more than %s:", sizeText(pod))
		for _, limit := range pod.LimitedBy {
			t.linef("  - %s", limit.Message)
		}
	}
}
