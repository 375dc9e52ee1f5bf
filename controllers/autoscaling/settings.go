package autoscaling

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/record"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nearside-operator/nearside/internal/module/autoscaling"
	"github.com/nearside-operator/nearside/internal/module/host"
)

const (
	// clusterAutoscalerStatus is a ConfigMap that the Cluster Autoscaler keeps in its own namespace.
	clusterAutoscalerStatus = "cluster-autoscaler-status"
	reasonInvalid           = "InvalidConfiguration"
)

// settingsSource keeps the last valid settings, so that a typo lifts no guard and no cap.
type settingsSource struct {
	objects  *observer
	recorder record.EventRecorder

	// version is that of the ConfigMap as it was last parsed. It is empty if there was none.
	version string
	valid   *autoscaling.Settings
	// detected is the autoscaler that the cluster had at that time.
	detected   autoscaling.Autoscaler
	detectedAt time.Time
}

// read returns settings that name the autoscaler.
func (s *settingsSource) read(ctx context.Context, from client.Reader) (autoscaling.Settings, error) {
	var configMap corev1.ConfigMap
	key := client.ObjectKey{Namespace: s.objects.env.Namespace, Name: autoscaling.ConfigMapName}
	if err := from.Get(ctx, key, &configMap); client.IgnoreNotFound(err) != nil {
		return autoscaling.Settings{}, fmt.Errorf("reading ConfigMap %s: %w", key, err)
	}
	if s.valid == nil || configMap.ResourceVersion != s.version {
		if err := s.parse(ctx, &configMap); err != nil {
			return autoscaling.Settings{}, err
		}
	}
	if time.Since(s.detectedAt) > host.UpkeepInterval {
		if err := s.detect(ctx); err != nil {
			return autoscaling.Settings{}, err
		}
	}
	settings := *s.valid
	settings.Autoscaler = s.detected
	return settings, nil
}

// parse fails only if there are no earlier settings to go on with.
func (s *settingsSource) parse(ctx context.Context, configMap *corev1.ConfigMap) error {
	settings, err := autoscaling.ParseSettings(host.FilesOf(configMap))
	s.version = configMap.ResourceVersion
	if err == nil {
		s.valid, s.detectedAt = settings, time.Time{}
		host.Warn(ctx, "configuration", nil)
		return nil
	}
	err = fmt.Errorf("ConfigMap %s: %w", client.ObjectKeyFromObject(configMap), err)
	if s.valid == nil {
		return err
	}
	host.Warn(ctx, "configuration", fmt.Errorf("it runs on its last valid settings: %w", err))
	s.recorder.Eventf(configMap, corev1.EventTypeWarning, reasonInvalid, "Module autoscaling keeps its last valid settings: %.900s", err)
	return nil
}

// detect is repeated, since an autoscaler may be installed after the module is turned on.
func (s *settingsSource) detect(ctx context.Context) error {
	found := s.valid.Autoscaler
	if found != autoscaling.ClusterAutoscaler {
		if err := s.objects.watchClaims(ctx); err != nil {
			return err
		}
	}
	switch {
	case found != "":
	case !s.objects.servesClaims:
		found = autoscaling.ClusterAutoscaler
	default:
		var statuses corev1.ConfigMapList
		if err := s.objects.server.List(ctx, &statuses, client.MatchingFields{metav1.ObjectNameField: clusterAutoscalerStatus}); err != nil {
			return fmt.Errorf("looking for the Cluster Autoscaler: %w", err)
		}
		if len(statuses.Items) > 0 {
			return s.ambiguous(ctx, &statuses.Items[0])
		}
		found = autoscaling.Karpenter
	}
	s.detected, s.detectedAt = found, time.Now()
	host.Warn(ctx, "autoscaler", nil)
	return nil
}

// ambiguous lets a module that runs go on with the autoscaler that it had.
func (s *settingsSource) ambiguous(ctx context.Context, status *corev1.ConfigMap) error {
	err := fmt.Errorf("the cluster has both Karpenter's NodeClaims and the Cluster Autoscaler's ConfigMap %s; set autoscaler to %s or %s in %s of ConfigMap %s/%s",
		client.ObjectKeyFromObject(status), autoscaling.Karpenter, autoscaling.ClusterAutoscaler,
		autoscaling.ConfigFile, s.objects.env.Namespace, autoscaling.ConfigMapName)
	if s.detected == "" {
		return err
	}
	s.detectedAt = time.Now()
	host.Warn(ctx, "autoscaler", err)
	return nil
}
