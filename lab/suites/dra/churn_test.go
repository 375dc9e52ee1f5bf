package dra_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/cpuset"

	"github.com/nearside-operator/nearside/internal/module/tokens"
	"github.com/nearside-operator/nearside/internal/numa"
	. "github.com/nearside-operator/nearside/internal/testcluster/helpers"
	"github.com/nearside-operator/nearside/lab/internal/cluster"
	"github.com/nearside-operator/nearside/lab/internal/node"
)

// podsPerRound keeps the nodes nearly full, as about half of the running pods leave in each round.
const podsPerRound = 12

// churn sends random pods to the three nodes with that label.
type churn struct {
	random *rand.Rand
	shapes map[types.UID]shape
	// judged has the pods with pinned CPUs and devices that have been seen to run.
	judged sets.Set[types.UID]
	// misses describes those that were misaligned, and needless those of them for which an aligned place existed.
	misses, needless []string
}

func newChurn() *churn {
	return &churn{random: rand.New(rand.NewPCG(*seed, 0)), shapes: map[types.UID]shape{}, judged: sets.New[types.UID]()}
}

// send creates a burst. Some of its pods take devices and pin no CPUs, so that they get no tokens, and some take only CPUs.
func (c *churn) send(ctx context.Context, random *rand.Rand, adjust func(*corev1.Pod, shape)) {
	GinkgoHelper()
	for range podsPerRound {
		s := shape{cpus: 1 + random.IntN(5), gpus: 1 + random.IntN(4)/3, nics: random.IntN(3) / 2}
		switch random.IntN(8) {
		case 0:
			s.cpus = 0
		case 1:
			s = shape{cpus: 4 + random.IntN(4)}
		}
		pod := newPod(s)
		adjust(pod, s)
		c.shapes[create(ctx, pod).UID] = s
	}
}

// judge compares the zones of each pod that has begun to run.
func (c *churn) judge(ctx context.Context, pods []corev1.Pod) {
	GinkgoHelper()
	for i := range pods {
		pod, s := &pods[i], c.shapes[pods[i].UID]
		if pod.Status.Phase != corev1.PodRunning || pod.DeletionTimestamp != nil || s.cpus == 0 || s.gpus == 0 || c.judged.Has(pod.UID) {
			continue
		}
		c.judged.Insert(pod.UID)
		zones := Must(lab.ZonesOf(ctx, pod))
		if zones.Aligned() {
			continue
		}
		miss := fmt.Sprintf("%s on %s, with tokens %v: CPUs in %s, devices in %s", pod.Name, pod.Spec.NodeName, tokens.Carried(pod), zones.CPUs, zones.Devices)
		c.misses = append(c.misses, miss)
		if place := roomFor(ctx, pod, s, true); place != "" {
			c.needless = append(c.needless, miss+"; "+place+" had room")
		}
	}
}

// roomFor names a zone that has the pod's CPUs free, and its devices too, either there or anywhere on that node.
// What the pod holds counts as free.
func roomFor(ctx context.Context, pod *corev1.Pod, s shape, aligned bool) string {
	GinkgoHelper()
	claims := Must(listClaims(ctx))
	for _, n := range lab.Workers() {
		if n.Name == large {
			continue
		}
		taken := cpuset.New(0) // the kubelet's own
		for _, other := range n.Kubelet.Pods() {
			if other.UID != pod.UID {
				taken = taken.Union(cluster.PinnedCPUs(n, other))
			}
		}
		for _, zone := range n.Machine.Zones {
			within := ^numa.Mask(0)
			if aligned {
				within = numa.MaskOf(zone.ID)
			}
			free := freeDevices(n, within, claims, pod)
			if cpuset.New(zone.CPUs()...).Difference(taken).Size() >= s.cpus && free[gpuClass] >= s.gpus && free[nicClass] >= s.nics {
				return fmt.Sprintf("zone %d of %s", zone.ID, n.Name)
			}
		}
	}
	return ""
}

func freeDevices(n *node.Node, within numa.Mask, claims []resourcev1.ResourceClaim, pod *corev1.Pod) map[string]int {
	taken := sets.New[string]()
	for _, claim := range claims {
		if claim.Status.Allocation == nil || metav1.IsControlledBy(&claim, pod) {
			continue
		}
		for _, result := range claim.Status.Allocation.Devices.Results {
			taken.Insert(result.Pool + "/" + result.Device)
		}
	}
	free := map[string]int{}
	for _, pool := range n.DRADevices() {
		for device, zone := range pool.Zones {
			if within.Has(zone) && !taken.Has(n.Name+"/"+device) {
				free[pool.Driver]++
			}
		}
	}
	return free
}

// settle returns the pods once each runs, has failed, or waits for a reason that excuses it. A waiting pod must then hold no devices.
func settle(ctx context.Context, excused func(*corev1.Pod) bool) (pods []corev1.Pod) {
	GinkgoHelper()
	Eventually(ctx, func(g Gomega) {
		pods = listPods(ctx, namespace)
		claims := Must(listClaims(ctx))
		for i := range pods {
			pod := &pods[i]
			g.Expect(pod.DeletionTimestamp).To(BeNil())
			if pod.Status.Phase != corev1.PodPending {
				continue
			}
			g.Expect(waits(pod) && excused(pod)).To(BeTrue(), "%s should run", pod.Name)
			g.Expect(claims).NotTo(ContainElement(Satisfy(func(claim resourcev1.ResourceClaim) bool {
				return metav1.IsControlledBy(&claim, pod) && claim.Status.Allocation != nil
			})), "%s waits, and should hold no devices", pod.Name)
		}
	}).Should(Succeed())
	return pods
}

