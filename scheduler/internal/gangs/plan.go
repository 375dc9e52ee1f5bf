package gangs

import (
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/nearside-operator/nearside/internal/placement/gang"
)

// maxPlanText is half of what the API allows for a pod's annotations. It holds the plan of about 2,000 pods.
const maxPlanText = 128 << 10

// plan is where a gang's pods go, in order.
type plan []assignment

type assignment struct {
	uid  types.UID
	node string
}

func planOf(placed []*placement) (p plan) {
	for _, one := range placed {
		p = append(p, assignment{one.pod.UID, one.node()})
	}
	return p
}

func (p plan) nodes() sets.Set[string] {
	nodes := sets.New[string]()
	for _, a := range p {
		nodes.Insert(a.node)
	}
	return nodes
}

// text is the plan as the value of [gang.PlanAnnotation], or as much of it as that holds.
func (p plan) text() string {
	var text strings.Builder
	for _, a := range p {
		if text.Len() < maxPlanText {
			text.WriteString(string(a.uid) + "=" + a.node + " ")
		}
	}
	return strings.TrimSpace(text.String())
}

// resume takes over a gang that an earlier leader has left partly bound, with the places that it had found for the
// other pods. Without those, one such gang could be given the only room of another. The filters judge each place again.
func (c *Coordinator) resume(g *record, s *standing) {
	if !s.interrupted || g.lost {
		return
	}
	var rest plan
	pending := uidsOf(s.pending)
	for _, m := range g.members {
		for entry := range strings.FieldsSeq(m.pod.Annotations[gang.PlanAnnotation]) {
			if uid, node, _ := strings.Cut(entry, "="); pending.Has(types.UID(uid)) && node != "" {
				pending.Delete(types.UID(uid))
				rest = append(rest, assignment{types.UID(uid), node})
			}
		}
	}
	if len(rest) > 0 {
		c.keepPlaces(g, rest)
	}
}

// keepPlaces counts a gang that has lost members, once, and keeps their nodes for them.
func (c *Coordinator) keepPlaces(g *record, places plan) {
	if g.lost {
		return
	}
	bindings.WithLabelValues(resultPartial).Inc()
	g.lost, g.rank.interrupted = true, true
	c.setRoom(g, &room{owner: g.rank, plan: places, until: time.Now().Add(firstTerm)})
}
