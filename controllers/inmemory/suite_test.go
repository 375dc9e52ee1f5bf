package inmemory

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/types"
	"github.com/spf13/pflag"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/klog/v2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	infrav1 "github.com/nearside-operator/nearside/api/infrastructure/v1alpha1"
	"github.com/nearside-operator/nearside/internal/kubectl/toggle"
	"github.com/nearside-operator/nearside/internal/module"
	"github.com/nearside-operator/nearside/internal/module/host"
	"github.com/nearside-operator/nearside/internal/module/inmemory/inmemorytest"
	"github.com/nearside-operator/nearside/internal/testcluster"
	. "github.com/nearside-operator/nearside/internal/testcluster/helpers"
	"github.com/nearside-operator/nearside/internal/wellknown"
)

// quiet is how long a spec watches for something that must not happen.
const quiet = time.Second

var (
	admin client.Client
	// asManager is the manager's ServiceAccount, with the binding that we ship for clusterctl.
	asManager *rest.Config
	requests  *testcluster.Requests
	// flags are those of the next provider.
	flags host.ClusterAPI
	// stopProvider returns once the provider has shut down.
	stopProvider = func() {}
	// withoutClusterAPI has the conditions that an object got before Cluster API was installed.
	withoutClusterAPI []metav1.Condition
)

func TestInMemory(t *testing.T) {
	RegisterFailHandler(Fail)
	SetDefaultEventuallyTimeout(time.Minute)
	SetDefaultEventuallyPollingInterval(50 * time.Millisecond)
	SetDefaultConsistentlyDuration(quiet)
	ctrl.SetLogger(GinkgoLogr)
	klog.SetLogger(GinkgoLogr)
	RunSpecs(t, "Module inmemory")
}

var _ = BeforeSuite(func(ctx SpecContext) {
	scheme := runtime.NewScheme()
	Expect(errors.Join(clientgoscheme.AddToScheme(scheme), Module.AddToScheme(scheme))).To(Succeed())
	cluster := testcluster.Start(GinkgoT(), scheme)
	admin = cluster.Client
	Expect(cluster.Install(ctx, "config/clusterctl")).To(Succeed())
	Expect(admin.Get(ctx, client.ObjectKey{Name: thisModule.ClusterRoleBinding()}, &rbacv1.ClusterRoleBinding{})).To(Succeed())
	asManager, requests = testcluster.Record(Must(cluster.As(ctx, wellknown.ManagerName, nil)))
	Expect(switchModule(ctx, true)).To(Succeed())

	restartProvider()
	DeferCleanup(func() { stopProvider() })
	early := inmemorytest.NewCluster(metav1.NamespaceDefault, "early").Infra
	Expect(admin.Create(ctx, early)).To(Succeed())
	Eventually(current(ctx, early)).Should(haveCondition(host.ConditionRunning, false, host.ReasonFailed))
	withoutClusterAPI = early.Status.Conditions
	Must(envtest.InstallCRDs(cluster.Config, envtest.CRDInstallOptions{CRDs: inmemorytest.CRDs(), MaxTime: time.Minute}))
	Eventually(current(ctx, early)).Should(And(
		haveCondition(infrav1.ConditionReady, false, infrav1.ReasonWaitingForOwner), Not(haveCondition(host.ConditionRunning, false, host.ReasonFailed))))
})

// The manager is refused nothing, but in the namespaces that specs leave without their binding.
var _ = AfterEach(func() { Expect(append(requests.Forbidden(), unbound)).To(HaveEach(ContainSubstring(unbound))) })

const unbound = "unbound-"

// switchModule is `kubectl numa enable inmemory`, or disable.
func switchModule(ctx context.Context, on bool, args ...string) error {
	request, flags := toggle.Request{On: on, Modules: []module.Module{thisModule}}, pflag.NewFlagSet("", pflag.ContinueOnError)
	request.AddFlags(flags)
	if err := flags.Parse(args); err != nil {
		return err
	}
	_, err := toggle.Run(ctx, admin, request)
	return err
}

// newNamespace returns one that has not been enabled.
func newNamespace(ctx context.Context) string {
	GinkgoHelper()
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: unbound}}
	Expect(admin.Create(ctx, namespace)).To(Succeed())
	return namespace.Name
}

