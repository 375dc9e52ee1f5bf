package tokens_test

import (
	"context"
	"fmt"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/api/validate/content"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nearside-operator/nearside/internal/module/tokens"
	"github.com/nearside-operator/nearside/internal/numa/dra"
	"github.com/nearside-operator/nearside/internal/podinfo"
	"github.com/nearside-operator/nearside/internal/wellknown"
)

// assigned describes the tokens that a pod is given, or else the reason for none.
func assigned(pod *corev1.Pod, claims []dra.Claim, cluster *tokens.Cluster) string {
	GinkgoHelper()
	admitted := tokens.Assign(context.Background(), pod, claims, cluster)
	Expect(tokens.Assign(context.Background(), admitted, claims, cluster)).To(Equal(admitted), "a second call should change nothing")
	var given []string
	for c := range podinfo.Containers(&admitted.Spec) {
		for _, class := range []string{gpu, nic} {
			if count, has := c.Resources.Limits[tokens.Resource(class)]; has {
				Expect(c.Resources.Requests).To(HaveKeyWithValue(tokens.Resource(class), count))
				given = append(given, fmt.Sprint(c.Name, " ", &count, " ", class))
			}
		}
	}
	return strings.Join(given, ", ") + admitted.Annotations[tokens.ReasonAnnotation]
}

func firstOf(alternatives ...resourcev1.DeviceRequest) resourcev1.DeviceRequest {
	request := resourcev1.DeviceRequest{Name: "first"}
	for i, a := range alternatives {
		request.FirstAvailable = append(request.FirstAvailable,
			resourcev1.DeviceSubRequest{Name: fmt.Sprint(i), DeviceClassName: a.Exactly.DeviceClassName, Count: a.Exactly.Count})
	}
	return request
}

var _ = DescribeTable("the tokens of a pod",
	func(pod *corev1.Pod, claims []dra.Claim, want string) {
		Expect(assigned(pod, claims, clusterOf(strictHost()))).To(Equal(want))
	},
	Entry("with a claim", newPod("app cpu=4 claim"), claiming(exactly(gpu, 2), exactly(nic, 1)), "app 2 gpu.nvidia.com, app 1 dra.net"),
	Entry("with a class's extended resource", newPod("app cpu=4 nvidia.com/gpu=3"), nil, "app 3 gpu.nvidia.com"),
	Entry("with its implicit one", newPod("app cpu=4 deviceclass.resource.kubernetes.io/dra.net=1"), nil, "app 1 dra.net"),
	Entry("go to the container that names the claim", newPod("helper cpu=2", "app cpu=4 claim"), claiming(exactly(gpu, 1)), "app 1 gpu.nvidia.com"),
	Entry("go to one container of two that share it", newPod("one cpu=2 claim", "two cpu=2 claim"), claiming(exactly(gpu, 1)), "one 1 gpu.nvidia.com"),
	Entry("go to a container that pins CPUs", newPod("helper cpu=500m claim", "app cpu=4"), claiming(exactly(gpu, 1)), "app 1 gpu.nvidia.com"),
	Entry("never go to an init container", newPod("init cpu=1 claim", "app cpu=4 claim"), claiming(exactly(gpu, 1)), "app 1 gpu.nvidia.com"),
	Entry("allow the least alternative", newPod("app cpu=4 claim"), claiming(firstOf(exactly(gpu, 4), exactly(gpu, 2))), "app 2 gpu.nvidia.com"),
	Entry("leave out alternatives of several classes", newPod("app cpu=4 claim"), claiming(firstOf(exactly(gpu, 1), exactly(nic, 1))), ""),
	Entry("leave out a class that no node has", newPod("app cpu=4 claim"), claiming(exactly(gpu, 1), exactly("other", 1)), "app 1 gpu.nvidia.com"),
	Entry("are none without pinned CPUs", newPod("app cpu=500m claim"), claiming(exactly(gpu, 1)), ""),
	Entry("are none in a pod that lacks containers, which is not yet validated", newPod("init cpu=1 claim"), claiming(exactly(gpu, 1)), ""),
	Entry("are none for a device plugin's resource", newPod("app cpu=4 example.com/gpu=1"), nil, ""),
	Entry("are not kept from the pod that it copies", newPod("app cpu=4 "+string(gpuToken)+"=1"), nil, ""),
)

