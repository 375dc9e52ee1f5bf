package cli_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/nearside-operator/nearside/internal/kubectl/answer"
	build "github.com/nearside-operator/nearside/internal/kubectl/snapshot/snapshottest"
)

func exits(code int, texts ...string) OmegaMatcher {
	matchers := []OmegaMatcher{HaveField("Err", BeEmpty()), HaveField("Code", code)}
	for _, text := range texts {
		matchers = append(matchers, HaveField("Out", ContainSubstring(text)))
	}
	return And(matchers...)
}

const trainingJob = `
apiVersion: kubeflow.org/v1
kind: PyTorchJob
metadata: {name: train}
spec:
  pytorchReplicaSpecs:
    Master:
      template: &pod
        spec:
          schedulerName: topo-aware-scheduler
          containers: [{name: app, resources: {limits: {cpu: 10, memory: 1Gi}}}]
    Worker: {replicas: 2, template: *pod}
`

var _ = Describe("a workload with room for some of its pods", func() {
	ask := func(command string, args ...string) outcome {
		return on(build.Of(build.NewNode("cnf-0")), append([]string{command, "-f", file("job.yaml", trainingJob)}, args...)...)
	}

	It("is explained", func() {
		Expect(ask("explain")).To(exits(1, `PyTorchJob default/train does not fit: there is room for 2 of its 3 pods.

TEMPLATE  WANTED  PLACED
Master    1       1
Worker    2       1

For the next pod (Worker):

POOL  NODES  CLOSEST  VERDICT
cnf   1      cnf-0    app needs 10 CPUs in one zone; free: 6, 6
`))
	})

	DescribeTable("exits with 1, and has both numbers in its JSON",
		func(command, text string) {
			Expect(ask(command)).To(exits(1, text, "there is room for 2 of its 3 pods"))
			var counts answer.Counts
			Expect(json.Unmarshal([]byte(ask(command, "-o", "json").Out), &counts)).To(Succeed())
			Expect(counts).To(And(HaveField("Wanted", 3), HaveField("Placed", 2)))
		},
		Entry(nil, "explain", "set spec.pytorchReplicaSpecs.Worker.replicas to 1"),
		Entry(nil, "capacity", "room for 0 more whole jobs of 3 pods. Node totals suggest 1."),
		Entry(nil, "defrag", "Found no moves"),
	)
})

var _ = It("places a waiting pod once, however often it is given", func() {
	s := build.Of(build.NewNode("cnf-0").Free(10, 0))
	pod := build.Pinned("etl-0", 10).OwnedBy("Job", "etl")
	s.Pods = append(s.Pods, *pod.Pod)
	Expect(on(s, "explain", "etl-0", "pod/etl-0")).To(exits(0))

	pod.APIVersion, pod.Kind = "v1", "Pod"
	listed, err := json.Marshal(pod.Pod)
	Expect(err).NotTo(HaveOccurred())
	const job = "apiVersion: batch/v1\nkind: Job\nmetadata: {name: etl}\nspec: {template: {spec: {containers: [{name: app, resources: {limits: {cpu: 10, memory: 1Gi}}}]}}}\n"
	Expect(on(s, "explain", "-f", file("job.yaml", job), "-f", file("pod.json", string(listed)))).To(exits(0, "Job default/etl fits", "To have it placed by zone:"))
})

var _ = It("has no row of capacity for a pool that the pod is not meant for", func() {
	Expect(on(fragmented(), "capacity", "du")).To(And(exits(1, "... and 1 node that the pod is not meant for."), HaveField("Out", Not(ContainSubstring("taint")))))
})

var _ = It("offers a virtual machine shared CPUs, where only those keep its GPUs", func() {
	const fleet = `- {name: gpu, zones: 2, coresPerZone: 9, memoryPerZone: 32Gi, devicesPerZone: {example.com/gpu: 1}, kubelet: {topologyManagerPolicy: restricted,
    cpuManagerPolicy: static, reservedSystemCPUs: "0", memoryManagerPolicy: Static, reservedMemory: [{numaNode: 0, limits: {memory: 100Mi}}]}}`
	const machine = `
apiVersion: kubevirt.io/v1
kind: VirtualMachineInstance
metadata: {name: render}
spec:
  domain:
    cpu: {cores: 4, dedicatedCpuPlacement: true}
    memory: {guest: 4Gi}
    devices: {gpus: [{deviceName: example.com/gpu}, {deviceName: example.com/gpu}]}
`
	path := file("fleet.yaml", fleet)
	Expect(run(machine, "explain", "--fleet", path, "-f", "-")).To(exits(1, "set spec.domain.cpu.dedicatedCpuPlacement to false"))
	Expect(run(strings.Replace(machine, "true", "false", 1), "explain", "--fleet", path, "-f", "-")).To(exits(0))
})

