package kubelet

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/nearside-operator/nearside/internal/numa"
)

const (
	nodesDir = "devices/system/node"
	cpusDir  = "devices/system/cpu"
)

// ReadMachine reads the zones from a sysfs. Of each kind of memory it fills in only the capacity.
func ReadMachine(sysfs fs.FS) ([]numa.Zone, error) {
	ids, err := numbered(sysfs, nodesDir, "node", "")
	if err != nil {
		return nil, err
	}
	if len(ids) == 0 {
		return nil, fmt.Errorf("%s lists no NUMA node; mount the host's /sys, on a kernel with NUMA support", nodesDir)
	}
	zones := make([]numa.Zone, len(ids))
	for i, id := range ids {
		if id >= numa.MaxZones {
			return nil, fmt.Errorf("NUMA node %d is past the kubelet's own limit of %d", id, numa.MaxZones-1)
		}
		if zones[i], err = readZone(sysfs, id, len(ids)); err != nil {
			return nil, fmt.Errorf("NUMA node %d: %w", id, err)
		}
	}
	return zones, nil
}

func readZone(sysfs fs.FS, id, zoneCount int) (zone numa.Zone, err error) {
	dir := path.Join(nodesDir, "node"+strconv.Itoa(id))
	zone.ID = id
	if zone.Cores, err = readCores(sysfs, dir); err != nil {
		return zone, err
	}
	if zone.Memory, err = readMemory(sysfs, dir); err != nil {
		return zone, err
	}
	// The kernel lists distances by position among the online nodes, not by id.
	if zone.Distances, err = readInts(sysfs, dir+"/distance"); errors.Is(err, fs.ErrNotExist) {
		return zone, nil
	}
	if err == nil && len(zone.Distances) != zoneCount {
		err = fmt.Errorf("%s/distance has %d values for %d nodes", dir, len(zone.Distances), zoneCount)
	}
	return zone, err
}

// readCores groups a zone's CPUs into cores, and the cores by socket and cache.
func readCores(sysfs fs.FS, dir string) ([]numa.CoreGroup, error) {
	cpus, err := readCPUList(sysfs, dir+"/cpulist")
	if err != nil {
		return nil, err
	}
	type core struct{ socket, id int }
	var cores []core
	threads := map[core][]int{}
	for cpu := range cpus.All() {
		topology := fmt.Sprintf("%s/cpu%d/topology/", cpusDir, cpu)
		socket, socketErr := readInt(sysfs, topology+"physical_package_id")
		id, idErr := readInt(sysfs, topology+"core_id")
		if err := cmp.Or(socketErr, idErr); errors.Is(err, fs.ErrNotExist) {
			continue // offline
		} else if err != nil {
			return nil, err
		}
		c := core{socket, id}
		if threads[c] == nil {
			cores = append(cores, c)
		}
		threads[c] = append(threads[c], cpu)
	}

	var groups []numa.CoreGroup
	for _, c := range cores {
		cache, ok := partialCache(sysfs, threads[c][0], len(cores)*len(threads[c]))
		if !ok {
			cache = c.socket
		}
		i := slices.IndexFunc(groups, func(g numa.CoreGroup) bool { return g.Socket == c.socket && g.Cache == cache })
		if i < 0 {
			i, groups = len(groups), append(groups, numa.CoreGroup{Socket: c.socket, Cache: cache})
		}
		groups[i].Cores = append(groups[i].Cores, numa.CPUSetOf(threads[c]...))
	}
	return groups, nil
}

// partialCache returns the id of a CPU's L3 cache. Like the kubelet, it does
// not count a cache that serves exactly one zone.
func partialCache(sysfs fs.FS, cpu, zoneCPUs int) (id int, ok bool) {
	caches := fmt.Sprintf("%s/cpu%d/cache", cpusDir, cpu)
	indexes, _ := numbered(sysfs, caches, "index", "")
	for _, index := range indexes {
		dir := fmt.Sprintf("%s/index%d/", caches, index)
		if level, err := readInt(sysfs, dir+"level"); err != nil || level < 3 {
			continue
		}
		if sharing, err := readCPUList(sysfs, dir+"shared_cpu_list"); err == nil && sharing.Len() != zoneCPUs {
			id, _ = readInt(sysfs, dir+"id") // some ARM kernels give none, which the kubelet reads as 0
			return id, true
		}
	}
	return 0, false
}

func readMemory(sysfs fs.FS, dir string) ([]numa.ZoneMemory, error) {
	meminfo, err := fs.ReadFile(sysfs, dir+"/meminfo")
	if err != nil {
		return nil, err
	}
	_, rest, _ := strings.Cut(string(meminfo), "MemTotal:")
	var kib int64
	if _, err := fmt.Sscan(rest, &kib); err != nil {
		return nil, fmt.Errorf("%s/meminfo has no MemTotal", dir)
	}
	memory := []numa.ZoneMemory{{Type: corev1.ResourceMemory, Capacity: kib << 10}}

	sizes, err := numbered(sysfs, dir+"/hugepages", "hugepages-", "kB")
	if err != nil {
		return nil, err
	}
	for _, size := range sizes {
		pages, err := readInt(sysfs, fmt.Sprintf("%s/hugepages/hugepages-%dkB/nr_hugepages", dir, size))
		if err != nil {
			return nil, err
		}
		pageSize := resource.NewQuantity(int64(size)<<10, resource.BinarySI)
		memory = append(memory, numa.ZoneMemory{
			Type:     corev1.ResourceName(corev1.ResourceHugePagesPrefix + pageSize.String()),
			Capacity: int64(pages) * pageSize.Value(),
		})
	}
	return memory, nil
}

// numbered returns, in ascending order, each N for which dir has an entry named prefix+N+suffix.
func numbered(sysfs fs.FS, dir, prefix, suffix string) ([]int, error) {
	entries, err := fs.ReadDir(sysfs, dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var numbers []int
	for _, entry := range entries {
		digits, ok := strings.CutPrefix(strings.TrimSuffix(entry.Name(), suffix), prefix)
		if n, err := strconv.Atoi(digits); ok && err == nil && n >= 0 {
			numbers = append(numbers, n)
		}
	}
	slices.Sort(numbers)
	return numbers, nil
}

func readCPUList(sysfs fs.FS, name string) (numa.CPUSet, error) {
	text, err := fs.ReadFile(sysfs, name)
	if err != nil {
		return nil, err
	}
	cpus, err := numa.ParseCPUSet(string(text))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return cpus, nil
}

func readInts(sysfs fs.FS, name string) ([]int, error) {
	text, err := fs.ReadFile(sysfs, name)
	if err != nil {
		return nil, err
	}
	var values []int
	for field := range strings.FieldsSeq(string(text)) {
		value, err := strconv.Atoi(field)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		values = append(values, value)
	}
	return values, nil
}

func readInt(sysfs fs.FS, name string) (int, error) {
	values, err := readInts(sysfs, name)
	if err != nil {
		return 0, err
	}
	if len(values) != 1 {
		return 0, fmt.Errorf("%s does not hold one number", name)
	}
	return values[0], nil
}