var _ = Describe("a pod that runs without tokens", func() {
	var (
		pod    *corev1.Pod
		oneGPU []dra.Claim
	)
	const oneToken = "app 1 gpu.nvidia.com"
	BeforeEach(func() { pod, oneGPU = newPod("app cpu=4 claim"), claiming(exactly(gpu, 1)) })

	DescribeTable("gets them only if some kubelet would align it", func(policy, cpus string, gpus int, want string) {
		pod = newPod("app cpu=" + cpus + " claim")
		Expect(assigned(pod, claiming(exactly(gpu, int64(gpus))), clusterOf(newHost("gpu-0", policy)))).To(ContainSubstring(want))
	},
		Entry(nil, "single-numa-node", "4", 4, "app 4 gpu.nvidia.com"),
		Entry(nil, "single-numa-node", "4", 8, "on an idle gpu-0, app needs 8 tokens.nearside.dev/gpu.nvidia.com in one zone"),
		Entry(nil, "restricted", "4", 8, "the kubelet aligns only resources that need equally many zones"),
		Entry(nil, "restricted", "24", 1, "the kubelet aligns only resources that need equally many zones"),
		Entry(nil, "restricted", "24", 8, "app 8 gpu.nvidia.com"),
		Entry(nil, "best-effort", "4", 1, oneToken),
		Entry(nil, "best-effort", "4", 8, "no kubelet would align"),
		Entry(nil, "none", "4", 1, "no kubelet would align"),
	)

	It("gets them while all devices are in use, and then queues for an aligned place", func() {
		Expect(assigned(pod, oneGPU, clusterOf(strictHost().taken(0, 1, 2, 3).holding(1, 4, 5, 6, 7)))).To(Equal(oneToken))
	})

	It("gets none if only nodes without tokens suit it", func() {
		pod.Spec.NodeSelector = map[string]string{corev1.LabelHostname: "new"}
		cluster := clusterOf(strictHost(), newHost("new", "single-numa-node").with(agentDown))
		Expect(assigned(pod, oneGPU, cluster)).To(Equal("no node that the pod can use offers tokens for its devices"))
	})

	It("loses a node whose agent is down only while another has room", func() {
		down := newHost("new", "single-numa-node").with(agentDown)
		Expect(assigned(pod, oneGPU, clusterOf(strictHost(), down))).To(Equal(oneToken))
		Expect(assigned(pod, oneGPU, clusterOf(strictHost().taken(0, 1, 2, 3, 4, 5, 6, 7), down))).To(HaveSuffix("off node new, which offers none yet"))
	})

	It("keeps a node without a report, if it can go there", func() {
		cluster := clusterOf(strictHost(), newHost("other", "none").with(func(h *host) { h.Report, h.Agent = nil, nil }))
		Expect(assigned(pod, oneGPU, cluster)).To(Equal(oneToken))
		Expect(assigned(annotated(pod, wellknown.RoutedAnnotation, "true"), oneGPU, cluster)).To(HaveSuffix("off node other, which has no report"))
	})

	It("keeps a node where a device plugin serves its extended resource", func() {
		old := newHost("old", "single-numa-node").with(func(h *host) {
			h.Slices, h.Object.Status.Allocatable["nvidia.com/gpu"] = nil, resource.MustParse("8")
		})
		Expect(assigned(newPod("app cpu=4 nvidia.com/gpu=1"), nil, clusterOf(strictHost(), old))).To(HaveSuffix("where a device plugin has its devices"))
	})

	It("keeps a node that would refuse it with any tokens", func() {
		narrow := newHost("narrow", "restricted").with(func(h *host) {
			for i := range h.Report.Zones {
				cores := &h.Report.Zones[i].Cores[0].Cores
				*cores = (*cores)[:3]
			}
		})
		Expect(assigned(pod, oneGPU, clusterOf(strictHost(), narrow))).To(HaveSuffix("off node narrow, whose kubelet would refuse it with them"))
	})

	It("gets none for devices that are shared, attached over a network or allocated", func() {
		const none = "the pod's devices are allocated already, or are shared"
		shared := strictHost().with(func(h *host) { h.Slices[0].Spec.Devices[7].AllowMultipleAllocations = new(true) })
		Expect(assigned(pod, oneGPU, clusterOf(shared))).To(HavePrefix(none))
		cluster := clusterOf(strictHost())
		cluster.Attached = strictHost().Slices
		Expect(assigned(pod, oneGPU, cluster)).To(HavePrefix(none))
		oneGPU[0].Status.Allocation = &resourcev1.AllocationResult{}
		Expect(assigned(pod, oneGPU, clusterOf(strictHost()))).To(HavePrefix(none))
	})

	It("gets none that a quota would count", func() {
		cluster := clusterOf(strictHost())
		cluster.Quotas = []corev1.ResourceQuota{{ObjectMeta: metav1.ObjectMeta{Name: "team"}}}
		cluster.Quotas[0].Spec.Hard = corev1.ResourceList{"requests.nvidia.com/gpu": resource.MustParse("1")}
		Expect(assigned(pod, oneGPU, cluster)).To(Equal(oneToken))
		cluster.Quotas[0].Spec.Hard["requests."+gpuToken] = resource.MustParse("0")
		Expect(assigned(pod, oneGPU, cluster)).To(HavePrefix("ResourceQuota team limits"))
		pod.Labels = map[string]string{"kueue.x-k8s.io/managed": "true"}
		Expect(assigned(pod, oneGPU, clusterOf(strictHost()))).To(HavePrefix("Kueue"))
	})

	It("gets none if its selector is broken", func() {
		Expect(assigned(pod, claiming(exactly(gpu, 1, "device.attributes[")), clusterOf(strictHost()))).To(HavePrefix("no kubelet"))
	})
})

var _ = It("names the tokens of long classes validly, and apart", func() {
	long := strings.Repeat("a.", 125)
	Expect(content.IsLabelKey("requests." + string(tokens.Resource(long+"x")))).To(BeEmpty())
	Expect(tokens.Resource(long + "x")).NotTo(Equal(tokens.Resource(long + "y")))
})
