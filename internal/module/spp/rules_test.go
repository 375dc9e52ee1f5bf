package spp_test

import (
	"fmt"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	v1 "github.com/nearside-operator/nearside/api/spp/v1"
	"github.com/nearside-operator/nearside/internal/module/spp"
)

func faults(changes ...change) spp.Faults { return spp.Check(object(changes...), settings) }

func queues(rx, tx int32) change {
	return func(s *v1.SppSpec) { s.Primary.Queues = []v1.PortQueues{{Port: "phy:0", Rx: rx, Tx: tx}} }
}

func patching(src, dst v1.Port) change {
	return func(s *v1.SppSpec) { s.Nfvs[0].Patches = append(s.Nfvs[0].Patches, v1.Patch{Src: src, Dst: dst}) }
}

func adding(ports ...v1.Port) change {
	return func(s *v1.SppSpec) { s.Nfvs[0].Resources = append(s.Nfvs[0].Resources, ports...) }
}

func capturing(port v1.Port) change { return func(s *v1.SppSpec) { s.Pcaps[0].Port = port } }

// The faults that users meet most are refused by the real webhook in lab/suites/spp.
var _ = DescribeTable("a switch has no fault",
	func(changes ...change) { Expect(faults(changes...)).To(BeEmpty()) },
	Entry("with every kind of process"),
	Entry("in the sample", func(s *v1.SppSpec) { *s = load("../../../config/modules/spp/samples/spp_v1_spp.yaml").Spec }),
	Entry("with a vhost app on a worker's lcore id, since it has a pool of its own", func(s *v1.SppSpec) { s.Apps[0].EAL.Lcores = "2" }),
	Entry("with one app on the lcore that serves commands", lcores("1,8")),
	Entry("with two patches of one nfv to a port", patching("phy:1", "ring:0")),
	Entry("with a pcap that idles on a busy port", capturing("phy:0"), func(s *v1.SppSpec) { s.Pcaps[0].Status = "idle" }),
	Entry("with a queue for each reader", queues(2, 1), capturing("phy:0nq1")),
	Entry("with the only queue of a NIC by its number", patching("phy:1nq0", "ring:0")),
	Entry("with the primary's tap", adding("tap:3"), patching("tap:3", "ring:0"), func(s *v1.SppSpec) { s.Primary.EAL.Vdevs = []v1.Vdev{{"net_tap3,iface=a"}} }),
	Entry("with a mirror that has no ports yet", func(s *v1.SppSpec) { s.Mirrors[0].Components[0].RxPort, s.Mirrors[0].Components[0].TxPort = nil, nil }),
	Entry("with the last id and port", func(s *v1.SppSpec) { s.Nfvs[0].Name, s.Vfs[0].Components[0].RxPort[0].Port = "nfv:127", "vhost:31" }),
)

var _ = DescribeTable("a switch has a fault",
	func(want string, changes ...change) { Expect(faults(changes...).String()).To(ContainSubstring(want)) },
	Entry("with a worker on another's lcore for commands", "primary, nfv:1 share worker lcore 2", func(s *v1.SppSpec) { s.Primary.EAL.Lcores = "2" }),
	Entry("with two apps on one lcore", "guest:1, peer:1 share worker lcore 7", lcores("7"), func(s *v1.SppSpec) { s.Apps[0].Type = "" }),
	Entry("with an lcore past DPDK's last", "peer:1 names lcore 128", lcores("128")),
	Entry("with an nfv whose two lcores are one", "nfv:1 needs a second lcore", func(s *v1.SppSpec) { s.Nfvs[0].EAL.Lcores = "1-1" }),
	Entry("with two spellings of one queue", "nfv:1, pcap:4 each read phy:0nq0", queues(2, 1), capturing("phy:0nq0")),
	Entry("with an rx queue used to send", "nfv:1 cannot use phy:0nq1: phy:0 has no such queue", queues(2, 1), patching("phy:1", "phy:0nq1")),
	Entry("with queues after a gap in the mask", "its portmask needs that port and all before it, as in 0x3", func(s *v1.SppSpec) {
		s.Primary.PortMask, s.Primary.Queues = "2", []v1.PortQueues{{Port: "phy:1", Rx: 2, Tx: 2}}
	}),
	Entry("with a patch to a port that nothing adds", "nfv:1 cannot use memif:0: it lacks that port", patching("phy:1", "memif:0")),
	Entry("with a number that SPP cuts short", "nfv:1 cannot use vhost:1000", adding("vhost:1000")),
	Entry("with more ports than DPDK has", "the switch uses 33 ports", func(s *v1.SppSpec) {
		for i := range 26 {
			adding(v1.Port(fmt.Sprint("vhost:", 10+i)))(s)
		}
	}),
)

