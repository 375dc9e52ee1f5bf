package kueue

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	resourcev1 "k8s.io/api/resource/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"

	"github.com/nearside-operator/nearside/internal/machine"
	"github.com/nearside-operator/nearside/internal/module/kueue"
	"github.com/nearside-operator/nearside/internal/module/kueue/kueuetest"
	api "github.com/nearside-operator/nearside/internal/module/kueue/v1beta2"
	"github.com/nearside-operator/nearside/internal/numa"
	"github.com/nearside-operator/nearside/internal/testcluster"
	. "github.com/nearside-operator/nearside/internal/testcluster/helpers"
	"github.com/nearside-operator/nearside/internal/wellknown"
)

// reserve creates a Workload, and gives it quota as Kueue would.
func reserve(ctx context.Context, w *api.Workload) *api.Workload {
	GinkgoHelper()
	status := *w.Status.DeepCopy()
	create(ctx, w)
	w.Status = status
	Expect(cluster.Client.Status().Update(ctx, w)).To(Succeed())
	return w
}

func stored(ctx context.Context, w *api.Workload) *api.Workload {
	GinkgoHelper()
	now := &api.Workload{}
	Expect(cluster.Client.Get(ctx, client.ObjectKeyFromObject(w), now)).To(Succeed())
	return now
}

// answerTo waits until the Workload's first check has one.
func answerTo(ctx context.Context, w *api.Workload) (check api.Check) {
	GinkgoHelper()
	Eventually(func() string {
		check = stored(ctx, w).Status.AdmissionChecks[0]
		return check.Message
	}).ShouldNot(BeEmpty())
	return check
}

func conditionsOf(ctx context.Context, name string) []metav1.Condition {
	var check api.AdmissionCheck
	Expect(cluster.Client.Get(ctx, client.ObjectKey{Name: name}, &check)).To(Succeed())
	return check.Status.Conditions
}

