package cloud

import (
	"cmp"
	"fmt"

	nrtv1alpha2 "github.com/k8stopologyawareschedwg/noderesourcetopology-api/pkg/apis/topology/v1alpha2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/kubelet/config/v1beta1"

	infrav1 "github.com/nearside-operator/nearside/api/infrastructure/v1alpha1"
	described "github.com/nearside-operator/nearside/internal/machine"
	"github.com/nearside-operator/nearside/internal/numa"
)

var smallShape = infrav1.Shape{Zones: 1, CoresPerZone: 4, MemoryPerZone: "16Gi"}

// The kubelet's defaults, and a root file system like that of a lab node.
const (
	defaultMaxPods = 110
	evictionMemory = 100 << 20
	diskBytes      = 500 << 30
	evictionDisk   = diskBytes / 10
)

// resourcesOf returns what the kubelet of such a machine would put in its Node.
func resourcesOf(s *infrav1.Shape) (capacity, allocatable corev1.ResourceList) {
	capacity, allocatable = corev1.ResourceList{}, corev1.ResourceList{}
	add := func(name corev1.ResourceName, format resource.Format, all, kept int64) {
		capacity[name], allocatable[name] = *resource.NewQuantity(all, format), *resource.NewQuantity(max(all-kept, 0), format)
	}
	zones, k := int64(s.Zones), &s.Kubelet
	kept := k.SystemReserved.Memory.Bytes() + k.KubeReserved.Memory.Bytes() + evictionMemory
	for name, size := range s.HugepagesPerZone {
		add(name, resource.BinarySI, zones*size.Bytes(), 0)
		kept += zones * size.Bytes()
	}
	for name, count := range s.DevicesPerZone {
		add(name, resource.DecimalSI, zones*int64(count), 0)
	}
	add(corev1.ResourceMemory, resource.BinarySI, zones*s.MemoryPerZone.Bytes(), kept)
	add(corev1.ResourceEphemeralStorage, resource.BinarySI, diskBytes, evictionDisk)
	add(corev1.ResourcePods, resource.DecimalSI, int64(cmp.Or(k.MaxPods, defaultMaxPods)), 0)
	cpus := zones * int64(s.CoresPerZone*max(s.ThreadsPerCore, 1))
	capacity[corev1.ResourceCPU] = *resource.NewQuantity(cpus, resource.DecimalSI)
	allocatable[corev1.ResourceCPU] = *resource.NewMilliQuantity(max(1000*cpus-reservedMilliCPUs(k), 0), resource.DecimalSI)
	return capacity, allocatable
}

func reservedMilliCPUs(k *infrav1.Kubelet) int64 {
	// The schema admits only what can be parsed, or nothing, which counts as zero.
	if cpus, _ := numa.ParseCPUSet(k.ReservedSystemCPUs); cpus.Len() > 0 {
		return 1000 * int64(cpus.Len())
	}
	system, _ := resource.ParseQuantity(k.SystemReserved.CPU)
	kube, _ := resource.ParseQuantity(k.KubeReserved.CPU)
	return system.MilliValue() + kube.MilliValue()
}

// topologyOf returns what the exporter would publish for such a machine while it is idle.
func topologyOf(node, version string, s *infrav1.Shape) (*nrtv1alpha2.NodeResourceTopology, error) {
	k := &s.Kubelet
	reserved, err := numa.ParseCPUSet(k.ReservedSystemCPUs)
	if err != nil {
		return nil, fmt.Errorf("shape.kubelet.reservedSystemCPUs: %w", err)
	}
	report := groupOf(s).Machine().Report(numa.Config{
		Version: version, Source: "InMemoryMachine",
		TopologyPolicy: numa.Policy(k.TopologyManagerPolicy), TopologyScope: numa.Scope(k.TopologyManagerScope),
		TopologyOptions: optionsOf(k.TopologyManagerPolicyOptions),
		CPUPolicy:       k.CPUManagerPolicy, CPUOptions: optionsOf(k.CPUManagerPolicyOptions), MemoryPolicy: k.MemoryManagerPolicy,
		ReservedSystemCPUs: k.ReservedSystemCPUs, HasReservedMemory: len(k.ReservedMemory) > 0,
	}, reserved)
	report.Node = node
	return numa.Encode(report)
}

// groupOf says the same of the hardware and the reserved memory in a fleet file's terms.
func groupOf(s *infrav1.Shape) *described.Group {
	amount := func(bytes int64) resource.Quantity { return *resource.NewQuantity(bytes, resource.BinarySI) }
	g := &described.Group{
		Zones: int(s.Zones), Sockets: int(s.Sockets), CoresPerZone: described.Each(int(s.CoresPerZone)),
		ThreadsPerCore: described.Each(int(s.ThreadsPerCore)), CoresPerL3: described.Each(int(s.CoresPerL3)),
		MemoryPerZone: described.Each(amount(s.MemoryPerZone.Bytes())), HugepagesPerZone: described.Pools{}, DevicesPerZone: described.Counts{},
	}
	for name, size := range s.HugepagesPerZone {
		g.HugepagesPerZone[name] = described.Each(amount(size.Bytes()))
	}
	for name, count := range s.DevicesPerZone {
		g.DevicesPerZone[string(name)] = described.Each(int(count))
	}
	for _, reserved := range s.Kubelet.ReservedMemory {
		g.Kubelet.ReservedMemory = append(g.Kubelet.ReservedMemory, v1beta1.MemoryReservation{
			NumaNode: reserved.NUMANode, Limits: corev1.ResourceList{corev1.ResourceMemory: amount(reserved.Limits.Memory.Bytes())},
		})
	}
	return g
}

func optionsOf(options map[string]infrav1.Option) map[string]string {
	plain := make(map[string]string, len(options))
	for name, value := range options {
		plain[name] = string(value)
	}
	return plain
}
