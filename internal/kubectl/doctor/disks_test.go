package doctor_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/nearside-operator/nearside/internal/kubectl/answer"
	"github.com/nearside-operator/nearside/internal/kubectl/snapshot"
	build "github.com/nearside-operator/nearside/internal/kubectl/snapshot/snapshottest"
)

var _ = DescribeTable("what the disks module has left is found only while it does not run",
	func(left snapshot.Disks, severity answer.Severity, code string) {
		s := build.Of(build.NewNode("well"))
		s.Disks = &left
		Expect(examine(s, everything).Findings).To(ConsistOf(finding(severity, code)))
		left.On = true
		Expect(examine(s, everything).Findings).To(BeEmpty())
		left.Halted = true
		Expect(examine(s, everything).Findings).To(ConsistOf(finding(severity, code)))

		left.On, left.Halted, s.Gaps = false, false, []snapshot.Gap{{Resource: snapshot.ResourceDeployments}}
		Expect(examine(s, everything).Findings).To(BeEmpty(), "it is not known whether it runs")
	},
	Entry("a webhook that fails closed", snapshot.Disks{Webhook: true, WebhookFailsClosed: true}, failure, "disks_webhook"),
	Entry("a webhook that fails open", snapshot.Disks{Webhook: true}, warning, "disks_webhook"),
	Entry("a served DiskConfig", snapshot.Disks{Policy: true, Served: []string{"team/data"}}, failure, "disks_refused"),
	Entry("the policy alone", snapshot.Disks{Policy: true}, warning, "disks_policy"),
	Entry("a DiskConfig without the policy", snapshot.Disks{Served: []string{"team/data"}}, warning, "disks_unserved"),
	Entry("a finalizer", snapshot.Disks{HeldClasses: []string{"standard"}}, warning, "disks_finalizer"),
	Entry("a Job", snapshot.Disks{Jobs: []string{"nearside/disks-unmount-1"}}, warning, "disks_hot_add"),
	Entry("the consent to hot add", snapshot.Disks{HotAddAllowed: true}, warning, "disks_hot_add"),
)
