package openshift

import (
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	mcov1 "github.com/openshift/api/machineconfiguration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/kubelet/config/v1beta1"
)

func TestOpenShift(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "OpenShift stand-in")
}

var _ = DescribeTable("the pool that manages a node",
	func(want string, roles ...string) {
		var pools []mcov1.MachineConfigPool
		for _, name := range []string{Master, Worker, "cnf", "gpu"} {
			pool, _ := Pool(name)
			pools = append(pools, *pool)
		}
		node := &corev1.Node{}
		for _, role := range roles {
			metav1.SetMetaDataLabel(&node.ObjectMeta, RoleLabelPrefix+role, "")
		}
		Expect(poolOf(node, pools)).To(Equal(want))
	},
	Entry("is its only one", Worker, Worker),
	Entry("is a custom one before worker", "cnf", Worker, "cnf"),
	Entry("is master before any other", Master, "cnf", Master),
	Entry("is master for a master that is also a worker", Master, Worker, Master),
	Entry("is none of two custom ones", "", Worker, "cnf", "gpu"),
	Entry("is none of two custom ones for a master either", "", Master, "cnf", "gpu"),
	Entry("is none without a role", ""),
)

var _ = Describe("a custom pool's rendering", func() {
	pool, own := Pool("cnf")
	workers, worker := Pool(Worker)
	masters, master := Pool(Master)
	pools := []mcov1.MachineConfigPool{*pool, *masters, *workers}

	It("takes its own MachineConfigs and the worker pool's, and changes its name with their contents", func() {
		configs := []mcov1.MachineConfig{*own, *master, *worker}
		before, err := render(pool, pools, configs, nil)
		Expect(err).NotTo(HaveOccurred())
		Expect(before.Source).To(HaveExactElements(HaveField("Name", "00-cnf"), HaveField("Name", "00-worker")))

		configs[1].Spec.FIPS = true
		Expect(render(pool, pools, configs, nil)).To(HaveField("Name", before.Name))
		configs[2].Spec.FIPS = true
		Expect(render(pool, pools, configs, nil)).NotTo(HaveField("Name", before.Name))
	})

	It("has worker's KubeletConfig unless it has a kubelet file of its own, and master never has", func() {
		ofWorker, err := KubeletConfig(Worker, &v1beta1.KubeletConfiguration{TopologyManagerScope: "pod"})
		Expect(err).NotTo(HaveOccurred())
		payload := func(of *mcov1.MachineConfigPool, configs []mcov1.MachineConfig, kubelets ...mcov1.KubeletConfig) string {
			target, err := render(of, pools, configs, kubelets)
			Expect(err).NotTo(HaveOccurred())
			return string(target.kubelet)
		}
		Expect(payload(pool, nil, *ofWorker)).To(MatchJSON(`{"topologyManagerScope": "pod"}`))
		Expect(payload(masters, nil, *ofWorker)).To(BeEmpty())

		Expect(payload(pool, []mcov1.MachineConfig{*FeatureGatesConfig("cnf")}, *ofWorker)).To(BeEmpty())
		logLevel := mcov1.KubeletConfig{Spec: mcov1.KubeletConfigSpec{MachineConfigPoolSelector: &metav1.LabelSelector{MatchLabels: pool.Labels}}}
		Expect(payload(pool, nil, *ofWorker, logLevel)).To(BeEmpty())
	})

	It("lays only the newest KubeletConfig over a node's own settings", func() {
		older, err := KubeletConfig("cnf", &v1beta1.KubeletConfiguration{TopologyManagerScope: "pod"})
		Expect(err).NotTo(HaveOccurred())
		newer, err := KubeletConfig("cnf", &v1beta1.KubeletConfiguration{TopologyManagerPolicy: "restricted"})
		Expect(err).NotTo(HaveOccurred())
		newer.CreationTimestamp = metav1.Now()
		target, err := render(pool, pools, nil, []mcov1.KubeletConfig{*newer, *older})
		Expect(err).NotTo(HaveOccurred())

		period := metav1.Duration{Duration: time.Second}
		Expect(target.kubeletFor(&v1beta1.KubeletConfiguration{TopologyManagerPolicy: "none", CPUManagerReconcilePeriod: period})).
			To(Equal(&v1beta1.KubeletConfiguration{TopologyManagerPolicy: "restricted", CPUManagerReconcilePeriod: period}))
	})
})
