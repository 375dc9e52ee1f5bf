package inmemory_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"strconv"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/nearside-operator/nearside/api/infrastructure/v1alpha1"
	"github.com/nearside-operator/nearside/internal/module/inmemory/inmemorytest"
	"github.com/nearside-operator/nearside/lab/internal/clusterapi"
)

var (
	managedClusters = flag.Int("clusters", 100, "how many clusters to give Cluster API's managers")
	managedFor      = flag.Duration("patience", 5*time.Minute, "how long they get to make them Available")
)

// cost is what the manager's process spent on each of some one-node clusters.
type cost struct{ seconds, cpuSeconds, residentBytes float64 }

// measure runs bringUp, which returns the number of clusters, in a new lab.
func measure(b *testing.B, install func(*clusterapi.Management) error, bringUp func(*clusterapi.Management) int) cost {
	g, ctx := NewWithT(b), b.Context()
	lab, err := clusterapi.Start(ctx, nil)
	g.Expect(err).NotTo(HaveOccurred())
	defer func() { g.Expect(lab.Stop()).To(Succeed()) }()
	g.Expect(install(lab)).To(Succeed())
	g.Expect(lab.AwaitProvider(ctx)).To(Succeed())
	before, err := lab.Metrics(ctx)
	g.Expect(err).NotTo(HaveOccurred())

	start := time.Now()
	count := float64(bringUp(lab))
	seconds := time.Since(start).Seconds()
	time.Sleep(10 * time.Second) // for every cluster to be saved
	after, err := lab.Metrics(ctx)
	g.Expect(err).NotTo(HaveOccurred())
	each := func(name string) float64 { return (after[name] - before[name]) / count }
	c := cost{seconds / count, each("process_cpu_seconds_total"), each("process_resident_memory_bytes")}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(seconds, "s")
	b.ReportMetric(1000*c.cpuSeconds, "cpu-ms/cluster")
	b.ReportMetric(c.residentBytes/1024, "rss-KiB/cluster")
	b.ReportMetric(each("go_goroutines"), "goroutines/cluster")
	return c
}

// BenchmarkProviderAlone has a stand-in for Cluster API make the objects, and hold a connection and a watch for each of its managers.
func BenchmarkProviderAlone(b *testing.B) {
	var baseline cost
	for _, count := range []int{100, 1000} {
		b.Run(strconv.Itoa(count), func(b *testing.B) {
			c := measure(b, func(lab *clusterapi.Management) error { return lab.InstallCRDs(inmemorytest.CRDs()...) }, func(lab *clusterapi.Management) int {
				var clusters errgroup.Group
				clusters.SetLimit(20)
				for i := range count {
					clusters.Go(func() error { return bringUpAlone(b.Context(), lab, fmt.Sprint("edge-", i)) })
				}
				NewWithT(b).Expect(clusters.Wait()).To(Succeed())
				return count
			})
			if baseline == (cost{}) {
				baseline = c
				return
			}
			// Linear growth makes these 1.
			b.ReportMetric(c.seconds/baseline.seconds, "x-time/cluster")
			b.ReportMetric(c.cpuSeconds/baseline.cpuSeconds, "x-cpu/cluster")
			b.ReportMetric(c.residentBytes/baseline.residentBytes, "x-rss/cluster")
		})
	}
}

func bringUpAlone(ctx context.Context, lab *clusterapi.Management, name string) error {
	cluster := inmemorytest.NewCluster(metav1.NamespaceDefault, name)
	machine := cluster.NewMachine("0", true)
	if err := errors.Join(cluster.Create(ctx, lab.Client), cluster.Initialize(ctx, lab.Client), machine.Create(ctx, lab.Client)); err != nil {
		return err
	}
	// Asking the workload cluster instead would charge the provider for our polling.
	if err := lab.Await(ctx, name, func(ctx context.Context) error {
		err := lab.Client.Get(ctx, client.ObjectKeyFromObject(machine.Infra), machine.Infra)
		if err == nil && !meta.IsStatusConditionTrue(machine.Infra.Status.Conditions, infrav1.ConditionReady) {
			err = errors.New("its machine is not Ready")
		}
		return err
	}); err != nil {
		return err
	}
	const managers = 3
	for range managers {
		workload, err := kubernetes.NewForConfig(cluster.Config()) // with a Proxy set, it shares no connection
		if err != nil {
			return err
		}
		if _, err := workload.CoreV1().Nodes().Get(ctx, machine.Infra.Name, metav1.GetOptions{}); err != nil {
			return err
		}
		if _, err := workload.CoreV1().Nodes().Watch(ctx, metav1.ListOptions{}); err != nil {
			return err
		}
	}
	return nil
}

// BenchmarkWithManagers shows how many clusters the real managers make Available in the time that they get.
func BenchmarkWithManagers(b *testing.B) {
	if os.Getenv(clusterapi.ManagersEnv) == "" {
		b.Skip("`make bench-inmemory` builds Cluster API's managers, and runs this")
	}
	g, ctx, created, available := NewWithT(b), b.Context(), 0, 0
	measure(b, func(lab *clusterapi.Management) error { return lab.StartManagers(ctx) }, func(lab *clusterapi.Management) int {
		deadline := time.Now().Add(*managedFor)
		for ; created < *managedClusters && time.Now().Before(deadline); created++ {
			g.Expect(lab.Apply(ctx, &clusterapi.Workload{Name: fmt.Sprint("edge-", created), Version: clusterapi.NewVersion, ControlPlane: 1})).To(Succeed())
		}
		for first := true; first || available < created && time.Now().Before(deadline); first = false {
			time.Sleep(3 * time.Second)
			var clusters clusterv1.ClusterList
			g.Expect(lab.Client.List(ctx, &clusters)).To(Succeed())
			available = 0
			for _, cluster := range clusters.Items {
				if meta.IsStatusConditionTrue(cluster.Status.Conditions, clusterv1.AvailableCondition) {
					available++
				}
			}
		}
		return created
	})
	b.ReportMetric(float64(created), "created")
	b.ReportMetric(float64(available), "available")
}
