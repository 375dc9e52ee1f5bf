package scheduling_test

import (
	"context"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nearside-operator/nearside/internal/machine"
	. "github.com/nearside-operator/nearside/internal/testcluster/helpers"
)

var _ = Describe("A gang with DRA claims", Label("dra"), func() {
	BeforeEach(func() { DeferCleanup(removeClaims) })

	allocations := func(ctx context.Context) (count int, err error) {
		var claims resourcev1.ResourceClaimList
		err = lab.Client.List(ctx, &claims, client.InNamespace(namespace))
		for _, claim := range claims.Items {
			if claim.Status.Allocation != nil {
				count++
			}
		}
		return count, err
	}

	It("gets aligned devices for all of its pods, or allocates none", stockCluster, func(ctx SpecContext) {
		publish(ctx, strict, gpus(1, 3))
		job := gangOf("job", on(strict), 4, 4, 4).with(func(pod podBuilder) { pod.withGPU(ctx).aligned(required) }).create(ctx)
		job.eventually(ctx).Should(HaveEach(And(waitWith("1 of 3 pods fit"), waitWith("needs 1 device of class gpu.nvidia.com in zone 0"))))
		Expect(allocations(ctx)).To(BeZero())
		publish(ctx, strict, gpus(2, 2))
		job.eventually(ctx).Should(HaveEach(beRunning()))
		for _, pod := range job {
			Expect(deviceZones(ctx, pod.Pod)).To(Equal(zonesOf(strict, pod.Pod)))
		}
	})

	It("may share one claim", func(ctx SpecContext) {
		publish(ctx, strict, gpus(1, 0))
		claim := newClaim(ctx, asksForGPUs(1))
		gangOf("job", on(strict), 2, 2, 2).with(func(pod podBuilder) { pod.sharing(claim) }).run(ctx)
		Expect(allocations(ctx)).To(Equal(1))
	})

	It("gives up the devices that a dead leader had allocated, if it no longer fits", func(ctx SpecContext) {
		publish(ctx, strict, gpus(1, 1))
		job := gangOf("job", on(strict), 8, 8, 8).with(func(pod podBuilder) { pod.withGPU(ctx) })
		job[:2].create(ctx)
		// The spec writes what that leader's PreBind would have.
		var claim resourcev1.ResourceClaim
		Eventually(func() (*corev1.Pod, error) { return current(ctx, job[0].Pod) }).Should(HaveField("Status.ResourceClaimStatuses", HaveLen(1)))
		name := *Must(current(ctx, job[0].Pod)).Status.ResourceClaimStatuses[0].ResourceClaimName
		Expect(lab.Client.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, &claim)).To(Succeed())
		device := resourcev1.DeviceRequestAllocationResult{Request: claim.Spec.Devices.Requests[0].Name, Driver: machine.NVIDIADriver, Pool: strict, Device: "gpu-0"}
		claim.Status.Allocation = &resourcev1.AllocationResult{Devices: resourcev1.DeviceAllocationResult{Results: []resourcev1.DeviceRequestAllocationResult{device}}}
		claim.Status.ReservedFor = []resourcev1.ResourceClaimConsumerReference{{Resource: "pods", Name: job[0].Name, UID: job[0].UID}}
		Expect(lab.Client.Status().Update(ctx, &claim)).To(Succeed())
		job[2].create(ctx)
		job.eventually(ctx).Should(allWaitWith("2 of 3 pods fit"))
		Expect(allocations(ctx)).To(BeZero())
	})
})
