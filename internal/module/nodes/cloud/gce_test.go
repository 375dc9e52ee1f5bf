package cloud

import (
	"fmt"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/types"
	corev1 "k8s.io/api/core/v1"

	"github.com/nearside-operator/nearside/internal/module/nodes/cloud/cloudtest"
)

var _ = Describe("GCE", func() {
	const workers = "global/instanceTemplates/workers"
	var gce *cloudtest.GCE
	template := cloudtest.GCETemplate{Cluster: cluster, Group: "nodes-a", Tags: []string{"prod-k8s-local-k8s-io-role-node", "other-k8s-io-role-master"}}
	BeforeEach(func() {
		gce = cloudtest.NewGCE()
		DeferCleanup(gce.Close)
		gce.PutTemplate(workers, template)
	})
	one := cloudtest.NewGCEInstance(1<<63+1, "worker-1", "workers")
	launch := func(count int, group string) (nodes []*corev1.Node) {
		for i := range count {
			instance := cloudtest.NewGCEInstance(uint64(i+1), fmt.Sprintf("%s-%d", group, i), group)
			instance.Template, instance.Zone = workers, []string{"us-test1-a", "us-test1-b"}[i%2]
			gce.Put(instance)
			nodes = append(nodes, node(instance.Name, instance.ProviderID()))
		}
		return nodes
	}

	It("reads the role and group from the template, and ranges from the instance", func(ctx SpecContext) {
		instance := one
		instance.Spot, instance.Interfaces = true, []cloudtest.GCEInterface{
			{Name: "nic1", Internal: "fd20:1:2:3:0:1:0:0", InternalLength: 96},
			{Name: "nic1.5", Internal: "fd20:9::", InternalLength: 96},
			{Name: "nic0", External: []cloudtest.AccessConfig{{Address: "2001:db8:0:0:0:1:0:0", Length: 96}}, Aliases: []cloudtest.AliasRange{{Range: "10.4.1.0/24"}}},
		}
		gce.Put(instance)
		Expect(open(GCE, at(gce.URL)).Identify(ctx, node("worker-1.c.test-project.internal", one.ProviderID()))).To(Equal(&Identity{
			Labels: map[string]string{RolePrefix + "node": "", GroupLabel: "nodes-a"}, Group: "nodes-a", Lifecycle: "spot",
			Interfaces: []Interface{
				{Index: 0, IPv4: []string{"10.4.1.0/24"}, IPv6: []string{"2001:db8:0:0:0:1:0:0/96"}},
				{Index: 1, IPv6: []string{"fd20:1:2:3:0:1:0:0/96"}},
			},
		}))
	})

	DescribeTable("judges an instance",
		func(ctx SpecContext, change func(*cloudtest.GCEInstance), want types.GomegaMatcher) {
			gce.PutTemplate("regions/us-test1/instanceTemplates/regional", template)
			gce.PutTemplate("global/instanceTemplates/foreign", cloudtest.GCETemplate{Cluster: "prod-k8s.local", Tags: template.Tags})
			gce.PutTemplate("global/instanceTemplates/tagged", cloudtest.GCETemplate{Tags: template.Tags})
			gce.PutTemplate("global/instanceTemplates/plain", cloudtest.GCETemplate{})
			instance := one
			change(&instance)
			gce.Put(instance, cloudtest.NewGCEInstance(2, "master-1", "masters"))
			Expect(identifyAll(ctx, open(GCE, at(gce.URL)), node(one.Name, one.ProviderID()))).To(ConsistOf(want))
		},
		Entry("of a regional group and template", func(i *cloudtest.GCEInstance) {
			i.CreatedBy, i.Template = "regions/us-test1/instanceGroupManagers/workers", "regions/us-test1/instanceTemplates/regional"
			i.MemberOf = i.CreatedBy
		}, Succeed()),
		Entry("known to be ours by its role tag alone", func(i *cloudtest.GCEInstance) { i.Template = "global/instanceTemplates/tagged" }, Succeed()),
		Entry("of a cluster with the same tags", func(i *cloudtest.GCEInstance) { i.Template = "global/instanceTemplates/foreign" }, failWith(ReasonRefused, `"prod-k8s.local"`)),
		Entry("of no cluster", func(i *cloudtest.GCEInstance) { i.Template = "global/instanceTemplates/plain" }, failWith(ReasonRefused, "not of cluster "+cluster)),
		Entry("whose metadata names another group", func(i *cloudtest.GCEInstance) {
			i.CreatedBy = "zones/" + cloudtest.Zone + "/instanceGroupManagers/masters"
		}, failWith(ReasonRefused, "does not list it")),
		Entry("whose group is gone", func(i *cloudtest.GCEInstance) { i.MemberOf = "" }, failWith(ReasonRefused, "does not list it")),
		Entry("of no group", func(i *cloudtest.GCEInstance) { i.CreatedBy = "" }, failWith(ReasonNoGroup, "created-by")),
		Entry("that is leaving its group", func(i *cloudtest.GCEInstance) { i.Template = "" }, failWith(ReasonNoGroup, "has no template")),
		Entry("whose template is gone", func(i *cloudtest.GCEInstance) { i.Template += "-old" }, failWith(ReasonNoGroup, "is gone")),
		Entry("that is stopped", func(i *cloudtest.GCEInstance) { i.Status = "TERMINATED" }, failWith(ReasonNotRunning, "is terminated")),
		Entry("that is not listed yet", func(i *cloudtest.GCEInstance) { i.Name = "worker-10" }, failWith(ReasonNotFound, "no instance us-test1-a/worker-1")),
	)

	It("refuses another project, a malformed provider ID and another instance's name", func(ctx SpecContext) {
		gce.Put(one)
		identifier := open(GCE, at(gce.URL))
		Expect(identifier.Identify(ctx, node(one.Name, "gce://elsewhere/us-test1-a/worker-1"))).Error().To(failWith(ReasonRefused, `project "elsewhere"`))
		for _, id := range []string{"gce://test-project/worker-1", "gce://test-project//worker-1", "gce://test-project/us-test1-a/worker.*", "aws:///a/i-1"} {
			Expect(identifier.Identify(ctx, node(one.Name, id))).Error().To(failWith(ReasonBadProviderID, "gce://<project>"), id)
		}
		Expect(gce.Calls()).To(BeEmpty())
		Expect(identifier.Identify(ctx, node("worker-2", one.ProviderID()))).Error().To(failWith(ReasonRefused, "not named after"))
	})

	It("shares calls among the nodes of several zones, and follows pages", func(ctx SpecContext) {
		gce.SmallPages(150)
		Expect(identifyAll(ctx, open(GCE, at(gce.URL+"/compute/v1/")), launch(400, "workers")...)).To(HaveEach(Succeed()))
		Expect(len(gce.Calls())).To(BeNumerically("<", 100))
	})

	It("serves one group while a call about another hangs", func(ctx SpecContext) {
		gce.Inject(cloudtest.About("stuck", cloudtest.Hang))
		options := at(gce.URL)
		options.CallTimeout = time.Hour
		identifier, stuck := open(GCE, options), launch(2, "stuck")
		go identifyAll(ctx, identifier, stuck...)
		Eventually(gce.Calls, time.Minute).Should(ContainElement(HaveField("Name", "listManagedInstances")))
		Expect(identifyAll(ctx, identifier, launch(2, "workers")...)).To(HaveEach(Succeed()))
	})

	DescribeTable("tells apart failures",
		func(ctx SpecContext, mishap func(cloudtest.Call) cloudtest.Mishap, want types.GomegaMatcher) {
			gce.Inject(mishap)
			Expect(identifyAll(ctx, open(GCE, at(gce.URL)), launch(1, "workers")...)).To(ConsistOf(want))
		},
		Entry("a 403 that is throttling", cloudtest.First(1, cloudtest.Throttle), Succeed()),
		Entry("a 403 that is a denial", cloudtest.About("workers", cloudtest.Deny), failWith(ReasonDenied, "compute.instanceGroupManagers")),
		Entry("a server error", cloudtest.Always(cloudtest.Fail), failWith(ReasonUnavailable, "instances.list failed")),
	)

	DescribeTable("forms role tags as kOps does",
		func(role, want string) { Expect(gceRoleTag("minimal-gce-multirole.example.com", role)).To(Equal(want)) },
		Entry("whole", "control-plane", "minimal-gce-multirole-example-com-k8s-io-role-control-plane"),
		Entry("cut and hashed", "kubecontrollermanager", "minimal-gce-multirole--oio03a-k8s-io-role-kubecontrollermanager"),
	)
})
