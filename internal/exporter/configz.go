package exporter

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"

	"github.com/nearside-operator/nearside/internal/certs"
	"github.com/nearside-operator/nearside/internal/exporter/kubelet"
	"github.com/nearside-operator/nearside/internal/module/guard"
	"github.com/nearside-operator/nearside/internal/numa"
)

const (
	configzTimeout    = 3 * time.Second
	configzFirstRetry = 250 * time.Millisecond
	configzLastRetry  = 5 * time.Minute
	// configzGrace is how long a kubelet may take to answer before a less certain source is used.
	configzGrace = 10 * time.Second
)

// The causes of a failure. They can end up in the report, so they must not vary from one try to the next.
var (
	errNoEndpoint = errors.New("the Node gives no address and port for its kubelet")
	errUntrusted  = errors.New("the kubelet's certificate is neither the cluster's nor the one in pki/kubelet.crt; " +
		"give it one with serverTLSBootstrap, or set the group's kubelet.insecureSkipTLSVerify")
	errNotPinned = errors.New("the kubelet's certificate is not the cluster's; " +
		"set the group's kubelet.stateFiles to Enabled, which pins a self-signed one, or its kubelet.insecureSkipTLSVerify")
	errNoLogin     = errors.New("the kubelet does not accept the exporter's token; enable its authentication.webhook")
	errForbidden   = errors.New("the kubelet refuses access, as all do before Kubernetes 1.33")
	errNotServed   = errors.New("the kubelet does not serve it without enableDebuggingHandlers")
	errUnreachable = errors.New("the kubelet's port does not answer; let pods reach it")
	errReplacing   = errors.New("the kubelet has a new certificate, so this pod is being replaced by one that pins it")
)

// configz reads the configuration that a kubelet runs with from its HTTPS port.
type configz struct {
	api     *rest.Config
	options *Options
	node    func() *node
	// deletePod deletes the daemon's own pod. Only a new pod's init container can copy the certificate again.
	deletePod func(context.Context) error
}

// configzAnswer is the outcome of one try.
type configzAnswer struct {
	config numa.Config
	err    error
	// presented is the kubelet's certificate, if the try got that far.
	presented []byte
}

// configzResult is the outcome so far, for one run of the kubelet.
type configzResult struct {
	atomic.Pointer[configzAnswer]
	began time.Time
	stop  context.CancelFunc
}

// outcome returns an error while no other source may be used yet, since the kubelet is likely to answer soon.
func (r *configzResult) outcome() (configFile, error) {
	answer := r.Load()
	starting := errors.Is(answer.err, errUnreachable) || errors.Is(answer.err, errNoLogin)
	switch {
	case answer.err == nil:
		return configFile{Values: &answer.config}, nil
	case errors.Is(answer.err, errReplacing):
		return configFile{}, errReplacing
	case starting && time.Since(r.began) < configzGrace:
		return configFile{}, fmt.Errorf("%w: %w", kubelet.ErrUnsettled, answer.err)
	default:
		return configFile{Problem: answer.err.Error()}, nil
	}
}

// ask returns after one try. If that fails it goes on in the background, and raises the signal after each try.
func (c *configz) ask(ctx context.Context, kubeletStart time.Time, tried signal) *configzResult {
	result := &configzResult{began: time.Now()}
	ctx, result.stop = context.WithCancel(ctx)
	// Only the first certificate after a kubelet's start can get the pod replaced, so a server that keeps changing it causes no loop.
	var met, outdated bool
	try := func() (final bool) {
		answer := c.fetch(ctx)
		if answer.presented != nil && !met {
			met, outdated = true, pinIsOutdated(c.options.PinDir, answer.presented, kubeletStart)
		}
		if outdated && errors.Is(answer.err, errUntrusted) {
			answer.err = c.replacePod(ctx)
		}
		result.Store(&answer)
		return answer.err == nil || errors.Is(answer.err, errReplacing)
	}
	if !try() {
		go retry(ctx, try, tried)
	}
	return result
}

func retry(ctx context.Context, try func() (final bool), tried signal) {
	final := false
	for wait := configzFirstRetry; !final && guard.Sleep(ctx, wait); wait = min(2*wait, configzLastRetry) {
		final = try()
		tried.raise()
	}
}

// replacePod returns errReplacing if it succeeds.
func (c *configz) replacePod(ctx context.Context) error {
	if err := c.deletePod(ctx); err != nil {
		klog.FromContext(ctx).Error(err, "Cannot delete this pod, whose copy of the kubelet's certificate is out of date")
		return errors.New("the kubelet has a new certificate; delete the node's exporter pod, so that the next one pins it")
	}
	return errReplacing
}

// fetch dials the node's address, and accepts a certificate for any of the node's names.
func (c *configz) fetch(ctx context.Context) configzAnswer {
	n := c.node()
	if n == nil || n.port == 0 || len(n.addresses) == 0 {
		return configzAnswer{err: errNoEndpoint}
	}
	client, err := certs.NewKubeletClient(c.api, c.trust(n))
	if err != nil {
		return configzAnswer{err: err}
	}
	client.Timeout = configzTimeout
	internal := slices.IndexFunc(n.addresses, func(a corev1.NodeAddress) bool { return a.Type == corev1.NodeInternalIP })
	url := "https://" + net.JoinHostPort(n.addresses[max(internal, 0)].Address, strconv.Itoa(int(n.port))) + "/configz"
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return configzAnswer{err: errNoEndpoint}
	}
	response, err := client.Do(request)
	if err != nil {
		klog.FromContext(ctx).V(2).Info("Cannot read /configz", "err", err)
		return c.failed(err)
	}
	defer func() { _ = response.Body.Close() }()
	config, err := parseConfigz(response)
	return configzAnswer{config: config, err: err, presented: response.TLS.PeerCertificates[0].Raw}
}

func (c *configz) trust(n *node) certs.Trust {
	o := c.options
	trust := certs.Trust{CAFile: o.KubeletCAFile, Insecure: o.KubeletInsecureTLS, Pinned: readPin(o.PinDir).Certificates}
	for _, address := range n.addresses {
		trust.Names = append(trust.Names, address.Address)
	}
	return trust
}

func (c *configz) failed(err error) configzAnswer {
	untrusted, ok := errors.AsType[*certs.UntrustedError](err)
	switch {
	case !ok:
		return configzAnswer{err: errUnreachable}
	case c.options.PinDir == "":
		return configzAnswer{err: errNotPinned}
	default:
		return configzAnswer{err: errUntrusted, presented: untrusted.Certificate}
	}
}

func parseConfigz(response *http.Response) (numa.Config, error) {
	switch response.StatusCode {
	case http.StatusOK:
	case http.StatusUnauthorized:
		return numa.Config{}, errNoLogin
	case http.StatusForbidden:
		return numa.Config{}, errForbidden
	case http.StatusNotFound, http.StatusMethodNotAllowed:
		return numa.Config{}, errNotServed
	default:
		return numa.Config{}, fmt.Errorf("status %d: %w", response.StatusCode, errUnreachable)
	}
	var body struct {
		KubeletConfig json.RawMessage `json:"kubeletconfig"`
	}
	if err := json.NewDecoder(io.LimitReader(response.Body, maxFileSize)).Decode(&body); err != nil || body.KubeletConfig == nil {
		return numa.Config{}, errors.New("the kubelet's answer holds no configuration")
	}
	return kubelet.ParseConfig(body.KubeletConfig)
}
