package agent

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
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

// parseToken is the inverse of [token.id].
func parseToken(id string) (t token, ok bool) {
	zones, index, _ := strings.Cut(strings.TrimPrefix(id, "zone"), "-token")
	var err error
	t.index, err = strconv.Atoi(index)
	return t, errors.Join(err, t.zones.UnmarshalText([]byte(zones))) == nil
}

type entry struct {
	healthy bool
	// wanted is when the token was last offered or held.
	wanted time.Time
}

// list is what the kubelet is told of one class.
type list map[token]entry

// next returns the list for these groups. A token that a pod holds is healthy even if no group has it. Otherwise the pod could
// fail when its kubelet restarts, and the report would never tell the manager of that token.
func (l list) next(groups []numa.DeviceGroup, held sets.Set[string], now time.Time) list {
	next := list{}
	for t, e := range l {
		switch {
		case e.healthy:
			next[t] = entry{wanted: now}
		case now.Sub(e.wanted) < lingering:
			next[t] = e
		}
	}
	for id := range held {
		if t, ok := parseToken(id); ok {
			next[t] = entry{healthy: true, wanted: now}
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
