package kubelet

import (
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"

	jsonpatch "github.com/evanphx/json-patch/v5"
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

// ParseConfig reads a KubeletConfiguration, as JSON or YAML, and then its drop-ins.
func ParseConfig(documents ...[]byte) (numa.Config, error) {
	c, err := merge(documents)
	if err != nil {
		return numa.Config{}, fmt.Errorf("not a KubeletConfiguration: %w", err)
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

// merge applies each document as a JSON merge patch, as the kubelet does: it
// replaces values and lists, adds to maps, and removes what it sets to null.
func merge(documents [][]byte) (c configuration, err error) {
	merged := []byte("{}")
	for _, document := range documents {
		patch, err := keptFields(document)
		if err != nil {
			return c, err
		}
		if merged, err = jsonpatch.MergePatch(merged, patch); err != nil {
			return c, err
		}
	}
	err = yaml.Unmarshal(merged, &c)
	return c, err
}

// keptFields returns a document's fields of [configuration] as JSON. Like the kubelet, it ignores a name in the wrong case.
func keptFields(document []byte) ([]byte, error) {
	var fields map[string]json.RawMessage
	if err := yaml.Unmarshal(document, &fields); err != nil {
		return nil, err
	}
	kept := map[string]json.RawMessage{}
	for field := range reflect.TypeFor[configuration]().Fields() {
		name := field.Tag.Get("json")
		if value, set := fields[name]; set {
			kept[name] = value
		}
	}
	return json.Marshal(kept)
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
