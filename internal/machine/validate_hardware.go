package machine

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/nearside-operator/nearside/internal/numa"
	"github.com/nearside-operator/nearside/internal/text/limits"
)

// maxDistance is the most that the firmware's table can hold.
const maxDistance = 255

var minMemory, maxMemory, maxStorage = resource.MustParse("256Mi"), resource.MustParse("64Ti"), resource.MustParse("64Pi")

func (g *Group) checkCores() error {
	if err := cmp.Or(g.checkRange("coresPerZone", g.CoresPerZone, MaxCPUs), g.checkRange("threadsPerCore", g.ThreadsPerCore, MaxThreadsPerCore)); err != nil {
		return err
	}
	mostCores := slices.Max(append([]int{g.CoresPerZone.All}, g.CoresPerZone.List...))
	if err := cmp.Or(
		within("coresPerZone", mostCores, 1, MaxCPUs),
		g.checkRange("coresPerL3", g.CoresPerL3, mostCores),
		g.SingleThreadCoresPerZone.check("singleThreadCoresPerZone", g.Zones, func(field string, zone, count int) error {
			return within(field, count, 0, cmp.Or(g.CoresPerZone.In(zone), mostCores))
		}),
		oneOf("cpuNumbering", cmp.Or(g.CPUNumbering, ThreadsApart), numberings...),
	); err != nil {
		return err
	}
	return g.checkCPUs()
}

func (g *Group) checkCPUs() error {
	cpus, withCPUs := 0, g.zonesWithCPUs()
	for _, zone := range withCPUs {
		if g.ThreadsPerCore.List != nil && g.ThreadsPerCore.In(zone) == 0 {
			return fmt.Errorf("threadsPerCore[%d]: want 1 to %d for a zone that has cores, found 0", zone, MaxThreadsPerCore)
		}
		cpus += len(Zone{Cores: g.cores(zone, noSocket)}.CPUs())
	}
	switch {
	case cpus > MaxCPUs:
		return fmt.Errorf("coresPerZone: makes %d CPUs in all, and a node has at most %d", cpus, MaxCPUs)
	case g.Sockets > 0 && g.Zones%g.Sockets != 0 && len(withCPUs)%g.Sockets != 0:
		return fmt.Errorf("sockets: %d zones cannot be shared evenly among %d", len(withCPUs), g.Sockets)
	}
	return nil
}

func (g *Group) checkDistances() error {
	if g.Distances == nil {
		return nil
	}
	if len(g.Distances) != g.Zones || slices.ContainsFunc(g.Distances, func(row []int) bool { return len(row) != g.Zones }) {
		return fmt.Errorf("distances: want %d rows of %[1]d numbers, as numactl --hardware shows them", g.Zones)
	}
	for zone, row := range g.Distances {
		for other, distance := range row {
			if err := within(fmt.Sprintf("distances[%d][%d]", zone, other), distance, localDistance, maxDistance); err != nil {
				return err
			}
		}
	}
	return nil
}

func (g *Group) checkMemory() error {
	var left []resource.Quantity
	err := g.MemoryPerZone.check("memoryPerZone", g.Zones, func(field string, _ int, amount resource.Quantity) error {
		left = append(left, amount.DeepCopy())
		without := amount.IsZero() && g.MemoryPerZone.List != nil
		if !without && (amount.Cmp(minMemory) < 0 || amount.Cmp(maxMemory) > 0 || amount.Value()%1024 != 0) {
			return fmt.Errorf("%s: want whole KiB from %s to %s, such as 64Gi, found %s", field, &minMemory, &maxMemory, &amount)
		}
		return nil
	})
	switch storage := g.EphemeralStorage; {
	case err != nil:
		return err
	case !slices.ContainsFunc(left, func(amount resource.Quantity) bool { return !amount.IsZero() }):
		return errors.New("memoryPerZone: no zone has memory; give one an amount such as 64Gi")
	case storage != nil && (storage.Cmp(minMemory) < 0 || storage.Cmp(maxStorage) > 0):
		return fmt.Errorf("ephemeralStorage: want %s to %s, such as 500Gi, found %s", &minMemory, &maxStorage, storage)
	}
	for _, name := range slices.Sorted(maps.Keys(g.HugepagesPerZone)) {
		if err := g.checkPages(name, left); err != nil {
			return err
		}
	}
	return nil
}

// checkPages takes one size's pools from what each zone has left.
func (g *Group) checkPages(name corev1.ResourceName, left []resource.Quantity) error {
	size := pageSize(name)
	if size == 0 {
		return fmt.Errorf("hugepagesPerZone: want a name such as hugepages-2Mi or hugepages-1Gi, found %.60q", name)
	}
	return g.HugepagesPerZone[name].check("hugepagesPerZone."+string(name), g.Zones, func(field string, zone int, amount resource.Quantity) error {
		left[zone].Sub(amount)
		switch {
		case amount.Sign() > 0 && left[zone].Sign() <= 0:
			return fmt.Errorf("%s: %s leaves nothing of memoryPerZone in zone %d, which includes huge pages", field, &amount, zone)
		case amount.Sign() < 0 || amount.Value()%size != 0:
			return fmt.Errorf("%s: want the size of the pool, a multiple of %s, found %s", field, new(bytesOf(size)), &amount)
		}
		return nil
	})
}

// pageSize is 0 for a name that no kubelet gives a pool.
func pageSize(name corev1.ResourceName) int64 {
	text, isPages := strings.CutPrefix(string(name), corev1.ResourceHugePagesPrefix)
	size, err := limits.ParseAmount(text)
	if !isPages || err != nil || size.Cmp(maxMemory) > 0 {
		return 0
	}
	if bytes := size.Value(); bytes >= 64<<10 && bytes&(bytes-1) == 0 && new(bytesOf(bytes)).String() == text {
		return bytes
	}
	return 0
}

func (g *Group) checkDevices() error {
	names := g.deviceNames()
	if len(names) > MaxDeviceKinds {
		return fmt.Errorf("devicesPerZone and devicesWithoutZone: want at most %d kinds, found %d", MaxDeviceKinds, len(names))
	}
	for _, name := range names {
		field := "devicesWithoutZone"
		if _, inZones := g.DevicesPerZone[name]; inZones {
			field = "devicesPerZone"
		}
		if err := cmp.Or(
			checkExtendedName(field, name),
			g.checkRange("devicesPerZone."+name, g.DevicesPerZone[name], MaxDevicesPerZone),
			within("devicesWithoutZone."+name, g.DevicesWithoutZone[name], 0, MaxDevicesPerZone),
		); err != nil {
			return err
		}
		if g.sum(g.DevicesPerZone[name])+g.DevicesWithoutZone[name] == 0 {
			return fmt.Errorf("%s.%s: missing or 0; want a device, or remove it", field, name)
		}
	}
	return nil
}

func checkExtendedName(field, name string) error {
	// A quota names the resource with this prefix, so that must be a valid name too.
	const quota = corev1.DefaultResourceRequestsPrefix
	if !numa.IsExtended(corev1.ResourceName(name)) || strings.HasPrefix(name, quota) || len(validation.IsQualifiedName(quota+name)) > 0 {
		return fmt.Errorf("%s: want a name with a domain, such as example.com/nic, found %.60q", field, name)
	}
	return nil
}
