package kueue_test

import (
	"fmt"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	gomegatypes "github.com/onsi/gomega/types"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/nearside-operator/nearside/internal/ledger"
	"github.com/nearside-operator/nearside/internal/module/kueue"
	"github.com/nearside-operator/nearside/internal/module/kueue/kueuetest"
	api "github.com/nearside-operator/nearside/internal/module/kueue/v1beta2"
	"github.com/nearside-operator/nearside/internal/numa"
	"github.com/nearside-operator/nearside/internal/podinfo"
)

func TestKueue(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Kueue's admission check")
}

// scene is a cluster whose nodes are named n0, n1 and so on. Each takes two pods of 5 CPUs, and has the totals for three.
type scene struct {
	kueue.Objects
	reports map[string]*numa.Report
	volumes kueue.Volumes
}

func nodes(count int) *scene {
	s := &scene{reports: map[string]*numa.Report{}, Objects: kueue.Objects{
		Now: time.Now(), Selection: ledger.EveryNode(), Flavors: []api.ResourceFlavor{*kueuetest.Flavor()},
	}}
	for i := range count {
		node, report := kueuetest.Node(fmt.Sprint("n", i))
		s.Nodes, s.reports[node.Name] = append(s.Nodes, *node), report
	}
	return s
}

// add stores a pod as the API server would. No report lists it yet.
func (s *scene) add(pod *corev1.Pod) {
	podinfo.Default(pod, nil, nil)
	pod.UID, pod.CreationTimestamp = types.UID(pod.Name), metav1.NewTime(s.Now.Add(time.Duration(len(s.Pods))*time.Second))
	s.Pods = append(s.Pods, kueue.Compact(pod.DeepCopy()))
}

// bind adds a pod of the Workload to each of the nodes.
func (s *scene) bind(w *api.Workload, nodes ...string) {
	for _, node := range nodes {
		s.add(kueuetest.PodOf(w, fmt.Sprint(w.Name, "-", len(s.Pods)), node))
	}
}

func batchOf(workloads ...*api.Workload) *kueue.Batch {
	var values []api.Workload
	for _, w := range workloads {
		values = append(values, *w)
	}
	return kueue.NewBatch(values, sets.New(kueuetest.Check))
}

// judge gives each answer as "STATE: message", by the Workload's name.
func (s *scene) judge(workloads ...*api.Workload) map[string]string {
	s.Reports = map[string]*ledger.Report{}
	for name, report := range s.reports {
		s.Reports[name] = ledger.NewReport(report)
	}
	batch, answers := batchOf(workloads...), map[string]string{}
	for _, answer := range append(kueue.NewRound(batch, &s.Objects).Judge(s.volumes), batch.Answers...) {
		answers[answer.Workload.Name] = fmt.Sprint(answer.State, ": ", answer.Message)
	}
	return answers
}

// answer is that for the first of the Workloads.
func (s *scene) answer(workloads ...*api.Workload) string {
	return s.judge(workloads...)[workloads[0].Name]
}

func be(state api.CheckState, parts ...string) gomegatypes.GomegaMatcher {
	all := []gomegatypes.GomegaMatcher{HavePrefix(string(state) + ": ")}
	for _, part := range parts {
		all = append(all, ContainSubstring(part))
	}
	return And(all...)
}

var workload = kueuetest.Workload

func passed(w *api.Workload) *api.Workload {
	w.Status.AdmissionChecks[0].State = api.Ready
	return w
}

func with(condition string, w *api.Workload) *api.Workload {
	w.Status.Conditions = append(w.Status.Conditions, kueuetest.Condition(condition))
	return w
}

func templateOf(w *api.Workload) *api.Template { return &w.Spec.PodSets[0].Template }

func limitsOf(w *api.Workload, container int) corev1.ResourceList {
	return templateOf(w).Spec.Containers[container].Resources.Limits
}
