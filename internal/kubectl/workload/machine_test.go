package workload_test

import (
	"fmt"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nearside-operator/nearside/internal/kubectl/workload"
)

func machine(domain, rest string) string {
	return object(kubevirt, "VirtualMachine", fmt.Sprintf("spec: {runStrategy: Always, template: {%s spec: {domain: {%s}}}}", rest, domain))
}

func requestsOf(pod *corev1.Pod) corev1.ResourceList {
	return pod.Spec.Containers[0].Resources.Requests
}

const (
	isolated   = "cpu: {cores: 4, dedicatedCpuPlacement: true, isolateEmulatorThread: true}, memory: {guest: 4Gi}"
	evenParity = "metadata: {annotations: {alpha.kubevirt.io/EmulatorThreadCompleteToEvenParity: ''}},"
	// pageTables is a 512th of 4Gi, once that is rounded up to kilobytes.
	pageTables = 8388609
)

var _ = DescribeTable("a launcher pod",
	func(domain, rest, cpu string, mebibytes int, others map[string]string) {
		requests := requestsOf(one(machine(domain, rest)).Templates[0].Pod)
		Expect(requests.Cpu().String()).To(Equal(cpu))
		Expect(requests.Memory().Value()).To(BeEquivalentTo(mebibytes<<20 + pageTables))
		delete(requests, "cpu")
		delete(requests, "memory")
		Expect(amounts(requests)).To(Equal(others))
	},
	Entry("shares its CPUs ten to one", "cpu: {sockets: 2, cores: 2}, memory: {guest: 4Gi}", "", "400m", 4096+240+32+8+32, map[string]string{}),
	Entry("has a CPU for the emulator thread", isolated, "", "5", 4096+312+100, map[string]string{}),
	Entry("has two for an even total", isolated, evenParity, "6", 4096+412, map[string]string{}),
	Entry("has one where that makes it even", "cpu: {cores: 3, dedicatedCpuPlacement: true, isolateEmulatorThread: true}, memory: {guest: 4Gi}", evenParity,
		"4", 4096+404, map[string]string{}),
	Entry("takes its CPUs from a request", "cpu: {dedicatedCpuPlacement: true}, resources: {requests: {cpu: 4, memory: 4Gi}}", "", "4", 4096+412, map[string]string{}),
	Entry("keeps only the overhead in plain memory", "memory: {guest: 4Gi, hugepages: {pageSize: 1Gi}}", "", "100m", 288, map[string]string{"hugepages-1Gi": "4Gi"}),
	Entry("has its devices, and a gibibyte for them", "memory: {guest: 4Gi}, devices: {gpus: [{deviceName: a.io/gpu}, {deviceName: a.io/gpu}], hostDevices: [{deviceName: a.io/qat}]}", "",
		"100m", 4096+288+1024, map[string]string{"a.io/gpu": "2", "a.io/qat": "1"}),
)

