package toggle_test

import (
	"context"
	"errors"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/spf13/pflag"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nearside-operator/nearside/internal/kubectl/toggle"
	"github.com/nearside-operator/nearside/internal/module"
	"github.com/nearside-operator/nearside/internal/testcluster"
	. "github.com/nearside-operator/nearside/internal/testcluster/helpers"
)

// rollOut stands in for the Deployment's controller, the kubelet and the manager, whose pod leads and reports so of module disks.
func rollOut(ctx context.Context, state module.State, message string) *corev1.Pod {
	GinkgoHelper()
	deployment := manager(ctx)
	pod := &corev1.Pod{ObjectMeta: deployment.Spec.Template.ObjectMeta, Spec: deployment.Spec.Template.Spec}
	pod.Namespace, pod.Name = testcluster.Namespace, "leader"
	Expect(admin.Create(ctx, pod)).To(Succeed())
	DeferCleanup(func(ctx SpecContext) error { return client.IgnoreNotFound(admin.Delete(ctx, pod)) })
	running := corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: metav1.Now()}}
	pod.Status.ContainerStatuses = []corev1.ContainerStatus{{Name: "manager", State: running}}
	pod.Status.Conditions = []corev1.PodCondition{
		{Type: corev1.PodReady, Status: corev1.ConditionTrue},
		{Type: module.LeaderCondition, Status: corev1.ConditionTrue, LastTransitionTime: metav1.Now()},
		{Type: module.ConditionPrefix + "disks", Status: corev1.ConditionUnknown, Reason: string(state), Message: message},
	}
	Expect(admin.Status().Update(ctx, pod)).To(Succeed())
	deployment.Status = appsv1.DeploymentStatus{ObservedGeneration: deployment.Generation, Replicas: 1, UpdatedReplicas: 1}
	Expect(admin.Status().Update(ctx, deployment)).To(Succeed())
	return pod
}

var errTimeout = errors.New("time is up")

// timingOut returns a request whose time is up as soon as it has to wait.
func timingOut(ctx context.Context, on bool) (context.Context, toggle.Request) {
	ctx, cancel := context.WithCancelCause(ctx)
	request := command(on, "disks")
	request.Progress = func(string) { cancel(errTimeout) }
	return ctx, request
}

var _ = Describe("waiting for a module", func() {
	var health []module.Health
	await := func(ctx context.Context) (err error) {
		ctx, request := timingOut(ctx, true)
		health, err = new(toggle.Change).Await(ctx, admin, Must(corev1client.NewForConfig(config)), request)
		return err
	}
	timesOut := func(reason string) OmegaMatcher {
		return And(MatchError(errTimeout), MatchError(ContainSubstring(reason)))
	}

	BeforeEach(func(ctx SpecContext) {
		DeferCleanup(toggle.BeImpatient())
		turn(ctx, true)
	})

	It("ends when the leader runs it, with its warning", func(ctx SpecContext) {
		rollOut(ctx, module.Running, "look here")
		Expect(await(ctx)).To(Succeed())
		Expect(health).To(ConsistOf(module.Health{Name: "disks", State: module.Running, Message: "look here"}))
	})

	It("fails with the module's own reason", func(ctx SpecContext) {
		rollOut(ctx, module.Failed, "it has no configuration")
		Expect(await(ctx)).To(MatchError("it has no configuration"))
	})

	It("goes on while it starts", func(ctx SpecContext) {
		rollOut(ctx, module.Starting, "")
		Expect(await(ctx)).To(timesOut("module disks is starting"))
	})

	It("does not trust a leader that is about to be replaced", func(ctx SpecContext) {
		rollOut(ctx, module.Running, "")
		turn(ctx, false)
		Expect(await(ctx)).To(MatchError(ContainSubstring("has undone the change")))
		turn(ctx, true)
		Expect(await(ctx)).To(timesOut("rollout has not ended"))
	})

	It("goes on until OLM has changed the Deployment", func(ctx SpecContext) {
		rollOut(ctx, module.Running, "")
		ownByOLM(ctx)
		subscribe(ctx, "ours", "nearside.v1.0.0")
		Must(toggle.Run(ctx, admin, command(true, "spp")))
		Expect(await(ctx)).To(timesOut("OLM has not passed MODULES"))
	})

	It("fails if the API server cannot reach its webhook", func(ctx SpecContext) {
		rollOut(ctx, module.Running, "")
		service := &corev1.Service{
			ObjectMeta: metav1.ObjectMeta{Namespace: testcluster.Namespace, Name: disks.WebhookService()},
			Spec:       corev1.ServiceSpec{Ports: []corev1.ServicePort{{Name: "https", Port: 443}}},
		}
		Expect(admin.Create(ctx, service)).To(Succeed())
		DeferCleanup(func(ctx SpecContext) error { return admin.Delete(ctx, service) })
		Expect(await(ctx)).To(MatchError(ContainSubstring("does not reach the webhook of module disks")))
	})
})

var _ = Describe("a module's extension", func() {
	var name string
	// This one keeps a ConfigMap for as long as the module is on.
	extension := toggle.Extension{
		AfterStop: true,
		Flags:     func(flags *pflag.FlagSet, _ bool) { flags.StringVar(&name, "note", "note", "") },
		Plan: func(ctx context.Context, c client.Reader, t toggle.Target) ([]toggle.Step, error) {
			note := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: t.Account.Namespace, Name: name}}
			switch err := c.Get(ctx, client.ObjectKeyFromObject(note), note); {
			case err != nil && t.On:
				return []toggle.Step{{After: note}}, client.IgnoreNotFound(err)
			case err == nil && !t.On:
				return []toggle.Step{{Before: note}}, nil
			default:
				return nil, client.IgnoreNotFound(err)
			}
		},
	}
	withFlags := func(request toggle.Request, args ...string) toggle.Request {
		flags := pflag.NewFlagSet("", pflag.ContinueOnError)
		request.AddFlags(flags)
		Expect(flags.Parse(args)).To(Succeed())
		return request
	}

	BeforeEach(func() { DeferCleanup(toggle.Extend("disks", extension)) })

	It("takes its steps while the module has its rights, and does not run", func(ctx SpecContext) {
		Expect(describe(Must(toggle.Run(ctx, admin, withFlags(command(true, "disks"), "--note=chosen"))))).
			To(Equal("create ClusterRoleBinding, create ConfigMap, update Deployment"))
		pod := rollOut(ctx, module.Running, "")

		Expect(describe(Must(plan(ctx, false)))).To(Equal("update Deployment, delete ConfigMap, delete ClusterRoleBinding"))
		impatient, request := timingOut(ctx, false)
		Expect(toggle.Run(impatient, admin, request)).Error().To(MatchError(ContainSubstring("pod nearside/leader has not stopped")))
		Expect(binding(ctx).Subjects).To(ConsistOf(account))

		request.Progress = func(string) { Expect(admin.Delete(ctx, pod)).To(Succeed()) }
		Expect(describe(Must(toggle.Run(ctx, admin, request)))).To(Equal("delete ConfigMap, delete ClusterRoleBinding"))
	})

	It("has its flags refused for another module", func(ctx SpecContext) {
		Expect(toggle.Run(ctx, admin, withFlags(command(true, "spp"), "--note=x"))).Error().To(MatchError(ContainSubstring("--note is for module disks")))
	})
})
