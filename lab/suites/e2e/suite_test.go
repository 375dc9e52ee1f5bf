// Package e2e_test installs released artifacts on a cluster with real OLM and a real kubelet.
// `make e2e` and `make e2e-cluster` build the artifacts and set the environment.
package e2e_test

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	nrtv1alpha2 "github.com/k8stopologyawareschedwg/noderesourcetopology-api/pkg/apis/topology/v1alpha2"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	olm "github.com/operator-framework/api/pkg/operators/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	psa "k8s.io/pod-security-admission/api"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/config"
	"sigs.k8s.io/controller-runtime/pkg/log"

	disksv1 "github.com/nearside-operator/nearside/api/discoblocks/v1"
	v1 "github.com/nearside-operator/nearside/api/nodetopology/v1"
	. "github.com/nearside-operator/nearside/internal/testcluster/helpers"
	"github.com/nearside-operator/nearside/lab/internal/release"
)

const (
	// workloads is the namespace of the suite's own pods.
	workloads = "nearside-e2e"
	// patience allows for an emulated node on a busy host.
	patience = 12 * time.Minute

	operatorCRD  = "numaresourcesoperators.nodetopology.openshift.io"
	schedulerCRD = "numaresourcesschedulers.nodetopology.openshift.io"
	nrtCRD       = "noderesourcetopologies.topology.node.k8s.io"
)

var (
	registry  = os.Getenv("E2E_REGISTRY")
	artifacts = os.Getenv("E2E_DIR")
	nodeName  = os.Getenv("E2E_NODE")

	cluster   client.Client
	clientset kubernetes.Interface
)

func TestEndToEnd(t *testing.T) {
	if registry == "" || artifacts == "" {
		t.Skip("run make e2e or make e2e-cluster")
	}
	RegisterFailHandler(Fail)
	SetDefaultEventuallyTimeout(patience)
	SetDefaultEventuallyPollingInterval(time.Second)
	EnforceDefaultTimeoutsWhenUsingContexts()
	log.SetLogger(GinkgoLogr)
	RunSpecs(t, "End to end")
}

var _ = BeforeSuite(func(ctx SpecContext) {
	connect()
	for _, name := range []string{operatorCRD, nrtCRD} {
		Expect(cluster.Get(ctx, client.ObjectKey{Name: name}, &apiextensionsv1.CustomResourceDefinition{})).To(
			MatchError(apierrors.IsNotFound, "IsNotFound"), "the suite deletes CRD %s, so it needs a cluster without it", name)
	}
	if nodeName == "" {
		nodes := &corev1.NodeList{}
		Expect(cluster.List(ctx, nodes)).To(Succeed())
		Expect(nodes.Items).To(HaveLen(1), "set E2E_NODE to the node to test")
		nodeName = nodes.Items[0].Name
	}

	for _, layout := range Must(filepath.Glob(filepath.Join(artifacts, "*/oci/*"))) {
		Expect(Must(release.Load(layout)).Push(ctx)).To(Succeed())
	}
	createNamespace(ctx, workloads)
	DeferCleanup(deleteNamespace, workloads)
	startProbe(ctx)
})

var _ = JustAfterEach(func(ctx SpecContext) {
	if !CurrentSpecReport().Failed() {
		return
	}
	commands := []string{
		"get pods -A", "get csv,installplans,catalogsources -A", "get events -A --field-selector type=Warning,reason!=MissingClusterDNS",
		"get " + operatorCRD + "," + schedulerCRD + "," + nrtCRD + " -o yaml",
	}
	for _, namespace := range []string{defaultNamespace, chosenNamespace} {
		for _, pods := range []client.MatchingLabels{managerLabels, exporterLabels, schedulerLabels} {
			commands = append(commands, "logs --all-containers --prefix --tail 25 -n "+namespace+" -l "+labels.Set(pods).String())
		}
	}
	for _, command := range commands {
		output, err := try(ctx, "kubectl", strings.Fields(command)...)
		GinkgoWriter.Println(output, err)
	}
})

func connect() {
	restConfig := Must(config.GetConfig())
	restConfig.WarningHandler = rest.NoWarnings{}
	scheme := runtime.NewScheme()
	builder := runtime.NewSchemeBuilder(clientgoscheme.AddToScheme, apiextensionsv1.AddToScheme,
		olm.AddToScheme, v1.AddToScheme, disksv1.AddToScheme, nrtv1alpha2.AddToScheme)
	Expect(builder.AddToScheme(scheme)).To(Succeed())
	cluster = Must(client.New(restConfig, client.Options{Scheme: scheme}))
	clientset = Must(kubernetes.NewForConfig(restConfig))
}

// try returns a program's standard output. The error has the rest.
func try(ctx context.Context, program string, args ...string) (string, error) {
	var complaints strings.Builder
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Stderr = &complaints
	output, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("%s %s: %w\n%s%s", program, strings.Join(args, " "), err, output, &complaints)
	}
	return string(output), err
}

func run(ctx context.Context, program string, args ...string) string {
	GinkgoHelper()
	return Must(try(ctx, program, args...))
}

func helperImage(name string) string { return registry + "/" + name + ":e2e" }

// current reads an object again, for Eventually.
func current[T client.Object](ctx context.Context, object T) func() (T, error) {
	return func() (T, error) {
		fresh := object.DeepCopyObject().(T)
		return fresh, cluster.Get(ctx, client.ObjectKeyFromObject(object), fresh)
	}
}

// remove deletes objects and waits until they are gone.
func remove(ctx context.Context, objects ...client.Object) {
	GinkgoHelper()
	for _, object := range objects {
		Expect(client.IgnoreNotFound(cluster.Delete(ctx, object))).To(Succeed())
	}
	for _, object := range objects {
		Eventually(ctx, func() error {
			_, err := current(ctx, object)()
			return err
		}).Should(MatchError(apierrors.IsNotFound, "IsNotFound"), "%T %s should go", object, object.GetName())
	}
}

func createNamespace(ctx context.Context, name string) {
	GinkgoHelper()
	privileged := map[string]string{psa.EnforceLevelLabel: string(psa.LevelPrivileged)}
	Expect(cluster.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: privileged}})).To(Succeed())
	Eventually(ctx, current(ctx, &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: name, Name: "default"}})).ShouldNot(BeNil())
}

func deleteNamespace(ctx context.Context, name string) {
	GinkgoHelper()
	remove(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}})
}