var _ = Describe("a virtual machine", func() {
	It("with dedicated CPUs is Guaranteed in every container", func() {
		pod := one(object(kubevirt, "VirtualMachineInstance", "spec: {domain: {"+isolated+"}, volumes: [{name: os, containerDisk: {image: x}}]}")).Templates[0].Pod
		containers := append(pod.Spec.InitContainers, pod.Spec.Containers...)
		Expect(containers).To(HaveLen(3))
		for _, c := range containers {
			Expect(c.Resources.Requests).To(And(HaveLen(2), BeComparableTo(c.Resources.Limits)), c.Name)
		}
	})

	It("gets its networks' devices, and its instance type's size", func() {
		vm := object(kubevirt, "VirtualMachine", "spec: {instancetype: {name: du}, template: {spec: {networks: [{pod: {}}, {multus: {networkName: front}}]}}}")
		size := object("instancetype.kubevirt.io/v1beta1", "VirtualMachineClusterInstancetype", "spec: {cpu: {guest: 6, dedicatedCPUPlacement: true}, memory: {guest: 1Gi}}")
		w := one(vm, size, network("front, namespace: ran", "k8s.v1.cni.cncf.io/resourceName: example.com/vf"))
		Expect(limitsOf(w.Templates[0])).To(And(HaveKeyWithValue("cpu", "6"), HaveKeyWithValue("example.com/vf", "1")))
		Expect(w).To(noting("it is stopped"))
		Expect(w.Templates[0].Resized(corev1.ResourceList{"cpu": resource.MustParse("4")}).Message).To(Equal("set instancetype.spec.cpu.guest to 4"))
		Expect(one(vm).Blockers).To(ConsistOf(ContainSubstring(`instance type "du" cannot be read`)))
	})

	It("needs KubeVirt's labels and devices where a node has them", func() {
		node := corev1.Node{
			ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{"kubevirt.io/schedulable": "true", "cpumanager": "false"}},
			Status:     corev1.NodeStatus{Allocatable: corev1.ResourceList{"devices.kubevirt.io/kvm": resource.MustParse("1k")}},
		}
		t := readIn(workload.Cluster{Nodes: []corev1.Node{node}}, machine(isolated, "")).Workloads[0].Templates[0]
		Expect(t.Pod.Spec.NodeSelector).To(Equal(map[string]string{"kubevirt.io/schedulable": "true", "cpumanager": "true"}))
		Expect(limitsOf(t)).To(HaveKeyWithValue("devices.kubevirt.io/kvm", "1"))
		Expect(one(machine(isolated, "")).Templates[0].Pod.Spec.NodeSelector).To(BeEmpty())
	})
})

var _ = DescribeTable("a new request in a machine's own fields",
	func(domain string, name corev1.ResourceName, amount, message, got string) {
		t := one(machine(domain, "")).Templates[0]
		before := t.Pod.DeepCopy()
		variant := t.Resized(corev1.ResourceList{name: resource.MustParse(amount)})
		Expect(t.Resized(nil)).To(BeNil())
		Expect(t.Pod).To(Equal(before))
		if message == "" {
			Expect(variant).To(BeNil())
			return
		}
		Expect(variant.Message).To(MatchRegexp(message))
		Expect(amounts(requestsOf(variant.Pod))).To(HaveKeyWithValue(string(name), got))
	},
	Entry(nil, isolated, corev1.ResourceCPU, "6", `^set spec.template.spec.domain.cpu.cores to 5$`, "6"),
	Entry(nil, "cpu: {sockets: 4, threads: 2, dedicatedCpuPlacement: true}, memory: {guest: 1Gi}", corev1.ResourceCPU, "6", `^set \S+sockets to 3$`, "6"),
	Entry(nil, "cpu: {sockets: 2, cores: 4, dedicatedCpuPlacement: true}, memory: {guest: 1Gi}", corev1.ResourceCPU, "7", `cores to 7, and set \S+sockets to 1$`, "7"),
	Entry(nil, "cpu: {dedicatedCpuPlacement: true}, resources: {limits: {cpu: 8, memory: 1Gi}}", corev1.ResourceCPU, "6", `^set \S+resources.limits.cpu to 6$`, "6"),
	Entry(nil, isolated, corev1.ResourceCPU, "4900m", `dedicatedCpuPlacement to false$`, "400m"),
	Entry(nil, isolated, corev1.ResourceCPU, "1", "", ""),
	Entry(nil, "memory: {guest: 8Gi, hugepages: {pageSize: 1Gi}}", corev1.ResourceName("hugepages-1Gi"), "6Gi", `memory.guest to 6Gi$`, "6Gi"),
	Entry(nil, "memory: {guest: 8Gi, hugepages: {pageSize: 1Gi}}", corev1.ResourceMemory, "100Mi", "", ""),
	Entry(nil, "memory: {guest: 1Gi}, devices: {gpus: [{deviceName: a.io/gpu}, {deviceName: a.io/gpu}, {deviceName: a.io/gpu}]}", corev1.ResourceName("a.io/gpu"), "2",
		`^remove 1 of the a.io/gpu from \S+devices.gpus$`, "2"),
)
