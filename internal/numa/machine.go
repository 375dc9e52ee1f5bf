package numa

import (
	"slices"
	"unique"

	corev1 "k8s.io/api/core/v1"
)

type kind uint8

const (
	kindCPU kind = iota
	kindMemory
	kindDevice
)

// lot is a stock of interchangeable units: the CPUs of a zone, its memory of
// one type, or the devices of one plugin that are attached to the same zones.
type lot struct {
	// index is the lot's place in a state's accounts.
	index int
	zones Mask
	// size decides how many zones a request should need. It counts reserved CPUs and unhealthy devices.
	size        int64
	allocatable int64
}

// pool is all the lots of one resource.
type pool struct {
	resource key
	kind     kind
	lots     []lot
	// zones is empty for devices without topology.
	zones       Mask
	allocatable int64
	unlocated   int64
	// weight is the resource's share in the score of a set of zones.
	weight int64
	// listing is the kubelet's work to list the resource's hints, and mostHints the most that it then merges.
	listing, mostHints work
}

// machine is the part of a node that admissions do not change.
type machine struct {
	rules
	zones    Mask
	geometry Geometry
	// distances is indexed by zone id, and filled only where the policy uses it.
	distances [][]int
	pools     []*pool
	lots      int
	// cpus and layout are nil unless CPUs are pinned.
	cpus   *pool
	layout *layout
	// memoryless is the zones without memory, where that is pinned.
	memoryless Mask
	// cheap is set if no request can cost the kubelet noticeable work.
	cheap bool

	unmanaged []corev1.ResourceName
	inexact   string
	foreign   bool
}

func newMachine(r *Report) *machine {
	m := &machine{
		rules:     r.Config.rules(),
		zones:     r.zoneMask(),
		geometry:  NewGeometry(r.Zones),
		unmanaged: slices.Clone(r.Unmanaged),
		inexact:   r.Inexact,
		foreign:   r.Foreign,
	}
	if m.closest {
		m.distances = distancesByID(r.Zones)
	}
	if m.pinCPUs {
		m.layout = newLayout(r.Zones, r.Reserved)
		m.cpus = m.addPool(corev1.ResourceCPU, kindCPU)
		for _, zone := range m.layout.zones {
			m.addLot(m.cpus, MaskOf(zone.id), int64(zone.cpus.Len()), int64(zone.cpus.Without(r.Reserved).Len()))
		}
	}
	if m.pinMemory {
		m.addMemory(r.Zones)
	}
	for _, devices := range r.Devices {
		p := m.addPool(devices.Resource, kindDevice)
		p.unlocated = int64(devices.Unlocated)
		for _, group := range devices.Groups {
			m.addLot(p, group.Zones, int64(group.Healthy+group.Unhealthy), int64(group.Healthy))
		}
	}
	m.priceHints()
	return m
}

func (m *machine) addMemory(zones []Zone) {
	for i := range zones {
		if !slices.ContainsFunc(zones[i].Memory, func(memory ZoneMemory) bool { return memory.Capacity+memory.Allocatable > 0 }) {
			m.memoryless |= MaskOf(zones[i].ID)
		}
		for _, memory := range zones[i].Memory {
			p := m.poolNamed(memory.Type)
			if p == nil {
				p = m.addPool(memory.Type, kindMemory)
			}
			m.addLot(p, MaskOf(zones[i].ID), memory.Allocatable, memory.Allocatable)
		}
	}
}

func (m *machine) addPool(name corev1.ResourceName, k kind) *pool {
	p := &pool{resource: unique.Make(name), kind: k, weight: m.weights[name]}
	m.pools = append(m.pools, p)
	return p
}

func (m *machine) addLot(p *pool, zones Mask, size, allocatable int64) {
	p.lots = append(p.lots, lot{m.lots, zones, size, allocatable})
	p.zones |= zones
	p.allocatable += allocatable
	m.lots++
}

// pool returns nil for a resource that this kubelet does not manage.
func (m *machine) pool(resource key) *pool {
	for _, p := range m.pools {
		if p.resource == resource {
			return p
		}
	}
	return nil
}

func (m *machine) poolNamed(name corev1.ResourceName) *pool {
	for _, p := range m.pools {
		if p.resource.Value() == name {
			return p
		}
	}
	return nil
}

// lotOf returns the lot with exactly these zones, or nil.
func (m *machine) lotOf(name corev1.ResourceName, zones Mask) *lot {
	if p := m.poolNamed(name); p != nil {
		for i := range p.lots {
			if p.lots[i].zones == zones {
				return &p.lots[i]
			}
		}
	}
	return nil
}

// better reports whether the Topology Manager ranks a above b: the narrower,
// then on request the one whose zones are closer together, then the lower ids.
func (m *machine) better(a, b Mask, closest bool) bool {
	if a.Width() != b.Width() {
		return a.Width() < b.Width()
	}
	if closest {
		if da, db := m.spread(a), m.spread(b); da != db {
			return da < db
		}
	}
	return a < b
}

func (m *machine) spread(zones Mask) int { return spreadOf(m.distances, zones) }

// within adds up the accounts of the lots that touch the zones.
func (p *pool) within(zones Mask, accounts []int64) int64 {
	var n int64
	for i := range p.lots {
		if l := &p.lots[i]; l.zones&zones != 0 {
			n += accounts[l.index]
		}
	}
	return n
}

// total adds up the accounts of all lots, those without topology too.
func (p *pool) total(accounts []int64) int64 {
	var n int64
	for i := range p.lots {
		n += accounts[p.lots[i].index]
	}
	return n
}
