package kubelet_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/nearside-operator/nearside/internal/exporter/kubelet"
)

var _ = It("spells a kubelet's reservedMemory in one way", func() {
	Expect(kubelet.ParseConfig([]byte(`reservedMemory: [{numaNode: 1, limits: {memory: 1024Mi, hugepages-1Gi: 2Gi}}, {limits: {memory: 1Gi}}]`))).
		To(HaveField("ReservedMemory", "0: memory=1Gi; 1: hugepages-1Gi=2Gi, memory=1Gi"))
})
