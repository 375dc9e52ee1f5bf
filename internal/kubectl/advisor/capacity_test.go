package advisor_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nearside-operator/nearside/internal/kubectl/advisor"
	"github.com/nearside-operator/nearside/internal/kubectl/snapshot"
	build "github.com/nearside-operator/nearside/internal/kubectl/snapshot/snapshottest"
	"github.com/nearside-operator/nearside/internal/kubectl/workload"
	"github.com/nearside-operator/nearside/internal/numa"
)

func quota(name corev1.ResourceName, hard, used string, scopes ...corev1.ResourceQuotaScope) *snapshot.Snapshot {
	s := cluster(node("a"))
	s.Quotas = []corev1.ResourceQuota{{
		ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "team"}, Spec: corev1.ResourceQuotaSpec{Scopes: scopes},
		Status: corev1.ResourceQuotaStatus{Hard: corev1.ResourceList{name: resource.MustParse(hard)}, Used: corev1.ResourceList{name: resource.MustParse(used)}},
	}}
	return s
}

var _ = DescribeTable("capacity",
	func(s *snapshot.Snapshot, p build.Pod, replicas, byTotals int) {
		Expect(capacity(s, p)).To(And(HaveField("Replicas", replicas), HaveField("ByTotals", byTotals)))
	},
	Entry("is less than totals suggest", cluster(node("a"), node("b").Free(6, 6)), pod("app 10"), 2, 4),
	Entry("is what totals suggest without alignment", cluster(node("a").Policy(numa.PolicyNone)), pod("app 10"), 3, 3),
	Entry("counts devices by zone", cluster(node("a").GPUs(3)), pod("app 2 example.com/gpu=2"), 2, 3),
	Entry("survives the kubelet's free choice of devices", cluster(node("a").GPUs(8).Policy(numa.PolicyNone)), pod("app 1 example.com/gpu=1"), 16, 16),
	Entry("counts the CPUs that an init container keeps", cluster(node("a")), pod("init 8", "app 2"), 4, 4),
	Entry("frees an init container's memory", cluster(node("a")), pod("init 1 memory=20Gi", "app 1 memory=10Gi"), 6, 6),
	Entry("is none where no report can be used", cluster(node("a").With(exporterDown)), pod("app 8"), 0, 4),
	Entry("counts the room of pods that are being deleted", cluster(node("a").Run(0, pinned("going", 16).Deleted())), pod("app 16"), 2, 2),
	Entry("is one for each node with a host port", cluster(node("a"), node("b")), pod("app 2").With(withPort), 2, 2),
	Entry("is one for each domain with anti-affinity",
		cluster(node("a").Label("rack", "1"), node("b").Label("rack", "1"), node("c").Label("rack", "2")), replica("du", 2).Apart("du", "rack"), 2, 2),
	Entry("is held back by the fullest domain of a spread", cluster(node("a"), node("b").Free(4, 3)), replica("du", 4).Spread(host), 3, 3),
	Entry("counts the pods that a spread has already", cluster(node("a").Run(0, replica("du", 4)), node("b").Free(0, 0)), replica("du", 4).Spread(host), 0, 0),
	Entry("stops at a quota of CPUs", quota("requests.cpu", "10", "1500m"), pod("app 4"), 2, 8),
	Entry("stops at a quota of parts of CPUs", quota("limits.cpu", "2", "0"), pod("app 300m"), 6, 106),
	Entry("stops at a quota of memory", quota("memory", "3Gi", "0"), pod("app 4"), 3, 8),
	Entry("stops at a quota of pods", quota("pods", "5", "4"), pod("app 4"), 1, 8),
	Entry("is none if a quota counts what the pod leaves out", quota("limits.cpu", "100", "0"), pod("app 4").With(burstable), 0, 8),
	Entry("passes a quota of another scope", quota("pods", "0", "0", corev1.ResourceQuotaScopeBestEffort), pod("app 4"), 8, 8),
)

var _ = Describe("capacity", func() {
	It("is given for each pool, with what stops the next replica", func() {
		Expect(capacity(cluster(node("a"), node("b").Pool("gpu").Taint("gpu")), pod("app 10")).Pools).To(HaveExactElements(
			And(HaveField("Name", "cnf"), HaveField("Replicas", 2), HaveField("ByTotals", 3), HaveField("Next.Message", ContainSubstring("free: 6, 6"))),
			And(HaveField("Name", "gpu"), HaveField("Replicas", 0), HaveField("Next.Cause", "taint")),
		))
	})

	It("blames the nodes that are open to the pod, though most are closed", func() {
		Expect(capacity(cluster(node("a").Taint("x"), node("b").Taint("x"), node("c")), pod("app 10")).Pools).To(HaveExactElements(
			And(HaveField("Replicas", 2), HaveField("Next.Message", ContainSubstring("free: 6, 6")))))
	})

	It("is one for each node for a DaemonSet", func() {
		c := advisor.New(cluster(node("a"), node("b"), node("c").Free(1, 1)))
		Expect(c.Capacity(c.FromFile(workload.Workload{Kind: "DaemonSet", Templates: []workload.Template{{PerNode: true, Pod: pod("app 2").Pod}}}), nil).Replicas).To(Equal(2))
	})
})
