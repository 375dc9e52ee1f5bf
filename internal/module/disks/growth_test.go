package disks_test

import (
	"math/rand/v2"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	v1 "github.com/nearside-operator/nearside/api/discoblocks/v1"
	"github.com/nearside-operator/nearside/internal/module/disks"
)

var _ = Describe("Growth", func() {
	var d *disk
	BeforeEach(func() { d = newDisk() })

	It("counts fullness as df does, without the blocks reserved for root", func() {
		sample := d.sample(7 * gibibyte)
		sample.Bytes.Free = 1700 << 20
		Expect(d.see(sample).GrowTo).To(BeEquivalentTo(11 * gibibyte))
	})

	It("takes a maximum of 0 for no limit", func() {
		d.Config.Spec.Policy.MaximumCapacityOfDisk = &resource.Quantity{}
		Expect(d.see(d.sample(9 * gibibyte)).GrowTo).To(BeEquivalentTo(11 * gibibyte))
	})

	It("waits out a new pod's cool-down", func() {
		d.PodCreated = noon.Add(-4 * time.Minute)
		Expect(d.see(d.sample(9 * gibibyte)).State).To(Equal(v1.DiskCoolingDown))
		Expect(d.see(d.wait(time.Minute).sample(9 * gibibyte)).GrowTo).NotTo(BeZero())
	})

	It("does not grow on a step that Discoblocks let through", func() {
		d.Config.Spec.Policy.ExtendCapacity = resource.MustParse("-1Gi")
		Expect(d.see(d.sample(9 * gibibyte))).To(And(HaveField("GrowTo", BeZero()), HaveField("Message", ContainSubstring("at least 1Mi"))))
	})

	It("does not grow again, even after a restart, until the filesystem has", func() {
		old := d.sample(9 * gibibyte)
		d.see(old)
		d.provide()
		d.Trend, old.Time = &disks.Trend{}, d.wait(6*time.Minute).Now
		Expect(d.see(old).State).To(Equal(v1.DiskMeasuring))
		old.Time = d.wait(time.Hour).Now
		Expect(d.see(old)).To(And(HaveField("State", v1.DiskUnmeasured), HaveField("Message", ContainSubstring("has not grown"))))
	})

	It("does not act on a sample from before somebody else grew the claim", func() {
		d.see(d.sample(gibibyte))
		old := d.wait(time.Minute).sample(9 * gibibyte)
		d.Claim.Spec.Resources.Requests[corev1.ResourceStorage] = resource.MustParse("12Gi")
		d.wait(time.Minute).provide()
		Expect(d.see(old).State).To(Equal(v1.DiskMeasuring))
	})

	It("does not grow a claim on a shared filesystem", func() {
		Expect(d.see(disks.Sample{Time: noon, Size: 900 * gibibyte, Bytes: disks.Usage{Used: 899 * gibibyte, Free: gibibyte}}).Message).To(ContainSubstring("shared"))
	})

	DescribeTable("waits while a resize is unfinished", func(status corev1.PersistentVolumeClaimStatus, state v1.DiskState) {
		d.Claim.Status.Conditions, d.Claim.Status.AllocatedResourceStatuses = status.Conditions, status.AllocatedResourceStatuses
		Expect(d.see(d.sample(9 * gibibyte))).To(And(HaveField("State", state), HaveField("GrowTo", BeZero())))
	},
		Entry(nil, withCondition(corev1.PersistentVolumeClaimResizing), v1.DiskResizing),
		Entry(nil, withCondition(corev1.PersistentVolumeClaimFileSystemResizePending), v1.DiskResizing),
		Entry(nil, withCondition(corev1.PersistentVolumeClaimNodeResizeError), v1.DiskResizeFailed),
		Entry(nil, withStatus(corev1.PersistentVolumeClaimNodeResizeInProgress), v1.DiskResizing),
		Entry(nil, withStatus(corev1.PersistentVolumeClaimControllerResizeInfeasible), v1.DiskResizeFailed),
	)

	DescribeTable("names the remedy for an infeasible resize, which also has an error condition", func(
		condition corev1.PersistentVolumeClaimConditionType, status corev1.ClaimResourceStatus, remedy string,
	) {
		d.Claim.Status.Conditions, d.Claim.Status.AllocatedResourceStatuses = withCondition(condition).Conditions, withStatus(status).AllocatedResourceStatuses
		Expect(d.see(d.sample(9 * gibibyte)).Message).To(ContainSubstring(remedy))
	},
		Entry(nil, corev1.PersistentVolumeClaimNodeResizeError, corev1.PersistentVolumeClaimNodeResizeInfeasible, "restart the pod"),
		Entry(nil, corev1.PersistentVolumeClaimControllerResizeError, corev1.PersistentVolumeClaimControllerResizeInfeasible, "lower the claim's request"),
	)

	DescribeTable("calls a resize stuck after ten minutes, with the remedy", func(begin func(), remedy string) {
		begin()
		Expect(d.see(d.wait(9 * time.Minute).sample(9 * gibibyte)).State).To(Equal(v1.DiskResizing))
		Expect(d.see(d.wait(2 * time.Minute).sample(9 * gibibyte))).To(And(HaveField("State", v1.DiskResizeStuck), HaveField("Message", ContainSubstring(remedy))))
	},
		Entry("ours, across a restart", func() {
			d.see(d.sample(9 * gibibyte))
			d.Trend = &disks.Trend{}
		}, "expands only offline"),
		Entry("one that waits for the node", func() {
			d.Claim.Spec.Resources.Requests[corev1.ResourceStorage] = resource.MustParse("12Gi")
			d.Claim.Status.Conditions = withCondition(corev1.PersistentVolumeClaimFileSystemResizePending).Conditions
			d.Claim.Status.Conditions[0].LastTransitionTime.Time = noon
		}, "its filesystem has not"),
		Entry("one that has ended and left its status behind", func() {
			d.Claim.Status.AllocatedResourceStatuses = withStatus(corev1.PersistentVolumeClaimNodeResizePending).AllocatedResourceStatuses
			d.ResizeSeen = noon
		}, "--subresource=status"),
	)

	It("does not date somebody else's resize from its own last one", func() {
		d.see(d.sample(9 * gibibyte))
		d.provide()
		d.Claim.Spec.Resources.Requests[corev1.ResourceStorage] = resource.MustParse("20Gi")
		d.ResizeSeen = d.wait(time.Hour).Now
		Expect(d.see(d.sample(gibibyte)).State).To(Equal(v1.DiskResizing))
	})

	DescribeTable("takes a step as a percentage, in multiples of extendCapacity", func(percent int32, want int) {
		d.Config.Spec.Policy.ExtendPercentage = percent
		Expect(d.see(d.sample(9 * gibibyte)).GrowTo).To(BeEquivalentTo(want * gibibyte))
	}, Entry(nil, int32(1), 11), Entry(nil, int32(25), 13), Entry(nil, int32(30), 13), Entry(nil, int32(100), 20))

	It("follows its set, but not past the maximum", func() {
		d.SetSize = 2000 * gibibyte
		Expect(d.see(d.sample(gibibyte))).To(And(HaveField("GrowTo", BeEquivalentTo(1000*gibibyte)), HaveField("MatchesSet", true)))
	})

	It("stops an attached Azure disk at 4 TiB, and goes on once a person has taken it past", func() {
		azure := &storagev1.StorageClass{Provisioner: "disk.csi.azure.com", Parameters: map[string]string{"skuname": "Premium_LRS"}}
		d.Boundary, d.Config.Spec.Policy.MaximumCapacityOfDisk, d.Config.Spec.Policy.ExtendPercentage = disks.Boundary(azure), nil, 50
		at := func(capacity string) disks.Plan {
			d.Claim.Annotations, d.Trend = nil, &disks.Trend{}
			d.Claim.Spec.Resources.Requests[corev1.ResourceStorage] = resource.MustParse(capacity)
			d.provide()
			return d.see(d.sample(d.capacity()))
		}
		Expect(at("3Ti").GrowTo).To(BeEquivalentTo(4096 * gibibyte))
		Expect(at("4Ti")).To(And(HaveField("State", v1.DiskAtMaximum), HaveField("Message", ContainSubstring("stop the pod"))))
		Expect(at("6Ti").GrowTo).To(BeEquivalentTo(9 * 1024 * gibibyte))
		azure.Parameters["skuname"] = "PremiumV2_LRS"
		Expect(disks.Boundary(azure)).To(BeZero())
	})

	It("estimates the time until full from the filling since a clean-up, by whichever runs out first", func() {
		d.see(d.sample(7 * gibibyte))
		_, filling := d.Trend.TimeUntilFull()
		Expect(filling).To(BeFalse())
		for step := range int64(2) {
			sample := d.wait(time.Minute).sample((1 + step) * gibibyte)
			sample.Inodes = disks.Usage{Used: 100 + 100*step, Free: 600 - 100*step}
			d.see(sample)
		}
		estimate, _ := d.Trend.TimeUntilFull()
		Expect(estimate).To(Equal(5 * time.Minute))
	})

	It("keeps ahead of any steady writer on EBS, which takes six hours to allow the next change, never shrinking or passing the maximum", func() {
		random := rand.New(rand.NewPCG(1, 1))
		for range 30 {
			d := newDisk()
			d.Provisioner = "ebs.csi.aws.com"
			d.Config.Spec.Policy.MaximumCapacityOfDisk = resource.NewQuantity(11*gibibyte+random.Int64N(4000*gibibyte), resource.BinarySI)
			limit, perMinute := d.Config.Spec.Policy.MaximumCapacityOfDisk.Value(), 1+random.Int64N(gibibyte)
			var changes []time.Time
			var optimized time.Time
			for used := int64(0); d.capacity() < limit && d.Now.Sub(noon) < 72*time.Hour; used += perMinute {
				if used > d.capacity() {
					Fail("the disk filled at " + d.Now.String())
				}
				if plan := d.see(d.wait(time.Minute).sample(used)); plan.GrowTo > 0 {
					Expect(plan.GrowTo).To(And(BeNumerically(">", d.capacity()), BeNumerically("<=", limit)))
					changes = append(changes, d.Now)
				}
				if d.Claim.Spec.Resources.Requests.Storage().Value() > d.capacity() && !d.Now.Before(optimized) {
					d.provide()
					optimized = d.Now.Add(6 * time.Hour)
				}
			}
			for i := 4; i < len(changes); i++ {
				Expect(changes[i].Sub(changes[i-4])).To(BeNumerically(">=", 24*time.Hour))
			}
		}
	})
})

func withCondition(kind corev1.PersistentVolumeClaimConditionType) corev1.PersistentVolumeClaimStatus {
	return corev1.PersistentVolumeClaimStatus{Conditions: []corev1.PersistentVolumeClaimCondition{{Type: kind, Status: corev1.ConditionTrue}}}
}

func withStatus(status corev1.ClaimResourceStatus) corev1.PersistentVolumeClaimStatus {
	return corev1.PersistentVolumeClaimStatus{AllocatedResourceStatuses: map[corev1.ResourceName]corev1.ClaimResourceStatus{corev1.ResourceStorage: status}}
}
