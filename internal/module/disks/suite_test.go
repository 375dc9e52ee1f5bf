package disks_test

import (
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/nearside-operator/nearside/api/discoblocks/v1"
	"github.com/nearside-operator/nearside/internal/module/disks"
)

func TestDisks(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Disks")
}

const gibibyte = 1 << 30

var noon = time.Date(2026, time.March, 1, 12, 0, 0, 0, time.UTC)

func newConfig() *v1.DiskConfig {
	return &v1.DiskConfig{
		ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "data", UID: "uid"},
		Spec: v1.DiskConfigSpec{
			Capacity: resource.MustParse("10Gi"), MountPointPattern: "/data/disk-%d", AvailabilityMode: v1.ReadWriteSame,
			Policy: v1.Policy{
				UpscaleTriggerPercentage: 80, MaximumCapacityOfDisk: new(resource.MustParse("1000Gi")), MaximumNumberOfDisks: 1,
				ExtendCapacity: resource.MustParse("1Gi"), CoolDown: metav1.Duration{Duration: 5 * time.Minute},
			},
		},
	}
}

// disk is a bound claim of 10Gi, with a clock and a provider.
type disk struct{ disks.Facts }

func newDisk() *disk {
	config := newConfig()
	d := &disk{disks.Facts{Config: config, Claim: disks.FirstClaim(config, "first"), Trend: &disks.Trend{}, Now: noon}}
	d.Claim.Status.Phase = corev1.ClaimBound
	d.provide()
	return d
}

func (d *disk) provide() { d.Claim.Status.Capacity = d.Claim.Spec.Resources.Requests.DeepCopy() }

func (d *disk) capacity() int64 { return d.Claim.Status.Capacity.Storage().Value() }

func (d *disk) sample(used int64) disks.Sample {
	return disks.Sample{Time: d.Now, Size: d.capacity(), Bytes: disks.Usage{Used: used, Free: d.capacity() - used}}
}

// see decides on a sample, and makes the request that follows from it.
func (d *disk) see(sample disks.Sample) disks.Plan {
	d.SampleErr = d.Trend.Add(d.Claim, sample, d.Now)
	plan := disks.Decide(d.Facts)
	if plan.GrowTo > 0 {
		disks.Grow(d.Claim, plan.GrowTo, sample, d.Now)
	}
	return plan
}

func (d *disk) wait(duration time.Duration) *disk {
	d.Now = d.Now.Add(duration)
	return d
}
