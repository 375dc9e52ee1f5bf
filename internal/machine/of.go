package machine

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/kubelet/config/v1beta1"

	"github.com/nearside-operator/nearside/internal/numa"
	"github.com/nearside-operator/nearside/internal/text/limits"
)

// Of returns the machine behind a node and its report, with settings under which [Machine.Idle] gives both again, less the pods.
//
// Two things cannot be seen from outside. What the kubelet keeps is all put in systemReserved, but for the eviction thresholds.
// And without the Static memory policy, the zones that have CPUs share the node's memory and huge pages evenly.
func Of(node *corev1.Node, report *numa.Report) (*Machine, error) {
	switch {
	case report.Foreign:
		return nil, errors.New("its report is another exporter's, which does not tell its cores and settings")
	case report.Config.TopologyPolicy == numa.PolicyUnknown:
		return nil, errors.New("its exporter cannot read the kubelet's configuration")
	}
	capacity := corev1.ResourceList{}
	maps.Copy(capacity, node.Status.Allocatable)
	maps.Copy(capacity, node.Status.Capacity)
	m := &Machine{
		Storage: capacity.StorageEphemeral().Value(), Devices: report.Devices, Unmanaged: corev1.ResourceList{},
		Version: cmp.Or(report.Config.Version, node.Status.NodeInfo.KubeletVersion), Kubelet: settingsOf(&report.Config), fromReport: true,
	}
	for i := range report.Zones {
		m.Zones = append(m.Zones, zoneOf(&report.Zones[i]))
	}
	if m.cpus().Len() == 0 {
		return nil, errors.New("its report has no CPUs")
	}
	for _, name := range report.Unmanaged {
		m.Unmanaged[name] = capacity[name]
	}
	if report.Config.MemoryPolicy != numa.MemoryPolicyStatic {
		m.shareMemory(capacity)
	}
	m.Kubelet.ReservedMemory = reservationsOf(report)
	m.keepCPUs(report, node.Status.Allocatable)
	m.keepRest(capacity, node.Status.Allocatable)
	if _, err := m.Idle(); err != nil {
		return nil, fmt.Errorf("its report and its resources fit no kubelet's settings: %w", err)
	}
	return m, nil
}

// unlessDefault leaves a default unsaid.
func unlessDefault[T comparable](value, standard T) (said T) {
	if value != standard {
		said = value
	}
	return said
}

func settingsOf(config *numa.Config) v1beta1.KubeletConfiguration {
	c := v1beta1.KubeletConfiguration{
		TopologyManagerPolicy:        string(unlessDefault(config.TopologyPolicy, numa.PolicyNone)),
		TopologyManagerScope:         string(unlessDefault(config.TopologyScope, numa.ScopeContainer)),
		TopologyManagerPolicyOptions: maps.Clone(config.TopologyOptions),
		CPUManagerPolicy:             unlessDefault(config.CPUPolicy, numa.CPUPolicyNone),
		CPUManagerPolicyOptions:      maps.Clone(config.CPUOptions),
		MemoryManagerPolicy:          unlessDefault(config.MemoryPolicy, numa.MemoryPolicyNone),
		ReservedSystemCPUs:           config.ReservedSystemCPUs,
		FeatureGates:                 map[string]bool{},
	}
	period, _ := time.ParseDuration(config.CPUReconcilePeriod) // none is the default
	c.CPUManagerReconcilePeriod.Duration = unlessDefault(period, defaultReconcilePeriod)
	maps.Copy(c.FeatureGates, config.Gates)
	// A report leaves out the gates that only unlock options.
	allBeta, named := config.Gates[numa.GateAllBeta]
	for option := range config.CPUOptions {
		if gate := cpuOptionGates[option]; gate == gateAlphaOptions || gate == gateBetaOptions && named && !allBeta {
			c.FeatureGates[gate] = true
		}
	}
	return c
}

func zoneOf(reported *numa.Zone) Zone {
	zone := Zone{ID: reported.ID, Distances: reported.Distances, HugePages: map[corev1.ResourceName]int64{}}
	for _, group := range reported.Cores {
		for _, core := range group.Cores {
			zone.Cores = append(zone.Cores, Core{CPUs: core.IDs(), Socket: group.Socket, L3: group.Cache})
		}
	}
	slices.SortFunc(zone.Cores, func(a, b Core) int { return cmp.Compare(a.CPUs[0], b.CPUs[0]) })
	for _, account := range reported.Memory {
		if account.Type == corev1.ResourceMemory {
			zone.Memory = account.Capacity
		} else {
			zone.HugePages[account.Type] = account.Capacity
		}
	}
	return zone
}

