package kops

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nearside-operator/nearside/internal/module/nodes/cloud"
	"github.com/nearside-operator/nearside/internal/module/nodes/cloud/cloudtest"
)

func TestKops(t *testing.T) {
	RegisterFailHandler(Fail)
	cloudtest.Confine(t)
	RunSpecs(t, "kOps files")
}

// parse takes both files in one text, with the settings after a line "==".
func parse(content string) (*Config, error) {
	config, settings, _ := strings.Cut(content, "==\n")
	return ParseConfig(map[string]string{ConfigFile: config, SettingsFile: settings})
}

var _ = Describe("A configuration", func() {
	const minimal = "cloud: aws\nclusterName: prod.k8s.local\n"

	It("is read as kOps writes it", func() {
		Expect(parse(`{"cloud":"aws","configBase":"s3://state/prod.k8s.local/","secretStore":"s3://state/prod.k8s.local/secrets",
			"server":{"Listen":":3988","provider":{"aws":{"nodesRoles":["nodes"],"Region":"eu-west-1"}},"signingCAs":["kubernetes-ca"]},
			"cacheNodeidentityInfo":true,"enableCloudIPAM":true,"discovery":{"enabled":true},"capi":{"enabled":true},"fromTheFuture":1}`,
		)).To(Equal(&Config{
			Cloud: "aws", ClusterName: "prod.k8s.local", ConfigBase: "s3://state/prod.k8s.local/", PodCIDRs: true, Hosts: true,
			ClusterAPI: true, CachesInstances: true,
			Settings: Settings{
				Labels: FromCloud, Region: "eu-west-1", PodFamilies: []corev1.IPFamily{corev1.IPv6Protocol}, CallsPerSecond: 5,
				RefreshPeriod: metav1.Duration{Duration: 5 * time.Minute}, CallTimeout: metav1.Duration{Duration: 10 * time.Second},
			},
		}))
	})

	It("reads the same however it was saved", func() {
		const settings = "dryRun: true\nregion: eu-west-1\n"
		want, err := parse(minimal + "==\n" + settings)
		Expect(err).NotTo(HaveOccurred())
		Expect(want.DryRun).To(BeTrue())
		for _, save := range []func(string) string{
			func(text string) string { return "\ufeff" + text },
			func(text string) string { return strings.ReplaceAll(text, "\n", "\r\n") },
			func(text string) string { return "---\n# ours\n" + text + "---\n" },
		} {
			Expect(parse(save(minimal)+"==\n"+save(settings))).To(Equal(want), "%q", save(settings))
		}
	})

	DescribeTable("chooses the source of labels",
		func(content string, want LabelSource) { Expect(parse(content)).To(HaveField("Labels", want)) },
		Entry("tags on AWS, whatever the store", minimal+"configBase: memfs://state/prod", FromCloud),
		Entry("the store on GCE", "cloud: gce\nconfigBase: gs://state/prod", FromStateStore),
		Entry("the template on GCE without a store", "cloud: gce\nclusterName: prod", FromCloud),
		Entry("as told", minimal+"configBase: s3://state/prod\n==\n{labels: StateStore}", FromStateStore),
		Entry("none, which needs no cloud", "cloud: metal\nclusterName: prod\n==\n{labels: None}", FromNowhere),
	)

	DescribeTable("is refused with the field and the remedy",
		func(content, want string) {
			Expect(parse(content)).Error().To(MatchError(ContainSubstring(want)))
		},
		Entry("when empty", "# nothing\n", "want one document, found 0"),
		Entry("when a list", "- cloud: aws", "top level: found a list; write a mapping"),
		Entry("for a cloud that we lack", "cloud: hetzner\nclusterName: prod", `cloud: "hetzner" is not a supported cloud; use one of aws, gce`),
		Entry("without a cluster name", "cloud: aws", "clusterName:"),
		Entry("for a quoted switch", minimal+`discovery: {enabled: "true"}`, "discovery.enabled: found a string; write true or false"),
		Entry("for a store that we lack", "cloud: gce\nconfigBase: swift://state/prod", "configBase:"),
		Entry("for a misspelt setting", minimal+"==\n{dryrun: true}", `settings.yaml: unknown field "dryrun"`),
		Entry("for a setting in the wrong file", minimal+"dryRun: true", "move it to settings.yaml"),
		Entry("for an unknown source", minimal+"==\n{labels: tags}", "not one of Cloud, StateStore, None"),
		Entry("for a period without a unit", minimal+"==\n{refreshPeriod: 60}", "refreshPeriod"),
		Entry("for too short a period", minimal+"==\n{refreshPeriod: 0s}", "use 1s or more"),
		Entry("for no deadline", minimal+"==\n{callTimeout: 0s}", "callTimeout"),
		Entry("for no rate", minimal+"==\n{callsPerSecond: 0}", "callsPerSecond"),
		Entry("for a repeated family", minimal+"==\n{podFamilies: [IPv6, IPv6]}", "each once"),
		Entry("for a negative interface", minimal+"==\n{podInterface: -1}", "podInterface"),
		Entry("for an endpoint without a scheme", minimal+"==\n{endpoint: 'ec2.example:443'}", "https://host:port"),
	)
})

