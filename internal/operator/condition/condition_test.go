package condition_test

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/record"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	sppv1 "github.com/nearside-operator/nearside/api/spp/v1"
	"github.com/nearside-operator/nearside/internal/operator/condition"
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

var _ = DescribeTable("a resource that is not available says why",
	func(outcome error) {
		conditions := condition.NewSet(nil, 1).Conclude(outcome)
		for _, conditionType := range []string{"Available", "Upgradeable"} {
			Expect(meta.FindStatusCondition(conditions, conditionType)).To(And(
				HaveField("Status", metav1.ConditionFalse), HaveField("Reason", "Why"), HaveField("Message", "because")))
		}
	},
	Entry("while it progresses", condition.Waiting("Why", "because")),
	Entry("while it is degraded", condition.Blocked("Why", "because")),
)

var _ = Describe("a finding", func() {
	var stored []metav1.Condition
	warn := func(s *condition.Set) {
		s.Warn("Aligned", "Off", "n1 aligns nothing")
		s.Warn("Optional", "Kept", "a policy is kept")
	}
	// reconcile returns its events.
	reconcile := func(generation int64, examine func(*condition.Set), outcome error) []string {
		s := condition.NewSet(stored, generation, "Aligned")
		examine(s)
		stored = s.Conclude(outcome)
		recorder := record.NewFakeRecorder(10)
		s.Announce(recorder, &metav1.Status{})
		close(recorder.Events)
		var events []string
		for event := range recorder.Events {
			events = append(events, event)
		}
		return events
	}
	BeforeEach(func() {
		stored = nil
		Expect(reconcile(1, warn, nil)).To(ContainElements("Warning Off n1 aligns nothing", "Warning Kept a policy is kept"))
		for i := range stored {
			stored[i].LastTransitionTime = metav1.NewTime(time.Unix(1, 0))
		}
	})

	It("outlasts an early error as it was, and is not announced again", func() {
		findings := slices.Clone(stored[4:])
		Expect(reconcile(2, func(*condition.Set) {}, errors.New("timeout"))).To(ConsistOf("Warning InternalError timeout"))
		Expect(stored[4:]).To(Equal(findings))
		Expect(reconcile(2, warn, nil)).To(ConsistOf("Normal Available Available"))
		Expect(stored[4:]).To(HaveEach(And(HaveField("LastTransitionTime.Time", time.Unix(1, 0)), HaveField("ObservedGeneration", int64(2)))))
	})

	It("goes with its cause, although there is a later error", func() {
		reconcile(1, func(s *condition.Set) { s.Mark("Aligned", true, "") }, errors.New("timeout"))
		Expect(stored[4:]).To(ConsistOf(And(HaveField("Type", "Aligned"), HaveField("Status", metav1.ConditionTrue))))
	})
})

var _ = It("counts the objects of a kind that are degraded, until they recover or go", func() {
	degraded := func() (count float64) {
		families, err := metrics.Registry.Gather()
		Expect(err).NotTo(HaveOccurred())
		for _, family := range families {
			for _, series := range family.GetMetric() {
				label := map[string]string{}
				for _, pair := range series.GetLabel() {
					label[pair.GetName()] = pair.GetValue()
				}
				if label["kind"] == "Spp" && label["type"] == "Degraded" && label["status"] == "True" {
					count += series.GetGauge().GetValue()
				}
			}
		}
		return count
	}
	export := func(name string, outcome error) {
		condition.Export(&sppv1.Spp{ObjectMeta: metav1.ObjectMeta{Name: name}}, condition.NewSet(nil, 1).Conclude(outcome))
	}
	for _, name := range []string{"a", "b", "c"} {
		export(name, errors.New("broken"))
	}
	Expect(degraded()).To(Equal(3.0))
	export("a", nil)
	condition.Unexport(&sppv1.Spp{}, types.NamespacedName{Name: "b"})
	Expect(degraded()).To(Equal(1.0))
	condition.UnexportAll(&sppv1.Spp{})
	Expect(degraded()).To(BeZero())
})
