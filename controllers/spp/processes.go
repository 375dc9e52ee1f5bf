package spp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"sync"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nearside-operator/nearside/internal/module/guard"
	"github.com/nearside-operator/nearside/internal/module/spp/sppctl"
	"github.com/nearside-operator/nearside/internal/operator/condition"
)

// patienceInTimeouts bounds the draining of a pass, and then its configuring.
const patienceInTimeouts = 6

// errNotConverging is the trouble of a process that answers, but does not do as it is told.
var errNotConverging = errors.New("is not as declared")

// greet asks ctl and the primary how they are. It calls the pod's own address, which no other pod can
// claim by taking its labels.
func (p *pass) greet(ctx context.Context) {
	var counters *sppctl.PrimaryStatus
	defer func() { portCounters.set(client.ObjectKeyFromObject(p.object), counters) }()

	ctl, primary := p.ctlMember(), p.primary()
	if ctl.pod == nil || ctl.pod.DeletionTimestamp != nil || !running(ctl.pod) {
		return
	}
	address, err := netip.ParseAddr(ctl.pod.Status.PodIP)
	if err != nil {
		return
	}
	// An outdated ctl still serves to drain the others.
	api := &sppctl.Client{Address: netip.AddrPortFrom(address, sppctl.APIPort), Timeout: p.settings.timeout}
	if ctl.trouble = api.Ping(ctx); ctl.trouble != nil {
		return
	}
	p.ctl, ctl.ready = api, ctl.current
	if ctl.ready && primary.run() != "" {
		counters, primary.trouble = api.Primary(ctx)
		primary.ready = primary.trouble == nil
	}
}

// configure takes the secondaries side by side, so that one that hangs holds up no other.
func (p *pass) configure(ctx context.Context) {
	if !p.primary().ready {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, patienceInTimeouts*p.settings.timeout)
	defer cancel()
	sent := make([][]sppctl.Call, len(p.members))
	var all sync.WaitGroup
	for i, m := range p.members {
		if m.Secondary().ID != 0 && m.run() != "" {
			all.Go(guard.Func(ctx, func() {
				sent[i], m.trouble = p.convergeSecondary(ctx, m)
				m.ready = m.trouble == nil
			}))
		}
	}
	all.Wait()
	for i, m := range p.members {
		if m.ready && len(sent[i]) > 0 {
			p.announce(m.pod, "Configured", m.String()+" is configured", list(sent[i]))
		}
	}
	failsWith := func(cause error) bool {
		return slices.ContainsFunc(p.members, func(m *member) bool { return errors.Is(m.trouble, cause) })
	}
	// A sweep waits on every process, and only tidies up.
	if failsWith(sppctl.ErrDead) && !failsWith(sppctl.ErrTimeout) {
		_ = p.ctl.Sweep(ctx)
	}
}

// convergeSecondary backs off from calls that did not work, since each attempt may interrupt traffic.
// Any other change to the process is repaired at once.
func (p *pass) convergeSecondary(ctx context.Context, m *member) (sent []sppctl.Call, err error) {
	who, task := m.Secondary(), "configure "+m.Name
	if m.response, err = p.ctl.Get(ctx, who); err != nil {
		return nil, err
	}
	circumstances := func(plan []sppctl.Call) string { return fmt.Sprint(m.run(), plan) }
	if cause := p.memory.resting(task, circumstances(sppctl.Plan(who.Kind, sppctl.Observed(m.response), m.Want))); cause != nil {
		return nil, cause
	}
	result, err := p.ctl.Converge(ctx, who, m.response, m.Want)
	if m.response = result.Response; err != nil {
		return result.Sent, err
	}
	if len(result.Left) == 0 {
		p.memory.succeed(task)
		return result.Sent, nil
	}
	why := cmp.Or(result.Refusal, errors.New("spp-ctl reports success"))
	cause := fmt.Errorf("%w: it would not %s (%s)", errNotConverging, list(result.Left), why.Error())
	p.memory.fail(task, circumstances(result.Left), cause, min(hurry, p.settings.interval), longestPause)
	return result.Sent, cause
}

func list(calls []sppctl.Call) string {
	names := make([]string, len(calls))
	for i, call := range calls {
		names[i] = call.String()
	}
	return condition.Names(names)
}
