package advisor

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	resourcehelper "k8s.io/component-helpers/resource"

	"github.com/nearside-operator/nearside/internal/kubectl/answer"
	"github.com/nearside-operator/nearside/internal/numa"
	"github.com/nearside-operator/nearside/internal/podinfo"
)

const (
	mebibyte = 1 << 20
	// maxCuts is the most requests that one remedy lowers, and cutTrials bounds the search for them on a node.
	maxCuts, cutTrials = 6, 64
	// deepNodes is the number of nodes on which several requests are lowered together.
	deepNodes = 8
)

// slot is one request of a pod. An empty container means spec.resources.
type slot struct {
	container string
	resource  corev1.ResourceName
}

// resize is a new amount for a request.
type resize struct {
	slot
	from, to int64
}

func (r resize) kept() float64 { return float64(r.to) / float64(r.from) }

func mildest(a, b resize) int {
	return cmp.Or(cmp.Compare(b.kept(), a.kept()), cmp.Compare(a.container, b.container), cmp.Compare(a.resource, b.resource))
}

func (s slot) in(pod *corev1.Pod) *corev1.ResourceRequirements {
	for c := range podinfo.Containers(&pod.Spec) {
		if c.Name == s.container {
			return &c.Resources
		}
	}
	return pod.Spec.Resources
}

func (s slot) amount(pod *corev1.Pod) int64 {
	if resources := s.in(pod); resources != nil {
		return amountOf(s.resource, resources.Requests[s.resource])
	}
	return 0
}

// apply returns nil if the API server would refuse the changed pod.
func (q *query) apply(resizes ...resize) *query {
	pod := q.pod.DeepCopy()
	for _, r := range resizes {
		resources, to := r.in(pod), *quantityOf(r.resource, r.to)
		if limit, limited := resources.Limits[r.resource]; limited && (limit.Equal(resources.Requests[r.resource]) || limit.Cmp(to) < 0) {
			resources.Limits[r.resource] = to
		}
		resources.Requests[r.resource] = to
	}
	if pod.Spec.Resources != nil {
		asked := resourcehelper.AggregateContainerRequests(pod, resourcehelper.PodResourcesOptions{})
		for name, budget := range pod.Spec.Resources.Requests {
			if budget.Cmp(asked[name]) < 0 {
				return nil
			}
		}
	}
	return q.resized(pod)
}

// reshapes are the remedies that change the form of a request rather than its size.
func (q *query) reshapes(closest []trial) []answer.Remedy {
	var remedies []answer.Remedy
	found := map[cause]bool{}
	for _, t := range closest {
		why, resizes := q.reshape(t.verdict)
		if found[t.cause] || len(resizes) == 0 {
			continue
		}
		if changed := q.apply(resizes...); changed != nil && changed.check(t.node).fits() {
			found[t.cause] = true
			remedies = append(remedies, q.resizeRemedy(why, t.node, resizes...))
		}
	}
	return remedies
}

func (q *query) reshape(v numa.Verdict) (why string, resizes []resize) {
	for c := range podinfo.Containers(&q.pod.Spec) {
		cpu, memory := slot{c.Name, corev1.ResourceCPU}, slot{c.Name, corev1.ResourceMemory}
		cpus, bytes := cpu.amount(q.pod), c.Resources.Requests[corev1.ResourceMemory]
		pinned, core := cpus > 0 && cpus%1000 == 0, int64(max(v.Fault.ThreadsPerCore, 1))*1000
		switch {
		case v.Cause == numa.CauseWholeCores && pinned && cpus%core != 0:
			why, resizes = "whole cores", append(resizes, resize{cpu, cpus, cpus - cpus%core + core})
		case v.Cause == numa.CausePartialBytes && bytes.CmpInt64(bytes.Value()) != 0:
			why, resizes = "whole bytes", append(resizes, resize{memory, bytes.Value(), (bytes.Value() + mebibyte - 1) &^ (mebibyte - 1)})
		case v.Cause == numa.CauseInitZone && pinned && isPlainInit(q.pod, c):
			why, resizes = "an init container on shared CPUs ties the pod to no zone", append(resizes, resize{cpu, cpus, cpus - 100})
		}
	}
	return why, resizes
}

