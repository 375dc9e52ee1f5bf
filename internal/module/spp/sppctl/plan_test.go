package sppctl_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"sigs.k8s.io/yaml"

	v1 "github.com/nearside-operator/nearside/api/spp/v1"
	"github.com/nearside-operator/nearside/internal/module/spp/sppctl"
)

var _ = DescribeTable("converging an nfv",
	func(ctx SpecContext, from, to, want string) {
		r := newRig(ctx, sppctl.Nfv)
		r.reach(ctx, nfv(from))
		result, steps := r.reach(ctx, nfv(to))
		Expect(commands(steps)).To(Equal(want))
		Expect(result.Left).To(BeEmpty())
	},
	Entry("makes no call for the same set in another order",
		"ring:0 vhost:1 vhost:1>ring:0 phy:0>vhost:1", "vhost:1 ring:0 ring:0 phy:0>vhost:1 vhost:1>ring:0", ""),
	Entry("adds a patch while it forwards", "phy:0>phy:1", "ring:0 phy:0>phy:1 phy:1>ring:0", "add ring:0; patch phy:1 ring:0"),
	Entry("replaces a destination in one call", "ring:0 phy:0>phy:1 phy:1>phy:0", "ring:0 phy:0>ring:0 phy:1>phy:0", "patch phy:0 ring:0"),
	Entry("resets to remove a patch, and restores the old paths before it adds new ones",
		"ring:0 phy:0>phy:1 phy:1>phy:0", "ring:0 ring:0>phy:0 phy:0>phy:1", "patch reset; patch phy:0 phy:1; patch ring:0 phy:0"),
	Entry("lets a patch go with its source", "ring:0 ring:0>phy:1 phy:1>phy:0", "phy:1>phy:0", "del ring:0; forward"),
	Entry("forwards again after it has deleted an idle port, and restores the patch that SPP drops with it",
		"vhost:1 phy:0>phy:1", "phy:0>phy:1", "del vhost:1; forward; patch phy:0 phy:1"),
	Entry("moves a patch away before it deletes the destination", "ring:0 phy:1>ring:0", "phy:1>phy:0", "patch phy:1 phy:0; del ring:0; forward"),
	Entry("adds the types that it has code for", "", "ring:1 vhost:1 pcap:1 nullpmd:1 memif:1", "add ring:1; add vhost:1; add pcap:1; add nullpmd:1; add memif:1"),
	Entry("and no other, which would overwrite its first port", "phy:0>phy:1", "tap:1 pipe:0 phy:5 phy:0>phy:1", ""),
	Entry("neither adds a NIC nor deletes what may be the primary's device", "tap:0", "phy:1", ""),
)

func vf(text string) sppctl.State {
	var entry v1.Vf
	Expect(yaml.UnmarshalStrict([]byte(text), &entry)).To(Succeed())
	return sppctl.DeclaredComponents(entry.Components, entry.ClassifierTable)
}

var _ = DescribeTable("converging a vf",
	func(ctx SpecContext, from, to, want string) {
		r := newRig(ctx, sppctl.Vf)
		r.reach(ctx, vf(from))
		result, steps := r.reach(ctx, vf(to))
		Expect(commands(steps)).To(Equal(want))
		Expect(result.Left).To(BeEmpty())
	},
	Entry("leaves spare lcores alone", `{}`, `{}`, ""),
	Entry("starts, attaches rx before tx, and classifies last", `{}`,
		`{components: [{name: c, core: 2, type: classifier, tx_port: [{port: "ring:0", vlan: {operation: add, id: 5}}], rx_port: [{port: "phy:0"}]}],
		  classifier_table: [{type: vlan, vlan: 44, value: "FA:16:3E:00:00:01", port: "ring:0"}]}`,
		"component start c 2 classifier; port add phy:0 rx c; port add ring:0 tx c add_vlantag 5 0; classifier_table add vlan 44 fa:16:3e:00:00:01 ring:0"),
	Entry("takes other spellings for the same",
		`{components: [{name: c, core: 2, type: classifier, tx_port: [{port: "ring:0"}, {port: "ring:1", vlan: {operation: del}}]}],
		  classifier_table: [{type: mac, value: default, port: "ring:0"}, {type: mac, value: "fa:16:3e:00:00:01", port: "ring:1"}]}`,
		`{components: [{name: c, core: 2, type: classifier, tx_port: [{port: "ring:1", vlan: {operation: del, id: 9}}, {port: "ring:0", vlan: {operation: none, pcp: 3}}]}],
		  classifier_table: [{type: mac, vlan: 3, value: "FA:16:3E:00:00:01", port: "ring:1"}, {type: mac, value: default, port: "ring:0"}]}`, ""),
	Entry("takes an entry off a port whose tag changes, and puts it back",
		`{components: [{name: c, core: 2, type: classifier, tx_port: [{port: "ring:0"}]}], classifier_table: [{type: mac, value: default, port: "ring:0"}]}`,
		`{components: [{name: c, core: 2, type: classifier, tx_port: [{port: "ring:0", vlan: {operation: del}}]}], classifier_table: [{type: mac, value: default, port: "ring:0"}]}`,
		"classifier_table del mac default ring:0; port del ring:0 tx c; port add ring:0 tx c del_vlantag; classifier_table add mac default ring:0"),
	Entry("empties and stops a component to move it",
		`{components: [{name: f, core: 2, type: forward, rx_port: [{port: "phy:0"}]}]}`,
		`{components: [{name: f, core: 3, type: forward, rx_port: [{port: "phy:0"}]}]}`,
		"port del phy:0 rx f; component stop f; component start f 3 forward; port add phy:0 rx f"),
)

var _ = It("starts and stops a capture", func(ctx SpecContext) {
	r := newRig(ctx, sppctl.Pcap)
	for _, status := range []string{"idle", v1.Running, v1.Running, "anything"} {
		r.reach(ctx, sppctl.DeclaredPcap(&v1.Pcap{Status: status}))
	}
	Expect(r.Commands()).To(Equal([]string{"start", "stop"}))
})

var _ = DescribeTable("a NIC with several queues",
	func(ctx SpecContext, kind sppctl.Kind, want sppctl.State, path string) {
		r := newRig(ctx, kind, "--port-num", "0", "rxq", "2", "txq", "2")
		result, _ := r.reach(ctx, want)
		Expect(result.Left).To(BeEmpty())
		Expect(r.Paths()).To(ConsistOf(path))
	},
	Entry("is patched", sppctl.Nfv, nfv("phy:0nq1>phy:0nq0"), "phy:0 nq 1>phy:0 nq 0"),
	Entry("is attached", sppctl.Vf, sppctl.DeclaredComponents([]v1.Component{{
		Name: "f", Core: 2, Type: v1.ComponentForward, RxPort: []v1.Attachment{{Port: "phy:0nq0"}}, TxPort: []v1.Attachment{{Port: "phy:0nq1"}},
	}}, nil), "phy:0 nq 0>f@2/forward>phy:0 nq 1"),
)
