package makeroom

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/nearside-operator/nearside/internal/placement/room"
	"github.com/nearside-operator/nearside/internal/wellknown"
	"github.com/nearside-operator/nearside/scheduler/internal/lease"
)

const (
	journalKey = "moves.json"
	// readTimeout keeps a call that hangs from keeping nodes held.
	readTimeout = 10 * time.Second
)

// journal keeps the recent moves in a ConfigMap, so that the limits outlast a leader.
type journal struct {
	configMaps corev1client.ConfigMapInterface
	lease      *lease.Guard
	// version is that of the last reading.
	version string
}

func (j *journal) read(ctx context.Context) (history room.History, err error) {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	configMap, err := j.configMaps.Get(ctx, wellknown.MovesConfigMap, metav1.GetOptions{})
	if err != nil {
		return nil, fmt.Errorf("the record of recent moves cannot be read: %w", err)
	}
	j.version = configMap.ResourceVersion
	if text := configMap.Data[journalKey]; text != "" {
		if err := json.Unmarshal([]byte(text), &history); err != nil {
			return nil, fmt.Errorf("key %s of ConfigMap %s cannot be read; remove it: %w", journalKey, configMap.Name, err)
		}
	}
	return history, nil
}

// write fails if the ConfigMap has changed since it was read.
func (j *journal) write(ctx context.Context, history room.History) error {
	text, err := json.Marshal(history)
	if err != nil {
		return err
	}
	patch, err := json.Marshal(corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{ResourceVersion: j.version}, Data: map[string]string{journalKey: string(text)}})
	if err != nil {
		return err
	}
	return j.lease.Do(ctx, func(ctx context.Context) error {
		_, err := j.configMaps.Patch(ctx, wellknown.MovesConfigMap, types.MergePatchType, patch, metav1.PatchOptions{})
		return err
	})
}
