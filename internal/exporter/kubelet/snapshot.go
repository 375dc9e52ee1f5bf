package kubelet

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	podresourcesv1 "k8s.io/kubelet/pkg/apis/podresources/v1"

	"github.com/nearside-operator/nearside/internal/numa"
)

// ErrUnsettled means that a snapshot caught the node in the middle of a change. Take another.
var ErrUnsettled = errors.New("the node has not settled")

// Snapshot is one reading of every source. On a live node, read the Node and
// the pods first, then List, then Allocatable, then the state files: each is
// checked to be at least as fresh as those before it.
type Snapshot struct {
	Node    string
	Machine []numa.Zone
	Config  numa.Config

	NodeCapacity, NodeAllocatable corev1.ResourceList
	// Pods are all those bound to the node, in any phase.
	Pods []*Pod

	List        *podresourcesv1.ListPodResourcesResponse
	Allocatable *podresourcesv1.AllocatableResourcesResponse

	// State is nil without the state files, and NoState then says why.
	State   *State
	NoState string

	// Known are the devices of the previous report. The kubelet shows only
	// healthy devices, so nothing else tells where the unhealthy ones are.
	Known []numa.DevicePool

	// Lasting says whether a disagreement between the sources has lasted too long to be
	// a change in progress. Nil means that the node is at rest, so that every one has.
	Lasting func(doubt string) bool
}

// builder holds what is derived from a snapshot on the way to its report.
type builder struct {
	*Snapshot
	report *numa.Report
	// state is nil if the snapshot has none, or if chooseState has rejected it.
	state   *State
	pods    map[types.NamespacedName]*Pod
	listed  map[types.NamespacedName]Grants
	healthy Devices
	// unsettled is the first doubt that has not lasted.
	unsettled string
}

// Report joins the sources. It lists a pod only when its admission is over, and
// fails with [ErrUnsettled] rather than list a later pod without an earlier one.
func (s *Snapshot) Report() (*numa.Report, error) {
	b := newBuilder(s)
	if b.starting() {
		return nil, fmt.Errorf("%w: the kubelet is still starting", ErrUnsettled)
	}
	inexact := b.chooseState()
	b.report.Inexact = inexact
	if err := b.addZones(); err != nil {
		return nil, err
	}
	b.addDevices()
	shapes := b.addPods()
	if b.unsettled != "" {
		return nil, fmt.Errorf("%w: %s", ErrUnsettled, b.unsettled)
	}
	if b.state == nil {
		b.report.Bound(inexact, shapes)
	} else {
		b.report.Sweep()
	}
	return b.report, nil
}

func newBuilder(s *Snapshot) *builder {
	b := &builder{
		Snapshot: s,
		report:   &numa.Report{Node: s.Node, Config: s.Config},
		pods:     make(map[types.NamespacedName]*Pod, len(s.Pods)),
		listed:   make(map[types.NamespacedName]Grants, len(s.Pods)),
		healthy:  listedDevices(s.Allocatable.GetDevices()),
	}
	b.report.Config.CPUPolicy, b.report.Config.MemoryPolicy = RunningPolicies(s.Allocatable)
	for _, pod := range s.Pods {
		b.pods[pod.NamespacedName] = pod
	}
	for _, entry := range s.List.GetPodResources() {
		name := types.NamespacedName{Namespace: entry.GetNamespace(), Name: entry.GetName()}
		// Before 1.34 the kubelet lists ended pods, with CPUs that others may have by now.
		if pod := b.pods[name]; pod == nil || !pod.Ended {
			b.listed[name] = listedGrants(entry)
		}
	}
	return b
}

// starting detects a kubelet that serves its API before its managers run or it knows its pods.
func (b *builder) starting() bool {
	if b.Config.CPUPolicy == numa.CPUPolicyStatic && !b.pinsCPUs() ||
		b.Config.MemoryPolicy == numa.MemoryPolicyStatic && !b.pinsMemory() {
		return true
	}
	return len(b.List.GetPodResources()) == 0 && slices.ContainsFunc(b.Pods, func(p *Pod) bool {
		return p.Started && !p.Terminating && !p.Ended
	})
}

func (b *builder) pinsCPUs() bool   { return b.report.Config.CPUPolicy == numa.CPUPolicyStatic }
func (b *builder) pinsMemory() bool { return b.report.Config.MemoryPolicy == numa.MemoryPolicyStatic }

// doubt notes a disagreement. Unless it has lasted, there will be no report.
func (b *builder) doubt(format string, args ...any) {
	if text := fmt.Sprintf(format, args...); !b.lasting(text) {
		b.unsettled = cmp.Or(b.unsettled, text)
	}
}

