package fleet_test

import (
	"strings"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	. "github.com/nearside-operator/nearside/internal/testcluster/helpers"
	"github.com/nearside-operator/nearside/lab/internal/fleet"
	"github.com/nearside-operator/nearside/lab/internal/managers"
)

func TestFleet(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "A lab's fleet")
}

// group is a valid group, with the given fields laid over it.
func group(fields string) string {
	return "- {<<: {name: cnf, zones: 2, coresPerZone: 4, memoryPerZone: 8Gi}, " + fields + "}\n"
}

var _ = Describe("a lab's fleet", func() {
	const uneven = "devicesPerZone: {example.com/nic: [0, 2]}, devicesWithoutZone: {example.com/nic: 1}"

	It("names devices after their zones", func() {
		Expect(fleet.Devices(&Must(fleet.Parse(group(uneven)))[0])["example.com/nic"]).To(Equal([]managers.Device{
			{ID: "nic-none-0"}, {ID: "nic-1-0", Zones: []int{1}}, {ID: "nic-1-1", Zones: []int{1}},
		}))
	})

	It("is shown with a line for each kind of zone", func() {
		var table strings.Builder
		Expect(fleet.Describe(&table, Must(fleet.Parse(group(uneven)+group("name: even"))))).To(Succeed())
		Expect(strings.Join(strings.Fields(table.String()), " ")).To(HaveSuffix("cnf 1 worker 2 zone 0: 4 CPUs, 8Gi none container " +
			"zone 1: 4 CPUs, 8Gi, 2 example.com/nic no zone: 1 example.com/nic even 1 worker 2 4 CPUs, 8Gi none container"))
	})

	It("is built in for a lab that is given none", func() {
		Expect(fleet.Default()).To(HaveLen(2))
	})

	DescribeTable("is refused for what only a lab minds",
		func(text, want string) { Expect(fleet.Parse(text)).Error().To(MatchError(ContainSubstring(want))) },
		func(_, want string) string { return want },
		Entry(nil, group("pool: master"), "pool: the lab's own nodes have this role"),
		Entry(nil, group("count: 300")+group("name: more, count: 300"), `group 2 ("more"): count: brings the fleet to 600 nodes, and a lab runs at most 500`),
		Entry(nil, group(`zones: 17, kubelet: {topologyManagerPolicyOptions: {max-allowable-numa-nodes: "17"}}`), "zones: a lab runs at most 16"),
		Entry(nil, group("kubeletVersion: v1.33.4"), "kubeletVersion: lab nodes run the managers of"),
		Entry(nil, group("kubelet: {featureGates: {Unheard: true}}"), "kubelet: featureGates: unrecognized feature gate: Unheard"),
		Entry(nil, group("kubelet: {imageGCHighThresholdPercent: 101}"), "kubelet: imageGCHighThresholdPercent"),
	)
})
