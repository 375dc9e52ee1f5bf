package kubelet_test

import (
	"encoding/json"
	"strings"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	podresourcesv1 "k8s.io/kubelet/pkg/apis/podresources/v1"

	"github.com/nearside-operator/nearside/internal/exporter/kubelet"
	"github.com/nearside-operator/nearside/internal/numa"
)

func TestKubelet(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Reading a kubelet")
}

const nic corev1.ResourceName = "example.com/nic"

// busyNode has CPUs 0-3 and 4-7 in two zones, with CPU 0 reserved. No doubt about it has lasted.
func busyNode() *kubelet.Snapshot {
	zone := func(id int) numa.Zone {
		first := 4 * id
		return numa.Zone{ID: id, Cores: []numa.CoreGroup{{Socket: id, Cache: id, Cores: []numa.CPUSet{
			numa.CPUSetOf(first), numa.CPUSetOf(first + 1), numa.CPUSetOf(first + 2), numa.CPUSetOf(first + 3),
		}}}}
	}
	return &kubelet.Snapshot{
		Node:        "n",
		Machine:     []numa.Zone{zone(0), zone(1)},
		Config:      numa.Config{TopologyPolicy: numa.PolicySingleNUMANode},
		Allocatable: &podresourcesv1.AllocatableResourcesResponse{CpuIds: []int64{1, 2, 3, 4, 5, 6, 7}},
		List:        listing(entry("exporter")),
		State:       cpuState(`{}`),
		Lasting:     func(string) bool { return false },
	}
}

func cpuState(entries string) *kubelet.State {
	GinkgoHelper()
	state, err := kubelet.ParseState([]byte(`{"policyName":"static","entries":`+entries+`}`), nil, nil)
	Expect(err).NotTo(HaveOccurred())
	return state
}

func listing(pods ...*podresourcesv1.PodResources) *podresourcesv1.ListPodResourcesResponse {
	return &podresourcesv1.ListPodResourcesResponse{PodResources: pods}
}

// entry lists a pod whose container "app" has the CPUs.
func entry(name string, cpus ...int64) *podresourcesv1.PodResources {
	return &podresourcesv1.PodResources{Namespace: "ns", Name: name, Containers: []*podresourcesv1.ContainerResources{{Name: "app", CpuIds: cpus}}}
}

func device(id string, zones ...int64) *podresourcesv1.ContainerDevices {
	d := &podresourcesv1.ContainerDevices{ResourceName: string(nic), DeviceIds: []string{id}}
	if len(zones) > 0 {
		d.Topology = &podresourcesv1.TopologyInfo{}
	}
	for _, zone := range zones {
		d.Topology.Nodes = append(d.Topology.Nodes, &podresourcesv1.NUMANode{ID: zone})
	}
	return d
}

func container(name, cpu string) corev1.Container {
	return corev1.Container{Name: name, Resources: corev1.ResourceRequirements{Limits: corev1.ResourceList{
		corev1.ResourceCPU: resource.MustParse(cpu), corev1.ResourceMemory: resource.MustParse("1Gi"),
	}}}
}

// pod is a running Guaranteed pod with one container, "app". Its UID is its name in capitals.
func pod(name, cpu string, edits ...func(*corev1.Pod)) *kubelet.Pod {
	p := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: name, UID: types.UID(strings.ToUpper(name))},
		Spec:       corev1.PodSpec{Containers: []corev1.Container{container("app", cpu)}},
		Status:     corev1.PodStatus{Phase: corev1.PodRunning},
	}
	for _, edit := range edits {
		edit(p)
	}
	return kubelet.NewPod(p)
}

func pending(p *corev1.Pod)     { p.Status.Phase = corev1.PodPending }
func succeeded(p *corev1.Pod)   { p.Status.Phase = corev1.PodSucceeded }
func terminating(p *corev1.Pod) { p.DeletionTimestamp = new(metav1.Now()) }

func withInit(cpu string) func(*corev1.Pod) {
	return func(p *corev1.Pod) { p.Spec.InitContainers = []corev1.Container{container("init", cpu)} }
}

// holdings returns the report's pods in their published form.
func holdings(s *kubelet.Snapshot) (lines []string, err error) {
	report, err := s.Report()
	if err != nil {
		return nil, err
	}
	text, err := json.Marshal(report.Pods)
	if err != nil {
		return nil, err
	}
	err = json.Unmarshal(text, &lines)
	return lines, err
}
