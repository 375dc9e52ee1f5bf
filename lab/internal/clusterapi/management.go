package clusterapi

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	controlplanev1 "sigs.k8s.io/cluster-api/api/controlplane/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/nearside-operator/nearside/api/infrastructure/v1alpha1"
	"github.com/nearside-operator/nearside/lab/internal/cluster"
	"github.com/nearside-operator/nearside/lab/internal/process"
)

const managerDeployment = "deployment/numaresources-controller-manager"

// Management is a lab whose manager, the real program under its shipped RBAC, has the inmemory module on.
type Management struct {
	*cluster.Lab
	managers []*process.Process
	// initialized is set once clusterctl has installed Cluster API's CRDs.
	initialized bool
	// token may read the manager's metrics.
	token string
}

// Start returns a lab that has no Cluster API yet.
func Start(ctx context.Context, log io.Writer) (*Management, error) {
	return start(ctx, cluster.Options{Bare: true, Log: log})
}

// StartWithClusterctl returns a lab in which `clusterctl init` has installed Nearside and Cluster API's CRDs.
func StartWithClusterctl(ctx context.Context, log io.Writer) (*Management, error) {
	return start(ctx, cluster.Options{Bare: true, NoOperator: true, Log: log})
}

func start(ctx context.Context, options cluster.Options) (*Management, error) {
	lab, err := cluster.Start(ctx, options)
	if err != nil {
		return nil, err
	}
	m, scheme := &Management{Lab: lab}, lab.Client.Scheme()
	err = errors.Join(infrav1.AddToScheme(scheme), clusterv1.AddToScheme(scheme), controlplanev1.AddToScheme(scheme))
	if err == nil && options.NoOperator {
		err = m.initialize(ctx)
	}
	if err == nil {
		m.token, err = cluster.Token(ctx, m.Client, "scraper", "numaresources-metrics-reader")
	}
	if err == nil {
		err = m.roll(ctx, "kubectl numa enable inmemory")
	}
	if err != nil {
		return nil, errors.Join(lab.WithLogs(ctx, err), m.Stop())
	}
	return m, nil
}

// Stop ends Cluster API's managers, and then the lab.
func (m *Management) Stop() error {
	m.StopManagers()
	return m.Lab.Stop()
}

// StopManagers ends Cluster API's managers.
func (m *Management) StopManagers() {
	for _, p := range m.managers {
		p.Kill()
	}
}

// Run runs a kubectl command line, whose words have no spaces, and returns what it printed.
func (m *Management) Run(ctx context.Context, kubeconfig, input, line string) (string, error) {
	cmd, err := m.Command(ctx, kubeconfig, input, line)
	if err != nil {
		return "", err
	}
	output, err := cmd.CombinedOutput()
	if err != nil {
		err = fmt.Errorf("%s: %w: %s", line, err, bytes.TrimSpace(output))
	}
	return string(output), err
}

// RestartProvider replaces the manager's pod, which gives it a new address.
func (m *Management) RestartProvider(ctx context.Context) error {
	return m.roll(ctx, "kubectl -n nearside rollout restart "+managerDeployment)
}

func (m *Management) roll(ctx context.Context, change string) error {
	for _, line := range []string{change, "kubectl -n nearside rollout status " + managerDeployment} {
		if _, err := m.Run(ctx, m.Kubeconfig, "", line); err != nil {
			return err
		}
	}
	return nil
}

// AwaitProvider waits until the module runs, which it does once Cluster API's CRDs are there.
func (m *Management) AwaitProvider(ctx context.Context) error {
	return m.Await(ctx, "the inmemory module", func(ctx context.Context) error {
		metrics, err := m.Metrics(ctx)
		if err == nil && metrics[`nearside_module_running{module="inmemory"}`] != 1 {
			err = errors.New("it is not running")
		}
		return err
	})
}

// Metrics returns the manager's metrics, by name and labels.
func (m *Management) Metrics(ctx context.Context) (map[string]float64, error) {
	var pods corev1.PodList
	if err := m.Client.List(ctx, &pods, client.InNamespace(cluster.Namespace)); err != nil || len(pods.Items) != 1 {
		return nil, errors.Join(err, fmt.Errorf("the manager has %d pods", len(pods.Items)))
	}
	code, body, err := cluster.Scrape(ctx, "https://"+net.JoinHostPort(pods.Items[0].Status.PodIP, "8080"), m.token)
	if err != nil || code != http.StatusOK {
		return nil, errors.Join(err, fmt.Errorf("the manager's metrics have status %d", code))
	}
	metrics := map[string]float64{}
	for line := range strings.Lines(body) {
		name, text, _ := strings.Cut(strings.TrimSpace(line), " ")
		if value, err := strconv.ParseFloat(text, 64); err == nil {
			metrics[name] = value
		}
	}
	return metrics, nil
}

// Logs returns the end of the logs of Nearside and of Cluster API.
func (m *Management) Logs() string {
	logs := m.Lab.Logs()
	for name := range managers {
		logs += fmt.Sprintf("--- %s\n%s\n", name, process.Tail(m.LogFile("cluster-api-"+name), 20))
	}
	return logs
}
