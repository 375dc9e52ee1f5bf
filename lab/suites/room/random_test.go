package room_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nearside-operator/nearside/internal/podinfo"
	. "github.com/nearside-operator/nearside/internal/testcluster/helpers"
)

var fleets = flag.Int("fleets", 2, "the number of random fleets on which pods are moved")

// killEvery is how many fleets there are for each on which the leader is killed.
const killEvery = 8

// service is a ReplicaSet with a disruption budget. Without replicas it stands for pods that have no controller.
type service struct {
	name                     string
	cpus, replicas, mayBeOut int
}

type zone struct {
	free int
	pods []*service
}

// layout is a random fleet, and what comes to it: one pod, or a gang of two.
type layout struct {
	zones    [][2]zone
	services []*service
	// bindings has each node's pods in the order in which they are bound.
	bindings   [][]*service
	cpus, size int
}

func drawLayout(random *rand.Rand, size int) *layout {
	l := &layout{zones: make([][2]zone, len(nodes)), bindings: make([][]*service, len(nodes)), cpus: 6 + random.IntN(3), size: size}
	for n := range nodes {
		l.zones[n] = [2]zone{{free: zoneCPUs}, {free: zoneCPUs}}
		for range 2 + random.IntN(4) {
			cpus := 1 + random.IntN(6)
			if z := slices.IndexFunc(l.zones[n][:], func(z zone) bool { return z.free >= cpus }); z >= 0 {
				s := l.serviceFor(random, cpus)
				l.zones[n][z] = zone{l.zones[n][z].free - cpus, append(l.zones[n][z].pods, s)}
				l.bindings[n] = append(l.bindings[n], s)
			}
		}
	}
	return l
}

func (l *layout) serviceFor(random *rand.Rand, cpus int) *service {
	if random.IntN(6) == 0 {
		return &service{name: "fill", cpus: cpus}
	}
	i := slices.IndexFunc(l.services, func(s *service) bool { return s.cpus == cpus && s.replicas == 1 })
	if i < 0 {
		i = len(l.services)
		l.services = append(l.services, &service{name: fmt.Sprint("app", i), cpus: cpus, mayBeOut: min(random.IntN(6), 1)})
	}
	l.services[i].replicas++
	return l.services[i]
}

// toClear returns the sizes of the pods to move from a zone, largest first, or nothing if that would not make the room.
func (l *layout) toClear(z zone) (sizes []int) {
	for _, s := range slices.SortedFunc(slices.Values(z.pods), func(a, b *service) int { return b.cpus - a.cpus }) {
		if s.mayBeOut > 0 && z.free < l.cpus {
			z.free, sizes = z.free+s.cpus, append(sizes, s.cpus)
		}
	}
	if z.free < l.cpus {
		return nil
	}
	return sizes
}

// fewestMoves is 0 unless no zone has room, and arithmetic alone shows a plan: it clears a zone of one
// node for each pod, and the other nodes have a zone for each moved pod that would take the largest.
func (l *layout) fewestMoves() (fewest int) {
	zones := 2 * len(nodes)
	for a := range zones {
		if l.zones[a/2][a%2].free >= l.cpus {
			return 0
		}
		for b := range zones {
			if l.size == 1 && a != b || l.size == 2 && a/2 == b/2 {
				continue
			}
			first, second := l.toClear(l.zones[a/2][a%2]), l.toClear(l.zones[b/2][b%2])
			moved := slices.Concat([][]int{first, second}[:l.size]...)
			if first != nil && second != nil && len(moved) <= min(movesPerHour, l.places(slices.Max(moved), a/2, b/2)) && (fewest == 0 || len(moved) < fewest) {
				fewest = len(moved)
			}
		}
	}
	return fewest
}

func (l *layout) places(cpus int, closed ...int) (count int) {
	for n, zones := range l.zones {
		for _, z := range zones {
			if z.free >= cpus && !slices.Contains(closed, n) {
				count++
			}
		}
	}
	return count
}

