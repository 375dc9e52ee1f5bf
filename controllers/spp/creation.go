package spp

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	v1 "github.com/nearside-operator/nearside/api/spp/v1"
	"github.com/nearside-operator/nearside/internal/module/spp"
	"github.com/nearside-operator/nearside/internal/operator/condition"
	"github.com/nearside-operator/nearside/internal/podinfo"
)

// appStartTimeout is how long an app that does not get ready holds back the next.
const appStartTimeout = time.Minute

// createPod creates the first missing pod that may start. One at a time, the kubelet admits them in the
// order for which the node was chosen.
func (s *switchSync) createPod(ctx context.Context) error {
	if slices.ContainsFunc(s.pods, awaitsScheduler) {
		return nil
	}
	var failures []error
	for i, proc := range s.processes {
		if proc.ready {
			s.history.succeed(proc.PodName)
		}
		if proc.pod != nil || !s.mayStart(proc, s.processes[:i]) {
			continue
		}
		// A pod that cannot be made does not keep the later ones from being restored.
		failures = append(failures, s.start(ctx, proc))
		if proc.pod != nil {
			break
		}
	}
	return errors.Join(failures...)
}

func awaitsScheduler(pod *corev1.Pod) bool {
	return pod.DeletionTimestamp == nil && pod.Spec.NodeName == "" && podinfo.Condition(pod, corev1.PodScheduled).Status != corev1.ConditionFalse
}

func (s *switchSync) mayStart(proc *liveProcess, earlier []*liveProcess) bool {
	if slices.ContainsFunc(s.pods, func(pod *corev1.Pod) bool { return proc.Conflicts(spp.IdentityOf(pod)) }) {
		return false
	}
	if proc.Role == spp.Ctl {
		return true
	}
	if slices.ContainsFunc(s.pods, s.mayHoldLcores) {
		return false
	}
	switch proc.Role {
	case spp.Primary:
		return s.ctlProcess().ready && !slices.ContainsFunc(s.pods, dependent)
	case spp.App:
		return !slices.ContainsFunc(earlier, holdsBackApps)
	}
	return s.primary().ready
}

// mayHoldLcores reports whether a pod of an earlier spec still runs. The edit may have given its lcores and ports to another process.
func (s *switchSync) mayHoldLcores(pod *corev1.Pod) bool {
	return spp.IdentityOf(pod).Role != spp.Ctl && spp.RunID(pod) != "" && s.stack.ProcessOf(pod, s.site()) == nil
}

func holdsBackApps(proc *liveProcess) bool {
	if proc.Role == spp.App && proc.current && time.Since(proc.pod.CreationTimestamp.Time) > appStartTimeout {
		return false
	}
	return !proc.ready && proc.Role != spp.Pcap
}

// start creates or adopts a process's pod, or returns why it cannot.
func (s *switchSync) start(ctx context.Context, proc *liveProcess) error {
	if cause := s.history.backingOff(proc.PodName, ""); cause != nil {
		return cause
	}
	existing, err := s.FindPod(ctx, s.object.Namespace, proc.PodName)
	if err != nil {
		return fmt.Errorf("reading pod %s: %w", proc.PodName, err)
	}
	if existing != nil { // the cache lags, or the pod has lost its label
		if err := s.checkOwner(existing); err != nil {
			return err
		}
		proc.pod, proc.current = existing, existing.DeletionTimestamp == nil
		return s.label(ctx, existing)
	}
	site := s.site()
	site.PrimaryRun = s.primary().runID()
	if site.CPUStep, err = s.checkRoom(ctx, proc); err != nil {
		return err
	}
	if proc.pod, err = s.CreatePod(ctx, s.object, s.stack.Pod(proc.Process, site)); err != nil {
		return err
	}
	proc.current = true
	s.announce(proc.pod, "Created", proc.String()+" is created")
	return nil
}

// checkRoom holds back a pod that the kubelet would refuse. It leaves the other checks to the scheduler,
// and an outdated report never keeps a switch from being restored.
func (s *switchSync) checkRoom(ctx context.Context, proc *liveProcess) (cpuStep int, err error) {
	if !s.stack.Exclusive() || proc.Role == spp.Ctl {
		return 1, nil
	}
	fit, err := s.judge(ctx, s.stack, s.node, []*spp.Process{proc.Process})
	if err != nil || !fit.ByKubelet {
		return fit.CPUStep, err
	}
	if s.waitedFor("room for "+proc.PodName) < reportTimeout {
		return 0, condition.Waiting(v1.ReasonStarting, "node %s has no room yet %s", fit.Hostname, fit.Refusal)
	}
	return 0, condition.Blocked(v1.ReasonNoRoom, "the kubelet of node %s would refuse the switch %s; free some there, or ask for less", fit.Hostname, fit.Refusal)
}
