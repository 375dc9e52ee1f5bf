package doctor_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/k8stopologyawareschedwg/noderesourcetopology-api/pkg/apis/topology/v1alpha2"
	"github.com/k8stopologyawareschedwg/podfingerprint"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	mcov1 "github.com/openshift/api/machineconfiguration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	nropv1 "github.com/nearside-operator/nearside/api/nodetopology/v1"
	"github.com/nearside-operator/nearside/internal/kubectl/advisor"
	"github.com/nearside-operator/nearside/internal/kubectl/answer"
	"github.com/nearside-operator/nearside/internal/kubectl/doctor"
	"github.com/nearside-operator/nearside/internal/kubectl/snapshot"
	build "github.com/nearside-operator/nearside/internal/kubectl/snapshot/snapshottest"
	"github.com/nearside-operator/nearside/internal/numa"
)

func TestDoctor(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Doctor")
}

const failure, warning = answer.Failure, answer.Warning

var everything = doctor.Options{Selector: labels.Everything()}

func examine(s *snapshot.Snapshot, options doctor.Options) *answer.Diagnosis {
	GinkgoHelper()
	d, err := doctor.Examine(advisor.New(s), options)
	Expect(err).NotTo(HaveOccurred())
	return d
}

func finding(severity answer.Severity, code string) OmegaMatcher {
	return And(HaveField("Severity", severity), HaveField("Code", code), HaveField("Remedy", Not(Or(BeEmpty(), ContainSubstring("kubectl describe")))))
}

func sick() *build.Node { return build.NewNode("sick") }

func kubelet(change func(*numa.Config)) *build.Node { return sick().Kubelet(change) }

func refused(count int, age time.Duration) *build.Node {
	n := sick()
	for i := range count {
		n.Bind(build.Pinned("du-"+strings.Repeat("x", i), 8).OwnedBy("ReplicaSet", "du").Failed(numa.ReasonTopology).Aged(age))
	}
	return n
}

func unreported(n *build.Node) { n.Report, n.Exporter = nil, nil }

var _ = DescribeTable("a finding names the one node at fault",
	func(n *build.Node, severity answer.Severity, code string) {
		d := examine(build.Of(build.NewNode("well").Free(6, 6), n), everything)
		Expect(d.Findings).To(ConsistOf(And(finding(severity, code), HaveField("Nodes", []string{"sick"}))))
		Expect(d.Healthy).To(Equal(severity == warning))
	},
	Entry(nil, sick().Policy(numa.PolicyNone), failure, "topology_policy"),
	Entry(nil, kubelet(func(c *numa.Config) { c.CPUPolicy = "" }), failure, "cpu_policy"),
	Entry(nil, kubelet(func(c *numa.Config) { c.MemoryPolicy = "" }), warning, "memory_policy"),
	Entry(nil, kubelet(func(c *numa.Config) { c.CPUReconcilePeriod = "11s" }), warning, "reconcile_period"),
	Entry(nil, kubelet(func(c *numa.Config) { c.CPUReconcilePeriod = "500ms" }), warning, "reconcile_period"),
	Entry(nil, kubelet(func(c *numa.Config) { c.ReservedSystemCPUs = "" }), warning, "reserved_cpus"),
	Entry(nil, kubelet(func(c *numa.Config) { c.HasReservedMemory = false }), warning, "reserved_memory"),
	Entry(nil, kubelet(func(c *numa.Config) { *c = numa.Config{Source: "none", TopologyPolicy: numa.PolicyUnknown} }), failure, "config_unread"),
	Entry(nil, sick().With(unreported), failure, "no_exporter"),
	Entry(nil, sick().With(func(n *build.Node) { n.Report = nil }), failure, "pending"),
	Entry(nil, sick().With(func(n *build.Node) { n.Exporter = nil }), failure, "exporter_down"),
	Entry(nil, sick().Bind(build.Pinned("lost", 2)), failure, "stale"),
	Entry(nil, sick().With(func(n *build.Node) { n.Report.Inexact = "no state files" }), warning, "inexact"),
	Entry(nil, sick().With(func(n *build.Node) { n.Report.Pods = []numa.Holding{{UID: "gone"}} }), warning, "out_of_step"),
	Entry(nil, sick().With(func(n *build.Node) { n.Report.Exporter = "v1.3.9" }), warning, "release_skew"),
	Entry(nil, sick().With(func(n *build.Node) { n.Report.Exporter = "v1.2.0" }), failure, "release_skew"),
	Entry(nil, sick().With(func(n *build.Node) { n.Object.Status.NodeInfo.KubeletVersion = "v1.33.1" }), warning, "kubelet_skew"),
	Entry(nil, sick().Bind(build.NewPod("crashed").Failed("Error")), warning, "not_running"),
	Entry(nil, sick().Run(0, build.Pinned("du", 4).Scheduler(corev1.DefaultSchedulerName)), warning, "other_scheduler"),
	Entry(nil, refused(2, time.Minute), warning, "refused"),
	Entry(nil, refused(3, time.Minute), failure, "refusal_loop"),
	Entry("a loop that ended long ago", refused(3, time.Hour), warning, "refused"),
)

