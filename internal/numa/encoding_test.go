package numa_test

import (
	"os"
	"slices"
	"strings"

	"github.com/k8stopologyawareschedwg/noderesourcetopology-api/pkg/apis/topology/v1alpha2"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"pgregory.net/rapid"
	"sigs.k8s.io/yaml"

	"github.com/nearside-operator/nearside/internal/numa"
)

// busy uses every part of the format.
func busy() host {
	return zones(2).pinMemory().option(numa.OptionFullCores).version("v1.37.2").gpus(in(0, 2), numa.DeviceGroup{Zones: 2, Healthy: 1, Unhealthy: 1}).
		with(func(r *numa.Report) {
			r.Origin = numa.Origin{Exporter: "v0.1.0", Epoch: "1", Sequence: 7}
			r.Fingerprint, r.FingerprintMethod = "pfp0v0010123456789abcdef", "all"
			r.Unmanaged = []corev1.ResourceName{"example.com/licence"}
			r.Zones[0].Distances, r.Zones[1].Distances = []int{10, 21}, []int{21, 10}
			r.Zones[0].Cells, r.Zones[0].Assignments, r.Zones[0].Memory[0].Free = 1, 2, 29*gi
			r.Pods = []numa.Holding{{
				UID: "0b6f",
				Containers: []numa.ContainerHolding{
					{Name: "init", Transient: true, CPUs: numa.CPUSetOf(2, 3, 4, 5), Memory: []numa.Share{{Resource: "memory", Zones: 1, Amount: gi}}},
					{
						Name: "app", CPUs: numa.CPUSetOf(2, 3),
						Memory: []numa.Share{{Resource: "memory", Zones: 1, Amount: 2 * gi}}, Devices: []numa.Share{{Resource: gpu, Zones: 1, Amount: 1}},
					},
				},
			}, {UID: "51c2", Leftovers: []numa.Leftover{{Resource: "cpu", Zones: 2, Amount: 2}}}, {UID: "9e01", Ended: true}}
		})
}

func published(h host) *v1alpha2.NodeResourceTopology {
	nrt, err := numa.Encode(h.Report)
	Expect(err).NotTo(HaveOccurred())
	return nrt
}

func attribute(nrt *v1alpha2.NodeResourceTopology, name string) *string {
	return &nrt.Attributes[slices.IndexFunc(nrt.Attributes, func(a v1alpha2.AttributeInfo) bool { return a.Name == name })].Value
}

var _ = Describe("the NodeResourceTopology", func() {
	It("still reads format 1 as it was first published", func() {
		data, err := os.ReadFile("testdata/format-1.yaml")
		Expect(err).NotTo(HaveOccurred())
		var nrt v1alpha2.NodeResourceTopology
		Expect(yaml.UnmarshalStrict(data, &nrt)).To(Succeed())
		Expect(numa.Decode(&nrt)).To(Equal(busy().Report))
	})

	It("carries a report whole", func() {
		Expect(numa.Decode(published(busy()))).To(Equal(busy().Report))
	})

	It("does not depend on the order of the report's lists", func() {
		shuffled := busy()
		slices.Reverse(shuffled.Pods)
		slices.Reverse(shuffled.Devices[0].Groups)
		Expect(published(shuffled)).To(Equal(published(busy())))
	})

	It("gives other consumers the standard figures", func() {
		Expect(yaml.Marshal(published(busy()).Zones[0])).To(MatchYAML(`
name: node-0
type: Node
costs: [{name: node-0, value: 10}, {name: node-1, value: 21}]
resources:
- {name: cpu, capacity: "16", allocatable: "14", available: "10"}
- {name: example.com/gpu, capacity: "2", allocatable: "2", available: "1"}
- {name: memory, capacity: "35433480192", allocatable: "34359738368", available: "31138512896"}`))
	})

	It("passes over fields that a later release adds", func() {
		nrt := published(busy())
		origin := attribute(nrt, numa.AttributeOrigin)
		*origin = `{"mood":"fine",` + (*origin)[1:]
		Expect(numa.Decode(nrt)).To(Equal(busy().Report))
	})

	DescribeTable("is judged by its standard fields, and says so",
		func(format, why string) {
			nrt := published(zones(2).free(6, 6))
			*attribute(nrt, numa.AttributeFormat) = format
			report, err := numa.Decode(nrt)
			Expect(err).NotTo(HaveOccurred())
			node, err := numa.NewNode(report)
			Expect(err).NotTo(HaveOccurred())
			Expect(node.Judge(pod("app 8")).String()).To(And(HavePrefix("app needs 8 CPUs in one zone; free: 6, 6"), ContainSubstring(why)))
			Expect(node.Admit("a", pod("app 6")).Check(pod("app 6")).Zones).To(Equal(numa.MaskOf(1)))
		},
		Entry("if another exporter wrote it", "", "another exporter"),
		Entry("if its format is newer", "2", "upgrade Nearside"),
	)

	DescribeTable("is refused",
		func(name, value, want string) {
			nrt := published(busy())
			*attribute(nrt, name) = value
			_, err := numa.Decode(nrt)
			Expect(err).To(MatchError(And(HavePrefix(`report of node "worker": `), ContainSubstring(want))))
		},
		Entry("with broken JSON", numa.AttributeZones, `[{`, "attribute nearside.dev/zones"),
		Entry("with no zones", numa.AttributeZones, `[]`, "no zones"),
		Entry("with a zone id past the limit", numa.AttributeZones, `[{"id":64}]`, "at most 63"),
		Entry("with an endless range", numa.AttributeReserved, `"0-99999999999"`, "from 0 to 8191"),
		Entry("with a huge exponent", numa.AttributePods, `["a;app memory@0=1e999999999"]`, "RESOURCE@ZONES=AMOUNT"),
		Entry("with memory in a zone that is not there", numa.AttributePods, `["a;app memory@5=1"]`, "cannot hold"),
		Entry("past the size limit", numa.AttributePods, strings.Repeat(" ", numa.MaxReportBytes), "the limit is"),
	)

	It("never panics the model, however it is damaged", func() {
		original := published(busy().policy(numa.PolicyBestEffort))
		rapid.Check(GinkgoT(), func(t *rapid.T) {
			for range 30 {
				nrt := original.DeepCopy()
				value := &nrt.Attributes[rapid.IntRange(0, len(nrt.Attributes)-1).Draw(t, "attribute")].Value
				at := rapid.IntRange(0, len(*value)-1).Draw(t, "at")
				*value = (*value)[:at] + rapid.SampledFrom([]string{"", "0", "1", "7", "63", "-1", "x"}).Draw(t, "with") + (*value)[at+1:]
				if report, err := numa.Decode(nrt); err == nil {
					node, err := numa.NewNode(report)
					NewWithT(t).Expect(err).NotTo(HaveOccurred())
					p := drawPod(t)
					NewWithT(t).Expect(node.Admit("new", p).Release("0b6f").Judge(p).String()).NotTo(BeEmpty())
				}
			}
		})
	})
})

var _ = It("reads back any CPU set that it writes", func() {
	rapid.Check(GinkgoT(), func(t *rapid.T) {
		ids := rapid.SliceOfDistinct(rapid.IntRange(0, 200), rapid.ID).Draw(t, "ids")
		for id := rapid.IntRange(0, 200).Draw(t, "from"); id < 140; id++ {
			if !slices.Contains(ids, id) {
				ids = append(ids, id)
			}
		}
		parsed, err := numa.ParseCPUSet(numa.CPUSetOf(ids...).String())
		NewWithT(t).Expect(parsed.IDs(), err).To(Equal(slices.Sorted(slices.Values(ids))))
	})
})
