// Package filters_test compares the stock filters of package placement with kube-scheduler's own plugins, in process.
package filters_test

import (
	"context"
	"flag"
	"math/rand/v2"
	"slices"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	utilfeature "k8s.io/apiserver/pkg/util/feature"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes/fake"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/apis/config"
	"k8s.io/kubernetes/pkg/scheduler/backend/cache"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/feature"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/interpodaffinity"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/nodeaffinity"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/nodeports"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/noderesources"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/nodeunschedulable"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/podtopologyspread"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/tainttoleration"
	frameworkruntime "k8s.io/kubernetes/pkg/scheduler/framework/runtime"
	"k8s.io/kubernetes/pkg/scheduler/metrics"
	"sigs.k8s.io/yaml"

	"github.com/nearside-operator/nearside/internal/placement"
)

var (
	clusters = flag.Int("clusters", 1500, "how many random clusters to compare on")
	seed     = flag.Uint64("seed", 1, "the seed of the first cluster")
)

func TestFilters(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Stock filters")
}

// plugins are in the order in which placement gives causes.
var plugins = []struct {
	causes []placement.Cause
	build  func(context.Context, runtime.Object, fwk.Handle, feature.Features) (fwk.Plugin, error)
	args   runtime.Object
}{
	{[]placement.Cause{placement.CauseSelector}, nodeaffinity.New, &config.NodeAffinityArgs{}},
	{[]placement.Cause{placement.CauseCordoned}, nodeunschedulable.New, nil},
	{[]placement.Cause{placement.CauseTaint}, tainttoleration.New, nil},
	{[]placement.Cause{placement.CauseTotals}, noderesources.NewFit, &config.NodeResourcesFitArgs{
		ScoringStrategy: &config.ScoringStrategy{Type: config.LeastAllocated, Resources: []config.ResourceSpec{{Name: "cpu", Weight: 1}}},
	}},
	{[]placement.Cause{placement.CausePort}, nodeports.New, nil},
	{[]placement.Cause{placement.CauseSpread}, podtopologyspread.New, &config.PodTopologySpreadArgs{DefaultingType: config.ListDefaulting}},
	{[]placement.Cause{placement.CauseAffinity, placement.CauseAntiAffinity}, interpodaffinity.New, &config.InterPodAffinityArgs{}},
}

// scheduler is the real plugins over one snapshot.
type scheduler struct {
	snapshot *cache.Snapshot
	filters  []fwk.FilterPlugin
}

func newScheduler(ctx context.Context, factory informers.SharedInformerFactory, nodes []corev1.Node, pods []*corev1.Pod) scheduler {
	var objects []*corev1.Node
	for i := range nodes {
		objects = append(objects, &nodes[i])
	}
	s := scheduler{snapshot: cache.NewSnapshot(pods, objects)}
	handle, err := frameworkruntime.NewFramework(ctx, nil, nil,
		frameworkruntime.WithSnapshotSharedLister(s.snapshot), frameworkruntime.WithInformerFactory(factory))
	Expect(err).NotTo(HaveOccurred())
	features := feature.NewSchedulerFeaturesFromGates(utilfeature.DefaultFeatureGate)
	// Placement does not count DRA. The API server admits Gt and Lt in a toleration only where their gate is on.
	features.EnableDRAExtendedResource, features.EnableTaintTolerationComparisonOperators = false, true
	for _, p := range plugins {
		plugin, err := p.build(ctx, p.args, handle, features)
		Expect(err).NotTo(HaveOccurred())
		s.filters = append(s.filters, plugin.(fwk.FilterPlugin))
	}
	return s
}

// causes gives, for each node, the causes that stand for the first plugin that refuses the pod.
func (s scheduler) causes(ctx context.Context, pod *corev1.Pod) map[string][]placement.Cause {
	nodes, err := s.snapshot.NodeInfos().List()
	Expect(err).NotTo(HaveOccurred())
	causes, state := map[string][]placement.Cause{}, framework.NewCycleState()
	for _, node := range nodes {
		causes[node.Node().Name] = []placement.Cause{placement.Fits}
	}
	for i, filter := range slices.Backward(s.filters) {
		var before *fwk.Status
		if pre, has := filter.(fwk.PreFilterPlugin); has {
			_, before = pre.PreFilter(ctx, state, pod, nodes)
		}
		for _, node := range nodes {
			status := before
			if before.IsSuccess() {
				status = filter.Filter(ctx, state, pod, node)
			}
			Expect(status.IsError()).To(BeFalse(), status.Message())
			if status.IsRejected() {
				causes[node.Node().Name] = plugins[i].causes
			}
		}
	}
	return causes
}

// changeCluster has placement remove a pod and place a few, and returns the pods that the scheduler would then see.
func changeCluster(g generator, c *placement.Cluster) (*placement.Answer, []*corev1.Pod) {
	var question placement.Question
	var pods []*corev1.Pod
	for _, n := range c.Nodes {
		pods = append(pods, n.Pods...)
	}
	if len(pods) > 0 && g.chance(2) {
		question.Gone, pods = pods[:1], pods[1:]
	}
	if g.chance(2) {
		question.Pods = []placement.Replicas{{Query: queryOf(c, g.pod()), Count: 1 + g.IntN(3)}}
	}
	answer := c.InOrder(question)
	for _, placed := range answer.Placed {
		pod := asStored(placed.Query.Pod)
		pod.Spec.NodeName = placed.Node
		pods = append(pods, pod)
	}
	return answer, pods
}

func queryOf(c *placement.Cluster, pod *corev1.Pod) *placement.Query {
	q := c.NewQuery(pod)
	q.TotalsOnly = true
	return q
}

var _ = It("gives the scheduler's answer for random pods on random nodes, also after pods have gone and come", func(ctx SpecContext) {
	metrics.Register()
	factory := informers.NewSharedInformerFactory(fake.NewClientset(), 0)
	for i := range namespaces {
		Expect(factory.Core().V1().Namespaces().Informer().GetStore().Add(&namespaces[i])).To(Succeed())
	}
	seen := map[placement.Cause]int{}
	for i := range uint64(*clusters) {
		g := generator{rand.New(rand.NewPCG(*seed+i, 0))}
		in := g.cluster()
		c := placement.New(in)
		answer, pods := changeCluster(g, c)
		stock := newScheduler(ctx, factory, in.Nodes, pods)
		for range 10 {
			pod := g.pod()
			want := stock.causes(ctx, asStored(pod))
			for _, trial := range answer.Next(queryOf(c, pod)) {
				if !slices.Contains(want[trial.Node.Name], trial.Cause) {
					scene, _ := yaml.Marshal(map[string]any{"pod": pod, "nodes": in.Nodes, "bound": pods})
					Expect(trial.Cause).To(BeElementOf(want[trial.Node.Name]), "-seed %d, node %s:\n%s", *seed+i, trial.Node.Name, scene)
				}
				seen[trial.Cause]++
			}
		}
	}
	AddReportEntry("answers", seen)
	for _, p := range plugins {
		for _, cause := range append(p.causes, placement.Fits) {
			Expect(seen[cause]).To(BeNumerically(">", *clusters/10), "the generator hardly reaches %s", cause)
		}
	}
})
