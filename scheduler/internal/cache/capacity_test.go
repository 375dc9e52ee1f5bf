package cache

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	corelisters "k8s.io/client-go/listers/core/v1"
	toolscache "k8s.io/client-go/tools/cache"

	"github.com/nearside-operator/nearside/internal/ledger"
	"github.com/nearside-operator/nearside/internal/ledger/ledgertest"
	"github.com/nearside-operator/nearside/internal/numa"
	"github.com/nearside-operator/nearside/internal/wellknown"
)

// poolsOf returns a cache of nodes with two zones of 8 CPUs, 2 GPUs and pinned memory, in five pools.
func poolsOf(count int) *Cache {
	c := New("nearside", nil, func(map[string]*corev1.Pod) {})
	nodes := toolscache.NewIndexer(toolscache.MetaNamespaceKeyFunc, nil)
	c.nodeLister = corelisters.NewNodeLister(nodes)
	for i := range count {
		name := fmt.Sprint("worker-", i)
		_ = nodes.Add(&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}}) // a Node has a key
		report := ledgertest.Machine(name, zone{CPUs: 8, GPUs: 2}, zone{CPUs: 8, GPUs: 2})
		report.Config.MemoryPolicy = numa.MemoryPolicyStatic
		for id := range report.Zones {
			report.Zones[id].Memory = []numa.ZoneMemory{{Type: corev1.ResourceMemory, Capacity: 64 << 30, Allocatable: 64 << 30, Free: 64 << 30}}
		}
		c.SetReport(name, ledger.NewReport(report))
		podHandler{c}.OnAdd(exporter(func(pod *corev1.Pod) {
			pod.UID, pod.Spec.NodeName, pod.Labels[wellknown.PoolLabel] = types.UID(name), name, fmt.Sprint("pool-", i%5)
		}), true)
	}
	return c
}

func scraper(c *Cache, leads bool) func(encoding string) string {
	registry := prometheus.NewRegistry()
	registry.MustRegister(c.Capacity(func() bool { return leads }))
	handler := promhttp.HandlerFor(registry, promhttp.HandlerOpts{})
	return func(encoding string) string {
		request, response := httptest.NewRequest(http.MethodGet, "/metrics", nil), httptest.NewRecorder()
		request.Header.Set("Accept-Encoding", encoding)
		handler.ServeHTTP(response, request)
		return response.Body.String()
	}
}

var _ = Describe("The metrics of capacity", func() {
	It("add up the zones by pool, with the pods that are not reported yet", func() {
		c := poolsOf(6)
		for _, name := range []string{"a", "b"} {
			c.Reserve("worker-0", ledger.NewPod(ledgertest.Pod(name, zone{CPUs: 5, GPUs: 1})))
		}
		Expect(strings.Split(scraper(c, true)(""), "\n")).To(ContainElements(
			`nearside_scheduler_zone_free{node="worker-0",pool="pool-0",resource="cpu",zone="1"} 3`,
			`nearside_scheduler_zone_stranded{node="worker-0",pool="pool-0",resource="cpu",zone="1"} 3`,
			`nearside_scheduler_pool_allocatable{pool="pool-0",resource="cpu"} 32`,
			`nearside_scheduler_pool_free{pool="pool-0",resource="cpu"} 22`,
			`nearside_scheduler_pool_stranded{pool="pool-0",resource="example.com/gpu"} 1`,
			`nearside_scheduler_pool_stranded{pool="pool-1",resource="cpu"} 0`,
			`nearside_scheduler_stranded{resource="cpu"} 3`,
		))
	})

	It("leave the zones to the leader", func() {
		Expect(scraper(poolsOf(1), false)("")).To(And(ContainSubstring("pool_free"), Not(ContainSubstring("zone_"))))
	})

	It("leave out a node whose report cannot be used", func() {
		c := poolsOf(2)
		c.SetReport("worker-1", nil)
		Expect(scraper(c, true)("")).To(And(ContainSubstring("pool-0"), Not(ContainSubstring("pool-1"))))
	})
})

// BenchmarkScrape measures the metrics of capacity for 5,000 nodes, from their collection to the packed answer.
func BenchmarkScrape(b *testing.B) {
	c := poolsOf(5000)
	for _, role := range []string{"standby", "leader"} {
		b.Run(role, func(b *testing.B) {
			scrape := scraper(c, role == "leader")
			plain, packed := scrape(""), ""
			b.ReportAllocs()
			for b.Loop() {
				packed = scrape("gzip")
			}
			b.ReportMetric(float64(strings.Count(plain, "\nnearside_")), "series")
			b.ReportMetric(float64(len(plain))/1000, "kB")
			b.ReportMetric(float64(len(packed))/1000, "packed-kB")
		})
	}
}
