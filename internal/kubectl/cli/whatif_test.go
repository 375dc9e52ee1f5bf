package cli_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	mcov1 "github.com/openshift/api/machineconfiguration/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/nearside-operator/nearside/internal/kubectl/answer"
	"github.com/nearside-operator/nearside/internal/kubectl/snapshot"
	build "github.com/nearside-operator/nearside/internal/kubectl/snapshot/snapshottest"
	"github.com/nearside-operator/nearside/internal/numa"
)

// tunedNode has 16 CPUs for pods in each zone, and does not pin memory.
func tunedNode(name string, pods ...build.Pod) *build.Node {
	n := build.NewNode(name).Label("role", "cnf")
	for i, pod := range pods {
		n.Run(i%2, pod.Aged(time.Duration(100-i)*time.Minute))
	}
	n.Report.Config.MemoryPolicy, n.Report.Config.HasReservedMemory = numa.MemoryPolicyNone, false
	for i := range n.Report.Zones {
		n.Report.Zones[i].Memory, n.Report.Zones[i].Cells, n.Report.Zones[i].Assignments = nil, 0, 0
	}
	for i := range n.Report.Pods {
		n.Report.Pods[i].Containers[0].Memory = nil
	}
	return n
}

func kubeletFile(settings string) string {
	return "apiVersion: kubelet.config.k8s.io/v1beta1\nkind: KubeletConfiguration\n" + settings
}

func kubeletConfig(name, pool, settings string) string {
	return fmt.Sprintf(`{apiVersion: machineconfiguration.openshift.io/v1, kind: KubeletConfig, metadata: {name: %s},
  spec: {machineConfigPoolSelector: {matchLabels: {pools.operator.machineconfiguration.openshift.io/%s: ""}}, kubeletConfig: {%s}}}`, name, pool, settings)
}

func whatIf(s *snapshot.Snapshot, change string, args ...string) outcome {
	return run(change, append([]string{"what-if", "-f", "-", "--from", saved(s)}, args...)...)
}

func foreseen(s *snapshot.Snapshot, change string, args ...string) (result answer.WhatIf) {
	GinkgoHelper()
	printed := whatIf(s, change, append(args, "-o", "json")...)
	Expect(printed.Err).To(BeEmpty())
	Expect(json.Unmarshal([]byte(printed.Out), &result)).To(Succeed())
	Expect(result.Fits).To(Equal(printed.Code == 0))
	return result
}

func affectedPod(name string, effect answer.Effect, why string) OmegaMatcher {
	return And(HaveField("Pod.Name", name), HaveField("Effect", effect), HaveField("Message", ContainSubstring(why)))
}

