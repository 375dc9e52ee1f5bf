package exporter_test

import (
	"context"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/nearside-operator/nearside/api/nodetopology/v1"
	"github.com/nearside-operator/nearside/internal/operator/platform"
	. "github.com/nearside-operator/nearside/internal/testcluster/helpers"
	"github.com/nearside-operator/nearside/lab/internal/cluster"
	"github.com/nearside-operator/nearside/manifests"
)

var _ = It("An exporter may delete its own pod, and no other", func(ctx SpecContext) {
	other, own := newHost(ctx).launch(args()).exporter, newHost(ctx).launch(args()).exporter
	request := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{
		BoundObjectRef: &authenticationv1.BoundObjectReference{APIVersion: "v1", Kind: "Pod", Name: own.Name, UID: own.UID},
	}}
	config := rest.AnonymousClientConfig(rig.Config)
	config.BearerToken = Must(rig.Clientset.CoreV1().ServiceAccounts(own.Namespace).CreateToken(ctx, "rte", request, metav1.CreateOptions{})).Status.Token
	pods := Must(kubernetes.NewForConfig(config)).CoreV1().Pods(own.Namespace)
	dryRun := metav1.DeleteOptions{DryRun: []string{metav1.DryRunAll}}
	Eventually(func() error { return pods.Delete(ctx, other.Name, dryRun) }).Should(MatchError(ContainSubstring("delete only its own pod")))
	Expect(pods.Delete(ctx, own.Name, dryRun)).To(Succeed())
})

var _ = Describe("The SELinux types that admission allows on OpenShift", Ordered, func() {
	options := manifests.RTEOptions{
		Namespace: "openshift", Image: manifests.Image{Name: "image"},
		Cluster: platform.Cluster{Platform: platform.OpenShift, ValidatingPolicies: true},
	}
	wide := &corev1.SecurityContext{SELinuxOptions: &corev1.SELinuxOptions{Type: "spc_t"}}
	rendered := func(customPolicy bool) *corev1.Pod {
		pool := manifests.Pool{Name: "pool", Group: &v1.NodeGroup{}, Config: &corev1.ConfigMap{}, CustomPolicy: customPolicy}
		template := manifests.LoadRTE().DaemonSet(options, pool).Spec.Template
		template.Namespace, template.Name = options.Namespace, "exporter"
		return &corev1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec}
	}
	submit := func(ctx context.Context, edit func(*corev1.Pod)) error {
		pod := rendered(false)
		edit(pod)
		return rig.Client.Create(ctx, pod, client.DryRunAll)
	}
	widenExporter := func(pod *corev1.Pod) { pod.Spec.Containers[0].SecurityContext = wide }

	BeforeAll(func(ctx SpecContext) {
		Expect(rig.Client.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: options.Namespace}})).To(Succeed())
		// The rig has the policies of plain Kubernetes, under the same names.
		for _, object := range manifests.LoadRTE().Shared(options) {
			switch object := object.(type) {
			case *admissionv1.ValidatingAdmissionPolicy:
				object.Name += "-openshift"
			case *admissionv1.ValidatingAdmissionPolicyBinding:
				object.Name, object.Spec.PolicyName = object.Name+"-openshift", object.Spec.PolicyName+"-openshift"
			case *corev1.ServiceAccount:
			default:
				continue
			}
			Expect(rig.Client.Create(ctx, object)).To(Succeed())
		}
		Eventually(func() error { return submit(ctx, widenExporter) }).ShouldNot(Succeed())
	})

	It("are those of the operator's pods", func(ctx SpecContext) {
		Expect(rig.Client.Create(ctx, rendered(false), client.DryRunAll)).To(Succeed())
		Expect(rig.Client.Create(ctx, rendered(true), client.DryRunAll)).To(Succeed())
	})

	DescribeTable("exclude", func(ctx SpecContext, edit func(*corev1.Pod)) {
		Expect(submit(ctx, edit)).To(MatchError(ContainSubstring("SELinux type")))
	},
		Entry("spc_t for the container with the token", widenExporter),
		Entry("spc_t for the whole pod", func(pod *corev1.Pod) { pod.Spec.SecurityContext.SELinuxOptions.Type = "spc_t" }),
		Entry("spc_t for another init container", func(pod *corev1.Pod) { pod.Spec.InitContainers[0].Name = "other" }),
		Entry("any other wide type for the mirror", func(pod *corev1.Pod) { pod.Spec.Containers[1].SecurityContext.SELinuxOptions.Type = "unconfined_t" }),
	)

	It("exclude spc_t for a container that debugs the pod", func(ctx SpecContext) {
		pod := rendered(false)
		Expect(rig.Client.Create(ctx, pod)).To(Succeed())
		debug := func(security *corev1.SecurityContext) error {
			pod.Spec.EphemeralContainers = []corev1.EphemeralContainer{{
				EphemeralContainerCommon: corev1.EphemeralContainerCommon{Name: "debug", Image: "shell", SecurityContext: security},
			}}
			return rig.Client.SubResource("ephemeralcontainers").Update(ctx, pod)
		}
		Expect(debug(wide)).To(MatchError(ContainSubstring("SELinux type")))
		Expect(debug(nil)).To(Succeed())
	})

	It("are wider on plain Kubernetes, where the exporter needs spc_t", func(ctx SpecContext) {
		Expect(submit(ctx, func(pod *corev1.Pod) {
			widenExporter(pod)
			pod.Namespace = cluster.Namespace
		})).To(Succeed())
	})
})
