// Package wellknown has the names and the few plain values that Nearside's programs share.
// It imports no other package of ours, so that all may import it.
package wellknown

// ManagerName is the name of the manager's Deployment and ServiceAccount.
const ManagerName = "numaresources-controller-manager"

const (
	// ManagedByLabel is on what the operator applies, and on our exporter's reports.
	ManagedByLabel = "app.kubernetes.io/managed-by"
	// ManagedBy is its value.
	ManagedBy = "nearside"

	// ExporterLabel is on the exporter pods of every pool.
	ExporterLabel = "name"
	// Exporter is its value.
	Exporter = "resource-topology"

	// PoolLabel names the pool on its DaemonSet and that DaemonSet's pods.
	PoolLabel = "nearside.dev/pool"
	// PausedLabel marks an exporter pod that publishes nothing.
	PausedLabel = "nearside.dev/paused"
	// PlaceholderLabel is on a placeholder pod of module autoscaling. Its value identifies the shape of the pods that need a node.
	PlaceholderLabel = "nearside.dev/placeholder"

	// RoutedAnnotation marks a pod that got our scheduler's name from routing, and not from its author.
	RoutedAnnotation = "nearside.dev/routed"
	// AlignmentAnnotation lets a pod only onto nodes whose kubelet will align it. Its values are required and single-zone.
	AlignmentAnnotation = "nearside.dev/alignment"

	// MoveLabel on a namespace lets the scheduler move its pods to make room for others.
	MoveLabel = "nearside.dev/move"
	// MoveEnabled is its value.
	MoveEnabled = "enabled"
	// MovableAnnotation is "true" on a pod that loses nothing by a move, and "false" on one that must not be moved.
	MovableAnnotation = "nearside.dev/movable"

	// KueueManagedLabel is "true" on a pod that Kueue admits by its own requests, and not by those of a job's template.
	KueueManagedLabel = "kueue.x-k8s.io/managed"
)

// KubeletCAKey is where a ConfigMap keeps the authority that signs the kubelets' certificates.
const KubeletCAKey = "ca-bundle.crt"
