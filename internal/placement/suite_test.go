package placement_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/nearside-operator/nearside/internal/ledger"
	"github.com/nearside-operator/nearside/internal/ledger/ledgertest"
	"github.com/nearside-operator/nearside/internal/placement"
)

func TestPlacement(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Placement")
}

type zone = ledgertest.Zone

const host = corev1.LabelHostname

// scene is a cluster of single-numa-node machines, which are named n0, n1 and so on. They alternate between two racks.
type scene struct{ placement.Input }

func machines(all ...[]zone) scene {
	s := scene{placement.Input{Now: time.Unix(1000, 0), Reports: map[string]*ledger.Report{}}}
	for i, zones := range all {
		name, cpus, gpus := fmt.Sprint("n", i), 0, 0
		for _, z := range zones {
			cpus, gpus = cpus+z.CPUs, gpus+z.GPUs
		}
		s.Reports[name] = ledger.NewReport(ledgertest.Machine(name, zones...))
		s.Nodes = append(s.Nodes, corev1.Node{
			ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{host: name, "rack": fmt.Sprint(i % 2)}},
			Status: corev1.NodeStatus{Allocatable: corev1.ResourceList{
				"cpu": *resource.NewQuantity(int64(cpus), resource.DecimalSI), ledgertest.GPU: *resource.NewQuantity(int64(gpus), resource.DecimalSI),
				"memory": resource.MustParse("1Ti"), "pods": resource.MustParse("110"),
			}},
		})
	}
	return s
}

func cpus(counts ...int) (zones []zone) {
	for _, count := range counts {
		zones = append(zones, zone{CPUs: count})
	}
	return zones
}

// bind returns the scene with one more pod, bound a second after the last one and not reported yet.
func (s scene) bind(template *corev1.Pod, node string) scene {
	pod := *template
	pod.UID, pod.Spec.NodeName = types.UID(fmt.Sprint("bound-", len(s.Pods))), node
	pod.CreationTimestamp = metav1.NewTime(s.Now.Add(time.Duration(len(s.Pods)) * time.Second))
	s.Pods = append(slices.Clip(s.Pods), pod)
	return s
}

// ask gives one replica for each pod. A pod that is repeated gets more.
func (s scene) ask(trials int, pods ...*corev1.Pod) (*placement.Cluster, placement.Question) {
	c, question := placement.New(s.Input), placement.Question{Budget: &placement.Budget{Trials: trials}}
	for i, pod := range pods {
		if i == 0 || pod != pods[i-1] {
			question.Pods = append(question.Pods, placement.Replicas{Query: c.NewQuery(pod)})
		}
		question.Pods[len(question.Pods)-1].Count++
	}
	return c, question
}

const ample = 1_000_000

func (s scene) inSomeOrder(trials int, pods ...*corev1.Pod) *placement.Answer {
	c, question := s.ask(trials, pods...)
	return c.InSomeOrder(question)
}

func (s scene) inAnyOrder(trials int, pods ...*corev1.Pod) *placement.Answer {
	c, question := s.ask(trials, pods...)
	return c.InAnyOrder(question)
}

// pinned is labelled app=name, and has a container for each count.
func pinned(name string, counts ...int) *corev1.Pod {
	pod := ledgertest.Pod(name, cpus(counts...)...)
	pod.Labels = map[string]string{"app": name}
	return pod
}

func times(count int, pod *corev1.Pod) []*corev1.Pod { return slices.Repeat([]*corev1.Pod{pod}, count) }

func app(name string) *metav1.LabelSelector {
	return &metav1.LabelSelector{MatchLabels: map[string]string{"app": name}}
}

func apart(pod *corev1.Pod, from, key string) *corev1.Pod {
	terms := []corev1.PodAffinityTerm{{TopologyKey: key, LabelSelector: app(from)}}
	pod.Spec.Affinity = &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{RequiredDuringSchedulingIgnoredDuringExecution: terms}}
	return pod
}

func near(pod *corev1.Pod, to, key string) *corev1.Pod {
	terms := []corev1.PodAffinityTerm{{TopologyKey: key, LabelSelector: app(to)}}
	pod.Spec.Affinity = &corev1.Affinity{PodAffinity: &corev1.PodAffinity{RequiredDuringSchedulingIgnoredDuringExecution: terms}}
	return pod
}

func steps(a *placement.Answer) (texts []string) {
	for _, p := range a.Placed {
		texts = append(texts, fmt.Sprintf("%s on %s/%s", p.Query.Pod.Name, p.Node, p.Zones))
	}
	return texts
}
