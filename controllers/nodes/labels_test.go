package nodes

import (
	"fmt"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	"github.com/nearside-operator/nearside/internal/module/nodes/cloud"
	"github.com/nearside-operator/nearside/internal/module/nodes/cloud/cloudtest"
)

var _ = Describe("NodeReconciler", func() {
	var ec2 *cloudtest.EC2
	BeforeEach(func() { ec2 = newEC2() })
	onAWS := func(settings string) files { return configFor(cloud.AWS, ec2.URL, "", settings) }

	It("labels a node with one call, and needs none for status updates", func(ctx SpecContext) {
		module := start(ctx, onAWS(neverRefresh))
		instance := worker("i-1").Labelled("tier", "gpu")
		instance.Lifecycle = "spot"
		node := launch(ctx, ec2, instance)
		want := map[string]string{nodeRole: "", "tier": "gpu", cloud.RolePrefix + "spot-worker": "true"}
		Eventually(labelsOf(ctx, node)).Should(Equal(want))
		Eventually(eventsOf(ctx, node)).Should(haveEvent(corev1.EventTypeNormal, ReasonLabelled, "tier=gpu"))

		writes := module.Writes()
		for i := range 5 {
			node = current(ctx, node)
			node.Status.NodeInfo.BootID = fmt.Sprint(i)
			Expect(admin.Status().Update(ctx, node)).To(Succeed())
		}
		Consistently(module.Writes, quiet).Should(Equal(writes))
		Expect(ec2.Calls()).To(HaveLen(1))
	})

	It("follows changed tags, and removes only the labels that it set, across a restart too", func(ctx SpecContext) {
		const byHand = cloud.RolePrefix + "control-plane"
		node := launch(ctx, ec2, worker("i-1").Labelled("tier", "gpu").Labelled("old", "1").Labelled("shared", "1"))
		edit(ctx, node, func(n *corev1.Node) { n.Labels = map[string]string{byHand: "", "shared": "1"} })
		module := start(ctx, onAWS("refreshPeriod: 1s"))
		Eventually(labelsOf(ctx, node)).Should(HaveKey("old"))

		ec2.Put(worker("i-1").Labelled("tier", "cpu"))
		Eventually(labelsOf(ctx, node)).Should(Equal(map[string]string{nodeRole: "", "tier": "cpu", byHand: "", "shared": "1"}))
		Eventually(eventsOf(ctx, node)).Should(haveEvent(corev1.EventTypeNormal, ReasonLabelled, "labels tier=cpu old-"))

		module.stop()
		ec2.Put(cloudtest.NewEC2Instance("i-1", clusterName))
		start(ctx, onAWS(neverRefresh))
		Eventually(labelsOf(ctx, node)).Should(Equal(map[string]string{byHand: "", "shared": "1"}))
	})

	It("looks a new node up afresh, even under an old name and instance", func(ctx SpecContext) {
		start(ctx, onAWS(neverRefresh))
		node := launch(ctx, ec2, worker("i-1").Labelled("release", "old"))
		Eventually(labelsOf(ctx, node)).Should(HaveKeyWithValue("release", "old"))
		Expect(admin.Delete(ctx, node)).To(Succeed())
		node = launch(ctx, ec2, worker("i-1").Labelled("release", "new"))
		Eventually(labelsOf(ctx, node)).Should(HaveKeyWithValue("release", "new"))
		Eventually(eventsOf(ctx, node)).Should(ConsistOf(ContainSubstring("release=new")))
	})

	It("sets the other labels when a tag is no valid label", func(ctx SpecContext) {
		start(ctx, onAWS(neverRefresh))
		node := launch(ctx, ec2, worker("i-1").Labelled("team", "R&D <north>").Labelled("two words", "").Labelled("long", strings.Repeat("x", 64)))
		Eventually(labelsOf(ctx, node)).Should(Equal(map[string]string{nodeRole: ""}))
		Eventually(eventsOf(ctx, node)).Should(haveWarning(ReasonInvalidLabel, `"team=R&D <north>", "two words="`))
	})

	It("keeps a label's last value while its tag has a typo", func(ctx SpecContext) {
		start(ctx, onAWS("refreshPeriod: 1s"))
		node := launch(ctx, ec2, worker("i-1").Labelled("tier", "gpu"))
		Eventually(labelsOf(ctx, node)).Should(HaveKey("tier"))
		ec2.Put(worker("i-1").Labelled("tier", "gpu ").Labelled("new", ""))
		Eventually(labelsOf(ctx, node)).Should(HaveKey("new"))
		Expect(labelsOf(ctx, node)()).To(HaveKeyWithValue("tier", "gpu"))
	})

	It("waits for the provider ID, the instance and its tags", func(ctx SpecContext) {
		start(ctx, onAWS(neverRefresh))
		node := create(ctx, newNode("i-1", ""))
		Eventually(eventsOf(ctx, node)).Should(haveEvent(corev1.EventTypeNormal, ReasonNoProviderID, "cloud controller manager"))
		edit(ctx, node, func(n *corev1.Node) { n.Spec.ProviderID = worker("i-1").ProviderID() })
		Eventually(eventsOf(ctx, node)).Should(haveWarning(cloud.ReasonNotFound, "i-1"))
		ec2.Put(cloudtest.EC2Instance{ID: "i-1", State: "pending"})
		Eventually(eventsOf(ctx, node)).Should(haveWarning(cloud.ReasonRefused, "tags can lag"))
		ec2.Put(worker("i-1"))
		Eventually(labelsOf(ctx, node)).Should(HaveKey(nodeRole))
	})

	It("gives no labels for an instance of another cluster or node, or a malformed ID", func(ctx SpecContext) {
		start(ctx, onAWS(neverRefresh))
		ec2.Put(worker("i-1"))
		for node, reason := range map[*corev1.Node]string{
			launch(ctx, ec2, cloudtest.NewEC2Instance("i-2", "other").Labelled(nodeRole, "")): cloud.ReasonRefused,
			create(ctx, newNode("i-3", worker("i-1").ProviderID())):                           cloud.ReasonRefused,
			create(ctx, newNode("i-4", "aws:///i-4")):                                         cloud.ReasonBadProviderID,
		} {
			Eventually(eventsOf(ctx, node)).Should(haveWarning(reason, "; "))
			Expect(labelsOf(ctx, node)()).To(BeEmpty())
		}
	})

	It("keeps labels through denials and throttling, says so, and recovers", func(ctx SpecContext) {
		module := start(ctx, onAWS("refreshPeriod: 1s"))
		node := launch(ctx, ec2, worker("i-1"))
		Eventually(labelsOf(ctx, node)).Should(HaveKey(nodeRole))
		ec2.Inject(cloudtest.Always(cloudtest.Deny))
		Eventually(eventsOf(ctx, node)).Should(haveWarning(cloud.ReasonDenied, "grant them ec2:DescribeInstances"))
		Eventually(module.warnings).Should(ConsistOf(ContainSubstring("the cloud denies")))
		ec2.Inject(cloudtest.Always(cloudtest.Throttle))
		Eventually(eventsOf(ctx, node)).Should(haveWarning(cloud.ReasonThrottled, "callsPerSecond"))
		Expect(labelsOf(ctx, node)()).To(HaveKey(nodeRole))
		ec2.Put(worker("i-1").Labelled("tier", "gpu"))
		ec2.Inject(nil)
		Eventually(labelsOf(ctx, node)).Should(HaveKey("tier"))
		Eventually(module.warnings).Should(BeEmpty())
	})

	It("labels later nodes while a call hangs", func(ctx SpecContext) {
		ec2.Inject(cloudtest.About("i-1", cloudtest.Hang))
		start(ctx, onAWS("callTimeout: 1h"))
		stuck := launch(ctx, ec2, worker("i-1"))
		Eventually(ec2.Calls).Should(HaveLen(1))
		Eventually(labelsOf(ctx, launch(ctx, ec2, worker("i-2")))).Should(HaveKey(nodeRole))
		Expect(labelsOf(ctx, stuck)()).To(BeEmpty())
	})

	It("labels the nodes that share a call with one that makes it hang", func(ctx SpecContext) {
		ec2.Inject(cloudtest.About("i-0", cloudtest.Hang))
		var nodes []*corev1.Node
		for i := range 6 {
			nodes = append(nodes, launch(ctx, ec2, worker(fmt.Sprint("i-", i))))
		}
		start(ctx, onAWS("callTimeout: 1s"))
		for _, node := range nodes[1:] {
			Eventually(labelsOf(ctx, node)).Should(HaveKey(nodeRole))
		}
		Eventually(eventsOf(ctx, nodes[0])).Should(haveWarning(cloud.ReasonUnavailable, "no answer in 1s"))
	})

	It("labels a node on GCE from its group's template", func(ctx SpecContext) {
		gce, instance := newGCE(), cloudtest.NewGCEInstance(1, "worker-1", "workers")
		gce.Put(instance)
		start(ctx, configFor(cloud.GCE, gce.URL, "", neverRefresh))
		foreign := create(ctx, newNode("worker-2", "gce://elsewhere/us-test1-a/worker-2"))
		Eventually(labelsOf(ctx, create(ctx, newNode(instance.Name, instance.ProviderID())))).Should(Equal(map[string]string{nodeRole: "", cloud.GroupLabel: "workers"}))
		Eventually(eventsOf(ctx, foreign)).Should(haveWarning(cloud.ReasonRefused, `project "elsewhere"`))
	})
})
