package ledger_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/k8stopologyawareschedwg/podfingerprint"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/nearside-operator/nearside/internal/ledger"
	"github.com/nearside-operator/nearside/internal/ledger/ledgertest"
	"github.com/nearside-operator/nearside/internal/numa"
)

func TestLedger(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Ledger")
}

type zone = ledgertest.Zone

func podOf(name string, containers ...zone) ledger.Pod {
	return ledger.Pod{UID: types.UID(name), Namespace: "default", Name: name, Shape: numa.NewPod(ledgertest.Pod(name, containers...))}
}

func cpus(name string, n int) ledger.Pod { return podOf(name, zone{CPUs: n}) }

func reportOf(r *numa.Report) *ledger.Report {
	GinkgoHelper()
	state, err := numa.NewNode(r)
	Expect(err).NotTo(HaveOccurred())
	report := &ledger.Report{State: state}
	for _, pod := range r.Pods {
		report.Pods = append(report.Pods, pod.UID)
	}
	return report
}

var _ = Describe("A ledger", func() {
	var (
		l       *ledger.Ledger
		binding = ledger.Observation{At: time.Unix(100, 0), InOrder: true}
	)
	sixAndFour := func() *numa.Report { return ledgertest.Machine("n", zone{CPUs: 6}, zone{CPUs: 4}) }
	withA := func() *ledger.Report {
		r := sixAndFour()
		ledgertest.Hold(r, "a", 0, zone{CPUs: 4})
		return reportOf(r)
	}
	free := func() []int64 {
		return []int64{l.State().Free(corev1.ResourceCPU, 0), l.State().Free(corev1.ResourceCPU, 1)}
	}
	unreported := func() int {
		count, _ := l.Unreported()
		return count
	}
	BeforeEach(func() {
		l = &ledger.Ledger{}
		l.SetReport(reportOf(sixAndFour()))
	})

	DescribeTable("charges a pod once",
		func(steps func()) {
			steps()
			Expect(free()).To(Equal([]int64{2, 4}))
			Expect(l.State().States()).To(Equal(1))
			Expect(unreported()).To(BeZero())
		},
		Entry("when the watch is first", func() { l.Observe(cpus("a", 4), binding); l.SetReport(withA()) }),
		Entry("when the report is first", func() { l.SetReport(withA()); l.Observe(cpus("a", 4), binding) }),
		Entry("when it is reported before its bind call returns", func() { l.Reserve(cpus("a", 4)); l.SetReport(withA()) }),
	)

	It("releases a listed pod at its end, without a report", func() {
		l.Observe(cpus("a", 4), binding)
		l.SetReport(withA())
		l.End("a")
		Expect(free()).To(Equal([]int64{6, 4}))
	})

	It("remembers where an ended pod pushed an unreported one", func() {
		l.Observe(cpus("a", 4), binding)
		l.Observe(cpus("b", 4), binding)
		l.End("a")
		Expect(free()).To(Equal([]int64{2, 0}), "b is in either zone, by whether a had ended")
	})

	It("knows that a pod bound after an end met the freed room", func() {
		l.Observe(cpus("a", 4), binding)
		l.SetReport(withA())
		l.End("a")
		l.Observe(cpus("b", 4), binding)
		Expect(free()).To(Equal([]int64{2, 4}))
	})

	It("refuses a pod that fits only while a terminating pod stays", func() {
		r := ledgertest.Machine("n", zone{CPUs: 5, GPUs: 1}, zone{CPUs: 14})
		ledgertest.Hold(r, "a", 0, zone{CPUs: 2})
		l.SetReport(reportOf(r))
		l.Observe(cpus("a", 2), binding)
		pair := podOf("pair", zone{CPUs: 4}, zone{CPUs: 2, GPUs: 1}).Shape
		Expect(l.State().Check(pair).Cause).To(Equal(numa.Fits))
		l.Advance("a", ledger.Progress{Terminating: true})
		Expect(l.State().Check(pair).Cause).NotTo(Equal(numa.Fits))
	})

	Context("with 20 terminating pods", func() {
		reportWith := func(held int) *ledger.Report {
			r := ledgertest.Machine("n", zone{CPUs: 20}, zone{CPUs: 12})
			for i := range held {
				ledgertest.Hold(r, types.UID(fmt.Sprint("old-", i)), 0, zone{CPUs: 1})
			}
			return reportOf(r)
		}
		BeforeEach(func() {
			l.SetReport(reportWith(20))
			for i := range 20 {
				l.Observe(cpus(fmt.Sprint("old-", i), 1), ledger.Observation{Progress: ledger.Progress{Terminating: true}})
			}
		})

		It("binds a burst into the free room, and no further", func() {
			for i := range 6 {
				pod := cpus(fmt.Sprint("new-", i), 2)
				Expect(l.State().Check(pod.Shape).Cause).To(Equal(numa.Fits))
				l.Reserve(pod)
				Expect(l.BeginBind(pod.UID)).To(Equal(ledger.Go))
				l.Observe(pod, binding)
			}
			Expect(l.State().Check(cpus("more", 2).Shape).Cause).To(Equal(numa.CauseCPU))
		})

		It("frees their room once a report leaves them out, before the watch shows their end", func() {
			l.SetReport(reportWith(2))
			Expect(l.State().Check(cpus("large", 18).Shape).Cause).To(Equal(numa.Fits))
			Expect(unreported()).To(BeZero())
		})
	})

	It("tries every order of pods whose bindings it did not see, up to a limit", func() {
		l.Observe(cpus("a", 3), ledger.Observation{})
		l.Observe(cpus("b", 4), ledger.Observation{})
		Expect(free()).To(Equal([]int64{2, 0}))
		for i := range 4 {
			l.Observe(cpus(fmt.Sprint(i), 1), ledger.Observation{})
		}
		Expect(l.State()).To(BeNil())
		Expect(l.Doubt().Pods).To(HaveLen(6))
		Expect(l.Example().States()).To(Equal(1))
	})

	It("does not take the loss of a mirror pod for a release", func() {
		l.Observe(cpus("a", 4), ledger.Observation{})
		l.SetReport(withA())
		l.Forget("a")
		Expect(free()).To(Equal([]int64{2, 4}))
	})

	It("dates its oldest unreported pod", func() {
		l.Reserve(cpus("b", 1))
		l.Observe(cpus("a", 4), binding)
		count, oldest := l.Unreported()
		Expect(count).To(Equal(2))
		Expect(oldest).To(Equal(binding.At))
	})

	Describe("ordering binds", func() {
		It("holds a pod back while overtaking would strand an earlier one", func() {
			l.Reserve(cpus("six", 6))
			l.Reserve(cpus("four", 4))
			Expect(l.BeginBind("four")).To(Equal(ledger.Wait))
			Expect(l.BeginBind("six")).To(Equal(ledger.Go))
			Expect(l.BeginBind("four")).To(Equal(ledger.Wait))
			l.EndBind("six")
			Expect(l.BeginBind("four")).To(Equal(ledger.Go))
		})

		It("lets a pod overtake one that it does not harm", func() {
			l.Reserve(cpus("slow", 4))
			l.Reserve(cpus("quick", 3))
			Expect(l.BeginBind("quick")).To(Equal(ledger.Go))
			Expect(free()).To(Equal([]int64{3, 0}))
		})

		It("binds like pods side by side, and an unlike one once they are all stored", func() {
			l.Reserve(cpus("a", 3))
			l.Reserve(cpus("b", 3))
			l.Reserve(cpus("small", 1))
			Expect(l.BeginBind("a")).To(Equal(ledger.Go))
			Expect(l.BeginBind("b")).To(Equal(ledger.Go))
			l.EndBind("b")
			Expect(l.BeginBind("small")).To(Equal(ledger.Wait))
			l.EndBind("a")
			Expect(l.BeginBind("small")).To(Equal(ledger.Go))
		})

		It("does not take a report of one such pod for news of the other", func() {
			l.Reserve(cpus("b", 4))
			l.Reserve(cpus("a", 4))
			Expect(l.BeginBind("b")).To(Equal(ledger.Go))
			Expect(l.BeginBind("a")).To(Equal(ledger.Go))
			l.SetReport(withA())
			l.Observe(cpus("a", 4), binding)
			l.Observe(cpus("b", 4), binding)
			_, oldest := l.Unreported()
			Expect(oldest).To(Equal(binding.At))
		})

		It("withdraws a pod whose room another scheduler took", func() {
			l.Reserve(cpus("six", 6))
			l.Observe(cpus("other", 1), binding)
			Expect(l.BeginBind("six")).To(Equal(ledger.Withdraw))
		})
	})

	Describe("with another exporter's report", func() {
		foreign := func(firstZone int, method string, pods ...string) *ledger.Report {
			report := reportOf(ledgertest.Machine("n", zone{CPUs: firstZone}, zone{CPUs: 4}))
			report.Foreign, report.FingerprintMethod = true, method
			if method != "" {
				fingerprint := podfingerprint.NewFingerprint(len(pods))
				for _, name := range pods {
					Expect(fingerprint.Add("default", name)).To(Succeed())
				}
				report.Fingerprint = fingerprint.Sign()
			}
			return report
		}
		BeforeEach(func() {
			l.Observe(ledger.Pod{UID: "web", Namespace: "default", Name: "web"}, binding)
			l.Observe(cpus("a", 1), binding)
			l.Observe(cpus("b", 2), binding)
		})

		DescribeTable("retires the pods of the fingerprint and no others",
			func(method string, pods ...string) {
				l.SetReport(foreign(5, method, pods...))
				Expect(unreported()).To(Equal(1))
				Expect(free()).To(Equal([]int64{3, 4}))
			},
			Entry("over all pods", podfingerprint.MethodAll, "web", "a"),
			Entry("over pods with exclusive resources", podfingerprint.MethodWithExclusiveResources, "a"),
		)

		It("does not mistake a pod for an ended one of the same name", func() {
			l.SetReport(foreign(3, podfingerprint.MethodAll, "web", "a", "b"))
			l.End("b")
			again := cpus("b", 3)
			again.UID = "b-again"
			l.Observe(again, binding)
			Expect(unreported()).NotTo(BeZero())
		})

		It("retires pods that had started, where there is no fingerprint", func() {
			l.Advance("a", ledger.Progress{Started: true})
			l.SetReport(foreign(5, ""))
			Expect(unreported()).To(Equal(1))
		})
	})
})
