package cli_test

import (
	"net/http"
	"net/http/httptest"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/nearside-operator/nearside/internal/kubectl/snapshot"
	build "github.com/nearside-operator/nearside/internal/kubectl/snapshot/snapshottest"
	"github.com/nearside-operator/nearside/internal/numa"
)

// manyZones has two zones with CPUs and 32 without. Each of its four GPUs names 17 zones.
func manyZones() *snapshot.Snapshot {
	return build.Of(build.NewNode("gb").Policy(numa.PolicyBestEffort).GPUs(2).With(func(n *build.Node) {
		n.Report.Config.MemoryPolicy = numa.MemoryPolicyNone
		for id := 2; id < 34; id++ {
			n.Report.Zones = append(n.Report.Zones, numa.Zone{ID: id})
			n.Report.Devices[0].Groups[id/18].Zones |= numa.MaskOf(id)
		}
	}))
}

var _ = Describe("a device that names many zones", func() {
	It("is shown once by top, on an idle node with nothing stranded", func() {
		Expect(on(manyZones(), "top")).To(prints(0, `
Pool cnf: 1 node, best-effort per container

NODE  ZONE  CPU               EXAMPLE.COM/GPU                  LARGEST POD     LIMITED BY
gb    0     ........ 16 free  ........ 2 free (zones 0,2-17)   32 CPUs, 128Gi  the kubelet's time to align example.com/gpu
      1     ........ 16 free  ........ 2 free (zones 1,18-33)
`))
	})

	It("is shown once by the report", func() {
		page := on(manyZones(), "report", "--to", "-").Out
		Expect(strings.Count(page, "<th>Zone ")).To(Equal(2))
		Expect(page).To(And(ContainSubstring("2 free (zones 0,2-17)"), ContainSubstring("<td>4</td><td>4</td><td>0</td>")))
	})
})

var _ = It("says in top what limits a node's largest pods", func() {
	n := build.NewNode("gpu-0").GPUs(2).Free(16, 4).Kubelet(func(c *numa.Config) { c.MemoryPolicy = numa.MemoryPolicyNone })
	n.Report.Devices[0].Groups[0].Zones = numa.MaskOf(1)
	n.Report.Devices[0].Groups = n.Report.Devices[0].Groups[:1]
	Expect(on(build.Of(n), "top", "gpu-0").Out).To(And(
		MatchRegexp(`16 CPUs, 127Gi +free CPUs per zone\n.* or 4 CPUs, 127Gi, 2 example.com/gpu +CPUs in other zones\n`),
		ContainSubstring("With more than 16 CPUs, 127Gi:\n  - the pod needs 17 CPUs in one zone; free: 16, 4\n")))
})

var _ = DescribeTable("a watch is refused",
	func(want string, args ...string) {
		server := httptest.NewServer(http.NotFoundHandler())
		defer server.Close()
		Expect(run("", append(args, "--server", server.URL)...)).To(failsWith(want))
	},
	Entry("of a file", "--watch needs a cluster", "top", "-w", "--from", "snapshot.json"),
	Entry("that would hammer the cluster", "give 1s or more", "top", "-w", "--interval", "10ms"),
	Entry("if its first reading fails", "cannot reach the cluster", "top", "-w"),
	Entry("if only its interval is given", "--interval needs --watch", "top", "--interval", "2s"),
)
