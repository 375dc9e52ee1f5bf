package kubelet

import (
	"maps"
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/nearside-operator/nearside/internal/numa"
)

// deviceCounts counts devices by the zones that they are attached to.
type deviceCounts map[numa.Mask]int

func (c deviceCounts) total() (n int) {
	for _, count := range c {
		n += count
	}
	return n
}

// addDevices sorts the node's extended resources into device pools and the rest.
func (b *builder) addDevices() {
	plugins := b.plugins()
	for _, resource := range slices.Sorted(maps.Keys(plugins)) {
		b.report.Devices = append(b.report.Devices, b.pool(resource))
	}
	for resource, capacity := range b.NodeCapacity {
		// The kubelet leaves a capacity of 0 behind when a plugin has gone; it may come back.
		if numa.IsExtended(resource) && !plugins[resource] && !capacity.IsZero() {
			b.report.Unmanaged = append(b.report.Unmanaged, resource)
		}
	}
	slices.Sort(b.report.Unmanaged)
}

// plugins returns the resources that a device plugin serves.
func (b *builder) plugins() map[corev1.ResourceName]bool {
	plugins := map[corev1.ResourceName]bool{}
	for resource := range b.healthy {
		plugins[resource] = true
	}
	if b.state != nil {
		for resource := range b.state.Registered {
			plugins[resource] = true
		}
	}
	for resource, capacity := range b.NodeCapacity {
		// Only a plugin's resource can have less allocatable than capacity.
		allocatable, stated := b.NodeAllocatable[resource]
		if numa.IsExtended(resource) && !capacity.IsZero() && (b.known(resource) != nil || stated && allocatable.Cmp(capacity) < 0) {
			plugins[resource] = true
		}
	}
	return plugins
}

func (b *builder) known(resource corev1.ResourceName) *numa.DevicePool {
	if i := slices.IndexFunc(b.Known, func(p numa.DevicePool) bool { return p.Resource == resource }); i >= 0 {
		return &b.Known[i]
	}
	return nil
}

// pool counts one resource's devices. The kubelet lists only the healthy ones. The Node's
// capacity gives the number of the others, and earlier reports and pods' grants give their zones.
func (b *builder) pool(resource corev1.ResourceName) numa.DevicePool {
	healthy := deviceCounts{}
	for _, zones := range b.healthy[resource] {
		healthy[b.place(zones)]++
	}
	missing := b.missing(resource, healthy)
	if unlisted := b.unlistedHealthy(resource, healthy, missing); unlisted > 0 {
		healthy[0] += unlisted
		missing = b.missing(resource, healthy)
	}

	pool := numa.DevicePool{Resource: resource}
	if capacity, ok := b.NodeCapacity[resource]; ok {
		pool.Unlocated = missing.fit(max(int(capacity.Value())-healthy.total(), 0))
	}
	for _, zones := range sets.List(sets.KeySet(healthy).Union(sets.KeySet(missing))) {
		pool.Groups = append(pool.Groups, numa.DeviceGroup{Zones: zones, Healthy: healthy[zones], Unhealthy: missing[zones]})
	}
	return pool
}

// fit adjusts c to a total of n devices, and returns how many of them have no known zone.
// If n is below c's total, devices were removed, and no source says from which zones.
func (c deviceCounts) fit(n int) (unlocated int) {
	if c.total() <= n {
		return n - c.total()
	}
	if n > 0 && len(c) == 1 {
		for zones := range c {
			c[zones] = n
		}
		return 0
	}
	clear(c)
	return n
}

// missing counts the devices that were reported before, or that a pod holds, and are not healthy now.
func (b *builder) missing(resource corev1.ResourceName, healthy deviceCounts) deviceCounts {
	held := map[string]numa.Mask{}
	for _, pod := range b.Pods {
		grants := b.listed[pod.NamespacedName]
		if b.state != nil && !pod.Ended {
			grants = b.state.Pods[pod.localUID]
		}
		for _, grant := range grants {
			maps.Copy(held, grant.Devices[resource])
		}
	}
	missing := deviceCounts{}
	for id, zones := range held {
		if _, ok := b.healthy[resource][id]; !ok && b.place(zones) != 0 {
			missing[b.place(zones)]++
		}
	}
	if known := b.known(resource); known != nil {
		for _, group := range known.Groups {
			if gone := group.Healthy + group.Unhealthy - healthy[group.Zones]; gone > missing[group.Zones] {
				missing[group.Zones] = gone
			}
		}
	}
	return missing
}

// unlistedHealthy counts healthy devices with a present but empty topology,
// which the pod-resources API leaves out. The Node and the checkpoint count
// them, but both go on counting a device for a while after it has failed.
func (b *builder) unlistedHealthy(resource corev1.ResourceName, listed, missing deviceCounts) int {
	located := missing.total() - missing[0]
	n := 0
	if b.state != nil {
		n = len(b.state.Registered[resource]) - listed.total()
	} else if located == 0 && listed.total() == listed[0] {
		n = math.MaxInt
	}
	capacity, onNode := b.NodeCapacity[resource]
	if !onNode {
		if b.state == nil {
			return 0
		}
		return n - located
	}
	allocatable := b.NodeAllocatable[resource]
	return min(n, int(allocatable.Value())-listed.total(), int(capacity.Value())-listed.total()-located)
}

// place drops the ids that are not zones of this machine.
func (b *builder) place(zones numa.Mask) numa.Mask { return zones & b.zones() }

// deviceShares counts a container's devices by group, except those already counted for its pod.
func (b *builder) deviceShares(devices Devices, counted *Devices, withUnhealthy bool) []numa.Share {
	var shares []numa.Share
	for resource, ids := range devices {
		groups := deviceCounts{}
		for id, zones := range ids {
			if _, again := (*counted)[resource][id]; again {
				continue
			}
			counted.add(resource, id, zones)
			if current, ok := b.healthy[resource][id]; ok {
				groups[b.place(current)]++
			} else if withUnhealthy || zones == 0 && b.healthyUnlisted(resource, id) {
				groups[b.place(zones)]++
			}
		}
		for zones, count := range groups {
			shares = append(shares, numa.Share{Resource: resource, Zones: zones, Amount: int64(count)})
		}
	}
	return sorted(shares)
}

// healthyUnlisted reports whether a device may be one of those that unlistedHealthy counted.
func (b *builder) healthyUnlisted(resource corev1.ResourceName, id string) bool {
	i := slices.IndexFunc(b.report.Devices, func(p numa.DevicePool) bool { return p.Resource == resource })
	if i < 0 {
		return false
	}
	counted := 0
	for _, group := range b.report.Devices[i].Groups {
		counted += group.Healthy
	}
	return counted > len(b.healthy[resource]) && (b.state == nil || slices.Contains(b.state.Registered[resource], id))
}
