package nodes

import (
	"path/filepath"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nearside-operator/nearside/internal/module/nodes/cloud"
	"github.com/nearside-operator/nearside/internal/module/nodes/cloud/cloudtest"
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
				mgr, err := newManager(ctx, asModule, GinkgoLogr)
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

	DescribeTable("keeps the last valid configuration, across a restart too, and warns until the edit is mended",
		func(ctx SpecContext, from, to, want string) {
			GinkgoT().Setenv("AWS_REGION", "")
			ec2 := newEC2()
			valid := configFor(cloud.AWS, ec2.URL, "configBase: "+GinkgoT().TempDir(), "labels: Cloud")
			module, settings := start(ctx, valid), configMap(nil)
			Eventually(labelsOf(ctx, launch(ctx, ec2, worker("i-1")))).Should(HaveKey(nodeRole))

			edit(ctx, settings, func(c *corev1.ConfigMap) {
				for name, content := range c.Data {
					c.Data[name] = strings.Replace(content, from, to, 1)
				}
			})
			warns := ConsistOf(And(ContainSubstring("last valid configuration"), ContainSubstring(want)))
			Eventually(module.warnings).Should(warns)
			Eventually(eventsOf(ctx, settings)).Should(haveWarning(ReasonInvalidConfiguration, want))
			Eventually(labelsOf(ctx, launch(ctx, ec2, worker("i-2")))).Should(HaveKey(nodeRole))
			Expect(module.ended).NotTo(Receive())

			module.stop()
			module = resume()
			Expect(module.warnings()).To(warns)
			Eventually(labelsOf(ctx, launch(ctx, ec2, worker("i-3")))).Should(HaveKey(nodeRole))

			edit(ctx, settings, func(c *corev1.ConfigMap) { c.Data = valid })
			Eventually(module.warnings).Should(BeEmpty())
			Expect(module.ended).NotTo(Receive())
		},
		Entry("that does not parse", "labels:", "lables:", `unknown field "lables"`),
		Entry("without a region", "region: "+cloudtest.Region+",", "", "set region in settings.yaml"),
		Entry("with a misspelt cluster", clusterName, "prod.k8s.locl", "lacks the tag kubernetes.io/cluster/prod.k8s.locl"),
		Entry("with a state store that does not know the nodes", "labels: Cloud", "labels: StateStore", "which no file can have"),
	)

	It("does not give a new ConfigMap the last valid configuration of a deleted one", func(ctx SpecContext) {
		start(ctx, hostsOnly).stop()
		Expect(admin.Delete(ctx, configMap(nil))).To(Succeed())
		create(ctx, configMap(files{"config.yaml": "cloud: awz\nclusterName: prod"}))
		mgr, err := newManager(ctx, asModule, GinkgoLogr)
		Expect(err).NotTo(HaveOccurred())
		Expect(Module.Setup(ctx, mgr, env)).To(MatchError(ContainSubstring("not a supported cloud")))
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
