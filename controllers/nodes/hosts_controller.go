package nodes

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	corev1ac "k8s.io/client-go/applyconfigurations/core/v1"
	"k8s.io/utils/ptr"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"

	"github.com/nearside-operator/nearside/internal/operator/condition"
)

const (
	// HostNameLabel on a Service in kube-system, and so on its EndpointSlices, gives it a host name.
	HostNameLabel = "discovery.kops.k8s.io/internal-name"
	hostsKey      = "hosts"
)

var hasHostName = func() labels.Selector {
	exists, _ := labels.NewRequirement(HostNameLabel, selection.Exists, nil) // the key is valid
	return labels.NewSelector().Add(*exists)
}()

// HostsReconciler keeps the hosts file by which CoreDNS resolves the cluster's internal names.
// It reads only kube-system, since whoever can name a host there can redirect the API's name.
type HostsReconciler struct {
	base      base
	configMap types.NamespacedName
}

// NewHostsReconciler returns a reconciler that writes the key "hosts" of a ConfigMap.
func NewHostsReconciler(mgr ctrl.Manager, options Options, configMap types.NamespacedName) (*HostsReconciler, error) {
	if options.ClusterName == "" {
		return nil, errors.New("host names need a cluster name")
	}
	return &HostsReconciler{base: newBase(mgr, options, "host names"), configMap: configMap}, nil
}

// SetupWithManager registers the reconciler.
func (r *HostsReconciler) SetupWithManager(mgr ctrl.Manager) error {
	rebuild := handler.EnqueueRequestsFromMapFunc(func(context.Context, client.Object) []ctrl.Request {
		return []ctrl.Request{{NamespacedName: r.configMap}}
	})
	return ctrl.NewControllerManagedBy(mgr).Named("hosts").
		Watches(&discoveryv1.EndpointSlice{}, rebuild).Watches(&corev1.ConfigMap{}, rebuild).Complete(r)
}

// Reconcile rebuilds the whole file, whatever the request names.
func (r *HostsReconciler) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	configMap := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: r.configMap.Namespace, Name: r.configMap.Name}}
	err := r.converge(ctx, configMap)
	return r.base.finish(ctx, req, configMap, ctrl.Result{}, err)
}

func (r *HostsReconciler) converge(ctx context.Context, configMap *corev1.ConfigMap) error {
	// The ConfigMap is never created: one with only our key would take the Corefile away from the running servers.
	if err := r.base.client.Get(ctx, r.configMap, configMap); apierrors.IsNotFound(err) {
		return condition.Blocked(ReasonWriteFailed, "ConfigMap %s does not exist; restore it with its Corefile, and the host names will follow", r.configMap)
	} else if err != nil {
		return err
	}
	var named discoveryv1.EndpointSliceList
	if err := r.base.client.List(ctx, &named, client.InNamespace(metav1.NamespaceSystem), client.HasLabels{HostNameLabel}); err != nil {
		return err
	}
	hosts := hostsFile(named.Items, r.base.ClusterName)
	if old, present := configMap.Data[hostsKey]; present && old == hosts {
		return nil
	}
	applied := corev1ac.ConfigMap(configMap.Name, configMap.Namespace).WithUID(configMap.UID).WithData(map[string]string{hostsKey: hosts})
	apply := func(ctx context.Context) error { return r.base.client.Apply(ctx, applied, client.ForceOwnership) }
	if err := r.base.write(ctx, "the hosts file", apply); err != nil {
		return err
	}
	r.base.announce(ctx, configMap, ReasonHostsUpdated, fmt.Sprintf("key %s to %.1000q", hostsKey, hosts))
	return nil
}

// hostsFile has a line for each ready address, with its names. Both are sorted.
func hostsFile(named []discoveryv1.EndpointSlice, clusterName string) string {
	suffix := ".internal." + clusterName
	names := map[netip.Addr]sets.Set[string]{}
	for _, slice := range named {
		name := strings.TrimSuffix(slice.Labels[HostNameLabel], ".")
		if name == "" {
			continue
		}
		for _, address := range readyAddresses(&slice) {
			names[address] = names[address].Union(sets.New(strings.TrimSuffix(name, suffix) + suffix))
		}
	}
	lines := make([]string, 0, len(names))
	for address, set := range names {
		lines = append(lines, address.String()+"\t"+strings.Join(sets.List(set), " "))
	}
	slices.Sort(lines)
	return strings.Join(lines, "\n")
}

func readyAddresses(slice *discoveryv1.EndpointSlice) (addresses []netip.Addr) {
	for _, endpoint := range slice.Endpoints {
		for _, text := range endpoint.Addresses {
			// A slice can also hold DNS names.
			if address, err := netip.ParseAddr(text); err == nil && ptr.Deref(endpoint.Conditions.Ready, true) {
				addresses = append(addresses, address)
			}
		}
	}
	return addresses
}
