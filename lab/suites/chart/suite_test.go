// Package chart_test runs the real Helm against labs, whose nodes run the chart's hooks under the chart's RBAC.
// It also follows the manual's steps for uninstalling. `make test-chart` gives it Helm.
package chart_test

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/kubelet/config/v1beta1"
	"sigs.k8s.io/yaml"

	"github.com/nearside-operator/nearside/internal/machine"
	"github.com/nearside-operator/nearside/internal/operator/platform"
	. "github.com/nearside-operator/nearside/internal/testcluster/helpers"
	"github.com/nearside-operator/nearside/internal/testcluster/install"
	"github.com/nearside-operator/nearside/lab/internal/assets"
	"github.com/nearside-operator/nearside/lab/internal/cluster"
	"github.com/nearside-operator/nearside/lab/internal/fleet"
)

// helmEnv names the Helm program.
const helmEnv = "NEARSIDE_HELM"

var (
	ctx      = context.Background()
	checkout string
	// work is the commands' directory and home. Its dist/install.yaml is as `make dist` writes it.
	work string
	lab  *cluster.Lab
)

func TestChart(t *testing.T) {
	if os.Getenv(helmEnv) == "" {
		t.Skip("run make test-chart")
	}
	RegisterFailHandler(Fail)
	SetDefaultEventuallyTimeout(3 * time.Minute)
	SetDefaultEventuallyPollingInterval(time.Second)
	RunSpecs(t, "The chart")
}

var _ = BeforeSuite(func() {
	checkout, work = Must(assets.Checkout()), GinkgoT().TempDir()
	var manifests []string
	for _, object := range installed() {
		manifests = append(manifests, string(Must(yaml.Marshal(object.Object))))
	}
	Expect(os.Mkdir(filepath.Join(work, "dist"), 0o700)).To(Succeed())
	write("dist/install.yaml", strings.Join(manifests, "---\n"))
})

var _ = JustAfterEach(func() {
	if CurrentSpecReport().Failed() && lab != nil {
		GinkgoWriter.Println(lab.Logs())
	}
})

// installed returns the objects of config/default.
func installed() []*unstructured.Unstructured {
	return Must(install.Render(filepath.Join(checkout, "config", "default")))
}

// startLab starts one with two workers, and without Nearside. It refuses privileged pods in a namespace without a label, as Talos does.
func startLab(ctx context.Context, on platform.Platform) {
	admission := write("admission.yaml", `---
{apiVersion: apiserver.config.k8s.io/v1, kind: AdmissionConfiguration, plugins: [{name: PodSecurity, configuration: {
  apiVersion: pod-security.admission.config.k8s.io/v1, kind: PodSecurityConfiguration, defaults: {enforce: restricted}, exemptions: {namespaces: [default]}}}]}`)
	workers := fleet.Group{
		Name: "cnf", Pool: "cnf", Count: 2, Zones: 2, CoresPerZone: machine.Each(9), MemoryPerZone: machine.Each(resource.MustParse("32Gi")),
		Kubelet: v1beta1.KubeletConfiguration{TopologyManagerPolicy: "single-numa-node", CPUManagerPolicy: "static", ReservedSystemCPUs: "0,9"},
	}
	lab = Must(cluster.Start(ctx, cluster.Options{
		Fleet: fleet.Fleet{workers}, Platform: on, Bare: true, NoOperator: true, APIServerFlags: []string{"--admission-control-config-file=" + admission},
	}))
	DeferCleanup(func() {
		Expect(lab.Stop()).To(Succeed())
		lab = nil
	})
}

func write(name, content string) (path string) {
	GinkgoHelper()
	path = filepath.Join(work, name)
	Expect(os.WriteFile(path, []byte(content), 0o600)).To(Succeed())
	return path
}

// try runs a script as a user would type it, with $CHART and $CHECKOUT set. An error has all that it printed.
func try(script string) (stdout string, err error) {
	var stderr strings.Builder
	limited, cancel := context.WithTimeout(ctx, 10*time.Minute)
	defer cancel()
	cmd := exec.CommandContext(limited, "bash", "-euc", script)
	cmd.Dir, cmd.Stderr = work, &stderr
	cmd.Env = []string{
		"PATH=" + strings.Join([]string{filepath.Dir(os.Getenv(helmEnv)), filepath.Join(checkout, "bin"), os.Getenv("PATH")}, ":"),
		"HOME=" + work, "CHECKOUT=" + checkout, "CHART=" + filepath.Join(checkout, "charts", "nearside"), "KUBECONFIG=" + lab.Kubeconfig,
	}
	out, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("%s: %w\n%s%s", script, err, out, &stderr)
	}
	return strings.TrimSpace(string(out)), err
}

func run(script string) string {
	GinkgoHelper()
	out, err := try(script)
	Expect(err).NotTo(HaveOccurred())
	return out
}

// refusal returns all that a script prints, which must fail.
func refusal(script string) string {
	GinkgoHelper()
	out, err := try("if " + script + " 2>&1; then exit 1; fi")
	Expect(err).NotTo(HaveOccurred(), "it was not refused")
	return out
}

// output is for Eventually.
func output(script string) func() (string, error) {
	return func() (string, error) { return try(script) }
}

func isHelm3() bool { return strings.HasPrefix(run("helm version --short"), "v3") }

// clusterObjects lists what Nearside could leave outside its namespace, besides CRDs.
const clusterObjects = "kubectl get -o name clusterroles,clusterrolebindings,priorityclasses,mutatingwebhookconfigurations,validatingwebhookconfigurations," +
	"validatingadmissionpolicies,validatingadmissionpolicybindings,mutatingadmissionpolicies,mutatingadmissionpolicybindings"

const awaitResources = "kubectl wait --for=condition=Available --timeout=5m numaresop/numaresourcesoperator numaressched/numaresourcesscheduler"

// pinned is a Deployment whose pods get CPUs of their own. It names no scheduler, and its namespace is routed.
const pinned = `kubectl label --overwrite namespace default nearside.dev/schedule=enabled
until kubectl run probe --image=app --dry-run=server -o yaml | grep -q topo-aware-scheduler; do sleep 1; done
kubectl apply -f - <<END
---
{apiVersion: apps/v1, kind: Deployment, metadata: {name: pinned}, spec: {replicas: 2, selector: {matchLabels: {app: pinned}}, template: {
  metadata: {labels: {app: pinned}}, spec: {containers: [{name: app, image: app, resources: {limits: {cpu: 4, memory: 1Gi}}}]}}}}
END
kubectl rollout status deployment/pinned --timeout=5m`
