package advisor

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/nearside-operator/nearside/internal/kubectl/answer"
	"github.com/nearside-operator/nearside/internal/numa"
)

// trial is a node's answer, with the details.
type trial struct {
	node *Node
	result
	// verdict is the model's, where it was asked.
	verdict numa.Verdict
	// shortfall is the part of the request that is missing, from 0 to 1.
	shortfall float64
}

func (q *query) try(n *Node) trial {
	t := trial{node: n, result: q.check(n), shortfall: 1}
	switch {
	case t.stage >= stageZones && n.state != nil:
		t.verdict = n.state.Judge(q.shape)
		t.shortfall = t.verdict.Shortfall()
	case t.cause == causeTotals:
		name := corev1.ResourceName(t.about)
		t.shortfall = float64(q.lacks(n, name)) / float64(q.requests[name])
	}
	return t
}

func closer(a, b trial) int {
	return cmp.Or(cmp.Compare(b.stage, a.stage), cmp.Compare(a.shortfall, b.shortfall))
}

// likeness is equal for the nodes of one group.
type likeness struct {
	pool string
	ours bool
	result
	zones     numa.Mask
	container string
	resource  corev1.ResourceName
	width     int
}

// group tries every node. The groups, and the nodes in each, come closest first.
func (q *query) group(nodes []*Node) [][]trial {
	var groups [][]trial
	index := map[likeness]int{}
	for _, n := range nodes {
		t := q.try(n)
		fault := &t.verdict.Fault
		key := likeness{n.Pool, n.Ours, t.result, t.verdict.Zones, fault.Container, fault.Resource, fault.Width}
		i, seen := index[key]
		if !seen {
			i, index[key], groups = len(groups), len(groups), append(groups, nil)
		}
		groups[i] = append(groups[i], t)
	}
	for _, group := range groups {
		slices.SortFunc(group, func(a, b trial) int { return cmp.Or(closer(a, b), cmp.Compare(a.node.Name, b.node.Name)) })
	}
	slices.SortStableFunc(groups, func(a, b []trial) int { return closer(a[0], b[0]) })
	return groups
}

func (q *query) describe(t trial) answer.Verdict {
	v := answer.Verdict{Cause: string(t.cause), Message: t.message()}
	switch {
	case t.fits():
		for _, c := range t.verdict.Containers {
			v.Containers = append(v.Containers, answer.Placement{Name: c.Name, Zones: c.Zones.IDs()})
		}
	case t.stage == stageZones:
		v.Container = t.verdict.Fault.Container
		for _, want := range wantsOf(t.verdict) {
			need := answer.Need{Resource: want.Resource, Amount: float64(want.Need), Zones: want.Width, Free: []float64{}}
			for _, free := range want.Free {
				need.Free = append(need.Free, float64(free))
			}
			v.Needs = append(v.Needs, need)
		}
	case t.cause == causeTotals:
		name := corev1.ResourceName(t.about)
		need, free, scale := q.requests[name], max(t.node.free[name], 0), float64(unit(name))
		v.Needs = []answer.Need{{Resource: name, Amount: float64(need) / scale, Free: []float64{float64(free) / scale}}}
		v.Message = shortOfTotal(t.node, name, quantitiesOf(q.pod)[name], free)
	}
	return v
}

func wantsOf(v numa.Verdict) []numa.Want {
	if v.Fault.Resource == "" {
		return nil
	}
	return append([]numa.Want{v.Fault.Want}, v.Fault.With...)
}

func shortOfTotal(n *Node, name corev1.ResourceName, need resource.Quantity, free int64) string {
	switch offered := n.Object.Status.Allocatable[name]; {
	case name == corev1.ResourcePods:
		return "the node runs as many pods as it may"
	case offered.IsZero():
		return "the node has no " + string(name)
	case name == corev1.ResourceCPU:
		return fmt.Sprintf("the pod needs %s CPUs; the whole node has %s free", quote(name, need), decimal(name, free))
	case isBytes(name):
		return fmt.Sprintf("the pod needs %s of %s; the whole node has %s free", &need, name, numa.FormatAmount(corev1.ResourceMemory, free))
	}
	return fmt.Sprintf("the pod needs %s %s; the whole node has %d free", quote(name, need), name, free)
}

// quote writes a number of CPUs or devices in full, unless it is too large for that.
func quote(name corev1.ResourceName, quantity resource.Quantity) string {
	if amount := amountOf(name, quantity); amount < maxAmount {
		return decimal(name, amount)
	}
	return quantity.String()
}

func decimal(name corev1.ResourceName, amount int64) string {
	return strconv.FormatFloat(float64(amount)/float64(unit(name)), 'f', -1, 64)
}

func (t trial) message() string {
	switch {
	case t.fits():
		return t.placement()
	case t.stage == stageZones:
		return t.node.describe(t.verdict)
	case t.stage == stageReport && t.cause != causeNewDevice:
		return t.node.Problem()
	}
	return map[cause]string{
		causeNodeName:     "the pod names node " + t.about,
		causeSelector:     "the pod's node selector or affinity does not match",
		causeCordoned:     "the node is cordoned",
		causeTaint:        "the pod does not tolerate taint " + t.about,
		causeVolume:       "one of the pod's volumes cannot be reached from the node",
		causePort:         "another pod has one of the pod's host ports",
		causeSpread:       "the pod's spread over " + t.about + " does not allow the node",
		causeAffinity:     "no pod that this one must be near is in the same " + t.about,
		causeAntiAffinity: "a pod that this one must be apart from is in the same " + t.about,
		causeNewDevice:    "the report does not cover " + t.about + " yet",
	}[t.cause]
}

// placement names each container's zones where they differ.
func (t trial) placement() string {
	v := t.verdict
	text := v.String()
	var parts []string
	for _, c := range v.Containers {
		if c.Zones != 0 && c.Zones != v.Zones {
			parts = append(parts, c.Name+" in "+c.Zones.String())
		}
	}
	switch {
	case len(parts) > 0:
		text += ": " + strings.Join(parts, ", ")
	case v.Zones != 0 && !v.Aligned:
		text += ", but poorly aligned"
	case v.Zones == 0:
		text += ", with no alignment"
	}
	return text
}
