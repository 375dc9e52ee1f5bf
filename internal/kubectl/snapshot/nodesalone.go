package snapshot

import (
	"context"

	corev1 "k8s.io/api/core/v1"

	"github.com/nearside-operator/nearside/internal/module"
)

// readNodesAlone reads the health of module nodes where it runs without the manager.
func (l *loader) readNodesAlone(ctx context.Context, namespace string) error {
	var pods []corev1.Pod
	err := l.read(ctx, source{
		api: "v1", resource: ResourcePods, namespace: namespace, labels: module.AloneLabel + "=nodes", consequence: "module nodes is not checked",
		keep: each(func(pod *corev1.Pod) { pods = append(pods, *pod) }),
	})
	if len(pods) > 0 {
		l.snapshot.Modules.NodesAlone = new(module.ReadReport(pods))
	}
	return err
}
