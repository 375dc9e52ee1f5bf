package doctor

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/nearside-operator/nearside/internal/machine"
	"github.com/nearside-operator/nearside/internal/numa"
	"github.com/nearside-operator/nearside/internal/placement"
)

// refusedWith lists the node's pods that its kubelet admits while idle, but would
// refuse after a change of its settings. It is empty where the machine is not known.
func refusedWith(n *placement.Node, change func(*numa.Config)) []*corev1.Pod {
	shapes := map[*corev1.Pod]*numa.Pod{}
	for _, pod := range n.Pods {
		if shape := numa.NewPod(pod); !shape.Indifferent() {
			shapes[pod] = shape
		}
	}
	if len(shapes) == 0 {
		return nil
	}
	config := n.Report.Config
	change(&config)
	before, after := idleWith(n, n.Report.Config), idleWith(n, config)
	if before == nil || after == nil {
		return nil
	}
	var refused []*corev1.Pod
	for _, pod := range n.Pods {
		if shape := shapes[pod]; shape != nil && before.Check(shape).Cause == numa.Fits && after.Check(shape).Cause != numa.Fits {
			refused = append(refused, pod)
		}
	}
	return refused
}

// idleWith returns nil where the node's report does not describe its machine.
func idleWith(n *placement.Node, config numa.Config) *numa.Node {
	m, err := machine.Of(n.Object, n.Report)
	if err != nil {
		return nil
	}
	// A kubelet that pins no CPUs reports them all as reserved.
	var reserved numa.CPUSet
	if n.Report.Config.CPUPolicy == numa.CPUPolicyStatic {
		reserved = n.Report.Reserved
	}
	idle, err := numa.NewNode(m.Report(config, reserved))
	if err != nil {
		return nil
	}
	return idle
}
