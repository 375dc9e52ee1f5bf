package differential

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/kubelet/config/v1beta1"

	"github.com/nearside-operator/nearside/internal/exporter/kubelet"
	"github.com/nearside-operator/nearside/internal/numa"
	"github.com/nearside-operator/nearside/lab/internal/managers"
	"github.com/nearside-operator/nearside/lab/internal/process"
)

// rig describes a node for one chosen case.
type rig struct {
	machine managers.Machine
	config  *v1beta1.KubeletConfiguration
	devices map[string][]managers.Device
}

// newRig has zones of 8 two-thread cores, pinned CPUs and memory, and pages of 1Gi only.
func newRig(zones int, policy string) rig {
	shape := managers.Shape{Zones: zones, CoresPerZone: 8, ThreadsPerCore: 2, Memory: zoneMemory, HugePages: map[corev1.ResourceName]int64{largePages: 4 * gi}}
	return rig{shape.Machine(), &v1beta1.KubeletConfiguration{
		TopologyManagerPolicy: policy, TopologyManagerPolicyOptions: map[string]string{"max-allowable-numa-nodes": "64"},
		CPUManagerPolicy: "static", ReservedSystemCPUs: "0", MemoryManagerPolicy: "Static",
		ReservedMemory: []v1beta1.MemoryReservation{{Limits: corev1.ResourceList{corev1.ResourceMemory: resource.MustParse("100Mi")}}},
	}, map[string][]managers.Device{}}
}

func (r rig) with(change func(*rig)) rig {
	change(&r)
	return r
}

func (r rig) podScope() rig {
	return r.with(func(r *rig) { r.config.TopologyManagerScope = "pod" })
}

func (r rig) sharedMemory() rig {
	return r.with(func(r *rig) { r.config.MemoryManagerPolicy, r.config.ReservedMemory = "None", nil })
}

// cpusOnTwoZones leaves the other zones with memory and devices only.
func (r rig) cpusOnTwoZones() rig {
	for i := 2; i < len(r.machine.Zones); i++ {
		r.machine.Zones[i].Cores = nil
	}
	return r
}

func deviceKind(n int) string { return fmt.Sprint("example.com/kind", n) }

// kinds adds device plugins that have one device in each of the first zones.
func (r rig) kinds(kinds, zones int) rig {
	for kind := range kinds {
		for zone := range zones {
			r.devices[deviceKind(kind)] = append(r.devices[deviceKind(kind)], managers.Device{ID: fmt.Sprint(zone), Zones: []int{zone}})
		}
	}
	return r
}

func oneOfEach(kinds int) (limits string) {
	for kind := range kinds {
		limits += " " + deviceKind(kind) + "=1"
	}
	return limits
}

// testingT is the part of a spec's or a benchmark's T that a rig needs.
type testingT interface {
	Cleanup(func())
	Fatalf(string, ...any)
	Helper()
}

func (r rig) start(t testingT) *history {
	g := NewWithT(t)
	dir, err := os.MkdirTemp(process.ScratchParent(), "nearside-differential-")
	g.Expect(err).NotTo(HaveOccurred())
	t.Cleanup(func() { g.Expect(os.RemoveAll(dir)).To(Succeed()) })
	h := &history{dice: dice{rand.New(rand.NewPCG(0, 0))}, trimmed: map[types.UID]*kubelet.Pod{}, devices: r.devices}
	h.kubelet, err = managers.New(r.machine, r.config, filepath.Join(dir, "kubelet"))
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(h.connect(dir)).To(Succeed())
	return h
}

func (h *history) judge(t testingT, pod *corev1.Pod) numa.Verdict {
	g := NewWithT(t)
	views, err := h.views()
	g.Expect(err).NotTo(HaveOccurred())
	verdict := views[0].node.Judge(numa.NewPod(pod))
	g.Expect(views[0].node.Check(numa.NewPod(pod))).To(Equal(verdict.Fit))
	return verdict
}

// guaranteed builds a pod from containers such as "app 4 hugepages-1Gi=1Gi": a name, CPUs and other limits.
func guaranteed(containers ...string) *corev1.Pod {
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "pod", UID: "pod"}}
	for _, text := range containers {
		words := strings.Fields(text)
		limits := corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(words[1]), corev1.ResourceMemory: resource.MustParse("1Gi")}
		for _, word := range words[2:] {
			name, amount, _ := strings.Cut(word, "=")
			limits[corev1.ResourceName(name)] = resource.MustParse(amount)
		}
		c := corev1.Container{Name: words[0], Resources: corev1.ResourceRequirements{Limits: limits}}
		if c.Name == "init" {
			pod.Spec.InitContainers = append(pod.Spec.InitContainers, c)
		} else {
			pod.Spec.Containers = append(pod.Spec.Containers, c)
		}
	}
	managers.Default(pod)
	return pod
}

// expectOutcome holds both the model and the managers to one of Fits, CauseCrash and CauseStall.
func expectOutcome(h *history, pod *corev1.Pod, cause numa.Cause) {
	GinkgoHelper()
	verdict := h.judge(GinkgoT(), pod)
	Expect(verdict.Cause).To(Equal(cause), verdict.String())
	truth := h.kubelet.Admit(pod)
	Expect(truth.Reason).To(Equal(map[numa.Cause]string{numa.CauseCrash: managers.ReasonPanic, numa.CauseStall: managers.ReasonStall}[cause]), truth.Message)
	Expect(truth.Admit).To(Equal(cause == numa.Fits))
}

var stallBefore138 = map[bool]numa.Cause{false: numa.CauseStall, true: numa.Fits}[since138]

func withMemorylessZone(r *rig) {
	r.machine.Zones[1].Memory, r.machine.Zones[1].HugePages, r.machine.Zones[1].ListsNoPages = 0, nil, true
}

