package workload_test

import (
	"fmt"
	"strings"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nearside-operator/nearside/internal/kubectl/workload"
	"github.com/nearside-operator/nearside/internal/podinfo"
	"github.com/nearside-operator/nearside/internal/text/limits"
	"github.com/nearside-operator/nearside/internal/text/yamlfile"
)

func TestWorkload(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Workload")
}

func find(text string) ([]workload.Workload, error) {
	documents, err := yamlfile.Parse("f.yaml", strings.NewReader(text), limits.AsKubectl)
	if err != nil {
		return nil, err
	}
	return workload.Find(documents)
}

const template = `{metadata: {labels: {app: du}}, spec: {containers: [{name: app, resources: {limits: {cpu: 4, memory: 1Gi}}}]}}`

func object(apiVersion, kind, rest string) string {
	return fmt.Sprintf("{apiVersion: %s, kind: %s, metadata: {name: du, namespace: ran}, %s}\n", apiVersion, kind, strings.ReplaceAll(rest, "$T", template))
}

func podWith(spec string) string { return object("v1", "Pod", "spec: {"+spec+"}") }

func asking(resources string) string {
	return podWith("containers: [{name: app, resources: {" + resources + "}}]")
}

var _ = DescribeTable("finding the template",
	func(apiVersion, kind, rest string, replicas int) {
		found, err := find(object("v1", "Service", "spec: {}") + "---\n" + object(apiVersion, kind, rest))
		Expect(err).NotTo(HaveOccurred())
		Expect(found).To(ConsistOf(And(HaveField("Kind", kind), HaveField("Name", "du"), HaveField("Templates", ConsistOf(HaveField("Replicas", replicas))))))
		Expect(found[0].Templates[0].Pod).To(And(HaveField("Namespace", "ran"), HaveField("Labels", HaveKey("app"))))
		Expect(found[0].Templates[0].Pod.Spec.Containers[0].Resources.Limits.Cpu().Value()).To(BeEquivalentTo(4))
	},
	Entry(nil, "v1", "PodTemplate", "template: $T", 1),
	Entry(nil, "v1", "ReplicationController", "spec: {replicas: 2, template: $T}", 2),
	Entry(nil, "apps/v1", "Deployment", "spec: {replicas: 3, template: $T}", 3),
	Entry(nil, "apps/v1", "ReplicaSet", "spec: {template: $T}", 1),
	Entry(nil, "apps/v1", "StatefulSet", "spec: {replicas: 5, template: $T}", 5),
	Entry(nil, "apps/v1", "DaemonSet", "spec: {template: $T}", 0),
	Entry(nil, "batch/v1", "Job", "spec: {parallelism: 4, template: $T}", 4),
	Entry(nil, "batch/v1", "CronJob", "spec: {jobTemplate: {spec: {template: $T}}}", 1),
	Entry(nil, "argoproj.io/v1alpha1", "Rollout", "spec: {strategy: {}, template: $T}", 1),
)

var _ = DescribeTable("a manifest that kubectl reads as pods a and b",
	func(text string) {
		text = strings.NewReplacer("$POD", "apiVersion: v1, kind: Pod", "$SPEC", "spec: {containers: [{name: app}]}").Replace(text)
		Expect(find(text)).To(HaveExactElements(HaveField("Name", "a"), HaveField("Name", "b")))
	},
	Entry("a List that overrides an anchor", "apiVersion: v1\nkind: List\nitems:\n- &a {$POD, metadata: {name: a}, $SPEC}\n- <<: *a\n  metadata: {name: b}\n"),
	Entry("a PodList, whose items have no kind", "{apiVersion: v1, kind: PodList, items: [{metadata: {name: a}, $SPEC}, {metadata: {name: b}, $SPEC}]}"),
	Entry("a repeated key", "{$POD, metadata: {name: a}, $SPEC}\n---\n{$POD, metadata: {name: x, name: b}, $SPEC}"),
)

