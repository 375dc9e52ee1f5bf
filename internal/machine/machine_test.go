package machine_test

import (
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"pgregory.net/rapid"

	"github.com/nearside-operator/nearside/internal/machine"
	"github.com/nearside-operator/nearside/internal/numa"
)

func TestMachine(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Machine")
}

var _ = Describe("a described machine", func() {
	It("numbers first threads before second ones, and keeps a socket's zones close", func() {
		shape := machine.Shape{Zones: 4, Sockets: 2, CoresPerZone: 3, ThreadsPerCore: 2, CoresPerL3: 2}
		Expect(shape.Cores(2)).To(Equal([]machine.Core{
			{CPUs: []int{6, 18}, Socket: 1, L3: 4}, {CPUs: []int{7, 19}, Socket: 1, L3: 4}, {CPUs: []int{8, 20}, Socket: 1, L3: 5},
		}))
		Expect(shape.Distances(2)).To(Equal([]int{21, 21, 10, 12}))
	})

	It("has each CPU once in an idle report that can be published", func() {
		rapid.Check(GinkgoT(), func(t *rapid.T) {
			g := NewWithT(t)
			count := func(name string, least int) int { return rapid.IntRange(least, 6).Draw(t, name) }
			shape := machine.Shape{Zones: count("zones", 1), CoresPerZone: count("cores", 1), ThreadsPerCore: count("threads", 1), CoresPerL3: count("l3", 0)}
			report, err := machine.Node{Shape: shape}.IdleReport("n")
			g.Expect(err).NotTo(HaveOccurred())
			g.Expect(numa.Encode(report)).Error().NotTo(HaveOccurred())
			var all numa.CPUSet
			for _, zone := range report.Zones {
				g.Expect(zone.CPUs().Len()).To(Equal(shape.CoresPerZone * shape.ThreadsPerCore))
				all = all.Union(zone.CPUs())
			}
			g.Expect(all.Len()).To(Equal(shape.Zones * shape.CoresPerZone * shape.ThreadsPerCore))
		})
	})
})
