package plugin

import (
	"slices"

	"k8s.io/apimachinery/pkg/runtime"
	configv1 "k8s.io/kube-scheduler/config/v1"
	"k8s.io/kubernetes/pkg/scheduler/apis/config"
	defaults "k8s.io/kubernetes/pkg/scheduler/apis/config/v1"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"
	"sigs.k8s.io/yaml"
)

// devicesWeight is that of DynamicResources in the stock profile.
const devicesWeight = 2

// parseDevicesArgs reads the arguments of DynamicResources, which the scheduler defaults only under that name.
func parseDevicesArgs(raw runtime.Object) (*config.DynamicResourcesArgs, error) {
	written, args := &configv1.DynamicResourcesArgs{}, &config.DynamicResourcesArgs{}
	if unknown, ok := raw.(*runtime.Unknown); ok {
		if err := yaml.UnmarshalStrict(unknown.Raw, written); err != nil {
			return nil, err
		}
	}
	defaults.SetDefaults_DynamicResourcesArgs(written)
	return args, defaults.Convert_v1_DynamicResourcesArgs_To_config_DynamicResourcesArgs(written, args, nil)
}

// wrapDynamicResources puts our wrapper just before our plugin, with the stock plugin's
// weight and arguments. It leaves alone a profile that has turned either plugin off.
func wrapDynamicResources(profile *configv1.KubeSchedulerProfile) {
	set := &profile.Plugins.MultiPoint
	wrapper := configv1.Plugin{Name: devicesName, Weight: new(int32(devicesWeight))}
	switch i := indexOf(set.Enabled, names.DynamicResources); {
	case indexOf(set.Enabled, devicesName) >= 0, indexOf(set.Disabled, devicesName) >= 0:
		return
	case i >= 0:
		wrapper.Weight = set.Enabled[i].Weight
		set.Enabled = slices.Delete(set.Enabled, i, i+1)
	case indexOf(set.Disabled, names.DynamicResources) >= 0, indexOf(set.Disabled, "*") >= 0:
		return
	}
	set.Enabled = slices.Insert(set.Enabled, indexOf(set.Enabled, Name), wrapper)
	set.Disabled = append(set.Disabled, configv1.Plugin{Name: names.DynamicResources})
	for _, scoring := range [][]configv1.Plugin{profile.Plugins.Score.Enabled, profile.Plugins.Score.Disabled} {
		if i := indexOf(scoring, names.DynamicResources); i >= 0 {
			scoring[i].Name = devicesName
		}
	}
	for _, stock := range profile.PluginConfig {
		if stock.Name == names.DynamicResources {
			profile.PluginConfig = append(profile.PluginConfig, configv1.PluginConfig{Name: devicesName, Args: runtime.RawExtension{Raw: stock.Args.Raw}})
		}
	}
}

func indexOf(plugins []configv1.Plugin, name string) int {
	return slices.IndexFunc(plugins, func(p configv1.Plugin) bool { return p.Name == name })
}
