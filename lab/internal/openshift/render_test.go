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
	Entry("is none of two custom ones", "", Worker, "cnf", "gpu"),
	Entry("is none without a role", ""),
)

var _ = Describe("a custom pool's rendering", func() {
	pool, own := Pool("cnf")
	_, worker := Pool(Worker)
	_, master := Pool(Master)

	It("takes its own MachineConfigs and the worker pool's, and changes its name with their contents", func() {
		configs := []mcov1.MachineConfig{*own, *master, *worker}
		before, err := render(pool, configs, nil)
		Expect(err).NotTo(HaveOccurred())
		Expect(before.Source).To(HaveExactElements(HaveField("Name", "00-cnf"), HaveField("Name", "00-worker")))

		configs[1].Spec.FIPS = true
		Expect(render(pool, configs, nil)).To(HaveField("Name", before.Name))
		configs[2].Spec.FIPS = true
		Expect(render(pool, configs, nil)).NotTo(HaveField("Name", before.Name))
	})

	It("lays only the newest KubeletConfig over a node's own settings", func() {
		older, err := KubeletConfig("cnf", &v1beta1.KubeletConfiguration{TopologyManagerScope: "pod"})
		Expect(err).NotTo(HaveOccurred())
		newer, err := KubeletConfig("cnf", &v1beta1.KubeletConfiguration{TopologyManagerPolicy: "restricted"})
		Expect(err).NotTo(HaveOccurred())
		newer.CreationTimestamp = metav1.Now()
		target, err := render(pool, nil, []mcov1.KubeletConfig{*newer, *older})
		Expect(err).NotTo(HaveOccurred())

		period := metav1.Duration{Duration: time.Second}
		Expect(target.kubeletFor(&v1beta1.KubeletConfiguration{TopologyManagerPolicy: "none", CPUManagerReconcilePeriod: period})).
			To(Equal(&v1beta1.KubeletConfiguration{TopologyManagerPolicy: "restricted", CPUManagerReconcilePeriod: period}))
	})
})
