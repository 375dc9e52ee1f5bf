// Package kueue_test runs jobs through the real controllers of Kueue, JobSet and LeaderWorkerSet, with the
// admission check in the lab's manager. `make test-kueue` builds those controllers.
package kueue_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nearside-operator/nearside/internal/machine"
	api "github.com/nearside-operator/nearside/internal/module/kueue/v1beta2"
	. "github.com/nearside-operator/nearside/internal/testcluster/helpers"
	"github.com/nearside-operator/nearside/internal/testcluster/install"
	"github.com/nearside-operator/nearside/lab/internal/assets"
	"github.com/nearside-operator/nearside/lab/internal/cluster"
	"github.com/nearside-operator/nearside/lab/internal/process"
)

// programsEnv names the directory of the programs kueue, jobset and lws.
const programsEnv = "NEARSIDE_KUEUE"

const samples = "../../../config/modules/kueue/samples/"

var lab *cluster.Lab

func TestKueue(t *testing.T) {
	NeedsKubernetes(t)
	if os.Getenv(programsEnv) == "" {
		t.Skip("`make test-kueue` runs these specs")
	}
	RegisterFailHandler(Fail)
	SetDefaultEventuallyTimeout(3 * time.Minute)
	SetDefaultEventuallyPollingInterval(250 * time.Millisecond)
	RunSpecs(t, "Kueue")
}

// project is a controller, and where its source is.
type project struct {
	name, tools string
	// config is the directory of its manifests, and settings are what its Configuration needs beyond the common ones.
	config, settings string
}

var projects = []project{
	{"jobset", "job-controllers", "config/components", "apiVersion: config.jobset.x-k8s.io/v1alpha1\ninternalCertManagement: {enable: false}"},
	{"lws", "job-controllers", "config", "apiVersion: config.lws.x-k8s.io/v1alpha1\ninternalCertManagement: {enable: false}"},
	// Kueue keeps its certificate management, as it otherwise reads a fixed path under /etc.
	{"kueue", "kueue", "config/components", `apiVersion: config.kueue.x-k8s.io/v1beta2
featureGates: {VisibilityOnDemand: false}
integrations: {frameworks: [batch/job, pod, jobset.x-k8s.io/jobset, leaderworkerset.x-k8s.io/leaderworkerset]}`},
}

const commonSettings = `
kind: Configuration
leaderElection: {leaderElect: false}
health: {healthProbeBindAddress: "0"}
metrics: {bindAddress: "0"}
webhook: {host: %s, port: %d, certDir: %q}
`

func (p project) start(ctx context.Context) {
	config := filepath.Join(Must(assets.ModuleDir(ctx, "../hack/tools/"+p.tools, "sigs.k8s.io/"+p.name)), p.config)
	crds := Must(install.StoredCRDs(filepath.Join(config, "crd", "bases")))
	running := Must(lab.StartController(ctx, cluster.Controller{
		Name: p.name, Path: filepath.Join(os.Getenv(programsEnv), p.name), Webhooks: filepath.Join(config, "webhook", "manifests.yaml"),
		Args: func(s cluster.Serving) ([]string, error) {
			for _, crd := range crds {
				crd.Spec.Conversion = unusedConversion(s)
			}
			Expect(lab.InstallCRDs(crds...)).To(Succeed())
			file := filepath.Join(lab.Dir, p.name+".yaml")
			return []string{"--config=" + file}, os.WriteFile(file, fmt.Appendf([]byte(p.settings), commonSettings, s.Host, s.Port, s.CertDir), 0o600)
		},
	}))
	DeferCleanup(running.Kill)
}

// unusedConversion is never called, as the CRDs have one version. Kueue does not start until it has put its certificate there.
func unusedConversion(s cluster.Serving) *apiextensionsv1.CustomResourceConversion {
	return &apiextensionsv1.CustomResourceConversion{Strategy: apiextensionsv1.WebhookConverter, Webhook: &apiextensionsv1.WebhookConversion{
		ConversionReviewVersions: []string{"v1"},
		ClientConfig:             &apiextensionsv1.WebhookClientConfig{URL: new(fmt.Sprintf("https://%s:%d/convert", s.Host, s.Port))},
	}}
}

var _ = BeforeSuite(func(ctx SpecContext) {
	lab = Must(cluster.Start(ctx, cluster.Options{Fleet: Must(machine.LoadFleet("testdata/fleet.yaml")), Log: GinkgoWriter}))
	DeferCleanup(lab.Stop)
	defer printLogs()
	Expect(api.AddToScheme(lab.Client.Scheme())).To(Succeed())
	Expect(lab.Client.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "kueue-system"}})).To(Succeed())
	Expect(lab.Client.Create(ctx, &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: "kueue-system", Name: "kueue-webhook-server-cert"}})).To(Succeed())
	for _, p := range projects {
		p.start(ctx)
	}
	// A controller listens before all of its webhooks are there.
	Eventually(ctx, lab.ApplyFiles).WithArguments(samples+"queue.yaml", "testdata/queues.yaml").WithTimeout(time.Minute).Should(Succeed())
}, NodeTimeout(10*time.Minute))

func printLogs() {
	if CurrentSpecReport().Failed() {
		GinkgoWriter.Println(lab.Logs())
		for _, p := range projects {
			GinkgoWriter.Printf("--- %s\n%s\n", p.name, process.Tail(lab.LogFile(p.name), 10))
		}
	}
}
