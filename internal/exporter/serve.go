package exporter

import (
	"context"
	"crypto/sha256"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"golang.org/x/time/rate"
	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	"k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/client-go/util/cert"
	cliflag "k8s.io/component-base/cli/flag"
	"k8s.io/klog/v2"

	"github.com/nearside-operator/nearside/internal/certs"
)

const (
	metricsPath = "/metrics"
	verdictTTL  = time.Minute
)

// serveMetrics returns once it listens, and serves until ctx ends.
func serveMetrics(ctx context.Context, o *MetricsOptions, registry prometheus.Gatherer, api *clients) (err error) {
	if o.Mode == metricsDisabled {
		return nil
	}
	// Compression is off, since its buffers would be the largest part of the heap.
	handler := promhttp.HandlerFor(registry, promhttp.HandlerOpts{DisableCompression: true})
	if o.Authorize {
		handler = &gate{next: handler, api: api, verdicts: cache.NewLRUExpireCache(64), reviews: rate.NewLimiter(5, 10)}
	}
	mux := http.NewServeMux()
	mux.Handle("GET "+metricsPath, handler)
	server := &http.Server{Handler: mux, ReadTimeout: apiTimeout, WriteTimeout: 3 * apiTimeout, IdleTimeout: 2 * time.Minute, MaxHeaderBytes: 64 << 10}

	var secure *tls.Config
	if o.Mode == metricsTLS {
		if secure, err = o.tlsConfig(); err != nil {
			return err
		}
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", net.JoinHostPort(o.IP, strconv.Itoa(o.Port)))
	if err != nil {
		return err
	}
	if secure != nil {
		listener = tls.NewListener(listener, secure)
	}
	context.AfterFunc(ctx, func() { _ = server.Close() })
	go func() {
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			klog.FromContext(ctx).Error(err, "The metrics server has stopped")
		}
	}()
	return nil
}

func (o *MetricsOptions) tlsConfig() (config *tls.Config, err error) {
	certificate := certs.Serving("resource-topology-exporter", o.path(o.CertFile), o.path(o.KeyFile))
	config = &tls.Config{MinVersion: tls.VersionTLS12, GetCertificate: certificate}
	if config.MinVersion, err = cliflag.TLSVersion(o.MinVersion); err != nil {
		return nil, fmt.Errorf("--metrics-tls-min-version: %w; use one of %s", err, strings.Join(cliflag.TLSPossibleVersions(), ", "))
	}
	suites := strings.FieldsFunc(o.CipherSuites, func(r rune) bool { return r == ',' || r == ' ' })
	if config.CipherSuites, err = cliflag.TLSCipherSuites(suites); err != nil {
		return nil, fmt.Errorf("--metrics-tls-cipher-suites: %w; use IANA names", err)
	}
	if o.WantClientAuth {
		config.ClientAuth = tls.RequireAndVerifyClientCert
		if config.ClientCAs, err = cert.NewPool(o.path("ca.crt")); err != nil {
			return nil, fmt.Errorf("--metrics-want-cli-auth needs the clients' CA: %w", err)
		}
	}
	return config, nil
}

func (o *MetricsOptions) path(name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(o.CertsDir, name)
}

// gate lets a request through if the API server knows its token and allows it to get /metrics.
// The filter of controller-runtime does the same, but links much of the API server, which costs each node memory.
type gate struct {
	next     http.Handler
	api      *clients
	verdicts *cache.LRUExpireCache
	// reviews keeps a flood of made-up tokens from reaching the API server.
	reviews *rate.Limiter
}

// ServeHTTP implements [http.Handler].
func (g *gate) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if code := g.verdict(r); code != http.StatusOK {
		http.Error(w, http.StatusText(code), code)
		return
	}
	g.next.ServeHTTP(w, r)
}

func (g *gate) verdict(r *http.Request) int {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") || token == "" {
		return http.StatusUnauthorized
	}
	key := sha256.Sum256([]byte(token))
	if _, allowed := g.verdicts.Get(key); allowed {
		return http.StatusOK
	}
	if !g.reviews.Allow() {
		return http.StatusTooManyRequests
	}
	code, err := g.review(r.Context(), token)
	if err != nil {
		klog.FromContext(r.Context()).Error(err, "Cannot check a scraper's token")
		return http.StatusServiceUnavailable
	}
	if code == http.StatusOK {
		g.verdicts.Add(key, nil, verdictTTL)
	}
	return code
}

func (g *gate) review(ctx context.Context, token string) (int, error) {
	who := &authenticationv1.TokenReview{Spec: authenticationv1.TokenReviewSpec{Token: token}}
	err := g.api.authentication.Post().Resource("tokenreviews").Body(who).Timeout(apiTimeout).Do(ctx).Into(who)
	if err != nil || !who.Status.Authenticated {
		return http.StatusUnauthorized, err
	}
	user := who.Status.User
	access := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
		User: user.Username, UID: user.UID, Groups: user.Groups, Extra: map[string]authorizationv1.ExtraValue{},
		NonResourceAttributes: &authorizationv1.NonResourceAttributes{Path: metricsPath, Verb: "get"},
	}}
	for key, values := range user.Extra {
		access.Spec.Extra[key] = authorizationv1.ExtraValue(values)
	}
	err = g.api.authorization.Post().Resource("subjectaccessreviews").Body(access).Timeout(apiTimeout).Do(ctx).Into(access)
	if err != nil || !access.Status.Allowed {
		return http.StatusForbidden, err
	}
	return http.StatusOK, nil
}
