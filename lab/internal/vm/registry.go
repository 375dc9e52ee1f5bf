package vm

import (
	"context"
	"io"
	"log"
	"net"
	"net/http"
	"path/filepath"
	"time"

	"github.com/google/go-containerregistry/pkg/registry"
	"github.com/google/go-containerregistry/pkg/v1/remote"

	"github.com/nearside-operator/nearside/lab/internal/release"
)

// The registry speaks TLS because `operator-sdk run bundle` cannot read an index image without it.
func (l *Lane) startRegistry(ctx context.Context) error {
	config, err := l.Authority.ServerTLS(hostAddress)
	if err != nil {
		return err
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", Registry)
	if err != nil {
		return err
	}
	quiet := log.New(io.Discard, "", 0)
	server := &http.Server{Handler: registry.New(registry.Logger(quiet)), TLSConfig: config, ReadHeaderTimeout: time.Minute, ErrorLog: quiet}
	// The registry reads one upload at a time, so uploads that share an HTTP/2 window would block each other.
	server.Protocols = &http.Protocols{}
	server.Protocols.SetHTTP1(true)
	go server.ServeTLS(listener, "", "") //nolint:errcheck // ends with Close
	l.stops = append(l.stops, func() { _ = server.Close() })

	trusting := config.Clone()
	trusting.RootCAs, trusting.Certificates = config.ClientCAs, nil
	return l.pushImages(ctx, &http.Transport{TLSClientConfig: trusting})
}

func (l *Lane) pushImages(ctx context.Context, transport http.RoundTripper) error {
	layouts, err := filepath.Glob(l.options.Images)
	if err != nil {
		return err
	}
	for _, layout := range layouts {
		image, err := release.Load(layout)
		if err != nil {
			return err
		}
		if err := remote.WriteIndex(image.Tag, image.Index, remote.WithContext(ctx), remote.WithTransport(transport)); err != nil {
			return err
		}
		l.images = append(l.images, image.Tag.String())
	}
	return nil
}
