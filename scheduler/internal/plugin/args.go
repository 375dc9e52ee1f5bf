package plugin

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	configv1 "k8s.io/kube-scheduler/config/v1"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"
	"sigs.k8s.io/yaml"

	v1 "github.com/nearside-operator/nearside/api/nodetopology/v1"
	"github.com/nearside-operator/nearside/internal/wellknown"
)

// args is the plugin's entry in pluginConfig.
type args struct {
	ScoringStrategy struct {
		Type      string           `json:"type"`
		Resources []resourceWeight `json:"resources"`
	} `json:"scoringStrategy"`
	PreemptionMode string       `json:"preemptionMode"`
	MakeRoom       *v1.MakeRoom `json:"makeRoom"`
}

type resourceWeight struct {
	Name   corev1.ResourceName `json:"name"`
	Weight int64               `json:"weight"`
}

func parseArgs(raw runtime.Object) (*args, error) {
	a := &args{}
	if unknown, ok := raw.(*runtime.Unknown); ok {
		if err := yaml.UnmarshalStrict(unknown.Raw, a); err != nil {
			return nil, err
		}
	}
	if !slices.Contains([]string{"", "Enabled", "Disabled"}, a.PreemptionMode) {
		return nil, fmt.Errorf("preemptionMode is %q; use Enabled or Disabled", a.PreemptionMode)
	}
	scoring := &a.ScoringStrategy
	if len(scoring.Resources) == 0 {
		scoring.Resources = []resourceWeight{{Name: corev1.ResourceCPU}, {Name: corev1.ResourceMemory}}
	}
	for i := range scoring.Resources {
		resource := &scoring.Resources[i]
		if resource.Name == "" || resource.Weight < 0 {
			return nil, fmt.Errorf("scoringStrategy.resources[%d] needs a name, and a weight of 0 or more", i)
		}
		resource.Weight = max(resource.Weight, 1)
	}
	return a, nil
}

// CompleteProfile gives the plugin its default weight, and turns off the stock plugins that it wraps.
func CompleteProfile(profile *configv1.KubeSchedulerProfile) {
	if profile.Plugins == nil {
		return
	}
	set := &profile.Plugins.MultiPoint
	i := slices.IndexFunc(set.Enabled, func(p configv1.Plugin) bool { return p.Name == Name })
	if i < 0 {
		return
	}
	if set.Enabled[i].Weight == nil {
		set.Enabled[i].Weight = new(int32(wellknown.SchedulerPluginWeight))
	}
	for _, wrapped := range wellknown.WrappedPlugins {
		if !slices.ContainsFunc(set.Disabled, func(p configv1.Plugin) bool { return p.Name == wrapped }) {
			set.Disabled = append(set.Disabled, configv1.Plugin{Name: wrapped})
		}
	}
	wrapDynamicResources(profile)
	if wantsPackedSpread(profile) {
		stock := configv1.Plugin{Name: names.PodTopologySpread}
		set.Enabled = append(set.Enabled, configv1.Plugin{Name: spreadName, Weight: new(int32(spreadWeight))})
		profile.Plugins.PreScore.Disabled = append(profile.Plugins.PreScore.Disabled, stock)
		profile.Plugins.Score.Disabled = append(profile.Plugins.Score.Disabled, stock)
	}
}

// wantsPackedSpread reports whether the profile packs, and has no settings of its own for spreading.
func wantsPackedSpread(profile *configv1.KubeSchedulerProfile) bool {
	plugins := profile.Plugins
	named := slices.Concat(plugins.MultiPoint.Enabled, plugins.MultiPoint.Disabled, plugins.Score.Enabled, plugins.Score.Disabled)
	if slices.ContainsFunc(named, func(p configv1.Plugin) bool { return p.Name == names.PodTopologySpread || p.Name == "*" }) {
		return false
	}
	packing := false
	for _, config := range profile.PluginConfig {
		switch config.Name {
		case names.PodTopologySpread:
			return false
		case Name:
			// The plugin reports bad arguments when it is built.
			a, err := parseArgs(&runtime.Unknown{Raw: config.Args.Raw})
			packing = err == nil && packs(a.ScoringStrategy.Type)
		}
	}
	return packing
}
