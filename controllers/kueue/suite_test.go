package kueue

import (
	"context"
	"encoding/json"
	"errors"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/nearside-operator/nearside/internal/ledger"
	"github.com/nearside-operator/nearside/internal/module"
	"github.com/nearside-operator/nearside/internal/module/host"
	"github.com/nearside-operator/nearside/internal/testcluster"
	. "github.com/nearside-operator/nearside/internal/testcluster/helpers"
	"github.com/nearside-operator/nearside/internal/testcluster/install"
	"github.com/nearside-operator/nearside/internal/wellknown"
)

// These specs have Kueue's CRDs, and play Kueue's part themselves. Those with the real Kueue are in lab/suites/kueue.
func TestKueue(t *testing.T) {
	RegisterFailHandler(Fail)
	SetDefaultEventuallyTimeout(2 * time.Minute)
	SetDefaultEventuallyPollingInterval(50 * time.Millisecond)
	ctrl.SetLogger(GinkgoLogr)
	RunSpecs(t, "Module kueue")
}

var cluster *testcluster.Cluster

func startCluster() {
	scheme := runtime.NewScheme()
	Expect(errors.Join(clientgoscheme.AddToScheme(scheme), Module.AddToScheme(scheme))).To(Succeed())
	cluster = testcluster.Start(GinkgoT(), scheme)
	Must(envtest.InstallCRDs(cluster.Config, envtest.CRDInstallOptions{CRDs: []*apiextensionsv1.CustomResourceDefinition{reportCRD()}, MaxTime: time.Minute}))
}

func reportCRD() *apiextensionsv1.CustomResourceDefinition {
	return Must(install.StoredCRDs("../../manifests/yaml/topology.node.k8s.io_noderesourcetopologies.yaml"))[0]
}

// kueueCRDs reads the definitions of the release that `make test-kueue` runs.
func kueueCRDs(resources ...string) []*apiextensionsv1.CustomResourceDefinition {
	var source struct{ Dir string }
	download := exec.Command("go", "-C", "../../hack/tools/kueue", "mod", "download", "-json", "sigs.k8s.io/kueue")
	Expect(json.Unmarshal(Must(download.Output()), &source)).To(Succeed())
	var files []string
	for _, name := range resources {
		files = append(files, filepath.Join(source.Dir, "config", "components", "crd", "bases", "kueue.x-k8s.io_"+name+".yaml"))
	}
	return Must(install.StoredCRDs(files...))
}

// manager hosts the module as the real one does, under the shipped RBAC.
type manager struct {
	*testcluster.Requests
	stop func()
}

func startManager(enabled ...module.Module) manager {
	config, requests := testcluster.Record(Must(cluster.As(context.Background(), wellknown.ManagerName, nil)))
	core := Must(ctrl.NewManager(config, ctrl.Options{Metrics: metricsserver.Options{BindAddress: "0"}}))
	everyNode := func(context.Context) (ledger.Selection, error) { return ledger.EveryNode(), nil }
	Expect(host.Add(core, []host.Definition{Module}, enabled, host.Env{Namespace: testcluster.Namespace, Selection: everyNode})).To(Succeed())
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan struct{})
	go func() {
		defer GinkgoRecover()
		defer close(done)
		Expect(core.Start(ctx)).To(Succeed())
	}()
	return manager{Requests: requests, stop: func() { cancel(); <-done }}
}

func create(ctx context.Context, objects ...client.Object) {
	GinkgoHelper()
	for _, object := range objects {
		Expect(cluster.Client.Create(ctx, object)).To(Succeed())
	}
}

// eventsOf gives each event as "Reason: message".
func eventsOf(ctx context.Context, kind, name string) (lines []string) {
	var events corev1.EventList
	Expect(cluster.Client.List(ctx, &events, client.MatchingFields{"involvedObject.kind": kind, "involvedObject.name": name})).To(Succeed())
	for _, event := range events.Items {
		lines = append(lines, event.Reason+": "+event.Message)
	}
	return lines
}
