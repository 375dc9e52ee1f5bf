package tokens_test

import (
	"context"
	"fmt"
	"strings"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/nearside-operator/nearside/internal/machine"
	"github.com/nearside-operator/nearside/internal/module/tokens"
	"github.com/nearside-operator/nearside/internal/numa"
	"github.com/nearside-operator/nearside/internal/numa/dra"
	. "github.com/nearside-operator/nearside/internal/testcluster/helpers"
)

func TestTokens(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Tokens")
}

const (
	gpu = machine.NVIDIADriver
	nic = machine.NetDriver
	// cpusPerZone counts the one that zone 0 reserves.
	cpusPerZone = 16
)

var gpuToken = tokens.Resource(gpu)

// host is a node with two zones, each with 4 GPUs and a NIC. Its agent lists what the node called for when it was last settled.
type host struct{ tokens.NodeInput }

func newHost(name, policy string) *host {
	GinkgoHelper()
	fleet := Must(machine.ReadFleet("fleet", strings.NewReader(fmt.Sprintf(`
- {name: gpu, zones: 2, coresPerZone: %d, memoryPerZone: 64Gi,
   draDevices: [{driver: %s, perZone: 4, extendedResourceName: nvidia.com/gpu}, {driver: %s, perZone: 1}],
   kubelet: {topologyManagerPolicy: %s, cpuManagerPolicy: static, reservedSystemCPUs: "0"}}`, cpusPerZone, gpu, nic, policy))))
	idle := Must(fleet[0].Machine().Idle())
	h := &host{tokens.NodeInput{Object: new(fleet[0].Node(name, idle)), Report: idle.Report, Classes: fleet.DeviceClasses()}}
	for _, slice := range machine.Slices(name, 1, fleet[0].DRA()) {
		h.Slices = append(h.Slices, &slice)
	}
	return h.settle()
}

func strictHost() *host { return newHost("strict", "single-numa-node") }

func (h *host) node() *tokens.Node { return tokens.NewNode(context.Background(), h.NodeInput) }

// settle has the agent list the node's offer.
func (h *host) settle() *host {
	offer := h.node().Offer(tokens.Relief{})
	h.Report = offer.In(h.Report)
	h.Agent = &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{tokens.OfferAnnotation: offer.String()}},
		Status:     corev1.PodStatus{Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}},
	}
	for _, pool := range offer {
		h.Object.Status.Capacity[pool.Resource] = resource.MustParse("1")
	}
	return h
}

func (h *host) with(change func(*host)) *host {
	change(h)
	return h
}

func agentDown(h *host) { h.Agent = nil }

// reserve gives GPUs to a new pod. Those from 0 to 3 are in zone 0.
func (h *host) reserve(pod *corev1.Pod, gpus ...int) *corev1.Pod {
	pod.UID = types.UID(fmt.Sprint("pod-", len(h.Pods)))
	claim := &resourcev1.ResourceClaim{Status: resourcev1.ResourceClaimStatus{
		Allocation: &resourcev1.AllocationResult{}, ReservedFor: []resourcev1.ResourceClaimConsumerReference{{Resource: "pods", UID: pod.UID}},
	}}
	for _, index := range gpus {
		results := &claim.Status.Allocation.Devices.Results
		*results = append(*results, resourcev1.DeviceRequestAllocationResult{Driver: gpu, Pool: h.Object.Name, Device: fmt.Sprint("gpu-", index)})
	}
	h.Pods, h.Claims = append(h.Pods, *pod), append(h.Claims, claim)
	return pod
}

// taken has a pod without tokens claim the GPUs.
func (h *host) taken(gpus ...int) *host {
	h.reserve(&corev1.Pod{}, gpus...)
	return h.settle()
}

// holding runs a pod that has these GPUs, and as many tokens from one zone.
func (h *host) holding(zone int, gpus ...int) *host {
	pod := h.reserve(newPod(fmt.Sprintf("app %s=%d", gpuToken, len(gpus))), gpus...)
	h.Report.Pods = append(h.Report.Pods, numa.Holding{UID: pod.UID, Containers: []numa.ContainerHolding{
		{Name: "app", Devices: []numa.Share{{Resource: gpuToken, Zones: numa.MaskOf(zone), Amount: int64(len(gpus))}}},
	}})
	return h.settle()
}

// busy runs a pod that has all the CPUs of zone 0.
func (h *host) busy() *host {
	h.Report.Pods = append(h.Report.Pods, numa.Holding{UID: "busy", Containers: []numa.ContainerHolding{
		{Name: "app", CPUs: Must(numa.ParseCPUSet(fmt.Sprint("1-", cpusPerZone-1)))},
	}})
	return h
}

func clusterOf(hosts ...*host) *tokens.Cluster {
	cluster := &tokens.Cluster{Classes: hosts[0].Classes}
	for _, h := range hosts {
		cluster.Nodes = append(cluster.Nodes, h.node())
	}
	return cluster
}

// newPod has a container for each text, such as "app cpu=4 claim". One named init is an init container.
func newPod(containers ...string) *corev1.Pod {
	pod := &corev1.Pod{}
	for _, text := range containers {
		words := strings.Fields(text)
		c := corev1.Container{Name: words[0], Resources: corev1.ResourceRequirements{Limits: corev1.ResourceList{"memory": resource.MustParse("1Gi")}}}
		for _, word := range words[1:] {
			if name, amount, isLimit := strings.Cut(word, "="); isLimit {
				c.Resources.Limits[corev1.ResourceName(name)] = resource.MustParse(amount)
			} else {
				c.Resources.Claims = append(c.Resources.Claims, corev1.ResourceClaim{Name: word})
			}
		}
		c.Resources.Requests = c.Resources.Limits.DeepCopy()
		if c.Name == "init" {
			pod.Spec.InitContainers = append(pod.Spec.InitContainers, c)
		} else {
			pod.Spec.Containers = append(pod.Spec.Containers, c)
		}
	}
	return pod
}

func annotated(pod *corev1.Pod, key, value string) *corev1.Pod {
	metav1.SetMetaDataAnnotation(&pod.ObjectMeta, key, value)
	return pod
}

func exactly(class string, count int64, selectors ...string) resourcev1.DeviceRequest {
	request := resourcev1.DeviceRequest{Name: class, Exactly: &resourcev1.ExactDeviceRequest{DeviceClassName: class, Count: count}}
	for _, expression := range selectors {
		request.Exactly.Selectors = append(request.Exactly.Selectors, resourcev1.DeviceSelector{CEL: &resourcev1.CELDeviceSelector{Expression: expression}})
	}
	return request
}

const inZoneOne = `device.attributes["resource.kubernetes.io"].numaNode == 1`

// claiming returns the claim that containers name "claim".
func claiming(requests ...resourcev1.DeviceRequest) []dra.Claim {
	claim := &resourcev1.ResourceClaim{}
	claim.Spec.Devices.Requests = requests
	return []dra.Claim{{Ref: "claim", ResourceClaim: claim}}
}
