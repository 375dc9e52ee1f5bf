package cloud

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"

	"github.com/nearside-operator/nearside/internal/module/inmemory/store"
)

// unknownVersion stands in where a Machine names no Kubernetes version.
const unknownVersion = "v0.0.0"

// Cluster is one workload cluster. It is safe for concurrent use.
type Cluster struct {
	// Key and UID are those of the InMemoryCluster.
	Key   types.NamespacedName
	UID   types.UID
	Store *store.Store
	// Identity is the UID that the InMemoryCluster had before any move.
	Identity string

	mu       sync.Mutex
	machines map[string]*machine
	// controlPlane is in order of arrival.
	controlPlane []*machine
	// turn counts requests, which the API servers take in turn.
	turn int
	// beats has the time of the last heartbeat that each kind shows.
	beats map[*store.Kind]time.Time

	// pods has the changes to pods that the kubelets have yet to see.
	pods *store.Watcher

	facts facts
	// saved is nil until there is a checkpoint.
	saved *revision
}

// NewCluster returns a cluster that has only its system namespaces.
func NewCluster(key types.NamespacedName, uid types.UID) *Cluster {
	c := &Cluster{Key: key, UID: uid, Identity: string(uid), Store: store.New(), machines: map[string]*machine{}, beats: map[*store.Kind]time.Time{}}
	c.watchPods()
	for _, name := range store.SystemNamespaces {
		namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}
		c.Admit(namespace)
		_, err := c.Store.Create(namespace, store.Derived)
		utilruntime.Must(err)
	}
	return c
}

// Machines lists the names of the cluster's machines.
func (c *Cluster) Machines() []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Sorted(maps.Keys(c.machines))
}

// Reply is how an API server deals with one request.
type Reply struct {
	// Machine runs the API server, at Version.
	Machine, Version string
	Latency          time.Duration
	Fail             bool
	// NoQuorum means that the API server cannot reach its objects.
	NoQuorum bool
}

// Serving reports whether an API server has started.
func (c *Cluster) Serving() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.ContainsFunc(c.controlPlane, func(m *machine) bool { return m.APIServer })
}

// Route hands a request to the next API server, as a load balancer would. It is false if there is none.
func (c *Cluster) Route() (Reply, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for range c.controlPlane {
		c.turn = (c.turn + 1) % len(c.controlPlane)
		m := c.controlPlane[c.turn]
		if !m.APIServer {
			continue
		}
		faults := m.Faults.APIServer
		m.errorsDue += faults.ErrorPercent
		reply := Reply{Machine: m.Name, Version: cmp.Or(m.Version, unknownVersion), Latency: faults.Latency.Value(), Fail: m.errorsDue >= 100}
		m.errorsDue %= 100
		voters, live := c.votes(nil)
		reply.NoQuorum = voters > 0 && !isQuorum(voters, live)
		return reply, true
	}
	return Reply{}, false
}

// Draw returns a number that looks random and depends only on the words.
func Draw(words ...string) uint64 {
	sum := sha256.Sum256([]byte(strings.Join(words, "\x00")))
	return binary.BigEndian.Uint64(sum[:])
}
