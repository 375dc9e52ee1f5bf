package dra_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/cli-runtime/pkg/genericiooptions"

	"github.com/nearside-operator/nearside/internal/kubectl/answer"
	"github.com/nearside-operator/nearside/internal/kubectl/cli"
	"github.com/nearside-operator/nearside/internal/numa"
	. "github.com/nearside-operator/nearside/internal/testcluster/helpers"
)

// ask runs kubectl numa, with a pod as its manifest if there is one.
func ask[T any](ctx context.Context, pod *corev1.Pod, args ...string) (value T) {
	GinkgoHelper()
	var in, out, errOut bytes.Buffer
	if pod != nil {
		manifest := pod.DeepCopy()
		manifest.APIVersion, manifest.Kind = "v1", "Pod"
		Expect(json.NewEncoder(&in).Encode(manifest)).To(Succeed())
		args = append(args, "-f", "-")
	}
	cli.Run(ctx, append(args, "-o", "json", "--kubeconfig", lab.Kubeconfig), cli.Environment{
		IOStreams: genericiooptions.IOStreams{In: &in, Out: &out, ErrOut: &errOut}, Now: time.Now, Getenv: func(string) string { return "" },
	})
	Expect(json.Unmarshal(out.Bytes(), &value)).To(Succeed(), errOut.String())
	return value
}

// awaitRest waits until just so many claims are left, and the reports list the pods that run.
func awaitRest(ctx context.Context, claims int) {
	GinkgoHelper()
	Eventually(ctx, listClaims).Should(HaveLen(claims))
	Eventually(ctx, func() []answer.Finding {
		return ask[answer.Diagnosis](ctx, nil, "doctor", "--checks", "reports").Findings
	}).Should(BeEmpty())
}

// keepsWaiting outlasts the patience of the tokens module.
func keepsWaiting(ctx context.Context, pod *corev1.Pod) {
	GinkgoHelper()
	Eventually(ctx, current).WithArguments(pod).Should(Or(Satisfy(waits), HaveField("Spec.NodeName", Not(BeEmpty()))))
	watch := 3 * time.Second
	if !slices.ContainsFunc(numa.NewPod(pod).Extended(), func(name corev1.ResourceName) bool { return name == gpuToken }) {
		watch = 200 * time.Millisecond
	}
	Consistently(ctx, current).WithArguments(pod).Within(watch).Should(Satisfy(waits))
}

func randomClaimer(random *rand.Rand, node string) *corev1.Pod {
	s := []shape{{gpus: 1}, {gpus: 1}, {gpus: 2}, {gpus: 1, nics: 1}}[random.IntN(4)]
	s.cpus = 1 + random.IntN(5)
	pod := on(node, newPod(s))
	if s.nics == 0 && random.IntN(3) == 0 {
		app := &pod.Spec.Containers[0].Resources
		pod.Spec.ResourceClaims, app.Claims = nil, nil
		app.Limits["nvidia.com/gpu"] = *resource.NewQuantity(int64(s.gpus), resource.DecimalSI)
	}
	if random.IntN(3) > 0 {
		optedOut(pod)
	}
	if random.IntN(2) == 0 {
		requiring(pod)
	}
	return pod
}

var _ = Describe("kubectl numa", func() {
	DescribeTable("counts the pods that the scheduler then runs", func(ctx SpecContext, build func() *corev1.Pod, replicas, away int) {
		awaitRest(ctx, 0)
		Expect(ask[answer.Capacity](ctx, build(), "capacity")).To(And(HaveField("Replicas", replicas), HaveField("MisalignedReplicas", away)))
		Expect(misaligned(ctx, burst(ctx, replicas, build)...)).To(HaveLen(away))
		awaitRest(ctx, replicas)
		keepsWaiting(ctx, create(ctx, build()))

		var named []string
		for _, finding := range ask[answer.Diagnosis](ctx, nil, "doctor", "--checks", "devices").Findings {
			named = append(named, finding.Pods...)
		}
		Expect(named).To(HaveLen(away))
	},
		Entry("by default", func() *corev1.Pod { return optedOut(trainer()) }, 8, 4),
		Entry("if they require alignment", func() *corev1.Pod { return requiring(optedOut(trainer())) }, 4, 0),
		Entry("with tokens", func() *corev1.Pod { return requiring(trainer()) }, 8, 0),
	)

	It("foresees for random pods whether they run, and whether aligned", func(ctx SpecContext) {
		random, outcomes := rand.New(rand.NewPCG(*seed, 2)), map[string]int{}
		var running []*corev1.Pod
		for step := range 6 * *rounds {
			awaitRest(ctx, len(running))
			pod := randomClaimer(random, []string{"strict-0", "restricted-0", "lenient-0"}[step%3])
			foreseen := ask[answer.Explanation](ctx, pod, "explain")
			By(fmt.Sprintf("%s on %v: %s", pod.GenerateName, pod.Spec.NodeSelector, foreseen.Groups[0].Message))
			if !foreseen.Fits {
				outcomes["waited"]++
				keepsWaiting(ctx, create(ctx, pod))
				remove(ctx, pod)
				gone := random.IntN(len(running))
				remove(ctx, running[gone])
				running = slices.Delete(running, gone, gone+1)
				continue
			}
			running = append(running, run(ctx, create(ctx, pod))...)
			zones := Must(lab.ZonesOf(ctx, pod))
			Expect(zones.Aligned()).To(Equal(foreseen.Misaligned == 0), "%+v", zones)
			outcomes[map[bool]string{true: "aligned", false: "misaligned"}[zones.Aligned()]]++
			awaitRest(ctx, len(running))
			Expect(ask[answer.Explanation](ctx, nil, "explain", pod.Name)).To(And(
				HaveField("DevicesAligned", HaveValue(Equal(zones.Aligned()))), HaveField("Devices", HaveLen(len(zones.Names)))))
		}
		report("foreseen: %v", outcomes)
		Expect(outcomes).To(HaveLen(3))
	})
})
