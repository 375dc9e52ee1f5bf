package inmemory

import (
	"context"
	"fmt"
	"net/netip"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/clientcmd"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nearside-operator/nearside/internal/module/inmemory/server"
)

// trust gives the mux the authorities of a Cluster, from the Secrets that its control plane has made.
func trust(ctx context.Context, c client.Reader, mux *server.WorkloadClustersMux, key client.ObjectKey, clusterName string) (err error) {
	var authorities server.Authorities
	if authorities.Cluster, err = readAuthority(ctx, c, key.Namespace, clusterName+"-ca"); err != nil {
		return err
	}
	if authorities.Cluster == nil {
		return fmt.Errorf("no Secret %s-ca has a %s; a KubeadmControlPlane makes one, and other control planes must be given one",
			clusterName, corev1.TLSPrivateKeyKey)
	}
	if authorities.Etcd, err = readAuthority(ctx, c, key.Namespace, clusterName+"-etcd"); err != nil {
		return err
	}
	return mux.Trust(key, &authorities)
}

// readAuthority returns nil if there is no key to sign with.
func readAuthority(ctx context.Context, c client.Reader, namespace, name string) (*server.Authority, error) {
	secret, err := find[corev1.Secret](ctx, c, namespace, name)
	if secret == nil || len(secret.Data[corev1.TLSPrivateKeyKey]) == 0 {
		return nil, err
	}
	authority, err := server.ParseAuthority(secret.Data[corev1.TLSCertKey], secret.Data[corev1.TLSPrivateKeyKey])
	if err != nil {
		return nil, fmt.Errorf("reading Secret %s: %w; give it an authority's certificate and key, in PEM", name, err)
	}
	return authority, nil
}

// redirect tells Cluster API of a new address. It copies an endpoint only once, to the Cluster and
// from there to the kubeconfig. The Cluster goes last, so that a failure is tried again.
func redirect(ctx context.Context, c client.Client, cluster *clusterv1.Cluster, address netip.AddrPort) error {
	endpoint := clusterv1.APIEndpoint{Host: address.Addr().String(), Port: int32(address.Port())}
	if !cluster.Spec.ControlPlaneEndpoint.IsValid() || cluster.Spec.ControlPlaneEndpoint == endpoint {
		return nil
	}
	if err := redirectKubeconfig(ctx, c, cluster, address); err != nil {
		return fmt.Errorf("pointing Secret %s-kubeconfig at %s: %w", cluster.Name, address, err)
	}
	before := cluster.DeepCopy()
	cluster.Spec.ControlPlaneEndpoint = endpoint
	if err := c.Patch(ctx, cluster, client.MergeFrom(before)); err != nil {
		return fmt.Errorf("pointing Cluster %s at %s: %w", cluster.Name, address, err)
	}
	return nil
}

func redirectKubeconfig(ctx context.Context, c client.Client, cluster *clusterv1.Cluster, address netip.AddrPort) error {
	const key = "value"
	secret, err := find[corev1.Secret](ctx, c, cluster.Namespace, cluster.Name+"-kubeconfig")
	if secret == nil || len(secret.Data[key]) == 0 {
		return err
	}
	config, err := clientcmd.Load(secret.Data[key])
	if err != nil {
		return err
	}
	for _, entry := range config.Clusters {
		entry.Server = "https://" + address.String()
	}
	before := secret.DeepCopy()
	if secret.Data[key], err = clientcmd.Write(*config); err != nil {
		return err
	}
	return c.Patch(ctx, secret, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{}))
}
