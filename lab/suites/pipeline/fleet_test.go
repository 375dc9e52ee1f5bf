package pipeline_test

import (
	"bytes"
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
	"github.com/onsi/gomega/gexec"
	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nearside-operator/nearside/internal/kubectl/advisor"
	"github.com/nearside-operator/nearside/internal/kubectl/snapshot"
	"github.com/nearside-operator/nearside/internal/machine"
	"github.com/nearside-operator/nearside/internal/numa"
	"github.com/nearside-operator/nearside/internal/placement"
	. "github.com/nearside-operator/nearside/internal/testcluster/helpers"
	"github.com/nearside-operator/nearside/lab/internal/assets"
	"github.com/nearside-operator/nearside/lab/internal/cluster"
)

// start runs one of the programs in bin/ against the lab, as in a second terminal.
func (c command) start(program string, args ...string) *gexec.Session {
	cmd := exec.Command(Must(assets.Program(program)), args...)
	cmd.Env = append(os.Environ(), "KUBECONFIG="+c.kubeconfig)
	return Must(gexec.Start(cmd, nil, GinkgoWriter))
}

func (c command) output(program string, args ...string) string {
	GinkgoHelper()
	session := c.start(program, args...)
	Eventually(session).Should(gexec.Exit())
	Expect(session.ExitCode()).To(BeZero())
	return string(session.Out.Contents())
}

func (c command) refusal(args ...string) string {
	GinkgoHelper()
	session := c.start("lab", args...)
	Eventually(session).Should(gexec.Exit())
	Expect(session.ExitCode()).To(Equal(1))
	return string(session.Err.Contents())
}

func (c command) gather() *snapshot.Snapshot {
	GinkgoHelper()
	return Must(snapshot.Read("the snapshot", strings.NewReader(c.output("kubectl-numa", "gather", "--to", "-"))))
}

// seenNode is what decides where pods go on a node.
type seenNode struct {
	Report *numa.Report
	Pool   string
	Labels map[string]string
	Taints []corev1.Taint
	// Free is the allocatable resources less the exporter's requests.
	Free    placement.Amounts
	Devices map[string][]resourcev1.Device
}

func reportingNodes(s *snapshot.Snapshot) map[string]*seenNode {
	nodes := map[string]*seenNode{}
	for _, n := range advisor.New(s).Nodes {
		if n.Report != nil {
			// These tell one run of an exporter from another.
			n.Report.Exporter, n.Report.Epoch, n.Report.Sequence, n.Report.Fingerprint, n.Report.FingerprintMethod = "", "", 0, "", ""
			delete(n.Object.Labels, corev1.LabelArchStable)
			nodes[n.Name] = &seenNode{n.Report, n.Pool, n.Object.Labels, n.Object.Spec.Taints, n.Free, map[string][]resourcev1.Device{}}
		}
	}
	for _, slice := range s.ResourceSlices {
		nodes[*slice.Spec.NodeName].Devices[slice.Name] = slice.Spec.Devices
	}
	return nodes
}

