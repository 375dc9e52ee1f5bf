package plugin_test

import (
	"slices"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nearside-operator/nearside/internal/kubectl/answer"
	build "github.com/nearside-operator/nearside/internal/kubectl/snapshot/snapshottest"
)

var _ = DescribeTable("capacity equals the replicas that then run",
	func(p build.Pod, byPool map[string]int, byTotals int) {
		occupy(cnf0, 10)
		capacity := ask[answer.Capacity]("capacity", "-f", manifestOf(replicaSet(p, 1)))
		Expect(capacity.ByTotals).To(Equal(byTotals))
		for _, pool := range capacity.Pools {
			Expect(pool.Replicas).To(Equal(byPool[pool.Name]), pool.Name)
		}

		create(replicaSet(p, capacity.Replicas+2))
		want := map[string]int{"Running": capacity.Replicas, "Unschedulable": 2}
		Eventually(tally).WithArguments(p.Name).Should(Equal(want))
		Consistently(tally, time.Second).WithArguments(p.Name).Should(Equal(want))
		Expect(ask[answer.Capacity]("capacity", "-f", manifestOf(p.Pod)).Replicas).To(BeZero())
	},
	Entry("for CPUs", pod("du", "app 10"), map[string]int{"cnf": 3, "gpu": 2}, 8),
	Entry("for devices", pod("du", "app 2 example.com/gpu=2"), map[string]int{"gpu": 2}, 3),
	Entry("for memory, after an init container", inPool("cnf", pod("du", "init 2 memory=18Gi", "app 2 memory=11Gi")), map[string]int{"cnf": 6}, 6),
	Entry("with anti-affinity", pod("du", "app 4").Apart("du", corev1.LabelHostname), map[string]int{"cnf": 2, "gpu": 1}, 3),
	Entry("with a spread", inPool("cnf", pod("du", "app 4").Spread(corev1.LabelHostname)), map[string]int{"cnf": 11}, 11),
)

// remedyFor creates the pod, sees the scheduler turn it away, and returns the first remedy of a type.
func remedyFor(p build.Pod, kind answer.RemedyType) answer.Remedy {
	GinkgoHelper()
	create(p.Pod)
	await(p.Name, "Unschedulable")
	Expect(numa("explain", p.Name).Code).To(Equal(1))
	remedies := ask[answer.Explanation]("explain", p.Name).Remedies
	i := slices.IndexFunc(remedies, func(r answer.Remedy) bool { return r.Type == kind })
	Expect(i).NotTo(Equal(-1), "%+v", remedies)
	return remedies[i]
}

func recreate(p build.Pod) {
	GinkgoHelper()
	Expect(numa("explain", "-f", manifestOf(p.Pod)).Code).To(BeZero())
	remove(p.Name)
	Eventually(tally).WithArguments(p.Name).Should(BeEmpty())
	create(p.Pod)
}

var _ = Describe("following a remedy gets the pod running", func() {
	DescribeTable("another request",
		func(p build.Pod, want ...string) {
			occupy(cnf0, 12, 6)
			p = confinedTo(cnf0, p)
			var amounts []string
			for _, resize := range remedyFor(p, answer.RemedyResize).Resizes {
				for _, c := range slices.Concat(p.Spec.InitContainers, p.Spec.Containers) {
					if c.Name == resize.Container {
						c.Resources.Limits[resize.Resource], amounts = resource.MustParse(resize.To), append(amounts, resize.To)
					}
				}
			}
			Expect(amounts).To(ConsistOf(want))
			recreate(p)
			await(p.Name, "Running")
		},
		Entry("the largest that fits", pod("du", "app 12"), "10"),
		Entry("whole cores", pod("du", "app 5"), "6"),
		Entry("less of two resources", pod("du", "app 12 memory=40Gi"), "10", "31Gi"),
		Entry("an init container on shared CPUs", pod("du", "init 2", "app 8"), "1900m"),
	)

	DescribeTable("a request that keeps all the GPUs of a restricted node",
		func(reason answer.Reason, cpus string) {
			p := confinedTo(gpu0, pod("train", "app 6 example.com/gpu=6"))
			remedyFor(p, answer.RemedyResize)
			Expect(ask[answer.Explanation]("explain", p.Name).Remedies).To(ContainElement(And(
				HaveField("Reason", reason), HaveField("Resizes", []answer.Resize{{Container: "app", Resource: "cpu", From: "6", To: cpus}}))))
			p.Spec.Containers[0].Resources.Limits["cpu"] = resource.MustParse(cpus)
			recreate(p)
			await(p.Name, "Running")
		},
		Entry("more CPUs", answer.ReasonLeastThatFits, "18"),
		Entry("unpinned CPUs", answer.ReasonUnpinned, "5900m"),
	)

	It("the pod in the way", func() {
		occupy(cnf0, 6, 4, 10)
		remedy := remedyFor(confinedTo(cnf0, pod("du", "app 10")), answer.RemedyRemove)
		Expect(remedy.Pods).To(ConsistOf(HaveField("Name", "fill-cnf-0-1")))
		remove(remedy.Pods[0].Name)
		await("du", "Running")
	})

	It("a toleration", func() {
		patchNode(cnf0, `{"spec": {"taints": [{"key": "dedicated", "value": "ran", "effect": "NoSchedule"}]}}`)
		DeferCleanup(patchNode, cnf0, `{"spec": {"taints": null}}`)
		p := confinedTo(cnf0, pod("du", "app 4"))
		Eventually(func() int { return numa("explain", "-f", manifestOf(p.Pod)).Code }).Should(Equal(1))
		p.Spec.Tolerations = append(p.Spec.Tolerations, *remedyFor(p, answer.RemedyTolerate).Toleration)
		recreate(p)
		await("du", "Running")
	})

	It("another scope", func() {
		occupy(gpu0, 10, 10)
		remedy := remedyFor(confinedTo(gpu0, pod("du", "one 4", "two 4")), answer.RemedyKubelet)
		Expect(remedy.Setting).To(Equal(&answer.Setting{Name: "topologyManagerScope", Value: "container"}))

		node := lab.Node(remedy.Node)
		before, after := node.Config.DeepCopy(), node.Config.DeepCopy()
		after.TopologyManagerScope = remedy.Setting.Value
		Expect(node.Reboot(ctx, after, 0)).To(Succeed())
		await("du", "Running")

		emptyNodes()
		Expect(node.Reboot(ctx, before, 0)).To(Succeed())
		Eventually(func() answer.NodeUsage { return ask[answer.Usage]("top", gpu0).Pools[0].Nodes[0] }).Should(HaveField("Scope", "pod"))
	})

	It("Nearside's scheduler, for a pod that a kubelet refused", func() {
		occupy(cnf0, 10, 10)
		p := inPool("cnf", pod("du", "app 8")).Scheduler(corev1.DefaultSchedulerName)
		create(build.Pod{Pod: p.DeepCopy()}.With(func(p *corev1.Pod) { p.Spec.NodeName = cnf0 }).Pod)
		await("du", "TopologyAffinityError")
		Expect(numa("explain", "du")).To(And(HaveField("Code", 1), HaveField("Out", ContainSubstring("On that node now: app needs 8 CPUs in one zone; free: 6, 6"))))
		recreate(p.Scheduler(ask[answer.Explanation]("explain", "du").Remedies[0].SchedulerName))
		await("du", "Running")
	})
})

