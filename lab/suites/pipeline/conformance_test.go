package pipeline_test

import (
	"os"
	"path/filepath"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	mcov1 "github.com/openshift/api/machineconfiguration/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nearside-operator/nearside/internal/machine"
	"github.com/nearside-operator/nearside/internal/operator/platform"
	"github.com/nearside-operator/nearside/lab/internal/cluster"
	"github.com/nearside-operator/nearside/lab/internal/fleet"
)

var _ = Describe("numaresources-operator's own examples, applied unchanged", Ordered, func() {
	var examples string
	apply := func(ctx SpecContext, names ...string) {
		GinkgoHelper()
		for _, name := range names {
			Expect(lab.ApplyFiles(ctx, filepath.Join(examples, name))).To(Succeed())
		}
	}

	BeforeAll(func(ctx SpecContext) {
		dir := os.Getenv("NEARSIDE_CONFORMANCE_DIR")
		if dir == "" {
			Skip("NEARSIDE_CONFORMANCE_DIR is not set")
		}
		examples = filepath.Join(dir, "incumbent", "examples")
		startLab(ctx, cluster.Options{Platform: platform.OpenShift, Bare: true, Fleet: fleet.Fleet{{
			Name: "worker", Count: 2, Zones: 2, CoresPerZone: machine.Each(20), ThreadsPerCore: machine.Each(2),
			MemoryPerZone: machine.Each(resource.MustParse("64Gi")), DevicesPerZone: machine.Counts{"example.com/deviceA": machine.Each(1)},
		}}})
	})

	It("roll the kubelet configuration out, and make the operator Available", func(ctx SpecContext) {
		apply(ctx, "mcp.yaml", "kubeletconfig.yaml", "nrop.yaml")
		pool := &mcov1.MachineConfigPool{ObjectMeta: metav1.ObjectMeta{Name: "worker"}}
		Expect(api.Patch(ctx, pool, mergePatch(`{"metadata":{"labels":{"cnf-worker-tuning":"enabled"}}}`))).To(Succeed())
		for _, n := range lab.Workers() {
			eventually(ctx, report(n.Name)).Should(And(withAttribute("topologyManagerScope", "pod"), withFree("cpu", 38, 40)))
		}
		eventually(ctx, pool).Should(holding("Updated"))
		Expect(lab.AwaitOperator(ctx)).To(Succeed())
	})

	It("get their pods running, each in one zone, under a scheduler with no imageSpec", func(ctx SpecContext) {
		Expect(api.Create(ctx, cluster.SchedulerResource())).To(Succeed())
		apply(ctx, "pods.testgroup.yaml", "pod.ephstor.yaml")
		var pods []corev1.Pod
		Eventually(func() (_ []corev1.Pod, err error) {
			pods, err = listPods(ctx)
			return pods, err
		}).Should(And(HaveLen(4), HaveEach(inPhase(corev1.PodRunning))))
		for _, pod := range pods {
			Expect(lab.Node(pod.Spec.NodeName).Kubelet.Placement(pod.UID)).To(HaveEach(HaveField("Zones", HaveLen(1))), pod.Name)
		}
	})
})
