package nodes

import (
	"context"
	"fmt"
	"sync"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/nearside-operator/nearside/internal/module/host"
	"github.com/nearside-operator/nearside/internal/module/nodes/cloud"
	"github.com/nearside-operator/nearside/internal/operator/condition"
)

// cloudTrouble keeps a warning in the module's health for as long as the cloud refuses or fails the look-up of some Node.
type cloudTrouble struct {
	job string

	mu    sync.Mutex
	nodes sets.Set[string]
}

// note takes the outcome of a Node's reconcile.
func (t *cloudTrouble) note(ctx context.Context, node string, outcome error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.nodes.Delete(node)
	if _, reason, _ := condition.Summarize(outcome); reason == cloud.ReasonDenied || reason == cloud.ReasonUnavailable {
		t.nodes.Insert(node)
	}
	var warning error
	if t.nodes.Len() > 0 {
		warning = fmt.Errorf("the cloud denies or fails its requests for %s; see `kubectl get events -A --field-selector source=%s`", t.job, component)
	}
	host.Warn(ctx, t.job, warning)
}
