package plugin

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/prometheus/client_golang/prometheus"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework"

	"github.com/nearside-operator/nearside/internal/ledger"
	"github.com/nearside-operator/nearside/internal/ledger/ledgertest"
)

// This spec has the goroutines of a running scheduler, for the race detector to watch.
var _ = It("fills each zone exactly while binds, pod events, reports, the selection and scrapes run side by side", func(ctx SpecContext) {
	const nodes, rounds = 6, 3
	s := &scene{}
	for i := range nodes {
		s.reports = append(s.reports, ledgertest.Machine(fmt.Sprint("node-", i), zone{CPUs: 8}, zone{CPUs: 8}))
	}
	r := s.rig(ctx, Default)
	r.plugin.evicts = true
	running, stop := context.WithCancel(ctx)
	var background sync.WaitGroup
	defer background.Wait()
	defer stop()
	r.watch(running)

	registry := prometheus.NewRegistry()
	registry.MustRegister(r.plugin.cache)
	for _, disturb := range []func(i int){
		func(i int) { r.plugin.cache.SetReport(s.reports[i%nodes].Node, ledger.NewReport(s.reports[i%nodes])) },
		func(i int) { r.plugin.cache.Select([]ledger.Selection{{}, ledger.EveryNode()}[i%2]) },
		func(int) { Expect(registry.Gather()).NotTo(BeEmpty()) },
	} {
		background.Go(func() {
			defer GinkgoRecover()
			for i := 0; running.Err() == nil; i++ {
				disturb(i)
				time.Sleep(time.Millisecond)
			}
		})
	}

	pods := r.client.CoreV1().Pods(metav1.NamespaceDefault)
	for round := range rounds {
		var binds sync.WaitGroup
		var bound atomic.Int32
		var names []string
		for i := range 3 * nodes {
			// No zone has room for two of these. Unlike pods have to be bound in turn.
			pod := ledgertest.Pod(fmt.Sprint("pod-", round, "-", i), zone{CPUs: 5 + i%2})
			Expect(pods.Create(ctx, pod, metav1.CreateOptions{})).Error().NotTo(HaveOccurred())
			names = append(names, pod.Name)
			if state, node := r.reserve(ctx, pod); node != "" {
				binds.Go(func() {
					defer GinkgoRecover()
					Expect(r.plugin.Bind(ctx, state, pod, node)).To(BeNil())
					bound.Add(1)
				})
			}
		}
		binds.Wait()
		Expect(bound.Load()).To(BeEquivalentTo(2 * nodes))
		for _, name := range names {
			Expect(pods.Delete(ctx, name, metav1.DeleteOptions{})).To(Succeed())
		}
		for _, report := range s.reports {
			Eventually(r.plugin.cache.Holders).WithArguments(report.Node).WithTimeout(time.Minute).Should(BeEmpty())
		}
	}
}, SpecTimeout(3*time.Minute))

// watch feeds the cache from the fake client. A stand-in for an API server without CRDs answers for custom resources.
func (r *rig) watch(ctx context.Context) {
	server := httptest.NewServer(http.NotFoundHandler())
	DeferCleanup(server.Close)
	for _, node := range r.nodes {
		Expect(r.client.Tracker().Add(node.Node())).To(Succeed())
	}
	r.plugin.post = func(ctx context.Context, binding *corev1.Binding) error {
		pods := r.client.CoreV1().Pods(binding.Namespace)
		pod, err := pods.Get(ctx, binding.Name, metav1.GetOptions{})
		if err == nil {
			pod.Spec.NodeName, pod.ResourceVersion = binding.Target.Name, "unordered"
			_, err = pods.Update(ctx, pod, metav1.UpdateOptions{})
		}
		return err
	}
	Expect(r.plugin.cache.Watch(ctx, r.informers, &rest.Config{Host: server.URL})).To(Succeed())
	r.informers.Start(ctx.Done())
	Expect(r.plugin.cache.CatchUp(ctx)).To(Succeed())
}

// reserve runs a scheduling cycle, with the nodes filtered and scored in parallel. It returns no node if the pod waits.
func (r *rig) reserve(ctx context.Context, pod *corev1.Pod) (state fwk.CycleState, chosen string) {
	state = r.begin(ctx, Default, pod)
	statuses := make([]*fwk.Status, len(r.nodes))
	r.Parallelizer().Until(ctx, len(r.nodes), func(i int) {
		statuses[i] = r.RunFilterPlugins(ctx, state, pod, r.nodes[i])
		r.plugin.Score(ctx, state, pod, r.nodes[i])
	}, Name)
	refusals := framework.NewDefaultNodeToStatus()
	for i, node := range r.nodes {
		name := node.Node().Name
		if statuses[i].IsSuccess() {
			Expect(r.plugin.Reserve(ctx, state, pod, name)).To(BeNil())
			return state, name
		}
		refusals.Set(name, statuses[i])
	}
	_, status := r.plugin.PostFilter(ctx, state, pod, refusals)
	Expect(status.Message()).To(ContainSubstring("cannot align container"))
	return state, ""
}
