package bench

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/nearside-operator/nearside/internal/module/guard"
	"github.com/nearside-operator/nearside/lab/internal/fleet"
)

// outage is how long a fault on a node lasts.
const outage = 2 * time.Second

// fault is injected once so many pods have been bound.
type fault struct {
	at     int
	inject func(*churner, context.Context) error
}

var nodeFaults = []func(*lightNode, context.Context) error{
	(*lightNode).delayReports, (*lightNode).loseExporter, (*lightNode).loseKubelet, (*lightNode).loseDevices, (*lightNode).garbleReport,
}

// planFaults has another scheduler place a pod every 200 pods, a node fail every 200, and six larger faults.
func planFaults(pods, nodes int) (faults []fault) {
	for i, inject := range []func(*churner, context.Context) error{
		(*churner).freezeLeader, (*churner).killLeader, (*churner).freezeLeader,
		(*churner).failBinds, (*churner).freezeLeader, (*churner).restartAPIServer,
	} {
		// The wait for a standby comes early enough for binds to be in flight again when the fault strikes.
		at := (i + 1) * pods / 7
		faults = append(faults, fault{at - min(2*inFlight, pods/14), (*churner).awaitStandby}, fault{at, inject})
	}
	for i := 1; i*200 < pods; i++ {
		// Going round the nodes in large steps keeps two faults off one node.
		node, inject := i*37%nodes, nodeFaults[i%len(nodeFaults)]
		faults = append(faults, fault{i*200 - 100, (*churner).sendForeignPod}, fault{i * 200, func(c *churner, ctx context.Context) error {
			c.calls.Go(func() error { return inject(c.nodes[node], ctx) })
			return nil
		}})
	}
	slices.SortStableFunc(faults, func(a, b fault) int { return cmp.Compare(a.at, b.at) })
	return faults
}

func (c *churner) sendForeignPod(ctx context.Context) error {
	c.send(ctx, pinnedPod("", 2).on(c.nodes[c.random.IntN(len(c.nodes))].name))
	return nil
}

func (c *churner) awaitStandby(ctx context.Context) error { return c.replicas.awaitStandby(ctx) }

// killLeader strikes with binds in flight.
func (c *churner) killLeader(context.Context) error {
	c.replicas.leader.Kill()
	return nil
}

// freezeLeader has the leader resume, with binds in flight and pods in its queue, just as its successor starts.
func (c *churner) freezeLeader(ctx context.Context) error {
	thaw, err := c.replicas.freezeLeader(ctx)
	if err == nil {
		c.calls.Go(thaw)
	}
	return err
}

func (c *churner) restartAPIServer(ctx context.Context) error {
	// Reports must be lost and repeated as other writes are.
	c.reportsToAPI.Store(true)
	c.StopAPIServer()
	if err := c.StartAPIServer(ctx); err != nil {
		return err
	}
	// A watch backs off for up to half a minute, and then delivers what it missed in one batch.
	for _, n := range c.nodes {
		n.locked(func() { n.surpriseFor(causeRestart, 30*time.Second) })
	}
	return nil
}

// failBinds fails one bind in five for a while, and delays the others unevenly.
func (c *churner) failBinds(ctx context.Context) error {
	var calls atomic.Int64
	stop, err := c.InterceptBindings(ctx, func(ctx context.Context, _ *corev1.Binding) error {
		n := calls.Add(1)
		if n%5 == 0 {
			return errors.New("a fault of the benchmark")
		}
		guard.Sleep(ctx, time.Duration(n*37%100)*time.Millisecond)
		return nil
	})
	if err == nil {
		c.calls.Go(func() error {
			guard.Sleep(ctx, 2*outage)
			stop()
			return nil
		})
	}
	return err
}

// during sets one of the node's flags for the length of an outage.
func (n *lightNode) during(ctx context.Context, flag *bool) {
	n.locked(func() { *flag = true; n.changed() })
	guard.Sleep(ctx, outage)
	n.locked(func() { *flag = false; n.changed() })
}

func (n *lightNode) delayReports(ctx context.Context) error {
	n.during(ctx, &n.held)
	return nil
}

func (n *lightNode) garbleReport(ctx context.Context) error {
	n.during(ctx, &n.garbled)
	return nil
}

func (n *lightNode) loseExporter(ctx context.Context) error {
	err := n.setExporterReady(ctx, corev1.ConditionFalse)
	n.during(ctx, &n.held)
	return errors.Join(err, n.setExporterReady(ctx, corev1.ConditionTrue))
}

// loseKubelet stops the kubelet. The exporter takes a moment to notice.
func (n *lightNode) loseKubelet(ctx context.Context) error {
	n.locked(func() { n.down = true })
	guard.Sleep(ctx, outage/2)
	err := n.setExporterReady(ctx, corev1.ConditionFalse)
	guard.Sleep(ctx, outage/2)
	if err := errors.Join(err, n.restartKubelet(ctx)); err != nil {
		return err
	}
	return n.setExporterReady(ctx, corev1.ConditionTrue)
}

// loseDevices turns the last device of each plugin unhealthy for a while.
func (n *lightNode) loseDevices(ctx context.Context) (err error) {
	for _, unhealthy := range []bool{true, false} {
		for resource, devices := range fleet.Devices(n.group) {
			devices[len(devices)-1].Unhealthy = unhealthy
			err = errors.Join(err, n.setDevices(ctx, resource, devices))
		}
		if unhealthy {
			guard.Sleep(ctx, outage)
		}
	}
	return err
}
