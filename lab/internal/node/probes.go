package node

import (
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/nearside-operator/nearside/internal/module/guard"
)

// A whole cluster shares one machine here, so probes get longer to answer than
// their manifests allow. The first ones come sooner, so that a lab starts quickly.
const (
	leastProbeTimeout = 15 * time.Second
	eagerProbePeriod  = 250 * time.Millisecond
)

var probeClient = &http.Client{
	Transport:     &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}, DisableKeepAlives: true}, // as a kubelet probes
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

// startProbes keeps the container's readiness current, and kills it when it is not alive.
func (c *container) startProbes(ctx context.Context, p life) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var probes sync.WaitGroup
	setReady := func(ready bool) { c.worker.change(func() { c.ready = ready }) }
	probes.Go(func() {
		if !c.awaitSuccess(ctx, c.spec.StartupProbe) {
			return
		}
		probes.Go(func() {
			if c.awaitFailure(ctx, c.spec.LivenessProbe) {
				p.Kill()
			}
		})
		for c.awaitSuccess(ctx, c.spec.ReadinessProbe) {
			setReady(true)
			if !c.awaitFailure(ctx, c.spec.ReadinessProbe) {
				return
			}
			setReady(false)
		}
	})
	return func() {
		cancel()
		probes.Wait()
	}
}

// awaitSuccess reports whether the probe passed before the context ended.
func (c *container) awaitSuccess(ctx context.Context, probe *corev1.Probe) bool {
	for probe != nil && !c.passes(ctx, probe) && guard.Sleep(ctx, eagerProbePeriod) {
	}
	return ctx.Err() == nil
}

// awaitFailure reports whether the probe reached its failure threshold before the context ended.
func (c *container) awaitFailure(ctx context.Context, probe *corev1.Probe) bool {
	if probe == nil {
		return false
	}
	guard.Sleep(ctx, time.Duration(probe.InitialDelaySeconds)*time.Second)
	for failures := int32(0); failures < probe.FailureThreshold && guard.Sleep(ctx, time.Duration(probe.PeriodSeconds)*time.Second); {
		failures++
		if c.passes(ctx, probe) {
			failures = 0
		}
	}
	return ctx.Err() == nil
}

// passes runs an HTTP or TCP probe, always against the pod's own address. Other kinds pass.
func (c *container) passes(ctx context.Context, probe *corev1.Probe) bool {
	ctx, cancel := context.WithTimeout(ctx, max(time.Duration(probe.TimeoutSeconds)*time.Second, leastProbeTimeout))
	defer cancel()
	if probe.TCPSocket != nil {
		connection, err := new(net.Dialer).DialContext(ctx, "tcp", c.endpoint(probe.TCPSocket.Port))
		return err == nil && connection.Close() == nil
	}
	get := probe.HTTPGet
	if get == nil {
		return true
	}
	url := strings.ToLower(string(get.Scheme)) + "://" + c.endpoint(get.Port) + "/" + strings.TrimPrefix(get.Path, "/")
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, http.NoBody)
	if err != nil {
		return false
	}
	response, err := probeClient.Do(request)
	return err == nil && response.Body.Close() == nil && response.StatusCode < http.StatusBadRequest
}

func (c *container) endpoint(port intstr.IntOrString) string {
	number := port.IntValue()
	for _, named := range c.spec.Ports {
		if port.Type == intstr.String && named.Name == port.StrVal {
			number = int(named.ContainerPort)
		}
	}
	return net.JoinHostPort(c.worker.address, strconv.Itoa(number))
}
