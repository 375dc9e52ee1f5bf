package disks

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nearside-operator/nearside/internal/module/disks/volumestats"
)

var errUnknownNode = errors.New("no Node has the pod's host address")

// nodeCache reaches the kubelet of a pod from its status.hostIP.
type nodeCache interface {
	GetNodesByIP() map[string]string
	readSamples(ctx context.Context, node, address, hostname string) (volumeSamples, error)
}

// NodeReconciler reads the kubelets' statistics, and keeps each node's pinned certificate for as long as the Node exists.
type NodeReconciler struct {
	client.Client
	Scheme *runtime.Scheme

	kubelets *pinner
}

// SetupWithManager registers the controller.
func (r *NodeReconciler) SetupWithManager(mgr ctrl.Manager) error {
	return ctrl.NewControllerManagedBy(mgr).Named("disks-node").For(&corev1.Node{}).Complete(r)
}

// Reconcile drops the pinned certificate of a Node that was deleted or replaced.
func (r *NodeReconciler) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	var node corev1.Node
	if err := r.Get(ctx, req.NamespacedName, &node); client.IgnoreNotFound(err) != nil {
		return ctrl.Result{}, err
	}
	r.kubelets.track(req.Name, node.UID)
	return ctrl.Result{}, nil
}

// GetNodesByIP returns the host name of the node at each address. The caller may change the map.
// If a replaced node and its successor have the same address, the newer node gets it.
func (r *NodeReconciler) GetNodesByIP() map[string]string {
	// Only a cache that has not synced can block or fail. No address is known until it has.
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	var nodes corev1.NodeList
	_ = r.List(ctx, &nodes, client.UnsafeDisableDeepCopy)
	hostnames, since := map[string]string{}, map[string]time.Time{}
	for i := range nodes.Items {
		node := &nodes.Items[i]
		hostname, addresses := addressesOf(node)
		for _, address := range addresses {
			if created := node.CreationTimestamp.Time; !created.Before(since[address]) {
				hostnames[address], since[address] = hostname, created
			}
		}
	}
	return hostnames
}

// addressesOf returns a node's host name, and the addresses that its pods can have as status.hostIP.
func addressesOf(node *corev1.Node) (hostname string, addresses []string) {
	hostname = node.Name
	byType := map[corev1.NodeAddressType][]string{}
	for _, a := range node.Status.Addresses {
		if a.Type == corev1.NodeHostName {
			hostname = a.Address
		} else if _, err := netip.ParseAddr(a.Address); err == nil {
			byType[a.Type] = append(byType[a.Type], a.Address)
		}
	}
	// A kubelet gives its pods an external address only if it has no other.
	if internal := byType[corev1.NodeInternalIP]; len(internal) > 0 {
		return hostname, internal
	}
	return hostname, byType[corev1.NodeExternalIP]
}

// readSamples sends one request to the kubelet of a node.
func (r *NodeReconciler) readSamples(ctx context.Context, name, address, hostname string) (samples volumeSamples, err error) {
	const defaultPort = 10250
	var node corev1.Node
	if ip, invalid := netip.ParseAddr(address); invalid != nil || hostname == "" || r.Get(ctx, client.ObjectKey{Name: name}, &node) != nil {
		err = errUnknownNode
	} else {
		port := cmp.Or(uint16(node.Status.DaemonEndpoints.KubeletEndpoint.Port), defaultPort)
		samples, err = r.kubelets.read(ctx, &node, volumestats.Kubelet{Address: netip.AddrPortFrom(ip, port), Hostname: hostname})
	}
	if err != nil {
		countError(r.Scheme, &node, "measure")
		return nil, fmt.Errorf("the kubelet of %s: %w", name, err)
	}
	return samples, nil
}
