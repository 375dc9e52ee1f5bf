package dra_test

import (
	"context"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/nearside-operator/nearside/api/nodetopology/v1"
	"github.com/nearside-operator/nearside/internal/module/tokens"
	"github.com/nearside-operator/nearside/lab/internal/cluster/clustertest"
)

var _ = It("the scheduler moves a pod with tokens for another, and both are aligned", func(ctx SpecContext) {
	const split, others = "strict-0", "restricted-0 lenient-0"
	clustertest.SetMakeRoom(ctx, lab, &v1.MakeRoom{Mode: v1.MakeRoomMove, After: &metav1.Duration{}, MinPodAge: &metav1.Duration{}})
	DeferCleanup(func(ctx context.Context) { clustertest.SetMakeRoom(ctx, lab, nil) })
	kubectl(ctx, "kubectl label namespace default nearside.dev/move=enabled")

	labels := map[string]string{"app": "web"}
	web := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "web"}, Spec: appsv1.DeploymentSpec{
		Selector: &metav1.LabelSelector{MatchLabels: labels},
		Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: labels}, Spec: newPod(shape{cpus: 8, gpus: 1}).Spec},
	}}
	replicas := func() []corev1.Pod { return listPods(ctx, namespace, client.MatchingLabels(labels)) }
	kubectl(ctx, "kubectl cordon "+others)
	Expect(lab.Client.Create(ctx, web)).To(Succeed())
	DeferCleanup(kubectl, "kubectl delete deployment web --cascade=foreground")
	Eventually(ctx, replicas).Should(ConsistOf(HaveField("Status.Phase", corev1.PodRunning)))
	kubectl(ctx, "kubectl uncordon "+others)
	// That leaves 8 and 7 CPUs free.
	run(ctx, create(ctx, on(split, newPod(shape{cpus: 10}))))

	waiting := create(ctx, on(split, newPod(shape{cpus: 15, gpus: 1})))
	Expect(misaligned(ctx, waiting)).To(BeEmpty())
	Eventually(ctx, replicas).Should(ConsistOf(HaveField("Spec.NodeName", Not(BeElementOf("", split)))))
	replacement := &replicas()[0]
	Expect(misaligned(ctx, replacement)).To(BeEmpty())
	Expect([]*corev1.Pod{waiting, replacement}).To(HaveEach(WithTransform(tokens.Carried, HaveKey(gpuToken))))
})
