package kubelet_test

import (
	"encoding/json"
	"strconv"
	"testing"

	. "github.com/onsi/gomega"
	podresourcesv1 "k8s.io/kubelet/pkg/apis/podresources/v1"

	"github.com/nearside-operator/nearside/internal/exporter/kubelet"
	"github.com/nearside-operator/nearside/internal/numa"
)

// FuzzParseState demands that state files which parse can pass from the mirror to the exporter, and be joined into a report.
func FuzzParseState(f *testing.F) {
	const (
		cpu     = `{"policyName":"static","defaultCpuSet":"0,3-7","entries":{"A":{"app":"1-2"}},"podEntries":{"B":{"cpuSet":"4"}}}`
		devices = `{"Data":{"PodDeviceEntries":[{"PodUID":"A","ContainerName":"app","ResourceName":"example.com/nic","DeviceIDs":{"0":["x"],"-1":["y"]}}],` +
			`"RegisteredDevices":{"example.com/nic":["y","x"]}}}`
		memory = `{"policyName":"Static","machineState":{` +
			`"0":{"numberOfAssignments":2,"cells":[0,1],"memoryMap":{"memory":{"allocatable":4096,"free":1024}}},` +
			`"1":{"numberOfAssignments":1,"cells":[0,1],"memoryMap":{"memory":{"allocatable":4096,"free":4096}}}},` +
			`"entries":{"A":{"app":[{"numaAffinity":[0],"type":"memory","size":1024}]}},` +
			`"podEntries":{"B":{"memoryBlocks":[{"numaAffinity":[0,1],"type":"memory","size":2048}]}}}`
	)
	f.Add([]byte(cpu), []byte(memory), []byte(devices))
	f.Add([]byte(`{"data":`+strconv.Quote(cpu)+`}`), []byte(`{"data":`+strconv.Quote(memory)+`}`), []byte(`{"Data":{}}`))
	f.Fuzz(func(t *testing.T, cpu, memory, devices []byte) {
		state, err := kubelet.ParseState(cpu, memory, devices)
		if err != nil {
			return
		}
		g := NewWithT(t)
		mirrored, err := json.Marshal(state)
		g.Expect(err).NotTo(HaveOccurred())
		snapshot := pinnedNode()
		g.Expect(json.Unmarshal(mirrored, &snapshot.State)).To(Succeed())
		if report, err := snapshot.Report(); err == nil {
			// A report that cannot be published is an error, not a panic.
			_, _ = numa.AsPublished(report)
		}
	})
}

// pinnedNode runs one pod, and pins CPUs, memory and a device.
func pinnedNode() *kubelet.Snapshot {
	s := &kubelet.Snapshot{
		Node: "n", Config: numa.Config{TopologyPolicy: numa.PolicyRestricted},
		Allocatable: &podresourcesv1.AllocatableResourcesResponse{CpuIds: []int64{1, 2, 3, 4, 5, 6, 7}, Devices: []*podresourcesv1.ContainerDevices{device("x", 0)}},
		Pods:        []*kubelet.Pod{pod("a", "2")}, List: listing(entry("a")),
	}
	for id, cpus := range []numa.CPUSet{numa.CPUSetOf(0, 1, 2, 3), numa.CPUSetOf(4, 5, 6, 7)} {
		s.Machine = append(s.Machine, numa.Zone{ID: id, Cores: []numa.CoreGroup{{Socket: id, Cores: []numa.CPUSet{cpus}}}})
		s.Allocatable.Memory = append(s.Allocatable.Memory, &podresourcesv1.ContainerMemory{MemoryType: "memory", Size: 4096, Topology: device("", int64(id)).Topology})
	}
	return s
}
