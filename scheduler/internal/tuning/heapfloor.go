// Package tuning has the settings of Go and klog that would help any kube-scheduler.
// The benchmark's baseline takes them from here too, so that they count for neither side.
package tuning

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

const (
	// leastHeap is about a quarter of the memory that the scheduler's pod requests.
	leastHeap      = 128 << 20
	defaultPercent = 100
	// maxPercent bounds the overshoot while the live heap is growing fast, as it does at the start.
	maxPercent = 800
)

// KeepHeapFloor keeps the garbage collector from running while the heap is small, unless GOGC is set.
// kube-scheduler leaves about half a megabyte of garbage for each pod. On a small
// fleet, where little is live, Go would collect after every few dozen pods.
func KeepHeapFloor() {
	if os.Getenv("GOGC") == "" {
		keep(leastHeap)
	}
}

// keep lets the heap grow to about floor bytes between collections. Once
// half of that is live, the collector runs as it does by default.
func keep(floor uint64) {
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	debug.SetGCPercent(percent(live[0].Value.Uint64(), floor))
	// The next collection finds this object unreachable. One without a pointer might share its block, and live on.
	runtime.AddCleanup(new(*byte), keep, floor)
}

// percent is the GOGC at which the heap reaches the floor.
func percent(live, floor uint64) int {
	return min(max(int(100*floor/max(live, 1))-100, defaultPercent), maxPercent)
}