type files map[string]string

func (f files) Read(_ context.Context, name string) ([]byte, error) {
	if _, exists := f[name]; !exists {
		return nil, fmt.Errorf("no file %s", name)
	}
	return []byte(f[name]), nil
}

func (files) URL(name string) string { return "s3://state/" + name }

var _ = Describe("A state store's labels", func() {
	const role = cloud.RolePrefix
	store := func(version, group string) files {
		return files{
			clusterFile: "apiVersion: kops.k8s.io/v1alpha2\nkind: Cluster\nmetadata: {name: prod}\nspec:\n  kubernetesVersion: " + version +
				"\n  kubelet: {maxPods: 9, nodeLabels: {from: cluster}}\n  masterKubelet: {nodeLabels: {from: masters}}",
			groupFolder + "g": "apiVersion: kops.k8s.io/v1alpha2\nkind: InstanceGroup\nspec: {" + group + "}",
		}
	}

	DescribeTable("follow from the role and the version",
		func(ctx SpecContext, version, group string, want map[string]string) {
			want[cloud.GroupLabel] = "g"
			Expect(NewState(store(version, group), "prod").Labels(ctx, "g")).To(Equal(want))
		},
		Entry("of a node", "1.28.3", "role: Node", map[string]string{"from": "cluster", role + "node": ""}),
		Entry("of an API server", "v1.24.0", "role: APIServer", map[string]string{"from": "cluster", role + "api-server": ""}),
		Entry("of a role that is newer than this release", "1.37.0", "role: Etcd, nodeLabels: {disk: fast}", map[string]string{"from": "cluster", "disk": "fast"}),
		Entry("of a bastion", "1.23.0", "role: Bastion", map[string]string{"from": "cluster"}),
		Entry("of the control plane", "'1.30'", "role: Master", map[string]string{
			"from": "masters", role + "control-plane": "", "kops.k8s.io/kops-controller-pki": "", "node.kubernetes.io/exclude-from-external-load-balancers": "",
		}),
		Entry("of an old control plane", "https://builds.example/1.99/v1.23.9", "role: ControlPlane", map[string]string{
			"from": "masters", role + "control-plane": "", "kops.k8s.io/kops-controller-pki": "", "node.kubernetes.io/exclude-from-external-load-balancers": "",
			"kubernetes.io/role": "master", role + "master": "",
		}),
		Entry("of an old node", "1.23.17", "role: Node", map[string]string{"from": "cluster", role + "node": "", "kubernetes.io/role": "node"}),
		Entry("of Karpenter", "1.28.3", "role: Node, manager: Karpenter", map[string]string{"from": "cluster", role + "node": "", "karpenter.sh/provisioner-name": "g"}),
		Entry("with later layers winning", "1.28.3",
			"role: Node, kubelet: {nodeLabels: {from: kubelet, a: kubelet, "+role+"node: kubelet}}, nodeLabels: {a: group, empty: }",
			map[string]string{"from": "kubelet", "a": "group", role + "node": "", "empty": ""}),
	)

	It("follow a changed file", func(ctx SpecContext) {
		f := store("1.28.3", "role: Node")
		state := NewState(f, "prod")
		Expect(state.Labels(ctx, "g")).NotTo(HaveKey("tier"))
		f[groupFolder+"g"] = store("", "role: Node, nodeLabels: {tier: gpu}")[groupFolder+"g"]
		Expect(state.Labels(ctx, "g")).To(HaveKeyWithValue("tier", "gpu"))
	})

	DescribeTable("are refused",
		func(ctx SpecContext, f files, cluster, group, want string) {
			Expect(NewState(f, cluster).Labels(ctx, group)).Error().To(MatchError(ContainSubstring(want)))
		},
		Entry("for a value that YAML would change", store("1.28.3", "role: Node, nodeLabels: {cuda: 12.10}"), "prod", "g", "found a number; write text in quotes"),
		Entry("for a version that YAML would change", store("1.30", "role: Node"), "prod", "g", "spec.kubernetesVersion: found a number"),
		Entry("from another cluster's store", store("1.28.3", "role: Node"), "test", "g", `is of cluster "prod", not of test`),
		Entry("for no group", files{}, "prod", "", "which no file can have"),
		Entry("for a group name that is a path", files{}, "prod", "../cluster-completed.spec", "which no file can have"),
		Entry("for the wrong kind", files{clusterFile: store("1.28.3", "")[clusterFile], groupFolder + "g": store("1.28.3", "")[clusterFile]}, "prod", "g", `holds kind "Cluster"`),
	)
})
