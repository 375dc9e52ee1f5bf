package doctor_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/nearside-operator/nearside/internal/kubectl/answer"
	"github.com/nearside-operator/nearside/internal/kubectl/snapshot"
	build "github.com/nearside-operator/nearside/internal/kubectl/snapshot/snapshottest"
	"github.com/nearside-operator/nearside/internal/module"
)

var _ = Describe("the check of module nodes in its own DaemonSet", func() {
	says := func(state module.State, message string) *module.Report {
		return &module.Report{Leader: "leader", Modules: []module.Health{{Name: "nodes", State: state, Message: message}}}
	}
	running := says(module.Running, "")

	DescribeTable("shows it once, and finds",
		func(modules snapshot.Modules, severity answer.Severity, code string) {
			s := build.Of(build.NewNode("well"))
			s.Modules = &modules
			Expect(examine(s, everything)).To(And(HaveField("Findings", ConsistOf(finding(severity, code))), HaveField("Modules", HaveLen(1))))
		},
		Entry("no leader", snapshot.Modules{NodesAlone: &module.Report{}}, failure, "no_leader"),
		Entry("a failure", snapshot.Modules{NodesAlone: says(module.Failed, "no AWS credentials")}, failure, "module_stopped"),
		Entry("a start", snapshot.Modules{NodesAlone: says(module.Starting, "")}, warning, "module_starting"),
		Entry("a warning", snapshot.Modules{NodesAlone: says(module.Running, "last valid configuration")}, warning, "module_warning"),
		Entry("that the manager runs it too",
			snapshot.Modules{NodesAlone: running, Report: *running, Listed: []string{"nodes"}, Bound: []string{"nodes"}}, warning, "module_twice"),
	)
})
