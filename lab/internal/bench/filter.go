package bench

import (
	"context"
	"fmt"
	"os/exec"
	"regexp"
	"strconv"

	"github.com/nearside-operator/nearside/lab/internal/assets"
)

var filterResult = regexp.MustCompile(`(?m)^BenchmarkFilter/(\w+)\S*\s+\d+\s+([\d.]+) ns/op\s+\d+ B/op\s+(\d+) allocs/op`)

// filter runs the scheduler module's own Go benchmark, which has the plugin in reach.
func (r *run) filter(ctx context.Context) error {
	r.logf("Filter")
	program, err := assets.Program("filter-bench")
	if err != nil {
		return fmt.Errorf("run it with `make bench`: %w", err)
	}
	times, allocations := map[string]series{}, map[string]series{}
	for range r.Rounds {
		output, err := exec.CommandContext(ctx, program, "-test.run=^$", "-test.bench=^BenchmarkFilter$").CombinedOutput()
		matches := filterResult.FindAllStringSubmatch(string(output), -1)
		if err != nil || len(matches) != 2 {
			return fmt.Errorf("%s gave no results (%w):\n%s", program, err, output)
		}
		for _, match := range matches {
			// The pattern lets only numbers through.
			nanoseconds, _ := strconv.ParseFloat(match[2], 64)
			count, _ := strconv.ParseFloat(match[3], 64)
			times[match[1]], allocations[match[1]] = append(times[match[1]], nanoseconds), append(allocations[match[1]], count)
		}
	}
	const ours, stock = "Nearside", "NodeResourcesFit"
	r.compareRounds("Filter: time to accept a one-container pod (baseline: "+stock+")", "ns", []series{times[ours], times[stock]}, atMost(2, "the baseline"))
	counts := []float64{allocations[ours].median(), allocations[stock].median()}
	r.compare("Filter: allocations when it accepts", "allocations", counts, "0", counts[0] == 0)
	return nil
}
