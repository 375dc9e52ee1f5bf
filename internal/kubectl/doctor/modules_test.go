package doctor_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/nearside-operator/nearside/internal/kubectl/answer"
	"github.com/nearside-operator/nearside/internal/kubectl/snapshot"
	build "github.com/nearside-operator/nearside/internal/kubectl/snapshot/snapshottest"
	"github.com/nearside-operator/nearside/internal/module"
)

var _ = Describe("the check of modules", func() {
	withNodes := func(change func(*snapshot.Modules)) *snapshot.Snapshot {
		s := build.Of(build.NewNode("well"))
		s.Modules = &snapshot.Modules{Listed: []string{"nodes"}, Bound: []string{"nodes"}, Report: module.Report{
			Leader: "manager", Modules: []module.Health{{Name: "nodes", State: module.Running}},
		}}
		change(s.Modules)
		return s
	}
	reports := func(state module.State, message string) func(*snapshot.Modules) {
		return func(m *snapshot.Modules) { m.Modules[0].State, m.Modules[0].Message = state, message }
	}

	It("shows a module that runs, and does not miss a binding that it may not read", func() {
		s := withNodes(func(m *snapshot.Modules) { m.Bound = nil })
		s.Gaps = []snapshot.Gap{{Resource: snapshot.ResourceBindings}}
		Expect(examine(s, everything)).To(And(HaveField("Findings", BeEmpty()), HaveField("Modules", s.Modules.Modules)))
	})

	DescribeTable("finds",
		func(change func(*snapshot.Modules), severity answer.Severity, code, message string) {
			Expect(examine(withNodes(change), everything).Findings).To(ConsistOf(And(finding(severity, code), HaveField("Message", ContainSubstring(message)))))
		},
		Entry("a module without its binding", func(m *snapshot.Modules) { m.Bound, m.Modules[0].State = nil, module.LacksRights },
			failure, "module_unbound", "nearside-module-nodes"),
		Entry("one that runs without", func(m *snapshot.Modules) { m.Bound = nil }, warning, "module_unbound", "nodes"),
		Entry("a binding without its module", func(m *snapshot.Modules) { m.Bound = []string{"nodes", "spp"} }, warning, "module_rights_left", "spp"),
		Entry("a module that has panicked", reports(module.Failed, "panic: oops"), failure, "module_stopped", "panic: oops"),
		Entry("one whose role is incomplete", reports(module.LacksRights, "may not list nodes"), failure, "module_stopped", "may not list nodes"),
		Entry("one with a warning", reports(module.Running, "last valid configuration"), warning, "module_warning", "last valid configuration"),
		Entry("one that is starting", reports(module.Starting, ""), warning, "module_starting", "nodes"),
		Entry("one that the leader does not have yet", func(m *snapshot.Modules) { m.Modules = nil }, warning, "module_starting", "nodes"),
		Entry("no leader", func(m *snapshot.Modules) { m.Report = module.Report{} }, failure, "no_leader", "no module runs"),
		Entry("a manager that does not report", func(m *snapshot.Modules) { m.Report = module.Report{Silent: true} }, warning, "modules_unreported", ""),
		Entry("an unknown name", func(m *snapshot.Modules) { m.ListError = `unknown module "node"` }, failure, "unknown_module", `"node"`),
	)
})
