package plugin

import (
	"context"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes/fake"
	"k8s.io/dynamic-resource-allocation/resourceslice/tracker"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/dynamicresources"
	frameworkruntime "k8s.io/kubernetes/pkg/scheduler/framework/runtime"
	"k8s.io/kubernetes/pkg/scheduler/metrics"
	"k8s.io/kubernetes/pkg/scheduler/util/assumecache"

	"github.com/nearside-operator/nearside/internal/numa/dra/zoned"
	"github.com/nearside-operator/nearside/scheduler/internal/allocator"
)

// changedPlugin stands in for the stock plugin of a Kubernetes that keeps another state.
type changedPlugin struct {
	fwk.PreFilterPlugin
	key  fwk.StateKey
	data fwk.StateData
}

func (p changedPlugin) PreFilter(_ context.Context, state fwk.CycleState, _ *corev1.Pod, _ []fwk.NodeInfo) (*fwk.PreFilterResult, *fwk.Status) {
	state.Write(p.key, p.data)
	return nil, nil
}

var _ = Describe("The stock DRA plugin, wrapped", func() {
	var (
		pod   *corev1.Pod
		claim *resourcev1.ResourceClaim
	)
	BeforeEach(func() {
		claim = &resourcev1.ResourceClaim{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "gpu", UID: "claim", ResourceVersion: "1"}}
		pod = &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "pod", UID: "pod"}}
		pod.Spec.ResourceClaims = []corev1.PodResourceClaim{{Name: "gpu", ResourceClaimName: &claim.Name}}
	})
	start := func(ctx context.Context) *Replica {
		GinkgoHelper()
		metrics.Register()
		client := fake.NewClientset(pod, claim)
		factory := informers.NewSharedInformerFactory(client, 0)
		claims := assumecache.NewAssumeCache(GinkgoLogr, factory.Resource().V1().ResourceClaims().Informer(), "ResourceClaim", "", nil)
		published, err := tracker.StartTracker(ctx, tracker.Options{SliceInformer: factory.Resource().V1().ResourceSlices()})
		Expect(err).NotTo(HaveOccurred())
		handle, err := frameworkruntime.NewFramework(ctx, nil, nil, frameworkruntime.WithClientSet(client), frameworkruntime.WithInformerFactory(factory),
			frameworkruntime.WithSharedDRAManager(dynamicresources.NewDRAManager(ctx, claims, published, factory)))
		Expect(err).NotTo(HaveOccurred())
		replica := &Replica{}
		Expect(replica.buildDevices(ctx, nil, handle)).Error().NotTo(HaveOccurred())
		factory.Start(ctx.Done())
		Eventually(replica.devices.namedClaims, "1m").WithArguments(pod).Should(HaveLen(1))
		return replica
	}

	It("allocates through our attempt in this version of Kubernetes", func(ctx SpecContext) {
		d, state, node := start(ctx).devices, framework.NewCycleState(), framework.NewNodeInfo()
		node.SetNode(&corev1.Node{})
		_, status := d.PreFilter(ctx, state, pod, nil)
		Expect(status.AsError()).To(Succeed())
		attempt := &zoned.Attempt{Pod: pod}
		Expect(d.DynamicResources.Filter(allocator.Context(ctx, attempt), state, pod, node).AsError()).To(Succeed())
		Expect(attempt.Claims).To(ConsistOf(HaveField("Status.Allocation", Not(BeNil()))))
	})

	DescribeTable("fails the check at start-up if its state", func(ctx SpecContext, changed changedPlugin) {
		Expect(allocator.Check(ctx, changed)).To(MatchError(ContainSubstring("adapt allocator.Intercept")))
	},
		Entry("has another key", changedPlugin{key: "other", data: &fallback{}}),
		Entry("is no pointer", changedPlugin{key: dynamicresources.Name, data: fallback{}}),
		Entry("lacks the field", changedPlugin{key: dynamicresources.Name, data: &fallback{}}),
	)

	DescribeTable("frees the claim of a pod that seems to wait", func(ctx SpecContext, node string, freed bool) {
		claim.Status.Allocation = &resourcev1.AllocationResult{}
		claim.Status.ReservedFor = []resourcev1.ResourceClaimConsumerReference{{Resource: "pods", Name: pod.Name, UID: pod.UID}}
		queued := pod.DeepCopy()
		pod.Spec.NodeName = node
		replica := start(ctx)
		Expect(replica.ReleaseClaims(ctx, queued)).To(Succeed())
		stored, err := replica.devices.handle.ClientSet().ResourceV1().ResourceClaims(claim.Namespace).Get(ctx, claim.Name, metav1.GetOptions{})
		Expect(err).NotTo(HaveOccurred())
		Expect(stored.Status.Allocation == nil).To(Equal(freed))
	},
		Entry("if it does", "", true),
		Entry("but not if it is bound", "node", false),
	)
})
