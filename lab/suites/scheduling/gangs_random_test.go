package scheduling_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nearside-operator/nearside/internal/machine"
	. "github.com/nearside-operator/nearside/internal/testcluster/helpers"
)

// contestant is a random gang.
type contestant struct {
	members
	nodes []string
	alike bool
}

// randomGang draws 2 to 5 pods that can go to one, two or all of the nodes.
func randomGang(random *rand.Rand, name string, nodes []string) contestant {
	c := contestant{nodes: slices.Clone(nodes), alike: random.IntN(2) == 0}
	random.Shuffle(len(nodes), func(i, j int) { c.nodes[i], c.nodes[j] = c.nodes[j], c.nodes[i] })
	c.nodes = c.nodes[:[]int{1, 2, len(nodes)}[random.IntN(3)]]
	var cpus, gpus, sidecar int
	for i, pod := range gangOf(name, c.nodes, make([]int, 2+random.IntN(4))...) {
		if i == 0 || !c.alike {
			cpus, gpus, sidecar = 1+random.IntN(7), random.IntN(5)/2, random.IntN(4)/3*2
		}
		pod.asking(corev1.ResourceCPU, fmt.Sprint(cpus)).asking(gpu, fmt.Sprint(gpus))
		if sidecar > 0 {
			pod.withSidecar(sidecar)
		}
		c.members = append(c.members, pod)
	}
	return c
}

// admitted counts the pods of a like-shaped gang that copies of the kubelets admit, one after another.
func (c contestant) admitted(ctx context.Context) (count int) {
	for _, name := range c.nodes {
		var object corev1.Node
		Expect(lab.Client.Get(ctx, client.ObjectKey{Name: name}, &object)).To(Succeed())
		kubelet := Must(lab.Node(name).Kubelet.Fork(GinkgoT().TempDir()))
		for count < len(c.members) {
			pod := c.members[count].DeepCopy()
			pod.UID = types.UID(fmt.Sprint("trial-", count))
			if !kubelet.AdmitOn(&object, pod).Admit {
				break
			}
			Expect(kubelet.StartPod(pod.UID)).To(Succeed())
			count++
		}
	}
	return count
}

// settled returns the gangs that run whole. It is an error unless each of the others has no bound pod, and rightly so.
func settled(ctx context.Context, gangs []contestant) (running, waiting []contestant, err error) {
	for _, c := range gangs {
		fates := Must(c.fates(ctx))
		Expect(fates).NotTo(ContainElement(HavePrefix("Failed")), "a kubelet refused a pod of %s", c.members[0].Name)
		switch {
		case !slices.ContainsFunc(fates, func(fate string) bool { return fate != "Running" }):
			running = append(running, c)
		case slices.ContainsFunc(fates, func(fate string) bool { return !strings.Contains(fate, "waits for room") }):
			return nil, nil, fmt.Errorf("the gang of %s is partly bound, or has not been tried: %q", c.members[0].Name, fates)
		case c.alike && c.admitted(ctx) == len(c.members):
			return nil, nil, fmt.Errorf("the kubelets would admit the gang of %s: %s", c.members[0].Name, fates[0])
		default:
			waiting = append(waiting, c)
		}
	}
	return running, waiting, nil
}

var _ = It("runs random competing gangs whole or not at all, under every policy and with a killed leader", func(ctx SpecContext) {
	var nodes []string
	for _, policy := range []string{"single-numa-node", "restricted", "best-effort", "none"} {
		group := twoByEight(policy)
		group.DevicesPerZone = machine.Counts{gpu: machine.Each(3)}
		nodes = append(nodes, "gpus-"+policy)
		join(ctx, "gpus-"+policy, group)
	}
	Expect(lab.AwaitReports(ctx, nodes...)).To(Succeed())
	random := rand.New(rand.NewPCG(uint64(GinkgoRandomSeed()), 0))
	var running, waiting []contestant
	var killed <-chan struct{}
	started, refused := 0, 0
	for round := range 6 {
		var arrivals members
		if round == 3 {
			// The nodes are emptied for this gang, so that the leader is sure to die among its binds.
			for _, c := range slices.Concat(waiting, running) {
				c.remove(ctx)
			}
			killed, running = killLeaderAtBind(ctx, "cut", 2), nil
			waiting = []contestant{{gangOf("cut", nodes, 5, 5, 5, 5, 5).create(ctx), nodes, true}}
			Eventually(killed).Should(BeClosed())
		}
		for i := range 6 {
			c := randomGang(random, fmt.Sprintf("gang-%d-%d", round, i), nodes)
			waiting, arrivals = append(waiting, c), append(arrivals, c.members...)
		}
		random.Shuffle(len(arrivals), func(i, j int) { arrivals[i], arrivals[j] = arrivals[j], arrivals[i] })
		arrivals.create(ctx)
		all := slices.Concat(running, waiting)
		Eventually(func() (err error) {
			running, waiting, err = settled(ctx, all)
			return err
		}).WithTimeout(2*time.Minute).WithPolling(time.Second).Should(Succeed(), "round %d", round)

		// Most of the running gangs end, and the oldest waiting ones give up.
		random.Shuffle(len(running), func(i, j int) { running[i], running[j] = running[j], running[i] })
		ending, quitting := (2*len(running)+2)/3, max(len(waiting)-4, 0)
		for _, c := range slices.Concat(running[:ending], waiting[:quitting]) {
			c.remove(ctx)
		}
		started, refused = started+ending, refused+len(waiting)
		running, waiting = running[ending:], waiting[quitting:]
	}
	AddReportEntry("gangs", fmt.Sprintf("%d ran and ended; a gang was found waiting %d times", started, refused))
	Expect(started).To(BeNumerically(">=", 6))
	Expect(refused).To(BeNumerically(">=", 6))
})
