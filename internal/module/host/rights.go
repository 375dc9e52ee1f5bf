package host

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	authorizationv1 "k8s.io/api/authorization/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	toolscache "k8s.io/client-go/tools/cache"
	"k8s.io/component-helpers/auth/rbac/validation"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/nearside-operator/nearside/internal/module"
	"github.com/nearside-operator/nearside/internal/operator/condition"
	"github.com/nearside-operator/nearside/internal/operator/deployer"
)

// checkRights returns an error unless the manager holds all that the module's ClusterRole grants.
func (h *host) checkRights(ctx context.Context) error {
	if h.env.Alone {
		return nil
	}
	var roles rbacv1.ClusterRoleList
	if err := h.core.GetAPIReader().List(ctx, &roles, client.MatchingFields{metav1.ObjectNameField: h.ClusterRole()}); err != nil {
		return fmt.Errorf("reading ClusterRole %s: %w", h.ClusterRole(), err)
	}
	if len(roles.Items) == 0 {
		return fmt.Errorf("ClusterRole %s is missing; apply this release's manifests again", h.ClusterRole())
	}
	// Asked for a namespace in which we have no Role, the server lists what holds in all of them.
	review := &authorizationv1.SelfSubjectRulesReview{Spec: authorizationv1.SelfSubjectRulesReviewSpec{Namespace: metav1.NamespacePublic}}
	if err := h.core.GetClient().Create(ctx, review); err != nil {
		return fmt.Errorf("reviewing the manager's rights: %w", err)
	}
	var held []rbacv1.PolicyRule
	for _, r := range review.Status.ResourceRules {
		held = append(held, rbacv1.PolicyRule{Verbs: r.Verbs, APIGroups: r.APIGroups, Resources: r.Resources, ResourceNames: r.ResourceNames})
	}
	for _, r := range review.Status.NonResourceRules {
		held = append(held, rbacv1.PolicyRule{Verbs: r.Verbs, NonResourceURLs: r.NonResourceURLs})
	}
	covered, missing := validation.Covers(held, roles.Items[0].Rules)
	if covered {
		return nil
	}
	rights := make([]string, len(missing))
	for i, r := range missing {
		rights[i] = strings.Join(slices.Concat(r.Verbs, r.Resources, r.NonResourceURLs), " ")
	}
	return fmt.Errorf("the manager may not %s; run `kubectl numa enable %s`, or bind ClusterRole %s to its ServiceAccount",
		condition.Names(rights), h.Name, h.ClusterRole())
}

var errUnbound = errors.New("its ClusterRoleBinding was deleted")

// stopWhenUnbound ends the module when its binding goes. Its watches would go on for minutes,
// and if a new binding came, the objects that went with the old one would be missing.
func (h *host) stopWhenUnbound(ctx context.Context, mgr manager.Manager, stop context.CancelCauseFunc) error {
	if h.env.Alone {
		return nil
	}
	bindings, err := cache.New(mgr.GetConfig(), cache.Options{
		Mapper: mgr.GetRESTMapper(), HTTPClient: mgr.GetHTTPClient(), NewInformer: GuardedInformers(ctx),
		DefaultFieldSelector: fields.OneTermEqualSelector(metav1.ObjectNameField, h.ClusterRoleBinding()),
	})
	if err != nil {
		return err
	}
	informer, err := bindings.GetInformer(ctx, &rbacv1.ClusterRoleBinding{})
	if err != nil {
		return err
	}
	_, err = informer.AddEventHandler(toolscache.ResourceEventHandlerFuncs{DeleteFunc: func(any) { stop(errUnbound) }})
	return errors.Join(err, mgr.Add(bindings))
}

// Own makes objects belong to the binding that turns a module on, so that they go when it is
// turned off, by which time it has no right to delete them.
func Own(ctx context.Context, live client.Reader, module module.Module, objects ...client.Object) error {
	var binding rbacv1.ClusterRoleBinding
	if err := live.Get(ctx, client.ObjectKey{Name: module.ClusterRoleBinding()}, &binding); err != nil {
		return client.IgnoreNotFound(err) // the rights were given under another name
	}
	for _, obj := range objects {
		obj.SetOwnerReferences([]metav1.OwnerReference{{
			APIVersion: rbacv1.SchemeGroupVersion.String(), Kind: "ClusterRoleBinding", Name: binding.Name, UID: binding.UID,
		}})
	}
	return nil
}

// Install applies objects that go when their module is turned off.
type Install func(ctx context.Context, objects ...client.Object) error

// Installer returns the [Install] of a module.
func Installer(live client.Reader, helper *deployer.Helper, module module.Module) Install {
	return func(ctx context.Context, objects ...client.Object) error {
		if err := Own(ctx, live, module, objects...); err != nil {
			return err
		}
		return helper.Apply(ctx, nil, objects...)
	}
}
