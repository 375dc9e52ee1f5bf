package manager

import (
	"context"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	ctrlmanager "sigs.k8s.io/controller-runtime/pkg/manager"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/nearside-operator/nearside/internal/testcluster"
	. "github.com/nearside-operator/nearside/internal/testcluster/helpers"
)

// contender is a manager that has only the lease and one task.
type contender struct {
	ctrl.Manager
	requests *testcluster.Requests
	stop     context.CancelFunc
}

func contend(cluster *testcluster.Cluster, notBefore time.Time, task func(context.Context, ctrl.Manager) error) *contender {
	GinkgoHelper()
	config, requests := testcluster.Record(cluster.Config)
	l := Must(newLease(config, metav1.NamespaceDefault))
	l.notBefore = notBefore
	options := ctrl.Options{Metrics: metricsserver.Options{BindAddress: "0"}, GracefulShutdownTimeout: new(3 * time.Second)}
	config = l.govern(config, &options)
	mgr := Must(ctrl.NewManager(config, options))
	Expect(mgr.Add(ctrlmanager.RunnableFunc(func(ctx context.Context) error { return task(ctx, mgr) }))).To(Succeed())
	ctx, stop := context.WithCancel(context.Background())
	done := make(chan struct{})
	go func() {
		defer close(done)
		defer l.release(ctx)
		_ = mgr.Start(ctx) // fails if the task overruns
	}()
	DeferCleanup(func() {
		stop()
		Eventually(done).Should(BeClosed())
	})
	return &contender{mgr, requests, stop}
}

func leaseSpecs(cluster func() *testcluster.Cluster) {
	idle := func(context.Context, ctrl.Manager) error { return nil }
	write := func(mgr ctrl.Manager) error {
		return mgr.GetClient().Create(context.Background(), &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "default", GenerateName: "written-"}})
	}

	It("renews it far less often than a standby looks, and hands over after its last write", func() {
		saved := make(chan error, 1)
		leader := contend(cluster(), time.Time{}, func(ctx context.Context, mgr ctrl.Manager) error {
			<-ctx.Done()
			time.Sleep(time.Second)
			saved <- write(mgr)
			return nil
		})
		Eventually(leader.Elected()).Should(BeClosed())
		standby := contend(cluster(), time.Time{}, idle)
		Eventually(func() int { return len(standby.requests.All()) }).WithTimeout(renewInterval).Should(BeNumerically(">=", 4))
		Expect(len(leader.requests.Writes())).To(BeNumerically("<=", 2))
		Expect(standby.Elected()).NotTo(BeClosed())

		leader.stop()
		Eventually(standby.Elected()).WithTimeout(leaseDuration / 2).Should(BeClosed())
		Expect(saved).To(Receive(Succeed()))
	})

	It("hands over although a task does not stop, and refuses its writes from then on", func(ctx SpecContext) {
		leader := contend(cluster(), time.Time{}, func(context.Context, ctrl.Manager) error { <-ctx.Done(); return nil })
		Eventually(leader.Elected()).Should(BeClosed())
		Expect(write(leader)).To(Succeed())
		standby := contend(cluster(), time.Time{}, idle)
		leader.stop()
		Eventually(standby.Elected()).WithTimeout(leaseDuration / 2).Should(BeClosed())
		Expect(write(leader)).To(MatchError(errStopped))
	})

	It("does not take it while it is held back", func() {
		Consistently(contend(cluster(), time.Now().Add(time.Hour), idle).Elected(), "1s").ShouldNot(BeClosed())
	})
}
