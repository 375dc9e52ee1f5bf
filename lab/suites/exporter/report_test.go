package exporter_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"

	"github.com/k8stopologyawareschedwg/noderesourcetopology-api/pkg/apis/topology/v1alpha2"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/nearside-operator/nearside/api/nodetopology/v1"
	"github.com/nearside-operator/nearside/internal/numa"
	. "github.com/nearside-operator/nearside/internal/testcluster/helpers"
	"github.com/nearside-operator/nearside/lab/internal/bench/exporterbench"
	"github.com/nearside-operator/nearside/lab/internal/managers"
	"github.com/nearside-operator/nearside/lab/internal/node"
)

var _ = DescribeTableSubtree("Without polling or a notifier", func(group v1.NodeGroup, exact bool) {
	It("the report follows pods that start, end, are re-created or are static, and no write is refused", func(ctx SpecContext) {
		h := newHost(ctx)
		h.Kubelet.ListEndedPods(true)
		h.export(exporterbench.Exporter{Group: group})
		Expect(Must(h.report()).Inexact).To(when(exact, BeEmpty()))
		cpus := h.available(corev1.ResourceCPU)

		By("counting what an init container still holds")
		first := h.pod("app", "2")
		first.Spec.InitContainers = []corev1.Container{container("init", "5", "1Gi")}
		h.create(first)
		Eventually(h.report).Should(listPods(first))
		Expect(cpus()).To(Equal([]int64{3, 8}))

		By("telling a pod from its namesake")
		h.remove(first)
		second := h.create(h.pod("app", "1"))
		Eventually(h.report).Should(listPods(second))
		Expect(cpus()).To(Equal([]int64{7, 8}))

		By("freeing a finished pod that an old kubelet still lists")
		job := h.pod("job", "8")
		job.Annotations = map[string]string{node.RunFor: "300ms"}
		h.await(h.create(job), corev1.PodSucceeded)
		mirror := Must(h.AddStaticPod(ctx, h.pod("static", "8")))
		Eventually(h.report).Should(listPods(second, mirror))
		Expect(cpus()).To(Equal([]int64{7, 0}))

		By("noticing an end that is the only change")
		Expect(h.RemoveStaticPod(ctx, mirror)).To(Succeed())
		Eventually(h.available(corev1.ResourceMemory)).Should(Equal([]int64{14 * gi, 16 * gi}))
		Expect(h.writes()).To(HaveEach(BeNumerically("<", 300)))
	})

	It("every report during churn is a state that the kubelet has been in", func(ctx SpecContext) {
		h := newHost(ctx, func(s *node.Spec) { s.Machine = managers.Shape{Zones: 2, CoresPerZone: 48, Memory: 128 * gi}.Machine() })
		h.export(exporterbench.Exporter{Group: group})
		reports := Must(rig.Client.Watch(ctx, &v1alpha2.NodeResourceTopologyList{}, client.MatchingFields{"metadata.name": h.Name}))
		defer reports.Stop()

		random := rand.New(rand.NewPCG(1, 2))
		var pods []*corev1.Pod
		removed := map[types.UID]bool{}
		for i := range 40 {
			pod := h.pod(fmt.Sprint("p", i), "1")
			pod.Spec.Containers = append(pod.Spec.Containers, container("second", "1", "1Gi"))
			if i%8 == 3 { // refused after its first container was served
				pod.Spec.Containers[1] = container("second", "49", "1Gi")
				h.create(pod)
				continue
			}
			if pods = append(pods, h.create(pod)); i%4 == 0 {
				h.await(pod, corev1.PodRunning)
			}
			if victim := pods[random.IntN(len(pods))]; i%3 == 0 && !removed[victim.UID] {
				h.remove(victim)
				removed[victim.UID] = true
			}
		}
		left := slices.DeleteFunc(slices.Clone(pods), func(p *corev1.Pod) bool { return removed[p.UID] })
		Eventually(h.report).Should(listPods(left...))
		last := Must(h.report())
		for _, holding := range last.Pods {
			var cpus []int
			for placement := range maps.Values(h.Kubelet.Placement(holding.UID)) {
				cpus = append(cpus, placement.CPUs.List()...)
			}
			Expect(holding.CPUs().IDs()).To(ConsistOf(cpus))
		}

		for event := range reports.ResultChan() {
			report := Must(numa.Decode(event.Object.(*v1alpha2.NodeResourceTopology)))
			Expect(report.Inexact).To(when(exact, BeEmpty()))
			listed := map[types.UID]int{}
			for _, holding := range report.Pods {
				listed[holding.UID] = holding.CPUs().Len()
			}
			later := false
			for _, pod := range slices.Backward(pods) {
				cpus, ok := listed[pod.UID]
				later = later || ok
				Expect(cpus == 2 || cpus == 0 && removed[pod.UID] || !later).To(BeTrue(), "%s has %d CPUs in report %d", pod.Name, cpus, report.Sequence)
				delete(listed, pod.UID)
			}
			Expect(listed).To(BeEmpty(), "a refused pod is listed")
			if report.Sequence == last.Sequence {
				break
			}
		}
	})
},
	Entry("with the state files", v1.NodeGroup{}, true),
	Entry("without the state files", withoutMirror, false),
)

