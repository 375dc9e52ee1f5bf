package toggle_test

import (
	"context"
	"strings"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	olmcrds "github.com/operator-framework/api/crds"
	olmv1alpha1 "github.com/operator-framework/api/pkg/operators/v1alpha1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/nearside-operator/nearside/internal/kubectl/toggle"
	"github.com/nearside-operator/nearside/internal/module"
	"github.com/nearside-operator/nearside/internal/testcluster"
	. "github.com/nearside-operator/nearside/internal/testcluster/helpers"
	"github.com/nearside-operator/nearside/internal/wellknown"
)

var (
	admin   client.Client
	config  *rest.Config
	disks   = module.Module{Name: "disks"}
	account = rbacv1.Subject{Kind: rbacv1.ServiceAccountKind, Namespace: testcluster.Namespace, Name: wellknown.ManagerName}
)

func TestToggle(t *testing.T) {
	g := NewWithT(t)
	log.SetLogger(GinkgoLogr)
	cluster := testcluster.Start(t, toggle.Scheme())
	// OLM's CRD is real, but OLM does not run.
	crds := []*apiextensionsv1.CustomResourceDefinition{olmcrds.Subscription()}
	g.Expect(envtest.InstallCRDs(cluster.Config, envtest.CRDInstallOptions{CRDs: crds})).Error().NotTo(HaveOccurred())
	admin, config = cluster.Client, cluster.Config
	RegisterFailHandler(Fail)
	RunSpecs(t, "Toggle")
}

func manager(ctx context.Context) *appsv1.Deployment {
	GinkgoHelper()
	deployment := &appsv1.Deployment{}
	Expect(admin.Get(ctx, client.ObjectKey{Namespace: testcluster.Namespace, Name: wellknown.ManagerName}, deployment)).To(Succeed())
	return deployment
}

func editManager(ctx context.Context, edit func(*appsv1.Deployment)) {
	GinkgoHelper()
	deployment := manager(ctx)
	edit(deployment)
	Expect(admin.Update(ctx, deployment)).To(Succeed())
}

func withEnv(variable corev1.EnvVar) func(*appsv1.Deployment) {
	return func(d *appsv1.Deployment) { d.Spec.Template.Spec.Containers[0].Env = []corev1.EnvVar{variable} }
}

func modules(value string) corev1.EnvVar { return corev1.EnvVar{Name: module.EnvVar, Value: value} }

// binding is empty if there is none.
func binding(ctx context.Context) *rbacv1.ClusterRoleBinding {
	GinkgoHelper()
	b := &rbacv1.ClusterRoleBinding{}
	Expect(client.IgnoreNotFound(admin.Get(ctx, client.ObjectKey{Name: disks.ClusterRoleBinding()}, b))).To(Succeed())
	return b
}

func bind(ctx context.Context, role string, subjects ...rbacv1.Subject) {
	GinkgoHelper()
	Expect(admin.Create(ctx, &rbacv1.ClusterRoleBinding{
		ObjectMeta: metav1.ObjectMeta{Name: disks.ClusterRoleBinding()}, RoleRef: rbacv1.RoleRef{Kind: "ClusterRole", Name: role}, Subjects: subjects,
	})).To(Succeed())
}

func plan(ctx context.Context, on bool) (*toggle.Change, error) {
	return toggle.Plan(ctx, admin, toggle.Request{Modules: []module.Module{disks}, On: on})
}

// turn makes the change, and describes its steps.
func turn(ctx context.Context, on bool) string {
	GinkgoHelper()
	return describe(Must(toggle.Run(ctx, admin, toggle.Request{Modules: []module.Module{disks}, On: on})))
}

func describe(change *toggle.Change) string {
	var steps []string
	for _, step := range change.Answer().Steps {
		steps = append(steps, step.Action+" "+step.Target.Kind)
	}
	return strings.Join(steps, ", ")
}

