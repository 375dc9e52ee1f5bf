package main

import (
	"encoding/json"
	"fmt"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	podresourcesv1 "k8s.io/kubelet/pkg/apis/podresources/v1"

	"github.com/nearside-operator/nearside/internal/exporter/kubelet"
	"github.com/nearside-operator/nearside/internal/numa"
)

type admissionCase struct {
	Name string       `json:"name"`
	Node recordedNode `json:"node"`
	Pod  corev1.Pod   `json:"pod"`
}

type recordedNode struct {
	Machine struct {
		Zones []recordedZone `json:"zones"`
	} `json:"machine"`
	KubeletVersion     string          `json:"kubeletVersion"`
	KubeletConfig      json.RawMessage `json:"kubeletConfig"`
	Allocatable        json.RawMessage `json:"allocatable"`
	PodResources       json.RawMessage `json:"podResources"`
	CPUManagerState    stateFile       `json:"cpuManagerState"`
	MemoryManagerState stateFile       `json:"memoryManagerState"`
	DeviceCheckpoint   stateFile       `json:"deviceCheckpoint"`
	ActivePods         []corev1.Pod    `json:"activePods"`
}

type recordedZone struct {
	ID        int                           `json:"id"`
	Socket    int                           `json:"socket"`
	Cores     [][]int                       `json:"cores"`
	Memory    int64                         `json:"memory"`
	HugePages map[corev1.ResourceName]int64 `json:"hugepages"`
	Distances []int                         `json:"distances"`
}

// stateFile is a file's content, or nil if it was recorded as null.
type stateFile []byte

func (f *stateFile) UnmarshalJSON(data []byte) error {
	if string(data) != "null" {
		*f = append(*f, data...)
	}
	return nil
}

func (n *recordedNode) snapshot(name string, stateFiles bool) (*kubelet.Snapshot, error) {
	s := &kubelet.Snapshot{
		Node:        name,
		Allocatable: &podresourcesv1.AllocatableResourcesResponse{},
		List:        &podresourcesv1.ListPodResourcesResponse{},
	}
	for _, zone := range n.Machine.Zones {
		s.Machine = append(s.Machine, zone.read(n.pageSizes()))
	}
	for i := range n.ActivePods {
		s.Pods = append(s.Pods, kubelet.NewPod(&n.ActivePods[i]))
	}
	var err error
	if s.Config, err = kubelet.ParseConfig(n.KubeletConfig); err != nil {
		return nil, fmt.Errorf("node.kubeletConfig: %w", err)
	}
	s.Config.Version = n.KubeletVersion
	if err := readReply(n.Allocatable, s.Allocatable); err != nil {
		return nil, fmt.Errorf("node.allocatable: %w", err)
	}
	if err := readReply(n.PodResources, s.List); err != nil {
		return nil, fmt.Errorf("node.podResources: %w", err)
	}
	if stateFiles {
		s.State, err = kubelet.ParseState(n.CPUManagerState, n.MemoryManagerState, n.DeviceCheckpoint)
	}
	return s, err
}

func readReply(data json.RawMessage, reply proto.Message) error {
	if len(data) == 0 || string(data) == "null" {
		return nil
	}
	return protojson.UnmarshalOptions{DiscardUnknown: true}.Unmarshal(data, reply)
}

// pageSizes lists the sizes that any zone has. Linux shows each of them in every zone.
func (n *recordedNode) pageSizes() sets.Set[corev1.ResourceName] {
	sizes := sets.New[corev1.ResourceName]()
	for _, zone := range n.Machine.Zones {
		sizes = sizes.Union(sets.KeySet(zone.HugePages))
	}
	return sizes
}

func (z recordedZone) read(pageSizes sets.Set[corev1.ResourceName]) numa.Zone {
	zone := numa.Zone{ID: z.ID, Distances: z.Distances, Memory: []numa.ZoneMemory{{Type: corev1.ResourceMemory, Capacity: z.Memory}}}
	for size := range pageSizes {
		zone.Memory = append(zone.Memory, numa.ZoneMemory{Type: size, Capacity: z.HugePages[size]})
	}
	group := numa.CoreGroup{Socket: z.Socket, Cache: z.Socket}
	for _, threads := range z.Cores {
		group.Cores = append(group.Cores, numa.CPUSetOf(threads...))
	}
	if len(group.Cores) > 0 {
		zone.Cores = []numa.CoreGroup{group}
	}
	return zone
}
