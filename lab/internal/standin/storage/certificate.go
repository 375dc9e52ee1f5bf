package storage

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/nearside-operator/nearside/internal/module/disks/kubeletcert"
)

// SignOwnCertificate has the kubelet present a new certificate that it has made as a real one does, and
// end its connections as at a restart. Root stands for the node's disk, on which the certificate is stored.
// Pods see the first root that was given, so with another the kubelet presents one that its disk does not have.
func (n *Node) SignOwnCertificate(root string) error {
	n.root.CompareAndSwap(nil, &root)
	if err := n.certificate.Sign(n.Name, root); err != nil {
		return err
	}
	n.restarted.Store(true)
	return nil
}

func readsCertificate(pod *corev1.Pod) bool {
	return slices.Contains(pod.Spec.Containers[0].Command, kubeletcert.Step)
}

// readCertificate runs the step's own code on the file that the pod mounts, and gives the pod its outcome.
func (n *Node) readCertificate(pod *corev1.Pod) {
	n.CertificatePod.Store(pod.DeepCopy())
	message, err := kubeletcert.Message(filepath.Join(*cmp.Or(n.root.Load(), new(os.DevNull)), pod.Spec.Volumes[0].HostPath.Path))
	end := &corev1.ContainerStateTerminated{Message: string(message)}
	pod.Status.Phase = corev1.PodSucceeded
	if err != nil {
		pod.Status.Phase, end.ExitCode, end.Message = corev1.PodFailed, 1, err.Error()
	}
	pod.Status.ContainerStatuses = []corev1.ContainerStatus{{Name: pod.Spec.Containers[0].Name, State: corev1.ContainerState{Terminated: end}}}
}
