package controlplane_test

import (
	"context"
	"errors"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	. "github.com/nearside-operator/nearside/internal/testcluster/helpers"
	"github.com/nearside-operator/nearside/lab/internal/assets"
	"github.com/nearside-operator/nearside/lab/internal/controlplane"
)

func TestControlPlane(t *testing.T) {
	NeedsKubernetes(t)
	RegisterFailHandler(Fail)
	RunSpecs(t, "Control plane")
}

var _ = Describe("a control plane", Ordered, func() {
	var cp *controlplane.ControlPlane

	BeforeAll(func(ctx SpecContext) {
		var err error
		cp, err = controlplane.Start(ctx, controlplane.Options{NoControllers: true, NoScheduler: true, Log: GinkgoWriter})
		Expect(err).NotTo(HaveOccurred())
		DeferCleanup(cp.Stop)
	})

	It("enforces RBAC", func(ctx SpecContext) {
		config := rest.CopyConfig(cp.Config)
		config.Impersonate.UserName = "nobody"
		_, err := kubernetes.NewForConfigOrDie(config).CoreV1().Pods("").List(ctx, metav1.ListOptions{})
		Expect(err).To(MatchError(apierrors.IsForbidden, "IsForbidden"))
	})

	It("fails binds while they are intercepted", func(ctx SpecContext) {
		pods := cp.Clientset.CoreV1().Pods("default")
		pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "app"}, Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "app", Image: "app"}}}}
		Expect(pods.Create(ctx, pod, metav1.CreateOptions{})).Error().NotTo(HaveOccurred())
		stop, err := cp.InterceptBindings(ctx, func(_ context.Context, b *corev1.Binding) error { return errors.New("not to " + b.Target.Name) })
		Expect(err).NotTo(HaveOccurred())

		binding := &corev1.Binding{ObjectMeta: pod.ObjectMeta, Target: corev1.ObjectReference{Name: "node-7"}}
		Expect(pods.Bind(ctx, binding, metav1.CreateOptions{})).To(MatchError(ContainSubstring("not to node-7")))
		stop()
		Expect(pods.Bind(ctx, binding, metav1.CreateOptions{})).To(Succeed())
	})

	It("reports a part that dies", func() {
		cp.Process(assets.Etcd).Kill()
		Eventually(cp.Failed(), "1m").Should(Receive(MatchError(ContainSubstring("etcd exited with status 137"))))
	})

	It("leaves nothing behind", func() {
		server := cp.Process(assets.APIServer)
		Expect(cp.Stop()).To(Succeed())
		Expect(server.Done()).To(BeClosed())
		Expect(cp.Dir).NotTo(BeAnExistingFile())
	})
})
