package disks

import (
	"context"
	"fmt"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	noDeleteName   = "nearside-disks-no-delete"
	managerAccount = "numaresources-controller-manager"
)

// forbidDeletion has the API server refuse the manager the deletion of any claim. The role has that verb only
// because a cluster that enforces the permissions of owner references, as OpenShift does, demands it to remove one.
func (i *installation) forbidDeletion(ctx context.Context) error {
	meta := metav1.ObjectMeta{Name: noDeleteName}
	manager := fmt.Sprintf("system:serviceaccount:%s:%s", i.Namespace, managerAccount)
	policy := &registrationv1.ValidatingAdmissionPolicy{ObjectMeta: meta, Spec: registrationv1.ValidatingAdmissionPolicySpec{
		FailurePolicy: new(registrationv1.Fail),
		MatchConstraints: &registrationv1.MatchResources{
			MatchPolicy: new(registrationv1.Equivalent), NamespaceSelector: &metav1.LabelSelector{}, ObjectSelector: &metav1.LabelSelector{},
			ResourceRules: []registrationv1.NamedRuleWithOperations{{
				RuleWithOperations: rules(corev1.SchemeGroupVersion.WithResource("persistentvolumeclaims"), registrationv1.Delete)[0],
			}},
		},
		Validations: []registrationv1.Validation{{
			Expression: fmt.Sprintf("request.userInfo.username != %q", manager),
			Message:    "Nearside never deletes a claim", Reason: new(metav1.StatusReasonForbidden),
		}},
	}}
	binding := &registrationv1.ValidatingAdmissionPolicyBinding{ObjectMeta: meta, Spec: registrationv1.ValidatingAdmissionPolicyBindingSpec{
		PolicyName: noDeleteName, ValidationActions: []registrationv1.ValidationAction{registrationv1.Deny},
	}}
	return i.install(ctx, policy, binding)
}
