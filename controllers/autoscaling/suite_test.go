package autoscaling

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
	"k8s.io/apimachinery/pkg/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
	"sigs.k8s.io/controller-runtime/pkg/metrics"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/nearside-operator/nearside/internal/ledger"
	"github.com/nearside-operator/nearside/internal/module"
	"github.com/nearside-operator/nearside/internal/module/autoscaling/autoscalingtest"
	"github.com/nearside-operator/nearside/internal/module/host"
	"github.com/nearside-operator/nearside/internal/testcluster"
	. "github.com/nearside-operator/nearside/internal/testcluster/helpers"
	"github.com/nearside-operator/nearside/internal/testcluster/install"
	"github.com/nearside-operator/nearside/internal/wellknown"
)

// These specs play the parts of the scheduler and the autoscaler themselves. Those with the real ones are in lab/suites/autoscaling.
func TestAutoscaling(t *testing.T) {
	RegisterFailHandler(Fail)
	SetDefaultEventuallyTimeout(time.Minute)
	SetDefaultEventuallyPollingInterval(50 * time.Millisecond)
	ctrl.SetLogger(GinkgoLogr)
	RunSpecs(t, "Module autoscaling")
}

var cluster *testcluster.Cluster

func startCluster() {
	scheme := runtime.NewScheme()
	Expect(errors.Join(clientgoscheme.AddToScheme(scheme), Module.AddToScheme(scheme))).To(Succeed())
	cluster = testcluster.Start(GinkgoT(), scheme)
	installCRD("../../manifests/yaml/topology.node.k8s.io_noderesourcetopologies.yaml")
}

func installCRD(file string) {
	Must(envtest.InstallCRDs(cluster.Config, envtest.CRDInstallOptions{CRDs: Must(install.StoredCRDs(file)), MaxTime: time.Minute}))
}

// installNodeClaims takes the definition from the release that `make test-autoscaling` runs.
func installNodeClaims() {
	var source struct{ Dir string }
	download := exec.Command("go", "-C", "../../hack/tools/karpenter", "mod", "download", "-json", "sigs.k8s.io/karpenter")
	Expect(json.Unmarshal(Must(download.Output()), &source)).To(Succeed())
	installCRD(filepath.Join(source.Dir, "pkg", "apis", "crds", "karpenter.sh_nodeclaims.yaml"))
}

// running hosts the module as the manager does, under the shipped RBAC.
type running struct {
	*testcluster.Requests
	stop func()
}

func startManager(enabled ...module.Module) running {
	config, requests := testcluster.Record(Must(cluster.As(context.Background(), wellknown.ManagerName, nil)))
	core := Must(ctrl.NewManager(config, ctrl.Options{Metrics: metricsserver.Options{BindAddress: "0"}}))
	Expect(host.Add(core, []host.Definition{Module}, enabled, host.Env{
		Namespace: testcluster.Namespace, Image: wellknown.Image{Name: "nearside"},
		Selection:     func(context.Context) (ledger.Selection, error) { return ledger.EveryNode(), nil },
		SchedulerName: func(context.Context) (string, error) { return autoscalingtest.Scheduler, nil },
		MakeRoomAfter: func(context.Context) (time.Duration, error) { return 0, nil },
	})).To(Succeed())
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan error)
	go func() { done <- core.Start(ctx) }()
	return running{requests, func() {
		cancel()
		Expect(<-done).To(Succeed())
	}}
}

func create(ctx context.Context, objects ...client.Object) {
	GinkgoHelper()
	for _, object := range objects {
		Expect(cluster.Client.Create(ctx, object)).To(Succeed())
	}
}

// eventsOf gives each event as "Reason: message".
func eventsOf(ctx context.Context, name string) (lines []string) {
	var events corev1.EventList
	Expect(cluster.Client.List(ctx, &events, client.MatchingFields{"involvedObject.name": name})).To(Succeed())
	for _, event := range events.Items {
		lines = append(lines, event.Reason+": "+event.Message)
	}
	return lines
}

// metric gives the values of one of the module's metrics, by that of its label.
func metric(name string) map[string]float64 {
	values := map[string]float64{}
	for _, family := range Must(metrics.Registry.Gather()) {
		if family.GetName() != "nearside_autoscaling_"+name {
			continue
		}
		for _, sample := range family.GetMetric() {
			label := ""
			for _, pair := range sample.GetLabel() {
				label += pair.GetValue()
			}
			values[label] = sample.GetCounter().GetValue() + sample.GetGauge().GetValue()
		}
	}
	return values
}
