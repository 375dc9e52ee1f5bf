package plugin

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/runtime"
	configv1 "k8s.io/kube-scheduler/config/v1"
	"sigs.k8s.io/yaml"
)

var _ = Describe("The wrapper of DynamicResources", func() {
	completed := func(text string) *configv1.KubeSchedulerProfile {
		GinkgoHelper()
		profile := &configv1.KubeSchedulerProfile{}
		Expect(yaml.UnmarshalStrict([]byte(text), profile)).To(Succeed())
		CompleteProfile(profile)
		CompleteProfile(profile)
		return profile
	}

	It("goes before our plugin, with the stock plugin's weight and arguments", func() {
		profile := completed(`{plugins: {multiPoint: {enabled: [{name: Nearside}, {name: DynamicResources, weight: 7}]}},
  pluginConfig: [{name: DynamicResources, args: {filterTimeout: 3s}}]}`)
		Expect(profile.Plugins.MultiPoint.Enabled).To(HaveExactElements(configv1.Plugin{Name: devicesName, Weight: new(int32(7))}, HaveField("Name", Name)))
		Expect(profile.PluginConfig).To(HaveExactElements(HaveField("Name", "DynamicResources"), HaveField("Name", devicesName)))
		Expect(parseDevicesArgs(&runtime.Unknown{Raw: profile.PluginConfig[1].Args.Raw})).To(And(
			HaveField("FilterTimeout.Duration", 3*time.Second), HaveField("BindingTimeout.Duration", 10*time.Minute)))
	})

	DescribeTable("stays out of a profile that has turned off", func(plugin string) {
		profile := completed(`{plugins: {multiPoint: {enabled: [{name: Nearside}], disabled: [{name: ` + plugin + `}]}}}`)
		Expect(profile.Plugins.MultiPoint.Enabled).To(HaveExactElements(HaveField("Name", Name)))
	},
		Entry("the stock plugin", "DynamicResources"),
		Entry("the wrapper", devicesName),
	)
})
