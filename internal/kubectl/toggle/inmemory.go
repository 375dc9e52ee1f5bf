package toggle

import (
	"context"
	"fmt"
	"slices"

	"github.com/spf13/pflag"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/nearside-operator/nearside/api/infrastructure/v1alpha1"
)

const rehearsalFlag = "rehearsal-namespace"

var rehearsalRole = rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: infrav1.RehearsalRole}

// inMemoryExtension gives the manager its right to Secrets, one namespace at a time.
// The right outlasts the module, which saves its clusters as it stops.
func inMemoryExtension() Extension {
	var namespaces []string
	return Extension{
		AddToScheme: infrav1.AddToScheme,
		AfterStop:   true,
		Flags: func(flags *pflag.FlagSet, on bool) {
			if on {
				flags.StringSliceVar(&namespaces, rehearsalFlag, nil,
					"with inmemory, let the manager use the Secrets of these `namespaces` (default those that have in-memory clusters, or else \"default\")")
			}
		},
		Plan: func(ctx context.Context, c client.Reader, t Target) ([]Step, error) {
			var bindings rbacv1.RoleBindingList
			if err := c.List(ctx, &bindings, client.MatchingFields{metav1.ObjectNameField: infrav1.RehearsalRole}); err != nil {
				return nil, fmt.Errorf("looking for the namespaces of module inmemory: %w", err)
			}
			if !t.On {
				return planEndOfRehearsals(ctx, c, t.Account, bindings.Items)
			}
			var removals []Step
			if t.Exact && len(namespaces) > 0 {
				isNamed := func(b rbacv1.RoleBinding) bool { return slices.Contains(namespaces, b.Namespace) }
				removals, _ = planUnbinding(t.Account, slices.DeleteFunc(slices.Clone(bindings.Items), isNamed))
			}
			steps, err := planRehearsals(ctx, c, t.Account, namespaces, bindings.Items)
			return append(steps, removals...), err
		},
	}
}

// planRehearsals makes the policy before any binding that it limits.
func planRehearsals(ctx context.Context, c client.Reader, account rbacv1.Subject, namespaces []string, bindings []rbacv1.RoleBinding) ([]Step, error) {
	switch err := c.Get(ctx, client.ObjectKey{Name: infrav1.RehearsalRole}, &rbacv1.ClusterRole{}); {
	case apierrors.IsNotFound(err) && len(namespaces) > 0:
		return nil, fmt.Errorf("there is no ClusterRole %s, so the installed operator does not take --%s; upgrade it", infrav1.RehearsalRole, rehearsalFlag)
	case err != nil:
		return nil, client.IgnoreNotFound(err)
	}
	steps, err := planSecretPolicy(ctx, c, account)
	if err == nil && len(namespaces) == 0 {
		namespaces, err = rehearsalNamespaces(ctx, c, len(bindings) > 0)
	}
	if err != nil {
		return nil, err
	}
	for _, namespace := range slices.Compact(slices.Sorted(slices.Values(namespaces))) {
		step := Step{}
		binding := &rbacv1.RoleBinding{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: infrav1.RehearsalRole}, RoleRef: rehearsalRole}
		if i := slices.IndexFunc(bindings, func(b rbacv1.RoleBinding) bool { return b.Namespace == namespace }); i >= 0 {
			step.Before, binding = &bindings[i], bindings[i].DeepCopy()
		}
		if binding.RoleRef != rehearsalRole {
			return nil, fmt.Errorf("RoleBinding %s/%s binds %s %s; delete it, and try again", namespace, binding.Name, binding.RoleRef.Kind, binding.RoleRef.Name)
		}
		if slices.Contains(binding.Subjects, account) {
			continue
		}
		if err := checkRehearsalNamespace(ctx, c, namespace); err != nil {
			return nil, err
		}
		binding.Subjects, step.After = append(binding.Subjects, account), binding
		steps = append(steps, step)
	}
	return steps, nil
}

// rehearsalNamespaces counts only clusters that have been provisioned. The manager has had its right there,
// whereas anyone who may create an InMemoryCluster could otherwise have a namespace chosen.
func rehearsalNamespaces(ctx context.Context, c client.Reader, someAreBound bool) ([]string, error) {
	var clusters infrav1.InMemoryClusterList
	if err := c.List(ctx, &clusters); err != nil && !meta.IsNoMatchError(err) {
		return nil, fmt.Errorf("looking for in-memory clusters: %w; name their namespaces with --%s", err, rehearsalFlag)
	}
	var namespaces []string
	for _, cluster := range clusters.Items {
		if cluster.Status.Initialization.Provisioned && cluster.DeletionTimestamp == nil {
			namespaces = append(namespaces, cluster.Namespace)
		}
	}
	if len(namespaces) == 0 && !someAreBound {
		return []string{metav1.NamespaceDefault}, nil
	}
	return namespaces, nil
}

// checkRehearsalNamespace refuses a namespace that holds an account's token, since no policy can limit what is read.
func checkRehearsalNamespace(ctx context.Context, c client.Reader, name string) error {
	namespace := &corev1.Namespace{}
	if err := c.Get(ctx, client.ObjectKey{Name: name}, namespace); apierrors.IsNotFound(err) || namespace.DeletionTimestamp != nil {
		return fmt.Errorf("namespace %.80q does not exist, or is being deleted; create it first, or name another with --%s", name, rehearsalFlag)
	} else if err != nil {
		return fmt.Errorf("--%s %.80q: %w", rehearsalFlag, name, err)
	}
	tokens := &metav1.PartialObjectMetadataList{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "SecretList"}}
	if err := c.List(ctx, tokens, client.InNamespace(name), client.MatchingFields{"type": string(corev1.SecretTypeServiceAccountToken)}); err != nil {
		return fmt.Errorf("looking for tokens in namespace %s: %w", name, err)
	}
	if len(tokens.Items) > 0 {
		return fmt.Errorf("the manager could read the ServiceAccount token in Secret %s/%s; delete that, or give rehearsals a namespace of their own with --%s",
			name, tokens.Items[0].Name, rehearsalFlag)
	}
	return nil
}

// planEndOfRehearsals keeps the policy for as long as a binding has another subject, which may be another manager.
func planEndOfRehearsals(ctx context.Context, c client.Reader, account rbacv1.Subject, bindings []rbacv1.RoleBinding) ([]Step, error) {
	steps, shared := planUnbinding(account, bindings)
	if shared {
		return steps, nil
	}
	removal, err := planSecretPolicyRemoval(ctx, c)
	return append(steps, removal...), err
}

// planUnbinding takes the account out of the bindings, and reports whether any has another subject.
func planUnbinding(account rbacv1.Subject, bindings []rbacv1.RoleBinding) (steps []Step, shared bool) {
	for i := range bindings {
		before, after := &bindings[i], bindings[i].DeepCopy()
		after.Subjects = slices.DeleteFunc(after.Subjects, func(s rbacv1.Subject) bool { return s == account })
		shared = shared || len(after.Subjects) > 0
		switch {
		case before.RoleRef != rehearsalRole || len(after.Subjects) == len(before.Subjects):
		case len(after.Subjects) > 0 || before.DeletionTimestamp != nil:
			steps = append(steps, Step{Before: before, After: after})
		default:
			steps = append(steps, Step{Before: before})
		}
	}
	return steps, shared
}