// thin deletes every pod that does not run and half of those that do, and waits until all that they held is free.
func (c *churn) thin(ctx context.Context, pods []corev1.Pod) {
	GinkgoHelper()
	// The waiting pods go first, or they would take the room.
	slices.SortStableFunc(pods, func(a, b corev1.Pod) int { return len(a.Spec.NodeName) - len(b.Spec.NodeName) })
	gone := sets.New[types.UID]()
	for i := range pods {
		if pods[i].Status.Phase != corev1.PodRunning || c.random.IntN(2) == 0 {
			remove(ctx, &pods[i])
			gone.Insert(pods[i].UID)
		}
	}
	Eventually(ctx, func(g Gomega) {
		g.Expect(listPods(ctx, namespace)).To(HaveLen(len(pods) - gone.Len()))
		for _, claim := range Must(listClaims(ctx)) {
			g.Expect(claim.Status.Allocation != nil && gone.Has(claim.OwnerReferences[0].UID)).To(BeFalse())
		}
	}).Should(Succeed())
}

// inRounds lets no pod leave while others are placed. So a place that is free after a round was free during all of it.
// Every call sends the same pods.
func inRounds(ctx context.Context, scheduler string) *churn {
	GinkgoHelper()
	c, workload := newChurn(), rand.New(rand.NewPCG(*seed, 1))
	stock := scheduler == corev1.DefaultSchedulerName
	for range *rounds {
		c.send(ctx, workload, func(pod *corev1.Pod, _ shape) { pod.Spec.SchedulerName = scheduler })
		pods := settle(ctx, func(pod *corev1.Pod) bool { return stock || roomFor(ctx, pod, c.shapes[pod.UID], false) == "" })
		if !stock {
			Expect(pods).NotTo(ContainElement(HaveField("Status.Phase", corev1.PodFailed)))
		}
		c.judge(ctx, pods)
		c.thin(ctx, pods)
	}
	report("%s: of %d pods, %d were misaligned, and %d of those although an aligned place existed", scheduler, c.judged.Len(), len(c.misses), len(c.needless))
	Expect(c.judged.Len()).To(BeNumerically(">", 3**rounds))
	return c
}

var _ = Describe("in random churn", func() {
	It("the stock scheduler misaligns pods for which an aligned place exists", func(ctx SpecContext) {
		Expect(inRounds(ctx, corev1.DefaultSchedulerName).needless).NotTo(BeEmpty())
	})

	It("steering misaligns no pod for which an aligned place exists, and keeps none waiting that has room", func(ctx SpecContext) {
		Expect(inRounds(ctx, cluster.SchedulerName).needless).To(BeEmpty())
	})

	It("no pod that requires alignment is misaligned, with tokens or without, while others come and go", func(ctx SpecContext) {
		c, waited := newChurn(), sets.New[types.UID]()
		look := func() []corev1.Pod {
			pods := listPods(ctx, namespace)
			Expect(pods).NotTo(ContainElement(HaveField("Status.Phase", corev1.PodFailed)))
			c.judge(ctx, pods)
			return pods
		}
		for range *rounds {
			c.send(ctx, c.random, c.requireAlignment)
			// Pods leave at once, while those of this burst and the ones that waited are being placed.
			for _, pod := range look() {
				if pod.Status.Phase == corev1.PodRunning && pod.DeletionTimestamp == nil && c.random.IntN(2) > 0 {
					remove(ctx, &pod)
				}
			}
			for _, pod := range settle(ctx, func(pod *corev1.Pod) bool { return c.mayWait(ctx, pod) }) {
				if waits(&pod) {
					waited.Insert(pod.UID)
				}
			}
		}
		look()
		report("required: of %d pods, %d were misaligned; %d waited, and held no devices", c.judged.Len(), len(c.misses), waited.Len())
		Expect(c.misses).To(BeEmpty())
		Expect(c.judged.Len()).To(BeNumerically(">", 3**rounds))
	})
})

func (c *churn) requireAlignment(pod *corev1.Pod, s shape) {
	// A pod that is gone before the scheduler has seen its deletion can open a lower zone unforeseen, which no scheduler could prevent.
	metav1.SetMetaDataAnnotation(&pod.ObjectMeta, node.StopIn, fmt.Sprintf("%dms", 1000+c.random.IntN(500)))
	if s.cpus > 0 {
		requiring(pod)
	}
	if c.random.IntN(3) == 0 {
		optedOut(pod)
	}
}

// mayWait excuses a pod with tokens only while no aligned place exists. One without them cannot choose its zone.
func (c *churn) mayWait(ctx context.Context, pod *corev1.Pod) bool {
	return tokens.Carried(pod) == nil || roomFor(ctx, pod, c.shapes[pod.UID], true) == ""
}
