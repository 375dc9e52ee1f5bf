package nodes

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	"github.com/nearside-operator/nearside/internal/module/nodes/cloud"
	"github.com/nearside-operator/nearside/internal/module/nodes/cloud/cloudtest"
)

// In each spec the module labels the Node first, so that the labels are its own.
var _ = Describe("Beside a stand-in for kops-controller", func() {
	const apiServerRole = cloud.RolePrefix + "api-server"
	var (
		ec2     *cloudtest.EC2
		buckets *cloudtest.Buckets
	)
	BeforeEach(func() {
		ec2, buckets = newEC2(), cloudtest.NewBuckets()
		DeferCleanup(buckets.Close)
		buckets.Put("state/prod/cluster-completed.spec", clusterSpec)
		DeferCleanup(func(hour time.Duration) { kopsCacheTime = hour }, kopsCacheTime)
		kopsCacheTime = 2 * time.Second
	})
	putGroup := func(labels string) { buckets.Put("state/prod/instancegroup/workers", groupSpec("Node", labels)) }
	withStore := func() string {
		return fmt.Sprintf("labels: StateStore, refreshPeriod: 1s, storeEndpoint: %q", buckets.URL)
	}
	labelled := func(ctx context.Context, node *corev1.Node) *corev1.Node {
		GinkgoHelper()
		Eventually(labelsOf(ctx, node)).Should(HaveKey(nodeRole))
		return node
	}
	onGCE := func(ctx context.Context, kopsVersion string) *corev1.Node {
		GinkgoHelper()
		gce, instance := newGCE(), cloudtest.NewGCEInstance(1, "worker-1", "workers")
		gce.Put(instance)
		buckets.Put("state/prod/kops-version.txt", kopsVersion)
		start(ctx, configFor(cloud.GCE, gce.URL, "configBase: gs://state/prod", withStore()))
		return labelled(ctx, create(ctx, newNode(instance.Name, instance.ProviderID())))
	}
	// settles checks that a label takes just these values, while the kubelet keeps waking kops-controller.
	settles := func(ctx context.Context, node *corev1.Node, history func() []string, values ...string) {
		GinkgoHelper()
		observe := func() []string { reportStatus(ctx, node); return history() }
		Eventually(func() int { return len(observe()) }).Should(BeNumerically(">=", len(values)))
		Consistently(observe, quiet).Should(Equal(values))
	}

	It("asks the cloud again when its labels are changed, and agrees", func(ctx SpecContext) {
		start(ctx, configFor(cloud.AWS, ec2.URL, "", neverRefresh))
		node := labelled(ctx, launch(ctx, ec2, worker("i-1").Labelled("tier", "gpu")))
		(&kopsStandIn{source: instanceTags(ec2)}).run()
		tier, role := historyOf(ctx, node, "tier"), historyOf(ctx, node, nodeRole)

		ec2.Put(cloudtest.NewEC2Instance("i-1", clusterName).Labelled(apiServerRole, "").Labelled("tier", "cpu").Labelled("new", ""))
		reportStatus(ctx, node)
		Eventually(labelsOf(ctx, node)).Should(HaveKey("new"))
		// Each has asked twice, and kops-controller once more after its own write.
		Eventually(func() int { return len(ec2.Calls()) }).Should(BeNumerically(">=", 5))
		Consistently(ec2.Calls, 2*quiet).Should(HaveLen(5))
		Expect(tier()).To(Equal([]string{"gpu", "cpu"}))
		Expect(role()).To(Equal([]string{"", absent}))
		Expect(eventsOf(ctx, node)()).NotTo(ContainElement(HavePrefix(corev1.EventTypeWarning)))
	})

	It("outwaits its cache of instances, and then removes what it never would", func(ctx SpecContext) {
		start(ctx, configFor(cloud.AWS, ec2.URL, "cacheNodeidentityInfo: true", "refreshPeriod: 1s"))
		node := labelled(ctx, launch(ctx, ec2, worker("i-1").Labelled("tier", "gpu").Labelled("old", "1")))
		(&kopsStandIn{source: instanceTags(ec2), cacheTime: kopsCacheTime}).run()
		tier, old := historyOf(ctx, node, "tier"), historyOf(ctx, node, "old")

		ec2.Put(worker("i-1").Labelled("tier", "cpu"))
		settles(ctx, node, tier, "gpu", "cpu")
		settles(ctx, node, old, "1", absent)
		Expect(eventsOf(ctx, node)()).To(haveEvent(corev1.EventTypeNormal, ReasonLabelsDeferred, "cache"))
	})

	It("outwaits the cache of the state store that it has on GCE up to kOps 1.34", func(ctx SpecContext) {
		putGroup("tier: gpu")
		node := onGCE(ctx, "1.34.1")
		var stored atomic.Value
		stored.Store("gpu")
		(&kopsStandIn{cacheTime: kopsCacheTime, source: func(context.Context, *corev1.Node) (map[string]string, error) {
			return map[string]string{nodeRole: "", "site": "north", "tier": stored.Load().(string)}, nil
		}}).run()
		tier := historyOf(ctx, node, "tier")

		stored.Store("cpu")
		putGroup("tier: cpu")
		settles(ctx, node, tier, "gpu", "cpu")
	})

	It("adds no role from a group's nodeLabels that it would prune on GCE", func(ctx SpecContext) {
		putGroup("")
		node := onGCE(ctx, "1.35.0")
		(&kopsStandIn{source: always(map[string]string{nodeRole: "", cloud.GroupLabel: "workers"})}).run()
		role := historyOf(ctx, node, apiServerRole)

		putGroup("tier: gpu, " + apiServerRole + `: ""`)
		Eventually(labelsOf(ctx, node)).Should(HaveKey("tier"))
		settles(ctx, node, role, absent)
		Eventually(eventsOf(ctx, node)).Should(haveWarning(ReasonLabelConflict, apiServerRole))
	})

	It("keeps to the tags where the state store is ahead of them", func(ctx SpecContext) {
		putGroup("tier: gpu")
		start(ctx, configFor(cloud.AWS, ec2.URL, "configBase: s3://state/prod", withStore()))
		node := labelled(ctx, launch(ctx, ec2, worker("i-1").Tagged(cloud.GroupLabel, "workers").Labelled("tier", "gpu")))
		(&kopsStandIn{source: instanceTags(ec2)}).run()
		tier := historyOf(ctx, node, "tier")

		putGroup("tier: cpu, rack: r7")
		Eventually(labelsOf(ctx, node)).Should(HaveKey("rack"))
		settles(ctx, node, tier, "gpu")
	})

	It("backs off after one repair if it prunes a label for no reason that the cloud shows", func(ctx SpecContext) {
		start(ctx, configFor(cloud.AWS, ec2.URL, "", neverRefresh))
		node := labelled(ctx, launch(ctx, ec2, worker("i-1")))
		role := historyOf(ctx, node, nodeRole)
		(&kopsStandIn{source: always(nil)}).run()
		settles(ctx, node, role, "", absent, "", absent)
		Eventually(eventsOf(ctx, node)).Should(haveWarning(ReasonLabelConflict, "another writer keeps removing "+nodeRole))
		Expect(ec2.Calls()).To(HaveLen(2))
	})
})
