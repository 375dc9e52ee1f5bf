package autoscaling_test

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nearside-operator/nearside/internal/ledger"
	"github.com/nearside-operator/nearside/internal/ledger/ledgertest"
	"github.com/nearside-operator/nearside/internal/module/autoscaling"
	"github.com/nearside-operator/nearside/internal/module/autoscaling/autoscalingtest"
	"github.com/nearside-operator/nearside/internal/numa"
	"github.com/nearside-operator/nearside/internal/placement/gang"
)

const rack = "example.com/rack"

func selector(key string, operator corev1.NodeSelectorOperator, values ...string) *corev1.NodeSelector {
	requirement := corev1.NodeSelectorRequirement{Key: key, Operator: operator, Values: values}
	return &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchExpressions: []corev1.NodeSelectorRequirement{requirement}}}}
}

func (s *scene) mount(pod *corev1.Pod, reach *corev1.NodeSelector) {
	source := corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: pod.Name}}
	pod.Spec.Volumes = []corev1.Volume{{Name: "data", VolumeSource: source}}
	s.Volumes = append(s.Volumes, corev1.PersistentVolume{Status: corev1.PersistentVolumeStatus{Phase: corev1.VolumeBound}, Spec: corev1.PersistentVolumeSpec{
		ClaimRef: &corev1.ObjectReference{Namespace: pod.Namespace, Name: pod.Name}, NodeAffinity: &corev1.VolumeNodeAffinity{Required: reach},
	}})
}

func apart(pod *corev1.Pod, key string) {
	pod.Labels["app"] = "lonely"
	terms := []corev1.PodAffinityTerm{{TopologyKey: key, LabelSelector: &metav1.LabelSelector{MatchLabels: map[string]string{"app": "lonely"}}}}
	pod.Spec.Affinity = &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{RequiredDuringSchedulingIgnoredDuringExecution: terms}}
}

var train = gang.Key{Namespace: "default", Name: "train"}

func (s *scene) waitAsGang(message string, cpus ...int) (members []*corev1.Pod) {
	for _, count := range cpus {
		pod := s.wait(count)
		pod.Labels[gang.NameLabel], pod.Status.Conditions[0].Message = train.Name, message
		members = append(members, pod)
	}
	return members
}

// addFragmented adds nodes whose totals have room for a pod of 4 to 6 CPUs.
func (s *scene) addFragmented(names ...string) {
	for _, name := range names {
		s.addNode(name, "small", 8, 8).Labels[rack] = name
		s.run(name, 0, 5)
		s.run(name, 1, 5)
	}
}

