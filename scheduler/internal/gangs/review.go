package gangs

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/pager"

	"github.com/nearside-operator/nearside/internal/placement/gang"
)

// review finds out whether a gang that is short of pods had started before, so that they are replacements.
// It lets go of the lock to list the pods that have succeeded, which the scheduler does not watch.
func (c *Coordinator) review(ctx context.Context, g *record, s *standing) {
	g.reviewed = true
	if s.interrupted {
		g.started = true
		return
	}
	c.mu.Unlock()
	succeeded, err := c.countSucceeded(ctx, s)
	c.mu.Lock()
	if err != nil {
		c.logger.Error(err, "Cannot list the members that have succeeded", "gang", g.key)
		g.changedAt, g.reviewed = time.Now(), false
		return
	}
	g.waived = g.reviewed && s.continuesRun(succeeded)
}

// countSucceeded counts by controller. It lists in pages, since a namespace can keep any number of finished pods.
func (c *Coordinator) countSucceeded(ctx context.Context, s *standing) (map[types.UID]int, error) {
	options := metav1.ListOptions{FieldSelector: "status.phase=" + string(corev1.PodSucceeded)}
	for _, label := range []string{gang.CoschedulingLabel, gang.NameLabel} {
		if s.pending[0].Labels[label] == s.key.Name {
			options.LabelSelector = label + "=" + s.key.Name
		}
	}
	pages := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return c.profile.ClientSet().CoreV1().Pods(s.key.Namespace).List(ctx, options)
	})
	succeeded := map[types.UID]int{}
	err := pages.EachListItem(ctx, options, func(item runtime.Object) error {
		if pod := item.(*corev1.Pod); s.includes(pod) {
			succeeded[controllerOf(pod)]++
		}
		return nil
	})
	return succeeded, err
}

// continuesRun reports whether members of the same run have succeeded. Those are the ones with the controller of
// a pending pod. Pods without a controller are taken to be of an earlier run if a whole minimum has succeeded.
func (s *standing) continuesRun(succeeded map[types.UID]int) bool {
	return slices.ContainsFunc(s.pending, func(pod *corev1.Pod) bool {
		count := succeeded[controllerOf(pod)]
		return count > 0 && (controllerOf(pod) != "" || count < s.minimum)
	})
}

func controllerOf(pod *corev1.Pod) types.UID {
	if owner := metav1.GetControllerOfNoCopy(pod); owner != nil {
		return owner.UID
	}
	return ""
}
