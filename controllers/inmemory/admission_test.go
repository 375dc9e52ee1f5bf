package inmemory

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	jsonpatch "github.com/evanphx/json-patch/v5"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	infrav1 "github.com/nearside-operator/nearside/api/infrastructure/v1alpha1"
	"github.com/nearside-operator/nearside/internal/testcluster"
	. "github.com/nearside-operator/nearside/internal/testcluster/helpers"
)

// admit tries a spec, in YAML, on a machine and on a template. Both must get the same answer.
func admit(ctx context.Context, spec, refusal string) {
	GinkgoHelper()
	for kind, body := range map[string]string{"InMemoryMachine": spec, "InMemoryMachineTemplate": "{template: {spec: " + spec + "}}"} {
		obj := &unstructured.Unstructured{}
		Expect(yaml.Unmarshal(fmt.Appendf(nil, "{apiVersion: %s, kind: %s, metadata: {namespace: default, name: tried}, spec: %s}", infrav1.GroupVersion, kind, body), obj)).To(Succeed())
		create := func() error {
			return admin.Create(ctx, obj.DeepCopy(), client.DryRunAll, client.FieldValidation(metav1.FieldValidationStrict))
		}
		if refusal == "" {
			Expect(create()).To(Succeed())
		} else {
			Eventually(create).WithTimeout(10 * time.Second).Should(MatchError(ContainSubstring(refusal))) // a new policy takes a moment to act
		}
	}
}

