package controllers_test

import (
	"time"

	nrtv1alpha2 "github.com/k8stopologyawareschedwg/noderesourcetopology-api/pkg/apis/topology/v1alpha2"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	mcov1 "github.com/openshift/api/machineconfiguration/v1"
	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/nearside-operator/nearside/api/nodetopology/v1"
	"github.com/nearside-operator/nearside/internal/operator/platform"
)

// predecessorObjects are a stand-in for what numaresources-operator leaves behind: its names,
// selectors and owners, written with plain creates under its field manager.
func predecessorObjects(nro, nrs, kubeletConfig client.Object) []client.Object {
	owned := func(m metav1.ObjectMeta, owner client.Object) metav1.ObjectMeta {
		gvk, _ := admin.GroupVersionKindFor(owner)
		m.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(owner, gvk)}
		return m
	}
	workload := func(key, value string, spec corev1.PodSpec) (*metav1.LabelSelector, corev1.PodTemplateSpec) {
		return selecting(key, value), corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{key: value}}, Spec: spec}
	}
	ds := &appsv1.DaemonSet{ObjectMeta: owned(daemonSet("worker").ObjectMeta, nro)}
	ds.Spec.Selector, ds.Spec.Template = workload("name", "resource-topology", corev1.PodSpec{
		ReadinessGates: []corev1.PodReadinessGate{{ConditionType: "OldGate"}},
		Volumes:        []corev1.Volume{{Name: "old"}, {Name: "host-sys", VolumeSource: corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: "/sys"}}}},
		Containers: []corev1.Container{
			{
				Name: "resource-topology-exporter", Image: "old", Env: []corev1.EnvVar{{Name: "REFERENCE_CONTAINER_NAME", Value: "shared-pool-container"}},
				VolumeMounts: []corev1.VolumeMount{{Name: "old", MountPath: "/etc/secrets/rte/"}},
			},
			{Name: "shared-pool-container", Image: "old"},
		},
	})
	ds.Spec.Template.Annotations = map[string]string{"openshift.io/required-scc": "resource-topology-exporter"}
	deployment := &appsv1.Deployment{ObjectMeta: owned(schedulerDeployment().ObjectMeta, nrs)}
	deployment.Spec.Selector, deployment.Spec.Template = workload("app", "secondary-scheduler", corev1.PodSpec{
		Containers: []corev1.Container{{Name: "secondary-scheduler", Image: "old", Env: []corev1.EnvVar{{Name: "PFP_STATUS_DUMP", Value: "/run"}}}},
	})
	policy := &mcov1.MachineConfig{ObjectMeta: owned(machineConfig("worker").ObjectMeta, nro)}
	policy.Spec.Config.Raw = []byte(`{"ignition": {"version": "3.2.0"}}`)
	wide := []rbacv1.PolicyRule{{APIGroups: []string{""}, Resources: []string{"pods", "endpoints"}, Verbs: []string{"delete", "create"}}}
	return []client.Object{
		ds, deployment, policy,
		&corev1.ConfigMap{ObjectMeta: owned(configMap("worker").ObjectMeta, kubeletConfig), Data: map[string]string{"config.yaml": "old"}},
		&corev1.ServiceAccount{ObjectMeta: owned(inNamespace("rte"), nro)},
		&rbacv1.Role{ObjectMeta: owned(inNamespace("rte"), nro), Rules: wide},
		&rbacv1.ClusterRole{ObjectMeta: owned(named("topology-aware-scheduler"), nrs), Rules: wide},
		&rbacv1.ClusterRoleBinding{
			ObjectMeta: owned(named("topology-aware-scheduler"), nrs), RoleRef: rbacv1.RoleRef{Kind: "ClusterRole", Name: "topology-aware-scheduler"},
			Subjects: []rbacv1.Subject{{Kind: "ServiceAccount", Namespace: namespace, Name: "secondary-scheduler"}},
		},
		&corev1.Service{ObjectMeta: owned(inNamespace("numaresources-rte-metrics-service"), nro), Spec: corev1.ServiceSpec{
			Ports: []corev1.ServicePort{{Name: "metrics-port", Port: 2112, TargetPort: intstr.FromString("metrics-port")}},
		}},
	}
}