var _ = It("allows what a larger build of DPDK does", func() {
	larger := settings
	larger.MaxLcores, larger.MaxPorts = 256, 64
	Expect(spp.Check(object(lcores("200"), func(s *v1.SppSpec) {
		s.Nfvs[0].Name, s.Vfs[0].Components[0].RxPort[0].Port = "nfv:200", "vhost:40"
	}), larger)).To(BeEmpty())
})

var _ = It("finds no new fault on the way from several to none", func() {
	steps := []change{
		func(s *v1.SppSpec) { s.Nfvs[0].EAL.Lcores, s.Apps[1].EAL.Lcores = "1-3,20", "3" },
		func(s *v1.SppSpec) { s.Nfvs[0].EAL.Lcores = "1-2,20" },
		func(s *v1.SppSpec) { s.Nfvs[0].EAL.Lcores = "1-2" },
		lcores("8"),
	}
	for i := 1; i < len(steps); i++ {
		before, after := faults(steps[:i]...), faults(steps[:i+1]...)
		Expect(after.Beyond(before)).To(BeEmpty())
		Expect(before.Beyond(after)).NotTo(BeEmpty())
	}
})

var _ = It("passes queues as each program reads them", func() {
	s := stack(capturing("phy:0"), func(s *v1.SppSpec) {
		s.Primary.Queues = []v1.PortQueues{{Port: "phy:1", Rx: 1, Tx: 3}, {Port: "phy:0", Rx: 2, Tx: 1}}
	})
	Expect(strings.Join(podOf(s, "primary").Spec.Containers[0].Command, " ")).To(HaveSuffix(":5555 --port-num 0 rxq 2 txq 1 --port-num 1 rxq 1 txq 3"))
	Expect(strings.Join(podOf(s, "pcap:4").Spec.Containers[0].Command, " ")).To(ContainSubstring(" -c phy:0 nq 0 --out-dir"))
})

var _ = DescribeTable("a replacement starts",
	func(edit change, want ...string) {
		before := stack()
		r := stack(edit).Replacement(before.Pods(before.Processes, site), site)
		var names []string
		for _, p := range r.Successors {
			names = append(names, p.Name)
		}
		Expect(names).To(Equal(want))
		Expect(r.Gone).To(HaveLen(len(want)))
	},
	Entry("one secondary", func(s *v1.SppSpec) { s.Vfs[0].Image += ":2" }, "vf:2"),
	Entry("a primary with all that has its memory mapped", queues(1, 2), "primary", "nfv:1", "vf:2", "mirror:3", "pcap:4", "peer:1"),
)

var _ = It("charges a quota for the successors in place of the pods that go, within its scope", func() {
	pages := func(amount string) corev1.ResourceList {
		return corev1.ResourceList{"requests." + spp.HugePages: resource.MustParse(amount)}
	}
	quota := &corev1.ResourceQuota{Status: corev1.ResourceQuotaStatus{Hard: pages("9Gi"), Used: pages("8Gi")}}
	quota.Name = "pages"
	primary := func(megabytes string) []*corev1.Pod {
		return []*corev1.Pod{podOf(stack(func(s *v1.SppSpec) { s.Primary.EAL.SocketMem = megabytes }), "primary")}
	}
	Expect(spp.OverQuota(quota, primary("3072"), primary("2048"))).To(BeEmpty())
	Expect(spp.OverQuota(quota, primary("4096"), primary("2048"))).To(Equal("the new pods need 4Gi of requests.hugepages-1Gi, and ResourceQuota pages leaves 3Gi"))
	quota.Spec.Scopes = []corev1.ResourceQuotaScope{corev1.ResourceQuotaScopePriorityClass}
	Expect(spp.OverQuota(quota, primary("4096"), primary("2048"))).To(BeEmpty())
})
