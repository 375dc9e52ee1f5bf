package cloud

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"

	infrav1 "github.com/nearside-operator/nearside/api/infrastructure/v1alpha1"
	described "github.com/nearside-operator/nearside/internal/machine"
	"github.com/nearside-operator/nearside/internal/numa"
	"github.com/nearside-operator/nearside/internal/text/limits"
)

// Hardware is what a machine of one shape shows to its cluster while it is idle.
type Hardware struct {
	group *described.Group
	idle  *described.Idle
	// report is nil for a machine that publishes none.
	report *numa.Report
}

// HardwareOf works out a shape for a kubelet of some version, which may be empty.
// Without a shape, and beside an error, it returns a small machine that publishes no report.
func HardwareOf(shape *infrav1.Shape, version string) (*Hardware, error) {
	if shape == nil {
		return smallHardware(), nil
	}
	group, err := groupOf(shape)
	if err != nil {
		return smallHardware(), err
	}
	m := group.Machine()
	m.Version = cmp.Or(version, m.Version)
	idle, err := m.Idle()
	if err != nil {
		return smallHardware(), err
	}
	idle.Report.Exporter = "" // a saved report outlasts the release that made it
	return &Hardware{group: group, idle: idle, report: idle.Report}, nil
}

var smallHardware = sync.OnceValue(func() *Hardware {
	group := &described.Group{Zones: 1, CoresPerZone: described.Each(4), MemoryPerZone: described.Each(resource.MustParse("16Gi"))}
	idle, err := group.Machine().Idle()
	utilruntime.Must(err)
	return &Hardware{group: group, idle: idle}
})

// groupOf reads a shape as a group of a fleet file, whose words it has.
func groupOf(shape *infrav1.Shape) (*described.Group, error) {
	group := &described.Group{Name: "shape"}
	words, err := json.Marshal(shape)
	if err != nil {
		return nil, err
	}
	if err := limits.CheckDecoding(words, group); err != nil {
		return nil, err
	}
	if err := json.Unmarshal(words, group); err != nil {
		return nil, err
	}
	// A fleet file wants whole KiB of memory, and a shape takes sizes such as 1G too.
	rounded := *group
	rounded.MemoryPerZone.All, rounded.MemoryPerZone.List = wholeKiB(group.MemoryPerZone.All), slices.Clone(group.MemoryPerZone.List)
	for zone, size := range group.MemoryPerZone.List {
		rounded.MemoryPerZone.List[zone] = wholeKiB(size)
	}
	return group, rounded.Validate()
}

// wholeKiB rounds up.
func wholeKiB(size resource.Quantity) resource.Quantity {
	size = size.DeepCopy()
	size.Add(*resource.NewQuantity(-size.Value()&1023, resource.BinarySI))
	return size
}

// Node returns the labels, taints and resources with which the machine's kubelet registers.
func (h *Hardware) Node(hostname string) *corev1.Node {
	node := new(h.group.Node(hostname, h.idle)).DeepCopy()
	// Under Cluster API a node has no role that its shape does not name.
	delete(node.Labels, described.RoleLabelPrefix+described.DefaultPool)
	maps.Copy(node.Labels, h.group.Labels)
	node.Status.NodeInfo.OperatingSystem, node.Status.Conditions = node.Labels[corev1.LabelOSStable], nil
	return node
}
