package spp

import (
	"fmt"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/nearside-operator/nearside/api/spp/v1"
	"github.com/nearside-operator/nearside/internal/testcluster"
	"github.com/nearside-operator/nearside/internal/text/limits"
	"github.com/nearside-operator/nearside/internal/text/yamlfile"
)

func read(path string) *v1.Spp {
	documents, err := yamlfile.Read(path, limits.Strict)
	Expect(err).NotTo(HaveOccurred())
	object := &v1.Spp{}
	Expect(documents[0].Decode(object)).To(Succeed())
	object.Namespace = "default"
	return object
}

func ports(names ...v1.Port) (attached []v1.Attachment) {
	for _, name := range names {
		attached = append(attached, v1.Attachment{Port: name})
	}
	return attached
}

// largest fills every list of processes, and gives each vf a classifier for as many guests as it has room for.
func largest(s *v1.Spp) {
	id := 0
	next := func() v1.Secondary {
		id++
		return v1.Secondary{Name: fmt.Sprint("process:", id), Image: "spp", EAL: v1.EAL{Lcores: "1-9,11,13,15,17-40"}}
	}
	nfv := v1.Nfv{}
	for i := range 64 {
		port := v1.Port(fmt.Sprint("vhost:", i))
		nfv.Resources, nfv.Patches = append(nfv.Resources, port), append(nfv.Patches, v1.Patch{Src: port, Dst: port})
	}
	vf := v1.Vf{Components: v1.Components{{Name: "sort", Core: 2, Type: v1.ComponentClassifier}, {Name: "gather", Core: 3, Type: v1.ComponentMerge}}}
	for i, port := range nfv.Resources[:24] {
		vf.Components[0].TxPort, vf.Components[1].RxPort = ports(nfv.Resources[:24]...), ports(nfv.Resources[:24]...)
		vf.ClassifierTable = append(vf.ClassifierTable, v1.ClassifierEntry{Type: v1.ClassifyVLAN, VLAN: int32(1 + i), Value: v1.DefaultMAC, Port: port})
	}
	for i, port := range nfv.Resources[24:46] {
		vf.Components = append(vf.Components, v1.Component{Name: fmt.Sprint("f", i), Core: int32(18 + i), Type: v1.ComponentForward, RxPort: ports(port), TxPort: ports(port)})
	}
	s.Spec.Nfvs, s.Spec.Vfs, s.Spec.Mirrors, s.Spec.Pcaps = nil, nil, nil, nil
	for i := range 32 {
		nfv.Secondary = next()
		if s.Spec.Nfvs = append(s.Spec.Nfvs, nfv); i < 16 {
			s.Spec.Pcaps = append(s.Spec.Pcaps, v1.Pcap{Secondary: next(), Port: "phy:0"})
		}
		if vf.Secondary = next(); i < 8 {
			s.Spec.Vfs, s.Spec.Mirrors = append(s.Spec.Vfs, vf), append(s.Spec.Mirrors, v1.Mirror{Secondary: next()})
		}
	}
}

