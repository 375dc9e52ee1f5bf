package disks_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	v1 "github.com/nearside-operator/nearside/api/discoblocks/v1"
	"github.com/nearside-operator/nearside/internal/module/disks"
)

var _ = DescribeTable("A node's family that names no workload",
	func(key string, effect corev1.TaintEffect, goesToYounger bool) {
		labels := map[string]string{"app": "agent"}
		sets := make([]appsv1.DaemonSet, 2)
		for i, name := range []string{"older", "younger"} {
			sets[i].ObjectMeta = metav1.ObjectMeta{Name: name, UID: types.UID(name), CreationTimestamp: metav1.Unix(int64(1000+i), 0)}
			sets[i].Spec.Template.Labels = labels
		}
		pod := &corev1.Pod{}
		pod.OwnerReferences = append(pod.OwnerReferences, *metav1.NewControllerRef(&sets[1], appsv1.SchemeGroupVersion.WithKind("DaemonSet")))
		node := &corev1.Node{Spec: corev1.NodeSpec{Taints: []corev1.Taint{{Key: key, Effect: effect}}}}

		Expect(disks.Inherits(&v1.DiskConfig{Spec: v1.DiskConfigSpec{PodSelector: labels}}, pod, node, sets)).To(Equal(goesToYounger))
	},
	Entry("goes to the younger DaemonSet where the older never runs", "dedicated", corev1.TaintEffectNoSchedule, true),
	Entry("stays with the older on a cordoned node", corev1.TaintNodeUnschedulable, corev1.TaintEffectNoSchedule, false),
	Entry("stays with the older on a node that is not ready", corev1.TaintNodeNotReady, corev1.TaintEffectNoSchedule, false),
	Entry("stays with the older under disk pressure", corev1.TaintNodeDiskPressure, corev1.TaintEffectNoSchedule, false),
	Entry("stays with the older until the node has a network", corev1.TaintNodeNetworkUnavailable, corev1.TaintEffectNoSchedule, false),
)