func (l *layout) setUp() {
	GinkgoHelper()
	for n, services := range l.bindings {
		for _, s := range services {
			pinned(s.name, s.cpus).bind(nodes[n])
		}
	}
	for _, s := range l.services {
		pinned(s.name, s.cpus).adopt().budget(s.mayBeOut)
	}
}

// watchOutages returns a function that ends the watch. It gives each moment at which a service lacked more pods than its budget allows, or two pods were out.
func (l *layout) watchOutages() (stop func() []string) {
	var list corev1.PodList
	Expect(lab.Client.List(ctx, &list, client.InNamespace(namespace))).To(Succeed())
	changes := Must(lab.Clientset.CoreV1().Pods(namespace).Watch(ctx, metav1.ListOptions{ResourceVersion: list.ResourceVersion}))
	serving := map[types.UID]string{}
	note := func(pod *corev1.Pod, exists bool) {
		delete(serving, pod.UID)
		if exists && podinfo.IsReady(pod) && pod.DeletionTimestamp == nil {
			serving[pod.UID] = pod.Labels["app"]
		}
	}
	for i := range list.Items {
		note(&list.Items[i], true)
	}
	var faults []string
	var watching sync.WaitGroup
	watching.Go(func() {
		for change := range changes.ResultChan() {
			if pod, isPod := change.Object.(*corev1.Pod); isPod {
				note(pod, change.Type != watch.Deleted)
				faults = append(faults, l.outages(serving)...)
			}
		}
	})
	return func() []string {
		changes.Stop()
		watching.Wait()
		return faults
	}
}

func (l *layout) outages(serving map[types.UID]string) (faults []string) {
	up, allOut := map[string]int{}, 0
	for _, name := range serving {
		up[name]++
	}
	for _, s := range l.services {
		out := s.replicas - up[s.name]
		allOut += out
		if out > s.mayBeOut || allOut > 1 {
			faults = append(faults, fmt.Sprintf("%s lacks %d pods, and the services up to it %d", s.name, out, allOut))
		}
	}
	return faults
}

func randomFleets() {
	It("runs the waiting pods and every replacement within the budgets, and then moves no more", func() {
		random, moved := rand.New(rand.NewPCG(uint64(GinkgoRandomSeed()), 0)), 0
		for round := range *fleets {
			// Of three fleets, one needs a move, one is for a gang, and one needs several moves for one pod.
			size, least := 1+round%3%2, min(1+round%3, 2)
			l := drawLayout(random, size)
			for l.fewestMoves() < least {
				l = drawLayout(random, size)
			}
			By(fmt.Sprintf("fleet %d: %d of %d CPUs, within %d moves", round, l.size, l.cpus, l.fewestMoves()))
			moved += l.run(round%killEvery == killEvery-1)
			emptyNodes()
			setHistory(nil, 0)
		}
		AddReportEntry("moves", fmt.Sprintf("%d on %d fleets", moved, *fleets))
	})
}

// run returns the number of moves.
func (l *layout) run(kill bool) int {
	GinkgoHelper()
	l.setUp()
	outages := l.watchOutages()
	if l.size == 1 {
		create(pinned("du", l.cpus).Pod)
	} else {
		pinned("du", l.cpus).gangOf(l.size)
	}
	if kill {
		Eventually(history).WithPolling(5 * time.Millisecond).ShouldNot(BeEmpty())
		resume := killLeader()
		setHistory(nil, 0) // the next leader's plan may need as many moves again
		resume()
		// An eviction that is cut off can have charged a budget, which the disruption controller gives back after two minutes.
		Eventually(fates).WithArguments("du").WithTimeout(4 * time.Minute).Should(HaveEach(HavePrefix("Running")))
	}
	expect("du", slices.Repeat([]OmegaMatcher{HavePrefix("Running")}, l.size)...)
	for _, s := range l.services {
		expect(s.name, slices.Repeat([]OmegaMatcher{HavePrefix("Running")}, s.replicas)...)
	}
	moved := len(history())
	if !kill {
		Expect(moved).To(And(BeNumerically(">", 0), BeNumerically("<=", l.fewestMoves())))
	}
	Consistently(history).Should(HaveLen(moved))
	Expect(outages()).To(BeEmpty())
	return moved
}