var _ = Describe("The standard fields", func() {
	It("describe sparse and CPU-less zones, odd page sizes, and devices on unknown zones", func(ctx SpecContext) {
		h := newHost(ctx, func(s *node.Spec) {
			s.Machine = managers.Shape{Zones: 3, CoresPerZone: 9, Memory: 16 * gi, HugePages: map[corev1.ResourceName]int64{"hugepages-32Mi": gi}}.Machine()
			zones := s.Machine.Zones
			zones[1].ID, zones[2].ID, zones[2].Cores = 2, 5, nil
			s.Devices[nic] = nics(2, -1, 7)
		}).export(args())
		amount := func(n int64) resource.Quantity { return *resource.NewQuantity(n, resource.DecimalSI) }
		info := func(name string, capacity, allocatable int64) v1alpha2.ResourceInfo {
			return v1alpha2.ResourceInfo{Name: name, Capacity: amount(capacity), Allocatable: amount(allocatable), Available: amount(allocatable)}
		}
		pages, memory := info("hugepages-32Mi", gi, gi), info("memory", 16*gi, 15*gi)
		object := Must(h.object())
		Expect(object.Zones).To(HaveLen(3))
		Expect(object.Zones[1]).To(BeComparableTo(v1alpha2.Zone{
			Name: "node-2", Type: "Node",
			Costs:     v1alpha2.CostList{{Name: "node-0", Value: 21}, {Name: "node-2", Value: 10}, {Name: "node-5", Value: 21}},
			Resources: v1alpha2.ResourceInfoList{info("cpu", 9, 8), info(nic, 1, 1), pages, memory},
		}))
		Expect(object.Zones[2].Resources).To(BeComparableTo(v1alpha2.ResourceInfoList{info("cpu", 0, 0), pages, memory}))
		Expect(object.Attributes).To(ContainElements(
			v1alpha2.AttributeInfo{Name: "topologyManagerPolicy", Value: "single-numa-node"},
			v1alpha2.AttributeInfo{Name: "topologyManagerScope", Value: "container"}))
		Expect(object.OwnerReferences).To(ConsistOf(And(HaveField("Kind", "Node"), HaveField("Name", h.Name))))
	})

	It("charge a memory block that spans zones once, lowest zone first", func(ctx SpecContext) {
		h := newHost(ctx, func(s *node.Spec) { s.Config.TopologyManagerPolicy = "best-effort" }).export(args())
		wide := h.pod("wide", "500m")
		wide.Spec.Containers[0] = container("app", "500m", "20Gi")
		h.create(wide)
		Eventually(h.available(corev1.ResourceMemory)).Should(Equal([]int64{0, 11 * gi}))
	})

	It("and the fingerprint leave out excluded pods and resources, which the model still sees", func(ctx SpecContext) {
		h := newHost(ctx)
		excluded, counted := h.run(h.pod("infra", "2")), h.run(h.pod("app", "3"))
		h.export(exporterbench.Exporter{Config: `{podExclude: [{namespacePattern: "*", namePattern: "infra-*"}], resourceExclude: {"*": [` + nic + `]}}`})
		Expect(h.available(corev1.ResourceCPU)()).To(Equal([]int64{5, 8}))
		Expect(h.available(corev1.ResourceMemory)()).To(Equal([]int64{14 * gi, 16 * gi}))
		Expect(h.available(nic)()).To(BeEmpty())
		report := Must(h.report())
		Expect(report).To(And(listPods(excluded, counted), HaveField("Fingerprint", fingerprint(counted))))
		model := Must(numa.NewNode(report))
		Expect([]int64{model.Free(corev1.ResourceCPU, 0), model.Free(nic, 0)}).To(Equal([]int64{3, 2}))
	})
})

