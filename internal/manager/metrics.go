package manager

import (
	"crypto/tls"
	"fmt"
	"path/filepath"

	certutil "k8s.io/client-go/util/cert"
	"sigs.k8s.io/controller-runtime/pkg/metrics/filters"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"
)

// +kubebuilder:rbac:groups=authentication.k8s.io,resources=tokenreviews,verbs=create
// +kubebuilder:rbac:groups=authorization.k8s.io,resources=subjectaccessreviews,verbs=create

// metricsOptions serve metrics over TLS, by the cluster's profile, to callers who may get /metrics.
func metricsOptions(s *settings) (metricsserver.Options, error) {
	if !s.enableMetrics {
		return metricsserver.Options{BindAddress: "0"}, nil
	}
	profile, err := s.Cluster.TLS.Option()
	if err != nil {
		return metricsserver.Options{}, fmt.Errorf("applying the cluster's TLS profile: %w", err)
	}
	certificate, err := servingCertificate(s.metricsCertDir)
	return metricsserver.Options{
		BindAddress: s.metricsAddress, SecureServing: true, FilterProvider: filters.WithAuthenticationAndAuthorization,
		TLSOpts: []func(*tls.Config){profile, func(c *tls.Config) {
			c.GetCertificate = certificate
			if !s.enableHTTP2 {
				c.NextProtos = []string{"http/1.1"}
			}
		}},
	}, err
}

// servingCertificate reads the files for each of the few connections, because the Secret may be
// issued after the pod has started, and is rotated. Until then the certificate is self-signed.
func servingCertificate(dir string) (func(*tls.ClientHelloInfo) (*tls.Certificate, error), error) {
	cert, key, err := certutil.GenerateSelfSignedCertKey("localhost", nil, nil)
	if err != nil {
		return nil, err
	}
	selfSigned, err := tls.X509KeyPair(cert, key)
	return func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
		if issued, err := tls.LoadX509KeyPair(filepath.Join(dir, "tls.crt"), filepath.Join(dir, "tls.key")); err == nil {
			return &issued, nil
		}
		return &selfSigned, nil
	}, err
}
