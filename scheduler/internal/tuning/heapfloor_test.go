package tuning

import (
	"runtime"
	"runtime/metrics"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

const mebibyte = 1 << 20

func TestHeapFloor(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Heap floor")
}

func afterCollection(metric string) func() uint64 {
	return func() uint64 {
		runtime.GC()
		sample := []metrics.Sample{{Name: metric}}
		metrics.Read(sample)
		return sample[0].Value.Uint64()
	}
}

var _ = It("holds the collector's goal at the floor, gives way to a large heap, and comes back", func() {
	keep(128 * mebibyte)
	atFloor := BeNumerically("~", 128*mebibyte, 8*mebibyte)
	small := make([]byte, 24*mebibyte)
	Eventually(afterCollection("/gc/heap/goal:bytes"), "10s").Should(atFloor)

	large := make([]byte, 100*mebibyte)
	Eventually(afterCollection("/gc/gogc:percent"), "10s").Should(BeEquivalentTo(defaultPercent))
	runtime.KeepAlive(large)

	Eventually(afterCollection("/gc/heap/goal:bytes"), "10s").Should(atFloor)
	runtime.KeepAlive(small)
})

var _ = It("bounds the percentage before anything is live", func() {
	Expect(percent(0, 128*mebibyte)).To(Equal(maxPercent))
})
