package host_test

import (
	"context"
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
		ctx     = context.Background()
		cluster *testcluster.Cluster
		config  *rest.Config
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
	})

	startHost := func(d host.Definition, enabled ...module.Module) {
		core, err := ctrl.NewManager(config, ctrl.Options{Metrics: metricsserver.Options{BindAddress: "0"}})
		Expect(err).NotTo(HaveOccurred())
		Expect(host.Add(core, []host.Definition{d}, enabled, host.Env{})).To(Succeed())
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
		grant(wellknown.ManagerName, demo.ClusterRole())
		Eventually(conditionOfBudget).Should(says(host.ReasonFailed, "panic: oops"))
		Eventually(conditionOfBudget).Should(BeEmpty())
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
				Complete(reconcile.Func(func(context.Context, ctrl.Request) (ctrl.Result, error) { return ctrl.Result{}, nil }))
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
