package dra

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/nearside-operator/nearside/internal/numa"
)

// Span is where a container, or a whole pod, has its pinned CPUs and the devices that follow them.
type Span struct {
	// Container is empty for the whole pod.
	Container     string
	CPUs, Devices numa.Mask
	// Aligned is set if the devices are in the zones of the CPUs. More devices than those zones
	// have may also be in others, if CPUs and devices together take the fewest zones that could hold them.
	Aligned bool

	devices []*Device
}

// String describes the span, as in "app has its CPUs in zone 0, and DRA devices in zone 1".
func (s Span) String() string {
	who := cmp.Or(s.Container, "the pod")
	if s.CPUs == 0 {
		return fmt.Sprintf("%s has DRA devices in %s, and no CPUs that are known to be pinned", who, s.Devices.Named())
	}
	return fmt.Sprintf("%s has its CPUs in %s, and DRA devices in %s", who, s.CPUs.Named(), s.Devices.Named())
}

// Spans compares the allocations of a pod's claims with its pinned CPUs. Devices without a zone play no part.
func (n *Node) Spans(pod *corev1.Pod, pinning numa.Pinning, claims []Claim) []Span {
	var spans []Span
	for _, request := range Requests(pod, claims) {
		for _, device := range n.Allocated(&request) {
			for _, placed := range request.Follows(pinning) {
				spans = addDevice(spans, placed, device)
			}
		}
	}
	alignment, _ := numa.AlignmentOf(pod) // a misspelt value asks for no single zone
	for i := range spans {
		s := &spans[i]
		width := (s.CPUs | s.Devices).Width()
		mayWiden := s.CPUs != 0 && alignment != numa.AlignmentSingleZone
		s.Aligned = width == s.CPUs.Width() || mayWiden && width <= n.zonesFor(s.devices)
	}
	return spans
}

// Misses returns the spans that are not aligned.
func (n *Node) Misses(pod *corev1.Pod, pinning numa.Pinning, claims []Claim) []Span {
	return slices.DeleteFunc(n.Spans(pod, pinning, claims), func(s Span) bool { return s.Aligned })
}

// Allocated returns the devices with a zone that the claim's allocation gives to the request.
func (n *Node) Allocated(request *Request) []*Device {
	allocation := request.Claim.Status.Allocation
	if allocation == nil {
		return nil
	}
	var devices []*Device
	for i := range allocation.Devices.Results {
		result := &allocation.Devices.Results[i]
		if device := n.Find(result); result.Request == request.Name && device != nil && device.Zone != NoZone {
			devices = append(devices, device)
		}
	}
	return devices
}

func addDevice(spans []Span, cpus numa.Placement, device *Device) []Span {
	i := slices.IndexFunc(spans, func(s Span) bool { return s.Container == cpus.Name })
	if i < 0 {
		i, spans = len(spans), append(spans, Span{Container: cpus.Name, CPUs: cpus.Zones})
	}
	if s := &spans[i]; !slices.Contains(s.devices, device) {
		s.Devices, s.devices = s.Devices|numa.MaskOf(device.Zone), append(s.devices, device)
	}
	return spans
}

// zonesFor is the number of zones that the devices need for the kind that needs most.
func (n *Node) zonesFor(devices []*Device) (width int) {
	counts := map[kind]int{}
	for _, device := range devices {
		counts[device.kind()]++
	}
	for k, count := range counts {
		width = max(width, n.fewestZones(k, count))
	}
	return width
}

// Relied returns the part of a pod's pinning that its spans depend on.
func Relied(pinning numa.Pinning, spans []Span) numa.Pinning {
	return slices.DeleteFunc(slices.Clone(pinning), func(placed numa.Placement) bool {
		return !slices.ContainsFunc(spans, func(s Span) bool { return s.Container == "" || s.Container == placed.Name })
	})
}
