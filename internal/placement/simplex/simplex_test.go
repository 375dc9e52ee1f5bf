package simplex_test

import (
	"math"
	"math/rand/v2"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/nearside-operator/nearside/internal/placement/simplex"
)

func TestSimplex(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Simplex")
}

// line is a*x + b*y against a bound.
type line struct {
	a, b float64
	simplex.Row
}

func (l line) allows(x, y float64) bool {
	over := l.a*x + l.b*y - l.Bound
	return (l.Sense == simplex.AtLeast || over < 1e-9) && (l.Sense == simplex.AtMost || over > -1e-9)
}

// cheapestCorner tries every point in which two lines or axes meet. It is infinite if none is allowed.
func cheapestCorner(lines []line, costX, costY float64) float64 {
	lines = append(lines, line{1, 0, simplex.Row{Sense: simplex.AtLeast}}, line{0, 1, simplex.Row{Sense: simplex.AtLeast}})
	least := math.Inf(1)
	for _, p := range lines {
		for _, q := range lines {
			determinant := p.a*q.b - p.b*q.a
			x, y := (p.Bound*q.b-p.b*q.Bound)/determinant, (p.a*q.Bound-p.Bound*q.a)/determinant
			allowed := determinant != 0
			for _, l := range lines {
				allowed = allowed && l.allows(x, y)
			}
			if allowed {
				least = min(least, costX*x+costY*y)
			}
		}
	}
	return least
}

var _ = It("finds the cheapest corner of random programs, or that they have none", func() {
	outcomes := map[simplex.Outcome]int{}
	for seed := range uint64(3000) {
		random := rand.New(rand.NewPCG(seed, 0))
		small := func(from, to int) float64 { return float64(from + random.IntN(to-from+1)) }
		var lines []line
		var rows []simplex.Row
		x, y := simplex.Column{Cost: small(0, 5)}, simplex.Column{Cost: small(0, 5)}
		for i := range 1 + random.IntN(4) {
			l := line{small(-2, 4), small(-2, 4), simplex.Row{Sense: simplex.Sense(random.IntN(3)), Bound: small(0, 6)}}
			lines, rows = append(lines, l), append(rows, l.Row)
			x.Entries, y.Entries = append(x.Entries, simplex.Entry{Row: i, Factor: l.a}), append(y.Entries, simplex.Entry{Row: i, Factor: l.b})
		}
		solution, want := simplex.Minimize(rows, []simplex.Column{x, y}), cheapestCorner(lines, x.Cost, y.Cost)
		outcomes[solution.Outcome]++
		if math.IsInf(want, 1) {
			Expect(solution.Outcome).To(Equal(simplex.Infeasible), "seed %d", seed)
			continue
		}
		Expect(solution.Outcome).To(Equal(simplex.Optimal), "seed %d", seed)
		Expect(solution.Cost).To(BeNumerically("~", want, 1e-6), "seed %d", seed)
		Expect(x.Cost*solution.Values[0]+y.Cost*solution.Values[1]).To(BeNumerically("~", want, 1e-6), "seed %d", seed)
	}
	Expect(outcomes).To(And(HaveLen(2), HaveEach(BeNumerically(">", 500))))
})