func ownByOLM(ctx context.Context) {
	GinkgoHelper()
	editManager(ctx, func(d *appsv1.Deployment) {
		d.OwnerReferences = []metav1.OwnerReference{{APIVersion: "operators.coreos.com/v1alpha1", Kind: "ClusterServiceVersion", Name: "nearside.v1.0.0", UID: "1"}}
	})
}

func subscribe(ctx context.Context, name, installed string) *olmv1alpha1.Subscription {
	GinkgoHelper()
	subscription := &olmv1alpha1.Subscription{
		ObjectMeta: metav1.ObjectMeta{Namespace: testcluster.Namespace, Name: name}, Spec: &olmv1alpha1.SubscriptionSpec{Package: name},
	}
	Expect(admin.Create(ctx, subscription)).To(Succeed())
	DeferCleanup(func(ctx SpecContext) error { return admin.Delete(ctx, subscription) })
	subscription.Status = olmv1alpha1.SubscriptionStatus{InstalledCSV: installed, CurrentCSV: installed, LastUpdated: metav1.Now()}
	Expect(admin.Status().Update(ctx, subscription)).To(Succeed())
	return subscription
}

var _ = BeforeEach(func(ctx SpecContext) {
	installed := manager(ctx)
	DeferCleanup(func(ctx SpecContext) {
		editManager(ctx, func(d *appsv1.Deployment) { d.Spec, d.OwnerReferences = installed.Spec, nil })
		for _, m := range module.Known {
			Expect(client.IgnoreNotFound(admin.Delete(ctx, &rbacv1.ClusterRoleBinding{ObjectMeta: metav1.ObjectMeta{Name: m.ClusterRoleBinding()}}))).To(Succeed())
		}
	})
})

var _ = Describe("a change", func() {
	It("gives a module its rights for as long as it runs, and keeps unknown modules", func(ctx SpecContext) {
		editManager(ctx, withEnv(modules("newer")))
		Expect(turn(ctx, true)).To(Equal("create ClusterRoleBinding, update Deployment"))
		Expect(manager(ctx).Spec.Template.Spec.Containers[0].Env).To(ConsistOf(modules("newer,disks")))
		Expect(binding(ctx).Subjects).To(ConsistOf(account))
		Expect(turn(ctx, true)).To(BeEmpty())

		Expect(turn(ctx, false)).To(Equal("update Deployment, delete ClusterRoleBinding"))
		Expect(manager(ctx).Spec.Template.Spec.Containers[0].Env).To(ConsistOf(modules("newer")))
		Expect(binding(ctx).Name).To(BeEmpty())
		Expect(turn(ctx, false)).To(BeEmpty())
	})

	It("completes one that stopped half-way", func(ctx SpecContext) {
		bind(ctx, disks.ClusterRole(), account)
		Expect(turn(ctx, true)).To(Equal("update Deployment"))
	})

	It("keeps a binding's other subjects", func(ctx SpecContext) {
		other := rbacv1.Subject{Kind: rbacv1.ServiceAccountKind, Namespace: "default", Name: "other"}
		bind(ctx, disks.ClusterRole(), other)
		turn(ctx, true)
		Expect(binding(ctx).Subjects).To(ConsistOf(other, account))
		turn(ctx, false)
		Expect(binding(ctx).Subjects).To(ConsistOf(other))
	})

	It("finds the manager's container behind an injected one", func(ctx SpecContext) {
		editManager(ctx, func(d *appsv1.Deployment) {
			d.Spec.Template.Spec.Containers = append([]corev1.Container{{Name: "proxy", Image: "proxy"}}, d.Spec.Template.Spec.Containers...)
		})
		turn(ctx, true)
		Expect(manager(ctx).Spec.Template.Spec.Containers).To(HaveExactElements(
			HaveField("Env", BeEmpty()), HaveField("Env", ContainElement(modules("disks")))))
	})

	It("writes nothing in a dry run", func(ctx SpecContext) {
		before := manager(ctx)
		change, err := plan(ctx, true)
		Expect(err).NotTo(HaveOccurred())
		Expect(change.Apply(ctx, admin, true)).To(Succeed())
		Expect(manager(ctx)).To(Equal(before))
		Expect(binding(ctx).Name).To(BeEmpty())
	})

	It("takes no step if a later one would overwrite someone's edit", func(ctx SpecContext) {
		turn(ctx, true)
		change, err := plan(ctx, false)
		Expect(err).NotTo(HaveOccurred())
		edited := binding(ctx)
		edited.Subjects = append(edited.Subjects, rbacv1.Subject{Kind: rbacv1.UserKind, Name: "other"})
		Expect(admin.Update(ctx, edited)).To(Succeed())

		Expect(change.Apply(ctx, admin, false)).To(MatchError(ContainSubstring("was changed meanwhile")))
		Expect(manager(ctx).Spec.Template.Spec.Containers[0].Env).To(ContainElement(modules("disks")))
	})

	It("goes to the Subscription under OLM, which outranks the Deployment even when it is empty", func(ctx SpecContext) {
		editManager(ctx, withEnv(modules("disks")))
		ownByOLM(ctx)
		Expect(plan(ctx, false)).Error().To(MatchError(ContainSubstring("has no Subscription")))
		subscribe(ctx, "other", "nearside-other.v1.0.0")
		subscription := subscribe(ctx, "ours", "nearside.v1.0.0")

		Expect(turn(ctx, false)).To(Equal("update Subscription"))
		Expect(admin.Get(ctx, client.ObjectKeyFromObject(subscription), subscription)).To(Succeed())
		Expect(subscription.Spec.Config.Env).To(ConsistOf(modules("")))
		Expect(turn(ctx, true)).To(Equal("create ClusterRoleBinding, update Subscription"))
	})

	It("finds the Subscription in an upgrade, while the last version still owns the Deployment", func(ctx SpecContext) {
		ownByOLM(ctx)
		subscribe(ctx, "ours", "nearside.v1.1.0")
		Expect(turn(ctx, true)).To(Equal("create ClusterRoleBinding, update Subscription"))
	})
})

