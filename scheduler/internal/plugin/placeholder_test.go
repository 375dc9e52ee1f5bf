package plugin

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework"

	"github.com/nearside-operator/nearside/internal/ledger/ledgertest"
	"github.com/nearside-operator/nearside/internal/wellknown"
)

var _ = It("refuses a placeholder pod on every node, and does not count it as waiting", func(ctx SpecContext) {
	p, pod, state := &Plugin{unschedulable: &unschedulable{}}, ledgertest.Pod("placeholder"), framework.NewCycleState()
	pod.Labels = map[string]string{wellknown.PlaceholderLabel: "shape"}
	_, status := p.PreFilter(ctx, state, pod, nil)
	Expect(status.Code()).To(Equal(fwk.UnschedulableAndUnresolvable))
	result, status := p.PostFilter(ctx, state, pod, nil)
	Expect(status.IsRejected()).To(BeTrue())
	Expect(result).To(BeNil())
	Expect(p.unschedulable.byPod).To(BeEmpty())
})
