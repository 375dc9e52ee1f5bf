package scheduling_test

import (
	"context"
	"fmt"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nearside-operator/nearside/internal/placement/gang"
	. "github.com/nearside-operator/nearside/internal/testcluster/helpers"
	"github.com/nearside-operator/nearside/lab/internal/managers"
	"github.com/nearside-operator/nearside/lab/internal/node"
)

// stockCluster marks the specs that `make test-old-schedulers` also runs on Kubernetes 1.34.
var stockCluster = Label("stock-cluster")

var _ = Describe("A gang", func() {
	It("holds nothing while it fits only by totals, says how many fit, and starts when there is room", stockCluster, func(ctx SpecContext) {
		whole := increase(ctx, `gang_bindings_total{result="whole"}`)
		job := gangOf("job", on(strict, "late"), 5, 5, 5).create(ctx)
		job.eventually(ctx).Should(allWaitWith("gang default/job waits for room: 2 of 3 pods fit. The next is job-2: "))
		expectEvent(ctx, job[0].Pod, "app needs 5 CPUs in one zone; free: 3, 3")
		Expect(metric(ctx, "waiting_gangs")()).To(BeEquivalentTo(1))

		By("not being tried while nothing changes")
		attempts := increase(ctx, `verdicts_total{reason="cpu"}`)
		Consistently(attempts).WithTimeout(2 * time.Second).WithPolling(time.Second).Should(BeZero())

		By("letting other pods have every CPU")
		others := members{pinned("a", strict, 8), pinned("b", strict, 8)}.run(ctx)
		others.remove(ctx)
		join(ctx, "late", twoByEight("single-numa-node"))
		job.eventually(ctx).Should(HaveEach(beRunning()))
		Eventually(whole).Should(BeEquivalentTo(1))
	})

	It("runs whole beside a rival that then follows, however their pods arrive", stockCluster, func(ctx SpecContext) {
		first, second := gangOf("first", on(strict, restricted), 5, 5, 5), gangOf("second", on(strict, restricted), 5, 5, 5)
		for i := range first {
			members{first[i], second[i]}.create(ctx)
		}
		first.eventually(ctx).Should(HaveEach(beRunning()))
		second.eventually(ctx).Should(allWaitWith("1 of 3 pods fit"))
		first.remove(ctx)
		second.eventually(ctx).Should(HaveEach(beRunning()))
	})

	It("is woken by a report alone", func(ctx SpecContext) {
		const card = "example.com/card"
		plug := func(devices ...managers.Device) {
			Expect(lab.Node(strict).SetDevices(ctx, card, devices)).To(Succeed())
		}
		inZone := func(id string, zone int) managers.Device { return managers.Device{ID: id, Zones: []int{zone}} }
		plug(inZone("a", 0), inZone("b", 0), inZone("c", 0), inZone("d", 1))
		job := gangOf("job", on(strict), 1, 1).with(func(pod podBuilder) { pod.asking(card, "2") }).create(ctx)
		job.eventually(ctx).Should(allWaitWith("app needs 2 " + card + " in one zone; free: 1, 1"))
		plug(inZone("a", 0), inZone("b", 0), inZone("e", 1), inZone("d", 1))
		job.eventually(ctx).Should(HaveEach(beRunning()))
	})

	It("waits for all of its pods to exist and to lose their gates", stockCluster, func(ctx SpecContext) {
		job := gangOf("job", on(strict), 2, 2, 2)
		job[2].Spec.SchedulingGates = []corev1.PodSchedulingGate{{Name: "example.com/quota"}}
		job.create(ctx)[:2].eventually(ctx).Should(allWaitWith("gang default/job waits for its pods: it has 2 of 3"))
		mergePatch(ctx, job[2].Pod, `{"spec": {"schedulingGates": null}}`)
		job.eventually(ctx).Should(HaveEach(beRunning()))
	})

	It("binds its minimum, and then each other pod that fits", func(ctx SpecContext) {
		job := gangOf("job", on(strict), 4, 4, 4, 4, 4).with(func(pod podBuilder) { pod.Labels[gang.MinimumLabel] = "2" }).create(ctx)
		job.eventually(ctx).Should(ConsistOf("Running", "Running", "Running", "Running", waitWith("Insufficient cpu")))
	})

	It("needs no new quorum for a replacement, but does once no member is left", stockCluster, func(ctx SpecContext) {
		job := gangOf("job", on(strict), 4, 4, 4).run(ctx)
		job[:2].remove(ctx)
		rest := append(members{job[0].replacement()}.run(ctx), job[2])
		rest.remove(ctx)
		members{job[1].replacement()}.create(ctx).eventually(ctx).Should(allWaitWith("it has 1 of 3"))
	})

	It("needs none for the replacement of its last member, after the others have succeeded", func(ctx SpecContext) {
		job := gangOf("job", on(strict), 4, 4, 4)
		job[:2].with(func(pod podBuilder) { pod.timed("run-for", "100ms") })
		job.create(ctx).eventually(ctx).Should(Equal([]string{"Succeeded", "Succeeded", "Running"}))
		job[2:].remove(ctx)
		members{job[2].replacement()}.run(ctx)
	})

	It("waits, with a message, while its minimum is bad or contradictory, and keeps running after such an edit", stockCluster, func(ctx SpecContext) {
		job := gangOf("job", on(strict), 2, 2)
		job[1].Labels[gang.MinimumLabel] = "two"
		setMinimum := func(value string) {
			mergePatch(ctx, job[1].Pod, `{"metadata": {"labels": {%q: %q}}}`, gang.MinimumLabel, value)
		}
		job.create(ctx).eventually(ctx).Should(allWaitWith(`pod job-1 has the label ` + gang.MinimumLabel + `="two"; give a whole number`))
		setMinimum("1")
		job.eventually(ctx).Should(allWaitWith("pod job-0 gives the minimum 2, but pod job-1 gives 1"))
		setMinimum("2")
		job.eventually(ctx).Should(HaveEach(beRunning()))
		setMinimum("9")
		job.consistently(ctx).Should(HaveEach(beRunning()))
	})

	It("lets a waiting pod join it and leave it", func(ctx SpecContext) {
		pod := pinned("pod", strict, 8)
		blockers := members{pinned("a", strict, 1), pinned("b", strict, 8)}.run(ctx)
		eventually(ctx, pod.create(ctx)).Should(waitWith("Insufficient cpu"))
		mergePatch(ctx, pod.Pod, `{"metadata": {"labels": {%q: "job", %q: "2"}}}`, gang.NameLabel, gang.MinimumLabel)
		eventually(ctx, pod.Pod).Should(waitWith("it has 1 of 2"))
		blockers.remove(ctx)
		consistently(ctx, pod.Pod).Should(waitWith("it has 1 of 2"))
		mergePatch(ctx, pod.Pod, `{"metadata": {"labels": null}}`)
		eventually(ctx, pod.Pod).Should(beRunning())
	})

	It("counts the pods of another scheduler once they are bound, and names them until then", func(ctx SpecContext) {
		job := gangOf("job", on(unaligned), 2, 2)
		job[1].Spec.SchedulerName, job[1].Spec.SchedulingGates = corev1.DefaultSchedulerName, []corev1.PodSchedulingGate{{Name: "example.com/later"}}
		job.create(ctx)[:1].eventually(ctx).Should(allWaitWith("Pod job-1 names the scheduler default-scheduler"))
		mergePatch(ctx, job[1].Pod, `{"spec": {"schedulingGates": null}}`)
		job.eventually(ctx).Should(HaveEach(beRunning()))
	})

	It("needs no report for a member that pins nothing", func(ctx SpecContext) {
		once(lab.Node(unaligned).Suspend(node.Exporter))
		Eventually(metric(ctx, `nodes{report="exporter_down"}`)).Should(BeEquivalentTo(1))
		job := gangOf("job", on(strict), 2, 2)
		job[1].unpinned().onAnyOf(unaligned)
		job.run(ctx)
	})

	DescribeTable("of mixed shapes takes every CPU",
		func(ctx SpecContext, nodes []string, cpus ...int) { gangOf("job", nodes, cpus...).run(ctx) },
		Entry("with its largest pods first", on(strict), 3, 3, 5, 5),
		Entry("in another order, if that one fails", on(strict), 4, 3, 3, 2, 2, 2),
		Entry("on other nodes than the scores prefer", on(bestEffort, unaligned), 9, 7, 6, 5, 5),
	)

	It("finds the one rack that takes all of it", func(ctx SpecContext) {
		for name, rack := range map[string]string{strict: "small", restricted: "large", bestEffort: "large"} {
			object := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}}
			mergePatch(ctx, object, `{"metadata": {"labels": {"rack": %q}}}`, rack)
			DeferCleanup(func(ctx context.Context) { mergePatch(ctx, object, `{"metadata": {"labels": {"rack": null}}}`) })
		}
		// These make the small rack's node the emptiest, and so the first choice.
		members{pinned("a", restricted, 2), pinned("b", bestEffort, 2)}.run(ctx)
		together := corev1.PodAffinityTerm{TopologyKey: "rack", LabelSelector: &metav1.LabelSelector{MatchLabels: map[string]string{gang.NameLabel: "job"}}}
		gangOf("job", on(strict, restricted, bestEffort), 6, 6, 6).with(func(pod podBuilder) {
			pod.Spec.Affinity.PodAffinity = &corev1.PodAffinity{RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{together}}
		}).run(ctx)
	})

	It("goes only where its pods are aligned, if they ask for that", func(ctx SpecContext) {
		strictly := gangOf("strictly", on(bestEffort), 5, 5, 5).with(func(pod podBuilder) { pod.aligned(required) })
		strictly.create(ctx).eventually(ctx).Should(allWaitWith("2 of 3 pods fit"))
		gangOf("loosely", on(bestEffort), 5, 5, 5).run(ctx)
	})

	It("is bound in waves on a node whose kubelet has many ways to hand out its devices", func(ctx SpecContext) {
		const port, size = "example.com/port", 16
		var ports []managers.Device
		for i := range 2 * size {
			ports = append(ports, managers.Device{ID: fmt.Sprint("port-", i), Zones: [][]int{{0}, {0, 1}}[i%2]})
		}
		Expect(lab.Node(strict).SetDevices(ctx, port, ports)).To(Succeed())
		Eventually(func() (int64, error) { return reportedAllocatable(ctx, strict, port, 0) }).ShouldNot(BeZero())
		partial, release := increase(ctx, `gang_bindings_total{result="partial"}`), holdReports(strict)
		job := gangOf("job", on(strict), make([]int, size)...).with(func(pod podBuilder) {
			clear(pod.Spec.Containers[0].Resources.Limits)
			pod.asking(port, "1")
		})
		job.create(ctx).eventually(ctx).Should(ContainElement(beRunning()))
		job.consistently(ctx).Should(ContainElement(HavePrefix("unbound")), "the last pods have to wait for a report")
		release()
		job.eventually(ctx).Should(HaveEach(beRunning()))
		Expect(partial()).To(BeZero())
	})

	// The two streams run side by side, since each has to last until the gang's patience has ended.
	It("is not starved by a stream of small pods, whether those take its CPUs or its DRA devices", func(ctx SpecContext) {
		DeferCleanup(removeClaims)
		publish(ctx, restricted, gpus(1, 1))
		streams := []*stream{
			{node: strict, job: gangOf("for-cpus", on(strict), 8, 8), shape: func(podBuilder) {}},
			{node: restricted, job: gangOf("for-gpus", on(restricted), 1, 1), shape: func(pod podBuilder) { pod.unpinned().withGPU(ctx) }},
		}
		for _, s := range streams {
			s.advance(ctx)
			s.job.with(s.shape).create(ctx).eventually(ctx).Should(allWaitWith("1 of 2 pods fit"))
		}
		start := time.Now()
		Eventually(func() []bool {
			return []bool{streams[0].advance(ctx), streams[1].advance(ctx)}
		}).WithTimeout(3 * time.Minute).WithPolling(2 * time.Second).Should(HaveEach(BeFalse()))
		Expect(time.Since(start)).To(BeNumerically(">", 10*time.Second), "small pods should have the room at first")
		Expect(metric(ctx, "gang_kept_nodes")()).To(BeEquivalentTo(2))
		for _, s := range streams {
			s.job.eventually(ctx).Should(allWaitWith("Later pods have overtaken it, so no more go to " + s.node))
			members{{s.running}}.remove(ctx)
			s.job.eventually(ctx).Should(HaveEach(beRunning()))
			s.job.remove(ctx)
			eventually(ctx, s.keptOut).Should(beRunning())
		}
	})
})

// stream sends small pods to a node, so that one of them is always in the way of a gang.
type stream struct {
	node  string
	job   members
	shape func(podBuilder)

	count            int
	running, keptOut *corev1.Pod
}

// advance starts a pod and then ends the one before it. It returns false once the scheduler has kept one out.
func (s *stream) advance(ctx context.Context) bool {
	if s.keptOut != nil {
		return false
	}
	s.count++
	next := members{pinned(fmt.Sprint(s.node, "-", s.count), s.node, 1)}.with(s.shape).create(ctx)[0].Pod
	eventually(ctx, next).Should(Or(beRunning(), waitWith("node(s) are kept for the waiting gang")))
	if Must(fate(ctx, next)) != "Running" {
		s.keptOut = next
		return false
	}
	if s.running != nil {
		members{{s.running}}.remove(ctx)
	}
	s.running = next
	return true
}
