package agent

import (
	"math/rand/v2"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/nearside-operator/nearside/internal/numa"
)

// The plugin is specified in lab/suites/dra, against the kubelet's own device manager.
func TestAgent(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Token agent")
}

func healthyIn(l list, zones numa.Mask) sets.Set[string] {
	ids := sets.New[string]()
	for t, e := range l {
		if e.healthy && t.zones == zones {
			ids.Insert(t.id())
		}
	}
	return ids
}

var _ = Describe("the list of tokens", func() {
	It("follows random offers, keeps held tokens healthy, and drops none that was just healthy", func() {
		random, zone := rand.New(rand.NewPCG(1, 2)), numa.MaskOf(1)
		var current list
		held, now := sets.New[string](), time.Now()
		for range 500 {
			for _, id := range sets.List(healthyIn(current, zone)) {
				if random.IntN(3) == 0 {
					held = held.SymmetricDifference(sets.New(id))
				}
			}
			if random.IntN(20) == 0 {
				current = nil // the agent restarts
			}
			healthy := random.IntN(7)
			groups := []numa.DeviceGroup{{Zones: zone, Healthy: healthy, Unhealthy: max(4-healthy, 0)}}
			now = now.Add(time.Duration(random.IntN(20)) * time.Second)
			next := current.next(groups, held, now)

			Expect(healthyIn(next, zone)).To(HaveLen(max(healthy, held.Len())))
			Expect(held.Difference(healthyIn(next, zone))).To(BeEmpty())
			for t, e := range current {
				_, listed := next[t]
				Expect(listed || !e.healthy).To(BeTrue(), t.id())
			}
			Expect(next.next(groups, held, now).sameAs(next)).To(BeTrue(), "a second sync should tell the kubelet nothing")
			current = next
		}
	})

	DescribeTable("has a held token that a new agent's offer lacks", func(zones numa.Mask) {
		held := sets.New(token{zones, 12}.id())
		Expect(healthyIn(list{}.next(nil, held, time.Now()), zones)).To(Equal(held))
	},
		Entry("in a zone", numa.MaskOf(1)),
		Entry("in several", numa.MaskOf(0, 1, 3)),
		Entry("in none", numa.Mask(0)),
	)

	It("drops tokens that are no longer offered, but for one that a pod holds", func() {
		now, both := time.Now(), numa.MaskOf(0, 1)
		held := sets.New("zone0-1-token1")
		withdrawn := list{}.next([]numa.DeviceGroup{{Zones: both, Healthy: 3}}, nil, now).next(nil, held, now)
		Expect(withdrawn).To(HaveLen(3))
		Expect(healthyIn(withdrawn, both)).To(Equal(held))
		Expect(withdrawn.next(nil, held, now.Add(lingering))).To(HaveLen(1))
	})
})
