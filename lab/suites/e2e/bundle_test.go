package e2e_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	olm "github.com/operator-framework/api/pkg/operators/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/nearside-operator/nearside/internal/numa"
	. "github.com/nearside-operator/nearside/internal/testcluster/helpers"
)

const secretFile = "another-pods-secret"

var _ = Describe("operator-sdk run bundle", Ordered, ContinueOnFailure, func() {
	var (
		before sets.Set[string]
		csv    *olm.ClusterServiceVersion
		// elder has its secret mounted before the exporter starts, which then inherits the mount.
		elder *corev1.Pod
	)

	BeforeAll(func(ctx SpecContext) {
		before = Must(clusterObjects(ctx))
		DeferCleanup(restore, defaultNamespace, before)
		secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: workloads, Name: "private"}, StringData: map[string]string{secretFile: "private"}}
		Expect(cluster.Create(ctx, secret)).To(Succeed())
		elder = create(ctx, withSecret(newPod("elder", "cpu=1 memory=100Mi")))
		createNamespace(ctx, defaultNamespace)
		runBundle(ctx, defaultNamespace, newRelease.image("bundle").Tag.String())
		csv = expectSucceeded(ctx, defaultNamespace, newRelease.csv())
		elder = expectToRun(ctx, elder)
	})

	It("installs a CSV whose examples the API server accepts", func(ctx SpecContext) {
		Expect(csv.Spec.RelatedImages).To(ConsistOf(HaveField("Image", newRelease.pinned())))
		for _, example := range examples(csv) {
			file := filepath.Join(GinkgoT().TempDir(), "example.json")
			Expect(os.WriteFile(file, example, 0o600)).To(Succeed())
			run(ctx, "kubectl", "create", "--dry-run=server", "--validate=strict", "-f", file)
		}
	})

	It("deploys the exporter and the scheduler with the rights that OLM granted", func(ctx SpecContext) {
		createResources(ctx)
		expectServing(ctx, defaultNamespace, newRelease.pinned())
	})

	It("reports the kubelet's allocations", func(ctx SpecContext) {
		report, truth := expectTrueReport(ctx)
		Expect(truth).To(ContainElement("elder/c0"))
		Expect(report.Config.TopologyPolicy).To(Equal(numa.PolicySingleNUMANode))
	})

	It("keeps other pods' volumes from the exporter, and lets them unmount", func(ctx SpecContext) {
		DeferCleanup(removeWorkloads)
		younger := start(ctx, withSecret(newPod("younger", "")))
		exporter := &Must(podsIn(ctx, defaultNamespace, exporterLabels))[0]
		main, mirror := containerID(exporter, "resource-topology-exporter"), containerID(exporter, "kubelet-state")

		Expect(probe(ctx, "find", containerID(younger, "c0"), secretFile)).NotTo(BeEmpty(), "the search should find a secret where there is one")
		Expect(probe(ctx, "find", main, secretFile)).To(BeEmpty())
		Expect(probe(ctx, "find", mirror, secretFile)).To(BeEmpty())
		Expect(probe(ctx, "find", main, "token")).NotTo(BeEmpty())
		Expect(probe(ctx, "find", mirror, "token")).To(BeEmpty())

		remove(ctx, elder, younger)
		Eventually(ctx, func() (string, error) { return probe(ctx, "mounts", mirror) }).Should(And(
			ContainSubstring("/host-kubelet"), Not(ContainSubstring(string(elder.UID))), Not(ContainSubstring(string(younger.UID)))))
	})

	It("makes a pod wait that the default scheduler gets refused", func(ctx SpecContext) {
		DeferCleanup(removeWorkloads)
		compareSchedulers(ctx)
	})

	It("gives a history of pods the verdicts of a lab node and of the model", func(ctx SpecContext) {
		DeferCleanup(removeWorkloads)
		replay(ctx)
	})

	It("reports truly again after the kubelet restarts", func(ctx SpecContext) {
		DeferCleanup(removeWorkloads)
		survivor := start(ctx, byNearside(newPod("survivor", "cpu=1 memory=100Mi devices=1")))
		exporter := &Must(podsIn(ctx, defaultNamespace, exporterLabels))[0]
		earlier, held := expectTrueReport(ctx)

		_, err := probe(ctx, "stop-kubelet") // the reply may be lost with the kubelet
		Eventually(ctx, func() string {
			report, _ := expectTrueReport(ctx)
			return report.Epoch
		}).ShouldNot(Equal(earlier.Epoch), "stopping the kubelet: %v", err)
		_, truth := expectTrueReport(ctx)
		Expect(truth).To(BeComparableTo(held))

		start(ctx, byNearside(newPod("newcomer", "cpu=2 memory=100Mi devices=2")))
		_, truth = expectTrueReport(ctx)
		Expect(truth).To(ContainElement("newcomer/c0"))
		expectUndisturbed(ctx, survivor)
		expectUndisturbed(ctx, exporter)
	})

	It("is undone by operator-sdk cleanup", func(ctx SpecContext) {
		deleteResources(ctx)
		run(ctx, "operator-sdk", "cleanup", "nearside", "--namespace", defaultNamespace, "--timeout", patience.String())
		Eventually(ctx, func() ([]corev1.Pod, error) { return podsIn(ctx, defaultNamespace, nil) }).Should(BeEmpty())
		expectLeftovers(ctx, before, append(bundled("ClusterRole", "PriorityClass"), "namespace/"+defaultNamespace, crdName(nrtCRD))...)
	})
})

