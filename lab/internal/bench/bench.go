// Package bench measures Nearside's scheduler against the stock one, on a real
// API server and light nodes: the kubelet's own managers in this process, with
// reports built by the exporter's code.
package bench

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"text/tabwriter"
	"time"

	"github.com/nearside-operator/nearside/lab/internal/bench/exporterbench"
)

// Options says what to measure.
type Options struct {
	// Parts are names from [PartNames]. Empty means all.
	Parts []string
	// Scale multiplies the numbers of nodes and pods.
	Scale  float64
	Rounds int
	Seed   uint64
	// Peer and PeerConfig are the paths of another scheduler and of its configuration.
	Peer, PeerConfig string
	// Profiles is a directory for CPU profiles, or empty.
	Profiles string
	Log      io.Writer
}

// Row is one measure. One that only informs has no target, and counts as met.
type Row struct {
	Name     string  `json:"name"`
	Ours     float64 `json:"ours"`
	Baseline float64 `json:"baseline"`
	Unit     string  `json:"unit"`
	Target   string  `json:"target"`
	Met      bool    `json:"met"`
}

// Rows is the outcome of a run.
type Rows []Row

// run is one run of the benchmark.
type run struct {
	Options
	ours, stock contender
	// contenders is ours, the stock scheduler, and the peer if there is one.
	contenders []contender
	rows       Rows
	started    time.Time
}

type part struct {
	name    string
	measure func(*run, context.Context) error
	// untimed parts only count, so they run side by side, after the others.
	untimed bool
}

var parts = []part{
	{"filter", (*run).filter, false}, {"burst", (*run).burst, false}, {"fleets", (*run).fleets, false}, {"dra", (*run).dra, false},
	{"exporter", (*run).exporter, false}, {"terminating", (*run).terminating, false},
	{"gangs", (*run).gangs, false}, {"plan", (*run).plan, false}, {"planner", (*run).planner, false}, {"room", (*run).room, false},
	{"churn", (*run).churn, true}, {"packing", (*run).packing, true},
}

// PartNames lists the parts of the benchmark in the order in which they run.
func PartNames() (names []string) {
	for _, p := range parts {
		names = append(names, p.name)
	}
	return names
}

// Run returns the rows that it has measured, even with an error.
func Run(ctx context.Context, options Options) (Rows, error) {
	for _, name := range options.Parts {
		if !slices.Contains(PartNames(), name) {
			return nil, fmt.Errorf("there is no part %q; choose from %s", name, strings.Join(PartNames(), ", "))
		}
	}
	if !(options.Scale >= 0.01 && options.Scale <= 10) || options.Rounds < 1 {
		return nil, fmt.Errorf("the scale is %v and the rounds are %d; give a scale from 0.01 to 10, and at least one round", options.Scale, options.Rounds)
	}
	r := &run{Options: options, started: time.Now()}
	if err := r.findContenders(); err != nil {
		return nil, err
	}
	results, errs := make([]Rows, len(parts)), make([]error, len(parts))
	var running sync.WaitGroup
	for i, p := range parts {
		if ctx.Err() != nil || (len(options.Parts) > 0 && !slices.Contains(options.Parts, p.name)) {
			continue
		}
		running.Go(func() { results[i], errs[i] = p.runIn(ctx, *r) })
		if !p.untimed {
			running.Wait()
		}
	}
	running.Wait()
	r.logf("Done")
	return slices.Concat(results...), errors.Join(errs...)
}

// runIn measures the part in its own copy of the run.
func (p part) runIn(ctx context.Context, r run) (Rows, error) {
	if err := p.measure(&r, ctx); err != nil {
		r.logf("Failed: %v", err)
		return r.rows, fmt.Errorf("%s: %w", p.name, err)
	}
	return r.rows, nil
}

func (r *run) logf(format string, args ...any) {
	fmt.Fprintf(r.Log, "%6s  %s\n", time.Since(r.started).Round(time.Second), fmt.Sprintf(format, args...))
}

func (r *run) scaled(n int) int { return max(int(math.Round(float64(n)*r.Scale)), 1) }

func (r *run) inform(name, unit string, ours, baseline float64) {
	r.rows = append(r.rows, Row{name, ours, baseline, unit, "", true})
}

// atMost and atLeast add a row from the contenders' figures, and one for the peer if it has a figure.
func (r *run) atMost(name, unit string, figures []float64, ratio float64) {
	r.compare(name, unit, figures, fmt.Sprintf("at most %g of stock", ratio), figures[0] <= ratio*figures[1])
}

func (r *run) atLeast(name, unit string, figures []float64, ratio float64) {
	r.compare(name, unit, figures, fmt.Sprintf("at least %g of stock", ratio), figures[0] >= ratio*figures[1])
}

func (r *run) compare(name, unit string, figures []float64, target string, met bool) {
	r.rows = append(r.rows, Row{name, figures[0], figures[1], unit, target, met})
	if len(figures) > 2 {
		r.inform(name+" (baseline: the peer)", unit, figures[0], figures[2])
	}
}

func (r *run) exporter(ctx context.Context) error {
	r.logf("Exporter on a full lab node")
	rows, err := exporterbench.Run(ctx)
	for _, row := range rows {
		r.rows = append(r.rows, Row{row.Name, row.Ours, row.Baseline, row.Unit, row.Target, row.Met})
	}
	return err
}

func median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

// Print writes the rows as a table.
func (rows Rows) Print(w io.Writer) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "MEASURE\tOURS\tBASELINE\tRATIO\tUNIT\tTARGET\tMET")
	for _, row := range rows {
		ratio, met := "", ""
		if row.Baseline != 0 {
			ratio = fmt.Sprintf("%.2f", row.Ours/row.Baseline)
		}
		if row.Target != "" {
			met = map[bool]string{true: "yes", false: "NO"}[row.Met]
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\t%s\t%s\n", row.Name, figure(row.Ours), figure(row.Baseline), ratio, row.Unit, row.Target, met)
	}
	return table.Flush()
}

func figure(value float64) string {
	if value >= 100 {
		return strconv.FormatFloat(value, 'f', 0, 64)
	}
	return strconv.FormatFloat(value, 'g', 3, 64)
}

// Save writes the rows as a JSON list.
func (rows Rows) Save(path string) error {
	data, err := json.MarshalIndent(rows, "", "  ")
	if err != nil {
		return err
	}
	return os.WriteFile(path, append(data, '\n'), 0o644)
}
