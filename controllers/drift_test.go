package controllers_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	mcov1 "github.com/openshift/api/machineconfiguration/v1"
	securityv1 "github.com/openshift/api/security/v1"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/nearside-operator/nearside/api/nodetopology/v1"
	"github.com/nearside-operator/nearside/internal/operator/platform"
)

// install runs both resources with every kind of object that the operator has.
func install() *manager {
	GinkgoHelper()
	create(mcp("a"), mcp("b"), operator(withPolicy("a"), byName("b")), scheduler())
	rollPool("a", 3, true)
	m := start(platform.OpenShift)
	awaitAvailable(operator())
	awaitAvailable(scheduler())
	m.rest()
	return m
}

var _ = Describe("drift", func() {
	var m *manager
	var wanted map[string]string
	BeforeEach(func() {
		m = install()
		wanted = snapshot()
	})

	It("puts back each object that is deleted", func() {
		objects := managedObjects()
		Expect(len(objects)).To(BeNumerically(">", 30))
		for _, obj := range objects {
			remove(&obj)
			fetch(&obj)
		}
		Eventually(snapshot).Should(BeComparableTo(wanted))
	})

	It("undoes edits, additions by hand included", func() {
		for _, change := range []struct {
			obj   client.Object
			patch string
		}{
			{daemonSet("b"), `{"spec": {"template": {"spec": {"hostNetwork": true, "priorityClassName": null}}}}`},
			{schedulerDeployment(), `{"spec": {"replicas": 7}}`},
			{configMap("b"), `{"data": {"config.yaml": null}}`},
			{&corev1.ConfigMap{ObjectMeta: inNamespace("topo-aware-scheduler-config")}, `{"data": {"config.yaml": ""}}`},
			{&corev1.Service{ObjectMeta: inNamespace("numaresources-rte-metrics-service")}, `{"spec": {"selector": {"name": "other"}}}`},
			{&networkingv1.NetworkPolicy{ObjectMeta: inNamespace("rte-default-deny-all")}, `{"spec": {"ingress": [{}]}}`},
			{&rbacv1.Role{ObjectMeta: inNamespace("rte")}, `{"rules": []}`},
			{&rbacv1.ClusterRole{ObjectMeta: named("rte")}, `{"rules": [{"apiGroups": ["*"], "resources": ["*"], "verbs": ["*"]}]}`},
			{&rbacv1.ClusterRoleBinding{ObjectMeta: named("rte")}, `{"metadata": {"labels": null}, "subjects": null}`},
			{&securityv1.SecurityContextConstraints{ObjectMeta: named("resource-topology-exporter-v2")}, `{"allowPrivilegedContainer": true}`},
			{&admissionv1.ValidatingAdmissionPolicyBinding{ObjectMeta: named("nearside-exporter-own-node")}, `{"spec": {"validationActions": ["Audit"]}}`},
			{&admissionv1.MutatingAdmissionPolicy{ObjectMeta: named("nearside-routing")}, `{"spec": {"failurePolicy": "Fail"}}`},
		} {
			Expect(admin.Patch(ctx, change.obj, client.RawPatch(types.MergePatchType, []byte(change.patch)), client.FieldOwner("kubectl-patch"))).To(Succeed())
			Eventually(snapshot).Should(BeComparableTo(wanted), change.patch)
		}
		editAs("some-script", &corev1.ConfigMap{ObjectMeta: inNamespace("topo-aware-scheduler-config")}, func(c *corev1.ConfigMap) { c.Data["extra"] = "x" })
		Eventually(snapshot).Should(BeComparableTo(wanted))
		editAs("some-controller", schedulerDeployment(), func(d *appsv1.Deployment) { d.Spec.Template.Spec.Containers[0].Image = "other" })
		Eventually(snapshot).Should(BeComparableTo(wanted))
	})

	It("keeps people's labels and their rollout restarts", func() {
		edit(daemonSet("b"), func(ds *appsv1.DaemonSet) { ds.Labels["team"], ds.Spec.MinReadySeconds = "ran", 9 })
		editAs("kubectl-rollout", schedulerDeployment(), func(d *appsv1.Deployment) { d.Spec.Template.Annotations["restartedAt"] = "now" })
		Eventually(live(daemonSet("b"))).Should(HaveField("Spec.MinReadySeconds", BeZero()))
		m.rest()
		Expect(fetch(daemonSet("b")).Labels).To(HaveKey("team"))
		Expect(fetch(schedulerDeployment()).Spec.Template.Annotations).To(HaveKey("restartedAt"))
	})

	It("reports an edited MachineConfig rather than reboot the pool again", func() {
		edit(machineConfig("a"), func(mc *mcov1.MachineConfig) { mc.Spec.Config.Raw = []byte(`{"ignition": {"version": "3.2.0"}}`) })
		Eventually(conditionOf(operator(), v1.ConditionSELinuxPolicyCurrent)).Should(is("False", v1.ReasonPolicyKept, "51-numaresourcesoperator-a", "reboots"))
	})
})
