package advisor_test

import (
	"fmt"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	nropv1 "github.com/nearside-operator/nearside/api/nodetopology/v1"
	"github.com/nearside-operator/nearside/internal/kubectl/snapshot"
	build "github.com/nearside-operator/nearside/internal/kubectl/snapshot/snapshottest"
	"github.com/nearside-operator/nearside/internal/placement/gang"
)

// workers are pods of Job train, in a gang of that minimum.
func workers(count, cpus int, minimum string) []build.Pod {
	var pods []build.Pod
	for i := range count {
		pods = append(pods, pinned(fmt.Sprint("train-", i), cpus).OwnedBy("Job", "train").Label(gang.NameLabel, "train").Label(gang.MinimumLabel, minimum))
	}
	return pods
}

func gangJob(name string, pods, cpus int, labels string) string {
	return manifest("batch/v1", "Job", name, fmt.Sprintf("parallelism: %d, template: {metadata: {labels: {%s}}, %s", pods, labels, templateOf(cpus)[1:]))
}

func ofMinimum(minimum int) string {
	return fmt.Sprintf("%s: train, %s: '%d'", gang.NameLabel, gang.MinimumLabel, minimum)
}

func saying(text string) OmegaMatcher { return HaveField("Gang.Message", ContainSubstring(text)) }

var _ = Describe("a gang", func() {
	It("says how many fit and what the next one lacks, for a pod and for its job", func() {
		const message = "gang default/train waits for room: 2 of 3 pods fit. The next is train-2: on the closest node, a, app needs 10 CPUs in one zone; free: 6, 6"
		s := waiting(cluster(node("a")), workers(3, 10, "3")...)
		Expect(explainLive(s, "train-0")).To(And(failing(2, 3), HaveField("Gang.Message", message), remedying("cpu: 8 instead of 10")))
		Expect(explainAll(s, gangJob("train", 3, 10, ofMinimum(3)))).To(ConsistOf(And(failing(2, 3), HaveField("Gang.Message", message))))
	})

	It("starts with its minimum, though the job does not fit whole", func() {
		e := explainAll(cluster(node("a")), gangJob("train", 3, 10, ofMinimum(2)))[0]
		Expect(e).To(And(failing(2, 3), HaveField("Gang.Minimum", 2), HaveField("Gang.Message", BeEmpty())))
	})

	It("waits as one across jobs, and holds no room meanwhile", func() {
		all := explainAll(cluster(node("a")), gangJob("one", 1, 10, ofMinimum(3)), gangJob("two", 2, 10, ofMinimum(3)))
		Expect(all).To(HaveEach(And(HaveField("Fits", false), saying("2 of 3 pods fit"))))
		all = explainAll(cluster(node("a")), gangJob("train", 3, 10, ofMinimum(3)), deployment("web", 3, 10))
		Expect(all).To(HaveExactElements(failing(2, 3), failing(2, 3)))
	})

	It("needs only one good order", func() {
		s := cluster(node("a").Free(16, 0), node("b").Free(16, 0))
		Expect(explainAll(s, gangJob("small", 2, 4, ofMinimum(3)), gangJob("large", 1, 16, ofMinimum(3)))).To(HaveExactElements(fitting(2), fitting(1)))
	})

	It("places a replacement by itself once it has started", func() {
		pods := workers(3, 8, "3")
		Expect(explainLive(waiting(cluster(node("a").Run(0, pods[0])), pods[1]), "train-1")).To(And(fitting(1), HaveField("Gang", BeNil())))
	})

	DescribeTable("is blocked",
		func(want string, pods ...build.Pod) {
			Expect(explainLive(waiting(cluster(node("a")), pods...), "train-0")).To(And(
				HaveField("Fits", false), HaveField("Blockers", ConsistOf(ContainSubstring(want)))))
		},
		Entry("by a minimum that is no number", `min-available="two"; give a whole number`, workers(1, 2, "two")[0]),
		Entry("by minimums that differ", "pod train-0 gives the minimum 2, but pod train-1 gives 3", workers(1, 2, "2")[0], workers(2, 2, "3")[1]),
		Entry("by too few pods", "it has 1 of 2 that can be scheduled", workers(1, 2, "2")[0]),
		Entry("by a member of another scheduler", "Pod train-1 names the scheduler other", workers(1, 2, "2")[0], workers(2, 2, "2")[1].Scheduler("other")),
	)

	It("is blocked by a StatefulSet that creates its pods in order", func() {
		set := func(policy string) string {
			return manifest("apps/v1", "StatefulSet", "train",
				fmt.Sprintf("replicas: 2, podManagementPolicy: %q, template: {metadata: {labels: {%s}}, %s", policy, ofMinimum(2), templateOf(2)[1:]))
		}
		Expect(explainAll(cluster(node("a")), set(""))).To(ConsistOf(And(HaveField("Fits", false), saying("podManagementPolicy: Parallel"))))
		Expect(explainAll(cluster(node("a")), set("Parallel"))).To(ConsistOf(fitting(2)))
	})

	It("reads its PodGroup, and tells one that is missing from one that was not read", func() {
		job := gangJob("train", 3, 10, gang.CoschedulingLabel+": train")
		Expect(explainAll(cluster(node("a")), job, manifest("scheduling.x-k8s.io/v1alpha1", "PodGroup", "train", "minMember: 3"))).To(ConsistOf(saying("2 of 3 pods fit")))
		Expect(explainAll(cluster(node("a"), node("b")), job)).To(ConsistOf(And(fitting(3), noting("minimum of gang default/train is not checked"))))
		listed := changed(cluster(node("a"), node("b")), func(s *snapshot.Snapshot) { s.Definitions.Listed = []string{"scheduling.x-k8s.io"} })
		Expect(explainAll(listed, job)).To(ConsistOf(And(failing(0, 3), saying("does not exist; create it"))))
	})

	It("is routed as the policy routes it", func() {
		s := cluster(node("a"))
		s.Namespaces = []corev1.Namespace{{ObjectMeta: metav1.ObjectMeta{Name: "default", Labels: map[string]string{nropv1.RoutingLabel: nropv1.RoutingEnabled}}}}
		labelled := workers(1, 2, "1")[0].Scheduler("")
		native := pod("app 2").Scheduler("").With(func(p *corev1.Pod) { p.Spec.SchedulingGroup = &corev1.PodSchedulingGroup{PodGroupName: new("train")} })
		Expect(explain(s, labelled).Notes).To(BeEmpty())
		Expect(explain(s, native)).To(noting("goes to default-scheduler"))
		s.Schedulers[0].Spec.SchedulerImage = "registry.example/other:1"
		Expect(explain(s, labelled)).To(And(noting("goes to default-scheduler"), noting("gang default/train is not checked")))
	})

	It("keeps its members where they are", func() {
		s := cluster(crowded("a", replica("x", 4).Label(gang.NameLabel, "serve")), node("b").Free(8, 8))
		Expect(defrag(s, pinned("new", 16), ample)).To(And(HaveField("Found", false), HaveField("Unmovable", HaveKey("member of a gang"))))
	})
})
