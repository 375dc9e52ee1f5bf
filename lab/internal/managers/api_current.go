//go:build !kubernetes_next

package managers

import memorystate "k8s.io/kubernetes/pkg/kubelet/cm/memorymanager/state"

// mergesPreferredFirst is whether the merge of all hints is skipped where the preferred ones agree.
const mergesPreferredFirst = false

func (m *managers) podMemory(uid string) []memorystate.Block { return m.memory.GetPodMemory(uid) }
