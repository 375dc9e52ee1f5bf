package cluster

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/nearside-operator/nearside/internal/module"
	"github.com/nearside-operator/nearside/internal/podinfo"
	"github.com/nearside-operator/nearside/internal/wellknown"
)

// enableModules applies the lab's options to the manager, among the objects that are about to be applied.
func (l *Lab) enableModules(ctx context.Context, objects []*unstructured.Unstructured) (err error) {
	if len(l.options.Modules) == 0 && len(l.options.ManagerEnv) == 0 {
		return nil
	}
	for _, object := range objects {
		if object.GetKind() != "Deployment" || object.GetName() != wellknown.ManagerName {
			continue
		}
		var manager appsv1.Deployment
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &manager); err != nil {
			return err
		}
		if err := l.TurnOn(ctx, &manager, l.options.ManagerEnv, l.options.Modules...); err != nil {
			return err
		}
		object.Object, err = runtime.DefaultUnstructuredConverter.ToUnstructured(&manager)
		return err
	}
	return errors.New("config/default has no Deployment " + wellknown.ManagerName)
}

// TurnOn binds the modules' roles, and sets their switch and more variables in the manager's Deployment, which the caller then writes.
func (l *Lab) TurnOn(ctx context.Context, manager *appsv1.Deployment, more map[string]string, modules ...module.Module) error {
	env := map[string]string{}
	maps.Copy(env, more)
	var bindings []client.Object
	for _, m := range modules {
		env[module.EnvVar] = strings.Join(module.Registry(modules).Names(), ",")
		bindings = append(bindings, roleBinding(m.ClusterRoleBinding(), m.ClusterRole(), wellknown.ManagerName))
	}
	c := podinfo.Container(&manager.Spec.Template.Spec, "manager")
	for _, name := range slices.Sorted(maps.Keys(env)) {
		c.Env = slices.DeleteFunc(c.Env, func(v corev1.EnvVar) bool { return v.Name == name })
		c.Env = append(c.Env, corev1.EnvVar{Name: name, Value: env[name]})
	}
	return createMissing(ctx, l.Client, bindings)
}
