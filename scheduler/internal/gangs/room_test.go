package gangs

import (
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	stockqueue "k8s.io/kubernetes/pkg/scheduler/backend/queue"

	"github.com/nearside-operator/nearside/internal/placement/gang"
	"github.com/nearside-operator/nearside/scheduler/internal/plugin"
)

// The lab's scheduling suite runs gangs from end to end. These specs cover the rules that take minutes there.
func TestGangs(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Gangs")
}

// arrival is when the waiting gang of these specs was created.
var arrival = time.Now().Add(-time.Hour)

func ranked(name string, priority int32, after time.Duration) rank {
	return rank{key: gang.Key{Name: name}, priority: priority, created: arrival.Add(after)}
}

// boundPod was created and bound so long after that arrival.
func boundPod(gangName string, priority int32, created, bound time.Duration) *corev1.Pod {
	scheduled := corev1.PodCondition{Type: corev1.PodScheduled, Status: corev1.ConditionTrue, LastTransitionTime: metav1.NewTime(arrival.Add(bound))}
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{gang.NameLabel: gangName}, CreationTimestamp: metav1.NewTime(arrival.Add(created))},
		Spec:       corev1.PodSpec{Priority: &priority},
		Status:     corev1.PodStatus{Conditions: []corev1.PodCondition{scheduled}},
	}
}

var _ = DescribeTable("A gang is overtaken",
	func(pod *corev1.Pod, want bool) {
		Expect((&trial{standing: &standing{rank: ranked("waiting", 5, 0)}}).overtook(pod)).To(Equal(want))
	},
	Entry("not by a pod that was bound just after it came", boundPod("", 5, 0, time.Second), false),
	Entry("by one that was bound later, however old", boundPod("", 5, -time.Hour, time.Minute), true),
	Entry("not by one of a higher priority", boundPod("", 6, 0, time.Minute), false),
	Entry("not by a gang in its first minutes", boundPod("other", 5, time.Second, time.Minute), false),
	Entry("by a younger gang after those", boundPod("other", 5, time.Second, 11*time.Minute), true),
	Entry("not by an older gang, which took its turn", boundPod("other", 5, -time.Second, 11*time.Minute), false),
)

var _ = DescribeTable("A room keeps out",
	func(r room, other rank, want bool) {
		r.owner = ranked("waiting", 5, 0)
		Expect(r.keepsOut(nil, &scope{rank: other})).To(Equal(want))
	},
	Entry("not its own gang", room{}, ranked("waiting", 5, 0), false),
	Entry("a younger gang", room{}, ranked("other", 5, time.Second), true),
	Entry("not while it is open to gangs", room{closedToGangs: time.Now().Add(time.Hour)}, ranked("other", 5, time.Second), false),
	Entry("not an older gang", room{}, ranked("other", 5, -time.Second), false),
	Entry("an older gang, if evictions made the room", room{evicting: true}, ranked("other", 5, -time.Second), true),
	Entry("never a gang of a higher priority", room{evicting: true}, ranked("other", 6, time.Second), false),
)

// requeues stands in for the scheduler's queue.
type requeues struct {
	stockqueue.SchedulingQueue
	count int
}

func (r *requeues) MoveAllToActiveOrBackoffQueue(klog.Logger, fwk.ClusterEvent, any, any, stockqueue.PreEnqueueCheck) {
	r.count++
}

var _ = It("opens a room whose term is over, and counts the pods that outlasted it as having come first", func() {
	c, queue := New(&plugin.Replica{}), &requeues{}
	g := &record{key: gang.Key{Name: "waiting"}}
	c.queue, c.gangs[g.key] = queue, g
	c.setRoom(g, &room{plan: plan{{node: "node"}}, until: time.Now().Add(time.Hour)})
	c.expireRoom(g)
	Expect(c.replica.Holds.HeldByOthers("")).To(HaveKey("node"))
	Expect(queue.count).To(BeZero())

	g.room.until = time.Now()
	c.expireRoom(g)
	Expect(c.replica.Holds.Empty()).To(BeTrue())
	Expect(queue.count).To(Equal(1))
	Expect(g.lapses).To(Equal(1))
	t := &trial{standing: &standing{rank: ranked("waiting", 5, 0)}, lapsedAt: g.lapsedAt}
	Expect(t.overtook(boundPod("", 5, 0, time.Minute))).To(BeFalse())
	Expect(t.overtook(boundPod("", 5, 0, 2*time.Hour))).To(BeTrue())
})

var _ = Describe("A terminating pod", func() {
	deleted := func(ago, grace time.Duration) *corev1.Pod {
		return &corev1.Pod{ObjectMeta: metav1.ObjectMeta{
			DeletionTimestamp: new(metav1.NewTime(time.Now().Add(grace - ago))), DeletionGracePeriodSeconds: new(int64(grace.Seconds())),
		}}
	}

	It("is no reason for another room once it has outlasted one", func() {
		t := &trial{lapsedAt: time.Now().Add(-time.Minute)}
		Expect(t.deletedSinceLapse(deleted(time.Second, time.Hour))).To(BeTrue())
		Expect(t.deletedSinceLapse(deleted(2*time.Minute, time.Hour))).To(BeFalse())
	})

	It("is not awaited as a victim long after its grace period", func() {
		Expect(stuck(deleted(time.Hour, time.Hour))).To(BeFalse())
		Expect(stuck(deleted(time.Hour, time.Minute))).To(BeTrue())
	})
})
