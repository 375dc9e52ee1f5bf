package controlplane

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log"
	"math/rand/v2"
	"net"
	"net/http"
	"net/netip"
	"sync"
	"time"
)

// network is a block of loopback addresses, 127.N.0.0/16, that no other lab uses.
// With an address each, pods can listen on the ports that their manifests name.
type network struct {
	block byte
	// claim is an abstract socket named after the block, which the kernel frees if the lab is killed.
	claim io.Closer

	mu   sync.Mutex
	last uint16
}

func claimNetwork(ctx context.Context) (*network, error) {
	const first, blocks = 64, 128
	var err error
	for _, i := range rand.Perm(blocks) {
		var claim net.Listener
		if claim, err = new(net.ListenConfig).Listen(ctx, "unix", fmt.Sprintf("@nearside-lab-%d", first+i)); err == nil {
			return &network{block: byte(first + i), claim: claim}, nil
		}
	}
	return nil, fmt.Errorf("no block of loopback addresses is free; stop another lab: %w", err)
}

// NewAddress returns a loopback address for a node or a pod. Addresses come
// round again after some 65,000 calls.
func (cp *ControlPlane) NewAddress() string {
	n := cp.network
	n.mu.Lock()
	defer n.mu.Unlock()
	n.last = max(n.last+1, 1)
	return netip.AddrFrom4([4]byte{127, n.block, byte(n.last >> 8), byte(n.last)}).String()
}

// FreePort returns a port that nothing uses on an address.
func FreePort(ctx context.Context, address string) (string, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", net.JoinHostPort(address, "0"))
	if err != nil {
		return "", err
	}
	_, port, err := net.SplitHostPort(listener.Addr().String())
	return port, errors.Join(err, listener.Close())
}

// ServeTLS serves HTTPS on an address from NewAddress, with a certificate from
// the cluster's authority, until stop is called. It returns the port. The edits change the TLS settings.
func (cp *ControlPlane) ServeTLS(ctx context.Context, address string, handler http.Handler, edits ...func(*tls.Config)) (port uint16, stop func(), err error) {
	config, err := cp.Authority.ServerTLS(address)
	if err != nil {
		return 0, nil, err
	}
	for _, edit := range edits {
		edit(config)
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", net.JoinHostPort(address, "0"))
	if err != nil {
		return 0, nil, err
	}
	server := &http.Server{Handler: handler, TLSConfig: config, ReadHeaderTimeout: time.Minute, ErrorLog: log.New(io.Discard, "", 0)}
	go server.ServeTLS(listener, "", "") //nolint:errcheck // ends with Close
	return netip.MustParseAddrPort(listener.Addr().String()).Port(), func() { _ = server.Close() }, nil
}
