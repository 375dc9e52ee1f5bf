package advisor_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	"github.com/nearside-operator/nearside/internal/kubectl/snapshot"
	build "github.com/nearside-operator/nearside/internal/kubectl/snapshot/snapshottest"
	"github.com/nearside-operator/nearside/internal/module"
)

var _ = It("has its line about autoscalers follow the state of module autoscaling", func() {
	split := func() *snapshot.Snapshot { return cluster(node("a").Free(6, 6)) }
	with := func(state module.State) *snapshot.Snapshot { return build.WithModule(split(), "autoscaling", state) }
	Expect(explain(split(), pod("app 8")).Autoscaler).To(HaveSuffix("will not add a node for this pod, because a node's totals have room for it."))
	Expect(explain(with(module.Running), pod("app 8")).Autoscaler).To(ContainSubstring("module autoscaling asks the cluster autoscaler for a node"))
	Expect(explain(with(module.LacksRights), pod("app 8")).Autoscaler).To(ContainSubstring("is not running"))
	Expect(explain(with(module.Running), pod("app 2")).Autoscaler).To(BeEmpty())

	tied := pod("app 8").With(func(p *corev1.Pod) { p.Spec.NodeSelector = map[string]string{corev1.LabelHostname: "a"} })
	Expect(explain(with(module.Running), tied).Autoscaler).To(ContainSubstring("asks for none, as the pod's node selector"))

	held := with(module.Running)
	held.Pods = append(held.Pods, *pinned("du", 8).With(func(p *corev1.Pod) { p.Status.NominatedNodeName = "a" }).Pod)
	Expect(explainLive(held, "du").Autoscaler).To(ContainSubstring("while the scheduler makes room"))

	hidden := split()
	hidden.Gaps = []snapshot.Gap{{Resource: snapshot.ResourcePods}}
	Expect(explain(hidden, pod("app 8")).Autoscaler).To(ContainSubstring("unless module autoscaling is on"))
})
