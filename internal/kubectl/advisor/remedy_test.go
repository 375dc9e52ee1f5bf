package advisor_test

import (
	"fmt"
	"math/rand/v2"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nearside-operator/nearside/internal/kubectl/answer"
	build "github.com/nearside-operator/nearside/internal/kubectl/snapshot/snapshottest"
	"github.com/nearside-operator/nearside/internal/module/tokens"
	"github.com/nearside-operator/nearside/internal/numa"
)

func remediesOf(e *answer.Explanation, kind answer.RemedyType) []string {
	var messages []string
	for _, remedy := range e.Remedies {
		if remedy.Type == kind {
			messages = append(messages, remedy.Message)
		}
	}
	return messages
}

func podScope(c *numa.Config) { c.TopologyScope = numa.ScopePod }

func sharedMemory(c *numa.Config) { c.MemoryPolicy = numa.MemoryPolicyNone }

func gpuNode() *build.Node { return node("a").Policy(numa.PolicyRestricted).GPUs(4) }

func withNICs(n *build.Node) {
	const nic = "example.com/nic"
	n.Report.Devices = append(n.Report.Devices, numa.DevicePool{Resource: nic, Groups: n.Report.Devices[0].Groups})
	n.Object.Status.Allocatable[nic] = n.Object.Status.Allocatable[build.GPU]
}

