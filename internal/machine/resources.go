package machine

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/utils/ptr"

	"github.com/nearside-operator/nearside/internal/numa"
	"github.com/nearside-operator/nearside/internal/text/limits"
)

const defaultMaxPods = 110

// The eviction signals that take from what is allocatable.
const signalMemory, signalStorage = "memory.available", "nodefs.available"

var (
	defaultEviction = map[string]string{signalMemory: "100Mi", signalStorage: "10%"}
	signalResources = map[string]corev1.ResourceName{signalMemory: corev1.ResourceMemory, signalStorage: corev1.ResourceEphemeralStorage}
	signals         = []string{
		signalMemory, signalStorage, "nodefs.inodesFree", "imagefs.available", "imagefs.inodesFree",
		"containerfs.available", "containerfs.inodesFree", "pid.available", "allocatableMemory.available",
	}
)

func bytesOf(n int64) resource.Quantity { return *resource.NewQuantity(n, resource.BinarySI) }
func countOf(n int) resource.Quantity   { return *resource.NewQuantity(int64(n), resource.DecimalSI) }

func add(list corev1.ResourceList, name corev1.ResourceName, amount resource.Quantity) {
	sum := amount.DeepCopy()
	sum.Add(list[name])
	list[name] = sum
}

// take stops at zero.
func take(list corev1.ResourceList, name corev1.ResourceName, amount resource.Quantity) {
	left := list[name].DeepCopy()
	left.Sub(amount)
	if left.Sign() < 0 {
		left.Set(0)
	}
	list[name] = left
}

func (m *Machine) capacity() corev1.ResourceList {
	cpus, pods := m.cpus().Len(), int(cmp.Or(m.Kubelet.MaxPods, defaultMaxPods))
	if m.Kubelet.PodsPerCore > 0 {
		pods = min(pods, cpus*int(m.Kubelet.PodsPerCore))
	}
	capacity := corev1.ResourceList{corev1.ResourceCPU: countOf(cpus), corev1.ResourcePods: countOf(pods)}
	if ptr.Deref(m.Kubelet.LocalStorageCapacityIsolation, true) {
		capacity[corev1.ResourceEphemeralStorage] = bytesOf(m.Storage)
	}
	for _, zone := range m.Zones {
		add(capacity, corev1.ResourceMemory, bytesOf(zone.Memory))
		for name, bytes := range zone.HugePages {
			add(capacity, name, bytesOf(bytes))
		}
	}
	for _, pool := range m.Devices {
		healthy, unhealthy := countDevices(pool)
		capacity[pool.Resource] = countOf(healthy + unhealthy)
	}
	maps.Copy(capacity, m.Unmanaged)
	return capacity
}

func countDevices(pool numa.DevicePool) (healthy, unhealthy int) {
	for _, group := range pool.Groups {
		healthy, unhealthy = healthy+group.Healthy, unhealthy+group.Unhealthy
	}
	return healthy, unhealthy + pool.Unlocated
}

func (m *Machine) allocatable(capacity, kept corev1.ResourceList) corev1.ResourceList {
	allocatable := capacity.DeepCopy()
	for name, amount := range kept {
		take(allocatable, name, amount)
	}
	for name, amount := range capacity {
		if isHugePages(name) {
			take(allocatable, corev1.ResourceMemory, amount)
		}
	}
	for _, pool := range m.Devices {
		healthy, _ := countDevices(pool)
		allocatable[pool.Resource] = countOf(healthy)
	}
	return allocatable
}

func isHugePages(name corev1.ResourceName) bool {
	return strings.HasPrefix(string(name), corev1.ResourceHugePagesPrefix)
}

// reservation adds up what the system, the kubelet and hard eviction keep from pods.
func (m *Machine) reservation(capacity corev1.ResourceList) (corev1.ResourceList, error) {
	kept := corev1.ResourceList{}
	listed, err := m.listedCPUs()
	if err := cmp.Or(err,
		addReserved(kept, "systemReserved", m.Kubelet.SystemReserved),
		addReserved(kept, "kubeReserved", m.Kubelet.KubeReserved),
		m.addThresholds(kept, capacity),
	); err != nil {
		return nil, err
	}
	if listed.Len() > 0 {
		kept[corev1.ResourceCPU] = countOf(listed.Len())
	}
	for _, name := range slices.Sorted(maps.Keys(kept)) {
		amount := kept[name]
		if all, has := capacity[name]; !has {
			delete(kept, name)
		} else if amount.Cmp(all) > 0 {
			return nil, fmt.Errorf("systemReserved, kubeReserved and evictionHard keep %s of %s, but the machine has %s", &amount, name, &all)
		}
	}
	return kept, nil
}

