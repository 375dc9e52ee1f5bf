// Package dra_test compares the zones that the kubelet's own CPU manager gives to pods with those of their DRA devices.
// The slices have the shapes of NVIDIA's driver's and dranet's. The drivers themselves need hardware, and do not run.
package dra_test

import (
	"context"
	"flag"
	"fmt"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nearside-operator/nearside/internal/module"
	"github.com/nearside-operator/nearside/internal/module/tokens"
	"github.com/nearside-operator/nearside/internal/operator/platform"
	"github.com/nearside-operator/nearside/internal/podinfo"
	. "github.com/nearside-operator/nearside/internal/testcluster/helpers"
	"github.com/nearside-operator/nearside/lab/internal/cluster"
	"github.com/nearside-operator/nearside/lab/internal/fleet"
	"github.com/nearside-operator/nearside/lab/internal/process"
)

var (
	seed    = flag.Uint64("seed", 1, "seed of the random churn")
	rounds  = flag.Int("rounds", 6, "rounds of the random churn")
	posesAs = flag.String("platform", "kubernetes", "what the lab poses as")
)

const (
	namespace = "default"
	// large is the node with two zones of 48 CPUs and 4 GPUs. The others have the label churn.
	large = "large-0"
)

const nodes = `
- name: large
  zones: 2
  coresPerZone: 24
  threadsPerCore: 2
  memoryPerZone: 256Gi
  draDevices: [{driver: gpu.nvidia.com, perZone: 4, extendedResourceName: nvidia.com/gpu}]
  kubelet: {topologyManagerPolicy: single-numa-node, cpuManagerPolicy: static, reservedSystemCPUs: "0"}
- name: strict
  labels: {churn: "true"}
  zones: 2
  coresPerZone: 17
  memoryPerZone: 64Gi
  draDevices:
  - {driver: gpu.nvidia.com, perZone: 4, extendedResourceName: nvidia.com/gpu}
  - {driver: dra.net, perZone: 2}
  kubelet: {topologyManagerPolicy: single-numa-node, topologyManagerScope: pod, cpuManagerPolicy: static, reservedSystemCPUs: "0"}
- name: restricted
  labels: {churn: "true"}
  zones: 2
  coresPerZone: 17
  memoryPerZone: 64Gi
  draDevices:
  - {driver: gpu.nvidia.com, perZone: 4, zoneAttribute: list, extendedResourceName: nvidia.com/gpu}
  - {driver: dra.net, perZone: 2, zoneAttribute: older}
  kubelet: {topologyManagerPolicy: restricted, cpuManagerPolicy: static, reservedSystemCPUs: "0"}
- name: lenient
  labels: {churn: "true"}
  zones: 4
  coresPerZone: 9
  memoryPerZone: 64Gi
  draDevices:
  - {driver: gpu.nvidia.com, perZone: 2, extendedResourceName: nvidia.com/gpu}
  - {driver: dra.net, perZone: 1}
  kubelet: {topologyManagerPolicy: best-effort, cpuManagerPolicy: static, reservedSystemCPUs: "0"}
`

var (
	lab      *cluster.Lab
	gpuToken = tokens.Resource(gpuClass)
)

func TestDRA(t *testing.T) {
	NeedsKubernetes(t)
	RegisterFailHandler(Fail)
	SetDefaultEventuallyTimeout(time.Minute)
	SetDefaultEventuallyPollingInterval(100 * time.Millisecond)
	EnforceDefaultTimeoutsWhenUsingContexts()
	klog.SetLogger(GinkgoLogr)
	RunSpecs(t, "DRA")
}

var _ = BeforeSuite(func(ctx SpecContext) {
	// The disks module has its webhook on the same port.
	lab = Must(cluster.Start(ctx, cluster.Options{
		Fleet: Must(fleet.Parse(nodes)), Platform: Must(platform.Parse(*posesAs)), Log: GinkgoWriter,
		Modules: Must(module.Known.Parse("disks,tokens")), ManagerEnv: map[string]string{"TOKENS_PATIENCE": "2s"},
	}))
	DeferCleanup(lab.Stop)
	createTemplates(ctx)
	awaitIdle(ctx)
})

// Being the first cleanup to be registered, this runs after those of the spec.
var _ = BeforeEach(func() { DeferCleanup(removeAll) })

var _ = JustAfterEach(func(ctx SpecContext) {
	if !CurrentSpecReport().Failed() {
		return
	}
	for _, pod := range listPods(ctx, namespace) {
		zones, _ := lab.ZonesOf(ctx, &pod)
		GinkgoWriter.Println(pod.Name, pod.Spec.NodeName, pod.Status.Phase, pod.Status.Message, zones, tokens.Carried(&pod), pod.Annotations,
			podinfo.Condition(&pod, corev1.PodScheduled).Message, reasonsOf(ctx, &pod))
	}
	for _, pod := range listPods(ctx, cluster.Namespace, client.HasLabels{tokens.AgentLabel}) {
		GinkgoWriter.Println(pod.Spec.NodeName, pod.Annotations, process.Tail(lab.LogFile(cluster.Namespace+"_"+pod.Name+"_agent"), 5))
	}
	GinkgoWriter.Println(lab.Logs())
})

func kubectl(ctx context.Context, line string) {
	GinkgoHelper()
	output, err := Must(lab.Command(ctx, lab.Kubeconfig, "", line)).CombinedOutput()
	Expect(err).NotTo(HaveOccurred(), string(output))
}

func removeAll(ctx context.Context) {
	GinkgoHelper()
	Expect(lab.Client.DeleteAllOf(ctx, &corev1.Pod{}, client.InNamespace(namespace), client.GracePeriodSeconds(0))).To(Succeed())
	Expect(lab.Client.DeleteAllOf(ctx, &resourcev1.ResourceClaim{}, client.InNamespace(namespace))).To(Succeed())
	Eventually(ctx, listClaims).Should(BeEmpty())
	awaitIdle(ctx)
}

// awaitIdle waits until every node offers a token for each of its 8 GPUs, and new pods are given tokens.
func awaitIdle(ctx context.Context) {
	GinkgoHelper()
	for _, n := range lab.Workers() {
		Eventually(ctx, offeredTokens).WithArguments(n.Name).Should(BeEquivalentTo(8), n.Name)
		Eventually(ctx, func() (map[corev1.ResourceName]int, error) {
			pod := on(n.Name, newPod(shape{cpus: 1, gpus: 1}))
			err := lab.Client.Create(ctx, pod, client.DryRunAll)
			return tokens.Carried(pod), err
		}).Should(HaveKey(gpuToken), n.Name)
	}
}

func offeredTokens(ctx context.Context, name string) (int64, error) {
	var node corev1.Node
	err := lab.Client.Get(ctx, client.ObjectKey{Name: name}, &node)
	return node.Status.Allocatable.Name(gpuToken, "").Value(), err
}

func reasonsOf(ctx context.Context, pod *corev1.Pod) []string {
	GinkgoHelper()
	var events corev1.EventList
	Expect(lab.Client.List(ctx, &events, client.InNamespace(namespace), client.MatchingFields{"involvedObject.uid": string(pod.UID)})).To(Succeed())
	var reasons []string
	for _, event := range events.Items {
		reasons = append(reasons, event.Reason)
	}
	return reasons
}

// report adds a figure to what -ginkgo.v prints.
func report(format string, args ...any) {
	AddReportEntry(fmt.Sprintf(format, args...))
}
