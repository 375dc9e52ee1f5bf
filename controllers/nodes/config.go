package nodes

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"maps"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/types"
	corev1ac "k8s.io/client-go/applyconfigurations/core/v1"
	metav1ac "k8s.io/client-go/applyconfigurations/meta/v1"
	toolscache "k8s.io/client-go/tools/cache"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/nearside-operator/nearside/internal/module/host"
	"github.com/nearside-operator/nearside/internal/module/nodes/kops"
)

const (
	// ConfigMapName names the module's configuration, in the manager's namespace.
	ConfigMapName = "nearside-nodes"
	// lastValidName names a copy of it as it was last accepted, on which a new leader falls back.
	lastValidName = ConfigMapName + "-last-valid"

	// reconsiderInterval is how often a refused configuration is tried again, since the cause may lie outside it.
	reconsiderInterval = time.Minute
)

var errReconfigured = errors.New("its configuration has changed, so it is starting again")

// configSource reads the configuration, and stops the module's manager when there is a new one that works.
type configSource struct {
	mgr ctrl.Manager
	key types.NamespacedName
	// last is the ConfigMap as last read, and empty if there was none.
	last corev1.ConfigMap
	// saved and refused are the resource versions of it that were last copied and last reported.
	saved, refused string
}

// load returns the configuration to start with.
func (s *configSource) load(ctx context.Context) (*opened, error) {
	if err := s.mgr.GetAPIReader().Get(ctx, s.key, &s.last); apierrors.IsNotFound(err) {
		return nil, s.reportInvalid(ctx,
			fmt.Errorf("it has no configuration; run `kubectl create configmap -n %s %s --from-file=%s=FILE` with a kops-controller configuration file",
				s.key.Namespace, s.key.Name, kops.ConfigFile))
	} else if err != nil {
		return nil, fmt.Errorf("reading ConfigMap %s: %w", s.key, err)
	}
	var lastValid corev1.ConfigMap
	key := types.NamespacedName{Namespace: s.key.Namespace, Name: lastValidName}
	if err := s.mgr.GetAPIReader().Get(ctx, key, &lastValid); client.IgnoreNotFound(err) != nil {
		return nil, fmt.Errorf("reading ConfigMap %s: %w", key, err)
	}
	var fallback *opened
	if metav1.IsControlledBy(&lastValid, &s.last) && !maps.Equal(host.FilesOf(&lastValid), host.FilesOf(&s.last)) {
		fallback, _ = open(ctx, s.mgr.GetAPIReader(), host.FilesOf(&lastValid), nil) // if it no longer opens, there is none
	}
	return s.choose(ctx, fallback)
}

// choose returns the configuration that was last read, unless it is worse than the fallback. It fails only if that is nil.
func (s *configSource) choose(ctx context.Context, fallback *opened) (*opened, error) {
	config, err := open(ctx, s.mgr.GetAPIReader(), host.FilesOf(&s.last), fallback)
	if err == nil {
		s.refused = ""
		host.Warn(ctx, "configuration", s.save(ctx))
		return config, nil
	}
	err = fmt.Errorf("ConfigMap %s: %w", s.key, err)
	if fallback == nil {
		return nil, s.reportInvalid(ctx, err)
	}
	if s.refused != s.last.ResourceVersion && ctx.Err() == nil {
		s.refused = s.last.ResourceVersion
		s.mgr.GetLogger().Error(s.reportInvalid(ctx, err), "Keeping the last valid configuration")
		host.Warn(ctx, "configuration", fmt.Errorf("it runs on its last valid configuration: %w", err))
	}
	return fallback, nil
}

