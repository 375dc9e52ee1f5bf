package survey

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/nearside-operator/nearside/internal/machine"
	"github.com/nearside-operator/nearside/internal/placement"
	"github.com/nearside-operator/nearside/internal/wellknown"
)

// sortByMachine puts nodes together that differ in nothing but labels, and slightly in sizes: firmware leaves like machines different amounts of memory.
func sortByMachine(members []member) [][]member {
	var kinds [][]member
	byKey := map[string][]int{}
	for _, m := range members {
		key, sizes := keyOf(m.group), sizesOf(&m.group)
		i := slices.IndexFunc(byKey[key], func(kind int) bool { return slices.EqualFunc(sizesOf(&kinds[kind][0].group), sizes, near) })
		if i < 0 {
			byKey[key], kinds = append(byKey[key], len(kinds)), append(kinds, []member{m})
			continue
		}
		kinds[byKey[key][i]] = append(kinds[byKey[key][i]], m)
	}
	return kinds
}

func near(a, b int64) bool { return max(a, b)-min(a, b) <= max(a, b)/100 }

var sizedReservations = []corev1.ResourceName{corev1.ResourceMemory, corev1.ResourceEphemeralStorage}

// keyOf has all of a group but what [sizesOf] has.
func keyOf(g machine.Group) string {
	g.MemoryPerZone, g.EphemeralStorage, g.Kubelet.SystemReserved = machine.PerZone[resource.Quantity]{}, nil, maps.Clone(g.Kubelet.SystemReserved)
	for _, name := range sizedReservations {
		delete(g.Kubelet.SystemReserved, string(name))
	}
	key, _ := json.Marshal(g) // a valid group can be encoded
	return string(key)
}

func sizesOf(g *machine.Group) []int64 {
	sizes := []int64{machine.DefaultStorage}
	if g.EphemeralStorage != nil {
		sizes[0] = g.EphemeralStorage.Value()
	}
	for _, name := range sizedReservations {
		amount, _ := resource.ParseQuantity(g.Kubelet.SystemReserved[string(name)]) // none is 0
		sizes = append(sizes, amount.Value())
	}
	for zone := range g.Zones {
		sizes = append(sizes, new(g.MemoryPerZone.In(zone)).Value())
	}
	return sizes
}

// labelsOf leaves out what every node of a fleet is given anyway.
func labelsOf(m member) labels.Set {
	given := labels.Set(m.group.NodeLabels(m.Name))
	own := maps.Clone(m.Object.Labels)
	maps.DeleteFunc(own, func(key, value string) bool {
		return key == corev1.LabelHostname || given.Has(key) && given[key] == value
	})
	return own
}

// sortByLabels goes by the labels that sort nodes into sets, and not by those that mostly name one node.
func sortByLabels(kind []member) [][]member {
	values := map[string]sets.Set[string]{}
	for _, m := range kind {
		for key, value := range labelsOf(m) {
			if values[key] == nil {
				values[key] = sets.New[string]()
			}
			values[key].Insert(value)
		}
	}
	var sorted [][]member
	index := map[string]int{}
	for _, m := range kind {
		own := labelsOf(m)
		maps.DeleteFunc(own, func(key, _ string) bool {
			return key != corev1.LabelTopologyZone && key != corev1.LabelTopologyRegion && values[key].Len() > max(len(kind)/2, 2)
		})
		i, seen := index[own.String()]
		if !seen {
			i, index[own.String()] = len(sorted), len(sorted)
			sorted = append(sorted, nil)
		}
		sorted[i] = append(sorted[i], m)
	}
	return sorted
}

func sharedLabels(like []member) (shared labels.Set, differing []string) {
	shared, all := labelsOf(like[0]), sets.New[string]()
	for _, m := range like {
		own := labelsOf(m)
		all.Insert(slices.Collect(maps.Keys(own))...)
		maps.DeleteFunc(shared, func(key, value string) bool { return !own.Has(key) || own[key] != value })
	}
	return shared, sets.List(all.Difference(sets.KeySet(shared)))
}

// passingTaints are the prefixes of those that controllers set and lift by a node's state.
var passingTaints = []string{
	"node.kubernetes.io/", "node.cloudprovider.kubernetes.io/", "karpenter.sh/",
	"ToBeDeletedByClusterAutoscaler", "DeletionCandidateOfClusterAutoscaler",
}

func lastingTaints(node *corev1.Node) []corev1.Taint {
	var taints []corev1.Taint
	for _, taint := range node.Spec.Taints {
		if !slices.ContainsFunc(passingTaints, func(prefix string) bool { return strings.HasPrefix(taint.Key, prefix) }) {
			taints = append(taints, corev1.Taint{Key: taint.Key, Value: taint.Value, Effect: taint.Effect})
		}
	}
	slices.SortFunc(taints, func(a, b corev1.Taint) int { return strings.Compare(a.ToString(), b.ToString()) })
	return taints
}

// poolOf is empty for the default pool, which also stands for the control plane's.
func poolOf(n *placement.Node) string {
	role := machine.RoleLabelPrefix + n.Pool
	if n.Pool == machine.DefaultPool || role == wellknown.ControlPlaneRole || role == wellknown.MasterRole {
		return ""
	}
	return shorten(strings.NewReplacer(".", "-", "_", "-").Replace(strings.ToLower(n.Pool)), machine.MaxNameLength)
}

func shorten(name string, length int) string {
	return strings.TrimRight(name[:min(len(name), length)], "-")
}

// nameFor prefers the name that gives the nodes their own names again to that of their pool.
func nameFor(g *machine.Group, nodes []string, earlier machine.Fleet) string {
	named := *g
	named.Name = nodes[0][:max(strings.LastIndex(nodes[0], "-"), 0)]
	if !sets.New(named.NodeNames()...).HasAll(nodes...) || named.Validate() != nil || machine.RoleLabelPrefix+named.Name == wellknown.ControlPlaneRole {
		named.Name = g.PoolName()
	}
	name := named.Name
	for number := 2; slices.ContainsFunc(earlier, func(other machine.Group) bool { return other.Name == name }); number++ {
		suffix := fmt.Sprintf("-%d", number)
		name = shorten(named.Name, machine.MaxNameLength-len(suffix)) + suffix
	}
	return name
}
