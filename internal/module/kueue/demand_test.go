package kueue_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/nearside-operator/nearside/internal/ledger"
	"github.com/nearside-operator/nearside/internal/ledger/ledgertest"
	"github.com/nearside-operator/nearside/internal/machine"
	"github.com/nearside-operator/nearside/internal/module/kueue"
	"github.com/nearside-operator/nearside/internal/module/kueue/kueuetest"
	api "github.com/nearside-operator/nearside/internal/module/kueue/v1beta2"
	"github.com/nearside-operator/nearside/internal/numa"
	"github.com/nearside-operator/nearside/internal/placement"
	"github.com/nearside-operator/nearside/internal/wellknown"
)

// assign has Kueue put so many pods on n0, n1 and so on.
func assign(w *api.Workload, counts ...int32) *api.Workload {
	hosts := &api.IndividualValues{Prefix: "n", Roots: []string{"0", "1", "2"}[:len(counts)]}
	w.Status.Admission.PodSetAssignments[0].TopologyAssignment = &api.TopologyAssignment{
		Levels: []string{"kind", corev1.LabelHostname},
		Slices: []api.TopologySlice{{
			DomainCount: int32(len(counts)), PodCounts: api.PodCounts{Individual: counts},
			ValuesPerLevel: []api.LevelValues{{Universal: new(kueuetest.FlavorName)}, {Individual: hosts}},
		}},
	}
	return w
}

