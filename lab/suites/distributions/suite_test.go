// Package distributions_test applies the unedited sample, through the operator,
// to lab nodes whose kubelets are set up as common distributions do it.
package distributions_test

import (
	"context"
	"slices"
	"testing"
	"time"

	nrtv1alpha2 "github.com/k8stopologyawareschedwg/noderesourcetopology-api/pkg/apis/topology/v1alpha2"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	logf "sigs.k8s.io/controller-runtime/pkg/log"

	v1 "github.com/nearside-operator/nearside/api/nodetopology/v1"
	"github.com/nearside-operator/nearside/internal/numa"
	. "github.com/nearside-operator/nearside/internal/testcluster/helpers"
	"github.com/nearside-operator/nearside/internal/wellknown"
	"github.com/nearside-operator/nearside/lab/internal/cluster"
	"github.com/nearside-operator/nearside/lab/internal/fleet"
	"github.com/nearside-operator/nearside/lab/internal/node"
	"github.com/nearside-operator/nearside/manifests"
)

var (
	lab    *cluster.Lab
	shapes fleet.Fleet
)

func TestDistributions(t *testing.T) {
	NeedsKubernetes(t)
	RegisterFailHandler(Fail)
	logf.SetLogger(GinkgoLogr)
	SetDefaultEventuallyTimeout(2 * time.Minute)
	SetDefaultEventuallyPollingInterval(100 * time.Millisecond)
	SetDefaultConsistentlyDuration(2 * time.Second)
	SetDefaultConsistentlyPollingInterval(100 * time.Millisecond)
	RunSpecs(t, "Distributions")
}

var _ = BeforeSuite(func(ctx SpecContext) {
	shapes = Must(fleet.Load("testdata/fleet.yaml"))
	lab = Must(cluster.Start(ctx, cluster.Options{Fleet: shapes, Bare: true, Log: GinkgoWriter}))
	DeferCleanup(lab.Stop)
	Expect(lab.ApplyFiles(ctx, "../../../config/samples/kubernetes.yaml")).To(Succeed())
	Expect(lab.AwaitOperator(ctx)).To(Succeed())
	Expect(lab.AwaitReports(ctx)).To(Succeed())
})

var _ = JustAfterEach(func() {
	if CurrentSpecReport().Failed() {
		GinkgoWriter.Println(lab.Logs())
	}
})

// join adds a node of one of the fleet's shapes, in a node group of the same name that comes before the sample's.
func join(ctx context.Context, name, shape string, prepare ...func(*node.Node)) *node.Node {
	GinkgoHelper()
	editOperator(ctx, func(spec *v1.NUMAResourcesOperatorSpec) {
		selector := &metav1.LabelSelector{MatchLabels: map[string]string{corev1.LabelHostname: name}}
		spec.NodeGroups = slices.Insert(spec.NodeGroups, 0, v1.NodeGroup{Name: name, NodeSelector: selector})
	})
	group := shapes[slices.IndexFunc(shapes, func(g fleet.Group) bool { return g.Name == shape })]
	n := Must(lab.AddNode(ctx, name, group, prepare...))
	Eventually(exportersOn(ctx, name)).Should(ConsistOf(And(beReady(), HaveField("Labels", HaveKeyWithValue(wellknown.PoolLabel, name)))))
	return n
}

// setAccess edits the group that was added last.
func setAccess(ctx context.Context, access v1.KubeletAccess) {
	GinkgoHelper()
	editOperator(ctx, func(spec *v1.NUMAResourcesOperatorSpec) { spec.NodeGroups[0].Kubelet = &access })
}

func editOperator(ctx context.Context, edit func(*v1.NUMAResourcesOperatorSpec)) {
	GinkgoHelper()
	operator := &v1.NUMAResourcesOperator{}
	Expect(lab.Client.Get(ctx, client.ObjectKey{Name: v1.OperatorObjectName}, operator)).To(Succeed())
	patch := client.MergeFrom(operator.DeepCopy())
	edit(&operator.Spec)
	Expect(lab.Client.Patch(ctx, operator, patch)).To(Succeed())
}

func exactness(ctx context.Context) func() (*metav1.Condition, error) {
	return func() (*metav1.Condition, error) {
		operator := &v1.NUMAResourcesOperator{}
		err := lab.Client.Get(ctx, client.ObjectKey{Name: v1.OperatorObjectName}, operator)
		return meta.FindStatusCondition(operator.Status.Conditions, v1.ConditionPredictionExact), err
	}
}

func reportOf(ctx context.Context, name string) func() (*numa.Report, error) {
	return func() (*numa.Report, error) {
		object := &nrtv1alpha2.NodeResourceTopology{}
		if err := lab.Client.Get(ctx, client.ObjectKey{Name: name}, object); err != nil {
			return nil, err
		}
		return numa.Decode(object)
	}
}

// beTrueFrom matches a report that has the fleet's policy and scope.
func beTrueFrom(source string, inexact OmegaMatcher) OmegaMatcher {
	return And(HaveField("Config.Source", source), HaveField("Inexact", inexact),
		HaveField("Config.TopologyPolicy", numa.PolicySingleNUMANode), HaveField("Config.TopologyScope", numa.ScopePod))
}

func exportersOn(ctx context.Context, name string) func() ([]corev1.Pod, error) {
	return func() ([]corev1.Pod, error) {
		var pods corev1.PodList
		err := lab.Client.List(ctx, &pods, client.MatchingLabels(manifests.ExporterLabels), client.MatchingFields{"spec.nodeName": name})
		return pods.Items, err
	}
}

func beReady() OmegaMatcher {
	return And(HaveField("DeletionTimestamp", BeNil()),
		HaveField("Status.Conditions", ContainElement(And(HaveField("Type", corev1.PodReady), HaveField("Status", corev1.ConditionTrue)))))
}

// exporterOn waits until the node has just one exporter, which is Ready and none of the given ones.
func exporterOn(ctx context.Context, name string, replaced ...corev1.Pod) corev1.Pod {
	GinkgoHelper()
	matchers := []OmegaMatcher{beReady()}
	for _, pod := range replaced {
		matchers = append(matchers, HaveField("UID", Not(Equal(pod.UID))))
	}
	Eventually(exportersOn(ctx, name)).Should(ConsistOf(And(matchers...)))
	return Must(exportersOn(ctx, name)())[0]
}
