package podinfo

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// DaemonTolerations are what the DaemonSet controller adds to a pod.
func DaemonTolerations(hostNetwork bool) []corev1.Toleration {
	var all []corev1.Toleration
	add := func(effect corev1.TaintEffect, keys ...string) {
		for _, key := range keys {
			all = append(all, corev1.Toleration{Key: key, Operator: corev1.TolerationOpExists, Effect: effect})
		}
	}
	add(corev1.TaintEffectNoExecute, corev1.TaintNodeNotReady, corev1.TaintNodeUnreachable)
	add(corev1.TaintEffectNoSchedule, corev1.TaintNodeUnschedulable, corev1.TaintNodeDiskPressure, corev1.TaintNodeMemoryPressure, corev1.TaintNodePIDPressure)
	if hostNetwork {
		add(corev1.TaintEffectNoSchedule, corev1.TaintNodeNetworkUnavailable)
	}
	return all
}

// RepelsDaemons reports whether a taint keeps a DaemonSet off a node for good. Those of a cordon or of a node's conditions pass.
func RepelsDaemons(taint *corev1.Taint) bool {
	passes := slices.ContainsFunc(DaemonTolerations(true), func(t corev1.Toleration) bool { return t.Key == taint.Key })
	return taint.Effect != corev1.TaintEffectPreferNoSchedule && !passes
}
