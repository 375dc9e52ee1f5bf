package machine

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/nearside-operator/nearside/internal/exporter/kubelet"
	"github.com/nearside-operator/nearside/internal/numa"
	"github.com/nearside-operator/nearside/internal/version"
)

const defaultReconcilePeriod = 10 * time.Second

// Idle is what a machine shows to the cluster while it has no pod.
type Idle struct {
	// Report names no node.
	Report                *numa.Report
	Capacity, Allocatable corev1.ResourceList
}

// Idle fails for the settings of alignment and reservation with which the kubelet would not start.
// The error begins with their field in a KubeletConfiguration.
func (m *Machine) Idle() (*Idle, error) {
	if err := cmp.Or(checkTextAmounts(&m.Kubelet), m.checkSettings()); err != nil {
		return nil, err
	}
	capacity := m.capacity()
	kept, err := m.reservation(capacity)
	if err != nil {
		return nil, err
	}
	config, err := m.config()
	if err != nil {
		return nil, err
	}
	report := m.Report(config, nil)
	if report.Reserved, err = m.reservedCPUs(report, kept); err != nil {
		return nil, err
	}
	if err := m.checkReservedMemory(kept); err != nil {
		return nil, err
	}
	report.Exporter = version.Version
	return &Idle{Report: report, Capacity: capacity, Allocatable: m.allocatable(capacity, kept)}, nil
}

// config returns what the exporter reads from the kubelet, which has filled in its defaults.
func (m *Machine) config() (numa.Config, error) {
	c := m.Kubelet
	c.TopologyManagerPolicy = cmp.Or(c.TopologyManagerPolicy, string(numa.PolicyNone))
	c.TopologyManagerScope = cmp.Or(c.TopologyManagerScope, string(numa.ScopeContainer))
	c.CPUManagerPolicy = cmp.Or(c.CPUManagerPolicy, numa.CPUPolicyNone)
	c.MemoryManagerPolicy = cmp.Or(c.MemoryManagerPolicy, numa.MemoryPolicyNone)
	c.CPUManagerReconcilePeriod.Duration = cmp.Or(c.CPUManagerReconcilePeriod.Duration, defaultReconcilePeriod)
	document, err := json.Marshal(c)
	if err != nil {
		return numa.Config{}, err
	}
	config, err := kubelet.ParseConfig(document)
	config.Version, config.Source = m.Version, "configz"
	if c.EnableDebuggingHandlers != nil && !*c.EnableDebuggingHandlers {
		config.Source = "file"
	}
	return config, err
}

// reservedCPUs returns those that the CPU manager never hands out. Without the static policy, that is all of them.
func (m *Machine) reservedCPUs(report *numa.Report, kept corev1.ResourceList) (numa.CPUSet, error) {
	all := m.cpus()
	if report.Config.CPUPolicy != numa.CPUPolicyStatic {
		return all, nil
	}
	count := int(kept.Cpu().Value())
	switch count {
	case 0:
		return nil, errors.New("cpuManagerPolicy: static needs CPUs for the system; set reservedSystemCPUs, or cpu in kubeReserved or systemReserved")
	case all.Len():
		return nil, fmt.Errorf("reservedSystemCPUs, kubeReserved and systemReserved keep all %d CPUs; leave some for pods", count)
	}
	if listed, err := m.listedCPUs(); err != nil || listed.Len() > 0 {
		return listed, err
	}
	picked := report.PickReserved(count)
	if picked.Len() != count {
		return nil, fmt.Errorf("cpuManagerPolicyOptions: the kubelet cannot pick %d CPUs for the system under them; set reservedSystemCPUs", count)
	}
	return picked, nil
}

// Report returns the idle machine's report under settings that are taken on trust. Of m.Kubelet it reads only reservedMemory.
func (m *Machine) Report(config numa.Config, reserved numa.CPUSet) *numa.Report {
	report := &numa.Report{Config: config, Reserved: reserved, Devices: m.Devices, Unmanaged: slices.Sorted(maps.Keys(m.Unmanaged))}
	for _, zone := range m.Zones {
		reported := numa.Zone{ID: zone.ID, Distances: zone.Distances, Cores: m.coreGroups(zone)}
		// Only the memory manager's static policy keeps accounts.
		if config.MemoryPolicy == numa.MemoryPolicyStatic {
			reported.Memory, reported.Cells = m.memoryAccounts(zone), numa.MaskOf(zone.ID)
		}
		report.Zones = append(report.Zones, reported)
	}
	return report
}

// cacheSizes counts the CPUs of each cache.
func (m *Machine) cacheSizes() map[int]int {
	sizes := map[int]int{}
	for _, zone := range m.Zones {
		for _, core := range zone.Cores {
			sizes[core.L3] += len(core.CPUs)
		}
	}
	return sizes
}

func (m *Machine) coreGroups(z Zone) []numa.CoreGroup {
	cacheSizes := m.cacheSizes()
	var groups []numa.CoreGroup
	for _, core := range z.Cores {
		// A kubelet does not see a cache that it takes for the whole zone's, and goes by the socket.
		if !m.fromReport && cacheSizes[core.L3] == len(z.Cores)*len(core.CPUs) {
			core.L3 = core.Socket
		}
		i := slices.IndexFunc(groups, func(g numa.CoreGroup) bool { return g.Socket == core.Socket && g.Cache == core.L3 })
		if i < 0 {
			i, groups = len(groups), append(groups, numa.CoreGroup{Socket: core.Socket, Cache: core.L3})
		}
		groups[i].Cores = append(groups[i].Cores, numa.CPUSetOf(core.CPUs...))
	}
	return groups
}

func (m *Machine) memoryAccounts(zone Zone) []numa.ZoneMemory {
	var accounts []numa.ZoneMemory
	for _, name := range slices.Sorted(maps.Keys(zone.HugePages)) {
		bytes := zone.HugePages[name]
		accounts = append(accounts, numa.ZoneMemory{Type: name, Capacity: bytes, Allocatable: bytes, Free: bytes})
	}
	left := zone.plainMemory()
	for _, reservation := range m.Kubelet.ReservedMemory {
		if int(reservation.NumaNode) == zone.ID {
			left -= reservation.Limits.Memory().Value()
		}
	}
	return append(accounts, numa.ZoneMemory{Type: corev1.ResourceMemory, Capacity: zone.Memory, Allocatable: left, Free: left})
}