var _ = Describe("asking for nodes", forBoth(func(autoscaler autoscaling.Autoscaler) {
	var s *scene
	BeforeEach(func() { s = fragmented(autoscaler) })

	It("asks once the pod has waited, for any node but those that exist", func() {
		pod := s.wait(4)
		pod.Status = autoscalingtest.Unschedulable(s.Now, "")
		Expect(s.settle().Unsettled).To(BeTrue())
		Expect(s.placeholders()).To(BeEmpty())

		s.Now = s.Now.Add(30 * time.Second)
		Expect(s.settle().Unsettled).To(BeFalse())
		Expect(s.placeholders()).To(HaveLen(1))
		placeholder := s.placeholders()[0]
		Expect(cpusOf(placeholder)).To(Equal(4))
		Expect(numa.NewPod(placeholder).Indifferent()).To(BeTrue(), "it would take CPUs if it were bound")
		Expect(selects(placeholder, s.node("old"))).To(BeFalse())
		Expect(s.asksFor("small")).To(BeTrue())
		Expect(s.events).To(ConsistOf(HavePrefix(pod.Name + " NodeRequested")))
		if autoscaler == autoscaling.Karpenter {
			Expect(placeholder.Spec.Affinity.String()).NotTo(ContainSubstring(corev1.LabelHostname))
		} else {
			Expect(s.node("old").Labels).NotTo(HaveKey(autoscaling.TriedLabel))
		}

		s.remove(pod)
		s.settle()
		Expect(s.placeholders()).To(BeEmpty())
	})

	It("asks only for as many pods as the totals would absorb", func() {
		s.addFragmented("second")
		for range 5 {
			s.wait(4)
		}
		s.settle()
		Expect(s.placeholders()).To(HaveLen(2))
	})

	It("asks for nothing more while the node starts, and keeps that node until the pod is on it", func() {
		pod := s.wait(4)
		s.settle()
		start := s.join("new", "small", 8, 8)
		s.settle()
		Expect(s.placeholders()).To(BeEmpty())
		Expect(s.guarded()).To(ContainElement("new"))
		Expect(s.node("new").Labels).NotTo(HaveKey(autoscaling.TriedLabel))

		start()
		s.settle()
		Expect(s.placeholders()).To(BeEmpty())
		s.bind(pod, "new", 0)
		s.settle()
		Expect(s.guarded()).To(ContainElement("new"))
		Expect(s.outcomes).To(ConsistOf(autoscaling.Aligned))
		Expect(s.State).To(BeZero())
	})

	It("lets a node go that comes after the pod has stopped waiting", func() {
		pod := s.wait(4)
		s.settle()
		start := s.join("new", "small", 8, 8)
		s.settle()
		s.remove(pod)
		start()
		s.settle()
		Expect(s.outcomes).To(ConsistOf(autoscaling.Unneeded))
		Expect(s.guarded()).NotTo(ContainElement("new"))
	})

	It("waits for a new node's devices", func() {
		gpus := func(node string, count string) {
			s.node(node).Status.Allocatable[ledgertest.GPU] = resource.MustParse(count)
		}
		gpus("old", "2")
		s.reports["old"].Devices = ledgertest.Machine("", ledgertest.Zone{GPUs: 1}, ledgertest.Zone{GPUs: 1}).Devices
		s.wait(4).Spec.Containers = ledgertest.Pod("", ledgertest.Zone{CPUs: 4, GPUs: 1}).Spec.Containers
		s.settle()
		Expect(s.placeholders()).To(HaveLen(1))
		Expect(s.placeholders()[0].Spec.Containers[0].Resources.Limits).To(And(HaveLen(1), HaveKey(ledgertest.GPU)))

		s.join("new", "small", 8, 8)()
		s.settle()
		Expect(s.placeholders()).To(BeEmpty())
		gpus("new", "2")
		s.settle()
		Expect(s.outcomes).To(BeEmpty())
		s.reports["new"].Devices = s.reports["old"].Devices
		s.settle()
		Expect(s.outcomes).To(ConsistOf(autoscaling.Aligned))
	})

	It("asks for a gang in one batch, and keeps its first node while it asks for the rest", func() {
		s.addFragmented("second", "third")
		members := s.waitAsGang(train.Shortfall(0, 3, "next", "no zone"), 5, 5, 5)
		members[2].Status.Conditions[0].LastTransitionTime = metav1.NewTime(s.Now)
		s.settle()
		Expect(s.placeholders()).To(BeEmpty())
		s.Now = s.Now.Add(time.Minute)
		s.settle()
		Expect(s.placeholders()).To(HaveLen(3))

		s.join("new", "small", 8, 8)()
		s.settle()
		Expect(s.placeholders()).To(HaveLen(1))
		Expect(selects(s.placeholders()[0], s.node("new"))).To(BeFalse())
		Expect(s.guarded()).To(ContainElement("new"))
	})

	It("asks for no part of a gang that is over the limit, or that has a member which no node would help", func() {
		s.addFragmented("second")
		members := s.waitAsGang(train.Shortfall(0, 2, "next", "no zone"), 4, 5)
		s.Settings.MaxPlaceholders = 1
		s.settle()
		Expect(s.placeholders()).To(BeEmpty())
		Expect(s.events).To(And(HaveLen(2), HaveEach(ContainSubstring("raise maxPlaceholders"))))

		s.Settings.MaxPlaceholders, members[0].Spec.ResourceClaims = 2, []corev1.PodResourceClaim{{Name: "gpu"}}
		s.settle()
		Expect(s.placeholders()).To(BeEmpty())
		Expect(s.events).To(And(HaveLen(2), HaveEach(ContainSubstring("resource claims"))))
	})

	DescribeTable("asks for no node", func(edit func(*corev1.Pod), event string) {
		edit(s.wait(4))
		s.settle()
		Expect(s.placeholders()).To(BeEmpty())
		if event == "" {
			Expect(s.events).To(BeEmpty())
		} else {
			Expect(s.events).To(ConsistOf(ContainSubstring(event)))
		}
	},
		Entry("for a nominated pod", func(pod *corev1.Pod) { pod.Status.NominatedNodeName = "old" }, ""),
		Entry("for another scheduler's pod", func(pod *corev1.Pod) { pod.Spec.SchedulerName = "other" }, ""),
		Entry("for a pod that no scheduler has tried", func(pod *corev1.Pod) { pod.Status = corev1.PodStatus{} }, ""),
		Entry("for a pod that exceeds the totals", func(pod *corev1.Pod) { pod.Spec = autoscalingtest.Pod("", 7).Spec }, ""),
		Entry("for a pod that has room", func(pod *corev1.Pod) { pod.Spec = autoscalingtest.Pod("", 3).Spec }, ""),
		Entry("for a missing report", func(*corev1.Pod) { delete(s.reports, "old") }, ""),
		Entry("for unknown settings", func(*corev1.Pod) { s.reports["old"].Config.TopologyPolicy = numa.PolicyUnknown }, ""),
		Entry("for a missing claim", func(pod *corev1.Pod) { pod.Status.Conditions[0].Message = `persistentvolumeclaim "data" not found` }, ""),
		Entry("for a gang that lacks pods", func(pod *corev1.Pod) {
			pod.Labels[gang.NameLabel], pod.Status.Conditions[0].Message = train.Name, train.Short(1, 2)
		}, ""),
		Entry("for a local volume", func(pod *corev1.Pod) {
			s.mount(pod, selector(corev1.LabelHostname, corev1.NodeSelectorOpIn, "host-old"))
		}, "tie it to nodes"),
		Entry("for DRA devices", func(pod *corev1.Pod) { pod.Spec.ResourceClaims = []corev1.PodResourceClaim{{Name: "gpu"}} }, "resource claims"),
	)

	It("asks if only a node outside the node groups has room by its totals", func() {
		s.Selection = ledger.Selection{}
		s.addNode("general", "general", 32)
		delete(s.reports, "general")
		s.wait(7)
		s.settle()
		Expect(s.placeholders()).To(HaveLen(1))
		Expect(selects(s.placeholders()[0], s.node("general"))).To(BeFalse())
	})

	It("asks for a node that reaches the pod's volume, and drops the pod's list of nodes to avoid", func() {
		s.addFragmented("a")
		pod := s.wait(4)
		s.mount(pod, selector(rack, corev1.NodeSelectorOpIn, "a"))
		avoid := selector(corev1.LabelHostname, corev1.NodeSelectorOpNotIn, "broken")
		pod.Spec.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: avoid}}
		s.settle()
		Expect(s.asksFor("small", rack, "a")).To(BeTrue())
		Expect(s.asksFor("small", rack, "b")).To(BeFalse())
		Expect(s.placeholders()[0].String()).NotTo(ContainSubstring("broken"))
	})

	It("asks for nodes in the domains that anti-affinity leaves open", func() {
		s.removeNode("old")
		s.addFragmented("a", "b", "c")
		apart(s.pods[2], rack)
		apart(s.wait(4), rack)
		apart(s.wait(4), rack)
		s.settle()
		Expect([]bool{s.asksFor("small", rack, "a"), s.asksFor("small", rack, "b"), s.asksFor("small", rack, "c")}).To(Equal([]bool{false, true, true}))
	})

	It("keeps a placeholder until a node that it could fit on has been tried", func() {
		s.wait(4)
		s.settle()
		first := s.placeholders()[0].UID
		s.addNode("full", "small", 8, 8)
		s.run("full", 0, 8)
		s.run("full", 1, 8)
		s.settle()
		Expect(s.placeholders()).To(ConsistOf(HaveField("UID", first)))
		s.addFragmented("second")
		s.settle()
		Expect(s.placeholders()).To(HaveLen(1))
		Expect(selects(s.placeholders()[0], s.node("second"))).To(BeFalse())
	})
}))

var _ = It("counts the room of pods that the Cluster Autoscaler takes for expendable, and asks for no node for them", func() {
	s := fragmented(autoscaling.ClusterAutoscaler)
	s.pods[0].Spec.Priority = new(int32(-11))
	pod := s.wait(7)
	s.settle()
	Expect(s.placeholders()).To(HaveLen(1))
	pod.Spec.Priority = new(int32(-11))
	s.settle()
	Expect(s.placeholders()).To(BeEmpty())
})
