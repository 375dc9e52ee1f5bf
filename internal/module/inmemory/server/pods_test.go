package server_test

import (
	"context"
	"fmt"

	nrtv1alpha2 "github.com/k8stopologyawareschedwg/noderesourcetopology-api/pkg/apis/topology/v1alpha2"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	infrav1 "github.com/nearside-operator/nearside/api/infrastructure/v1alpha1"
	"github.com/nearside-operator/nearside/internal/module/inmemory/cloud"
	"github.com/nearside-operator/nearside/internal/module/inmemory/store"
	"github.com/nearside-operator/nearside/internal/numa"
	. "github.com/nearside-operator/nearside/internal/testcluster/helpers"
)

func pinnedPod(name, node string, cpus int64) *corev1.Pod {
	limits := corev1.ResourceList{corev1.ResourceCPU: *resource.NewQuantity(cpus, resource.DecimalSI), corev1.ResourceMemory: resource.MustParse("1Gi")}
	return &corev1.Pod{ObjectMeta: named(name), Spec: corev1.PodSpec{
		NodeName: node, Containers: []corev1.Container{{Name: "app", Image: "app", Resources: corev1.ResourceRequirements{Limits: limits}}},
	}}
}

var _ = Describe("A node's report", func() {
	var (
		w      *workload
		worker cloud.Machine
	)
	BeforeEach(func(ctx SpecContext) {
		w, worker = serve(ctx, "a", nil, "one"), cloud.Machine{Name: "worker", Node: true, Shape: &infrav1.Shape{}}
		Expect(yaml.UnmarshalStrict([]byte(`{zones: 2, coresPerZone: 9, memoryPerZone: 16Gi,
			kubelet: {topologyManagerPolicy: single-numa-node, cpuManagerPolicy: static, reservedSystemCPUs: "0,9"}}`), worker.Shape)).To(Succeed())
		w.run(worker)
	})
	freeIn := func(c *cloud.Cluster) []int64 {
		GinkgoHelper()
		topology := Must(c.Store.Get(store.Key{Kind: store.Topologies, Name: worker.Name})).(*nrtv1alpha2.NodeResourceTopology)
		node := Must(numa.NewNode(Must(numa.Decode(topology))))
		return []int64{node.Free(corev1.ResourceCPU, 0), node.Free(corev1.ResourceCPU, 1)}
	}
	read := func(ctx context.Context, pod *corev1.Pod) *corev1.Pod {
		GinkgoHelper()
		Expect(w.Get(ctx, client.ObjectKeyFromObject(pod), pod)).To(Succeed())
		return pod
	}
	create := func(ctx context.Context, name, node string, cpus int64) *corev1.Pod {
		GinkgoHelper()
		pod := pinnedPod(name, node, cpus)
		Expect(w.Create(ctx, pod)).To(Succeed())
		return read(ctx, pod)
	}
	running := HaveField("Status.Phase", corev1.PodRunning)

	It("follows the pods that start and end there, and its kubelet refuses one that it cannot align", func(ctx SpecContext) {
		first, second := create(ctx, "first", "worker", 6), create(ctx, "second", "worker", 5)
		Expect([]*corev1.Pod{first, second}).To(HaveEach(running))
		Expect(freeIn(w.Cluster)).To(HaveExactElements(int64(2), int64(3)))
		Expect(create(ctx, "third", "worker", 4).Status).To(And(HaveField("Phase", corev1.PodFailed), HaveField("Reason", numa.ReasonTopology)))
		Expect(freeIn(w.Cluster)).To(HaveExactElements(int64(2), int64(3)))

		Expect(w.Delete(ctx, first)).To(Succeed())
		Expect(freeIn(w.Cluster)).To(HaveExactElements(int64(8), int64(3)))
		second.Status.Phase = corev1.PodSucceeded
		Expect(w.Status().Update(ctx, second)).To(Succeed())
		Expect(freeIn(w.Cluster)).To(HaveEach(int64(8)))
	})

	It("takes a pod that is bound later, or before its node has registered, and that pod then stays as it is", func(ctx SpecContext) {
		early, late := create(ctx, "early", "later", 2), create(ctx, "late", "", 3)
		Expect([]*corev1.Pod{early, late}).NotTo(ContainElement(running))
		binding := &corev1.Binding{ObjectMeta: named(late.Name), Target: corev1.ObjectReference{Name: "worker"}}
		Expect(w.SubResource("binding").Create(ctx, late, binding.DeepCopy())).To(Succeed())
		Expect(w.SubResource("binding").Create(ctx, late, binding)).To(Satisfy(apierrors.IsConflict))
		for _, patch := range []string{`{"spec": {"nodeName": "one"}}`, `{"spec": {"containers": [{"name": "app", "resources": {"limits": {"cpu": 4}}}]}}`} {
			Expect(w.Patch(ctx, late, client.RawPatch(types.StrategicMergePatchType, []byte(patch)))).To(Satisfy(apierrors.IsInvalid))
		}
		Expect(freeIn(w.Cluster)).To(HaveExactElements(int64(5), int64(8)))

		worker.Name = "later"
		w.run(worker)
		Expect([]*corev1.Pod{read(ctx, early), read(ctx, late)}).To(HaveEach(running))
		Expect(freeIn(w.Cluster)).To(HaveExactElements(int64(6), int64(8)))
	})

	It("keeps each pod in its zone over a restart, and goes with its machine", func(ctx SpecContext) {
		first := create(ctx, "first", "worker", 6)
		create(ctx, "second", "worker", 5)
		Expect(w.Delete(ctx, first)).To(Succeed())
		var checkpoint []byte
		Expect(w.Save(func(data []byte) error { checkpoint = data; return nil })).To(Succeed())

		restored := newCluster("a")
		Expect(restored.Load(checkpoint)).To(Succeed())
		Expect(cloud.NewManager().RunMachine(restored, worker)).To(Succeed())
		restored.Settle()
		Expect(freeIn(restored)).To(HaveExactElements(int64(8), int64(3)))

		restored = newCluster("a")
		Expect(restored.Load(checkpoint)).To(Succeed())
		restored.Settle()
		Expect(append(restored.Store.List(store.Selection{Kind: store.Topologies}), restored.Store.List(store.Selection{Kind: store.Pods})...)).To(BeEmpty())
	})

	It("ends no pod that a checkpoint has as running, and counts those before any that waits", func() {
		// The first release saved no reports, and ran pods unjudged.
		saved := newCluster("a")
		for _, name := range []string{"a-waiting", "b-running", "c-running", "d-running"} {
			pod := pinnedPod(name, worker.Name, 6)
			if name != "a-waiting" {
				pod.Status.Phase = corev1.PodRunning
			}
			Must(saved.Store.Create(pod, store.Durable))
		}
		restored := newCluster("a")
		Expect(saved.Save(restored.Load)).To(Succeed())
		Expect(cloud.NewManager().RunMachine(restored, worker)).To(Succeed())
		restored.SyncPods()
		Expect(restored.Store.List(store.Selection{Kind: store.Pods})).To(HaveExactElements(HaveField("Status.Phase", corev1.PodFailed), running, running, running))
		Expect(freeIn(restored)).To(HaveEach(int64(2)))
	})

	It("catches up after more changes than the history holds", func(ctx SpecContext) {
		gone := create(ctx, "gone", "worker", 6)
		Must(w.Store.Delete(store.KeyOf(gone), metav1.DeleteOptions{}))
		for i := range store.HistoryChanges + 1 {
			Must(w.Store.Create(&corev1.ConfigMap{ObjectMeta: named(fmt.Sprint("noise-", i))}, store.Derived))
		}
		Expect(create(ctx, "next", "worker", 4)).To(running)
		Expect(freeIn(w.Cluster)).To(HaveExactElements(int64(4), int64(8)))
	})
})
