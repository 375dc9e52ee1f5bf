package node

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"sync"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/kubernetes/pkg/volume/configmap"
	"k8s.io/kubernetes/pkg/volume/downwardapi"
	"k8s.io/kubernetes/pkg/volume/secret"
	volumeutil "k8s.io/kubernetes/pkg/volume/util"
	"k8s.io/utils/ptr"
)

const volumeRefreshPeriod = 30 * time.Second

// volumes makes a pod's volumes as directories. Read-only mounts are not enforced.
type volumes struct {
	worker *worker
	// annotated is signalled when the pod's annotations change.
	annotated chan struct{}

	mu     sync.Mutex
	tokens map[corev1.ServiceAccountTokenProjection]token
}

type token struct {
	value   string
	renewAt time.Time
}

// keepFresh follows changes to ConfigMaps and Secrets, and renews tokens. As in a kubelet, new annotations show at once.
func (v *volumes) keepFresh(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-v.annotated:
		case <-time.After(volumeRefreshPeriod):
		}
		_, _ = v.prepare(ctx) // the old contents serve until the next round
	}
}

// prepare brings every volume up to date, and returns their places on the host by name.
func (v *volumes) prepare(ctx context.Context) (map[string]string, error) {
	v.mu.Lock()
	defer v.mu.Unlock()
	places := map[string]string{}
	for _, volume := range v.worker.pod.Spec.Volumes {
		var err error
		if volume.HostPath != nil {
			places[volume.Name] = filepath.Join(v.worker.node.Root, path.Join("/", volume.HostPath.Path))
			err = prepareHostPath(places[volume.Name], volume.HostPath)
		} else {
			places[volume.Name] = filepath.Join(v.worker.dir, "volumes", volume.Name)
			err = v.project(ctx, places[volume.Name], &volume.VolumeSource)
		}
		if err != nil {
			return nil, fmt.Errorf("volume %s: %w", volume.Name, err)
		}
	}
	return places, nil
}

func prepareHostPath(place string, source *corev1.HostPathVolumeSource) error {
	if _, err := os.Stat(place); err == nil {
		return nil
	}
	switch kind := ptr.Deref(source.Type, corev1.HostPathUnset); kind {
	case corev1.HostPathUnset, corev1.HostPathDirectoryOrCreate:
		return os.MkdirAll(place, 0o750)
	case corev1.HostPathFileOrCreate:
		return os.WriteFile(place, nil, 0o600)
	default:
		return fmt.Errorf("the node has no %s %s", kind, source.Path)
	}
}

func (v *volumes) project(ctx context.Context, place string, source *corev1.VolumeSource) error {
	if err := os.MkdirAll(place, 0o750); err != nil || source.EmptyDir != nil {
		return err
	}
	projections, err := projectionsOf(source)
	if err != nil {
		return err
	}
	payload := map[string]volumeutil.FileProjection{}
	for _, projection := range projections {
		files, err := v.files(ctx, projection)
		if err != nil {
			return err
		}
		maps.Copy(payload, files)
	}
	// The kubelet's own writer, so that programs meet its symbolic links.
	writer, err := volumeutil.NewAtomicWriter(place, place)
	if err != nil {
		return err
	}
	return writer.Write(payload, nil)
}

func projectionsOf(source *corev1.VolumeSource) ([]corev1.VolumeProjection, error) {
	switch c, s := source.ConfigMap, source.Secret; {
	case source.Projected != nil:
		return source.Projected.Sources, nil
	case source.DownwardAPI != nil:
		return []corev1.VolumeProjection{{DownwardAPI: &corev1.DownwardAPIProjection{Items: source.DownwardAPI.Items}}}, nil
	case c != nil:
		name := c.LocalObjectReference
		return []corev1.VolumeProjection{{ConfigMap: &corev1.ConfigMapProjection{LocalObjectReference: name, Items: c.Items, Optional: c.Optional}}}, nil
	case s != nil:
		name := corev1.LocalObjectReference{Name: s.SecretName}
		return []corev1.VolumeProjection{{Secret: &corev1.SecretProjection{LocalObjectReference: name, Items: s.Items, Optional: s.Optional}}}, nil
	}
	return nil, errors.New("this kind of volume is not supported in the lab")
}

func (v *volumes) files(ctx context.Context, p corev1.VolumeProjection) (map[string]volumeutil.FileProjection, error) {
	core, pod, mode := v.worker.node.client.CoreV1(), v.worker.pod, int32(0o600)
	switch {
	case p.ConfigMap != nil:
		found, err := core.ConfigMaps(pod.Namespace).Get(ctx, p.ConfigMap.Name, metav1.GetOptions{})
		if err != nil {
			return nil, unlessOptional(err, p.ConfigMap.Optional)
		}
		return configmap.MakePayload(p.ConfigMap.Items, found, &mode, nil, ptr.Deref(p.ConfigMap.Optional, false))
	case p.Secret != nil:
		found, err := core.Secrets(pod.Namespace).Get(ctx, p.Secret.Name, metav1.GetOptions{})
		if err != nil {
			return nil, unlessOptional(err, p.Secret.Optional)
		}
		return secret.MakePayload(p.Secret.Items, found, &mode, nil, ptr.Deref(p.Secret.Optional, false))
	case p.ServiceAccountToken != nil:
		value, err := v.token(ctx, *p.ServiceAccountToken)
		return map[string]volumeutil.FileProjection{p.ServiceAccountToken.Path: {Data: []byte(value), Mode: mode}}, err
	case p.DownwardAPI != nil:
		for _, item := range p.DownwardAPI.Items {
			if item.FieldRef == nil {
				return nil, fmt.Errorf("%s: only fieldRef is supported in the lab", item.Path)
			}
		}
		return downwardapi.CollectData(p.DownwardAPI.Items, v.worker.latest(), nil, &mode, nil)
	}
	return nil, errors.New("this kind of projection is not supported in the lab")
}

func unlessOptional(err error, optional *bool) error {
	if apierrors.IsNotFound(err) && ptr.Deref(optional, false) {
		return nil
	}
	return err
}

// token returns a token that is bound to the pod, and so also names its node.
func (v *volumes) token(ctx context.Context, projection corev1.ServiceAccountTokenProjection) (string, error) {
	if held := v.tokens[projection]; time.Now().Before(held.renewAt) {
		return held.value, nil
	}
	pod := v.worker.pod
	request := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{
		ExpirationSeconds: projection.ExpirationSeconds,
		BoundObjectRef:    &authenticationv1.BoundObjectReference{APIVersion: "v1", Kind: "Pod", Name: pod.Name, UID: pod.UID},
	}}
	if projection.Audience != "" {
		request.Spec.Audiences = []string{projection.Audience}
	}
	request, err := v.worker.node.client.CoreV1().ServiceAccounts(pod.Namespace).CreateToken(ctx, pod.Spec.ServiceAccountName, request, metav1.CreateOptions{})
	if err != nil {
		return "", err
	}
	v.tokens[projection] = token{request.Status.Token, time.Now().Add(time.Until(request.Status.ExpirationTimestamp.Time) / 2)}
	return request.Status.Token, nil
}
