package inmemory

import (
	"context"
	"fmt"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/nearside-operator/nearside/api/infrastructure/v1alpha1"
	"github.com/nearside-operator/nearside/internal/module/host"
	"github.com/nearside-operator/nearside/internal/operator/deployer"
)

const policyName = "nearside-inmemory-templates"

// protectTemplates makes templates immutable. A rule in their CRDs could not let through the
// dry run with which a ClusterClass finds out whether to make a new one.
func protectTemplates(ctx context.Context, c client.Client) error {
	_, err := c.RESTMapper().RESTMapping(admissionv1.SchemeGroupVersion.WithKind("ValidatingAdmissionPolicy").GroupKind(), admissionv1.SchemeGroupVersion.Version)
	if meta.IsNoMatchError(err) { // before Kubernetes 1.30
		return nil
	}
	objects := templatePolicy()
	if err := host.Own(ctx, c, thisModule, objects...); err != nil {
		return err
	}
	return deployer.NewHelper(c, c, c.Scheme()).Apply(ctx, nil, objects...)
}

func templatePolicy() []client.Object {
	name := metav1.ObjectMeta{Name: policyName}
	updates := admissionv1.RuleWithOperations{Operations: []admissionv1.OperationType{admissionv1.Update}, Rule: admissionv1.Rule{
		APIGroups: []string{infrav1.GroupVersion.Group}, APIVersions: []string{"*"},
		Resources: []string{"inmemoryclustertemplates", "inmemorymachinetemplates"},
	}}
	topologyDryRun := fmt.Sprintf("request.?dryRun.orValue(false) && has(object.metadata.annotations) && %q in object.metadata.annotations",
		clusterv1.TopologyDryRunAnnotation)
	return []client.Object{
		&admissionv1.ValidatingAdmissionPolicy{ObjectMeta: name, Spec: admissionv1.ValidatingAdmissionPolicySpec{
			MatchConstraints: &admissionv1.MatchResources{ResourceRules: []admissionv1.NamedRuleWithOperations{{RuleWithOperations: updates}}},
			Validations: []admissionv1.Validation{{
				Expression: "object.spec.template.spec == oldObject.spec.template.spec || " + topologyDryRun,
				Message:    "spec.template.spec cannot be changed, as nothing would be rolled out; make another template and refer to that",
			}},
		}},
		&admissionv1.ValidatingAdmissionPolicyBinding{ObjectMeta: name, Spec: admissionv1.ValidatingAdmissionPolicyBindingSpec{
			PolicyName: policyName, ValidationActions: []admissionv1.ValidationAction{admissionv1.Deny},
		}},
	}
}
