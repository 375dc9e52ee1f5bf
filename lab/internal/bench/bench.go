// Package bench measures Nearside's scheduler against the stock one, on a real
// API server and light nodes: the kubelet's own managers in this process, with
// reports built by the exporter's code.
package bench

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"regexp"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/nearside-operator/nearside/lab/internal/assets"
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
	// Save is called after each part, so that even a run that is killed leaves what it has measured.
	Save func(Result) error
}

// Result is what a run has measured so far.
type Result struct {
	Rows Rows
	// Conditions is a sentence on the machine, the options and the time taken.
	Conditions string
	// Incomplete names the parts that have failed, or have yet to end.
	Incomplete []string
}

// Markdown returns the figures as docs/performance.md shows them.
func (r Result) Markdown() string {
	text := r.Conditions + "\n\n"
	if len(r.Incomplete) > 0 {
		text += "**These parts did not finish: " + strings.Join(r.Incomplete, ", ") + ".**\n\n"
	}
	return text + r.Rows.Markdown()
}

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
	{"fleets", (*run).fleets, false}, {"deployment", (*run).deployment, false}, {"burst", (*run).burst, false}, {"filter", (*run).filter, false},
	{"terminating", (*run).terminating, false}, {"dra", (*run).dra, false}, {"gangs", (*run).gangs, false},
	{"exporter", (*run).exporter, false}, {"plan", (*run).plan, false}, {"planner", (*run).planner, false}, {"room", (*run).room, false},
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
func Run(ctx context.Context, options Options) (Result, error) {
	for _, name := range options.Parts {
		if !slices.Contains(PartNames(), name) {
			return Result{}, fmt.Errorf("there is no part %q; choose from %s", name, strings.Join(PartNames(), ", "))
		}
	}
	if !(options.Scale >= 0.01 && options.Scale <= 10) || options.Rounds < 1 {
		return Result{}, fmt.Errorf("the scale is %v and the rounds are %d; give a scale from 0.01 to 10, and at least one round",
			options.Scale, options.Rounds)
	}
	r := &run{Options: options, started: time.Now()}
	if err := r.findContenders(); err != nil {
		return Result{}, err
	}
	debug.SetGCPercent(gcPercent)
	debug.SetMemoryLimit(r.memoryLimit())
	return r.runParts(ctx, slices.DeleteFunc(slices.Clone(parts), func(p part) bool {
		return len(options.Parts) > 0 && !slices.Contains(options.Parts, p.name)
	}))
}

// runParts goes on after a part has failed, and keeps the rows that the part had by then.
func (r *run) runParts(ctx context.Context, chosen []part) (result Result, err error) {
	var mu sync.Mutex
	var running sync.WaitGroup
	rows := make([]Rows, len(chosen))
	for _, p := range chosen {
		result.Incomplete = append(result.Incomplete, p.name)
	}
	for i, p := range chosen {
		if ctx.Err() != nil {
			break
		}
		running.Go(func() {
			measured, failure := p.runIn(ctx, *r)
			mu.Lock()
			defer mu.Unlock()
			rows[i] = measured
			result.Rows, result.Conditions = slices.Concat(rows...), r.conditions()
			result.Incomplete = slices.DeleteFunc(result.Incomplete, func(name string) bool { return name == p.name && failure == nil })
			err = errors.Join(err, failure, r.Save(result))
		})
		if !p.untimed {
			running.Wait()
		}
	}
	running.Wait()
	return result, errors.Join(err, ctx.Err())
}

// runIn measures the part in its own copy of the run.
func (p part) runIn(ctx context.Context, r run) (Rows, error) {
	start := time.Now()
	if err := p.measure(&r, ctx); err != nil {
		r.logf("Part %s has failed: %v", p.name, err)
		return r.rows, fmt.Errorf("%s: %w", p.name, err)
	}
	r.logf("Part %s took %s", p.name, time.Since(start).Round(time.Second))
	return r.rows, nil
}

var processorModel = regexp.MustCompile(`model name\s*: (.*)`)

// conditions leaves out what it cannot read, since no figure depends on it.
func (r *run) conditions() string {
	machine := fmt.Sprintf("%d cores", runtime.NumCPU())
	processors, _ := os.ReadFile("/proc/cpuinfo")
	if match := processorModel.FindSubmatch(processors); match != nil {
		machine += fmt.Sprintf(" (%s)", match[1])
	}
	memory, _ := os.ReadFile("/proc/meminfo")
	if kib, err := numberAfter(memory, "MemTotal:"); err == nil {
		machine += fmt.Sprintf(" with %.0f GiB", kib/(1<<20))
	}
	version, _ := assets.KubernetesVersion()
	return fmt.Sprintf("Measured in one run of %.0f min on %s, under Kubernetes %s, with `--scale %g --rounds %d --seed %d`.",
		time.Since(r.started).Minutes(), machine, version, r.Scale, r.Rounds, r.Seed)
}

func (r *run) logf(format string, args ...any) {
	fmt.Fprintf(r.Log, "%6s  %s\n", time.Since(r.started).Round(time.Second), fmt.Sprintf(format, args...))
}

func (r *run) scaled(n int) int { return max(int(math.Round(float64(n)*r.Scale)), 1) }

func (r *run) exporter(ctx context.Context) error {
	r.logf("Exporter on a full lab node")
	rows, err := exporterbench.Run(ctx)
	for _, row := range rows {
		r.compare(row.Name, row.Unit, []float64{row.Ours, row.Baseline}, row.Target, row.Met)
	}
	return err
}
