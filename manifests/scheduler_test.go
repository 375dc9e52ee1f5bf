package manifests_test

import (
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	schedulerv1 "k8s.io/kube-scheduler/config/v1"
	psaapi "k8s.io/pod-security-admission/api"
	psapolicy "k8s.io/pod-security-admission/policy"
	"sigs.k8s.io/yaml"

	v1 "github.com/nearside-operator/nearside/api/nodetopology/v1"
	"github.com/nearside-operator/nearside/internal/operator/platform"
	"github.com/nearside-operator/nearside/manifests"
)

var scheduler = manifests.LoadScheduler()

func schedulerOptions(spec v1.NUMAResourcesSchedulerSpec) manifests.SchedulerOptions {
	return manifests.SchedulerOptions{
		Namespace: "ns", Spec: spec, Replicas: 1, Image: manifests.Image{Name: "image"},
		Cluster: platform.Cluster{Platform: platform.OpenShift, Version: "4.19.2", Minor: 37},
	}
}

func profileOf(o manifests.SchedulerOptions) schedulerv1.KubeSchedulerProfile {
	GinkgoHelper()
	objects := scheduler.Shared(o)
	var config schedulerv1.KubeSchedulerConfiguration
	Expect(yaml.UnmarshalStrict([]byte(objects[len(objects)-1].(*corev1.ConfigMap).Data["config.yaml"]), &config)).To(Succeed())
	return config.Profiles[0]
}

var _ = Describe("the scheduler", func() {
	type spec = v1.NUMAResourcesSchedulerSpec
	container := func(o manifests.SchedulerOptions) corev1.Container {
		return scheduler.Deployment(o).Spec.Template.Spec.Containers[0]
	}

	DescribeTable("turns the spec into its plugin's arguments",
		func(s spec, plugin, args string) {
			config := profileOf(schedulerOptions(s)).PluginConfig[0]
			Expect(config.Name).To(Equal(plugin))
			Expect(config.Args.Raw).To(MatchYAML(args))
		},
		Entry("ours, by default", spec{}, "Nearside", "scoringStrategy: {type: LeastAllocated}"),
		Entry("ours, with the cache's knobs ignored",
			spec{CacheResyncPeriod: &metav1.Duration{}, SchedulerInformer: "Dedicated", PreemptionMode: "Enabled", ScoringStrategy: &v1.ScoringStrategy{Type: "LeastStranded"}},
			"Nearside", "{scoringStrategy: {type: LeastStranded}, preemptionMode: Enabled}"),
		Entry("another image, by default", spec{SchedulerImage: "x", PreemptionMode: "Disabled"}, "NodeResourceTopologyMatch", `
cacheResyncPeriodSeconds: 5
cache: {resyncMethod: Autodetect, foreignPodsDetect: OnlyExclusiveResources, informerMode: Dedicated}
scoringStrategy: {type: LeastAllocated}`),
		Entry("another image, tuned", spec{
			SchedulerImage: "x", CacheResyncPeriod: &metav1.Duration{}, CacheResyncDetection: "Aggressive", SchedulerInformer: "Shared",
			ScoringStrategy: &v1.ScoringStrategy{Resources: []v1.ResourceWeight{{Name: "cpu", Weight: 2}}},
		}, "NodeResourceTopologyMatch", `
cacheResyncPeriodSeconds: 0
cache: {resyncMethod: Autodetect, foreignPodsDetect: All, informerMode: Shared}
scoringStrategy: {type: LeastAllocated, resources: [{name: cpu, weight: 2}]}`),
	)

	It("shares the pod informer of another image from OpenShift 4.20", func() {
		o := schedulerOptions(spec{SchedulerImage: "x"})
		o.Cluster.Version = "4.20.0-rc.1"
		Expect(o.Informer()).To(Equal(v1.SchedulerInformerShared))
	})

	It("lets another image dump fingerprints unless that is turned off", func() {
		dump := ContainElement(HaveField("Name", "PFP_STATUS_DUMP"))
		Expect(container(schedulerOptions(spec{SchedulerImage: "x"})).Env).To(dump)
		Expect(container(schedulerOptions(spec{SchedulerImage: "x", CacheResyncDebug: "Disabled"})).Env).NotTo(dump)
	})

	DescribeTable("emulates the server's version",
		func(minor int, emulated string, withDRA bool) {
			o := schedulerOptions(spec{})
			o.Cluster.Minor = uint(minor)
			args := container(o).Args
			Expect(args).To(ContainElement("--emulated-version=" + emulated))
			Expect(strings.Contains(strings.Join(args, " "), "DynamicResourceAllocation=false")).To(Equal(!withDRA))
		},
		Entry(nil, 33, "1.34", false), Entry(nil, 34, "1.34", true), Entry(nil, 36, "1.36", true), Entry(nil, 40, "1.37", true),
	)

	It("restarts when its configuration changes", func() {
		hash := func(s spec) string {
			return scheduler.Deployment(schedulerOptions(s)).Spec.Template.Annotations["configmap.hash"]
		}
		Expect(hash(spec{SchedulerName: "a"})).NotTo(Equal(hash(spec{})))
	})

	DescribeTable("writes no empty field, which an older kube-scheduler may not know",
		func(s spec) {
			config := scheduler.Deployment(schedulerOptions(s)).Spec.Template.Annotations["nearside.dev/scheduler-config"]
			Expect(config).To(And(ContainSubstring("enableProfiling: false"), Not(MatchRegexp(`(?m): (\{\}|\[\]|""|null|0s)$`))))
		},
		Entry("for our own", spec{}), Entry("for another image", spec{SchedulerImage: "x"}),
	)

	It("can roll with a replica on every node", func() {
		pod := scheduler.Deployment(schedulerOptions(spec{})).Spec.Template.Spec
		Expect(pod.Affinity.PodAntiAffinity).To(BeNil())
		Expect(pod.TopologySpreadConstraints).To(ConsistOf(HaveField("MatchLabelKeys", ConsistOf("pod-template-hash"))))
	})

	It("runs on Linux only", func() {
		Expect(scheduler.Deployment(schedulerOptions(spec{})).Spec.Template.Spec.NodeSelector).To(HaveKeyWithValue(corev1.LabelOSStable, "linux"))
	})

	It("quotes the names that it puts in the routing policy", func() {
		o := schedulerOptions(spec{SchedulerName: `it's "odd"\`})
		policy := scheduler.Routing(o)[0].(*admissionv1.MutatingAdmissionPolicy)
		Expect(policy.Spec.Mutations[0].JSONPatch.Expression).To(ContainSubstring(`value: "it's \"odd\"\\"}`))
	})

	It("passes the restricted Pod Security level, and asks for no whole CPU even when Guaranteed", func() {
		o := schedulerOptions(spec{})
		o.Guaranteed = true
		template := scheduler.Deployment(o).Spec.Template
		evaluator, err := psapolicy.NewEvaluator(psapolicy.DefaultChecks(), nil)
		Expect(err).NotTo(HaveOccurred())
		level := psaapi.LevelVersion{Level: psaapi.LevelRestricted, Version: psaapi.LatestVersion()}
		Expect(evaluator.EvaluatePod(level, &template.ObjectMeta, &template.Spec)).To(HaveEach(HaveField("Allowed", true)))
		Expect(template.Annotations).To(HaveKey("target.workload.openshift.io/management"))
		Expect(template.Spec.Containers[0].Resources.Limits.Cpu().MilliValue()).To(BeEquivalentTo(600))
	})
})
