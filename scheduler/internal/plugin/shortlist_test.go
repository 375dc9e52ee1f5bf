package plugin

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/kubernetes/fake"
	"k8s.io/client-go/tools/events"
	"k8s.io/klog/v2"
	configv1 "k8s.io/kube-scheduler/config/v1"
	"k8s.io/kubernetes/pkg/scheduler"
	"k8s.io/kubernetes/pkg/scheduler/apis/config"
	"k8s.io/kubernetes/pkg/scheduler/apis/config/scheme"
	stockcache "k8s.io/kubernetes/pkg/scheduler/backend/cache"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	frameworkruntime "k8s.io/kubernetes/pkg/scheduler/framework/runtime"

	"github.com/nearside-operator/nearside/internal/ledger"
	"github.com/nearside-operator/nearside/internal/ledger/ledgertest"
	"github.com/nearside-operator/nearside/internal/numa"
	. "github.com/nearside-operator/nearside/internal/testcluster/helpers"
	"github.com/nearside-operator/nearside/scheduler/internal/cache"
)

// fleetSize takes two pods to rate, and stockSample is how many of those nodes kube-scheduler scores.
const fleetSize, stockSample = 1000, 420

// largeFleet is kube-scheduler's own algorithm, with its default plugins and ours, over nodes of two zones of 8 CPUs.
type largeFleet struct {
	ctx      context.Context
	sched    *scheduler.Scheduler
	snapshot *stockcache.Snapshot
	reports  *cache.Cache
	placed   int
}

func nodeName(i int) string { return fmt.Sprint("n-", i) }

// newLargeFleet has a pod hold used(i) CPUs in each zone of node i. Only the report shows those, so the stock scores tie.
func newLargeFleet(strategy string, used func(i int) int, edit func(i int, node *corev1.Node)) *largeFleet {
	ctx, cancel := context.WithCancel(context.Background())
	DeferCleanup(cancel)
	client := fake.NewClientset()
	f := &largeFleet{ctx: ctx, snapshot: stockcache.NewEmptySnapshot(), reports: cache.New("nearside", client, func(map[string]*corev1.Pod) {})}
	replica := &Replica{Namespace: "nearside", cache: f.reports, plugins: map[string]*Plugin{}}
	registry := frameworkruntime.Registry{}
	Expect(replica.Register(registry)).To(Succeed())
	f.sched = Must(scheduler.New(ctx, client, scheduler.NewInformerFactory(client, 0, nil), nil,
		func(string) events.EventRecorderLogger { return &events.FakeRecorder{} },
		scheduler.WithProfiles(profileWith(strategy)), scheduler.WithFrameworkOutOfTreeRegistry(registry), scheduler.WithNodeInfoSnapshot(f.snapshot)))
	replica.UseShortlists(f.sched)
	for i := range fleetSize {
		node := nodeOf(f.report(i, used(i)))
		node.Labels = map[string]string{corev1.LabelHostname: node.Name}
		if edit != nil {
			edit(i, node)
		}
		f.sched.Cache.AddNode(klog.Background(), node)
	}
	return f
}

func profileWith(strategy string) config.KubeSchedulerProfile {
	profile := configv1.KubeSchedulerProfile{
		Plugins:      &configv1.Plugins{MultiPoint: configv1.PluginSet{Enabled: []configv1.Plugin{{Name: Name}}}},
		PluginConfig: []configv1.PluginConfig{{Name: Name}},
	}
	profile.PluginConfig[0].Args.Raw = fmt.Appendf(nil, `{"scoringStrategy": {"type": %q}}`, strategy)
	CompleteProfile(&profile)
	versioned, internal := &configv1.KubeSchedulerConfiguration{Profiles: []configv1.KubeSchedulerProfile{profile}}, &config.KubeSchedulerConfiguration{}
	scheme.Scheme.Default(versioned)
	Expect(scheme.Scheme.Convert(versioned, internal, nil)).To(Succeed())
	return internal.Profiles[0]
}

func (f *largeFleet) profile() framework.Framework {
	return f.sched.Profiles[corev1.DefaultSchedulerName]
}

func (f *largeFleet) report(i, used int) *numa.Report {
	report := ledgertest.Machine(nodeName(i), zone{CPUs: 8}, zone{CPUs: 8})
	for in := 0; in < 2 && used > 0; in++ {
		ledgertest.Hold(report, types.UID(fmt.Sprint("resident-", in)), in, zone{CPUs: used})
	}
	compiled := ledger.NewReport(report)
	compiled.Pods = nil // the ledger would doubt pods that it has not seen
	f.reports.SetReport(report.Node, compiled)
	return report
}

