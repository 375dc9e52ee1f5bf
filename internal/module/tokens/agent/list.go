package agent

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/nearside-operator/nearside/internal/module/tokens"
	"github.com/nearside-operator/nearside/internal/numa"
)

// lingering is how long a token that is no longer offered stays listed as unhealthy.
// A kubelet crashes if a device disappears while it is being allocated.
const lingering = 10 * time.Second

// token identifies one token of a class. Its ID depends on nothing else, and so outlasts the agent and the kubelet.
type token struct {
	zones numa.Mask
	index int
}

func (t token) id() string { return fmt.Sprintf("zone%s-token%d", t.zones, t.index) }

type entry struct {
	healthy bool
	// wanted is when the token was last offered or held.
	wanted time.Time
}

// list is what the kubelet is told of one class.
type list map[token]entry

// next returns the list for these groups. A token that a pod holds stays healthy, or the pod could fail when its kubelet restarts.
func (l list) next(groups []numa.DeviceGroup, held sets.Set[string], now time.Time) list {
	next := list{}
	for t, e := range l {
		switch {
		case held.Has(t.id()) || e.healthy:
			next[t] = entry{healthy: held.Has(t.id()), wanted: now}
		case now.Sub(e.wanted) < lingering:
			next[t] = e
		}
	}
	for _, group := range groups {
		next.offer(group, l, held, now)
	}
	return next
}

// offer adds a group. It chooses the tokens that were healthy before, so that as few as possible change.
func (l list) offer(group numa.DeviceGroup, before list, held sets.Set[string], now time.Time) {
	var healthy, unhealthy []token
	missing := group.Healthy
	for index := range 2 * tokens.MaxTokens {
		switch t := (token{group.Zones, index}); {
		case held.Has(t.id()):
			l[t] = entry{healthy: true, wanted: now}
			missing--
		case index >= group.Healthy+group.Unhealthy:
		case before[t].healthy:
			healthy = append(healthy, t)
		default:
			unhealthy = append(unhealthy, t)
		}
	}
	for i, t := range slices.Concat(healthy, unhealthy) {
		l[t] = entry{healthy: i < missing, wanted: now}
	}
}

func (l list) sameAs(other list) bool {
	return maps.EqualFunc(l, other, func(a, b entry) bool { return a.healthy == b.healthy })
}

func (l list) sorted() []token {
	return slices.SortedFunc(maps.Keys(l), func(a, b token) int { return cmp.Or(cmp.Compare(a.zones, b.zones), cmp.Compare(a.index, b.index)) })
}