var _ = Describe("a plan is refused", func() {
	DescribeTable("for a manager",
		func(ctx SpecContext, edit func(*appsv1.Deployment), want string) {
			editManager(ctx, edit)
			Expect(plan(ctx, true)).Error().To(MatchError(ContainSubstring(want)))
		},
		Entry("with the flag", func(d *appsv1.Deployment) { d.Spec.Template.Spec.Containers[0].Args = []string{"--modules=spp"} }, "remove the flag"),
		Entry("whose variable comes from elsewhere", withEnv(corev1.EnvVar{
			Name: module.EnvVar, ValueFrom: &corev1.EnvVarSource{FieldRef: &corev1.ObjectFieldSelector{FieldPath: "metadata.name"}},
		}), "has a valueFrom"),
	)

	It("for a manager whose modules come from its envFrom, but not for one that has other settings there", func(ctx SpecContext) {
		editManager(ctx, func(d *appsv1.Deployment) {
			source := &corev1.ConfigMapEnvSource{LocalObjectReference: corev1.LocalObjectReference{Name: "settings"}}
			d.Spec.Template.Spec.Containers[0].EnvFrom = []corev1.EnvFromSource{{ConfigMapRef: source}}
		})
		Expect(plan(ctx, true)).NotTo(BeNil())
		rollOut(ctx, module.Running, "")
		Expect(plan(ctx, true)).Error().To(MatchError(ContainSubstring("only its envFrom can name")))
	})

	It("for a binding of another role", func(ctx SpecContext) {
		bind(ctx, "view")
		Expect(plan(ctx, true)).Error().To(MatchError(ContainSubstring("binds view, not nearside-module-disks")))
	})

	It("for a module or a namespace that the installation lacks", func(ctx SpecContext) {
		Expect(toggle.Plan(ctx, admin, toggle.Request{Modules: []module.Module{{Name: "newer"}}, On: true})).Error().To(MatchError(ContainSubstring("upgrade it")))
		Expect(toggle.Plan(ctx, admin, toggle.Request{Namespace: "default"})).Error().To(MatchError(ContainSubstring("leave out -n")))
	})
})
