package cluster

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nearside-operator/nearside/internal/module"
	"github.com/nearside-operator/nearside/internal/text/yamlfile"
)

// managerName is that of the manager's Deployment and of its ServiceAccount.
const managerName = "numaresources-controller-manager"

// enableModules binds their roles, and sets the manager's variables among the documents that are about to be applied.
func (l *Lab) enableModules(ctx context.Context, documents []yamlfile.Document) error {
	env := map[string]string{}
	maps.Copy(env, l.options.ManagerEnv)
	for _, m := range l.options.Modules {
		env[module.EnvVar] = strings.Join(module.Registry(l.options.Modules).Names(), ",")
		if err := l.Client.Create(ctx, &rbacv1.ClusterRoleBinding{
			ObjectMeta: metav1.ObjectMeta{Name: m.ClusterRoleBinding()},
			RoleRef:    rbacv1.RoleRef{Kind: "ClusterRole", Name: m.ClusterRole()},
			Subjects:   []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: Namespace, Name: managerName}},
		}); err != nil {
			return err
		}
	}
	if len(env) == 0 {
		return nil
	}
	for i := range documents {
		var manager appsv1.Deployment
		if json.Unmarshal(documents[i].JSON, &manager) != nil || manager.Kind != "Deployment" || manager.Name != managerName {
			continue
		}
		c := &manager.Spec.Template.Spec.Containers[0]
		for _, name := range slices.Sorted(maps.Keys(env)) {
			c.Env = append(c.Env, corev1.EnvVar{Name: name, Value: env[name]})
		}
		var err error
		documents[i].JSON, err = json.Marshal(&manager)
		return err
	}
	return errors.New("config/default has no Deployment " + managerName)
}
