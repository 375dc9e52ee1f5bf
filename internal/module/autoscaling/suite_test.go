package autoscaling_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"github.com/nearside-operator/nearside/internal/ledger"
	"github.com/nearside-operator/nearside/internal/ledger/ledgertest"
	"github.com/nearside-operator/nearside/internal/module/autoscaling"
	"github.com/nearside-operator/nearside/internal/module/autoscaling/autoscalingtest"
	"github.com/nearside-operator/nearside/internal/numa"
	"github.com/nearside-operator/nearside/internal/placement"
	"github.com/nearside-operator/nearside/internal/podinfo"
)

func TestAutoscaling(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Module autoscaling's rules")
}

var guardKeys = map[autoscaling.Autoscaler]string{
	autoscaling.Karpenter: "karpenter.sh/do-not-disrupt", autoscaling.ClusterAutoscaler: "cluster-autoscaler.kubernetes.io/scale-down-disabled",
}

// scene is a cluster to which each plan is applied. Its rounds share only the stored state, as if the manager kept restarting.
type scene struct {
	autoscaling.Input
	pods    []*corev1.Pod
	reports map[string]*numa.Report
	// events has each notice of the last round, as "POD Reason: message".
	events   []string
	outcomes []autoscaling.Outcome
	serial   int
}

func newScene(autoscaler autoscaling.Autoscaler) *scene {
	s := &scene{reports: map[string]*numa.Report{}, Input: autoscaling.Input{
		Now: time.Unix(1_000_000, 0), Namespace: "nearside", SchedulerName: autoscalingtest.Scheduler, Selection: ledger.EveryNode(),
	}}
	s.configure(map[string]string{autoscaling.ConfigFile: "autoscaler: " + string(autoscaler)})
	return s
}

// fragmented has one node of type small, with 3 of 8 CPUs free in each of its two zones.
func fragmented(autoscaler autoscaling.Autoscaler) *scene {
	s := newScene(autoscaler)
	s.addNode("old", "small", 8, 8)
	s.run("old", 0, 5)
	s.run("old", 1, 5)
	return s
}

func (s *scene) configure(files map[string]string) {
	settings, err := autoscaling.ParseSettings(files)
	utilruntime.Must(err)
	s.Settings = *settings
}

func (s *scene) addNode(name, instanceType string, cpus ...int) *corev1.Node {
	node, report := autoscalingtest.Node(name, instanceType, cpus...)
	s.Nodes, s.reports[name] = append(s.Nodes, *node), report
	return s.node(name)
}

// join adds a node that has just registered. It has a report once the function is called.
func (s *scene) join(name, instanceType string, cpus ...int) (start func()) {
	s.Now = s.Now.Add(time.Second)
	node := s.addNode(name, instanceType, cpus...)
	node.CreationTimestamp, node.Spec.Taints = metav1.NewTime(s.Now), []corev1.Taint{{Key: corev1.TaintNodeNotReady, Effect: corev1.TaintEffectNoSchedule}}
	report := s.reports[name]
	delete(s.reports, name)
	return func() { s.node(name).Spec.Taints, s.reports[name] = nil, report }
}

func (s *scene) node(name string) *corev1.Node {
	return &s.Nodes[slices.IndexFunc(s.Nodes, func(n corev1.Node) bool { return n.Name == name })]
}

func (s *scene) removeNode(name string) {
	s.Nodes = slices.DeleteFunc(s.Nodes, func(n corev1.Node) bool { return n.Name == name })
	delete(s.reports, name)
}

func (s *scene) newPod(cpus int) *corev1.Pod {
	s.serial++
	pod := autoscalingtest.Pod(fmt.Sprint("pod-", s.serial), cpus)
	s.pods = append(s.pods, pod)
	return pod
}

func (s *scene) run(node string, zone, cpus int) *corev1.Pod {
	pod := s.newPod(cpus)
	s.bind(pod, node, zone)
	return pod
}

func (s *scene) bind(pod *corev1.Pod, node string, zone int) {
	pod.Spec.NodeName, pod.Status = node, corev1.PodStatus{Phase: corev1.PodRunning}
	ledgertest.Hold(s.reports[node], pod.UID, zone, ledgertest.Zone{CPUs: cpusOf(pod)})
}

func cpusOf(pod *corev1.Pod) int { return int(placement.RequestsOf(pod)[corev1.ResourceCPU] / 1000) }

