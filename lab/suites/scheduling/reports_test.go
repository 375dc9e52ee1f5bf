package scheduling_test

import (
	"context"
	"fmt"
	"strings"

	"github.com/k8stopologyawareschedwg/noderesourcetopology-api/pkg/apis/topology/v1alpha2"
	"github.com/k8stopologyawareschedwg/podfingerprint"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nearside-operator/nearside/internal/numa"
	"github.com/nearside-operator/nearside/lab/internal/node"
)

var _ = Describe("A node without a usable report", func() {
	It("takes a small pod when its first report comes, and never one too big for a zone", func(ctx SpecContext) {
		var resume func()
		big, small := pinned("big", "new", 10).create(ctx), pinned("small", "new", 4).create(ctx)
		join(ctx, "new", twoByEight("single-numa-node"), func(n *node.Node) { resume = once(n.Suspend(node.Exporter)) })
		expectEvent(ctx, small, "have not reported their NUMA topology yet")

		resume()
		eventually(ctx, small).Should(beRunning())
		eventually(ctx, big).Should(waitWith("app needs 10 CPUs in one zone"))
	})

	It("takes only pods that need no alignment, if no group covers it", func(ctx SpecContext) {
		joinUncovered(ctx, "uncovered")
		expectEvent(ctx, pinned("pinned", "uncovered", 2).create(ctx), "1 node(s) are in no NUMA node group")
		pinned("shared", "uncovered", 1).unpinned().run(ctx)
	})

	It("takes only pods that need no alignment, while its exporter is dead", func(ctx SpecContext) {
		resume := once(lab.Node(strict).Suspend(node.Exporter))
		Eventually(metric(ctx, `nodes{report="exporter_down"}`)).Should(BeEquivalentTo(1))
		pod := pinned("pinned", strict, 2).create(ctx)
		expectEvent(ctx, pod, "1 node(s) have no ready topology exporter")
		pinned("shared", strict, 1).unpinned().run(ctx)
		resume()
		eventually(ctx, pod).Should(beRunning())
	})
})

var _ = Describe("A report that is not ours", func() {
	const odd = "odd"
	var nrt *v1alpha2.NodeResourceTopology
	publish := func(ctx context.Context, free [2]int64, attributes ...v1alpha2.AttributeInfo) {
		GinkgoHelper()
		nrt.Attributes, nrt.Zones = append(attributes, v1alpha2.AttributeInfo{Name: numa.AttributePolicy, Value: "single-numa-node"}), nil
		for id, cpus := range free {
			nrt.Zones = append(nrt.Zones, v1alpha2.Zone{Name: fmt.Sprint("node-", id), Type: "Node", Resources: v1alpha2.ResourceInfoList{{
				Name: "cpu", Capacity: resource.MustParse("9"), Allocatable: resource.MustParse("8"), Available: *resource.NewQuantity(cpus, resource.DecimalSI),
			}}})
		}
		if nrt.ResourceVersion != "" {
			Expect(lab.Client.Update(ctx, nrt)).To(Succeed())
			return
		}
		Expect(lab.Client.Create(ctx, nrt)).To(Succeed())
		DeferCleanup(func(ctx context.Context) error { return client.IgnoreNotFound(lab.Client.Delete(ctx, nrt)) })
	}
	fingerprint := func(pods ...*corev1.Pod) v1alpha2.AttributeInfo {
		sum := podfingerprint.NewFingerprint(len(pods))
		for _, pod := range pods {
			Expect(sum.AddPod(pod)).To(Succeed())
		}
		return v1alpha2.AttributeInfo{Name: podfingerprint.Attribute, Value: sum.Sign()}
	}
	format := func(value string) v1alpha2.AttributeInfo {
		return v1alpha2.AttributeInfo{Name: numa.AttributeFormat, Value: value}
	}
	BeforeEach(func(ctx SpecContext) {
		joinUncovered(ctx, odd)
		nrt = &v1alpha2.NodeResourceTopology{ObjectMeta: metav1.ObjectMeta{Name: odd}}
	})

	It("is used with care, and its fingerprint retires reservations", func(ctx SpecContext) {
		publish(ctx, [2]int64{8, 8}, fingerprint())
		a, b := pinned("a", odd, 5).run(ctx), pinned("b", odd, 5).run(ctx)
		c := pinned("c", odd, 5).create(ctx)
		eventually(ctx, c).Should(And(waitWith("free: 3, 3"), waitWith("another exporter")))
		publish(ctx, [2]int64{3, 3}, fingerprint(a, b))
		Eventually(metric(ctx, "ledger_entries")).Should(BeZero())
		remove(ctx, a)
		eventually(ctx, a).Should(beGone())
		publish(ctx, [2]int64{8, 3}, fingerprint(b))
		eventually(ctx, c).Should(beRunning())
	})

	DescribeTable("affects its own node only",
		func(ctx SpecContext, want string, attributes ...v1alpha2.AttributeInfo) {
			publish(ctx, [2]int64{3, 3}, attributes...)
			eventually(ctx, pinned("there", odd, 5).create(ctx)).Should(waitWith(want))
			pinned("elsewhere", strict, 5).run(ctx)
		},
		Entry("when it is malformed", "attribute "+numa.AttributeKubelet, format("1"), v1alpha2.AttributeInfo{Name: numa.AttributeKubelet, Value: "{"}),
		Entry("when it is huge", "the limit is", v1alpha2.AttributeInfo{Name: "padding", Value: strings.Repeat("x", numa.MaxReportBytes+1)}),
		Entry("when its format is newer", "upgrade Nearside", format("99")),
	)
})
