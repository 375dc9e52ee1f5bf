package cli

import (
	"cmp"
	"errors"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/nearside-operator/nearside/internal/version"
)

// fallbackServer is what kubectl's libraries give when nothing names a server. Whatever listens there is not the user's cluster.
const fallbackServer = "http://localhost:8080"

var (
	errNoKubeconfig = errors.New("there is no kubeconfig; give one with --kubeconfig, or read a snapshot with --from, or a fleet file with --fleet")
	errNoServer     = errors.New("the kubeconfig selects no cluster; choose one of its contexts with --context, or with `kubectl config use-context`")
)

// namespace returns the namespace of -n, with explicit set, or else that of the kubeconfig's context.
func (a *app) namespace() (name string, explicit bool, err error) {
	if name := *a.kube.Namespace; name != "" {
		return name, true, nil
	}
	// The kubeconfig's namespace does not apply to a file, which may be of another cluster.
	if a.offline() {
		return "default", false, nil
	}
	name, _, err = a.kube.ToRawKubeConfigLoader().Namespace()
	return name, false, explainConfig(err)
}

func (a *app) restConfig() (*rest.Config, error) {
	config, err := a.kube.ToRESTConfig()
	if err != nil {
		return nil, explainConfig(err)
	}
	if config.Host == fallbackServer {
		if err := a.checkServerIsNamed(); err != nil {
			return nil, err
		}
	}
	// The client needs no rate limit, since it reads a list's pages one after another.
	config.QPS, config.UserAgent, config.WarningHandler = -1, "kubectl-numa/"+version.Version, rest.NoWarnings{}
	return config, nil
}

// checkServerIsNamed lets a user name the fallback's address, as for kubectl proxy.
func (a *app) checkServerIsNamed() error {
	raw, err := a.kube.ToRawKubeConfigLoader().RawConfig()
	if err != nil {
		return explainConfig(err)
	}
	name := *a.kube.ClusterName
	if context := raw.Contexts[cmp.Or(*a.kube.Context, raw.CurrentContext)]; context != nil {
		name = cmp.Or(name, context.Cluster)
	}
	switch cluster := raw.Clusters[name]; {
	case *a.kube.APIServer != "", cluster != nil && cluster.Server != "":
		return nil
	case len(raw.Clusters) == 0:
		return errNoKubeconfig
	}
	return errNoServer
}

func explainConfig(err error) error {
	if clientcmd.IsEmptyConfig(err) {
		return errNoKubeconfig
	}
	return err
}
