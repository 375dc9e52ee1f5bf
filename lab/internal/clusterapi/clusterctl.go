package clusterapi

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/yaml"

	"github.com/nearside-operator/nearside/internal/module/inmemory/inmemorytest"
)

// ProviderEnv names the directory with the files of `make dist-clusterctl`. Its path ends in infrastructure-nearside/VERSION.
const ProviderEnv = "NEARSIDE_PROVIDER"

// upstream has how clusterctl knows each of the managers.
var upstream = map[string]struct{ name, kind, label, flag string }{
	"core":         {"cluster-api", "CoreProvider", "cluster-api", "--core"},
	"bootstrap":    {"kubeadm", "BootstrapProvider", "bootstrap-kubeadm", "--bootstrap"},
	"controlplane": {"kubeadm", "ControlPlaneProvider", "control-plane-kubeadm", "--control-plane"},
}

// initialize runs `clusterctl init` on local repositories. Nearside's is the one that we release. Those of Cluster API have
// its CRDs and no Deployment, since a lab runs no images; StartManagers runs the programs.
func (m *Management) initialize(ctx context.Context) error {
	source, err := sourceDir(ctx)
	if err != nil {
		return err
	}
	_, version, _ := strings.Cut(filepath.Base(source), "@")
	ours := os.Getenv(ProviderEnv)
	config := fmt.Sprintf("providers:\n- {name: nearside, type: InfrastructureProvider, url: %q}\n", filepath.Join(ours, "infrastructure-components.yaml"))
	args := []string{"init", "--infrastructure", "nearside:" + filepath.Base(ours), "--wait-providers"}
	for manager, provider := range upstream {
		components, err := m.writeProvider(source, manager, version)
		if err != nil {
			return err
		}
		config += fmt.Sprintf("- {name: %s, type: %s, url: %q}\n", provider.name, provider.kind, components)
		args = append(args, provider.flag, provider.name+":"+version)
	}
	// All that clusterctl asks of cert-manager is that an Issuer and a Certificate can be created, so two CRDs stand in for it.
	const standInVersion = "v1.0.0"
	standIn := inmemorytest.SchemalessCRDs(schema.GroupVersion{Group: "cert-manager.io", Version: "v1"}, "Issuer", "Certificate")
	certManager, err := m.writeComponents("cert-manager", standInVersion, standIn)
	config += fmt.Sprintf("cert-manager: {url: %q, version: %s}\n", certManager, standInVersion)
	if err := errors.Join(err, os.WriteFile(m.clusterctlConfig(), []byte(config), 0o600)); err != nil {
		return err
	}
	_, err = m.Clusterctl(ctx, args...)
	m.initialized = err == nil
	return err
}

func (m *Management) clusterctlConfig() string { return filepath.Join(m.Dir, "clusterctl.yaml") }

func (m *Management) writeProvider(source, manager, version string) (components string, err error) {
	crds, err := readCRDs(filepath.Join(source, managers[manager]))
	if err != nil {
		return "", err
	}
	if components, err = m.writeComponents(upstream[manager].label, version, crds); err != nil {
		return "", err
	}
	metadata, err := os.ReadFile(filepath.Join(source, "metadata.yaml"))
	return components, errors.Join(err, os.WriteFile(filepath.Join(filepath.Dir(components), "metadata.yaml"), metadata, 0o600))
}

// writeComponents writes a namespace and CRDs where clusterctl expects a release's file, and returns its path.
func (m *Management) writeComponents(label, version string, crds []*apiextensionsv1.CustomResourceDefinition) (string, error) {
	components := fmt.Appendf(nil, "apiVersion: v1\nkind: Namespace\nmetadata:\n  name: %s\n", label)
	for _, crd := range crds {
		crd.SetGroupVersionKind(apiextensionsv1.SchemeGroupVersion.WithKind("CustomResourceDefinition"))
		document, err := yaml.Marshal(crd)
		if err != nil {
			return "", err
		}
		components = append(append(components, "---\n"...), document...)
	}
	path := filepath.Join(m.Dir, "repositories", label, version, "components.yaml")
	return path, errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, components, 0o600))
}

// Clusterctl runs the real clusterctl against a lab from StartWithClusterctl, and returns its standard output. It reaches nothing else.
func (m *Management) Clusterctl(ctx context.Context, args ...string) (string, error) {
	cmd := exec.CommandContext(ctx, filepath.Join(os.Getenv(ManagersEnv), "clusterctl"), args...)
	cmd.Args = append(cmd.Args, "--kubeconfig", m.Kubeconfig, "--config", m.clusterctlConfig())
	cmd.Env = []string{"HOME=" + m.Dir, "KUBECONFIG=" + m.Kubeconfig, "CLUSTERCTL_DISABLE_VERSIONCHECK=true", "GOPROXY=off"}
	var log bytes.Buffer
	cmd.Stderr = &log
	output, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("clusterctl %s: %w: %s", strings.Join(args, " "), err, bytes.TrimSpace(log.Bytes()))
	}
	return string(output), err
}
