package inmemory

import (
	"context"
	"strings"

	nrtv1alpha2 "github.com/k8stopologyawareschedwg/noderesourcetopology-api/pkg/apis/topology/v1alpha2"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/nearside-operator/nearside/api/infrastructure/v1alpha1"
	"github.com/nearside-operator/nearside/internal/module/inmemory/inmemorytest"
	"github.com/nearside-operator/nearside/internal/module/inmemory/store"
	"github.com/nearside-operator/nearside/internal/numa"
	"github.com/nearside-operator/nearside/internal/testcluster"
	. "github.com/nearside-operator/nearside/internal/testcluster/helpers"
)

func podOn(node string) *corev1.Pod {
	return &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: "app"}, Spec: corev1.PodSpec{NodeName: node}}
}

// contents names the workload cluster's Nodes, pods and ConfigMaps.
func (r rehearsal) contents(ctx context.Context) (names []string) {
	GinkgoHelper()
	for _, kind := range []string{"Node", "Pod", "ConfigMap"} {
		list := &metav1.PartialObjectMetadataList{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: kind + "List"}}
		Expect(r.client().List(ctx, list)).To(Succeed())
		for _, item := range list.Items {
			names = append(names, kind+" "+item.Name)
		}
	}
	return names
}

// takeAway removes objects and returns them, as `clusterctl move` does. `make test-inmemory` runs the real one.
func takeAway(ctx context.Context, objects ...client.Object) (taken []*unstructured.Unstructured) {
	GinkgoHelper()
	for _, obj := range objects {
		u := &unstructured.Unstructured{}
		u.SetGroupVersionKind(Must(admin.GroupVersionKindFor(obj)))
		Expect(admin.Get(ctx, client.ObjectKeyFromObject(obj), u)).To(Succeed())
		taken = append(taken, u)
	}
	stopProvider() // what it saves as it stops comes too late for the move
	for _, u := range taken {
		Expect(admin.Delete(ctx, u)).To(Succeed())
		Expect(client.IgnoreNotFound(admin.Patch(ctx, u.DeepCopy(), client.RawPatch(types.MergePatchType, []byte(`{"metadata": {"finalizers": []}}`))))).To(Succeed())
	}
	return taken
}

// recreate creates objects, which follow their owners, with new UIDs. A move keeps no status.
// As stored, they keep it, and a name that has an owner's UID gets the new one.
func recreate(ctx context.Context, objects []*unstructured.Unstructured, asStored bool) {
	GinkgoHelper()
	uids := map[types.UID]types.UID{}
	for _, obj := range objects {
		old, status, owners := obj.GetUID(), obj.Object["status"], obj.GetOwnerReferences()
		for i, owner := range owners {
			owners[i].UID = uids[owner.UID]
			if asStored {
				obj.SetName(strings.Replace(obj.GetName(), string(owner.UID), string(owners[i].UID), 1))
			}
		}
		obj.SetOwnerReferences(owners)
		obj.SetResourceVersion("")
		if !asStored {
			delete(obj.Object, "status")
		}
		Expect(admin.Create(ctx, obj)).To(Succeed())
		uids[old] = obj.GetUID()
		if asStored && obj.GroupVersionKind().Group == infrav1.GroupVersion.Group {
			obj.Object["status"] = status
			Expect(admin.Status().Update(ctx, obj)).To(Succeed())
		}
	}
}

var _ = Describe("A move", func() {
	const block = "clusterctl.cluster.x-k8s.io/block-move"

	It("waits for the last write, and keeps the contents and what has started, twice over", func(ctx SpecContext) {
		r, m := startRehearsal(ctx)
		state := r.state()
		// Neither would let the machine start again.
		edit(ctx, admin, m.Infra, func() {
			m.Infra.Spec.Behaviour.Node.Provisioning.StartupDuration, m.Infra.Spec.Faults.Provisioning = "1h", infrav1.PartEtcd
		})
		for _, name := range []string{"first", "second"} {
			pod := podOn(m.Infra.Name)
			pod.Name = name
			Expect(r.client().Create(ctx, pod)).To(Succeed())
			before := r.contents(ctx)
			edit(ctx, admin, r.Owner, func() { r.Owner.Spec.Paused = new(true) })
			Eventually(current(ctx, r.Infra)).ShouldNot(HaveField("Annotations", HaveKey(block)))
			objects := takeAway(ctx, r.Owner, r.Infra, state, m.Owner, m.Infra)
			restartProvider()
			recreate(ctx, objects, false)
			Eventually(current(ctx, r.Infra)).Should(haveCondition(infrav1.ConditionPaused, true, infrav1.ReasonPaused))
			edit(ctx, admin, r.Owner, func() { r.Owner.Spec.Paused = nil })

			r.served(ctx)
			Expect(r.contents(ctx)).To(Equal(before))
			Expect(r.endpoints(ctx)()).To(HaveEach(r.Address()))
			Expect(r.Infra.Annotations).To(HaveKey(block))
			Eventually(current(ctx, m.Infra)).Should(beReady())
		}
	})

	It("is not mistaken for a copy of an InMemoryCluster, which gets a state of its own", func(ctx SpecContext) {
		original, _ := startRehearsal(ctx)
		r := newRehearsal()
		r.Infra.Annotations = original.Infra.Annotations
		r.start(ctx)
		Expect(r.Infra.Status.StateSecret).To(Equal(r.state().Name))
		Expect(current(ctx, original.state())()).To(HaveField("OwnerReferences", ConsistOf(HaveField("UID", original.Infra.UID))))
	})
})