var _ = DescribeTable("remedies",
	func(n *build.Node, p build.Pod, kind answer.RemedyType, want ...string) {
		matchers := []OmegaMatcher{}
		for _, text := range want {
			matchers = append(matchers, ContainSubstring(text))
		}
		Expect(remediesOf(explain(cluster(n), p), kind)).To(ConsistOf(matchers))
	},
	Entry("the most CPUs", node("a").Free(5, 7), pod("app 8"), answer.RemedyResize, "cpu: 7 instead of 8 for app"),
	Entry("the most CPUs in whole cores", node("a").FullCores().Free(5, 7), pod("app 8"), answer.RemedyResize, "cpu: 6 instead of 8"),
	Entry("the most CPUs where totals are short too", node("a").Free(2, 3), pod("app 8"), answer.RemedyResize, "cpu: 3 instead of 8"),
	Entry("the most memory", node("a").Free(10, 10), pod("app 2 memory=100Gi"), answer.RemedyResize, "memory: 63Gi instead of 100Gi"),
	Entry("the most devices", node("a").GPUs(2), pod("app 2 example.com/gpu=3"), answer.RemedyResize, "example.com/gpu: 2 instead of 3"),
	Entry("two requests at once", node("a").GPUs(2).Free(6, 6), pod("app 8 example.com/gpu=3"), answer.RemedyResize, "gpu: 2 instead of 3 for app"),
	Entry("the largest container of a pod that is aligned whole", node("a").Kubelet(podScope).Free(8, 8), pod("one 2", "two 8"), answer.RemedyResize, "cpu: 6 instead of 8 for two"),
	Entry("whole cores, up and down", node("a").FullCores(), pod("app 3"), answer.RemedyResize, "cpu: 4 instead of 3", "cpu: 2 instead of 3"),
	Entry("whole cores only down, if more do not fit", node("a").FullCores().Free(3, 3), pod("app 3"), answer.RemedyResize, "cpu: 2 instead of 3"),
	Entry("whole bytes, up and down", node("a"), pod("app 2 memory=1.1Gi"), answer.RemedyResize, "memory: 1127Mi", "memory: 1126Mi"),
	Entry("an init container off its own CPUs", node("a").Free(4, 14), pod("init 2", "app 8"), answer.RemedyResize, "cpu: 1900m instead of 2 for init", "cpu: 4 instead of 8 for app"),
	Entry("no smaller request for a full node", node("a").Free(0, 0), pod("app 8"), answer.RemedyResize),

	Entry("more CPUs, or unpinned ones, before fewer GPUs", gpuNode().Kubelet(sharedMemory), pod("app 8 example.com/gpu=8"), answer.RemedyResize,
		"cpu: 19 instead of 8 for app (the least", "cpu: 7900m instead of 8 for app (the CPUs are then shared", "gpu: 4 instead of 8 for app (the most"),
	Entry("more CPUs in whole cores", gpuNode().Kubelet(sharedMemory).FullCores(), pod("app 8 example.com/gpu=8"), answer.RemedyResize,
		"cpu: 20 instead of 8 for app (", "7900m", "gpu: 4 instead"),
	Entry("more CPUs than a zone has, where the reserved ones are in the way", gpuNode().Kubelet(sharedMemory), pod("app 18 example.com/gpu=8"), answer.RemedyResize,
		"cpu: 19 instead of 18 for app (", "17900m", "gpu: 4 instead of 8 for app, and cpu: 16 instead of 18 for app ("),
	Entry("more pinned memory", gpuNode(), pod("app 24 memory=20Gi example.com/gpu=8"), answer.RemedyResize,
		"ask for memory: 65537Mi instead of 20Gi for app (", "gpu: 4 instead of 8 for app, and cpu: 16 instead of 24 for app ("),
	Entry("more of both", gpuNode(), pod("app 8 example.com/gpu=8"), answer.RemedyResize,
		"cpu: 19 instead of 8 for app, and memory: 65537Mi", "cpu: 7900m instead of 8 for app, and memory: 65537Mi", "ask for example.com/gpu: 4 instead of 8 for app ("),
	Entry("more CPUs for a pod that is aligned whole", gpuNode().Kubelet(sharedMemory).Kubelet(podScope), pod("log 2", "app 8 example.com/gpu=8"), answer.RemedyResize,
		"ask for cpu: 17 instead of 8 for app (", "1900m instead of 2 for log, and cpu: 7900m", "gpu: 4 instead"),
	Entry("no more CPUs than the node has free", gpuNode().Kubelet(sharedMemory).Free(8, 8), pod("app 8 example.com/gpu=8"), answer.RemedyResize, "7900m", "gpu: 4 instead"),
	Entry("no cut of CPUs that fewer devices make needless", gpuNode().With(withNICs), pod("app 16 example.com/gpu=8 example.com/nic=8"), answer.RemedyResize,
		"cpu: 19", "15900m", "ask for example.com/gpu: 4 instead of 8 for app, and example.com/nic: 4 instead of 8 for app ("),
	Entry("fewer CPUs and less memory before fewer GPUs", node("a").GPUs(2).Free(6, 6), pod("app 8 memory=100Gi example.com/gpu=2"), answer.RemedyResize,
		"ask for cpu: 6 instead of 8 for app, and memory: 63Gi instead of 100Gi for app ("),

	Entry("scope container", node("a").Kubelet(podScope).Free(6, 6), pod("one 4", "two 4"), answer.RemedyKubelet, "topologyManagerScope to container", "best-effort"),
	Entry("scope pod", node("a").Free(4, 14), pod("init 2", "app 8"), answer.RemedyKubelet, "topologyManagerScope to pod", "best-effort"),
	Entry("restricted before best-effort", node("a"), pod("app 20 memory=100Gi"), answer.RemedyKubelet, "topologyManagerPolicy to restricted in pool cnf"),
	Entry("part cores", node("a").FullCores(), pod("app 3"), answer.RemedyKubelet, "full-pcpus-only to false"),
	Entry("no setting where totals are short", node("a").Free(2, 2), pod("app 8"), answer.RemedyKubelet),

	Entry("the smallest pod in the way", node("a").Free(16, 4).Run(0, pinned("big", 8)).Run(0, pinned("small", 2)), pod("app 8"), answer.RemedyRemove, "default/small;"),
	Entry("the pods in the way together", node("a").Run(0, pinned("x", 6)).Run(0, pinned("y", 6)).Run(1, pinned("z", 16).OwnedBy("DaemonSet", "d")),
		pod("app 16"), answer.RemedyRemove, "default/x, default/y;"),
	Entry("patience", node("a").Free(16, 4).Run(0, pinned("going", 12).Deleted()), pod("app 8"), answer.RemedyRemove, "wait for the deletion of default/going"),
	Entry("no removal for a pod larger than a zone", node("a").Free(12, 12), pod("app 20"), answer.RemedyRemove),

	Entry("a toleration", node("a").Taint("ran"), pod("app 8"), answer.RemedyTolerate, "ran:NoSchedule"),
	Entry("no toleration that would not help", node("a").Taint("ran").Free(6, 6), pod("app 8"), answer.RemedyTolerate),
	Entry("no toleration of a node that is down", node("a").Taint(corev1.TaintNodeNotReady), pod("app 8"), answer.RemedyTolerate),
	Entry("an uncordon", node("a").Taint(corev1.TaintNodeUnschedulable).With(func(n *build.Node) { n.Object.Spec.Unschedulable = true }), pod("app 8"), answer.RemedyUncordon, "uncordon"),
	Entry("a wider selector", node("a"), pod("app 8").With(func(p *corev1.Pod) { p.Spec.NodeSelector = map[string]string{"rack": "7"} }), answer.RemedySelector, "to pool cnf"),

	Entry("no request for a page size that would crash the kubelet", node("a"), pod("app 2 hugepages-16Gi=0"), answer.RemedyResize, "remove hugepages-16Gi: 0 from app"),
	Entry("no memory manager to crash", node("a"), pod("app 2 hugepages-16Gi=0"), answer.RemedyKubelet, "memoryManagerPolicy to None"),
	Entry("a policy with fewer hints to merge", node("a").Policy(numa.PolicyRestricted).With(manyDevices), pod("app 2 "+oneOfEachDevice()),
		answer.RemedyKubelet, "topologyManagerPolicy to single-numa-node"),
)

