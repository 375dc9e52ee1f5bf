package scheduling_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nearside-operator/nearside/internal/numa"
	"github.com/nearside-operator/nearside/internal/wellknown"
)

const (
	required   = numa.AlignmentRequired
	singleZone = numa.AlignmentSingleZone
)

func (b podBuilder) aligned(alignment numa.Alignment) podBuilder {
	metav1.SetMetaDataAnnotation(&b.ObjectMeta, wellknown.AlignmentAnnotation, string(alignment))
	return b
}

// annotate sets the pod's alignment to a value in JSON.
func annotate(ctx context.Context, pod *corev1.Pod, value string) {
	GinkgoHelper()
	patch := fmt.Appendf(nil, `{"metadata": {"annotations": {%q: %s}}}`, wellknown.AlignmentAnnotation, value)
	Expect(lab.Client.Patch(ctx, pod, client.RawPatch(types.MergePatchType, patch))).To(Succeed())
}

// cpuZones asks the CPU manager of a node with 9 CPUs in each zone where it has pinned a container.
func cpuZones(node string, pod *corev1.Pod, container string) (zones numa.Mask) {
	for _, cpu := range lab.Node(node).Kubelet.Placement(pod.UID)[container].CPUs.List() {
		zones |= numa.MaskOf(cpu / 9)
	}
	return zones
}

// increase returns a function that tells how much one of the leader's counters has grown since this call.
func increase(ctx context.Context, series string) func() (float64, error) {
	GinkgoHelper()
	read := metric(ctx, series)
	var before float64
	Eventually(func() (err error) { before, err = read(); return err }).Should(Succeed())
	return func() (float64, error) {
		now, err := read()
		return now - before, err
	}
}

var _ = Describe("A pod that asks for alignment", Label("alignment"), func() {
	It("waits in a burst where best-effort would split it, and runs when a zone has room", func(ctx SpecContext) {
		release := holdReports(bestEffort)
		var pods []*corev1.Pod
		for i := range 3 {
			pods = append(pods, pinned(fmt.Sprint("pod-", i), bestEffort, 5).aligned(required).create(ctx))
		}
		eventually(ctx, pods[2]).Should(waitWith("app needs 5 CPUs in one zone; free: 3, 3 (the pod has nearside.dev/alignment: required)"))
		eventually(ctx, pods[1]).Should(beRunning())
		remove(ctx, pods[1])
		eventually(ctx, pods[2]).Should(beRunning())
		Expect(splitOf(pods[2])).To(BeZero())
		release()
		awaitReported(ctx, bestEffort, pods[2])
	})

	It("gets the two zones that it needs, unless it asks for one", func(ctx SpecContext) {
		pod := pinned("wide", bestEffort, 12).aligned(singleZone).create(ctx)
		eventually(ctx, pod).Should(waitWith("app needs 12 CPUs in one zone"))
		annotate(ctx, pod, `"required"`)
		eventually(ctx, pod).Should(beRunning())
	})

	It("stays off a node whose policy is none", func(ctx SpecContext) {
		eventually(ctx, pinned("pod", unaligned, 2).aligned(required).create(ctx)).Should(waitWith("topologyManagerPolicy is none"))
	})

	It("waits while the value is misspelt, and says so if it has nothing to align", func(ctx SpecContext) {
		pod := pinned("pod", bestEffort, 2).unpinned().aligned("require").create(ctx)
		eventually(ctx, pod).Should(waitWith(`annotation nearside.dev/alignment is "require"; set it to required or single-zone`))
		annotate(ctx, pod, `"required"`)
		eventually(ctx, pod).Should(beRunning())
		expectEvent(ctx, pod, "nothing that a kubelet aligns")
	})

	It("evicts to free one zone, though the node's total would do", func(ctx SpecContext) {
		pinned("kept", bestEffort, 5).urgent().run(ctx)
		low := pinned("low", bestEffort, 5).run(ctx)
		high := pinned("high", bestEffort, 6).urgent().aligned(required).run(ctx)
		Expect(fate(ctx, low)).To(beGone())
		Expect(cpuZones(bestEffort, high, "app")).To(Equal(numa.MaskOf(1)))
	})

	It("is told of a split that could not be foreseen, which is counted", func(ctx SpecContext) {
		counted := increase(ctx, `misaligned_pods_total{reason="split"}`)
		pinned("first", bestEffort, 5).aligned(required).run(ctx)
		arrived, release := holdBind(ctx, "late")
		late := pinned("late", bestEffort, 5).aligned(required).create(ctx)
		Eventually(arrived).Should(BeClosed())
		intruder := pinned("intruder", bestEffort, 5)
		intruder.Spec.NodeName = bestEffort
		intruder.run(ctx)
		release()
		expectEvent(ctx, late, "its kubelet has spread it over zones 0-1")
		Eventually(counted).Should(BeEquivalentTo(1))
	})

	It("is never split in a churn under best-effort that splits the same pods without the annotation", func(ctx SpecContext) {
		const pods = 60
		plain, annotated := churn(ctx, pods, false), churn(ctx, pods, true)
		AddReportEntry("split pods", fmt.Sprintf("%d of %d without the annotation, %d with it", plain, pods, annotated))
		Expect(plain).To(BeNumerically(">", 0))
		Expect(annotated).To(BeZero())
	})
})

// churn runs a random stream of pods, each of which fits in one zone, on the best-effort node, among small ones without the annotation.
// Several are pending and terminating at a time. It returns how many of the stream the real CPU manager spread over both zones.
func churn(ctx context.Context, count int, annotated bool) (split int) {
	GinkgoHelper()
	const atOnce = 8
	random := rand.New(rand.NewPCG(1, 0))
	var pending, running []*corev1.Pod
	for made := 0; made < count || len(pending) > 0; {
		for ; made < count && len(pending)+len(running) < atOnce; made++ {
			pending = append(pending, churnPods(ctx, random, fmt.Sprintf("%t-%d", annotated, made), annotated)...)
		}
		Eventually(func() int {
			pending = slices.DeleteFunc(pending, func(pod *corev1.Pod) bool {
				state, _ := fate(ctx, pod) // after an error the pod is asked for again
				if state == "Running" {
					running, split = append(running, pod), split+splitOf(pod)
				}
				return state == "Running"
			})
			return len(running)
		}).ShouldNot(BeZero())
		i := random.IntN(len(running))
		remove(ctx, running[i])
		running = slices.Delete(running, i, i+1)
	}
	emptyNodes(ctx)
	return split
}

// churnPods creates one pod of the stream, and now and then a bystander.
func churnPods(ctx context.Context, random *rand.Rand, name string, annotated bool) []*corev1.Pod {
	pod := pinned(name, bestEffort, 2+random.IntN(5)).timed("stop-in", fmt.Sprint(random.IntN(100), "ms"))
	alignment := required
	if random.IntN(3) == 0 {
		pod, alignment = pod.withSidecar(1+random.IntN(2)), singleZone
	}
	if annotated {
		pod.aligned(alignment)
	}
	pods := []*corev1.Pod{pod.create(ctx)}
	if random.IntN(3) == 0 {
		pods = append(pods, pinned(name+"-bystander", bestEffort, 1).create(ctx))
	}
	return pods
}

// splitOf is 1 for a pod whose containers have CPUs in two zones between them.
func splitOf(pod *corev1.Pod) int {
	return (cpuZones(bestEffort, pod, "app") | cpuZones(bestEffort, pod, "sidecar")).Width() / 2
}
