package advisor

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/nearside-operator/nearside/internal/kubectl/snapshot"
	"github.com/nearside-operator/nearside/internal/module"
	"github.com/nearside-operator/nearside/internal/module/autoscaling"
	"github.com/nearside-operator/nearside/internal/wellknown"
)

// AutoscalingState is that of the module, by the manager's pods. It needs no right beyond that to list pods.
func (c *Cluster) AutoscalingState() module.State {
	var managers []corev1.Pod
	for i := range c.Snapshot.Pods {
		if pod := &c.Snapshot.Pods[i]; pod.Namespace == c.Snapshot.Namespace && pod.Spec.ServiceAccountName == wellknown.ManagerName {
			managers = append(managers, *pod)
		}
	}
	report := module.ReadReport(managers)
	return report.Health(module.Module{Name: "autoscaling"}).State
}

// autoscalerLine is for a pod that waits only for a zone.
func (c *Cluster) autoscalerLine(pod *corev1.Pod, nominated bool) string {
	const noNode = "A cluster autoscaler will not add a node for this pod, because a node's totals have room for it."
	switch state, why := c.AutoscalingState(), autoscaling.WhyUnserved(pod); {
	case nominated:
		return "No cluster autoscaler is asked for a node while the scheduler makes room for this pod."
	case state == module.Unknown && c.Snapshot.Lacks(snapshot.ResourcePods):
		return "A node's totals have room for this pod, so a cluster autoscaler adds no node for it unless module autoscaling is on."
	case state == module.Unknown:
		return noNode
	case state != module.Running:
		return noNode + " Module autoscaling would ask for one, but is not running; run `kubectl numa doctor`."
	case !c.routed(pod) || c.foreignScheduler() != nil:
		return noNode + " Module autoscaling asks for nodes only for the pods of Nearside's own scheduler."
	case why != "":
		return noNode + " Module autoscaling asks for none, as " + why + "."
	}
	return "While this pod waits, module autoscaling asks the cluster autoscaler for a node that can align it, up to its cap. " +
		"The pod's events say how far that has come."
}
