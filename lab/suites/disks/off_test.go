package disks_test

import (
	"context"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nearside-operator/nearside/internal/kubectl/advisor"
	"github.com/nearside-operator/nearside/internal/kubectl/answer"
	"github.com/nearside-operator/nearside/internal/kubectl/doctor"
	"github.com/nearside-operator/nearside/internal/kubectl/snapshot"
	. "github.com/nearside-operator/nearside/internal/testcluster/helpers"
)

var ownName = metav1.ObjectMeta{Name: "nearside-disks"}

// beRefused matches the error for a pod that would start without its disks.
var beRefused = MatchError(And(ContainSubstring("DiskConfig data selects this pod"), ContainSubstring("kubectl numa enable disks")))

func (w *workload) tryPod(ctx context.Context) error {
	return lab.Create(ctx, w.pod.DeepCopy(), client.DryRunAll)
}

func (w *workload) awaitServed(ctx context.Context) *workload {
	GinkgoHelper()
	Eventually(ctx, current(w.config)).Should(And(beAvailable(), HaveField("Status.Served", true)))
	return w
}

// diagnose returns what `kubectl numa doctor --checks disks` finds.
func diagnose(ctx context.Context) []answer.Finding {
	GinkgoHelper()
	s := Must(snapshot.Load(ctx, lab.Clientset.Discovery().RESTClient(), snapshot.Options{Disks: true, Now: time.Now}))
	return Must(doctor.Examine(advisor.New(s), doctor.Options{Selector: labels.Everything(), Checks: []string{"disks"}})).Findings
}

var _ = Describe("With the module off", Ordered, func() {
	served, deleted, leftover := newWorkload(), newWorkload(), newWorkload()
	whole := newWorkload(func(w *workload) { w.config.Spec.PodSelector, w.pod.Labels = map[string]string{}, nil })

	BeforeAll(func(ctx SpecContext) {
		for _, w := range []*workload{served, deleted, whole} {
			w.declare(ctx).awaitServed(ctx)
		}
		lab.stopModule()
		DeferCleanup(func(ctx SpecContext) {
			lab.stopModule()
			Expect(client.IgnoreAlreadyExists(lab.Create(ctx, binding(moduleRole)))).To(Succeed())
			Expect(lab.startModule(ctx)).To(Succeed())
			served.start(ctx)
			Expect(firstClaimOf(served.pod)).NotTo(BeEmpty())
		})
	})

	It("no webhook stays, not even one that fails closed and whose binding is kept", func(ctx SpecContext) {
		webhooks := Must(current(&registrationv1.MutatingWebhookConfiguration{ObjectMeta: ownName})(ctx))
		edit(ctx, webhooks, func() { webhooks.Webhooks[0].FailurePolicy = new(registrationv1.Fail) })
		Expect(diagnose(ctx)).To(ContainElement(And(HaveField("Code", "disks_webhook"), HaveField("Severity", answer.Failure))))
		Expect(lab.startCore(ctx)).To(Succeed())
		awaitGone(ctx, webhooks)
		awaitGone(ctx, &registrationv1.ValidatingWebhookConfiguration{ObjectMeta: ownName})
	})

	It("a selected pod is refused with the remedy, also once the module's rights are gone", func(ctx SpecContext) {
		remove(ctx, binding(moduleRole))
		awaitGone(ctx, &rbacv1.ClusterRole{ObjectMeta: metav1.ObjectMeta{Name: "nearside-disks-stats"}})
		Eventually(ctx, served.tryPod).Should(beRefused)
		Eventually(ctx, whole.tryPod).Should(beRefused)
		Expect(diagnose(ctx)).To(And(ContainElement(HaveField("Code", "disks_refused")), Not(ContainElement(HaveField("Code", "disks_webhook")))))
		other := served.sibling("other")
		other.Labels = nil
		create(ctx, other)
	})

	It("a pod is let in if Discoblocks has given it its disk, or its DiskConfig was never served", func(ctx SpecContext) {
		served.storePod(ctx, "theirs", "db", string(served.config.UID), served.storedClaim(hash32("theirs")))
		leftover.declare(ctx)
		Eventually(ctx, current(leftover.config)).Should(haveCondition("ModuleRunning", metav1.ConditionFalse, "ModuleOff", ""))
		Expect(leftover.tryPod(ctx)).To(Succeed())
	})

	It("deleting the DiskConfig lets its pods in, with no manager running", func(ctx SpecContext) {
		lab.stopModule()
		Expect(deleted.tryPod(ctx)).To(beRefused)
		remove(ctx, deleted.config)
		Eventually(ctx, deleted.tryPod).Should(Succeed())
	})

	It("the policy outlasts an upgrade that replaces the manager's role, and goes when that is uninstalled", func(ctx SpecContext) {
		role := Must(current(&rbacv1.ClusterRole{ObjectMeta: metav1.ObjectMeta{Name: "nearside-manager"}})(ctx))
		role.ObjectMeta = metav1.ObjectMeta{Name: role.Name}
		next := create(ctx, &rbacv1.ClusterRole{ObjectMeta: metav1.ObjectMeta{Name: "next-release"}, Rules: role.Rules})
		Expect(lab.startCore(ctx)).To(Succeed())
		policy := &registrationv1.ValidatingAdmissionPolicy{ObjectMeta: ownName}
		policyBinding := &registrationv1.ValidatingAdmissionPolicyBinding{ObjectMeta: ownName}
		Eventually(ctx, current(policyBinding)).Should(HaveField("OwnerReferences", HaveLen(2)))
		lab.stopModule()

		remove(ctx, role)
		defer create(ctx, role)
		Eventually(ctx, current(policy)).Should(HaveField("OwnerReferences", ConsistOf(HaveField("Name", next.Name))))
		Expect(served.tryPod(ctx)).To(beRefused)
		remove(ctx, next)
		awaitGone(ctx, policy)
		awaitGone(ctx, policyBinding)
		Eventually(ctx, served.tryPod).Should(Succeed())
	})
})
