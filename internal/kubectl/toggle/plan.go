package toggle

import (
	"context"
	"fmt"
	"slices"

	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nearside-operator/nearside/internal/module"
)

// Plan works out a change, and only reads.
func Plan(ctx context.Context, c client.Reader, request Request) (*Change, error) {
	if err := request.checkFlags(); err != nil {
		return nil, err
	}
	m, err := findManager(ctx, c, request.Namespace)
	if err != nil {
		return nil, err
	}
	if err := m.checkEnvFrom(ctx, c); err != nil {
		return nil, err
	}
	if err := m.checkOwner(request); err != nil {
		return nil, err
	}
	change, err := m.plan(ctx, c, request)
	if err != nil {
		return nil, err
	}
	if len(change.steps)+len(change.later) > 0 && m.keptByChart(request) {
		return nil, m.errChart(request)
	}
	return change, nil
}

func (m *manager) plan(ctx context.Context, c client.Reader, request Request) (change *Change, err error) {
	change = &Change{modules: request.applyTo(m.modules)}
	var list, bindings, own []Step
	if !slices.Equal(change.modules, m.modules) {
		list = []Step{m.setModules(change.modules)}
	}
	for _, named := range request.Modules {
		binding, err := planBinding(ctx, c, named, m.account(), request.On)
		if err != nil {
			return nil, err
		}
		steps, err := request.extension(named).plan(ctx, c, Target{On: request.On, WasOn: m.lists(named), Account: m.account(), Exact: request.ByChart})
		if err != nil {
			return nil, err
		}
		bindings, own = append(bindings, binding...), append(own, steps...)
	}
	// Rights come before a module is turned on, and go after it is turned off.
	if request.On {
		change.steps = slices.Concat(bindings, own, list)
		return change, nil
	}
	change.steps = slices.Concat(list, own, bindings)
	if len(own)+len(bindings) > 0 {
		change.runsIn, err = m.podThatRuns(ctx, c, request.stopFirst())
	}
	if change.runsIn != "" {
		change.steps, change.later = list, change.steps[len(list):]
	}
	return change, err
}

// applyTo returns the list as the request leaves it. Names that this plugin does not know stay as they are.
func (r Request) applyTo(names []string) []string {
	names = slices.Clone(names)
	for _, named := range r.Modules {
		if !r.On {
			names = slices.DeleteFunc(names, named.Is)
		} else if !slices.ContainsFunc(names, named.Is) {
			names = append(names, named.Name)
		}
	}
	return names
}

func planBinding(ctx context.Context, c client.Reader, module module.Module, account rbacv1.Subject, on bool) ([]Step, error) {
	role := rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: module.ClusterRole()}
	if on {
		if err := c.Get(ctx, client.ObjectKey{Name: role.Name}, &rbacv1.ClusterRole{}); apierrors.IsNotFound(err) {
			return nil, fmt.Errorf("there is no ClusterRole %s, so the installed operator has no module %s; upgrade it", role.Name, module.Name)
		} else if err != nil {
			return nil, err
		}
	}
	binding := &rbacv1.ClusterRoleBinding{}
	switch err := c.Get(ctx, client.ObjectKey{Name: module.ClusterRoleBinding()}, binding); {
	case apierrors.IsNotFound(err) && on:
		binding.Name, binding.RoleRef, binding.Subjects = module.ClusterRoleBinding(), role, []rbacv1.Subject{account}
		return []Step{{After: binding}}, nil
	case err != nil:
		return nil, client.IgnoreNotFound(err)
	case binding.RoleRef != role:
		return nil, fmt.Errorf("ClusterRoleBinding %s binds %s, not %s; delete it, and try again", binding.Name, binding.RoleRef.Name, role.Name)
	case slices.Contains(binding.Subjects, account) == on:
		return nil, nil
	}
	// Subjects that someone else has added stay.
	after := binding.DeepCopy()
	if on {
		after.Subjects = append(after.Subjects, account)
	} else {
		after.Subjects = slices.DeleteFunc(after.Subjects, func(s rbacv1.Subject) bool { return s == account })
	}
	if len(after.Subjects) == 0 {
		return []Step{{Before: binding}}, nil
	}
	return []Step{{Before: binding, After: after}}, nil
}
