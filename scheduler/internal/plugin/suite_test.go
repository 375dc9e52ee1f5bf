package plugin

import (
	"context"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes/fake"
	fwk "k8s.io/kube-scheduler/framework"
	stockcache "k8s.io/kubernetes/pkg/scheduler/backend/cache"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/feature"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/noderesources"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/queuesort"
	frameworkruntime "k8s.io/kubernetes/pkg/scheduler/framework/runtime"
	"k8s.io/kubernetes/pkg/scheduler/metrics"
	testframework "k8s.io/kubernetes/pkg/scheduler/testing/framework"

	"github.com/nearside-operator/nearside/internal/ledger"
	"github.com/nearside-operator/nearside/internal/ledger/ledgertest"
	"github.com/nearside-operator/nearside/internal/numa"
	"github.com/nearside-operator/nearside/scheduler/internal/cache"
)

func TestPlugin(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Plugin")
}

type zone = ledgertest.Zone

// rig is the plugin and NodeResourcesFit in the scheduler's framework, over made-up nodes.
type rig struct {
	framework.Framework
	plugin    *Plugin
	client    *fake.Clientset
	informers informers.SharedInformerFactory
	nodes     []fwk.NodeInfo
}

// nominees stands in for the scheduling queue's record of nominated pods.
type nominees struct {
	fwk.PodNominator
	pods []fwk.PodInfo
}

func (n nominees) NominatedPodsForNode(string) []fwk.PodInfo { return n.pods }

// scene is what a rig starts with.
type scene struct {
	reports            []*numa.Report
	running, nominated []*corev1.Pod
	// unreported are nodes with no report.
	unreported []*corev1.Node
}

func sceneOf(zones ...zone) *scene {
	return &scene{reports: []*numa.Report{ledgertest.Machine("node", zones...)}}
}

// run puts a pod in a zone of the first node.
func (s *scene) run(name string, priority int32, in int, holds zone) *scene {
	pod := ranked(name, priority, holds)
	pod.Spec.NodeName, pod.Labels, pod.Status.StartTime = s.reports[0].Node, map[string]string{"name": name}, &metav1.Time{}
	ledgertest.Hold(s.reports[0], pod.UID, in, holds)
	s.running = append(s.running, pod)
	return s
}

func ranked(name string, priority int32, asks zone) *corev1.Pod {
	pod := ledgertest.Pod(name, asks)
	pod.Spec.Priority = &priority
	return pod
}

func (s *scene) rig(ctx context.Context, g Gomega) *rig {
	metrics.Register()
	client := fake.NewClientset()
	r := &rig{client: client, informers: informers.NewSharedInformerFactory(client, 0)}
	nodes := cache.New("nearside", client, func(map[string]*corev1.Pod) {})
	var objects []*corev1.Node
	for _, report := range s.reports {
		compiled := ledger.NewReport(report)
		g.Expect(compiled.Err).NotTo(HaveOccurred())
		nodes.SetReport(report.Node, compiled)
		objects = append(objects, nodeOf(report))
	}
	for _, pod := range s.running {
		nodes.Reserve(pod.Spec.NodeName, ledger.Pod{UID: pod.UID, Shape: numa.NewPod(pod)})
	}
	objects = append(objects, s.unreported...)
	var nominator nominees
	for _, pod := range s.nominated {
		nominator.pods = append(nominator.pods, &framework.PodInfo{Pod: pod})
	}
	factory := func(ctx context.Context, args runtime.Object, handle fwk.Handle) (_ fwk.Plugin, err error) {
		r.plugin, err = newPlugin(ctx, args, handle, &Replica{cache: nodes})
		return r.plugin, err
	}
	snapshot := stockcache.NewSnapshot(s.running, objects)
	var err error
	r.Framework, err = testframework.NewFramework(ctx, []testframework.RegisterPluginFunc{
		testframework.RegisterQueueSortPlugin(queuesort.Name, queuesort.New),
		testframework.RegisterPluginAsExtensions(noderesources.Name, frameworkruntime.FactoryAdapter(feature.Features{}, noderesources.NewFit), "PreFilter", "Filter"),
		testframework.RegisterPluginAsExtensions(Name, factory, "PreFilter", "Filter", "Bind"),
	}, "test", frameworkruntime.WithClientSet(client), frameworkruntime.WithInformerFactory(r.informers),
		frameworkruntime.WithSnapshotSharedLister(snapshot), frameworkruntime.WithMutableSnapshotLister(snapshot), frameworkruntime.WithPodNominator(nominator))
	g.Expect(err).NotTo(HaveOccurred())
	r.nodes, err = snapshot.NodeInfos().List()
	g.Expect(err).NotTo(HaveOccurred())
	return r
}

func nodeOf(report *numa.Report) *corev1.Node {
	cpus := 0
	for i := range report.Zones {
		cpus += report.Zones[i].CPUs().Len()
	}
	return &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: report.Node}, Status: corev1.NodeStatus{Allocatable: corev1.ResourceList{
		corev1.ResourceCPU: *resource.NewQuantity(int64(cpus), resource.DecimalSI), corev1.ResourceMemory: resource.MustParse("1Ti"),
		corev1.ResourcePods: resource.MustParse("110"), ledgertest.GPU: resource.MustParse("64"),
	}}}
}

func (r *rig) begin(ctx context.Context, g Gomega, pod *corev1.Pod) fwk.CycleState {
	state := framework.NewCycleState()
	_, status, _ := r.RunPreFilterPlugins(ctx, state, pod)
	g.Expect(status.AsError()).To(Succeed())
	return state
}

func (r *rig) filter(ctx context.Context, pod *corev1.Pod) *fwk.Status {
	return r.RunFilterPluginsWithNominatedPods(ctx, r.begin(ctx, Default, pod), pod, r.nodes[0])
}
