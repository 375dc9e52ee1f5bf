package node

import (
	"cmp"
	"context"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/rand"
	kubelettypes "k8s.io/kubernetes/pkg/kubelet/types"

	"github.com/nearside-operator/nearside/lab/internal/managers"
)

// AddStaticPod runs a pod as if from a file on the node, and returns its mirror.
// As on a real node, the node's name is appended to the pod's, and the state
// files know it by the UID in the mirror's kubernetes.io/config.mirror annotation.
func (n *Node) AddStaticPod(ctx context.Context, manifest *corev1.Pod) (*corev1.Pod, error) {
	pod := manifest.DeepCopy()
	pod.Name, pod.Namespace = pod.Name+"-"+n.Name, cmp.Or(pod.Namespace, metav1.NamespaceDefault)
	pod.UID, pod.Spec.NodeName = types.UID(rand.String(32)), n.Name
	metav1.SetMetaDataAnnotation(&pod.ObjectMeta, kubelettypes.ConfigSourceAnnotationKey, kubelettypes.FileSource)
	metav1.SetMetaDataAnnotation(&pod.ObjectMeta, kubelettypes.ConfigHashAnnotationKey, string(pod.UID))
	managers.Default(pod)

	mirror := pod.DeepCopy()
	mirror.UID = ""
	mirror.Annotations[corev1.MirrorPodAnnotationKey] = string(pod.UID)
	mirror.OwnerReferences = []metav1.OwnerReference{{APIVersion: "v1", Kind: "Node", Name: n.Name, UID: n.object.Load().UID, Controller: new(true)}}

	// The pod holds its resources before the cluster hears of it.
	n.admit(ctx, pod, nil)
	mirror, err := n.client.CoreV1().Pods(pod.Namespace).Create(ctx, mirror, metav1.CreateOptions{})
	if err != nil {
		n.forget(pod.UID)
		return nil, err
	}
	return mirror, nil
}

// RemoveStaticPod stops a static pod and deletes its mirror.
func (n *Node) RemoveStaticPod(ctx context.Context, mirror *corev1.Pod) error {
	n.forget(kubeletUID(mirror))
	return n.client.CoreV1().Pods(mirror.Namespace).Delete(ctx, mirror.Name, *metav1.NewDeleteOptions(0))
}

// kubeletUID returns the UID under which the kubelet files a pod that the API server holds.
func kubeletUID(pod *corev1.Pod) types.UID {
	return cmp.Or(types.UID(pod.Annotations[corev1.MirrorPodAnnotationKey]), pod.UID)
}
