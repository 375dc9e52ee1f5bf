package inmemory

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	corev1ac "k8s.io/client-go/applyconfigurations/core/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/nearside-operator/nearside/api/infrastructure/v1alpha1"
	"github.com/nearside-operator/nearside/internal/module/inmemory/inmemorytest"
	. "github.com/nearside-operator/nearside/internal/testcluster/helpers"
)

var _ = Describe("The manager's right to Secrets", func() {
	var manager client.Client
	BeforeEach(func() {
		unrecorded := rest.CopyConfig(asManager)
		unrecorded.WrapTransport = nil
		manager = Must(client.New(unrecorded, client.Options{Scheme: admin.Scheme()}))
	})
	token := func(namespace, name string) *corev1.Secret {
		return &corev1.Secret{Type: corev1.SecretTypeServiceAccountToken, ObjectMeta: metav1.ObjectMeta{
			Namespace: namespace, Name: name, Annotations: map[string]string{corev1.ServiceAccountNameKey: "other"},
		}}
	}
	bindingIn := func(namespace string) *rbacv1.RoleBinding {
		return &rbacv1.RoleBinding{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: infrav1.RehearsalRole}}
	}
	deniedByPolicy := MatchError(ContainSubstring("may write only the state of in-memory clusters"))
	change := client.RawPatch(types.MergePatchType, []byte(`{"metadata": {"annotations": {"kubernetes.io/service-account.name": "another"}}}`))

	It("ends at the namespaces that are enabled, as does that to change Clusters", func(ctx SpecContext) {
		r := inmemorytest.NewCluster(newNamespace(ctx), "real")
		Expect(admin.Create(ctx, r.Owner)).To(Succeed())
		Expect(admin.Create(ctx, r.Secret("kubeconfig", nil))).To(Succeed())
		Expect(manager.Get(ctx, client.ObjectKeyFromObject(r.Secret("kubeconfig", nil)), &corev1.Secret{})).To(Satisfy(apierrors.IsForbidden))
		Expect(manager.Patch(ctx, r.Owner, change)).To(Satisfy(apierrors.IsForbidden))
	})

	It("does not let it have a token issued there, or lift that rule", func(ctx SpecContext) {
		const namespace = metav1.NamespaceDefault
		for _, name := range []string{"token", infrav1.StateSecretPrefix + "token", "token-kubeconfig"} {
			Eventually(func() error { return manager.Create(ctx, token(namespace, name), client.DryRunAll) }).Should(deniedByPolicy)
			applied := corev1ac.Secret(name, namespace).WithType(corev1.SecretTypeServiceAccountToken).WithAnnotations(token(namespace, name).Annotations)
			Expect(manager.Apply(ctx, applied, client.FieldOwner("spec"))).To(deniedByPolicy)

			// Only a binding that is made by hand can come after a token.
			existing, model := token(newNamespace(ctx), name), Must(current(ctx, bindingIn(namespace))())
			binding := bindingIn(existing.Namespace)
			binding.RoleRef, binding.Subjects = model.RoleRef, model.Subjects
			Expect(admin.Create(ctx, existing)).To(Succeed())
			Expect(admin.Create(ctx, binding)).To(Succeed())
			Eventually(func() error { return manager.Patch(ctx, existing, change) }).Should(deniedByPolicy)
			Expect(manager.Delete(ctx, existing)).To(deniedByPolicy)
		}
		named := metav1.ObjectMeta{Name: infrav1.RehearsalRole}
		for _, obj := range []client.Object{&admissionv1.ValidatingAdmissionPolicy{ObjectMeta: named}, &admissionv1.ValidatingAdmissionPolicyBinding{ObjectMeta: named}} {
			Expect(manager.Patch(ctx, obj, change)).To(Satisfy(apierrors.IsForbidden))
			Expect(manager.Delete(ctx, obj)).To(Satisfy(apierrors.IsForbidden))
		}
	})

	It("is not given in a namespace that holds a token, or that does not exist", func(ctx SpecContext) {
		namespace := newNamespace(ctx)
		Expect(admin.Create(ctx, token(namespace, "ci"))).To(Succeed())
		Expect(switchModule(ctx, true, "--rehearsal-namespace", namespace)).To(MatchError(ContainSubstring("token in Secret " + namespace + "/ci")))
		Expect(gone(ctx, bindingIn(namespace))()).To(Succeed())
		Expect(switchModule(ctx, true, "--rehearsal-namespace=absent")).To(MatchError(ContainSubstring("create it first")))
	})

	It("keeps anyone from adding a token to a namespace for as long as that is enabled", func(ctx SpecContext) {
		namespace := newNamespace(ctx)
		addToken := func() error { return admin.Create(ctx, token(namespace, "later"), client.DryRunAll) }
		Expect(switchModule(ctx, true, "--rehearsal-namespace", namespace)).To(Succeed())
		Eventually(addToken).Should(MatchError(ContainSubstring("use `kubectl create token`")))
		Expect(admin.Create(ctx, &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "plain"}})).To(Succeed())
		Expect(admin.Delete(ctx, bindingIn(namespace))).To(Succeed())
		Eventually(addToken).Should(Succeed())
	})

	It("is asked for by a cluster that lacks it, which loses nothing meanwhile", func(ctx SpecContext) {
		r := rehearsal{inmemorytest.NewCluster(newNamespace(ctx), "patient")}
		lacking := func(conditionType string) OmegaMatcher {
			return And(haveCondition(conditionType, false, infrav1.ReasonNamespaceNotEnabled), haveMessage("enable inmemory --rehearsal-namespace "+r.Infra.Namespace))
		}
		Expect(r.Create(ctx, admin)).To(Succeed())
		Eventually(current(ctx, r.Infra)).Should(lacking(infrav1.ConditionReady))
		Expect(switchModule(ctx, true)).To(Succeed())
		Expect(gone(ctx, bindingIn(r.Infra.Namespace))()).To(Succeed(), "a new object does not choose its namespace")
		Expect(switchModule(ctx, true, "--rehearsal-namespace", r.Infra.Namespace)).To(Succeed())
		Expect(r.Initialize(ctx, admin)).To(Succeed())
		start(ctx, r.NewMachine("control-plane", true))

		Expect(admin.Delete(ctx, bindingIn(r.Infra.Namespace))).To(Succeed())
		Eventually(func() error { return manager.Get(ctx, client.ObjectKeyFromObject(r.state()), r.state()) }).Should(Satisfy(apierrors.IsForbidden))
		Expect(r.client().Create(ctx, podOn(""))).To(Succeed())
		Eventually(current(ctx, r.Infra)).Should(And(beReady(), lacking(infrav1.ConditionStateSaved)))
		Expect(switchModule(ctx, true)).To(Succeed())
		Eventually(current(ctx, r.Infra)).Should(haveCondition(infrav1.ConditionStateSaved, true, infrav1.ReasonSaved))

		// This is how an upgrade from the first release goes.
		before := r.contents(ctx)
		stopProvider()
		Expect(admin.Delete(ctx, bindingIn(r.Infra.Namespace))).To(Succeed())
		Eventually(func() error { return manager.Get(ctx, client.ObjectKeyFromObject(r.state()), r.state()) }).Should(Satisfy(apierrors.IsForbidden))
		restartProvider()
		Eventually(current(ctx, r.Infra)).Should(lacking(infrav1.ConditionReady))
		Expect(switchModule(ctx, true)).To(Succeed())
		r.served(ctx)
		Expect(r.contents(ctx)).To(And(Equal(before), ContainElement("Pod app")))
	})

	It("is put right by enable, and goes with disable", func(ctx SpecContext) {
		policy := Must(current(ctx, &admissionv1.ValidatingAdmissionPolicy{ObjectMeta: metav1.ObjectMeta{Name: infrav1.RehearsalRole}})())
		edit(ctx, admin, policy, func() { policy.Spec.Validations[0].Expression = "true" })
		Expect(switchModule(ctx, true)).To(Succeed())
		Expect(current(ctx, policy)()).To(HaveField("Spec.Validations", ContainElement(HaveField("Expression", ContainSubstring(infrav1.StateSecretType)))))

		stopProvider()
		DeferCleanup(func(ctx SpecContext) {
			Expect(switchModule(ctx, true)).To(Succeed())
			Expect(switchModule(ctx, true, "--rehearsal-namespace=default")).To(Succeed())
			Eventually(func() error { return manager.Create(ctx, token(metav1.NamespaceDefault, "token"), client.DryRunAll) }).Should(deniedByPolicy)
			restartProvider()
		})
		Expect(switchModule(ctx, false)).To(Succeed())
		var bindings rbacv1.RoleBindingList
		Expect(admin.List(ctx, &bindings)).To(Succeed())
		Expect(bindings.Items).NotTo(ContainElement(HaveField("Name", infrav1.RehearsalRole)))
		Expect(gone(ctx, policy)()).To(Succeed())
		Expect(gone(ctx, &admissionv1.ValidatingAdmissionPolicyBinding{ObjectMeta: metav1.ObjectMeta{Name: policy.Name}})()).To(Succeed())
	})
})
