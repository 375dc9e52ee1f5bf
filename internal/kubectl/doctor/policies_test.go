package doctor_test

import (
	"os"
	"regexp"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	nropv1 "github.com/nearside-operator/nearside/api/nodetopology/v1"
	"github.com/nearside-operator/nearside/internal/kubectl/answer"
	build "github.com/nearside-operator/nearside/internal/kubectl/snapshot/snapshottest"
	"github.com/nearside-operator/nearside/internal/numa"
)

// sharingMemory is a node without the Static memory policy, with 8 GPUs and the pods.
func sharingMemory(policy numa.Policy, pods ...build.Pod) *build.Node {
	n := sick().Policy(policy).GPUs(4).Kubelet(func(c *numa.Config) { c.MemoryPolicy = numa.MemoryPolicyNone })
	for i := range n.Report.Zones {
		n.Report.Zones[i].Memory = nil
	}
	for _, pod := range pods {
		n.Bind(pod)
	}
	return n
}

func ofKubelets(nodes ...*build.Node) *answer.Diagnosis {
	options := strict
	options.Checks = []string{"kubelet"}
	return examine(build.Of(nodes...), options)
}

var _ = Describe("a kubelet's policies", func() {
	DescribeTable("pass a strict run if they let pods span zones on purpose",
		func(policy numa.Policy) {
			Expect(examine(build.Of(sick().Policy(policy)), strict)).To(And(HaveField("Healthy", true), HaveField("Notes", BeEmpty())))
			Expect(examine(build.Of(sharingMemory(policy)), strict)).To(And(
				HaveField("Healthy", true), HaveField("Notes", ConsistOf(HavePrefix("in pool cnf memoryManagerPolicy is not Static")))))
		},
		Entry(nil, numa.PolicyRestricted), Entry(nil, numa.PolicyBestEffort))

	DescribeTable("are not to become Static where that would refuse a pod that runs",
		func(policy numa.Policy, container string) {
			d := ofKubelets(sharingMemory(policy, build.NewPod("train", container), build.Pinned("small", 2)))
			Expect(d.Findings).To(BeEmpty())
			Expect(d.Notes).To(ConsistOf(ContainSubstring("with Static, a kubelet would refuse default/train, so resize")))
		},
		Entry("with less memory than its GPUs' zones", numa.PolicyRestricted, "app 24 memory=20Gi example.com/gpu=8"),
		Entry("with more memory than a zone", numa.PolicySingleNUMANode, "app 4 memory=100Gi"))

	DescribeTable("are to become the strictest that admits the pool's pods",
		func(container, remedy string) {
			d := ofKubelets(build.NewNode("idle").Policy(numa.PolicyNone), sharingMemory(numa.PolicyNone, build.NewPod("train", container)))
			Expect(d.Findings).To(ContainElement(And(finding(failure, "topology_policy"), HaveField("Nodes", HaveLen(2)), HaveField("Remedy", MatchRegexp(remedy)))))
		},
		Entry(nil, "app 8 example.com/gpu=4", `^set it to single-numa-node in the kubelet's configuration, or`),
		Entry(nil, "app 24 example.com/gpu=8", `^set it to restricted .*\(single-numa-node would refuse default/train\)`),
		Entry(nil, "app 8 example.com/gpu=8", `^set it to best-effort .*\(restricted would refuse default/train\)`))

	It("name the pods that pinned CPUs would have refused", func() {
		n := sharingMemory(numa.PolicyRestricted, build.NewPod("train", "app 8 example.com/gpu=8")).Kubelet(func(c *numa.Config) { c.CPUPolicy = numa.CPUPolicyNone })
		Expect(ofKubelets(n).Findings).To(ConsistOf(And(
			finding(failure, "cpu_policy"), HaveField("Pods", []string{"default/train"}), HaveField("Remedy", HavePrefix("resize the listed pods first")))))
	})

	It("can have a warning ignored, but no failure", func() {
		options := strict
		options.Ignore = []string{"memory_policy", "topology_policy"}
		Expect(examine(build.Of(sharingMemory(numa.PolicySingleNUMANode)), options).Healthy).To(BeTrue())
		Expect(examine(build.Of(sharingMemory(numa.PolicyNone)), options).Findings).To(ConsistOf(finding(failure, "topology_policy")))
	})
})

var _ = Describe("the shared pool", func() {
	reserving := func(value string) *build.Node {
		return kubelet(func(c *numa.Config) { c.CPUOptions = map[string]string{"strict-cpu-reservation": value} })
	}
	agent := func() build.Pod { return build.NewPod("agent", "app 0") }

	It("is warned of when pods have pinned all of it, with the pods that have no CPUs", func() {
		Expect(ofKubelets(reserving("true").Free(0, 0).Bind(agent())).Findings).To(ConsistOf(And(
			finding(warning, "no_shared_cpus"), HaveField("Nodes", []string{"sick"}), HaveField("Pods", []string{"default/agent"}))))
	})

	It("is not while it has one CPU, or the reserved ones", func() {
		Expect(ofKubelets(reserving("true").Free(0, 1).Bind(agent())).Findings).To(BeEmpty())
		Expect(ofKubelets(reserving("false").Free(0, 0).Bind(agent())).Findings).To(BeEmpty())
	})
})

var _ = It("has a remedy of its own for each reason with which the manager degrades a resource", func() {
	names, err := os.ReadFile("../../../api/nodetopology/v1/names.go")
	Expect(err).NotTo(HaveOccurred())
	remedyFor := func(reason string) string {
		s := build.Of(build.NewNode("well"))
		s.Operators[0].Status.Conditions = []metav1.Condition{{Type: nropv1.ConditionDegraded, Status: metav1.ConditionTrue, Reason: reason}}
		return examine(s, everything).Findings[0].Remedy
	}
	// These are of conditions that doctor does not report, or whose nodes it checks itself.
	others := []string{
		nropv1.ReasonNoOperator, nropv1.ReasonNoNRTAPI, nropv1.ReasonUntestedVersion, nropv1.ReasonInexactReports, nropv1.ReasonAlignmentOff,
		nropv1.ReasonNoReports, nropv1.ReasonKubeletUnread, nropv1.ReasonAdmissionAPIIsOff, nropv1.ReasonInternalError,
	}
	reasons := regexp.MustCompile(`Reason\w+ += "(\w+)"`).FindAllStringSubmatch(string(names), -1)
	Expect(len(reasons)).To(BeNumerically(">", 20))
	for _, reason := range reasons {
		if remedyFor(reason[1]) == remedyFor("Novel") {
			Expect(others).To(ContainElement(reason[1]), "conditionRemedy lacks this reason")
		}
	}
})

var _ = DescribeTable("the remedy for a pod that stays pending on its node",
	func(reason, remedy string) {
		s := build.Of(sick().Bind(build.NewPod("stuck")))
		s.Pods[0].Status = corev1.PodStatus{Phase: corev1.PodPending, ContainerStatuses: []corev1.ContainerStatus{{
			State: corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: reason}},
		}}}
		Expect(examine(s, everything).Findings).To(ConsistOf(And(finding(warning, "not_running"), HaveField("Remedy", ContainSubstring(remedy)))))
	},
	Entry(nil, "ImagePullBackOff", "imagePullSecrets"),
	Entry(nil, "CreateContainerConfigError", "ConfigMap or Secret"),
	Entry(nil, "ContainerCreating", "volume, network or device"),
	Entry(nil, "", "kubelet runs"),
)
