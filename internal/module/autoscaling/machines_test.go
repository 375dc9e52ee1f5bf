package autoscaling_test

import (
	"fmt"
	"os"
	"slices"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/nearside-operator/nearside/internal/module/autoscaling"
	"github.com/nearside-operator/nearside/internal/module/autoscaling/autoscalingtest"
	. "github.com/nearside-operator/nearside/internal/testcluster/helpers"
)

func declared(name string, coresPerZone int) string {
	return fmt.Sprintf("- {name: %s, zones: 2, coresPerZone: %d, memoryPerZone: 32Gi, "+
		"kubelet: {topologyManagerPolicy: single-numa-node, cpuManagerPolicy: static, reservedSystemCPUs: '0'}}\n", name, coresPerZone)
}

var _ = Describe("choosing machines", forBoth(func(autoscaler autoscaling.Autoscaler) {
	var s *scene
	var pod *corev1.Pod
	BeforeEach(func() {
		s = newScene(autoscaler)
		s.addNode("old", "small", 8, 8)
		pod = s.wait(10)
	})
	declare := func(machines string) {
		s.configure(map[string]string{autoscaling.ConfigFile: "autoscaler: " + string(autoscaler), autoscaling.MachinesFile: machines})
		s.settle()
	}
	// comeAndGo has the autoscaler add a node, and remove it once it is not guarded.
	comeAndGo := func(instanceType string) {
		GinkgoHelper()
		s.settle()
		Expect(s.placeholders()).To(HaveLen(1))
		start := s.join("new", instanceType, 9, 9)
		s.settle()
		Expect(s.placeholders()).To(BeEmpty())
		start()
		s.settle()
		Expect(s.guarded()).To(BeEmpty())
		s.removeNode("new")
	}

	It("rules out the types of nodes, and declared ones, that cannot align the pod", func() {
		declare(declared("medium", 9) + declared("wide", 16) + declared("small", 16))
		Expect([]bool{s.asksFor("small"), s.asksFor("medium"), s.asksFor("wide"), s.asksFor("unknown")}).To(Equal([]bool{false, false, true, true}))
	})

	It("tries one node at a time while no known machine can align the pods", func() {
		s.addNode("second", "small", 8, 8)
		s.wait(10)
		comeAndGo("a")
		declare(declared("wide", 16))
		Expect(s.placeholders()).To(HaveLen(2))
	})

	It("lets only one placeholder of a batch bring a type that is not known", func() {
		for _, name := range []string{"second", "third"} {
			s.addNode(name, "small", 8, 8)
			s.wait(10)
		}
		declare(declared("wide", 16))
		open := func() []*corev1.Pod {
			unknown, _ := autoscalingtest.Node("imagined", "unknown", 1)
			return slices.DeleteFunc(s.placeholders(), func(pod *corev1.Pod) bool { return !selects(pod, unknown) })
		}
		Expect(s.placeholders()).To(HaveLen(3))
		Expect(open()).To(HaveLen(1))
		s.join("new", "a", 9, 9)
		s.settle()
		Expect(s.placeholders()).To(HaveLen(2))
		Expect(open()).To(BeEmpty())
	})

	It("stops if the nodes that come cannot be guarded, since each would be removed and added again", func() {
		for range 3 {
			s.settle()
			start := s.join("new", "wide", 16, 16)
			s.node("new").Annotations = map[string]string{guardKeys[autoscaler]: "false"}
			s.settle()
			start()
			s.bind(pod, "new", 0)
			s.settle()
			s.removeNode("new")
			s.remove(pod)
			pod = s.wait(10)
		}
		s.settle()
		Expect(s.placeholders()).To(BeEmpty())
		Expect(s.events).To(ConsistOf(MatchRegexp("NodeCapReached: .*cannot be kept from scale-down")))
	})

	It("stops at the cap, for later pods of the shape too, until a type that can align them is declared", func() {
		for _, instanceType := range []string{"a", "b", "c"} {
			comeAndGo(instanceType)
		}
		Expect(s.outcomes).To(HaveEach(autoscaling.Unfit))
		s.remove(pod)
		s.settle()
		s.Now = s.Now.Add(23 * time.Hour)
		s.wait(10)
		s.settle()
		s.Now = s.Now.Add(100 * time.Hour)
		Expect(s.settle().Capped).To(Equal(1))
		Expect(s.placeholders()).To(BeEmpty())
		Expect(s.events).To(ConsistOf(MatchRegexp("NodeCapReached: .*of type c cannot take the pod even when empty: .*zone")))

		declare(declared("wide", 16))
		Expect([]bool{s.asksFor("wide"), s.asksFor("unknown")}).To(Equal([]bool{true, false}))
	})

	It("takes no declared type for fit that the pod itself rules out", func() {
		others := selector(corev1.LabelInstanceTypeStable, corev1.NodeSelectorOpNotIn, "wide")
		pod.Spec.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: others}}
		declare(declared("wide", 16))
		Expect(s.events).To(ConsistOf(ContainSubstring("No known machine can align the pod")))
	})

	It("forgets failures a day after the last, once no such pod waits", func() {
		comeAndGo("a")
		s.remove(pod)
		s.settle()
		Expect(s.State.Failures).To(HaveLen(1))
		s.Now = s.Now.Add(25 * time.Hour)
		s.settle()
		Expect(s.State).To(BeZero())
	})

	It("counts nodes that have no type, that never report, or that vanish, and rules out no type for them", func() {
		declare(declared("wide", 16))
		comeAndGo("")
		s.settle()
		s.join("gone", "wide", 16, 16)
		s.settle()
		s.removeNode("gone")
		s.settle()
		Expect(s.asksFor("wide")).To(BeTrue())
		s.join("silent", "wide", 16, 16)
		s.settle()
		s.Now = s.Now.Add(11 * time.Minute)
		s.settle()
		Expect(s.outcomes).To(Equal([]autoscaling.Outcome{autoscaling.Unfit, autoscaling.Unreported, autoscaling.Unreported}))
		Expect(s.placeholders()).To(BeEmpty())
		Expect(s.guarded()).To(BeEmpty())
		Expect(s.events).To(ConsistOf(ContainSubstring("NodeCapReached")))
	})
}))

