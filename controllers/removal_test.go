package controllers_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gexec"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/nearside-operator/nearside/api/nodetopology/v1"
	"github.com/nearside-operator/nearside/internal/operator/platform"
	. "github.com/nearside-operator/nearside/internal/testcluster/helpers"
)

// startGarbageCollector runs the real one, and no other controller.
func startGarbageCollector() {
	GinkgoHelper()
	program := KubernetesProgram(GinkgoT(), "kube-controller-manager")
	kubeconfig := filepath.Join(GinkgoT().TempDir(), "kubeconfig")
	Expect(os.WriteFile(kubeconfig, cluster.KubeConfig, 0o600)).To(Succeed())
	command := exec.Command(program, "--kubeconfig="+kubeconfig, "--controllers=garbage-collector-controller",
		"--leader-elect=false", "--secure-port=0", "--kube-api-qps=500", "--kube-api-burst=500")
	session, err := gexec.Start(command, GinkgoWriter, GinkgoWriter)
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(func() { session.Kill().Wait(time.Minute) })
}

var _ = Describe("removal", func() {
	var m *manager
	BeforeEach(func() {
		create(mcp("a"), mcp("b"), node("a1", "a"), node("b1", "b"), reportOf("a1"), reportOf("b1"), operator(withPolicy("a"), byName("b")))
		rollPool("a", 3, true)
		m = start(platform.OpenShift)
		awaitAvailable(operator())
	})

	It("of a group takes its objects, and its reports once the exporter has stopped", func() {
		stranger := daemonSet("stranger")
		stranger.Spec = fetch(daemonSet("a")).Spec
		create(stranger, exporterPod("a1"))
		m.rest()
		setGroups(byName("b"))
		for _, obj := range []client.Object{daemonSet("a"), configMap("a"), machineConfig("a")} {
			Eventually(presence(obj)).Should(BeFalse())
		}
		Expect(exists(reportOf("a1"))).To(BeTrue())
		remove(exporterPod("a1"))
		Eventually(presence(reportOf("a1"))).Should(BeFalse())
		Expect(exists(reportOf("b1"))).To(BeTrue())
		Expect(exists(stranger)).To(BeTrue())
	})

	It("of a node, or of its label, takes its report, but never another exporter's", func() {
		foreign := reportOf("elsewhere")
		foreign.Labels = nil
		create(foreign)
		remove(node("a1"))
		Eventually(presence(reportOf("a1"))).Should(BeFalse())
		edit(node("b1"), func(n *corev1.Node) { n.Labels = nil })
		Eventually(presence(reportOf("b1"))).Should(BeFalse())
		Expect(exists(foreign)).To(BeTrue())
	})

	It("counts a paused group as having no reports", func() {
		paused := byName("b")
		paused.Config = &v1.NodeGroupConfig{InfoRefreshPause: v1.Enabled}
		setGroups(withPolicy("a"), paused)
		awaitAvailable(operator())
		exporter := exporterPod("b1")
		exporter.Labels = fetch(daemonSet("b")).Spec.Template.Labels
		Eventually(presence(reportOf("b1"))).Should(BeFalse())
		create(exporter, reportOf("b1"))
		Eventually(presence(reportOf("b1"))).Should(BeFalse())
		Expect(exists(reportOf("a1"))).To(BeTrue())
	})

	It("of the resources leaves nothing, even if the manager was down", func() {
		create(scheduler())
		awaitAvailable(scheduler())
		startGarbageCollector()
		m.stop()
		remove(operator(), scheduler())
		start(platform.OpenShift)
		Eventually(func() bool { return exists(reportOf("a1")) || exists(reportOf("b1")) }).Should(BeFalse())
		Eventually(snapshot).WithTimeout(3 * time.Minute).WithPolling(300 * time.Millisecond).Should(BeEmpty())
	})
})
