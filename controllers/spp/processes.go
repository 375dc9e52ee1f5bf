package spp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/nearside-operator/nearside/api/spp/v1"
	"github.com/nearside-operator/nearside/internal/module/guard"
	"github.com/nearside-operator/nearside/internal/module/spp"
	"github.com/nearside-operator/nearside/internal/module/spp/sppctl"
	"github.com/nearside-operator/nearside/internal/operator/condition"
	"github.com/nearside-operator/nearside/internal/podinfo"
)

// timeoutsPerStep is how many call timeouts a sync may spend on each of draining, handing over and configuring.
const timeoutsPerStep = 6

// errNotConverging is the problem of a process that answers, but does not do as it is told.
var errNotConverging = errors.New("is not as declared")

// probe asks ctl and the primary how they are. It calls the pod's own address, which no other pod can
// claim by taking its labels.
func (s *switchSync) probe(ctx context.Context) {
	var counters *sppctl.PrimaryStatus
	defer func() { portCounters.set(client.ObjectKeyFromObject(s.object), countedTraffic(s.stack, counters)) }()

	ctl, primary := s.ctlProcess(), s.primary()
	if ctl.pod == nil || ctl.pod.DeletionTimestamp != nil || spp.RunID(ctl.pod) == "" {
		return
	}
	address, err := netip.ParseAddr(ctl.pod.Status.PodIP)
	if err != nil {
		return
	}
	// An outdated ctl still serves to drain the others.
	api := &sppctl.Client{Address: netip.AddrPortFrom(address, sppctl.APIPort), Timeout: s.settings.timeout}
	ctl.problem = api.Ping(ctx)
	if ctl.problem != nil {
		return
	}
	s.ctl, ctl.ready = api, ctl.current
	if ctl.ready && primary.runID() != "" {
		counters, primary.problem = api.Primary(ctx)
		primary.ready = primary.problem == nil
	}
}

// handOver makes the secondaries give up the ports that an edit has moved, before others take them. Two threads on one ring would corrupt it.
func (s *switchSync) handOver(ctx context.Context) {
	if s.replaced == nil || !s.primary().ready {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, timeoutsPerStep*s.settings.timeout)
	defer cancel()
	for _, proc := range s.processes {
		interim, moved := s.stack.HandOver(s.replaced, proc.Process)
		if !moved || proc.runID() == "" {
			continue
		}
		// A failure shows again when the process is configured.
		if response, err := s.ctl.Get(ctx, proc.Secondary()); err == nil {
			_, _ = s.ctl.Converge(ctx, proc.Secondary(), response, interim)
		}
	}
}

// configure converges the secondaries in parallel, so that one that hangs holds up no other.
func (s *switchSync) configure(ctx context.Context) {
	if !s.primary().ready {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, timeoutsPerStep*s.settings.timeout)
	defer cancel()
	sent := make([][]sppctl.Call, len(s.processes))
	var all sync.WaitGroup
	for i, proc := range s.processes {
		if proc.Secondary().ID != 0 && proc.runID() != "" {
			all.Go(guard.Func(ctx, func() {
				sent[i], proc.problem = s.convergeSecondary(ctx, proc)
				proc.ready = proc.problem == nil
			}))
		}
	}
	all.Wait()
	for i, proc := range s.processes {
		if proc.ready && len(sent[i]) > 0 {
			s.announce(proc.pod, "Configured", proc.String()+" is configured", list(sent[i]))
		}
	}
	failsWith := func(cause error) bool {
		return slices.ContainsFunc(s.processes, func(proc *liveProcess) bool { return errors.Is(proc.problem, cause) })
	}
	// A sweep waits on every process, so it is skipped while one hangs. Its failure is harmless.
	if failsWith(sppctl.ErrDead) && !failsWith(sppctl.ErrTimeout) {
		_ = s.ctl.Sweep(ctx)
	}
}

// convergeSecondary backs off from calls that did not work, since each attempt may interrupt traffic.
// Any other change to the process is repaired at once.
func (s *switchSync) convergeSecondary(ctx context.Context, proc *liveProcess) (sent []sppctl.Call, err error) {
	who, task := proc.Secondary(), "configure "+proc.Name
	if proc.response, err = s.ctl.Get(ctx, who); err != nil {
		return nil, err
	}
	circumstances := func(plan []sppctl.Call) string { return fmt.Sprint(proc.runID(), plan) }
	if cause := s.history.backingOff(task, circumstances(sppctl.Plan(who.Kind, sppctl.Observed(proc.response), proc.Want))); cause != nil {
		return nil, cause
	}
	result, err := s.ctl.Converge(ctx, who, proc.response, proc.Want)
	proc.response = result.Response
	if err != nil {
		return result.Sent, err
	}
	if len(result.Left) == 0 {
		s.history.succeed(task)
		return result.Sent, nil
	}
	why := cmp.Or(result.Refusal, errors.New("spp-ctl reports success"))
	cause := fmt.Errorf("%w: it would not %s (%s)", errNotConverging, list(result.Left), why.Error())
	s.history.fail(task, circumstances(result.Left), cause, s.settings.shortInterval(), longestPause)
	return result.Sent, cause
}

func list(calls []sppctl.Call) string {
	names := make([]string, len(calls))
	for i, call := range calls {
		names[i] = call.String()
	}
	return condition.Names(names)
}

// liveProcess is a declared process, and what this sync has found out about it.
type liveProcess struct {
	*spp.Process
	// pod is the pod with the process's name, or nil.
	pod *corev1.Pod
	// current says that the pod is up to date and not terminating.
	current, ready bool
	// response is a secondary's last answer, and problem says why a running process is not ready.
	response *v1.Response
	problem  error
}

// runID returns the process's [spp.RunID]. It is empty unless the process runs in a current pod.
func (proc *liveProcess) runID() string {
	if !proc.current {
		return ""
	}
	return spp.RunID(proc.pod)
}

func (s *switchSync) ctlProcess() *liveProcess { return s.processes[0] }

func (s *switchSync) primary() *liveProcess { return s.processes[1] }

func (s *switchSync) matchPods() {
	for _, process := range s.stack.Processes {
		proc := &liveProcess{Process: process}
		s.processes = append(s.processes, proc)
		if i := slices.IndexFunc(s.pods, func(pod *corev1.Pod) bool { return pod.Name == proc.PodName }); i >= 0 {
			proc.pod = s.pods[i]
			proc.current = proc.pod.DeletionTimestamp == nil && s.deletionCause(proc.pod) == ""
			proc.ready = proc.Role == spp.App && proc.current && podinfo.IsReady(proc.pod)
		}
	}
}
