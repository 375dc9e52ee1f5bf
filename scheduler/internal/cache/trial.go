package cache

import (
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/nearside-operator/nearside/internal/ledger"
)

// trial is what a gang's trial supposes of one node. It shows in the node's views, but is kept
// out of the ledger, so that it wakes no pod and holds up no bind.
type trial struct {
	gone []types.UID
	pods []ledger.Pod
	// steps has the ledger's trial with none of the pods, with one, and so on. It is emptied when the ledger changes.
	steps []ledger.Trial
}

func (t *trial) active() bool { return len(t.gone) > 0 || len(t.pods) > 0 }

func (t *trial) view(l *ledger.Ledger) *ledger.View {
	if len(t.steps) == 0 {
		t.steps = append(t.steps, l.Trial(t.gone...))
	}
	for i := len(t.steps) - 1; i < len(t.pods); i++ {
		t.steps = append(t.steps, t.steps[i].Admit(t.pods[i]))
	}
	return t.steps[len(t.pods)].View()
}

// Try adds a pod to the node's trial.
func (c *Cache) Try(name string, pod ledger.Pod) {
	c.changeTrial(name, func(t *trial) { t.pods = append(t.pods, pod) })
}

// Untry undoes the node's last Try, if that was for the pod.
func (c *Cache) Untry(name string, uid types.UID) {
	c.changeTrial(name, func(t *trial) {
		if last := len(t.pods) - 1; last >= 0 && t.pods[last].UID == uid {
			t.pods, t.steps = t.pods[:last], t.steps[:min(last+1, len(t.steps))]
		}
	})
}

// SupposeGone replaces the pods that have left the node in its trial.
func (c *Cache) SupposeGone(name string, gone []types.UID) {
	c.changeTrial(name, func(t *trial) { t.gone, t.steps = gone, nil })
}

func (c *Cache) changeTrial(name string, fn func(*trial)) {
	c.read(name, func(n *node) {
		fn(&n.trial)
		if !n.trial.active() {
			n.trial = trial{}
		}
		n.view.Store(nil)
		n.memo.Store(0)
	})
}

// viewWithout is the node's view once more pods have left.
func (n *node) viewWithout(gone []types.UID) *ledger.View {
	if !n.trial.active() {
		return n.ledger.View(gone...)
	}
	return n.ledger.Trial(slices.Concat(n.trial.gone, gone)...).Admit(n.trial.pods...).View()
}

// StillFit reports whether a node's kubelet admits the pods with these UIDs. A node that is not known is left to BeginBind.
// Pods that no kubelet aligns have no reservation, and need no usable report.
func (c *Cache) StillFit(name string, uids []types.UID) bool {
	reserved := func(uid types.UID) bool {
		_, found := c.reservations.Load(uid)
		return found
	}
	if !slices.ContainsFunc(uids, reserved) {
		return true
	}
	fit := true
	c.read(name, func(n *node) {
		standing := n.ledger.Standing(time.Now())
		fit = standing == ledger.NoExporter || standing == ledger.Usable && n.ledger.StillFit(uids)
	})
	return fit
}

// siblings are the pods of a waiter's gang that its trial had put on a node.
type siblings struct {
	pods []ledger.Pod
	// key is equal for pods of the same shapes in the same order.
	key string
}

func siblingsOf(t *trial) siblings {
	var key strings.Builder
	for _, pod := range t.pods {
		key.WriteString(pod.Shape.Signature() + "\n")
	}
	return siblings{slices.Clone(t.pods), key.String()}
}

// viewsAfter returns a function that gives the view of a locked node after a waiter's siblings, whatever trial is under way.
func (n *node) viewsAfter() func(siblings) *ledger.View {
	views := map[string]*ledger.View{}
	return func(s siblings) *ledger.View {
		if len(s.pods) == 0 && !n.trial.active() {
			return n.lockedView()
		}
		if views[s.key] == nil {
			views[s.key] = n.ledger.Trial().Admit(s.pods...).View()
		}
		return views[s.key]
	}
}
