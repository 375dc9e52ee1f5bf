package autoscaling

import (
	"context"
	"encoding/json"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nearside-operator/nearside/internal/module/autoscaling"
)

// storedState is the ConfigMap that keeps the caps over a restart. It has no owner, so that turning the module off and on lifts none.
type storedState struct {
	configMap corev1.ConfigMap
	autoscaling.State
}

// readState asks the API server, since a cached state could let a node go uncounted.
func readState(ctx context.Context, server client.Reader, namespace string) (*storedState, error) {
	s := &storedState{configMap: corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: autoscaling.StateName}}}
	if err := server.Get(ctx, client.ObjectKeyFromObject(&s.configMap), &s.configMap); client.IgnoreNotFound(err) != nil {
		return nil, fmt.Errorf("reading ConfigMap %s: %w", autoscaling.StateName, err)
	}
	content := s.configMap.Data[autoscaling.StateFile]
	if err := json.Unmarshal([]byte(content), &s.State); content != "" && err != nil {
		ctrl.LoggerFrom(ctx).Error(err, "The stored state cannot be read, and counts as deleted", "configMap", autoscaling.StateName)
		s.State = autoscaling.State{}
	}
	return s, nil
}

// store writes only a state that differs.
func (s *storedState) store(ctx context.Context, c client.Client, state autoscaling.State) error {
	content, err := json.Marshal(state)
	old, exists := s.configMap.Data[autoscaling.StateFile]
	if err != nil || string(content) == old || !exists && string(content) == "{}" {
		return err
	}
	next := s.configMap.DeepCopy()
	next.Data = map[string]string{autoscaling.StateFile: string(content)}
	if next.ResourceVersion == "" {
		err = c.Create(ctx, next)
	} else {
		err = c.Patch(ctx, next, client.MergeFromWithOptions(&s.configMap, client.MergeFromWithOptimisticLock{}))
	}
	if err != nil {
		return fmt.Errorf("writing ConfigMap %s: %w", autoscaling.StateName, err)
	}
	return nil
}