var _ = Describe("A cluster of the first release", func() {
	// load gives each spec's copy a namespace of its own.
	load := func(ctx context.Context, asStored bool) (rehearsal, string) {
		GinkgoHelper()
		r := rehearsal{inmemorytest.NewCluster(newNamespace(ctx), "released")}
		Expect(switchModule(ctx, true, "--rehearsal-namespace", r.Infra.Namespace)).To(Succeed())
		stopProvider()
		objects := Must(testcluster.Render("controllers/inmemory/testdata/released"))
		var ordered []*unstructured.Unstructured
		for _, kind := range []string{"Cluster", "InMemoryCluster", "Machine", "InMemoryMachine", "Secret"} {
			for _, obj := range objects {
				if obj.GetKind() == kind {
					obj.SetNamespace(r.Infra.Namespace)
					ordered = append(ordered, obj)
				}
			}
		}
		recreate(ctx, ordered, asStored)
		Must(current(ctx, r.Infra)())
		Expect(admin.Create(ctx, r.Secret("ca", map[string][]byte{corev1.TLSCertKey: r.Authority.Cert, corev1.TLSPrivateKeyKey: r.Authority.Key}))).To(Succeed())
		Expect(admin.Create(ctx, r.Secret("kubeconfig", map[string][]byte{"value": Must(clientcmd.Write(r.Authority.Kubeconfig(r.Address())))}))).To(Succeed())
		restartProvider()
		return r, ordered[len(ordered)-1].GetName()
	}

	It("opens whole, keeps its endpoint, reports its pod, and says which shape no kubelet takes", func(ctx SpecContext) {
		r, _ := load(ctx, true)
		r.served(ctx)
		Expect(r.endpoints(ctx)()).To(HaveEach(r.Address()))
		Expect(r.contents(ctx)).To(ContainElements("Node released-worker", "Node released-all-reserved", "Pod etcd-released-control-plane", "Pod pinned", "ConfigMap note"))

		workload, topology := Must(client.New(r.Config(), client.Options{Scheme: store.Scheme})), &nrtv1alpha2.NodeResourceTopology{}
		Expect(workload.Get(ctx, client.ObjectKey{Name: "released-worker"}, topology)).To(Succeed())
		Expect(Must(numa.Decode(topology)).Pods).To(ConsistOf(HaveField("Containers", ConsistOf(HaveField("CPUs", numa.CPUSetOf(1, 2, 3, 4))))))
		unfit := r.NewMachine("all-reserved", false).Infra
		Eventually(current(ctx, unfit)).Should(haveCondition(infrav1.ConditionReady, false, infrav1.ReasonInvalidShape))
		Consistently(func() (*infrav1.InMemoryMachine, error) {
			edit(ctx, admin, unfit, func() { unfit.Labels["poked"] = unfit.ResourceVersion })
			return current(ctx, unfit)()
		}).WithTimeout(2 * quiet).Should(HaveField("Status", unfit.DeepCopy().Status))
		Expect(current(ctx, r.NewMachine("worker", false).Infra)()).To(beReady())
	})

	It("asks for the name of its Secret if that release moved it", func(ctx SpecContext) {
		r, secret := load(ctx, false)
		Eventually(current(ctx, r.Infra)).Should(And(haveCondition(infrav1.ConditionReady, false, infrav1.ReasonStateMissing), haveMessage(infrav1.StateAnnotation)))
		edit(ctx, admin, r.Infra, func() { r.Infra.Annotations[infrav1.StateAnnotation] = secret })
		r.served(ctx)
		Eventually(current(ctx, r.NewMachine("control-plane", true).Infra)).Should(beReady())
		Expect(r.endpoints(ctx)()).To(HaveEach(r.Address()))
		Expect(r.contents(ctx)).To(ContainElements("Node released-worker", "Pod pinned", "ConfigMap note"))
	})
})