var _ = It("stops when the Cluster Autoscaler keeps bringing a type that was ruled out, and not for other pods' nodes", func() {
	s := newScene(autoscaling.ClusterAutoscaler)
	s.addNode("old", "small", 8, 8)
	s.wait(10)
	for round := range 3 {
		s.settle()
		Expect(s.placeholders()).To(HaveLen(1))
		for _, name := range []string{"used", "empty", "also-empty"} {
			s.join(fmt.Sprint(name, round), "small", 8, 8)()
			s.settle()
		}
		s.run(fmt.Sprint("used", round), 0, 1)
		s.Now = s.Now.Add(3 * time.Minute)
	}
	s.settle()
	Expect(s.placeholders()).To(BeEmpty())
	Expect(s.events).To(ConsistOf(MatchRegexp("NodeCapReached: .*was not asked for")))
	Expect(s.outcomes).To(And(HaveLen(6), HaveEach(autoscaling.Unfit)))
})

var _ = Describe("the settings", func() {
	It("of the sample are valid", func() {
		var sample corev1.ConfigMap
		Expect(yaml.UnmarshalStrict(Must(os.ReadFile("../../../config/modules/autoscaling/samples/settings.yaml")), &sample)).To(Succeed())
		Expect(sample.Name).To(Equal(autoscaling.ConfigMapName))
		Expect(autoscaling.ParseSettings(sample.Data)).To(HaveField("MaxPlaceholders", 100))
	})

	DescribeTable("are refused", func(file, content, message string) {
		Expect(autoscaling.ParseSettings(map[string]string{file: content})).Error().To(MatchError(ContainSubstring(message)))
	},
		Entry(nil, "config.yml", "wait: 1s", `the key "config.yml"`),
		Entry(nil, "config.yaml", "wiat: 1s", "check its spelling"),
		Entry(nil, "config.yaml", "wait: 30", "wait: cannot use 30"),
		Entry(nil, "config.yaml", "wait: -1s", "wait: want 0s to 24h"),
		Entry(nil, "config.yaml", "wait: 1s\n---\nwait: 2s", "several documents"),
		Entry(nil, "config.yaml", "autoscaler: karpenter", "want Karpenter or ClusterAutoscaler"),
		Entry(nil, "config.yaml", "maxUnfitNodes: 0", "maxUnfitNodes: want 1 to 20"),
		Entry(nil, "config.yaml", "nodeSelector: {pool: a}", "nodeSelector.pool"),
		Entry(nil, "config.yaml", "nodeSelector: {matchLabels: {a b: c}}", "nodeSelector: "),
		Entry(nil, "machines.yaml", "- {name: a, zones: 2}", "machines.yaml: group 1"),
	)
})
