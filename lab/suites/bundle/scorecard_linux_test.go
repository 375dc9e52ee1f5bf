package bundle_test

import (
	"context"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	scorecard "github.com/operator-framework/api/pkg/apis/scorecard/v1alpha3"
	"sigs.k8s.io/yaml"

	. "github.com/nearside-operator/nearside/internal/testcluster/helpers"
)

var _ = Describe("the SDK's scorecard tests", Ordered, func() {
	// The program reads only /bundle, so it gets a root directory of its own.
	var root string

	BeforeAll(func() {
		program := os.Getenv("SCORECARD_TEST")
		if program == "" {
			Skip("run make bundle-validate")
		}
		root = GinkgoT().TempDir()
		Expect(os.WriteFile(filepath.Join(root, "scorecard-test"), Must(os.ReadFile(program)), 0o700)).To(Succeed())
		Expect(os.CopyFS(filepath.Join(root, "bundle"), os.DirFS(bundleDir))).To(Succeed())
	})

	results := func(ctx context.Context, test string) []scorecard.TestResult {
		GinkgoHelper()
		cmd := exec.CommandContext(ctx, "/scorecard-test", test)
		cmd.Dir, cmd.Stderr, cmd.SysProcAttr = "/", GinkgoWriter, &syscall.SysProcAttr{Chroot: root}
		if os.Geteuid() != 0 {
			cmd.SysProcAttr.Cloneflags = syscall.CLONE_NEWUSER
		}
		output, err := cmd.Output()
		Expect(err).NotTo(HaveOccurred(), "scorecard-test needs root, or leave to make a user namespace")
		var status scorecard.TestStatus
		Expect(json.Unmarshal(output, &status)).To(Succeed())
		return status.Results
	}

	It("all pass", func(ctx SpecContext) {
		var config scorecard.Configuration
		Expect(yaml.Unmarshal(Must(os.ReadFile(bundleDir+"/tests/scorecard/config.yaml")), &config)).To(Succeed())
		Expect(config.Stages).To(ConsistOf(HaveField("Tests", HaveLen(6))))
		for _, test := range config.Stages[0].Tests {
			Expect(results(ctx, test.Entrypoint[1])).To(ConsistOf(And(
				HaveField("Name", test.Entrypoint[1]), HaveField("Errors", BeEmpty()), HaveField("State", scorecard.PassState))))
		}
	})

	It("would not without spec descriptors", func(ctx SpecContext) {
		csv := filepath.Join(root, "bundle/manifests/nearside.clusterserviceversion.yaml")
		broken := strings.ReplaceAll(string(Must(os.ReadFile(csv))), "specDescriptors:", "actionDescriptors:")
		Expect(os.WriteFile(csv, []byte(broken), 0o600)).To(Succeed())
		Expect(results(ctx, "olm-spec-descriptors")).To(ConsistOf(HaveField("State", scorecard.FailState)))
	})
})
