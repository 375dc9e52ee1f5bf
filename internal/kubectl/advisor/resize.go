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
	"github.com/nearside-operator/nearside/internal/placement"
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

func quantityOf(name corev1.ResourceName, amount int64) *resource.Quantity {
	switch {
	case name == corev1.ResourceCPU:
		return resource.NewMilliQuantity(amount, resource.DecimalSI)
	case placement.IsBytes(name):
		return resource.NewQuantity(amount, resource.BinarySI)
	}
	return resource.NewQuantity(amount, resource.DecimalSI)
}

func (s slot) in(pod *corev1.Pod) *corev1.ResourceRequirements {
	if c := podinfo.Container(&pod.Spec, s.container); c != nil {
		return &c.Resources
	}
	return pod.Spec.Resources
}

func (s slot) amount(pod *corev1.Pod) int64 {
	if resources := s.in(pod); resources != nil {
		return placement.AmountOf(s.resource, resources.Requests[s.resource])
	}
	return 0
}

// apply returns nil if the API server would refuse the changed pod.
func (q query) apply(resizes ...resize) *placement.Query {
	pod := q.Pod.DeepCopy()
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
	return q.Resized(pod)
}

// reshapes are the remedies that change the form of a request rather than its size.
func (q query) reshapes(closest []placement.Trial) []answer.Remedy {
	var remedies []answer.Remedy
	found := map[placement.Cause]bool{}
	for _, t := range closest {
		why, resizes := q.reshape(t.Verdict)
		if found[t.Cause] || len(resizes) == 0 {
			continue
		}
		if changed := q.apply(resizes...); changed != nil && changed.Check(t.Node).Fits() {
			found[t.Cause] = true
			remedies = append(remedies, q.resizeRemedy(why, t.Node, resizes...))
		}
	}
	return remedies
}

func (q query) reshape(v numa.Verdict) (why string, resizes []resize) {
	for c := range podinfo.Containers(&q.Pod.Spec) {
		cpu, memory := slot{c.Name, corev1.ResourceCPU}, slot{c.Name, corev1.ResourceMemory}
		cpus, bytes := cpu.amount(q.Pod), c.Resources.Requests[corev1.ResourceMemory]
		pinned, core := cpus > 0 && cpus%1000 == 0, int64(max(v.Fault.ThreadsPerCore, 1))*1000
		switch {
		case v.Cause == numa.CauseWholeCores && pinned && cpus%core != 0:
			why, resizes = "whole cores", append(resizes, resize{cpu, cpus, cpus - cpus%core + core})
		case v.Cause == numa.CausePartialBytes && bytes.CmpInt64(bytes.Value()) != 0:
			why, resizes = "whole bytes", append(resizes, resize{memory, bytes.Value(), (bytes.Value() + mebibyte - 1) &^ (mebibyte - 1)})
		case v.Cause == numa.CauseInitZone && pinned && placement.IsPlainInit(q.Pod, c):
			why, resizes = "an init container on shared CPUs ties the pod to no zone", append(resizes, resize{cpu, cpus, cpus - 100})
		}
	}
	return why, resizes
}

// shrinks gives, for each request at fault, the largest amount that fits some node.
// Less does not always fit where more does, so each amount is tried, not bisected.
func (q query) shrinks(curable, closest []placement.Trial) []answer.Remedy {
	suggested := map[resize][]*placement.Node{}
	for _, t := range curable {
		for _, cut := range q.cuts(t.Node) {
			suggested[cut] = append(suggested[cut], t.Node)
		}
	}
	var remedies []answer.Remedy
	found := map[slot]bool{}
	for _, cut := range slices.SortedFunc(maps.Keys(suggested), mildest) {
		if found[cut.slot] {
			continue
		}
		changed, nodes := q.apply(cut), suggested[cut]
		if i := slices.IndexFunc(nodes, func(n *placement.Node) bool { return changed != nil && changed.Check(n).Fits() }); i >= 0 {
			found[cut.slot] = true
			remedies = append(remedies, q.resizeRemedy("the most that fits", nodes[i], cut))
		}
	}
	if len(remedies) > 0 {
		return remedies
	}
	for _, t := range closest[:min(len(closest), deepNodes)] {
		trials := cutTrials
		if cuts := q.cutUntilFit(t.Node, nil, &trials); cuts != nil {
			return []answer.Remedy{q.resizeRemedy("", t.Node, cuts...)}
		}
	}
	return nil
}

