// Package clusterapi makes a lab into a management cluster: Cluster API's own core, kubeadm
// bootstrap and kubeadm control-plane managers, with the inmemory module as their provider.
package clusterapi

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strconv"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nearside-operator/nearside/internal/testcluster/install"
	"github.com/nearside-operator/nearside/lab/internal/assets"
	"github.com/nearside-operator/nearside/lab/internal/cluster"
)

// ManagersEnv names the directory of the programs core, bootstrap, controlplane and clusterctl. `make cluster-api` builds them.
const ManagersEnv = "NEARSIDE_CLUSTER_API"

// managers has each program's directory in Cluster API's source.
var managers = map[string]string{"core": "core", "bootstrap": "bootstrap/kubeadm", "controlplane": "controlplane/kubeadm"}

// StartManagers installs Cluster API's webhooks and any missing CRDs, and runs its managers as the administrator.
func (m *Management) StartManagers(ctx context.Context) error {
	source, err := sourceDir(ctx)
	if err != nil {
		return err
	}
	if !m.initialized {
		if err := m.installCRDs(source); err != nil {
			return err
		}
	}
	for name, dir := range managers {
		if err := m.startManager(ctx, name, filepath.Join(source, dir, "config", "webhook", "manifests.yaml")); err != nil {
			return fmt.Errorf("starting Cluster API's %s manager: %w", name, err)
		}
	}
	return nil
}

func sourceDir(ctx context.Context) (string, error) {
	if os.Getenv(ManagersEnv) == "" {
		return "", fmt.Errorf("%s does not name Cluster API's programs; use `make demo-inmemory` or `make test-inmemory`", ManagersEnv)
	}
	return assets.ModuleDir(ctx, "../hack/tools/cluster-api", "sigs.k8s.io/cluster-api")
}

func (m *Management) installCRDs(source string) error {
	var crds []*apiextensionsv1.CustomResourceDefinition
	for _, dir := range managers {
		read, err := readCRDs(filepath.Join(source, dir))
		if err != nil {
			return err
		}
		crds = append(crds, read...)
	}
	return m.InstallCRDs(crds...)
}

// readCRDs reads those of one manager, and adds the label that a release has.
func readCRDs(dir string) ([]*apiextensionsv1.CustomResourceDefinition, error) {
	crds, err := install.StoredCRDs(filepath.Join(dir, "config", "crd", "bases"))
	for _, crd := range crds {
		metav1.SetMetaDataLabel(&crd.ObjectMeta, "cluster.x-k8s.io/v1beta2", crd.Spec.Versions[0].Name)
	}
	return crds, err
}

func (m *Management) startManager(ctx context.Context, name, manifests string) error {
	p, err := m.StartController(ctx, cluster.Controller{
		Name: "cluster-api-" + name, Path: filepath.Join(os.Getenv(ManagersEnv), name), Webhooks: manifests,
		Args: func(s cluster.Serving) ([]string, error) {
			return []string{
				"--webhook-port=" + strconv.Itoa(s.Port), "--webhook-cert-dir=" + s.CertDir,
				"--health-addr=0", "--diagnostics-address=0", "--feature-gates=ClusterTopology=true",
			}, nil
		},
	})
	if err != nil {
		return err
	}
	m.managers = append(m.managers, p)
	return nil
}
