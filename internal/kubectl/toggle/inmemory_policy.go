package toggle

import (
	"context"
	"errors"
	"fmt"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/nearside-operator/nearside/api/infrastructure/v1alpha1"
)

// secretPolicy keeps the manager from writing a Secret that Kubernetes fills with an account's token, or any other that is not the module's.
// It also keeps everyone from adding such a Secret where the manager could read it.
// The user makes it, since a manager that could make the policy could also lift it.
func secretPolicy(account rbacv1.Subject) admissionv1.ValidatingAdmissionPolicySpec {
	// It names no namespace, so that it covers each installation.
	byManager := fmt.Sprintf("request.userInfo.username.startsWith('system:serviceaccount:') && request.userInfo.username.endsWith(%q)", ":"+account.Name)
	addsToken := fmt.Sprintf("request.operation == 'CREATE' && object.type == %q", corev1.SecretTypeServiceAccountToken)
	// Only our RoleBinding lets the manager patch Clusters in one namespace and not in all.
	clusters := fmt.Sprintf("authorizer.serviceAccount(%q, %q).group('cluster.x-k8s.io').resource('clusters')", account.Namespace, account.Name)
	enabledHere := fmt.Sprintf("%s.namespace(request.namespace).check('patch').allowed() && !%[1]s.check('patch').allowed()", clusters)
	return admissionv1.ValidatingAdmissionPolicySpec{
		FailurePolicy: new(admissionv1.Fail),
		MatchConstraints: &admissionv1.MatchResources{ResourceRules: []admissionv1.NamedRuleWithOperations{{
			RuleWithOperations: admissionv1.RuleWithOperations{
				Operations: []admissionv1.OperationType{admissionv1.Create, admissionv1.Update, admissionv1.Delete},
				Rule:       admissionv1.Rule{APIGroups: []string{""}, APIVersions: []string{"*"}, Resources: []string{"secrets"}},
			},
		}}},
		MatchConditions: []admissionv1.MatchCondition{{Name: "manager-or-token", Expression: byManager + " || " + addsToken}},
		Variables:       []admissionv1.Variable{{Name: "secret", Expression: "request.operation == 'DELETE' ? oldObject : object"}},
		Validations: []admissionv1.Validation{{
			Expression: fmt.Sprintf("!(%s) || variables.secret.type == %q && variables.secret.metadata.name.startsWith(%q) || "+
				"request.operation == 'UPDATE' && variables.secret.type in ['Opaque', 'cluster.x-k8s.io/secret'] && variables.secret.metadata.name.endsWith(%q)",
				byManager, infrav1.StateSecretType, infrav1.StateSecretPrefix, infrav1.KubeconfigSuffix),
			Message: "Nearside's manager may write only the state of in-memory clusters, and change their kubeconfig Secrets",
		}, {
			Expression: fmt.Sprintf("!(%s && %s)", addsToken, enabledHere),
			Message: "Nearside's manager could read a ServiceAccount's token in a namespace of in-memory clusters; " +
				"use `kubectl create token`, or delete RoleBinding " + infrav1.RehearsalRole + " there",
		}},
	}
}

// planSecretPolicy makes the policy and its binding, or puts back what has been changed in them.
func planSecretPolicy(ctx context.Context, c client.Reader, account rbacv1.Subject) ([]Step, error) {
	name := metav1.ObjectMeta{Name: infrav1.RehearsalRole}
	policy, binding := &admissionv1.ValidatingAdmissionPolicy{ObjectMeta: name}, &admissionv1.ValidatingAdmissionPolicyBinding{ObjectMeta: name}
	first, policyErr := planSpec(ctx, c, policy, &policy.Spec, secretPolicy(account))
	if meta.IsNoMatchError(policyErr) {
		return nil, errors.New("module inmemory needs Kubernetes 1.30 or later, whose admission policies limit its right to Secrets")
	}
	second, bindingErr := planSpec(ctx, c, binding, &binding.Spec, admissionv1.ValidatingAdmissionPolicyBindingSpec{
		PolicyName: name.Name, ValidationActions: []admissionv1.ValidationAction{admissionv1.Deny},
	})
	return append(first, second...), errors.Join(policyErr, bindingErr)
}

// planSpec reads an object, of which spec is a part, and returns the step that gives it the wanted one. The server's defaults may stay.
func planSpec[S any](ctx context.Context, c client.Reader, obj client.Object, spec *S, wanted S) ([]Step, error) {
	step := Step{After: obj}
	switch err := c.Get(ctx, client.ObjectKeyFromObject(obj), obj); {
	case apierrors.IsNotFound(err):
	case err != nil || equality.Semantic.DeepDerivative(wanted, *spec):
		return nil, err
	default:
		step.Before = obj.DeepCopyObject().(client.Object)
	}
	*spec = wanted
	return []Step{step}, nil
}

func planSecretPolicyRemoval(ctx context.Context, c client.Reader) ([]Step, error) {
	var steps []Step
	for _, obj := range []client.Object{&admissionv1.ValidatingAdmissionPolicyBinding{}, &admissionv1.ValidatingAdmissionPolicy{}} {
		switch err := c.Get(ctx, client.ObjectKey{Name: infrav1.RehearsalRole}, obj); {
		case err == nil && obj.GetDeletionTimestamp() == nil:
			// The controller manager may write the policy's status meanwhile.
			steps = append(steps, Step{Before: obj, Unlocked: true})
		case client.IgnoreNotFound(err) != nil && !meta.IsNoMatchError(err):
			return nil, err
		}
	}
	return steps, nil
}
