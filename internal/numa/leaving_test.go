package numa_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/types"

	"github.com/nearside-operator/nearside/internal/numa"
)

var crowds = flag.Int("crowds", 150, "how many random nodes each property of leaving pods is tried on")

var everyPolicy = []numa.Policy{numa.PolicyNone, numa.PolicyBestEffort, numa.PolicyRestricted, numa.PolicySingleNUMANode}

// crowd is a node in one state, some of whose pods are leaving.
type crowd struct {
	*rand.Rand
	config  numa.Config
	held    *numa.Node
	leaving []types.UID
	serial  int
}

func oneOf[T any](r *rand.Rand, options ...T) T { return options[r.IntN(len(options))] }

func newCrowd(seed int) *crowd {
	r := rand.New(rand.NewPCG(uint64(seed), 0))
	h := zones(oneOf(r, 2, 2, 3, 4)).policy(everyPolicy[seed%len(everyPolicy)]).version(oneOf(r, "v1.31.0", "v1.37.0", "v1.37.0", "v1.38.0"))
	var groups []numa.DeviceGroup
	for zone := range h.Zones {
		if n := oneOf(r, 0, 2, 4, 4); n > 0 || zone == 1 {
			groups = append(groups, in(zone, max(n, 1)))
		}
	}
	h.gpus(groups...)
	if r.IntN(5) > 0 {
		h.pinMemory()
	}
	if r.IntN(2) == 0 {
		h.podScope()
	}
	if option := oneOf(r, "", "", numa.OptionFullCores, "distribute-cpus-across-numa"); option != "" {
		h.option(option)
	}
	if h.Config.Version == "v1.38.0" {
		h.Config.TopologyOptions = map[string]string{"numa-allocation-strategy": oneOf(r, "none", "most-allocated", "least-allocated")}
	}
	return &crowd{Rand: r, config: h.Config, held: h.node()}
}

func (c *crowd) container(name string) string {
	text := fmt.Sprintf("%s %s memory=%s", name,
		oneOf(c.Rand, "100m", "100m", "1", "2", "2", "3", "4", "4", "6", "8", "18"), oneOf(c.Rand, "256Mi", "1Gi", "1Gi", "3Gi", "8Gi", "14Gi", "40Gi"))
	if c.IntN(4) == 0 {
		text += fmt.Sprint(" example.com/gpu=", oneOf(c.Rand, 1, 1, 2, 5))
	}
	return text
}

func (c *crowd) oneContainer() []string { return []string{c.container("app")} }

func (c *crowd) severalContainers() (containers []string) {
	for _, name := range oneOf(c.Rand, []string{"init", "app"}, []string{"sidecar", "app"}, []string{"app", "proxy"},
		[]string{"init", "sidecar", "app"}, []string{"init", "init2", "app", "proxy"}) {
		containers = append(containers, c.container(name))
	}
	return containers
}

func (c *crowd) anyPod() []string { return oneOf(c.Rand, c.oneContainer, c.severalContainers)() }

// smallPod is such that 100 of them usually leave some room.
func (c *crowd) smallPod() []string {
	cpus := "100m"
	switch n := c.IntN(400 / c.held.Zones().Width()); {
	case n < 2:
		return c.oneContainer()
	case n < 16:
		cpus = oneOf(c.Rand, "1", "1", "2", "2", "4")
	}
	return []string{fmt.Sprintf("app %s memory=%dMi", cpus, 64+c.IntN(384))}
}

func (c *crowd) newUID() types.UID {
	c.serial++
	return types.UID(fmt.Sprint("pod-", c.serial))
}

func (c *crowd) someOutcome(n *numa.Node) *numa.Node {
	return oneOf(c.Rand, slices.Collect(n.Outcomes())...)
}

// fill admits pods until that many are leaving, or nothing seems to fit.
func (c *crowd) fill(leaving int, draw func() []string) *crowd {
	for try := 0; len(c.leaving) < leaving && try < 10*leaving; try++ {
		uid, p := c.newUID(), pod(draw()...)
		if !c.held.Holds(p) || c.held.Check(p).Cause != numa.Fits {
			continue
		}
		if c.held = c.someOutcome(c.held.Admit(uid, p).Started()); c.IntN(5) > 0 {
			c.leaving = append(c.leaving, uid)
		}
	}
	return c
}

// everyState lists the states for each subset of the leaving pods.
func (c *crowd) everyState() []*numa.Node {
	states := []*numa.Node{c.held}
	for _, uid := range c.leaving {
		for _, state := range states {
			states = append(states, state.Release(uid))
		}
	}
	return states
}