func closestWithGap(r *rig) {
	r.machine.Zones[1].ID = 8
	r.config.TopologyManagerPolicyOptions["prefer-closest-numa-nodes"] = "true"
}

var _ = DescribeTable("the model foresees how the managers end",
	func(r rig, pod *corev1.Pod, cause numa.Cause) { expectOutcome(r.start(GinkgoT()), pod, cause) },

	Entry("no pages of a size that the node lacks", newRig(2, "restricted"), guaranteed("app 2 hugepages-2Mi=0"), numa.CauseCrash),
	Entry("some pages of that size", newRig(2, "single-numa-node"), guaranteed("app 2 hugepages-2Mi=2Mi"), numa.CauseCrash),
	Entry("that size with no policy", newRig(2, "none"), guaranteed("app 2 hugepages-2Mi=0"), numa.CauseCrash),
	Entry("that size with too many CPUs", newRig(2, "single-numa-node"), guaranteed("app 20 hugepages-2Mi=0"), numa.CauseCrash),
	Entry("that size in an init container", newRig(2, "restricted").podScope(), guaranteed("init 2 hugepages-2Mi=0", "app 2"), numa.CauseCrash),
	Entry("another spelling of the node's size", newRig(2, "restricted"), guaranteed("app 2 hugepages-1024Mi=0"), numa.CauseCrash),
	Entry("no pages of the node's size", newRig(2, "restricted"), guaranteed("app 2 hugepages-1Gi=0"), numa.Fits),
	Entry("a lacking size without the memory manager", newRig(2, "restricted").sharedMemory(), guaranteed("app 2 hugepages-2Mi=0"), numa.Fits),
	Entry("pages beside a zone that lists none", newRig(2, "restricted").with(withMemorylessZone), guaranteed("app 2 hugepages-1Gi=1Gi"), numa.CauseCrash),
	Entry("plain memory beside that zone", newRig(2, "restricted").with(withMemorylessZone), guaranteed("app 2"), numa.Fits),
	Entry("closest zones, with a gap in their ids", newRig(2, "restricted").with(closestWithGap), guaranteed("app 2"), numa.CauseCrash),
	Entry("the same under single-numa-node", newRig(2, "single-numa-node").with(closestWithGap), guaranteed("app 2"), numa.Fits),
	Entry("the same for a device of one zone", newRig(2, "restricted").with(closestWithGap).kinds(1, 1), guaranteed("app 2"+oneOfEach(1)), numa.Fits),

	Entry("3 kinds of device on 4 zones", newRig(4, "restricted").kinds(3, 4), guaranteed("app 2"+oneOfEach(3)), numa.Fits),
	Entry("5 kinds", newRig(4, "restricted").kinds(5, 4), guaranteed("app 2"+oneOfEach(5)), stallBefore138),
	Entry("8 kinds in pod scope", newRig(4, "best-effort").podScope().kinds(8, 4), guaranteed("app 2"+oneOfEach(8)), stallBefore138),
	Entry("8 kinds that cannot be aligned", newRig(4, "best-effort").kinds(8, 4), guaranteed("app 20"+oneOfEach(8)), numa.CauseStall),
	Entry("6 kinds under single-numa-node", newRig(4, "single-numa-node").kinds(6, 4), guaranteed("app 2"+oneOfEach(6)), numa.Fits),
	Entry("8 kinds on 8 zones under single-numa-node", newRig(8, "single-numa-node").kinds(8, 8), guaranteed("app 2"+oneOfEach(8)), numa.CauseStall),
	Entry("8 kinds that are all in one zone", newRig(4, "restricted").kinds(8, 1), guaranteed("app 2"+oneOfEach(8)), numa.Fits),
	Entry("memory on 34 zones", newRig(34, "none").cpusOnTwoZones(), guaranteed("app 2"), numa.CauseStall),
	Entry("a device on 34 zones", newRig(34, "best-effort").cpusOnTwoZones().sharedMemory().kinds(1, 34), guaranteed("app 2"+oneOfEach(1)), numa.CauseStall),
	Entry("a device on 2 of 34 zones", newRig(34, "best-effort").cpusOnTwoZones().sharedMemory().kinds(1, 2), guaranteed("app 2"+oneOfEach(1)), numa.Fits),
)

var _ = It("lets a pod in where little is free, since the managers then have few hints to merge", func() {
	h := newRig(4, "restricted").kinds(6, 4).with(func(r *rig) {
		for _, devices := range r.devices {
			devices[1].Unhealthy, devices[2].Unhealthy, devices[3].Unhealthy = true, true, true
		}
	}).sharedMemory().start(GinkgoT())
	expectOutcome(h, guaranteed("app 250m"+oneOfEach(6)), numa.Fits)
})

// The loop keeps a core busy until the process ends, so this spec comes last.
var _ = It("foresees the endless loop of distribute-cpus-across-numa", SpecPriority(-1), func() {
	h := newRig(4, "none").sharedMemory().with(func(r *rig) {
		r.machine = managers.Shape{Zones: 4, CoresPerZone: 4, ThreadsPerCore: 2, Memory: zoneMemory}.Machine()
		r.config.ReservedSystemCPUs = "0,4,8,12"
		r.config.CPUManagerPolicyOptions = map[string]string{"distribute-cpus-across-numa": "true", numa.OptionFullCores: "true"}
	}).start(GinkgoT())
	if !since138 {
		h.kubelet.SetPatience(2 * time.Second)
	}
	// Each zone gives 4 of the 22 CPUs. Any two then have threads enough for the other 6, but too few whole cores.
	expectOutcome(h, guaranteed("app 22"), stallBefore138)
})
