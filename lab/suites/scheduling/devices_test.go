package scheduling_test

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nearside-operator/nearside/internal/machine"
	"github.com/nearside-operator/nearside/internal/numa"
	"github.com/nearside-operator/nearside/internal/numa/dra"
)

var _ = Describe("DRA devices", Label("dra"), func() {
	BeforeEach(func() { DeferCleanup(removeClaims) })

	// The stock allocator takes a node's first free device, which is in zone 0. The filler sends later pods' CPUs to zone 1.
	fillFirstZone := func(ctx context.Context, node string) *corev1.Pod { return pinned("filler", node, 8).run(ctx) }
	expectIn := func(ctx context.Context, node string, pod *corev1.Pod, cpus int, devices ...int) {
		GinkgoHelper()
		eventually(ctx, pod).Should(beRunning())
		Expect(cpuZones(node, pod, "app")).To(Equal(numa.MaskOf(cpus)))
		Expect(deviceZones(ctx, pod)).To(Equal(devices))
	}
	publishing := func(form machine.ZoneAttribute, devices machine.DRADevices) machine.DRADevices {
		devices.ZoneAttribute = form
		return devices
	}

	DescribeTable("follow the pod's CPUs",
		func(ctx SpecContext, node string, form machine.ZoneAttribute) {
			publish(ctx, node, publishing(form, gpus(2, 2)), publishing(form, nics(1, 1)))
			fillFirstZone(ctx, node)
			both := asks(exactly("gpu", machine.NVIDIADriver, 2), exactly("nic", machine.NetDriver, 1))
			pod := pinned("pod", node, 2).claiming(ctx, both).create(ctx)
			expectIn(ctx, node, pod, 1, 1, 1, 1)
			Expect(events(ctx, pod)).NotTo(ContainElement(ContainSubstring("align")))
		},
		Entry("under single-numa-node", strict, machine.ZoneInteger),
		Entry("under policy none", unaligned, machine.ZoneInteger),
		Entry("by the drivers' older attributes", bestEffort, machine.ZoneOlder),
		Entry("by a list of zones", since136, restricted, machine.ZoneList),
	)

	It("are taken in any zone by a pod that pins no CPUs", func(ctx SpecContext) {
		publish(ctx, strict, gpus(1, 1))
		fillFirstZone(ctx, strict)
		Expect(deviceZones(ctx, pinned("pod", strict, 1).unpinned().withGPU(ctx).run(ctx))).To(Equal([]int{0}))
	})

	It("follow as extended resources, each with its container", since136, func(ctx SpecContext) {
		publish(ctx, strict, gpus(2, 2))
		pod := pinned("pod", strict, 8).asking(extendedGPU, "1").beside("second", 2)
		pod.Spec.Containers[1].Resources.Limits[corev1.ResourceName(resourcev1.ResourceDeviceClassPrefix+machine.NVIDIADriver)] = resource.MustParse("1")
		expectIn(ctx, strict, pod.create(ctx), 0, 0, 1)
		eventually(ctx, pinned("more", strict, 2).asking(extendedGPU, "2").aligned(required).create(ctx)).
			Should(waitWith("an extended resource needs 2 devices of class gpu.nvidia.com in zone 1, where app would have its CPUs; free: 1, 1"))
	})

	It("follow the container that names the claim, and cannot follow two that are apart", func(ctx SpecContext) {
		publish(ctx, strict, gpus(2, 2))
		shared := pinned("shared", strict, 6).beside("second", 6).sharing(newClaim(ctx, asksForGPUs(1))).aligned(required).create(ctx)
		eventually(ctx, shared).Should(waitWith("claim shared is shared by containers that would have their CPUs in zones 0-1"))
		remove(ctx, shared)
		pinned("filler", strict, 4).run(ctx)
		pod := pinned("pod", strict, 6).withGPU(ctx).beside("second", 4).withGPU(ctx).aligned(required).create(ctx)
		expectIn(ctx, strict, pod, 1, 1, 0)
		Expect(cpuZones(strict, pod, "second")).To(Equal(numa.MaskOf(0)))
	})

	It("belong to the nearest zone with CPUs, under pod scope too", func(ctx SpecContext) {
		group := twoByEight("single-numa-node")
		group.Zones, group.CoresPerZone, group.Kubelet.TopologyManagerScope = 4, machine.ByZone(9, 9, 0, 0), "pod"
		group.Distances = [][]int{{10, 40, 80, 120}, {40, 10, 120, 80}, {80, 120, 10, 255}, {120, 80, 255, 10}}
		group.DRADevices = []machine.DRADevices{gpus(0, 0, 1, 1)}
		addClasses(ctx, group)
		join(ctx, "superchip", group)
		fillFirstZone(ctx, "superchip")
		expectIn(ctx, "superchip", pinned("pod", "superchip", 2).beside("second", 2).withGPU(ctx).aligned(required).create(ctx), 1, 3)
	})

	It("keep the meaning of selectors, constraints and prioritized lists", func(ctx SpecContext) {
		model := func(name string, perZone ...int) machine.DRADevices {
			devices := gpus(perZone...)
			devices.Attributes = map[resourcev1.QualifiedName]resourcev1.DeviceAttribute{"productName": {StringValue: &name}}
			return devices
		}
		is := func(name string) string {
			return fmt.Sprintf("device.attributes['gpu.nvidia.com'].productName == '%s'", name)
		}
		names := func(pod *corev1.Pod) (names []string) {
			for _, result := range allocatedTo(ctx, pod) {
				names = append(names, result.Request+"="+result.Device)
			}
			return names
		}
		// The large GPU is gpu-0. Zone 1 has the small gpu-1, and the medium gpu-2 to gpu-4.
		publish(ctx, strict, model("large", 1, 0), model("small", 0, 1), model("medium", 0, 3))
		fillFirstZone(ctx, strict)

		large := pinned("large", strict, 1).claiming(ctx, asks(exactly("gpu", machine.NVIDIADriver, 1, is("large")))).aligned(required).create(ctx)
		eventually(ctx, large).Should(waitWith("in zone 1, where app would have its CPUs; free: 1, 0"))

		alike := asksForGPUs(2)
		alike.Devices.Constraints = []resourcev1.DeviceConstraint{{MatchAttribute: new(resourcev1.FullyQualifiedName("gpu.nvidia.com/productName"))}}
		Expect(names(pinned("alike", strict, 1).claiming(ctx, alike).run(ctx))).To(Equal([]string{"gpu=gpu-2", "gpu=gpu-3"}))

		best := resourcev1.DeviceRequest{Name: "gpu"}
		for _, name := range []string{"large", "medium", "small"} {
			best.FirstAvailable = append(best.FirstAvailable, resourcev1.DeviceSubRequest{Name: name, DeviceClassName: machine.NVIDIADriver, Selectors: selecting(is(name))})
		}
		Expect(names(pinned("best", strict, 1).claiming(ctx, asks(best)).run(ctx))).To(Equal([]string{"gpu/medium=gpu-4"}))
	})

	It("keep the counters that they share with those of another zone", since136, func(ctx SpecContext) {
		addClasses(ctx, machine.Group{DRADevices: []machine.DRADevices{{Driver: "parts.example.com"}}})
		one := map[string]resourcev1.Counter{"power": {Value: resource.MustParse("1")}}
		part := func(zone int64) resourcev1.Device {
			return resourcev1.Device{
				Name: fmt.Sprint("part-", zone), Attributes: map[resourcev1.QualifiedName]resourcev1.DeviceAttribute{dra.ZoneAttribute: {IntValue: &zone}},
				ConsumesCounters: []resourcev1.DeviceCounterConsumption{{CounterSet: "board", Counters: one}},
			}
		}
		for i, spec := range []resourcev1.ResourceSliceSpec{
			{SharedCounters: []resourcev1.CounterSet{{Name: "board", Counters: one}}}, {Devices: []resourcev1.Device{part(0), part(1)}},
		} {
			spec.Driver, spec.NodeName, spec.Pool = "parts.example.com", new(strict), resourcev1.ResourcePool{Name: strict, ResourceSliceCount: 2}
			slice := &resourcev1.ResourceSlice{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("parts-", i)}, Spec: spec}
			Expect(lab.Client.Create(ctx, slice)).To(Succeed())
			DeferCleanup(func(ctx context.Context) { remove(ctx, slice) })
		}
		claim := asks(exactly("part", "parts.example.com", 1))
		first := pinned("first", strict, 8).claiming(ctx, claim).aligned(required).run(ctx)
		second := pinned("second", strict, 2).claiming(ctx, claim).aligned(required).create(ctx)
		eventually(ctx, second).Should(waitWith("cannot allocate all claims"))
		remove(ctx, first)
		eventually(ctx, second).Should(beRunning())
	})

	It("are left alone without a zone, for admin access and when all are asked for", func(ctx SpecContext) {
		setLabel := func(ctx context.Context, value string) {
			patch := fmt.Appendf(nil, `{"metadata": {"labels": {%q: %s}}}`, resourcev1.DRAAdminNamespaceLabelKey, value)
			Expect(lab.Client.Patch(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: namespace}}, client.RawPatch("application/merge-patch+json", patch))).To(Succeed())
		}
		setLabel(ctx, `"true"`)
		DeferCleanup(setLabel, "null")
		publish(ctx, strict, gpus(2, 1), nics(1, 1), machine.DRADevices{Driver: "fabric.example.com", WithoutZone: 1})
		fillFirstZone(ctx, strict)
		admin, all := exactly("admin", machine.NVIDIADriver, 1), exactly("all", machine.NetDriver, 0)
		admin.Exactly.AdminAccess, all.Exactly.AllocationMode = new(true), resourcev1.DeviceAllocationModeAll
		claim := asks(admin, all, exactly("fabric", "fabric.example.com", 1), exactly("gpu", machine.NVIDIADriver, 1))
		expectIn(ctx, strict, pinned("pod", strict, 2).claiming(ctx, claim).aligned(singleZone).create(ctx), 1, 0, 0, 1, machine.NoZone, 1)
	})

	It("take a second zone only if one could never hold them, and the pod allows it", func(ctx SpecContext) {
		publish(ctx, strict, gpus(2, 2))
		narrow := pinned("narrow", strict, 2).claiming(ctx, asksForGPUs(3)).aligned(singleZone).create(ctx)
		eventually(ctx, narrow).Should(waitWith("needs 3 devices of class gpu.nvidia.com in zone 0"))
		remove(ctx, narrow)
		expectIn(ctx, strict, pinned("wide", strict, 2).claiming(ctx, asksForGPUs(3)).aligned(required).create(ctx), 0, 0, 0, 1)
	})

	It("fix the zone once they are allocated", func(ctx SpecContext) {
		publish(ctx, strict, gpus(1, 1))
		claim := newClaim(ctx, asksForGPUs(1))
		expectIn(ctx, strict, pinned("first", strict, 4).sharing(claim).create(ctx), 0, 0)
		second := pinned("second", strict, 4).sharing(claim).aligned(required).run(ctx)
		third := pinned("third", strict, 4).sharing(claim).aligned(required).create(ctx)
		eventually(ctx, third).Should(waitWith("claim shared is already allocated in zone 0, and not in zone 1, where app would have its CPUs"))
		remove(ctx, second)
		expectIn(ctx, strict, third, 0, 0)
	})

	Context("that are free only in zone 1, while the CPUs would be in zone 0", func() {
		BeforeEach(func(ctx SpecContext) { publish(ctx, strict, gpus(0, 2)) })

		It("send a pod to a fuller node that aligns it", func(ctx SpecContext) {
			publish(ctx, restricted, gpus(0, 1))
			fillFirstZone(ctx, restricted)
			expectIn(ctx, restricted, pinned("pod", "", 2).withGPU(ctx).onAnyOf(strict, restricted).create(ctx), 1, 1)
		})

		It("are taken all the same if no node does, with an event, and counted", func(ctx SpecContext) {
			counted := increase(ctx, `misaligned_pods_total{reason="devices_unavailable"}`)
			pod := pinned("pod", strict, 2).withGPU(ctx).create(ctx)
			expectIn(ctx, strict, pod, 0, 1)
			expectEvent(ctx, pod, "so it runs without that alignment: app has its CPUs in zone 0, and DRA devices in zone 1")
			Eventually(counted).Should(BeEquivalentTo(1))
		})

		It("keep an annotated pod waiting, with nothing allocated, until its CPUs would join them", func(ctx SpecContext) {
			pod := pinned("pod", strict, 2).withGPU(ctx).aligned(required).create(ctx)
			eventually(ctx, pod).Should(And(waitWith("1 node(s) cannot align the pod: no free DRA devices in the NUMA zones of its CPUs"),
				waitWith("Closest is "+strict+": claim app needs 1 device of class gpu.nvidia.com in zone 0, where app would have its CPUs; free: 0, 2.")))
			Expect(allocatedTo(ctx, pod)).To(BeEmpty())
			fillFirstZone(ctx, strict)
			expectIn(ctx, strict, pod, 1, 1)
		})

		It("are taken once the annotation is removed", func(ctx SpecContext) {
			pod := pinned("pod", strict, 2).withGPU(ctx).aligned(required).create(ctx)
			eventually(ctx, pod).Should(waitWith("no free DRA devices"))
			annotate(ctx, pod, "null")
			expectIn(ctx, strict, pod, 0, 1)
		})

		It("are freed again if zone 0 opens before the bind", func(ctx SpecContext) {
			filler := fillFirstZone(ctx, strict)
			arrived, release := holdBind(ctx, "ahead")
			pinned("ahead", strict, 1).create(ctx)
			Eventually(arrived).Should(BeClosed())
			pod := pinned("pod", strict, 2).withGPU(ctx).aligned(required).create(ctx)
			Eventually(func() []int { return deviceZones(ctx, pod) }).Should(Equal([]int{1}))
			remove(ctx, filler)
			eventually(ctx, filler).Should(beGone())
			release()
			expectEvent(ctx, pod, "changed before the pod was bound")
			eventually(ctx, pod).Should(waitWith("no free DRA devices"))
			Expect(allocatedTo(ctx, pod)).To(BeEmpty())
			Expect(events(ctx, pod)).NotTo(ContainElement(ContainSubstring("earlier attempt")), "they were freed with the withdrawal")
		})

		It("are reported and counted as a miss if zone 0 opens during the bind", func(ctx SpecContext) {
			counted, filler := increase(ctx, `misaligned_pods_total{reason="devices"}`), fillFirstZone(ctx, strict)
			arrived, release := holdBind(ctx, "pod")
			pod := pinned("pod", strict, 2).withGPU(ctx).aligned(required).create(ctx)
			Eventually(arrived).Should(BeClosed())
			remove(ctx, filler)
			eventually(ctx, filler).Should(beGone())
			release()
			expectEvent(ctx, pod, "and its admission, and app has its CPUs in zone 0, and DRA devices in zone 1")
			Eventually(counted).Should(BeEquivalentTo(1))
		})
	})

	It("are awaited from a pod that is leaving, by one that only prefers alignment", func(ctx SpecContext) {
		publish(ctx, strict, gpus(1, 1))
		old := pinned("old", strict, 2).withGPU(ctx).timed("stop-in", "1h").run(ctx)
		remove(ctx, old)
		replacement := pinned("replacement", strict, 2).withGPU(ctx).create(ctx)
		eventually(ctx, replacement).Should(waitWith("for pods to leave " + strict))
		remove(ctx, old, client.GracePeriodSeconds(0))
		expectIn(ctx, strict, replacement, 0, 0)
	})

	It("are chosen anew if a leader that died has left them allocated in another zone", func(ctx SpecContext) {
		publish(ctx, strict, gpus(1, 1))
		claim := newClaim(ctx, asksForGPUs(1))
		gated := pinned("pod", strict, 2).sharing(claim)
		gated.Spec.SchedulingGates = []corev1.PodSchedulingGate{{Name: "example.com/hold"}}
		pod := gated.create(ctx)
		claim.Status.ReservedFor = []resourcev1.ResourceClaimConsumerReference{{Resource: "pods", Name: pod.Name, UID: pod.UID}}
		claim.Status.Allocation = &resourcev1.AllocationResult{Devices: resourcev1.DeviceAllocationResult{
			Results: []resourcev1.DeviceRequestAllocationResult{{Request: "gpu", Driver: machine.NVIDIADriver, Pool: strict, Device: "gpu-1"}},
		}}
		Expect(lab.Client.Status().Update(ctx, claim)).To(Succeed())
		Expect(lab.Client.Patch(ctx, pod, client.RawPatch("application/merge-patch+json", []byte(`{"spec": {"schedulingGates": null}}`)))).To(Succeed())
		expectIn(ctx, strict, pod, 0, 0)
	})

	It("stay with a pod without pinned CPUs whose bind was stored, although the call failed", func(ctx SpecContext) {
		publish(ctx, strict, gpus(1, 1))
		var called atomic.Bool
		interceptBindings(ctx, func(ctx context.Context, binding *corev1.Binding) error {
			if binding.Name != "pod" || called.Swap(true) {
				return nil
			}
			pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: binding.Name}}
			return errors.Join(errors.New("the answer is lost"), lab.Client.SubResource("binding").Create(ctx, pod, binding))
		})
		builder := pinned("pod", strict, 1).withGPU(ctx)
		builder.Spec.Containers[0].Resources.Limits, builder.Spec.Containers[0].Resources.Requests = nil, nil
		pod := builder.run(ctx)
		expectEvent(ctx, pod, "Successfully assigned")
		Expect(allocatedTo(ctx, pod)).To(HaveLen(1))
	})

	It("are taken in any zone if a selector fails on those of the CPUs' zone", func(ctx SpecContext) {
		linked := gpus(1, 0)
		linked.Attributes = map[resourcev1.QualifiedName]resourcev1.DeviceAttribute{"linked": {BoolValue: new(true)}}
		publish(ctx, strict, linked, gpus(0, 1))
		fillFirstZone(ctx, strict)
		claim := asks(exactly("gpu", machine.NVIDIADriver, 1, "device.attributes['gpu.nvidia.com'].linked"))
		pod := pinned("pod", strict, 2).claiming(ctx, claim).create(ctx)
		expectIn(ctx, strict, pod, 1, 0)
		expectEvent(ctx, pod, "so it runs without that alignment")
	})

	It("count under LeastStranded, for pods with and without claims", func(ctx SpecContext) {
		configure(ctx, "scoringStrategy", `{"type": "LeastStranded"}`)
		DeferCleanup(configure, "scoringStrategy", "null")
		publish(ctx, strict, gpus(4, 4))
		publish(ctx, restricted, gpus(1, 0))
		// By CPUs alone, this node would be the tighter fit for both pods.
		pinned("filler", strict, 1).run(ctx)
		Expect(current(ctx, pinned("gpu", "", 6).withGPU(ctx).onAnyOf(strict, restricted).run(ctx))).To(HaveField("Spec.NodeName", restricted))
		Expect(current(ctx, pinned("cpus", "", 7).onAnyOf(strict, restricted).run(ctx))).To(HaveField("Spec.NodeName", restricted))
	})

	It("keep their zone for a pod that has evicted there", func(ctx SpecContext) {
		publish(ctx, strict, gpus(1, 0))
		quick, slow := pinned("quick", strict, 4).run(ctx), pinned("slow", strict, 4).timed("stop-in", "1h").run(ctx)
		high := pinned("high", strict, 8).withGPU(ctx).urgent().aligned(required).create(ctx)
		eventually(ctx, quick).Should(beGone())
		eventually(ctx, slow).Should(Equal("terminating"))
		Eventually(func() (*corev1.Pod, error) { return current(ctx, high) }).Should(HaveField("Status.NominatedNodeName", strict))
		small := pinned("small", strict, 4).create(ctx)
		eventually(ctx, small).Should(waitWith("keep their NUMA zones for a nominated pod"))
		remove(ctx, slow, client.GracePeriodSeconds(0))
		expectIn(ctx, strict, high, 0, 0)
		eventually(ctx, small).Should(beRunning())
	})

	It("make an annotated pod evict in their zone, and one that only prefers alignment evict nobody", func(ctx SpecContext) {
		publish(ctx, strict, gpus(2, 0))
		low := []*corev1.Pod{pinned("low-0", strict, 4).run(ctx), pinned("low-1", strict, 4).run(ctx)}
		expectIn(ctx, strict, pinned("modest", strict, 2).withGPU(ctx).urgent().create(ctx), 1, 0)
		expectIn(ctx, strict, pinned("high", strict, 4).withGPU(ctx).urgent().aligned(required).create(ctx), 0, 0)
		first, _ := fate(ctx, low[0])
		second, _ := fate(ctx, low[1])
		Expect([]string{first, second}).To(ConsistOf("gone", "Running"))
	})
})
