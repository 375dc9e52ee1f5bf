// Package heapfloor keeps the garbage collector from running while the heap is small.
//
// kube-scheduler leaves about half a megabyte of garbage for each pod. On a small
// fleet, where little is live, Go would collect after every few dozen pods.
package heapfloor

import (
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

const (
	defaultPercent = 100
	// maxPercent bounds the overshoot while the live heap is growing fast, as it does at the start.
	maxPercent = 800
)

// Keep lets the heap grow to about floor bytes between collections. Once
// half of that is live, the collector runs as it does by default.
func Keep(floor uint64) {
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	debug.SetGCPercent(percent(live[0].Value.Uint64(), floor))
	// The next collection finds this object unreachable. One without a pointer might share its block, and live on.
	runtime.AddCleanup(new(*byte), Keep, floor)
}

// percent is the GOGC at which the heap reaches the floor.
func percent(live, floor uint64) int {
	return min(max(int(100*floor/max(live, 1))-100, defaultPercent), maxPercent)
}
