package platform

import (
	"crypto/tls"
	"strings"

	configv1 "github.com/openshift/api/config/v1"
	cliflag "k8s.io/component-base/cli/flag"
)

// TLSProfile is what our listeners accept, in the spelling of Kubernetes flags.
// Empty fields leave the choice to Go, which requires TLS 1.2.
type TLSProfile struct {
	MinVersion string
	// CipherSuites is a comma-separated list of IANA names.
	CipherSuites string
}

// ianaNames translates the OpenSSL names that OpenShift uses. Suites that Go lacks are
// missing, and so are those of TLS 1.3, which Go does not let anyone choose.
var ianaNames = map[string]string{
	"ECDHE-ECDSA-AES128-GCM-SHA256": "TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256",
	"ECDHE-RSA-AES128-GCM-SHA256":   "TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256",
	"ECDHE-ECDSA-AES256-GCM-SHA384": "TLS_ECDHE_ECDSA_WITH_AES_256_GCM_SHA384",
	"ECDHE-RSA-AES256-GCM-SHA384":   "TLS_ECDHE_RSA_WITH_AES_256_GCM_SHA384",
	"ECDHE-ECDSA-CHACHA20-POLY1305": "TLS_ECDHE_ECDSA_WITH_CHACHA20_POLY1305_SHA256",
	"ECDHE-RSA-CHACHA20-POLY1305":   "TLS_ECDHE_RSA_WITH_CHACHA20_POLY1305_SHA256",
	"ECDHE-ECDSA-AES128-SHA256":     "TLS_ECDHE_ECDSA_WITH_AES_128_CBC_SHA256",
	"ECDHE-RSA-AES128-SHA256":       "TLS_ECDHE_RSA_WITH_AES_128_CBC_SHA256",
	"ECDHE-ECDSA-AES128-SHA":        "TLS_ECDHE_ECDSA_WITH_AES_128_CBC_SHA",
	"ECDHE-RSA-AES128-SHA":          "TLS_ECDHE_RSA_WITH_AES_128_CBC_SHA",
	"ECDHE-ECDSA-AES256-SHA":        "TLS_ECDHE_ECDSA_WITH_AES_256_CBC_SHA",
	"ECDHE-RSA-AES256-SHA":          "TLS_ECDHE_RSA_WITH_AES_256_CBC_SHA",
	"AES128-GCM-SHA256":             "TLS_RSA_WITH_AES_128_GCM_SHA256",
	"AES256-GCM-SHA384":             "TLS_RSA_WITH_AES_256_GCM_SHA384",
	"AES128-SHA256":                 "TLS_RSA_WITH_AES_128_CBC_SHA256",
	"AES128-SHA":                    "TLS_RSA_WITH_AES_128_CBC_SHA",
	"AES256-SHA":                    "TLS_RSA_WITH_AES_256_CBC_SHA",
	"DES-CBC3-SHA":                  "TLS_RSA_WITH_3DES_EDE_CBC_SHA",
}

// tlsProfileOf translates the cluster's profile. OpenShift's default is Intermediate.
func tlsProfileOf(profile *configv1.TLSSecurityProfile) TLSProfile {
	spec := configv1.TLSProfiles[configv1.TLSProfileIntermediateType]
	if profile != nil {
		if named, ok := configv1.TLSProfiles[profile.Type]; ok {
			spec = named
		} else if profile.Custom != nil {
			spec = &profile.Custom.TLSProfileSpec
		}
	}
	var suites []string
	for _, cipher := range spec.Ciphers {
		if name, ok := ianaNames[cipher]; ok {
			suites = append(suites, name)
		}
	}
	return TLSProfile{MinVersion: string(spec.MinTLSVersion), CipherSuites: strings.Join(suites, ",")}
}

// Flags gives the profile as the flags <prefix>min-version and <prefix>cipher-suites.
func (p TLSProfile) Flags(prefix string) []string {
	var flags []string
	if p.MinVersion != "" {
		flags = append(flags, prefix+"min-version="+p.MinVersion)
	}
	if p.CipherSuites != "" {
		flags = append(flags, prefix+"cipher-suites="+p.CipherSuites)
	}
	return flags
}

// Option gives the profile as a function that configures a server.
func (p TLSProfile) Option() (func(*tls.Config), error) {
	minVersion, err := cliflag.TLSVersion(p.MinVersion)
	if err != nil {
		return nil, err
	}
	suites, err := cliflag.TLSCipherSuites(strings.FieldsFunc(p.CipherSuites, func(r rune) bool { return r == ',' }))
	if err != nil {
		return nil, err
	}
	return func(c *tls.Config) { c.MinVersion, c.CipherSuites = minVersion, suites }, nil
}
