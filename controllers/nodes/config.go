package nodes

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"maps"
	"reflect"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/types"
	toolscache "k8s.io/client-go/tools/cache"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/nearside-operator/nearside/internal/module/host"
	"github.com/nearside-operator/nearside/internal/module/nodes/kops"
)

// ConfigMapName names the module's configuration, in the manager's namespace.
const ConfigMapName = "nearside-nodes"

var errReconfigured = errors.New("its configuration has changed, so it is starting again")

// configSource reads the configuration, and stops the module's manager when it changes.
type configSource struct {
	mgr ctrl.Manager
	key types.NamespacedName
	// last is the ConfigMap as last read, and empty if there was none.
	last corev1.ConfigMap
}

func (s *configSource) load(ctx context.Context) (*kops.Config, error) {
	s.last = corev1.ConfigMap{}
	if err := s.mgr.GetAPIReader().Get(ctx, s.key, &s.last); apierrors.IsNotFound(err) {
		return nil, s.reportInvalid(ctx,
			fmt.Errorf("it has no configuration; run `kubectl create configmap -n %s %s --from-file=%s=FILE` with a kops-controller configuration file",
				s.key.Namespace, s.key.Name, kops.ConfigFile))
	} else if err != nil {
		return nil, fmt.Errorf("reading ConfigMap %s: %w", s.key, err)
	}
	return s.parse(ctx)
}

func (s *configSource) parse(ctx context.Context) (*kops.Config, error) {
	files := map[string]string{}
	maps.Copy(files, s.last.Data)
	for name, content := range s.last.BinaryData { // where kubectl puts a file that is not UTF-8
		files[name] = string(content)
	}
	config, err := kops.ParseConfig(files)
	if err != nil {
		return nil, s.reportInvalid(ctx, fmt.Errorf("ConfigMap %s: %w", s.key, err))
	}
	return config, nil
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
func (s *configSource) watch(ctx context.Context, running *kops.Config) error {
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
func (s *configSource) awaitChange(ctx context.Context, configMaps cache.Cache, running *kops.Config) error {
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
		if config, err := s.parse(ctx); err != nil {
			s.mgr.GetLogger().Error(err, "Keeping the last valid configuration")
		} else if !reflect.DeepEqual(config, running) {
			return errReconfigured
		}
		select {
		case <-ctx.Done():
			return nil
		case <-changed:
		}
	}
}
