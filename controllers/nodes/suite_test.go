package nodes

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/go-logr/logr"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/types"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/config"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/nearside-operator/nearside/internal/module/host"
	"github.com/nearside-operator/nearside/internal/module/nodes/cloud"
	"github.com/nearside-operator/nearside/internal/module/nodes/cloud/cloudtest"
	"github.com/nearside-operator/nearside/internal/module/nodes/kops"
	"github.com/nearside-operator/nearside/internal/testcluster"
)

const (
	clusterName = "prod.k8s.local"
	nodeRole    = cloud.RolePrefix + "node"
	// quiet is how long a spec watches for something that must not happen. It outlasts a batch's window.
	quiet = 600 * time.Millisecond
)

var (
	cluster *testcluster.Cluster
	admin   client.Client
	// asModule has the module's ClusterRole and no other.
	asModule *rest.Config
	env      = host.Env{Namespace: testcluster.Namespace}
)

func TestNodes(t *testing.T) {
	RegisterFailHandler(Fail)
	SetDefaultEventuallyTimeout(time.Minute)
	SetDefaultEventuallyPollingInterval(50 * time.Millisecond)
	ctrl.SetLogger(GinkgoLogr)
	startCluster(t)
	RunSpecs(t, "Module nodes")
}

func startCluster(t testing.TB) {
	cloudtest.Confine(t)
	g, ctx := NewWithT(t), t.Context()
	g.Expect(Module.AddToScheme(scheme.Scheme)).To(Succeed())
	cluster = testcluster.Start(t, scheme.Scheme)
	var err error
	admin = cluster.Client
	g.Expect(cluster.Install(ctx, "config/modules/nodes")).To(Succeed())
	account := metav1.ObjectMeta{Namespace: env.Namespace, Name: "module-only"}
	g.Expect(admin.Create(ctx, &corev1.ServiceAccount{ObjectMeta: account})).To(Succeed())
	g.Expect(admin.Create(ctx, &rbacv1.ClusterRoleBinding{
		ObjectMeta: metav1.ObjectMeta{Name: account.Name}, RoleRef: rbacv1.RoleRef{Kind: "ClusterRole", Name: Module.ClusterRole()},
		Subjects: []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: account.Namespace, Name: account.Name}},
	})).To(Succeed())
	asModule, err = cluster.As(ctx, account.Name, nil)
	g.Expect(err).NotTo(HaveOccurred())
	module, err := client.New(asModule, client.Options{})
	g.Expect(err).NotTo(HaveOccurred())
	g.Eventually(func() error { return module.List(ctx, &corev1.NodeList{}) }, time.Minute).Should(Succeed())
}

var _ = BeforeEach(func() {
	DeferCleanup(func(ctx SpecContext) {
		Expect(admin.DeleteAllOf(ctx, &corev1.Node{})).To(Succeed())
		Expect(client.IgnoreNotFound(admin.Delete(ctx, configMap(nil)))).To(Succeed())
	})
})

func managerOptions(ctx context.Context, logger logr.Logger) ctrl.Options {
	return ctrl.Options{
		Logger: logger, Metrics: metricsserver.Options{BindAddress: "0"}, Controller: config.Controller{SkipNameValidation: new(true)},
		BaseContext: func() context.Context { return context.WithoutCancel(ctx) },
	}
}

func newManager(ctx context.Context, as *rest.Config, logger logr.Logger) (ctrl.Manager, error) {
	options := managerOptions(ctx, logger)
	Module.Configure(env, &options)
	return ctrl.NewManager(as, options)
}

// files are those of a configuration.
type files = map[string]string

func configMap(data files) *corev1.ConfigMap {
	return &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: env.Namespace, Name: ConfigMapName}, Data: data}
}

// configFor returns a configuration for a stand-in. Keys are those of kops-controller.
func configFor(cloudName, endpoint, keys, settings string) files {
	return files{
		kops.ConfigFile:   fmt.Sprintf("cloud: %s\nclusterName: %s\n%s", cloudName, clusterName, keys),
		kops.SettingsFile: fmt.Sprintf("{region: %s, project: %s, endpoint: %q, callsPerSecond: 100, %s}", cloudtest.Region, cloudtest.Project, endpoint, settings),
	}
}

// neverRefresh is a period that no spec will see end.
const neverRefresh = "refreshPeriod: 876000h"

