// Package cloud simulates machines and workload clusters. Given how far a machine has started,
// it keeps the objects and the state that a kubelet, kubeadm and etcd would have made.
package cloud

import (
	"maps"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/types"
)

// Manager holds the clusters of one process, by the names of their InMemoryClusters.
// It is safe for concurrent use.
type Manager interface {
	// Add publishes a cluster, in place of any other of its name.
	Add(*Cluster)
	// Cluster returns nil if there is none of that name.
	Cluster(types.NamespacedName) *Cluster
	Clusters() []*Cluster
	// Remove drops a cluster with all its machines.
	Remove(types.NamespacedName)

	// RunMachine brings a machine of a cluster up to date. Parts that have started never stop.
	RunMachine(*Cluster, Machine) error
	// StopMachine takes a machine, and all that ran on it, out of whichever cluster has it.
	StopMachine(types.NamespacedName)
}

// NewManager returns a manager without clusters.
func NewManager() Manager {
	return &manager{clusters: map[types.NamespacedName]*Cluster{}, clusterOf: map[types.NamespacedName]*Cluster{}}
}

type manager struct {
	mu       sync.RWMutex
	clusters map[types.NamespacedName]*Cluster
	// clusterOf gives the cluster of each machine, whose object may be gone before it is reconciled.
	clusterOf map[types.NamespacedName]*Cluster
}

func (m *manager) Add(c *Cluster) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.clusters[c.Key] = c
}

func (m *manager) Cluster(key types.NamespacedName) *Cluster {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return m.clusters[key]
}

func (m *manager) Clusters() []*Cluster {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return slices.Collect(maps.Values(m.clusters))
}

func (m *manager) Remove(key types.NamespacedName) {
	m.mu.Lock()
	defer m.mu.Unlock()
	c := m.clusters[key]
	if c == nil {
		return
	}
	delete(m.clusters, key)
	for _, name := range c.Machines() {
		delete(m.clusterOf, types.NamespacedName{Namespace: key.Namespace, Name: name})
	}
}

func (m *manager) RunMachine(c *Cluster, spec Machine) error {
	key := types.NamespacedName{Namespace: c.Key.Namespace, Name: spec.Name}
	m.mu.Lock()
	former := m.clusterOf[key]
	m.clusterOf[key] = c
	m.mu.Unlock()
	if former != nil && former != c {
		former.stop(spec.Name)
	}
	return c.run(spec)
}

func (m *manager) StopMachine(key types.NamespacedName) {
	m.mu.Lock()
	c := m.clusterOf[key]
	delete(m.clusterOf, key)
	m.mu.Unlock()
	if c != nil {
		c.stop(key.Name)
	}
}
