package condition_test

import (
	"errors"
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nearside-operator/nearside/internal/condition"
)

func TestCondition(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Condition")
}

func stateOf(outcome error) metav1.Condition {
	conditions := condition.NewSet(nil, 1).Conclude(outcome)
	return conditions[slices.IndexFunc(conditions, func(c metav1.Condition) bool { return c.Status == metav1.ConditionTrue })]
}

var _ = Describe("an outcome", func() {
	wait, block, fault := condition.Waiting("Wait", "w"), condition.Blocked("Block", "b"), errors.New("f")

	DescribeTable("takes its state from its gravest part, and keeps every message",
		func(outcome error, state, reason, message string, retries int) {
			Expect(stateOf(outcome)).To(And(HaveField("Type", state), HaveField("Reason", reason), HaveField("Message", message)))
			Expect(condition.Faults(outcome)).To(HaveLen(retries))
		},
		Entry("nothing", nil, "Available", "Available", "", 0),
		Entry("a wait", wait, "Progressing", "Wait", "w", 0),
		Entry("a wait and a block", errors.Join(wait, block), "Degraded", "Block", "b. w", 0),
		Entry("a nested fault", errors.Join(block, errors.Join(wait, fault)), "Degraded", "InternalError", "f. b. w", 1),
	)

	It("stays within what the API server stores", func() {
		Expect(stateOf(errors.Join(slices.Repeat([]error{wait}, 100)...)).Message).To(HaveSuffix("And 90 more"))
		Expect(len(stateOf(errors.New(strings.Repeat("é", 40000))).Message)).To(BeNumerically("<", 32768))
	})
})
