package controllers_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"

	v1 "github.com/nearside-operator/nearside/api/nodetopology/v1"
	"github.com/nearside-operator/nearside/internal/operator/platform"
	"github.com/nearside-operator/nearside/internal/wellknown"
)

var _ = Describe("making room", func() {
	evict := authorizationv1.ResourceAttributes{Verb: "create", Resource: "pods", Subresource: "eviction", Namespace: "default"}
	record := authorizationv1.ResourceAttributes{Verb: "patch", Resource: "configmaps", Namespace: namespace, Name: wellknown.MovesConfigMap}
	// rights are whether the scheduler may plan, evict, and record its moves.
	rights := func() []bool {
		return []bool{
			allowed("secondary-scheduler", authorizationv1.ResourceAttributes{Verb: "list", Group: "batch", Resource: "jobs"}),
			allowed("secondary-scheduler", evict),
			allowed("secondary-scheduler", record),
		}
	}
	choose := func(mode v1.MakeRoomMode) {
		edit(scheduler(), func(nrs *v1.NUMAResourcesScheduler) { nrs.Spec.MakeRoom = &v1.MakeRoom{Mode: mode} })
	}
	moves := func() *corev1.ConfigMap { return &corev1.ConfigMap{ObjectMeta: inNamespace(wellknown.MovesConfigMap)} }
	BeforeEach(func() {
		create(scheduler())
		start(platform.Kubernetes)
		awaitAvailable(scheduler())
	})

	It("grants the right to evict only in mode Move, which the manager lacks, and keeps the record of moves in the others", func() {
		Eventually(rights).Should(HaveExactElements(false, false, false))
		Expect(schedulerConfig()).NotTo(ContainSubstring("makeRoom"))
		choose(v1.MakeRoomMove)
		Eventually(rights).Should(HaveExactElements(true, true, true))
		Expect(allowed(wellknown.ManagerName, evict)).To(BeFalse())
		edit(moves(), func(record *corev1.ConfigMap) { record.Data = map[string]string{"moves.json": "[]"} })

		choose(v1.MakeRoomSuggest)
		Eventually(rights).Should(HaveExactElements(true, false, false))
		choose(v1.MakeRoomHold)
		Eventually(rights).Should(HaveExactElements(false, false, false))
		Eventually(schedulerConfig).Should(ContainSubstring("mode: Hold"))
		choose(v1.MakeRoomDisabled)
		Eventually(schedulerConfig).ShouldNot(ContainSubstring("makeRoom"))

		choose(v1.MakeRoomMove)
		Eventually(rights).Should(HaveExactElements(true, true, true))
		Expect(fetch(moves()).Data).To(HaveKey("moves.json"))
	})

	It("gives another image neither the settings nor the rights", func() {
		choose(v1.MakeRoomMove)
		Eventually(rights).Should(HaveExactElements(true, true, true))
		edit(scheduler(), func(nrs *v1.NUMAResourcesScheduler) { nrs.Spec.SchedulerImage = "example.com/plugins" })
		Eventually(rights).Should(HaveExactElements(false, false, false))
		Eventually(schedulerConfig).Should(And(ContainSubstring("NodeResourceTopologyMatch"), Not(ContainSubstring("makeRoom"))))
	})
})
