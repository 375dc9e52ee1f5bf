package ledger_test

import (
	"fmt"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/types"

	"github.com/nearside-operator/nearside/internal/ledger"
	"github.com/nearside-operator/nearside/internal/ledger/ledgertest"
	"github.com/nearside-operator/nearside/internal/numa"
)

var _ = Describe("A gang's pods on a node where each could get one of two kinds of device", func() {
	const devices = 20
	var l *ledger.Ledger
	var pods []ledger.Pod

	BeforeEach(func() {
		report := ledgertest.Machine("node", ledgertest.Zone{CPUs: 32, GPUs: devices / 2}, ledgertest.Zone{})
		report.Devices[0].Groups = append(report.Devices[0].Groups, numa.DeviceGroup{Zones: numa.MaskOf(0) | numa.MaskOf(1), Healthy: devices / 2})
		l, pods = &ledger.Ledger{}, nil
		l.SetReport(ledger.NewReport(report))
		for i := range devices + 1 {
			pod := ledger.NewPod(ledgertest.Pod(fmt.Sprint("member-", i), ledgertest.Zone{CPUs: 1, GPUs: 1}))
			pod.InGang = true
			pods = append(pods, pod)
		}
	})

	It("are tried up to the last device, and no further, with no change to the ledger", func() {
		trial := l.Trial()
		for _, pod := range pods[:devices] {
			Expect(trial.View().State.Check(pod.Shape).Cause).To(Equal(numa.Fits))
			trial = trial.Admit(pod)
		}
		Expect(trial.View().State.Check(pods[devices].Shape).Cause).NotTo(BeElementOf(numa.Fits, numa.CauseUncertain))
		Expect(l.Holders()).To(BeEmpty())
	})

	It("pass the last check together, and then wait for a report instead of withdrawing", func() {
		var uids []types.UID
		for _, pod := range pods {
			l.Reserve(pod)
			uids = append(uids, pod.UID)
		}
		Expect(l.State()).To(BeNil())
		Expect(l.StillFit(uids[:devices])).To(BeTrue())
		Expect(l.StillFit(uids)).To(BeFalse())
		bound := 0
		for ; l.BeginBind(uids[bound]) == ledger.Go; bound++ {
			l.EndBind(uids[bound])
		}
		Expect(bound).To(BeNumerically("<", devices))
		Expect(l.BeginBind(uids[bound])).To(Equal(ledger.Wait))
	})
})