// cutUntilFit lowers one request after another, each by as little as it can.
func (q query) cutUntilFit(n *placement.Node, done []resize, trials *int) []resize {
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
		if changed.Check(n).Fits() {
			return all
		}
		if found := (query{Query: changed}).cutUntilFit(n, all, trials); found != nil {
			return found
		}
	}
	return nil
}

// cuts are the smaller requests that the node's own numbers suggest, the mildest first.
func (q query) cuts(n *placement.Node) []resize {
	var cuts []resize
	lower := func(s slot, by int64) {
		from := s.amount(q.Pod)
		for _, step := range steps(n, s.resource, from) {
			if to := (from - max(by, 0)) / step * step; to > 0 && to < from {
				cuts = append(cuts, resize{s, from, to})
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(q.Requests)) {
		if missing := q.Lacks(n, name); missing > 0 {
			lower(q.largest(name), missing)
		}
	}
	var verdict numa.Verdict
	if n.View.State != nil {
		verdict = n.View.State.Judge(q.Shape)
	}
	for _, want := range wantsOf(verdict) {
		s := slot{verdict.Fault.Container, want.Resource}
		if s.container == "" {
			s = q.largest(want.Resource)
		}
		var sum int64
		for _, free := range slices.Backward(slices.Sorted(slices.Values(want.Free))) {
			sum += free
			lower(s, (want.Need-free)*placement.Unit(s.resource))
			lower(s, (want.Need-sum)*placement.Unit(s.resource))
		}
	}
	slices.SortFunc(cuts, mildest)
	return slices.Compact(cuts)
}

// steps are the units to which a smaller request is rounded. Whole CPUs stay whole, and so pinned.
func steps(n *placement.Node, name corev1.ResourceName, amount int64) []int64 {
	page, isPages := strings.CutPrefix(string(name), corev1.ResourceHugePagesPrefix)
	switch size, err := resource.ParseQuantity(page); {
	case name == corev1.ResourceCPU && amount%1000 != 0:
		return []int64{10}
	case name == corev1.ResourceCPU && n.View.State != nil:
		return []int64{1000, 1000 * int64(max(n.View.State.ThreadsPerCore(), 1))}
	case isPages && err == nil && size.Value() > 0:
		return []int64{size.Value()}
	case placement.IsBytes(name):
		return []int64{mebibyte}
	}
	return []int64{placement.Unit(name)}
}

// largest is the request that does most to the pod's total of a resource.
func (q query) largest(name corev1.ResourceName) slot {
	best := slot{"", name}
	for c := range podinfo.Containers(&q.Pod.Spec) {
		if s := (slot{c.Name, name}); s.amount(q.Pod) > best.amount(q.Pod) {
			best = s
		}
	}
	return best
}

func (q query) resizeRemedy(why string, n *placement.Node, resizes ...resize) answer.Remedy {
	remedy := answer.Remedy{Type: answer.RemedyResize, Node: n.Name}
	var parts []string
	for _, r := range resizes {
		from, to := r.in(q.Pod).Requests[r.resource], quantityOf(r.resource, r.to)
		remedy.Resizes = append(remedy.Resizes, answer.Resize{Container: r.container, Resource: r.resource, From: from.String(), To: to.String()})
		parts = append(parts, fmt.Sprintf("%s: %s instead of %s for %s", r.resource, to, &from, cmp.Or(r.container, "the pod")))
	}
	remedy.Message = "ask for " + strings.Join(parts, ", and ")
	if why != "" {
		remedy.Message += " (" + why + ")"
	}
	return remedy
}
