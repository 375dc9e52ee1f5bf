package zoned_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/dynamic-resource-allocation/structured"

	"github.com/nearside-operator/nearside/internal/numa"
	"github.com/nearside-operator/nearside/internal/numa/dra"
	"github.com/nearside-operator/nearside/internal/numa/dra/zoned"
)

func TestZoned(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Allocation by zone")
}

// oneClass stands in for a lister whose class has the devices of one driver, and a configuration.
type oneClass struct{}

func (oneClass) Get(name string) (*resourcev1.DeviceClass, error) {
	return &resourcev1.DeviceClass{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: resourcev1.DeviceClassSpec{
		Selectors: []resourcev1.DeviceSelector{{CEL: &resourcev1.CELDeviceSelector{Expression: "device.driver == 'example.com'"}}},
		Config:    make([]resourcev1.DeviceClassConfiguration, 1),
	}}, nil
}

func (oneClass) List() ([]*resourcev1.DeviceClass, error) { return nil, nil }

// twoSockets has zones 0 and 1 on one socket, and 2 and 3 on the other.
func twoSockets() numa.Geometry {
	zones := make([]numa.Zone, 4)
	for id := range zones {
		zones[id] = numa.Zone{ID: id, Cores: []numa.CoreGroup{{}}, Distances: []int{32, 32, 32, 32}}
		zones[id].Distances[id], zones[id].Distances[id^1] = 10, 12
	}
	return numa.NewGeometry(zones)
}

func sliceOf(node string, perZone ...int) *resourcev1.ResourceSlice {
	slice := &resourcev1.ResourceSlice{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint(node, perZone)}, Spec: resourcev1.ResourceSliceSpec{
		Driver: "example.com", NodeName: &node, Pool: resourcev1.ResourcePool{Name: "pool", ResourceSliceCount: 1},
	}}
	for zone, count := range perZone {
		for i := range count {
			slice.Spec.Devices = append(slice.Spec.Devices, resourcev1.Device{
				Name:       fmt.Sprintf("%s-%d-%d", node, zone, i),
				Attributes: map[resourcev1.QualifiedName]resourcev1.DeviceAttribute{dra.ZoneAttribute: {IntValue: new(int64(zone))}},
			})
		}
	}
	return slice
}

// wish is a container with its CPUs in a zone, and a claim of its own.
type wish struct{ zone, devices int }

// allocate returns the zones of each container's devices, or nil.
func allocate(ctx context.Context, catalog *zoned.Catalog, published []*resourcev1.ResourceSlice, wishes ...wish) (zones []numa.Mask) {
	GinkgoHelper()
	inventory := catalog.NewInventory(published, structured.AllocatedState{})
	attempt := zoned.Attempt{Pod: &corev1.Pod{}, Zones: &zoned.Zones{Inventory: inventory, Node: inventory.Node("node", twoSockets())}}
	var claims []*resourcev1.ResourceClaim
	for i, w := range wishes {
		name := fmt.Sprint("c", i)
		claim := &resourcev1.ResourceClaim{ObjectMeta: metav1.ObjectMeta{UID: types.UID(name)}}
		claim.Spec.Devices.Requests = []resourcev1.DeviceRequest{{Name: "r", Exactly: &resourcev1.ExactDeviceRequest{
			DeviceClassName: "any", AllocationMode: resourcev1.DeviceAllocationModeExactCount, Count: int64(w.devices),
		}}}
		claims, attempt.Claims = append(claims, claim), append(attempt.Claims, dra.Claim{Ref: name, ResourceClaim: claim})
		attempt.Pod.Spec.Containers = append(attempt.Pod.Spec.Containers,
			corev1.Container{Name: name, Resources: corev1.ResourceRequirements{Claims: []corev1.ResourceClaim{{Name: name}}}})
		attempt.Zones.Pinning = append(attempt.Zones.Pinning, numa.Placement{Name: name, Zones: numa.MaskOf(w.zone)})
	}
	results, err := attempt.Allocate(ctx, nil, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "node"}}, claims)
	Expect(err).NotTo(HaveOccurred())
	Expect(claims).To(HaveEach(HaveField("Spec.Devices.Constraints", BeEmpty())), "the scheduler's own objects must stay as they are")
	for _, result := range results {
		Expect(result.Devices.Config).To(HaveLen(1))
		var used numa.Mask
		for _, device := range result.Devices.Results {
			used |= numa.MaskOf(attempt.Zones.Node.Find(&device).Zone)
		}
		zones = append(zones, used)
	}
	return zones
}

var _ = Describe("An attempt", func() {
	catalog := zoned.NewCatalog(oneClass{}, structured.Features{})

	It("gives each container devices in its own zone exactly if that has enough", func(ctx SpecContext) {
		strangers := sliceOf("node", 4, 4, 4, 4)
		strangers.Spec.Driver = "another.example.com"
		random, met := rand.New(rand.NewPCG(1, 0)), 0
		const cases = 500
		for range cases {
			// Zone 3 could hold any one request, so none may take a second zone.
			have := []int{random.IntN(4), random.IntN(4), random.IntN(4), 3}
			slice := sliceOf("node", have...)
			before := slice.DeepCopy()
			var wishes []wish
			var want []numa.Mask
			enough := true
			for range 1 + random.IntN(3) {
				w := wish{random.IntN(4), 1 + random.IntN(2)}
				have[w.zone] -= w.devices
				wishes, want, enough = append(wishes, w), append(want, numa.MaskOf(w.zone)), enough && have[w.zone] >= 0
			}
			if enough {
				met++
			} else {
				want = nil
			}
			Expect(allocate(ctx, catalog, []*resourcev1.ResourceSlice{strangers, slice}, wishes...)).To(Equal(want), "%v leave %v", wishes, have)
			Expect(slice).To(Equal(before))
		}
		Expect(min(met, cases-met)).To(BeNumerically(">", cases/5))
	})

	It("takes the nearest zone for devices that the CPUs' zone could never hold", func(ctx SpecContext) {
		Expect(allocate(ctx, catalog, []*resourcev1.ResourceSlice{sliceOf("node", 2, 2, 2, 2)}, wish{3, 4})).To(HaveExactElements(numa.MaskOf(2, 3)))
	})

	// A search through all combinations would not end before the spec's timeout.
	DescribeTable("sees that a zone has too few devices without trying their combinations", func(ctx SpecContext, wishes []wish) {
		Expect(allocate(ctx, catalog, []*resourcev1.ResourceSlice{sliceOf("node", 31, 0, 64)}, wishes...)).To(BeEmpty())
	},
		Entry("for one request", []wish{{0, 32}}, SpecTimeout(time.Minute)),
		Entry("for a later one", []wish{{2, 16}, {1, 1}}, SpecTimeout(time.Minute)),
	)

	It("uses a pool that spans nodes", func(ctx SpecContext) {
		pool := []*resourcev1.ResourceSlice{sliceOf("node", 1, 1), sliceOf("other", 1, 1)}
		pool[0].Spec.Pool.ResourceSliceCount, pool[1].Spec.Pool.ResourceSliceCount = 2, 2
		Expect(allocate(ctx, catalog, pool, wish{1, 1})).To(HaveExactElements(numa.MaskOf(1)))
	})
})