var _ = Describe("an object in which no pod is found", func() {
	const spark = "apiVersion: example.com/v1\nkind: Spark\nmetadata: {name: etl}\nspec: {executor: {cores: 4}}\n"

	It("is named beside a workload, and by itself", func() {
		s := build.Of(build.NewNode("cnf-0"))
		Expect(on(s, "explain", "-f", manifest, "-f", file("spark.yaml", spark))).To(exits(0, "Note: no pod was found in Spark etl"))
		Expect(on(s, "explain", "-f", file("spark.yaml", spark))).To(failsWith("no pod was found in Spark etl"))
	})
})

var _ = Describe("inputs from the field", func() {
	var dir string
	BeforeEach(func() {
		if os.Getenv("NEARSIDE_CONFORMANCE_DIR") == "" {
			Skip("NEARSIDE_CONFORMANCE_DIR is not set")
		}
		dir = filepath.Join(os.Getenv("NEARSIDE_CONFORMANCE_DIR"), "field")
	})
	ask := func(command, name string, args ...string) outcome {
		return run("", append([]string{command, "--from", filepath.Join(dir, "cluster.json"), "-f", filepath.Join(dir, name+".yaml")}, args...)...)
	}
	const onGPUs = "gpu   2      gpu-0    fits in zone 0"
	machine := []string{"compute asks for 5 CPUs", "whole cores", "set spec.template.spec.domain.cpu.cores to 5", "EmulatorThreadCompleteToEvenParity"}

	DescribeTable("get their answers",
		func(command, name string, code int, texts []string) {
			Expect(ask(command, name)).To(exits(code, texts...))
		},
		Entry(nil, "explain", "pytorchjob", 1, []string{"room for 2 of its 3 pods"}),
		Entry(nil, "explain", "mpijob", 1, []string{"room for 2 of its 5 pods"}),
		Entry(nil, "capacity", "pytorchjob", 1, []string{"0 more whole jobs of 3 pods"}),
		Entry(nil, "capacity", "mpijob", 1, []string{"0 more whole jobs of 5 pods"}),
		Entry(nil, "explain", "vm", 1, machine),
		Entry(nil, "explain", "vm-beside-pod", 1, append(machine, "Pod default/console fits")),
		Entry(nil, "explain", "trainjob", 0, []string{onGPUs, "the runtime may add"}),
		Entry(nil, "explain", "isvc", 0, []string{onGPUs, "the runtime may add"}),
		Entry(nil, "explain", "llmisvc", 0, []string{onGPUs, "runtime may add"}),
		Entry(nil, "explain", "argo", 0, []string{onGPUs, "runtime adds"}),
		Entry(nil, "capacity", "network-annotation", 0, []string{"network default/fronthaul cannot be read"}),
		Entry(nil, "explain", "null-limit", 0, []string{onGPUs}),
		Entry(nil, "explain", "template-with-pod", 0, []string{onGPUs}),
		Entry(nil, "explain", "template-with-parameter", 0, []string{onGPUs}),
		Entry(nil, "explain", "whole-node", 1, []string{"ask for cpu: 10 instead of 6", "example.com/gpu: 2 instead of 4"}),
		Entry(nil, "explain", "holds-nothing", 0, []string{"fits, with no alignment"}),
	)

	It("count a network's device", func() {
		network := file("network.yaml", `{"apiVersion": "k8s.cni.cncf.io/v1", "kind": "NetworkAttachmentDefinition",
			"metadata": {"name": "fronthaul", "annotations": {"k8s.v1.cni.cncf.io/resourceName": "example.com/vf"}}}`)
		Expect(ask("capacity", "network-annotation", "-f", network)).To(exits(0, "room for 2 more pods"))
	})

	It("note another program's image", func() {
		var s map[string]json.RawMessage
		Expect(json.Unmarshal([]byte(read(filepath.Join(dir, "cluster.json"))), &s)).To(Succeed())
		s["numaResourcesSchedulers"] = json.RawMessage(`[{"metadata": {"name": "numaresourcesscheduler"}, "spec": {"imageSpec": "other:1"}}]`)
		edited, err := json.Marshal(s)
		Expect(err).NotTo(HaveOccurred())
		Expect(run(string(edited), "explain", "--from", "-", "-f", filepath.Join(dir, "holds-nothing.yaml"))).To(exits(0, "another program"))
	})

	It("wait for a kubelet of many zones, whose devices are shown once", func() {
		from := filepath.Join(dir, "many-zones.json")
		Expect(run("", "explain", "--from", from, "-f", filepath.Join(dir, "many-zones-pod.yaml"))).To(exits(1, "the kubelet would try every set of 34 zones"))
		var usage answer.Usage
		Expect(json.Unmarshal([]byte(run("", "top", "--from", from, "-o", "json").Out), &usage)).To(Succeed())
		var gpus int64
		for _, zone := range usage.Pools[0].Nodes[0].Zones {
			for _, amount := range zone.Resources {
				if strings.HasSuffix(string(amount.Resource), "/gpu") {
					gpus += amount.Allocatable
				}
			}
		}
		Expect(gpus).To(BeEquivalentTo(4))
	})
})
