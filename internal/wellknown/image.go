package wellknown

import corev1 "k8s.io/api/core/v1"

// Image is a container image and when to pull it.
type Image struct {
	Name       string
	PullPolicy corev1.PullPolicy
}
