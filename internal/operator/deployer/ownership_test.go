package deployer

import (
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

func TestDeployer(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Deployer")
}

const (
	replicas = `{"f:spec":{"f:replicas":{}}}`
	paused   = `{"f:spec":{"f:paused":{}}}`
	both     = `{"f:spec":{"f:paused":{},"f:replicas":{}}}`
	label    = `{"f:metadata":{"f:labels":{"f:team":{}}}}`
)

// wrote is the entry of a manager that has written fields. Nearside applies, and the others update.
func wrote(manager, fields string) metav1.ManagedFieldsEntry {
	entry := metav1.ManagedFieldsEntry{
		Manager: manager, Operation: metav1.ManagedFieldsOperationUpdate,
		APIVersion: "apps/v1", FieldsType: "FieldsV1", FieldsV1: metav1.NewFieldsV1(fields),
	}
	if manager == FieldOwner {
		entry.Operation = metav1.ManagedFieldsOperationApply
	}
	return entry
}

func deployment(entries ...metav1.ManagedFieldsEntry) client.Object {
	return &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{ManagedFields: entries}}
}

var _ = DescribeTable("who owns an object's fields before we apply it",
	func(live client.Object, wantChange bool, want map[string]string) {
		intent := &unstructured.Unstructured{Object: map[string]any{"apiVersion": "apps/v1", "metadata": nil, "spec": nil, "data": nil}}
		Expect(reassign(live, intent)).To(Equal(wantChange))
		Expect(live.GetManagedFields()).To(HaveLen(len(want)))
		for _, entry := range live.GetManagedFields() {
			Expect(entry.FieldsV1.GetRawBytes()).To(MatchJSON(want[entry.Manager]), entry.Manager)
		}
	},
	Entry("is we, for all that anyone wrote before we first met it",
		deployment(wrote("helm", replicas), wrote("some-controller", paused)), true, map[string]string{FieldOwner: both}),
	Entry("is we, for what a person has added since",
		deployment(wrote(FieldOwner, replicas), wrote("kubectl-edit", paused)), true, map[string]string{FieldOwner: both}),
	Entry("is we, for what we amended",
		deployment(wrote(FieldOwner, replicas), wrote(amendmentOwner, paused)), true, map[string]string{FieldOwner: both}),
	Entry("is a controller, for what it has added since",
		deployment(wrote(FieldOwner, replicas), wrote("some-controller", paused)), false, map[string]string{FieldOwner: replicas, "some-controller": paused}),
	Entry("is whoever restarted the rollout",
		deployment(wrote(FieldOwner, replicas), wrote("kubectl-rollout", paused)), false, map[string]string{FieldOwner: replicas, "kubectl-rollout": paused}),
	Entry("is whoever set a label",
		deployment(wrote(predecessor, `{"f:metadata":{"f:labels":{"f:team":{}}},"f:spec":{"f:replicas":{}}}`)), true, map[string]string{FieldOwner: replicas, predecessor: label}),
	Entry("is we, for the owners that came with the content",
		deployment(wrote(predecessor, `{"f:metadata":{"f:ownerReferences":{}},"f:spec":{"f:replicas":{}}}`)), true,
		map[string]string{FieldOwner: `{"f:metadata":{"f:ownerReferences":{}},"f:spec":{"f:replicas":{}}}`}),
	Entry("is whoever wrote a part that we do not define",
		deployment(wrote("helm", `{"f:secrets":{}}`)), false, map[string]string{"helm": `{"f:secrets":{}}`}),
	Entry("is we, for any client's key in a ConfigMap",
		&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{ManagedFields: []metav1.ManagedFieldsEntry{
			wrote(FieldOwner, `{"f:data":{"f:a":{}}}`), wrote("some-script", `{"f:data":{"f:b":{}}}`),
		}}}, true, map[string]string{FieldOwner: `{"f:data":{"f:a":{},"f:b":{}}}`}),
)

var _ = DescribeTable("whether an object is kept by another tool",
	func(live client.Object, want bool) { Expect(KeptByAnother(live)).To(Equal(want)) },
	Entry("is so if we have never applied it", deployment(wrote("kubectl", replicas)), true),
	Entry("is so if a tool has written its spec since", deployment(wrote(FieldOwner, replicas), wrote("helm", paused)), true),
	Entry("is not so for a person's edit", deployment(wrote(FieldOwner, replicas), wrote("kubectl-edit", paused)), false),
	Entry("is not so for a tool's label", deployment(wrote(FieldOwner, replicas), wrote("argocd-controller", label)), false),
)
