package cloud_test

import (
	"crypto/rand"
	"fmt"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	infrav1 "github.com/nearside-operator/nearside/api/infrastructure/v1alpha1"
	"github.com/nearside-operator/nearside/internal/module/inmemory/cloud"
	"github.com/nearside-operator/nearside/internal/module/inmemory/store"
)

func TestCloud(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "In-memory cloud")
}

func controlPlane(name string) cloud.Machine {
	return cloud.Machine{Name: name, ControlPlane: true, Node: true, Etcd: true, APIServer: true}
}

var _ = Describe("A cluster", func() {
	var (
		manager cloud.Manager
		c       *cloud.Cluster
	)
	key := func(name string) types.NamespacedName { return types.NamespacedName{Namespace: "team", Name: name} }
	run := func(machines ...cloud.Machine) {
		GinkgoHelper()
		for _, m := range machines {
			Expect(manager.RunMachine(c, m)).To(Succeed())
		}
	}
	list := func(kind *store.Kind) []store.Object { return c.Store.List(store.Selection{Kind: kind}) }
	save := func() (saved []byte) {
		GinkgoHelper()
		Expect(c.Save(func(checkpoint []byte) error { saved = checkpoint; return nil })).To(Succeed())
		return saved
	}
	fresh := func() { manager, c = cloud.NewManager(), cloud.NewCluster(key("rehearsal"), "uid") }
	BeforeEach(fresh)

	It("loses all that ran on a machine with it, and keeps what kubeadm made", func() {
		m := controlPlane("a")
		m.Shape = &infrav1.Shape{Zones: 1, CoresPerZone: 2, MemoryPerZone: "1Gi"}
		run(m)
		c.Heartbeat(store.Leases, time.Now())
		counts := func() []int {
			return []int{len(list(store.Nodes)), len(list(store.Pods)), len(list(store.Leases)), len(list(store.Topologies)), len(c.Etcd().Members), len(c.Store.Export())}
		}
		Expect(counts()).To(Equal([]int{1, 4, 1, 1, 1, 6}))
		manager.StopMachine(key("a"))
		Expect(counts()).To(Equal([]int{0, 0, 0, 0, 0, 6}))
		Expect(c.Serving()).To(BeFalse())
	})

	It("does not make a Node again that a client has deleted", func() {
		run(controlPlane("a"))
		Expect(c.Store.Delete(store.Key{Kind: store.Nodes, Name: "a"}, metav1.DeleteOptions{})).Error().To(Succeed())
		run(controlPlane("a"))
		Expect(list(store.Nodes)).To(BeEmpty())
	})

	It("has heartbeats from all but unreachable nodes, which need no saving", func() {
		run(cloud.Machine{Name: "alive", Node: true}, cloud.Machine{Name: "lost", Node: true, Faults: infrav1.Faults{Node: infrav1.NodeUnreachable}})
		save()
		later := time.Now().Add(time.Hour)
		c.Heartbeat(store.Nodes, later)
		c.Heartbeat(store.Leases, time.Now())
		c.Heartbeat(store.Leases, later)
		beat := HaveField("Status.Conditions", HaveEach(HaveField("LastHeartbeatTime.Time", BeTemporally("~", later, time.Second))))
		Expect(list(store.Nodes)).To(HaveExactElements(beat, Not(beat)))
		Expect(list(store.Leases)).To(HaveExactElements(And(HaveField("Name", "alive"), HaveField("Spec.RenewTime.Time", BeTemporally("==", later)))))
		Expect(c.Unsaved()).To(BeFalse())
	})

	It("comes back from a checkpoint with its etcd as it was, and without the Nodes of machines that have gone", func() {
		machines := []cloud.Machine{controlPlane("a"), controlPlane("b"), controlPlane("c")}
		run(append(machines, cloud.Machine{Name: "gone", Node: true})...)
		for _, node := range list(store.Nodes) {
			Expect(c.Store.Update(store.KeyOf(node), store.Durable, func(obj store.Object) (store.Object, error) {
				obj.(*corev1.Node).Spec.Unschedulable = true
				return obj, nil
			})).Error().To(Succeed())
		}
		members := c.Etcd().Members
		Expect(c.MoveLeader("a", members[2].ID)).To(Succeed())
		Expect(c.RemoveMember(members[1].ID)).To(Succeed())
		etcd, checkpoint := c.Etcd(), save()
		Expect(c.Unsaved()).To(BeFalse())

		fresh()
		Expect(c.Load(checkpoint)).To(Succeed())
		run(machines...)
		c.Settle()
		Expect(c.Etcd()).To(Equal(etcd))
		Expect(list(store.Nodes)).To(And(HaveLen(3), HaveEach(HaveField("Spec.Unschedulable", true))))
		for cut := range len(checkpoint) {
			Expect(cloud.NewCluster(c.Key, c.UID).Load(checkpoint[:cut])).NotTo(Succeed(), "cut at %d", cut)
		}
	})

	It("refuses a checkpoint that would not fit in a Secret", func() {
		for i := range 3 {
			noise := make([]byte, cloud.MaxCheckpointBytes/2)
			_, _ = rand.Read(noise)
			secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: fmt.Sprint("noise-", i)}, Data: map[string][]byte{"key": noise}}
			Expect(c.Store.Create(secret, store.Durable)).Error().To(Succeed())
		}
		Expect(c.Save(nil)).To(MatchError(cloud.ErrTooLarge))
	})
})
