package scheduling_test

import (
	"context"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	schedulingv1beta1 "k8s.io/api/scheduling/v1beta1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/nearside-operator/nearside/api/nodetopology/v1"
	"github.com/nearside-operator/nearside/internal/placement/gang"
	"github.com/nearside-operator/nearside/lab/internal/cluster"
	"github.com/nearside-operator/nearside/lab/internal/fleet"
)

// standInCRD serves PodGroups under the group and version of a project's own CRD, with any fields.
func standInCRD(api gang.API) *apiextensionsv1.CustomResourceDefinition {
	return &apiextensionsv1.CustomResourceDefinition{
		ObjectMeta: metav1.ObjectMeta{Name: gang.Resource + "." + api.Group},
		Spec: apiextensionsv1.CustomResourceDefinitionSpec{
			Group: api.Group, Scope: apiextensionsv1.NamespaceScoped,
			Names: apiextensionsv1.CustomResourceDefinitionNames{Kind: "PodGroup", Plural: gang.Resource},
			Versions: []apiextensionsv1.CustomResourceDefinitionVersion{{
				Name: api.Versions[0], Served: true, Storage: true,
				Schema: &apiextensionsv1.CustomResourceValidation{OpenAPIV3Schema: &apiextensionsv1.JSONSchemaProps{Type: "object", XPreserveUnknownFields: new(true)}},
			}},
		},
	}
}

var _ = Describe("A gang with a PodGroup", func() {
	unlabelled := func(join func(podBuilder)) members {
		return gangOf("job", on(strict), 5, 5, 5).with(func(pod podBuilder) { clear(pod.Labels) }).with(join)
	}

	DescribeTable("is picked up when its CRD comes, and follows its minimum",
		func(ctx SpecContext, source gang.Source, join func(podBuilder)) {
			api, job := gang.APIs[source], unlabelled(join).create(ctx)
			job.eventually(ctx).Should(allWaitWith("PodGroup default/job of " + api.Group + " does not exist"))
			Expect(lab.InstallCRDs(standInCRD(api))).To(Succeed())
			group := &unstructured.Unstructured{Object: map[string]any{
				"apiVersion": api.Group + "/" + api.Versions[0], "kind": "PodGroup",
				"metadata": map[string]any{"namespace": namespace, "name": "job"}, "spec": map[string]any{"minMember": int64(1 << 40)},
			}}
			forSpec(ctx, group)
			job.eventually(ctx).Should(allWaitWith("minMember of type int32"))
			mergePatch(ctx, group, `{"spec": {"minMember": 3}}`)
			job.eventually(ctx).Should(allWaitWith("2 of 3 pods fit"))
			mergePatch(ctx, group, `{"spec": {"minMember": 2}}`)
			job[:2].eventually(ctx).Should(HaveEach(beRunning()))
			remove(ctx, group)
			job[:2].consistently(ctx).Should(HaveEach(beRunning()))
		},
		Entry("of coscheduling", stockCluster, gang.Coscheduling, func(pod podBuilder) { pod.Labels[gang.CoschedulingLabel] = "job" }),
		Entry("of Volcano", gang.Volcano, func(pod podBuilder) { pod.Annotations = map[string]string{gang.VolcanoAnnotation: "job"} }),
	)

	It("is read from the native API where that is served, and is never routed", func(ctx SpecContext) {
		gated, err := cluster.Start(ctx, cluster.Options{
			Fleet: fleet.Fleet{twoByEight("single-numa-node")}, Log: GinkgoWriter,
			APIServerFlags: []string{"--feature-gates=GenericWorkload=true", "--runtime-config=scheduling.k8s.io/v1beta1=true"},
		})
		Expect(err).NotTo(HaveOccurred())
		shared := lab
		lab = gated
		DeferCleanup(func() error { lab = shared; return gated.Stop() })

		policy := schedulingv1beta1.PodGroupSchedulingPolicy{Gang: &schedulingv1beta1.GangSchedulingPolicy{MinCount: 3}}
		group := &schedulingv1beta1.PodGroup{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "job"}}
		group.Spec.SchedulingPolicy = policy
		Expect(lab.Client.Create(ctx, group)).To(Succeed())
		job := unlabelled(func(pod podBuilder) { pod.Spec.SchedulingGroup = &corev1.PodSchedulingGroup{PodGroupName: &group.Name} })
		job.create(ctx).eventually(ctx).Should(allWaitWith("2 of 3 pods fit"))
		job[2:].remove(ctx)
		smaller := job[2].replacement().asking(corev1.ResourceCPU, "3")
		smaller.Spec.Containers[0].Resources.Requests = nil
		members{job[0], job[1], {smaller.create(ctx)}}.eventually(ctx).Should(HaveEach(beRunning()))

		mergePatch(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: namespace}}, `{"metadata": {"labels": {%q: "enabled"}}}`, v1.RoutingLabel)
		schedulerOf := func(ctx context.Context, group *corev1.PodSchedulingGroup) (string, error) {
			pod := pinned("unnamed", strict, 1)
			pod.Spec.SchedulerName, pod.Spec.SchedulingGroup = "", group
			err := lab.Client.Create(ctx, pod.Pod, client.DryRunAll)
			return pod.Spec.SchedulerName, err
		}
		Eventually(func() (string, error) { return schedulerOf(ctx, nil) }).Should(Equal(cluster.SchedulerName))
		Expect(schedulerOf(ctx, job[0].Spec.SchedulingGroup)).To(Equal(corev1.DefaultSchedulerName))
	})
})