var _ = DescribeTable("a finding about the installation",
	func(change func(*snapshot.Snapshot), severity answer.Severity, code string) {
		s := build.Of(build.NewNode("well"))
		change(s)
		Expect(examine(s, everything).Findings).To(ConsistOf(finding(severity, code)))
	},
	Entry("no scheduler", func(s *snapshot.Snapshot) { s.Schedulers = nil }, failure, "no_scheduler"),
	Entry("no operator", func(s *snapshot.Snapshot) { s.Operators, s.Topologies, s.Pods = nil, nil, nil }, failure, "no_operator"),
	Entry("no API", func(s *snapshot.Snapshot) { s.Gaps = []snapshot.Gap{{Resource: snapshot.ResourceTopologies}} }, failure, "no_topology_api"),
	Entry("no manager", func(s *snapshot.Snapshot) { s.Operators[0].Status.Conditions = nil }, failure, "no_status"),
	Entry("degraded", func(s *snapshot.Snapshot) { s.Schedulers[0].Status.Conditions[0].Type = nropv1.ConditionDegraded }, failure, "degraded"),
	Entry("an untested Kubernetes", func(s *snapshot.Snapshot) { s.Operators[0].Status.Conditions[0].Reason = nropv1.ReasonUntestedVersion }, warning, "untested_version"),
	Entry("a waiting pod", func(s *snapshot.Snapshot) { s.Pods = append(s.Pods, *build.Pinned("du", 40).Pod) }, warning, "waiting"),
	Entry("a malformed report without a node", func(s *snapshot.Snapshot) { s.Malformed = map[string]string{"gone": "bad quantity"} }, warning, "orphan"),
	Entry("a malformed report", func(s *snapshot.Snapshot) { s.Malformed = map[string]string{"well": "bad quantity"} }, failure, "unreadable"),
)

var _ = Describe("the doctor", func() {
	It("finds nothing in a healthy cluster", func() {
		Expect(examine(build.Of(build.NewNode("well").Free(4, 4)), everything)).To(And(HaveField("Healthy", true), HaveField("Nodes", 1), HaveField("Findings", BeEmpty())))
	})

	It("does not say that an inexact report can only keep pods waiting", func() {
		s := build.Of(kubelet(func(c *numa.Config) { c.Version = "v1.99.0" }))
		Expect(examine(s, everything).Findings).To(ContainElement(And(finding(warning, "inexact"),
			HaveField("Message", HavePrefix(`the report is inexact, so verdicts may differ from the kubelet's: kubelet "v1.99.0" is newer`)))))
	})

	It("is not content with as many reports as nodes", func() {
		s := build.Of(sick())
		s.Topologies[0].Name = "removed"
		Expect(examine(s, everything).Findings).To(HaveExactElements(finding(failure, "pending"), finding(warning, "orphan")))
	})

	It("compares another exporter's fingerprint with the node's pods", func() {
		s := build.Of(sick().Run(0, build.Pinned("du", 4)))
		publish := func(name string) {
			fingerprint := podfingerprint.NewFingerprint(1)
			Expect(fingerprint.Add("default", name)).To(Succeed())
			s.Topologies[0].Attributes = v1alpha2.AttributeList{
				{Name: numa.AttributePolicy, Value: "single-numa-node"}, {Name: numa.AttributeFingerprint, Value: fingerprint.Sign()},
				{Name: numa.AttributeFingerprintMethod, Value: podfingerprint.MethodWithExclusiveResources},
			}
		}
		publish("du")
		Expect(examine(s, everything).Findings).To(ConsistOf(finding(warning, "inexact")))
		publish("other")
		Expect(examine(s, everything).Findings).To(ContainElement(finding(warning, "out_of_step")))
	})

	It("checks the nodes of a group's MachineConfigPool, and no others unless they are selected", func() {
		s := build.Of(sick().With(unreported).Label("role", "cnf"), build.NewNode("plain").With(unreported).Label("role", "web"))
		s.Operators[0].Spec.NodeGroups = []nropv1.NodeGroup{{PoolName: new("cnf")}}
		s.Pools = []mcov1.MachineConfigPool{{ObjectMeta: metav1.ObjectMeta{Name: "cnf"}}}
		s.Pools[0].Spec.NodeSelector = &metav1.LabelSelector{MatchLabels: map[string]string{"role": "cnf"}}
		Expect(examine(s, everything).Findings).To(ConsistOf(HaveField("Nodes", []string{"sick"})))
		Expect(examine(s, doctor.Options{Selector: labels.Set{"role": "web"}.AsSelector()}).Findings).To(ConsistOf(HaveField("Nodes", []string{"plain"})))
	})

	It("fails on a warning when strict, and runs only the checks asked for", func() {
		s, options := build.Of(kubelet(func(c *numa.Config) { c.ReservedSystemCPUs = "" })), everything
		options.Strict = true
		Expect(examine(s, options).Healthy).To(BeFalse())
		options.Checks = slices.DeleteFunc(doctor.Checks(), func(name string) bool { return name == "kubelet" })
		Expect(examine(s, options).Healthy).To(BeTrue())
		options.Checks = []string{"kublet"}
		Expect(doctor.Examine(advisor.New(s), options)).Error().To(MatchError(ContainSubstring(`no check "kublet"`)))
	})
})
