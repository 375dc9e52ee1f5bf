package numa_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	"github.com/nearside-operator/nearside/internal/numa"
)

// kinds adds device plugins with one device in each zone.
func (h host) kinds(n int) host {
	for kind := range n {
		pool := numa.DevicePool{Resource: corev1.ResourceName(fmt.Sprint("example.com/kind", kind))}
		for _, zone := range h.Zones {
			pool.Groups = append(pool.Groups, in(zone.ID, 1))
		}
		h.Devices = append(h.Devices, pool)
	}
	return h
}

func oneOfEach(kinds int) (limits string) {
	for kind := range kinds {
		limits += fmt.Sprint(" example.com/kind", kind, "=1")
	}
	return limits
}

func fourZones(kinds int) host { return zones(4).policy(restricted).pinMemory().kinds(kinds) }

// superchip has CPUs on two of its 34 zones.
func superchip(gpus ...numa.DeviceGroup) host {
	h := zones(34).policy(bestEffort)
	for id := 2; id < 34; id++ {
		h.Zones[id].Cores = nil
	}
	return h.gpus(gpus...)
}

var _ = DescribeTable("a pod that the kubelet cannot get through waits, with a remedy",
	func(h host, p *numa.Pod, cause numa.Cause, text string) {
		verdict := h.node().Judge(p)
		Expect(verdict.String()).To(MatchRegexp(text))
		Expect(verdict.Cause).To(Equal(cause))
		Expect(verdict.Reason).To(BeEmpty())
		Expect(h.node().Check(p)).To(Equal(verdict.Fit))
	},
	Entry("a page size that the node lacks", zones(2).pinMemory(), pod("app 2 hugepages-2Mi=0"), numa.CauseCrash,
		"^app names hugepages-2Mi, which the node lacks; even a request of 0 would crash its kubelet, so remove it from the pod$"),
	Entry("the same on the oldest kubelet", zones(2).pinMemory().version("v1.31.14"), pod("app 2 hugepages-2Mi=0"), numa.CauseCrash, "remove it"),
	Entry("many kinds of device", fourZones(5), pod("app 2"+oneOfEach(5)), numa.CauseStall,
		`^to align 7 resources of app over 4 zones, the kubelet would be busy for about \w+; ask for fewer .* single-numa-node or Kubernetes 1.38$`),
	Entry("many containers, each of which alone would pass", fourZones(4), pod(slices.Repeat([]string{"app 1" + strings.ReplaceAll(oneOfEach(4), "=1", "=0")}, 20)...),
		numa.CauseStall, "to align 6 resources of app"),
	Entry("a device on 34 zones until 1.35", superchip(in(0, 2), in(1, 2)).version("v1.35.2"), pod("app 2 example.com/gpu=1"), numa.CauseStall,
		`^to align the example.com/gpu of app, the kubelet would try every set of 34 zones, and be busy for about \w+; upgrade the kubelet to 1.36`),
	Entry("a device that touches 34 zones", superchip(numa.DeviceGroup{Zones: 1<<34 - 1, Healthy: 4}).version("v1.38.0"),
		pod("app 2 example.com/gpu=1"), numa.CauseStall, "topologyManagerPolicy to none"),
	Entry("memory on 34 zones", superchip().pinMemory(), pod("app 2"), numa.CauseStall, "memoryManagerPolicy to None"),
	Entry("64 zones", zones(64).policy(restricted).kinds(30), pod("app 2"+oneOfEach(30)), numa.CauseStall, "every set of 64 zones"),
)

var _ = Describe("the bound on the kubelet's work", func() {
	DescribeTable("lets a pod in, and Check allocates nothing for it",
		func(h host, p *numa.Pod) {
			node := h.node()
			Expect(node.Judge(p).Cause).To(Equal(numa.Fits))
			Expect(testing.AllocsPerRun(20, func() { node.Check(p) })).To(BeZero())
		},
		Entry("that takes a few seconds", fourZones(4), pod("app 2"+oneOfEach(4))),
		Entry("with CPUs, memory and a GPU on 8 zones", zones(8).policy(restricted).pinMemory().kinds(1), pod("app 2"+oneOfEach(1))),
		Entry("that 1.38 aligns at once", fourZones(8).version("v1.38.0"), pod("app 2"+oneOfEach(8))),
		Entry("with a device on 2 of 34 zones from 1.36", superchip(in(0, 2), in(1, 2)).version("v1.36.0"), pod("app 2 example.com/gpu=1")),
		Entry("with only CPUs on 34 zones", superchip(in(0, 2)).version("v1.35.2"), pod("app 2")),
		Entry("that is spread over one zone", zones(8).option("distribute-cpus-across-numa"), pod("app 2")),
	)

	It("counts only the hints that the free resources give", func() {
		p := pod("app 2" + oneOfEach(4))
		idle, busy := fourZones(4).node(), fourZones(4).free(2, 0, 0, 0).node()
		Expect(idle.Judge(p).Work).To(BeNumerically("~", busy.Judge(p).Work*15/8, 10*time.Millisecond))
	})

	It("does not apply to a pod that is already bound", func() {
		node := fourZones(5).node().Admit("slow", pod("app 2"+oneOfEach(5)))
		Expect(node.Free(corev1.ResourceCPU, 0)).To(BeEquivalentTo(12))
	})
})

var _ = It("does not take a size that another exporter leaves out for one that the node lacks", func() {
	nrt := published(zones(2).pinMemory())
	*attribute(nrt, numa.AttributeFormat) = ""
	report, err := numa.Decode(nrt)
	Expect(err).NotTo(HaveOccurred())
	node, err := numa.NewNode(report)
	Expect(err).NotTo(HaveOccurred())
	Expect(node.Check(pod("app 2 hugepages-2Mi=0")).Cause).To(Equal(numa.Fits))
	Expect(node.Judge(pod("app 2 hugepages-2Mi=4Mi")).String()).To(HavePrefix("app needs 4Mi of hugepages-2Mi; free: 0"))
})
