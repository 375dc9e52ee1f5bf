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
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	configv1 "github.com/openshift/api/config/v1"
	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	certutil "k8s.io/client-go/util/cert"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nearside-operator/nearside/controllers"
	"github.com/nearside-operator/nearside/internal/module"
	"github.com/nearside-operator/nearside/internal/operator/platform"
	"github.com/nearside-operator/nearside/internal/testcluster"
	. "github.com/nearside-operator/nearside/internal/testcluster/helpers"
	"github.com/nearside-operator/nearside/internal/text/limits"
	"github.com/nearside-operator/nearside/internal/text/yamlfile"
	"github.com/nearside-operator/nearside/internal/wellknown"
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

// ofVersion returns the variables of a pod that OLM has made, with or without a list of modules.
func ofVersion(csv string, modules ...string) []corev1.EnvVar {
	env := []corev1.EnvVar{{Name: olmVersionVar, Value: csv}}
	for _, list := range modules {
		env = append(env, corev1.EnvVar{Name: module.EnvVar, Value: list})
	}
	return env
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

	BeforeAll(func() {
		cluster = testcluster.Start(GinkgoT(), controllers.NewScheme())
		var err error
		config, err = cluster.As(ctx, wellknown.ManagerName, nil)
		Expect(err).NotTo(HaveOccurred())
		config.QPS = -1
		create(&corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "me"},
			Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "proxy", Image: "other"}, {Name: "manager", Image: "own:1"}}},
		})

		probes, metricsAddress, certDir, recheckInterval = freeAddress(), freeAddress(), GinkgoT().TempDir(), 500*time.Millisecond
		s, err := parse(map[string]string{"PODNAME": "me", "MODULES": "mistyped"},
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

	It("leads, and runs the plain Kubernetes sample from its own image, where no OpenShift API exists and a module's name is mistyped", func() {
		Expect(output(config, "--detect-platform-only")).To(HavePrefix("platform=Kubernetes version=v1."))
		documents, err := yamlfile.Read("../../config/samples/kubernetes.yaml", limits.Strict)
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

	DescribeTable("under OLM, leads at once unless an upgrade has lost the Subscription's modules",
		func(own, other []corev1.EnvVar, waits bool) {
			for name, env := range map[string][]corev1.EnvVar{"own": own, "other": other} {
				pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}, Spec: corev1.PodSpec{
					ServiceAccountName: wellknown.ManagerName, Containers: []corev1.Container{{Name: "manager", Image: "own:1", Env: env}},
				}}
				create(pod)
				DeferCleanup(cluster.Client.Delete, ctx, pod)
			}
			earliest, err := earliestLead(ctx, config, Must(parse(map[string]string{"PODNAME": "own", olmVersionVar: "set"})))
			Expect(!earliest.IsZero(), err).To(Equal(waits))
		},
		Entry("as this one has", ofVersion("v2"), ofVersion("v1", "disks"), true),
		Entry("but not one whose list was emptied", ofVersion("v2", ""), ofVersion("v1", "disks"), false),
		Entry("nor one that had none", ofVersion("v2"), ofVersion("v1", ""), false),
		Entry("nor an edit of the Subscription", ofVersion("v1"), ofVersion("v1", "disks"), false),
	)

	Context("with a lease of its own", func() { leaseSpecs(func() *testcluster.Cluster { return cluster }) })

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