// wait adds a pod that has been unschedulable for a minute.
func (s *scene) wait(cpus int) *corev1.Pod {
	pod := s.newPod(cpus)
	pod.Status = autoscalingtest.Unschedulable(s.Now.Add(-time.Minute), "")
	return pod
}

func (s *scene) remove(pod *corev1.Pod) {
	s.pods = slices.DeleteFunc(s.pods, func(other *corev1.Pod) bool { return other.UID == pod.UID })
}

func (s *scene) input() *autoscaling.Input {
	in := s.Input
	in.Nodes, in.Reports = nil, map[string]*ledger.Report{}
	for i := range s.Nodes {
		in.Nodes = append(in.Nodes, *s.Nodes[i].DeepCopy())
		autoscaling.StripNode(&in.Nodes[i])
	}
	for name, report := range s.reports {
		in.Reports[name] = ledger.NewReport(report)
	}
	for _, pod := range s.pods {
		in.Pods = append(in.Pods, autoscaling.Compact(pod.DeepCopy()))
	}
	return &in
}

// round reports whether it wrote anything.
func (s *scene) round() (*autoscaling.Plan, bool) {
	plan := autoscaling.Decide(s.input())
	before, _ := json.Marshal(s.State)
	after, _ := json.Marshal(plan.State)
	s.State, s.events, s.outcomes = autoscaling.State{}, nil, append(s.outcomes, plan.Outcomes...)
	utilruntime.Must(json.Unmarshal(after, &s.State))
	for _, notice := range plan.Notices {
		s.events = append(s.events, fmt.Sprintf("%s %s: %s", notice.Pod.Name, notice.Reason, notice.Message))
	}
	for _, pod := range plan.Delete {
		s.remove(pod)
	}
	for _, pod := range plan.Create {
		s.serial++
		pod.UID, pod.CreationTimestamp = types.UID(fmt.Sprint("placeholder-", s.serial)), metav1.NewTime(s.Now)
		s.pods = append(s.pods, pod)
	}
	for _, change := range slices.Concat(plan.Mark, plan.Release) {
		node := s.node(change.Before.Name)
		node.Labels, node.Annotations = change.After.Labels, change.After.Annotations
	}
	return plan, string(before) != string(after) || len(plan.Delete)+len(plan.Create)+len(plan.Mark)+len(plan.Release) > 0
}

// settle runs rounds until one writes nothing, though it has tried every node afresh.
func (s *scene) settle() *autoscaling.Plan {
	s.Irremovable = sets.New[string]()
	for written, rounds := false, 0; rounds < 100; rounds++ {
		plan, wrote := s.round()
		switch written = written || wrote; {
		case wrote, plan.Unfinished:
		case written:
			written, s.Irremovable = false, sets.New[string]()
		default:
			return plan
		}
	}
	panic("the module does not come to rest")
}

func (s *scene) placeholders() []*corev1.Pod {
	return slices.DeleteFunc(slices.Clone(s.pods), func(pod *corev1.Pod) bool { return !podinfo.IsPlaceholder(pod) })
}

func (s *scene) guarded() (names []string) {
	for i := range s.Nodes {
		if s.Nodes[i].Annotations[guardKeys[s.Settings.Autoscaler]] == "true" {
			names = append(names, s.Nodes[i].Name)
		}
	}
	return names
}

func selects(pod *corev1.Pod, node *corev1.Node) bool {
	matches, err := nodeaffinity.GetRequiredNodeAffinity(pod).Match(node)
	utilruntime.Must(err)
	return matches
}

// asksFor reports whether a placeholder would go to a new node of the type, which has these further keys and values as labels.
func (s *scene) asksFor(instanceType string, labels ...string) bool {
	node, _ := autoscalingtest.Node("imagined", instanceType, 1)
	for pair := range slices.Chunk(labels, 2) {
		node.Labels[pair[0]] = pair[1]
	}
	return slices.ContainsFunc(s.placeholders(), func(pod *corev1.Pod) bool { return selects(pod, node) })
}

func forBoth(specs func(autoscaling.Autoscaler)) func() {
	return func() {
		for _, autoscaler := range []autoscaling.Autoscaler{autoscaling.Karpenter, autoscaling.ClusterAutoscaler} {
			Context("under "+string(autoscaler), func() { specs(autoscaler) })
		}
	}
}
