package controllers_test

import (
	"context"
	"sync"
	"testing"
	"time"

	nrtv1alpha2 "github.com/k8stopologyawareschedwg/noderesourcetopology-api/pkg/apis/topology/v1alpha2"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	mcov1 "github.com/openshift/api/machineconfiguration/v1"
	securityv1 "github.com/openshift/api/security/v1"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	ctrlconfig "sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	v1 "github.com/nearside-operator/nearside/api/nodetopology/v1"
	"github.com/nearside-operator/nearside/controllers"
	"github.com/nearside-operator/nearside/internal/operator/condition"
	"github.com/nearside-operator/nearside/internal/operator/deployer"
	"github.com/nearside-operator/nearside/internal/operator/platform"
	"github.com/nearside-operator/nearside/internal/testcluster"
	"github.com/nearside-operator/nearside/internal/wellknown"
	"github.com/nearside-operator/nearside/manifests"
)

const (
	namespace = testcluster.Namespace
	ownImage  = "registry.test/nearside:1"
)

var (
	ctx     = context.Background()
	cluster *testcluster.Cluster
	admin   client.Client
	// managerConfig has the shipped ServiceAccount's token, and so only the shipped rights.
	managerConfig *rest.Config
)

func TestControllers(t *testing.T) {
	RegisterFailHandler(Fail)
	SetDefaultEventuallyTimeout(time.Minute)
	SetDefaultEventuallyPollingInterval(50 * time.Millisecond)
	SetDefaultConsistentlyDuration(500 * time.Millisecond)
	SetDefaultConsistentlyPollingInterval(50 * time.Millisecond)
	RunSpecs(t, "Controllers")
}

var _ = BeforeSuite(func() {
	ctrl.SetLogger(GinkgoLogr)
	klog.SetLogger(GinkgoLogr)
	cluster = testcluster.Start(GinkgoT(), controllers.NewScheme())
	var err error
	admin = cluster.Client
	Expect(cluster.InstallOpenShiftAPIs()).To(Succeed())
	_, err = envtest.InstallCRDs(cluster.Config, envtest.CRDInstallOptions{
		CRDs: []*apiextensionsv1.CustomResourceDefinition{manifests.LoadAPI().Definition()}, MaxTime: time.Minute,
	})
	Expect(err).NotTo(HaveOccurred())
	create(&corev1.Namespace{ObjectMeta: named("openshift-config-managed")})
	managerConfig, err = cluster.As(ctx, wellknown.ManagerName, nil)
	Expect(err).NotTo(HaveOccurred())
})

// Registered first, so that it runs after a spec's managers have stopped.
var _ = BeforeEach(func() { DeferCleanup(wipe) })

// managedKinds are those that the operator creates.
func managedKinds() []client.Object {
	return []client.Object{
		&appsv1.DaemonSet{}, &appsv1.Deployment{}, &corev1.ConfigMap{}, &corev1.Service{}, &corev1.ServiceAccount{}, &corev1.ResourceQuota{},
		&networkingv1.NetworkPolicy{}, &rbacv1.Role{}, &rbacv1.RoleBinding{}, &rbacv1.ClusterRole{}, &rbacv1.ClusterRoleBinding{},
		&admissionv1.ValidatingAdmissionPolicy{}, &admissionv1.ValidatingAdmissionPolicyBinding{},
		&admissionv1.MutatingAdmissionPolicy{}, &admissionv1.MutatingAdmissionPolicyBinding{},
		&securityv1.SecurityContextConstraints{}, &mcov1.MachineConfig{},
	}
}

// wipe stands in for the garbage collector between specs.
func wipe() {
	for _, kind := range []client.Object{
		&v1.NUMAResourcesOperator{}, &v1.NUMAResourcesScheduler{}, &mcov1.MachineConfigPool{}, &mcov1.MachineConfig{}, &mcov1.KubeletConfig{},
		&nrtv1alpha2.NodeResourceTopology{}, &corev1.Node{}, &corev1.Pod{}, &corev1.ConfigMap{}, &appsv1.DaemonSet{}, &coordinationv1.Lease{},
	} {
		Expect(admin.DeleteAllOf(ctx, kind, client.InNamespace(namespace), client.GracePeriodSeconds(0))).To(Succeed())
	}
	for _, kind := range managedKinds() {
		Expect(admin.DeleteAllOf(ctx, kind, client.InNamespace(namespace), client.MatchingLabels(deployer.Managed))).To(Succeed())
	}
	Expect(admin.DeleteAllOf(ctx, &corev1.ConfigMap{}, client.InNamespace("openshift-config-managed"))).To(Succeed())
}

// manager is the operator, running in this process.
type manager struct {
	*testcluster.Requests
	stop func()
}

func optionsFor(on platform.Platform) controllers.Options {
	return controllers.Options{
		Namespace: namespace, Image: manifests.Image{Name: ownImage, PullPolicy: corev1.PullIfNotPresent},
		Cluster: platform.Cluster{Platform: on, Minor: platform.NewestTestedMinor, ValidatingPolicies: true, MutatingPolicies: true},
	}
}

func start(on platform.Platform, tweaks ...func(*controllers.Options)) *manager {
	GinkgoHelper()
	o := optionsFor(on)
	for _, tweak := range tweaks {
		tweak(&o)
	}
	return startWith(managerConfig, o)
}

func startWith(config *rest.Config, o controllers.Options) *manager {
	GinkgoHelper()
	// A real manager is a new process, whose metric does not count an earlier spec's resources.
	condition.UnexportAll(&v1.NUMAResourcesOperator{})
	condition.UnexportAll(&v1.NUMAResourcesScheduler{})
	config, requests := testcluster.Record(config)
	mgr, err := ctrl.NewManager(config, ctrl.Options{
		Scheme: admin.Scheme(), Cache: controllers.CacheOptions(o.Namespace, o.Cluster), Metrics: metricsserver.Options{BindAddress: "0"},
		Controller: ctrlconfig.Controller{SkipNameValidation: new(true)},
	})
	Expect(err).NotTo(HaveOccurred())
	Expect(controllers.Setup(mgr, o)).To(Succeed())
	running, cancel := context.WithCancel(ctx)
	done := make(chan error, 1)
	go func() { done <- mgr.Start(running) }()
	stop := sync.OnceFunc(func() {
		cancel()
		Expect(<-done).To(Succeed())
		Expect(requests.Forbidden()).To(BeEmpty(), "the shipped RBAC lacks a right")
	})
	DeferCleanup(stop)
	return &manager{requests, stop}
}

// rest waits until the manager has stopped writing, and returns its writes so far.
func (m *manager) rest() []string {
	GinkgoHelper()
	var writes []string
	Eventually(func() []string {
		writes = m.Writes()
		time.Sleep(500 * time.Millisecond)
		return m.Writes()[len(writes):]
	}).Should(BeEmpty())
	return writes
}
