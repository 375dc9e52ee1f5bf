package pipeline_test

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nearside-operator/nearside/internal/operator/platform"
	"github.com/nearside-operator/nearside/lab/internal/assets"
	"github.com/nearside-operator/nearside/lab/internal/cluster"
	"github.com/nearside-operator/nearside/lab/internal/fleet"
)

var shellBlock = regexp.MustCompile("(?s)```sh\n(.*?)```")

// commandsOf returns the shell blocks of a section of the migration guide, but for those that need OLM.
func commandsOf(heading string) []string {
	GinkgoHelper()
	guide, err := os.ReadFile(inCheckout("docs/migrating.md"))
	Expect(err).NotTo(HaveOccurred())
	_, section, found := strings.Cut(string(guide), "\n## "+heading+"\n")
	Expect(found).To(BeTrue(), heading)
	section, _, _ = strings.Cut(section, "\n## ")
	var blocks []string
	for _, match := range shellBlock.FindAllStringSubmatch(section, -1) {
		if !strings.Contains(match[1], "subscription") {
			blocks = append(blocks, strings.ReplaceAll(match[1], "openshift-numaresources", cluster.Namespace))
		}
	}
	return blocks
}

// shell runs commands in dir, with kubectl in the place of oc.
func shell(ctx context.Context, dir, commands string) (string, error) {
	kubectl, err := assets.Kubernetes(ctx, assets.Kubectl, GinkgoWriter)
	if err != nil {
		return "", err
	}
	cmd := exec.CommandContext(ctx, "bash", "-euc", `oc() { "$KUBECTL" --cache-dir=cache "$@"; }`+"\n"+commands)
	cmd.Dir, cmd.Env = dir, append(os.Environ(), "KUBECTL="+kubectl, "KUBECONFIG="+lab.Kubeconfig, "CHECKOUT="+inCheckout("."))
	output, err := cmd.CombinedOutput()
	GinkgoWriter.Println(commands, string(output))
	return string(output), err
}

var _ = Describe("the migration guide's commands, as typed", Ordered, func() {
	var dir string
	run := func(ctx context.Context, blocks ...string) {
		GinkgoHelper()
		for _, commands := range blocks {
			Expect(shell(ctx, dir, commands)).Error().NotTo(HaveOccurred())
		}
	}
	const removeManager = `oc -n nearside delete --cascade=foreground deployment numaresources-controller-manager`

	// The state is that after an earlier way back: the other operator's CRDs, and conditions of ours that it has kept.
	BeforeAll(func(ctx SpecContext) {
		if os.Getenv("NEARSIDE_CONFORMANCE_DIR") == "" {
			Skip("NEARSIDE_CONFORMANCE_DIR is not set")
		}
		dir = GinkgoT().TempDir()
		Expect(os.Mkdir(filepath.Join(dir, "dist"), 0o700)).To(Succeed())
		startLab(ctx, cluster.Options{Fleet: fleet.Fleet{tuned("node", 1)}, Platform: platform.OpenShift})
		run(ctx, removeManager,
			`oc kustomize "$CHECKOUT/config/default" > dist/install.yaml`,
			`oc patch numaressched numaresourcesscheduler --type=merge -p '{"spec":{"imageSpec":"example.com/scheduler-plugins"}}'`,
			`for crd in "$NEARSIDE_CONFORMANCE_DIR"/incumbent/crds/nodetopology*; do oc replace --field-manager=catalog -f "$crd"; done`,
			`oc -n nearside set env daemonset/numaresourcesoperator-worker --field-manager=numaresources-operator THEIRS=1`)
	})

	It("end with Nearside's exporter and scheduler rolled out", func(ctx SpecContext) {
		Expect(shell(ctx, dir, "oc apply --server-side --dry-run=server -f dist/install.yaml 2>&1 || true")).To(ContainSubstring("conflict"))
		run(ctx, commandsOf("To Nearside")...)

		exporter := &appsv1.DaemonSet{ObjectMeta: metav1.ObjectMeta{Namespace: cluster.Namespace, Name: "numaresourcesoperator-worker"}}
		Expect(lab.Client.Get(ctx, client.ObjectKeyFromObject(exporter), exporter)).To(Succeed())
		Expect(exporter.Spec.Template.Spec.Containers).To(HaveEach(HaveField("Env", Not(ContainElement(HaveField("Name", "THEIRS"))))))
		Expect(exporter.Status).To(And(HaveField("ObservedGeneration", exporter.Generation), HaveField("UpdatedNumberScheduled", int32(1))))
		eventually(ctx, create(ctx, pinned("after", 4))).Should(inPhase(corev1.PodRunning))
	})

	It("leave, on the way back, no condition or label of Nearside's", func(ctx SpecContext) {
		// The other operator replaces our exporters, which would label their reports again.
		run(ctx, removeManager, `oc -n nearside delete --cascade=foreground daemonset --all`)
		run(ctx, commandsOf("Back to numaresources-operator")...)
		eventually(ctx, operator()).Should(HaveField("Status.Conditions", BeEmpty()))
		Expect(shell(ctx, dir, `kinds=$(oc api-resources --verbs=list -o name | paste -sd,)
			oc get "$kinds" -A -l app.kubernetes.io/managed-by=nearside -o name 2>/dev/null`)).To(BeEmpty())
	})
})
