// Package clusterapi makes a lab into a management cluster: Cluster API's own core, kubeadm
// bootstrap and kubeadm control-plane managers, with the inmemory module as their provider.
package clusterapi

import (
	"context"
	"crypto/x509/pkix"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/envtest"

	"github.com/nearside-operator/nearside/internal/text/limits"
	"github.com/nearside-operator/nearside/internal/text/yamlfile"
	"github.com/nearside-operator/nearside/lab/internal/assets"
	"github.com/nearside-operator/nearside/lab/internal/cluster"
	"github.com/nearside-operator/nearside/lab/internal/controlplane"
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

func (m *Management) startManager(ctx context.Context, name, webhooks string) error {
	host, dir := m.NewAddress(), filepath.Join(m.Dir, "cluster-api-"+name)
	port, err := controlplane.FreePort(ctx, host)
	if err != nil {
		return err
	}
	pair, err := m.Authority.Issue(pkix.Name{CommonName: name}, host)
	if err := errors.Join(err, os.Mkdir(dir, 0o700),
		os.WriteFile(filepath.Join(dir, "tls.crt"), pair.Cert, 0o600), os.WriteFile(filepath.Join(dir, "tls.key"), pair.Key, 0o600)); err != nil {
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
	address := net.JoinHostPort(host, port)
	if err := m.Await(ctx, "its webhooks", func(ctx context.Context) error {
		_, _, err := cluster.Get(ctx, "https://"+address, "")
		return err
	}); err != nil {
		return err
	}
	return m.registerWebhooks(ctx, name, webhooks, address)
}

func (m *Management) registerWebhooks(ctx context.Context, name, file, address string) error {
	documents, err := yamlfile.Read(file, limits.Strict)
	if err != nil {
		return err
	}
	var mutating admissionv1.MutatingWebhookConfiguration
	var validating admissionv1.ValidatingWebhookConfiguration
	if len(documents) != 2 {
		return fmt.Errorf("%s: want a mutating and a validating configuration", file)
	}
	if err := errors.Join(json.Unmarshal(documents[0].JSON, &mutating), json.Unmarshal(documents[1].JSON, &validating)); err != nil {
		return err
	}
	point := func(c *admissionv1.WebhookClientConfig) {
		*c = admissionv1.WebhookClientConfig{URL: new("https://" + address + *c.Service.Path), CABundle: m.Authority.PEM}
	}
	for i := range mutating.Webhooks {
		point(&mutating.Webhooks[i].ClientConfig)
	}
	for i := range validating.Webhooks {
		point(&validating.Webhooks[i].ClientConfig)
	}
	mutating.Name, validating.Name = "cluster-api-"+name, "cluster-api-"+name
	return errors.Join(m.Client.Create(ctx, &mutating), m.Client.Create(ctx, &validating))
}