func fitsAll(states []*numa.Node, p *numa.Pod) bool {
	return !slices.ContainsFunc(states, func(n *numa.Node) bool { return n.Check(p).Cause != numa.Fits })
}

// tinyPods fills zones in turn with leaving pods of one shape.
func tinyPods(n *numa.Node, count int, container string) (*numa.Node, []types.UID) {
	var uids []types.UID
	for i := range count {
		uids = append(uids, types.UID(fmt.Sprintf("old-%02d", i)))
		n = n.Admit(uids[i], pod(container))
	}
	return n.Leaving(uids...), uids
}

var _ = Describe("a node with leaving pods", func() {
	DescribeTable("gives the verdict of trying every subset of them",
		func(draw func(*crowd) []string) {
			fitting, steered := 0, 0
			for seed := range *crowds {
				c := newCrowd(seed)
				c.fill(1+c.IntN(7), c.anyPod)
				states, node := c.everyState(), c.held.Leaving(c.leaving...)
				for range 8 {
					containers := draw(c)
					p := pod(containers...)
					verdict, fits := node.Judge(p), fitsAll(states, p)
					accepted := verdict.Cause == numa.Fits
					Expect(accepted).To(Equal(fits), "seed %d, %+v, %v: %s", seed, c.config, containers, verdict)
					Expect(node.Check(p)).To(Equal(verdict.Fit))
					if verdict.Doubt.Kind == numa.DoubtReleased {
						steered++
						Expect(c.held.Release(verdict.Doubt.Pods...).Check(p).Cause).To(Equal(verdict.Cause), "seed %d", seed)
					} else if fits {
						fitting++
					}
				}
			}
			GinkgoWriter.Println(fitting, "pods fit, and", steered, "only while some pod stays")
			Expect(fitting).To(BeNumerically(">", *crowds))
		},
		Entry("for pods of one container", (*crowd).oneContainer),
		Entry("for pods with init containers and sidecars", (*crowd).severalContainers),
	)

	DescribeTable("stays within its budget beside 100 of mixed shapes",
		func(draw func(*crowd) []string, tolerated float64) {
			judged, undecided := 0, 0
			for seed := range *crowds / 3 {
				c := newCrowd(seed)
				c.fill(100, c.smallPod)
				node := c.held.Leaving(c.leaving...)
				for range 20 {
					containers := draw(c)
					if p := pod(containers...); c.held.Check(p).Cause == numa.Fits {
						if judged++; node.Check(p).Cause == numa.CauseUncertain {
							undecided++
							GinkgoWriter.Printf("seed %d, %+v, %q\n", seed, c.config, containers)
						}
					}
				}
			}
			GinkgoWriter.Println(undecided, "of", judged, "pods were undecided")
			Expect(judged).To(BeNumerically(">", *crowds/3))
			Expect(undecided).To(BeNumerically("<=", tolerated*float64(judged)))
		},
		Entry("for pods of one container", (*crowd).oneContainer, 0.0),
		Entry("for pods with init containers and sidecars", (*crowd).severalContainers, 0.01),
	)

	It("promises nothing that some order of releases breaks, when pods are admitted among them", func() {
		promises := 0
		for seed := range *crowds {
			c := newCrowd(seed)
			c.fill(5+c.IntN(5), c.anyPod)
			node, worlds := c.held.Leaving(c.leaving...), slices.Repeat([]*numa.Node{c.held}, 16)
			for range 10 {
				for i := range worlds {
					gone := slices.DeleteFunc(slices.Clone(c.leaving), func(types.UID) bool { return c.IntN(32) >= i })
					worlds[i] = c.someOutcome(oneOf(c.Rand, worlds[i], worlds[i].Started()).Release(gone...))
				}
				uid, containers := c.newUID(), c.anyPod()
				p := pod(containers...)
				if node.Check(p).Cause == numa.Fits {
					if node.Estimated() {
						promises++
					}
					Expect(fitsAll(worlds, p)).To(BeTrue(), "seed %d, %+v, %v", seed, c.config, containers)
				} else if c.IntN(6) > 0 {
					continue
				}
				node = c.replay(node, worlds, uid, p)
			}
		}
		GinkgoWriter.Println(promises, "pods were let in on top of an estimate")
		Expect(promises).To(BeNumerically(">", *crowds/2))
	})

	DescribeTable("takes a burst until the room that is free now is used up",
		func(policy numa.Policy, containers ...string) {
			node, _ := tinyPods(zones(4).policy(policy).pinMemory().node(), 14, "app 1")
			p, admitted := pod(containers...), 0
			for ; node.Check(p).Cause == numa.Fits; admitted++ {
				node = node.Admit(types.UID(fmt.Sprint("new-", admitted)), p)
			}
			Expect(admitted).To(Equal(21))
		},
		Entry("under single-numa-node", numa.PolicySingleNUMANode, "app 2"),
		Entry("under restricted, with an init container", numa.PolicyRestricted, "init 2", "app 2"),
		Entry("under best-effort, with a sidecar", numa.PolicyBestEffort, "sidecar 100m", "app 2"),
		Entry("under none", numa.PolicyNone, "app 2"),
	)

	It("sees that pods of four CPUs cannot leave just enough for an init container", func() {
		node, _ := tinyPods(zones(4).free(12, 12, 12).node(), 9, "app 4")
		Expect(node.Check(pod("init 2", "app 4")).Cause).To(Equal(numa.Fits))
	})

	It("names the pods whose going would get a pod refused", func() {
		node, uids := tinyPods(zones(2).node(), 14, "app 1")
		verdict := node.Judge(pod("init 2", "app 8"))
		Expect(verdict.String()).To(Equal("app needs 8 CPUs in one zone, and must stay where its init container ran; free: 2, 14; " +
			"the kubelet finds this if it first releases terminating pods old-00, old-01; it fits once the node's terminating pods have stopped"))
		Expect(node.Release(uids...).Check(pod("init 2", "app 8")).Cause).To(Equal(numa.Fits))
	})

	It("names the pods that hold what a pod lacks", func() {
		node, _ := tinyPods(zones(2).pinMemory().node(), 20, "app 1")
		node = node.Admit("shared", pod("app 100m")).Leaving("shared")
		Expect(node.Judge(pod("app 10")).String()).To(HaveSuffix("free: 0, 8; it waits for terminating pods old-00, old-01, old-02 and 17 more to stop"))
		Expect(node.Judge(pod("app 15")).Doubt).To(BeZero())
	})

	It("names the admitted pods whose zones it would have to know", func() {
		node, _ := tinyPods(zones(2).gpus(in(0, 1)).free(12).node(), 8, "app 1")
		node = node.Admit("new", pod("app 6"))
		Expect(node.Judge(pod("app 4 example.com/gpu=1")).String()).To(HaveSuffix("it depends on the zones of pod new, which the node's next report gives"))
	})

	DescribeTable("accepts a pod of one container without allocating",
		func(policy numa.Policy, container string) {
			node, _ := tinyPods(zones(4).policy(policy).pinMemory().gpus(in(0, 2), in(3, 2)).node(), 20, "app 1")
			p := pod(container)
			Expect(node.Check(p).Cause).To(Equal(numa.Fits))
			Expect(testing.AllocsPerRun(100, func() { node.Check(p) })).To(BeZero())
		},
		Entry("in one zone", numa.PolicySingleNUMANode, "app 4 example.com/gpu=1"),
		Entry("in two", numa.PolicyRestricted, "app 20 memory=40Gi"),
		Entry("poorly aligned", numa.PolicyBestEffort, "app 20"),
		Entry("not aligned", numa.PolicyNone, "app 20 memory=40Gi"),
	)
})