func withSecret(pod *corev1.Pod) *corev1.Pod {
	pod.Spec.Volumes = []corev1.Volume{{Name: "private", VolumeSource: corev1.VolumeSource{Secret: &corev1.SecretVolumeSource{SecretName: "private"}}}}
	pod.Spec.Containers[0].VolumeMounts = []corev1.VolumeMount{{Name: "private", MountPath: "/private"}}
	return pod
}

// compareSchedulers gives both schedulers a pod that fits the node, but no zone.
func compareSchedulers(ctx context.Context) {
	holder := fragmentCPUs(ctx)
	const tooBig = "cpu=3 memory=100Mi"

	refused := outcome(ctx, create(ctx, scheduledBy(corev1.DefaultSchedulerName, newPod("refused", tooBig))))
	Expect(refused.Status.Reason).To(Equal(numa.ReasonTopology))

	patient := create(ctx, byNearside(newPod("patient", tooBig)))
	Eventually(ctx, current(ctx, patient)).Should(HaveField("Status.Conditions", ContainElement(And(
		HaveField("Reason", corev1.PodReasonUnschedulable), HaveField("Message", ContainSubstring(numa.CauseCPU.String()))))))

	report, _ := expectTrueReport(ctx)
	predicted := Must(numa.NewNode(report)).Release(holder.UID).Judge(numa.NewPod(patient))
	remove(ctx, holder)
	expectConfined(ctx, expectToRun(ctx, patient), report, predicted)
}

// fragmentCPUs leaves two CPUs free in each zone, and returns the pod that holds the rest of the second.
func fragmentCPUs(ctx context.Context) *corev1.Pod {
	GinkgoHelper()
	hold := func(name string, zone int, spare int64) *corev1.Pod {
		report, _ := expectTrueReport(ctx)
		cpus := Must(numa.NewNode(report)).Free(corev1.ResourceCPU, zone) - spare
		if cpus <= 0 {
			return nil
		}
		pod := byNearside(newPod(name, fmt.Sprintf("cpu=%d memory=100Mi", cpus)))
		predicted := predict(report, pod)
		Expect(predicted.Zones).To(Equal(numa.MaskOf(zone)))
		expectConfined(ctx, start(ctx, pod), report, predicted)
		return pod
	}
	// The kubelet takes the first zone that fits, so that one is full at first.
	plug, holder := hold("plug", 0, 0), hold("second-zone", 1, 2)
	Expect([]*corev1.Pod{plug, holder}).NotTo(ContainElement(BeNil()), "the zones need at least two and three free CPUs")
	remove(ctx, plug)
	hold("first-zone", 0, 2)
	return holder
}

var _ = Describe("operator-sdk scorecard", func() {
	It("passes the six standard tests", func(ctx SpecContext) {
		var lines []string
		for line := range strings.Lines(string(Must(os.ReadFile(newRelease.file("bundle/tests/scorecard/config.yaml"))))) {
			if indent, _, found := strings.Cut(line, "image: "); found {
				line = indent + "image: " + helperImage("scorecard-test") + "\n"
			}
			lines = append(lines, line)
		}
		config := filepath.Join(GinkgoT().TempDir(), "config.yaml")
		Expect(os.WriteFile(config, []byte(strings.Join(lines, "")), 0o600)).To(Succeed())
		DeferCleanup(removeWorkloads)

		output := run(ctx, "operator-sdk", "scorecard", newRelease.file("bundle"), "--config", config, "--namespace", workloads,
			"--untar-image", helperImage("busybox"), "--storage-image", helperImage("busybox"),
			"--pod-security", "restricted", "--wait-time", patience.String())
		Expect(strings.Count(output, "State: pass")).To(Equal(6), output)
	})
})
