package server

import (
	"context"
	"crypto/tls"
	"io"
	"log"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"

	"github.com/nearside-operator/nearside/internal/module/guard"
	"github.com/nearside-operator/nearside/internal/module/inmemory/cloud"
)

// MaxConnections limits the connections of one cluster, forwarded ones included.
const MaxConnections = 1000

// endpoint is one cluster's port.
type endpoint struct {
	cluster  *cloud.Cluster
	issuer   *issuer
	etcd     *grpc.Server
	listener net.Listener
	server   *http.Server
	tls      *tls.Config
	cancel   context.CancelFunc

	connections, watches atomic.Int32
}

// conn is a connection that knows which server it has reached.
type conn struct {
	net.Conn
	endpoint *endpoint
	// member is the machine of an etcd member, or empty for the API.
	member string
	// forwarded connections have their server chosen by a pod, and others by the TLS server name.
	forwarded bool
	closed    atomic.Bool
}

func (c *conn) Close() error {
	if !c.closed.Swap(true) {
		c.endpoint.connections.Add(-1)
	}
	return c.Conn.Close()
}

type connKey struct{}

func connOf(ctx context.Context) *conn { return ctx.Value(connKey{}).(*conn) }

// startEndpoint serves until close is called. Of ctx it keeps only the values, among which is the module's guard.
func startEndpoint(ctx context.Context, listener net.Listener, cluster *cloud.Cluster, issuer *issuer, etcd *grpc.Server) *endpoint {
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	e := &endpoint{cluster: cluster, issuer: issuer, etcd: etcd, listener: listener, cancel: cancel}
	e.tls = &tls.Config{GetConfigForClient: e.configFor, SessionTicketsDisabled: true}
	e.server = &http.Server{
		Handler: e, ReadHeaderTimeout: 30 * time.Second, IdleTimeout: 2 * time.Minute, MaxHeaderBytes: 64 << 10,
		ErrorLog:    log.New(io.Discard, "", 0), // a refused handshake is the client's to report
		BaseContext: func(net.Listener) context.Context { return ctx },
		ConnContext: func(ctx context.Context, c net.Conn) context.Context {
			return context.WithValue(ctx, connKey{}, c.(*tls.Conn).NetConn())
		},
	}
	guard.Go(ctx, func() { _ = e.server.Serve(balancer{listener, e}) }) // ends with close
	return e
}

func (e *endpoint) close() {
	e.cancel()
	_ = e.listener.Close() // the server may not have it yet
	_ = e.server.Close()
}

// admit returns nil, and closes the connection, if the cluster has too many.
func (e *endpoint) admit(c *conn) net.Conn {
	c.endpoint = e
	if open := e.connections.Add(1); open > MaxConnections {
		_ = c.Close()
		return nil
	}
	return tls.Server(c, e.tls)
}

// balancer is a load balancer's listener: it holds the port, but drops connections while it has no backend.
type balancer struct {
	net.Listener
	*endpoint
}

func (b balancer) Accept() (net.Conn, error) {
	for {
		raw, err := b.Listener.Accept()
		if err != nil {
			return nil, err
		}
		if !b.cluster.Serving() {
			_ = raw.Close()
		} else if c := b.admit(&conn{Conn: raw}); c != nil {
			return c, nil
		}
	}
}

func (e *endpoint) configFor(hello *tls.ClientHelloInfo) (*tls.Config, error) {
	c := hello.Conn.(*conn)
	if member, named := strings.CutPrefix(hello.ServerName, cloud.ComponentEtcd+"-"); named && !c.forwarded {
		c.member = member
	}
	if c.member != "" && !e.cluster.Listens(cloud.ComponentEtcd, c.member) {
		return nil, errNotListening
	}
	return e.issuer.config(c.member)
}

// ServeHTTP routes by the connection, so that a client reaches only the server whose authority has verified it.
func (e *endpoint) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if connOf(r.Context()).member != "" {
		e.etcd.ServeHTTP(w, r)
	} else if err := e.serveAPI(w, r); err != nil {
		writeError(w, err)
	}
}
