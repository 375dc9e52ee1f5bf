package plugin_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	nrtv1alpha2 "github.com/k8stopologyawareschedwg/noderesourcetopology-api/pkg/apis/topology/v1alpha2"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/kubelet/config/v1beta1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nearside-operator/nearside/internal/kubectl/answer"
	build "github.com/nearside-operator/nearside/internal/kubectl/snapshot/snapshottest"
	"github.com/nearside-operator/nearside/internal/machine"
	"github.com/nearside-operator/nearside/internal/placement/gang"
	"github.com/nearside-operator/nearside/internal/podinfo"
	"github.com/nearside-operator/nearside/internal/wellknown"
	"github.com/nearside-operator/nearside/lab/internal/fleet"
)

var (
	drains    = flag.Uint64("drains", 3, "how many random drains to compare with drain-check")
	firstSeed = flag.Uint64("seed", 0, "the seed of the first random drain")
)

// trial is one random fleet, its workloads and a drain.
type trial struct {
	*rand.Rand
	seed  uint64
	nodes []string
	// cpus is what the nodes have for pods in all.
	cpus int
}

func pick[T any](t *trial, options ...T) T { return options[t.IntN(len(options))] }

func (t *trial) chance(percent int) bool { return t.IntN(100) < percent }

// perZone gives all zones one of the values, or each zone its own.
func (t *trial) perZone(zones int, options ...int) machine.PerZone[int] {
	if t.chance(60) {
		return machine.Each(pick(t, options...))
	}
	values := make([]int, zones)
	for i := range values {
		values[i] = pick(t, options...)
	}
	return machine.ByZone(values...)
}

// machine has at least 8 CPUs in each zone.
func (t *trial) machine() fleet.Group {
	zones, threads := pick(t, 1, 2, 2, 2, 3, 4), pick(t, 1, 2)
	g := fleet.Group{
		Name: "random", Count: 1, Pool: pick(t, "cnf", "cnf", "gpu"), Zones: zones, ThreadsPerCore: machine.Each(threads),
		CoresPerZone: t.perZone(zones, 8/threads, 12/threads, 16/threads), MemoryPerZone: machine.Each(resource.MustParse(pick(t, "24Gi", "32Gi"))),
		Kubelet: v1beta1.KubeletConfiguration{
			TopologyManagerPolicy: pick(t, "single-numa-node", "single-numa-node", "single-numa-node", "restricted", "restricted", "best-effort", "none"),
			TopologyManagerScope:  pick(t, "container", "pod"), CPUManagerPolicy: "static", KubeReserved: map[string]string{"cpu": fmt.Sprint(threads)},
		},
	}
	if threads == 2 && t.chance(50) {
		g.Kubelet.CPUManagerPolicyOptions = map[string]string{"full-pcpus-only": "true"}
	}
	if t.chance(40) {
		g.Kubelet.MemoryManagerPolicy, g.Kubelet.SystemReserved = "Static", map[string]string{"memory": "924Mi"}
		g.Kubelet.ReservedMemory = []v1beta1.MemoryReservation{{Limits: corev1.ResourceList{corev1.ResourceMemory: resource.MustParse("1Gi")}}}
	}
	if t.chance(60) {
		g.DevicesPerZone = machine.Counts{string(build.GPU): t.perZone(zones, 1, 2, 4)}
	}
	if t.chance(50) {
		g.DRADevices = []machine.DRADevices{{Driver: machine.NVIDIADriver, PerZone: t.perZone(zones, 1, 2)}}
	}
	Expect(fleet.Check(fleet.Fleet{g})).To(Succeed())
	return g
}

// addFleet starts 2 to 5 nodes in two topology zones. Some are alike.
func (t *trial) addFleet() {
	var group fleet.Group
	for i := range 2 + t.IntN(4) {
		if i == 0 || t.chance(60) {
			group = t.machine()
		}
		group.Labels = map[string]string{corev1.LabelTopologyZone: pick(t, "a", "b")}
		name := fmt.Sprintf("seed-%d-%d", t.seed, i)
		Expect(lab.AddNode(ctx, name, group)).Error().NotTo(HaveOccurred())
		t.nodes, t.cpus = append(t.nodes, name), t.cpus+len(fleet.Hardware(&group).CPUs())-group.ThreadsPerCore.In(0)
	}
	Expect(lab.AwaitReports(ctx, t.nodes...)).To(Succeed())
}

func (t *trial) removeFleet() {
	unguard()
	emptyNodes()
	for _, name := range t.nodes {
		Expect(lab.RemoveNode(ctx, name)).To(Succeed())
		// The garbage collector can take half a minute to learn of the reports' kind.
		Expect(client.IgnoreNotFound(lab.Client.Delete(ctx, &nrtv1alpha2.NodeResourceTopology{ObjectMeta: metav1.ObjectMeta{Name: name}}))).To(Succeed())
	}
	t.nodes = nil
}

