package numa_test

import (
	"math/rand/v2"
	"slices"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	"github.com/nearside-operator/nearside/internal/numa"
)

func withoutCPUs(zone int) func(*numa.Report) {
	return func(r *numa.Report) {
		r.Reserved = r.Reserved.Without(r.Zones[zone].CPUs())
		r.Zones[zone].Cores = nil
	}
}

func holdingGPUs(zone int, count int64) func(*numa.Report) {
	return func(r *numa.Report) {
		devices := []numa.Share{{Resource: gpu, Zones: numa.MaskOf(zone), Amount: count}}
		r.Pods[zone].Containers[0].Devices = devices
	}
}

var _ = DescribeTable("what is stranded in each zone of 14 CPUs",
	func(h host, resource corev1.ResourceName, want ...int) {
		var stranded []int
		for _, stock := range h.node().Stocks(resource) {
			stranded = append(stranded, int(stock.Stranded))
		}
		Expect(stranded).To(Equal(want))
	},
	Entry("nothing on an idle node", zones(4), corev1.ResourceCPU, 0, 0, 0, 0),
	Entry("no memory on an idle node", zones(2).pinMemory(), corev1.ResourceMemory, 0, 0),
	Entry("nothing while the pods are in one zone", zones(3).free(3), corev1.ResourceCPU, 0, 0, 0),
	Entry("all outside the roomiest zone, where that could hold it", zones(3).free(4, 6, 2), corev1.ResourceCPU, 4, 0, 2),
	Entry("only what the roomiest zone lacks", zones(2).free(12, 12), corev1.ResourceCPU, 0, 2),
	Entry("what two zones lack, where two could be empty", zones(4).free(7, 7, 7, 7), corev1.ResourceCPU, 0, 0, 7, 7),
	Entry("nothing where no pod is confined to a zone", zones(2).policy(numa.PolicyNone).free(6, 6), corev1.ResourceCPU, 0, 0),
	Entry("devices whose zone's CPUs are taken", zones(2).free(0, 6).gpus(in(0, 2), in(1, 1)), gpu, 2, 0),
	Entry("devices that are scattered", zones(2).free(8, 8).gpus(in(0, 2), in(1, 2)).with(holdingGPUs(0, 1)).with(holdingGPUs(1, 1)), gpu, 0, 1),
	Entry("no idle device of a zone without CPUs", zones(2).with(withoutCPUs(1)).gpus(in(0, 2), in(1, 2)), gpu, 0, 0),
)

var _ = It("counts a device of several zones once, beside its CPUs", func() {
	node := zones(4).with(withoutCPUs(0)).gpus(numa.DeviceGroup{Zones: numa.MaskOf(0, 2, 3), Healthy: 2}, in(1, 1)).node()
	Expect(node.Stocks(gpu)).To(Equal([]numa.Stock{
		{Zone: 1, Attached: numa.MaskOf(1), Allocatable: 1, Free: 1},
		{Zone: 2, Attached: numa.MaskOf(0, 2, 3), Allocatable: 2, Free: 2},
	}))
})

var _ = It("strands as many CPUs as must move, one by one, until at most one zone is partly used", func() {
	const perZone = 14
	random := rand.New(rand.NewPCG(1, 1))
	for range 300 {
		free := make([]int, 1+random.IntN(5))
		for i := range free {
			free[i] = random.IntN(perZone + 1)
		}
		node := zones(len(free)).free(free...).node()
		slices.Sort(free)
		moves := 0
		for from, to := 0, len(free)-1; from < to; {
			switch {
			case free[from] == 0:
				from++
			case free[to] == perZone:
				to--
			default:
				free[from], free[to], moves = free[from]-1, free[to]+1, moves+1
			}
		}
		Expect(node.Stranded(corev1.ResourceCPU)).To(BeEquivalentTo(moves))
	}
})
