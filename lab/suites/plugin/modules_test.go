package plugin_test

import (
	"bytes"
	"os"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	olmcrds "github.com/operator-framework/api/crds"
	olmv1alpha1 "github.com/operator-framework/api/pkg/operators/v1alpha1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/cli-runtime/pkg/genericiooptions"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nearside-operator/nearside/internal/kubectl/cli"
	"github.com/nearside-operator/nearside/internal/kubectl/toggle"
	"github.com/nearside-operator/nearside/internal/module"
	"github.com/nearside-operator/nearside/internal/wellknown"
	"github.com/nearside-operator/nearside/lab/internal/cluster"
)

// Real changes are made with made-up modules, to copies of the manager that have no replicas.
// OLM's CRDs are real, but OLM does not run.
var _ = Describe("enable and disable", Ordered, func() {
	registry := module.Registry{{Name: "first"}, {Name: "second"}, {Name: "unshipped"}}
	var c client.Client

	command := func(line string) outcome {
		var out, errOut bytes.Buffer
		code := cli.Run(ctx, append(strings.Fields(line), "--kubeconfig", lab.Kubeconfig), cli.Environment{
			IOStreams: genericiooptions.IOStreams{Out: &out, ErrOut: &errOut}, Now: time.Now, Getenv: os.Getenv, Modules: registry,
		})
		return outcome{code, out.String(), errOut.String()}
	}
	manager := func(namespace string) *appsv1.Deployment {
		deployment := &appsv1.Deployment{}
		Expect(c.Get(ctx, client.ObjectKey{Namespace: namespace, Name: wellknown.ManagerName}, deployment)).To(Succeed())
		return deployment
	}
	envOf := func(namespace string) []corev1.EnvVar { return manager(namespace).Spec.Template.Spec.Containers[0].Env }
	copyManager := func(namespace string, owners ...metav1.OwnerReference) {
		copied := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: wellknown.ManagerName, OwnerReferences: owners}}
		copied.Spec = manager(cluster.Namespace).Spec
		copied.Spec.Replicas = new(int32(0))
		create(copied)
		DeferCleanup(c.Delete, ctx, copied)
	}
	bound := func(module string) []rbacv1.Subject {
		binding := &rbacv1.ClusterRoleBinding{}
		Expect(client.IgnoreNotFound(c.Get(ctx, client.ObjectKey{Name: "nearside-module-" + module}, binding))).To(Succeed())
		return binding.Subjects
	}
	setTo := func(value string) OmegaMatcher { return ContainElement(corev1.EnvVar{Name: "MODULES", Value: value}) }

	BeforeAll(func() {
		var err error
		c, err = client.New(lab.Config, client.Options{Scheme: toggle.Scheme()})
		Expect(err).NotTo(HaveOccurred())
		for _, name := range []string{"plain", "olm"} {
			create(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}})
		}
		for _, module := range registry[:2] {
			create(&rbacv1.ClusterRole{ObjectMeta: metav1.ObjectMeta{Name: module.ClusterRole()}})
		}
	})

	It("print the objects in a dry run, and change nothing", func() {
		before := envOf(cluster.Namespace)
		for _, flag := range []string{"--dry-run", "--dry-run=server"} {
			Expect(command("enable first " + flag)).To(And(HaveField("Code", 0),
				HaveField("Out", MatchRegexp(`(?s)kind: ClusterRoleBinding.*namespace: nearside.*kind: Deployment.*name: MODULES\s+value: first`))))
		}
		Expect(bound("first")).To(BeEmpty())
		Expect(envOf(cluster.Namespace)).To(Equal(before))
	})

	It("know the release's own modules, whose roles are installed", func() {
		for _, module := range module.Known {
			Expect(numa("enable", module.Name, "--dry-run=server")).To(And(HaveField("Code", 0), HaveField("Out", ContainSubstring(module.ClusterRole()))))
		}
	})

	It("set the Deployment's variable and the binding, and can be repeated", func() {
		copyManager("plain")
		before := envOf("plain")
		Expect(command("enable first").Err).To(ContainSubstring("choose one with -n"))
		Expect(command("enable -n plain first second").Code).To(BeZero())
		Expect(envOf("plain")).To(setTo("first,second"))
		Expect(bound("second")).To(ConsistOf(rbacv1.Subject{Kind: "ServiceAccount", Namespace: "plain", Name: wellknown.ManagerName}))
		Expect(command("enable -n plain first").Out).To(HavePrefix("Nothing to change"))

		Expect(command("disable -n plain first").Code).To(BeZero())
		Expect(envOf("plain")).To(setTo("second"))
		Expect(bound("first")).To(BeEmpty())
		Expect(command("disable -n plain second").Code).To(BeZero())
		Expect(envOf("plain")).To(And(setTo(""), ContainElements(before)))
	})

	It("change nothing for a module that the installation lacks, or a user who may take only some steps", func() {
		Expect(command("enable first unshipped")).To(And(HaveField("Code", 2), HaveField("Err", ContainSubstring("has no module unshipped"))))

		create(&rbacv1.ClusterRole{ObjectMeta: metav1.ObjectMeta{Name: "binder"}, Rules: []rbacv1.PolicyRule{
			{APIGroups: []string{rbacv1.GroupName}, Resources: []string{"clusterroles", "clusterrolebindings"}, Verbs: []string{"get", "create", "bind"}},
			{APIGroups: []string{"apps"}, Resources: []string{"deployments"}, Verbs: []string{"list"}},
		}})
		create(&rbacv1.ClusterRoleBinding{
			ObjectMeta: metav1.ObjectMeta{Name: "binder"}, RoleRef: rbacv1.RoleRef{Kind: "ClusterRole", Name: "binder"},
			Subjects: []rbacv1.Subject{{Kind: rbacv1.UserKind, Name: "binder"}},
		})
		Eventually(command).WithArguments("enable first --as binder").Should(HaveField("Err", ContainSubstring("cannot update Deployment")))
		Expect(bound("first")).To(BeEmpty())
	})

	It("set the Subscription's variable under OLM, and keep the rest of its configuration", func() {
		create(olmcrds.Subscription())
		// The garbage collector leaves an owner of a kind that is not served alone.
		copyManager("olm", metav1.OwnerReference{APIVersion: "operators.coreos.com/v1alpha1", Kind: "ClusterServiceVersion", Name: "nearside.v1.0.0", UID: "1"})
		Eventually(command).WithArguments("enable -n olm first").Should(HaveField("Err", ContainSubstring("has no Subscription")))

		proxy := corev1.EnvVar{Name: "NO_PROXY", Value: ".svc"}
		subscription := &olmv1alpha1.Subscription{ObjectMeta: metav1.ObjectMeta{Namespace: "olm", Name: "any-name"}, Spec: &olmv1alpha1.SubscriptionSpec{
			Package: "nearside", Config: &olmv1alpha1.SubscriptionConfig{Env: []corev1.EnvVar{proxy, {Name: "MODULES", Value: "newer"}}},
		}}
		Expect(c.Create(ctx, subscription)).To(Succeed())
		subscription.Status = olmv1alpha1.SubscriptionStatus{InstalledCSV: "nearside.v1.0.0", LastUpdated: metav1.Now()}
		Expect(c.Status().Update(ctx, subscription)).To(Succeed())
		configured := func() []corev1.EnvVar {
			Expect(c.Get(ctx, client.ObjectKeyFromObject(subscription), subscription)).To(Succeed())
			return subscription.Spec.Config.Env
		}

		before := envOf("olm")
		Expect(command("enable -n olm first").Out).To(HavePrefix("ClusterRoleBinding nearside-module-first created\nSubscription olm/any-name updated\n"))
		Expect(configured()).To(And(setTo("newer,first"), ContainElement(proxy)))
		Expect(bound("first")).To(ConsistOf(HaveField("Namespace", "olm")))
		Expect(command("disable -n olm first").Out).To(HavePrefix("Subscription olm/any-name updated\nClusterRoleBinding nearside-module-first deleted\n"))
		Expect(configured()).To(setTo("newer"))
		Expect(envOf("olm")).To(Equal(before))
	})
})
