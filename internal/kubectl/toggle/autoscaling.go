package toggle

import (
	"context"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nearside-operator/nearside/internal/module/autoscaling"
	"github.com/nearside-operator/nearside/internal/module/autoscaling/leftovers"
)

// autoscalingExtension clears up once the module has stopped, since it would put its marks back.
func autoscalingExtension() Extension { return Extension{AfterStop: true, Plan: planAutoscaling} }

func planAutoscaling(ctx context.Context, c client.Reader, t Target) (steps []Step, err error) {
	if t.On {
		return nil, nil
	}
	pods, nodes, err := leftovers.Find(ctx, c, t.Account.Namespace)
	for i := range pods {
		steps = append(steps, Step{Before: &pods[i], Unlocked: true})
	}
	for _, node := range nodes {
		steps = append(steps, Step{Before: node, After: autoscaling.Unmarked(node), Unlocked: true})
	}
	return steps, err
}
