package kubelet

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/nearside-operator/nearside/internal/numa"
)

// The names of the kubelet's state files. The first two are in its root
// directory, the third in the device plugins' directory.
const (
	CPUStateFile    = "cpu_manager_state"
	MemoryStateFile = "memory_manager_state"
	DeviceStateFile = "kubelet_internal_checkpoint"
)

// State is the allocation data in the kubelet's state files and nothing else:
// device plugins' responses, which can hold secrets, have no place in it.
type State struct {
	// CPUPolicy and MemoryPolicy are empty when their file is absent.
	CPUPolicy    string `json:"cpuPolicy,omitempty"`
	MemoryPolicy string `json:"memoryPolicy,omitempty"`
	// SharedCPUs is the pool from which exclusive CPUs are taken.
	SharedCPUs numa.CPUSet `json:"sharedCPUs,omitempty"`
	// Pods can include pods that have ended.
	Pods   map[types.UID]Grants  `json:"pods,omitempty"`
	Memory map[int]MemoryAccount `json:"memory,omitempty"`
	// Registered has the sorted ids of the devices that were healthy at the last checkpoint.
	Registered map[corev1.ResourceName][]string `json:"registered,omitempty"`
}

// MemoryAccount is the memory manager's account of one zone.
type MemoryAccount struct {
	Assignments int   `json:"numberOfAssignments"`
	Cells       []int `json:"cells"`
	Types       map[corev1.ResourceName]struct {
		Allocatable uint64 `json:"allocatable"`
		Free        uint64 `json:"free"`
	} `json:"memoryMap"`
}

// ParseState reads the three state files of Kubernetes 1.31 to 1.38. A nil one is absent.
func ParseState(cpu, memory, devices []byte) (*State, error) {
	s := &State{Pods: map[types.UID]Grants{}}
	for _, file := range []struct {
		name    string
		content []byte
		read    func([]byte) error
	}{
		{CPUStateFile, cpu, s.readCPU},
		{MemoryStateFile, memory, s.readMemory},
		{DeviceStateFile, devices, s.readDevices},
	} {
		if file.content == nil {
			continue
		}
		if err := file.read(file.content); err != nil {
			return nil, fmt.Errorf("%s is damaged or in an unknown format: %w", file.name, err)
		}
	}
	return s, nil
}

var errNoPolicy = errors.New("it names no policy")

func (s *State) readCPU(content []byte) error {
	var file struct {
		PolicyName string                               `json:"policyName"`
		Shared     numa.CPUSet                          `json:"defaultCpuSet"`
		Entries    map[types.UID]map[string]numa.CPUSet `json:"entries"`
		PodEntries map[types.UID]struct {
			CPUSet numa.CPUSet `json:"cpuSet"`
		} `json:"podEntries"`
	}
	if err := decodeState(content, &file); err != nil {
		return err
	}
	s.CPUPolicy = file.PolicyName
	if s.CPUPolicy == "" {
		return errNoPolicy
	}
	s.SharedCPUs = file.Shared
	for uid, containers := range file.Entries {
		for name, cpus := range containers {
			s.grant(uid, name).CPUs = cpus
		}
	}
	for uid, entry := range file.PodEntries {
		s.grant(uid, podLevel).CPUs = entry.CPUSet
	}
	return nil
}

type memoryBlocks []struct {
	NUMAAffinity []int               `json:"numaAffinity"`
	Type         corev1.ResourceName `json:"type"`
	Size         uint64              `json:"size"`
}

func (blocks memoryBlocks) shares() []numa.Share {
	var shares []numa.Share
	for _, b := range blocks {
		shares = append(shares, numa.Share{Resource: b.Type, Zones: numa.MaskOf(b.NUMAAffinity...), Amount: bytesOf(b.Size)})
	}
	return shares
}

func (s *State) readMemory(content []byte) error {
	var file struct {
		PolicyName   string                                `json:"policyName"`
		MachineState map[int]MemoryAccount                 `json:"machineState"`
		Entries      map[types.UID]map[string]memoryBlocks `json:"entries"`
		PodEntries   map[types.UID]struct {
			MemoryBlocks memoryBlocks `json:"memoryBlocks"`
		} `json:"podEntries"`
	}
	if err := decodeState(content, &file); err != nil {
		return err
	}
	s.MemoryPolicy = file.PolicyName
	if s.MemoryPolicy == "" {
		return errNoPolicy
	}
	s.Memory = file.MachineState
	for uid, containers := range file.Entries {
		for name, blocks := range containers {
			s.grant(uid, name).Memory = blocks.shares()
		}
	}
	for uid, entry := range file.PodEntries {
		s.grant(uid, podLevel).Memory = entry.MemoryBlocks.shares()
	}
	return nil
}

func (s *State) readDevices(content []byte) error {
	var file struct {
		Data *struct {
			PodDeviceEntries []struct {
				PodUID        types.UID
				ContainerName string
				ResourceName  corev1.ResourceName
				DeviceIDs     map[int][]string
			}
			RegisteredDevices map[corev1.ResourceName][]string
		}
	}
	if err := json.Unmarshal(content, &file); err != nil {
		return err
	}
	if file.Data == nil {
		return errors.New("it has no Data")
	}
	for _, entry := range file.Data.PodDeviceEntries {
		for zone, ids := range entry.DeviceIDs {
			for _, id := range ids {
				s.grant(entry.PodUID, entry.ContainerName).Devices.add(entry.ResourceName, id, numa.MaskOf(zone))
			}
		}
	}
	s.Registered = file.Data.RegisteredDevices
	for _, ids := range s.Registered {
		slices.Sort(ids)
	}
	return nil
}

// decodeState reads the real content of a CPU or memory file. Since 1.37 that is
// a string in the field "data", beside an incomplete copy for older kubelets.
func decodeState[T any](content []byte, file *T) error {
	var envelope struct {
		Data string `json:"data"`
	}
	if err := json.Unmarshal(content, &envelope); err != nil {
		return err
	}
	if envelope.Data != "" {
		content = []byte(envelope.Data)
	}
	return json.Unmarshal(content, file)
}

func (s *State) grant(uid types.UID, container string) *Grant {
	if s.Pods[uid] == nil {
		s.Pods[uid] = Grants{}
	}
	if s.Pods[uid][container] == nil {
		s.Pods[uid][container] = &Grant{}
	}
	return s.Pods[uid][container]
}

// balanced reports whether the memory blocks add up to what the zones have
// given out. The memory manager saves the two in separate writes.
func (s *State) balanced() bool {
	balance := map[corev1.ResourceName]int64{}
	for _, account := range s.Memory {
		for resource, table := range account.Types {
			balance[resource] += bytesOf(table.Allocatable) - bytesOf(table.Free)
		}
	}
	for _, grants := range s.Pods {
		for container := range grants {
			_, blocks := grants.own(container)
			for _, block := range blocks {
				balance[block.Resource] -= block.Amount
			}
		}
	}
	for _, rest := range balance {
		if rest != 0 {
			return false
		}
	}
	return true
}
