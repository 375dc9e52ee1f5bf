package spp

import (
	"strings"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/nearside-operator/nearside/internal/module/host"
	"github.com/nearside-operator/nearside/internal/module/spp"
	"github.com/nearside-operator/nearside/internal/module/spp/sppctl"
	. "github.com/nearside-operator/nearside/internal/testcluster/helpers"
)

// The reconciler's specs are in lab/suites/spp, where there are kubelets.
func TestModule(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Module spp")
}

var _ = It("has defaults for its settings", func() {
	s, err := readSettings(func(string) string { return "" }, host.Env{})
	Expect(err).NotTo(HaveOccurred())
	Expect(s.CaptureRoot).To(Equal("/var/lib/nearside/captures"))
	Expect([]time.Duration{s.interval, s.timeout}).To(Equal([]time.Duration{10 * time.Second, 5 * time.Second}))
})

var _ = DescribeTable("a bad setting is named with its remedy",
	func(name, value, remedy string) {
		_, err := readSettings(func(key string) string { return map[string]string{name: value}[key] }, host.Env{})
		Expect(err).To(MatchError(And(HavePrefix(name), ContainSubstring(remedy))))
	},
	Entry(nil, "SPP_INTERVAL", "10", "a duration"),
	Entry(nil, "SPP_TIMEOUT", "0s", "a duration"),
	Entry(nil, "SPP_MAX_LCORE", "many", "such as 128"),
	Entry(nil, "SPP_CAPTURE_ROOT", "captures", "an absolute path"),
	Entry(nil, "SPP_CAPTURE_ROOT", "/var/..", "other than /"),
)

var _ = It("counts a port once, only where an nfv moves its packets, and not past a gap in the mask", func() {
	object := read("../../internal/module/spp/testdata/switch.yaml")
	object.Spec.Nfvs[0].Patches[1].Dst = "phy:2"
	status := &sppctl.PrimaryStatus{PhyPorts: []sppctl.Counters{{Rx: 1}, {ID: 2, Tx: 5}, {Rx: 2}}, RingPorts: []sppctl.Counters{{}}}
	Expect(countedTraffic(Must(spp.NewStack(object, spp.Settings{CaptureRoot: "/captures"})), status)).
		To(Equal(traffic{{Port: "phy:0", Access: sppctl.Read}: {Rx: 1}}))
})

var _ = It("keeps the latest events", func() {
	Expect(latest(strings.Split(strings.Repeat("a", 40)+"z", ""))).To(And(HaveLen(32), ContainElement("z")))
})

var _ = It("pauses longer after each failure, up to a limit, and not at all in other circumstances", func() {
	h := &history{backoffs: map[string]backoff{}}
	for _, want := range []time.Duration{1, 2, 3, 3} {
		h.fail("task", "these", errNotConverging, time.Hour, 3*time.Hour)
		Expect(h.backoffs["task"].pause).To(Equal(want * time.Hour))
	}
	Expect(h.backingOff("task", "these")).To(MatchError(errNotConverging))
	Expect(h.backingOff("task", "others")).To(Succeed())
	h.succeed("task")
	Expect(h.backingOff("task", "these")).To(Succeed())
})
