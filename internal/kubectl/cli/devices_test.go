package cli_test

import (
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nearside-operator/nearside/internal/kubectl/snapshot"
	build "github.com/nearside-operator/nearside/internal/kubectl/snapshot/snapshottest"
	"github.com/nearside-operator/nearside/internal/machine"
	"github.com/nearside-operator/nearside/internal/module/tokens"
	"github.com/nearside-operator/nearside/internal/numa"
)

// trainer has 8 pods of 4 CPUs and a GPU from a template, with pairs of texts replaced.
func trainer(replacements ...string) string {
	return file("trainer.yaml", strings.NewReplacer(replacements...).Replace(read("testdata/dra/trainer.yaml")))
}

var insisting = []string{"      labels:", "      annotations: {nearside.dev/alignment: required}\n      labels:"}

// onGPUFleet has machines with two zones of 48 CPUs and 4 GPUs.
func onGPUFleet(args ...string) outcome {
	return run("", append(args, "--fleet", "testdata/dra/fleet.yaml")...)
}

func tells(code int, texts ...string) OmegaMatcher {
	matchers := []OmegaMatcher{HaveField("Err", BeEmpty()), HaveField("Code", code)}
	for _, text := range texts {
		matchers = append(matchers, HaveField("Out", ContainSubstring(text)))
	}
	return And(matchers...)
}

func leavesOut(text string) OmegaMatcher { return HaveField("Out", Not(ContainSubstring(text))) }

var gpus = machine.DRADevices{Driver: machine.NVIDIADriver, PerZone: machine.Each(2)}

// withTwoPods has pods "near" and "far" with their CPUs in zone 0, and a GPU in zones 0 and 1.
func withTwoPods(n *build.Node, devices ...machine.DRADevices) *snapshot.Snapshot {
	s := build.WithDRA(build.Of(n.Run(0, build.Replica("near", 4)).Run(0, build.Replica("far", 4))), devices...)
	build.Allocate(s, "near", "gpu-0")
	build.Allocate(s, "far", "gpu-2")
	return s
}

