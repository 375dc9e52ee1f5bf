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

var _ = Describe("AWS", func() {
	var ec2 *cloudtest.EC2
	BeforeEach(func() {
		ec2 = cloudtest.NewEC2()
		DeferCleanup(ec2.Close)
	})
	one := cloudtest.NewEC2Instance("i-1", cluster)
	launch := func(count int) (nodes []*corev1.Node) {
		for i := range count {
			instance := cloudtest.NewEC2Instance(fmt.Sprintf("i-%04x", i), cluster)
			ec2.Put(instance)
			nodes = append(nodes, node(instance.ID, instance.ProviderID()))
		}
		return nodes
	}

	It("reads labels, group, lifecycle and prefixes, in an order of its own", func(ctx SpecContext) {
		instance := one.Labelled(RolePrefix+"node", "").Labelled("tier", "gpu").Tagged(GroupLabel, "gpus").Tagged("Name", "other").
			Attached(0, 1, "2001:db8:9::/80").Attached(1, 0, "2001:db8:8::/80").Attached(0, 0, "2001:db8:2::/80", "10.0.0.16/28", "2001:db8:1::/80")
		instance.Lifecycle = "spot"
		ec2.Put(instance)
		Expect(open(AWS, at(ec2.URL)).Identify(ctx, node("i-1", one.ProviderID()))).To(Equal(&Identity{
			Labels: map[string]string{RolePrefix + "node": "", "tier": "gpu"}, Group: "gpus", Lifecycle: "spot",
			Interfaces: []Interface{
				{Index: 0, IPv4: []string{"10.0.0.16/28"}, IPv6: []string{"2001:db8:1::/80", "2001:db8:2::/80"}},
				{Index: 1, IPv6: []string{"2001:db8:9::/80"}},
			},
		}))
	})

	DescribeTable("judges an instance",
		func(ctx SpecContext, name string, instance cloudtest.EC2Instance, want types.GomegaMatcher) {
			instance.DNSName = "ip-10-0-0-1.ec2.internal"
			ec2.Put(instance)
			Expect(identifyAll(ctx, open(AWS, at(ec2.URL)), node(name, one.ProviderID()))).To(ConsistOf(want))
		},
		Entry("named by its private DNS name", "ip-10-0-0-1.ec2.internal", one, Succeed()),
		Entry("named so in another domain", "ip-10-0-0-1.corp.example", one, Succeed()),
		Entry("claimed by a node of another name", "i-2", one, failWith(ReasonRefused, "not named after instance i-1")),
		Entry("still pending", "i-1", cloudtest.EC2Instance{ID: "i-1", State: "pending", Tags: one.Tags}, Succeed()),
		Entry("terminated", "i-1", cloudtest.EC2Instance{ID: "i-1", State: "terminated", Tags: one.Tags}, failWith(ReasonNotRunning, "is terminated")),
		Entry("with only the older cluster tag", "i-1", cloudtest.EC2Instance{ID: "i-1", State: "running"}.Tagged("KubernetesCluster", cluster), Succeed()),
		Entry("owned by another cluster", "i-1", one.Tagged("KubernetesCluster", "other"), failWith(ReasonRefused, `belongs to cluster "other"`)),
		Entry("tagged for another cluster", "i-1", cloudtest.NewEC2Instance("i-1", "other"), failWith(ReasonRefused, "lacks the tag kubernetes.io/cluster/"+cluster)),
		Entry("not listed yet", "i-1", cloudtest.NewEC2Instance("i-2", cluster), failWith(ReasonNotFound, "no instance i-1 in "+cloudtest.Region)),
	)

	It("takes any node name when told to", func(ctx SpecContext) {
		ec2.Put(one)
		options := at(ec2.URL)
		options.AnyNodeName = true
		Expect(open(AWS, options).Identify(ctx, node("worker-7", one.ProviderID()))).Error().To(Succeed())
	})

	It("refuses a malformed provider ID without a call", func(ctx SpecContext) {
		identifier := open(AWS, at(ec2.URL))
		for _, id := range []string{"", "aws:///i-1", "aws:///a/", "aws:///a/i-*", "aws:///a/i-1/x", "aws:///a/i-1\n", "gce://p/a/i-1", "i-1"} {
			Expect(identifier.Identify(ctx, node("i-1", id))).Error().To(failWith(ReasonBadProviderID, "aws:///<zone>/<instance ID>"), id)
		}
		Expect(ec2.Calls()).To(BeEmpty())
	})

	It("shares calls among a thousand nodes, and an unknown instance fails only its own", func(ctx SpecContext) {
		errs := identifyAll(ctx, open(AWS, at(ec2.URL)), append(launch(999), node("i-ffff", "aws:///a/i-ffff"))...)
		Expect(errs[:999]).To(HaveEach(Succeed()))
		Expect(errs[999]).To(failWith(ReasonNotFound, "i-ffff"))
		Expect(len(ec2.Calls())).To(BeNumerically("<=", 20))
	})

	It("names instances while a zone is disrupted, so that only that zone and unknown instances fail", func(ctx SpecContext) {
		nodes, stranded := launch(150), cloudtest.NewEC2Instance("i-b", cluster)
		stranded.Zone = cloudtest.Region + "b"
		ec2.Put(stranded)
		ec2.Disrupt(stranded.Zone)
		unknown := cloudtest.NewEC2Instance("i-000", cluster) // the start of other IDs
		errs := identifyAll(ctx, open(AWS, at(ec2.URL)), append(nodes, node(stranded.ID, stranded.ProviderID()), node(unknown.ID, unknown.ProviderID()))...)
		Expect(errs[:150]).To(HaveEach(Succeed()))
		Expect(errs[150:]).To(HaveExactElements(failWith(ReasonUnavailable, "Unavailable"), failWith(ReasonNotFound, "i-000")))
		Expect(len(ec2.Calls())).To(BeNumerically("<=", 12))
	})

	It("does not open without credentials, and says how a pod gets them", func(ctx SpecContext) {
		GinkgoT().Setenv("AWS_ACCESS_KEY_ID", "")
		GinkgoT().Setenv("AWS_SECRET_ACCESS_KEY", "")
		Expect(Open(ctx, AWS, at(ec2.URL))).Error().To(MatchError(And(ContainSubstring("no AWS credentials"), ContainSubstring("nodes.yaml"))))
	})

	It("follows pages, empty ones too", func(ctx SpecContext) {
		ec2.SmallPages(3)
		Expect(identifyAll(ctx, open(AWS, at(ec2.URL)), launch(10)...)).To(HaveEach(Succeed()))
		Expect(len(ec2.Calls())).To(BeNumerically(">=", 8))
	})

	It("rides out brief throttling", func(ctx SpecContext) {
		ec2.Inject(cloudtest.First(1, cloudtest.Throttle))
		Expect(identifyAll(ctx, open(AWS, at(ec2.URL)), launch(1)...)).To(HaveEach(Succeed()))
		Expect(ec2.Calls()).To(HaveLen(2))
	})

	DescribeTable("names the remedy for a call that fails",
		func(ctx SpecContext, mishap cloudtest.Mishap, calls int, reason, text string) {
			ec2.Inject(cloudtest.Always(mishap))
			Expect(identifyAll(ctx, open(AWS, at(ec2.URL)), launch(1)...)).To(HaveEach(failWith(reason, text)))
			Expect(ec2.Calls()).To(HaveLen(calls))
		},
		Entry("throttled", cloudtest.Throttle, throttleAttempts, ReasonThrottled, "callsPerSecond in settings.yaml"),
		Entry("denied", cloudtest.Deny, 1, ReasonDenied, "grant them ec2:DescribeInstances"),
		Entry("broken", cloudtest.Fail, 2, ReasonUnavailable, "InternalError"),
	)

	It("gives up on a call that never returns", func(ctx SpecContext) {
		ec2.Inject(cloudtest.Always(cloudtest.Hang))
		options := at(ec2.URL)
		options.CallTimeout = 100 * time.Millisecond
		Expect(identifyAll(ctx, open(AWS, options), launch(1)...)).To(HaveEach(failWith(ReasonUnavailable, "no answer in 100ms")))
	})

	It("holds calls back past its rate", func(ctx SpecContext) {
		ec2.SmallPages(1)
		options := at(ec2.URL)
		options.CallsPerSecond = 0.001
		identifier, nodes := open(AWS, options), launch(1)
		go identifyAll(ctx, identifier, nodes...)
		Eventually(ec2.Calls, time.Minute).Should(HaveLen(1))
		Consistently(ec2.Calls, 300*time.Millisecond).Should(HaveLen(1))
	})
})
