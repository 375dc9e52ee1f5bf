package disks

import (
	"context"
	"crypto/x509"
	"fmt"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nearside-operator/nearside/internal/module/disks/volumestats"
	"github.com/nearside-operator/nearside/internal/wellknown"
)

const (
	statsAccount  = "nearside-disks-stats"
	kubeletCAName = "kubelet-serving-ca"
)

// kubeletAccess keeps the credentials for the kubelets fresh. Any node could replay the token that it is
// sent, so the token is not the manager's, but that of an account that can only read statistics.
type kubeletAccess struct {
	*installation
	api      *rest.Config
	kubelets *volumestats.Client

	token   string
	account types.UID
	renewAt time.Time
}

func (a *kubeletAccess) refresh(ctx context.Context) error {
	if err := a.renewToken(ctx); err != nil {
		return fmt.Errorf("getting a token for the kubelets: %w", err)
	}
	authorities, err := a.authorities(ctx)
	if err != nil {
		return fmt.Errorf("reading the kubelets' authority: %w", err)
	}
	a.kubelets.SetCredentials(volumestats.Credentials{Token: a.token, Authorities: authorities})
	return nil
}

func (a *kubeletAccess) renewToken(ctx context.Context) error {
	account := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: a.Namespace, Name: statsAccount}}
	role := &rbacv1.ClusterRole{
		ObjectMeta: metav1.ObjectMeta{Name: statsAccount},
		Rules:      []rbacv1.PolicyRule{{APIGroups: []string{""}, Resources: []string{"nodes/stats"}, Verbs: []string{"get"}}},
	}
	binding := &rbacv1.ClusterRoleBinding{
		ObjectMeta: metav1.ObjectMeta{Name: statsAccount},
		RoleRef:    rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: statsAccount},
		Subjects:   []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: a.Namespace, Name: statsAccount}},
	}
	if err := a.install(ctx, account, role, binding); err != nil {
		return err
	}
	if account.UID == a.account && time.Now().Before(a.renewAt) {
		return nil
	}
	request := &authenticationv1.TokenRequest{}
	if err := a.live.SubResource("token").Create(ctx, account, request); err != nil {
		return err
	}
	a.token, a.account = request.Status.Token, account.UID
	a.renewAt = time.Now().Add(time.Until(request.Status.ExpirationTimestamp.Time) / 2)
	return nil
}

// authorities are the API server's, and those in a ConfigMap that OpenShift or the administrator provides.
func (a *kubeletAccess) authorities(ctx context.Context) (*x509.CertPool, error) {
	api := rest.CopyConfig(a.api)
	if err := rest.LoadTLSFiles(api); err != nil {
		return nil, err
	}
	key := client.ObjectKey{Namespace: a.Namespace, Name: kubeletCAName}
	if a.Cluster.Platform.IsOpenShiftFamily() {
		key.Namespace = "openshift-config-managed"
	}
	var more corev1.ConfigMap
	if err := a.live.Get(ctx, key, &more); client.IgnoreNotFound(err) != nil {
		return nil, err
	}
	pool := x509.NewCertPool()
	pool.AppendCertsFromPEM(api.CAData)
	pool.AppendCertsFromPEM([]byte(more.Data[wellknown.KubeletCAKey]))
	return pool, nil
}
