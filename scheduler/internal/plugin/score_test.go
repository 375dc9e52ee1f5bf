package plugin

import (
	"fmt"
	"math/rand/v2"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/nearside-operator/nearside/internal/ledger/ledgertest"
	"github.com/nearside-operator/nearside/internal/numa"
)

var cpuAndGPU = []resourceWeight{{corev1.ResourceCPU, 1}, {ledgertest.GPU, 1}}

// usedNode has two zones of 8 CPUs and 4 GPUs, of which the given amounts are taken.
func usedNode(policy numa.Policy, used ...zone) *numa.Node {
	report := ledgertest.Machine("node", zone{CPUs: 8, GPUs: 4}, zone{CPUs: 8, GPUs: 4})
	report.Config.TopologyPolicy = policy
	for in, holds := range used {
		ledgertest.Hold(report, types.UID(fmt.Sprint(in)), in, holds)
	}
	node, err := numa.NewNode(report)
	Expect(err).NotTo(HaveOccurred())
	return node
}

func rating(strategy string, node *numa.Node, pod *numa.Pod) float64 {
	value, _ := scorer{strategies[strategy], cpuAndGPU}.rate(node, node.Resources(), pod)
	return value
}

var _ = Describe("Scoring", func() {
	DescribeTable("prefers",
		func(strategy string, asks zone, better, worse []zone) {
			pod := numa.NewPod(ledgertest.Pod("p", asks))
			Expect(rating(strategy, usedNode(numa.PolicySingleNUMANode, better...), pod)).
				To(BeNumerically(">", rating(strategy, usedNode(numa.PolicySingleNUMANode, worse...), pod)))
		},
		Entry("the emptier node", "LeastAllocated", zone{CPUs: 2}, nil, []zone{{CPUs: 4}}),
		Entry("the fuller node", "MostAllocated", zone{CPUs: 2}, []zone{{CPUs: 4}}, nil),
		Entry("a second zone to a new node", "MostAllocated", zone{CPUs: 2}, []zone{{CPUs: 8}}, nil),
		Entry("even shares", "BalancedAllocation", zone{CPUs: 2}, []zone{{CPUs: 2, GPUs: 2}}, []zone{{CPUs: 4}}),
		Entry("a broken zone to a whole one on a fuller node", "LeastStranded", zone{CPUs: 2, GPUs: 1},
			[]zone{{CPUs: 2, GPUs: 1}}, []zone{{CPUs: 8, GPUs: 4}}),
		Entry("a zone whose last devices keep CPUs to go with them", "LeastStranded", zone{CPUs: 2, GPUs: 1},
			[]zone{{CPUs: 4, GPUs: 2}}, []zone{{CPUs: 6, GPUs: 1}}),
		Entry("the CPUs of a zone with no devices left", "LeastStranded", zone{CPUs: 4},
			[]zone{{CPUs: 2, GPUs: 4}}, []zone{{CPUs: 4, GPUs: 1}}),
	)

	It("prefers one zone to two under LeastNUMANodes", func() {
		pod := numa.NewPod(ledgertest.Pod("p", zone{CPUs: 3}, zone{CPUs: 3}))
		Expect(rating("LeastNUMANodes", usedNode(numa.PolicySingleNUMANode), pod)).
			To(BeNumerically(">", rating("LeastNUMANodes", usedNode(numa.PolicySingleNUMANode, zone{CPUs: 4}), pod)))
	})

	It("prefers, under best-effort, a node that really aligns the pod, whatever the strategy", func() {
		pod := numa.NewPod(ledgertest.Pod("p", zone{CPUs: 6}))
		split := usedNode(numa.PolicyBestEffort, zone{CPUs: 3}, zone{CPUs: 3})
		for strategy := range strategies {
			for _, aligned := range []*numa.Node{usedNode(numa.PolicyBestEffort), usedNode(numa.PolicyBestEffort, zone{CPUs: 8}, zone{CPUs: 2})} {
				Expect(rating(strategy, aligned, pod)).To(BeNumerically(">", rating(strategy, split, pod)), strategy)
			}
		}
	})

	It("runs more whole-zone jobs under LeastStranded than under any other strategy, among jobs with and without GPUs", func() {
		ran := map[string]int{}
		for strategy := range strategies {
			for seed := range uint64(10) {
				ran[strategy] += largeJobsRun(strategy, rand.New(rand.NewPCG(seed, 0)))
			}
		}
		GinkgoWriter.Println(ran)
		for strategy, count := range ran {
			if strategy != "LeastStranded" {
				Expect(ran["LeastStranded"]).To(BeNumerically(">", count), strategy)
			}
		}
	})
})

// largeJobsRun plays arrivals and departures on eight nodes. A job that fits nowhere is dropped.
func largeJobsRun(strategy string, random *rand.Rand) (ran int) {
	nodes := make([]*numa.Node, 8)
	for i := range nodes {
		nodes[i] = usedNode(numa.PolicySingleNUMANode)
	}
	ends := map[int][]types.UID{}
	for step := range 400 {
		for i := range nodes {
			nodes[i] = nodes[i].Release(ends[step]...)
		}
		gpus := []int{0, 0, 1, 1, 1, 2, 3, 4, 4}[random.IntN(9)]
		pod, end := numa.NewPod(ledgertest.Pod("p", zone{CPUs: max(gpus, 1) + random.IntN(4), GPUs: gpus})), step+1+random.IntN(56)
		best, top := -1, 0.0
		for i, node := range nodes {
			if score := rating(strategy, node, pod); score > top {
				best, top = i, score
			}
		}
		if best >= 0 {
			uid := types.UID(fmt.Sprint(step))
			nodes[best], ends[end] = nodes[best].Admit(uid, pod), append(ends[end], uid)
			ran += gpus / 4
		}
	}
	return ran
}