func (b *builder) lasting(doubt string) bool { return b.Lasting == nil || b.Lasting(doubt) }

// chooseState decides whether to use the state files. If not, it returns the reason.
func (b *builder) chooseState() string {
	if b.State == nil {
		return cmp.Or(b.NoState, "the kubelet's state files are not available")
	}
	if flaw := b.missingFile(); flaw != "" {
		b.doubt("%s", flaw)
		return flaw
	}
	if behind := b.podsAheadOfState(); len(behind) > 0 {
		// On a busy node the files always lack some new pod. They are at fault only if they keep lacking the same one.
		lasting := false
		for _, name := range behind {
			lasting = b.lasting("the state files lack "+name.String()) || lasting
		}
		const flaw = "the state files lack allocations that the kubelet lists; check the kubelet's root directory"
		if !lasting {
			b.unsettled = flaw
		}
		return flaw
	}
	if !b.State.balanced() {
		b.doubt("the accounts in %s do not add up", MemoryStateFile)
	}
	b.state = b.State
	return ""
}

func (b *builder) missingFile() string {
	const absent = " is absent or out of date; check the kubelet's root directory"
	if b.pinsCPUs() && b.State.CPUPolicy != numa.CPUPolicyStatic {
		return CPUStateFile + absent
	}
	if b.pinsMemory() && len(b.State.Memory) == 0 {
		return MemoryStateFile + absent
	}
	for resource := range b.healthy {
		if _, ok := b.State.Registered[resource]; !ok {
			return DeviceStateFile + " is absent or out of date; check the device plugins' directory"
		}
	}
	return ""
}

func (b *builder) podsAheadOfState() (names []types.NamespacedName) {
	for name, listed := range b.listed {
		pod := b.pods[name]
		switch {
		case len(listed) == 0:
		case pod != nil && b.State.Pods[pod.localUID].covers(listed):
		case pod == nil && b.uidByGrants(listed, nil) != "":
		default:
			names = append(names, name)
		}
	}
	return names
}

// addZones fills in the zones with the memory manager's accounts, and the reserved CPUs.
func (b *builder) addZones() error {
	var all numa.CPUSet
	b.report.Zones = slices.Clone(b.Machine)
	for i := range b.report.Zones {
		zone := &b.report.Zones[i]
		all = all.Union(zone.CPUs())
		if !b.pinsMemory() {
			zone.Memory = nil
			continue
		}
		zone.Memory = b.allocatableMemory(zone)
		if b.state != nil {
			copyAccount(zone, b.state.Memory[zone.ID])
		}
	}
	allocatable := cpuSetOf(b.Allocatable.GetCpuIds())
	if unknown := allocatable.Without(all); unknown.Len() > 0 {
		return fmt.Errorf("the kubelet hands out CPUs %s, which sysfs does not have online; restart the kubelet", unknown)
	}
	b.report.Reserved = all.Without(allocatable)
	return nil
}

// allocatableMemory lists the zone's kinds of memory, all free, sorted by name.
func (b *builder) allocatableMemory(zone *numa.Zone) []numa.ZoneMemory {
	memory := slices.Clone(zone.Memory)
	for _, block := range b.Allocatable.GetMemory() {
		if !zonesOf(block.GetTopology()).Has(zone.ID) {
			continue
		}
		kind, size := corev1.ResourceName(block.GetMemoryType()), bytesOf(block.GetSize())
		i := slices.IndexFunc(memory, func(m numa.ZoneMemory) bool { return m.Type == kind })
		if i < 0 {
			i, memory = len(memory), append(memory, numa.ZoneMemory{Type: kind})
		}
		memory[i].Capacity, memory[i].Allocatable, memory[i].Free = max(memory[i].Capacity, size), size, size
	}
	slices.SortFunc(memory, func(a, b numa.ZoneMemory) int { return cmp.Compare(a.Type, b.Type) })
	return memory
}

func copyAccount(zone *numa.Zone, account MemoryAccount) {
	zone.Cells, zone.Assignments = numa.MaskOf(account.Cells...), account.Assignments
	for i := range zone.Memory {
		memory := &zone.Memory[i]
		memory.Free = min(bytesOf(account.Types[memory.Type].Free), memory.Allocatable)
	}
}

// zones is the set of the machine's zones.
func (b *builder) zones() (all numa.Mask) {
	for i := range b.Machine {
		all |= numa.MaskOf(b.Machine[i].ID)
	}
	return all
}
