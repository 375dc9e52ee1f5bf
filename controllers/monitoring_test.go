package controllers_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	monitoringv1 "github.com/prometheus-operator/prometheus-operator/pkg/apis/monitoring/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
	"sigs.k8s.io/yaml"

	"github.com/nearside-operator/nearside/controllers"
	"github.com/nearside-operator/nearside/internal/operator/platform"
	"github.com/nearside-operator/nearside/manifests"
)

var _ = Describe("Monitoring", Ordered, func() {
	served := func(o *controllers.Options) { o.Cluster.Monitoring = true }
	rules := func() *monitoringv1.PrometheusRule {
		return &monitoringv1.PrometheusRule{ObjectMeta: inNamespace("nearside")}
	}
	monitors := func() []monitoringv1.ServiceMonitor {
		var list monitoringv1.ServiceMonitorList
		Expect(admin.List(ctx, &list, client.InNamespace(namespace))).To(Succeed())
		return list.Items
	}

	BeforeAll(func() {
		crds := envtest.CRDInstallOptions{Paths: []string{"testdata/monitoring"}, ErrorIfPathMissing: true, MaxTime: time.Minute}
		Expect(envtest.InstallCRDs(cluster.Config, crds)).To(HaveLen(2))
		DeferCleanup(envtest.UninstallCRDs, cluster.Config, crds)
	})

	BeforeEach(func() {
		for _, kind := range []client.Object{&monitoringv1.ServiceMonitor{}, &monitoringv1.PrometheusRule{}} {
			Expect(admin.DeleteAllOf(ctx, kind, client.InNamespace(namespace))).To(Succeed())
		}
	})

	It("points a ServiceMonitor at each metrics Service, mends the rules and the dashboard, and then rests", func() {
		m := start(platform.Kubernetes, served)
		create(operator(byNodes("cnf")), scheduler())
		Eventually(monitors).Should(HaveLen(3))
		for _, monitor := range monitors() {
			endpoint := monitor.Spec.Endpoints[0]
			service := &corev1.Service{ObjectMeta: inNamespace(endpoint.RelabelConfigs[0].Regex)}
			Eventually(presence(service)).Should(BeTrue(), service.Name)
			Expect(fetch(service).Spec.Ports).To(ContainElement(HaveField("Name", endpoint.Port)))
			for key, value := range monitor.Spec.Selector.MatchLabels {
				Expect(fetch(service).Labels).To(HaveKeyWithValue(key, value))
			}
		}

		Eventually(presence(rules())).Should(BeTrue())
		edit(rules(), func(r *monitoringv1.PrometheusRule) { r.Spec.Groups[0].Rules = nil })
		Eventually(live(rules())).Should(HaveField("Spec", manifests.AlertRules(namespace).Spec))
		Expect(fetch(rules()).OwnerReferences).To(ConsistOf(HaveField("Kind", "NUMAResourcesOperator")))

		dashboard := func() *corev1.ConfigMap { return &corev1.ConfigMap{ObjectMeta: inNamespace("nearside-dashboard")} }
		Eventually(presence(dashboard())).Should(BeTrue())
		edit(dashboard(), func(c *corev1.ConfigMap) { c.Data[manifests.DashboardKey] = "{}" })
		Eventually(live(dashboard())).Should(And(
			HaveField("Data", manifests.Dashboard(namespace).Data), HaveField("Labels", HaveKeyWithValue("grafana_dashboard", "1"))))
		writes := m.rest()
		Consistently(m.Writes).Should(Equal(writes))
	})

	It("lets OpenShift's Prometheus find and verify the targets, for a scheduler that runs alone too", func() {
		start(platform.OpenShift, served)
		create(scheduler())
		Eventually(presence(&rbacv1.RoleBinding{ObjectMeta: inNamespace("nearside-prometheus")})).Should(BeTrue())
		Expect(monitors()).To(And(HaveLen(3), HaveEach(HaveField("Spec.Endpoints", ConsistOf(And(
			HaveField("TLSConfig.InsecureSkipVerify", BeNil()),
			HaveField("TLSConfig.ServerName", HaveValue(HaveSuffix("-metrics-service.nearside.svc"))),
		))))))
	})

	It("asks nothing of an API that is not served", func() {
		m := start(platform.Kubernetes)
		create(operator(byNodes("cnf")))
		Eventually(presence(daemonSet("cnf"))).Should(BeTrue())
		Expect(m.All()).NotTo(ContainElement(ContainSubstring("monitoring.coreos.com")))
	})
})

var _ = It("has alert rules that promtool checks and that fire when they should", func() {
	promtool, err := exec.LookPath("promtool")
	if err != nil {
		Skip("promtool is not on PATH")
	}
	dir := GinkgoT().TempDir()
	rules, err := yaml.Marshal(manifests.AlertRules(namespace).Spec)
	Expect(err).NotTo(HaveOccurred())
	tests, err := os.ReadFile("testdata/alerts_test.yaml")
	Expect(err).NotTo(HaveOccurred())
	Expect(os.WriteFile(filepath.Join(dir, "rules.yaml"), rules, 0o600)).To(Succeed())
	Expect(os.WriteFile(filepath.Join(dir, "tests.yaml"), tests, 0o600)).To(Succeed())
	for verb, file := range map[string]string{"check": "rules.yaml", "test": "tests.yaml"} {
		output, err := exec.Command(promtool, verb, "rules", filepath.Join(dir, file)).CombinedOutput()
		Expect(err).NotTo(HaveOccurred(), string(output))
	}
})
