package exporter

import (
	"context"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/connectivity"
	"google.golang.org/grpc/credentials/insecure"
	podresourcesv1 "k8s.io/kubelet/pkg/apis/podresources/v1"

	"github.com/nearside-operator/nearside/internal/exporter/kubelet"
)

const (
	podResourcesTimeout = 10 * time.Second
	maxReplySize        = 16 << 20
)

// podResources is a client of the kubelet's pod-resources API.
type podResources struct {
	socket  string
	conn    *grpc.ClientConn
	metrics *metrics
}

func newPodResources(socket string, m *metrics) (*podResources, error) {
	conn, err := grpc.NewClient("passthrough:///localhost",
		grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "unix", socket)
		}),
		grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(maxReplySize)),
		grpc.WithIdleTimeout(0),
		grpc.WithConnectParams(grpc.ConnectParams{
			Backoff:           backoff.Config{BaseDelay: 100 * time.Millisecond, Multiplier: 1.6, MaxDelay: time.Second},
			MinConnectTimeout: podResourcesTimeout,
		}))
	return &podResources{socket: socket, conn: conn, metrics: m}, err
}

// follow raises the signal when the kubelet goes or comes, until ctx ends.
func (p *podResources) follow(ctx context.Context, changed signal) {
	for state := p.conn.GetState(); p.conn.WaitForStateChange(ctx, state); {
		before := state
		state = p.conn.GetState()
		if before == connectivity.Ready || state == connectivity.Ready {
			changed.raise()
		}
	}
}

// read fills in the snapshot's two replies.
func (p *podResources) read(ctx context.Context, s *kubelet.Snapshot) (err error) {
	ctx, cancel := context.WithTimeout(ctx, podResourcesTimeout)
	defer cancel()
	client := podresourcesv1.NewPodResourcesListerClient(p.conn)
	if s.List, err = client.List(ctx, &podresourcesv1.ListPodResourcesRequest{}); err != nil {
		return p.failed(callList, err)
	}
	if s.Allocatable, err = client.GetAllocatableResources(ctx, &podresourcesv1.AllocatableResourcesRequest{}); err != nil {
		return p.failed(callAllocatable, err)
	}
	return nil
}

func (p *podResources) failed(call string, err error) error {
	p.metrics.callFailures.WithLabelValues(call).Inc()
	err = fmt.Errorf("calling the kubelet at %s: %w", p.socket, err)
	// gRPC passes on only the text of a failed dial.
	switch {
	case strings.Contains(err.Error(), syscall.ENOENT.Error()):
		return fmt.Errorf("%w; if the kubelet runs, check the group's kubelet.rootDir", err)
	case strings.Contains(err.Error(), syscall.EACCES.Error()):
		return fmt.Errorf("%w; check the group's kubelet.seLinuxType", err)
	}
	return err
}

func socketIn(kubeletRoot string) string {
	return filepath.Join(kubeletRoot, "pod-resources", "kubelet.sock")
}

// kubeletStart returns when the kubelet started: it makes its socket anew each time.
func kubeletStart(socket string) (time.Time, error) {
	info, err := os.Stat(socket)
	if err != nil {
		return time.Time{}, err
	}
	return info.ModTime(), nil
}
