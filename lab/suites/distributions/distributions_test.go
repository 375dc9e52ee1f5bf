package distributions_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/nearside-operator/nearside/api/nodetopology/v1"
	"github.com/nearside-operator/nearside/internal/numa"
	. "github.com/nearside-operator/nearside/internal/testcluster/helpers"
	"github.com/nearside-operator/nearside/lab/internal/cluster"
	"github.com/nearside-operator/nearside/lab/internal/node"
)

// schedule creates a pod for one node with two containers of so many CPUs each, and polls its status.
func schedule(ctx context.Context, nodeName string, cpus int64) func() (corev1.PodStatus, error) {
	GinkgoHelper()
	limits := corev1.ResourceList{"cpu": *resource.NewQuantity(cpus, resource.DecimalSI), "memory": resource.MustParse("1Gi")}
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: fmt.Sprint(nodeName, "-", cpus)},
		Spec:       corev1.PodSpec{SchedulerName: cluster.SchedulerName, NodeSelector: map[string]string{corev1.LabelHostname: nodeName}},
	}
	for _, name := range []string{"first", "second"} {
		pod.Spec.Containers = append(pod.Spec.Containers, corev1.Container{Name: name, Image: "app", Resources: corev1.ResourceRequirements{Limits: limits}})
	}
	Expect(lab.Client.Create(ctx, pod)).To(Succeed())
	return func() (corev1.PodStatus, error) {
		err := lab.Client.Get(ctx, client.ObjectKeyFromObject(pod), pod)
		return pod.Status, err
	}
}

// expectAligned relies on the pod scope: each container of the larger pod would fit a zone.
func expectAligned(ctx context.Context, nodeName string) {
	GinkgoHelper()
	Eventually(schedule(ctx, nodeName, 5)).Should(HaveField("Conditions", ContainElement(And(
		HaveField("Reason", corev1.PodReasonUnschedulable), HaveField("Message", ContainSubstring(numa.CauseCPU.String()))))))
	Eventually(schedule(ctx, nodeName, 4)).Should(HaveField("Phase", corev1.PodRunning))
}

func restartKubelet(ctx context.Context, n *node.Node, meanwhile func()) {
	GinkgoHelper()
	n.StopKubelet()
	meanwhile()
	Expect(n.StartKubelet(ctx)).To(Succeed())
}

