package exporter

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	podresourcesv1 "k8s.io/kubelet/pkg/apis/podresources/v1"

	"github.com/nearside-operator/nearside/internal/numa"
)

var _ = DescribeTable("The configuration of a kubelet that pins CPUs",
	func(edit func(*sources), source string, policy numa.Policy, inexact string) {
		account := func(policy numa.Policy) *numa.Config {
			return &numa.Config{TopologyPolicy: policy, CPUPolicy: numa.CPUPolicyStatic}
		}
		s := &sources{
			configz:      configFile{Problem: errUntrusted.Error()},
			file:         configFile{Values: account(numa.PolicyRestricted), Modified: time.Unix(1, 0)},
			stated:       new(Options).stated(*account(numa.PolicyBestEffort)),
			kubeletStart: time.Unix(2, 0),
			allocatable:  &podresourcesv1.AllocatableResourcesResponse{CpuIds: []int64{1}},
		}
		edit(s)
		config, doubt := s.choose()
		Expect(config).To(And(HaveField("Source", source), HaveField("TopologyPolicy", policy)))
		Expect(doubt).To(MatchRegexp(inexact))
	},
	Entry("comes from /configz first",
		func(s *sources) { s.configz.Values = &numa.Config{TopologyPolicy: numa.PolicySingleNUMANode} },
		sourceConfigz, numa.PolicySingleNUMANode, "^$"),
	Entry("comes from its file next", func(*sources) {}, sourceFile, numa.PolicyRestricted, "^$"),
	Entry("does not come from a file that it has not read yet",
		func(s *sources) { s.file.Modified = time.Unix(3, 0) }, sourceConfigMap, numa.PolicyBestEffort, "^$"),
	Entry("does not come from a file that its flags override",
		func(s *sources) { s.file.Values.CPUPolicy = "" }, sourceConfigMap, numa.PolicyBestEffort, "^$"),
	Entry("takes a flag over the ConfigMap, and admits to not knowing the CPU options",
		func(s *sources) {
			s.file.Modified = time.Unix(3, 0)
			s.stated = (&Options{Policy: "none", envPolicy: "restricted"}).stated(numa.Config{TopologyPolicy: numa.PolicyBestEffort})
		}, sourceFlags, numa.PolicyNone, "options are not known"),
	Entry("is unknown, not none, when every source fails, and each cause is given",
		func(s *sources) { s.file, s.stated.CPUPolicy = configFile{Problem: "denied"}, numa.CPUPolicyNone },
		sourceNone, numa.PolicyUnknown, "not trusted.*denied.*cpuManagerPolicy none but the kubelet runs static"),
)

var _ = It("A kubelet's file counts as it was when the kubelet started", func() {
	run := kubeletRun{start: time.Unix(10, 0)}
	for _, modified := range []int64{1, 9, 11, 2} {
		run.see(configFile{Values: &numa.Config{}, Modified: time.Unix(modified, 0)})
	}
	run.see(configFile{Problem: "absent"})
	Expect(run.file.Modified).To(Equal(time.Unix(9, 0)))
})
