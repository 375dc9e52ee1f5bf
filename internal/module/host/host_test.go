package host_test

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/nearside-operator/nearside/internal/module"
	"github.com/nearside-operator/nearside/internal/module/guard"
	"github.com/nearside-operator/nearside/internal/module/host"
	"github.com/nearside-operator/nearside/internal/testcluster"
	"github.com/nearside-operator/nearside/internal/wellknown"
)

// testModule stands in for a module. Its own kind is borrowed: a PodDisruptionBudget has conditions.
func testModule(name string, setup func(ctrl.Manager) error) host.Definition {
	return host.Definition{
		Module: module.Module{Name: name}, AddToScheme: policyv1.AddToScheme, Kinds: []client.Object{&policyv1.PodDisruptionBudget{}},
		Setup: func(_ context.Context, mgr ctrl.Manager, _ host.Env) error { return setup(mgr) },
	}
}

var _ = Describe("hosting a module", Ordered, func() {
	const namespace = testcluster.Namespace
	var (
		ctx      = context.Background()
		cluster  *testcluster.Cluster
		config   *rest.Config
		requests *testcluster.Requests
		pod      = metav1.ObjectMeta{Namespace: namespace, Name: "me"}
	)
	named := func(name string) metav1.ObjectMeta { return metav1.ObjectMeta{Name: name} }
	create := func(objects ...client.Object) {
		GinkgoHelper()
		for _, obj := range objects {
			Expect(cluster.Client.Create(ctx, obj)).To(Succeed())
		}
	}
	grant := func(account, role string) {
		create(&rbacv1.ClusterRoleBinding{
			ObjectMeta: named(role), RoleRef: rbacv1.RoleRef{Kind: "ClusterRole", Name: role},
			Subjects: []rbacv1.Subject{{Kind: "ServiceAccount", Namespace: namespace, Name: account}},
		})
	}
	conditionOfBudget := func() []metav1.Condition {
		var budget policyv1.PodDisruptionBudget
		Expect(cluster.Client.Get(ctx, client.ObjectKey{Namespace: "default", Name: "b"}, &budget)).To(Succeed())
		return budget.Status.Conditions
	}

	BeforeAll(func() {
		ctrl.SetLogger(GinkgoLogr)
		SetDefaultEventuallyTimeout(time.Minute)
		SetDefaultEventuallyPollingInterval(50 * time.Millisecond)
		cluster = testcluster.Start(GinkgoT(), clientgoscheme.Scheme)
		var err error
		config, err = cluster.As(ctx, wellknown.ManagerName, nil)
		Expect(err).NotTo(HaveOccurred())
		config.QPS = -1
		config, requests = testcluster.Record(config)
		create(&corev1.Pod{ObjectMeta: pod, Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "manager", Image: "own"}}}})
	})

	startHost := func(d host.Definition, enabled ...module.Module) {
		core, err := ctrl.NewManager(config, ctrl.Options{Metrics: metricsserver.Options{BindAddress: "0"}})
		Expect(err).NotTo(HaveOccurred())
		Expect(host.Add(core, []host.Definition{d}, enabled, host.Env{Namespace: pod.Namespace, Pod: pod.Name})).To(Succeed())
		running, stop := context.WithCancel(ctx)
		done := make(chan error, 1)
		go func() { done <- core.Start(running) }()
		DeferCleanup(func() {
			Expect(done).NotTo(Receive(), "the core must outlive a module's troubles")
			stop()
			Eventually(done).Should(Receive(BeNil()))
		})
	}
	says := func(reason, text string) OmegaMatcher {
		return ConsistOf(And(HaveField("Type", host.ConditionRunning), HaveField("Reason", reason), HaveField("Message", ContainSubstring(text))))
	}

	published := func() []corev1.PodCondition {
		var own corev1.Pod
		Expect(cluster.Client.Get(ctx, client.ObjectKey{Namespace: pod.Namespace, Name: pod.Name}, &own)).To(Succeed())
		return own.Status.Conditions
	}
	shows := func(state module.State, message OmegaMatcher) OmegaMatcher {
		return ContainElement(And(
			HaveField("Type", BeEquivalentTo(module.ConditionPrefix+"demo")), HaveField("Reason", string(state)), HaveField("Message", message)))
	}
	idle := reconcile.Func(func(context.Context, ctrl.Request) (ctrl.Result, error) { return ctrl.Result{}, nil })

	It("tells the objects of one that is off how to turn it on", func() {
		create(&policyv1.PodDisruptionBudget{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "b"}},
			&rbacv1.ClusterRole{ObjectMeta: named("own-kinds"), Rules: []rbacv1.PolicyRule{{
				APIGroups: []string{"policy"}, Resources: []string{"poddisruptionbudgets", "poddisruptionbudgets/status"}, Verbs: []string{"list", "watch", "patch"},
			}}})
		grant(wellknown.ManagerName, "own-kinds")
		startHost(testModule("demo", func(ctrl.Manager) error { panic("a module that is off must not be set up") }))
		Eventually(conditionOfBudget).Should(says(host.ReasonOff, "kubectl numa enable demo"))
	})

	It("reports missing rights and a crash, and runs it once both are over", func() {
		var attempts atomic.Int32
		demo := testModule("demo", func(ctrl.Manager) error {
			if attempts.Add(1) == 1 {
				panic("oops")
			}
			return nil
		})
		create(&rbacv1.ClusterRole{ObjectMeta: named(demo.ClusterRole()), Rules: []rbacv1.PolicyRule{
			{APIGroups: []string{""}, Resources: []string{"persistentvolumes"}, Verbs: []string{"list"}},
		}})
		startHost(demo, demo.Module)
		Eventually(conditionOfBudget).Should(says(host.ReasonLacksRights, "may not list persistentvolumes"))
		Eventually(published).Should(shows(module.LacksRights, ContainSubstring("may not list persistentvolumes")))
		grant(wellknown.ManagerName, demo.ClusterRole())
		Eventually(conditionOfBudget).Should(says(host.ReasonFailed, "panic: oops"))
		Eventually(conditionOfBudget).Should(BeEmpty())
		Eventually(published).Should(shows(module.Running, Equal("it was restarted after a panic: oops")))
	})

	It("counts it as running only once its watches have synced and its objects are installed", func() {
		synced, installed := make(chan struct{}), make(chan struct{})
		startHost(testModule("demo", func(mgr ctrl.Manager) error {
			slow := predicate.NewPredicateFuncs(func(client.Object) bool { <-synced; return true })
			return ctrl.NewControllerManagedBy(mgr).For(&policyv1.PodDisruptionBudget{}).WithEventFilter(slow).Complete(idle)
		}), module.Module{Name: "demo"})
		Eventually(published).Should(shows(module.Starting, BeEmpty()))
		Consistently(published, "2s").Should(shows(module.Starting, BeEmpty()))
		close(synced)
		Eventually(published).Should(shows(module.Running, BeEmpty()))

		startHost(testModule("demo", func(mgr ctrl.Manager) error {
			return mgr.Add(host.Upkeep(func(context.Context) error { <-installed; return nil }))
		}), module.Module{Name: "demo"})
		Eventually(published).Should(shows(module.Starting, BeEmpty()))
		Consistently(published, "2s").Should(shows(module.Starting, BeEmpty()))
		close(installed)
		Eventually(published).Should(shows(module.Running, BeEmpty()))
	})

	It("publishes warnings and a reconcile's panic, and writes nothing while they stay the same", func() {
		hosted := make(chan context.Context, 1)
		var reconciles atomic.Int32
		demo := testModule("demo", nil)
		demo.Setup = func(ctx context.Context, mgr ctrl.Manager, _ host.Env) error {
			hosted <- ctx
			return ctrl.NewControllerManagedBy(mgr).For(&policyv1.PodDisruptionBudget{}).
				Complete(reconcile.Func(func(context.Context, ctrl.Request) (ctrl.Result, error) {
					if reconciles.Add(1) == 1 {
						panic("oops")
					}
					return ctrl.Result{}, nil
				}))
		}
		startHost(demo, demo.Module)
		own := <-hosted
		host.Warn(own, "configuration", errors.New("it runs on its last valid configuration"))
		Eventually(published).Should(shows(module.Running, Equal("a reconcile was retried after a panic: oops; it runs on its last valid configuration")))

		before := requests.Writes()
		host.Warn(own, "configuration", errors.New("it runs on its last valid configuration"))
		Consistently(requests.Writes, "1s").Should(Equal(before))
		host.Warn(own, "configuration", nil)
		Eventually(published).Should(shows(module.Running, HaveSuffix("oops")))
	})

	It("stops it when its binding goes, and starts it afresh for a new one", func() {
		demo := testModule("demo", func(ctrl.Manager) error { return nil })
		startHost(demo, demo.Module)
		Eventually(published).Should(shows(module.Running, BeEmpty()))
		Expect(cluster.Client.Delete(ctx, &rbacv1.ClusterRoleBinding{ObjectMeta: named(demo.ClusterRoleBinding())})).To(Succeed())
		Eventually(conditionOfBudget).Should(ConsistOf(HaveField("Reason", host.ReasonLacksRights)))
		grant(wellknown.ManagerName, demo.ClusterRole())
		Eventually(conditionOfBudget).Should(BeEmpty())
	})

	It("says so when its cache may not be filled", func() {
		demo := testModule("demo", func(mgr ctrl.Manager) error {
			_, err := mgr.GetCache().GetInformer(ctx, &corev1.LimitRange{})
			return err
		})
		startHost(demo, demo.Module)
		Eventually(conditionOfBudget).Should(says(host.ReasonFailed, "limitranges is forbidden"))
		Eventually(published).Should(shows(module.Failed, ContainSubstring("limitranges is forbidden")))
	})

	It("removes the condition of one that an earlier process ran", func() {
		Expect(published()).To(HaveLen(2))
		startHost(testModule("demo", nil))
		Eventually(published).Should(ConsistOf(And(HaveField("Type", module.LeaderCondition), HaveField("Status", corev1.ConditionTrue))))
	})

	DescribeTable("survives a panic, and says so",
		func(setup func(context.Context, ctrl.Manager, func()) error) {
			where := CurrentSpecReport().LeafNodeText
			demo := testModule("demo", nil)
			demo.Setup = func(ctx context.Context, mgr ctrl.Manager, _ host.Env) error {
				return setup(ctx, mgr, func() { panic(where) })
			}
			demo.Configure = func(_ host.Env, options *ctrl.Options) {
				options.Cache.ByObject = map[client.Object]cache.ByObject{
					&corev1.Namespace{}: {Transform: func(any) (any, error) { panic(where) }},
				}
			}
			startHost(demo, demo.Module)
			Eventually(conditionOfBudget).Should(says(host.ReasonFailed, "panic: "+where))
		},
		Entry("in a runnable", func(_ context.Context, mgr ctrl.Manager, crash func()) error {
			return mgr.Add(manager.RunnableFunc(func(context.Context) error { crash(); return nil }))
		}),
		Entry("in a goroutine of a reconcile", func(_ context.Context, mgr ctrl.Manager, crash func()) error {
			return ctrl.NewControllerManagedBy(mgr).For(&policyv1.PodDisruptionBudget{}).
				Complete(reconcile.Func(func(ctx context.Context, _ ctrl.Request) (ctrl.Result, error) {
					if _, bounded := ctx.Deadline(); bounded {
						guard.Go(ctx, crash)
					}
					return ctrl.Result{}, nil
				}))
		}),
		Entry("in an event handler", func(_ context.Context, mgr ctrl.Manager, crash func()) error {
			return ctrl.NewControllerManagedBy(mgr).For(&policyv1.PodDisruptionBudget{}).
				WithEventFilter(predicate.NewPredicateFuncs(func(client.Object) bool { crash(); return true })).
				Complete(idle)
		}),
		Entry("in an index", func(ctx context.Context, mgr ctrl.Manager, crash func()) error {
			return mgr.GetFieldIndexer().IndexField(ctx, &policyv1.PodDisruptionBudget{}, "any", func(client.Object) []string { crash(); return nil })
		}),
		Entry("in a transform", func(ctx context.Context, mgr ctrl.Manager, _ func()) error {
			_, err := mgr.GetCache().GetInformer(ctx, &corev1.Namespace{})
			return err
		}),
	)
})