var _ = DescribeTable("refusing a manifest",
	func(text, want string) {
		Expect(find(text)).Error().To(MatchError(And(HavePrefix("f.yaml"), ContainSubstring(want))))
	},
	Entry(nil, asking("limit: {cpu: 4}"), `unknown field "spec.containers[0].resources.limit"`),
	Entry(nil, asking("limits: {cpus: 4}"), `container app: unknown resource "cpus"`),
	Entry(nil, asking("limits: {memory: 4GB}"), "want an amount"),
	Entry(nil, asking("limits: {cpu: -1}"), "from 0 to 1Pi"),
	Entry(nil, asking("limits: {cpu: 1e30}"), "from 0 to 1Pi"),
	Entry(nil, asking("limits: {cpu: '1e-999999999'}"), "is past 999"),
	Entry(nil, asking("limits: {cpu: 2}, requests: {cpu: 4}"), "above its limit"),
	Entry(nil, asking("requests: {example.com/gpu: 1}"), "needs a limit"),
	Entry(nil, asking("limits: {example.com/gpu: 0.5}"), "not a whole number"),
	Entry(nil, asking("limits: {hugepages-1Gi: 4}"), "not a whole number of pages"),
	Entry(nil, asking("limits: {hugepages-big: 4Gi}"), "name a page size"),
	Entry(nil, podWith(""), "no containers"),
	Entry(nil, podWith("containers: [{name: a}, {name: a}]"), "its own name"),
	Entry(nil, podWith("initContainers: [{name: a, restartPolicy: always}], containers: [{name: b}]"), `restartPolicy is "always"`),
	Entry(nil, podWith("containers: [{name: a}], tolerations: [{operator: exists}]"), `operator is "exists"`),
	Entry(nil, podWith("containers: [{name: a}], nodeSelector: {pool: 'cnf '}"), "nodeSelector"),
	Entry(nil, podWith("containers: [{name: a}], topologySpreadConstraints: [{topologyKey: zone, maxSkew: 1}]"), "whenUnsatisfiable"),
	Entry(nil, object("apps/v1", "Deploymnet", "spec: {template: $T}"), `no kind "Deploymnet"`),
	Entry(nil, object("apps/v1", "deployment", "spec: {template: $T}"), "kind: Deployment"),
	Entry(nil, object("extensions/v1beta1", "Deployment", "spec: {template: $T}"), "write apiVersion: apps/v1"),
	Entry(nil, object("example.com/v1", "Trainer", "spec: {worker: {spec: {containers: [{name: a, resource: {}}]}}}"), `spec.worker: unknown field "spec.containers[0].resource"`),
	Entry(nil, "{apiversion: v1, kind: Pod}", "apiVersion is missing"),
	Entry(nil, "{apiVersion: v1, kind: Pod, spec: {containers: [{name: a}]}}", `Pod: metadata.name is ""`),
	Entry(nil, "just text", "not a Kubernetes object"),
	Entry("with a List in a List, as kubectl does", object("v1", "List", "items: ["+object("v1", "List", "items: []")+"]"), "is not a list"),
	Entry("with too many objects", strings.Repeat(object("a.example/v1", "JobList", "items: ["+strings.Repeat("{},", 30_000)+"]")+"---\n", 2),
		"document 2: the manifests have more than 50000 objects"),
	Entry("with a hole in its List", "{apiVersion: v1, kind: List, items: [null]}", "has no kind"),
	Entry("with a List of an endless kind", "items: [{}]\nkind: "+strings.Repeat("x", 1000)+"List", "there is no kind"),
	Entry("with a fault in an item", "{apiVersion: v1, kind: PodList, items: [{metadata: {name: a}}, {}]}", "f.yaml, item 1: Pod a: the pod has no containers"),
)

var _ = Describe("a manifest", func() {
	It("can have several templates in a custom resource", func() {
		Expect(find(object("example.com/v1", "Trainer", "spec: {jobs: [{template: $T}], master: {template: $T}}"))).To(ConsistOf(HaveField("Templates", HaveExactElements(
			HaveField("Path", "spec.jobs[0].template"), HaveField("Path", "spec.master.template")))))
	})

	It("gives no status to its pod", func() {
		Expect(find(object("v1", "Pod", "spec: {containers: [{name: a}]}, status: {qosClass: Guaranteed}"))).To(ConsistOf(HaveField("Templates", ConsistOf(HaveField("Pod.Status", BeZero())))))
	})

	It("takes requests from limits before it takes the namespace's defaults", func() {
		found, err := find(asking("limits: {cpu: 4}"))
		Expect(err).NotTo(HaveOccurred())
		defaults := func(namespace, memory string) corev1.LimitRange {
			list := corev1.ResourceList{"cpu": resource.MustParse("1"), "memory": resource.MustParse(memory)}
			return corev1.LimitRange{ObjectMeta: metav1.ObjectMeta{Namespace: namespace}, Spec: corev1.LimitRangeSpec{
				Limits: []corev1.LimitRangeItem{{Type: corev1.LimitTypeContainer, Default: list, DefaultRequest: list}},
			}}
		}
		podinfo.Default(found[0].Templates[0].Pod, []corev1.LimitRange{defaults("web", "1Gi"), defaults("ran", "2Gi")}, nil)
		want := corev1.ResourceList{"cpu": resource.MustParse("4"), "memory": resource.MustParse("2Gi")}
		Expect(found[0].Templates[0].Pod.Spec.Containers[0].Resources).To(BeComparableTo(corev1.ResourceRequirements{Limits: want, Requests: want}))
	})
})
