package placement_test

import (
	"fmt"
	"math/rand/v2"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/types"

	"github.com/nearside-operator/nearside/internal/ledger"
	"github.com/nearside-operator/nearside/internal/numa"
	"github.com/nearside-operator/nearside/internal/placement"
)

func keysOf(nodes ...*placement.Node) map[string]bool {
	keys := map[string]bool{}
	for _, n := range nodes {
		for state := range n.View.State.Outcomes() {
			key, known := state.Key()
			Expect(known).To(BeTrue())
			keys[key] = true
		}
	}
	return keys
}

var _ = It("branches into the states that an admission can leave, and keys only those alike that treat pods alike", func() {
	s := machines([]zone{{CPUs: 8, GPUs: 2}, {CPUs: 8, GPUs: 2}})
	report := s.Reports["n0"].Source
	report.Config.MemoryPolicy = numa.MemoryPolicyStatic
	for i := range report.Zones {
		report.Zones[i].Memory = []numa.ZoneMemory{{Type: corev1.ResourceMemory, Capacity: 1 << 30, Allocatable: 1 << 30, Free: 1 << 30}}
	}
	s.Reports["n0"] = ledger.NewReport(report)
	c, starting := placement.New(s.Input), pinned("starting", 1)
	starting.Spec.InitContainers = pinned("", 1).Spec.Containers
	starting.Spec.InitContainers[0].Name, starting.Spec.InitContainers[0].Resources.Limits["memory"] = "init", resource.MustParse("400Mi")
	queries := []*placement.Query{c.NewQuery(starting), c.NewQuery(pinned("small", 2)), c.NewQuery(pinned("pair", 3, 1))}

	answers, met, branched := map[string]string{}, 0, 0
	for seed := range uint64(200) {
		random, n := rand.New(rand.NewPCG(seed, 2)), c.Nodes[0]
		for step := range 5 {
			q := queries[random.IntN(len(queries))]
			if !q.CheckRoom(n).Fits() {
				continue
			}
			branches, complete := n.Branches(q, types.UID(fmt.Sprint(step)))
			Expect(complete).To(BeTrue())
			Expect(keysOf(branches...)).To(Equal(keysOf(n.With(q))), "seed %d", seed)
			n, branched = branches[random.IntN(len(branches))], branched+len(branches)-1

			key, _ := n.Key()
			answer := ""
			for _, next := range queries {
				answer += next.TryRoom(n).Message() + ";"
			}
			if earlier, seen := answers[key]; seen {
				met++
				Expect(answer).To(Equal(earlier), "seed %d", seed)
			}
			answers[key] = answer
		}
	}
	Expect([]int{met, branched}).To(HaveEach(BeNumerically(">", 100)))
})
