package inmemory

import (
	"context"
	_ "embed"
	"fmt"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	infrav1 "github.com/nearside-operator/nearside/api/infrastructure/v1alpha1"
	"github.com/nearside-operator/nearside/internal/module/host"
	"github.com/nearside-operator/nearside/internal/operator/deployer"
)

// installPolicies adds the rules of admission that the CRDs cannot have.
func installPolicies(ctx context.Context, c client.Client) error {
	_, err := c.RESTMapper().RESTMapping(admissionv1.SchemeGroupVersion.WithKind("ValidatingAdmissionPolicy").GroupKind(), admissionv1.SchemeGroupVersion.Version)
	if meta.IsNoMatchError(err) { // before Kubernetes 1.30
		return nil
	}
	install := host.Installer(c, deployer.NewHelper(c, c, c.Scheme()), thisModule)
	return install(ctx, append(templatePolicy(), shapePolicy()...)...)
}

// policy returns a policy for one operation on some of our resources, with its binding.
func policy(name string, spec admissionv1.ValidatingAdmissionPolicySpec, operation admissionv1.OperationType, resources ...string) []client.Object {
	spec.MatchConstraints = &admissionv1.MatchResources{ResourceRules: []admissionv1.NamedRuleWithOperations{{
		RuleWithOperations: admissionv1.RuleWithOperations{
			Operations: []admissionv1.OperationType{operation},
			Rule:       admissionv1.Rule{APIGroups: []string{infrav1.GroupVersion.Group}, APIVersions: []string{"*"}, Resources: resources},
		},
	}}}
	return []client.Object{
		&admissionv1.ValidatingAdmissionPolicy{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: spec},
		&admissionv1.ValidatingAdmissionPolicyBinding{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: admissionv1.ValidatingAdmissionPolicyBindingSpec{
			PolicyName: name, ValidationActions: []admissionv1.ValidationAction{admissionv1.Deny},
		}},
	}
}

// templatePolicy makes templates immutable. A rule in their CRDs could not let through the
// dry run with which a ClusterClass finds out whether to make a new one.
func templatePolicy() []client.Object {
	topologyDryRun := fmt.Sprintf("request.?dryRun.orValue(false) && has(object.metadata.annotations) && %q in object.metadata.annotations",
		clusterv1.TopologyDryRunAnnotation)
	return policy("nearside-inmemory-templates", admissionv1.ValidatingAdmissionPolicySpec{Validations: []admissionv1.Validation{{
		Expression: "object.spec.template.spec == oldObject.spec.template.spec || " + topologyDryRun,
		Message:    "spec.template.spec cannot be changed, as nothing would be rolled out; make another template and refer to that",
	}}}, admissionv1.Update, "inmemoryclustertemplates", "inmemorymachinetemplates")
}

// shapeRules are a policy's, since a CRD's rules cannot see a field that is either a value or a list.
//
//go:embed shape_rules.yaml
var shapeRules []byte

// shapePolicy looks only at new objects, as a shape cannot be changed.
func shapePolicy() []client.Object {
	var spec admissionv1.ValidatingAdmissionPolicySpec
	utilruntime.Must(yaml.UnmarshalStrict(shapeRules, &spec))
	return policy("nearside-inmemory-shapes", spec, admissionv1.Create, "inmemorymachines", "inmemorymachinetemplates")
}