// The cluster has two nodes, with room for four pods of 5 CPUs.
var _ = Describe("the module", Ordered, func() {
	var running manager
	restart := func() {
		running.stop()
		running = startManager(Module.Module)
	}
	workload := kueuetest.Workload

	BeforeAll(func(ctx SpecContext) {
		startCluster()
		for _, name := range []string{"n0", "n1"} {
			node, report := kueuetest.Node(name)
			create(ctx, node, &numa.Topology{NodeResourceTopology: *Must(numa.Encode(report))})
			node.Spec.Taints = nil // no controller lifts the taint of a new node
			Expect(cluster.Client.Update(ctx, node)).To(Succeed())
		}
		create(ctx, &rbacv1.ClusterRoleBinding{
			ObjectMeta: metav1.ObjectMeta{Name: Module.ClusterRoleBinding()}, RoleRef: rbacv1.RoleRef{Kind: "ClusterRole", Name: Module.ClusterRole()},
			Subjects: []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: testcluster.Namespace, Name: wellknown.ManagerName}},
		})
		running = startManager(Module.Module)
		DeferCleanup(func() { running.stop() })
	})

	AfterEach(func(ctx SpecContext) {
		Expect(running.Forbidden()).To(BeEmpty())
		inDefault := client.InNamespace(metav1.NamespaceDefault)
		Expect(cluster.Client.DeleteAllOf(ctx, &api.Workload{}, inDefault)).To(Succeed())
		Expect(cluster.Client.DeleteAllOf(ctx, &corev1.Pod{}, inDefault, client.GracePeriodSeconds(0))).To(Succeed())
	})

	It("starts when Kueue's CRDs come, and activates only its own checks", func(ctx SpecContext) {
		Eventually(running.Writes).Should(ContainElement(HaveSuffix("selfsubjectrulesreviews")))
		Must(envtest.InstallCRDs(cluster.Config, envtest.CRDInstallOptions{CRDs: kueueCRDs("workloads", "admissionchecks", "resourceflavors"), MaxTime: time.Minute}))
		create(ctx, kueuetest.Flavor(),
			&api.AdmissionCheck{ObjectMeta: metav1.ObjectMeta{Name: "other"}, Spec: api.AdmissionCheckSpec{ControllerName: "example.com/other"}},
			&api.AdmissionCheck{ObjectMeta: metav1.ObjectMeta{Name: kueuetest.Check}, Spec: api.AdmissionCheckSpec{ControllerName: kueue.ControllerName}})
		Eventually(conditionsOf).WithArguments(ctx, kueuetest.Check).
			Should(ConsistOf(And(HaveField("Type", api.ConditionActive), HaveField("Status", metav1.ConditionTrue))))
		Expect(conditionsOf(ctx, "other")).To(BeEmpty())
	})

	It("passes of a burst just as many as fit, and then writes nothing", func(ctx SpecContext) {
		var burst []*api.Workload
		for i := range 12 {
			burst = append(burst, reserve(ctx, workload(fmt.Sprint("burst-", i), 1, 5)))
		}
		waiting := workload("waiting", 1, 5)
		waiting.Status.AdmissionChecks = append(waiting.Status.AdmissionChecks, api.Check{Name: "other", State: api.Pending, LastTransitionTime: metav1.Now()})
		states := map[api.CheckState]int{}
		for _, w := range append(burst, reserve(ctx, waiting)) {
			states[answerTo(ctx, w).State]++
		}
		Expect(states).To(Equal(map[api.CheckState]int{api.Ready: 4, api.Retry: 8, api.Pending: 1}))

		restart()
		last := reserve(ctx, workload("last", 1, 5))
		Expect(answerTo(ctx, last).State).To(Equal(api.Retry))
		patches := func() []string {
			return slices.DeleteFunc(running.Writes(), func(request string) bool { return !strings.Contains(request, api.GroupVersion.Group) })
		}
		Eventually(patches).ShouldNot(BeEmpty())
		Consistently(patches, "1500ms").Should(ConsistOf(HaveSuffix("/workloads/last/status")))
	})

	It("has Kueue mark the pods, and counts bound ones once after a restart", func(ctx SpecContext) {
		first := reserve(ctx, workload("first", 3, 5))
		Expect(answerTo(ctx, first).PodSetUpdates).To(ConsistOf(api.PodSetUpdate{Name: "main", Annotations: map[string]string{api.WorkloadAnnotation: "first"}}))
		create(ctx, kueuetest.PodOf(first, "bound-0", "n0"), kueuetest.PodOf(first, "bound-1", "n1"), kueuetest.PodOf(first, "unbound", ""))
		restart()
		Expect(answerTo(ctx, reserve(ctx, workload("two", 2, 5))).Message).To(HavePrefix("1 of 2 pods fit now, beside 1 that have passed"))
		Expect(answerTo(ctx, reserve(ctx, workload("one", 1, 5))).State).To(Equal(api.Ready))
	})

	It("delays each retry longer, tells the job why, and has the quota given back for the delay", func(ctx SpecContext) {
		w := workload("large", 5, 5)
		w.OwnerReferences = []metav1.OwnerReference{{APIVersion: "batch/v1", Kind: "Job", Name: "train", UID: "train"}}
		w.Status.AdmissionChecks[0].RetryCount = 2
		w.Status.AdmissionChecks = append(w.Status.AdmissionChecks, api.Check{Name: "other", State: api.Ready, LastTransitionTime: metav1.Now()})
		check := answerTo(ctx, reserve(ctx, w))
		Expect(check).To(And(HaveField("State", api.Retry), HaveField("RequeueAfterSeconds", BeEquivalentTo(20))))
		Eventually(eventsOf).WithArguments(ctx, "Job", "train").Should(ConsistOf("NoRoomInZones: " + check.Message))

		w = stored(ctx, w)
		Expect(w.Status.AdmissionChecks[1].State).To(Equal(api.Ready))
		w.Status.RequeueState.RequeueAt = metav1.NewTime(check.LastTransitionTime.Add(20 * time.Second))
		Expect(cluster.Client.Status().Update(ctx, w)).To(Succeed())
		Eventually(func() *metav1.Condition {
			return meta.FindStatusCondition(stored(ctx, w).Status.Conditions, api.ConditionEvicted)
		}).
			Should(And(Not(BeNil()), HaveField("Reason", api.ReasonAdmissionCheck), HaveField("Message", check.Message)))
		Expect(stored(ctx, w).Status.AdmissionChecks).To(HaveExactElements(
			And(HaveField("State", api.Pending), HaveField("RetryCount", BeEquivalentTo(3))), HaveField("State", api.Pending)))
	})

	It("rejects what no node could take, and reads on past a quantity that cannot be parsed", func(ctx SpecContext) {
		odd := workload("odd", 1, 5)
		status := *odd.Status.DeepCopy()
		create(ctx, odd)
		overhead := `[{"op": "add", "path": "/spec/podSets/0/template/spec/overhead", "value": {"cpu": "1e1.5"}}]`
		Expect(cluster.Client.Patch(ctx, odd, client.RawPatch(types.JSONPatchType, []byte(overhead)))).To(Succeed())
		before := odd.DeepCopy()
		odd.Status = status
		Expect(cluster.Client.Status().Patch(ctx, odd, client.MergeFrom(before))).To(Succeed())
		Expect(answerTo(ctx, odd).Message).To(ContainSubstring("its template cannot be read"))

		Expect(answerTo(ctx, reserve(ctx, workload("wide", 1, 10))).State).To(Equal(api.Rejected))
		Eventually(eventsOf).WithArguments(ctx, "Workload", "wide").Should(ConsistOf(HavePrefix("NeverFitsZones: no node of flavor pinned")))
	})

	It("reads the claim templates and the DRA devices of a pod", func(ctx SpecContext) {
		group := machine.Group{Zones: 1, DRADevices: []machine.DRADevices{{Driver: machine.NVIDIADriver, PerZone: machine.Each(1)}}}
		template := &resourcev1.ResourceClaimTemplate{ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: "gpu"}}
		template.Spec.Spec.Devices.Requests = []resourcev1.DeviceRequest{{Name: "gpu", Exactly: &resourcev1.ExactDeviceRequest{DeviceClassName: machine.NVIDIADriver}}}
		var nodes corev1.NodeList
		Expect(cluster.Client.List(ctx, &nodes)).To(Succeed())
		create(ctx, &machine.Fleet{group}.DeviceClasses()[0], &machine.Slices(nodes.Items[0].Name, 1, group.DRA())[0], template)
		restart() // the cache then has them

		w := workload("claiming", 2, 1)
		w.Spec.PodSets[0].Template.Spec.ResourceClaims = []corev1.PodResourceClaim{{Name: "gpu", ResourceClaimTemplateName: &template.Name}}
		Expect(answerTo(ctx, reserve(ctx, w)).Message).To(And(HavePrefix("1 of 2 pods fit"), ContainSubstring("of class gpu.nvidia.com")))
	})

	It("reads the volumes of a pod's claims, and names those that are missing or misnamed", func(ctx SpecContext) {
		size, modes := corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("1Gi")}, []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce}
		claim := &corev1.PersistentVolumeClaim{
			ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: "bound"},
			Spec:       corev1.PersistentVolumeClaimSpec{VolumeName: "disk", AccessModes: modes, Resources: corev1.VolumeResourceRequirements{Requests: size}},
		}
		create(ctx, claim, &corev1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: "disk"}, Spec: corev1.PersistentVolumeSpec{
			Capacity: size, AccessModes: modes, PersistentVolumeSource: corev1.PersistentVolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: "/disk"}},
		}})
		claim.Status.Phase = corev1.ClaimBound
		Expect(cluster.Client.Status().Update(ctx, claim)).To(Succeed())

		w := workload("stateful", 1, 5)
		for i, name := range []string{"missing", "../misnamed", "bound"} {
			source := corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: name}}
			spec := &w.Spec.PodSets[0].Template.Spec
			spec.Volumes = append(spec.Volumes, corev1.Volume{Name: fmt.Sprint("v", i), VolumeSource: source})
		}
		Expect(answerTo(ctx, reserve(ctx, w)).Message).To(HaveSuffix("not judged: volume v0, volume v1"))
	})

	It("has no right to Kueue's objects while off, and asks for none", func(ctx SpecContext) {
		running.stop()
		Expect(cluster.Client.Delete(ctx, &rbacv1.ClusterRoleBinding{ObjectMeta: metav1.ObjectMeta{Name: Module.ClusterRoleBinding()}})).To(Succeed())
		asManager := Must(client.New(Must(cluster.As(ctx, wellknown.ManagerName, nil)), client.Options{Scheme: cluster.Scheme}))
		forbidden := MatchError(apierrors.IsForbidden, "IsForbidden")
		Eventually(asManager.List).WithArguments(ctx, &api.WorkloadList{}).Should(forbidden)
		Expect(asManager.List(ctx, &api.AdmissionCheckList{})).To(forbidden)
		check := &api.AdmissionCheck{ObjectMeta: metav1.ObjectMeta{Name: kueuetest.Check}}
		Expect(asManager.Status().Patch(ctx, check, client.RawPatch(types.MergePatchType, []byte("{}")))).To(forbidden)

		running = startManager()
		Consistently(running.All, "1s").ShouldNot(ContainElement(ContainSubstring(api.GroupVersion.Group)))
	})
})
