package bench

import (
	"encoding/json"
	"fmt"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"
)

// Row is one measure. One that only informs has no target, and counts as met.
type Row struct {
	Name     string  `json:"name"`
	Ours     float64 `json:"ours"`
	Baseline float64 `json:"baseline"`
	Unit     string  `json:"unit"`
	Target   string  `json:"target"`
	Met      bool    `json:"met"`
	// Spread is the lowest and the highest ratio of one round. It is empty for what is measured once.
	Spread []float64 `json:"spread,omitempty"`
}

// Rows is the outcome of a run.
type Rows []Row

// series has a contender's figure for each round.
type series []float64

func (s series) median() float64 {
	sorted := slices.Sorted(slices.Values(s))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

// target judges our median by the baseline's. The zero target only informs.
type target struct {
	text string
	met  func(ours, baseline float64) bool
}

func atMost(ratio float64, of string) target {
	return target{fmt.Sprintf("at most %g of %s", ratio, of), func(ours, baseline float64) bool { return ours <= ratio*baseline }}
}

func atLeast(ratio float64, of string) target {
	return target{fmt.Sprintf("at least %g of %s", ratio, of), func(ours, baseline float64) bool { return ours >= ratio*baseline }}
}

// newRow compares the medians. Both sides have the same rounds.
func newRow(name, unit string, ours, baseline series, want target) Row {
	row := Row{Name: name, Ours: ours.median(), Baseline: baseline.median(), Unit: unit, Target: want.text}
	row.Met = want.met == nil || want.met(row.Ours, row.Baseline)
	if len(ours) > 1 && !slices.Contains(baseline, 0) {
		ratios := make([]float64, len(ours))
		for i := range ratios {
			ratios[i] = ours[i] / baseline[i]
		}
		row.Spread = []float64{slices.Min(ratios), slices.Max(ratios)}
	}
	return row
}

// compareRounds adds a row from the contenders' figures, and one for the peer if it has any.
func (r *run) compareRounds(name, unit string, figures []series, want target) {
	r.rows = append(r.rows, newRow(name, unit, figures[0], figures[1], want))
	if len(figures) > 2 {
		r.rows = append(r.rows, newRow(name+" (baseline: the peer)", unit, figures[0], figures[2], target{}))
	}
}

// compare is compareRounds for what is measured once, and has been judged by the caller.
func (r *run) compare(name, unit string, figures []float64, want string, met bool) {
	var once []series
	for _, figure := range figures {
		once = append(once, series{figure})
	}
	r.compareRounds(name, unit, once, target{want, func(float64, float64) bool { return met }})
}

func (r *run) inform(name, unit string, ours, baseline float64) {
	r.compare(name, unit, []float64{ours, baseline}, "", true)
}

// Markdown returns the rows as the table of docs/performance.md.
func (rows Rows) Markdown() string {
	var table strings.Builder
	table.WriteString("| Measure | Ours | Baseline | Ratio | Spread | Target | Met |\n|---|---|---|---|---|---|---|\n")
	for _, row := range rows {
		var baseline, ratio, spread, met string
		if row.Baseline != 0 {
			baseline, ratio = amount(row.Baseline, row.Unit), fmt.Sprintf("%.2f", row.Ours/row.Baseline)
		}
		if len(row.Spread) == 2 {
			spread = fmt.Sprintf("%.2f to %.2f", row.Spread[0], row.Spread[1])
		}
		if row.Target != "" {
			met = map[bool]string{true: "yes", false: "**no**"}[row.Met]
		}
		fmt.Fprintf(&table, "| %s |\n", strings.Join([]string{row.Name, amount(row.Ours, row.Unit), baseline, ratio, spread, row.Target, met}, " | "))
	}
	return table.String()
}

// amount keeps three significant digits, and all those before the point.
func amount(value float64, unit string) string {
	decimals := 0
	if value != math.Trunc(value) {
		decimals = max(2-int(math.Floor(math.Log10(math.Abs(value)))), 0)
	}
	if !strings.HasPrefix(unit, "%") {
		unit = " " + unit
	}
	return strconv.FormatFloat(value, 'f', decimals, 64) + unit
}

// Save writes the rows as a JSON list.
func (rows Rows) Save(path string) error {
	data, err := json.MarshalIndent(append(Rows{}, rows...), "", "  ")
	if err != nil {
		return err
	}
	return os.WriteFile(path, append(data, '\n'), 0o644)
}
