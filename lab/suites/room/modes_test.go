package room_test

import (
	"fmt"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/nearside-operator/nearside/api/nodetopology/v1"
	. "github.com/nearside-operator/nearside/internal/testcluster/helpers"
)

// split leaves 4 and 3 CPUs free on n0, where web can be moved from zone 0, and room for it only on n1.
func split(web app) {
	GinkgoHelper()
	web.bind(n0).adopt()
	fillAroundWeb()
}

func fillAroundWeb() {
	GinkgoHelper()
	fill(n0, 5)
	fill(n1, 8, 4)
	fill(n2, 8, 8)
	fill(n3, 8, 8)
}

// splitByJobs gives each node a pod "on-NODE" that can end. The closest to a free zone is n1, and then n3, n0 and n2.
func splitByJobs() {
	GinkgoHelper()
	for _, node := range nodes {
		pinned("on-"+node, map[string]int{n0: 5, n1: 2, n2: 6, n3: 3}[node]).asJob().bind(node)
		fill(node, 8)
	}
}

var _ = Describe("Suggest", func() {
	It("does nothing while unset, and then puts the plan in an event, whatever the namespace's label", func() {
		configure(nil)
		optIn("")
		split(pinned("web", 4))
		create(pinned("du", 8).Pod)
		expect("du", waitFor("", "0/5 nodes are available"))
		Consistently(events).WithArguments("du").Should(BeEmpty())

		configure(&v1.MakeRoom{Mode: v1.MakeRoomSuggest})
		expectEvent("du", "^MovesSuggested: .*defrag --apply.*: default/web-0 from n-0 to n-1$")
		Consistently(metric(`room_plans_total{outcome="suggested"}`)).Should(BeEquivalentTo(1))
		expect("du", waitFor("", ""))
		Expect(podsOf("web")).To(ConsistOf(HaveField("Name", "web-0")))
		Expect(metric("room_held_nodes")()).To(BeZero())
	})
})

