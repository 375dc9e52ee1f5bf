package e2e_test

import (
	"context"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	olm "github.com/operator-framework/api/pkg/operators/v1alpha1"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	disksv1 "github.com/nearside-operator/nearside/api/discoblocks/v1"
	"github.com/nearside-operator/nearside/internal/module"
	. "github.com/nearside-operator/nearside/internal/testcluster/helpers"
	"github.com/nearside-operator/nearside/lab/internal/release"
)

// Module disks has the most to lose: a webhook behind a Service, objects that belong to its binding, and a policy that belongs to OLM's roles.
var _ = Describe("a module under OLM", Label("modules"), Ordered, func() {
	// settling allows for the guest's kube-proxy and the garbage collector.
	const settling = 2 * time.Minute
	var (
		own      = metav1.ObjectMeta{Name: "nearside-disks"}
		binding  = &rbacv1.ClusterRoleBinding{ObjectMeta: metav1.ObjectMeta{Name: module.Module{Name: "disks"}.ClusterRoleBinding()}}
		webhook  = &registrationv1.MutatingWebhookConfiguration{ObjectMeta: own}
		policy   = &registrationv1.ValidatingAdmissionPolicy{ObjectMeta: own}
		service  = &corev1.Service{ObjectMeta: metav1.ObjectMeta{Namespace: chosenNamespace, Name: own.Name}}
		class    = &storagev1.StorageClass{ObjectMeta: metav1.ObjectMeta{Name: "e2e"}, Provisioner: "none.example.com", AllowVolumeExpansion: new(true)}
		selected = map[string]string{"app": "database"}
		config   = &disksv1.DiskConfig{
			ObjectMeta: metav1.ObjectMeta{Namespace: workloads, Name: "data"},
			Spec:       disksv1.DiskConfigSpec{StorageClassName: class.Name, PodSelector: selected, Capacity: resource.MustParse("1Gi")},
		}
	)
	numa := func(ctx context.Context, args ...string) string {
		GinkgoHelper()
		output := run(ctx, "kubectl", append([]string{"numa"}, args...)...)
		GinkgoWriter.Print(output)
		return output
	}
	turn := func(ctx context.Context, verb string) string {
		GinkgoHelper()
		return numa(ctx, verb, "disks", "--wait", "--timeout", (patience / 2).String())
	}
	// admitted returns a selected pod as it would be stored.
	admitted := func(ctx context.Context) (*corev1.Pod, error) {
		pod := newPod("database", "")
		pod.Labels = selected
		return pod, cluster.Create(ctx, pod, client.DryRunAll)
	}
	expectWorking := func(ctx context.Context, from published) {
		GinkgoHelper()
		Eventually(ctx, admitted).WithTimeout(settling).Should(HaveField("Spec.Volumes", ContainElement(HaveField("PersistentVolumeClaim", Not(BeNil())))))
		Expect(numa(ctx, "doctor", "--strict", "--checks", "modules,disks")).To(HavePrefix("Module disks: Running\n"))
		pods := Must(podsIn(ctx, chosenNamespace, managerLabels))
		Expect(pods).To(ContainElement(And(
			HaveField("Name", module.ReadReport(pods).Leader), HaveField("Spec.Containers", HaveEach(HaveField("Image", from.pinned()))))))
	}
	expectListed := func(ctx context.Context, list string) {
		GinkgoHelper()
		subscription := &olm.Subscription{ObjectMeta: metav1.ObjectMeta{Namespace: chosenNamespace, Name: release.Package}}
		Expect(current(ctx, subscription)()).To(HaveField("Spec.Config.Env", ConsistOf(corev1.EnvVar{Name: module.EnvVar, Value: list})))
	}
	uids := func(ctx context.Context) (all []types.UID) {
		GinkgoHelper()
		for _, object := range []client.Object{binding, webhook, policy, service, config} {
			all = append(all, Must(current(ctx, object)()).GetUID())
		}
		return all
	}

	BeforeAll(func(ctx SpecContext) {
		DeferCleanup(restore, chosenNamespace, Must(clusterObjects(ctx)))
		DeferCleanup(func(ctx SpecContext) { remove(ctx, binding, class) })
		Expect(cluster.Create(ctx, class)).To(Succeed())
		run(ctx, "kubectl", "apply", "-f", oldRelease.file("subscribe.yaml"))
		expectSucceeded(ctx, chosenNamespace, oldRelease.csv())
	})

	It("is turned on through the Subscription", func(ctx SpecContext) {
		Expect(turn(ctx, "enable")).To(And(ContainSubstring("Subscription "+chosenNamespace+"/nearside updated"), ContainSubstring("Module disks works.")))
		expectListed(ctx, "disks")
		Expect(cluster.Create(ctx, config)).To(Succeed())
		expectWorking(ctx, oldRelease)
		expectSucceeded(ctx, chosenNamespace, oldRelease.csv())
	})

	It("stays on through an upgrade, with its binding and its objects", func(ctx SpecContext) {
		before := uids(ctx)
		run(ctx, "kubectl", "apply", "-f", newRelease.file("subscribe.yaml"))
		Expect(expectSucceeded(ctx, chosenNamespace, newRelease.csv()).Spec.Replaces).To(Equal(oldRelease.csv()))
		Expect(turn(ctx, "enable")).To(HavePrefix("Nothing to change"))

		By("waiting until OLM has deleted the roles of the old release")
		Eventually(ctx, current(ctx, policy)).WithTimeout(settling).Should(HaveField("OwnerReferences", HaveEach(HaveField("Name", HavePrefix(newRelease.csv())))))
		Expect(uids(ctx)).To(Equal(before))
		expectListed(ctx, "disks")
		expectWorking(ctx, newRelease)
	})

	It("is turned off, and leaves nothing behind", func(ctx SpecContext) {
		remove(ctx, config)
		turn(ctx, "disable")
		expectListed(ctx, "")
		for _, object := range []client.Object{binding, webhook, policy, service} {
			Eventually(ctx, func() error { return cluster.Get(ctx, client.ObjectKeyFromObject(object), object) }).
				WithTimeout(settling).Should(MatchError(apierrors.IsNotFound, "IsNotFound"), "%T should go", object)
		}
		Expect(admitted(ctx)).To(HaveField("Spec.Volumes", BeEmpty()))
		Expect(numa(ctx, "doctor", "--strict", "--checks", "modules,disks")).NotTo(ContainSubstring("Module disks"))
		expectSucceeded(ctx, chosenNamespace, newRelease.csv())

		By("uninstalling")
		run(ctx, "kubectl", "delete", "--namespace", chosenNamespace, "subscriptions.operators.coreos.com,clusterserviceversions",
			"-l", "operators.coreos.com/nearside."+chosenNamespace)
		run(ctx, "kubectl", "delete", "--ignore-not-found", "-f", newRelease.file("subscribe.yaml"))
	})
})
