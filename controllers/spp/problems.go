package spp

import (
	"errors"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	v1 "github.com/nearside-operator/nearside/api/spp/v1"
	"github.com/nearside-operator/nearside/internal/module/spp/sppctl"
	"github.com/nearside-operator/nearside/internal/operator/condition"
	"github.com/nearside-operator/nearside/internal/podinfo"
)

const (
	// connectTimeout is how long a running process may take to connect, and reportTimeout how long a
	// report may take to show that a pod has gone. After that a person is asked to look.
	connectTimeout = time.Minute
	reportTimeout  = 15 * time.Second
)

// overwrittenPort is how an nfv lists a port whose type it has lost.
const overwrittenPort = "udf"

// waitedFor returns how long every sync has been waiting for something.
func (s *switchSync) waitedFor(what string) time.Duration {
	since, known := s.waitingBefore[what]
	if !known {
		since = time.Now()
	}
	s.history.waiting[what] = since
	return time.Since(since)
}

// problems says why each process is not ready.
func (s *switchSync) problems() error {
	var problems []error
	var later []string
	for _, proc := range s.processes {
		if proc.ready {
			continue
		}
		if problem := s.problemOf(proc); problem != nil {
			problems = append(problems, problem)
		} else {
			later = append(later, proc.Name)
		}
	}
	if len(later) > 0 {
		problems = append(problems, condition.Waiting(v1.ReasonStarting, "waiting for %s", condition.Names(later)))
	}
	return errors.Join(problems...)
}

// problemOf returns nil for a process that only waits for its turn. A process that does not answer is never
// restarted for that, since it may still be forwarding.
func (s *switchSync) problemOf(proc *liveProcess) error {
	switch {
	case !proc.current:
		return nil
	case proc.problem == nil:
		return podProblem(proc.pod)
	case errors.Is(proc.problem, errNotConverging) && slices.Contains(proc.response.Ports, overwrittenPort):
		return condition.Blocked(v1.ReasonNotConverging, "%s has lost its first port, as it was once told to add a tap or a pipe; delete pod %s to restart it",
			proc.Name, proc.PodName)
	case errors.Is(proc.problem, errNotConverging):
		return condition.Blocked(v1.ReasonNotConverging, "%s %v; see the log of pod %s", proc.Name, proc.problem, proc.PodName)
	case !errors.Is(proc.problem, sppctl.ErrTimeout) && s.waitedFor(proc.runID()) < connectTimeout:
		return condition.Waiting(v1.ReasonStarting, "%s: %v", proc.Name, proc.problem)
	}
	return condition.Blocked(v1.ReasonNotAnswering, "%s: %v; see the log of pod %s, and delete that pod to restart it", proc.Name, proc.problem, proc.PodName)
}

func podProblem(pod *corev1.Pod) error {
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
