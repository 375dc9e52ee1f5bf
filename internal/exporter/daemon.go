package exporter

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"time"

	"golang.org/x/time/rate"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/klog/v2"

	"github.com/nearside-operator/nearside/internal/exporter/kubelet"
	"github.com/nearside-operator/nearside/internal/module/guard"
)

const (
	// gatherDelay lets the file writes and pod events of one admission cause one scan.
	gatherDelay = 10 * time.Millisecond
	// scanGap is the time for each pass of two calls. All of a kubelet's clients share 100 calls a second, in bursts of 10.
	scanGap   = 50 * time.Millisecond
	scanBurst = 3

	firstRetry = 25 * time.Millisecond
	// unsettledLimit is how long a node may stay unsettled before the scan counts as failed.
	unsettledLimit = 15 * time.Second
)

type daemon struct {
	options   *Options
	log       klog.Logger
	metrics   *metrics
	scanner   *scanner
	publisher *publisher
	readiness *readiness
	dump      fingerprintLog

	// rescan asks for a new reading, recheck only that the objects match the last one.
	rescan, recheck signal

	// reading is the last good one. It is out of date while scanErr is set.
	reading        *reading
	scanErr        error
	unsettledSince time.Time
	lastScan       time.Time
	// lastFailure is the last failure that was logged.
	lastFailure string
}

// Run publishes the node's topology until ctx ends, or once with [Options.Oneshot].
func Run(ctx context.Context, o *Options) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	if _, err := readSettings(o.ConfigFile); err != nil {
		return err
	}
	api, err := newClients(o.Kubeconfig)
	if err != nil {
		return err
	}
	d, err := newDaemon(klog.FromContext(ctx), o, api)
	if err != nil {
		return err
	}
	defer func() { _ = d.scanner.kubelet.conn.Close() }()
	if err := serveMetrics(ctx, &o.Metrics, d.metrics.registry, api); err != nil {
		return fmt.Errorf("serving metrics: %w", err)
	}
	if !d.scanner.cluster.start(ctx, api, o) {
		return nil
	}
	d.watchHost(ctx)
	return d.run(ctx)
}

func newDaemon(log klog.Logger, o *Options, api *clients) (*daemon, error) {
	d := &daemon{options: o, log: log, metrics: newMetrics(o.Node), rescan: newSignal(), recheck: newSignal()}
	socket, err := newPodResources(o.socketPath(), d.metrics)
	if err != nil {
		return nil, err
	}
	view := newCluster(o, d.rescan, d.recheck)
	ownNode := func() *node { return view.nodes.get("", o.Node) }
	d.readiness = &readiness{name: o.OwnPod, client: api.core, pods: view.pods}
	d.scanner = &scanner{
		options: o, cluster: view, kubelet: socket, rescan: d.rescan,
		limiter: rate.NewLimiter(rate.Every(scanGap), scanBurst),
		configz: &configz{api: api.config, options: o, node: ownNode, deletePod: d.readiness.deletePod},
	}
	d.publisher = &publisher{options: o, client: api.topology, cache: view.topologies, metrics: d.metrics}
	d.dump.path = o.FingerprintFile
	return d, nil
}

// watchHost asks for a scan whenever something on the host changes.
func (d *daemon) watchHost(ctx context.Context) {
	o := d.options
	go d.scanner.kubelet.follow(ctx, d.rescan)
	files := []string{o.ConfigFile}
	if o.StateDir != "" {
		files = append(files, filepath.Join(o.StateDir, mirrorFile))
	}
	watchFiles(ctx, d.rescan, files)
}