var _ = Describe("The unedited sample", Ordered, func() {
	const kubeadm = "kubeadm-0"

	It("gives exact reports of every Linux node, and leaves Windows alone", func(ctx SpecContext) {
		for _, name := range []string{kubeadm, "talos-0", "gpu-0"} {
			Eventually(reportOf(ctx, name)).Should(beTrueFrom("configz", BeEmpty()), name)
		}
		Eventually(reportOf(ctx, "control-plane-0")).Should(HaveField("Inexact", ""))
		Eventually(exactness(ctx)).Should(HaveField("Status", metav1.ConditionTrue))
		Expect(exportersOn(ctx, "windows-0")()).To(BeEmpty())
	})

	It("schedules by the policy of a drop-in and the scope of a flag", func(ctx SpecContext) {
		expectAligned(ctx, kubeadm)
	})

	It("keeps its pod when a kubelet restarts, and replaces it to pin a new certificate", func(ctx SpecContext) {
		n, first := lab.Node(kubeadm), exporterOn(ctx, kubeadm)
		epoch := Must(reportOf(ctx, kubeadm)()).Epoch
		restartKubelet(ctx, n, func() {})
		Eventually(reportOf(ctx, kubeadm)).Should(And(beTrueFrom("configz", BeEmpty()), HaveField("Epoch", Not(Equal(epoch)))))
		Expect(exporterOn(ctx, kubeadm).UID).To(Equal(first.UID))

		epoch = Must(reportOf(ctx, kubeadm)()).Epoch
		restartKubelet(ctx, n, func() { Expect(n.RenewCertificate()).To(Succeed()) })
		By("publishing nothing from the file meanwhile, which lacks the policy")
		Eventually(func() string {
			report := Must(reportOf(ctx, kubeadm)())
			Expect(report).To(beTrueFrom("configz", BeEmpty()))
			return report.Epoch
		}).ShouldNot(Equal(epoch))
		exporterOn(ctx, kubeadm, first)
	})

	It("does not trust a certificate that the node's disk lacks, replaces its pod once for it, and names a remedy", func(ctx SpecContext) {
		const name = "unpinned"
		n := join(ctx, name, "talos")
		first := exporterOn(ctx, name)
		restartKubelet(ctx, n, func() {
			Expect(n.RenewCertificate()).To(Succeed())
			Expect(os.Remove(filepath.Join(n.Kubelet.Dir(), "pki/kubelet.crt"))).To(Succeed())
		})
		second := exporterOn(ctx, name, first)
		report := Must(reportOf(ctx, name)())
		Expect(report).To(And(HaveField("Config.TopologyPolicy", numa.PolicyUnknown), HaveField("Inexact", ContainSubstring("kubelet.insecureSkipTLSVerify"))))

		restartKubelet(ctx, n, func() {})
		Eventually(reportOf(ctx, name)).Should(HaveField("Epoch", Not(Equal(report.Epoch))))
		Consistently(exportersOn(ctx, name)).Should(ConsistOf(And(
			HaveField("UID", second.UID), HaveField("DeletionTimestamp", BeNil()), HaveField("Status.ContainerStatuses", HaveEach(HaveField("RestartCount", BeZero()))))))

		setAccess(ctx, v1.KubeletAccess{InsecureSkipTLSVerify: true})
		Eventually(reportOf(ctx, name)).Should(beTrueFrom("configz", BeEmpty()))
	})

	Context("with a kubelet that cannot be asked", func() {
		const name = "hardened"
		files := v1.KubeletAccess{ConfigFile: "/etc/kubernetes/kubelet.yaml", ConfigDir: "/etc/kubernetes/kubelet.conf.d"}
		complete := files
		complete.ConfigIsComplete = true
		apply := func(ctx context.Context, access v1.KubeletAccess) {
			GinkgoHelper()
			before := exporterOn(ctx, name)
			setAccess(ctx, access)
			exporterOn(ctx, name, before)
		}

		It("leads from an unknown policy to an exact report, by the remedies that it names", func(ctx SpecContext) {
			join(ctx, name, "hardened")
			Expect(reportOf(ctx, name)()).To(HaveField("Config.TopologyPolicy", numa.PolicyUnknown))
			Eventually(exactness(ctx)).Should(HaveField("Message", MatchRegexp("enableDebuggingHandlers.*kubelet.configFile.*kubelet.configDir")))

			apply(ctx, files)
			Eventually(reportOf(ctx, name)).Should(beTrueFrom("file", ContainSubstring("kubelet.configIsComplete")))
			expectAligned(ctx, name)

			apply(ctx, complete)
			Eventually(reportOf(ctx, name)).Should(beTrueFrom("file", BeEmpty()))
			Eventually(exactness(ctx)).Should(HaveField("Status", metav1.ConditionTrue))
		})

		It("keeps the node's settings through a typo in configFile or configDir, and names the field", func(ctx SpecContext) {
			typo := complete
			typo.ConfigFile = "/etc/kubernets/kubelet.yaml"
			apply(ctx, typo)
			Eventually(reportOf(ctx, name)).Should(beTrueFrom("file", ContainSubstring("no such file; name the kubelet's --config with the group's kubelet.configFile")))

			typo = complete
			typo.ConfigDir = "/etc/kubernetes/kubelet.d"
			apply(ctx, typo)
			Eventually(reportOf(ctx, name)).Should(beTrueFrom("file", ContainSubstring("kubelet.configDir holds no drop-in")))

			apply(ctx, complete)
			Eventually(reportOf(ctx, name)).Should(beTrueFrom("file", BeEmpty()))
		})

		It("keeps the running exporter through a typo in rootDir, beside one that names the field", func(ctx SpecContext) {
			running := exporterOn(ctx, name)
			// The DaemonSet's status counts a node's older pod, and goes by name within one second. Only a lab's pod is Ready so soon.
			time.Sleep(time.Until(running.CreationTimestamp.Add(time.Second)))
			typo := complete
			typo.RootDir = "/var/lib/kublet"
			setAccess(ctx, typo)
			Eventually(exportersOn(ctx, name)).Should(ConsistOf(
				And(HaveField("UID", running.UID), beReady()),
				And(HaveField("Status.Phase", corev1.PodRunning), HaveField("Status.Conditions", ContainElement(HaveField("Message", ContainSubstring("kubelet.rootDir")))))))
			Eventually(schedule(ctx, name, 1)).Should(HaveField("Phase", corev1.PodRunning))

			setAccess(ctx, complete)
			Expect(exporterOn(ctx, name).UID).To(Equal(running.UID))
		})
	})
})