var _ = Describe("DRA devices", func() {
	Context("of a fleet file", func() {
		It("are misaligned by default, and tokens are suggested", func() {
			Expect(onGPUFleet("explain", "-f", trainer())).To(And(leavesOut("not checked"),
				tells(0, "4 of the 8 pods would be misaligned", "with the tokens module, 8 pods would be aligned instead of 4")))
			Expect(onGPUFleet("capacity", "-f", trainer())).To(
				tells(0, "room for 8 more pods. Node totals suggest 8.", "4 of the 8 pods would be misaligned", "8 pods would be aligned instead of 4"))
		})

		It("keep pods that insist waiting, unless tokens are assumed", func() {
			Expect(onGPUFleet("explain", "-f", trainer(insisting...))).To(tells(1, "room for 4 of its 8 pods",
				"claim gpu needs 1 device of class gpu.nvidia.com in zone 0, where app would have its CPUs; free: 0, 4", "--tokens assumes it"))
			Expect(onGPUFleet("explain", "--tokens", "-f", trainer(insisting...))).To(And(leavesOut("misaligned"),
				tells(0, "the tokens module gives the pod 1 tokens.nearside.dev/gpu.nvidia.com")))
		})

		It("decide how many nodes a plan has", func() {
			many := []string{"replicas: 8", "replicas: 80"}
			Expect(onGPUFleet("plan", "-f", trainer(many...))).To(
				tells(0, "need 10 nodes for 80 pods. Node totals suggest 10.", "40 of the 80 pods would be misaligned", "10 nodes would run 80 pods, 0 of them misaligned"))
			Expect(onGPUFleet("plan", "-f", trainer(append(many, insisting...)...))).To(
				tells(0, "need 20 nodes for 80 pods. Node totals suggest 10.", "This is the least", "10 nodes would run 80 pods"))
			Expect(onGPUFleet("plan", "--tokens", "-f", trainer(append(many, insisting...)...))).To(tells(0, "need 10 nodes", "This is the least"))
		})

		It("keep the pods that share a claim out of a plan", func() {
			shared := trainer("kind: ResourceClaimTemplate", "kind: ResourceClaim", "spec:\n  spec:\n", "spec:\n", "resourceClaimTemplateName", "resourceClaimName")
			Expect(onGPUFleet("plan", "-f", shared)).To(tells(1, "several pods share ResourceClaim one-gpu"))
			Expect(onGPUFleet("explain", "-f", shared)).To(tells(0, "room for all of its 8 pods"))
		})

		It("are stranded in a plan where the CPUs run out first", func() {
			Expect(onGPUFleet("plan", "-f", trainer("cpu: 4", "cpu: 48", "replicas: 8", "replicas: 1"))).To(tells(0, "3 of 7 free gpu.nvidia.com (DRA)"))
		})

		It("get no tokens where the kubelet would refuse the pod with them", func() {
			eight := trainer("deviceClassName: gpu.nvidia.com", "deviceClassName: gpu.nvidia.com, count: 8", "replicas: 8", "replicas: 1")
			Expect(onGPUFleet("explain", "--tokens", "-f", eight)).To(tells(0, "with DRA devices in zones 0-1", "gives the pod no tokens"))
		})

		It("steer a pod to the zone of the device that it selects", func() {
			last := trainer(append(insisting, "replicas: 8", "replicas: 1", "deviceClassName: gpu.nvidia.com",
				`deviceClassName: gpu.nvidia.com, selectors: [{cel: {expression: "device.attributes['gpu.nvidia.com'].uuid.endsWith('7')"}}]`)...)
			Expect(onGPUFleet("explain", "-f", last)).To(tells(1, "free: 0, 1"))
			Expect(onGPUFleet("explain", "--tokens", "-f", last)).To(tells(0, "fits in zone 1, with DRA devices in zone 1"))
		})

		It("block a workload whose template is missing", func() {
			Expect(onGPUFleet("explain", "-f", trainer("{name: one-gpu}", "{name: other}"))).To(tells(1, "there is no ResourceClaimTemplate one-gpu in namespace default"))
		})

		DescribeTable("refuse a bad template", func(from, to, message string) {
			Expect(onGPUFleet("explain", "-f", trainer(from, to))).To(failsWith(message))
		},
			Entry("with a misspelt field", "exactly:", "exact:", "check its spelling"),
			Entry("with a negative count", "{deviceClassName", "{count: -1, deviceClassName", `request "gpu" has count -1`),
			Entry("of an old version", "resource.k8s.io/v1", "resource.k8s.io/v1beta1", "convert it to resource.k8s.io/v1"),
		)
	})

	Context("of a cluster", func() {
		var s *snapshot.Snapshot
		BeforeEach(func() { s = withTwoPods(build.NewNode("gpu-0"), gpus) })

		It("are shown by zone, with those that have none and without tokens", func() {
			n := build.NewNode("gpu-0")
			n.Report.Devices = []numa.DevicePool{{Resource: tokens.Resource(machine.NVIDIADriver), Groups: []numa.DeviceGroup{{Zones: 1, Healthy: 1, Unhealthy: 1}}}}
			s = withTwoPods(n, gpus, machine.DRADevices{Driver: machine.NetDriver, WithoutZone: 3})
			top := on(s, "top", "gpu-0")
			Expect(top).To(And(leavesOut("oken"), leavesOut("OKEN"), tells(0, "GPU.NVIDIA.COM (DRA)", "1 of 2 free gpu.nvidia.com (DRA)", "16 CPUs, 64Gi, 1 gpu.nvidia.com (DRA)")))
			Expect(top.Out).To(And(MatchRegexp(`none +- +- +- +\.+ 3 free`), MatchRegexp(`default/far +- +1 +- +1 gpu.nvidia.com \(DRA\)`)))
			Expect(on(s, "report", "--to", "-")).To(tells(0, "No zone", "gpu.nvidia.com (DRA)"))
		})

		It("are written to a fleet file without their tokens", func() {
			n := tunedNode("gpu-0")
			n.Report.Devices = []numa.DevicePool{{Resource: tokens.Resource(machine.NVIDIADriver), Groups: []numa.DeviceGroup{{Zones: 1, Healthy: 1, Unhealthy: 1}}}}
			Expect(on(build.WithDRA(build.Of(n), gpus), "fleet")).To(And(
				leavesOut("tokens.nearside.dev"), HaveField("Out", And(ContainSubstring("perZone: 2"), ContainSubstring("--tokens assumes")))))
		})

		It("are listed for a placed pod", func() {
			Expect(on(s, "explain", "near")).To(tells(0, "gpu    gpu.nvidia.com  gpu-0   0", "devices are aligned with"))
			Expect(on(s, "explain", "far")).To(tells(0, "devices are not aligned with", "app has its CPUs in zone 0, and DRA devices in zone 1"))
			Expect(on(s, "explain", "far", "-o", "json")).To(tells(0, `"devicesAligned": false`, `"zone": 1`))
		})

		It("are free once their pod has ended", func() {
			Expect(on(s, "capacity", "-f", trainer())).To(tells(1, "room for 2 more pods"))
			s.Pods[0].Status.Phase = corev1.PodSucceeded
			Expect(on(s, "capacity", "-f", trainer())).To(tells(1, "room for 3 more pods"))
		})

		It("count against a quota", func() {
			hard := corev1.ResourceList{"gpu.nvidia.com.deviceclass.resource.k8s.io/devices": resource.MustParse("1")}
			s.Quotas = []corev1.ResourceQuota{{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "gpus"}, Status: corev1.ResourceQuotaStatus{Hard: hard}}}
			Expect(on(s, "capacity", "-f", trainer())).To(tells(1, "room for 1 more pod.", "ResourceQuota gpus"))
		})

		It("are not checked in an older snapshot, which says so", func() {
			Expect(on(fragmented(), "explain", "-f", trainer("replicas: 8", "replicas: 1"))).To(tells(0, "not checked: the pod's resource claims"))
		})

		DescribeTable("are freed by a move only if the replacement stays aligned", func(freeInFirstZone, code int) {
			s = build.WithDRA(build.Of(build.NewNode("gpu-0").Run(0, build.Replica("small", 2)), build.NewNode("gpu-1").Free(freeInFirstZone, 2)),
				machine.DRADevices{Driver: machine.NVIDIADriver, PerZone: machine.ByZone(1, 0)})
			build.Allocate(s, "small", "gpu-0")
			Expect(on(s, "defrag", "-f", trainer("replicas: 8", "replicas: 1"))).To(tells(code))
		},
			Entry("as it does", 2, 0),
			Entry("and not otherwise", 0, 1),
		)

		DescribeTable("are examined by doctor", func(spoil func(), code int, finding string) {
			spoil()
			Expect(on(s, "doctor", "--checks", "devices", "--ignore", "misaligned")).To(tells(code, finding))
		},
			Entry("which finds nothing else amiss", func() {}, 0, "0 failures, 0 warnings"),
			Entry("for two schedulers", func() { s.Pods[0].Spec.SchedulerName = "default-scheduler" },
				0, "handed out by default-scheduler and topo-aware-scheduler"),
			Entry("for a device of two claims", func() { s.ResourceClaims[1].Status.Allocation.Devices.Results[0].Device = "gpu-0" },
				1, "device gpu-0 of gpu.nvidia.com is allocated to both"),
			Entry("for a CPU driver", func() { build.WithDRA(s, machine.DRADevices{Driver: "dra.cpu", PerZone: machine.Each(1)}) },
				1, "both the static CPU manager and the DRA driver dra.cpu"),
			Entry("for devices without a zone", func() { build.WithDRA(s, machine.DRADevices{Driver: machine.NetDriver, WithoutZone: 1}) },
				0, "devices of dra.net publish no zone"),
		)

		It("have doctor name the misaligned pods", func() {
			Expect(on(s, "doctor", "--checks", "devices")).To(tells(0, "Pods:   default/far\n", "kubectl numa enable tokens"))
		})
	})
})
