package placement

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	"unique"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/nearside-operator/nearside/internal/ledger"
	"github.com/nearside-operator/nearside/internal/numa"
	"github.com/nearside-operator/nearside/internal/numa/dra"
	"github.com/nearside-operator/nearside/internal/numa/dra/zoned"
	"github.com/nearside-operator/nearside/internal/text"
	"github.com/nearside-operator/nearside/internal/wellknown"
)

// The causes for pods that use DRA.
const (
	// CauseClaim is a claim that is missing, or that the pod cannot use on the node.
	CauseClaim Cause = "claim"
	// CauseDevices means that the allocator finds no devices, in any zone.
	CauseDevices Cause = "dra_allocation"
	// CauseMisaligned means that it finds none beside the CPUs of a pod that must be aligned.
	CauseMisaligned Cause = "dra_devices"
)

// allocationTimeout is the scheduler's. The allocator's search can grow exponentially with a claim's constraints.
const allocationTimeout = 10 * time.Second

// allotment is a node's answer to a pod that uses DRA, once the node's totals have room for it.
type allotment struct {
	Result
	// states are those from which the kubelet admits the pod, and shape is the pod that it sees. They differ from the node's and the query's by tokens.
	states *numa.Node
	shape  *numa.Pod
	// attempt has the devices that the pod gets or, under CauseMisaligned, what it was refused. It is nil if no DRA device is involved.
	attempt *zoned.Attempt
	// whyNot words CauseClaim and CauseDevices.
	whyNot string
}

func (a *allotment) refuse(stage Stage, cause Cause, whyNot string) *allotment {
	a.Result, a.whyNot = Result{Stage: stage, Cause: cause}, whyNot
	return a
}

// allot does as the scheduler does: it looks for aligned devices, and then for any.
func (q *Query) allot(n *Node) *allotment {
	a := &allotment{Result: q.CheckZones(n), states: n.View.State, shape: q.requestOn(n).Shape}
	claims, whyNot := q.claims.on(n, q.Pod)
	switch {
	case q.claims.fault != "":
		return a.refuse(StageNode, CauseClaim, q.claims.fault)
	case whyNot != "":
		return a.refuse(StageNode, CauseClaim, whyNot)
	case len(claims) == 0, a.Stage == StageReport:
		return a
	}
	follows := !q.TotalsOnly && a.shape.WantsExclusiveCPUs()
	if follows {
		if steered := q.steer(n, claims); steered != nil {
			return steered
		}
	}
	if follows && a.Fits() && q.align(n, claims, a) {
		return a
	}
	anywhere := n.devices.attempt(q, n, claims, nil)
	switch {
	case !anywhere.found:
		return a.refuse(StagePods, CauseDevices, anywhere.whyNot())
	case !a.Fits():
		return a
	case follows && a.shape.Alignment() != "":
		return a.refuse(StageZones, CauseMisaligned, "")
	case !follows:
		a.attempt = anywhere.Attempt
		return a
	}
	// The devices keep the zones of the attempt that failed, so that they can be compared with the CPUs.
	a.attempt, a.Misaligned = &zoned.Attempt{Pod: q.Pod, Claims: anywhere.Claims, Zones: a.attempt.Zones}, true
	return a
}

// align sets the allotment's attempt, and reports whether that has devices which are aligned in each of its states.
func (q *Query) align(n *Node, claims []dra.Claim, a *allotment) bool {
	zones := &zoned.Zones{Inventory: n.devices.inventory(), Node: n.devices.local()}
	if a.states != nil {
		zones.Pinning = a.states.Pinning(a.shape)
	}
	outcome := n.devices.attempt(q, n, claims, zones)
	a.attempt = outcome.Attempt
	if !outcome.found {
		return false
	}
	_, aligned := a.attempt.AlignedIn(a.states, a.shape)
	return aligned
}

type attemptKey struct {
	signature unique.Handle[string]
	// pinning is empty for an attempt in any zone.
	pinning string
}

// outcome is one run of the allocator.
type outcome struct {
	*zoned.Attempt
	found bool
	err   error
}

func (o *outcome) whyNot() string {
	if o.err != nil {
		return "the pod's claims cannot be allocated: " + text.Cut(o.err.Error(), 300)
	}
	return "no free devices meet all of the pod's claims"
}

