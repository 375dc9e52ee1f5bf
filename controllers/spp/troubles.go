package spp

import (
	"errors"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	v1 "github.com/nearside-operator/nearside/api/spp/v1"
	"github.com/nearside-operator/nearside/internal/module/spp"
	"github.com/nearside-operator/nearside/internal/module/spp/sppctl"
	"github.com/nearside-operator/nearside/internal/operator/condition"
	"github.com/nearside-operator/nearside/internal/podinfo"
)

const (
	// dialPatience is how long a running process may take to connect, and reportPatience how long a
	// report may take to show that a pod has gone. After that a person is asked to look.
	dialPatience   = time.Minute
	reportPatience = 15 * time.Second
)

func running(pod *corev1.Pod) bool { return spp.Run(pod) != "" }

// waitedFor returns how long every pass has been waiting for something.
func (p *pass) waitedFor(what string) time.Duration {
	since, known := p.waitingBefore[what]
	if !known {
		since = time.Now()
	}
	p.memory.waiting[what] = since
	return time.Since(since)
}

// troubles says why each process is not ready.
func (p *pass) troubles() error {
	var troubles []error
	var later []string
	for _, m := range p.members {
		if m.ready {
			continue
		}
		if trouble := p.troubleOf(m); trouble != nil {
			troubles = append(troubles, trouble)
		} else {
			later = append(later, m.Name)
		}
	}
	if len(later) > 0 {
		troubles = append(troubles, condition.Waiting(v1.ReasonStarting, "waiting for %s", condition.Names(later)))
	}
	return errors.Join(troubles...)
}

// troubleOf returns nil for a process that only waits for its turn. One that is silent is never
// restarted for that, since it may well be forwarding.
func (p *pass) troubleOf(m *member) error {
	switch {
	case !m.current:
		return nil
	case m.trouble == nil:
		return podTrouble(m.pod)
	case errors.Is(m.trouble, errNotConverging):
		return condition.Blocked(v1.ReasonNotConverging, "%s %v; see the log of pod %s", m.Name, m.trouble, m.PodName)
	case !errors.Is(m.trouble, sppctl.ErrTimeout) && p.waitedFor(m.run()) < dialPatience:
		return condition.Waiting(v1.ReasonStarting, "%s: %v", m.Name, m.trouble)
	}
	return condition.Blocked(v1.ReasonNotAnswering, "%s: %v; see the log of pod %s, and delete that pod to restart it", m.Name, m.trouble, m.PodName)
}

func podTrouble(pod *corev1.Pod) error {
	if c := podinfo.Condition(pod, corev1.PodScheduled); c.Status == corev1.ConditionFalse {
		return condition.Blocked(v1.ReasonNoRoom, "pod %s cannot be scheduled: %.500s", pod.Name, c.Message)
	}
	for _, status := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		waiting, last := status.State.Waiting, status.LastTerminationState.Terminated
		switch {
		case waiting == nil, waiting.Reason == "ContainerCreating", waiting.Reason == "PodInitializing":
		case last != nil:
			return condition.Blocked(v1.ReasonPodFailing, "pod %s is in %s after exit code %d: %s", pod.Name, waiting.Reason, last.ExitCode, tail(last.Message))
		default:
			return condition.Blocked(v1.ReasonPodFailing, "pod %s is in %s: %.500s", pod.Name, waiting.Reason, waiting.Message)
		}
	}
	return nil
}

// tail is the end of a log, where the cause of an exit stands.
func tail(log string) string {
	runes := []rune(log)
	return string(runes[max(len(runes)-500, 0):])
}
