package nodes

import (
	"context"
	"fmt"
	"slices"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	"github.com/nearside-operator/nearside/internal/module/nodes/cloud"
	"github.com/nearside-operator/nearside/internal/module/nodes/cloud/cloudtest"
)

const withIPAM = "enableCloudIPAM: true"

func cidrsOf(ctx context.Context, node *corev1.Node) func() []string {
	return func() []string { return current(ctx, node).Spec.PodCIDRs }
}

var _ = Describe("AWSIPAMReconciler", func() {
	var ec2 *cloudtest.EC2
	BeforeEach(func() { ec2 = newEC2() })
	onAWS := func(settings string) files {
		return configFor(cloud.AWS, ec2.URL, withIPAM, "labels: None, "+settings)
	}

	It("waits for a prefix on the primary interface, whatever the others have", func(ctx SpecContext) {
		start(ctx, onAWS(""))
		secondary := worker("i-1").Attached(0, 1, "2001:db8:0:9::/80")
		node := launch(ctx, ec2, secondary.Attached(0, 0))
		Eventually(eventsOf(ctx, node)).Should(haveEvent(corev1.EventTypeNormal, ReasonPodCIDRPending, "interface 0 of the instance has no IPv6 range yet"))
		ec2.Put(secondary.Attached(0, 0, "2001:db8:0:2::/80", "2001:db8:0:1::/80"))
		Eventually(cidrsOf(ctx, node)).Should(Equal([]string{"2001:db8:0:1::/80"}))
		Expect(current(ctx, node)).To(And(HaveField("Spec.PodCIDR", "2001:db8:0:1::/80"), HaveField("Labels", BeEmpty())))
	})

	It("takes the interface and families that it is told to", func(ctx SpecContext) {
		start(ctx, onAWS("podInterface: 1, podFamilies: [IPv4, IPv6]"))
		node := launch(ctx, ec2, worker("i-1").Attached(0, 0, "2001:db8:0:1::/80").Attached(0, 1, "2001:db8:0:9::/80", "10.0.0.16/28"))
		Eventually(cidrsOf(ctx, node)).Should(Equal([]string{"10.0.0.16/28", "2001:db8:0:9::/80"}))
	})

	It("refuses a range that overlaps another node's until that node is gone", func(ctx SpecContext) {
		old := newNode("i-0", worker("i-0").ProviderID())
		old.Spec.PodCIDRs = []string{"2001:db8::/64"}
		create(ctx, old)
		node := launch(ctx, ec2, worker("i-1").Attached(0, 0, "2001:db8:0:0:1::/80"))
		start(ctx, onAWS(""))
		Eventually(eventsOf(ctx, node)).Should(haveWarning(ReasonPodCIDRRefused, "overlaps 2001:db8::/64 of node i-0"))
		Expect(cidrsOf(ctx, node)()).To(BeEmpty())
		Expect(admin.Delete(ctx, old)).To(Succeed())
		Eventually(cidrsOf(ctx, node)).Should(Equal([]string{"2001:db8:0:0:1::/80"}))
		Expect(ec2.Calls()).To(HaveEach(HaveField("Subjects", ConsistOf("i-1"))))
	})

	It("gives a range to only one of the nodes that ask for it at once", func(ctx SpecContext) {
		var nodes []*corev1.Node
		for i := range 8 {
			nodes = append(nodes, launch(ctx, ec2, worker(fmt.Sprint("i-", i)).Attached(0, 0, "2001:db8::/80")))
		}
		start(ctx, onAWS(""))
		for _, node := range nodes {
			Eventually(eventsOf(ctx, node)).ShouldNot(BeEmpty())
		}
		Expect(slices.DeleteFunc(nodes, func(node *corev1.Node) bool { return len(cidrsOf(ctx, node)()) == 0 })).To(HaveLen(1))
	})

	It("writes nothing that is not a range, or for another cluster's instance", func(ctx SpecContext) {
		refused := map[*corev1.Node]string{launch(ctx, ec2, cloudtest.NewEC2Instance("i-f", "other").Attached(0, 0, "2001:db8::/80")): cloud.ReasonRefused}
		for i, text := range []string{"2001:db8::", "2001:db8::1/80", "::/0", "fe80::/80", "::ffff:10.0.0.0/120"} {
			refused[launch(ctx, ec2, worker(fmt.Sprint("i-", i)).Attached(0, 0, text))] = ReasonPodCIDRRefused
		}
		start(ctx, onAWS(""))
		for node, reason := range refused {
			Eventually(eventsOf(ctx, node)).Should(haveWarning(reason, "; "))
			Expect(cidrsOf(ctx, node)()).To(BeEmpty())
		}
	})
})

var _ = Describe("GCEIPAMReconciler", func() {
	It("takes the first interface with a range, external before internal, in its own project only", func(ctx SpecContext) {
		gce := newGCE()
		both, internal := cloudtest.NewGCEInstance(1, "both", "workers"), cloudtest.NewGCEInstance(2, "internal", "workers")
		both.Interfaces = []cloudtest.GCEInterface{
			{Name: "nic0"},
			{Name: "nic1", Internal: "fd20:1::", InternalLength: 96, External: []cloudtest.AccessConfig{{Address: "2001:db8:0:0:0:1:0:0", Length: 96}}},
			{Name: "nic2", External: []cloudtest.AccessConfig{{Address: "2001:db8:2::", Length: 96}}},
		}
		internal.Interfaces = []cloudtest.GCEInterface{{Name: "nic0", Internal: "fd20:2:0:0:0:0:0:0", InternalLength: 96}}
		gce.Put(both, internal)
		first, second := create(ctx, newNode(both.Name, both.ProviderID())), create(ctx, newNode(internal.Name, internal.ProviderID()))
		foreign := create(ctx, newNode("foreign", "gce://elsewhere/us-test1-a/foreign"))
		start(ctx, configFor(cloud.GCE, gce.URL, withIPAM, "labels: None"))
		Eventually(cidrsOf(ctx, first)).Should(Equal([]string{"2001:db8::1:0:0/96"}))
		Eventually(cidrsOf(ctx, second)).Should(Equal([]string{"fd20:2::/96"}))
		Eventually(eventsOf(ctx, foreign)).Should(haveWarning(cloud.ReasonRefused, `project "elsewhere"`))
	})
})
