package disks

import (
	"cmp"
	"context"
	"net/netip"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// nodeCache finds the kubelet of a pod from its status.hostIP.
type nodeCache interface {
	GetNodesByIP() map[string]string
	entry(node string) nodeEntry
	uids() sets.Set[types.UID]
}

// NodeReconciler keeps the table that says where each kubelet listens.
type NodeReconciler struct {
	client.Client
	Scheme *runtime.Scheme

	mu    sync.RWMutex
	nodes map[string]nodeEntry
}

type nodeEntry struct {
	name      string
	uid       types.UID
	addresses []string
	hostname  string
	port      uint16
	created   time.Time
}

// SetupWithManager registers the controller.
func (r *NodeReconciler) SetupWithManager(mgr ctrl.Manager) error {
	r.nodes = map[string]nodeEntry{}
	return ctrl.NewControllerManagedBy(mgr).Named("disks-node").For(&corev1.Node{}).Complete(r)
}

// Reconcile brings one node's entry up to date.
func (r *NodeReconciler) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	var node corev1.Node
	err := r.Get(ctx, req.NamespacedName, &node)
	r.mu.Lock()
	defer r.mu.Unlock()
	if err != nil {
		delete(r.nodes, req.Name)
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	r.nodes[node.Name] = entryOf(&node)
	return ctrl.Result{}, nil
}

func entryOf(node *corev1.Node) nodeEntry {
	const usualPort = 10250
	entry := nodeEntry{
		name: node.Name, uid: node.UID, hostname: node.Name, created: node.CreationTimestamp.Time,
		port: cmp.Or(uint16(node.Status.DaemonEndpoints.KubeletEndpoint.Port), usualPort),
	}
	byType := map[corev1.NodeAddressType][]string{}
	for _, a := range node.Status.Addresses {
		if _, err := netip.ParseAddr(a.Address); a.Type == corev1.NodeHostName {
			entry.hostname = a.Address
		} else if err == nil {
			byType[a.Type] = append(byType[a.Type], a.Address)
		}
	}
	// A kubelet gives its pods an external address only if it has no other.
	if entry.addresses = byType[corev1.NodeInternalIP]; len(entry.addresses) == 0 {
		entry.addresses = byType[corev1.NodeExternalIP]
	}
	return entry
}

// GetNodesByIP returns the host name of the node at each address. The map is the caller's.
// An address that a replaced node has left behind goes to the newer node.
func (r *NodeReconciler) GetNodesByIP() map[string]string {
	r.mu.RLock()
	defer r.mu.RUnlock()
	hostnames, since := make(map[string]string, len(r.nodes)), map[string]time.Time{}
	for _, entry := range r.nodes {
		for _, address := range entry.addresses {
			if !entry.created.Before(since[address]) {
				hostnames[address], since[address] = entry.hostname, entry.created
			}
		}
	}
	return hostnames
}

func (r *NodeReconciler) entry(node string) nodeEntry {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return r.nodes[node]
}

func (r *NodeReconciler) uids() sets.Set[types.UID] {
	r.mu.RLock()
	defer r.mu.RUnlock()
	uids := sets.New[types.UID]()
	for _, entry := range r.nodes {
		uids.Insert(entry.uid)
	}
	return uids
}
