package managers

import (
	"slices"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/kubernetes/pkg/apis/core/v1/helper/qos"
	"k8s.io/kubernetes/pkg/kubelet/cm/cpumanager"
	"k8s.io/kubernetes/pkg/kubelet/cm/memorymanager"
	"k8s.io/kubernetes/pkg/kubelet/cm/topologymanager"
	"k8s.io/kubernetes/pkg/kubelet/lifecycle"

	"github.com/nearside-operator/nearside/internal/podinfo"
)

// The managers' loops cannot be interrupted, and would take a core or all memory from the other
// nodes. So an admission past one of these limits, each a minute of work or more, is a stall before it begins.
const (
	maxHintedZones  = 25
	maxCombinations = 1 << 27
)

// checkZones panics with a stall if a manager would list every subset of too many zones for the pod.
func (k *Kubelet) checkZones(m *managers, pod *corev1.Pod) {
	if len(k.machine.Zones) <= maxHintedZones {
		return
	}
	if n := k.hintedZones(m, pod); n > maxHintedZones {
		panic(stall("a manager would list every set of %d zones", n))
	}
}

func (k *Kubelet) hintedZones(m *managers, pod *corev1.Pod) int {
	guaranteed := qos.GetPodQOS(pod) == corev1.PodQOSGuaranteed
	if guaranteed && m.config.MemoryManagerPolicy == string(memorymanager.PolicyTypeStatic) {
		return len(k.machine.Zones)
	}
	if m.config.TopologyManagerPolicy == topologymanager.PolicyNone {
		return 0
	}
	most := 0
	if guaranteed && m.config.CPUManagerPolicy == string(cpumanager.PolicyStatic) {
		most = len(slices.DeleteFunc(slices.Clone(k.machine.Zones), func(z Zone) bool { return len(z.Cores) == 0 }))
	}
	for container := range podinfo.Containers(&pod.Spec) {
		for resource := range container.Resources.Limits {
			zones := sets.New[int]()
			for _, device := range k.plugins[string(resource)] {
				zones.Insert(device.Zones...)
			}
			most = max(most, zones.Len())
		}
	}
	return most
}

// mergeGuard sees the managers' hints on their way to the merge, and panics with a stall if they have too many combinations.
type mergeGuard struct {
	policy             string
	providers, pending int
	lists              [][]topologymanager.TopologyHint
}

// watch returns the provider to register in place of a manager.
func (g *mergeGuard) watch(manager topologymanager.HintProvider) topologymanager.HintProvider {
	g.providers++
	return watchedProvider{manager, g}
}

func (g *mergeGuard) see(hints map[string][]topologymanager.TopologyHint) {
	if g.pending == 0 {
		g.pending, g.lists = g.providers, nil
	}
	for _, list := range hints {
		if list != nil {
			g.lists = append(g.lists, list)
		}
	}
	g.pending--
	if g.pending == 0 && g.combinations() > maxCombinations {
		panic(stall("the Topology Manager would merge %.3g combinations of hints", g.combinations()))
	}
}

func (g *mergeGuard) combinations() float64 {
	singleZone := g.policy == topologymanager.PolicySingleNumaNode
	if mergesPreferredFirst && !singleZone && g.agree() {
		return 0
	}
	product := 1.0
	for _, list := range g.lists {
		n := 0
		for _, hint := range list {
			if !singleZone || hint.Preferred && hint.NUMANodeAffinity.Count() == 1 {
				n++
			}
		}
		if n > 0 || singleZone {
			product *= float64(n)
		}
	}
	return product
}

// agree reports whether some set of zones is preferred in every list.
func (g *mergeGuard) agree() bool {
	votes := map[string]int{}
	for _, hint := range slices.Concat(g.lists...) {
		if !hint.Preferred {
			continue
		}
		zones := hint.NUMANodeAffinity.String()
		votes[zones]++
		if votes[zones] == len(g.lists) {
			return true
		}
	}
	return false
}

type watchedProvider struct {
	topologymanager.HintProvider
	guard *mergeGuard
}

func (p watchedProvider) GetTopologyHints(
	logger logr.Logger, pod *corev1.Pod, container *corev1.Container, operation lifecycle.Operation,
) map[string][]topologymanager.TopologyHint {
	hints := p.HintProvider.GetTopologyHints(logger, pod, container, operation)
	p.guard.see(hints)
	return hints
}

func (p watchedProvider) GetPodTopologyHints(
	logger logr.Logger, pod *corev1.Pod, operation lifecycle.Operation,
) map[string][]topologymanager.TopologyHint {
	hints := p.HintProvider.GetPodTopologyHints(logger, pod, operation)
	p.guard.see(hints)
	return hints
}
