package manager

import (
	"crypto/tls"
	"fmt"
	"path/filepath"

	"sigs.k8s.io/controller-runtime/pkg/metrics/filters"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/nearside-operator/nearside/internal/certs"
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
	certificate := certs.Serving("localhost", filepath.Join(s.metricsCertDir, "tls.crt"), filepath.Join(s.metricsCertDir, "tls.key"))
	return metricsserver.Options{
		BindAddress: s.metricsAddress, SecureServing: true, FilterProvider: filters.WithAuthenticationAndAuthorization,
		TLSOpts: []func(*tls.Config){profile, func(c *tls.Config) {
			c.GetCertificate = certificate
			if !s.enableHTTP2 {
				c.NextProtos = []string{"http/1.1"}
			}
		}},
	}, nil
}
