package nodes

import (
	"context"
	"fmt"
	"path"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/go-logr/logr"
	. "github.com/onsi/gomega"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nearside-operator/nearside/internal/module/nodes/cloud/cloudtest"
)

const (
	joiners   = 1000
	mostCalls = 20
)

// callPerNode is the baseline: the fewest calls that an identifier makes if it does not batch.
type callPerNode struct{ *ec2.Client }

func (c callPerNode) Identify(ctx context.Context, node *corev1.Node) (*Identity, error) {
	_, err := c.DescribeInstances(ctx, &ec2.DescribeInstancesInput{InstanceIds: []string{path.Base(node.Spec.ProviderID)}})
	return &Identity{Labels: map[string]string{nodeRole: ""}}, err
}

// BenchmarkJoin counts the calls with which Nodes that register at once are labelled.
func BenchmarkJoin(b *testing.B) {
	ctrl.SetLogger(logr.Discard())
	startCluster(b)
	var ours, baseline int
	for b.Loop() {
		ours = join(b, func(ctx context.Context, mgr ctrl.Manager, url string) error {
			// Rate, deadline and period are the defaults.
			settings := configMap(files{"config.yaml": "cloud: aws\nclusterName: " + clusterName, "settings.yaml": fmt.Sprintf("{region: %s, endpoint: %q}", cloudtest.Region, url)})
			if err := client.IgnoreNotFound(admin.Delete(ctx, configMap(nil))); err != nil {
				return err
			}
			if err := admin.Create(ctx, settings); err != nil {
				return err
			}
			return Module.Setup(ctx, mgr, env)
		})
		baseline = join(b, func(_ context.Context, mgr ctrl.Manager, url string) error {
			r, err := NewNodeReconciler(mgr, callPerNode{ec2.New(ec2.Options{
				Region: cloudtest.Region, BaseEndpoint: &url, Credentials: credentials.NewStaticCredentialsProvider(cloudtest.AccessKeyID, cloudtest.SecretAccessKey, ""),
			})}, Options{RefreshPeriod: 1000 * time.Hour})
			if err != nil {
				return err
			}
			return r.SetupWithManager(mgr)
		})
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(ours), "calls")
	b.ReportMetric(float64(baseline), "baseline-calls")
	if ours > mostCalls {
		b.Errorf("%d nodes took %d calls; the target is at most %d", joiners, ours, mostCalls)
	}
}

// join returns the number of calls made by the time that all nodes are labelled.
func join(b *testing.B, setUp func(ctx context.Context, mgr ctrl.Manager, url string) error) int {
	g, standIn := NewWithT(b), cloudtest.NewEC2()
	defer standIn.Close()
	ctx, cancel := context.WithCancel(b.Context())
	defer cancel()
	mgr, err := newManager(ctx, asModule, logr.Discard())
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(setUp(ctx, mgr, standIn.URL)).To(Succeed())
	var manager, kubelets errgroup.Group
	manager.Go(func() error { return mgr.Start(ctx) })
	<-mgr.Elected()

	began := time.Now()
	kubelets.SetLimit(32)
	for i := range joiners {
		instance := worker(fmt.Sprintf("i-%017x", i))
		standIn.Put(instance)
		kubelets.Go(func() error { return admin.Create(ctx, newNode(instance.ID, instance.ProviderID())) })
	}
	g.Expect(kubelets.Wait()).To(Succeed())
	registered := time.Since(began)
	g.Eventually(func() (int, error) {
		labelled := &metav1.PartialObjectMetadataList{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "NodeList"}}
		err := admin.List(ctx, labelled, client.HasLabels{nodeRole})
		return len(labelled.Items), err
	}, 5*time.Minute, 500*time.Millisecond).Should(Equal(joiners))
	calls := len(standIn.Calls())
	b.Logf("%d nodes registered in %.1fs and labelled in %.1fs, with %d calls of DescribeInstances", joiners, registered.Seconds(), time.Since(began).Seconds(), calls)

	cancel()
	g.Expect(manager.Wait()).To(Succeed())
	g.Expect(admin.DeleteAllOf(b.Context(), &corev1.Node{})).To(Succeed())
	return calls
}
