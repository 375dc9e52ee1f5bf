package plugin

import (
	corev1 "k8s.io/api/core/v1"
	resourcehelper "k8s.io/component-helpers/resource"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/nearside-operator/nearside/internal/ledger"
)

// classResources lists the pod's resources that name a DeviceClass, explicitly or implicitly.
// DRA serves them on a node that does not offer them itself.
func (p *Plugin) classResources(pod *corev1.Pod) (names []corev1.ResourceName) {
	manager := p.handle.SharedDRAManager()
	if manager == nil {
		return nil
	}
	for name := range resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{}) {
		if isDevice(name) && manager.DeviceClassResolver().GetDeviceClass(name) != nil {
			names = append(names, name)
		}
	}
	return names
}

// fromDRA counts the pod's class resources that DRA would serve on the node.
func (c *cycle) fromDRA(node fwk.NodeInfo) (count int) {
	for _, name := range c.classResources {
		if node.GetAllocatable().GetScalarResources()[name] == 0 {
			count++
		}
	}
	return count
}

// requestOn is the pod as the node's kubelet sees it. The kubelet skips what DRA serves,
// even while it still remembers a device plugin that has gone.
func (c *cycle) requestOn(node fwk.NodeInfo) *ledger.Request {
	if c.withoutDRA != nil && c.fromDRA(node) == len(c.classResources) {
		return c.withoutDRA
	}
	return &c.Request
}