// shrinks gives, for each request at fault, the largest amount that fits some node.
// Less does not always fit where more does, so each amount is tried, not bisected.
func (q *query) shrinks(curable, closest []trial) []answer.Remedy {
	suggested := map[resize][]*Node{}
	for _, t := range curable {
		for _, cut := range q.cuts(t.node) {
			suggested[cut] = append(suggested[cut], t.node)
		}
	}
	var remedies []answer.Remedy
	found := map[slot]bool{}
	for _, cut := range slices.SortedFunc(maps.Keys(suggested), mildest) {
		if found[cut.slot] {
			continue
		}
		changed, nodes := q.apply(cut), suggested[cut]
		if i := slices.IndexFunc(nodes, func(n *Node) bool { return changed != nil && changed.check(n).fits() }); i >= 0 {
			found[cut.slot] = true
			remedies = append(remedies, q.resizeRemedy("the most that fits", nodes[i], cut))
		}
	}
	if len(remedies) > 0 {
		return remedies
	}
	for _, t := range closest[:min(len(closest), deepNodes)] {
		trials := cutTrials
		if cuts := q.cutUntilFit(t.node, nil, &trials); cuts != nil {
			return []answer.Remedy{q.resizeRemedy("", t.node, cuts...)}
		}
	}
	return nil
}

// cutUntilFit lowers one request after another, each by as little as it can.
func (q *query) cutUntilFit(n *Node, done []resize, trials *int) []resize {
	for _, cut := range q.cuts(n) {
		again := slices.ContainsFunc(done, func(r resize) bool { return r.slot == cut.slot })
		if again || len(done) == maxCuts || *trials == 0 {
			continue
		}
		*trials--
		changed, all := q.apply(cut), append(slices.Clip(done), cut)
		if changed == nil {
			continue
		}
		if changed.check(n).fits() {
			return all
		}
		if all = changed.cutUntilFit(n, all, trials); all != nil {
			return all
		}
	}
	return nil
}

// cuts are the smaller requests that the node's own numbers suggest, the mildest first.
func (q *query) cuts(n *Node) []resize {
	var cuts []resize
	lower := func(s slot, by int64) {
		from := s.amount(q.pod)
		for _, step := range steps(n, s.resource, from) {
			if to := (from - max(by, 0)) / step * step; to > 0 && to < from {
				cuts = append(cuts, resize{s, from, to})
			}
		}
	}
	for _, name := range q.requested {
		if missing := q.lacks(n, name); missing > 0 {
			lower(q.largest(name), missing)
		}
	}
	var verdict numa.Verdict
	if n.state != nil {
		verdict = n.state.Judge(q.shape)
	}
	for _, want := range wantsOf(verdict) {
		s := slot{verdict.Fault.Container, want.Resource}
		if s.container == "" {
			s = q.largest(want.Resource)
		}
		var sum int64
		for _, free := range slices.Backward(slices.Sorted(slices.Values(want.Free))) {
			sum += free
			lower(s, (want.Need-free)*unit(s.resource))
			lower(s, (want.Need-sum)*unit(s.resource))
		}
	}
	slices.SortFunc(cuts, mildest)
	return slices.Compact(cuts)
}

// steps are the units to which a smaller request is rounded. Whole CPUs stay whole, and so pinned.
func steps(n *Node, name corev1.ResourceName, amount int64) []int64 {
	page, isPages := strings.CutPrefix(string(name), corev1.ResourceHugePagesPrefix)
	switch size, err := resource.ParseQuantity(page); {
	case name == corev1.ResourceCPU && amount%1000 != 0:
		return []int64{10}
	case name == corev1.ResourceCPU && n.state != nil:
		return []int64{1000, 1000 * int64(max(n.state.ThreadsPerCore(), 1))}
	case isPages && err == nil && size.Value() > 0:
		return []int64{size.Value()}
	case isBytes(name):
		return []int64{mebibyte}
	}
	return []int64{unit(name)}
}

// largest is the request that does most to the pod's total of a resource.
func (q *query) largest(name corev1.ResourceName) slot {
	best := slot{"", name}
	for c := range podinfo.Containers(&q.pod.Spec) {
		if s := (slot{c.Name, name}); s.amount(q.pod) > best.amount(q.pod) {
			best = s
		}
	}
	return best
}

func (q *query) resizeRemedy(why string, n *Node, resizes ...resize) answer.Remedy {
	remedy := answer.Remedy{Type: answer.RemedyResize, Node: n.Name}
	var parts []string
	for _, r := range resizes {
		from, to := r.in(q.pod).Requests[r.resource], quantityOf(r.resource, r.to)
		remedy.Resizes = append(remedy.Resizes, answer.Resize{Container: r.container, Resource: r.resource, From: from.String(), To: to.String()})
		parts = append(parts, fmt.Sprintf("%s: %s instead of %s for %s", r.resource, to, &from, cmp.Or(r.container, "the pod")))
	}
	if remedy.Message = "ask for " + strings.Join(parts, ", and "); why != "" {
		remedy.Message += " (" + why + ")"
	}
	return remedy
}
