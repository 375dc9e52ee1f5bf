package machinepool_test

import (
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	mcov1 "github.com/openshift/api/machineconfiguration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/nearside-operator/nearside/internal/operator/machinepool"
)

func TestMachinePool(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Machine pools")
}

func pool(name string, selects labels.Set) mcov1.MachineConfigPool {
	return mcov1.MachineConfigPool{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec:       mcov1.MachineConfigPoolSpec{NodeSelector: &metav1.LabelSelector{MatchLabels: selects}},
	}
}

var _ = DescribeTable("the pool that manages a node",
	func(node labels.Set, want OmegaMatcher) {
		pools := []mcov1.MachineConfigPool{pool("empty-selector", nil)}
		for _, name := range []string{"worker", "cnf", "master", "gpu"} {
			pools = append(pools, pool(name, labels.Set{name: ""}))
		}
		Expect(machinepool.NewIndex(pools).Of(node)).To(want)
	},
	Entry("is its only one", labels.Set{"worker": ""}, HaveField("Name", "worker")),
	Entry("is master on a single-node or compact cluster", labels.Set{"worker": "", "master": ""}, HaveField("Name", "master")),
	Entry("is a custom one before worker", labels.Set{"worker": "", "cnf": ""}, HaveField("Name", "cnf")),
	Entry("is master before a custom one", labels.Set{"master": "", "cnf": ""}, HaveField("Name", "master")),
	Entry("is none of two custom ones, even for a master", labels.Set{"master": "", "cnf": "", "gpu": ""}, BeNil()),
	Entry("is none on Windows", labels.Set{"worker": "", corev1.LabelOSStable: "windows"}, BeNil()),
	Entry("is never one with an empty selector", labels.Set{}, BeNil()),
)