var _ = Describe("an API server with the CRD, and without the webhook", Ordered, ContinueOnFailure, func() {
	var admin client.Client
	BeforeAll(func(ctx SpecContext) {
		scheme := runtime.NewScheme()
		Expect(Module.AddToScheme(scheme)).To(Succeed())
		cluster := testcluster.Start(GinkgoT(), scheme)
		Expect(cluster.Install(ctx, "config/modules/spp")).To(Succeed())
		admin = cluster.Client
	})
	create := func(ctx SpecContext, change func(*v1.Spp)) error {
		object := read("../../internal/module/spp/testdata/switch.yaml")
		change(object)
		return admin.Create(ctx, object, client.DryRunAll, client.FieldValidation("Strict"))
	}
	sorter := func(s *v1.Spp) *v1.Component { return &s.Spec.Vfs[0].Components[0] }
	copier := func(s *v1.Spp) *v1.Component { return &s.Spec.Mirrors[0].Components[0] }
	second := func(c v1.Component) func(*v1.Spp) {
		return func(s *v1.Spp) {
			c.Name, c.Core = "second", 4
			s.Spec.Vfs[0].Components = append(s.Spec.Vfs[0].Components, c)
		}
	}

	It("has no report of a node, and no error, where even their kind is missing", func(ctx SpecContext) {
		Expect((&ReconcileSpp{server: admin}).topologyOf(ctx, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "cnf-0"}})).To(BeNil())
	})

	DescribeTable("accepts", func(ctx SpecContext, change func(*v1.Spp)) { Expect(create(ctx, change)).To(Succeed()) },
		Entry("every kind of process", func(*v1.Spp) {}),
		Entry("the sample", func(s *v1.Spp) { *s = *read("../../config/modules/spp/samples/spp_v1_spp.yaml") }),
		Entry("ctl and a primary alone", func(s *v1.Spp) { s.Spec = v1.SppSpec{Ctl: s.Spec.Ctl, Primary: s.Spec.Primary} }),
		Entry("the largest switch", largest),
		Entry("a core within a range", func(s *v1.Spp) { s.Spec.Vfs[0].EAL.Lcores = "12,2-6,1" }),
		Entry("what the first release stored", func(s *v1.Spp) { *s = *read("../../internal/module/spp/testdata/stored.yaml") }),
		Entry("a port as rx and as tx", second(v1.Component{Type: v1.ComponentMerge, RxPort: ports("ring:1", "ring:2"), TxPort: ports("ring:0")})),
		Entry("queues and other kinds of port", func(s *v1.Spp) { s.Spec.Nfvs[0].Patches = []v1.Patch{{Src: "phy:0nq1", Dst: "tap:1"}} }),
		Entry("a mask without 0x", func(s *v1.Spp) { s.Spec.Primary.PortMask = "F0" }),
		Entry("any directory on the node, which only the manager can judge", func(s *v1.Spp) { s.Spec.Pcaps[0].OutDir = "/var/log:/var/tmp" }),
	)

	DescribeTable("refuses", func(ctx SpecContext, change func(*v1.Spp), want string) {
		Expect(create(ctx, change)).To(MatchError(ContainSubstring(want)))
	},
		Entry("a name that makes no Service", func(s *v1.Spp) { s.Name = "a.b" }, "must start with a letter and have no dot"),
		Entry("a name that is too long for one", func(s *v1.Spp) { s.Name = strings.Repeat("a", 52) }, "54 characters together"),
		Entry("capitals in a pod's name", func(s *v1.Spp) { s.Spec.Ctl.Name = "Ctl" }, "Ctl cannot be part of the name of a pod"),
		Entry("one name for two pods", func(s *v1.Spp) { s.Spec.Ctl.Name = "primary" }, "both called primary"),
		Entry("no image", func(s *v1.Spp) { s.Spec.Vfs[0].Image = "" }, "name an image"),
		Entry("a name without an id", func(s *v1.Spp) { s.Spec.Nfvs[0].Name = "nfv" }, "nfv is not a name such as nfv:1"),
		Entry("the primary's id", func(s *v1.Spp) { s.Spec.Nfvs[0].Name = "nfv:0" }, "nfv:0 is not a name"),
		Entry("an id twice in a kind", func(s *v1.Spp) { s.Spec.Nfvs = append(s.Spec.Nfvs, s.Spec.Nfvs[0]) }, "nfv:1 has the id of another"),
		Entry("an nfv's id for a vf", func(s *v1.Spp) { s.Spec.Vfs[0].Name = "vf:1" }, "vf:1 has the id of another"),
		Entry("a vf's id for a mirror", func(s *v1.Spp) { s.Spec.Mirrors[0].Name = "mirror:2" }, "mirror:2 has the id of another"),
		Entry("a mirror's id for a pcap", func(s *v1.Spp) { s.Spec.Pcaps[0].Name = "pcap:3" }, "pcap:3 has the id of another"),
		Entry("an app's name of one word", func(s *v1.Spp) { s.Spec.Apps[0].Name = "guest" }, "guest is not a name such as testpmd:1"),
		Entry("an app twice", func(s *v1.Spp) { s.Spec.Apps[1].Name = "guest:1" }, `"guest:1"`),
		Entry("an app without a command", func(s *v1.Spp) { s.Spec.Apps[0].Command = []string{" "} }, "guest:1 needs a command"),

		Entry("an empty mask", func(s *v1.Spp) { s.Spec.Primary.PortMask = "0x00" }, "portmask 0x00 is not"),
		Entry("a mask with more in it", func(s *v1.Spp) { s.Spec.Primary.PortMask = "0x1; id" }, "portmask 0x1; id is not"),
		Entry("queues of a ring", func(s *v1.Spp) { s.Spec.Primary.Queues = []v1.PortQueues{{Port: "ring:0", Rx: 1, Tx: 2}} }, "spec.primary.queues[0].port"),
		Entry("more rx queues than the pool fills", func(s *v1.Spp) {
			s.Spec.Primary.Queues = []v1.PortQueues{{Port: "phy:0", Rx: 17, Tx: 1}, {Port: "phy:1", Rx: 16, Tx: 1}}
		}, "can fill 32 rx queues"),
		Entry("lcores with spaces", func(s *v1.Spp) { s.Spec.Primary.EAL.Lcores = "1, 2" }, "lcores 1, 2 is not a list"),
		Entry("a unit in socket-mem", func(s *v1.Spp) { s.Spec.Primary.EAL.SocketMem = "1Gi" }, "socket-mem 1Gi is not megabytes"),
		Entry("patches with no lcore to run on", func(s *v1.Spp) { s.Spec.Nfvs[0].EAL.Lcores = "1" }, "nfv:1 needs a second lcore"),

		Entry("an unknown kind of port", func(s *v1.Spp) { s.Spec.Nfvs[0].Patches[0].Src = "eth:0" }, "eth:0 is not a port"),
		Entry("a port without a number", func(s *v1.Spp) { s.Spec.Pcaps[0].Port = "phy" }, "phy is not a port"),
		Entry("an eleventh ring", func(s *v1.Spp) { sorter(s).RxPort = ports("ring:10") }, "there is no ring:10"),
		Entry("two patches from a port", func(s *v1.Spp) { s.Spec.Nfvs[0].Patches[1].Src = "phy:0" }, "nfv:1 patches phy:0 twice"),
		Entry("a patch from a port that is not added", func(s *v1.Spp) { s.Spec.Nfvs[0].Patches[1].Src = "ring:5" }, "nfv:1 patches from ring:5"),
		Entry("a patch to one", func(s *v1.Spp) { s.Spec.Nfvs[0].Resources = nil }, "nfv:1 patches to vhost:1"),

		Entry("a component on the first lcore", func(s *v1.Spp) { sorter(s).Core = 1 }, "vf:2: the core of each component"),
		Entry("or between two", func(s *v1.Spp) { sorter(s).Core = 2 }, "must be one of lcores 1,3-4"),
		Entry("or past the last", func(s *v1.Spp) { copier(s).Core = 6 }, "mirror:3: the core of each component"),
		Entry("a component's name of two words", func(s *v1.Spp) { sorter(s).Name = "a b" }, "a b cannot name a component"),
		Entry("a component twice", func(s *v1.Spp) { s.Spec.Vfs[0].Components = append(s.Spec.Vfs[0].Components, *sorter(s)) }, `"sort"`),
		Entry("a mirror in a vf", second(v1.Component{Type: v1.ComponentMirror}), "vf:2 cannot run component second"),
		Entry("anything else in a mirror", func(s *v1.Spp) { copier(s).Type = v1.ComponentClassifier }, "mirror:3 cannot run component copy"),
		Entry("two inputs of a classifier", func(s *v1.Spp) { sorter(s).RxPort = ports("phy:0", "phy:1") }, "component sort takes one rx_port"),
		Entry("two outputs of a merge", second(v1.Component{Type: v1.ComponentMerge, TxPort: ports("phy:0", "phy:1")}), "component second has too many tx_ports"),
		Entry("three of a mirror", func(s *v1.Spp) { copier(s).TxPort = ports("phy:0", "phy:1", "ring:4") }, "component copy has too many tx_ports"),
		Entry("a port that two components read", second(v1.Component{Type: v1.ComponentForward, RxPort: ports("ring:0")}), "component sort shares one of its rx ports"),
		Entry("or write", second(v1.Component{Type: v1.ComponentForward, TxPort: ports("ring:2")}), "component sort shares one of its tx ports"),
		Entry("a port that no component can use", func(s *v1.Spp) { sorter(s).RxPort = ports("tap:0") }, "a component cannot use tap:0"),

		Entry("a VLAN id out of range", func(s *v1.Spp) { sorter(s).TxPort[1].VLAN.ID = 4095 }, "spec.vfs[0].components[0].tx_port[1].vlan.id"),
		Entry("a priority out of range", func(s *v1.Spp) { sorter(s).TxPort[1].VLAN.PCP = 8 }, "tx_port[1].vlan.pcp"),
		Entry("tagging in a mirror", func(s *v1.Spp) { copier(s).TxPort[0].VLAN.Operation = v1.VLANDel }, "component copy is a mirror"),
		Entry("a short MAC address", func(s *v1.Spp) { s.Spec.Vfs[0].ClassifierTable[0].Value = "fa:16:3e" }, "the entry for ring:1 has value fa:16:3e"),
		Entry("a vlan entry without one", func(s *v1.Spp) { s.Spec.Vfs[0].ClassifierTable[1].VLAN = 0 }, "the entry for ring:2 needs a vlan"),
		Entry("two entries for a port", func(s *v1.Spp) { s.Spec.Vfs[0].ClassifierTable[1].Port = "ring:1" }, `"ring:1"`),
		Entry("an entry for a port that is not attached", func(s *v1.Spp) { s.Spec.Vfs[0].ClassifierTable[1].Port = "ring:7" }, "vf:2 classifies to ring:7"),

		Entry("an out_dir of one part", func(s *v1.Spp) { s.Spec.Pcaps[0].OutDir = "/out" }, "pcap:4: out_dir must be"),
		Entry("an out_dir that climbs", func(s *v1.Spp) { s.Spec.Pcaps[0].OutDir = "/out:a/../../etc" }, "pcap:4: out_dir must be"),
		Entry("an out_dir over another mount", func(s *v1.Spp) { s.Spec.Pcaps[0].OutDir = "/tmp:a" }, "pcap:4: the container directory of out_dir is in use"),
	)
})