// attempt runs the allocator once for like pods. Zones is nil if any devices will do.
func (d *nodeDevices) attempt(q *Query, n *Node, claims []dra.Claim, zones *zoned.Zones) *outcome {
	key := attemptKey{signature: q.claims.signature}
	if zones != nil {
		key.pinning = fmt.Sprint(zones.Pinning)
	}
	if known, ok := d.attempts.Load(key); ok {
		return known.(*outcome)
	}
	o := &outcome{Attempt: &zoned.Attempt{Pod: q.Pod, Claims: claims, Zones: zones}, err: errTimeout}
	if _, timedOut := d.index.timedOut.Load(key.signature); !timedOut {
		o.found, o.err = d.allocate(o.Attempt, n.Object)
	}
	if errors.Is(o.err, errTimeout) {
		d.index.timedOut.Store(key.signature, true)
	}
	d.attempts.Store(key, o)
	return o
}

var errTimeout = fmt.Errorf("the allocator needs more than %v on one node, as it would in the scheduler; ask for fewer devices, or with fewer constraints", allocationTimeout)

func (d *nodeDevices) allocate(attempt *zoned.Attempt, node *corev1.Node) (found bool, err error) {
	var wanted []*resourcev1.ResourceClaim
	for _, claim := range attempt.Claims {
		if claim.Status.Allocation == nil {
			wanted = append(wanted, claim.ResourceClaim)
		}
	}
	if len(wanted) == 0 {
		return true, nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), allocationTimeout)
	defer cancel()
	anywhere, err := d.inventory().Unconfined(ctx, node.Name)
	if err != nil {
		return false, err
	}
	results, err := attempt.Allocate(ctx, anywhere, node, wanted)
	if err != nil && ctx.Err() != nil {
		err = errTimeout
	}
	return results != nil, err
}

// admittedOn returns the states from which the node's kubelet admits the pod, which may be nil, and the pod as it sees it.
func (q *Query) admittedOn(n *Node) (*numa.Node, *numa.Pod) {
	if q.claims == nil {
		return n.View.State, q.Shape
	}
	a := q.allot(n)
	return a.states, a.shape
}

// withDevices returns the node with the pod's devices taken and the states from which it is admitted, and the pod as the kubelet sees it.
func (n *Node) withDevices(q *Query, uid types.UID) (Node, *numa.Pod) {
	after := *n
	if q.claims == nil {
		return after, q.Shape
	}
	a := q.allot(n)
	after.devices, after.View.State = n.devices.with(a, uid), a.states
	return after, a.shape
}

// describeDevices words an answer that DRA has a part in. It is empty for any other.
func (t Trial) describeDevices() string {
	q, n := t.Query, t.Node
	switch {
	case q.claims == nil:
		return ""
	case t.Cause == CauseTotals:
		return t.describeClassTotal(corev1.ResourceName(t.About))
	case t.Cause == CauseClaim, t.Cause == CauseDevices:
		return q.allot(n).whyNot
	case t.Cause == CauseMisaligned:
		return fmt.Sprintf("%s (the pod has %s: %s)", q.allot(n).lack(n), wellknown.AlignmentAnnotation, q.Shape.Alignment())
	case !t.Fits():
		return ""
	}
	a := q.allot(n)
	if a.attempt == nil || a.attempt.Zones == nil {
		return ""
	}
	var zones numa.Mask
	for _, span := range a.attempt.Spans() {
		if !span.Aligned {
			return "fits, but misaligned: " + span.String()
		}
		zones |= span.Devices
	}
	switch {
	case t.Misaligned:
		return "fits, but may be misaligned: it is not certain in which zones its CPUs will be"
	case zones == 0:
		return describeFit(t.Verdict) + "; its DRA devices have no zone"
	}
	return describeFit(t.Verdict) + ", with DRA devices in " + zones.Named()
}

// lack says why there are no aligned devices.
func (a *allotment) lack(n *Node) string {
	unallocated := func(claim dra.Claim) bool { return claim.Status.Allocation == nil }
	if pinned, _ := a.attempt.AlignedIn(a.states, a.shape); pinned != nil && n.Standing == ledger.Usable && !slices.ContainsFunc(a.attempt.Claims, unallocated) {
		return a.states.Judge(pinned).Describe(n.NameOf)
	}
	return a.attempt.Explain(context.Background())
}

func (t Trial) describeClassTotal(name corev1.ResourceName) string {
	what, implicit := strings.CutPrefix(string(name), resourcev1.ResourceDeviceClassPrefix)
	switch {
	case implicit:
		what = "of class " + what
	case t.Node.classServing(name) == nil:
		return ""
	default:
		what = "for " + what
	}
	if t.Node.Offered(name) == 0 {
		return "the node has no DRA devices " + what
	}
	return fmt.Sprintf("the pod needs %s %s; the whole node has %d free", zoned.Devices(t.Query.Requests[name]), what, t.Node.Available(name))
}
