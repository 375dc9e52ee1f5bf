package host

import (
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

func TestHost(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Module host")
}

var _ = Describe("the pause before a module is tried again", func() {
	var retries backoff
	BeforeEach(func() {
		retries = backoff{}
		var seconds []float64
		for range 7 {
			seconds = append(seconds, retries.next(ReasonLacksRights, 0).Seconds())
		}
		Expect(seconds).To(Equal([]float64{2, 4, 8, 16, 32, 60, 60}))
	})

	It("starts over for another reason", func() {
		Expect(retries.next(ReasonFailed, 0)).To(Equal(2 * time.Second))
	})

	It("starts over after a long run", func() {
		Expect(retries.next(ReasonLacksRights, time.Hour)).To(Equal(2 * time.Second))
	})
})
