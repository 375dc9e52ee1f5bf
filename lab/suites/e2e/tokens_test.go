package e2e_test

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	nrtv1alpha2 "github.com/k8stopologyawareschedwg/noderesourcetopology-api/pkg/apis/topology/v1alpha2"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nearside-operator/nearside/internal/machine"
	"github.com/nearside-operator/nearside/internal/module/tokens"
	"github.com/nearside-operator/nearside/internal/numa"
	"github.com/nearside-operator/nearside/internal/podinfo"
	. "github.com/nearside-operator/nearside/internal/testcluster/helpers"
	"github.com/nearside-operator/nearside/lab/internal/assets"
)

const (
	tokensLabel = "tokens"
	oneGPU      = "one-gpu"
	// gpus gives zone 0 fewer GPUs than CPUs for pods, so that the kubelet has to be steered to zone 1.
	gpus = `[{name: guest, zones: 2, coresPerZone: 4, memoryPerZone: 2Gi, draDevices: [{driver: gpu.nvidia.com, perZone: [1, 3]}]}]`
)

var gpuToken = tokens.Resource(machine.NVIDIADriver)

// startDriver stands in for a DRA driver until the specs end. Like a real one, it publishes its slices again when a new kubelet has deleted them.
func startDriver(ctx context.Context) machine.DRAPool {
	GinkgoHelper()
	pod := newPod("driver", "")
	source := corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: kubeletRoot + "/plugins_registry"}}
	pod.Spec.Volumes = []corev1.Volume{{Name: "registry", VolumeSource: source}}
	container := &pod.Spec.Containers[0]
	container.Image, container.Command = helperImage("probe"), []string{"probe", "drive", machine.NVIDIADriver}
	container.VolumeMounts = []corev1.VolumeMount{{Name: "registry", MountPath: source.HostPath.Path}}
	create(ctx, pod)

	fleet := Must(machine.ReadFleet("gpus", strings.NewReader(gpus)))
	Expect(cluster.Create(ctx, &fleet.DeviceClasses()[0])).To(Succeed())
	pools := fleet[0].DRA()
	publishing, stop := context.WithCancel(context.WithoutCancel(ctx))
	DeferCleanup(stop)
	go wait.UntilWithContext(publishing, func(ctx context.Context) {
		_ = cluster.Create(ctx, &machine.Slices(nodeName, 1, pools)[0]) // it mostly exists
	}, 2*time.Second)
	return pools[0]
}

// claimingPod has a GPU from a template, which all its containers use.
func claimingPod(name string, containers ...string) *corev1.Pod {
	pod := byNearside(newPod(name, containers...))
	pod.Labels, pod.Spec.TerminationGracePeriodSeconds = map[string]string{"claims": oneGPU}, new(int64(1))
	pod.Spec.ResourceClaims = []corev1.PodResourceClaim{{Name: "gpu", ResourceClaimTemplateName: new(oneGPU)}}
	for c := range podinfo.Containers(&pod.Spec) {
		c.Resources.Claims = []corev1.ResourceClaim{{Name: "gpu"}}
	}
	return pod
}

func offeredTokens(ctx context.Context) (int64, error) {
	node, err := current(ctx, testNode())()
	return node.Status.Allocatable.Name(gpuToken, "").Value(), err
}

// heldTokens gives each pod's tokens, as the kubelet lists them.
func heldTokens(ctx context.Context) (map[string][]string, error) {
	kubelet, err := askKubelet(ctx)
	held := map[string][]string{}
	for _, pod := range kubelet.list.GetPodResources() {
		for _, container := range pod.GetContainers() {
			for _, devices := range container.GetDevices() {
				held[pod.GetName()] = append(held[pod.GetName()], devices.GetDeviceIds()...)
			}
		}
	}
	return held, err
}

