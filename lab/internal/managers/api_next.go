//go:build kubernetes_next

package managers

import memorystate "k8s.io/kubernetes/pkg/kubelet/cm/memorymanager/state"

// This file has what differs in the Kubernetes of lab/next.mod.

const mergesPreferredFirst = true

func (m *managers) podMemory(uid string) []memorystate.Block {
	return m.memory.GetPodMemory(quiet, uid)
}
