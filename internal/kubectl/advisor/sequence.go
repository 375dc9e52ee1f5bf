package advisor

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/nearside-operator/nearside/internal/numa"
)

// Sequence is a node's answer to pods that arrive one after another.
type Sequence struct {
	// Admitted counts the pods before the first that does not fit, and Zones is where they land.
	Admitted int
	Zones    numa.Mask
	// Refusal says why the next pod does not fit. It is empty if all do.
	Refusal string
	// ByKubelet is set if the stock scheduler would bind that pod, and the kubelet might then fail it.
	ByKubelet bool
}

// TrySequence tries pods on a node in their order. With totalsOnly it does not look at zones.
func (c *Cluster) TrySequence(n *Node, totalsOnly bool, pods ...*corev1.Pod) Sequence {
	var s Sequence
	for i, pod := range pods {
		q := c.newQuery(pod)
		q.totalsOnly = totalsOnly
		t := q.try(n)
		if !t.fits() {
			s.Refusal, s.ByKubelet = q.describe(t).Message, t.stage == stageZones
			break
		}
		s.Admitted, s.Zones = i+1, s.Zones|t.verdict.Zones
		n = n.with(q, types.UID(fmt.Sprint("sequence-", i)))
	}
	return s
}