// follow carries a plan out. It evicts, so that the API server itself holds it to the disruption budgets.
func follow(plan answer.Plan) {
	GinkgoHelper()
	for _, name := range plan.Cordon {
		cordon(name, true)
		DeferCleanup(cordon, name, false)
	}
	for _, move := range plan.Moves {
		victim := &corev1.Pod{}
		Expect(lab.Client.Get(ctx, client.ObjectKey{Namespace: move.Pod.Namespace, Name: move.Pod.Name}, victim)).To(Succeed())
		Expect(lab.Client.SubResource("eviction").Create(ctx, victim, &policyv1.Eviction{})).To(Succeed())
		Eventually(pods).WithArguments(client.MatchingFields{"metadata.name": victim.Name}).Should(BeEmpty())
		await(victim.Labels["app"], map[bool]string{false: "Running", true: "Unschedulable"}[move.To == move.From])
	}
	for _, name := range plan.Cordon {
		cordon(name, false)
	}
}

var _ = Describe("following a defrag plan gets the pod running", func() {
	It("with moves to another node, once a disruption budget allows them", func() {
		occupy(cnf1, 10, 10)
		cordon(cnf1, true)
		Eventually(func() string { return numa("top", cnf1).Out }).Should(ContainSubstring("cordoned"))
		run(replicaSet(inPool("cnf", pod("web", "app 4")).Label("tier", "front"), 1))
		run(replicaSet(inPool("cnf", pod("api", "app 6")).Label("tier", "front"), 1))
		occupy(cnf0, 14)
		cordon(cnf1, false)
		create(inPool("cnf", pod("du", "app 16")).Pod)
		await("du", "Unschedulable")

		budget := &policyv1.PodDisruptionBudget{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "front"}, Spec: policyv1.PodDisruptionBudgetSpec{
			MinAvailable: new(intstr.FromInt32(1)), Selector: &metav1.LabelSelector{MatchLabels: map[string]string{"tier": "front"}},
		}}
		Expect(lab.Client.Create(ctx, budget)).To(Succeed())
		Expect(numa("defrag", "du").Code).To(Equal(1))
		Expect(lab.Client.Patch(ctx, budget, client.RawPatch("application/merge-patch+json", []byte(`{"spec": {"minAvailable": 0}}`)))).To(Succeed())
		DeferCleanup(lab.Client.Delete, ctx, budget)
		Eventually(func() int { return numa("defrag", "du").Code }).Should(BeZero())

		plan := ask[answer.Plan]("defrag", "du")
		Expect(plan.Moves).To(And(HaveLen(2), HaveEach(HaveField("To", cnf1))))
		Expect(tally("du")).To(HaveKey("Unschedulable"), "the command must change nothing")
		follow(plan)
		for _, app := range []string{"du", "web", "api"} {
			await(app, "Running")
		}
	})

	It("with a move to the other zone of a single node", func() {
		occupy(cnf0, 6, 10)
		run(replicaSet(confinedTo(cnf0, pod("web", "app 4")), 1))
		remove("fill-cnf-0-0")
		Eventually(tally).WithArguments("fill-cnf-0-0").Should(BeEmpty())
		awaitReports()
		du := confinedTo(cnf0, pod("du", "app 16"))
		plan := ask[answer.Plan]("defrag", "-f", manifestOf(du.Pod))
		Expect(plan.Moves).To(ConsistOf(HaveField("To", cnf0)))
		create(du.Pod)
		await("du", "Unschedulable")
		follow(plan)
		await("du", "Running")
		await("web", "Running")
	})
})
