package pipeline_test

import (
	"fmt"
	"net/http"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nearside-operator/nearside/lab/internal/cluster"
	"github.com/nearside-operator/nearside/lab/internal/node"
)

func nodeSpecs() {
	const name = "cnf-0"
	here := boundTo(name)

	It("fails a pod that exceeds its totals", func(ctx SpecContext) {
		shared := func(pod *corev1.Pod) {
			pod.Spec.Containers[0].Resources = corev1.ResourceRequirements{Requests: corev1.ResourceList{"cpu": resource.MustParse("17")}}
		}
		eventually(ctx, create(ctx, pinned("wide", 0, here, shared))).Should(failedFor("OutOfcpu"))
	})

	It("lets a timed pod succeed, and frees its CPUs", func(ctx SpecContext) {
		eventually(ctx, create(ctx, pinned("timed", 8, here, annotated(node.RunFor, "100ms")))).Should(inPhase(corev1.PodSucceeded))
		next := create(ctx, pinned("next", 8, here))
		eventually(ctx, next).Should(holding("Ready"))
		Expect(lab.Node(name).Kubelet.Placement(next.UID)["app"].CPUs.String()).To(Equal("1-8"))
	})

	It("fails a pod whose timing is no duration, and says so", func(ctx SpecContext) {
		eventually(ctx, create(ctx, pinned("typo", 1, here, annotated(node.RunFor, "5")))).Should(And(
			failedFor("InvalidAnnotation"), HaveField("Status.Message", ContainSubstring(`run-for: want a duration such as 5s, found "5"`))))
	})

	It("keeps a deleted pod's CPUs until it has stopped", func(ctx SpecContext) {
		slow := create(ctx, pinned("slow", 6, here, annotated(node.StopIn, "1h")))
		eventually(ctx, slow).Should(inPhase(corev1.PodRunning))
		Expect(api.Delete(ctx, slow, client.GracePeriodSeconds(3600))).To(Succeed())
		next := create(ctx, pinned("next", 6, here))
		eventually(ctx, next).Should(inPhase(corev1.PodRunning))
		Expect(lab.Node(name).Kubelet.Placement(next.UID)["app"].Zones).To(Equal([]int{1}))
	})

	It("runs a static pod, which shows in its mirror and in the report", func(ctx SpecContext) {
		mirror, err := lab.Node(name).AddStaticPod(ctx, pinned("static", 3))
		Expect(err).NotTo(HaveOccurred())
		eventually(ctx, mirror).Should(inPhase(corev1.PodRunning))
		eventually(ctx, report(name)).Should(withFree("cpu", 5, 8))
		Expect(lab.Node(name).RemoveStaticPod(ctx, mirror)).To(Succeed())
		eventually(ctx, report(name)).Should(withFree("cpu", 8, 8))
	})

	It("catches up after a restart of its kubelet", func(ctx SpecContext) {
		kept, gone := create(ctx, pinned("kept", 6, here)), create(ctx, pinned("gone", 6, here))
		eventually(ctx, gone).Should(inPhase(corev1.PodRunning))
		lab.Node(name).StopKubelet()
		Expect(api.Delete(ctx, gone, client.GracePeriodSeconds(0))).To(Succeed())
		late := create(ctx, pinned("late", 7, here))
		Expect(lab.Node(name).StartKubelet(ctx)).To(Succeed())
		eventually(ctx, late).Should(inPhase(corev1.PodRunning))
		eventually(ctx, kept).Should(inPhase(corev1.PodRunning))
		eventually(ctx, report(name)).Should(withFree("cpu", 2, 1))
	})

	It("restarts a killed program, and serves its log", func(ctx SpecContext) {
		var pods corev1.PodList
		Expect(lab.Client.List(ctx, &pods, client.InNamespace(cluster.Namespace), client.MatchingFields{"spec.nodeName": name})).To(Succeed())
		Expect(pods.Items).To(HaveLen(1))
		exporter := &pods.Items[0]
		Expect(lab.Node(name).Kill(node.Exporter)).To(Equal(len(exporter.Spec.Containers)))
		Eventually(func() (*corev1.Pod, error) {
			return exporter, lab.Client.Get(ctx, client.ObjectKeyFromObject(exporter), exporter)
		}).Should(And(holding("Ready"), HaveField("Status.ContainerStatuses", HaveEach(HaveField("RestartCount", BeNumerically(">", 0))))))

		log := lab.Clientset.CoreV1().Pods(cluster.Namespace).GetLogs(exporter.Name, &corev1.PodLogOptions{Container: string(node.Exporter)})
		Expect(log.DoRaw(ctx)).To(ContainSubstring("Published"))
	})

	DescribeTable("shows its configuration only to those who may see it",
		func(ctx SpecContext, account string, status int) {
			config := rest.AnonymousClientConfig(lab.Config)
			if account != "" {
				token, err := lab.Clientset.CoreV1().ServiceAccounts(cluster.Namespace).CreateToken(ctx, account, &authenticationv1.TokenRequest{}, metav1.CreateOptions{})
				Expect(err).NotTo(HaveOccurred())
				config.BearerToken = token.Status.Token
			}
			caller, err := rest.HTTPClientFor(config)
			Expect(err).NotTo(HaveOccurred())
			var object corev1.Node
			Expect(api.Get(ctx, client.ObjectKey{Name: name}, &object)).To(Succeed())
			url := fmt.Sprintf("https://%s:%d/configz", object.Status.Addresses[0].Address, object.Status.DaemonEndpoints.KubeletEndpoint.Port)
			request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, http.NoBody)
			Expect(err).NotTo(HaveOccurred())
			response, err := caller.Do(request)
			Expect(err).NotTo(HaveOccurred())
			Expect(response).To(HaveHTTPStatus(status))
			Expect(response.Body.Close()).To(Succeed())
		},
		Entry("not to a stranger", "", http.StatusUnauthorized),
		Entry("not to any service account", "default", http.StatusForbidden),
		Entry("to the exporter", "rte", http.StatusOK),
	)
}
