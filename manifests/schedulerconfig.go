package manifests

import (
	"cmp"
	"encoding/json"
	"maps"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	schedulerv1 "k8s.io/kube-scheduler/config/v1"
	"sigs.k8s.io/yaml"

	v1 "github.com/nearside-operator/nearside/api/nodetopology/v1"
	"github.com/nearside-operator/nearside/internal/wellknown"
)

const schedulerConfigKey = "config.yaml"

// SchedulerName is what pods put in spec.schedulerName.
func (o SchedulerOptions) SchedulerName() string {
	return cmp.Or(o.Spec.SchedulerName, v1.DefaultSchedulerName)
}

// CacheResyncPeriod is the spec's period, defaulted and rounded to seconds.
func (o SchedulerOptions) CacheResyncPeriod() time.Duration {
	if o.Spec.CacheResyncPeriod == nil {
		return 5 * time.Second
	}
	return o.Spec.CacheResyncPeriod.Round(time.Second)
}

// Informer is the pod informer in effect. Nearside's own scheduler always shares one.
func (o SchedulerOptions) Informer() v1.SchedulerInformer {
	switch {
	case o.Spec.SchedulerImage == "":
		return v1.SchedulerInformerShared
	case o.Cluster.KubeletListsOnlyActivePods():
		return cmp.Or(o.Spec.SchedulerInformer, v1.SchedulerInformerShared)
	default:
		return cmp.Or(o.Spec.SchedulerInformer, v1.SchedulerInformerDedicated)
	}
}

// roomMode is the mode in effect. Only Nearside's own scheduler makes room.
func (o SchedulerOptions) roomMode() v1.MakeRoomMode {
	if o.Spec.MakeRoom == nil || o.Spec.SchedulerImage != "" {
		return v1.MakeRoomDisabled
	}
	return o.Spec.MakeRoom.Mode
}

// pluginArgs is the part of both plugins' arguments that we set.
type pluginArgs struct {
	CacheResyncPeriodSeconds *int64             `json:"cacheResyncPeriodSeconds,omitempty"`
	Cache                    *cacheArgs         `json:"cache,omitempty"`
	ScoringStrategy          v1.ScoringStrategy `json:"scoringStrategy"`
	PreemptionMode           v1.Toggle          `json:"preemptionMode,omitempty"`
	MakeRoom                 *v1.MakeRoom       `json:"makeRoom,omitempty"`
}

type cacheArgs struct {
	ResyncMethod      string               `json:"resyncMethod"`
	ForeignPodsDetect string               `json:"foreignPodsDetect"`
	InformerMode      v1.SchedulerInformer `json:"informerMode"`
}

// configMap publishes the configuration for people and tools to read.
func (o SchedulerOptions) configMap() *corev1.ConfigMap {
	config := &schedulerv1.KubeSchedulerConfiguration{}
	config.EnableProfiling = new(false)
	config.ClientConnection.QPS, config.ClientConnection.Burst = 200, 400
	// Also with one replica: a rollout runs two, and there must be one ledger of reservations.
	config.LeaderElection.LeaderElect = new(true)
	config.LeaderElection.ResourceNamespace, config.LeaderElection.ResourceName = o.Namespace, "numa-scheduler-leader"
	if o.SingleNode {
		// The leader outlasts a restart of the only API server. Retries stay at 2 s, so a rollout hands over as quickly.
		config.LeaderElection.LeaseDuration.Duration, config.LeaderElection.RenewDeadline.Duration = 137*time.Second, 107*time.Second
		config.LeaderElection.RetryPeriod.Duration = 2 * time.Second
	}

	args := pluginArgs{ScoringStrategy: *cmp.Or(o.Spec.ScoringStrategy, &v1.ScoringStrategy{})}
	args.ScoringStrategy.Type = cmp.Or(args.ScoringStrategy.Type, v1.LeastAllocated)
	if o.Spec.PreemptionMode == v1.Enabled { // older images do not know the key
		args.PreemptionMode = v1.Enabled
	}
	if o.roomMode() != v1.MakeRoomDisabled {
		args.MakeRoom = o.Spec.MakeRoom
	}
	profile := ownProfile(args)
	if o.Spec.SchedulerImage != "" {
		profile = o.schedulerPluginsProfile(args)
	}
	profile.SchedulerName = new(o.SchedulerName())
	config.Profiles = []schedulerv1.KubeSchedulerProfile{profile}

	text, err := EncodeSchedulerConfig(config)
	utilruntime.Must(err)
	return &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Namespace: o.Namespace, Name: "topo-aware-scheduler-config"},
		Data:       map[string]string{schedulerConfigKey: string(text)},
	}
}

