package numa

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"

	"github.com/k8stopologyawareschedwg/noderesourcetopology-api/pkg/apis/topology/v1alpha2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Format is the version of the nearside.dev attributes. Readers pass over JSON
// fields and attributes that they do not know, so only a change of meaning raises it.
const Format = 1

// The attributes of a NodeResourceTopology.
const (
	AttributePolicy            = "topologyManagerPolicy"
	AttributeScope             = "topologyManagerScope"
	AttributeFingerprint       = "nodeTopologyPodsFingerprint"
	AttributeFingerprintMethod = "nodeTopologyPodsFingerprintMethod"

	AttributeFormat    = "nearside.dev/format"
	AttributeOrigin    = "nearside.dev/origin"
	AttributeKubelet   = "nearside.dev/kubelet"
	AttributeZones     = "nearside.dev/zones"
	AttributeReserved  = "nearside.dev/reserved-cpus"
	AttributeDevices   = "nearside.dev/devices"
	AttributeUnmanaged = "nearside.dev/unmanaged"
	AttributePods      = "nearside.dev/pods"
)

const (
	zonePrefix = "node-"
	zoneType   = "Node"
)

// section is a part of a report that travels as JSON in one attribute.
type section struct {
	attribute string
	write     func() ([]byte, error)
	read      func([]byte) error
}

func sectionOf[T any](attribute string, field *T) section {
	return section{
		attribute,
		func() ([]byte, error) { return json.Marshal(field) },
		func(data []byte) error { return json.Unmarshal(data, field) },
	}
}

func (r *Report) sections() []section {
	return []section{
		sectionOf(AttributeOrigin, &r.Origin),
		sectionOf(AttributeKubelet, &r.Config),
		sectionOf(AttributeZones, &r.Zones),
		sectionOf(AttributeReserved, &r.Reserved),
		sectionOf(AttributeDevices, &r.Devices),
		sectionOf(AttributeUnmanaged, &r.Unmanaged),
		sectionOf(AttributePods, &r.Pods),
	}
}

// Encode writes a report as a NodeResourceTopology. Reports that differ only in
// the order of their lists give the same object.
func Encode(report *Report) (*v1alpha2.NodeResourceTopology, error) {
	r := report.sorted()
	r.addCaveat()
	node, err := NewNode(r)
	if err != nil {
		return nil, err
	}
	nrt := &v1alpha2.NodeResourceTopology{
		TypeMeta:   metav1.TypeMeta{APIVersion: v1alpha2.SchemeGroupVersion.String(), Kind: "NodeResourceTopology"},
		ObjectMeta: metav1.ObjectMeta{Name: r.Node},
	}
	add := func(name, value string) {
		if value != "" {
			nrt.Attributes = append(nrt.Attributes, v1alpha2.AttributeInfo{Name: name, Value: value})
		}
	}
	add(AttributeFingerprint, r.Fingerprint)
	add(AttributeFingerprintMethod, r.FingerprintMethod)
	add(AttributePolicy, string(r.Config.policy()))
	add(AttributeScope, string(cmp.Or(r.Config.TopologyScope, ScopeContainer)))
	add(AttributeFormat, strconv.Itoa(Format))
	for _, s := range r.sections() {
		data, err := s.write()
		if err != nil {
			return nil, fmt.Errorf("report of node %q: %s: %w", r.Node, s.attribute, err)
		}
		if string(data) != "null" {
			add(s.attribute, string(data))
		}
	}
	for i := range r.Zones {
		nrt.Zones = append(nrt.Zones, r.standardZone(&r.Zones[i], node))
	}
	return nrt, checkSize(nrt)
}

func (r *Report) standardZone(zone *Zone, node *Node) v1alpha2.Zone {
	out := v1alpha2.Zone{Name: zonePrefix + strconv.Itoa(zone.ID), Type: zoneType}
	for i, distance := range zone.Distances {
		out.Costs = append(out.Costs, v1alpha2.CostInfo{Name: zonePrefix + strconv.Itoa(r.Zones[i].ID), Value: int64(distance)})
	}
	add := func(name corev1.ResourceName, capacity int64) {
		allocatable := node.Allocatable(name, zone.ID)
		if allocatable == 0 && name != corev1.ResourceCPU {
			return
		}
		out.Resources = append(out.Resources, v1alpha2.ResourceInfo{
			Name:        string(name),
			Capacity:    *resource.NewQuantity(max(capacity, allocatable), resource.DecimalSI),
			Allocatable: *resource.NewQuantity(allocatable, resource.DecimalSI),
			Available:   *resource.NewQuantity(node.Free(name, zone.ID), resource.DecimalSI),
		})
	}
	add(corev1.ResourceCPU, int64(zone.CPUs().Len()))
	for _, memory := range zone.Memory {
		add(memory.Type, memory.Capacity)
	}
	for _, devices := range r.Devices {
		add(devices.Resource, 0)
	}
	slices.SortFunc(out.Resources, func(a, b v1alpha2.ResourceInfo) int { return cmp.Compare(a.Name, b.Name) })
	return out
}

// sorted returns a copy with every list in a fixed order. Containers keep theirs, which is that of admission.
func (r *Report) sorted() *Report {
	s := *r
	s.Unmanaged = slices.Sorted(slices.Values(r.Unmanaged))
	s.Zones = slices.Clone(r.Zones)
	for i := range s.Zones {
		s.Zones[i].Memory = sortedBy(s.Zones[i].Memory, func(m ZoneMemory) corev1.ResourceName { return m.Type })
	}
	s.Devices = sortedBy(r.Devices, func(p DevicePool) corev1.ResourceName { return p.Resource })
	for i := range s.Devices {
		s.Devices[i].Groups = sortedBy(s.Devices[i].Groups, func(g DeviceGroup) Mask { return g.Zones })
	}
	s.Pods = sortedBy(r.Pods, func(h Holding) string { return string(h.UID) })
	return &s
}

func sortedBy[T any, K cmp.Ordered](items []T, key func(T) K) []T {
	return slices.SortedStableFunc(slices.Values(items), func(a, b T) int { return cmp.Compare(key(a), key(b)) })
}

func checkSize(nrt *v1alpha2.NodeResourceTopology) error {
	size := 0
	for _, attribute := range nrt.Attributes {
		size += len(attribute.Name) + len(attribute.Value)
	}
	switch {
	case size > MaxReportBytes:
		return fmt.Errorf("report of node %q: its attributes have %d bytes; the limit is %d", nrt.Name, size, MaxReportBytes)
	case len(nrt.Zones) > MaxZones*16:
		return fmt.Errorf("report of node %q: it has %d zones; the limit is %d", nrt.Name, len(nrt.Zones), MaxZones*16)
	}
	return nil
}
