// Package snapshottest builds snapshots for specs. Each builder starts healthy, so a spec states only what matters.
package snapshottest

import (
	"encoding/hex"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"

	nropv1 "github.com/nearside-operator/nearside/api/nodetopology/v1"
	"github.com/nearside-operator/nearside/internal/kubectl/snapshot"
	"github.com/nearside-operator/nearside/internal/numa"
	"github.com/nearside-operator/nearside/internal/wellknown"
)

// Now is when every snapshot is taken.
var Now = time.Date(2026, time.March, 2, 12, 0, 0, 0, time.UTC)

// GPU is the device of [Node.GPUs].
const GPU corev1.ResourceName = "example.com/gpu"

// Of returns a cluster with the nodes, whose one node group selects them all.
func Of(nodes ...*Node) *snapshot.Snapshot {
	available := []metav1.Condition{{Type: nropv1.ConditionAvailable, Status: metav1.ConditionTrue}}
	s := &snapshot.Snapshot{
		TypeMeta: metav1.TypeMeta{APIVersion: snapshot.APIVersion, Kind: snapshot.Kind},
		Taken:    metav1.NewTime(Now), Release: "v1.4.0", ServerVersion: "v1.37.2", Namespace: "nearside",
		Operators: []nropv1.NUMAResourcesOperator{{
			ObjectMeta: metav1.ObjectMeta{Name: nropv1.OperatorObjectName},
			Spec:       nropv1.NUMAResourcesOperatorSpec{NodeGroups: []nropv1.NodeGroup{{NodeSelector: &metav1.LabelSelector{}}}},
			Status:     nropv1.NUMAResourcesOperatorStatus{Conditions: available},
		}},
		Schedulers: []nropv1.NUMAResourcesScheduler{{
			ObjectMeta: metav1.ObjectMeta{Name: nropv1.SchedulerObjectName},
			Status:     nropv1.NUMAResourcesSchedulerStatus{Conditions: slices.Clone(available)},
		}},
	}
	for _, n := range nodes {
		s.Nodes, s.Pods = append(s.Nodes, n.Object), append(s.Pods, n.pods...)
		if n.Exporter != nil {
			s.Pods = append(s.Pods, *n.Exporter)
		}
		if n.Report != nil {
			topology, err := numa.Encode(n.Report)
			utilruntime.Must(err)
			topology.Labels = map[string]string{wellknown.ManagedByLabel: wellknown.ManagedBy}
			s.Topologies = append(s.Topologies, *topology)
		}
	}
	return s
}

// Node builds a node, with its report and its pods. Report and Exporter may be set to nil.
type Node struct {
	Object   corev1.Node
	Report   *numa.Report
	Exporter *corev1.Pod
	pods     []corev1.Pod
}

// NewNode is an idle single-numa-node machine of pool "cnf". Each of its two zones has 16 CPUs in two-thread cores, and 64Gi.
func NewNode(name string) *Node {
	const cpusPerZone, bytesPerZone = 18, 64 << 30
	r := &numa.Report{Node: name, Origin: numa.Origin{Exporter: "v1.4.0"}, Config: numa.Config{
		Source: "configz", TopologyPolicy: numa.PolicySingleNUMANode, CPUPolicy: numa.CPUPolicyStatic, MemoryPolicy: numa.MemoryPolicyStatic,
		ReservedSystemCPUs: "0-1,18-19", HasReservedMemory: true,
	}}
	for id := range 2 {
		var cores []numa.CPUSet
		for cpu := id * cpusPerZone; cpu < (id+1)*cpusPerZone; cpu += 2 {
			cores = append(cores, numa.CPUSetOf(cpu, cpu+1))
		}
		r.Reserved = r.Reserved.Union(cores[0])
		r.Zones = append(r.Zones, numa.Zone{
			ID: id, Cores: []numa.CoreGroup{{Socket: id, Cache: id, Cores: cores}}, Cells: numa.MaskOf(id),
			Memory: []numa.ZoneMemory{{Type: corev1.ResourceMemory, Capacity: bytesPerZone, Allocatable: bytesPerZone, Free: bytesPerZone}},
		})
	}
	exporter := NewPod("exporter-"+name).OwnedBy("DaemonSet", "exporter").Label(wellknown.ExporterLabel, wellknown.Exporter).Label(wellknown.PoolLabel, "cnf").On(name)
	exporter.Namespace = "nearside"
	return &Node{Report: r, Exporter: exporter.Pod, Object: corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{corev1.LabelHostname: name}},
		Status: corev1.NodeStatus{
			NodeInfo:    corev1.NodeSystemInfo{KubeletVersion: "v1.37.2"},
			Allocatable: corev1.ResourceList{"cpu": resource.MustParse("32"), "memory": resource.MustParse("128Gi"), "pods": resource.MustParse("110")},
		},
	}}
}

