package inmemory

import (
	"net"
	"os"
	"slices"
	"strings"
	"syscall"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/nearside-operator/nearside/api/infrastructure/v1alpha1"
	"github.com/nearside-operator/nearside/internal/module/host"
	"github.com/nearside-operator/nearside/internal/module/inmemory/cloud"
	"github.com/nearside-operator/nearside/internal/module/inmemory/inmemorytest"
	"github.com/nearside-operator/nearside/internal/module/inmemory/store"
	. "github.com/nearside-operator/nearside/internal/testcluster/helpers"
)

var _ = Describe("The module", func() {
	It("says that it waits for Cluster API", func() {
		Expect(withoutClusterAPI).To(ConsistOf(HaveField("Message", ContainSubstring("install it with `clusterctl init`"))))
	})

	DescribeTable("names a setting that is wrong", func(name, value string) {
		env := map[string]string{"POD_IP": "127.0.0.1", name: value}
		_, err := readSettings(host.ClusterAPI{}, func(name string) string { return env[name] })
		Expect(err).To(MatchError(HavePrefix("the manager's " + name)))
	},
		Entry(nil, "POD_IP", ""), Entry(nil, "POD_IP", "0.0.0.0"), Entry(nil, "INMEMORY_WATCH_FILTER", "two words"),
		Entry(nil, "INMEMORY_PORTS", "30000-20000"), Entry(nil, "INMEMORY_PORTS", "0-10"), Entry(nil, "INMEMORY_PORTS", "60000-70000"),
	)

	restartWith := func(wanted host.ClusterAPI, variable string) {
		DeferCleanup(func() {
			flags = host.ClusterAPI{}
			Expect(os.Unsetenv("INMEMORY_WATCH_FILTER")).To(Succeed())
			restartProvider()
		})
		flags = wanted
		Expect(os.Setenv("INMEMORY_WATCH_FILTER", variable)).To(Succeed())
		restartProvider()
	}

	It("sees only one namespace under --namespace", func(ctx SpecContext) {
		restartWith(host.ClusterAPI{Namespace: metav1.NamespaceDefault}, "")
		ours, theirs := newRehearsal(), inmemorytest.NewCluster(newNamespace(ctx), "theirs")
		Expect(theirs.Create(ctx, admin)).To(Succeed())
		Expect(ours.Create(ctx, admin)).To(Succeed())
		Eventually(current(ctx, ours.Infra)).Should(beReady())
		Consistently(current(ctx, theirs.Infra)).Should(HaveField("Finalizers", BeEmpty()))
	})

	DescribeTable("sees only labelled objects under a watch filter", func(ctx SpecContext, flag, variable string) {
		restartWith(host.ClusterAPI{WatchFilter: flag}, variable)
		ours, theirs := newRehearsal(), newRehearsal()
		ours.Infra.Labels = map[string]string{clusterv1.WatchLabel: "ours"}
		ours.Owner.Labels = map[string]string{clusterv1.WatchLabel: "ours"}
		Expect(theirs.Create(ctx, admin)).To(Succeed())
		Expect(ours.Create(ctx, admin)).To(Succeed())
		Eventually(current(ctx, ours.Infra)).Should(beReady())
		Consistently(current(ctx, theirs.Infra)).Should(HaveField("Finalizers", BeEmpty()))
	}, Entry("from --watch-filter", "ours", "outranked"), Entry("from the variable", "", "ours"))
})