var _ = Describe("the pods of a Workload", func() {
	var (
		s *scene
		w *api.Workload
	)
	BeforeEach(func() {
		s, w = nodes(2), workload("job", 4, 5)
		Expect(s.answer(w)).To(be(api.Ready, "4 of 4"))
	})
	cpus := func(amount string) corev1.ResourceList {
		return corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(amount)}
	}
	apartInRack := func(app string) *corev1.Affinity {
		selector := &metav1.LabelSelector{MatchLabels: map[string]string{"app": app}}
		terms := []corev1.PodAffinityTerm{{TopologyKey: "rack", LabelSelector: selector}}
		return &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{RequiredDuringSchedulingIgnoredDuringExecution: terms}}
	}

	It("go only to the flavor's nodes, and as many as were admitted", func() {
		s.Nodes[1].Labels["kind"] = "other"
		Expect(s.answer(w)).To(be(api.Retry, "2 of 4"))
		w.Status.Admission.PodSetAssignments[0].Count = new(int32(2))
		Expect(s.answer(w)).To(be(api.Ready))
	})

	It("get the flavor's tolerations", func() {
		s.Nodes[0].Spec.Taints = []corev1.Taint{{Key: "reserved", Effect: corev1.TaintEffectNoSchedule}}
		Expect(s.answer(w)).To(be(api.Retry, "2 of 4"))
		s.Flavors[0].Spec.Tolerations = []corev1.Toleration{{Key: "reserved"}}
		Expect(s.answer(w)).To(be(api.Ready))
	})

	It("get what other checks add", func() {
		s.Nodes[0].Spec.Taints = []corev1.Taint{{Key: "reserved", Effect: corev1.TaintEffectNoSchedule}}
		updates := []api.PodSetUpdate{{Name: "main", Tolerations: []corev1.Toleration{{Key: "reserved"}}}}
		w.Status.AdmissionChecks = append(w.Status.AdmissionChecks, api.Check{Name: "other", State: api.Ready, PodSetUpdates: updates})
		Expect(s.answer(w)).To(be(api.Ready))
		updates[0].NodeSelector = map[string]string{corev1.LabelHostname: "n1"}
		Expect(s.answer(w)).To(be(api.Retry, "2 of 4", "is n1"))
	})

	It("of all sets must fit together", func() {
		driver := workload("", 1, 4)
		driver.Spec.PodSets[0].Name, driver.Status.Admission.PodSetAssignments[0].Name = "driver", "driver"
		w.Spec.PodSets = append(w.Spec.PodSets, driver.Spec.PodSets...)
		w.Status.Admission.PodSetAssignments = append(w.Status.Admission.PodSetAssignments, driver.Status.Admission.PodSetAssignments...)
		Expect(s.answer(w)).To(be(api.Retry, "4 of 5", "set driver"))
	})

	It("go to the domains that Kueue has assigned, where bound ones have their places", func() {
		Expect(s.answer(assign(w, 3, 1))).To(be(api.Retry, "topology domain", "is n0"))
		Expect(s.answer(assign(w, 2, 2))).To(be(api.Ready))

		earlier := passed(assign(workload("earlier", 3, 5), 1, 2))
		s.bind(earlier, "n0", "n1")
		Expect(s.answer(assign(workload("next", 1, 5), 1), earlier)).To(be(api.Ready))
		Expect(s.answer(assign(workload("next", 1, 5), 0, 1), earlier)).To(be(api.Retry))
	})

	It("get the overhead of their RuntimeClass", func() {
		templateOf(w).Spec.RuntimeClassName = new("sandbox")
		Expect(s.answer(w)).To(be(api.Retry, `there is no RuntimeClass "sandbox"`))
		s.RuntimeClasses = []nodev1.RuntimeClass{{ObjectMeta: metav1.ObjectMeta{Name: "sandbox"}, Overhead: &nodev1.Overhead{PodFixed: cpus("4")}}}
		Expect(s.answer(w)).To(be(api.Retry, "2 of 4", "the pod needs 9 CPUs"))
	})

	It("get the defaults of their namespace", func() {
		w = workload("job", 5, 5)
		delete(limitsOf(w, 0), corev1.ResourceCPU)
		defaults := []corev1.LimitRangeItem{{Type: corev1.LimitTypeContainer, Default: cpus("5"), DefaultRequest: cpus("5")}}
		s.LimitRanges = []corev1.LimitRange{{ObjectMeta: metav1.ObjectMeta{Namespace: "other"}, Spec: corev1.LimitRangeSpec{Limits: defaults}}}
		Expect(s.answer(w)).To(be(api.Ready))
		s.LimitRanges[0].Namespace = w.Namespace
		Expect(s.answer(w)).To(be(api.Retry, "4 of 5", "5 CPUs in one zone"))
	})

	It("are held to the alignment that their template, or a plain pod itself, asks for", func() {
		for _, report := range s.reports {
			report.Config.TopologyPolicy = numa.PolicyBestEffort
		}
		w = workload("job", 5, 5)
		Expect(s.answer(w)).To(be(api.Ready))
		templateOf(w).Annotations = map[string]string{wellknown.AlignmentAnnotation: "required"}
		Expect(s.answer(w)).To(be(api.Retry, "4 of 5"))

		gated := kueuetest.PodOf(w, "gated", "")
		gated.Annotations, templateOf(w).Annotations = templateOf(w).Annotations, nil
		s.add(gated)
		w.OwnerReferences = []metav1.OwnerReference{{Kind: "Pod", UID: types.UID("gated")}}
		Expect(s.answer(w)).To(be(api.Retry, "4 of 5"))
	})

	It("go to nodes in no node group only as they would under the scheduler", func() {
		clear(s.reports)
		templateOf(w).Spec.SchedulerName = ""
		Expect(s.answer(w)).To(be(api.Retry, "no exporter"))
		s.Selection = ledger.Selection{}
		Expect(s.answer(w)).To(be(api.Ready))
		Expect(s.answer(workload("aligned", 4, 5))).To(be(api.Retry, "in no node group"))
	})

	DescribeTable("keep apart from a pod on another flavor's node", func(theirs, ours *corev1.Affinity) {
		s.Nodes[0].Labels["rack"], s.Nodes[1].Labels["rack"], s.Nodes[1].Labels["kind"] = "a", "a", "other"
		neighbour := ledgertest.Pod("neighbour", ledgertest.Zone{CPUs: 1})
		neighbour.Labels, neighbour.Spec.NodeName, neighbour.Spec.Affinity = map[string]string{"app": "theirs"}, "n1", theirs
		s.add(neighbour)
		w = workload("job", 1, 5)
		templateOf(w).Labels, templateOf(w).Spec.Affinity = map[string]string{"app": "ours"}, ours
		Expect(s.answer(w)).To(be(api.Retry, "apart from"))
	}, Entry("by its rule", apartInRack("ours"), nil), Entry("by their own", nil, apartInRack("theirs")))

	DescribeTable("leave to pods that pin nothing", func(change func(theirs, ours *corev1.Container), lack string) {
		plain := &corev1.Pod{Spec: corev1.PodSpec{NodeName: "n0", Containers: []corev1.Container{{Name: "app"}}}}
		w = workload("job", 2, 5)
		s.Nodes, s.Nodes[0].Status.Allocatable[corev1.ResourcePods] = s.Nodes[:1], resource.MustParse("4")
		change(&plain.Spec.Containers[0], &templateOf(w).Spec.Containers[0])
		for _, plain.Name = range []string{"a", "b", "c"} {
			s.add(plain)
		}
		Expect(s.answer(w)).To(be(api.Retry, lack))
	},
		Entry("their places", func(_, _ *corev1.Container) {}, "as many pods as it may"),
		Entry("their requests", func(theirs, _ *corev1.Container) { theirs.Resources.Requests = cpus("4") }, "the whole node has 4 free"),
		Entry("their host ports", func(theirs, ours *corev1.Container) {
			theirs.Ports = []corev1.ContainerPort{{HostPort: 80}}
			ours.Ports = theirs.Ports
		}, "0 of 2"),
	)

	It("go where their volume is, or are passed with a word", func() {
		claim := corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: "data"}}
		templateOf(w).Spec.Volumes = []corev1.Volume{{Name: "data", VolumeSource: claim}}
		Expect(kueue.NewRound(batchOf(w), &s.Objects).Claims()).To(HaveKey(types.NamespacedName{Namespace: w.Namespace, Name: "data"}))
		Expect(s.answer(w)).To(be(api.Ready, "not judged: volume data"))

		onFirst := corev1.NodeSelectorRequirement{Key: corev1.LabelHostname, Operator: corev1.NodeSelectorOpIn, Values: []string{"n0"}}
		affinity := &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchExpressions: []corev1.NodeSelectorRequirement{onFirst}}}}
		s.volumes.Claims, s.volumes.Volumes = make([]corev1.PersistentVolumeClaim, 1), make([]corev1.PersistentVolume, 1)
		s.volumes.Claims[0].Namespace, s.volumes.Claims[0].Name, s.volumes.Claims[0].Spec.VolumeName = w.Namespace, "data", "local"
		s.volumes.Volumes[0].Name, s.volumes.Volumes[0].Spec.NodeAffinity = "local", &corev1.VolumeNodeAffinity{Required: affinity}
		Expect(s.answer(w)).To(be(api.Retry, "2 of 4"))
	})

	It("are judged with their DRA devices", func() {
		limitsOf(w, 0)[ledgertest.GPU] = resource.MustParse("3")
		group := machine.Group{Zones: 2, DRADevices: []machine.DRADevices{
			{Driver: machine.NVIDIADriver, PerZone: machine.Each(2), ExtendedResourceName: string(ledgertest.GPU)},
		}}
		s.DeviceClasses = machine.Fleet{group}.DeviceClasses()
		s.DRA = &placement.DRA{Classes: s.DeviceClasses, Slices: machine.Slices(s.Nodes[0].Name, 1, group.DRA())}
		Expect(kueue.NewRound(batchOf(w), &s.Objects).NeedsDRA()).To(BeTrue())
		Expect(s.answer(w)).To(be(api.Rejected, "needs 3"), "a device plugin serves them")
		for _, node := range s.Nodes {
			delete(node.Status.Allocatable, ledgertest.GPU)
		}
		Expect(s.answer(w)).To(be(api.Retry, "1 of ", "the pod needs 3 devices for example.com/gpu; the whole node has 1 free"))
		limitsOf(w, 0)[ledgertest.GPU] = resource.MustParse("1")
		s.DRA.Slices = append(s.DRA.Slices, machine.Slices(s.Nodes[1].Name, 1, group.DRA())...)
		Expect(s.answer(w)).To(be(api.Ready))
	})

	It("are passed with a word if the cluster does not serve their claims", func() {
		templateOf(w).Spec.ResourceClaims = []corev1.PodResourceClaim{{Name: "nic"}}
		Expect(s.answer(w)).To(be(api.Ready, "not judged: resource claims"))
	})

	DescribeTable("that cannot be worked out get the cause, and stop no other Workload", func(spoil func(*api.Workload), cause string) {
		spoil(w)
		Expect(s.judge(w, workload("next", 4, 5))).To(And(HaveKeyWithValue("job", be(api.Retry, cause)), HaveKeyWithValue("next", be(api.Ready))))
	},
		Entry(nil, func(w *api.Workload) { w.Status.Admission.PodSetAssignments[0].Flavors["memory"] = "gone" }, "no ResourceFlavor gone"),
		Entry(nil, func(w *api.Workload) { w.Spec.PodSets[0].Name = "other" }, "names pod set main"),
		Entry(nil, func(w *api.Workload) {
			assign(w, 2, 2).Status.Admission.PodSetAssignments[0].TopologyAssignment.Slices[0].DomainCount = 3
		}, "lists differ in length"),
		Entry(nil, func(w *api.Workload) {
			Expect(templateOf(w).UnmarshalJSON([]byte(`{"spec": {"overhead": {"cpu": "1e-999999999"}}}`))).To(Succeed())
		}, "template cannot be read"),
	)
})
