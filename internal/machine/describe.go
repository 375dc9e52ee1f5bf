package machine

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/version"

	"github.com/nearside-operator/nearside/internal/numa"
)

// Description is a machine in a fleet file's terms.
type Description struct {
	// Group has the hardware and the kubelet's settings. The caller adds the rest, and validates it.
	Group Group
	// Differences say where the group is not the machine.
	Differences []string

	machine *Machine
}

// Describe fails for a machine that is past a fleet file's limits on zones and CPUs.
func (m *Machine) Describe() (*Description, error) {
	if cpus := m.cpus().Len(); len(m.Zones) > MaxZones || cpus > MaxCPUs {
		return nil, fmt.Errorf("it has %d zones and %d CPUs, and a fleet file allows %d and %d", len(m.Zones), cpus, MaxZones, MaxCPUs)
	}
	d := &Description{machine: m, Group: Group{Zones: len(m.Zones), Kubelet: *m.Kubelet.DeepCopy()}}
	d.describeCores()
	d.describeSockets()
	d.describeDistances()
	d.describeNumbering()
	d.describeCaches()
	d.describeMemory()
	d.describeDevices()
	if m.Zones[len(m.Zones)-1].ID >= len(m.Zones) {
		d.differ("the zones' IDs have gaps, and are renumbered from 0")
	}
	if m.CompareVersion() != 0 {
		d.Group.KubeletVersion = fmt.Sprintf("v1.%d", version.MustParseGeneric(m.Version).Minor())
	}
	return d, nil
}

func (d *Description) differ(format string, args ...any) {
	if difference := fmt.Sprintf(format, args...); !slices.Contains(d.Differences, difference) {
		d.Differences = append(d.Differences, difference)
	}
}

// position gives the group's number for one of the machine's zones, or NoZone.
func (d *Description) position(id int) int {
	return slices.IndexFunc(d.machine.Zones, func(z Zone) bool { return z.ID == id })
}

// shortest gives one value where all are alike.
func shortest[T comparable](values []T) PerZone[T] {
	if slices.ContainsFunc(values, func(value T) bool { return value != values[0] }) {
		return ByZone(values...)
	}
	return Each(values[0])
}

func eachZone[T any](m *Machine, value func(Zone) T) []T {
	var values []T
	for _, zone := range m.Zones {
		values = append(values, value(zone))
	}
	return values
}

// ofCores gives one value where all zones that have cores agree.
func ofCores(m *Machine, value func(Zone) int) PerZone[int] {
	values, distinct := make([]int, len(m.Zones)), sets.New[int]()
	for i, zone := range m.Zones {
		if len(zone.Cores) > 0 {
			values[i] = value(zone)
			distinct.Insert(values[i])
		}
	}
	if distinct.Len() == 1 {
		return Each(slices.Max(values))
	}
	return ByZone(values...)
}

func byThreads(a, b Core) int { return cmp.Compare(len(b.CPUs), len(a.CPUs)) }

func mostThreads(z Zone) int { return len(slices.MinFunc(z.Cores, byThreads).CPUs) }

func (d *Description) describeCores() {
	g := &d.Group
	g.CoresPerZone = shortest(eachZone(d.machine, func(z Zone) int { return len(z.Cores) }))
	if threads := ofCores(d.machine, mostThreads); threads.All != 1 {
		g.ThreadsPerCore = threads
	}
	g.SingleThreadCoresPerZone = ofCores(d.machine, func(z Zone) (count int) {
		most := mostThreads(z)
		for _, core := range z.Cores {
			if len(core.CPUs) == most {
				continue
			}
			count++
			if len(core.CPUs) > 1 {
				d.differ("a core has neither one thread nor as many as its zone's others, and is given one")
			}
		}
		return count
	})
}

func (d *Description) describeSockets() {
	g, sockets := &d.Group, sets.New[int]()
	for _, zone := range d.machine.Zones {
		for _, core := range zone.Cores {
			sockets.Insert(core.Socket)
		}
	}
	// A socket whose zones have no CPUs leaves a gap in the IDs.
	counts := []int{0, sockets.Len(), slices.Max(sets.List(sockets)) + 1, g.Zones}
	for _, same := range []func() bool{d.hasSocketIDs, d.hasSockets} {
		for _, count := range counts {
			g.Sockets = count
			if count >= 0 && count <= g.Zones && g.checkCPUs() == nil && same() {
				return
			}
		}
	}
	g.Sockets = 0
	d.differ("the zones are not shared evenly and in order among the sockets, and each is given a socket of its own")
}

func (d *Description) hasSocketIDs() bool {
	return slices.EqualFunc(d.machine.Zones, d.Group.zoneSockets(), func(z Zone, socket int) bool {
		return !slices.ContainsFunc(z.Cores, func(core Core) bool { return core.Socket != socket })
	})
}

func (d *Description) describeDistances() {
	g := &d.Group
	distances := eachZone(d.machine, func(z Zone) []int { return z.Distances })
	if distances[0] != nil && !slices.EqualFunc(distances, g.layOut(), func(row []int, z Zone) bool { return slices.Equal(row, z.Distances) }) {
		g.Distances = distances
	}
}

// hasSockets reports whether the group parts the cores into sockets as the machine does, whatever their IDs.
func (d *Description) hasSockets() bool {
	described, pairs := d.Group.zoneSockets(), sets.New[[2]int]()
	ours, theirs := sets.New[int](), sets.New[int]()
	for i, zone := range d.machine.Zones {
		for _, core := range zone.Cores {
			pairs.Insert([2]int{described[i], core.Socket})
			ours.Insert(described[i])
			theirs.Insert(core.Socket)
		}
	}
	return pairs.Len() == ours.Len() && pairs.Len() == theirs.Len()
}