var _ = Describe("a lab of uneven machines", Ordered, ContinueOnFailure, func() {
	var running command
	var file string

	BeforeAll(func() {
		file = Must(filepath.Abs("testdata/uneven.yaml"))
		running = up("--platform", "kubernetes", "--fleet", file)
		Eventually(running.Session, "10m").Should(gbytes.Say("^ready\n$"))
		api = client.NewNamespacedClient(Must(cluster.NewClient(Must(clientcmd.BuildConfigFromFlags("", running.kubeconfig)))), metav1.NamespaceDefault)
	})

	It("is the cluster that the plugin makes of its file, and of the file that the plugin writes of it", func() {
		live := reportingNodes(running.gather())
		Expect(live).To(HaveLen(2))
		for _, text := range [][]byte{Must(os.ReadFile(file)), []byte(running.output("kubectl-numa", "fleet"))} {
			described := Must(snapshot.OfFleet(Must(machine.ReadFleet("the file", bytes.NewReader(text))), time.Now()))
			Expect(reportingNodes(described)).To(BeComparableTo(live), "%s", text)
		}
	})

	It("runs pods that claim DRA devices, or ask for a class's extended resource", func(ctx SpecContext) {
		DeferCleanup(deletePods)
		template := &resourcev1.ResourceClaimTemplate{ObjectMeta: metav1.ObjectMeta{Name: "nic"}}
		template.Spec.Spec.Devices.Requests = []resourcev1.DeviceRequest{{Name: "nic", Exactly: &resourcev1.ExactDeviceRequest{DeviceClassName: machine.NetDriver}}}
		Expect(api.Create(ctx, template)).To(Succeed())
		pod := create(ctx, pinned("claims", 2, byDefaultScheduler, func(pod *corev1.Pod) {
			pod.Spec.ResourceClaims = []corev1.PodResourceClaim{{Name: "nic", ResourceClaimTemplateName: &template.Name}}
			pod.Spec.Containers[0].Resources.Claims = []corev1.ResourceClaim{{Name: "nic"}}
			pod.Spec.Containers[0].Resources.Limits["nvidia.com/gpu"] = resource.MustParse("1")
		}))
		eventually(ctx, pod).Should(And(inPhase(corev1.PodRunning), HaveField("Spec.NodeName", "dra-0")))
		var claims resourcev1.ResourceClaimList
		Expect(api.List(ctx, &claims)).To(Succeed())
		from := func(driver string) OmegaMatcher {
			return HaveField("Status.Allocation.Devices.Results", ConsistOf(HaveField("Driver", driver)))
		}
		Expect(claims.Items).To(ConsistOf(from(machine.NetDriver), from(machine.NVIDIADriver)))
	})

	It("fails, repairs and adds a device plugin's devices", func(ctx SpecContext) {
		const nic = "example.com/nic"
		devices := func() []numa.DevicePool { return reportOf(ctx, "odd-0").Devices }
		nics := func(groups ...numa.DeviceGroup) OmegaMatcher {
			return ContainElement(numa.DevicePool{Resource: nic, Groups: groups})
		}
		Expect(running.output("lab", "device", "fail", "odd-0", nic, "--zone", "2")).To(Equal("Failed example.com/nic nic-2-0 of odd-0, in zone 2.\n"))
		Eventually(devices).Should(nics(numa.DeviceGroup{Zones: numa.MaskOf(0), Healthy: 2}, numa.DeviceGroup{Zones: numa.MaskOf(2), Unhealthy: 1}))
		Expect(running.output("lab", "device", "list", "odd-0")).To(MatchRegexp(`nic-2-0 +2 +failed`))
		Expect(running.refusal("device", "fail", "odd-0", nic, "nic-2-0")).To(ContainSubstring("that is healthy; see `lab device list odd-0`"))
		running.output("lab", "device", "repair", "odd-0", nic)
		Expect(running.output("lab", "device", "add", "odd-0", nic, "--zone", "0")).To(ContainSubstring("nic-0-2"))
		Eventually(devices).Should(nics(numa.DeviceGroup{Zones: numa.MaskOf(0), Healthy: 3}, numa.DeviceGroup{Zones: numa.MaskOf(2), Healthy: 1}))
	})

	It("fails and adds a DRA driver's devices", func() {
		running.output("lab", "device", "fail", "dra-0", machine.NVIDIADriver, "gpu-0")
		running.output("lab", "device", "add", "dra-0", machine.NVIDIADriver, "--zone", "1")
		Expect(running.gather().ResourceSlices).To(ContainElement(HaveField("Spec.Devices", HaveExactElements(HaveField("Name", "gpu-1"), HaveField("Name", "gpu-2")))))
	})

	It("keeps a pod's CPUs over a restart of the kubelet, and hands them out anew after a reboot", func(ctx SpecContext) {
		first := create(ctx, pinned("first", 6, boundTo("dra-0")))
		eventually(ctx, report("dra-0")).Should(withFree("cpu", 2, 8))
		second := create(ctx, pinned("second", 5, boundTo("dra-0")))
		eventually(ctx, second).Should(inPhase(corev1.PodRunning))
		Expect(api.Delete(ctx, first, client.GracePeriodSeconds(0))).To(Succeed())
		eventually(ctx, report("dra-0")).Should(withFree("cpu", 8, 3))

		epoch := reportOf(ctx, "dra-0").Epoch
		Expect(running.output("lab", "restart-kubelet", "dra-0")).To(HavePrefix("Restarted the kubelet of dra-0"))
		Eventually(func() string { return reportOf(ctx, "dra-0").Epoch }).ShouldNot(Equal(epoch))
		eventually(ctx, report("dra-0")).Should(withFree("cpu", 8, 3))

		Expect(running.output("lab", "reboot", "dra-0", "--down-for", "0s")).To(HavePrefix("Rebooted dra-0"))
		eventually(ctx, report("dra-0")).Should(withFree("cpu", 3, 8))
		eventually(ctx, second).Should(inPhase(corev1.PodRunning))
	})

	It("says what is wrong with a command", func() {
		Expect(running.refusal("reboot", "odd-7")).To(ContainSubstring(`the lab has no node "odd-7"`))
		Expect(running.refusal("reboot")).To(ContainSubstring("usage: lab reboot NODE"))
		Expect(running.refusal("reboot", "odd-0", "--down-for", "-1s")).To(ContainSubstring("--down-for: want 0s to 1h"))
		Expect(running.refusal("reboot", "odd-0", "--kubeconfig", os.DevNull)).To(ContainSubstring("not that of a running lab"))
		Expect(running.refusal("device", "add", "odd-0", "example.com/nic", "--zone", "3")).To(ContainSubstring("has no zone 3"))
		Expect(running.refusal("device", "add", "odd-0", "nic", "--zone", "none")).To(ContainSubstring("nor a resource such as example.com/nic"))
	})

	It("does one thing to a node at a time, and ends while a node is down", func(ctx SpecContext) {
		reboot := running.start("lab", "reboot", "odd-0", "--down-for", "1h")
		Eventually(func() ([]corev1.NodeCondition, error) {
			var node corev1.Node
			err := api.Get(ctx, client.ObjectKey{Name: "odd-0"}, &node)
			return node.Status.Conditions, err
		}).Should(ContainElement(HaveField("Reason", "Rebooting")))
		Expect(running.refusal("restart-kubelet", "odd-0")).To(ContainSubstring("busy with a reboot command"))
		Eventually(running.Interrupt()).Should(gexec.Exit(0))
		Eventually(reboot).Should(gexec.Exit(1))
		running.expectNothingLeft()
	})
})

func reportOf(ctx context.Context, node string) *numa.Report {
	GinkgoHelper()
	topology := report(node)
	Expect(api.Get(ctx, client.ObjectKey{Name: node}, topology)).To(Succeed())
	return Must(numa.Decode(topology))
}
