package cloud

import (
	"context"
	"sync"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/types"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nearside-operator/nearside/internal/module/nodes/cloud/cloudtest"
	"github.com/nearside-operator/nearside/internal/operator/condition"
)

const cluster = "prod.k8s.local"

func TestCloud(t *testing.T) {
	RegisterFailHandler(Fail)
	cloudtest.Confine(t)
	RunSpecs(t, "Clouds and state stores")
}

// at returns the options for a stand-in.
func at(url string) Options {
	return Options{
		ClusterName: cluster, Region: cloudtest.Region, Project: cloudtest.Project, Endpoint: url, StoreEndpoint: url,
		CallTimeout: time.Minute, CallsPerSecond: 1000,
	}
}

func open(name string, options Options) Identifier {
	GinkgoHelper()
	identifier, err := Open(GinkgoT().Context(), name, options)
	Expect(err).NotTo(HaveOccurred())
	return identifier
}

func node(name, providerID string) *corev1.Node {
	return &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: corev1.NodeSpec{ProviderID: providerID}}
}

// identifyAll asks about all nodes at once.
func identifyAll(ctx context.Context, identifier Identifier, nodes ...*corev1.Node) []error {
	errs := make([]error, len(nodes))
	var asking sync.WaitGroup
	for i, node := range nodes {
		asking.Go(func() { _, errs[i] = identifier.Identify(ctx, node) })
	}
	asking.Wait()
	return errs
}

// failWith matches an error by its reason and a part of its message.
func failWith(reason, text string) types.GomegaMatcher {
	return And(HaveOccurred(), WithTransform(func(err error) string {
		_, reason, message := condition.Summarize(err)
		return reason + ": " + message
	}, And(HavePrefix(reason+": "), ContainSubstring(text))))
}

var _ = It("names the clouds that it has when asked for another", func(ctx SpecContext) {
	Expect(Open(ctx, "azure", Options{})).Error().To(MatchError(`"azure" is not a supported cloud; use one of aws, gce`))
})
