package numa

import (
	"cmp"
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// Stock is what one zone has of a resource, in CPUs, bytes or healthy devices.
// A device of several zones counts only in the first of them that has CPUs.
type Stock struct {
	Zone int
	// Attached has Zone, and the other zones that its devices name.
	Attached          Mask
	Allocatable, Free int64
	// Stranded is the part of Free that would be in a roomier zone if the node's pods were packed into the
	// fewest zones, and the devices whose zones' CPUs are all taken. An idle node has none, and neither has
	// one under PolicyNone, where no pod is confined to a zone.
	Stranded int64
}

// Stocks lists the zones that have some of the resource, by id.
func (n *Node) Stocks(resource corev1.ResourceName) []Stock {
	p := n.machine.poolNamed(resource)
	if p == nil {
		return nil
	}
	var stocks []Stock
	for zone := range p.zones.All() {
		if stock := n.stockOf(p, zone); stock.Allocatable > 0 {
			stocks = append(stocks, stock)
		}
	}
	if n.machine.policy != PolicyNone {
		strandScattered(stocks)
	}
	return stocks
}

// Strand sets [Stock.Stranded] for devices that the kubelet does not manage, each of which is in one zone.
func (n *Node) Strand(devices []Stock) {
	if n.machine.policy == PolicyNone {
		return
	}
	for i := range devices {
		if n.cpusTaken(devices[i].Attached) {
			devices[i].Stranded = devices[i].Free
		}
	}
	strandScattered(devices)
}

// Stranded adds up [Stock.Stranded] over the zones.
func (n *Node) Stranded(resource corev1.ResourceName) int64 {
	var sum int64
	for _, stock := range n.Stocks(resource) {
		sum += stock.Stranded
	}
	return sum
}

// stockOf counts as stranded only the devices that lack CPUs.
func (n *Node) stockOf(p *pool, zone int) Stock {
	stock := Stock{Zone: zone}
	for i := range p.lots {
		l := &p.lots[i]
		if l.allocatable == 0 || !l.zones.Has(zone) || n.machine.homeOf(l) != zone {
			continue
		}
		free := int64(math.MaxInt64)
		for _, s := range n.states {
			free = min(free, max(s.free[l.index]-s.unseen(p, l), 0))
		}
		stock.Attached |= l.zones
		stock.Allocatable += l.allocatable
		stock.Free += free
		if p.kind == kindDevice && n.cpusTaken(l.zones) {
			stock.Stranded += free
		}
	}
	return stock
}

func (m *machine) homeOf(l *lot) int {
	if m.pinCPUs && l.zones&m.cpus.zones != 0 {
		return (l.zones & m.cpus.zones).first()
	}
	return l.zones.first()
}

// cpusTaken reports whether pods hold all CPUs of zones that have some to give.
func (n *Node) cpusTaken(zones Mask) bool {
	m := n.machine
	if !m.pinCPUs || m.policy == PolicyNone || m.cpus.within(zones, n.states[0].free) > 0 {
		return false
	}
	return slices.ContainsFunc(m.cpus.lots, func(l lot) bool { return l.zones&zones != 0 && l.allocatable > 0 })
}

// strandScattered gathers what is free and not yet stranded in the roomiest zones, and strands what it has to move.
func strandScattered(stocks []Stock) {
	usable := func(s *Stock) int64 { return s.Free - s.Stranded }
	roomiest := make([]*Stock, len(stocks))
	var left int64
	for i := range stocks {
		roomiest[i] = &stocks[i]
		left += usable(&stocks[i])
	}
	slices.SortStableFunc(roomiest, func(a, b *Stock) int { return cmp.Compare(usable(b), usable(a)) })
	for _, stock := range roomiest {
		gathered := min(left, stock.Allocatable-stock.Stranded)
		left -= gathered
		stock.Stranded += max(usable(stock)-gathered, 0)
	}
}
