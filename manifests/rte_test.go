package manifests_test

import (
	"strings"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/nearside-operator/nearside/api/nodetopology/v1"
	"github.com/nearside-operator/nearside/internal/operator/platform"
	"github.com/nearside-operator/nearside/internal/wellknown"
	"github.com/nearside-operator/nearside/manifests"
)

func TestManifests(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Manifests")
}

var rte = manifests.LoadRTE()

func exporterFor(cluster platform.Cluster, name string, group v1.NodeGroup) corev1.PodTemplateSpec {
	return rte.DaemonSet(manifests.RTEOptions{Namespace: "ns", Cluster: cluster, Image: manifests.Image{Name: "image"}},
		manifests.Pool{Name: name, Group: &group, Config: manifests.PoolConfig("ns", name, nil, nil)}).Spec.Template
}

func exporterPod(group v1.NodeGroup) corev1.PodSpec {
	return exporterFor(platform.Cluster{Platform: platform.Kubernetes}, "pool", group).Spec
}

func configured(config v1.NodeGroupConfig) v1.NodeGroup { return v1.NodeGroup{Config: &config} }

var _ = Describe("the exporter's pod", func() {
	DescribeTable("turns a group's settings into flags",
		func(group v1.NodeGroup, want ...string) {
			pod := exporterPod(group)
			exporter := pod.Containers[0]
			Expect(exporter.Name).To(Equal(manifests.ExporterContainer))
			Expect(exporter.Args).To(ContainElements(want))
			Expect(exporter.VolumeMounts).To(ContainElement(HaveField("Name", "rte-metrics-service-cert")))
		},
		Entry("by default", v1.NodeGroup{}, "-v=2", "--sleep-interval=10s", "--pods-fingerprint-method=with-exclusive-resources", "--state-dir=/run/kubelet-state", "--metrics-authorize"),
		Entry("no fingerprint", configured(v1.NodeGroupConfig{PodsFingerprinting: "Disabled"}), "--pods-fingerprint=false"),
		Entry("a fingerprint of all pods", configured(v1.NodeGroupConfig{PodsFingerprinting: "Enabled"}), "--pods-fingerprint-method=all"),
		Entry("the old switch, on", v1.NodeGroup{DisablePodsFingerprinting: new(true)}, "--pods-fingerprint=false"),
		Entry("the old switch, off", v1.NodeGroup{DisablePodsFingerprinting: new(false)}, "--pods-fingerprint-method=all"),
		Entry("the old switch, outranked", v1.NodeGroup{DisablePodsFingerprinting: new(true), Config: &v1.NodeGroupConfig{PodsFingerprinting: "Enabled"}}, "--pods-fingerprint=true"),
		Entry("no polling", configured(v1.NodeGroupConfig{InfoRefreshPeriod: &metav1.Duration{}}), "--sleep-interval=0s"),
		Entry("events, with a slow timer", configured(v1.NodeGroupConfig{InfoRefreshMode: "Events"}), "--sleep-interval=1m0s"),
		Entry("events and polling", configured(v1.NodeGroupConfig{InfoRefreshMode: "PeriodicAndEvents"}), "--sleep-interval=10s"),
		Entry("a pause", configured(v1.NodeGroupConfig{InfoRefreshPause: "Enabled"}), "--no-publish"),
		Entry("a self-signed kubelet", v1.NodeGroup{Kubelet: &v1.KubeletAccess{InsecureSkipTLSVerify: true}}, "--kubelet-insecure-tls"),
	)

	It("checks the kubelet's certificate, and publishes, unless it is told not to", func() {
		Expect(exporterPod(v1.NodeGroup{}).Containers[0].Args).NotTo(ContainElement(BeElementOf("--kubelet-insecure-tls", "--no-publish")))
	})

	It("runs on Linux nodes only, and tolerates no taint unless it is told to", func() {
		linux := corev1.NodeSelectorRequirement{Key: corev1.LabelOSStable, Operator: corev1.NodeSelectorOpIn, Values: []string{"linux"}}
		gpu := corev1.NodeSelectorRequirement{Key: "gpu", Operator: corev1.NodeSelectorOpExists}
		termsOf := func(terms ...corev1.NodeSelectorTerm) []corev1.NodeSelectorTerm {
			pool := manifests.Pool{Group: &v1.NodeGroup{}, NodeTerms: terms, Config: &corev1.ConfigMap{}}
			pod := rte.DaemonSet(manifests.RTEOptions{}, pool).Spec.Template.Spec
			Expect(pod.Tolerations).To(BeEmpty())
			return pod.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms
		}
		Expect(termsOf()).To(ConsistOf(HaveField("MatchExpressions", ConsistOf(linux))))
		term := corev1.NodeSelectorTerm{MatchExpressions: []corev1.NodeSelectorRequirement{gpu}}
		Expect(termsOf(term, term)).To(And(HaveLen(2), HaveEach(HaveField("MatchExpressions", ConsistOf(gpu, linux)))))
	})

	It("is management work, and takes no CPU from the node's workloads", func() {
		template := exporterFor(platform.Cluster{Platform: platform.OpenShift}, "pool", v1.NodeGroup{})
		Expect(template.Annotations).To(HaveKey("target.workload.openshift.io/management"))
		Expect(template.Spec.Containers).To(HaveEach(And(HaveField("Resources.Requests", And(HaveLen(1), HaveKey(corev1.ResourceMemory))), HaveField("Resources.Limits", BeEmpty()))))
	})

	It("takes the cluster's TLS profile", func() {
		template := exporterFor(platform.Cluster{TLS: platform.TLSProfile{MinVersion: "VersionTLS12", CipherSuites: "A,B"}}, "pool", v1.NodeGroup{})
		Expect(template.Spec.Containers[0].Args).To(ContainElements("--metrics-tls-min-version=VersionTLS12", "--metrics-tls-cipher-suites=A,B"))
	})

	It("fits long pool names into a label, and keeps them apart", func() {
		label := func(suffix string) string {
			return exporterFor(platform.Cluster{}, strings.Repeat("p", 70)+suffix, v1.NodeGroup{}).Labels[wellknown.PoolLabel]
		}
		Expect(label("a")).To(And(HaveLen(63), Not(Equal(label("b")))))
	})
})