func (d *daemon) run(ctx context.Context) error {
	ticks := time.Tick(d.options.SleepInterval) // nil for an interval of 0
	var retry <-chan time.Time
	var delay time.Duration
	d.lastScan = time.Now()
	d.rescan.raise()
	for {
		trigger, scan := reactive, true
		select {
		case <-ctx.Done():
			return nil
		case <-ticks:
			trigger = periodic
		case <-retry:
		case <-d.rescan:
			guard.Sleep(ctx, gatherDelay)
		case <-d.recheck:
			// Two exporters that share a node during a rollout must not race at full speed.
			scan = !guard.Sleep(ctx, scanGap) || len(d.rescan) > 0 || d.reading == nil
		}
		why := wakeup{trigger: trigger, slept: time.Since(d.lastScan)}
		if scan && d.scanner.limiter.Wait(ctx) == nil {
			d.scan(ctx, why)
		}
		if ctx.Err() != nil {
			return nil
		}
		err := d.write(ctx, why)
		if d.options.Oneshot && d.scanErr == nil {
			return err
		}
		if err == nil {
			retry, delay = nil, 0
		} else if scan || retry == nil {
			delay = nextDelay(delay, err)
			retry = time.After(delay)
		}
	}
}

// nextDelay backs off further from a failure than from a node that is merely busy.
func nextDelay(last time.Duration, err error) time.Duration {
	if transient(err) {
		return min(max(2*last, firstRetry), 250*time.Millisecond)
	}
	return min(max(2*last, 4*firstRetry), 5*time.Second)
}

func transient(err error) bool {
	return errors.Is(err, kubelet.ErrUnsettled) || status.Code(err) == codes.ResourceExhausted
}

func (d *daemon) scan(ctx context.Context, why wakeup) {
	d.rescan.clear()
	d.metrics.wakeupDelay.WithLabelValues(why.trigger).Set(milliseconds(why.slept))
	d.lastScan = time.Now()
	if d.reading == nil && !d.options.NoPublish {
		// After a restart, the published report gives the zones of devices that have failed since, and the kubelet's settings.
		if published, err := d.publisher.current(ctx, false); err == nil {
			if report := decodeOwn(published); report != nil {
				d.scanner.known, d.scanner.earlier = report.Devices, report
			}
		}
	}

	reading, err := d.scanner.scan(ctx, d.reading)
	d.scanErr = err
	if transient(err) {
		d.unsettledSince = cmp.Or(d.unsettledSince, d.lastScan)
		return
	}
	d.unsettledSince = time.Time{}
	if err != nil {
		return
	}
	d.metrics.took(operationScan, why.trigger, d.lastScan)
	if reading.equal(d.reading) {
		return
	}
	d.logChanges(reading)
	if err := d.dump.record(reading.fingerprint); err != nil {
		d.log.Error(err, "Cannot write the fingerprint records")
	}
	d.reading = reading
}

// write brings the topology object and then the pod's conditions up to date, so that a ready pod means a current report.
func (d *daemon) write(ctx context.Context, why wakeup) error {
	d.recheck.clear()
	if transient(d.scanErr) && time.Since(d.unsettledSince) < unsettledLimit {
		d.log.V(4).Info("Waiting", "cause", d.scanErr)
		return d.scanErr
	}
	err := d.scanErr
	conditions := []corev1.PodCondition{condition(conditionFetched, reasonScanFailed, err)}
	if err == nil {
		if !d.options.NoPublish {
			err = d.publisher.publish(ctx, d.reading, why)
		}
		conditions = append(conditions, condition(conditionUpdated, reasonUpdateFailed, err))
	}
	if d.options.PodReadiness {
		err = cmp.Or(err, d.readiness.set(ctx, conditions...))
	}
	d.logFailure(err)
	return err
}

// logFailure logs a failure once, however often it is retried.
func (d *daemon) logFailure(err error) {
	switch {
	case err != nil && err.Error() != d.lastFailure:
		d.lastFailure = err.Error()
		d.log.Error(err, "Cannot report; will try again")
	case err == nil && d.lastFailure != "":
		d.lastFailure = ""
		d.log.Info("Reporting again")
	}
}

func (d *daemon) logChanges(next *reading) {
	now := next.report
	if d.reading == nil || d.reading.report.Origin != now.Origin || d.reading.report.Config.Source != now.Config.Source {
		d.log.Info("Read the node", "policy", now.Config.TopologyPolicy, "source", now.Config.Source, "inexact", now.Inexact)
	}
	if d.options.Debug {
		d.log.Info("New report", "report", klog.Format(now))
	}
}