// With applies any change.
func (n *Node) With(change func(*Node)) *Node {
	change(n)
	return n
}

// Kubelet changes the kubelet's configuration.
func (n *Node) Kubelet(change func(*numa.Config)) *Node {
	change(&n.Report.Config)
	return n
}

// Policy sets the Topology Manager's policy.
func (n *Node) Policy(policy numa.Policy) *Node {
	return n.Kubelet(func(c *numa.Config) { c.TopologyPolicy = policy })
}

// FullCores turns full-pcpus-only on.
func (n *Node) FullCores() *Node {
	return n.Kubelet(func(c *numa.Config) { c.CPUOptions = map[string]string{numa.OptionFullCores: "true"} })
}

// Pool moves the node to another pool.
func (n *Node) Pool(name string) *Node {
	n.Exporter.Labels[wellknown.PoolLabel] = name
	return n
}

// Label adds a label.
func (n *Node) Label(key, value string) *Node {
	n.Object.Labels[key] = value
	return n
}

// Taint adds a NoSchedule taint.
func (n *Node) Taint(key string) *Node {
	n.Object.Spec.Taints = append(n.Object.Spec.Taints, corev1.Taint{Key: key, Effect: corev1.TaintEffectNoSchedule})
	return n
}

// GPUs gives each zone that many.
func (n *Node) GPUs(count int) *Node {
	n.Report.Devices = []numa.DevicePool{{Resource: GPU, Groups: []numa.DeviceGroup{{Zones: numa.MaskOf(0), Healthy: count}, {Zones: numa.MaskOf(1), Healthy: count}}}}
	n.Object.Status.Allocatable[GPU] = *resource.NewQuantity(int64(2*count), resource.DecimalSI)
	return n
}

// Bind puts a pod on the node, and leaves it out of the report.
func (n *Node) Bind(pod Pod) *Node {
	n.pods = append(n.pods, *pod.On(n.Object.Name).Pod)
	return n
}

// Run puts a Guaranteed pod of one container on the node, and reports that it holds its CPUs and memory in the zone.
func (n *Node) Run(zone int, pod Pod) *Node {
	z, c := &n.Report.Zones[zone], pod.Spec.Containers[0]
	free := z.CPUs().Without(n.Report.Reserved)
	for i := range n.Report.Pods {
		free = free.Without(n.Report.Pods[i].CPUs())
	}
	bytes := c.Resources.Limits.Memory().Value()
	z.Memory[0].Free -= bytes
	z.Assignments++
	n.Report.Pods = append(n.Report.Pods, numa.Holding{UID: pod.UID, Containers: []numa.ContainerHolding{{
		Name: c.Name, CPUs: numa.CPUSetOf(free.IDs()[:c.Resources.Limits.Cpu().Value()]...),
		Memory: []numa.Share{{Resource: corev1.ResourceMemory, Zones: numa.MaskOf(zone), Amount: bytes}},
	}}})
	return n.Bind(pod)
}

// Free leaves each zone that many CPUs. The rest go to pods without a controller, named as in "worker-fill-0".
func (n *Node) Free(cpus ...int) *Node {
	for zone, free := range cpus {
		if free < 16 {
			n.Run(zone, Pinned(n.Object.Name+"-fill-"+numa.MaskOf(zone).String(), 16-free))
		}
	}
	return n
}

func uidOf(name string) types.UID { return types.UID(hex.EncodeToString([]byte(name))) }
