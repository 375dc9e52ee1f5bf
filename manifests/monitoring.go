package manifests

import (
	_ "embed" // for the dashboard
	"fmt"
	"maps"

	monitoringv1 "github.com/prometheus-operator/prometheus-operator/pkg/apis/monitoring/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nearside-operator/nearside/internal/wellknown"
)

// scraped are the metrics Services.
var scraped = []struct {
	monitor, service, port string
	labels                 map[string]string
}{
	{"nearside-manager", "numaresources-controller-manager-metrics-service", "https", map[string]string{"control-plane": "controller-manager"}},
	{"nearside-exporter", "numaresources-rte-metrics-service", "metrics-port", map[string]string{wellknown.ExporterLabel: wellknown.Exporter}},
	{"nearside-scheduler", "numaresources-scheduler-metrics-service", "https", map[string]string{"app": "secondary-scheduler"}},
}

// Monitoring renders a ServiceMonitor for each program, the alert rules and the dashboard. On OpenShift
// it also lets the platform's Prometheus find the targets, and has it verify their certificates.
func Monitoring(namespace string, openShift bool) []client.Object {
	objects := []client.Object{AlertRules(namespace), Dashboard(namespace)}
	for _, target := range scraped {
		endpoint := monitoringv1.Endpoint{
			Port: target.port, Scheme: new(monitoringv1.Scheme("https")),
			// Its successor takes a Secret, and the manager has no right to make one.
			BearerTokenFile: "/var/run/secrets/kubernetes.io/serviceaccount/token", //nolint:staticcheck // as above
			// Other operators in the namespace can have a Service with the same labels.
			RelabelConfigs: []monitoringv1.RelabelConfig{{
				Action: "keep", SourceLabels: []monitoringv1.LabelName{"__meta_kubernetes_service_name"}, Regex: target.service,
			}},
		}
		endpoint.TLSConfig = scrapeTLS(target.service+"."+namespace+".svc", openShift)
		objects = append(objects, &monitoringv1.ServiceMonitor{
			ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: target.monitor},
			Spec: monitoringv1.ServiceMonitorSpec{
				Selector:  metav1.LabelSelector{MatchLabels: maps.Clone(target.labels)},
				Endpoints: []monitoringv1.Endpoint{endpoint},
			},
		})
	}
	if openShift {
		objects = append(objects, targetDiscovery(namespace)...)
	}
	return objects
}

// scrapeTLS has nothing to verify against where the programs sign their own certificates.
func scrapeTLS(host string, serviceCA bool) *monitoringv1.TLSConfig {
	if !serviceCA {
		return &monitoringv1.TLSConfig{SafeTLSConfig: monitoringv1.SafeTLSConfig{InsecureSkipVerify: new(true)}}
	}
	bundle := &corev1.ConfigMapKeySelector{LocalObjectReference: corev1.LocalObjectReference{Name: "openshift-service-ca.crt"}, Key: "service-ca.crt"}
	return &monitoringv1.TLSConfig{SafeTLSConfig: monitoringv1.SafeTLSConfig{ServerName: &host, CA: monitoringv1.SecretOrConfigMap{ConfigMap: bundle}}}
}

func targetDiscovery(namespace string) []client.Object {
	name, read := metav1.ObjectMeta{Namespace: namespace, Name: "nearside-prometheus"}, []string{"list", "watch"}
	return []client.Object{
		&rbacv1.Role{ObjectMeta: name, Rules: []rbacv1.PolicyRule{
			{APIGroups: []string{""}, Resources: []string{"endpoints", "pods", "services"}, Verbs: read},
			{APIGroups: []string{"discovery.k8s.io"}, Resources: []string{"endpointslices"}, Verbs: read},
		}},
		&rbacv1.RoleBinding{
			ObjectMeta: name,
			RoleRef:    rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "Role", Name: name.Name},
			Subjects:   []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: "openshift-monitoring", Name: "prometheus-k8s"}},
		},
	}
}

//go:embed dashboard.json
var dashboard string

// DashboardKey is the key of the dashboard's JSON in its ConfigMap.
const DashboardKey = "nearside.json"