var _ = Describe("An InMemoryCluster", func() {
	It("gets a port, which closes when it is deleted", func(ctx SpecContext) {
		r, _ := startRehearsal(ctx)
		Expect(r.Infra.Annotations).To(HaveKeyWithValue(infrav1.ListenerAnnotation, "default/"+r.Owner.Name))
		Expect(r.Infra.Status.Conditions).To(HaveEach(HaveField("ObservedGeneration", r.Infra.Generation)))
		Expect(r.nodes(ctx)()).To(HaveLen(1))
		Expect(admin.Delete(ctx, r.Infra)).To(Succeed())
		Eventually(gone(ctx, r.Infra)).Should(Succeed())
		Expect(new(net.Dialer).DialContext(ctx, "tcp", r.Address())).Error().To(MatchError(syscall.ECONNREFUSED))
	})

	It("goes without ever having had an owner, and so does a machine", func(ctx SpecContext) {
		r := newRehearsal()
		for _, obj := range []client.Object{r.Infra, r.NewMachine("stray", false).Infra} {
			Expect(admin.Create(ctx, obj)).To(Succeed())
			Eventually(func() ([]string, error) {
				err := admin.Get(ctx, client.ObjectKeyFromObject(obj), obj)
				return obj.GetFinalizers(), err
			}).Should(HaveLen(1))
			Expect(admin.Delete(ctx, obj)).To(Succeed())
			Eventually(gone(ctx, obj)).Should(Succeed())
		}
	})

	It("is left alone if something else manages it", func(ctx SpecContext) {
		r := newRehearsal()
		r.Infra.Annotations = map[string]string{clusterv1.ManagedByAnnotation: "someone"}
		Expect(r.Create(ctx, admin)).To(Succeed())
		Consistently(current(ctx, r.Infra)).Should(HaveField("ResourceVersion", r.Infra.ResourceVersion))
	})

	It("stands still while its Cluster is paused, deletion included, but is served", func(ctx SpecContext) {
		r, m := startRehearsal(ctx)
		edit(ctx, admin, r.Owner, func() { r.Owner.Spec.Paused = new(true) })
		paused := haveCondition(infrav1.ConditionPaused, true, infrav1.ReasonPaused)
		Eventually(current(ctx, r.Infra)).Should(paused)
		Eventually(current(ctx, m.Infra)).Should(paused)
		Expect(admin.Delete(ctx, m.Infra)).To(Succeed())
		Expect(admin.Delete(ctx, r.Infra)).To(Succeed())
		Consistently(r.nodes(ctx)).Should(HaveLen(1))

		restartProvider()
		r.Infra.Spec.ControlPlaneEndpoint.Host = os.Getenv("POD_IP")
		Eventually(r.nodes(ctx)).Should(HaveLen(1))
		edit(ctx, admin, r.Owner, func() { r.Owner.Spec.Paused = nil })
		Eventually(gone(ctx, m.Infra)).Should(Succeed())
		Eventually(gone(ctx, r.Infra)).Should(Succeed())
	})

	It("is saved as clients write to it, and causes no write at rest", func(ctx SpecContext) {
		r, m := startRehearsal(ctx)
		state := r.state()
		Eventually(current(ctx, state)).Should(HaveField("OwnerReferences", ConsistOf(HaveField("UID", r.Infra.UID))))
		Eventually(func() error { // kubeadm's objects are the last change
			saved := cloud.NewCluster(client.ObjectKeyFromObject(r.Infra), r.Infra.UID)
			Expect(saved.Load(Must(current(ctx, state)()).Data[stateKey])).To(Succeed())
			_, err := saved.Store.Get(store.KeyOf(&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceSystem, Name: "coredns"}}))
			return err
		}).Should(Succeed())
		Eventually(current(ctx, r.Infra)).Should(haveCondition(infrav1.ConditionStateSaved, true, infrav1.ReasonSaved))
		writes := func() []string {
			return slices.DeleteFunc(requests.Writes(), func(line string) bool {
				return !strings.Contains(line, r.Infra.Name) && !strings.Contains(line, state.Name)
			})
		}
		before := writes()
		edit(ctx, admin, r.Infra, func() { r.Infra.Labels = map[string]string{"poked": "yes"} })
		edit(ctx, admin, m.Owner, func() { m.Owner.Labels["poked"] = "yes" })
		Consistently(writes).Should(Equal(before))
	})

	It("comes back on a new address, whole from its first answer, with what clients wrote", func(ctx SpecContext) {
		r, _ := startRehearsal(ctx)
		worker := start(ctx, r.NewMachine("worker", false))
		// Were its timer to run again, it would outlast the spec.
		edit(ctx, admin, worker.Infra, func() { worker.Infra.Spec.Behaviour.Node.Provisioning.StartupDuration = "1h" })
		node := &Must(r.nodes(ctx)())[0]
		edit(ctx, r.client(), node, func() { node.Spec.Unschedulable = true })
		proxy := &appsv1.DaemonSet{ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceSystem, Name: "kube-proxy"}}
		Expect(r.client().Delete(ctx, proxy)).To(Succeed())

		restartProvider()
		r.Infra.Spec.ControlPlaneEndpoint.Host = os.Getenv("POD_IP")
		moved := r.Infra.Spec.ControlPlaneEndpoint
		var first []corev1.Node
		Eventually(func() (err error) { first, err = r.nodes(ctx)(); return err }).Should(Succeed())
		Expect(first).To(HaveExactElements(And(HaveField("UID", node.UID), HaveField("Spec.Unschedulable", true)), HaveField("Name", worker.Infra.Name)))
		Expect(r.client().Get(ctx, client.ObjectKeyFromObject(proxy), proxy)).To(Satisfy(apierrors.IsNotFound))

		Eventually(current(ctx, r.Infra)).Should(HaveField("Spec.ControlPlaneEndpoint", moved))
		Expect(r.endpoints(ctx)()).To(HaveEach(r.Address()))
	})

	It("does not write over a state that it cannot read, and is rebuilt once that is deleted", func(ctx SpecContext) {
		r, _ := startRehearsal(ctx)
		stopProvider()
		state := Must(current(ctx, r.state())())
		edit(ctx, admin, state, func() { state.Data[stateKey] = []byte("damaged") })
		restartProvider()
		Eventually(current(ctx, r.Infra)).Should(HaveField("Status.Conditions", ContainElement(HaveField("Message", ContainSubstring("delete it to rebuild")))))
		Expect(current(ctx, state)()).To(HaveField("Data", HaveKeyWithValue(stateKey, BeEquivalentTo("damaged"))))
		Expect(admin.Delete(ctx, state)).To(Succeed())
		Eventually(current(ctx, r.Infra)).Should(beReady())
		Expect(r.nodes(ctx)()).To(HaveLen(1))
	})
})
