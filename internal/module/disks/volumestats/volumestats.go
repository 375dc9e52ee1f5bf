// Package volumestats asks kubelets how full their pods' volumes are.
package volumestats

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/klog/v2"
	stats "k8s.io/kubelet/pkg/apis/stats/v1alpha1"

	"github.com/nearside-operator/nearside/internal/certs"
	"github.com/nearside-operator/nearside/internal/module/disks"
)

const (
	timeout = 20 * time.Second
	// maxSummary is some thirty times that of a node with 250 pods.
	maxSummary = 32 << 20
)

// ErrUntrusted means that the kubelet's certificate is neither the pinned one nor signed for it.
var ErrUntrusted = errors.New("its certificate is not from a trusted authority")

// The other causes of a failure. They end up in status, so they do not vary from one try to the next.
var (
	errForbidden   = errors.New("it refuses access; it must accept tokens and ask the API server about nodes/stats")
	errUnreachable = errors.New("it does not answer; check the node, and that the manager may reach its port")
)

// Kubelet says where a kubelet listens.
type Kubelet struct {
	Address netip.AddrPort
	// Hostname is the other name that its certificate may have.
	Hostname string
	// Pinned is a certificate, in DER, that is accepted whoever has signed it.
	Pinned []byte
}

// Credentials are what a Client shows and accepts.
type Credentials struct {
	Token       string
	Authorities *x509.CertPool
}

// Volume is a claim as one pod has it mounted.
type Volume struct {
	Pod   types.UID
	Claim string
}

// Client keeps a connection to each kubelet that it is asked about.
type Client struct {
	transport   *http.Transport
	insecure    bool
	credentials atomic.Pointer[Credentials]
}

type trustKey struct{}

// NewClient returns a Client that can be used once it has credentials.
func NewClient(skipCertificateCheck bool) *Client {
	c := &Client{insecure: skipCertificateCheck}
	c.transport = &http.Transport{DialTLSContext: c.dial, MaxIdleConnsPerHost: 1, IdleConnTimeout: 5 * time.Minute}
	return c
}

// SetCredentials replaces the credentials.
func (c *Client) SetCredentials(credentials Credentials) { c.credentials.Store(&credentials) }

// Close ends the idle connections.
func (c *Client) Close() { c.transport.CloseIdleConnections() }

// dial checks the certificate by the trust of the request that needs the connection.
func (c *Client) dial(ctx context.Context, network, address string) (net.Conn, error) {
	trust, _ := ctx.Value(trustKey{}).(certs.Trust) // the zero value trusts nothing
	dialer := tls.Dialer{NetDialer: &net.Dialer{Timeout: timeout}, Config: &tls.Config{RootCAs: c.credentials.Load().Authorities}}
	trust.Enforce(dialer.Config)
	return dialer.DialContext(ctx, network, address)
}

// Read sends one request, and returns a sample of each claim that the kubelet has measured.
func (c *Client) Read(ctx context.Context, kubelet Kubelet) (map[Volume]disks.Sample, error) {
	credentials := c.credentials.Load()
	if credentials == nil {
		return nil, disks.ErrNoSampleYet
	}
	trust := certs.Trust{Names: []string{kubelet.Address.Addr().String(), kubelet.Hostname}, Pinned: [][]byte{kubelet.Pinned}, Insecure: c.insecure}
	ctx, cancel := context.WithTimeout(context.WithValue(ctx, trustKey{}, trust), timeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "https://"+kubelet.Address.String()+"/stats/summary", nil)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Authorization", "Bearer "+credentials.Token)
	// The transport follows no redirect, so the token goes to this kubelet alone.
	response, err := c.transport.RoundTrip(request)
	if err != nil {
		klog.FromContext(ctx).V(2).Info("Cannot reach a kubelet", "address", kubelet.Address, "err", err)
		if _, untrusted := errors.AsType[*certs.UntrustedError](err); untrusted {
			return nil, ErrUntrusted
		}
		return nil, errUnreachable
	}
	defer func() { _ = response.Body.Close() }()
	switch response.StatusCode {
	case http.StatusOK:
		return parse(io.LimitReader(response.Body, maxSummary))
	case http.StatusUnauthorized, http.StatusForbidden:
		return nil, errForbidden
	default:
		return nil, fmt.Errorf("it answers with status %d; see its log", response.StatusCode)
	}
}

// summary is the small part of stats.Summary that is worth decoding.
type summary struct {
	Pods []struct {
		PodRef  stats.PodReference  `json:"podRef"`
		Volumes []stats.VolumeStats `json:"volume"`
	} `json:"pods"`
}

func parse(body io.Reader) (map[Volume]disks.Sample, error) {
	var s summary
	if err := json.NewDecoder(body).Decode(&s); err != nil {
		return nil, fmt.Errorf("its answer is cut short, is no summary, or is larger than %d MiB", maxSummary>>20)
	}
	_, _ = io.Copy(io.Discard, body) // lets the connection be used again
	samples := map[Volume]disks.Sample{}
	for _, pod := range s.Pods {
		for _, volume := range pod.Volumes {
			if sample, whole := sampleOf(&volume.FsStats); whole && volume.PVCRef != nil {
				samples[Volume{types.UID(pod.PodRef.UID), volume.PVCRef.Name}] = sample
			}
		}
	}
	return samples, nil
}

func sampleOf(fs *stats.FsStats) (sample disks.Sample, whole bool) {
	size, bytes, whole := counts(fs.CapacityBytes, fs.UsedBytes, fs.AvailableBytes)
	sample = disks.Sample{Time: fs.Time.Time, Size: size, Bytes: bytes}
	// Some drivers leave the free inodes at zero, which would read as full.
	if all, inodes, given := counts(fs.Inodes, fs.InodesUsed, fs.InodesFree); given && inodes.Used+inodes.Free == all {
		sample.Inodes = inodes
	}
	return sample, whole
}

func counts(all, used, free *uint64) (int64, disks.Usage, bool) {
	if all == nil || used == nil || free == nil || max(*all, *used, *free) > disks.MaxBytes {
		return 0, disks.Usage{}, false
	}
	return int64(*all), disks.Usage{Used: int64(*used), Free: int64(*free)}, true
}
