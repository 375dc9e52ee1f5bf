package cluster

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"net"
	"os"
	"path/filepath"
	"strconv"

	"sigs.k8s.io/controller-runtime/pkg/envtest"

	"github.com/nearside-operator/nearside/lab/internal/process"
)

// Controller is another project's manager, which runs beside the lab as its administrator.
type Controller struct {
	// Name is that of its log and of its webhook configurations.
	Name string
	Path string
	// Webhooks is a manifest with one mutating and one validating configuration.
	Webhooks string
	// Args returns the arguments that make it serve the webhooks there.
	Args func(Serving) ([]string, error)
}

// Serving is where a controller is to serve its webhooks.
type Serving struct {
	Host, CertDir string
	Port          int
}

// StartController registers the controller's webhooks once it serves them. The caller ends the process.
func (l *Lab) StartController(ctx context.Context, c Controller) (*process.Process, error) {
	webhooks := envtest.WebhookInstallOptions{Paths: []string{c.Webhooks}, LocalServingHost: l.NewAddress()}
	if err := webhooks.PrepWithoutInstalling(); err != nil {
		return nil, err
	}
	defer func() { _ = webhooks.Cleanup() }()
	serving := Serving{Host: webhooks.LocalServingHost, Port: webhooks.LocalServingPort, CertDir: filepath.Join(l.Dir, c.Name)}
	if err := os.CopyFS(serving.CertDir, os.DirFS(webhooks.LocalServingCertDir)); err != nil {
		return nil, err
	}
	args, err := c.Args(serving)
	if err != nil {
		return nil, err
	}
	p, err := process.Start(process.Spec{Path: c.Path, Args: args, Env: []string{"KUBECONFIG=" + l.Kubeconfig}, Log: l.LogFile(c.Name)})
	if err != nil {
		return nil, err
	}
	if err := l.registerWebhooks(ctx, c.Name, &webhooks); err != nil {
		p.Kill()
		return nil, err
	}
	return p, nil
}

func (l *Lab) registerWebhooks(ctx context.Context, name string, webhooks *envtest.WebhookInstallOptions) error {
	dialer := tls.Dialer{Config: &tls.Config{RootCAs: x509.NewCertPool()}}
	dialer.Config.RootCAs.AppendCertsFromPEM(webhooks.LocalServingCAData)
	if err := l.Await(ctx, "the webhooks of "+name, func(ctx context.Context) error {
		conn, err := dialer.DialContext(ctx, "tcp", net.JoinHostPort(webhooks.LocalServingHost, strconv.Itoa(webhooks.LocalServingPort)))
		if err != nil {
			return err
		}
		return conn.Close()
	}); err != nil {
		return err
	}
	// The projects' files all give their configurations the same names.
	webhooks.MutatingWebhooks[0].Name, webhooks.ValidatingWebhooks[0].Name = name, name
	return webhooks.Install(l.Config)
}
