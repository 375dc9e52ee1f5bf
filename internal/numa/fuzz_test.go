package numa_test

import (
	"testing"

	"github.com/k8stopologyawareschedwg/noderesourcetopology-api/pkg/apis/topology/v1alpha2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/nearside-operator/nearside/internal/numa"
)

// FuzzDecode changes the attributes of a report of format 1.
func FuzzDecode(f *testing.F) {
	names := []string{numa.AttributeOrigin, numa.AttributeKubelet, numa.AttributeZones, numa.AttributeReserved, numa.AttributeDevices, numa.AttributePods}
	for _, h := range []host{
		busy(),
		busy().policy(bestEffort).podScope().strategy("most-allocated", "cpu=2,example.com/gpu=1"),
		busy().policy(restricted).option("distribute-cpus-across-numa").with(func(r *numa.Report) {
			r.Rebuilt, r.Config.TopologyOptions = true, map[string]string{"prefer-closest-numa-nodes": "true"}
		}),
		busy().policy(numa.PolicyNone).option("prefer-align-cpus-by-uncorecache"),
	} {
		nrt, err := numa.Encode(h.Report)
		NewWithT(f).Expect(err).NotTo(HaveOccurred())
		seed := func(i int) string { return *attribute(nrt, names[i]) }
		f.Add(seed(0), seed(1), seed(2), seed(3), seed(4), seed(5))
	}
	f.Fuzz(func(t *testing.T, origin, kubelet, zones, reserved, devices, pods string) {
		nrt := &v1alpha2.NodeResourceTopology{Attributes: v1alpha2.AttributeList{{Name: numa.AttributeFormat, Value: "1"}}}
		for i, value := range []string{origin, kubelet, zones, reserved, devices, pods} {
			nrt.Attributes = append(nrt.Attributes, v1alpha2.AttributeInfo{Name: names[i], Value: value})
		}
		exercise(NewWithT(t), nrt)
	})
}

// FuzzDecodeStandard changes one zone of another exporter's report.
func FuzzDecodeStandard(f *testing.F) {
	f.Add("single-numa-node", "node-1", "cpu", int64(8), int64(7), int64(4))
	f.Add("restricted", "node-1", "memory", 8*gi, 7*gi, 4*gi)
	f.Add("best-effort", "node-63", "example.com/gpu", int64(4), int64(3), int64(-1))
	f.Fuzz(func(t *testing.T, policy, zone, name string, capacity, allocatable, available int64) {
		info := func(name string, capacity, allocatable, available int64) v1alpha2.ResourceInfo {
			amount := func(n int64) resource.Quantity { return *resource.NewQuantity(n, resource.DecimalSI) }
			return v1alpha2.ResourceInfo{Name: name, Capacity: amount(capacity), Allocatable: amount(allocatable), Available: amount(available)}
		}
		exercise(NewWithT(t), &v1alpha2.NodeResourceTopology{
			Attributes: v1alpha2.AttributeList{{Name: numa.AttributePolicy, Value: policy}},
			Zones: v1alpha2.ZoneList{
				{Name: "node-0", Type: "Node", Resources: v1alpha2.ResourceInfoList{info("cpu", 8, 7, 3)}},
				{Name: zone, Type: "Node", Resources: v1alpha2.ResourceInfoList{info(name, capacity, allocatable, available)}},
			},
		})
	})
}

// exercise demands that a report which decodes can be put to every use.
func exercise(g Gomega, nrt *v1alpha2.NodeResourceTopology) {
	report, err := numa.Decode(nrt)
	if err != nil {
		return
	}
	node, err := numa.NewNode(report)
	g.Expect(err).NotTo(HaveOccurred())
	for _, p := range []*numa.Pod{pod("app 2 example.com/gpu=1"), pod("init 4", "app 18 memory=40Gi")} {
		g.Expect(node.Judge(p).String()).NotTo(BeEmpty())
		after := node.Admit("new", p).Started().Release("0b6f")
		after.Check(p)
		for _, name := range after.Resources() {
			g.Expect(after.Stranded(name)).To(BeNumerically(">=", 0))
		}
	}
}