func (f *largeFleet) try(pod *corev1.Pod) (scheduler.ScheduleResult, error) {
	Expect(f.sched.Cache.UpdateSnapshot(klog.Background(), f.snapshot)).To(Succeed())
	queued := &framework.QueuedPodInfo{PodInfo: Must(framework.NewPodInfo(pod))}
	return f.sched.SchedulePod(f.ctx, f.profile(), framework.NewCycleState(), queued)
}

// afterLikePods tries the pod until every node has been rated for it, and returns the next result.
func (f *largeFleet) afterLikePods(pod *corev1.Pod) (scheduler.ScheduleResult, error) {
	for range fleetSize / ratedPerPod {
		_, _ = f.try(pod)
	}
	return f.try(pod)
}

// place puts a copy of the pod on the chosen node, and returns that.
func (f *largeFleet) place(like *corev1.Pod) string {
	f.placed++
	pod := like.DeepCopy()
	pod.UID, pod.Spec.NodeName = types.UID(fmt.Sprint("placed-", f.placed)), Must(f.try(like)).SuggestedHost
	Expect(f.sched.Cache.AddPod(klog.Background(), pod)).To(Succeed())
	f.reports.Reserve(pod.Spec.NodeName, ledger.Pod{UID: pod.UID, Shape: numa.NewPod(pod)})
	return pod.Spec.NodeName
}

func twoCPUs() *corev1.Pod { return ledgertest.Pod("p", zone{CPUs: 2}) }

func allUsing(cpus int) func(int) int { return func(int) int { return cpus } }

func allBut(cpus int, others map[int]int) func(int) int {
	return func(i int) int {
		if used, differs := others[i]; differs {
			return used
		}
		return cpus
	}
}

func taintFirst(count int, effect corev1.TaintEffect) func(int, *corev1.Node) {
	return func(i int, node *corev1.Node) {
		if i < count {
			node.Spec.Taints = []corev1.Taint{{Key: "example.com/repair", Effect: effect}}
		}
	}
}

func scoring(nodes int) OmegaMatcher { return HaveField("FeasibleNodes", nodes) }

