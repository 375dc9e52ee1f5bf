package toggle

import (
	"context"
	"fmt"
	"slices"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nearside-operator/nearside/internal/module"
	"github.com/nearside-operator/nearside/internal/module/guard"
	"github.com/nearside-operator/nearside/internal/podinfo"
)

// podThatRuns names a pod that runs one of the modules, or would if it led. It returns "" if there is none.
func (m *manager) podThatRuns(ctx context.Context, c client.Reader, modules []module.Module) (string, error) {
	if len(modules) == 0 {
		return "", nil
	}
	pods, err := m.pods(ctx, c)
	for i := range pods {
		pod := &pods[i]
		// A pod on a lost node stays past the end of its grace period.
		if podinfo.Ended(pod) || pod.DeletionTimestamp != nil && pod.DeletionTimestamp.Time.Before(time.Now()) {
			continue
		}
		names, _ := module.Listed(&pod.Spec) // findManager has refused a list that cannot be read
		if slices.ContainsFunc(modules, func(named module.Module) bool { return slices.ContainsFunc(names, named.Is) }) {
			return pod.Name, nil
		}
	}
	return "", err
}

// awaitStop also returns if another command has turned a module on again, which calls for a new plan.
func awaitStop(ctx context.Context, c client.Reader, request Request) error {
	waiting, modules := &reasons{tell: request.Progress}, request.stopFirst()
	for ctx.Err() == nil {
		m, err := findManager(ctx, c, request.Namespace)
		var pod string
		if err == nil && !slices.ContainsFunc(modules, m.lists) {
			pod, err = m.podThatRuns(ctx, c, modules)
		}
		if ctx.Err() != nil {
			break
		}
		if err != nil || pod == "" {
			return err
		}
		waiting.set(fmt.Sprintf("pod %s/%s has not stopped", m.deployment.Namespace, pod))
		guard.Sleep(ctx, pollInterval)
	}
	return fmt.Errorf("%w; the modules keep their rights until the manager's rollout ends, so run the command again then", waiting.giveUp(ctx))
}
