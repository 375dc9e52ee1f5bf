package kubelet

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// memoryReservation is one entry of a kubelet's reservedMemory.
type memoryReservation struct {
	Zone   int                 `json:"numaNode"`
	Limits corev1.ResourceList `json:"limits"`
}

// describeReservations spells equal reservations alike, as in "0: memory=1Gi; 1: hugepages-1Gi=2Gi, memory=1Gi".
func describeReservations(reservations []memoryReservation) string {
	var zones []string
	for _, r := range slices.SortedStableFunc(slices.Values(reservations), func(a, b memoryReservation) int { return cmp.Compare(a.Zone, b.Zone) }) {
		var amounts []string
		for _, name := range slices.Sorted(maps.Keys(r.Limits)) {
			amount := r.Limits[name]
			amounts = append(amounts, fmt.Sprintf("%s=%s", name, &amount))
		}
		if len(amounts) > 0 {
			zones = append(zones, fmt.Sprintf("%d: %s", r.Zone, strings.Join(amounts, ", ")))
		}
	}
	return strings.Join(zones, "; ")
}
