// Package leftovers finds what module autoscaling has left in a cluster, for the manager and the kubectl plugin that clear it.
package leftovers

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nearside-operator/nearside/internal/module/autoscaling"
	"github.com/nearside-operator/nearside/internal/wellknown"
)

const pageSize = 500

// Find returns the placeholder pods in the manager's namespace, and the metadata of the nodes that have the module's marks.
func Find(ctx context.Context, live client.Reader, namespace string) (placeholders []corev1.Pod, marked []*corev1.Node, err error) {
	var pods corev1.PodList
	if err := live.List(ctx, &pods, client.InNamespace(namespace), client.HasLabels{wellknown.PlaceholderLabel}); err != nil {
		return nil, nil, fmt.Errorf("looking for placeholder pods: %w", err)
	}
	placeholders = slices.DeleteFunc(pods.Items, func(pod corev1.Pod) bool { return pod.DeletionTimestamp != nil })
	for page := ""; ; {
		nodes := metav1.PartialObjectMetadataList{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "NodeList"}}
		if err := live.List(ctx, &nodes, client.Limit(pageSize), client.Continue(page)); err != nil {
			return nil, nil, fmt.Errorf("looking for the nodes that module autoscaling has marked: %w", err)
		}
		for i := range nodes.Items {
			if node := (&corev1.Node{ObjectMeta: nodes.Items[i].ObjectMeta}); autoscaling.IsMarked(node) {
				marked = append(marked, node)
			}
		}
		page = nodes.Continue
		if page == "" {
			return placeholders, marked, nil
		}
	}
}
