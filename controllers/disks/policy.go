package disks

import (
	"context"
	"fmt"
	"slices"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/nearside-operator/nearside/api/discoblocks/v1"
	"github.com/nearside-operator/nearside/internal/module/disks"
	"github.com/nearside-operator/nearside/internal/module/webhook"
	"github.com/nearside-operator/nearside/internal/operator/deployer"
	"github.com/nearside-operator/nearside/internal/wellknown"
)

// The policy's expressions, in which object is a pod and params is each DiskConfig of its namespace.
const (
	isSelected = `params.?status.?served.orValue(false) && !has(params.metadata.deletionTimestamp) && has(params.spec.podSelector) &&
params.spec.podSelector.all(key, key in variables.labels && variables.labels[key] == params.spec.podSelector[key]) &&
!('` + corev1.MirrorPodAnnotationKey + `' in object.metadata.?annotations.orValue({}))`

	// Discoblocks gives a pod the same label, so its pods pass too.
	hasDisks = `variables.labels.exists(key, key.startsWith('` + disks.ConfigLabel + `/') && variables.labels[key] == params.metadata.name) &&
object.spec.?volumes.orValue([]).exists(v, v.?persistentVolumeClaim.?claimName.orValue('').startsWith('` + disks.NamePrefix + `'))`

	refusal = `'DiskConfig ' + params.metadata.name + ' selects this pod, but module disks has not given it its disks: it is off, starting or down, ' +
'or the conditions of the DiskConfig say why. Wait for it, or run "kubectl numa enable disks", or delete the DiskConfig, ' +
'which keeps its claims and lets pods start without them'`
)

// podPolicy is the admission policy that refuses a selected pod that lacks its disks. The API server
// reads the DiskConfigs itself, so the policy holds, and follows their deletion, with no manager running.
type podPolicy struct {
	live      client.Client
	helper    *deployer.Helper
	namespace string
	// applied says that the stored policy has the owners that this run has found.
	applied bool
}

func newPodPolicy(live client.Client, namespace string) *podPolicy {
	return &podPolicy{live: live, helper: deployer.NewHelper(live, live, live.Scheme()), namespace: namespace}
}

func (p *podPolicy) apply(ctx context.Context) error {
	owners, err := p.owners(ctx)
	if err != nil {
		return err
	}
	meta := metav1.ObjectMeta{Name: webhookName, OwnerReferences: owners}
	policy := &registrationv1.ValidatingAdmissionPolicy{ObjectMeta: meta, Spec: p.spec()}
	binding := denyingBinding(meta)
	binding.Spec.ParamRef = &registrationv1.ParamRef{Selector: &metav1.LabelSelector{}, ParameterNotFoundAction: new(registrationv1.AllowAction)}
	err = p.helper.Apply(ctx, nil, policy, binding)
	p.applied = err == nil
	return err
}

func (p *podPolicy) spec() registrationv1.ValidatingAdmissionPolicySpec {
	return registrationv1.ValidatingAdmissionPolicySpec{
		// With Fail, deleting the CRD would have every pod of the cluster refused.
		FailurePolicy: new(registrationv1.Ignore),
		ParamKind:     &registrationv1.ParamKind{APIVersion: v1.GroupVersion.String(), Kind: configKind},
		MatchConstraints: &registrationv1.MatchResources{
			MatchPolicy:    new(registrationv1.Equivalent),
			ObjectSelector: exceptHolders(nil),
			NamespaceSelector: &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{{
				Key: corev1.LabelMetadataName, Operator: metav1.LabelSelectorOpNotIn, Values: []string{p.namespace},
			}}},
			ResourceRules: []registrationv1.NamedRuleWithOperations{{
				RuleWithOperations: webhook.Rules(corev1.SchemeGroupVersion.WithResource("pods"), registrationv1.Create)[0],
			}},
		},
		Variables: []registrationv1.Variable{
			{Name: "labels", Expression: "object.metadata.?labels.orValue({})"},
			{Name: "isSelected", Expression: isSelected},
			{Name: "hasDisks", Expression: hasDisks},
		},
		Validations: []registrationv1.Validation{{
			Expression: "!variables.isSelected || variables.hasDisks", MessageExpression: refusal, Reason: new(metav1.StatusReasonForbidden),
		}},
	}
}

// owners returns the manager's ClusterRoles, which go with every way of uninstalling but not with the module.
// OLM generates their names, so they are known by their right to write the policy.
func (p *podPolicy) owners(ctx context.Context) ([]metav1.OwnerReference, error) {
	if p.applied {
		var stored registrationv1.ValidatingAdmissionPolicy
		if err := p.live.Get(ctx, client.ObjectKey{Name: webhookName}, &stored); !apierrors.IsNotFound(err) {
			return stored.OwnerReferences, err
		}
	}
	var roles rbacv1.ClusterRoleList
	if err := p.live.List(ctx, &roles); err != nil {
		return nil, err
	}
	writesPolicy := func(rule rbacv1.PolicyRule) bool {
		return slices.Contains(rule.Resources, "validatingadmissionpolicies") &&
			slices.Contains(rule.ResourceNames, webhookName) && slices.Contains(rule.Verbs, "patch")
	}
	var owners []metav1.OwnerReference
	for i := range roles.Items {
		if role := &roles.Items[i]; slices.ContainsFunc(role.Rules, writesPolicy) {
			owners = append(owners, metav1.OwnerReference{APIVersion: rbacv1.SchemeGroupVersion.String(), Kind: "ClusterRole", Name: role.Name, UID: role.UID})
		}
	}
	return owners, nil
}

const noDeleteName = "nearside-disks-no-delete"

// forbidDeletion installs a policy that stops the manager from deleting any claim. The role has that verb only because
// some clusters, such as OpenShift, require it of whoever removes an owner reference.
func (i *installation) forbidDeletion(ctx context.Context) error {
	meta := metav1.ObjectMeta{Name: noDeleteName}
	manager := fmt.Sprintf("system:serviceaccount:%s:%s", i.Namespace, wellknown.ManagerName)
	policy := &registrationv1.ValidatingAdmissionPolicy{ObjectMeta: meta, Spec: registrationv1.ValidatingAdmissionPolicySpec{
		FailurePolicy: new(registrationv1.Fail),
		MatchConstraints: &registrationv1.MatchResources{
			MatchPolicy: new(registrationv1.Equivalent), NamespaceSelector: &metav1.LabelSelector{}, ObjectSelector: &metav1.LabelSelector{},
			ResourceRules: []registrationv1.NamedRuleWithOperations{{
				RuleWithOperations: webhook.Rules(corev1.SchemeGroupVersion.WithResource("persistentvolumeclaims"), registrationv1.Delete)[0],
			}},
		},
		Validations: []registrationv1.Validation{{
			Expression: fmt.Sprintf("request.userInfo.username != %q", manager),
			Message:    "Nearside never deletes a claim", Reason: new(metav1.StatusReasonForbidden),
		}},
	}}
	return i.install(ctx, policy, denyingBinding(meta))
}

func denyingBinding(policy metav1.ObjectMeta) *registrationv1.ValidatingAdmissionPolicyBinding {
	return &registrationv1.ValidatingAdmissionPolicyBinding{ObjectMeta: policy, Spec: registrationv1.ValidatingAdmissionPolicyBindingSpec{
		PolicyName: policy.Name, ValidationActions: []registrationv1.ValidationAction{registrationv1.Deny},
	}}
}
