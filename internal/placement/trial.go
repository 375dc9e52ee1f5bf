package placement

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/nearside-operator/nearside/internal/ledger"
	"github.com/nearside-operator/nearside/internal/numa"
)

// Cause is what keeps a pod off a node: one of the constants, or the label of a ledger's judgement.
type Cause string

// The causes that the stock scheduler knows too.
const (
	Fits              Cause = "fits"
	CauseNodeName     Cause = "node_name"
	CauseSelector     Cause = "selector"
	CauseCordoned     Cause = "cordoned"
	CauseTaint        Cause = "taint"
	CauseVolume       Cause = "volume"
	CausePort         Cause = "host_port"
	CauseTotals       Cause = "totals"
	CauseSpread       Cause = "spread"
	CauseAffinity     Cause = "pod_affinity"
	CauseAntiAffinity Cause = "pod_anti_affinity"
)

// Stage is how far a pod got through a node's checks.
type Stage int

const (
	// StageNode means that the node is closed to the pod, whatever runs there.
	StageNode Stage = iota
	// StageReport means that too little is known of the node's zones.
	StageReport
	// StagePods means that other pods take the node's totals or ports, or that pod affinity or spread rules it out.
	StagePods
	// StageZones means that the stock scheduler would bind the pod, and that the kubelet might then refuse it.
	StageZones
	// StageFits means that the pod passed all checks.
	StageFits
)

// Result is a node's answer, without the numbers.
type Result struct {
	Stage Stage
	Cause Cause
	// About is the taint, resource or label at fault.
	About string
	// Misaligned is set for a pod that fits, but with DRA devices away from its CPUs. It goes there only if no node aligns it.
	Misaligned bool
}

// Fits reports whether the node takes the pod.
func (r Result) Fits() bool { return r.Stage == StageFits }

// Curable reports whether a smaller pod or an emptier node could change the answer.
func (r Result) Curable() bool { return r.Stage == StagePods || r.Stage == StageZones }

// Trial is a node's answer, with the numbers.
type Trial struct {
	Query *Query
	Node  *Node
	Result
	// Verdict is the model's, where it was asked.
	Verdict numa.Verdict
	// shortfall is the part of the request that is missing, from 0 to 1. It is 1 more where even the empty node would be too small.
	shortfall float64
}

// Try is [Query.Check] with the numbers.
func (q *Query) Try(n *Node) Trial { return q.withNumbers(n, q.Check(n)) }

func (q *Query) withNumbers(n *Node, result Result) Trial {
	t := Trial{Query: q, Node: n, Result: result, shortfall: 1}
	switch {
	case t.Misaligned && n.Standing == ledger.Usable:
		t.Verdict = q.Verdict(n)
	case t.Stage >= StageZones && n.Standing == ledger.Usable:
		t.Verdict = q.Verdict(n)
		t.shortfall = t.Verdict.Shortfall()
	case t.Cause == CauseTotals:
		name := corev1.ResourceName(t.About)
		t.shortfall = float64(q.Lacks(n, name)) / float64(q.Requests[name])
		if q.Requests[name] > n.Offered(name) {
			t.shortfall++
		}
	}
	return t
}

// Verdict is the model's answer, on a node whose report is usable.
func (q *Query) Verdict(n *Node) numa.Verdict {
	states, shape := q.admittedOn(n)
	return cmp.Or(states, n.View.Report.State).Judge(shape)
}

// TryAll tries the pod on each node.
func (q *Query) TryAll(nodes []*Node) []Trial {
	trials := make([]Trial, len(nodes))
	for i, n := range nodes {
		trials[i] = q.Try(n)
	}
	return trials
}

// Closer sorts trials so that those which fit come first, and then those closest to fitting.
func Closer(a, b Trial) int {
	return cmp.Or(cmp.Compare(b.Stage, a.Stage), cmp.Compare(a.shortfall, b.shortfall))
}

// Message says where the pod goes on the node, or why it does not.
func (t Trial) Message() string {
	if message := t.describeDevices(); message != "" {
		return message
	}
	switch {
	case t.Fits():
		return describeFit(t.Verdict)
	case t.Stage == StageZones:
		return t.Verdict.Describe(t.Node.NameOf)
	case t.Stage == StageReport && t.About != "":
		return "the report does not cover " + t.About + " yet"
	case t.Stage == StageReport:
		return t.Node.Problem()
	case t.Cause == CauseTotals:
		return t.describeTotal(corev1.ResourceName(t.About))
	}
	return map[Cause]string{
		CauseNodeName:     "the pod names node " + t.About,
		CauseSelector:     "the pod's node selector or affinity does not match",
		CauseCordoned:     "the node is cordoned",
		CauseTaint:        "the pod does not tolerate taint " + t.About,
		CauseVolume:       "one of the pod's volumes cannot be reached from the node",
		CauseHeld:         "the node has room, but is held for " + t.About,
		CausePort:         "another pod has one of the pod's host ports",
		CauseSpread:       "the pod's spread over " + t.About + " does not allow the node",
		CauseAffinity:     "no pod that this one must be near is in the same " + t.About,
		CauseAntiAffinity: "a pod that this one must be apart from is in the same " + t.About,
	}[t.Cause]
}

// describeFit names each container's zones where they differ.
func describeFit(v numa.Verdict) string {
	var parts []string
	for _, c := range v.Containers {
		if c.Zones != 0 && c.Zones != v.Zones && !c.Unaligned {
			parts = append(parts, c.Name+" in "+c.Zones.String())
		}
	}
	switch {
	case len(parts) > 0:
		return v.String() + ": " + strings.Join(parts, ", ")
	case v.Zones == 0:
		return v.String() + ", with no alignment"
	case !v.Aligned:
		return v.String() + ", but poorly aligned"
	}
	return v.String()
}

func (t Trial) describeTotal(name corev1.ResourceName) string {
	need, free := quantitiesOf(t.Query.Pod)[name], max(t.Node.Free[name], 0)
	switch offered := t.Node.Object.Status.Allocatable[name]; {
	case name == corev1.ResourcePods:
		return "the node runs as many pods as it may"
	case offered.IsZero():
		return "the node has no " + string(name)
	case name == corev1.ResourceCPU:
		return fmt.Sprintf("the pod needs %s CPUs; the whole node has %s free", quote(name, need), decimal(name, free))
	case IsBytes(name):
		return fmt.Sprintf("the pod needs %s of %s; the whole node has %s free", &need, name, numa.FormatAmount(corev1.ResourceMemory, free))
	}
	return fmt.Sprintf("the pod needs %s %s; the whole node has %d free", quote(name, need), name, free)
}

// quote writes a number of CPUs or devices in full, unless it is too large for that.
func quote(name corev1.ResourceName, quantity resource.Quantity) string {
	if amount := AmountOf(name, quantity); amount < maxAmount {
		return decimal(name, amount)
	}
	return quantity.String()
}

func decimal(name corev1.ResourceName, amount int64) string {
	return strconv.FormatFloat(float64(amount)/float64(Unit(name)), 'f', -1, 64)
}