var _ = Describe("what-if", func() {
	const moreReserved = "reservedSystemCPUs: 0-7,18-19"
	busy := func(more ...*build.Node) *snapshot.Snapshot {
		return build.Of(append(more, tunedNode("cnf-0", build.Pinned("du", 12), build.Replica("cu", 11)))...)
	}

	It("names the pods that would not fit, and what they lack", func() {
		Expect(whatIf(busy(), kubeletFile(moreReserved), "--drop-in")).To(prints(1, `
No: of 3 pods on 1 changed node, 1 would not fit, or would lose pinning or alignment.

On cnf-0:
  reservedSystemCPUs: 0-1,18-19 -> 0-7,18-19
  allocatable.cpu: 32 -> 26

POD         NODE   WOULD    WHY
default/cu  cnf-0  not fit  app needs 11 CPUs in one zone; free: 10, 4
`))
	})

	It("says yes where all fit, where nothing changes, and where a replacement finds another node", func() {
		Expect(foreseen(busy(), kubeletFile("reservedSystemCPUs: 0-3,18-19"), "--drop-in")).To(And(HaveField("Fits", true), HaveField("Checked", 3)))
		Expect(whatIf(busy(), kubeletFile("serializeImagePulls: false"), "--drop-in").Out).To(HavePrefix("Yes: nothing changes"))
		Expect(foreseen(busy(tunedNode("cnf-1")), kubeletFile(moreReserved), "--drop-in")).To(And(
			HaveField("Fits", true), HaveField("Pods", ConsistOf(And(affectedPod("cu", answer.EffectMoves, "11 CPUs"), HaveField("To", "cnf-1"))))))
	})

	It("does not count on a replacement that no controller makes, or that another scheduler places", func() {
		for _, pod := range []build.Pod{build.Pinned("cu", 11), build.Replica("cu", 11).Scheduler("default-scheduler")} {
			s := build.Of(tunedNode("cnf-0", build.Pinned("du", 12), pod), tunedNode("cnf-1"))
			Expect(foreseen(s, kubeletFile(moreReserved), "--drop-in").Pods).To(ConsistOf(affectedPod("cu", answer.EffectRefused, "11 CPUs")))
		}
	})

	DescribeTable("finds what a drop-in does to pods",
		func(settings string, pods ...OmegaMatcher) {
			Expect(foreseen(busy(), kubeletFile(settings), "--drop-in")).To(And(HaveField("Fits", false), HaveField("Pods", ConsistOf(pods))))
		},
		Entry("whole cores", `cpuManagerPolicyOptions: {full-pcpus-only: "true"}`, affectedPod("cu", answer.EffectRefused, "only whole cores")),
		Entry("fewer pods", "maxPods: 2", affectedPod("exporter-cnf-0", answer.EffectRefused, "as many pods as it may")),
		Entry("no pinning", "cpuManagerPolicy: none", affectedPod("du", answer.EffectUnpinned, "shared"), affectedPod("cu", answer.EffectUnpinned, "shared")),
		Entry("no alignment", "topologyManagerPolicy: none", affectedPod("du", answer.EffectUnaligned, "none"), affectedPod("cu", answer.EffectUnaligned, "none")),
		Entry("a split pod", "topologyManagerPolicy: best-effort\n"+moreReserved, affectedPod("cu", answer.EffectUnaligned, "11 CPUs in one zone; free: 10, 4")),
	)

	It("finds a pod whose CPUs would leave its DRA devices", func() {
		s := build.WithDRA(build.Of(tunedNode("cnf-0", build.Replica("first", 4), build.Replica("second", 4), build.Replica("apart", 4))), gpus)
		build.Allocate(s, "first", "gpu-0")
		build.Allocate(s, "second", "gpu-2")
		build.Allocate(s, "apart", "gpu-3")
		Expect(foreseen(s, kubeletFile("reservedSystemCPUs: 0-3,18-19"), "--drop-in")).To(And(HaveField("Fits", false),
			HaveField("Pods", ConsistOf(affectedPod("second", answer.EffectUnaligned, "app has its CPUs in zone 0, and DRA devices in zone 1")))))
		s.HasDRA = false
		Expect(foreseen(s, kubeletFile("maxPods: 200"), "--drop-in").Notes).To(ConsistOf(HavePrefix("not checked: whether CPUs stay beside DRA devices")))
	})

	It("keeps the default thresholds that a drop-in leaves out", func() {
		Expect(run(kubeletFile("evictionHard: {nodefs.available: 100Gi}"), "what-if", "-f", "-", "--drop-in", "--fleet", file("fleet.yaml", unevenFleet))).To(
			And(tells(0, "-> 400Gi"), leavesOut("allocatable.memory")))
	})

	It("keeps the reservations that a KubeletConfig's systemReserved leaves out", func() {
		fleet := file("fleet.yaml", "{name: cnf, zones: 1, coresPerZone: 8, memoryPerZone: 8Gi, kubelet: {systemReserved: {cpu: 500m, memory: 1Gi}}}")
		Expect(run(kubeletConfig("more", "worker", `systemReserved: {cpu: "2"}`), "what-if", "-f", "-", "--fleet", fleet)).To(
			And(tells(0, "allocatable.cpu: 7500m -> 6"), leavesOut("allocatable.memory")))
	})

	It("passes over the nodes without an exporter, in a snapshot that does not list the groups' nodes", func() {
		s := busy()
		s.Nodes = append(s.Nodes, corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "control-plane-0"}})
		s.Operators[0].Status.SelectedNodes = nil
		Expect(whatIf(s, kubeletFile("maxPods: 200"), "--drop-in")).To(tells(0, "no exporter runs there: control-plane-0"))
	})

	It("gives defaults to what a whole file leaves out", func() {
		Expect(foreseen(busy(), kubeletFile("maxPods: 200")).Pods).To(HaveEach(HaveField("Effect", answer.EffectUnpinned)))
	})

	It("says no if a kubelet would not start, or cannot be checked", func() {
		Expect(whatIf(busy(), kubeletFile("memoryManagerPolicy: Static"), "--drop-in")).To(And(
			HaveField("Code", 1), HaveField("Out", And(HavePrefix("No: the kubelet would not start on 1 node"), ContainSubstring("reservedMemory")))))
		silent := busy(tunedNode("cnf-1").With(func(n *build.Node) { n.Report = nil }))
		Expect(whatIf(silent, kubeletFile("maxPods: 200"), "--drop-in")).To(And(HaveField("Code", 1), HaveField("Out", HavePrefix("Not known: 1 node"))))
		Expect(whatIf(silent, kubeletFile("maxPods: 200"), "--drop-in", "-l", "kubernetes.io/hostname=cnf-0").Code).To(BeZero())
	})

	Context("on OpenShift", func() {
		const tuning = "cpuManagerPolicy: static, topologyManagerPolicy: single-numa-node, "
		openShift := func() *snapshot.Snapshot {
			s := busy(tunedNode("other-0").Label("role", "other"))
			pool := func(name string) *metav1.LabelSelector {
				return &metav1.LabelSelector{MatchLabels: map[string]string{"pools.operator.machineconfiguration.openshift.io/" + name: ""}}
			}
			for _, name := range []string{"cnf", "other"} {
				s.Pools = append(s.Pools, mcov1.MachineConfigPool{
					ObjectMeta: metav1.ObjectMeta{Name: name, Labels: pool(name).MatchLabels},
					Spec:       mcov1.MachineConfigPoolSpec{NodeSelector: &metav1.LabelSelector{MatchLabels: map[string]string{"role": name}}},
				})
			}
			s.Support = &snapshot.Support{KubeletConfigs: []mcov1.KubeletConfig{{
				ObjectMeta: metav1.ObjectMeta{Name: "tuning"},
				Spec: mcov1.KubeletConfigSpec{MachineConfigPoolSelector: pool("cnf"), KubeletConfig: &runtime.RawExtension{
					Raw: []byte(`{"cpuManagerPolicy": "static", "topologyManagerPolicy": "single-numa-node", "reservedSystemCPUs": "0-1,18-19"}`),
				}},
			}}}
			return s
		}

		It("changes only the pool that an edited KubeletConfig selects", func() {
			Expect(foreseen(openShift(), kubeletConfig("tuning", "cnf", tuning+`reservedSystemCPUs: "0-7,18-19"`))).To(And(
				HaveField("Nodes", ConsistOf(HaveField("Names", ConsistOf("cnf-0")))), HaveField("Pods", ConsistOf(HaveField("To", "other-0")))))
		})

		It("sees that a second KubeletConfig undoes the first", func() {
			result := foreseen(openShift(), kubeletConfig("more-pods", "cnf", "maxPods: 500"))
			Expect(result.Pods).To(And(HaveLen(2), HaveEach(HaveField("Effect", answer.EffectUnpinned))))
			Expect(result.Notes).To(ConsistOf(ContainSubstring("pool cnf loses all that KubeletConfig tuning sets")))
		})

		It("keeps the settings of a pool that has no KubeletConfig", func() {
			Expect(foreseen(openShift(), kubeletConfig("more-pods", "other", "maxPods: 500")).Nodes).To(ConsistOf(
				HaveField("Changes", ConsistOf(answer.SettingChange{Name: "allocatable.pods", From: "110", To: "500"}))))
		})

		It("does not count the old KubeletConfig's kubeReserved twice", func() {
			const kept = tuning + `reservedSystemCPUs: "0-1,18-19", kubeReserved: {memory: %s}`
			s := openShift()
			s.Nodes[1].Status.Capacity = corev1.ResourceList{corev1.ResourceMemory: resource.MustParse("132Gi")}
			s.Support.KubeletConfigs[0].Spec.KubeletConfig.Raw = []byte(`{"kubeReserved": {"memory": "1Gi"}}`)
			Expect(foreseen(s, kubeletConfig("tuning", "cnf", fmt.Sprintf(kept, "3Gi"))).Nodes).To(ConsistOf(
				HaveField("Changes", ConsistOf(answer.SettingChange{Name: "allocatable.memory", From: "128Gi", To: "126Gi"}))))
		})

		It("refuses a selector that matches no pool", func() {
			Expect(whatIf(openShift(), kubeletConfig("tuning", "cfn", ""))).To(failsWith("no MachineConfigPool has the labels"))
		})
	})

	It("takes Nearside's pools where there are no MachineConfigPools", func() {
		Expect(foreseen(busy(), kubeletConfig("tuning", "cnf", `reservedSystemCPUs: "0-7,18-19"`)).Pods).To(HaveLen(1))
		Expect(whatIf(busy(), kubeletConfig("tuning", "other", ""))).To(failsWith("name its nodes with --pool or --selector"))
	})

	It("does not answer without all pods", func() {
		s := busy()
		s.Gaps = slices.Concat(s.Gaps, []snapshot.Gap{{Resource: snapshot.ResourcePods}})
		Expect(whatIf(s, kubeletFile(""))).To(failsWith("not all pods can be read"))
	})

	DescribeTable("refuses a bad file",
		func(message, content string) { Expect(whatIf(busy(), content)).To(failsWith(message)) },
		Entry(nil, `unknown field "cpuManagerPolicies"`, kubeletFile("cpuManagerPolicies: static")),
		Entry(nil, `spec.kubeletConfig: unknown field "maxpods"`, kubeletConfig("tuning", "cnf", "maxpods: 1")),
		Entry(nil, "it has no kind", "maxPods: 1"),
		Entry(nil, "there is no KubeletConfig or KubeletConfiguration in the files, only Pod", "{apiVersion: v1, kind: Pod}"),
		Entry(nil, "a second KubeletConfiguration", kubeletFile("---\n"+kubeletFile(""))),
		Entry(nil, "a PerformanceProfile is not read", "{apiVersion: performance.openshift.io/v2, kind: PerformanceProfile}"),
	)
})
