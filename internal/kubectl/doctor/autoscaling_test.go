package doctor_test

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	nropv1 "github.com/nearside-operator/nearside/api/nodetopology/v1"
	build "github.com/nearside-operator/nearside/internal/kubectl/snapshot/snapshottest"
	"github.com/nearside-operator/nearside/internal/module"
	"github.com/nearside-operator/nearside/internal/module/autoscaling"
	"github.com/nearside-operator/nearside/internal/wellknown"
)

var _ = Describe("the check of module autoscaling", func() {
	It("finds marks and placeholder pods only while the module does not run, and takes no placeholder for a waiting pod", func() {
		s := build.Of(build.NewNode("well"), sick())
		s.Nodes[1].Annotations = map[string]string{autoscaling.GuardAnnotation: autoscaling.ScaleDownDisabledAnnotation}
		placeholder := build.Pinned("placeholder", 4).Label(wellknown.PlaceholderLabel, "shape").Aged(time.Hour).Pod
		placeholder.Namespace = s.Namespace
		s.Pods = append(s.Pods, *placeholder)
		Expect(examine(s, everything).Findings).To(ConsistOf(
			And(finding(warning, "autoscaling_marks"), HaveField("Nodes", []string{s.Nodes[1].Name})), finding(warning, "autoscaling_placeholders")))
		Expect(examine(build.WithModule(s, "autoscaling", module.Running), everything).Findings).To(BeEmpty())
	})

	It("finds a NodePool whose nodes are in a node group only in part", func() {
		const pool = "karpenter.sh/nodepool"
		s := build.Of(build.NewNode("well").Label(pool, "pinned").Label("tuned", "true"),
			sick().Label(pool, "pinned").With(unreported), build.NewNode("other").Label(pool, "general").With(unreported))
		s.Operators[0].Status.SelectedNodes = nil
		s.Operators[0].Spec.NodeGroups = []nropv1.NodeGroup{{NodeSelector: &metav1.LabelSelector{MatchLabels: map[string]string{"tuned": "true"}}}}
		Expect(examine(build.WithModule(s, "autoscaling", module.Running), everything).Findings).
			To(ConsistOf(And(finding(warning, "autoscaling_ungrouped"), HaveField("Nodes", []string{"sick"}))))
	})
})
