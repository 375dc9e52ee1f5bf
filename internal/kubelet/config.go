package kubelet

import (
	"fmt"
	"maps"
	"slices"

	podresourcesv1 "k8s.io/kubelet/pkg/apis/podresources/v1"
	"sigs.k8s.io/yaml"

	"github.com/nearside-operator/nearside/internal/numa"
)

// configuration is the part of a KubeletConfiguration that we keep. The real
// type would link the kubelet's logging and tracing stacks into the exporter.
type configuration struct {
	TopologyManagerPolicy        numa.Policy         `json:"topologyManagerPolicy"`
	TopologyManagerScope         numa.Scope          `json:"topologyManagerScope"`
	TopologyManagerPolicyOptions map[string]string   `json:"topologyManagerPolicyOptions"`
	CPUManagerPolicy             string              `json:"cpuManagerPolicy"`
	CPUManagerPolicyOptions      map[string]string   `json:"cpuManagerPolicyOptions"`
	CPUManagerReconcilePeriod    string              `json:"cpuManagerReconcilePeriod"`
	MemoryManagerPolicy          string              `json:"memoryManagerPolicy"`
	ReservedSystemCPUs           string              `json:"reservedSystemCPUs"`
	ReservedMemory               []memoryReservation `json:"reservedMemory"`
	FeatureGates                 map[string]bool     `json:"featureGates"`
}

// ParseConfig reads a KubeletConfiguration, as JSON or YAML, and then its
// drop-ins. As in the kubelet, a later document replaces values and lists and adds to maps.
func ParseConfig(documents ...[]byte) (numa.Config, error) {
	var c configuration
	for _, document := range documents {
		if err := yaml.Unmarshal(document, &c); err != nil {
			return numa.Config{}, fmt.Errorf("not a KubeletConfiguration: %w", err)
		}
	}
	maps.DeleteFunc(c.FeatureGates, func(gate string, _ bool) bool {
		return !slices.Contains(numa.FeatureGates, gate)
	})
	return numa.Config{
		TopologyPolicy:     c.TopologyManagerPolicy,
		TopologyScope:      c.TopologyManagerScope,
		TopologyOptions:    c.TopologyManagerPolicyOptions,
		CPUPolicy:          c.CPUManagerPolicy,
		CPUOptions:         c.CPUManagerPolicyOptions,
		MemoryPolicy:       c.MemoryManagerPolicy,
		Gates:              c.FeatureGates,
		CPUReconcilePeriod: c.CPUManagerReconcilePeriod,
		ReservedSystemCPUs: c.ReservedSystemCPUs,
		ReservedMemory:     describeReservations(c.ReservedMemory),
		HasReservedMemory:  len(c.ReservedMemory) > 0,
	}, nil
}

// RunningPolicies returns the CPU and memory policies that a kubelet shows by
// its behaviour: only the static ones have anything to allocate.
func RunningPolicies(allocatable *podresourcesv1.AllocatableResourcesResponse) (cpu, memory string) {
	cpu, memory = numa.CPUPolicyNone, numa.MemoryPolicyNone
	if len(allocatable.GetCpuIds()) > 0 {
		cpu = numa.CPUPolicyStatic
	}
	if len(allocatable.GetMemory()) > 0 {
		memory = numa.MemoryPolicyStatic
	}
	return cpu, memory
}
