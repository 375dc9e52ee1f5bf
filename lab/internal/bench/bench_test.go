package bench

import (
	"context"
	"errors"
	"io"
	"slices"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

func TestBench(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Benchmark")
}

var _ = It("judges the medians, and takes the spread from each round's own pair", func() {
	rows := Rows{
		newRow("Rate", "pods/s", series{80, 300, 95}, series{100, 200, 190}, atLeast(0.9, "stock")),
		newRow("Refusals", "%", series{0}, series{0}, target{}),
		newRow("Time", "s", series{0.012345}, series{1234.5}, atMost(2, "stock")),
	}
	Expect(rows.Markdown()).To(HaveSuffix(`|---|
| Rate | 95 pods/s | 190 pods/s | 0.50 | 0.50 to 1.50 | at least 0.9 of stock | **no** |
| Refusals | 0% |  |  |  |  |  |
| Time | 0.0123 s | 1234 s | 0.00 |  | at most 2 of stock | yes |
`))
})

var _ = It("goes on after a part has failed, saves after each, and names the failure above the table", func(ctx SpecContext) {
	measuring := func(name string, failure error) part {
		return part{name: name, measure: func(r *run, _ context.Context) error {
			r.inform(name, "pods", 1, 0)
			return failure
		}}
	}
	var incomplete [][]string
	r := &run{Options: Options{Log: io.Discard, Save: func(result Result) error {
		incomplete = append(incomplete, slices.Clone(result.Incomplete))
		return nil
	}}}
	result, err := r.runParts(ctx, []part{measuring("first", nil), measuring("second", errors.New("no progress")), measuring("third", nil)})
	Expect(err).To(MatchError("second: no progress"))
	Expect(result.Rows).To(HaveExactElements(HaveField("Name", "first"), HaveField("Name", "second"), HaveField("Name", "third")))
	Expect(incomplete).To(Equal([][]string{{"second", "third"}, {"second", "third"}, {"second"}}))
	Expect(result.Markdown()).To(ContainSubstring("did not finish: second."))
})
