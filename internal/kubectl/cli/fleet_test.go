package cli_test

import (
	"path/filepath"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/nearside-operator/nearside/internal/kubectl/snapshot"
	build "github.com/nearside-operator/nearside/internal/kubectl/snapshot/snapshottest"
	"github.com/nearside-operator/nearside/internal/machine"
	"github.com/nearside-operator/nearside/internal/numa"
)

// unevenFleet has 11 and 8 CPUs for pods in the zones of each node. It is spelt as the command fleet spells it.
const unevenFleet = `- name: gpu
  count: 3
  pool: fast
  labels: {example.com/rack: "on"}
  zones: 3
  coresPerZone: [12, 8, 0]
  memoryPerZone: [32Gi, 16Gi, 96Gi]
  devicesPerZone:
    example.com/gpu: [2, 0, 2]
  devicesWithoutZone: {example.com/fpga: 1}
  draDevices:
    - driver: dra.net
      perZone: [0, 1, 0]
      zoneAttribute: older
      deviceClass: nics
    - driver: gpu.nvidia.com
      perZone: 1
      withoutZone: 1
      zoneAttribute: list
      extendedResourceName: nvidia.com/gpu
      attributes:
        productName: {string: "NVIDIA L4"}
      capacity: {memory: 24Gi}
  kubeletVersion: v1.34
  kubelet:
    cpuManagerPolicy: static
    memoryManagerPolicy: Static
    reservedMemory:
      - numaNode: 0
        limits: {memory: 100Mi}
    reservedSystemCPUs: "0"
    topologyManagerPolicy: single-numa-node
`

var _ = It("A fleet file describes a machine with many zones that have only GPU memory", func() {
	gpuMemory := func(each string) string { return strings.Repeat(", "+each, 32) }
	text := `- {name: many, zones: 34, coresPerZone: [72, 72` + gpuMemory("0") + `], memoryPerZone: [480Gi, 480Gi` + gpuMemory("0") + `],
  kubelet: {topologyManagerPolicy: single-numa-node, cpuManagerPolicy: static, reservedSystemCPUs: "0",
    topologyManagerPolicyOptions: {max-allowable-numa-nodes: "34"}}}`
	Expect(run(text, "top", "--fleet", "-")).To(exits(0, "71 free", "72 free"))
})

var _ = Describe("--fleet", func() {
	onFleet := func(args ...string) outcome {
		return run("", append(args, "--fleet", file("fleet.yaml", unevenFleet))...)
	}

	DescribeTable("stands for the cluster",
		func(want string, args ...string) {
			Expect(onFleet(args...)).To(And(HaveField("Err", BeEmpty()), HaveField("Code", 0), HaveField("Out", ContainSubstring(want))))
		},
		func(_ string, args ...string) string { return "in " + args[0] },
		Entry(nil, "Pool fast: 3 nodes", "top"),
		Entry(nil, "gpu-0", "explain", "-f", manifest),
		Entry(nil, `"replicas": 6`, "capacity", "-f", manifest, "-o", "json"),
		Entry(nil, "fits", "defrag", "-f", manifest),
		Entry(nil, "on 3 nodes: 0 failures", "doctor"),
		Entry(nil, "gpu-2", "report", "--to", "-"),
		Entry(nil, `"kind":"Snapshot"`, "gather", "--to", "-"),
	)

	It("reads standard input", func() {
		Expect(run(unevenFleet, "top", "--fleet", "-").Out).To(ContainSubstring("Pool fast: 3 nodes"))
	})

	It("never falls back to the cluster, or overwrites its file", func() {
		path := file("fleet.yaml", unevenFleet)
		Expect(run("", "top", "--fleet", "")).To(failsWith("name a file"))
		Expect(run("", "top", "--fleet", "absent.yaml")).To(failsWith("--fleet: open absent.yaml"))
		Expect(run("", "top", "--fleet", path, "--from", path)).To(failsWith("give one"))
		Expect(run("", "explain", "--fleet", "-", "-f", "-")).To(failsWith("cannot both read standard input"))
		Expect(run("", "report", "--fleet", path, "--to", path)).To(failsWith("--to names the fleet file"))
		Expect(read(path)).To(Equal(unevenFleet))
	})

	It("refuses settings with which a kubelet would not start", func() {
		Expect(run(strings.Replace(unevenFleet, "100Mi", "1Gi", 1), "top", "--fleet", "-")).To(failsWith(
			`standard input: group 1 ("gpu"): kubelet: memoryManagerPolicy Static and reservedMemory: the zones reserve 1Gi`))
	})
})

