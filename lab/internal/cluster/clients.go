package cluster

import (
	"context"
	"crypto/tls"
	"io"
	"net/http"
	"os/exec"
	"strings"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nearside-operator/nearside/lab/internal/assets"
)

// Command prepares a line of kubectl or its plugin for the cluster of a kubeconfig. No word of it may hold a space.
func (l *Lab) Command(ctx context.Context, kubeconfig, input, line string) (*exec.Cmd, error) {
	words := strings.Fields(strings.Replace(line, "kubectl numa", "kubectl-numa", 1))
	path, err := assets.Program(words[0])
	if err != nil {
		return nil, err
	}
	cmd := exec.CommandContext(ctx, path, words[1:]...)
	// With a home of its own, it leaves no discovery cache in the user's.
	cmd.Env, cmd.Stdin = []string{"KUBECONFIG=" + kubeconfig, "HOME=" + l.Dir}, strings.NewReader(input)
	return cmd, nil
}

// Token returns a day's token for a service account that has these ClusterRoles. It creates the account if need be.
func Token(ctx context.Context, c client.Client, name string, roles ...string) (string, error) {
	account := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: Namespace, Name: name}}
	objects := []client.Object{account}
	for _, role := range roles {
		objects = append(objects, roleBinding(name+"-"+role, role, name))
	}
	if err := createMissing(ctx, c, objects); err != nil {
		return "", err
	}
	request := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{ExpirationSeconds: new(int64(24 * 3600))}}
	err := c.SubResource("token").Create(ctx, account, request)
	return request.Status.Token, err
}

func roleBinding(name, role, account string) *rbacv1.ClusterRoleBinding {
	return &rbacv1.ClusterRoleBinding{
		ObjectMeta: metav1.ObjectMeta{Name: name}, RoleRef: rbacv1.RoleRef{Kind: "ClusterRole", Name: role},
		Subjects: []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: Namespace, Name: account}},
	}
}

func createMissing(ctx context.Context, c client.Client, objects []client.Object) error {
	for _, object := range objects {
		if err := c.Create(ctx, object); client.IgnoreAlreadyExists(err) != nil {
			return err
		}
	}
	return nil
}

// Scrape gets the metrics of one of a lab's programs.
func Scrape(ctx context.Context, origin, token string) (code int, body string, err error) {
	return Get(ctx, origin+"/metrics", token)
}

// Get fetches a page from one of a lab's programs, whose certificate is self-signed.
func Get(ctx context.Context, url, token string) (code int, body string, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return 0, "", err
	}
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	transport := &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}, DisableKeepAlives: true}
	response, err := transport.RoundTrip(request)
	if err != nil {
		return 0, "", err
	}
	defer func() { _ = response.Body.Close() }()
	content, err := io.ReadAll(response.Body)
	return response.StatusCode, string(content), err
}
