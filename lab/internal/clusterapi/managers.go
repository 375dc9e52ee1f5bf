// Package clusterapi makes a lab into a management cluster: Cluster API's own core, kubeadm
// bootstrap and kubeadm control-plane managers, with the inmemory module as their provider.
package clusterapi

import (
	"context"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/envtest"

	"crypto/tls"
	"crypto/x509"
	"strconv"

	"github.com/nearside-operator/nearside/lab/internal/assets"
	"github.com/nearside-operator/nearside/lab/internal/process"
)

// ManagersEnv names the directory of the programs core, bootstrap and controlplane. `make cluster-api` builds them.
const ManagersEnv = "NEARSIDE_CLUSTER_API"

// managers has each program's directory in Cluster API's source.
var managers = map[string]string{"core": "core", "bootstrap": "bootstrap/kubeadm", "controlplane": "controlplane/kubeadm"}

// StartManagers installs Cluster API's CRDs and webhooks, and runs its managers as the administrator.
func (m *Management) StartManagers(ctx context.Context) error {
	if os.Getenv(ManagersEnv) == "" {
		return fmt.Errorf("%s does not name Cluster API's managers; use `make demo-inmemory` or `make test-inmemory`", ManagersEnv)
	}
	source, err := assets.ModuleDir(ctx, "../hack/tools/cluster-api", "sigs.k8s.io/cluster-api")
	if err != nil {
		return err
	}
	var crds []*apiextensionsv1.CustomResourceDefinition
	for _, dir := range managers {
		read, err := readCRDs(filepath.Join(source, dir, "config", "crd", "bases"))
		crds = append(crds, read...)
		if err != nil {
			return err
		}
	}
	if err := m.InstallCRDs(crds...); err != nil {
		return err
	}
	for name, dir := range managers {
		if err := m.startManager(ctx, name, filepath.Join(source, dir, "config", "webhook", "manifests.yaml")); err != nil {
			return fmt.Errorf("starting Cluster API's %s manager: %w", name, err)
		}
	}
	return nil
}

// readCRDs keeps only the stored version, which saves conversion webhooks, and adds the label that a release has.
func readCRDs(dir string) ([]*apiextensionsv1.CustomResourceDefinition, error) {
	options := &envtest.CRDInstallOptions{Paths: []string{dir}, ErrorIfPathMissing: true}
	err := envtest.ReadCRDFiles(options)
	for _, crd := range options.CRDs {
		crd.Spec.Versions = slices.DeleteFunc(crd.Spec.Versions, func(v apiextensionsv1.CustomResourceDefinitionVersion) bool { return !v.Storage })
		metav1.SetMetaDataLabel(&crd.ObjectMeta, "cluster.x-k8s.io/v1beta2", crd.Spec.Versions[0].Name)
	}
	return options.CRDs, err
}

func (m *Management) startManager(ctx context.Context, name, manifests string) error {
	webhooks := envtest.WebhookInstallOptions{Paths: []string{manifests}, LocalServingHost: m.NewAddress()}
	if err := webhooks.PrepWithoutInstalling(); err != nil {
		return err
	}
	dir, port := filepath.Join(m.Dir, "cluster-api-"+name), strconv.Itoa(webhooks.LocalServingPort)
	defer func() { _ = webhooks.Cleanup() }()
	if err := os.CopyFS(dir, os.DirFS(webhooks.LocalServingCertDir)); err != nil {
		return err
	}
	p, err := process.Start(process.Spec{
		Path: filepath.Join(os.Getenv(ManagersEnv), name), Env: []string{"KUBECONFIG=" + m.Kubeconfig}, Log: m.LogFile("cluster-api-" + name),
		Args: []string{
			"--webhook-port=" + port, "--webhook-cert-dir=" + dir, "--health-addr=0", "--diagnostics-address=0", "--feature-gates=ClusterTopology=true",
		},
	})
	if err != nil {
		return err
	}
	m.managers = append(m.managers, p)
	dialer := tls.Dialer{Config: &tls.Config{RootCAs: x509.NewCertPool()}}
	dialer.Config.RootCAs.AppendCertsFromPEM(webhooks.LocalServingCAData)
	if err := m.Await(ctx, "its webhooks", func(ctx context.Context) error {
		conn, err := dialer.DialContext(ctx, "tcp", net.JoinHostPort(webhooks.LocalServingHost, port))
		if err != nil {
			return err
		}
		return conn.Close()
	}); err != nil {
		return err
	}
	// The three managers' files give their configurations the same names.
	webhooks.MutatingWebhooks[0].Name, webhooks.ValidatingWebhooks[0].Name = "cluster-api-"+name, "cluster-api-"+name
	return webhooks.Install(m.Config)
}
