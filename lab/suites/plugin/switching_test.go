package plugin_test

import (
	"slices"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	disksv1 "github.com/nearside-operator/nearside/api/discoblocks/v1"
	"github.com/nearside-operator/nearside/internal/kubectl/answer"
	"github.com/nearside-operator/nearside/internal/module"
	. "github.com/nearside-operator/nearside/internal/testcluster/helpers"
	"github.com/nearside-operator/nearside/internal/wellknown"
	"github.com/nearside-operator/nearside/lab/internal/cluster"
	"github.com/nearside-operator/nearside/lab/internal/node"
)

var _ = Describe("switching the modules of the running manager", Ordered, func() {
	diagnose := func() answer.Diagnosis { return ask[answer.Diagnosis]("doctor", "--checks", "modules") }
	finds := func(codes ...string) OmegaMatcher {
		return WithTransform(func(d answer.Diagnosis) (found []string) {
			for _, f := range d.Findings {
				found = append(found, f.Code)
			}
			return found
		}, ConsistOf(codes))
	}
	shows := func(name string, state module.State) OmegaMatcher {
		return HaveField("Modules", ContainElement(And(HaveField("Name", name), HaveField("State", state))))
	}
	// Only the webhook knows that the class is missing.
	expectWebhook := func() {
		GinkgoHelper()
		scheme := runtime.NewScheme()
		Expect(disksv1.AddToScheme(scheme)).To(Succeed())
		Expect(Must(client.New(lab.Config, client.Options{Scheme: scheme})).Create(ctx, &disksv1.DiskConfig{
			ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "data"},
			Spec:       disksv1.DiskConfigSpec{StorageClassName: "missing", PodSelector: map[string]string{"app": "database"}},
		}, client.DryRunAll)).To(MatchError(ContainSubstring("StorageClass missing does not exist")))
	}

	It("waits until a module works, beside one that cannot", func() {
		Expect(numa("enable", "nodes", "disks").Code).To(BeZero())
		Expect(numa("enable", "disks", "--wait")).To(And(HaveField("Code", 0), HaveField("Out", HaveSuffix("Module disks works.\n"))))
		expectWebhook()

		Eventually(diagnose).Should(And(finds("module_stopped"), shows("disks", module.Running), shows("nodes", module.Failed)))
		Expect(numa("enable", "nodes", "--wait", "--timeout", "4s")).To(And(HaveField("Code", 1),
			HaveField("Out", MatchRegexp("FAILURE: --timeout of 4s has passed, and module nodes is not running: .*no configuration"))))
	})

	It("does not believe a manager that has been killed", func() {
		for _, n := range lab.Nodes() {
			n.Kill(node.Manager)
		}
		Eventually(diagnose).Should(And(finds("no_leader"), shows("disks", module.Unknown)))
		// This saves the wait for the lease to expire.
		Expect(lab.Client.Delete(ctx, &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Namespace: cluster.Namespace, Name: "nearside-manager"}})).To(Succeed())
	})

	It("keeps a module running whose name is mistyped", func() {
		manager := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: cluster.Namespace, Name: wellknown.ManagerName}}
		const typo = `{"spec": {"template": {"spec": {"containers": [{"name": "manager", "env": [{"name": "MODULES", "value": "nodes,disk"}]}]}}}}`
		Expect(lab.Client.Patch(ctx, manager, client.RawPatch(types.StrategicMergePatchType, []byte(typo)))).To(Succeed())
		Eventually(func() []corev1.Pod {
			var pods corev1.PodList
			Expect(lab.Client.List(ctx, &pods, client.InNamespace(cluster.Namespace), client.MatchingLabels(manager.Spec.Selector.MatchLabels))).To(Succeed())
			return slices.DeleteFunc(pods.Items, func(pod corev1.Pod) bool { return slices.Contains(Must(module.Listed(&pod.Spec)), "disk") })
		}).Should(BeEmpty())
		Eventually(diagnose).Should(And(finds("unknown_module", "module_stopped"), shows("disks", module.Running)))
		expectWebhook()
	})

	It("turns them off, with the mistyped name", func() {
		Expect(numa("disable", "dsk")).To(And(HaveField("Code", 2), HaveField("Err", ContainSubstring(`unknown module "dsk"`))))
		Expect(numa("disable", "disk", "disks", "nodes", "--wait")).To(And(HaveField("Code", 0), HaveField("Out", HaveSuffix("Modules that are on: none\n"))))
		Expect(diagnose()).To(And(finds(), HaveField("Modules", BeEmpty())))
	})
})
