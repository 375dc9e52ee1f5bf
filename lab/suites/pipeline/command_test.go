package pipeline_test

import (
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
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"

	sppv1 "github.com/nearside-operator/nearside/api/spp/v1"
	"github.com/nearside-operator/nearside/internal/module/spp"
	"github.com/nearside-operator/nearside/internal/operator/platform"
	. "github.com/nearside-operator/nearside/internal/testcluster/helpers"
	"github.com/nearside-operator/nearside/internal/text/limits"
	"github.com/nearside-operator/nearside/internal/text/yamlfile"
	"github.com/nearside-operator/nearside/internal/wellknown"
	"github.com/nearside-operator/nearside/lab/internal/assets"
)

// command is one run of bin/lab up, from a directory outside the checkout.
type command struct {
	*gexec.Session
	kubeconfig string
}

func up(args ...string) command {
	GinkgoHelper()
	program, err := assets.Program("lab")
	Expect(err).NotTo(HaveOccurred())
	fleet, err := filepath.Abs(fleetFile)
	Expect(err).NotTo(HaveOccurred())
	cmd := exec.Command(program, append([]string{"up", "--fleet", fleet, "--kubeconfig", "kubeconfig"}, args...)...)
	cmd.Dir, cmd.SysProcAttr = GinkgoT().TempDir(), &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	session, err := gexec.Start(cmd, GinkgoWriter, GinkgoWriter)
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(func() { Eventually(session.Kill()).Should(gexec.Exit()) })
	return command{session, filepath.Join(cmd.Dir, "kubeconfig")}
}

func (c command) scratch() string {
	return string(regexp.MustCompile(`Logs are in (\S+)/logs`).FindSubmatch(c.Err.Contents())[1])
}

// processes lists the lab's children by the scratch directory, in which they all work.
func (c command) processes() (found []string) {
	links, _ := filepath.Glob("/proc/[0-9]*/cwd") // the pattern is sound
	for _, link := range links {
		if dir, err := os.Readlink(link); err == nil && strings.HasPrefix(dir, c.scratch()) {
			found = append(found, link)
		}
	}
	return found
}

func (c command) expectNothingLeft() {
	GinkgoHelper()
	Eventually(c.processes).Should(BeEmpty())
	Eventually(c.scratch).ShouldNot(BeAnExistingFile())
	Eventually(func() string { return c.kubeconfig }).ShouldNot(BeAnExistingFile())
}

var _ = Describe("lab up", func() {
	Context("twice, side by side", Ordered, func() {
		var hosted, plain command

		BeforeAll(func() {
			hosted, plain = up("--platform", "hypershift"), up("--platform", "kubernetes")
			for _, each := range []command{hosted, plain} {
				Eventually(each.Session, "10m").Should(gbytes.Say("^ready\n$"))
				Expect(each.processes()).NotTo(BeEmpty())
			}
		})

		DescribeTable("schedules a pod as soon as it is ready",
			func(ctx SpecContext, each *command) {
				config, err := clientcmd.BuildConfigFromFlags("", each.kubeconfig)
				Expect(err).NotTo(HaveOccurred())
				api, err = client.New(config, client.Options{})
				Expect(err).NotTo(HaveOccurred())
				eventually(ctx, create(ctx, pinned("fits", 8))).Should(inPhase(corev1.PodRunning))
				eventually(ctx, create(ctx, pinned("wide", 9))).Should(saying("app needs 9 CPUs in one zone"))
			},
			Entry("on "+string(platform.HyperShift), &hosted),
			Entry("on "+string(platform.Kubernetes), &plain),
		)

		It("plays the primary of the spp module's sample", func(ctx SpecContext) {
			config := Must(clientcmd.BuildConfigFromFlags("", plain.kubeconfig))
			admin, sample := Must(client.New(config, client.Options{})), &sppv1.Spp{}
			Expect(Must(yamlfile.Read("../../../config/modules/spp/samples/spp_v1_spp.yaml", limits.Strict))[0].Decode(sample)).To(Succeed())
			sample.Namespace = "default"
			stack := Must(spp.NewStack(sample, spp.Settings{Image: wellknown.Image{Name: "nearside"}}))
			pod := stack.Pod(stack.Processes[1], spp.Site{Hostname: "cnf-0", VIP: "192.0.2.7"})
			Expect(admin.Create(ctx, pod)).To(Succeed())
			runID := func() (string, error) {
				err := admin.Get(ctx, client.ObjectKeyFromObject(pod), pod)
				return spp.RunID(pod), err
			}
			Eventually(runID).ShouldNot(BeEmpty())
			Consistently(runID, "2s").Should(HaveSuffix("/0"))
		})

		It("leaves nothing behind when interrupted", func() {
			Eventually(hosted.Interrupt()).Should(gexec.Exit(0))
			hosted.expectNothingLeft()
		})

		It("leaves nothing behind when killed", func() {
			Eventually(plain.Kill()).Should(gexec.Exit())
			plain.expectNothingLeft()
		})
	})

	It("does not replace a file that is not a lab's kubeconfig", func() {
		precious := filepath.Join(GinkgoT().TempDir(), "config")
		Expect(os.WriteFile(precious, []byte("kind: Config\n"), 0o600)).To(Succeed())
		refused := up("--kubeconfig", precious)
		Eventually(refused.Session).Should(gexec.Exit(1))
		Expect(refused.Err).To(gbytes.Say("is not a lab's kubeconfig; name a new file"))
		Expect(os.ReadFile(precious)).To(BeEquivalentTo("kind: Config\n"))
	})

	It("lists the platforms when given another", func() {
		refused := up("--platform", "okd")
		Eventually(refused.Session).Should(gexec.Exit(1))
		Expect(refused.Err).To(gbytes.Say(`unknown platform "okd"; use kubernetes, openshift or hypershift`))
	})
})
