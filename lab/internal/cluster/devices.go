package cluster

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/utils/cpuset"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nearside-operator/nearside/internal/numa"
	"github.com/nearside-operator/nearside/lab/internal/node"
)

// Zones is where a running pod is, by its node's own CPU manager and by where its DRA devices really are.
// Nothing of Nearside's plays a part: neither its model, nor a report, nor the zone that a driver publishes.
type Zones struct {
	CPUs, Devices numa.Mask
	// Names are those of the devices.
	Names []string
}

// Aligned reports whether every device is in a zone of the pod's pinned CPUs.
func (z Zones) Aligned() bool { return z.Devices&^z.CPUs == 0 }

// ZonesOf fails for a pod that its kubelet does not run, or that has no devices.
func (l *Lab) ZonesOf(ctx context.Context, pod *corev1.Pod) (Zones, error) {
	var zones Zones
	n := l.Node(pod.Spec.NodeName)
	if n == nil || n.Kubelet.Placement(pod.UID) == nil {
		return zones, fmt.Errorf("no kubelet runs pod %s", pod.Name)
	}
	pinned := PinnedCPUs(n, pod)
	for _, zone := range n.Machine.Zones {
		if !pinned.Intersection(cpuset.New(zone.CPUs()...)).IsEmpty() {
			zones.CPUs |= numa.MaskOf(zone.ID)
		}
	}
	var claims resourcev1.ResourceClaimList
	if err := l.Client.List(ctx, &claims, client.InNamespace(pod.Namespace)); err != nil {
		return zones, err
	}
	for _, claim := range claims.Items {
		if !slices.ContainsFunc(claim.Status.ReservedFor, func(user resourcev1.ResourceClaimConsumerReference) bool { return user.UID == pod.UID }) {
			continue
		}
		for _, result := range claim.Status.Allocation.Devices.Results {
			zone, _ := n.DRAZone(result.Driver, result.Device) // a mask leaves out a device without one
			zones.Devices, zones.Names = zones.Devices|numa.MaskOf(zone), append(zones.Names, result.Device)
		}
	}
	if len(zones.Names) == 0 {
		return zones, fmt.Errorf("pod %s has no DRA devices", pod.Name)
	}
	return zones, nil
}

// PinnedCPUs returns those that a node's CPU manager has given to a pod.
func PinnedCPUs(n *node.Node, pod *corev1.Pod) cpuset.CPUSet {
	cpus := cpuset.New()
	for _, container := range n.Kubelet.Placement(pod.UID) {
		cpus = cpus.Union(container.CPUs)
	}
	return cpus
}
