package e2e_test

import (
	"context"
	"path/filepath"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	v1 "github.com/nearside-operator/nearside/api/nodetopology/v1"
	"github.com/nearside-operator/nearside/internal/numa"
	. "github.com/nearside-operator/nearside/internal/testcluster/helpers"
	"github.com/nearside-operator/nearside/lab/internal/assets"
	"github.com/nearside-operator/nearside/lab/internal/vm"
	"github.com/nearside-operator/nearside/manifests"
)

func exporterPod(ctx context.Context) *corev1.Pod {
	GinkgoHelper()
	pods := Must(podsIn(ctx, chosenNamespace, exporterLabels))
	Expect(pods).To(HaveLen(1))
	return &pods[0]
}

// The guest's kubelet signs its own certificate, and has its topology policy in a drop-in and its scope in a flag.
// Its zones have two and four CPUs for pods.
var _ = Describe("on a kubelet that is set up as kubeadm does it", Label("kubeadm"), Ordered, ContinueOnFailure, func() {
	var image string

	BeforeAll(func(ctx SpecContext) {
		if !vm.Isolated() {
			Skip("these specs are for the VM lane's own guest")
		}
		image = newRelease.image("nearside").Tag.String()
		root := Must(assets.Checkout())
		run(ctx, "kubectl", "apply", "--server-side", "-f", newRelease.file("install.yaml"))
		DeferCleanup(func(ctx SpecContext) {
			removeWorkloads(ctx)
			deleteResources(ctx)
			run(ctx, "kubectl", "delete", "-f", newRelease.file("install.yaml"))
			run(ctx, "kubectl", "delete", crdName(nrtCRD))
		})
		run(ctx, "kubectl", "wait", "--for=condition=Established", "crd/"+operatorCRD, "crd/"+schedulerCRD)
		run(ctx, "kubectl", "apply", "-f", filepath.Join(root, "config/samples/kubernetes.yaml"))
		expectServing(ctx, chosenNamespace, image)
	})

	It("install.yaml and the unedited sample give an exact report of what the kubelet runs", func(ctx SpecContext) {
		report, _ := expectTrueReport(ctx)
		Expect(report.Config).To(And(HaveField("Source", "configz"),
			HaveField("TopologyPolicy", numa.PolicySingleNUMANode), HaveField("TopologyScope", numa.ScopeContainer)))
	})

	It("a pod that fits no zone waits, and one as large whose containers each fit a zone runs", func(ctx SpecContext) {
		DeferCleanup(removeWorkloads)
		waiting := create(ctx, byNearside(newPod("waits", "cpu=5 memory=100Mi")))
		Eventually(ctx, current(ctx, waiting)).Should(HaveField("Status.Conditions", ContainElement(And(
			HaveField("Reason", corev1.PodReasonUnschedulable), HaveField("Message", ContainSubstring(numa.CauseCPU.String()))))))

		report, _ := expectTrueReport(ctx)
		fitting := byNearside(newPod("runs", "cpu=2 memory=100Mi", "cpu=3 memory=100Mi"))
		predicted := predict(report, fitting)
		expectConfined(ctx, start(ctx, fitting), report, predicted)
		Expect(Must(current(ctx, waiting)()).Spec.NodeName).To(BeEmpty())
	})

	It("the mirror sees neither the kubelet's key nor its pull secret, also after that is replaced", func(ctx SpecContext) {
		const pullSecret = "/host-kubelet/config.json"
		exporter := exporterPod(ctx)
		mirror := containerID(exporter, manifests.MirrorContainer)
		Expect(probe(ctx, "find", mirror, "cpu_manager_state")).NotTo(BeEmpty(), "the search should cover the kubelet's directory")
		Expect(probe(ctx, "size", mirror, "/host-kubelet/cpu_manager_state")).To(MatchRegexp("^[1-9]"))
		Expect(probe(ctx, "size", mirror, pullSecret)).To(Equal("0"))
		Expect(probe(ctx, "find", mirror, "kubelet.key")).To(BeEmpty())
		Expect(probe(ctx, "find", containerID(exporter, manifests.ExporterContainer), "kubelet.key")).To(BeEmpty())

		Expect(probe(ctx, "replace-config-json")).To(BeEmpty())
		Eventually(ctx, current(ctx, exporter)).Should(HaveField("Status.ContainerStatuses", ContainElement(And(
			HaveField("Name", manifests.MirrorContainer), HaveField("RestartCount", int32(1)), HaveField("Ready", true)))))
		Expect(probe(ctx, "size", containerID(exporterPod(ctx), manifests.MirrorContainer), pullSecret)).To(Equal("0"))
	})

	It("mistyped paths start a pod that names the field, and leave the running exporter alone", func(ctx SpecContext) {
		running := exporterPod(ctx)
		patch := func(operation string) {
			run(ctx, "kubectl", "patch", operatorCRD, v1.OperatorObjectName, "--type=json", "-p", `[{"path": "/spec/nodeGroups/0/kubelet", `+operation+`}]`)
		}
		exporters := func() ([]corev1.Pod, error) { return podsIn(ctx, chosenNamespace, exporterLabels) }
		patch(`"op": "add", "value": {"rootDir": "/var/lib/kublet", "configFile": "/etc/kubernets/kubelet.yaml", "configDir": "/etc/kubernets/conf.d"}`)
		Eventually(ctx, exporters).Should(ConsistOf(HaveField("UID", running.UID), And(
			HaveField("Status.ContainerStatuses", HaveEach(HaveField("Ready", true))),
			HaveField("Status.Conditions", ContainElement(HaveField("Message", ContainSubstring("kubelet.rootDir")))))))
		expectTrueReport(ctx)

		patch(`"op": "remove"`)
		Eventually(ctx, exporters).Should(ConsistOf(HaveField("UID", running.UID)))
		expectUndisturbed(ctx, running)
	})

	It("a new certificate is pinned by a new exporter pod", func(ctx SpecContext) {
		first := exporterPod(ctx)
		earlier, _ := expectTrueReport(ctx)
		Expect(probe(ctx, "drop-certificate")).To(BeEmpty())
		_, err := probe(ctx, "stop-kubelet") // the reply may be lost with the kubelet
		Eventually(ctx, func() ([]corev1.Pod, error) { return podsIn(ctx, chosenNamespace, exporterLabels) }).Should(
			ConsistOf(HaveField("UID", Not(Equal(first.UID)))), "stopping the kubelet: %v", err)
		expectServing(ctx, chosenNamespace, image)
		report, _ := expectTrueReport(ctx)
		Expect(report).To(And(HaveField("Epoch", Not(Equal(earlier.Epoch))), HaveField("Config.Source", "configz")))
	})
})
