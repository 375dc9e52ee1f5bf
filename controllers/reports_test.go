package controllers_test

import (
	"fmt"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/nearside-operator/nearside/api/nodetopology/v1"
	"github.com/nearside-operator/nearside/internal/operator/platform"
)

// setAvailable writes an amount into a node's report, which the standard type could not carry.
func setAvailable(node, amount string) {
	GinkgoHelper()
	report := &unstructured.Unstructured{}
	report.SetGroupVersionKind(reportOf(node).GroupVersionKind())
	report.SetName(node)
	patch := fmt.Appendf(nil, `[{"op": "replace", "path": "/zones/0/resources/0/available", "value": %q}]`, amount)
	Expect(admin.Patch(ctx, report, client.RawPatch(types.JSONPatchType, patch))).To(Succeed())
}

var _ = DescribeTable("a report with an amount that the CRD admits but cannot be parsed costs only its node",
	func(amount string) {
		exact := conditionOf(operator(), v1.ConditionPredictionExact)
		names := func(node string) OmegaMatcher {
			return And(is("False", v1.ReasonInexactReports, amount), HaveField("Message", HavePrefix(node+": the report is unreadable")))
		}
		create(mcp("worker"), node("n1", "worker"), node("n2", "worker"), operator(byName("worker")), reportOf("n1"), reportOf("n2"))

		By("being in the first list")
		setAvailable("n1", amount)
		start(platform.OpenShift)
		fetch(daemonSet("worker"))
		Eventually(exact).Should(names("n1"))
		setAvailable("n1", "1")
		Eventually(exact).Should(HaveField("Status", metav1.ConditionTrue))

		By("arriving in the watch")
		setAvailable("n2", amount)
		Eventually(exact).Should(names("n2"))
		setAvailable("n2", "1")
		Eventually(exact).Should(HaveField("Status", metav1.ConditionTrue))
	},
	Entry(nil, "1e1.5"),
	Entry(nil, "1e-999999999"),
)
