package kueue_test

import (
	"fmt"
	"math/rand/v2"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nearside-operator/nearside/internal/ledger/ledgertest"
	"github.com/nearside-operator/nearside/internal/module/kueue/kueuetest"
	api "github.com/nearside-operator/nearside/internal/module/kueue/v1beta2"
)

var _ = Describe("competing Workloads", func() {
	It("pass one at a time, the more urgent first, and the next is told what it lacks", func() {
		urgent := workload("urgent", 4, 5)
		urgent.Spec.Priority = 1
		Expect(nodes(3).judge(workload("large", 4, 5), urgent, workload("small", 2, 5))).To(And(
			HaveKeyWithValue("urgent", be(api.Ready)),
			HaveKeyWithValue("large", "Retry: 2 of 4 pods fit now, beside 4 that have passed and are not bound yet; in flavor pinned, "+
				"the closest node for the next of set main is n0: app needs 5 CPUs in one zone; free: 3, 3"),
			HaveKeyWithValue("small", be(api.Ready)),
		))
	})

	It("count each pod of one that has passed once, however many are bound or reported", func() {
		random := rand.New(rand.NewPCG(1, 2))
		for range 100 {
			s, zones := nodes(4), random.Perm(8)
			var earlier []*api.Workload
			free := len(zones)
			for i := 0; free > 1 && random.IntN(4) > 0; i++ {
				count := 1 + random.IntN(free-1)
				w := passed(workload(fmt.Sprint("earlier-", i), int32(count), 5))
				for _, zone := range zones[free-random.IntN(count+1) : free] {
					pod := kueuetest.PodOf(w, fmt.Sprint("pod-", zone), fmt.Sprint("n", zone/2))
					s.add(pod)
					if report := s.reports[pod.Spec.NodeName]; random.IntN(2) == 0 {
						ledgertest.Hold(report, pod.UID, zone%2, ledgertest.Zone{CPUs: 5})
					}
				}
				earlier, free = append(earlier, w), free-count
			}
			Expect(s.judge(append(earlier, workload("next", int32(free), 5))...)).To(ConsistOf(be(api.Ready)))
			Expect(s.judge(append(earlier, workload("next", int32(free+1), 5))...)).To(ConsistOf(be(api.Retry)))
		}
	})

	DescribeTable("get the room of one that has passed", func(change func(*api.Workload)) {
		earlier := passed(workload("earlier", 2, 5))
		Expect(nodes(1).answer(workload("next", 1, 5), earlier)).To(be(api.Retry))
		change(earlier)
		Expect(nodes(1).answer(workload("next", 1, 5), earlier)).To(be(api.Ready))
	},
		Entry("once it has finished", func(w *api.Workload) { with(api.ConditionFinished, w) }),
		Entry("once it is evicted", func(w *api.Workload) { with(api.ConditionEvicted, w) }),
		Entry("once it is deactivated", func(w *api.Workload) { w.Spec.Active = new(false) }),
		Entry("once a pod has finished for good", func(w *api.Workload) { w.Status.ReclaimablePods = []api.ReclaimablePods{{Name: "main", Count: 1}} }),
		Entry("once another check has failed", func(w *api.Workload) {
			w.Status.AdmissionChecks = append(w.Status.AdmissionChecks, api.Check{Name: "other", State: api.Retry})
		}),
	)

	It("leave room for the replacement of a pod that has failed", func() {
		s, earlier := nodes(1), passed(workload("earlier", 2, 5))
		failed := kueuetest.PodOf(earlier, "failed", "n0")
		failed.Status.Phase = corev1.PodFailed
		s.add(failed)
		s.bind(earlier, "n0")
		Expect(s.answer(workload("next", 1, 5), earlier)).To(be(api.Retry, "beside 1 that"))
	})

	It("are not all stopped by one that has passed and lost its room", func() {
		Expect(nodes(1).answer(workload("next", 2, 3), passed(workload("stuck", 4, 5)))).To(be(api.Ready))
	})

	DescribeTable("get the room of pods that the report still lists", func(leave func(*corev1.Pod)) {
		s := nodes(1)
		for zone, name := range []string{"a", "b"} {
			pod := kueuetest.PodOf(workload("victim", 2, 5), name, "n0")
			leave(pod)
			s.add(pod)
			ledgertest.Hold(s.reports["n0"], pod.UID, zone, ledgertest.Zone{CPUs: 5})
		}
		Expect(s.answer(workload("next", 2, 5))).To(be(api.Ready))
	},
		Entry("when they terminate, as after a preemption", func(pod *corev1.Pod) { pod.DeletionTimestamp = new(metav1.Now()) }),
		Entry("when they have ended", func(pod *corev1.Pod) { pod.Status.Phase = corev1.PodSucceeded }),
	)

	It("need room only for the pods that an elastic job adds", func() {
		s, before, after := nodes(2), passed(workload("first", 2, 5)), workload("second", 4, 5)
		after.Annotations = map[string]string{api.SliceAnnotation: before.Name}
		s.bind(before, "n0")
		Expect(s.answer(after, before)).To(be(api.Ready, "3 of 3"))
	})
})

var _ = Describe("a Workload", func() {
	other := func(state api.CheckState, w *api.Workload) *api.Workload {
		w.Status.AdmissionChecks = append(w.Status.AdmissionChecks, api.Check{Name: "provisioning", State: state})
		return w
	}

	It("gets no answer while it is being evicted, or if its checks are another controller's", func() {
		foreign := workload("foreign", 1, 5)
		foreign.Status.AdmissionChecks[0].Name = "other"
		Expect(nodes(1).judge(foreign, with(api.ConditionEvicted, workload("evicted", 1, 5)), other(api.Retry, workload("failed", 1, 5)))).To(BeEmpty())
	})

	It("is not evicted by a check that was added while it runs", func() {
		Expect(nodes(1).answer(with(api.ConditionAdmitted, workload("running", 9, 50)))).To(be(api.Ready, "admitted before"))
	})

	It("waits for other checks, and then for a while for the nodes that they have brought", func() {
		Expect(nodes(0).answer(other(api.Pending, workload("job", 1, 5)))).To(be(api.Pending, "waits for provisioning"))

		s, w := nodes(1), other(api.Ready, workload("job", 1, 5))
		clear(s.reports)
		Expect(s.answer(w)).To(be(api.Retry, "no exporter"))
		s.Nodes[0].CreationTimestamp = metav1.NewTime(time.Now().Add(time.Minute))
		Expect(s.answer(w)).To(be(api.Pending, "nodes have joined"))
		s.Now = s.Now.Add(10 * time.Minute)
		Expect(s.answer(w)).To(be(api.Retry))
	})
})