// deviceKinds is enough to keep a kubelet with two zones busy for minutes.
const deviceKinds = 18

func manyDevices(n *build.Node) {
	for i := range deviceKinds {
		name := corev1.ResourceName(fmt.Sprint("example.com/kind-", i))
		n.Report.Devices = append(n.Report.Devices, numa.DevicePool{Resource: name, Groups: []numa.DeviceGroup{{Zones: 1, Healthy: 1}, {Zones: 2, Healthy: 1}}})
		n.Object.Status.Allocatable[name] = resource.MustParse("2")
	}
}

func oneOfEachDevice() (limits string) {
	for i := range deviceKinds {
		limits += fmt.Sprintf(" example.com/kind-%d=1", i)
	}
	return limits
}

var _ = It("names a node, not its pool, for a pod that is tied to another host of that pool", func() {
	tied := pod("app 8").With(func(p *corev1.Pod) { p.Spec.NodeSelector = map[string]string{host: "a"} })
	Expect(remediesOf(explain(cluster(node("a").Free(6, 6), node("b")), tied), answer.RemedySelector)).To(ConsistOf(HaveSuffix("to node b")))
})

var _ = It("tells a waiting pod to remove none of its controller's pods", func() {
	s := cluster(node("a").Run(0, replica("du", 10)).Run(1, pinned("web", 12)))
	s.Pods = append(s.Pods, *pinned("du-2", 10).OwnedBy("ReplicaSet", "du").Pod)
	Expect(remediesOf(explainLive(s, "du-2"), answer.RemedyRemove)).To(ConsistOf(HavePrefix("end or move default/web;")))
})

var _ = It("changes no tokens, which stand for a pod's claims", func() {
	const token = tokens.ResourcePrefix + "gpu"
	n := gpuNode().Kubelet(sharedMemory)
	n.Report.Devices[0].Resource, n.Object.Status.Allocatable[token] = token, resource.MustParse("8")
	Expect(remediesOf(explain(cluster(n), pod("app 8 "+token+"=8")), answer.RemedyResize)).To(
		ConsistOf(ContainSubstring("cpu: 19"), ContainSubstring("cpu: 7900m")))
})

var _ = It("raises no request past the namespace's quota", func() {
	s := cluster(gpuNode().Kubelet(sharedMemory))
	s.Quotas = []corev1.ResourceQuota{{
		ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "team"},
		Status:     corev1.ResourceQuotaStatus{Hard: corev1.ResourceList{"cpu": resource.MustParse("16")}},
	}}
	Expect(explain(s, pod("app 8 example.com/gpu=8")).Remedies).To(And(
		ContainElement(HaveField("Reason", answer.ReasonUnpinned)), Not(ContainElement(HaveField("Reason", answer.ReasonLeastThatFits)))))
})

func randomNodes(random *rand.Rand) []*build.Node {
	var nodes []*build.Node
	for i := range 1 + random.IntN(3) {
		n := node(fmt.Sprint("n", i)).Free(random.IntN(17), random.IntN(17))
		n.Policy([]numa.Policy{numa.PolicySingleNUMANode, numa.PolicyRestricted, numa.PolicyBestEffort}[random.IntN(3)])
		if random.IntN(2) == 0 {
			n.FullCores()
		}
		if random.IntN(2) == 0 {
			n.Report.Config.MemoryPolicy = numa.MemoryPolicyNone
		}
		nodes = append(nodes, n)
	}
	return nodes
}

var _ = Describe("on random clusters", func() {
	It("offers the same largest request as trying every smaller one", func() {
		random, offered := rand.New(rand.NewPCG(1, 1)), 0
		for range 400 {
			s, cpus := cluster(randomNodes(random)...), 2+random.IntN(32)
			e := explain(s, pinned("new", cpus))
			if e.Fits {
				continue
			}
			most := cpus - 1
			for most > 0 && !explain(s, pinned("new", most)).Fits {
				most--
			}
			want := ContainElement(ContainSubstring("cpu: %d instead of %d for app (the most", most, cpus))
			if offered++; most == 0 {
				want = Not(ContainElement(ContainSubstring("the most")))
			}
			Expect(remediesOf(e, answer.RemedyResize)).To(want, "%+v", e.Groups)
		}
		Expect(offered).To(BeNumerically(">", 100))
	})
})

func resized(p build.Pod, remedy answer.Remedy) build.Pod {
	next := build.Pod{Pod: p.DeepCopy()}
	for _, r := range remedy.Resizes {
		for _, c := range append(next.Spec.InitContainers, next.Spec.Containers...) {
			if c.Name == r.Container {
				c.Resources.Limits[r.Resource], c.Resources.Requests[r.Resource] = resource.MustParse(r.To), resource.MustParse(r.To)
			}
		}
	}
	return next
}
