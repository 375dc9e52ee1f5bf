package nodes

import (
	"context"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	corev1ac "k8s.io/client-go/applyconfigurations/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nearside-operator/nearside/internal/module/nodes/cloud"
	"github.com/nearside-operator/nearside/internal/module/nodes/cloud/cloudtest"
)

var _ = Describe("A label's owner", func() {
	const hostname = corev1.LabelHostname
	var ec2 *cloudtest.EC2
	BeforeEach(func() { ec2 = newEC2() })
	onAWS := func(settings string) files { return configFor(cloud.AWS, ec2.URL, "", settings) }
	register := func(ctx context.Context, labels map[string]string) *corev1.Node {
		GinkgoHelper()
		node := newNode("i-1", worker("i-1").ProviderID())
		node.Labels = labels
		Expect(admin.Create(ctx, node, client.FieldOwner("kubelet"))).To(Succeed())
		return node
	}

	DescribeTable("keeps it while a tag for it comes and goes",
		func(ctx SpecContext, forget bool) {
			node := register(ctx, map[string]string{hostname: "i-1", "pool": "a", "same": "1"})
			if forget {
				edit(ctx, node, func(n *corev1.Node) { n.ManagedFields = n.ManagedFields[:1]; clear(n.ManagedFields) })
				Expect(node.ManagedFields).To(BeEmpty())
			}
			ec2.Put(worker("i-1").Labelled(hostname, "other").Labelled("pool", "b").Labelled("same", "1").Labelled("old", ""))
			start(ctx, onAWS("refreshPeriod: 1s"))
			Eventually(labelsOf(ctx, node)).Should(HaveKey("old"))
			Expect(labelsOf(ctx, node)()).To(And(HaveKeyWithValue(hostname, "i-1"), HaveKeyWithValue("pool", "a")))
			Eventually(eventsOf(ctx, node)).Should(haveWarning(ReasonLabelConflict, hostname+"=other, pool=b"))

			ec2.Put(worker("i-1"))
			Eventually(labelsOf(ctx, node)).Should(Equal(map[string]string{nodeRole: "", hostname: "i-1", "pool": "a", "same": "1"}))
		},
		Entry("if it is the kubelet", false),
		Entry("if it is not on record", true),
	)

	It("is whoever changes the value, until they remove the label", func(ctx SpecContext) {
		start(ctx, onAWS(neverRefresh))
		node := launch(ctx, ec2, worker("i-1").Labelled("tier", "gpu"))
		Eventually(labelsOf(ctx, node)).Should(HaveKey("tier"))
		edit(ctx, node, func(n *corev1.Node) { n.Labels = map[string]string{"tier": "cpu"} })
		Eventually(labelsOf(ctx, node)).Should(HaveKey(nodeRole))
		Expect(labelsOf(ctx, node)()).To(HaveKeyWithValue("tier", "cpu"))
		Eventually(eventsOf(ctx, node)).Should(haveWarning(ReasonLabelConflict, "tier=gpu"))

		edit(ctx, node, func(n *corev1.Node) { delete(n.Labels, "tier") })
		Eventually(labelsOf(ctx, node)).Should(HaveKeyWithValue("tier", "gpu"))
		Expect(ec2.Calls()).To(HaveLen(2))
	})

	It("is still the module for what the first release wrote, except that the kubelet's labels are never removed", func(ctx SpecContext) {
		node := register(ctx, map[string]string{hostname: "i-1", "shared": "1"})
		// That release applied every label that it wanted, by force.
		released := corev1ac.Node(node.Name).WithUID(node.UID).
			WithLabels(map[string]string{nodeRole: "", "tier": "gpu", "old": "1", "shared": "1", hostname: "other"})
		Expect(admin.Apply(ctx, released, client.FieldOwner("nearside-nodes"), client.ForceOwnership)).To(Succeed())

		ec2.Put(worker("i-1").Labelled("tier", "cpu").Labelled("shared", "2"))
		start(ctx, onAWS(neverRefresh))
		Eventually(labelsOf(ctx, node)).Should(HaveKeyWithValue("tier", "cpu"))
		Expect(labelsOf(ctx, node)()).To(Equal(map[string]string{nodeRole: "", "tier": "cpu", "shared": "1", hostname: "other"}))
	})
})
