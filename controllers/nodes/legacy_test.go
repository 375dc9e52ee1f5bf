package nodes

import (
	"fmt"
	"os"
	"path/filepath"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/nearside-operator/nearside/internal/module/nodes/cloud"
	"github.com/nearside-operator/nearside/internal/module/nodes/cloud/cloudtest"
)

const clusterSpec = "apiVersion: kops.k8s.io/v1alpha2\nkind: Cluster\nmetadata: {name: " + clusterName + "}\n" +
	"spec: {kubernetesVersion: 1.28.3, kubelet: {nodeLabels: {site: north}}}\n"

func groupSpec(role, labels string) string {
	return fmt.Sprintf("apiVersion: kops.k8s.io/v1alpha2\nkind: InstanceGroup\nspec: {role: %s, nodeLabels: {%s}}\n", role, labels)
}

// followsStore checks the module against the store that a configuration names, and that put writes to.
func followsStore(ctx SpecContext, configBase, storeEndpoint string, put func(name, content string)) {
	GinkgoHelper()
	put("cluster-completed.spec", clusterSpec)
	put("instancegroup/masters", groupSpec("Master", ""))
	ec2 := newEC2()
	start(ctx, configFor(cloud.AWS, ec2.URL, "configBase: "+configBase, fmt.Sprintf("labels: StateStore, refreshPeriod: 1s, storeEndpoint: %q", storeEndpoint)))

	instance := cloudtest.NewEC2Instance("i-1", clusterName).Tagged(cloud.GroupLabel, "workers")
	ec2.Put(instance)
	node := newNode(instance.ID, instance.ProviderID())
	node.Labels = map[string]string{cloud.GroupLabel: "masters"} // stays, since another writer set it
	Eventually(eventsOf(ctx, create(ctx, node))).Should(haveWarning(cloud.ReasonBadFile, configBase+"/instancegroup/workers does not exist"))

	put("instancegroup/workers", groupSpec("Node", "tier: gpu, bad: not valid"))
	Eventually(labelsOf(ctx, node)).Should(Equal(map[string]string{nodeRole: "", cloud.GroupLabel: "masters", "site": "north", "tier": "gpu"}))
	put("instancegroup/workers", groupSpec("Node", "rack: r7"))
	Eventually(labelsOf(ctx, node)).Should(Equal(map[string]string{nodeRole: "", cloud.GroupLabel: "masters", "site": "north", "rack": "r7"}))
}

var _ = Describe("LegacyNodeReconciler", func() {
	var buckets *cloudtest.Buckets
	BeforeEach(func() {
		buckets = cloudtest.NewBuckets()
		DeferCleanup(buckets.Close)
	})
	put := func(name, content string) { buckets.Put("state/prod/"+name, content) }

	It("follows the file of the group that the cloud names, not the node, in S3", func(ctx SpecContext) {
		followsStore(ctx, "s3://state/prod", buckets.URL, put)
	})

	It("does so in a folder", func(ctx SpecContext) {
		dir := GinkgoT().TempDir()
		Expect(os.Mkdir(filepath.Join(dir, "instancegroup"), 0o700)).To(Succeed())
		followsStore(ctx, "file://"+dir, buckets.URL, func(name, content string) {
			Expect(os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600)).To(Succeed())
		})
	})

	It("is the default on GCE, and gives a new node the file as it is now", func(ctx SpecContext) {
		gce := newGCE()
		put("cluster-completed.spec", clusterSpec)
		start(ctx, configFor(cloud.GCE, gce.URL, "configBase: gs://state/prod", fmt.Sprintf("%s, storeEndpoint: %q", neverRefresh, buckets.URL)))
		for i, release := range []string{"old", "new"} {
			put("instancegroup/workers", groupSpec("Node", "release: "+release))
			instance := cloudtest.NewGCEInstance(uint64(i+1), "worker-"+release, "workers")
			instance.Spot = true
			gce.Put(instance)
			Eventually(labelsOf(ctx, create(ctx, newNode(instance.Name, instance.ProviderID())))).Should(Equal(map[string]string{
				nodeRole: "", cloud.GroupLabel: "workers", "site": "north", "release": release, cloud.RolePrefix + "spot-worker": "true",
			}))
		}
	})
})
