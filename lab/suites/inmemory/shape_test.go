package inmemory_test

import (
	"fmt"
	"math/rand/v2"
	"os"

	nrtv1alpha2 "github.com/k8stopologyawareschedwg/noderesourcetopology-api/pkg/apis/topology/v1alpha2"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"

	infrav1 "github.com/nearside-operator/nearside/api/infrastructure/v1alpha1"
	"github.com/nearside-operator/nearside/internal/module/inmemory/cloud"
	"github.com/nearside-operator/nearside/internal/module/inmemory/store"
	"github.com/nearside-operator/nearside/internal/numa"
	. "github.com/nearside-operator/nearside/internal/testcluster/helpers"
	"github.com/nearside-operator/nearside/lab/internal/assets"
	"github.com/nearside-operator/nearside/lab/internal/fleet"
	"github.com/nearside-operator/nearside/lab/internal/managers"
	"github.com/nearside-operator/nearside/lab/internal/process"
)

var _ = DescribeTable("The same words, as a shape and as a group of a fleet, give the node and the verdicts of the kubelet's own managers", func(words string) {
	var shape infrav1.Shape
	var group fleet.Group
	Expect(yaml.UnmarshalStrict([]byte(words), &shape)).To(Succeed())
	Expect(yaml.UnmarshalStrict([]byte(words), &group)).To(Succeed())

	cluster := cloud.NewCluster(types.NamespacedName{}, "")
	Expect(cloud.NewManager().RunMachine(cluster, cloud.Machine{Name: "node", Version: Must(assets.KubernetesVersion()), Shape: &shape, Node: true})).To(Succeed())
	node := Must(cluster.Store.Get(store.Key{Kind: store.Nodes, Name: "node"})).(*corev1.Node)
	report := Must(numa.Decode(Must(cluster.Store.Get(store.Key{Kind: store.Topologies, Name: "node"})).(*nrtv1alpha2.NodeResourceTopology)))
	Expect(report.Inexact).To(BeEmpty())

	dir := Must(os.MkdirTemp(process.ScratchParent(), "shape-"))
	DeferCleanup(os.RemoveAll, dir)
	judge := Must(managers.New(fleet.Hardware(&group), &group.Kubelet, dir))
	for name, devices := range fleet.Devices(&group) {
		Expect(judge.SetDevices(name, devices)).To(Succeed())
	}
	capacity, allocatable := judge.Resources()
	Expect(node.Status.Capacity).To(BeComparableTo(capacity))
	Expect(node.Status.Allocatable).To(BeComparableTo(allocatable))

	random, verdicts := rand.New(rand.NewPCG(1, 1)), map[bool]int{}
	var running []*corev1.Pod
	for i := range 60 {
		if len(running) > 0 && random.IntN(4) == 0 {
			Must(cluster.Store.Delete(store.KeyOf(running[0]), metav1.DeleteOptions{}))
			judge.End(running[0].UID)
			running = running[1:]
		}
		pod := randomPod(i, random, &group)
		pod.Spec.NodeName = node.Name
		pod = Must(cluster.Store.Create(pod, store.Durable)).(*corev1.Pod).DeepCopy()
		cluster.SyncPods()
		status, verdict := Must(cluster.Store.Get(store.KeyOf(pod))).(*corev1.Pod).Status, judge.Admit(pod)
		Expect(status.Reason).To(Equal(verdict.Reason), "pod %d: %s", i, status.Message)
		Expect(status.Phase).NotTo(BeEmpty())
		verdicts[verdict.Admit]++
		if verdict.Admit {
			running = append(running, pod)
		}
	}
	Expect(verdicts).To(HaveLen(2))
},
	Entry("with pinned memory, huge pages and devices", `{
  zones: 2, coresPerZone: 9, threadsPerCore: 2, memoryPerZone: 32Gi, hugepagesPerZone: {hugepages-1Gi: 8Gi}, devicesPerZone: {example.com/nic: 2},
  kubelet: {topologyManagerPolicy: single-numa-node, cpuManagerPolicy: static, cpuManagerPolicyOptions: {full-pcpus-only: "true"},
    reservedSystemCPUs: "0,9,18,27", memoryManagerPolicy: Static, systemReserved: {memory: 3996Mi}, reservedMemory: [{numaNode: 0, limits: {memory: 4Gi}}]}}`),
	Entry("with two zones to a socket, and small caches", `{
  zones: 4, sockets: 2, coresPerZone: 10, coresPerL3: 4, memoryPerZone: 64Gi,
  kubelet: {topologyManagerPolicy: restricted, topologyManagerScope: pod, topologyManagerPolicyOptions: {prefer-closest-numa-nodes: "true"},
    cpuManagerPolicy: static, cpuManagerPolicyOptions: {prefer-align-cpus-by-uncorecache: "true"}, reservedSystemCPUs: "0-2", maxPods: 250}}`),
	Entry("with zones that differ", `{
  zones: 3, coresPerZone: [12, 6, 8], threadsPerCore: 2, memoryPerZone: [48Gi, 16Gi, 32Gi], hugepagesPerZone: {hugepages-1Gi: [8Gi, 0, 4Gi]},
  devicesPerZone: {example.com/gpu: [4, 0, 2]},
  kubelet: {topologyManagerPolicy: restricted, cpuManagerPolicy: static, reservedSystemCPUs: "0,26",
    memoryManagerPolicy: Static, systemReserved: {memory: 924Mi}, reservedMemory: [{numaNode: 0, limits: {memory: 1Gi}}]}}`),
	Entry("with only devices aligned", `{
  zones: 2, coresPerZone: 64, memoryPerZone: 1Ti, devicesPerZone: {example.com/gpu: 4},
  kubelet: {topologyManagerPolicy: single-numa-node, systemReserved: {cpu: 500m, memory: 1Gi}, kubeReserved: {cpu: "1", memory: 2Gi}}}`),
)

func randomPod(n int, random *rand.Rand, group *fleet.Group) *corev1.Pod {
	limits := corev1.ResourceList{
		corev1.ResourceCPU:    *resource.NewQuantity(1+random.Int64N(12), resource.DecimalSI),
		corev1.ResourceMemory: *resource.NewQuantity((1+random.Int64N(12))<<30, resource.BinarySI),
	}
	for name := range group.DevicesPerZone {
		limits[corev1.ResourceName(name)] = *resource.NewQuantity(random.Int64N(3), resource.DecimalSI)
	}
	for name := range group.HugepagesPerZone {
		limits[name] = *resource.NewQuantity((1+random.Int64N(4))<<30, resource.BinarySI)
	}
	name := fmt.Sprint("pod-", n)
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: name, UID: types.UID(name)},
		Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "app", Image: "app", Resources: corev1.ResourceRequirements{Limits: limits}}}},
	}
	managers.Default(pod)
	return pod
}
