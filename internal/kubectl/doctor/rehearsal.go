package doctor

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	infrav1 "github.com/nearside-operator/nearside/api/infrastructure/v1alpha1"
)

// rehearsal reports, and notes, whether this is a workload cluster of the inmemory module, in which nothing can be installed.
func (e *exam) rehearsal() bool {
	inMemory := slices.ContainsFunc(e.Nodes, func(node corev1.Node) bool {
		return node.Status.NodeInfo.ContainerRuntimeVersion == infrav1.ContainerRuntime
	})
	if inMemory {
		e.note("this is an in-memory cluster, where no operator or scheduler runs, so only its kubelets, reports and pods are checked")
	}
	return inMemory
}
