package nodes

import (
	"path/filepath"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nearside-operator/nearside/internal/module/nodes/cloud"
	"github.com/nearside-operator/nearside/internal/module/nodes/kops"
	"github.com/nearside-operator/nearside/internal/text/limits"
	"github.com/nearside-operator/nearside/internal/text/yamlfile"
)

var _ = Describe("The module", func() {
	DescribeTable("does not start on a configuration, and says so once",
		func(ctx SpecContext, given *corev1.ConfigMap, want string) {
			subject := configMap(nil)
			if given != nil {
				subject = create(ctx, given)
			}
			for range 2 {
				mgr, err := newManager(asModule, GinkgoLogr)
				Expect(err).NotTo(HaveOccurred())
				Expect(Module.Setup(ctx, mgr, env)).To(MatchError(ContainSubstring(want)))
			}
			Expect(eventsOf(ctx, subject)()).To(And(HaveLen(1), haveWarning(ReasonInvalidConfiguration, want)))
		},
		Entry("that is missing", nil, "kubectl create configmap -n nearside nearside-nodes"),
		Entry("with a misnamed file", configMap(files{"config.yaml": "cloud: azure", "settings.yml": "dryRun: true"}), "key settings.yml would not be read"),
		Entry("of a cloud that it lacks", configMap(files{"config.yaml": "cloud: azure\nclusterName: prod"}), "use one of aws, gce"),
	)

	It("carries on past an invalid edit, and stops to be started again after a valid one", func(ctx SpecContext) {
		ec2 := newEC2()
		module, settings := start(ctx, configFor(cloud.AWS, ec2.URL, "", "")), configMap(nil)
		edit(ctx, settings, func(c *corev1.ConfigMap) { c.Data = configFor(cloud.AWS, ec2.URL, "", "dryRan: true") })
		Eventually(eventsOf(ctx, settings)).Should(haveWarning(ReasonInvalidConfiguration, `unknown field "dryRan"`))
		Eventually(labelsOf(ctx, launch(ctx, ec2, worker("i-1")))).Should(HaveKey(nodeRole))
		Expect(module.ended).NotTo(Receive())

		edit(ctx, settings, func(c *corev1.ConfigMap) { c.Data = hostsOnly })
		Eventually(module.ended).Should(Receive(MatchError(errReconfigured)))
	})

	It("stops when its configuration is deleted", func(ctx SpecContext) {
		module := start(ctx, hostsOnly)
		Expect(admin.Delete(ctx, configMap(nil))).To(Succeed())
		Eventually(module.ended).Should(Receive(MatchError(ContainSubstring("not found"))))
	})

	It("only reports in a dry run what it then does", func(ctx SpecContext) {
		ec2, dns := newEC2(), installCoreDNS(ctx)
		create(ctx, slice(metav1.NamespaceSystem, "api", "10.0.0.5"))
		node := launch(ctx, ec2, worker("i-1").Attached(0, 0, "2001:db8::/80"))
		module := start(ctx, configFor(cloud.AWS, ec2.URL, withIPAM+"\n"+withHosts, "dryRun: true"))
		for obj, change := range map[client.Object]string{node: "labels " + nodeRole + "=", node.DeepCopy(): "pod CIDRs 2001:db8::/80", dns: `key hosts to "10.0.0.5\tapi.`} {
			Eventually(eventsOf(ctx, obj)).Should(haveEvent(corev1.EventTypeNormal, ReasonDryRun, "Would set "+change))
		}
		Expect(current(ctx, node).ResourceVersion).To(Equal(node.ResourceVersion))
		Expect(coreDNSData(ctx)).NotTo(HaveKey("hosts"))

		module.stop()
		start(ctx, configFor(cloud.AWS, ec2.URL, withIPAM+"\n"+withHosts, ""))
		Eventually(labelsOf(ctx, node)).Should(HaveKey(nodeRole))
		Eventually(cidrsOf(ctx, node)).Should(ConsistOf("2001:db8::/80"))
		Eventually(coreDNSData).WithArguments(ctx).Should(HaveKey("hosts"))
	})

	It("can read its samples", func() {
		samples, err := filepath.Glob("../../config/modules/nodes/samples/*.yaml")
		Expect(samples, err).NotTo(BeEmpty())
		for _, path := range samples {
			var sample corev1.ConfigMap
			documents, err := yamlfile.Read(path, limits.Strict)
			Expect(documents, err).To(HaveLen(1))
			Expect(documents[0].Decode(&sample)).To(Succeed())
			Expect(sample.Name).To(Equal(ConfigMapName))
			Expect(kops.ParseConfig(sample.Data)).To(HaveField("DryRun", true))
		}
	})
})