// Dashboard renders the Grafana dashboard, with the label by which Grafana's sidecar finds it.
func Dashboard(namespace string) *corev1.ConfigMap {
	return &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "nearside-dashboard", Labels: map[string]string{"grafana_dashboard": "1"}},
		Data:       map[string]string{DashboardKey: dashboard},
	}
}

// AlertRules renders the alerts for the installation in a namespace.
func AlertRules(namespace string) *monitoringv1.PrometheusRule {
	alert := func(name, expression string, pending monitoringv1.Duration, summary, description string) monitoringv1.Rule {
		return monitoringv1.Rule{
			Alert: name, Expr: intstr.FromString(fmt.Sprintf(expression, namespace)), For: &pending,
			Labels:      map[string]string{"severity": "warning"},
			Annotations: map[string]string{"summary": summary, "description": description},
		}
	}
	return &monitoringv1.PrometheusRule{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "nearside"},
		Spec: monitoringv1.PrometheusRuleSpec{Groups: []monitoringv1.RuleGroup{{Name: "nearside", Rules: []monitoringv1.Rule{
			alert("NearsideKubeletRefusals",
				`sum by (namespace, reason) (increase(nearside_scheduler_kubelet_refusals_total{namespace=%q}[15m])) > 0`, "1m",
				"Kubelets refuse pods that Nearside placed.",
				"A kubelet failed a pod with {{ $labels.reason }} in the last 15 minutes. Run `kubectl numa doctor`."),
			// A pod that only prefers aligned devices, and finds none, breaks no promise.
			alert("NearsideMisalignedPods",
				`sum by (namespace, reason) (increase(nearside_scheduler_misaligned_pods_total{namespace=%q, reason=~"split|devices"}[15m])) > 0`, "1m",
				"Pods run misaligned where Nearside foresaw alignment.",
				"A report showed a misaligned pod ({{ $labels.reason }}) in the last 15 minutes. `kubectl get events -A --field-selector reason=AlignmentMissed` names it."),
			alert("NearsideGangsLoseMembers",
				`sum by (namespace) (increase(nearside_scheduler_gang_bindings_total{namespace=%q, result="partial"}[15m])) > 0`, "1m",
				"Gangs lose members while they are bound.",
				"A gang was bound only in part in the last 15 minutes, and holds room until its other pods follow. Run `kubectl numa explain` for its job."),
			// Every replica of the scheduler counts the same nodes.
			alert("NearsideStaleReports",
				`max by (namespace, report) (nearside_scheduler_nodes{namespace=%q, report=~"stale|exporter_down|pending|unreadable"}) > 0`, "15m",
				"Some nodes have no current NUMA report.",
				"{{ $value }} node(s) take no aligned pods, as their report is {{ $labels.report }}. Run `kubectl numa doctor`."),
			// Only the leader counts pods. The cause is left out, so that one following another does not restart the wait.
			alert("NearsidePodsWaitForZone",
				`sum by (namespace) (nearside_scheduler_unschedulable_pods{namespace=%q, waits_for="zone"}) > 0`, "15m",
				"Pods wait only for room in a NUMA zone.",
				"{{ $value }} pod(s) fit a node's totals but not its zones, so a cluster autoscaler adds no node. Run `kubectl numa explain POD`."),
			alert("NearsideKubeletPolicyUnknown",
				`max by (namespace) (nearside_resource_condition{namespace=%q, type="PredictionExact", reason="KubeletPolicyUnknown"}) > 0`, "5m",
				"Some exporters cannot read their kubelet's configuration.",
				"Those nodes take no aligned pods. `kubectl describe numaresop` names them, with the cause and the remedy."),
			// The reason is left out, so that one cause following another does not restart the wait.
			alert("NearsideDegraded",
				`max by (namespace, kind) (nearside_resource_condition{namespace=%q, type="Degraded", status="True"}) > 0`, "10m",
				"A Nearside resource is degraded.",
				"A {{ $labels.kind }} has been degraded for 10 minutes. `kubectl describe -A {{ $labels.kind }}` gives the cause and the remedy."),
		}}}},
	}
}