var _ = Describe("The exporter", func() {
	It("writes nothing at rest, for a pod that holds nothing, or after its own restart", func(ctx SpecContext) {
		h := newHost(ctx)
		h.run(h.pod("app", "2"))
		h.export(args("--sleep-interval=50ms", "--expose-timing"))

		By("learning where an unhealthy device is, which a new process cannot see")
		failing := nics(0, 0, 1, 1)
		failing[3].Unhealthy = true
		Expect(h.SetDevices(ctx, nic, failing)).To(Succeed())
		Eventually(h.report).Should(HaveField("Devices", ConsistOf(HaveField("Groups", ContainElement(
			numa.DeviceGroup{Zones: numa.MaskOf(1), Healthy: 1, Unhealthy: 1})))))

		h.expectNoWrite(func() {
			h.run(h.bestEffort("idle"))
			Expect(h.Kill(node.Exporter)).To(Equal(2))
			Eventually(h.status).Should(HaveField("ContainerStatuses", HaveEach(And(HaveField("RestartCount", int32(1)), HaveField("Ready", true)))))
			Eventually(h.metrics).Should(ContainSubstring(`operation_name="podresources_scan",trigger="periodic"`))
		})
	})

	It("follows devices that register late, fail and come back", func(ctx SpecContext) {
		h := newHost(ctx, func(s *node.Spec) { s.Devices = nil }).export(args())
		devices := nics(0, 1, 1)
		for _, unhealthy := range []bool{false, true, false} {
			devices[2].Unhealthy = unhealthy
			Expect(h.SetDevices(ctx, nic, devices)).To(Succeed())
			Eventually(h.available(nic)).Should(Equal(map[bool][]int64{false: {1, 2}, true: {1, 1}}[unhealthy]))
		}
		Expect(Must(h.report()).Inexact).To(BeEmpty())
	})

	It("is not ready while the kubelet is away, and carries on when it is back", func(ctx SpecContext) {
		h := newHost(ctx).export(args("--expose-timing"))
		first := h.create(h.pod("first", "2"))
		Eventually(h.report).Should(listPods(first))
		before := Must(h.report())

		h.StopKubelet()
		Eventually(h.conditions).Should(haveCondition("PodresourcesFetched", corev1.ConditionFalse, HaveField("Reason", "ScanFailed")))
		Expect(h.report()).To(Equal(before))
		Expect(h.metrics()).To(MatchRegexp(`rte_podresource_api_call_failures_total\{function_name="list",node="%s"\} [1-9]`, h.Name))

		second := h.create(h.pod("second", "2"))
		Expect(h.StartKubelet(ctx)).To(Succeed())
		Eventually(h.conditions).Should(haveCondition("PodresourcesFetched", corev1.ConditionTrue, HaveField("Reason", "")))
		Eventually(h.report).Should(And(listPods(first, second), HaveField("Epoch", Not(Equal(before.Epoch))), HaveField("Inexact", "")))
	})

	It("takes over another exporter's object, repairs it, and re-creates it", func(ctx SpecContext) {
		h := newHost(ctx)
		Expect(rig.Client.Create(ctx, &v1alpha2.NodeResourceTopology{
			ObjectMeta: metav1.ObjectMeta{Name: h.Name, Annotations: map[string]string{"example.com/note": "kept", "topology.node.k8s.io/fingerprint": "stale"}},
			Zones:      v1alpha2.ZoneList{{Name: "node-7", Type: "Node"}},
		})).To(Succeed())
		h.export(args("--pods-fingerprint=false"))
		object := Must(h.object())
		Expect(object.Annotations).To(Equal(map[string]string{"example.com/note": "kept", "k8stopoawareschedwg/rte-update": "reactive"}))
		Expect(object.Labels).To(HaveKeyWithValue("app.kubernetes.io/managed-by", "nearside"))
		Expect(object.Attributes).NotTo(ContainElement(HaveField("Name", ContainSubstring("Fingerprint"))))
		sequence := Must(h.report()).Sequence

		object.Zones = object.Zones[:1]
		Expect(rig.Client.Update(ctx, object)).To(Succeed())
		Eventually(h.available(corev1.ResourceCPU)).Should(Equal([]int64{8, 8}))
		Expect(rig.Client.Delete(ctx, object)).To(Succeed())
		Eventually(h.report).Should(HaveField("Sequence", sequence+2))
		Expect(h.writes()).To(HaveEach(BeNumerically("<", 300)))
	})

	It("replaces a report whose amounts cannot be parsed", func(ctx SpecContext) {
		h := newHost(ctx)
		h.export(args())
		for _, amount := range []string{"1e1.5", "1e-999999999"} {
			sequence := Must(h.report()).Sequence
			// Only metadata is decoded here, since the standard type would fail or hang.
			object := &metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{Name: h.Name}}
			object.SetGroupVersionKind(v1alpha2.SchemeGroupVersion.WithKind("NodeResourceTopology"))
			patch := fmt.Appendf(nil, `[{"op": "replace", "path": "/zones/0/resources/0/available", "value": %q}]`, amount)
			Expect(rig.Client.Patch(ctx, object, client.RawPatch(types.JSONPatchType, patch))).To(Succeed())
			damaged := object.ResourceVersion
			Eventually(func() (string, error) {
				err := rig.Client.Get(ctx, client.ObjectKey{Name: h.Name}, object)
				return object.ResourceVersion, err
			}).ShouldNot(Equal(damaged))
			Expect(h.report()).To(HaveField("Sequence", sequence+1))
			Expect(h.available(corev1.ResourceCPU)()).To(Equal([]int64{8, 8}))
		}
	})

	It("is not ready while the API server refuses its report", func(ctx SpecContext) {
		h := newHost(ctx)
		meta := metav1.ObjectMeta{Name: h.Name}
		binding := &admissionv1.ValidatingAdmissionPolicyBinding{ObjectMeta: meta, Spec: admissionv1.ValidatingAdmissionPolicyBindingSpec{
			PolicyName: h.Name, ValidationActions: []admissionv1.ValidationAction{admissionv1.Deny},
		}}
		Expect(rig.Client.Create(ctx, binding)).To(Succeed())
		Expect(rig.Client.Create(ctx, &admissionv1.ValidatingAdmissionPolicy{ObjectMeta: meta, Spec: admissionv1.ValidatingAdmissionPolicySpec{
			MatchConstraints: &admissionv1.MatchResources{ResourceRules: []admissionv1.NamedRuleWithOperations{{
				ResourceNames: []string{h.Name},
				RuleWithOperations: admissionv1.RuleWithOperations{
					Operations: []admissionv1.OperationType{admissionv1.Create},
					Rule:       admissionv1.Rule{APIGroups: []string{"topology.node.k8s.io"}, APIVersions: []string{"*"}, Resources: []string{"*"}},
				},
			}}},
			Validations: []admissionv1.Validation{{Expression: "false", Message: "frozen"}},
		}})).To(Succeed())
		Eventually(func() error {
			return rig.Client.Create(ctx, &v1alpha2.NodeResourceTopology{ObjectMeta: meta, Zones: v1alpha2.ZoneList{}}, client.DryRunAll)
		}).Should(MatchError(ContainSubstring("frozen")))

		Eventually(h.launch(args()).conditions).Should(haveCondition("NodeTopologyUpdated", corev1.ConditionFalse,
			HaveField("Reason", "UpdateFailed"), HaveField("Message", ContainSubstring("frozen"))))
		Expect(rig.Client.Delete(ctx, binding)).To(Succeed())
		Eventually(h.conditions).Should(haveCondition("Ready", corev1.ConditionTrue))
	})

	It("does not bring back the report of a deleted Node", func(ctx SpecContext) {
		h := newHost(ctx).export(args())
		object := Must(h.object())
		Expect(rig.Client.Delete(ctx, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: h.Name}})).To(Succeed())
		Eventually(h.conditions).Should(haveCondition("PodresourcesFetched", corev1.ConditionFalse, HaveField("Message", ContainSubstring("no Node"))))
		h.expectNoWrite(func() { Expect(rig.Client.Delete(ctx, object)).To(Succeed()) })
	})
})

