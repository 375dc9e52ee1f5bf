package manager

import (
	"context"
	"errors"
	"flag"
	"io"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/client-go/rest"
	ctrl "sigs.k8s.io/controller-runtime"

	"github.com/nearside-operator/nearside/internal/module"
	. "github.com/nearside-operator/nearside/internal/testcluster/helpers"
)

func TestManager(t *testing.T) {
	RegisterFailHandler(Fail)
	SetDefaultEventuallyTimeout(2 * time.Minute)
	SetDefaultEventuallyPollingInterval(100 * time.Millisecond)
	ctrl.SetLogger(GinkgoLogr)
	RunSpecs(t, "Manager")
}

func parse(env map[string]string, args ...string) (*settings, error) {
	flags := flag.NewFlagSet("nearside", flag.ContinueOnError)
	flags.SetOutput(io.Discard)
	return parseSettings(flags, args, func(name string) string { return env[name] })
}

// output runs the command against config, or with no cluster if that is nil.
func output(config *rest.Config, args ...string) (string, error) {
	s, err := parse(nil, args...)
	if err != nil {
		return "", err
	}
	var out strings.Builder
	err = run(context.Background(), s, func() (*rest.Config, error) {
		if config == nil {
			return nil, errors.New("no cluster")
		}
		return rest.CopyConfig(config), nil
	}, &out)
	return out.String(), err
}

var _ = Describe("the command line", func() {
	DescribeTable("answers without a cluster",
		func(want OmegaMatcher, args ...string) { Expect(output(nil, args...)).To(want) },
		Entry("--version", HavePrefix("nearside "), "--version"),
		Entry("--render-nrt-crd", And(ContainSubstring("kind: CustomResourceDefinition"), Not(ContainSubstring("DaemonSet"))), "--render", "--render-nrt-crd"),
		Entry("--render", And(ContainSubstring("kind: SecurityContextConstraints"), ContainSubstring("namespace: ns"), ContainSubstring("image: a"), ContainSubstring("image: b")),
			"--render", "--render-namespace=ns", "--render-image=a", "--render-image-scheduler=b"),
		Entry("--render for plain Kubernetes, with no scheduler", And(ContainSubstring("kind: DaemonSet"), Not(MatchRegexp("kind: (Security|Deployment)"))),
			"--render", "--render-image=a", "--platform=KUBERNETES", "--enable-scheduler=false"),
	)

	DescribeTable("refuses",
		func(message string, args ...string) {
			Expect(output(nil, args...)).Error().To(MatchError(ContainSubstring(message)))
		},
		Entry("an unknown platform", "use kubernetes, openshift or hypershift", "--platform=nomad"),
		Entry("a detached boolean", "--name=false", "--leader-elect", "false"),
		Entry("rendering with no image", "--render-image", "--render"),
	)

	It("reads its environment", func() {
		digest := "sha256:" + strings.Repeat("a", 64)
		env := map[string]string{"NAMESPACE": "ns", "EXPORTER_IMAGE_RESTRICTION": "false", "SCHEDULER_IMAGE_DIGESTS": digest + ", "}
		Expect(parse(env)).To(And(HaveField("Namespace", "ns"), HaveField("AllowCustomExporterImage", true), HaveField("AllowedSchedulerDigests", ConsistOf(digest))))
		env["SCHEDULER_IMAGE_DIGESTS"] = "latest"
		Expect(parse(env)).To(HaveField("AllowedSchedulerDigests", ConsistOf("sha256:latest")), "a typo neither stops the manager nor lifts the limit")
		env["SCHEDULER_IMAGE_VALIDATION"] = "false"
		Expect(parse(env)).To(HaveField("AllowedSchedulerDigests", BeEmpty()))
		env["MODULES"] = "nope, disks"
		s := Must(parse(env))
		Expect(s.modules).To(ConsistOf(module.Module{Name: "disks"}))
		Expect(s.modulesErr).To(MatchError(HavePrefix(`unknown module "nope"; known modules: `)))
		Expect(Must(parse(env, "--modules=")).modules).To(BeEmpty(), "the flag outranks the variable")
	})

	It("takes the flags that Cluster API wants of a provider, and stays in its own namespace", func() {
		s := Must(parse(nil, "--namespace=team", "--watch-filter=blue"))
		Expect([]string{s.clusterAPI.Namespace, s.clusterAPI.WatchFilter, s.Namespace}).To(HaveExactElements("team", "blue", "nearside"))
	})

	It("can run every module that it lists", func() {
		var defined module.Registry
		for _, d := range moduleDefinitions {
			defined = append(defined, d.Module)
		}
		Expect(defined.Names()).To(ConsistOf(module.Known.Names()))
	})
})
