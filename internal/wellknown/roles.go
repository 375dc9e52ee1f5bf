package wellknown

import corev1 "k8s.io/api/core/v1"

// The keys of a control-plane node's label and taint. The second is the older name.
const (
	ControlPlaneRole = "node-role.kubernetes.io/control-plane"
	MasterRole       = "node-role.kubernetes.io/master"
)

// ReservesForControlPlane reports whether a taint keeps workloads off a node because it is part of the control plane.
func ReservesForControlPlane(taint corev1.Taint) bool {
	return taint.Effect != corev1.TaintEffectPreferNoSchedule && (taint.Key == ControlPlaneRole || taint.Key == MasterRole)
}