var _ = DescribeTable("The published policy is the one that the node runs, or else unknown",
	func(ctx SpecContext, e exporterbench.Exporter, source string, policy numa.Policy) {
		h := newHost(ctx).export(e)
		report := Must(h.report())
		Expect(report.Config).To(And(HaveField("Source", source), HaveField("TopologyPolicy", policy)))
		Expect(report.Inexact).To(when(source == "configz", BeEmpty()))
		fit := Must(numa.NewNode(report)).Check(numa.NewPod(h.pod("small", "1")))
		Expect(fit.Cause).To(when(policy != numa.PolicyUnknown, Equal(numa.Fits)))
	},
	Entry("from /configz, whatever the pool asks for",
		exporterbench.Exporter{Config: "kubelet: {topologyManagerPolicy: none}"}, "configz", numa.PolicySingleNUMANode),
	Entry("from /configz, when told not to check the certificate", args(noCA, "--kubelet-insecure-tls"), "configz", numa.PolicySingleNUMANode),
	Entry("from the kubelet's file", args(noCA), "file", numa.PolicySingleNUMANode),
	Entry("from the pool's ConfigMap", exporterbench.Exporter{
		Group: withoutMirror, Args: []string{noCA}, Config: "kubelet: {topologyManagerPolicy: restricted, cpuManagerPolicy: static, memoryManagerPolicy: Static}",
	}, "configmap", numa.PolicyRestricted),
	Entry("not from a ConfigMap whose default CPU policy the node does not run",
		exporterbench.Exporter{Group: withoutMirror, Args: []string{noCA}, Config: "kubelet: {topologyManagerPolicy: none}"}, "none", numa.PolicyUnknown),
	Entry("from nowhere", exporterbench.Exporter{Group: withoutMirror, Args: []string{noCA}}, "none", numa.PolicyUnknown),
)

// noCA keeps the exporter from verifying the kubelet.
const noCA = "--kubelet-ca-file=/absent"

// when is the matcher if the condition holds, and its opposite otherwise.
func when(condition bool, matcher OmegaMatcher) OmegaMatcher {
	if condition {
		return matcher
	}
	return Not(matcher)
}
