package exporter

import (
	"os"
	"path/filepath"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/client-go/util/cert"

	"github.com/nearside-operator/nearside/internal/certs"
)

var _ = Describe("The init container", func() {
	var o *PrepareOptions
	BeforeEach(func() {
		o = &PrepareOptions{KubeletRoot: GinkgoT().TempDir(), CertDir: GinkgoT().TempDir(), PinDir: GinkgoT().TempDir(), MaskDir: GinkgoT().TempDir()}
		Expect(o.Complete()).To(Succeed())
	})

	It("copies the serving certificate and nothing else, although the file has the key", func(ctx SpecContext) {
		certificates, key, err := cert.GenerateSelfSignedCertKey("worker", nil, nil)
		Expect(err).NotTo(HaveOccurred())
		put(o.CertDir, "kubelet.crt", string(key)+string(certificates))
		put(o.KubeletRoot, "pki/kubelet.crt", string(key))
		Expect(Prepare(ctx, o)).To(Succeed())
		Expect(readPin(o.PinDir)).To(Equal(pin{Certificates: [][]byte{certs.Leaf(certificates)}}))
		Expect(os.ReadDir(o.PinDir)).To(HaveLen(1))
	})

	It("points a mask at each secret that the node has at that time, and makes nothing there", func(ctx SpecContext) {
		secret := put(o.KubeletRoot, "config.json", "hunter2")
		Expect(Prepare(ctx, o)).To(Succeed())
		Expect(os.Readlink(filepath.Join(o.MaskDir, "config.json"))).To(Equal(secret))
		Expect(filepath.Join(o.MaskDir, "kubeconfig")).To(BeARegularFile())

		Expect(os.Rename(secret, filepath.Join(o.KubeletRoot, "kubeconfig"))).To(Succeed())
		Expect(Prepare(ctx, o)).To(Succeed())
		Expect(os.ReadFile(filepath.Join(o.MaskDir, "config.json"))).To(BeEmpty())
		Expect(os.ReadFile(filepath.Join(o.MaskDir, "kubeconfig"))).To(BeEquivalentTo("hunter2"))
		Expect(os.ReadDir(o.KubeletRoot)).To(HaveLen(1))
	})
})

var _ = Describe("The copy of the certificate", func() {
	first, second := []byte("first"), []byte("second")
	copied, later := time.Unix(1, 1), time.Unix(2, 0)
	var dir string
	BeforeEach(func() {
		dir = GinkgoT().TempDir()
		Expect(pin{Certificates: [][]byte{[]byte("neither")}, KubeletStart: copied}.write(dir)).To(Succeed())
	})

	It("is outdated by another certificate, but not by one that never matched", func() {
		Expect(pinIsOutdated(dir, first, copied)).To(BeFalse())
		Expect(pinIsOutdated(dir, first, later)).To(BeFalse())
		Expect(pinIsOutdated(dir, second, copied)).To(BeTrue())
	})

	It("is outdated if the kubelet restarted before it was first asked", func() {
		Expect(pinIsOutdated(dir, first, later)).To(BeTrue())
	})

	It("is not outdated because the init container could read nothing", func() {
		Expect(pin{}.write(dir)).To(Succeed())
		Expect(pinIsOutdated(dir, first, later)).To(BeFalse())
	})
})
