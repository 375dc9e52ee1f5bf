package placement

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/nearside-operator/nearside/internal/ledger"
	"github.com/nearside-operator/nearside/internal/numa"
	"github.com/nearside-operator/nearside/internal/numa/dra"
)

// Steering stands for a module that gives new pods a device-plugin token for each DRA device, so that the kubelet aligns their CPUs.
// A query's pod and requests have no tokens. On each node, the free tokens are taken to follow the free devices.
type Steering struct {
	// Assign returns the pod with the tokens that it is given, if any.
	Assign func(pod *corev1.Pod, claims []dra.Claim) *corev1.Pod
	// Token names that of a class.
	Token func(class string) corev1.ResourceName
}

// WithSteering returns the cluster in which later queries are steered.
func (c *Cluster) WithSteering(steering *Steering) *Cluster {
	after := *c
	after.steering = steering
	return &after
}

// Steers reports whether the cluster has a [Steering].
func (c *Cluster) Steers() bool { return c.steering != nil }

// steered is a pod with its tokens, if it gets any.
type steered struct {
	pod    *corev1.Pod
	shape  *numa.Pod
	tokens []token
}

type token struct {
	name  corev1.ResourceName
	class *deviceClass
}

// steer may be called on nil, and then gives no pod.
func (s *Steering) steer(pod *corev1.Pod, c *claims) *steered {
	if s == nil || c.fault != "" {
		return &steered{}
	}
	pod = s.Assign(pod, c.listed)
	request := ledger.NewRequest(pod, c.extended...)
	result := &steered{pod: pod, shape: request.Shape}
	for i := range c.index.Classes {
		class := c.index.Classes[i].Name
		if name := s.Token(class); slices.Contains(request.Devices, name) {
			result.tokens = append(result.tokens, token{name, c.index.served[dra.ClassResource(class)]})
		}
	}
	return result
}

// WithTokens returns the pod as the cluster's [Steering] admits it. It is nil if there is none, or if the pod uses no DRA.
func (q *Query) WithTokens() *corev1.Pod {
	if q.claims == nil {
		return nil
	}
	return q.claims.steered().pod
}

// steer returns nil unless tokens decide the node's answer. Where they cannot align a pod, the module lets it run as it would without them.
func (q *Query) steer(n *Node, claims []dra.Claim) *allotment {
	pod := q.claims.steered()
	if len(pod.tokens) == 0 {
		return nil
	}
	for _, t := range pod.tokens {
		if n.View.State == nil || !slices.Contains(n.View.State.Resources(), t.name) {
			a := &allotment{states: n.View.State, shape: q.requestOn(n).Shape}
			return a.refuse(StagePods, CauseDevices, "the node offers no "+string(t.name)+", which the pod is given")
		}
	}
	// The module offers tokens in all zones, and then in one alone for a pod that selects particular devices.
	homes := n.View.State.Geometry().Homes()
	for _, zones := range slices.Concat([]numa.Mask{homes}, slices.Collect(homes.Subsets(1))) {
		a := &allotment{Result: Result{Stage: StageFits, Cause: Fits}, states: n.offering(pod.tokens, zones), shape: pod.shape}
		if a.states.Check(a.shape).Cause == numa.Fits && q.align(n, claims, a) {
			return a
		}
	}
	return nil
}

// offering returns the node's states with a free token for each free device that is in the zones, or in none.
func (n *Node) offering(tokens []token, zones numa.Mask) *numa.Node {
	states := n.View.State
	for _, t := range tokens {
		free := map[numa.Mask]int64{}
		for device, isFree := range n.devices.members(t.class) {
			if isFree && !device.Tainted() && device.Countable() && numa.MaskOf(device.Zone)&^zones == 0 {
				free[numa.MaskOf(device.Zone)]++
			}
		}
		states = states.WithFreeDevices(t.name, free)
	}
	return states
}
