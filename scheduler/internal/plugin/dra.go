package plugin

import (
	corev1 "k8s.io/api/core/v1"
	resourcehelper "k8s.io/component-helpers/resource"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/nearside-operator/nearside/internal/ledger"
	"github.com/nearside-operator/nearside/internal/numa"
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

// keepingItsZones ties a nominated pod that waits for aligned DRA devices to the zones that its victims are freeing.
// Room in another zone would be of no use to it.
func (p *Plugin) keepingItsZones(nominee *corev1.Pod, shape *numa.Pod, node string) *numa.Pod {
	if shape.Alignment() == "" || len(nominee.Spec.ResourceClaims) == 0 && len(p.classResources(nominee)) == 0 {
		return shape
	}
	freed := p.cache.ViewWithout(node, p.cache.Terminating(node)).State
	if freed == nil {
		return shape
	}
	return shape.PinnedTo(freed.Pinning(shape))
}
