package node

import (
	"context"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	kubeprobe "k8s.io/kubernetes/pkg/probe"
	httpprobe "k8s.io/kubernetes/pkg/probe/http"
	tcpprobe "k8s.io/kubernetes/pkg/probe/tcp"

	"github.com/nearside-operator/nearside/internal/module/guard"
)

// A whole cluster shares one machine here, so probes get longer to answer than
// their manifests allow. The first ones come sooner, so that a lab starts quickly.
const (
	leastProbeTimeout = 15 * time.Second
	eagerProbePeriod  = 250 * time.Millisecond
)

var httpProber = httpprobe.New(false)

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
	timeout := max(time.Duration(probe.TimeoutSeconds)*time.Second, leastProbeTimeout)
	if probe.TCPSocket != nil {
		port, err := kubeprobe.ResolveContainerPort(probe.TCPSocket.Port, c.spec)
		return err == nil && succeeded(tcpprobe.New().Probe(c.worker.address, port, timeout))
	}
	if probe.HTTPGet == nil {
		return true
	}
	get := *probe.HTTPGet
	get.Host = c.worker.address
	request, err := httpprobe.NewRequestForHTTPGetAction(&get, c.spec, get.Host, "probe")
	return err == nil && succeeded(httpProber.Probe(request.WithContext(ctx), timeout))
}

func succeeded(result kubeprobe.Result, _ string, err error) bool {
	return err == nil && result != kubeprobe.Failure
}