var _ = Describe("adoption", func() {
	setUp := func() (nro, nrs, config client.Object) {
		nro, nrs, config = operator(withPolicy("worker")), scheduler(), kubeletConfig("tuning", "worker", aligning)
		create(mcp("worker"), node("n1", "worker"), nro, nrs, config)
		rollPool("worker", 3, true)
		return nro, nrs, config
	}
	converge := func() *manager {
		m := start(platform.OpenShift)
		awaitAvailable(operator())
		awaitAvailable(scheduler())
		m.rest()
		return m
	}

	DescribeTable("takes objects over in place, with no reboot and no report lost",
		func(fieldManager string) {
			setUp()
			converge().stop()
			fresh := snapshot()
			delete(fresh, "MachineConfig 51-numaresourcesoperator-worker")
			wipe()

			theirs := predecessorObjects(setUp())
			report := &nrtv1alpha2.NodeResourceTopology{ObjectMeta: named("n1"), Zones: nrtv1alpha2.ZoneList{{Name: "node-0", Type: "Node"}}}
			uids := map[client.Object]types.UID{}
			for _, obj := range append(theirs, report) {
				Expect(admin.Create(ctx, obj, client.FieldOwner(fieldManager))).To(Succeed())
				uids[obj] = obj.GetUID()
			}
			rollPool("worker", 1, true) // busy with something else
			m := converge()

			Expect(snapshot()).To(BeComparableTo(fresh), "nothing of the predecessor lingers")
			for obj, uid := range uids {
				Expect(fetch(obj).GetUID()).To(Equal(uid))
			}
			Expect(m.Writes()).NotTo(ContainElement(Or(ContainSubstring("machineconfigs"), ContainSubstring("/noderesourcetopologies/"))))
			Expect(conditionOf(operator(), v1.ConditionSELinuxPolicyCurrent)()).To(is("False", v1.ReasonPolicyKept))
		},
		Entry("from its current releases", "numaresources-operator"),
		Entry("whatever its program was called", "manager"),
	)

	It("keeps what belongs to others", func() {
		for _, obj := range predecessorObjects(setUp()) {
			Expect(admin.Create(ctx, obj, client.FieldOwner("numaresources-operator"))).To(Succeed())
		}
		account := &corev1.ServiceAccount{ObjectMeta: inNamespace("rte")}
		editAs("openshift-controller-manager", account, func(sa *corev1.ServiceAccount) { sa.ImagePullSecrets = []corev1.LocalObjectReference{{Name: "pull"}} })
		edit(daemonSet("worker"), func(ds *appsv1.DaemonSet) { ds.Labels = map[string]string{"team": "ran"} })
		converge()
		Expect(fetch(account).ImagePullSecrets).To(HaveLen(1))
		Expect(fetch(daemonSet("worker")).Labels).To(HaveKey("team"))
	})

	It("never deletes a MachineConfig that it did not make, and says that none needs it", func() {
		for _, obj := range predecessorObjects(setUp()) {
			Expect(admin.Create(ctx, obj, client.FieldOwner("numaresources-operator"))).To(Succeed())
		}
		create(customPool("cnf"))
		edit(machineConfig("worker"), func(mc *mcov1.MachineConfig) {
			mc.Labels = map[string]string{"machineconfiguration.openshift.io/role": "worker"}
		})
		setGroups(byName("worker"))
		m := converge()
		Expect(conditionOf(operator(), v1.ConditionSELinuxPolicyCurrent)()).To(is("False", v1.ReasonPolicyKept,
			"51-numaresourcesoperator-worker is not Nearside's", "deleting it reboots pool cnf, pool worker"))
		setGroups()
		awaitAvailable(operator())
		Expect(m.rest()).NotTo(ContainElement(ContainSubstring("machineconfigs")))
	})

	Describe("beside the other manager's lease", func() {
		leaseIn := func(namespace string, renewed time.Time, seconds int32) *coordinationv1.Lease {
			Expect(client.IgnoreAlreadyExists(admin.Create(ctx, &corev1.Namespace{ObjectMeta: named(namespace)}))).To(Succeed())
			lease := &coordinationv1.Lease{
				ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "0e2a6bd3.openshift-kni.io"},
				Spec:       coordinationv1.LeaseSpec{HolderIdentity: new("their-pod"), LeaseDurationSeconds: &seconds, RenewTime: new(metav1.NewMicroTime(renewed))},
			}
			create(lease)
			DeferCleanup(remove, lease)
			return lease
		}

		It("says so once, writes nothing else, and takes over when the lease runs out", func() {
			lease := leaseIn("openshift-numaresources", time.Now(), 300)
			setUp()
			m := start(platform.OpenShift)
			awaitDegraded(operator(), v1.ReasonAnotherOperator, "their-pod holds lease openshift-numaresources/", "delete its Subscription")
			awaitDegraded(scheduler(), v1.ReasonAnotherOperator)
			writes := m.rest()
			Expect(writes).To(HaveEach(Or(HaveSuffix("/status"), HaveSuffix("/events"))))

			By("leaving the states to the other manager once that has written them")
			recovered := metav1.Condition{Type: "Degraded", Status: metav1.ConditionFalse, Reason: "Degraded"}
			editStatus(operator(), func(nro *v1.NUMAResourcesOperator) { meta.SetStatusCondition(&nro.Status.Conditions, recovered) })
			editStatus(scheduler(), func(nrs *v1.NUMAResourcesScheduler) { meta.SetStatusCondition(&nrs.Status.Conditions, recovered) })
			Expect(m.rest()).To(Equal(writes))
			Expect(conditionOf(operator(), v1.ConditionTakeoverBlocked)()).To(is("True", v1.ReasonAnotherOperator))
			Expect(conditionMetric("NUMAResourcesOperator")()).To(ContainElement("Degraded=True"))

			edit(lease, func(l *coordinationv1.Lease) {
				l.Spec.LeaseDurationSeconds, l.Spec.RenewTime = new(int32(1)), new(metav1.NowMicro())
			})
			Expect(awaitAvailable(operator()).Status.Conditions).NotTo(ContainElement(HaveField("Type", v1.ConditionTakeoverBlocked)))
			awaitAvailable(scheduler())
			fetch(configMap("worker"))
		})

		It("is not held back by a tenant's, by an endless one, or by one from the future", func() {
			leaseIn("default", time.Now(), 300)
			leaseIn(namespace, time.Now().Add(-time.Hour), 2_000_000_000)
			leaseIn("openshift-numaresources", time.Now().Add(time.Hour), 137)
			setUp()
			converge()
			fetch(configMap("worker"))
		})
	})
})
