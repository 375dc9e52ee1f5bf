package chart_test

import (
	"os/exec"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/nearside-operator/nearside/internal/module"
	"github.com/nearside-operator/nearside/internal/operator/platform"
	. "github.com/nearside-operator/nearside/internal/testcluster/helpers"
)

const template = "helm template nearside --kube-version 1.37.0 --namespace nearside "

func rendered(arguments string) map[string]*unstructured.Unstructured {
	GinkgoHelper()
	objects := map[string]*unstructured.Unstructured{}
	for document := range strings.SplitSeq(run(template+arguments), "\n---\n") {
		object := &unstructured.Unstructured{}
		Expect(yaml.Unmarshal([]byte(document), &object.Object)).To(Succeed())
		objects[object.GetKind()+"/"+object.GetName()] = object
	}
	return objects
}

func renderedManager(arguments string) *appsv1.Deployment {
	GinkgoHelper()
	manager := &appsv1.Deployment{}
	Expect(yaml.UnmarshalStrict([]byte(run(template+"--show-only templates/manager.yaml "+arguments)), manager)).To(Succeed())
	return manager
}

func everyModule() (flags string) {
	for _, m := range module.Known {
		flags += " --set modules." + m.Name + ".enabled=true"
	}
	return flags
}

var _ = Describe("The values", Label("values"), Ordered, ContinueOnFailure, func() {
	BeforeAll(func(ctx SpecContext) { startLab(ctx, platform.Kubernetes) })

	It("pass Helm's linter", func() {
		run("helm lint --strict --kube-version 1.37.0 --namespace nearside $CHART" + everyModule())
	})

	It("give what config/default has, once every module is on", func() {
		objects := rendered("$CHART --set image.repository=controller,image.tag=latest" + everyModule())
		for _, want := range installed() {
			switch key := want.GetKind() + "/" + want.GetName(); want.GetKind() {
			case "CustomResourceDefinition", "Namespace": // the hook applies these
			case "Deployment":
				Expect(objects[key].Object["spec"]).To(WithTransform(yaml.Marshal, MatchYAML(Must(yaml.Marshal(want.Object["spec"])))))
			default:
				Expect(objects).To(HaveKey(key))
				Expect(Must(yaml.Marshal(objects[key].Object))).To(MatchYAML(Must(yaml.Marshal(want.Object))))
			}
		}
	})

	It("take the image of a packaged chart, and keep its digest in a mirror", func() {
		digest := "@sha256:" + strings.Repeat("ab", 32)
		pack := exec.Command("make", "-C", checkout, "dist-chart", "DIST="+work, "VERSION=v1.2.3", "IMG=example.com:5000/you/nearside:v1.2.3"+digest)
		pack.Stderr = GinkgoWriter
		Expect(pack.Run()).To(Succeed())
		for flags, image := range map[string]string{
			"": "example.com:5000/you/nearside:v1.2.3" + digest,
			"--set image.repository=mirror.example.com/nearside": "mirror.example.com/nearside:v1.2.3" + digest,
			"--set image.tag=next":                               "example.com:5000/you/nearside:next",
		} {
			manager := renderedManager("nearside-1.2.3.tgz " + flags)
			Expect(manager.Spec.Template.Spec.Containers[0].Image).To(Equal(image))
			Expect(manager.Labels).To(HaveKeyWithValue("helm.sh/chart", "nearside-1.2.3"))
		}
	})

	It("place the manager and the hooks alike", func() {
		objects := rendered("$CHART --values " + write("placed.yaml",
			"{manager: {nodeSelector: {pool: infra}, tolerations: [{key: infra}], resources: {limits: {memory: 1Gi}}}, image: {pullSecrets: [pull]}}"))
		for _, name := range []string{"Deployment/numaresources-controller-manager", "Job/nearside-prepare", "Job/nearside-uninstall"} {
			Expect(string(Must(yaml.Marshal(objects[name].Object)))).To(And(
				ContainSubstring("pool: infra"), ContainSubstring("key: infra"), ContainSubstring("name: pull"), ContainSubstring("memory: 1Gi")), name)
		}
	})

	It("include the manual's example", func() {
		objects := rendered("$CHART --values " + write("example.yaml", blocks(section("### Values"), "yaml")[0]))
		Expect(objects).To(HaveKey("ClusterRole/nearside-module-kueue"))
		Expect(objects["NUMAResourcesOperator/numaresourcesoperator"].Object["spec"]).To(
			HaveKeyWithValue("nodeGroups", ConsistOf(HaveKeyWithValue("name", "gpu"))))
	})

	DescribeTable("are refused",
		func(values, reason string) {
			Expect(refusal(template + "$CHART --values " + write("bad.yaml", values))).To(ContainSubstring(reason))
		},
		Entry("with an unknown module", "modules: {disk: {enabled: true}}", "disk"),
		Entry("with a switch that is text", "modules: {disks: {enabled: 'false'}}", "boolean"),
		Entry("with a mistyped field of a node group", "nodeGroups: [{name: a, nodeSelecter: {}}]", "nodeSelecter"),
		Entry("with a value that the scheduler lacks", "scheduler: {scoringStrategy: {type: Tightest}}", "LeastStranded"),
		Entry("with node groups that were left empty", "nodeGroups:", "nodeGroups"),
		Entry("with a tag in the repository", "image: {repository: 'example.com/nearside:v1'}", "repository"),
		Entry("with a tag that YAML reads as a number", "image: {tag: 1.10}", "string"),
		Entry("with a second list of modules", "manager: {env: [{name: MODULES, value: disks}]}", "env"),
	)

	It("do not make a shared namespace privileged", func() {
		Expect(refusal(template + "$CHART --namespace default")).To(ContainSubstring("--create-namespace"))
		Expect(run(template + "$CHART --namespace default --set labelNamespace=false")).NotTo(ContainSubstring("pod-security.kubernetes.io"))
	})
})
