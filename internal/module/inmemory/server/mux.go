// Package server serves in-memory clusters: each on a port of its own, with its Kubernetes API,
// port-forward and etcd's membership calls, to clients that its own authorities have signed.
package server

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"net"
	"net/netip"
	"sync"
	"syscall"

	"google.golang.org/grpc"
	"k8s.io/apimachinery/pkg/types"
	utilnet "k8s.io/apimachinery/pkg/util/net"

	"github.com/nearside-operator/nearside/internal/module/inmemory/cloud"
)

// WorkloadClustersMux gives out ports, and serves a cluster on each. It is safe for concurrent use.
type WorkloadClustersMux struct {
	host  netip.Addr
	ports utilnet.PortRange
	// etcd serves every cluster. A call's context says which, and which member.
	etcd *grpc.Server

	mu        sync.Mutex
	closed    bool
	endpoints map[types.NamespacedName]*endpoint
	// claims and claimed map clusters to ports, and back.
	claims  map[types.NamespacedName]int
	claimed map[int]types.NamespacedName
}

// NewWorkloadClustersMux returns a mux that listens on one address only.
func NewWorkloadClustersMux(host netip.Addr, ports utilnet.PortRange) *WorkloadClustersMux {
	return &WorkloadClustersMux{
		host: host, ports: ports, etcd: newEtcdServer(), endpoints: map[types.NamespacedName]*endpoint{},
		claims: map[types.NamespacedName]int{}, claimed: map[int]types.NamespacedName{},
	}
}

// Reserve keeps a port for a cluster that had it before, unless another has claimed it.
func (m *WorkloadClustersMux) Reserve(cluster types.NamespacedName, port int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if _, taken := m.claimed[port]; !taken && m.claims[cluster] == 0 && m.ports.Contains(port) {
		m.claims[cluster], m.claimed[port] = port, cluster
	}
}

// Serve opens a cluster's port, unless it is open, and returns its address. That is the reserved
// port if it is free, or else the lowest that is. Connections are dropped while no API server runs.
func (m *WorkloadClustersMux) Serve(ctx context.Context, cluster *cloud.Cluster) (netip.AddrPort, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.closed {
		return netip.AddrPort{}, net.ErrClosed
	}
	if m.endpoints[cluster.Key] == nil {
		listener, err := m.listen(ctx, cluster.Key)
		if err != nil {
			return netip.AddrPort{}, err
		}
		m.endpoints[cluster.Key] = startEndpoint(ctx, listener, cluster, &issuer{host: m.host}, m.etcd)
	}
	return netip.AddrPortFrom(m.host, uint16(m.claims[cluster.Key])), nil
}

func (m *WorkloadClustersMux) listen(ctx context.Context, cluster types.NamespacedName) (net.Listener, error) {
	for port := range m.candidates(cluster) {
		listener, err := new(net.ListenConfig).Listen(ctx, "tcp", netip.AddrPortFrom(m.host, uint16(port)).String())
		if errors.Is(err, syscall.EADDRINUSE) {
			continue
		}
		if err != nil {
			return nil, err
		}
		m.release(cluster)
		m.claims[cluster], m.claimed[port] = port, cluster
		return listener, nil
	}
	return nil, fmt.Errorf("%w from %s", ErrNoPort, m.ports)
}

// ErrNoPort means that every port of the range is in use.
var ErrNoPort = errors.New("no port is free")

func (m *WorkloadClustersMux) candidates(cluster types.NamespacedName) iter.Seq[int] {
	return func(yield func(int) bool) {
		if port := m.claims[cluster]; port != 0 && !yield(port) {
			return
		}
		for port := m.ports.Base; m.ports.Contains(port); port++ {
			if _, taken := m.claimed[port]; !taken && !yield(port) {
				return
			}
		}
	}
}

func (m *WorkloadClustersMux) release(cluster types.NamespacedName) {
	delete(m.claimed, m.claims[cluster])
	delete(m.claims, cluster)
}

// Trusts reports whether a cluster is served, and has been given its authorities.
func (m *WorkloadClustersMux) Trusts(cluster types.NamespacedName) bool {
	e := m.endpoint(cluster)
	return e != nil && e.issuer.current() != nil
}

// Trust gives a cluster its authorities, or new ones. Open connections stay.
func (m *WorkloadClustersMux) Trust(cluster types.NamespacedName, authorities *Authorities) error {
	e := m.endpoint(cluster)
	if e == nil {
		return fmt.Errorf("InMemoryCluster %s has no port yet", cluster)
	}
	e.issuer.replace(authorities)
	return nil
}

func (m *WorkloadClustersMux) endpoint(cluster types.NamespacedName) *endpoint {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.endpoints[cluster]
}

// Drop closes a cluster's port and connections, and frees the port for another.
func (m *WorkloadClustersMux) Drop(cluster types.NamespacedName) {
	m.mu.Lock()
	e := m.endpoints[cluster]
	delete(m.endpoints, cluster)
	m.mu.Unlock()
	if e != nil {
		e.close()
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.release(cluster)
}

// Close drops every cluster, for good.
func (m *WorkloadClustersMux) Close() {
	m.mu.Lock()
	endpoints := m.endpoints
	m.closed, m.endpoints = true, nil
	m.mu.Unlock()
	for _, e := range endpoints {
		e.close()
	}
	m.etcd.Stop()
}
