package doctor

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	infrav1 "github.com/nearside-operator/nearside/api/infrastructure/v1alpha1"
)

// shapeSettings are those of an in-memory node, which come from its machine's shape.
const shapeSettings settings = "in-memory machines"

func inMemory(node corev1.Node) bool {
	return node.Status.NodeInfo.ContainerRuntimeVersion == infrav1.ContainerRuntime
}

// rehearsal reports, and notes, whether this is a workload cluster of the inmemory module, in which nothing can be installed.
func (e *exam) rehearsal() bool {
	if !slices.ContainsFunc(e.Nodes, inMemory) {
		return false
	}
	e.note("this is an in-memory cluster, where no operator or scheduler runs, so only its kubelets, reports and pods are checked")
	return true
}
