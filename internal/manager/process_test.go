package manager

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"sync/atomic"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	configv1 "github.com/openshift/api/config/v1"
	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	certutil "k8s.io/client-go/util/cert"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/nearside-operator/nearside/controllers"
	"github.com/nearside-operator/nearside/internal/kubectl/userfile"
	"github.com/nearside-operator/nearside/internal/module"
	"github.com/nearside-operator/nearside/internal/module/guard"
	"github.com/nearside-operator/nearside/internal/module/host"
	"github.com/nearside-operator/nearside/internal/operator/platform"
	"github.com/nearside-operator/nearside/internal/testcluster"
)

func freeAddress() string {
	GinkgoHelper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	Expect(err).NotTo(HaveOccurred())
	defer listener.Close()
	return listener.Addr().String()
}

// get returns the status of a request to one of the manager's own listeners.
func get(url, token string, config *tls.Config) (int, error) {
	request, err := http.NewRequest(http.MethodGet, url, nil)
	if err != nil {
		return 0, err
	}
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	response, err := (&http.Transport{TLSClientConfig: config, DisableKeepAlives: true}).RoundTrip(request)
	if err != nil {
		return 0, err
	}
	return response.StatusCode, response.Body.Close()
}

// testModule stands in for a module. Its own kind is borrowed: a PodDisruptionBudget has conditions.
func testModule(name string, setup func(ctrl.Manager) error) host.Definition {
	return host.Definition{
		Module: module.Module{Name: name}, AddToScheme: policyv1.AddToScheme, Kinds: []client.Object{&policyv1.PodDisruptionBudget{}},
		Setup: func(_ context.Context, mgr ctrl.Manager, _ host.Env) error { return setup(mgr) },
	}
}

