package placement

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
)

// mountsOnOneNode reports whether several pods can use the claim only while they are on the same node.
func mountsOnOneNode(claim *corev1.PersistentVolumeClaim) bool {
	modes := claim.Spec.AccessModes
	return slices.Contains(modes, corev1.ReadWriteOnce) && !slices.Contains(modes, corev1.ReadWriteMany) && !slices.Contains(modes, corev1.ReadOnlyMany)
}

// volumeSharers are the other pods of a bound pod's node that use one of its ReadWriteOnce claims.
// The scheduler does not keep them together, and a replacement on another node waits for the volume as long as they run.
func (c *Cluster) volumeSharers(pod *corev1.Pod) (others []*corev1.Pod) {
	n := c.Node(pod.Spec.NodeName)
	if n == nil {
		return nil // the pod is only planned
	}
	for _, volume := range pod.Spec.Volumes {
		claim := volume.PersistentVolumeClaim
		if claim == nil || !c.oneNodeClaims[types.NamespacedName{Namespace: pod.Namespace, Name: claim.ClaimName}] {
			continue
		}
		same := func(v corev1.Volume) bool {
			return v.PersistentVolumeClaim != nil && v.PersistentVolumeClaim.ClaimName == claim.ClaimName
		}
		for _, other := range n.Pods {
			if other.UID != pod.UID && other.Namespace == pod.Namespace && other.DeletionTimestamp == nil && slices.ContainsFunc(other.Spec.Volumes, same) {
				others = append(others, other)
			}
		}
	}
	return others
}

// checkVolumes accepts a shared volume only where pod affinity puts all of its users on one node.
func (d *drain) checkVolumes(before *Cluster) {
	for _, k := range d.kinds {
		byHostname := slices.ContainsFunc(k.Query.peers.affinity, func(t term) bool { return t.key == corev1.LabelHostname })
		for _, pod := range k.pods {
			others := slices.DeleteFunc(before.volumeSharers(pod), func(other *corev1.Pod) bool { return byHostname && k.Query.Wants(other) })
			if len(others) > 0 {
				d.refuse(DrainSharedVolume, fmt.Sprintf("it shares a ReadWriteOnce volume with %s, and nothing keeps the replacement on that pod's node", others[0].Name), pod)
			}
		}
	}
}