// replay admits the pod in the node and in each world. Now and then the pod may be absent or begins to leave, or another's end is seen.
func (c *crowd) replay(node *numa.Node, worlds []*numa.Node, uid types.UID, p *numa.Pod) *numa.Node {
	after, optional := node.Admit(uid, p), c.IntN(8) == 0
	if optional {
		after = after.Union(node)
	}
	var ended []types.UID
	switch c.IntN(4) {
	case 0:
		after, c.leaving = after.Leaving(uid), append(c.leaving, uid)
	case 1:
		ended = []types.UID{types.UID(fmt.Sprint("pod-", 1+c.IntN(c.serial)))}
	}
	for i := range worlds {
		if !optional || i%2 == 0 {
			worlds[i] = c.someOutcome(worlds[i].Admit(uid, p))
		}
		worlds[i] = c.someOutcome(worlds[i].Release(ended...))
	}
	return after.Release(ended...)
}

func BenchmarkCheckBesideLeavingPods(b *testing.B) {
	node, uids := tinyPods(zones(4).pinMemory().gpus(in(0, 2), in(3, 2)).free(12, 12, 12).node(), 9, "app 4")
	for i := range 91 {
		uids = append(uids, types.UID(fmt.Sprint("small-", i)))
		node = node.Example().Admit(uids[len(uids)-1], pod("app 100m memory=256Mi"))
	}
	node = node.Leaving(uids...)
	for name, p := range map[string]*numa.Pod{"one container": pod("app 4 example.com/gpu=1"), "init container": pod("init 2", "app 4")} {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				if cause := node.Check(p).Cause; cause != numa.Fits {
					b.Fatal(cause)
				}
			}
		})
	}
}
