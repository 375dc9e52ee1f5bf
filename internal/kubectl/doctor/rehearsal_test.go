package doctor_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	infrav1 "github.com/nearside-operator/nearside/api/infrastructure/v1alpha1"
	build "github.com/nearside-operator/nearside/internal/kubectl/snapshot/snapshottest"
	"github.com/nearside-operator/nearside/internal/numa"
)

var _ = It("misses no operator or scheduler in an in-memory cluster", func() {
	s := build.Of(build.NewNode("worker").Run(0, build.Pinned("du", 4).Scheduler("default-scheduler")))
	s.Operators, s.Schedulers = nil, nil
	Expect(examine(s, everything).Findings).To(ContainElements(finding(failure, "no_scheduler"), finding(warning, "other_scheduler")))

	s.Nodes[0].Status.NodeInfo.ContainerRuntimeVersion = infrav1.ContainerRuntime
	Expect(examine(s, everything)).To(And(HaveField("Findings", BeEmpty()), HaveField("Notes", ConsistOf(ContainSubstring("in-memory cluster")))))
})

var _ = It("sends the owner of an in-memory node to its shape", func() {
	s := build.Of(kubelet(func(c *numa.Config) { c.CPUPolicy = numa.CPUPolicyNone }))
	s.Nodes[0].Status.NodeInfo.ContainerRuntimeVersion = infrav1.ContainerRuntime
	Expect(examine(s, everything).Findings).To(ContainElement(And(finding(failure, "cpu_policy"), HaveField("Remedy", ContainSubstring("InMemoryMachineTemplate")))))
})
