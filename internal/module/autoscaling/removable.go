package autoscaling

import (
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/nearside-operator/nearside/internal/placement"
	"github.com/nearside-operator/nearside/internal/wellknown"
)

// These bound the work of a round, whatever the size of the cluster.
const (
	// maxRemovable is more than either autoscaler removes at once.
	maxRemovable = 200
	// recheckDrains is for the nodes that are released already, and growDrains for further ones, which are tried growBatch at a time.
	recheckDrains, growDrains, growBatch = 32, 16, 8
	drainTrials                          = 10_000
)

// removal builds a set of nodes whose pinned pods all find another node, in whatever order they come.
type removal struct {
	*round
	// after is the cluster with no room on the nodes that may go in any case.
	after        *placement.Cluster
	options      placement.DrainOptions
	replacements map[types.UID]placement.Replacement
	pinned       map[string][]*corev1.Pod
	set          []string
}

// findRemovable takes the emptiest nodes first. It prefers those that are released already, since a guard restarts the autoscaler's
// timer. But a node that is over half full gives way to an emptier one, as the Cluster Autoscaler would not remove it.
func (r *round) findRemovable(standings map[string]standing, pinned map[string][]*corev1.Pod) []string {
	var emptier, fuller []*placement.Node
	for _, n := range r.cluster.Nodes {
		switch {
		case standings[n.Name] != candidate:
		case utilization(n) <= 0.5:
			emptier = append(emptier, n)
		default:
			fuller = append(fuller, n)
		}
	}
	if len(emptier)+len(fuller) == 0 {
		return nil
	}
	m, drains := r.newRemoval(standings, pinned), growDrains
	for _, tier := range [][]*placement.Node{emptier, fuller} {
		slices.SortStableFunc(tier, func(a, b *placement.Node) int { return cmp.Compare(utilization(a), utilization(b)) })
		var released, others []string
		for _, n := range tier {
			if ownsGuard(n.Object, guardKeys[r.Settings.Autoscaler]) {
				others = append(others, n.Name)
			} else {
				released = append(released, n.Name)
			}
		}
		m.admit(released, new(recheckDrains))
		m.grow(slices.Concat(released, others), &drains)
	}
	return m.set
}

func utilization(n *placement.Node) (share float64) {
	for _, name := range []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory} {
		share = max(share, 1-float64(n.Free[name])/float64(max(n.Offered(name), 1)))
	}
	return share
}

func (r *round) newRemoval(standings map[string]standing, pinned map[string][]*corev1.Pod) *removal {
	m := &removal{round: r, replacements: map[types.UID]placement.Replacement{}, pinned: pinned}
	m.options = placement.DrainOptions{Replace: m.replace, Trials: drainTrials}
	var closed []*placement.Node
	for _, n := range r.cluster.Nodes {
		if standings[n.Name] != mayGo && !r.nominated[n.Name] && !r.starting[n.Name] {
			continue
		}
		full := *n
		full.Free, closed = placement.Amounts{}, append(closed, &full)
		if standings[n.Name] == mayGo {
			for _, pod := range pinned[n.Name] {
				m.options.Waiting = append(m.options.Waiting, m.replace(pod))
			}
		}
	}
	for _, d := range r.demands {
		for range d.pods {
			m.options.Waiting = append(m.options.Waiting, placement.Replacement{Pod: d.query.Pod, Likeness: d.likeness})
		}
	}
	m.after = r.cluster.WithNodes(closed...)
	return m
}

// replace leaves the pods that are not pinned to the autoscaler, which judges them rightly.
func (m *removal) replace(pod *corev1.Pod) placement.Replacement {
	if !slices.Contains(m.pinned[pod.Spec.NodeName], pod) {
		return placement.Replacement{}
	}
	if known, ok := m.replacements[pod.UID]; ok {
		return known
	}
	next := m.decoder.Successor(&m.bound[pod.UID].Pod)
	// The replacement gets new ephemeral volumes.
	next.Spec.Volumes = slices.DeleteFunc(next.Spec.Volumes, func(volume corev1.Volume) bool { return volume.Ephemeral != nil })
	next = m.volumes.fold(next)
	blind := next.Spec.SchedulerName != m.SchedulerName
	if blind {
		next.Annotations = maps.Clone(next.Annotations)
		metav1.SetMetaDataAnnotation(&next.ObjectMeta, wellknown.RoutedAnnotation, "true") // it may go to nodes that are not ours
	}
	m.replacements[pod.UID] = placement.Replacement{Pod: next, Likeness: likenessOf(next, m.selected), Blind: blind}
	return m.replacements[pod.UID]
}

// admit adds those of the nodes that can go with the set. It tries them together, and then each half, while drains lasts.
func (m *removal) admit(nodes []string, drains *int) {
	nodes = nodes[:min(len(nodes), maxRemovable-len(m.set))]
	if len(nodes) == 0 || *drains == 0 {
		return
	}
	*drains--
	together := slices.Sorted(slices.Values(slices.Concat(m.set, nodes)))
	switch {
	case len(m.after.Drain(together, m.options).Problems) == 0:
		m.set = together
	case len(nodes) == 1:
		m.Irremovable.Insert(nodes[0])
	default:
		m.admit(nodes[:len(nodes)/2], drains)
		m.admit(nodes[len(nodes)/2:], drains)
	}
}

// grow tries the nodes that have not been tried yet.
func (m *removal) grow(nodes []string, drains *int) {
	for len(m.set) < maxRemovable {
		nodes = slices.DeleteFunc(nodes, func(name string) bool {
			_, member := slices.BinarySearch(m.set, name)
			return member || m.Irremovable.Has(name)
		})
		if len(nodes) == 0 {
			return
		}
		if *drains == 0 {
			m.plan.Unfinished = true
			return
		}
		m.admit(nodes[:min(len(nodes), growBatch)], drains)
	}
}
