package makeroom

import (
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	v1 "github.com/nearside-operator/nearside/api/nodetopology/v1"
	"github.com/nearside-operator/nearside/internal/ledger/ledgertest"
	"github.com/nearside-operator/nearside/internal/placement"
	"github.com/nearside-operator/nearside/internal/placement/room"
	"github.com/nearside-operator/nearside/scheduler/internal/holds"
)

// The lab's suite runs each mode from end to end. These specs cover the moments that it cannot stop at.
func TestMakeRoom(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Making room")
}

func podOf(owner, name string, priority int32) *corev1.Pod {
	pod := ledgertest.Pod(name, ledgertest.Zone{CPUs: 2})
	pod.Spec.Priority, pod.OwnerReferences = &priority, []metav1.OwnerReference{{Kind: "ReplicaSet", Name: owner, Controller: new(true)}}
	return pod
}

var (
	waiter, other, outranking = podOf("du", "du", 5), podOf("other", "other", 5), podOf("other", "outranking", 6)
	sibling, successor        = podOf("web", "sibling", 0), podOf("web", "successor", 0)
)

// movingTo holds node "source" for the waiter, while a pod of web is moved from there.
func movingTo(to string, released bool) holding {
	evicted := podOf("web", "evicted", 0)
	evicted.Spec.NodeName = "source"
	h := outwaiting()
	h.moving, h.plan.Cleared = true, []string{"source"}
	h.next = &replacement{Move: placement.Move{Pod: evicted, To: to}, siblings: sets.New(evicted.UID, sibling.UID), released: released}
	return h
}

func outwaiting() holding {
	return holding{subject: &subject{needed: []*corev1.Pod{waiter}, priority: 5}, plan: room.Plan{Places: map[types.UID]string{waiter.UID: "source"}}}
}

func ended(h holding) holding {
	h.plan = room.Plan{}
	return h
}

var _ = DescribeTable("A node takes",
	func(h holding, node string, want ...string) {
		var table holds.Table
		table.Set("run", h.hold())
		var admitted []string
		for _, pod := range []*corev1.Pod{waiter, other, outranking, sibling, successor, ledgertest.Pod("empty")} {
			if table.Filter(nil, pod, node) == nil {
				admitted = append(admitted, pod.Name)
			}
		}
		Expect(admitted).To(HaveExactElements(want))
	},
	Entry("while its pods end, also pods of a higher priority or without requests", outwaiting(), "source", "du", "outranking", "empty"),
	Entry("while it is cleared, only the waiting pod", movingTo("destination", true), "source", "du"),
	Entry("as a destination, only the replacement", movingTo("destination", false), "destination", "successor"),
	Entry("the same after the plan has ended", ended(movingTo("destination", false)), "destination", "successor"),
	Entry("its own pod's replacement not before that pod has left", movingTo("source", false), "source", "du"),
	Entry("but then", movingTo("source", true), "source", "du", "successor"),
)

var _ = DescribeTable("The plugin's arguments",
	func(spec v1.MakeRoom, want OmegaMatcher) {
		_, err := settingsOf(&spec)
		Expect(err).To(want)
	},
	Entry("need only a mode", v1.MakeRoom{Mode: v1.MakeRoomMove}, Succeed()),
	Entry("name a wrong one", v1.MakeRoom{Mode: "move"}, MatchError(ContainSubstring("use Hold, Suggest, Move"))),
	Entry("need a deadline above 0", v1.MakeRoom{Mode: v1.MakeRoomHold, Deadline: &metav1.Duration{}}, MatchError(ContainSubstring("deadline"))),
	Entry("take no negative wait", v1.MakeRoom{Mode: v1.MakeRoomHold, After: &metav1.Duration{Duration: -time.Second}}, HaveOccurred()),
	Entry("bound a plan", v1.MakeRoom{Mode: v1.MakeRoomMove, MaxMovesPerPlan: 7}, MatchError(ContainSubstring("use 1 to 6"))),
)
