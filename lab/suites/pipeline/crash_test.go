package pipeline_test

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/kubelet/config/v1beta1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nearside-operator/nearside/internal/numa"
	"github.com/nearside-operator/nearside/lab/internal/managers"
)

func crashSpecs() {
	const name, other = "cnf-1", "cnf-0"
	absentPages := func(pod *corev1.Pod) {
		pod.Spec.NodeSelector = map[string]string{corev1.LabelHostname: name}
		pod.Spec.Containers[0].Resources.Limits["hugepages-2Mi"] = resource.MustParse("0")
	}
	reboot := func(ctx SpecContext, config *v1beta1.KubeletConfiguration) {
		Expect(lab.Node(name).Reboot(ctx, config, 0)).To(Succeed())
		eventually(ctx, report(name)).Should(HaveField("Attributes", ContainElement(And(
			HaveField("Name", numa.AttributeKubelet), HaveField("Value", ContainSubstring(`"memoryManagerPolicy":"`+config.MemoryManagerPolicy))))))
	}

	It("waits and says why, and ends only that node when it is forced there", func(ctx SpecContext) {
		config := lab.Node(name).Kubelet.Config()
		DeferCleanup(reboot, config.DeepCopy())
		config.MemoryManagerPolicy = numa.MemoryPolicyStatic
		config.ReservedMemory = []v1beta1.MemoryReservation{{Limits: corev1.ResourceList{corev1.ResourceMemory: resource.MustParse("100Mi")}}}
		reboot(ctx, config)
		// A pod that fits no zone shows safely when the scheduler has the new report.
		Eventually(func(g Gomega) {
			probe := create(ctx, pinned("", 9, absentPages, func(pod *corev1.Pod) { pod.GenerateName = "probe-" }))
			eventually(ctx, probe).Should(saying("node(s)"))
			g.Expect(probe).To(saying(numa.CauseCrash.String()))
		}).WithPolling(time.Second).Should(Succeed())

		eventually(ctx, create(ctx, pinned("held", 2, absentPages))).Should(saying(numa.CauseCrash.String()))

		forced := create(ctx, pinned("forced", 2, absentPages, boundTo(name)))
		object := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}}
		eventually(ctx, object).Should(And(withCondition(HaveField("Reason", managers.ReasonPanic)), saying("admitting pod default/forced")))
		eventually(ctx, create(ctx, pinned("elsewhere", 2, boundTo(other)))).Should(inPhase(corev1.PodRunning))

		Expect(api.Delete(ctx, forced, client.GracePeriodSeconds(0))).To(Succeed())
		Expect(lab.Node(name).StartKubelet(ctx)).To(Succeed())
		eventually(ctx, object).Should(holding("Ready"))
		eventually(ctx, create(ctx, pinned("later", 2, boundTo(name)))).Should(inPhase(corev1.PodRunning))
	})
}
