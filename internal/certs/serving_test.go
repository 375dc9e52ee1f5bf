package certs_test

import (
	"os"
	"path/filepath"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/nearside-operator/nearside/internal/certs"
)

var _ = It("serves a self-signed certificate until the Secret comes, and reports a broken Secret", func() {
	dir := GinkgoT().TempDir()
	certFile, keyFile := filepath.Join(dir, "tls.crt"), filepath.Join(dir, "tls.key")
	serve := certs.Serving("ours", certFile, keyFile)
	Expect(serve(nil)).To(HaveField("Leaf.DNSNames", ConsistOf("ours")))

	Expect(os.WriteFile(certFile, current().file, 0o600)).To(Succeed())
	Expect(os.WriteFile(keyFile, current().key, 0o600)).To(Succeed())
	Expect(serve(nil)).To(HaveField("Leaf.Raw", current().leaf()))

	Expect(os.WriteFile(keyFile, expired().key, 0o600)).To(Succeed())
	_, err := serve(nil)
	Expect(err).To(MatchError(ContainSubstring("does not match")))
})
