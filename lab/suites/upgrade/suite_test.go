// Package upgrade_test installs the last release on a lab, from that release's own source, and upgrades it to this checkout.
package upgrade_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/go-logr/logr"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/types"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	logf "sigs.k8s.io/controller-runtime/pkg/log"

	. "github.com/nearside-operator/nearside/internal/testcluster/helpers"
	"github.com/nearside-operator/nearside/internal/wellknown"
	"github.com/nearside-operator/nearside/lab/internal/assets"
	"github.com/nearside-operator/nearside/lab/internal/cluster"
	"github.com/nearside-operator/nearside/lab/internal/node"
)

// lastReleaseEnv names the source tree of the last release, with its programs in bin/.
const lastReleaseEnv = "NEARSIDE_LAST_RELEASE"

var (
	ctx = context.Background()
	// lab belongs to the container of specs that is running.
	lab        *cluster.Lab
	last, next release
)

func TestUpgrade(t *testing.T) {
	if os.Getenv(lastReleaseEnv) == "" {
		t.Skip(lastReleaseEnv + " is not set; run `make test-upgrade`")
	}
	RegisterFailHandler(Fail)
	logf.SetLogger(GinkgoLogr)
	// A lab node's client logs an error for each request that the deletion of its pod cuts short.
	klog.SetLogger(logr.Discard())
	SetDefaultEventuallyTimeout(4 * time.Minute)
	SetDefaultEventuallyPollingInterval(250 * time.Millisecond)
	RunSpecs(t, "Upgrade")
}

var _ = BeforeSuite(func() {
	last = release{tree: Must(filepath.EvalSymlinks(os.Getenv(lastReleaseEnv))), image: "localhost/nearside:last"}
	next = release{tree: Must(filepath.EvalSymlinks(Must(assets.Checkout()))), image: "localhost/nearside:next"}
})

var _ = JustAfterEach(func() {
	if lab != nil && CurrentSpecReport().Failed() {
		GinkgoWriter.Println(lab.Logs())
		GinkgoWriter.Println(next.try(lab.Kubeconfig, "", "kubectl get pods -A -o wide"))
	}
})

// startLab starts a lab that has no Nearside yet.
func startLab(options cluster.Options) {
	GinkgoHelper()
	options.Bare, options.NoOperator, options.Log = true, true, GinkgoWriter
	options.Images = map[string]string{last.image: last.bin(), next.image: next.bin()}
	lab = Must(cluster.Start(ctx, options))
	DeferCleanup(func() error {
		defer func() { lab = nil }()
		return lab.Stop()
	})
}

// release is a source tree whose programs are built, and the image that stands for them.
type release struct{ tree, image string }

func (r release) bin() string { return filepath.Join(r.tree, "bin") }

// apply does what `kubectl apply --server-side -f install.yaml` does, with no force.
func (r release) apply() {
	GinkgoHelper()
	dir := Must(filepath.EvalSymlinks(GinkgoT().TempDir()))
	config := Must(filepath.Rel(dir, filepath.Join(r.tree, "config", "default")))
	repository, tag, _ := strings.Cut(r.image, ":")
	overlay := fmt.Appendf(nil, "{resources: [%q], images: [{name: controller, newName: %s, newTag: %s}]}", config, repository, tag)
	Expect(os.WriteFile(filepath.Join(dir, "kustomization.yaml"), overlay, 0o600)).To(Succeed())
	kubectl("", "apply --server-side -k "+dir)
	awaitManager()
}

func awaitManager() {
	GinkgoHelper()
	kubectl("", "-n nearside rollout status --timeout=4m deployment/"+wellknown.ManagerName)
}

// try runs a line of kubectl, or of this release's plugin, and returns what it printed.
func (r release) try(kubeconfig, input, line string) (string, error) {
	cmd, err := lab.Command(ctx, kubeconfig, input, line)
	if err != nil {
		return "", err
	}
	if name := filepath.Base(cmd.Path); name != "kubectl" {
		cmd.Path = filepath.Join(r.bin(), name)
	}
	output, err := cmd.CombinedOutput()
	if err != nil {
		err = fmt.Errorf("%s: %w\n%s", line, err, output)
	}
	return string(output), err
}

func (r release) numa(args string) string {
	GinkgoHelper()
	return Must(r.try(lab.Kubeconfig, "", "kubectl numa "+args))
}

func kubectl(input, args string) string {
	GinkgoHelper()
	return Must(next.try(lab.Kubeconfig, input, "kubectl "+args))
}

// longRunning are the programs that an installation always has a process of.
var longRunning = []node.Program{node.Manager, node.Exporter, node.Scheduler}

// awaitProgram waits until every process of a program is this release's.
func (r release) awaitProgram(program node.Program) {
	GinkgoHelper()
	Eventually(func() (executables []string) {
		for _, n := range lab.Nodes() {
			for _, p := range n.Processes(program) {
				path, _ := os.Readlink(fmt.Sprintf("/proc/%d/exe", p.PID())) // one that has just ended fails this round
				executables = append(executables, path)
			}
		}
		return executables
	}).Should(And(Not(BeEmpty()), HaveEach(filepath.Join(r.bin(), string(program)))))
}

// eventually polls an object, and leaves it as last read.
func eventually(object client.Object) AsyncAssertion {
	return Eventually(func() (client.Object, error) {
		return object, lab.Client.Get(ctx, client.ObjectKeyFromObject(object), object)
	})
}

func withCondition(kind, status string) types.GomegaMatcher {
	return HaveField("Status.Conditions", ContainElement(And(HaveField("Type", BeEquivalentTo(kind)), HaveField("Status", BeEquivalentTo(status)))))
}
