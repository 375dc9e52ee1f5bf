package inmemory

import (
	"context"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/clientcmd"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/nearside-operator/nearside/api/infrastructure/v1alpha1"
)

// maxPublished bounds the endpoints that are remembered while they cannot be replaced.
const maxPublished = 32

// publish makes an address the cluster's endpoint, in place of those that it published before. Cluster API copies an
// endpoint only once, to the Cluster and from there to the kubeconfig, so the provider has to rewrite both.
//
// An address is recorded before anything is pointed at it, so that no crash leaves an endpoint that seems to be another's.
// Publish then returns false, and the record's write brings the next reconcile.
func publish(ctx context.Context, c client.Client, obj *infrav1.InMemoryCluster, owner *clusterv1.Cluster, address netip.AddrPort) (done bool, err error) {
	endpoint := clusterv1.APIEndpoint{Host: address.Addr().String(), Port: int32(address.Port())}
	published := publishedBy(obj)
	former := slices.DeleteFunc(slices.Clone(published), func(known string) bool { return known == endpoint.String() })
	record := func(former []string) {
		if len(former) >= maxPublished { // the oldest is the likeliest to be still in use
			former = slices.Delete(former, 1, 2)
		}
		metav1.SetMetaDataAnnotation(&obj.ObjectMeta, infrav1.EndpointsAnnotation, strings.Join(append(former, endpoint.String()), ","))
	}
	if len(former) > 0 {
		if !slices.Contains(published, endpoint.String()) {
			record(former)
			return false, nil
		}
		if err := redirect(ctx, c, owner, former, endpoint); err != nil {
			return false, err
		}
	}
	if owner.Spec.ControlPlaneEndpoint.IsValid() { // until then, Cluster API may yet copy a former one
		former = nil
	}
	record(former)
	obj.Spec.ControlPlaneEndpoint = infrav1.APIEndpoint(endpoint)
	return true, nil
}

// publishedBy goes by the spec where an object has been served and has no record, as the first release left them.
func publishedBy(obj *infrav1.InMemoryCluster) []string {
	if record := obj.Annotations[infrav1.EndpointsAnnotation]; record != "" {
		return strings.Split(record, ",")
	}
	served := obj.Status.Initialization.Provisioned || metav1.HasAnnotation(obj.ObjectMeta, infrav1.ListenerAnnotation)
	if endpoint := clusterv1.APIEndpoint(obj.Spec.ControlPlaneEndpoint); served && endpoint.IsValid() {
		return []string{endpoint.String()}
	}
	return nil
}

// foreignEndpointNote is empty unless a user or a control plane has given the Cluster its endpoint.
func foreignEndpointNote(obj *infrav1.InMemoryCluster, owner *clusterv1.Cluster) string {
	theirs, ours := owner.Spec.ControlPlaneEndpoint, clusterv1.APIEndpoint(obj.Spec.ControlPlaneEndpoint)
	if !theirs.IsValid() || theirs == ours {
		return ""
	}
	return fmt.Sprintf("Cluster %s has the endpoint %s, which is left alone as the provider did not publish it; unless that leads to %s, remove it",
		owner.Name, theirs, ours)
}

func redirect(ctx context.Context, c client.Client, cluster *clusterv1.Cluster, former []string, to clusterv1.APIEndpoint) error {
	if err := redirectKubeconfig(ctx, c, cluster, former, to); err != nil {
		return fmt.Errorf("pointing Secret %s at %s: %w", cluster.Name+infrav1.KubeconfigSuffix, to, err)
	}
	from := cluster.Spec.ControlPlaneEndpoint
	if !slices.Contains(former, from.String()) {
		return nil
	}
	// A test of the version would fail each time that Cluster API writes the status.
	patch := fmt.Appendf(nil, `[{"op": "test", "path": "/metadata/uid", "value": %q},
		{"op": "test", "path": "/spec/controlPlaneEndpoint", "value": {"host": %q, "port": %d}},
		{"op": "replace", "path": "/spec/controlPlaneEndpoint", "value": {"host": %q, "port": %d}}]`, cluster.UID, from.Host, from.Port, to.Host, to.Port)
	if err := c.Patch(ctx, cluster, client.RawPatch(types.JSONPatchType, patch)); err != nil {
		return fmt.Errorf("pointing Cluster %s at %s: %w", cluster.Name, to, err)
	}
	return nil
}

func redirectKubeconfig(ctx context.Context, c client.Client, cluster *clusterv1.Cluster, former []string, to clusterv1.APIEndpoint) error {
	const key, scheme = "value", "https://"
	secret, err := find[corev1.Secret](ctx, c, cluster.Namespace, cluster.Name+infrav1.KubeconfigSuffix)
	if secret == nil || len(secret.Data[key]) == 0 {
		return err
	}
	config, err := clientcmd.Load(secret.Data[key])
	if err != nil {
		return err
	}
	changed := false
	for _, entry := range config.Clusters {
		if slices.Contains(former, strings.TrimSuffix(strings.TrimPrefix(entry.Server, scheme), "/")) {
			entry.Server, changed = scheme+to.String(), true
		}
	}
	if !changed {
		return nil
	}
	before := secret.DeepCopy()
	if secret.Data[key], err = clientcmd.Write(*config); err != nil {
		return err
	}
	return c.Patch(ctx, secret, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{}))
}