// EncodeSchedulerConfig writes a configuration as YAML without its empty fields. The Go type has every
// field of the newest kube-scheduler, and an older one refuses those that it does not know.
func EncodeSchedulerConfig(config *schedulerv1.KubeSchedulerConfiguration) ([]byte, error) {
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(config)
	if err != nil {
		return nil, err
	}
	fields["apiVersion"], fields["kind"] = schedulerv1.SchemeGroupVersion.String(), "KubeSchedulerConfiguration"
	dropEmpty(fields)
	return yaml.Marshal(fields)
}

// dropEmpty removes the empty fields below a value, and reports whether the value itself is empty.
// It keeps false and 0, which can differ from the default, and leaves a plugin's arguments as they are.
func dropEmpty(value any) bool {
	switch value := value.(type) {
	case map[string]any:
		maps.DeleteFunc(value, func(key string, field any) bool { return key != "args" && dropEmpty(field) })
		return len(value) == 0
	case []any:
		for _, item := range value {
			dropEmpty(item)
		}
		return len(value) == 0
	default:
		return value == nil || value == "" || value == "0s"
	}
}

func ownProfile(args pluginArgs) schedulerv1.KubeSchedulerProfile {
	return schedulerv1.KubeSchedulerProfile{
		Plugins: &schedulerv1.Plugins{MultiPoint: schedulerv1.PluginSet{
			Enabled:  []schedulerv1.Plugin{{Name: wellknown.SchedulerPlugin, Weight: new(int32(wellknown.SchedulerPluginWeight))}},
			Disabled: plugins(wellknown.WrappedPlugins...),
		}},
		PluginConfig: args.of(wellknown.SchedulerPlugin),
	}
}

// schedulerPluginsProfile is the profile that an openshift-kni/scheduler-plugins image expects.
func (o SchedulerOptions) schedulerPluginsProfile(args pluginArgs) schedulerv1.KubeSchedulerProfile {
	const plugin = "NodeResourceTopologyMatch"
	args.CacheResyncPeriodSeconds = new(int64(o.CacheResyncPeriod() / time.Second))
	args.Cache = &cacheArgs{ResyncMethod: "Autodetect", ForeignPodsDetect: "OnlyExclusiveResources", InformerMode: o.Informer()}
	if o.Spec.CacheResyncDetection == v1.CacheResyncDetectionAggressive {
		args.Cache.ForeignPodsDetect = "All"
	}
	return schedulerv1.KubeSchedulerProfile{
		Plugins: &schedulerv1.Plugins{
			MultiPoint: schedulerv1.PluginSet{Enabled: plugins(plugin), Disabled: plugins("DynamicResources")},
			Filter: schedulerv1.PluginSet{Disabled: plugins("*"), Enabled: plugins(
				"NodeUnschedulable", "NodeName", "TaintToleration", "NodeAffinity", "NodePorts", "KNIDebug",
				"NodeResourcesFit", plugin, "VolumeRestrictions", "NodeVolumeLimits", "VolumeBinding",
				"VolumeZone", "PodTopologySpread", "InterPodAffinity")},
		},
		PluginConfig: args.of(plugin),
	}
}

func (a pluginArgs) of(plugin string) []schedulerv1.PluginConfig {
	raw, err := json.Marshal(a)
	utilruntime.Must(err)
	return []schedulerv1.PluginConfig{{Name: plugin, Args: runtime.RawExtension{Raw: raw}}}
}

func plugins(names ...string) []schedulerv1.Plugin {
	list := make([]schedulerv1.Plugin, len(names))
	for i, name := range names {
		list[i].Name = name
	}
	return list
}