var _ = Describe("fleet", func() {
	// cluster has as many nodes of two zones, after the change.
	cluster := func(count string, change func(i int, node *corev1.Node, report *numa.Report)) *snapshot.Snapshot {
		fleet, err := machine.ReadFleet("", strings.NewReader(`{name: node, count: `+count+`, zones: 2, coresPerZone: 2, threadsPerCore: 2, memoryPerZone: 8Gi,
			devicesPerZone: {example.com/gpu: 1}, kubelet: {cpuManagerPolicy: static, reservedSystemCPUs: "0,4"}}`))
		Expect(err).NotTo(HaveOccurred())
		s, err := snapshot.OfFleet(fleet, build.Now)
		Expect(err).NotTo(HaveOccurred())
		for i := range s.Nodes {
			report, err := numa.Decode(&s.Topologies[i])
			Expect(err).NotTo(HaveOccurred())
			s.Nodes[i] = *s.Nodes[i].DeepCopy()
			change(i, &s.Nodes[i], report)
			topology, err := numa.Encode(report)
			Expect(err).NotTo(HaveOccurred())
			s.Topologies[i] = *topology
		}
		return s
	}
	described := func(s *snapshot.Snapshot, args ...string) (machine.Fleet, string) {
		GinkgoHelper()
		result := on(s, append([]string{"fleet"}, args...)...)
		Expect(result.Code).To(BeZero(), result.Err)
		fleet, err := machine.ReadFleet("the output", strings.NewReader(result.Out))
		Expect(err).NotTo(HaveOccurred())
		return fleet, result.Err
	}

	It("writes the file that a snapshot came from, with its notes as comments", func() {
		gathered, path := run(unevenFleet, "gather", "--fleet", "-", "--to", "-").Out, filepath.Join(GinkgoT().TempDir(), "fleet.yaml")
		Expect(run(gathered, "fleet", "--from", "-", "--to", path).Err).To(HavePrefix("Wrote " + path + ": 3 nodes in 1 group."))
		comment, groups, _ := strings.Cut(read(path), "\n")
		Expect(comment).To(HavePrefix("# gpu-0, gpu-1, gpu-2: DRA devices keep their capacity"))
		Expect(groups).To(Equal(unevenFleet))
	})

	It("groups nodes that differ only as like machines do, and keeps the labels that sort them", func() {
		fleet, notes := described(cluster("6", func(i int, node *corev1.Node, _ *numa.Report) {
			node.Labels["serial"], node.Labels["rack"] = node.Name, []string{"a", "b"}[i/3]
			for _, list := range []corev1.ResourceList{node.Status.Capacity, node.Status.Allocatable} {
				list["memory"] = *resource.NewQuantity(list.Memory().Value()-int64(i)<<21, resource.BinarySI)
			}
			node.Spec.Taints = []corev1.Taint{{Key: corev1.TaintNodeUnschedulable, Effect: corev1.TaintEffectNoSchedule}}[:i%2]
		}), "-o", "json")
		Expect(fleet).To(HaveExactElements(HaveField("Labels", map[string]string{"rack": "a"}), HaveField("Labels", map[string]string{"rack": "b"})))
		Expect(fleet).To(HaveEach(And(HaveField("Count", 3), HaveField("Taints", BeEmpty()))))
		Expect(fleet[1].MemoryPerZone.All.String()).To(Equal("8187Mi"))
		Expect(notes).To(And(ContainSubstring("are left out: serial"), ContainSubstring("node-1, node-3, node-5: cordons"), ContainSubstring("least memory")))
	})

	It("drops the labels that differ rather than pass the limit on groups", func() {
		fleet, notes := described(cluster("303", func(i int, node *corev1.Node, _ *numa.Report) {
			node.Labels["rack"] = resource.NewQuantity(int64(i/3), "").String()
		}))
		Expect(fleet).To(ConsistOf(And(HaveField("Name", "node"), HaveField("Count", 303))))
		Expect(notes).To(ContainSubstring("are left out: rack"))
	})

	DescribeTable("says what it cannot express", func(note string, change func(*numa.Report), want OmegaMatcher) {
		fleet, notes := described(cluster("2", func(i int, _ *corev1.Node, report *numa.Report) {
			if i == 0 {
				change(report)
			}
		}))
		Expect(notes).To(ContainSubstring("node-0: " + note))
		Expect(fleet[0]).To(want)
	},
		func(note string, _ func(*numa.Report), _ OmegaMatcher) string { return note },
		Entry(nil, "the zones' IDs have gaps", func(r *numa.Report) { r.Zones[1].ID, r.Devices[0].Groups[1].Zones = 8, numa.MaskOf(8) }, HaveField("Count", 2)),
		Entry(nil, "the CPUs' IDs follow no cpuNumbering", func(r *numa.Report) {
			r.Zones[0].Cores[0].Cores, r.Zones[1].Cores[0].Cores = r.Zones[1].Cores[0].Cores, r.Zones[0].Cores[0].Cores
		}, HaveField("Kubelet.ReservedSystemCPUs", "2,6")),
		Entry(nil, "a device of example.com/gpu is attached to several zones", func(r *numa.Report) { r.Devices[0].Groups[1].Zones = numa.MaskOf(0, 1) },
			HaveField("DevicesPerZone", machine.Counts{"example.com/gpu": machine.ByZone(2, 0)})),
		Entry(nil, "unhealthy devices of example.com/gpu count as healthy", func(r *numa.Report) {
			r.Devices[0].Groups[1].Healthy, r.Devices[0].Groups[1].Unhealthy = 0, 1
		}, HaveField("Count", 2)),
		Entry(nil, "example.com/licence is left out", func(r *numa.Report) { r.Unmanaged = append(r.Unmanaged, "example.com/licence") }, HaveField("Count", 2)),
		Entry(nil, "left out, as its exporter cannot read", func(r *numa.Report) { r.Config.TopologyPolicy = numa.PolicyUnknown }, HaveField("Count", 1)),
	)

	It("writes nothing if it can describe no node", func() {
		s := cluster("1", func(int, *corev1.Node, *numa.Report) {})
		Expect(on(s, "fleet", "-l", "absent")).To(failsWith("there is no node to describe"))
		s.Topologies = nil
		Expect(on(s, "fleet")).To(failsWith("node-0: left out, as the exporter has not reported yet"))
	})
})
