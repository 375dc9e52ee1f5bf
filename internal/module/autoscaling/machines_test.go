package autoscaling_test

import (
	"fmt"
	"os"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/nearside-operator/nearside/internal/module/autoscaling"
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
