package kubelet_test

import (
	"encoding/json"
	"fmt"
	"strconv"
	"testing/fstest"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/nearside-operator/nearside/internal/exporter/kubelet"
	"github.com/nearside-operator/nearside/internal/numa"
)

var _ = Describe("The state files", func() {
	const (
		cpuOld  = `{"policyName":"static","defaultCpuSet":"0","entries":{"A":{"app":"1-2"}},"checksum":1}`
		cpuData = `{"policyName":"static","entries":{"A":{"app":"1-2"}},"podEntries":{"A":{"cpuSet":"1-3"}}}`
		devices = `{"Data":{"PodDeviceEntries":[{"PodUID":"A","ContainerName":"app","ResourceName":"example.com/nic",
			"DeviceIDs":{"0":["x"],"1":["x"],"-1":["y"]},"AllocResp":"c2VjcmV0"}],"RegisteredDevices":{"example.com/nic":["y","x"]}},"Checksum":1}`
	)

	DescribeTable("are read in every release's format", func(content, podLevel string) {
		state, err := kubelet.ParseState([]byte(content), nil, nil)
		Expect(err).NotTo(HaveOccurred())
		Expect(json.Marshal(state.Pods)).To(MatchJSON(`{"A":{` + podLevel + `"app":{"cpus":"1-2"}}}`))
	},
		Entry("1.31 to 1.35", cpuOld, ""),
		Entry("1.36, with pod-level entries", cpuData, `"":{"cpus":"1-3"},`),
		Entry("1.37, whose top level lacks them", cpuOld[:len(cpuOld)-1]+`,"data":`+strconv.Quote(cpuData)+`}`, `"":{"cpus":"1-3"},`),
	)

	It("give a device's zones, and nothing of its plugin's response", func() {
		state, err := kubelet.ParseState(nil, nil, []byte(devices))
		Expect(err).NotTo(HaveOccurred())
		Expect(json.Marshal(state)).To(MatchJSON(
			`{"pods":{"A":{"app":{"devices":{"example.com/nic":{"x":"0-1","y":""}}}}},"registered":{"example.com/nic":["x","y"]}}`))
	})

	It("are refused by name when cut short anywhere, or in an unknown format", func() {
		for n := range len(cpuOld) {
			Expect(kubelet.ParseState([]byte(cpuOld[:n]), nil, nil)).Error().To(MatchError(ContainSubstring(kubelet.CPUStateFile)))
		}
		Expect(kubelet.ParseState(nil, []byte(`{"v9":{}}`), nil)).Error().To(MatchError(ContainSubstring(kubelet.MemoryStateFile)))
		Expect(kubelet.ParseState(nil, nil, []byte(`{"v9":{}}`))).Error().To(MatchError(ContainSubstring(kubelet.DeviceStateFile)))
	})
})

var _ = Describe("A KubeletConfiguration", func() {
	It("is overlaid by its drop-ins, and keeps only the gates that matter", func() {
		Expect(kubelet.ParseConfig(
			[]byte("\ufefftopologyManagerPolicy: restricted\r\ncpuManagerPolicyOptions: {full-pcpus-only: true}\r\nfeatureGates: {Other: true}\r\n"),
			[]byte(`{"topologyManagerPolicy":"single-numa-node","cpuManagerPolicyOptions":{"align-by-socket":"false"},
				"featureGates":{"PodLevelResources":false},"reservedMemory":[{"numaNode":0}]}`),
		)).To(Equal(numa.Config{
			TopologyPolicy:    numa.PolicySingleNUMANode,
			CPUOptions:        map[string]string{"full-pcpus-only": "true", "align-by-socket": "false"},
			Gates:             map[string]bool{numa.GatePodLevelResources: false},
			HasReservedMemory: true,
		}))
	})
})

var _ = Describe("A sysfs", func() {
	var sysfs fstest.MapFS
	write := func(content, format string, args ...any) {
		sysfs["devices/system/"+fmt.Sprintf(format, args...)] = &fstest.MapFile{Data: []byte(content + "\n")}
	}
	// Zone 0 has two cores of two threads, and zone 10 has only memory.
	BeforeEach(func() {
		sysfs = fstest.MapFS{}
		for id, cpus := range map[int]string{0: "0-3", 10: ""} {
			write(cpus, "node/node%d/cpulist", id)
			write(fmt.Sprintf("\nNode %d MemTotal:    4096 kB\nNode %[1]d MemFree: 1 kB", id), "node/node%d/meminfo", id)
		}
		write("10 40", "node/node0/distance")
		write("40 10", "node/node10/distance")
		write("0,10", "node/online")
		write("3", "node/node0/hugepages/hugepages-64kB/nr_hugepages")
		for cpu := range 4 {
			write("1", "cpu/cpu%d/topology/physical_package_id", cpu)
			write(strconv.Itoa(cpu%2), "cpu/cpu%d/topology/core_id", cpu)
		}
	})
	cores := []numa.CPUSet{numa.CPUSetOf(0, 2), numa.CPUSetOf(1, 3)}
	addCaches := func(sharing ...string) {
		for cpu, list := range sharing {
			write("3", "cpu/cpu%d/cache/index3/level", cpu)
			write(strconv.Itoa(7+cpu), "cpu/cpu%d/cache/index3/id", cpu)
			write(list, "cpu/cpu%d/cache/index3/shared_cpu_list", cpu)
		}
	}

	It("may have gaps in its ids, zones without CPUs and any size of huge page", func() {
		memory := numa.ZoneMemory{Type: "memory", Capacity: 4 << 20}
		Expect(kubelet.ReadMachine(sysfs)).To(Equal([]numa.Zone{
			{
				ID: 0, Distances: []int{10, 40}, Cores: []numa.CoreGroup{{Socket: 1, Cache: 1, Cores: cores}},
				Memory: []numa.ZoneMemory{memory, {Type: "hugepages-64Ki", Capacity: 3 * 64 << 10}},
			},
			{ID: 10, Distances: []int{40, 10}, Memory: []numa.ZoneMemory{memory}},
		}))
	})

	It("splits a zone by L3 cache, unless one cache serves exactly that zone", func() {
		addCaches("0,2", "1,3")
		Expect(kubelet.ReadMachine(sysfs)).To(ContainElement(HaveField("Cores", Equal([]numa.CoreGroup{
			{Socket: 1, Cache: 7, Cores: cores[:1]}, {Socket: 1, Cache: 8, Cores: cores[1:]},
		}))))
		addCaches("0-3", "0-3")
		Expect(kubelet.ReadMachine(sysfs)).To(ContainElement(HaveField("Cores", Equal([]numa.CoreGroup{{Socket: 1, Cache: 1, Cores: cores}}))))
	})

	It("is refused with the file at fault", func() {
		write("10", "node/node10/distance")
		Expect(kubelet.ReadMachine(sysfs)).Error().To(MatchError(ContainSubstring("node10/distance has 1 values for 2 nodes")))
		Expect(kubelet.ReadMachine(fstest.MapFS{})).Error().To(MatchError(ContainSubstring("mount the host's /sys")))
	})
})
