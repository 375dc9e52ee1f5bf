package platform

import (
	"crypto/tls"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	configv1 "github.com/openshift/api/config/v1"
)

func TestPlatform(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Platform")
}

var _ = Describe("a TLS profile", func() {
	It("loses none of the Old profile's suites that Go lets a server choose", func() {
		option, err := tlsProfileOf(&configv1.TLSSecurityProfile{Type: configv1.TLSProfileOldType}).Option()
		Expect(err).NotTo(HaveOccurred())
		var config tls.Config
		option(&config)
		const tls13Suites = 3
		Expect(config.CipherSuites).To(HaveLen(len(configv1.TLSProfiles[configv1.TLSProfileOldType].Ciphers) - tls13Suites))
		Expect(config.MinVersion).To(BeEquivalentTo(tls.VersionTLS10))
	})

	It("takes a custom one, less what Go lacks", func() {
		custom := &configv1.TLSSecurityProfile{Type: configv1.TLSProfileCustomType, Custom: &configv1.CustomTLSProfile{TLSProfileSpec: configv1.TLSProfileSpec{
			MinTLSVersion: configv1.VersionTLS12, Ciphers: []string{"DHE-RSA-AES128-GCM-SHA256", "ECDHE-RSA-AES128-GCM-SHA256"},
		}}}
		Expect(tlsProfileOf(custom).Flags("--tls-")).To(ConsistOf("--tls-min-version=VersionTLS12", "--tls-cipher-suites=TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256"))
	})
})
