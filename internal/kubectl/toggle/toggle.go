// Package toggle turns the manager's modules on and off, under OLM or without it.
package toggle

import (
	"context"
	"fmt"
	"slices"
	"strings"

	olmv1alpha1 "github.com/operator-framework/api/pkg/operators/v1alpha1"
	appsv1 "k8s.io/api/apps/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nearside-operator/nearside/internal/kubectl/answer"
	"github.com/nearside-operator/nearside/internal/module"
	kueueapi "github.com/nearside-operator/nearside/internal/module/kueue/v1beta2"
)

// Scheme has the kinds that a change reads and writes.
func Scheme() *runtime.Scheme {
	scheme := runtime.NewScheme()
	builder := runtime.NewSchemeBuilder(appsv1.AddToScheme, rbacv1.AddToScheme, olmv1alpha1.AddToScheme, kueueapi.AddToScheme)
	utilruntime.Must(builder.AddToScheme(scheme))
	return scheme
}

// Request says which modules to turn on or off.
type Request struct {
	Modules []module.Module
	On      bool
	// Namespace is the manager's. If it is empty, the manager is looked for in all.
	Namespace string
}

// Change is the writes that meet a request. A module has its rights for as long
// as it runs, so a change that stops half-way does no harm and can be repeated.
type Change struct {
	modules []string
	steps   []step
}

// step creates an object if before is nil, and deletes it if after is.
type step struct {
	kind          metav1.TypeMeta
	before, after client.Object
}

var bindingKind = metav1.TypeMeta{APIVersion: rbacv1.SchemeGroupVersion.String(), Kind: "ClusterRoleBinding"}

// Plan works out a change, and only reads.
func Plan(ctx context.Context, c client.Reader, request Request) (*Change, error) {
	m, err := findManager(ctx, c, request.Namespace)
	if err != nil {
		return nil, err
	}
	change := &Change{modules: slices.Clone(m.modules)}
	for _, module := range request.Modules {
		// Names that this plugin does not know stay as they are.
		named := func(name string) bool { return strings.EqualFold(name, module.Name) }
		if !request.On && named("kueue") && slices.ContainsFunc(m.modules, named) {
			if err := checkKueueUnused(ctx, c); err != nil {
				return nil, err
			}
		}
		if !request.On {
			change.modules = slices.DeleteFunc(change.modules, named)
		} else if !slices.ContainsFunc(change.modules, named) {
			change.modules = append(change.modules, module.Name)
		}
		steps, err := planBinding(ctx, c, module, m.account(), request.On)
		if err != nil {
			return nil, err
		}
		change.steps = append(change.steps, steps...)
	}
	if !slices.Equal(change.modules, m.modules) {
		// Rights come before a module is turned on, and go after it is turned off.
		at := 0
		if request.On {
			at = len(change.steps)
		}
		change.steps = slices.Insert(change.steps, at, m.setModules(change.modules))
	}
	return change, nil
}

func planBinding(ctx context.Context, c client.Reader, module module.Module, account rbacv1.Subject, on bool) ([]step, error) {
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
		return []step{{bindingKind, nil, binding}}, nil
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
		return []step{{bindingKind, binding, nil}}, nil
	}
	return []step{{bindingKind, binding, after}}, nil
}

// Apply makes the change. The API server checks every step before the first is
// taken, so that a lack of rights changes nothing; a dry run ends there.
func (c *Change) Apply(ctx context.Context, cli client.Client, dryRun bool) error {
	passes := []client.Client{client.NewDryRunClient(cli), cli}
	if dryRun {
		passes = passes[:1]
	}
	for _, pass := range passes {
		for _, s := range c.steps {
			err := s.take(ctx, pass)
			if apierrors.IsConflict(err) {
				return fmt.Errorf("%s %s was changed meanwhile; run the command again", s.kind.Kind, s.object().GetName())
			}
			if err != nil {
				return fmt.Errorf("cannot %s %s %s: %w", s.action(), s.kind.Kind, s.object().GetName(), err)
			}
		}
	}
	return nil
}

func (s step) take(ctx context.Context, c client.Client) error {
	switch object := s.object(); {
	case s.before == nil:
		return c.Create(ctx, object)
	case s.after == nil:
		return client.IgnoreNotFound(c.Delete(ctx, object, client.Preconditions{ResourceVersion: new(object.GetResourceVersion())}))
	case s.kind == deploymentKind:
		// This touches one variable alone, so it needs no lock against the status updates of a rollout.
		return c.Patch(ctx, object, client.StrategicMergeFrom(s.before))
	default:
		return c.Patch(ctx, object, client.MergeFromWithOptions(s.before, client.MergeFromWithOptimisticLock{}))
	}
}

func (s step) action() string {
	switch {
	case s.before == nil:
		return "create"
	case s.after == nil:
		return "delete"
	}
	return "update"
}

// object returns a copy of the step's target.
func (s step) object() client.Object {
	if s.after == nil {
		return s.before.DeepCopyObject().(client.Object)
	}
	return s.after.DeepCopyObject().(client.Object)
}

// Answer describes the change.
func (c *Change) Answer() *answer.ModuleChange {
	result := &answer.ModuleChange{Header: answer.NewHeader("ModuleChange"), Modules: append([]string{}, c.modules...), Steps: []answer.Step{}}
	for _, s := range c.steps {
		object := s.object()
		object.SetManagedFields(nil)
		object.GetObjectKind().SetGroupVersionKind(s.kind.GroupVersionKind())
		result.Steps = append(result.Steps, answer.Step{
			Action: s.action(), Object: runtime.RawExtension{Object: object},
			Target: answer.Ref{Kind: s.kind.Kind, Namespace: object.GetNamespace(), Name: object.GetName()},
		})
	}
	return result
}
