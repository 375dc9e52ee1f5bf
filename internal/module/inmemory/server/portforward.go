package server

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/streaming/pkg/httpstream"
	"k8s.io/streaming/pkg/httpstream/spdy"

	"github.com/nearside-operator/nearside/internal/module/guard"
	"github.com/nearside-operator/nearside/internal/module/inmemory/cloud"
)

const (
	portForwardProtocol = "portforward.k8s.io"
	etcdPort            = "2379"
	// maxForwards limits the connections that one port-forward has open.
	maxForwards = 100
)

// forwarder is one port-forward. Its streams end inside this process: it dials nothing.
type forwarder struct {
	*endpoint
	component, machine string
	// session is set before upgraded is closed.
	session  httpstream.Connection
	upgraded chan struct{}

	mu sync.Mutex
	// pending has the error stream of each request whose data stream has not yet ended.
	pending map[string]httpstream.Stream
}

func (r *request) portForward() error {
	obj, err := r.cluster.Store.Get(r.key)
	if err != nil {
		return err
	}
	pod := obj.(*corev1.Pod)
	component := strings.TrimSuffix(pod.Name, "-"+pod.Spec.NodeName)
	if pod.Namespace != metav1.NamespaceSystem || component != cloud.ComponentEtcd && component != cloud.ComponentAPIServer {
		return apierrors.NewBadRequest(fmt.Sprintf("nothing listens in pod %s; only etcd and kube-apiserver do", pod.Name))
	}
	// Clients try a WebSocket first, and fall back when it is refused.
	if !strings.EqualFold(r.Header.Get(httpstream.HeaderUpgrade), spdy.HeaderSpdy31) {
		return apierrors.NewBadRequest("port-forward is served over " + spdy.HeaderSpdy31)
	}
	if _, err := httpstream.Handshake(r.Request, r.w, []string{portForwardProtocol}); err != nil {
		return nil // Handshake has answered the client
	}
	f := &forwarder{endpoint: r.endpoint, component: component, machine: pod.Spec.NodeName, upgraded: make(chan struct{}), pending: map[string]httpstream.Stream{}}
	f.session = spdy.NewResponseUpgrader().UpgradeResponse(r.w, r.Request, func(stream httpstream.Stream, replied <-chan struct{}) error {
		defer guard.Recover(r.Context())
		return f.accept(r.Context(), stream, replied)
	})
	if f.session == nil {
		return nil // the upgrader has answered the client
	}
	close(f.upgraded)
	f.session.SetIdleTimeout(time.Hour)
	defer context.AfterFunc(r.Context(), guard.Func(r.Context(), func() { _ = f.session.Close() }))()
	<-f.session.CloseChan()
	_ = f.session.Close()
	return nil
}

func (f *forwarder) accept(ctx context.Context, stream httpstream.Stream, replied <-chan struct{}) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	id := stream.Headers().Get(corev1.PortForwardRequestIDHeader)
	errorStream := f.pending[id]
	switch kind := stream.Headers().Get(corev1.StreamType); {
	case kind == corev1.StreamTypeError && errorStream == nil && len(f.pending) < maxForwards:
		f.pending[id] = stream
	case kind == corev1.StreamTypeData && errorStream != nil:
		guard.Go(ctx, func() {
			<-replied
			f.forward(ctx, id, stream, errorStream)
		})
	default:
		return fmt.Errorf("want an error stream and then a data stream, for at most %d connections", maxForwards)
	}
	return nil
}

func (f *forwarder) forward(ctx context.Context, id string, data, errorStream httpstream.Stream) {
	if err := f.connect(ctx, data); err != nil {
		fmt.Fprintf(errorStream, "%s on %s: %v", f.component, f.machine, err)
	}
	_ = errors.Join(data.Close(), errorStream.Close(), data.Reset()) // the client may be gone
	<-f.upgraded
	f.session.RemoveStreams(data, errorStream)
	f.mu.Lock()
	defer f.mu.Unlock()
	delete(f.pending, id)
}

// connect hands a stream to the cluster's server as a new connection, and returns at its end.
func (f *forwarder) connect(ctx context.Context, data httpstream.Stream) error {
	isEtcd := f.component == cloud.ComponentEtcd
	if !f.cluster.Listens(f.component, f.machine) || isEtcd && data.Headers().Get(corev1.PortHeader) != etcdPort {
		return errNotListening
	}
	// A stream's deadlines would be those of its whole session, so the server gets a pipe.
	near, far := net.Pipe()
	defer near.Close()
	c := &conn{Conn: far, forwarded: true}
	if isEtcd {
		c.member = f.machine
	}
	admitted := f.admit(c)
	if admitted == nil {
		return fmt.Errorf("the cluster has %d connections", MaxConnections)
	}
	if err := f.server.Serve(&single{conn: admitted, addr: far.LocalAddr()}); errors.Is(err, http.ErrServerClosed) {
		return errors.Join(err, c.Close())
	}
	guard.Go(ctx, func() {
		_, _ = io.Copy(near, data) // either end's error only ends the connection
		_ = near.Close()
	})
	_, _ = io.Copy(data, near)
	return nil
}

// single is a listener that has one connection.
type single struct {
	conn net.Conn
	addr net.Addr
}

func (s *single) Accept() (net.Conn, error) {
	c := s.conn
	s.conn = nil
	if c == nil {
		return nil, net.ErrClosed
	}
	return c, nil
}

func (s *single) Addr() net.Addr { return s.addr }
func (*single) Close() error     { return nil }