// They leave Nearside installed, so they run only when asked for by their label, on a guest of their own.
var _ = Describe("the tokens module on a real kubelet", Label(tokensLabel), Ordered, func() {
	var (
		pool    machine.DRAPool
		running []*corev1.Pod
	)

	// expectIn checks the zone of the pod's GPU, and the CPUs and memory that the kernel confines it to.
	expectIn := func(ctx context.Context, report *numa.Report, zone int, pod *corev1.Pod) {
		GinkgoHelper()
		pod = expectToRun(ctx, pod)
		Expect(tokens.Carried(pod)).To(HaveKeyWithValue(gpuToken, 1), "%v", pod.Annotations)
		claim := &resourcev1.ResourceClaim{ObjectMeta: metav1.ObjectMeta{Namespace: workloads, Name: *pod.Status.ResourceClaimStatuses[0].ResourceClaimName}}
		Expect(pool.Zones[Must(current(ctx, claim)()).Status.Allocation.Devices.Results[0].Device]).To(Equal(zone))
		expectConfined(ctx, pod, report, numa.Verdict{Containers: []numa.Placement{{Name: pod.Spec.Containers[0].Name, Zones: numa.MaskOf(zone)}}})
		running = append(running, pod)
	}

	BeforeAll(func(ctx SpecContext) {
		if GinkgoLabelFilter() != tokensLabel {
			Skip("run make e2e-tokens")
		}
		run(ctx, "kubectl", "apply", "--server-side", "-f", newRelease.file("install.yaml"))
		run(ctx, "kubectl", "numa", "enable", "tokens")
		// This spares the emulated node the start of the first manager, and the second its wait for the lease.
		run(ctx, "kubectl", "delete", "replicasets", "--all", "-n", chosenNamespace)
		run(ctx, "kubectl", "wait", "--for=condition=Established", "crd/"+operatorCRD, "crd/"+schedulerCRD)
		run(ctx, "kubectl", "apply", "-f", filepath.Join(Must(assets.Checkout()), "config/samples/kubernetes.yaml"))
		pool = startDriver(ctx)
		template := &resourcev1.ResourceClaimTemplate{ObjectMeta: metav1.ObjectMeta{Namespace: workloads, Name: oneGPU}}
		template.Spec.Spec.Devices.Requests = []resourcev1.DeviceRequest{{Name: "gpu", Exactly: &resourcev1.ExactDeviceRequest{DeviceClassName: machine.NVIDIADriver}}}
		Expect(cluster.Create(ctx, template)).To(Succeed())
		// A pod with a claim cannot end without the driver, so those go first.
		DeferCleanup(func(ctx SpecContext) {
			run(ctx, "kubectl", "delete", "pods", "-n", workloads, "-l", "claims")
		})
	})

	JustAfterEach(func(ctx SpecContext) {
		if CurrentSpecReport().Failed() {
			describeTokens(ctx)
		}
	})

	It("steers a pod to zone 1 once zone 0 has CPUs left, but no GPU", func(ctx SpecContext) {
		Eventually(ctx, offeredTokens).Should(BeEquivalentTo(4))
		By("waiting for the webhook")
		Eventually(ctx, func() (map[corev1.ResourceName]int, error) {
			pod := claimingPod("trial", "cpu=1 memory=50Mi")
			err := cluster.Create(ctx, pod, client.DryRunAll)
			return tokens.Carried(pod), err
		}).ShouldNot(BeEmpty())

		By("starting two pods")
		first := create(ctx, claimingPod("first", "cpu=1 memory=50Mi"))
		Eventually(ctx, current(ctx, first)).Should(HaveField("Spec.NodeName", nodeName))
		second := create(ctx, claimingPod("second", "init cpu=500m memory=50Mi", "cpu=1 memory=50Mi"))
		report, _ := expectTrueReport(ctx)
		expectIn(ctx, report, 0, first)
		expectIn(ctx, report, 1, second)
	})

	It("withdraws the token of a GPU that a pod has claimed without one", func(ctx SpecContext) {
		shared := create(ctx, claimingPod("unpinned", "memory=50Mi"))
		Eventually(ctx, offeredTokens).Should(BeEquivalentTo(3))
		running = append(running, expectToRun(ctx, shared))
	})

	It("keeps pods and their tokens through a restart of the kubelet, and steers the next pod", func(ctx SpecContext) {
		held := Must(heldTokens(ctx))
		Expect(held).To(HaveLen(2))
		earlier, _ := expectTrueReport(ctx)
		_, err := probe(ctx, "stop-kubelet") // the reply may be lost with the kubelet

		By("waiting for the agent to register with the new kubelet")
		// The kubelet gives a finished init container its memory again, which its own replies leave out. So they are not compared.
		Eventually(ctx, func(g Gomega) {
			report := Must(numa.Decode(Must(current(ctx, &nrtv1alpha2.NodeResourceTopology{ObjectMeta: testNode().ObjectMeta})())))
			g.Expect(report.Epoch).NotTo(Equal(earlier.Epoch), "stopping the kubelet: %v", err)
			g.Expect(Must(numa.NewNode(report)).Free(gpuToken, 1)).To(BeEquivalentTo(1))
		}).Should(Succeed())
		Eventually(ctx, offeredTokens).Should(BeEquivalentTo(3))
		Eventually(ctx, heldTokens).Should(Equal(held))
		expectIn(ctx, earlier, 1, create(ctx, claimingPod("third", "cpu=1 memory=50Mi")))
		for _, pod := range running {
			expectUndisturbed(ctx, pod)
		}
	})
})

func describeTokens(ctx context.Context) {
	for _, command := range []string{
		"get resourceclaims,resourceslices,endpointslices,mutatingwebhookconfigurations -A",
		"describe pods -n " + workloads + " -l claims", "describe nodes", "logs -n " + workloads + " driver",
		fmt.Sprintf("describe pods -n %s -l %s", chosenNamespace, tokens.AgentLabel), fmt.Sprintf("logs -n %s -l %s", chosenNamespace, tokens.AgentLabel),
	} {
		output, err := try(ctx, "kubectl", strings.Fields(command)...)
		GinkgoWriter.Println(output, err)
	}
}
