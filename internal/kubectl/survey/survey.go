// Package survey describes a cluster's nodes as a fleet, with a group for each kind, and says what a fleet file cannot.
package survey

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"github.com/nearside-operator/nearside/internal/kubectl/advisor"
	"github.com/nearside-operator/nearside/internal/machine"
	"github.com/nearside-operator/nearside/internal/module/tokens"
	"github.com/nearside-operator/nearside/internal/numa"
	"github.com/nearside-operator/nearside/internal/numa/dra"
	"github.com/nearside-operator/nearside/internal/placement"
	"github.com/nearside-operator/nearside/internal/text"
)

// survey collects notes. Those that read the same become one, with all of their nodes.
type survey struct {
	cluster *advisor.Cluster
	// published has each node's ResourceSlices.
	published map[string][]*resourcev1.ResourceSlice

	messages []string
	about    map[string][]string
}

// member is a node, as a group of one.
type member struct {
	*placement.Node
	group machine.Group
}

// Fleet describes the selected nodes that have a report. Progress is told how many nodes have been looked at.
func Fleet(c *advisor.Cluster, selector labels.Selector, progress func(nodes int)) (fleet machine.Fleet, notes []string, err error) {
	s := &survey{cluster: c, published: map[string][]*resourcev1.ResourceSlice{}, about: map[string][]string{}}
	for i := range c.Snapshot.ResourceSlices {
		slice := &c.Snapshot.ResourceSlices[i]
		node := ptr.Deref(slice.Spec.NodeName, "")
		s.published[node] = append(s.published[node], slice)
	}
	var members []member
	for i, n := range c.Nodes {
		progress(i)
		if !selector.Matches(labels.Set(n.Object.Labels)) {
			continue
		}
		if group, err := s.describe(n); err != nil {
			s.note("left out, as "+err.Error(), n.Name)
		} else {
			members = append(members, member{n, group})
		}
	}
	fleet = s.fleetOf(members)
	notes = slices.Concat(c.Snapshot.Notes(), s.notes(), s.deviceNotes(fleet))
	switch {
	case len(fleet) == 0 && len(s.messages) == 0:
		return nil, nil, errors.New("there is no node to describe; check the cluster, and any -l")
	case len(fleet) == 0:
		return nil, nil, fmt.Errorf("no node can be described:\n\t%s", strings.Join(notes, "\n\t"))
	}
	if err := fleet.Validate(); err != nil {
		return nil, nil, fmt.Errorf("the nodes do not fit one fleet file (%w); select some with -l", err)
	}
	return fleet, notes, nil
}

func (s *survey) describe(n *placement.Node) (machine.Group, error) {
	if n.Report == nil {
		return machine.Group{}, errors.New(n.Problem())
	}
	m, err := machine.Of(n.Object, n.Report)
	if err != nil {
		return machine.Group{}, err
	}
	if dropTokens(m) {
		s.note("the tokens module's resources are left out; --tokens assumes the module for a fleet", n.Name)
	}
	d, err := m.Describe()
	if err != nil {
		return machine.Group{}, err
	}
	d.AddDRA(dra.NewNode(n.Name, numa.Geometry{}, s.published[n.Name]).Devices, s.cluster.Snapshot.DeviceClasses)
	g := d.Group
	g.Pool, g.Taints = poolOf(n), lastingTaints(n.Object)
	g.Name = g.PoolName()
	if err := g.Validate(); err != nil {
		return g, fmt.Errorf("a fleet file would refuse its %w", err)
	}
	for _, difference := range d.Differences {
		s.note(difference, n.Name)
	}
	if len(g.Kubelet.SystemReserved) > 0 {
		s.note("a Node shows only the sum of what its kubelet keeps, so kubeReserved and any higher eviction threshold are in systemReserved", n.Name)
	}
	if n.Object.Spec.Unschedulable || len(g.Taints) < len(n.Object.Spec.Taints) {
		s.note("cordons, and the taints that tell a node's state, are left out", n.Name)
	}
	if n.Pool != "" && n.Pool != g.PoolName() {
		s.note(fmt.Sprintf("pool %s is called %s, which a lab accepts", n.Pool, g.PoolName()), n.Name)
	}
	return g, nil
}

// dropTokens reports whether the machine had any. They are no hardware, and would not follow an edit of its DRA devices.
func dropTokens(m *machine.Machine) bool {
	pools := len(m.Devices)
	m.Devices = slices.DeleteFunc(slices.Clone(m.Devices), func(pool numa.DevicePool) bool { return tokens.IsToken(pool.Resource) })
	return len(m.Devices) < pools
}

func (s *survey) note(message string, nodes ...string) {
	if s.about[message] == nil {
		s.messages = append(s.messages, message)
	}
	s.about[message] = append(s.about[message], nodes...)
}

func (s *survey) notes() []string {
	var notes []string
	for _, message := range s.messages {
		notes = append(notes, text.Some(s.about[message], 3)+": "+message)
	}
	return notes
}

// deviceNotes are about the DRA objects that belong to no node.
func (s *survey) deviceNotes(fleet machine.Fleet) []string {
	var notes, classes []string
	if count := len(s.published[""]); count > 0 {
		notes = append(notes, "the devices of "+text.Count(count, "ResourceSlice")+" without a nodeName are left out")
	}
	for i := range s.cluster.Snapshot.DeviceClasses {
		if class := &s.cluster.Snapshot.DeviceClasses[i]; !fleet.HasClass(class) {
			classes = append(classes, class.Name)
		}
	}
	if len(classes) > 0 {
		notes = append(notes, "DeviceClass "+text.Some(classes, 3)+": the selectors are left out, as a fleet has one class for all devices of each of its drivers")
	}
	return notes
}

// fleetOf parts like machines by their labels, unless that makes too many groups.
func (s *survey) fleetOf(members []member) machine.Fleet {
	kinds := sortByMachine(members)
	var sorted [][]member
	for _, kind := range kinds {
		sorted = append(sorted, sortByLabels(kind)...)
	}
	if len(sorted) > machine.MaxGroups {
		sorted = kinds
	}
	var fleet machine.Fleet
	for _, like := range sorted {
		fleet = append(fleet, s.groupOf(like, fleet))
	}
	return fleet
}

func (s *survey) groupOf(like []member, earlier machine.Fleet) machine.Group {
	var names []string
	for _, m := range like {
		names = append(names, m.Name)
	}
	smallest := slices.MinFunc(like, func(a, b member) int {
		return cmp.Compare(a.Object.Status.Allocatable.Memory().Value(), b.Object.Status.Allocatable.Memory().Value())
	})
	g := smallest.group
	if slices.ContainsFunc(like, func(m member) bool { return !slices.Equal(sizesOf(&m.group), sizesOf(&g)) }) {
		s.note("memory and storage differ by about a hundredth or less, and are those of the node with the least memory", names...)
	}
	var differing []string
	g.Labels, differing = sharedLabels(like)
	if len(differing) > 0 {
		s.note("labels that differ from node to node are left out: "+text.Some(differing, 5), names...)
	}
	g.Count = len(like)
	g.Name = nameFor(&g, names, earlier)
	return g
}