func (t *trial) pod(name string, cpus, replicas int) build.Pod {
	app := fmt.Sprint("app ", cpus)
	p := pod(name, app)
	switch t.IntN(15) {
	case 0:
		return pod(name, fmt.Sprintf("app %dm", cpus*1000-500))
	case 1:
		return pod(name, app+" memory=14Gi")
	case 2, 3:
		return pod(name, fmt.Sprintf("%s %s=%d", app, build.GPU, pick(t, 1, 2)))
	case 4:
		return pod(name, fmt.Sprint("app ", cpus/2), fmt.Sprint("helper ", cpus-cpus/2))
	case 5:
		return p.Apart(name, corev1.LabelHostname)
	case 6:
		return p.Near(name, pick(t, corev1.LabelHostname, corev1.LabelTopologyZone))
	case 7:
		return p.Spread(corev1.LabelTopologyZone)
	case 8:
		return p.Label(gang.NameLabel, name).Label(gang.MinimumLabel, fmt.Sprint(replicas))
	case 9:
		p.Annotations = map[string]string{wellknown.AlignmentAnnotation: "single-zone"}
	case 10:
		p.Annotations = map[string]string{wellknown.AlignmentAnnotation: "required"}
		return p.Claiming()
	case 11:
		return inPool("cnf", p)
	}
	return p
}

// fill offers workloads for a share of the CPUs, and keeps those of which all pods run. It returns the pods.
func (t *trial) fill(percent int) []corev1.Pod {
	// On the empty nodes, the default scheduler cannot go wrong.
	first := pod("first", fmt.Sprint("app ", pick(t, 2, 4)))
	if t.chance(30) {
		first = first.Scheduler(corev1.DefaultSchedulerName)
	}
	create(replicaSet(first, 1))
	await("first", "Running")
	awaitReports()
	count := 1
	for cpus := t.cpus * percent / 100; cpus > 0; {
		size, replicas := pick(t, 2, 3, 4, 4, 6, 6, 8, 10), pick(t, 1, 2)
		create(replicaSet(t.pod(fmt.Sprint("app", count), size, replicas), replicas))
		cpus, count = cpus-size*replicas, count+replicas
	}
	offered := atRest(count)
	for _, p := range offered {
		app := p.Labels["app"]
		if slices.ContainsFunc(offered, func(other corev1.Pod) bool { return other.Labels["app"] == app && isStuck(other) }) {
			Expect(client.IgnoreNotFound(lab.Client.Delete(ctx, replicaSet(pod(app), 0)))).To(Succeed())
			count--
		}
	}
	running := atRest(count)
	Expect(running).To(HaveEach(Satisfy(isReady)), "seed %d", t.seed)
	awaitReports()
	return running
}

func isReady(pod corev1.Pod) bool { return podinfo.IsReady(&pod) }

// compare asks drain-check, and then drains. The verdict is "safe", or the code of the first problem.
func (t *trial) compare(before []corev1.Pod) (verdict string, worked bool) {
	victim := pick(t, before...)
	nodes, timeout := []string{victim.Spec.NodeName}, 2*time.Minute
	if other := pick(t, t.nodes...); len(t.nodes) > 3 && other != nodes[0] && t.chance(30) {
		nodes = append(nodes, other)
	}
	// kubectl tries a refused eviction again after 5 seconds, and for ever.
	switch t.IntN(12) {
	case 0:
		guard(victim.Labels["app"], 0)
		timeout = time.Second
	case 1, 2, 3:
		guard(victim.Labels["app"], 1)
		timeout = 14 * time.Second
	}
	check := ask[answer.DrainCheck](append([]string{"drain-check"}, nodes...)...)
	if check.Safe {
		timeout = 2 * time.Minute
	}
	evicted, finished := drain(timeout.String(), nodes...)
	Expect(check.Evicted).To(And(HaveLen(len(evicted)), HaveEach(WithTransform(answer.Ref.String, BeElementOf(evicted)))), "seed %d", t.seed)
	if !check.Safe {
		return check.Problems[0].Code, finished && !slices.ContainsFunc(atRest(len(before)), func(pod corev1.Pod) bool { return !isReady(pod) })
	}
	Expect(finished).To(BeTrue(), "seed %d", t.seed)
	Eventually(pods).Should(And(HaveLen(len(before)), HaveEach(Satisfy(isReady))), "seed %d", t.seed)
	return "safe", true
}

var _ = It("drain-check never passes a drain with which the real kubectl drain strands a pod, on random fleets", func() {
	for _, name := range []string{cnf0, cnf1, gpu0} {
		cordon(name, true)
	}
	DeferCleanup(uncordonAll)
	template := &build.WithDRA(build.Of()).ResourceClaimTemplates[0]
	create(template)
	DeferCleanup(func() {
		Expect(lab.Client.Delete(ctx, template)).To(Succeed())
		Expect(client.IgnoreNotFound(lab.Client.Delete(ctx, &resourcev1.DeviceClass{ObjectMeta: metav1.ObjectMeta{Name: machine.NVIDIADriver}}))).To(Succeed())
	})

	// The scheduler breaks ties at random, so a short run goes on until it has put a pass to the test.
	const passed, spare = "safe, worked: true", 10
	outcomes := map[string]int{}
	for i := uint64(0); i < *drains || outcomes[passed] == 0 && i < *drains+spare; i++ {
		t := &trial{seed: *firstSeed + i, Rand: rand.New(rand.NewPCG(*firstSeed+i, 22))}
		DeferCleanup(func() {
			if len(t.nodes) > 0 {
				t.removeFleet()
			}
		})
		t.addFleet()
		before := t.fill([]int{20, 60, 40, 30, 50}[t.seed%5])
		verdict, worked := t.compare(before)
		GinkgoWriter.Printf("seed %d: %d nodes, %d pods: %s, worked: %t\n", t.seed, len(t.nodes), len(before), verdict, worked)
		outcomes[fmt.Sprintf("%s, worked: %t", verdict, worked)]++
		t.removeFleet()
	}
	AddReportEntry("verdicts and outcomes", outcomes)
	Expect(outcomes).To(HaveKey(passed))
})