// shareMemory deals whole pages and KiB out to the zones that have CPUs.
func (m *Machine) shareMemory(capacity corev1.ResourceList) {
	var takers []*Zone
	for i := range m.Zones {
		if len(m.Zones[i].Cores) > 0 {
			takers = append(takers, &m.Zones[i])
		}
	}
	share := func(bytes, unit int64, position int) int64 {
		count := int64(len(takers))
		return (bytes/unit + count - 1 - int64(position)) / count * unit
	}
	plain := capacity.Memory().Value()
	for name, amount := range capacity {
		size := pageSize(name)
		if size == 0 {
			continue
		}
		plain -= amount.Value()
		for i := range m.Zones {
			m.Zones[i].HugePages[name] = 0
		}
		for position, zone := range takers {
			zone.HugePages[name] = share(amount.Value(), size, position)
			zone.Memory += zone.HugePages[name]
		}
	}
	for position, zone := range takers {
		zone.Memory += share(plain, 1<<10, position)
	}
}

// reservationsOf reads a report's reservedMemory, as in "0: memory=1Gi; 1: memory=1Gi". Without one it goes by the zones' accounts.
func reservationsOf(report *numa.Report) []v1beta1.MemoryReservation {
	var reservations []v1beta1.MemoryReservation
	for entry := range strings.SplitSeq(report.Config.ReservedMemory, "; ") {
		zone, amounts, _ := strings.Cut(entry, ": ")
		id, err := strconv.ParseInt(zone, 10, 32)
		if err != nil {
			continue
		}
		reservation := v1beta1.MemoryReservation{NumaNode: int32(id), Limits: corev1.ResourceList{}}
		for pair := range strings.SplitSeq(amounts, ", ") {
			name, amount, _ := strings.Cut(pair, "=")
			reservation.Limits[corev1.ResourceName(name)], _ = limits.ParseAmount(amount) // Idle refuses the 0 of a bad one
		}
		reservations = append(reservations, reservation)
	}
	if reservations != nil {
		return reservations
	}
	for i := range report.Zones {
		zone := &report.Zones[i]
		for _, account := range zone.Memory {
			if kept := zoneOf(zone).plainMemory() - account.Allocatable; account.Type == corev1.ResourceMemory && kept > 0 {
				reservations = append(reservations, v1beta1.MemoryReservation{NumaNode: int32(zone.ID), Limits: corev1.ResourceList{account.Type: bytesOf(kept)}})
			}
		}
	}
	return reservations
}

func (m *Machine) reserve(name corev1.ResourceName, amount resource.Quantity) {
	if amount.Sign() <= 0 {
		return
	}
	if m.Kubelet.SystemReserved == nil {
		m.Kubelet.SystemReserved = map[string]string{}
	}
	m.Kubelet.SystemReserved[string(name)] = amount.String()
}

// keepCPUs gives the reserved CPUs as an amount where the kubelet picked them, and else lists them.
func (m *Machine) keepCPUs(report *numa.Report, allocatable corev1.ResourceList) {
	if m.Kubelet.ReservedSystemCPUs != "" {
		return
	}
	all := m.cpus().Len()
	kept := countOf(all)
	kept.Sub(*allocatable.Cpu())
	count := int(min(max(kept.Value(), 0), int64(all)))
	if report.Config.CPUPolicy == numa.CPUPolicyStatic && !report.PickReserved(count).Equal(report.Reserved) {
		m.Kubelet.ReservedSystemCPUs = report.Reserved.String()
		return
	}
	m.reserve(corev1.ResourceCPU, kept)
}

// keepRest sets the limit on pods, and what is kept of memory and storage. The default thresholds stay where they fit.
func (m *Machine) keepRest(capacity, allocatable corev1.ResourceList) {
	m.Kubelet.MaxPods = unlessDefault(int32(capacity.Pods().Value()), defaultMaxPods)
	if m.Storage == 0 {
		m.Kubelet.LocalStorageCapacityIsolation = new(false)
	}
	kept := map[string]int64{signalMemory: m.keptMemory(allocatable), signalStorage: m.Storage - allocatable.StorageEphemeral().Value()}
	thresholds := maps.Clone(defaultEviction)
	for signal, name := range signalResources {
		standard, _ := threshold(defaultEviction[signal], capacity[name]) // the defaults are valid
		if kept[signal] < standard.Value() {
			thresholds[signal], m.Kubelet.EvictionHard = "0%", thresholds
			standard.Set(0)
		}
		m.reserve(name, bytesOf(kept[signal]-standard.Value()))
	}
}

func (m *Machine) keptMemory(allocatable corev1.ResourceList) (bytes int64) {
	if m.Kubelet.MemoryManagerPolicy == numa.MemoryPolicyStatic {
		for _, reservation := range m.Kubelet.ReservedMemory {
			bytes += reservation.Limits.Memory().Value()
		}
		return bytes
	}
	for _, zone := range m.Zones {
		bytes += zone.plainMemory()
	}
	return bytes - allocatable.Memory().Value()
}
