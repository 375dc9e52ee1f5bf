package controllers_test

import (
	"fmt"
	"runtime"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/nearside-operator/nearside/api/nodetopology/v1"
	"github.com/nearside-operator/nearside/internal/operator/platform"
)

// requestsToConverge counts the manager's requests from the creation of a resource with n pools
// until it is Available and at rest. Pools become ready one by one, as real ones do.
func requestsToConverge(n int) int {
	GinkgoHelper()
	groups := make([]v1.NodeGroup, n)
	for i := range groups {
		name := fmt.Sprint("pool-", i)
		groups[i] = byName(name)
		create(mcp(name), node(name, name), kubeletConfig(name, name, aligning))
	}
	create(scheduler())
	m := start(platform.OpenShift)
	awaitAvailable(scheduler())
	m.rest()
	idle := len(m.All())

	create(operator(groups...))
	for _, group := range groups {
		name := *group.PoolName
		editStatus(daemonSet(name), func(ds *appsv1.DaemonSet) { ds.Status.ObservedGeneration = ds.Generation })
		create(exporterPod(name), reportOf(name))
	}
	Expect(awaitAvailable(operator()).Status.DaemonSets).To(HaveLen(n))
	m.rest()
	m.stop()
	wipe()
	return len(m.All()) - idle
}

func liveHeap() float64 {
	runtime.GC()
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc) / (1 << 20)
}

var _ = Describe("scale", Label("long"), func() {
	BeforeEach(onlyWhenAsked)

	It("converges 100 pools with at most 12 times the requests of 10", func() {
		ten, hundred := requestsToConverge(10), requestsToConverge(100)
		AddReportEntry("API requests", fmt.Sprintf("10 pools: %d, 100 pools: %d, ratio %.1f", ten, hundred, float64(hundred)/float64(ten)))
		Expect(hundred).To(BeNumerically("<=", 12*ten))
	})

	It("does not grow with the pods of the cluster", func() {
		const pods = 5000
		m := install()
		before := liveHeap()
		DeferCleanup(admin.DeleteAllOf, ctx, &corev1.Pod{}, client.InNamespace("default"))
		for i := range pods {
			create(pod([]string{"default", namespace}[i%2], fmt.Sprint("pod-", i)))
		}
		m.rest()
		after := liveHeap()

		By("measuring what a cache of those pods would cost")
		var all corev1.PodList
		Expect(admin.List(ctx, &all)).To(Succeed())
		baseline := liveHeap() - after
		Expect(all.Items).To(HaveLen(pods))
		AddReportEntry("Live heap", fmt.Sprintf("no pods: %.1f MiB, %d pods: %.1f MiB; holding those pods: %.1f MiB more", before, pods, after, baseline))
		Expect(after - before).To(BeNumerically("<", baseline/10))
	})
})