// restartProvider runs the module as the manager does, each time on a new address.
func restartProvider() {
	GinkgoHelper()
	stopProvider()
	Expect(os.Setenv("POD_IP", inmemorytest.Loopback().String())).To(Succeed())
	core := Must(ctrl.NewManager(asManager, ctrl.Options{Metrics: metricsserver.Options{BindAddress: "0"}}))
	started := make(chan struct{}, 1)
	definition := Module
	definition.Setup = func(ctx context.Context, mgr ctrl.Manager, env host.Env) error {
		err := Module.Setup(ctx, mgr, env)
		select {
		case started <- struct{}{}:
		default:
		}
		return err
	}
	Expect(host.Add(core, []host.Definition{definition}, []module.Module{thisModule}, host.Env{Namespace: testcluster.Namespace, ClusterAPI: flags})).To(Succeed())
	ctx, cancel := context.WithCancel(context.Background())
	ended := make(chan error, 1)
	go func() { ended <- core.Start(ctx) }()
	stopProvider = func() {
		cancel()
		stopProvider = func() {}
		Eventually(ended).Should(Receive(Succeed()))
	}
	Eventually(started).Should(Receive())
}

// current returns a function that reads an object again, in place.
func current[T any, P interface {
	*T
	client.Object
}](ctx context.Context, obj P) func() (P, error) {
	return func() (P, error) {
		fresh := P(new(T))
		err := admin.Get(ctx, client.ObjectKeyFromObject(obj), fresh)
		if err == nil {
			*obj = *fresh
		}
		return obj, err
	}
}

func gone(ctx context.Context, obj client.Object) func() error {
	return func() error {
		if err := admin.Get(ctx, client.ObjectKeyFromObject(obj), obj); err != nil {
			return client.IgnoreNotFound(err)
		}
		return errors.New("it is still there")
	}
}

func edit(ctx context.Context, c client.Client, obj client.Object, change func()) {
	GinkgoHelper()
	before := obj.DeepCopyObject().(client.Object)
	change()
	Expect(c.Patch(ctx, obj, client.MergeFrom(before))).To(Succeed())
}

func haveCondition(conditionType string, holds bool, reason string) types.GomegaMatcher {
	status := map[bool]metav1.ConditionStatus{true: metav1.ConditionTrue, false: metav1.ConditionFalse}[holds]
	return HaveField("Status.Conditions", ContainElement(And(HaveField("Type", conditionType), HaveField("Status", status), HaveField("Reason", reason))))
}

func haveMessage(text string) types.GomegaMatcher {
	return HaveField("Status.Conditions", ContainElement(HaveField("Message", ContainSubstring(text))))
}

func beReady() types.GomegaMatcher {
	return haveCondition(infrav1.ConditionReady, true, infrav1.ReasonReady)
}

// rehearsal is a cluster, made by the stand-in for Cluster API.
type rehearsal struct{ *inmemorytest.Cluster }

var rehearsals int

func newRehearsal() rehearsal {
	rehearsals++
	return rehearsal{inmemorytest.NewCluster(metav1.NamespaceDefault, fmt.Sprint("rehearsal-", rehearsals))}
}

// startRehearsal returns a cluster that has one control-plane machine.
func startRehearsal(ctx context.Context) (rehearsal, *inmemorytest.Machine) {
	GinkgoHelper()
	return newRehearsal().start(ctx)
}

func (r rehearsal) start(ctx context.Context) (rehearsal, *inmemorytest.Machine) {
	GinkgoHelper()
	Expect(r.Create(ctx, admin)).To(Succeed())
	Expect(r.Initialize(ctx, admin)).To(Succeed())
	return r, start(ctx, r.NewMachine("control-plane", true))
}

func start(ctx context.Context, m *inmemorytest.Machine) *inmemorytest.Machine {
	GinkgoHelper()
	Expect(m.Create(ctx, admin)).To(Succeed())
	Eventually(current(ctx, m.Infra)).Should(beReady())
	return m
}

// served waits until the running provider has published the cluster.
func (r rehearsal) served(ctx context.Context) {
	GinkgoHelper()
	Eventually(current(ctx, r.Infra)).Should(And(HaveField("Spec.ControlPlaneEndpoint.Host", os.Getenv("POD_IP")), beReady()))
}

func (r rehearsal) state() *corev1.Secret {
	return &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: r.Infra.Namespace, Name: infrav1.StateSecretPrefix + string(r.Infra.UID)}}
}

// endpoints returns those of the Cluster and of its kubeconfig.
func (r rehearsal) endpoints(ctx context.Context) func() []string {
	return func() []string {
		kubeconfig := Must(current(ctx, r.Secret("kubeconfig", nil))())
		server := Must(clientcmd.RESTConfigFromKubeConfig(kubeconfig.Data["value"])).Host
		return []string{Must(current(ctx, r.Owner)()).Spec.ControlPlaneEndpoint.String(), strings.TrimPrefix(server, "https://")}
	}
}

func (r rehearsal) client() client.Client { return Must(client.New(r.Config(), client.Options{})) }

func (r rehearsal) nodes(ctx context.Context) func() ([]corev1.Node, error) {
	c := r.client()
	return func() ([]corev1.Node, error) {
		var list corev1.NodeList
		err := c.List(ctx, &list)
		return list.Items, err
	}
}