// save copies the ConfigMap. The copy belongs to it, so that it never stands in for a later one of the same name.
func (s *configSource) save(ctx context.Context) error {
	if s.saved == s.last.ResourceVersion {
		return nil
	}
	owner := metav1ac.OwnerReference().WithAPIVersion("v1").WithKind("ConfigMap").WithName(s.last.Name).WithUID(s.last.UID).WithController(true)
	lastValid := corev1ac.ConfigMap(lastValidName, s.key.Namespace).WithOwnerReferences(owner).WithData(s.last.Data).WithBinaryData(s.last.BinaryData)
	if err := s.mgr.GetClient().Apply(ctx, lastValid, client.FieldOwner(component), client.ForceOwnership); err != nil {
		return fmt.Errorf("it cannot keep a copy of its configuration to fall back on: %w; let it write ConfigMap %s", err, lastValidName)
	}
	s.saved = s.last.ResourceVersion
	return nil
}

// reportInvalid records an error as an event on the ConfigMap, and returns it. It cannot use the manager's recorder,
// since that manager may never start. The event's fixed name keeps retries from repeating it.
func (s *configSource) reportInvalid(ctx context.Context, cause error) error {
	now := metav1.Now()
	event := &corev1.Event{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: s.key.Namespace,
			Name:      fmt.Sprintf("%s.%08x", s.key.Name, crc32.ChecksumIEEE([]byte(s.last.ResourceVersion+cause.Error()))),
		},
		InvolvedObject: corev1.ObjectReference{APIVersion: "v1", Kind: "ConfigMap", Namespace: s.key.Namespace, Name: s.key.Name, UID: s.last.UID},
		Source:         corev1.EventSource{Component: component}, FirstTimestamp: now, LastTimestamp: now, Count: 1,
		Type: corev1.EventTypeWarning, Reason: ReasonInvalidConfiguration, Message: fmt.Sprintf("Module nodes: %.2000s", cause),
	}
	return errors.Join(cause, client.IgnoreAlreadyExists(s.mgr.GetClient().Create(ctx, event)))
}

// watch has a cache of its own, since the manager's holds one ConfigMap, CoreDNS's.
func (s *configSource) watch(ctx context.Context, running *opened) error {
	configMaps, err := cache.New(s.mgr.GetConfig(), cache.Options{
		Mapper: s.mgr.GetRESTMapper(), HTTPClient: s.mgr.GetHTTPClient(), NewInformer: host.GuardedInformers(ctx),
		DefaultNamespaces:    map[string]cache.Config{s.key.Namespace: {}},
		DefaultFieldSelector: fields.OneTermEqualSelector(metav1.ObjectNameField, s.key.Name),
	})
	if err != nil {
		return err
	}
	if err := s.mgr.Add(configMaps); err != nil {
		return err
	}
	return s.mgr.Add(manager.RunnableFunc(func(ctx context.Context) error {
		if err := s.awaitChange(ctx, configMaps, running); ctx.Err() == nil {
			return err
		}
		return nil
	}))
}

// awaitChange ignores an invalid edit, so that a typo does not leave new nodes without labels.
func (s *configSource) awaitChange(ctx context.Context, configMaps cache.Cache, running *opened) error {
	informer, err := configMaps.GetInformer(ctx, &corev1.ConfigMap{})
	if err != nil {
		return err
	}
	changed := make(chan struct{}, 1)
	notify := func(any) {
		select {
		case changed <- struct{}{}:
		default:
		}
	}
	handler := toolscache.ResourceEventHandlerFuncs{AddFunc: notify, DeleteFunc: notify, UpdateFunc: func(_, obj any) { notify(obj) }}
	if _, err := informer.AddEventHandler(handler); err != nil {
		return err
	}
	configMaps.WaitForCacheSync(ctx)
	for {
		if err := configMaps.Get(ctx, s.key, &s.last); err != nil {
			return fmt.Errorf("reading its configuration: %w", err)
		}
		if chosen, err := s.choose(ctx, running); chosen != running {
			return cmp.Or(err, errReconfigured)
		}
		select {
		case <-ctx.Done():
			return nil
		case <-changed:
		case <-time.After(reconsiderInterval):
		}
	}
}
