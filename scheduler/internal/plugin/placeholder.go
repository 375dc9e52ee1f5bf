package plugin

import fwk "k8s.io/kube-scheduler/framework"

// refusePlaceholder has the scheduler mark a placeholder pod as Unschedulable, which is what an autoscaler looks for.
func refusePlaceholder() *fwk.Status {
	return fwk.NewStatus(fwk.UnschedulableAndUnresolvable, "this placeholder pod asks an autoscaler for a node, and never runs")
}
