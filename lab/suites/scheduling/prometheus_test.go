package scheduling_test

import (
	"context"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	monitoringv1 "github.com/prometheus-operator/prometheus-operator/pkg/apis/monitoring/v1"
	promapi "github.com/prometheus/client_golang/api"
	promv1 "github.com/prometheus/client_golang/api/prometheus/v1"
	"github.com/prometheus/common/model"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	. "github.com/nearside-operator/nearside/internal/testcluster/helpers"
	"github.com/nearside-operator/nearside/lab/internal/cluster"
	"github.com/nearside-operator/nearside/lab/internal/controlplane"
	"github.com/nearside-operator/nearside/lab/internal/process"
	"github.com/nearside-operator/nearside/manifests"
)

// prometheusConfig and scrapeJob are the parts of Prometheus's configuration that the specs use.
type prometheusConfig struct {
	Global    map[string]string `json:"global"`
	RuleFiles []string          `json:"rule_files"`
	Jobs      []scrapeJob       `json:"scrape_configs"`
}

type scrapeJob struct {
	Name          string            `json:"job_name"`
	Scheme        string            `json:"scheme"`
	Authorization map[string]string `json:"authorization"`
	TLS           map[string]bool   `json:"tls_config"`
	Targets       []scrapeTarget    `json:"static_configs"`
}

type scrapeTarget struct {
	Addresses []string          `json:"targets"`
	Labels    map[string]string `json:"labels"`
}

// prometheus is a real Prometheus that scrapes the lab, and has the shipped alert rules.
type prometheus struct{ promv1.API }

func startPrometheus(ctx context.Context, program string) prometheus {
	dir := GinkgoT().TempDir()
	save := func(name string, content any) string {
		path := filepath.Join(dir, name)
		Expect(os.WriteFile(path, Must(yaml.Marshal(content)), 0o600)).To(Succeed())
		return path
	}
	config := prometheusConfig{
		Global:    map[string]string{"scrape_interval": "2s", "evaluation_interval": "2s"},
		RuleFiles: []string{save("rules.yaml", manifests.AlertRules(cluster.Namespace).Spec)},
	}
	for _, object := range manifests.Monitoring(cluster.Namespace, false) {
		if monitor, isMonitor := object.(*monitoringv1.ServiceMonitor); isMonitor {
			config.Jobs = append(config.Jobs, jobOf(ctx, monitor))
		}
	}
	host := lab.NewAddress()
	address, log := net.JoinHostPort(host, Must(controlplane.FreePort(ctx, host))), filepath.Join(dir, "log")
	running := Must(process.Start(process.Spec{Path: program, Dir: dir, Log: log, Args: []string{
		"--config.file=" + save("prometheus.yaml", config), "--storage.tsdb.path=" + filepath.Join(dir, "data"), "--web.listen-address=" + address,
	}}))
	DeferCleanup(func() {
		running.Kill()
		GinkgoWriter.Println(process.Tail(log, 10))
	})
	return prometheus{promv1.NewAPI(Must(promapi.NewClient(promapi.Config{Address: "http://" + address})))}
}

// jobOf stands in for the Prometheus operator. It finds a ServiceMonitor's pods, and gives them that operator's labels.
func jobOf(ctx context.Context, monitor *monitoringv1.ServiceMonitor) scrapeJob {
	endpoint, inNamespace := monitor.Spec.Endpoints[0], client.InNamespace(monitor.Namespace)
	var services corev1.ServiceList
	Expect(lab.Client.List(ctx, &services, inNamespace, client.MatchingLabels(monitor.Spec.Selector.MatchLabels))).To(Succeed())
	var service corev1.Service
	Expect(services.Items).To(ContainElement(HaveField("Name", endpoint.RelabelConfigs[0].Regex), &service))
	var port corev1.ServicePort
	Expect(service.Spec.Ports).To(ContainElement(HaveField("Name", endpoint.Port), &port))
	var pods corev1.PodList
	Expect(lab.Client.List(ctx, &pods, inNamespace, client.MatchingLabels(service.Spec.Selector))).To(Succeed())

	job := scrapeJob{
		Name: service.Name, Scheme: string(*endpoint.Scheme), Authorization: map[string]string{"credentials": metricsToken(ctx)},
		TLS: map[string]bool{"insecure_skip_verify": *endpoint.TLSConfig.InsecureSkipVerify},
	}
	for _, pod := range pods.Items {
		if pod.Status.PodIP != "" {
			job.Targets = append(job.Targets, scrapeTarget{
				Addresses: []string{net.JoinHostPort(pod.Status.PodIP, strconv.Itoa(port.TargetPort.IntValue()))},
				Labels:    map[string]string{"namespace": pod.Namespace, "pod": pod.Name, "service": service.Name, "endpoint": port.Name},
			})
		}
	}
	return job
}

// values gives a query's result by the labels of each series, as in `{pool="telco"}`.
func (p prometheus) values(ctx context.Context, query string) (map[string]float64, error) {
	result, _, err := p.Query(ctx, query, time.Time{})
	vector, _ := result.(model.Vector)
	values := map[string]float64{}
	for _, sample := range vector {
		values[sample.Metric.String()] = float64(sample.Value)
	}
	return values, err
}
