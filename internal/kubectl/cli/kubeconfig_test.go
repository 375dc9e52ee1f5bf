package cli

import (
	"os"
	"path/filepath"

	"github.com/onsi/ginkgo/v2"
	"github.com/onsi/gomega"
	"k8s.io/cli-runtime/pkg/genericclioptions"
)

// The specs run no command, so that nothing is dialled even if one fails.
var _ = ginkgo.Describe("The server", func() {
	const proxy = `
clusters: [{name: proxy, cluster: {server: "http://localhost:8080"}}]
contexts: [{name: proxy, context: {cluster: proxy}}, {name: dangling, context: {cluster: gone}}]
`
	serverOf := func(kubeconfig string, args ...string) (string, error) {
		path := filepath.Join(ginkgo.GinkgoT().TempDir(), "config")
		if kubeconfig != "" {
			gomega.Expect(os.WriteFile(path, []byte(kubeconfig), 0o600)).To(gomega.Succeed())
		}
		ginkgo.GinkgoT().Setenv("KUBECONFIG", path)
		ginkgo.GinkgoT().Setenv("KUBERNETES_SERVICE_HOST", "")
		a := &app{kube: genericclioptions.NewConfigFlags(true)}
		gomega.Expect(a.root().ParseFlags(args)).To(gomega.Succeed())
		config, err := a.restConfig()
		if err != nil {
			return "", err
		}
		return config.Host, nil
	}

	ginkgo.DescribeTable("is not guessed",
		func(want error, kubeconfig string, args ...string) {
			gomega.Expect(serverOf(kubeconfig, args...)).Error().To(gomega.MatchError(want))
		},
		ginkgo.Entry("without a kubeconfig", errNoKubeconfig, ""),
		ginkgo.Entry("with an empty one", errNoKubeconfig, "kind: Config"),
		ginkgo.Entry("with only a flag of another kind", errNoKubeconfig, "", "--request-timeout", "5s"),
		ginkgo.Entry("without a current context", errNoServer, proxy),
		ginkgo.Entry("for a context whose cluster is gone", errNoServer, proxy, "--context", "dangling"),
	)

	ginkgo.DescribeTable("can have the fallback's address",
		func(kubeconfig string, args ...string) {
			gomega.Expect(serverOf(kubeconfig, args...)).To(gomega.Equal(fallbackServer))
		},
		ginkgo.Entry("by --server", "", "--server", fallbackServer),
		ginkgo.Entry("by the current context", proxy+"current-context: proxy"),
		ginkgo.Entry("by --context", proxy, "--context", "proxy"),
		ginkgo.Entry("by --cluster", proxy, "--cluster", "proxy"),
	)
})
