package managers

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/cpuset"
)

// sysfs maps paths under devices/system to their contents.
type sysfs map[string]string

// WriteSysfs writes the machine's CPU and NUMA topology under dir, as Linux shows it under /sys.
func (m Machine) WriteSysfs(dir string) error {
	sizes, err := m.pageSizes()
	if err != nil {
		return err
	}
	all := cpuset.New(m.CPUs()...).String()
	files := sysfs{"cpu/online": all, "cpu/present": all, "cpu/possible": all}
	var ids []int
	caches := m.cacheGroups()
	for _, zone := range m.Zones {
		ids = append(ids, zone.ID)
		files.addZone(zone, listed(zone, sizes))
		for _, core := range zone.Cores {
			files.addCore(core, caches[core.L3])
		}
	}
	files["node/online"] = cpuset.New(ids...).String()
	files["node/possible"] = files["node/online"]
	return files.write(filepath.Join(dir, "devices", "system"))
}

func (s sysfs) addZone(zone Zone, pageSizes map[corev1.ResourceName]int64) {
	dir := fmt.Sprintf("node/node%d/", zone.ID)
	s[dir+"cpulist"] = cpuset.New(zone.CPUs()...).String()
	s[dir+"distance"] = strings.Trim(fmt.Sprint(zone.Distances), "[]")
	s[dir+"meminfo"] = fmt.Sprintf("Node %d MemTotal:       %d kB", zone.ID, zone.Memory/1024)
	for name, size := range pageSizes {
		pool := fmt.Sprintf("%shugepages/hugepages-%dkB/", dir, size/1024)
		s[pool+"nr_hugepages"] = strconv.FormatInt(zone.HugePages[name]/size, 10)
	}
}

func (s sysfs) addCore(core Core, sharingL3 []int) {
	siblings, cache := cpuset.New(core.CPUs...).String(), cpuset.New(sharingL3...).String()
	for _, cpu := range core.CPUs {
		dir := fmt.Sprintf("cpu/cpu%d/", cpu)
		s[dir+"topology/core_id"] = strconv.Itoa(core.CPUs[0])
		s[dir+"topology/physical_package_id"] = strconv.Itoa(core.Socket)
		s[dir+"topology/thread_siblings_list"] = siblings
		s[dir+"topology/core_cpus_list"] = siblings
		s[dir+"cache/index3/id"] = strconv.Itoa(core.L3)
		s[dir+"cache/index3/level"] = "3"
		s[dir+"cache/index3/type"] = "Unified"
		s[dir+"cache/index3/shared_cpu_list"] = cache
	}
}

func (s sysfs) write(dir string) error {
	for name, content := range s {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o750); err != nil {
			return err
		}
		if err := os.WriteFile(path, []byte(content+"\n"), 0o600); err != nil {
			return err
		}
	}
	return nil
}