var _ = Describe("Hold", Ordered, func() {
	BeforeAll(func() { configure(&v1.MakeRoom{Mode: v1.MakeRoomHold}) })

	It("keeps new pods off the closest node whose pods can end, until they have", func() {
		pinned("service", 1).bind(n0)
		fill(n0, 8)
		pinned("first", 2).asJob().bind(n1)
		pinned("second", 2).asJob().bind(n1)
		fill(n1, 8)
		pinned("far", 6).asJob().bind(n2)
		fill(n2, 8)
		fill(n3, 8, 8)
		placed := increase(`room_plans_total{outcome="placed"}`)
		create(pinned("du", 8).Pod)
		expect("du", waitFor(n1, "Room is held for it on n-1 until"))
		expectEvent("du", "^RoomHeld: Keeping new pods off n-1 for up to 10m")

		create(pinned("small", 2).onlyOn(n1).Pod)
		expect("small", waitFor("", "node(s) are held for the waiting pod default/du"))
		Expect(explain("small")).To(ContainSubstring("the node has room, but is held for the waiting pod default/du"))
		Expect(explain("du")).To(ContainSubstring("Room is held for it on n-1"))

		By("letting a pod of a higher priority in")
		create(pinned("vip", 2).onlyOn(n1).class(urgent).Pod)
		expect("vip", runOn(n1))
		remove("vip")
		remove("first")
		Consistently(fates).WithArguments("small").Should(ConsistOf(waitFor("", "")))
		remove("second")
		expect("du", runOn(n1))
		expectEvent("du", "^RoomMade: .*pods moved for it: 0")
		Eventually(placed).Should(BeEquivalentTo(1))
	})

	It("holds a node for each member of a gang, and lets go when the gang is deleted", func() {
		splitByJobs()
		pinned("train", 8).gangOf(2)
		expect("train", waitFor(n1, "Room is held for it on n-1, n-3"), waitFor(n3, "Room is held for it on n-1, n-3"))
		create(pinned("small", 2).onlyOn(n3).Pod)
		expect("small", waitFor("", "node(s) are held for the waiting gang default/train"))
		remove("train")
		expect("small", runOn(n3))
		Eventually(metric(`room_plans_total{outcome="abandoned"}`)).Should(BeNumerically(">=", 1))
	})

	It("holds no more nodes than its limit, and goes on to the next pod once one is placed", func() {
		splitByJobs()
		create(pinned("first", 8).Pod)
		expect("first", waitFor(n1, "Room is held"))
		create(pinned("second", 8).Pod)
		expect("second", waitFor("", ""))
		Consistently(metric("room_held_nodes")).Should(BeEquivalentTo(1))

		remove("on-" + n1)
		expect("first", runOn(n1))
		expect("second", waitFor(n3, "Room is held"))
		remove("on-" + n3)
		expect("second", runOn(n3))
	})

	It("holds several nodes at once on a larger fleet, each for its own pod", func() {
		defer addCordonedNodes(16)()
		splitByJobs()
		create(pinned("first", 8).Pod)
		expect("first", waitFor(n1, "Room is held"))
		create(pinned("second", 8).Pod)
		expect("second", waitFor(n3, "Room is held"))
		create(pinned("third", 8).Pod)
		expect("third", waitFor("", ""))
		Consistently(metric("room_held_nodes")).Should(BeEquivalentTo(2))

		remove("on-" + n3)
		expect("second", runOn(n3))
		expect("third", waitFor(n0, "Room is held"))
		remove("on-" + n0)
		expect("third", runOn(n0))
		remove("on-" + n1)
		expect("first", runOn(n1))
	})

	It("holds nothing on a fleet that is full, and lets go when the field is removed or the deadline passes", func() {
		fill(n0, 8, 4)
		fill(n1, 8, 8)
		fill(n2, 8, 8)
		fill(n3, 8, 5)
		pinned("last", 3).bind(n3)
		create(pinned("du", 7).class(patient).Pod)
		expect("du", waitFor("", "0/5 nodes are available"))
		Consistently(events).WithArguments("du").Should(BeEmpty())
		remove("last")
		expect("du", waitFor(n0, "Room is held"))

		configure(nil)
		expect("du", And(waitFor("", ""), Not(ContainSubstring("Room is held"))))

		configure(&v1.MakeRoom{Mode: v1.MakeRoomHold, Deadline: duration(time.Second)})
		expectEvent("du", "^RoomNotMade: Gave up making room on n-0: the deadline of 1s has passed")
		Eventually(metric(`room_plans_total{outcome="expired"}`)).Should(BeNumerically(">=", 1))
		create(pinned("small", 4).onlyOn(n0).Pod)
		expect("small", runOn(n0))
		expect("du", waitFor("", ""))
	})

	It("lets go of a node whose pod is made anew before each deadline", func() {
		const deadline = 12 * time.Second
		configure(&v1.MakeRoom{Mode: v1.MakeRoomHold, Deadline: duration(deadline)})
		fill(n0, 4, 5)
		du := pinned("du", 7).onlyOn(n0)
		for range 2 {
			create(du.Pod)
			expect("du", waitFor(n0, "Room is held"))
			Consistently(metric("room_held_nodes"), deadline/2).Should(BeEquivalentTo(1))
			remove("du")
			Eventually(metric("room_held_nodes")).Should(BeZero())
		}
		create(du.Pod)
		expect("du", waitFor("", "0/5 nodes are available"))
		Consistently(metric("room_held_nodes"), deadline/4).Should(BeZero())
	})
})

// addCordonedNodes makes the fleet larger, and gives it no more room.
func addCordonedNodes(count int) (remove func()) {
	GinkgoHelper()
	names := make([]string, count)
	for i := range names {
		names[i] = fmt.Sprint("cordoned-", i)
		Must(lab.AddNode(ctx, names[i], workers))
		patch(&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: names[i]}}, `{"spec": {"unschedulable": true}}`)
	}
	Expect(lab.AwaitReports(ctx, names...)).To(Succeed())
	return func() {
		for _, name := range names {
			Expect(lab.RemoveNode(ctx, name)).To(Succeed())
		}
	}
}
