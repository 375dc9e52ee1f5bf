package exporter

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	podresourcesv1 "k8s.io/kubelet/pkg/apis/podresources/v1"

	"github.com/nearside-operator/nearside/internal/exporter/kubelet"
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
	Entry("comes from its file next, which something could override",
		func(*sources) {}, sourceFile, numa.PolicyRestricted, "set kubelet.configIsComplete$"),
	Entry("is exact from a file that nothing overrides", func(s *sources) { s.fileComplete = true }, sourceFile, numa.PolicyRestricted, "^$"),
	Entry("is not exact from a file whose drop-ins were not found",
		func(s *sources) { s.fileComplete, s.file.Doubt = true, "no drop-in" }, sourceFile, numa.PolicyRestricted, "no drop-in"),
	Entry("does not come from a file that it has not read yet",
		func(s *sources) { s.file.Modified = time.Unix(3, 0) }, sourceConfigMap, numa.PolicyBestEffort, "ConfigMap.*restart the kubelet"),
	Entry("does not come from a file that its flags override",
		func(s *sources) { s.fileComplete, s.file.Values.CPUPolicy = true, "" }, sourceConfigMap, numa.PolicyBestEffort, "ConfigMap.*kubelet.configDir"),
	Entry("does not come from a ConfigMap that leaves the CPU policy at its default",
		func(s *sources) { s.file.Values, s.stated.CPUPolicy = nil, "" }, sourceNone, numa.PolicyUnknown, "cpuManagerPolicy none but the kubelet runs static"),
	Entry("stays what /configz gave earlier in this run, rather than come from a doubtful file",
		func(s *sources) {
			s.earlier = numa.Config{Source: sourceConfigz, TopologyPolicy: numa.PolicySingleNUMANode}
		},
		sourceConfigz, numa.PolicySingleNUMANode, "earlier report.*insecureSkipTLSVerify"),
	Entry("stays what its file gave earlier in this run, when the file is lost",
		func(s *sources) {
			s.file, s.earlier = configFile{Problem: "absent"}, numa.Config{Source: sourceFile, TopologyPolicy: numa.PolicySingleNUMANode}
		}, sourceFile, numa.PolicySingleNUMANode, "earlier report.*absent"),
	Entry("stays what its file gave earlier in this run, when the drop-ins are lost",
		func(s *sources) {
			s.file.Doubt, s.earlier = "no drop-in", numa.Config{Source: sourceFile, TopologyPolicy: numa.PolicySingleNUMANode}
		}, sourceFile, numa.PolicySingleNUMANode, "no drop-in"),
	Entry("takes a flag over the ConfigMap, and admits to not knowing the CPU options",
		func(s *sources) {
			s.file.Modified = time.Unix(3, 0)
			s.stated = (&Options{Policy: "none", envPolicy: "restricted"}).stated(numa.Config{TopologyPolicy: numa.PolicyBestEffort})
		}, sourceFlags, numa.PolicyNone, "options are not known"),
	Entry("is unknown, not none, when every source fails, and each cause is given",
		func(s *sources) { s.file, s.stated.CPUPolicy = configFile{Problem: "denied"}, numa.CPUPolicyNone },
		sourceNone, numa.PolicyUnknown, "insecureSkipTLSVerify.*denied.*cpuManagerPolicy none but the kubelet runs static"),
)

var _ = It("A kubelet's file counts as it was when the kubelet started", func() {
	run := kubeletRun{start: time.Unix(10, 0)}
	see := func(modified, kubeletStart int64) {
		run.see(configFile{Values: &numa.Config{}, Modified: time.Unix(modified, 0), KubeletStart: time.Unix(kubeletStart, 0)})
	}
	see(4, 5)
	see(2, 10) // the newest drop-in was removed before this start
	see(11, 10)
	see(1, 10)
	run.see(configFile{Problem: "absent"})
	Expect(run.file.Modified).To(Equal(time.Unix(2, 0)))
})

var _ = It("No other source stands in for a kubelet that has only just failed to answer", func() {
	result := &configzResult{began: time.Now()}
	result.Store(&configzAnswer{err: errUnreachable})
	Expect(result.outcome()).Error().To(MatchError(kubelet.ErrUnsettled))
	result.began = result.began.Add(-configzGrace)
	Expect(result.outcome()).To(HaveField("Problem", errUnreachable.Error()))
})
