package wellknown

import corev1 "k8s.io/api/core/v1"

// ControlPlaneRole and its older name MasterRole are the keys of a control-plane node's label and taint.
const ControlPlaneRole, MasterRole = "node-role.kubernetes.io/control-plane", "node-role.kubernetes.io/master"

// ReservesForControlPlane reports whether a taint keeps workloads off a node because it is part of the control plane.
func ReservesForControlPlane(taint corev1.Taint) bool {
	return taint.Effect != corev1.TaintEffectPreferNoSchedule && (taint.Key == ControlPlaneRole || taint.Key == MasterRole)
}
