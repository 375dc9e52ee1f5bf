package advisor_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	"github.com/nearside-operator/nearside/internal/kubectl/advisor"
	"github.com/nearside-operator/nearside/internal/kubectl/answer"
	"github.com/nearside-operator/nearside/internal/kubectl/snapshot"
	build "github.com/nearside-operator/nearside/internal/kubectl/snapshot/snapshottest"
	"github.com/nearside-operator/nearside/internal/kubectl/workload"
)

var _ = Describe("a remedy for a workload", func() {
	template := func(name string, replicas int, p build.Pod) workload.Template {
		return workload.Template{Name: name, Replicas: replicas, Pod: &corev1.Pod{ObjectMeta: p.ObjectMeta, Spec: p.Spec}}
	}
	explainJob := func(s *snapshot.Snapshot, templates ...workload.Template) *answer.Explanation {
		c := advisor.New(s)
		return c.Explain(c.FromFile(workload.Workload{Kind: "Job", Namespace: "default", Name: "train", Templates: templates}))
	}
	cordoned := func(n *build.Node) { n.Object.Spec.Unschedulable = true }

	It("is the most with which all replicas fit, not the next one", func() {
		e := explainJob(cluster(node("a").Free(16, 0)), template("worker", 3, pod("app 8")))
		Expect(remediesOf(e, answer.RemedyResize)).To(ConsistOf(ContainSubstring("cpu: 5 instead of 8")))
	})

	It("changes the templates that are alike together, where one is not enough", func() {
		s := cluster(gpuNode().Kubelet(sharedMemory), node("b").GPUs(4).Policy("restricted").Kubelet(sharedMemory))
		e := explainJob(s, template("master", 1, pod("app 8 example.com/gpu=8")), template("worker", 1, pod("app 8 example.com/gpu=8")))
		Expect(e.Remedies[0]).To(And(HaveField("AllTemplates", true), HaveField("Message", ContainSubstring("cpu: 19 instead of 8 for app, in each template"))))
	})

	It("removes enough pods for all that are missing", func() {
		s := cluster(node("a").Run(0, pinned("x", 10)).Run(1, pinned("y", 2)), node("b").Run(0, pinned("z", 10)))
		Expect(explainJob(s, template("worker", 4, pod("app 12"))).Remedies).To(ContainElement(And(
			HaveField("Pods", ConsistOf(HaveField("Name", "x"), HaveField("Name", "z"))), HaveField("Nodes", []string{"a", "b"}))))
	})

	It("uncordons no more nodes than it needs", func() {
		s := cluster(node("a"), node("b").With(cordoned), node("c").With(cordoned), node("d").With(cordoned))
		Expect(explainJob(s, template("worker", 5, pod("app 16"))).Remedies).To(ContainElement(And(
			HaveField("Type", answer.RemedyUncordon), HaveField("Nodes", HaveLen(2)))))
	})

	It("adds nodes to a group only if they have room for the rest", func() {
		s := cluster(node("a").With(func(n *build.Node) { n.Report, n.Exporter = nil, nil }))
		s.Operators[0].Status.SelectedNodes = &corev1.NodeSelector{}
		Expect(remediesOf(explainJob(s, template("worker", 2, pod("app 16"))), answer.RemedyNodeGroup)).To(HaveLen(1))
		Expect(remediesOf(explainJob(s, template("worker", 3, pod("app 16"))), answer.RemedyNodeGroup)).To(BeEmpty())
	})
})
