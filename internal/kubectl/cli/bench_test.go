//go:build unix

package cli_test

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"runtime/debug"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	build "github.com/nearside-operator/nearside/internal/kubectl/snapshot/snapshottest"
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

func cpuTime(b *testing.B) time.Duration {
	var usage syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
		b.Fatal(err)
	}
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// BenchmarkExplainScaling times the whole command, from the packed file to the remedies, at
// both sizes in turn. It gives CPU time too, which other work on the machine disturbs less.
func BenchmarkExplainScaling(b *testing.B) {
	const small, large, target = 500, 5000, 12
	fleets := map[int]string{small: fleetOf(b, small), large: fleetOf(b, large)}
	wall, cpu := map[int][]time.Duration{}, map[int][]time.Duration{}
	for b.Loop() {
		for _, size := range []int{small, large} {
			debug.FreeOSMemory() // so that each run has to grow its heap, like a new process
			start, spent := time.Now(), cpuTime(b)
			result := run(fleets[size], "explain", "--from", "-", "-f", manifest)
			wall[size], cpu[size] = append(wall[size], time.Since(start)), append(cpu[size], cpuTime(b)-spent)
			if result.Code != 1 || !strings.Contains(result.Out, "the most that fits") {
				b.Fatalf("unexpected answer: %+v", result)
			}
		}
	}
	b.ReportMetric(0, "ns/op")
	median := func(times []time.Duration) float64 {
		return slices.Sorted(slices.Values(times))[len(times)/2].Seconds()
	}
	for clock, times := range map[string]map[int][]time.Duration{"wall": wall, "cpu": cpu} {
		few, many := median(times[small]), median(times[large])
		b.ReportMetric(many/few, clock+"-ratio")
		b.Logf("%s: %.2f s for %d nodes, %.2f s for %d: %.1f times as long (target: at most %d)", clock, few, small, many, large, many/few, target)
	}
}
