package snapshot_test

import (
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/nearside-operator/nearside/internal/kubectl/advisor"
	"github.com/nearside-operator/nearside/internal/kubectl/snapshot"
	"github.com/nearside-operator/nearside/internal/ledger"
	"github.com/nearside-operator/nearside/internal/machine"
)

var _ = Describe("a fleet's snapshot", func() {
	It("has usable nodes in their pools with their DRA devices, and leaves Windows nodes alone", func() {
		fleet, err := machine.ReadFleet("fleet", strings.NewReader(`
- {name: gpu, count: 2, pool: fast, zones: 2, coresPerZone: 4, memoryPerZone: 8Gi, draDevices: [{driver: gpu.nvidia.com, perZone: 1}]}
- {name: windows, zones: 1, coresPerZone: 4, memoryPerZone: 8Gi, host: {os: windows}}`))
		Expect(err).NotTo(HaveOccurred())
		s, err := snapshot.OfFleet(fleet, time.Now())
		Expect(err).NotTo(HaveOccurred())
		usable := And(HaveField("Standing", ledger.Usable), HaveField("Ours", true), HaveField("Pool", "fast"))
		Expect(advisor.New(s).Nodes).To(HaveExactElements(usable, usable, And(HaveField("Ours", false), HaveField("Pods", BeEmpty()))))
		Expect(s.ResourceSlices).To(HaveExactElements(HaveField("Spec.NodeName", HaveValue(Equal("gpu-0"))), HaveField("Spec.NodeName", HaveValue(Equal("gpu-1")))))
		Expect(s.DeviceClasses).To(ConsistOf(HaveField("Name", "gpu.nvidia.com")))
	})
})