// describeNumbering moves reservedSystemCPUs to the same threads, if no numbering gives the machine's IDs.
func (d *Description) describeNumbering() {
	g := &d.Group
	for _, numbering := range []Numbering{"", ThreadsTogether, ZonesInTurn} {
		g.CPUNumbering = numbering
		if slices.EqualFunc(g.layOut(), d.machine.Zones, func(a, b Zone) bool {
			return slices.EqualFunc(a.Cores, b.Cores, func(a, b Core) bool { return slices.Equal(a.CPUs, b.CPUs) })
		}) {
			return
		}
	}
	g.CPUNumbering = ""
	d.differ("the CPUs' IDs follow no cpuNumbering, so they are renumbered, in reservedSystemCPUs too")
	listed, _ := d.machine.listedCPUs() // a list that cannot be read reserves nothing
	var moved []int
	for i, zone := range g.layOut() {
		for j, core := range slices.SortedStableFunc(slices.Values(d.machine.Zones[i].Cores), byThreads) {
			for thread, cpu := range zone.Cores[j].CPUs {
				if listed.Has(core.CPUs[thread]) {
					moved = append(moved, cpu)
				}
			}
		}
	}
	g.Kubelet.ReservedSystemCPUs = numa.CPUSetOf(moved...).String()
}

// describeCaches prefers a size that gives the caches their IDs too.
func (d *Description) describeCaches() {
	largest := ofCores(d.machine, func(z Zone) int {
		cores := map[int]int{}
		for _, core := range z.Cores {
			cores[core.L3]++
		}
		return slices.Max(slices.Collect(maps.Values(cores)))
	})
	sizes := []PerZone[int]{{}, largest, Each(slices.Max(append([]int{largest.All}, largest.List...)))}
	sameSize := func(a, b numa.CoreGroup) bool { return len(a.Cores) == len(b.Cores) }
	switch {
	case d.findCaches(sizes, func(a, b numa.CoreGroup) bool { return sameSize(a, b) && a.Cache == b.Cache }):
	case d.findCaches(sizes, sameSize):
		d.differ("the caches are renumbered")
	default:
		d.Group.CoresPerL3 = largest
		d.differ("a zone's caches differ in size, and are all given that of its largest")
	}
}

// findCaches leaves the group with the first size under which the kubelet sees the same caches.
func (d *Description) findCaches(sizes []PerZone[int], same func(a, b numa.CoreGroup) bool) bool {
	for _, size := range sizes {
		d.Group.CoresPerL3 = size
		described := &Machine{Zones: d.Group.layOut()}
		if slices.EqualFunc(described.Zones, d.machine.Zones, func(a, b Zone) bool {
			return slices.EqualFunc(described.coreGroups(a), d.machine.coreGroups(b), same)
		}) {
			return true
		}
	}
	return false
}

func amountsOf(bytes PerZone[int64]) PerZone[resource.Quantity] {
	if bytes.List == nil {
		return Each(bytesOf(bytes.All))
	}
	var amounts []resource.Quantity
	for _, n := range bytes.List {
		amounts = append(amounts, bytesOf(n))
	}
	return ByZone(amounts...)
}

func (d *Description) describeMemory() {
	g, m := &d.Group, d.machine
	g.MemoryPerZone, g.HugepagesPerZone = amountsOf(shortest(eachZone(m, func(z Zone) int64 { return z.Memory }))), Pools{}
	for name := range m.capacity() {
		if isHugePages(name) {
			g.HugepagesPerZone[name] = amountsOf(shortest(eachZone(m, func(z Zone) int64 { return z.HugePages[name] })))
		}
	}
	if m.Storage != DefaultStorage && m.Storage > 0 {
		g.EphemeralStorage = new(bytesOf(m.Storage))
	}
	for i := range g.Kubelet.ReservedMemory {
		reservation := &g.Kubelet.ReservedMemory[i]
		reservation.NumaNode = int32(d.position(int(reservation.NumaNode)))
	}
	if m.fromReport && len(m.Zones) > 1 && m.Kubelet.MemoryManagerPolicy != numa.MemoryPolicyStatic {
		d.differ("only memoryManagerPolicy Static shows each zone's memory, so the zones with CPUs share it evenly")
	}
}

func (d *Description) describeDevices() {
	g := &d.Group
	g.DevicesPerZone, g.DevicesWithoutZone = Counts{}, map[string]int{}
	for _, pool := range d.machine.Devices {
		name, counts := string(pool.Resource), make([]int, g.Zones)
		for _, group := range pool.Groups {
			zone, count := NoZone, group.Healthy+group.Unhealthy
			if group.Zones != 0 {
				zone = d.position(group.Zones.IDs()[0])
			}
			if zone != NoZone {
				counts[zone] += count
			} else if count > 0 {
				g.DevicesWithoutZone[name] += count
			}
			if group.Zones.Width() > 1 {
				d.differ("a device of %s is attached to several zones, and is put in the first", name)
			}
			if group.Unhealthy > 0 {
				d.differ("unhealthy devices of %s count as healthy", name)
			}
		}
		if slices.Max(counts) > 0 {
			g.DevicesPerZone[name] = shortest(counts)
		}
		if pool.Unlocated > 0 {
			d.differ("unhealthy devices of %s whose zones are not known are left out", name)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(d.machine.Unmanaged)) {
		d.differ("%s is left out, as no device plugin serves it", name)
	}
}
