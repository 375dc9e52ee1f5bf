package inmemory

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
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
