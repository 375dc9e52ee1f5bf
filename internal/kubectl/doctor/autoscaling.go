package doctor

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/nearside-operator/nearside/internal/kubectl/answer"
	"github.com/nearside-operator/nearside/internal/kubectl/snapshot"
	"github.com/nearside-operator/nearside/internal/module"
	"github.com/nearside-operator/nearside/internal/module/autoscaling"
	"github.com/nearside-operator/nearside/internal/placement"
	"github.com/nearside-operator/nearside/internal/podinfo"
)

// checkAutoscaling finds what the module has left while it does not run, and new nodes that would get no exporter while it does.
func checkAutoscaling(e *exam) {
	switch {
	case e.cluster.AutoscalingState() == module.Running:
		e.checkNewNodes()
	case !e.Lacks(snapshot.ResourcePods):
		e.checkAutoscalingLeftovers()
	}
}

func (e *exam) checkAutoscalingLeftovers() {
	const remedy = "run `kubectl numa disable autoscaling`, which clears them, or `kubectl numa enable autoscaling`"
	for _, n := range e.cluster.Nodes {
		if autoscaling.IsMarked(n.Object) {
			f := e.finding(answer.Warning, "autoscaling_marks", "module autoscaling is not running, and has left marks that can keep nodes from scale-down", remedy)
			f.Nodes = append(f.Nodes, n.Name)
		}
	}
	for i := range e.Pods {
		if pod := &e.Pods[i]; pod.Namespace == e.Namespace && podinfo.IsPlaceholder(pod) {
			addPod(e.finding(answer.Warning, "autoscaling_placeholders",
				"module autoscaling is not running, and has left placeholder pods, for which an autoscaler adds and keeps nodes", remedy), pod)
		}
	}
}

// poolLabels name the set of like nodes that an autoscaler adds to.
var poolLabels = []string{"karpenter.sh/nodepool", "eks.amazonaws.com/nodegroup", "cloud.google.com/gke-nodepool", "kubernetes.azure.com/agentpool"}

// checkNewNodes looks for a pool whose nodes are in a node group only in part, as when they were labelled by hand.
func (e *exam) checkNewNodes() {
	covered, left := map[string]bool{}, map[string][]*placement.Node{}
	for _, n := range e.cluster.Nodes {
		switch pool := autoscaledPool(n.Object); {
		case pool == "":
		case e.groups.leavesOut(n.Object):
			left[pool] = append(left[pool], n)
		default:
			covered[pool] = true
		}
	}
	for _, pool := range slices.Sorted(maps.Keys(left)) {
		if !covered[pool] {
			continue
		}
		f := e.finding(answer.Warning, "autoscaling_ungrouped", "some nodes with "+pool+" are in no node group, so one that is added for a pod may get no exporter",
			"select them by a label that every new node has from the start, such as that one")
		for _, n := range left[pool] {
			f.Nodes = append(f.Nodes, n.Name)
		}
	}
}

func autoscaledPool(node *corev1.Node) string {
	for _, key := range poolLabels {
		if value := node.Labels[key]; value != "" {
			return key + "=" + value
		}
	}
	return ""
}
