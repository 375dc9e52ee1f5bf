package toggle_test

import (
	"context"
	"net/http"
	"slices"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"golang.org/x/sync/errgroup"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nearside-operator/nearside/internal/kubectl/toggle"
	"github.com/nearside-operator/nearside/internal/module"
	"github.com/nearside-operator/nearside/internal/testcluster"
	. "github.com/nearside-operator/nearside/internal/testcluster/helpers"
)

func command(on bool, names ...string) toggle.Request {
	request := toggle.Request{On: on}
	for _, name := range names {
		request.Modules = append(request.Modules, module.Module{Name: name})
	}
	return request
}

// consistentlyOn returns the modules that are on, which must be just those with a binding.
func consistentlyOn(ctx context.Context) []string {
	GinkgoHelper()
	var bound []string
	for _, m := range module.Known {
		err := admin.Get(ctx, client.ObjectKey{Name: m.ClusterRoleBinding()}, &rbacv1.ClusterRoleBinding{})
		Expect(client.IgnoreNotFound(err)).To(Succeed())
		if err == nil {
			bound = append(bound, m.Name)
		}
	}
	Expect(Must(toggle.Listed(ctx, admin, "")).Names()).To(ConsistOf(bound))
	return bound
}

// interrupted runs a command, and other before the command's nth request. It reports whether there were that many.
func interrupted(ctx context.Context, request toggle.Request, n int, other func()) bool {
	GinkgoHelper()
	counting := rest.CopyConfig(config)
	counting.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return testcluster.RoundTripper(func(r *http.Request) (*http.Response, error) {
			n--
			if n == 0 {
				other()
			}
			return next.RoundTrip(r)
		})
	})
	Must(toggle.Run(ctx, Must(client.New(counting, client.Options{Scheme: toggle.Scheme(), Mapper: admin.RESTMapper()})), request))
	return n <= 0
}

var _ = DescribeTableSubtree("commands at the same time", func(underOLM bool) {
	BeforeEach(func(ctx SpecContext) {
		if underOLM {
			ownByOLM(ctx)
			subscribe(ctx, "ours", "nearside.v1.0.0")
		}
	})

	DescribeTable("lose no change, at whichever request of one the other comes",
		func(ctx SpecContext, before []string, one, other toggle.Request, want OmegaMatcher) {
			for n := 1; ; n++ {
				Must(toggle.Run(ctx, admin, command(false, slices.DeleteFunc(consistentlyOn(ctx), func(name string) bool { return slices.Contains(before, name) })...)))
				Must(toggle.Run(ctx, admin, command(true, before...)))
				if !interrupted(ctx, one, n, func() { Must(toggle.Run(ctx, admin, other)) }) {
					break
				}
				Expect(consistentlyOn(ctx)).To(want, "before request %d", n)
			}
		},
		Entry("two that disable", []string{"nodes", "spp"}, command(false, "nodes"), command(false, "spp"), BeEmpty()),
		Entry("two that enable the same", []string{}, command(true, "nodes", "spp"), command(true, "spp"), ConsistOf("nodes", "spp")),
		Entry("one that enables what the other disables", []string{"spp"}, command(true, "nodes"), command(false, "nodes"), ContainElement("spp")),
		Entry("one that disables what the other enables", []string{"nodes", "spp"}, command(false, "nodes"), command(true, "nodes"), ContainElement("spp")),
	)

	It("all succeed, also when they contradict each other", func(ctx SpecContext) {
		Must(toggle.Run(ctx, admin, command(true, "nodes", "spp")))
		var all errgroup.Group
		for _, request := range []toggle.Request{
			command(false, "nodes"), command(false, "spp"), command(true, "disks"), command(true, "kueue"),
			command(true, "tokens"), command(false, "tokens"), command(true, "tokens"), command(false, "tokens"),
		} {
			all.Go(func() error {
				_, err := toggle.Run(ctx, admin, request)
				return err
			})
		}
		Expect(all.Wait()).To(Succeed())
		Expect(consistentlyOn(ctx)).To(Or(ConsistOf("disks", "kueue"), ConsistOf("disks", "kueue", "tokens")))
	})
},
	Entry("with a Deployment", false),
	Entry("with a Subscription", true),
)
