package controllers_test

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/nearside-operator/nearside/api/nodetopology/v1"
	"github.com/nearside-operator/nearside/internal/operator/platform"
	"github.com/nearside-operator/nearside/manifests"
)

func schedulerContainer() corev1.Container {
	return fetch(schedulerDeployment()).Spec.Template.Spec.Containers[0]
}

func schedulerConfig() string {
	return fetch(&corev1.ConfigMap{ObjectMeta: inNamespace("topo-aware-scheduler-config")}).Data["config.yaml"]
}

// What each setting renders is specified in package manifests. Here it must reach the cluster, and leave again.
var _ = Describe("turning settings on, off and on", func() {
	It("leaves no trace of a group's settings", func() {
		tuned := byName("worker")
		tuned.Kubelet = &v1.KubeletAccess{RootDir: "/data/kubelet", StateFiles: v1.Disabled, InsecureSkipTLSVerify: true}
		tuned.Config = &v1.NodeGroupConfig{
			PodsFingerprinting: v1.PodsFingerprintingDisabled, InfoRefreshMode: v1.InfoRefreshEvents, InfoRefreshPause: v1.Enabled,
			InfoRefreshPeriod: &metav1.Duration{Duration: time.Hour}, Tolerations: []corev1.Toleration{{Key: "gpu", Operator: "Exists"}},
		}
		on := v1.NUMAResourcesOperatorSpec{NodeGroups: []v1.NodeGroup{tuned}, LogLevel: v1.LogLevelTraceAll, PodExcludes: []v1.PodPattern{{Namespace: "a", Name: "b"}}}
		create(mcp("worker"), operator(byName("worker")))
		m := start(platform.OpenShift)
		settle := func(spec v1.NUMAResourcesOperatorSpec) map[string]string {
			edit(operator(), func(nro *v1.NUMAResourcesOperator) { nro.Spec = spec })
			awaitAvailable(operator())
			m.rest()
			return snapshot()
		}
		off := operator(byName("worker")).Spec
		never, first := settle(off), settle(on)
		Expect(fetch(daemonSet("worker")).Spec.Template.Spec).To(And(HaveField("Containers", HaveLen(1)), HaveField("Tolerations", HaveLen(1))))
		Expect(settle(off)).To(BeComparableTo(never))
		Expect(settle(on)).To(BeComparableTo(first))
	})

	It("leaves no trace of the scheduler's settings", func() {
		create(scheduler())
		start(platform.OpenShift)
		settle := func(spec v1.NUMAResourcesSchedulerSpec, annotations map[string]string) map[string]string {
			edit(scheduler(), func(nrs *v1.NUMAResourcesScheduler) { nrs.Spec, nrs.Annotations = spec, annotations })
			awaitAvailable(scheduler())
			return snapshot()
		}
		on := v1.NUMAResourcesSchedulerSpec{
			SchedulerImage: "plugins:1", SchedulerName: "numa", LogLevel: v1.LogLevelDebug, PreemptionMode: v1.Enabled, Replicas: new(int32(1)),
			CacheResyncPeriod: &metav1.Duration{Duration: 2600 * time.Millisecond}, CacheResyncDetection: v1.CacheResyncDetectionAggressive,
			ScoringStrategy: &v1.ScoringStrategy{Type: v1.MostAllocated, Resources: []v1.ResourceWeight{{Name: "cpu", Weight: 2}}},
		}
		never, first := settle(v1.NUMAResourcesSchedulerSpec{}, nil), settle(on, switchedOn(v1.GuaranteedScheduler))
		Expect(fetch(scheduler()).Status).To(And(HaveField("SchedulerName", "numa"), HaveField("CacheResyncPeriod.Duration", 3*time.Second)))
		Expect(schedulerConfig()).To(ContainSubstring("schedulerName: numa"))
		Expect(schedulerContainer().Resources.Limits).To(HaveLen(2))
		Expect(settle(v1.NUMAResourcesSchedulerSpec{}, nil)).To(BeComparableTo(never))
		Expect(settle(on, switchedOn(v1.GuaranteedScheduler))).To(BeComparableTo(first))
	})

	It("installs the report API unless the cluster is said to provide it", func() {
		crd := &apiextensionsv1.CustomResourceDefinition{ObjectMeta: named(manifests.NRTDefinitionName)}
		remove(crd)
		Eventually(presence(crd)).Should(BeFalse())
		nro := operator(byNodes("a"))
		nro.Annotations = switchedOn(v1.ClusterProvidesNRT)
		create(nro)
		start(platform.Kubernetes)
		awaitProgressing(operator(), v1.ReasonWaitingForNRTAPI, "install it, or remove the annotation")
		Expect(exists(crd)).To(BeFalse())

		edit(operator(), func(nro *v1.NUMAResourcesOperator) { nro.Annotations = nil })
		awaitAvailable(operator())
		Expect(fetch(crd).OwnerReferences).To(BeEmpty())
		edit(crd, func(crd *apiextensionsv1.CustomResourceDefinition) { crd.Spec.Names.ShortNames = nil })
		Eventually(live(crd)).Should(HaveField("Spec.Names.ShortNames", ConsistOf("node-res-topo")))
	})

	It("leaves the report API to a tool that keeps it, unless reports would lose their attributes there", func() {
		crd := manifests.LoadAPI().Definition()
		crd.Spec.Names.ShortNames = []string{"theirs"}
		editAs("helm", &apiextensionsv1.CustomResourceDefinition{ObjectMeta: named(crd.Name)}, func(live *apiextensionsv1.CustomResourceDefinition) {
			live.Spec.Names = crd.Spec.Names
		})
		create(operator(byNodes("a")))
		m := start(platform.Kubernetes)
		awaitAvailable(operator())
		Expect(m.rest()).NotTo(ContainElement(ContainSubstring("customresourcedefinitions")))

		editAs("helm", crd, func(crd *apiextensionsv1.CustomResourceDefinition) {
			for _, version := range crd.Spec.Versions {
				delete(version.Schema.OpenAPIV3Schema.Properties, "attributes")
			}
		})
		Eventually(live(crd)).Should(HaveField("Spec.Versions", ContainElement(HaveField("Schema.OpenAPIV3Schema.Properties", HaveKey("attributes")))))
	})
})
