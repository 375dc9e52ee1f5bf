package autoscaling_test

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	"github.com/nearside-operator/nearside/internal/module/autoscaling"
	"github.com/nearside-operator/nearside/internal/placement/room"
)

// hold gives the pod the status that it has while the scheduler holds the nodes for it. The first is its own place.
func (s *scene) hold(pod *corev1.Pod, nodes ...string) {
	pod.Status.NominatedNodeName = nodes[0]
	pod.Status.Conditions[0].Message += " " + room.Notice{Nodes: nodes, Until: s.Now.Add(10 * time.Minute), Moving: len(nodes) > 1}.String()
}

var _ = Describe("beside a scheduler that makes room", forBoth(func(autoscaler autoscaling.Autoscaler) {
	var s *scene
	BeforeEach(func() { s = fragmented(autoscaler) })

	It("leaves the scheduler the first turn, unless the wait is set", func() {
		s.MakeRoomAfter = time.Minute
		s.wait(4)
		s.settle()
		Expect(s.placeholders()).To(BeEmpty())
		s.Now = s.Now.Add(30 * time.Second)
		s.settle()
		Expect(s.placeholders()).To(HaveLen(1))

		s.MakeRoomAfter = time.Hour
		s.configure(map[string]string{autoscaling.ConfigFile: "{wait: 30s, autoscaler: " + string(autoscaler) + "}"})
		s.settle()
		Expect(s.placeholders()).To(HaveLen(1))
	})

	It("asks for no node for a pod or a gang that has a hold", func() {
		s.addFragmented("second", "third")
		s.hold(s.wait(4), "old")
		s.hold(s.waitAsGang(train.Shortfall(0, 2, "next", "no zone"), 5, 5)[0], "second")
		s.settle()
		Expect(s.placeholders()).To(BeEmpty())
		Expect(s.events).To(BeEmpty())
	})

	It("counts and keeps a node that was asked for before the hold began", func() {
		pod := s.wait(4)
		s.settle()
		s.hold(pod, "old")
		Expect(s.settle().Placeholders).To(Equal(1))
		start := s.join("new", "small", 8, 8)
		s.settle()
		Expect(s.placeholders()).To(BeEmpty())
		Expect(s.guarded()).To(ContainElement("new"))
		start()
		s.settle()
		Expect(s.outcomes).To(ConsistOf(autoscaling.Aligned))
	})

	It("counts such a node against the cap if it is unfit, and asks for no other during the hold", func() {
		pod := s.wait(4)
		s.settle()
		s.hold(pod, "old")
		s.settle()
		start := s.join("new", "narrow", 3, 3)
		s.settle()
		start()
		s.settle()
		Expect(s.outcomes).To(ConsistOf(autoscaling.Unfit))
		Expect(s.placeholders()).To(BeEmpty())
	})

	It("keeps the node that is held for a moved pod's replacement, and counts no room there", func() {
		s.addNode("destination", "small", 8)
		s.addNode("a", "small", 4)
		s.run("a", 0, 4)
		s.hold(s.wait(9), "old", "destination")
		s.settle()
		Expect(s.guarded()).To(ConsistOf("old", "destination", "a"))
	})
}))
