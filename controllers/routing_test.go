package controllers_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/nearside-operator/nearside/api/nodetopology/v1"
	"github.com/nearside-operator/nearside/internal/operator/platform"
	"github.com/nearside-operator/nearside/internal/placement/gang"
	"github.com/nearside-operator/nearside/internal/wellknown"
)

var _ = It("routes the pods of opted-in namespaces, but not those that are another scheduler's business", func() {
	optIn := func(ns *corev1.Namespace) { ns.Labels[v1.RoutingLabel] = "enabled" }
	create(&corev1.Namespace{ObjectMeta: named("routed")})
	edit(&corev1.Namespace{ObjectMeta: named("routed")}, optIn)
	edit(&corev1.Namespace{ObjectMeta: named(namespace)}, optIn)
	DeferCleanup(func() {
		edit(&corev1.Namespace{ObjectMeta: named(namespace)}, func(ns *corev1.Namespace) { delete(ns.Labels, v1.RoutingLabel) })
	})
	admitted := func(namespace string, tweak func(*corev1.Pod)) *corev1.Pod {
		GinkgoHelper()
		p := pod(namespace, "p")
		tweak(p)
		Expect(admin.Create(ctx, p, client.DryRunAll)).To(Succeed())
		return p
	}
	schedulerOf := func(namespace string, tweak func(*corev1.Pod)) string {
		return admitted(namespace, tweak).Spec.SchedulerName
	}
	asking := func(name corev1.ResourceName) func(*corev1.Pod) {
		return func(p *corev1.Pod) {
			p.Spec.Containers[0].Resources.Limits = corev1.ResourceList{name: resource.MustParse("1")}
		}
	}
	plain := func(*corev1.Pod) {}
	ownedBy := func(kind string) func(*corev1.Pod) {
		return func(p *corev1.Pod) {
			p.OwnerReferences = []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: kind, Name: "o", UID: "1"}}
		}
	}
	nrs := scheduler()
	nrs.Spec.SchedulerName = "numa" // the server may still be applying an earlier spec's policy
	create(nrs)
	start(platform.Kubernetes)
	Eventually(schedulerOf).WithArguments("routed", plain).Should(Equal("numa"))
	Expect(schedulerOf("routed", ownedBy("ReplicaSet"))).To(Equal("numa"))
	Expect(admitted("routed", plain).Annotations).To(Equal(map[string]string{wellknown.RoutedAnnotation: "true"}))
	Expect(admitted("routed", func(p *corev1.Pod) { p.Annotations = map[string]string{"a": "b"} }).Annotations).
		To(Equal(map[string]string{"a": "b", wellknown.RoutedAnnotation: "true"}))
	Expect(admitted("routed", func(p *corev1.Pod) { p.Spec.SchedulerName = "numa" }).Annotations).To(BeEmpty())
	Expect(schedulerOf("routed", func(p *corev1.Pod) { p.Spec.SchedulerName = "volcano" })).To(Equal("volcano"))

	Expect(schedulerOf("default", plain)).To(Equal("default-scheduler"))
	Expect(schedulerOf(namespace, plain)).To(Equal("default-scheduler"), "the scheduler's own namespace")
	for name, tweak := range map[string]func(*corev1.Pod){
		"DaemonSet": ownedBy("DaemonSet"),
		"pre-bound": func(p *corev1.Pod) { p.Spec.NodeName = "n1" },
		"mirror": func(p *corev1.Pod) {
			p.Annotations, p.Spec.NodeName = map[string]string{corev1.MirrorPodAnnotationKey: "x"}, "n1"
		},
		"a DeviceClass by its implicit name": asking(corev1.ResourceName(resourcev1.ResourceDeviceClassPrefix + "gpu")),
		"the same in an init container": func(p *corev1.Pod) {
			asking(corev1.ResourceName(resourcev1.ResourceDeviceClassPrefix + "gpu"))(p)
			p.Spec.InitContainers, p.Spec.Containers = p.Spec.Containers, []corev1.Container{{Name: "main", Image: "app"}}
		},
	} {
		Expect(schedulerOf("routed", tweak)).To(Equal("default-scheduler"), name)
	}

	By("following the extended resources that DeviceClasses serve")
	Expect(schedulerOf("routed", asking("example.com/gpu"))).To(Equal("numa"))
	class := &resourcev1.DeviceClass{ObjectMeta: named("gpu"), Spec: resourcev1.DeviceClassSpec{ExtendedResourceName: new("example.com/gpu")}}
	create(class)
	DeferCleanup(func() { remove(class) })
	Eventually(schedulerOf).WithArguments("routed", asking("example.com/gpu")).Should(Equal("default-scheduler"))
	Expect(schedulerOf("routed", asking("example.com/nic"))).To(Equal("numa"))

	By("routing pods that use DRA where the namespace asks for all")
	create(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "gpus", Labels: map[string]string{v1.RoutingLabel: v1.RoutingAll}}})
	claiming := func(p *corev1.Pod) {
		p.Spec.ResourceClaims = []corev1.PodResourceClaim{{Name: "gpu", ResourceClaimName: new("gpu")}}
	}
	Expect(schedulerOf("routed", claiming)).To(Equal("default-scheduler"))
	edit(scheduler(), func(nrs *v1.NUMAResourcesScheduler) { nrs.Spec.SchedulerImage = "example.com/scheduler-plugins" })
	Eventually(schedulerOf).WithArguments("gpus", claiming).Should(Equal("default-scheduler"), "that image allocates no devices")
	edit(scheduler(), func(nrs *v1.NUMAResourcesScheduler) { nrs.Spec.SchedulerImage = "" })
	Eventually(schedulerOf).WithArguments("gpus", claiming).Should(Equal("numa"))
	Expect(schedulerOf("gpus", asking("example.com/gpu"))).To(Equal("numa"))
	Expect(schedulerOf("gpus", plain)).To(Equal("numa"))

	By("routing gangs only to a scheduler that knows them")
	labelled := func(p *corev1.Pod) { p.Labels = map[string]string{gang.CoschedulingLabel: "job"} }
	annotated := func(p *corev1.Pod) { p.Annotations = map[string]string{gang.VolcanoAnnotation: "job"} }
	Expect(schedulerOf("routed", labelled)).To(Equal("numa"))
	Expect(schedulerOf("routed", annotated)).To(Equal("numa"))
	edit(scheduler(), func(nrs *v1.NUMAResourcesScheduler) { nrs.Spec.SchedulerImage = "example.com/scheduler-plugins" })
	Eventually(schedulerOf).WithArguments("routed", labelled).Should(Equal("default-scheduler"))
	Expect(schedulerOf("routed", annotated)).To(Equal("default-scheduler"))
	Expect(schedulerOf("routed", plain)).To(Equal("numa"))

	By("following the scheduler's name")
	edit(scheduler(), func(nrs *v1.NUMAResourcesScheduler) { nrs.Spec.SchedulerName = "example.com/numa" })
	Eventually(schedulerOf).WithArguments("routed", plain).Should(Equal("example.com/numa"))
})
