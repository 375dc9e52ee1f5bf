package exporter

import (
	"context"
	"crypto/tls"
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

	"github.com/nearside-operator/nearside/internal/kubelet"
	"github.com/nearside-operator/nearside/internal/numa"
)

const (
	configzTimeout    = 3 * time.Second
	configzFirstRetry = 250 * time.Millisecond
	configzLastRetry  = 5 * time.Minute
)

// The causes of a failure. They can end up in the report, so they must not vary from one try to the next.
var (
	errNoEndpoint  = errors.New("the Node gives no address and port for its kubelet")
	errUntrusted   = errors.New("the kubelet's certificate is not trusted; give its CA, or allow insecure TLS")
	errForbidden   = errors.New("the kubelet refuses access, as all do before Kubernetes 1.33")
	errNotServed   = errors.New("the kubelet does not serve it; set enableDebuggingHandlers")
	errUnreachable = errors.New("the kubelet's port does not answer")
)

// configz reads the configuration that a kubelet runs with from its HTTPS port.
type configz struct {
	api     *rest.Config
	options *Options
	node    func() *node
}

// configzResult is the outcome so far, for one run of the kubelet.
type configzResult struct {
	atomic.Pointer[configFile]
	stop context.CancelFunc
}

// ask returns after one try. If that fails it goes on in the background, and raises the signal on success.
func (c *configz) ask(ctx context.Context, found signal) *configzResult {
	result := &configzResult{}
	ctx, result.stop = context.WithCancel(ctx)
	try := func() bool {
		config, err := c.fetch(ctx)
		if err != nil {
			result.Store(&configFile{Problem: err.Error()})
			return false
		}
		result.Store(&configFile{Values: &config})
		return true
	}
	if !try() {
		go func() {
			for wait := configzFirstRetry; pause(ctx, wait); wait = min(2*wait, configzLastRetry) {
				if try() {
					found.raise()
					return
				}
			}
		}()
	}
	return result
}

// fetch dials the node's address, and accepts a certificate for any of the node's names.
func (c *configz) fetch(ctx context.Context) (numa.Config, error) {
	n := c.node()
	if n == nil || n.port == 0 || len(n.addresses) == 0 {
		return numa.Config{}, errNoEndpoint
	}
	internal := slices.IndexFunc(n.addresses, func(a corev1.NodeAddress) bool { return a.Type == corev1.NodeInternalIP })
	url := "https://" + net.JoinHostPort(n.addresses[max(internal, 0)].Address, strconv.Itoa(int(n.port))) + "/configz"
	for _, name := range n.addresses {
		if config, err := c.get(ctx, url, name.Address); !errors.Is(err, errUntrusted) {
			return config, err
		}
	}
	return numa.Config{}, errUntrusted
}

func (c *configz) get(ctx context.Context, url, serverName string) (numa.Config, error) {
	client, err := c.client(serverName)
	if err != nil {
		return numa.Config{}, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return numa.Config{}, errNoEndpoint
	}
	request.Close = true
	response, err := client.Do(request)
	if err != nil {
		klog.FromContext(ctx).V(2).Info("Cannot read /configz", "err", err)
		if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
			return numa.Config{}, errUntrusted
		}
		return numa.Config{}, errUnreachable
	}
	defer func() { _ = response.Body.Close() }()
	return parseConfigz(response)
}

func (c *configz) client(serverName string) (*http.Client, error) {
	config := rest.CopyConfig(c.api)
	config.ServerName, config.Timeout = serverName, configzTimeout
	switch {
	case c.options.KubeletInsecureTLS:
		config.Insecure, config.CAFile, config.CAData = true, "", nil
	case c.options.KubeletCAFile != "":
		config.Insecure, config.CAFile, config.CAData = false, c.options.KubeletCAFile, nil
	default:
		config.Insecure = false
	}
	client, err := rest.HTTPClientFor(config)
	if err != nil {
		return nil, err
	}
	// The token is for this kubelet alone.
	client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return client, nil
}

func parseConfigz(response *http.Response) (numa.Config, error) {
	switch response.StatusCode {
	case http.StatusOK:
	case http.StatusUnauthorized, http.StatusForbidden:
		return numa.Config{}, errForbidden
	case http.StatusNotFound, http.StatusMethodNotAllowed:
		return numa.Config{}, errNotServed
	default:
		return numa.Config{}, fmt.Errorf("the kubelet answers with status %d", response.StatusCode)
	}
	var body struct {
		KubeletConfig json.RawMessage `json:"kubeletconfig"`
	}
	if err := json.NewDecoder(io.LimitReader(response.Body, maxFileSize)).Decode(&body); err != nil || body.KubeletConfig == nil {
		return numa.Config{}, errors.New("the kubelet's answer holds no configuration")
	}
	return kubelet.ParseConfig(body.KubeletConfig)
}