var _ = Describe("A shortlist", func() {
	It("has the best node of the whole fleet, wherever that is and as it changes", func() {
		f, random := newLargeFleet("LeastAllocated", allUsing(4), nil), rand.New(rand.NewPCG(uint64(GinkgoRandomSeed()), 0))
		Expect(f.afterLikePods(twoCPUs())).To(scoring(shortlistSize))
		for range 30 {
			best := random.IntN(fleetSize)
			f.report(best, 1)
			Expect(f.try(twoCPUs())).To(And(scoring(shortlistSize), HaveField("SuggestedHost", nodeName(best))))
			f.report(best, 4)
		}
	})

	It("lets a packing strategy fill one node after another", func() {
		f, nodes := newLargeFleet("MostAllocated", allUsing(0), nil), sets.New[string]()
		Expect(f.afterLikePods(twoCPUs())).To(scoring(shortlistSize))
		for range 5 * 8 {
			nodes.Insert(f.place(twoCPUs()))
		}
		Expect(nodes).To(HaveLen(5))
	})

	It("differs from pod to pod where nodes tie", func() {
		f, nodes := newLargeFleet("LeastAllocated", allUsing(0), nil), sets.New[string]()
		for range 300 {
			nodes.Insert(Must(f.try(twoCPUs())).SuggestedHost)
		}
		Expect(len(nodes)).To(BeNumerically(">", shortlistSize))
	})

	It("leaves the default spread the zone that has none of the best nodes", func() {
		zoneOf, pod := map[string]string{}, twoCPUs()
		f := newLargeFleet("LeastAllocated", func(i int) int { return i % 2 }, func(i int, node *corev1.Node) {
			zoneOf[node.Name] = fmt.Sprint("zone-", i%2)
			node.Labels[corev1.LabelTopologyZone] = zoneOf[node.Name]
		})
		pod.Labels = map[string]string{"app": "web"}
		service := &corev1.Service{ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: "web"}, Spec: corev1.ServiceSpec{Selector: pod.Labels}}
		Expect(f.profile().SharedInformerFactory().Core().V1().Services().Informer().GetStore().Add(service)).To(Succeed())
		Expect(f.afterLikePods(pod)).To(scoring(shortlistSize))
		counts := map[string]int{}
		for range 20 {
			counts[zoneOf[f.place(pod)]]++
		}
		Expect(counts).To(HaveKeyWithValue("zone-1", BeNumerically(">=", 7)))
	})

	It("spares the stock filters the nodes that cannot align the pod", func() {
		f := newLargeFleet("LeastAllocated", allBut(7, map[int]int{3: 6, 500: 2, 999: 5}), nil)
		Expect(f.afterLikePods(twoCPUs())).To(Equal(scheduler.ScheduleResult{SuggestedHost: nodeName(500), EvaluatedNodes: 3, FeasibleNodes: 3}))
	})

	It("is not made for a pod that is unlike the one before", func() {
		f := newLargeFleet("LeastAllocated", allUsing(0), nil)
		Expect(f.afterLikePods(twoCPUs())).To(scoring(shortlistSize))
		Expect(f.try(ledgertest.Pod("other", zone{CPUs: 3}))).To(scoring(stockSample))
	})

	It("leaves a pod that fits nowhere each node's own verdict, for preemption", func() {
		f := newLargeFleet("LeastAllocated", allBut(7, map[int]int{0: 0, 1: 0}), taintFirst(2, corev1.TaintEffectNoSchedule))
		for range 5 {
			_, err := f.try(twoCPUs())
			refused, _ := errors.AsType[*framework.FitError](err)
			Expect(refused).To(MatchError(ContainSubstring("2 node(s) had untolerated taint(s), 998 node(s) cannot align the pod")))
			Expect(refused.Diagnosis.NodeToStatus.Len()).To(Equal(fleetSize))
		}
	})

	It("does not keep a pod from the one node that it selects", func() {
		f, pod := newLargeFleet("LeastAllocated", allBut(0, map[int]int{700: 6}), nil), twoCPUs()
		pod.Spec.NodeSelector = map[string]string{corev1.LabelHostname: nodeName(700)}
		for range 5 {
			Expect(f.try(pod)).To(HaveField("SuggestedHost", nodeName(700)))
		}
	})

	DescribeTable("gives way to the stock sample", func(used func(int) int, editNode func(int, *corev1.Node), editPod func(*largeFleet, *corev1.Pod)) {
		f, pod := newLargeFleet("LeastAllocated", used, editNode), twoCPUs()
		if editPod != nil {
			editPod(f, pod)
		}
		for range 5 {
			Expect(Must(f.try(pod)).FeasibleNodes).To(BeNumerically(">", shortlistSize))
		}
	},
		Entry("if the stock filters refuse its best nodes", func(i int) int { return min(i/shortlistBest, 1) }, taintFirst(shortlistBest, corev1.TaintEffectNoSchedule), nil),
		Entry("if they refuse most of it", allBut(4, map[int]int{999: 0}), taintFirst(850, corev1.TaintEffectNoSchedule), nil),
		Entry("if it leads to a node that pods should avoid", allUsing(0), taintFirst(fleetSize, corev1.TaintEffectPreferNoSchedule), nil),
		Entry("for a pod that prefers some nodes", allUsing(0), nil, func(_ *largeFleet, pod *corev1.Pod) {
			term := corev1.NodeSelectorTerm{MatchExpressions: []corev1.NodeSelectorRequirement{{Key: "example.com/fast", Operator: corev1.NodeSelectorOpExists}}}
			pod.Spec.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{
				PreferredDuringSchedulingIgnoredDuringExecution: []corev1.PreferredSchedulingTerm{{Weight: 1, Preference: term}},
			}}
		}),
		Entry("for a pod that spreads", allUsing(0), nil, func(_ *largeFleet, pod *corev1.Pod) {
			pod.Spec.TopologySpreadConstraints = []corev1.TopologySpreadConstraint{{MaxSkew: 1, TopologyKey: corev1.LabelHostname, WhenUnsatisfiable: corev1.ScheduleAnyway}}
		}),
		Entry("for a pod that a running one prefers to be near", allUsing(0), nil, func(f *largeFleet, pod *corev1.Pod) {
			pod.Labels = map[string]string{"app": "cache"}
			term := corev1.PodAffinityTerm{TopologyKey: corev1.LabelHostname, LabelSelector: &metav1.LabelSelector{MatchLabels: pod.Labels}}
			running := ledgertest.Pod("web", zone{CPUs: 1})
			running.Spec.NodeName, running.Spec.Affinity = nodeName(1), &corev1.Affinity{PodAffinity: &corev1.PodAffinity{
				PreferredDuringSchedulingIgnoredDuringExecution: []corev1.WeightedPodAffinityTerm{{Weight: 1, PodAffinityTerm: term}},
			}}
			Expect(f.sched.Cache.AddPod(klog.Background(), running)).To(Succeed())
		}),
	)
})
