package advisor_test

import (
	"fmt"
	"math/rand/v2"
	"slices"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/nearside-operator/nearside/internal/kubectl/advisor"
	"github.com/nearside-operator/nearside/internal/kubectl/answer"
	build "github.com/nearside-operator/nearside/internal/kubectl/snapshot/snapshottest"
	"github.com/nearside-operator/nearside/internal/kubectl/workload"
	"github.com/nearside-operator/nearside/internal/numa"
)

// remedyCase is a cluster and a workload, to which a remedy can be applied by its fields alone.
type remedyCase struct {
	nodes    []*build.Node
	pod      build.Pod
	replicas int
	removed  []answer.Ref
}

// newRemedyCase gives the same case for the same seed.
func newRemedyCase(seed uint64, maxReplicas int) *remedyCase {
	random := rand.New(rand.NewPCG(seed, 7))
	c := &remedyCase{replicas: 1 + random.IntN(maxReplicas)}
	for i := range 1 + random.IntN(3) {
		c.nodes = append(c.nodes, randomGPUNode(random, fmt.Sprint("n", i)))
	}
	var containers []string
	for _, name := range [][]string{{"app"}, {"app"}, {"init", "app"}, {"log", "app"}}[random.IntN(4)] {
		containers = append(containers, fmt.Sprintf("%s %d memory=%dGi", name, 1+random.IntN(20), 1+random.IntN(70)))
	}
	if gpus := random.IntN(7); gpus > 0 {
		containers[len(containers)-1] += fmt.Sprintf(" %s=%d", build.GPU, gpus)
	}
	c.pod = pod(containers...)
	if random.IntN(5) == 0 {
		c.pod.Spec.NodeSelector = map[string]string{host: "n0"}
	}
	return c
}

func randomGPUNode(random *rand.Rand, name string) *build.Node {
	n := node(name).GPUs(2+random.IntN(3)).Free(min(random.IntN(24), 16), min(random.IntN(24), 16))
	n.Policy([]numa.Policy{numa.PolicySingleNUMANode, numa.PolicyRestricted, numa.PolicyRestricted}[random.IntN(3)])
	for _, vary := range []func(){
		func() { n.FullCores() },
		func() { n.Kubelet(sharedMemory) },
		func() { n.Kubelet(podScope) },
		func() { n.Object.Spec.Unschedulable = random.IntN(2) == 0 },
		func() { n.Taint("ran") },
	} {
		if random.IntN(4) == 0 {
			vary()
		}
	}
	return n
}

func (c *remedyCase) explain() *answer.Explanation {
	s := cluster(c.nodes...)
	for i := range s.Pods {
		if slices.ContainsFunc(c.removed, func(ref answer.Ref) bool { return ref.Name == s.Pods[i].Name }) {
			s.Pods[i].Status.Phase = corev1.PodSucceeded
		}
	}
	cluster := advisor.New(s)
	return cluster.Explain(cluster.FromFile(workload.OfPod(&corev1.Pod{ObjectMeta: c.pod.ObjectMeta, Spec: c.pod.Spec}, c.replicas)))
}

func (c *remedyCase) fitsWith(remedy answer.Remedy) bool {
	c.pod, c.removed = resized(c.pod, remedy), remedy.Pods
	for _, n := range c.nodes {
		if remedy.Type == answer.RemedyUncordon && (n.Object.Name == remedy.Node || slices.Contains(remedy.Nodes, n.Object.Name)) {
			n.Object.Spec.Unschedulable = false
		}
		if remedy.Setting != nil {
			applySetting(&n.Report.Config, *remedy.Setting)
		}
	}
	if remedy.Toleration != nil {
		c.pod.Spec.Tolerations = []corev1.Toleration{*remedy.Toleration}
	}
	if remedy.Type == answer.RemedySelector {
		c.pod.Spec.NodeSelector = nil
	}
	return c.explain().Fits
}

func applySetting(config *numa.Config, setting answer.Setting) {
	switch setting.Name {
	case "topologyManagerPolicy":
		config.TopologyPolicy = numa.Policy(setting.Value)
	case "topologyManagerScope":
		config.TopologyScope = numa.Scope(setting.Value)
	case "cpuManagerPolicyOptions." + numa.OptionFullCores:
		config.CPUOptions = nil
	default:
		Fail("unexpected setting " + setting.Name)
	}
}

// milderRemedies are the remedy without one of its parts, or with one amount nearer to the request.
func milderRemedies(remedy answer.Remedy) []answer.Remedy {
	var milder []answer.Remedy
	for i := range remedy.Pods {
		milder = append(milder, answer.Remedy{Pods: slices.Delete(slices.Clone(remedy.Pods), i, i+1)})
	}
	for i, r := range remedy.Resizes {
		for _, amount := range nearerAmounts(r) {
			resizes := slices.Clone(remedy.Resizes)
			resizes[i].To = amount
			milder = append(milder, answer.Remedy{Resizes: resizes})
		}
	}
	return milder
}

// nearerAmounts has the request itself and, between the two, every whole CPU or device, or the next MiB.
func nearerAmounts(r answer.Resize) []string {
	from, to := resource.MustParse(r.From), resource.MustParse(r.To)
	direction, amounts := int64(from.Cmp(to)), []string{r.From}
	if r.Resource == corev1.ResourceMemory {
		return append(amounts, fmt.Sprint(to.Value()+direction<<20))
	}
	for amount := to.Value(); amount != from.Value(); amount += direction {
		amounts = append(amounts, fmt.Sprint(amount+direction))
	}
	return amounts
}

var _ = DescribeTable("on random clusters, every remedy makes the workload fit, and no milder one does",
	func(cases, maxReplicas int) {
		offered := map[string]int{}
		for seed := range uint64(cases) {
			for _, remedy := range newRemedyCase(seed, maxReplicas).explain().Remedies {
				if remedy.Type == answer.RemedyReplicas {
					continue
				}
				offered[string(remedy.Type)]++
				offered[string(remedy.Reason)]++
				Expect(newRemedyCase(seed, maxReplicas).fitsWith(remedy)).To(BeTrue(), "seed %d: %s", seed, remedy.Message)
				for _, milder := range milderRemedies(remedy) {
					Expect(newRemedyCase(seed, maxReplicas).fitsWith(milder)).To(BeFalse(), "seed %d: %s, but this fits too: %+v", seed, remedy.Message, milder)
				}
			}
		}
		for _, kind := range []string{"most_that_fits", "least_that_fits", "unpinned", "whole_cores", "remove", "kubelet", "tolerate", "uncordon", "selector"} {
			Expect(offered).To(HaveKey(kind))
		}
		AddReportEntry("remedies", offered, ReportEntryVisibilityFailureOrVerbose)
	},
	Entry("for one pod", 150, 1),
	Entry("for up to five replicas", 300, 5),
)
