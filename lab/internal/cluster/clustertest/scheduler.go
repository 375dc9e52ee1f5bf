package clustertest

import (
	"context"

	"github.com/onsi/ginkgo/v2"
	"github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/nearside-operator/nearside/api/nodetopology/v1"
	"github.com/nearside-operator/nearside/lab/internal/cluster"
)

// SchedulerPods lists the scheduler's replicas.
func SchedulerPods(ctx context.Context, lab *cluster.Lab) []corev1.Pod {
	ginkgo.GinkgoHelper()
	var list corev1.PodList
	gomega.Expect(lab.Client.List(ctx, &list, client.InNamespace(cluster.Namespace), client.MatchingLabels{"app": "secondary-scheduler"})).To(gomega.Succeed())
	return list.Items
}

// SetMakeRoom edits the live resource, and waits until the only scheduler pod is one with those settings, which may be nil.
func SetMakeRoom(ctx context.Context, lab *cluster.Lab, settings *v1.MakeRoom) {
	ginkgo.GinkgoHelper()
	scheduler := cluster.SchedulerResource()
	gomega.Expect(lab.Client.Get(ctx, client.ObjectKeyFromObject(scheduler), scheduler)).To(gomega.Succeed())
	if equality.Semantic.DeepEqual(scheduler.Spec.MakeRoom, settings) {
		return
	}
	edited := scheduler.DeepCopy()
	edited.Spec.MakeRoom = settings
	gomega.Expect(lab.Client.Patch(ctx, edited, client.MergeFrom(scheduler))).To(gomega.Succeed())
	gomega.Expect(lab.AwaitScheduler(ctx)).To(gomega.Succeed())
	gomega.Eventually(SchedulerPods).WithArguments(ctx, lab).Should(gomega.HaveLen(1))
}
