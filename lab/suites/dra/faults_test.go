package dra_test

import (
	"context"
	"sync"
	"syscall"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nearside-operator/nearside/internal/module/tokens"
	"github.com/nearside-operator/nearside/internal/podinfo"
	. "github.com/nearside-operator/nearside/internal/testcluster/helpers"
	"github.com/nearside-operator/nearside/lab/internal/cluster"
	"github.com/nearside-operator/nearside/lab/internal/node"
)

const controlPlane = "control-plane-0"

func heldTokens(pods []*corev1.Pod) (ids []string) {
	for _, pod := range pods {
		ids = append(ids, lab.Node(large).Kubelet.Placement(pod.UID)["app"].Devices[string(gpuToken)]...)
	}
	return ids
}

func agents(ctx context.Context) []corev1.Pod {
	return listPods(ctx, cluster.Namespace, client.HasLabels{tokens.AgentLabel})
}

func agentOn(ctx context.Context, name string) *corev1.Pod {
	GinkgoHelper()
	var agent corev1.Pod
	Expect(agents(ctx)).To(ContainElement(HaveField("Spec.NodeName", name), &agent))
	return &agent
}

// suspend keeps a node from running the manager's program, which is also the agent's, until resume is called or the spec ends.
func suspend(name string) (resume func()) {
	resume = sync.OnceFunc(lab.Node(name).Suspend(node.Manager))
	DeferCleanup(resume)
	return resume
}

// toggle runs `kubectl numa enable` or `disable`. The new manager is restarted once it is alone, to spare its wait for the lease.
func toggle(ctx context.Context, verb string) {
	GinkgoHelper()
	managers := func() []corev1.Pod {
		return listPods(ctx, cluster.Namespace, client.MatchingLabels{"control-plane": "controller-manager"})
	}
	old := managers()[0].UID
	kubectl(ctx, "kubectl numa "+verb+" tokens")
	Eventually(ctx, managers).Should(ConsistOf(HaveField("UID", Not(Equal(old)))))
	for _, manager := range lab.Node(controlPlane).Processes(node.Manager) {
		manager.Stop(time.Minute)
	}
}

var _ = Describe("the agent", func() {
	It("has no token of a ServiceAccount, and no capability", func(ctx SpecContext) {
		pod := agentOn(ctx, large).Spec
		Expect(pod.Volumes).To(HaveEach(HaveField("Projected", BeNil())))
		Expect(pod.Containers).To(ConsistOf(HaveField("SecurityContext.Capabilities.Drop", ConsistOf(corev1.Capability("ALL")))))
	})

	It("keeps running pods and their tokens through restarts of the kubelet and of itself", func(ctx SpecContext) {
		run(ctx, create(ctx, unpinned()))
		pods := run(ctx, burst(ctx, 4, trainer)...)
		before := heldTokens(pods)
		Expect(before).To(HaveLen(4))

		lab.Node(large).StopKubelet()
		Expect(lab.Node(large).StartKubelet(ctx)).To(Succeed())
		Eventually(ctx, offeredTokens).WithArguments(large).Should(BeEquivalentTo(7))
		old := agentOn(ctx, large)
		remove(ctx, old)
		Eventually(ctx, agents).Should(And(HaveEach(HaveField("Annotations", HaveKey(tokens.OfferAnnotation))), HaveLen(len(lab.Workers())),
			Not(ContainElement(HaveField("UID", old.UID)))))
		Eventually(ctx, offeredTokens).WithArguments(large).Should(BeEquivalentTo(7))

		Expect(misaligned(ctx, append(pods, burst(ctx, 3, trainer)...)...)).To(BeEmpty())
		Expect(heldTokens(pods)).To(Equal(before))
	})

	It("steers new pods after a reboot", func(ctx SpecContext) {
		pod := run(ctx, create(ctx, trainer()))[0]
		n := lab.Node(large)
		Expect(n.Reboot(ctx, n.Kubelet.Config(), 0)).To(Succeed())
		remove(ctx, pod)
		awaitIdle(ctx)
		Expect(misaligned(ctx, burst(ctx, 8, trainer)...)).To(BeEmpty())
	})

	It("costs a node that it does not serve no pods", func(ctx SpecContext) {
		suspend(large)
		Eventually(ctx, func() bool { return podinfo.IsReady(agentOn(ctx, large)) }).Should(BeFalse())
		Eventually(ctx, offeredTokens).WithArguments(large).Should(BeZero())
		pod := run(ctx, create(ctx, trainer()))[0]
		Expect(pod.Annotations).To(HaveKeyWithValue(tokens.ReasonAnnotation, "no node that the pod can use offers tokens for its devices"))
	})
})

var _ = Describe("the module", func() {
	It("lets pods be created and run while the manager hangs", func(ctx SpecContext) {
		running := run(ctx, create(ctx, trainer()))
		for _, manager := range lab.Node(controlPlane).Processes(node.Manager) {
			Expect(syscall.Kill(manager.PID(), syscall.SIGSTOP)).To(Succeed())
			DeferCleanup(syscall.Kill, manager.PID(), syscall.SIGCONT)
		}
		Expect(tokens.Carried(run(ctx, create(ctx, trainer()))[0])).To(BeEmpty())
		run(ctx, running...)
	})

	It("leaves running pods when it is turned off, and tells those that wait", func(ctx SpecContext) {
		running := run(ctx, burst(ctx, 8, trainer)...)
		waiting := create(ctx, trainer())
		Expect(tokens.Carried(waiting)).NotTo(BeEmpty())

		toggle(ctx, "disable")
		Eventually(ctx, agents).Should(BeEmpty())
		Eventually(ctx, func() error {
			return lab.Client.Get(ctx, client.ObjectKey{Name: "nearside-tokens"}, &registrationv1.MutatingWebhookConfiguration{})
		}).Should(MatchError(apierrors.IsNotFound, "IsNotFound"))
		Eventually(ctx, reasonsOf).WithArguments(waiting).Should(ContainElement("TokensMissing"))
		lab.Node(large).StopKubelet()
		Expect(lab.Node(large).StartKubelet(ctx)).To(Succeed())
		remove(ctx, running[:2]...)
		Expect(tokens.Carried(run(ctx, create(ctx, trainer()))[0])).To(BeEmpty())
		Expect(Must(current(ctx, waiting))).To(Satisfy(waits))

		toggle(ctx, "enable")
		run(ctx, append(running[2:], waiting)...)
	})
})