var _ = Describe("the manager", Ordered, func() {
	const namespace = testcluster.Namespace
	var (
		ctx                             = context.Background()
		cluster                         *testcluster.Cluster
		config                          *rest.Config
		probes, metricsAddress, certDir string
		exited                          chan error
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
		var err error
		if cluster, err = testcluster.Start(ctx, controllers.NewScheme()); errors.Is(err, testcluster.ErrNoAssets) {
			Skip(err.Error())
		}
		Expect(err).NotTo(HaveOccurred())
		DeferCleanup(cluster.Stop)
		config, err = cluster.As(ctx, testcluster.ManagerAccount, nil)
		Expect(err).NotTo(HaveOccurred())
		config.QPS = -1
		create(&corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "me"},
			Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "proxy", Image: "other"}, {Name: "manager", Image: "own:1"}}},
		})

		probes, metricsAddress, certDir, recheckInterval = freeAddress(), freeAddress(), GinkgoT().TempDir(), 500*time.Millisecond
		s, err := parse(map[string]string{"PODNAME": "me"},
			"--health-probe-bind-address="+probes, "--metrics-bind-address="+metricsAddress, "--metrics-cert-dir="+certDir)
		Expect(err).NotTo(HaveOccurred())
		running, stop := context.WithCancel(ctx)
		exited = make(chan error, 1)
		go func() {
			defer close(exited)
			exited <- run(running, s, func() (*rest.Config, error) { return rest.CopyConfig(config), nil }, io.Discard)
		}()
		DeferCleanup(func() {
			stop()
			Eventually(exited).Should(BeClosed())
		})
	})

	It("leads, and runs the plain Kubernetes sample from its own image, where no OpenShift API exists", func() {
		Expect(output(config, "--detect-platform-only")).To(HavePrefix("platform=Kubernetes version=v1."))
		documents, err := userfile.Read("../../config/samples/kubernetes.yaml")
		Expect(err).NotTo(HaveOccurred())
		for _, document := range documents {
			obj := &unstructured.Unstructured{}
			Expect(obj.UnmarshalJSON(document.JSON)).To(Succeed())
			create(obj)
		}
		ds, deployment := &appsv1.DaemonSet{}, &appsv1.Deployment{}
		for name, obj := range map[string]client.Object{"numaresourcesoperator-workers": ds, "secondary-scheduler": deployment, leaseName: &coordinationv1.Lease{}} {
			Eventually(cluster.Client.Get).WithArguments(ctx, client.ObjectKey{Namespace: namespace, Name: name}, obj).Should(Succeed())
		}
		Expect(append(ds.Spec.Template.Spec.Containers, deployment.Spec.Template.Spec.Containers...)).To(HaveEach(HaveField("Image", "own:1")))
	})

	It("answers its probes", func() {
		for _, probe := range []string{"/healthz", "/readyz"} {
			Eventually(get).WithArguments("http://"+probes+probe, "", &tls.Config{}).Should(Equal(http.StatusOK))
		}
	})

	It("serves metrics only to those who may read them, and picks up a certificate that comes late", func() {
		url := "https://" + metricsAddress + "/metrics"
		cert, key, err := certutil.GenerateSelfSignedCertKey("127.0.0.1", nil, nil)
		Expect(err).NotTo(HaveOccurred())
		authority, err := certutil.NewPoolFromBytes(cert)
		Expect(err).NotTo(HaveOccurred())
		trusting := &tls.Config{RootCAs: authority}
		Expect(get(url, "", trusting)).Error().To(MatchError(ContainSubstring("x509")))
		Expect(errors.Join(os.WriteFile(filepath.Join(certDir, "tls.crt"), cert, 0o600), os.WriteFile(filepath.Join(certDir, "tls.key"), key, 0o600))).To(Succeed())

		Expect(get(url, "", trusting)).To(Equal(http.StatusUnauthorized))
		Expect(get(url, config.BearerToken, trusting)).To(Equal(http.StatusForbidden))
		create(&corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "scraper"}})
		grant("scraper", "numaresources-metrics-reader")
		scraper, err := cluster.As(ctx, "scraper", nil)
		Expect(err).NotTo(HaveOccurred())
		Eventually(get).WithArguments(url, scraper.BearerToken, trusting).Should(Equal(http.StatusOK))
	})

	Describe("hosting a module", func() {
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
			grant(testcluster.ManagerAccount, "own-kinds")
			startHost(testModule("demo", func(ctrl.Manager) error { panic("a module that is off must not be set up") }))
			Eventually(conditionOfBudget).Should(says(host.ReasonOff, "kubectl numa enable demo"))
		})

		It("reports missing rights and a crash, and runs it once both are over", func() {
			var attempts atomic.Int32
			module := testModule("demo", func(ctrl.Manager) error {
				if attempts.Add(1) == 1 {
					panic("oops")
				}
				return nil
			})
			create(&rbacv1.ClusterRole{ObjectMeta: named(module.ClusterRole()), Rules: []rbacv1.PolicyRule{
				{APIGroups: []string{""}, Resources: []string{"persistentvolumes"}, Verbs: []string{"list"}},
			}})
			startHost(module, module.Module)
			Eventually(conditionOfBudget).Should(says(host.ReasonLacksRights, "may not list persistentvolumes"))
			grant(testcluster.ManagerAccount, module.ClusterRole())
			Eventually(conditionOfBudget).Should(says(host.ReasonFailed, "panic: oops"))
			Eventually(conditionOfBudget).Should(BeEmpty())
		})

		DescribeTable("survives a panic, and says so",
			func(setup func(context.Context, ctrl.Manager, func()) error) {
				where := CurrentSpecReport().LeafNodeText
				module := testModule("demo", nil)
				module.Setup = func(ctx context.Context, mgr ctrl.Manager, _ host.Env) error {
					return setup(ctx, mgr, func() { panic(where) })
				}
				module.Configure = func(_ host.Env, options *ctrl.Options) {
					options.Cache.ByObject = map[client.Object]cache.ByObject{
						&corev1.Namespace{}: {Transform: func(any) (any, error) { panic(where) }},
					}
				}
				startHost(module, module.Module)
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

	It("exits cleanly, to be restarted, when the cluster turns out to be another platform", func() {
		Expect(exited).NotTo(Receive())
		Expect(cluster.InstallOpenShiftAPIs()).To(Succeed())
		operator := &configv1.ClusterOperator{ObjectMeta: named("openshift-apiserver")}
		create(operator, &configv1.ClusterVersion{ObjectMeta: named("version"), Spec: configv1.ClusterVersionSpec{ClusterID: "00000000-0000-4000-8000-000000000000"}})
		Eventually(exited).Should(Receive(BeNil()))

		Expect(cluster.Client.Status().Patch(ctx, operator, client.RawPatch(types.MergePatchType, []byte(`{"status": {"versions": [{"name": "operator", "version": "4.20.1"}]}}`)))).To(Succeed())
		Expect(output(config, "--detect-platform-only")).To(Equal("platform=OpenShift version=4.20.1\n"))
		infrastructure := &configv1.Infrastructure{ObjectMeta: named("cluster")}
		create(infrastructure)
		Expect(cluster.Client.Status().Patch(ctx, infrastructure, client.RawPatch(types.MergePatchType, []byte(`{"status": {"controlPlaneTopology": "External"}}`)))).To(Succeed())
		Expect(output(config, "--detect-platform-only")).To(HavePrefix("platform=HyperShift"))
		Expect(output(config, "--detect-platform-only", "--platform=openshift", "--platform-version=4.18")).To(Equal("platform=OpenShift version=4.18\n"))
	})

	It("follows the cluster's TLS profile, and notices a new one", func() {
		detector, err := platform.NewDetector(config)
		Expect(err).NotTo(HaveOccurred())
		known, err := detector.Detect(ctx)
		Expect(err).NotTo(HaveOccurred())
		Expect(known.TLS).To(And(HaveField("MinVersion", "VersionTLS12"), HaveField("CipherSuites", HavePrefix("TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256,"))))

		create(&configv1.APIServer{ObjectMeta: named("cluster"), Spec: configv1.APIServerSpec{TLSSecurityProfile: &configv1.TLSSecurityProfile{Type: configv1.TLSProfileModernType}}})
		patience, cancel := context.WithTimeout(ctx, time.Minute)
		defer cancel()
		Expect(detector.Watch(patience, known, time.Millisecond)).To(MatchError(platform.ErrChanged))

		s := &settings{enableMetrics: true}
		s.Cluster, err = detector.Detect(ctx)
		Expect(err).NotTo(HaveOccurred())
		options, err := metricsOptions(s)
		Expect(err).NotTo(HaveOccurred())
		server := &tls.Config{}
		for _, option := range options.TLSOpts {
			option(server)
		}
		Expect(server.MinVersion).To(BeEquivalentTo(tls.VersionTLS13))
	})
})
