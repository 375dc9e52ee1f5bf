package cli_test

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	build "github.com/nearside-operator/nearside/internal/snapshot/snapshottest"
)

// fleetOf is a packed snapshot of nodes that each run four pinned pods, and have no zone with 8 CPUs free.
func fleetOf(b *testing.B, size int) string {
	random := rand.New(rand.NewPCG(1, 1))
	var nodes []*build.Node
	for i := range size {
		n := build.NewNode(fmt.Sprint("node-", i)).Pool(fmt.Sprint("pool-", i%5))
		for j := range 4 {
			n.Run(j%2, build.Replica(fmt.Sprint("pod-", i, "-", j), 5+random.IntN(3)))
		}
		nodes = append(nodes, n)
	}
	var content bytes.Buffer
	if err := build.Of(nodes...).Write(&content, true); err != nil {
		b.Fatal(err)
	}
	return content.String()
}

// BenchmarkExplainScaling times the whole command, from the packed file to the remedies, at both sizes in turn.
func BenchmarkExplainScaling(b *testing.B) {
	const small, large, target = 500, 5000, 12
	fleets := map[int]string{small: fleetOf(b, small), large: fleetOf(b, large)}
	times := map[int][]time.Duration{}
	for b.Loop() {
		for _, size := range []int{small, large} {
			runtime.GC()
			start := time.Now()
			result := run(fleets[size], "explain", "--from", "-", "-f", manifest)
			times[size] = append(times[size], time.Since(start))
			if result.Code != 1 || !strings.Contains(result.Out, "the most that fits") {
				b.Fatalf("unexpected answer: %+v", result)
			}
		}
	}
	median := func(size int) float64 { return slices.Sorted(slices.Values(times[size]))[len(times[size])/2].Seconds() }
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(median(small), "s/500-nodes")
	b.ReportMetric(median(large), "s/5000-nodes")
	b.ReportMetric(median(large)/median(small), "ratio")
	b.Logf("5,000 nodes take %.1f times as long as 500; the target is at most %d", median(large)/median(small), target)
}