// listedCPUs reads reservedSystemCPUs.
func (m *Machine) listedCPUs() (numa.CPUSet, error) {
	list, all := m.Kubelet.ReservedSystemCPUs, m.cpus()
	cpus, err := numa.ParseCPUSet(list)
	switch {
	case err != nil || strings.ContainsAny(list, " \t\r\n"):
		return nil, fmt.Errorf("reservedSystemCPUs: want a list such as \"0-1,16\", without spaces, of the CPUs %s; found %.60q", all, list)
	case cpus.Without(all).Len() > 0:
		return nil, fmt.Errorf("reservedSystemCPUs: %.60q names CPUs that the machine lacks; it has %s", list, all)
	}
	return cpus, nil
}

func addReserved(kept corev1.ResourceList, field string, amounts map[string]string) error {
	for _, name := range slices.Sorted(maps.Keys(amounts)) {
		if !slices.Contains([]string{"cpu", "memory", "ephemeral-storage", "pid"}, name) {
			return fmt.Errorf("%s: only cpu, memory, ephemeral-storage and pid can be reserved, found %.60q", field, name)
		}
		amount, err := limits.ParseAmount(amounts[name])
		if err != nil || amount.Sign() < 0 {
			return fmt.Errorf("%s.%s: want an amount such as 500m or 1Gi, found %.60q", field, name, amounts[name])
		}
		add(kept, corev1.ResourceName(name), amount)
	}
	return nil
}

// Thresholds are the kubelet's evictionHard, with the defaults that apply.
func (m *Machine) Thresholds() map[string]string {
	thresholds := map[string]string{}
	if m.Kubelet.EvictionHard == nil || ptr.Deref(m.Kubelet.MergeDefaultEvictionSettings, false) {
		maps.Copy(thresholds, defaultEviction)
	}
	maps.Copy(thresholds, m.Kubelet.EvictionHard)
	return thresholds
}

func (m *Machine) addThresholds(kept, capacity corev1.ResourceList) error {
	thresholds := m.Thresholds()
	for _, signal := range slices.Sorted(maps.Keys(thresholds)) {
		if err := oneOf("evictionHard", signal, signals...); err != nil {
			return err
		}
		name, reserves := signalResources[signal]
		amount, err := threshold(thresholds[signal], capacity[name])
		if err != nil {
			return fmt.Errorf("evictionHard.%s: %w, found %.60q", signal, err, thresholds[signal])
		}
		if reserves {
			add(kept, name, amount)
		}
	}
	return nil
}

var errThreshold = errors.New("want an amount above 0, such as 100Mi, or 0% to 100%")

func threshold(text string, capacity resource.Quantity) (resource.Quantity, error) {
	number, isShare := strings.CutSuffix(text, "%")
	if !isShare {
		amount, err := limits.ParseAmount(text)
		if err != nil || amount.Sign() <= 0 {
			return amount, errThreshold
		}
		return amount, nil
	}
	percent, err := strconv.ParseFloat(number, 32)
	inRange := percent >= 0 && percent <= 100
	switch {
	case err != nil || !inRange:
		return resource.Quantity{}, errThreshold
	case number == "100": // The kubelet takes this, like 0%, to turn the threshold off.
		return resource.Quantity{}, nil
	}
	// The kubelet keeps the share in single precision.
	return bytesOf(int64(float64(capacity.Value()) * float64(float32(percent)/100))), nil
}

// checkReservedMemory wants what the memory manager keeps in the zones to be what the kubelet keeps in all.
func (m *Machine) checkReservedMemory(kept corev1.ResourceList) error {
	if m.Kubelet.MemoryManagerPolicy != numa.MemoryPolicyStatic {
		return nil
	}
	total := bytesOf(0)
	for i, reservation := range m.Kubelet.ReservedMemory {
		id, amount := reservation.NumaNode, reservation.Limits.Memory()
		index := slices.IndexFunc(m.Zones, func(z Zone) bool { return z.ID == int(id) })
		_, whole := amount.AsInt64()
		switch {
		case index < 0:
			return fmt.Errorf("reservedMemory[%d].numaNode: the machine has no zone %d", i, id)
		case len(reservation.Limits) == 0:
			continue
		case len(reservation.Limits) > 1 || amount.Sign() <= 0 || !whole:
			return fmt.Errorf("reservedMemory[%d].limits: want only memory, as a whole number above 0 such as 1100Mi", i)
		case amount.Value() > m.Zones[index].plainMemory():
			return fmt.Errorf("reservedMemory[%d]: %s is more than zone %d has outside its huge pages; reserve it in another zone", i, amount, id)
		}
		total.Add(*amount)
	}
	if total.IsZero() || total.Cmp(*kept.Memory()) != 0 {
		return fmt.Errorf("memoryManagerPolicy Static and reservedMemory: the zones reserve %s, and systemReserved, kubeReserved and evictionHard keep %s; "+
			"make them equal, and above 0", &total, kept.Memory())
	}
	return nil
}
