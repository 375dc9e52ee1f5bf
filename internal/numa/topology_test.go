package numa_test

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/nearside-operator/nearside/internal/numa"
)

// standardTopology is another exporter's report, with an amount in JSON as its free CPUs.
func standardTopology(node, available string) string {
	return fmt.Sprintf(`{"metadata": {"name": %q, "resourceVersion": "7"}, "zones": [{"name": "node-0", "type": "Node",
		"resources": [{"name": "cpu", "capacity": "8", "allocatable": "8", "available": %s}]}]}`, node, available)
}

var _ = Describe("a Topology", func() {
	DescribeTable("with a bad amount keeps its metadata, and leaves the rest of its list readable",
		func(available, want string) {
			var list numa.TopologyList
			Expect(json.Unmarshal([]byte(`{"items": [`+standardTopology("bad", available)+","+standardTopology("good", `"4"`)+"]}"), &list)).To(Succeed())
			bad := list.DeepCopyObject().(*numa.TopologyList).Items[0]
			Expect(bad.ResourceVersion).To(Equal("7"))
			Expect(bad.Report()).Error().To(MatchError(And(HavePrefix(`report of node "bad": zones[0].resources[0].available: `), ContainSubstring(want))))
			Expect(list.Items[1].Report()).To(HaveField("Zones", HaveLen(1)))
		},
		Entry(nil, `"1e1.5"`, `found "1e1.5"`),
		Entry(nil, `"1e-999999999"`, "exponent"),
		Entry(nil, `1e-999999999`, "exponent"),
		Entry(nil, `"1e2147483648"`, "exponent"),
		Entry("of a million digits", strings.Repeat("9", 1_000_000), "at most 64 characters"),
	)

	It("survives a field of the wrong type", func() {
		var topology numa.Topology
		Expect(json.Unmarshal([]byte(`{"metadata": {"name": "odd"}, "zones": [{"costs": [{"value": 1e30}]}]}`), &topology)).To(Succeed())
		Expect(topology).To(And(HaveField("Name", "odd"), HaveField("Malformed", ContainSubstring("1e30"))))
	})

	It("reads and writes what the standard type does", func() {
		data, err := json.Marshal(published(busy()))
		Expect(err).NotTo(HaveOccurred())
		var topology numa.Topology
		Expect(json.Unmarshal(data, &topology)).To(Succeed())
		Expect(topology.Report()).To(Equal(busy().Report))
		Expect(json.Marshal(&topology)).To(MatchJSON(data))
	})
})

// FuzzTopology requires that an object with readable metadata is decoded, and that the model takes any report that comes of it.
func FuzzTopology(f *testing.F) {
	stored, err := os.ReadFile("testdata/format-1.yaml")
	NewWithT(f).Expect(err).NotTo(HaveOccurred())
	ours, err := yaml.YAMLToJSON(stored)
	NewWithT(f).Expect(err).NotTo(HaveOccurred())
	f.Add(ours)
	for _, available := range []string{`"4"`, `"-1"`, `"1e999"`, `"1e1.5"`, `1e-999999999`, `{}`} {
		f.Add([]byte(standardTopology("n", available)))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		g := NewWithT(t)
		var topology numa.Topology
		if err := json.Unmarshal(data, &topology); err != nil {
			g.Expect(json.Unmarshal(data, &metav1.PartialObjectMetadata{})).NotTo(Succeed(), "only bad metadata may fail a list: %v", err)
			return
		}
		if report, err := topology.Report(); err == nil {
			g.Expect(numa.NewNode(report)).NotTo(BeNil())
		}
	})
}
