// Package webhook serves the admission webhooks of all modules from the leader, on one port and with one certificate.
package webhook

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"sync"
	"time"

	"github.com/nearside-operator/nearside/internal/module"
	"github.com/nearside-operator/nearside/internal/module/guard"
	"github.com/nearside-operator/nearside/internal/operator/platform"
)

// Server listens for as long as some module has a webhook.
type Server struct {
	namespace    string
	port         uint16
	profile      platform.TLSProfile
	certificates certificates

	mu sync.Mutex
	// handlers are by path.
	handlers map[string]http.Handler
	http     *http.Server
}

// NewServer returns the server of a manager in that namespace.
func NewServer(namespace string, port int, profile platform.TLSProfile) *Server {
	return &Server{
		namespace: namespace, port: uint16(port), profile: profile,
		certificates: certificates{published: map[string]time.Time{}}, handlers: map[string]http.Handler{},
	}
}

func (s *Server) add(ctx context.Context, address netip.Addr, handlers map[string]http.Handler) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.http == nil {
		if err := s.listen(ctx, address); err != nil {
			return fmt.Errorf("serving webhooks: %w; free the port, or set --webhook-port", err)
		}
	}
	for path, handler := range handlers {
		s.handlers[path] = handler
	}
	return nil
}

// remove returns the HTTP server if no module needs it any more.
func (s *Server) remove(handlers map[string]http.Handler) (unused *http.Server) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for path := range handlers {
		delete(s.handlers, path)
	}
	if len(s.handlers) == 0 {
		unused, s.http = s.http, nil
	}
	return unused
}

// shutDown lets the requests that are under way finish, since a pod whose request is cut goes without its disks or tokens.
func shutDown(ctx context.Context, server *http.Server) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
	defer cancel()
	_ = server.Shutdown(ctx) // Close cuts what is left
	return server.Close()
}

func (s *Server) listen(ctx context.Context, address netip.Addr) error {
	applyProfile, err := s.profile.Option()
	if err != nil {
		return err
	}
	config := &tls.Config{GetCertificate: s.certificates.serving, NextProtos: []string{"http/1.1"}}
	applyProfile(config)
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", netip.AddrPortFrom(address, s.port).String())
	if err != nil {
		return err
	}
	server := &http.Server{Handler: http.HandlerFunc(s.dispatch), ReadHeaderTimeout: 30 * time.Second, IdleTimeout: 90 * time.Second}
	guard.Go(ctx, func() { _ = server.Serve(tls.NewListener(listener, config)) }) // ends with shutDown
	s.http = server
	return nil
}

func (s *Server) dispatch(w http.ResponseWriter, request *http.Request) {
	if request.URL.Path == module.WebhookProbePath {
		return // with status 200
	}
	s.mu.Lock()
	handler := s.handlers[request.URL.Path]
	s.mu.Unlock()
	if handler == nil {
		handler = http.NotFoundHandler()
	}
	handler.ServeHTTP(w, request)
}
