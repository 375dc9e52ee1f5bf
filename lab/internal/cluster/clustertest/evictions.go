// Package clustertest has what several suites set up on a lab.
package clustertest

import (
	"context"
	"errors"

	"github.com/onsi/ginkgo/v2"
	"github.com/onsi/gomega"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// RefuseEvictions has an admission policy of that name refuse each eviction that fails the rule, until the spec ends. Real evictions must fail it.
func RefuseEvictions(ctx context.Context, c client.Client, name string, rule admissionv1.Validation) {
	ginkgo.GinkgoHelper()
	meta := metav1.ObjectMeta{Name: name}
	evictions := admissionv1.RuleWithOperations{
		Operations: []admissionv1.OperationType{admissionv1.Create},
		Rule:       admissionv1.Rule{APIGroups: []string{""}, APIVersions: []string{"v1"}, Resources: []string{"pods/eviction"}},
	}
	policy := &admissionv1.ValidatingAdmissionPolicy{ObjectMeta: meta, Spec: admissionv1.ValidatingAdmissionPolicySpec{
		MatchConstraints: &admissionv1.MatchResources{ResourceRules: []admissionv1.NamedRuleWithOperations{{RuleWithOperations: evictions}}},
		Validations:      []admissionv1.Validation{rule},
	}}
	binding := &admissionv1.ValidatingAdmissionPolicyBinding{ObjectMeta: meta, Spec: admissionv1.ValidatingAdmissionPolicyBindingSpec{
		PolicyName: name, ValidationActions: []admissionv1.ValidationAction{admissionv1.Deny},
	}}
	// Admission comes before the pod is looked up.
	probe := func() error {
		absent := metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: "absent"}
		return c.SubResource("eviction").Create(ctx, &corev1.Pod{ObjectMeta: absent}, &policyv1.Eviction{ObjectMeta: absent})
	}
	gomega.Expect(errors.Join(c.Create(ctx, policy), c.Create(ctx, binding))).To(gomega.Succeed())
	ginkgo.DeferCleanup(func() {
		gomega.Expect(errors.Join(c.Delete(ctx, binding), c.Delete(ctx, policy))).To(gomega.Succeed())
		gomega.Eventually(probe).Should(gomega.MatchError(apierrors.IsNotFound, "IsNotFound"))
	})
	gomega.Eventually(probe).Should(gomega.MatchError(gomega.And(gomega.ContainSubstring(name), gomega.ContainSubstring(rule.Message))))
}