var _ = Describe("Admission", func() {
	It("accepts the samples", func(ctx SpecContext) {
		for _, sample := range Must(testcluster.Render("config/modules/inmemory/samples")) {
			sample.SetNamespace(metav1.NamespaceDefault)
			Expect(admin.Create(ctx, sample, client.DryRunAll, client.FieldValidation(metav1.FieldValidationStrict))).To(Succeed())
		}
	})

	const badDuration, badJitter = "want a duration from 0s to 24h", "want a decimal from 0 to 10"
	DescribeTable("of a timer", func(ctx SpecContext, timer, refusal string) {
		admit(ctx, "{behaviour: {etcd: {provisioning: {"+timer+"}}}}", refusal)
	},
		EntryDescription("%[1]s"),
		Entry(nil, `startupDuration: 1m30.5s, startupJitter: ".5"`, ""),
		Entry(nil, `startupDuration: "0", startupJitter: ""`, ""),
		Entry(nil, `startupJitter: "0.2"`, "startupDuration: Required"),
		Entry(nil, `startupDuration: "30"`, badDuration),
		Entry(nil, `startupDuration: -1s`, badDuration),
		Entry(nil, `startupDuration: 1d`, badDuration),
		Entry(nil, `startupDuration: 25h`, badDuration),
		Entry(nil, `startupDuration: 999999h999999h999999h`, badDuration),
		Entry(nil, `startupDuration: 1s, startupJitter: "20%"`, badJitter),
		Entry(nil, `startupDuration: 1s, startupJitter: "0,2"`, badJitter),
		Entry(nil, `startupDuration: 1s, startupJitter: "-1"`, badJitter),
		Entry(nil, `startupDuration: 1s, startupJitter: "NaN"`, badJitter),
		Entry(nil, `startupDuration: 1s, startupJitter: "11"`, badJitter),
	)

	DescribeTable("of faults", func(ctx SpecContext, faults, refusal string) { admit(ctx, "{faults: {"+faults+"}}", refusal) },
		EntryDescription("%[1]s"),
		Entry(nil, `provisioning: Etcd, node: Unreachable, etcd: {down: true, alarm: CORRUPT, latency: 1s}, apiServer: {latency: 1s, errorPercent: 100}`, ""),
		Entry(nil, `node: Down`, "Unsupported value"),
		Entry(nil, `apiServer: {errorPercent: 101}`, "less than or equal to 100"),
		Entry(nil, `apiServer: {latency: slow}`, badDuration),
	)

	DescribeTable("of a shape", func(ctx SpecContext, change, refusal string) {
		shape := Must(jsonpatch.MergePatch([]byte(`{"zones": 2, "coresPerZone": 8, "memoryPerZone": "16Gi"}`), Must(yaml.YAMLToJSON([]byte("{"+change+"}")))))
		admit(ctx, "{shape: "+string(shape)+"}", refusal)
		if refusal == "" {
			var typed infrav1.Shape
			Expect(yaml.UnmarshalStrict(shape, &typed)).To(Succeed())
			Expect(hardwareOf(&typed, "")).Error().To(Succeed())
		}
	},
		EntryDescription("%[1]s"),
		Entry(nil, `memoryPerZone: 1.5Ti, sockets: 1, coresPerL3: 4, labels: {example.com/rack: a}, taints: [{key: gpu, effect: NoSchedule}]`, ""),
		Entry(nil, `zones: 16, kubelet: {topologyManagerPolicy: restricted, topologyManagerPolicyOptions: {max-allowable-numa-nodes: "16"}}`, ""),
		Entry(nil, `zones: 16, kubelet: {topologyManagerPolicy: restricted}`, "aligns at most 8 zones"),
		Entry(nil, `coresPerZone: [8, 4], threadsPerCore: [2, 1], singleThreadCoresPerZone: [2, 0], coresPerL3: [4, 0], memoryPerZone: [16Gi, 1G]`, ""),
		Entry(nil, `zones: 3, sockets: 2, coresPerZone: [8, 0, 8], memoryPerZone: [16Gi, 16Gi, 0], devicesPerZone: {example.com/gpu: [2, 0, 2]},
			hugepagesPerZone: {hugepages-1Gi: [2Gi, 0, 0], hugepages-2Mi: [0, 2Mi, 0]}`, ""),
		Entry(nil, `coresPerZone: [8]`, "one value for each zone"),
		Entry(nil, `devicesPerZone: {example.com/gpu: [1, 1, 1]}`, "one value for each zone"),
		Entry(nil, `coresPerZone: [0, 0]`, "want 1 to 4096"),
		Entry(nil, `coresPerZone: "8"`, "want 1 to 4096"),
		Entry(nil, `coresPerZone: {a: 1}`, "want 1 to 4096"),
		Entry(nil, `coresPerZone: [8, 1.5]`, "want 1 to 4096"),
		Entry(nil, `threadsPerCore: [2, 0]`, "want 1 to 8"),
		Entry(nil, `singleThreadCoresPerZone: 9`, "at most the zone's"),
		Entry(nil, `memoryPerZone: [16Gi, 16]`, "a number and a unit"),
		Entry(nil, `memoryPerZone: [16Gi, 1Gi], hugepagesPerZone: {hugepages-1Gi: 1Gi}`, "leaves nothing"),
		Entry(nil, `coresPerZone: [8, 2], kubelet: {reservedSystemCPUs: "10"}`, "a CPU that the machine lacks"),
		Entry(nil, `zones: 0`, "shape.zones"),
		Entry(nil, `zones: 3, sockets: 2`, "shared evenly"),
		Entry(nil, `coresPerZone: 4096`, "at most 4096 CPUs"),
		Entry(nil, `coresPerL3: 9`, "at most coresPerZone"),
		Entry(nil, `memoryPerZone: null`, "memoryPerZone: Required"),
		Entry(nil, `memoryPerZone: 64GB`, "a number and a unit"),
		Entry(nil, `memoryPerZone: 64Mi`, "256Mi to 64Ti"),
		Entry(nil, `hugepagesPerZone: {hugepages-1Gi: 16Gi}`, "leaves nothing"),
		Entry(nil, `hugepagesPerZone: {hugepages-1Gi: 1536Mi}`, "multiple of the page size"),
		Entry(nil, `hugepagesPerZone: {1Gi: 2Gi}`, "want the names"),
		Entry(nil, `devicesPerZone: {gpu: 1}`, "with a domain"),
		Entry(nil, `devicesPerZone: {kubernetes.io/gpu: 1}`, "with a domain"),
		Entry(nil, `devicesPerZone: {example.com/gpu: 0}`, "1 to 1024"),
		Entry(nil, `labels: {"two words": a}`, "want label keys"),
		Entry(nil, `kubelet: {cpuManagerPolicy: static}`, "static needs some"),
		Entry(nil, `kubelet: {reservedSystemCPUs: "0,16"}`, "a CPU that the machine lacks"),
		Entry(nil, `kubelet: {reservedSystemCPUs: "3-1"}`, "want a CPU list"),
		Entry(nil, `kubelet: {cpuManagerPolicyOptions: {full-pcpus-only: "true"}}`, "only cpuManagerPolicy static"),
		Entry(nil, `kubelet: {cpuManagerPolicy: static, reservedSystemCPUs: "0", cpuManagerPolicyOptions: {fast: "true"}}`, "for full-pcpus-only"),
		Entry(nil, `kubelet: {systemReserved: {cpu: "17"}}`, "more CPUs than"),
		Entry(nil, `kubelet: {kubeReserved: {memory: 32Gi}}`, "more memory than"),
		Entry(nil, `kubelet: {memoryManagerPolicy: Static, reservedMemory: [{numaNode: 0, limits: {memory: 1Gi}}]}`, "must add up"),
		Entry(nil, `kubelet: {memoryManagerPolicy: Static, reservedMemory: [{numaNode: 2, limits: {memory: 100Mi}}]}`, "a zone that the machine lacks"),
	)

	It("keeps a machine's shape as it is", func(ctx SpecContext) {
		m := newRehearsal().NewMachine("shaped", false).Infra
		m.Spec.Shape = &infrav1.Shape{
			Zones: 2, CoresPerZone: 2, MemoryPerZone: "4Gi", HugepagesPerZone: map[corev1.ResourceName]infrav1.Size{"hugepages-1Gi": "1Gi"},
			Lists: map[string]json.RawMessage{"threadsPerCore": []byte(`[2,1]`), "devicesPerZone": []byte(`{"example.com/gpu":[1,0]}`)},
		}
		written := m.Spec.Shape.DeepCopy()
		Expect(admin.Create(ctx, m)).To(Succeed())
		written.Kubelet = m.Spec.Shape.Kubelet // it has defaults
		Expect(m.Spec.Shape).To(Equal(written))
		for _, patch := range []string{
			`{"spec": {"shape": {"sockets": 2}}}`, `{"spec": {"shape": {"coresPerZone": [2, 1]}}}`,
			`{"spec": {"shape": {"devicesPerZone": {"example.com/gpu": [0, 1]}}}}`, `{"spec": {"shape": null}}`, `{"spec": null}`,
		} {
			Expect(admin.Patch(ctx, m, client.RawPatch(types.MergePatchType, []byte(patch)))).To(MatchError(ContainSubstring("replace the machine")))
		}
	})

	It("keeps a template's spec as it is, but for a ClusterClass's dry run", func(ctx SpecContext) {
		template := &infrav1.InMemoryMachineTemplate{ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: "fixed"}}
		Expect(admin.Create(ctx, template)).To(Succeed())
		change := func(annotation string, options ...client.PatchOption) error {
			patch := fmt.Appendf(nil, `{"metadata": {"annotations": {%q: ""}}, "spec": {"template": {"spec": {"faults": {"node": "NotReady"}}}}}`, annotation)
			return admin.Patch(ctx, template.DeepCopy(), client.RawPatch(types.MergePatchType, patch), options...)
		}
		refused := MatchError(ContainSubstring("make another template"))
		Eventually(func() error { return change("other", client.DryRunAll) }).Should(refused)
		Expect(change(clusterv1.TopologyDryRunAnnotation)).To(refused)
		Expect(change(clusterv1.TopologyDryRunAnnotation, client.DryRunAll)).To(Succeed())
		edit(ctx, admin, template, func() { template.Spec.Template.Metadata.Labels = map[string]string{"free": "yes"} })
	})
})
