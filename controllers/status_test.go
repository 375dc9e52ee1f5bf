package controllers_test

import (
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	corehelpers "k8s.io/component-helpers/scheduling/corev1"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	v1 "github.com/nearside-operator/nearside/api/nodetopology/v1"
	"github.com/nearside-operator/nearside/controllers"
	"github.com/nearside-operator/nearside/internal/operator/platform"
	"github.com/nearside-operator/nearside/internal/testcluster"
)

// conditionMetric polls the conditions that the gauge shows for a kind, each as "type=status".
func conditionMetric(kind string) func() []string {
	return func() []string {
		families, err := metrics.Registry.Gather()
		Expect(err).NotTo(HaveOccurred())
		var shown []string
		for _, family := range families {
			for _, series := range family.GetMetric() {
				label := map[string]string{}
				for _, pair := range series.GetLabel() {
					label[pair.GetName()] = pair.GetValue()
				}
				if family.GetName() == "nearside_resource_condition" && label["kind"] == kind {
					shown = append(shown, label["type"]+"="+label["status"])
				}
			}
		}
		return shown
	}
}

var _ = Describe("the status of a NUMAResourcesOperator", func() {
	var m *manager
	BeforeEach(func() {
		create(mcp("b"), mcp("a"), operator(byName("b"), byName("a")))
		m = start(platform.OpenShift)
	})

	It("has the four states first, one at a time, each with a reason and the generation", func() {
		states := func(want ...metav1.ConditionStatus) {
			GinkgoHelper()
			nro := fetch(operator())
			for i, conditionType := range []string{"Available", "Upgradeable", "Progressing", "Degraded"} {
				Expect(nro.Status.Conditions[i]).To(And(HaveField("Type", conditionType), HaveField("Status", want[i])))
			}
			Expect(nro.Status.Conditions).To(HaveEach(HaveField("ObservedGeneration", nro.Generation)))
		}
		awaitProgressing(operator(), v1.ReasonDaemonSetUpdating, "nearside/numaresourcesoperator-b is updating")
		states("False", "False", "True", "False")
		awaitAvailable(operator())
		states("True", "True", "False", "False")
		setGroups(byName("c"))
		awaitDegraded(operator(), v1.ReasonInvalidNodeGroups)
		states("False", "False", "False", "True")
		Eventually(conditionMetric("NUMAResourcesOperator")).Should(And(ContainElement("Degraded=True"), Not(ContainElement("Available=True"))))
		Eventually(eventsOf(operator())).Should(ContainElements(HavePrefix("Normal Available"), HavePrefix("Warning ValidationError")))
		remove(operator())
		Eventually(conditionMetric("NUMAResourcesOperator")).Should(BeEmpty())
	})

	It("lists ready pools in the spec's order with their defaults, and none once the groups are gone", func() {
		nro := awaitAvailable(operator())
		defaults := v1.NodeGroupConfig{
			PodsFingerprinting: "EnabledExclusiveResources", InfoRefreshMode: "Periodic",
			InfoRefreshPeriod: &metav1.Duration{Duration: 10 * time.Second}, InfoRefreshPause: "Disabled",
		}
		b, a := v1.NamespacedName{Namespace: namespace, Name: daemonSet("b").Name}, v1.NamespacedName{Namespace: namespace, Name: daemonSet("a").Name}
		Expect(nro.Status.DaemonSets).To(HaveExactElements(b, a))
		Expect(nro.Status.NodeGroups[0]).To(Equal(v1.NodeGroupStatus{DaemonSet: b, Config: defaults, PoolName: "b"}))
		Expect(nro.Status.MachineConfigPools[1]).To(Equal(v1.MachineConfigPoolStatus{Name: "a", Config: &defaults}))
		Expect(nro.Status.RelatedObjects).To(ContainElements(HaveField("Name", namespace), HaveField("Resource", "kubeletconfigs"), HaveField("Name", a.Name)))
		Expect(nro.Spec.NodeGroups[0].Config).To(BeNil())

		setGroups()
		Expect(awaitAvailable(operator()).Status).To(And(HaveField("DaemonSets", BeEmpty()), HaveField("NodeGroups", BeEmpty()), HaveField("MachineConfigPools", BeEmpty())))
	})

	It("follows pods that fail, and rollouts that have not finished", func() {
		awaitAvailable(operator())
		editStatus(daemonSet("a"), func(ds *appsv1.DaemonSet) { ds.Status.NumberReady = 2 })
		awaitProgressing(operator(), v1.ReasonDaemonSetUpdating, "of 3 pods, 3 are current and 2 are ready")
		editStatus(daemonSet("a"), func(ds *appsv1.DaemonSet) { ds.Status.NumberReady, ds.Status.UpdatedNumberScheduled = 3, 1 })
		awaitProgressing(operator(), v1.ReasonDaemonSetUpdating, "1 are current")
		editStatus(daemonSet("a"), func(ds *appsv1.DaemonSet) { ds.Status.UpdatedNumberScheduled = 3 })
		awaitAvailable(operator())
		edit(operator(), func(nro *v1.NUMAResourcesOperator) { nro.Spec.LogLevel = v1.LogLevelTrace })
		awaitProgressing(operator(), v1.ReasonDaemonSetUpdating)
	})

	It("gives the server's reason for refusing a DaemonSet, and serves the other pool", func() {
		bad := byName("b")
		bad.Config = &v1.NodeGroupConfig{Tolerations: []corev1.Toleration{{Key: "not a key", Operator: corev1.TolerationOpExists}}}
		good := byName("a")
		good.Config = &v1.NodeGroupConfig{InfoRefreshPause: v1.Enabled}
		setGroups(bad, good)
		awaitDegraded(operator(), v1.ReasonInvalidNodeGroups, "DaemonSet numaresourcesoperator-b", "not a key", "correct the group of pool b")
		Expect(exporterOf("a")().Args).To(ContainElement("--no-publish"))
	})

	It("matches the Linux nodes of every group for the scheduler, and none once the groups are gone", func() {
		selects := func(n *corev1.Node) bool {
			matches, err := corehelpers.MatchNodeSelectorTerms(n, awaitAvailable(operator()).Status.SelectedNodes)
			Expect(err).NotTo(HaveOccurred())
			return matches
		}
		windows := node("w", "a")
		windows.Labels[corev1.LabelOSStable] = "windows"
		Expect([]bool{selects(node("n", "a")), selects(node("n", "b")), selects(node("n", "c")), selects(windows)}).To(HaveExactElements(true, true, false, false))
		setGroups()
		Expect(awaitAvailable(operator()).Status.SelectedNodes).To(HaveField("NodeSelectorTerms", BeEmpty()))
	})

	It("says so when a request hangs, and carries on afterwards", func() {
		awaitAvailable(operator())
		m.stop()
		remove(daemonSet("a"))
		var hanging atomic.Bool
		hanging.Store(true)
		config := rest.CopyConfig(managerConfig)
		config.Wrap(func(next http.RoundTripper) http.RoundTripper {
			return testcluster.RoundTripper(func(request *http.Request) (*http.Response, error) {
				if hanging.Load() && strings.Contains(request.URL.Path, "/daemonsets/") {
					<-request.Context().Done()
				}
				return next.RoundTrip(request)
			})
		})
		o := optionsFor(platform.OpenShift)
		o.Deadline = 2 * time.Second
		startWith(config, o)
		awaitDegraded(operator(), v1.ReasonInternalError, "deadline")
		hanging.Store(false)
		awaitAvailable(operator())
	})

	It("refuses another exporter image unless the manager allows it", func() {
		awaitAvailable(operator())
		edit(operator(), func(nro *v1.NUMAResourcesOperator) { nro.Spec.ExporterImage = "mine:1" })
		awaitDegraded(operator(), v1.ReasonCustomUserImage, "EXPORTER_IMAGE_RESTRICTION=false")
		Expect(exporterOf("a")().Image).To(Equal(ownImage))
		m.stop()
		start(platform.OpenShift, func(o *controllers.Options) { o.AllowCustomExporterImage = true })
		Eventually(exporterOf("a")).Should(HaveField("Image", "mine:1"))
	})

	It("stays as it is, like the workloads, while reconciliation is paused", func() {
		create(scheduler())
		status := awaitAvailable(operator()).Status
		awaitAvailable(scheduler())
		edit(operator(), func(nro *v1.NUMAResourcesOperator) {
			nro.Annotations, nro.Spec.PodExcludes = switchedOn(v1.PauseReconciliation), []v1.PodPattern{{Namespace: "ci", Name: "*"}}
		})
		edit(scheduler(), func(nrs *v1.NUMAResourcesScheduler) { nrs.Annotations = switchedOn(v1.PauseReconciliation) })
		Eventually(poolConfigOf("a")).Should(ContainSubstring("namespacePattern: ci"))
		m.rest()
		remove(daemonSet("a"), schedulerDeployment())
		Consistently(func() bool { return exists(daemonSet("a")) || exists(schedulerDeployment()) }).Should(BeFalse())
		Expect(fetch(operator()).Status).To(Equal(status))
		edit(operator(), func(nro *v1.NUMAResourcesOperator) { nro.Annotations[v1.PauseReconciliation.Key] = "no" })
		fetch(daemonSet("a"))
	})
})
