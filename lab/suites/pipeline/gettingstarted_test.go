package pipeline_test

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
	"github.com/onsi/gomega/gexec"
	"github.com/onsi/gomega/types"
	kubeletv1beta1 "k8s.io/kubelet/config/v1beta1"
	"sigs.k8s.io/yaml"

	. "github.com/nearside-operator/nearside/internal/testcluster/helpers"
	"github.com/nearside-operator/nearside/lab/internal/cluster"
	"github.com/nearside-operator/nearside/lab/internal/fleet"
)

const (
	firstPage      = "docs/getting-started.md"
	firstPageFleet = "docs/getting-started/fleet.yaml"
)

var fencedBlock = regexp.MustCompile("(?s)```(\\w+)\n(.*?)```")

type block struct{ language, text string }

// blocksOf returns the fenced blocks under a heading of a page.
func blocksOf(page, heading string) (blocks []block) {
	GinkgoHelper()
	_, section, _ := strings.Cut(string(Must(os.ReadFile(inCheckout(page)))), "\n## "+heading+"\n")
	section, _, _ = strings.Cut(section, "\n## ")
	for _, match := range fencedBlock.FindAllStringSubmatch(section, -1) {
		blocks = append(blocks, block{match[1], match[2]})
	}
	Expect(blocks).NotTo(BeEmpty(), "%s has no block under %q", page, heading)
	return blocks
}

// terminal is a reader's shell, in a directory that looks like a checkout after `make lab`.
type terminal struct {
	dir string
	// exports run before each command.
	exports string
}

func newTerminal() *terminal {
	t := &terminal{dir: GinkgoT().TempDir()}
	for _, name := range []string{"bin", "charts", "config", "docs"} {
		Expect(os.Symlink(inCheckout(name), filepath.Join(t.dir, name))).To(Succeed())
	}
	return t
}

// command skips calls of make, since `make test` has built the programs and a lab pulls no image.
func (t *terminal) command(ctx context.Context, script string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, "bash", "-euc", "make() { :; }\n"+t.exports+"\n"+script)
	cmd.Dir, cmd.Env = t.dir, append(os.Environ(), "HOME="+t.dir, "LC_ALL=C.UTF-8")
	return cmd
}

// printing matches the output that a page shows. A line of three dots stands for any lines.
func printing(shown string) types.GomegaMatcher {
	pattern := regexp.QuoteMeta(strings.TrimSpace(shown) + "\n")
	return MatchRegexp("^" + strings.ReplaceAll(pattern, `\.\.\.`+"\n", `(?s:.*)`) + "$")
}

// follow runs each sh block once, and repeats each command of a console block until it prints what the page shows.
func (t *terminal) follow(ctx context.Context, blocks ...block) {
	GinkgoHelper()
	for _, b := range blocks {
		switch b.language {
		case "sh":
			output, err := t.command(ctx, b.text).CombinedOutput()
			Expect(err).NotTo(HaveOccurred(), "%s%s", b.text, output)
		case "console":
			for _, exchange := range strings.Split("\n"+b.text, "\n$ ")[1:] {
				line, shown, _ := strings.Cut(exchange, "\n")
				Eventually(func() string {
					output, _ := t.command(ctx, line).CombinedOutput() // explain exits with 1 for a pod that waits
					return string(output)
				}, "1m", "1s").Should(printing(shown), line)
			}
		}
	}
}

func (t *terminal) followFromDoctorOn(ctx context.Context) {
	GinkgoHelper()
	for _, heading := range []string{"3. Check the installation", "4. Run a pinned pod", "5. Overfill the node", "Clean up"} {
		By(heading)
		t.follow(ctx, blocksOf(firstPage, heading)...)
	}
}

var _ = Describe("the getting-started page, as typed", func() {
	It("has the kubelet of its lab's fleet", func() {
		var shown kubeletv1beta1.KubeletConfiguration
		Expect(yaml.UnmarshalStrict([]byte(blocksOf(firstPage, "1. Set up the kubelet")[0].text), &shown)).To(Succeed())
		Expect(Must(fleet.Load(inCheckout(firstPageFleet)))).To(ConsistOf(HaveField("Kubelet", shown)))
	})

	It("prints what it shows, on the lab that it starts", func(ctx SpecContext) {
		t, blocks := newTerminal(), blocksOf(firstPage, "Without a cluster")
		// With exec, the lab itself gets the signals. It needs the real home, whose cache has the control plane.
		cmd := t.command(context.Background(), strings.Replace(blocks[0].text, "bin/lab", "exec bin/lab", 1))
		cmd.Env, cmd.SysProcAttr = os.Environ(), &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
		session := Must(gexec.Start(cmd, GinkgoWriter, GinkgoWriter))
		DeferCleanup(func() { Eventually(session.Interrupt()).Should(gexec.Exit(0)) })
		Eventually(session, "10m").Should(gbytes.Say("^ready\n$"))
		t.exports = blocks[1].text
		t.followFromDoctorOn(ctx)

		By("following the README's first commands too")
		t.follow(ctx, blocksOf("README.md", "Try it")...)
	})

	It("prints the same after its installation with Helm", Label("helm"), func(ctx SpecContext) {
		helm := os.Getenv("NEARSIDE_HELM")
		if helm == "" {
			Skip("run make test-chart")
		}
		startLab(ctx, cluster.Options{Fleet: Must(fleet.Load(inCheckout(firstPageFleet))), Compact: true, Bare: true, NoOperator: true})
		t := newTerminal()
		t.exports = "export KUBECONFIG='" + lab.Kubeconfig + "' PATH='" + filepath.Dir(helm) + "':$PWD/bin:$PATH"
		t.follow(ctx, blocksOf(firstPage, "2. Install")...)
		t.followFromDoctorOn(ctx)
	})
})
