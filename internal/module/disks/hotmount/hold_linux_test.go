package hotmount

import (
	"os"
	"path/filepath"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

var _ = Describe("A holder", func() {
	var (
		podsDir    string
		stop, gone chan struct{}
	)
	unmount := func(pod string) {
		GinkgoHelper()
		Expect(Run(Step{PodsDir: podsDir, Pod: pod}.Command(Unmount)[2:])).To(Succeed())
	}

	BeforeEach(func() {
		podsDir, stop, gone = GinkgoT().TempDir(), make(chan struct{}), make(chan struct{})
		volume := filepath.Join(podsDir, "holder/volumes/kubernetes.io~downward-api", ReleaseVolume("pod"))
		Expect(os.MkdirAll(volume, 0o750)).To(Succeed())
		go func() {
			defer close(gone)
			hold(stop, volume, time.Millisecond)
		}()
	})

	It("outlasts its eviction until its own pod's disks are unmounted", func() {
		close(stop)
		unmount("another-pod")
		Consistently(gone).ShouldNot(BeClosed())
		unmount("pod")
		Eventually(gone).WithTimeout(time.Minute).Should(BeClosed())
	})

	It("runs on after the unmount until it is stopped, so that it is not restarted", func() {
		unmount("pod")
		unmount("pod")
		Consistently(gone).ShouldNot(BeClosed())
		close(stop)
		Eventually(gone).WithTimeout(time.Minute).Should(BeClosed())
	})
})
