package numa

import (
	"cmp"
	"fmt"
)

// fail ends the run with a failure of the kubelet itself. The text is made only when it is wanted. It returns false.
func (a *admission) fail(cause Cause, container string, describe func(who string) string) bool {
	a.refuse("", cause, container, 0)
	if a.purpose == explain {
		a.fault.Failure = describe(cmp.Or(container, "the pod"))
	}
	return false
}

// unlistedPages returns a page size of the request that some zone has no account of, and those zones.
// The memory manager dereferences nil there, whatever the amount. Linux lists a size, even
// one with no pages, in every zone that has memory.
func (m *machine) unlistedPages(want *request) (size key, zones Mask) {
	// Another exporter's report leaves out the sizes that have no pages.
	if !m.pinMemory || m.foreign || want.partialBytes {
		return size, 0
	}
	for _, memory := range want.memory {
		switch p := m.pool(memory.resource); {
		case memory.resource == memoryKey:
		case p == nil:
			return memory.resource, m.zones
		case m.memoryless&^p.zones != 0:
			return memory.resource, m.memoryless &^ p.zones
		}
	}
	return size, 0
}

// checkPages reports false if the request would crash the memory manager.
func (a *admission) checkPages(want *request, container string) bool {
	size, zones := a.unlistedPages(want)
	if zones == 0 {
		return true
	}
	return a.fail(CauseCrash, container, func(who string) string {
		if zones == a.zones {
			return fmt.Sprintf("%s names %s, which the node lacks; even a request of 0 would crash its kubelet, so remove it from the pod",
				who, size.Value())
		}
		return fmt.Sprintf("%s names %s, which would crash the kubelet, as there are no huge pages in memoryless %s %s; "+
			"remove it from the pod, or set the node's memoryManagerPolicy to None", who, size.Value(), plural(int64(zones.Width()), "zone"), zones)
	})
}

// misreadsDistances reports whether prefer-closest-numa-nodes indexes past the end of a zone's
// distances: it looks them up by id, though they are listed by position.
func (m *machine) misreadsDistances() bool {
	return m.closest && m.zones.last() >= m.zones.Width()
}

// checkDistances reports false if the merge of the current demands can crash the Topology Manager.
// It compares distances only where it has more than one zone to choose from.
func (a *admission) checkDistances(container string) bool {
	if !a.misreadsDistances() || len(a.demands) == 0 || a.commonUniverse(a.demands).Width() < 2 {
		return true
	}
	return a.fail(CauseCrash, container, func(who string) string {
		return fmt.Sprintf("aligning %s can crash the kubelet, as prefer-closest-numa-nodes fails on zone ids with gaps (%s); turn that option off",
			who, a.zones)
	})
}