// running is the module on a manager of its own.
type running struct {
	*testcluster.Requests
	// ended gets the manager's error.
	ended chan error
	stop  func()
	// warnings are what doctor would show.
	warnings func() []string
}

// start runs the module with a configuration until the spec ends.
func start(ctx context.Context, data files) running {
	GinkgoHelper()
	Expect(client.IgnoreNotFound(admin.Delete(ctx, configMap(nil)))).To(Succeed())
	Expect(admin.Create(ctx, configMap(data))).To(Succeed())
	return resume()
}

// resume runs the module with the ConfigMap that is there, as a new leader would.
func resume() running {
	GinkgoHelper()
	lifetime, cancel := context.WithCancel(host.WithHealth(context.Background()))
	recorded, requests := testcluster.Record(asModule)
	mgr, err := newManager(lifetime, recorded, GinkgoLogr)
	Expect(err).NotTo(HaveOccurred())
	done := make(chan struct{})
	DeferCleanup(cancel)
	Expect(Module.Setup(lifetime, mgr, env)).To(Succeed())
	r := running{Requests: requests, ended: make(chan error, 1), stop: func() { cancel(); <-done }}
	r.warnings = func() []string { return host.Warnings(lifetime) }
	go func() {
		defer close(done)
		r.ended <- mgr.Start(lifetime)
	}()
	DeferCleanup(func() {
		r.stop()
		Expect(requests.Forbidden()).To(BeEmpty())
	})
	return r
}

func newEC2() *cloudtest.EC2 {
	ec2 := cloudtest.NewEC2()
	DeferCleanup(ec2.Close)
	return ec2
}

// newGCE has the template of the group "workers".
func newGCE() *cloudtest.GCE {
	gce := cloudtest.NewGCE()
	DeferCleanup(gce.Close)
	gce.PutTemplate("global/instanceTemplates/workers", cloudtest.GCETemplate{Cluster: clusterName, Group: "workers", Tags: []string{"prod-k8s-local-k8s-io-role-node"}})
	return gce
}

func worker(id string) cloudtest.EC2Instance {
	return cloudtest.NewEC2Instance(id, clusterName).Labelled(nodeRole, "")
}

func newNode(name, providerID string) *corev1.Node {
	return &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: corev1.NodeSpec{ProviderID: providerID}}
}

func create[T client.Object](ctx context.Context, obj T) T {
	GinkgoHelper()
	Expect(admin.Create(ctx, obj)).To(Succeed())
	return obj
}

// launch adds an instance and its Node.
func launch(ctx context.Context, ec2 *cloudtest.EC2, instance cloudtest.EC2Instance) *corev1.Node {
	GinkgoHelper()
	ec2.Put(instance)
	return create(ctx, newNode(instance.ID, instance.ProviderID()))
}

// edit changes an object as an administrator would.
func edit[T client.Object](ctx context.Context, obj T, change func(T)) {
	GinkgoHelper()
	Expect(admin.Get(ctx, client.ObjectKeyFromObject(obj), obj)).To(Succeed())
	before := obj.DeepCopyObject().(T)
	change(obj)
	Expect(admin.Patch(ctx, obj, client.MergeFrom(before))).To(Succeed())
}

func current(ctx context.Context, node *corev1.Node) *corev1.Node {
	GinkgoHelper()
	now := &corev1.Node{}
	Expect(admin.Get(ctx, client.ObjectKeyFromObject(node), now)).To(Succeed())
	return now
}

func labelsOf(ctx context.Context, node *corev1.Node) func() map[string]string {
	return func() map[string]string { return current(ctx, node).Labels }
}

// eventsOf gives an object's events, each as "Type Reason: message".
func eventsOf(ctx context.Context, obj client.Object) func() ([]string, error) {
	return func() (lines []string, err error) {
		var events corev1.EventList
		err = admin.List(ctx, &events, client.MatchingFields{"involvedObject.name": obj.GetName(), "involvedObject.uid": string(obj.GetUID())})
		for _, event := range events.Items {
			lines = append(lines, event.Type+" "+event.Reason+": "+event.Message)
		}
		return lines, err
	}
}

func haveEvent(eventType, reason, text string) types.GomegaMatcher {
	return ContainElement(And(HavePrefix(eventType+" "+reason+": "), ContainSubstring(text)))
}

func haveWarning(reason, text string) types.GomegaMatcher {
	return haveEvent(corev1.EventTypeWarning, reason, text)
}
