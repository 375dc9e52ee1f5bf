package kubelet

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/nearside-operator/nearside/internal/numa"
)

// addPods lists the pods that hold something, sorted by UID, and returns their shapes.
func (b *builder) addPods() map[types.UID]*numa.Pod {
	shapes := map[types.UID]*numa.Pod{}
	live := map[types.UID]bool{}
	for _, pod := range b.Pods {
		grants := b.listed[pod.NamespacedName]
		if b.state != nil {
			grants = b.state.Pods[pod.localUID]
		}
		if pod.Ended || len(grants) == 0 && !b.report.Holds(pod.Shape) || !b.admitted(pod, grants) {
			continue
		}
		b.report.Pods = append(b.report.Pods, b.holding(pod, grants, false))
		shapes[pod.UID], live[pod.localUID] = pod.Shape, true
	}
	b.addPodsNotInAPI(live)
	if b.state != nil {
		b.dropReturnedCPUs(live)
		b.addEnded(live)
	}
	slices.SortFunc(b.report.Pods, func(x, y numa.Holding) int { return cmp.Compare(x.UID, y.UID) })
	return shapes
}

// admitted decides whether the admission of a pod that needs something is over.
//
// The kubelet admits one pod at a time, so a pod that it does not list yet is
// later than all those that it does, and can simply be left out.
func (b *builder) admitted(pod *Pod, grants Grants) bool {
	_, listed := b.listed[pod.NamespacedName]
	holding := b.holding(pod, grants, true)
	complete := b.report.Complete(&holding, pod.Shape)
	if b.state != nil {
		complete = b.report.CompleteWithInit(&holding, pod.Shape)
	}
	switch {
	case b.state != nil && complete && len(grants) > 0:
		// The files name the UID, so there is no need to wait for the pod's status.
		return true
	case !pod.Admitted && !listed:
		return false
	case !pod.Admitted:
		// Without the files, what is listed may belong to an earlier pod of this name.
		b.doubt("pod %s (%s) is being admitted", pod.NamespacedName, pod.UID)
		return complete && len(grants) > 0
	case pod.Terminating && !listed:
		// The pod has stopped. It stays in the report, even with nothing held, so that the scheduler does not take it for a new pod.
	case !listed && b.state == nil:
		// No source says what the pod holds, so the node stays unsettled however long this lasts.
		b.unsettled = cmp.Or(b.unsettled, "the kubelet does not list its running pod "+pod.String())
	case !listed || !complete:
		b.doubt("pod %s (%s) holds less than it asks for", pod.NamespacedName, pod.UID)
	}
	return true
}

// addPodsNotInAPI adds the pods that the kubelet lists and the API does not have.
// For a moment that is a new or a deleted pod; for longer, a static pod without a mirror.
func (b *builder) addPodsNotInAPI(live map[types.UID]bool) {
	var names []types.NamespacedName
	for name, grants := range b.listed {
		if b.pods[name] == nil && len(grants) > 0 {
			names = append(names, name)
		}
	}
	slices.SortFunc(names, func(x, y types.NamespacedName) int { return cmp.Compare(x.String(), y.String()) })
	for _, name := range names {
		b.doubt("the kubelet lists pod %s, which is not in the API", name)
		uid, grants := uidFromName(name), b.listed[name]
		if b.state != nil {
			if found := b.uidByGrants(grants, live); found != "" {
				uid, grants = found, b.state.Pods[found]
			}
		}
		b.report.Pods = append(b.report.Pods, b.holding(&Pod{UID: uid}, grants, false))
		live[uid] = true
	}
}

// uidByGrants finds a pod in the state files by what it holds.
func (b *builder) uidByGrants(listed Grants, taken map[types.UID]bool) (found types.UID) {
	for uid, grants := range b.State.Pods {
		if !taken[uid] && (found == "" || uid < found) && grants.covers(listed) {
			found = uid
		}
	}
	return found
}

// uidFromName makes up a UID for a pod that only the pod-resources API knows.
func uidFromName(name types.NamespacedName) types.UID {
	sum := sha256.Sum256([]byte(name.String()))
	return types.UID(hex.EncodeToString(sum[:16]))
}

// dropReturnedCPUs allows for a fault of the CPU manager: where sockets differ in size, it can give one
// CPU to two pods. It frees that CPU when either pod has ended, so the other no longer counts as holding it.
func (b *builder) dropReturnedCPUs(live map[types.UID]bool) {
	returned := b.state.SharedCPUs
	for uid, grants := range b.state.Pods {
		for _, grant := range grants {
			if !live[uid] {
				returned = returned.Union(grant.CPUs)
			}
		}
	}
	for _, pod := range b.report.Pods {
		for i := range pod.Containers {
			pod.Containers[i].CPUs = pod.Containers[i].CPUs.Without(returned)
		}
	}
}

// addEnded adds what the memory manager will release before it next allocates.
func (b *builder) addEnded(live map[types.UID]bool) {
	for uid, grants := range b.state.Pods {
		if live[uid] {
			continue
		}
		ended := numa.Holding{UID: uid, Ended: true}
		for _, name := range slices.Sorted(maps.Keys(grants)) {
			if _, memory := grants.own(name); len(memory) > 0 {
				ended.Containers = append(ended.Containers, numa.ContainerHolding{Name: name, Memory: sorted(memory)})
			}
		}
		if len(ended.Containers) > 0 {
			b.report.Pods = append(b.report.Pods, ended)
		}
	}
}

// holding converts a pod's grants. A device that an init container passed on
// counts for the container that has it now, so init containers come last.
func (b *builder) holding(pod *Pod, grants Grants, withUnhealthy bool) numa.Holding {
	names := slices.Sorted(maps.Keys(grants))
	names = append(slices.DeleteFunc(slices.Clone(names), pod.isPlainInit), pod.plainInit...)

	holding := numa.Holding{UID: pod.UID}
	var counted Devices
	for _, name := range names {
		if grants[name] == nil {
			continue
		}
		cpus, memory := grants.own(name)
		container := numa.ContainerHolding{
			Name:      name,
			CPUs:      cpus,
			Memory:    sorted(memory),
			Devices:   b.deviceShares(grants[name].Devices, &counted, withUnhealthy),
			Transient: len(memory) > 0 && !pod.Started && pod.isPlainInit(name),
		}
		if cpus.Len()+len(memory)+len(container.Devices) > 0 {
			holding.Containers = append(holding.Containers, container)
		}
	}
	return holding
}

// sorted returns a copy in a fixed order: the kubelet's own follows that of a map.
func sorted(shares []numa.Share) []numa.Share {
	return slices.SortedFunc(slices.Values(shares), func(x, y numa.Share) int {
		return cmp.Or(cmp.Compare(x.Resource, y.Resource), cmp.Compare(x.Zones, y.Zones))
	})
}
