package ledger_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	"github.com/nearside-operator/nearside/internal/ledger"
	"github.com/nearside-operator/nearside/internal/ledger/ledgertest"
	"github.com/nearside-operator/nearside/internal/numa"
	"github.com/nearside-operator/nearside/internal/wellknown"
)

var _ = Describe("A ledger of a best-effort node with 6 and 4 CPUs", func() {
	var l *ledger.Ledger
	aligned := func(name string, n int) *corev1.Pod {
		pod := ledgertest.Pod(name, zone{CPUs: n})
		pod.Annotations = map[string]string{wellknown.AlignmentAnnotation: string(numa.AlignmentRequired)}
		return pod
	}
	BeforeEach(func() {
		machine := ledgertest.Machine("n", zone{CPUs: 6}, zone{CPUs: 4})
		machine.Config.TopologyPolicy = numa.PolicyBestEffort
		l = &ledger.Ledger{}
		l.SetReport(reportOf(machine))
	})

	It("lets a pod pass a plain one that it would split, but not one that asks for alignment", func() {
		l.Reserve(cpus("plain", 6))
		l.Reserve(cpus("later", 4))
		Expect(l.BeginBind("later")).To(Equal(ledger.Go))
		l.Unreserve("plain")
		l.Unreserve("later")

		l.Reserve(ledger.Pod{UID: "aligned", Shape: numa.NewPod(aligned("aligned", 6))})
		l.Reserve(cpus("later", 4))
		Expect(l.BeginBind("later")).To(Equal(ledger.Wait))
		Expect(l.BeginBind("aligned")).To(Equal(ledger.Go))
	})

	It("withdraws a pod that another scheduler's would split", func() {
		l.Reserve(ledger.Pod{UID: "aligned", Shape: numa.NewPod(aligned("aligned", 6))})
		l.Observe(cpus("other", 2), ledger.Observation{InOrder: true})
		Expect(l.BeginBind("aligned")).To(Equal(ledger.Withdraw))
	})

	It("withdraws a pod whose CPUs would leave its devices' zone once another has gone", func() {
		l.Observe(cpus("other", 4), ledger.Observation{InOrder: true})
		pod := cpus("p", 4)
		pod.Shape = pod.Shape.PinnedTo(l.State().Pinning(pod.Shape))
		l.Reserve(pod)
		l.Advance("other", ledger.Progress{Terminating: true})
		Expect(l.BeginBind("p")).To(Equal(ledger.Withdraw))
	})

	It("charges a bound pod that the kubelet splits against its wish", func() {
		l.Observe(cpus("other", 3), ledger.Observation{InOrder: true})
		l.Observe(ledger.NewPod(aligned("split", 6)), ledger.Observation{InOrder: true})
		Expect(l.State().Free(corev1.ResourceCPU, 0) + l.State().Free(corev1.ResourceCPU, 1)).To(BeEquivalentTo(1))
	})
})
