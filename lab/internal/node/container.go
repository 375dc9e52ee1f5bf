package node

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"

	"github.com/nearside-operator/nearside/internal/module/guard"
	"github.com/nearside-operator/nearside/lab/internal/process"
)

// Program is one of Nearside's programs. A container whose command has this base name really runs.
type Program string

// The programs that a lab node runs.
const (
	Manager   Program = "nearside"
	Exporter  Program = "resource-topology-exporter"
	Scheduler Program = "nearside-scheduler"
	// Plugin runs in the Helm chart's hooks.
	Plugin Program = "kubectl-numa"
)

// Programs lists them all.
var Programs = []Program{Manager, Exporter, Scheduler, Plugin}

// Restarts back off as a kubelet's do, but faster.
const (
	firstBackoff   = 500 * time.Millisecond
	longestBackoff = 8 * time.Second
)

// container is one container of a pod.
type container struct {
	worker *worker
	spec   *corev1.Container
	init   bool
	// program is empty for a container that runs nothing.
	program Program

	// These are guarded by the worker's lock.
	process         *process.Process
	state, previous corev1.ContainerState
	ready           bool
	starts          int32
}

func newContainer(w *worker, spec *corev1.Container, init bool) *container {
	c := &container{worker: w, spec: spec, init: init}
	c.state.Waiting = &corev1.ContainerStateWaiting{Reason: "ContainerCreating"}
	if standIn := w.node.standIn.Load(); standIn != nil && (*standIn).Plays(spec) {
		c.program = standInProgram
	} else if len(spec.Command) > 0 && slices.Contains(Programs, Program(path.Base(spec.Command[0]))) {
		c.program = Program(path.Base(spec.Command[0]))
	}
	return c
}

// runsOnce tells a plain init container from a sidecar or an app container.
func (c *container) runsOnce() bool { return c.init && !podutil.IsRestartableInitContainer(c.spec) }

// Processes returns the node's running containers of a program.
func (n *Node) Processes(program Program) []*process.Process {
	var processes []*process.Process
	for _, w := range n.allWorkers() {
		w.mu.Lock()
		for _, c := range w.containers {
			if c.program == program && c.process != nil {
				processes = append(processes, c.process)
			}
		}
		w.mu.Unlock()
	}
	return processes
}

func (c *container) logFile() string {
	return c.worker.node.cluster.LogFile(c.worker.pod.Namespace + "_" + c.worker.pod.Name + "_" + c.spec.Name)
}

// supervise runs the container's program, again and again, until it is done or the context ends.
func (c *container) supervise(ctx context.Context) (succeeded bool) {
	node := c.worker.node
	backoff := firstBackoff
	for node.programs[c.program].wait(ctx) == nil && node.up.wait(ctx) == nil {
		began := time.Now()
		p, err := c.start(ctx)
		if err != nil {
			c.setWaiting("CreateContainerError", err.Error())
			guard.Sleep(ctx, firstBackoff)
			continue
		}
		code := c.await(ctx, p)
		if ctx.Err() != nil || !c.restartsAfter(code) {
			return code == 0 && ctx.Err() == nil
		}
		if time.Since(began) > longestBackoff {
			backoff = firstBackoff
		}
		c.setWaiting("CrashLoopBackOff", fmt.Sprintf("back-off %s restarting container %s", backoff, c.spec.Name))
		guard.Sleep(ctx, backoff)
		backoff = min(2*backoff, longestBackoff)
	}
	return false
}

// life is one run of a container: a host process, or a stand-in.
type life interface {
	Done() <-chan struct{}
	ExitCode() int
	Kill()
	Stop(grace time.Duration)
}

func (c *container) start(ctx context.Context) (life, error) {
	if c.program == standInProgram {
		return c.startStandIn(ctx)
	}
	spec, err := c.command(ctx)
	if err != nil {
		return nil, err
	}
	// Under the lock, Suspend either finds the process or keeps it from starting.
	c.worker.mu.Lock()
	defer c.worker.mu.Unlock()
	if node := c.worker.node; !node.programs[c.program].isOpen() || !node.up.isOpen() {
		return nil, errors.New("held back by the lab")
	}
	c.process, err = process.Start(spec)
	return c.process, err
}

// await probes a process until it exits or has to be stopped, and returns its exit code.
func (c *container) await(ctx context.Context, p life) int {
	c.setRunning(c.spec.ReadinessProbe == nil && c.spec.StartupProbe == nil)
	stopProbes := c.startProbes(ctx, p)
	select {
	case <-p.Done():
	case <-ctx.Done():
		grace, _ := c.worker.grace()
		p.Stop(grace)
	}
	stopProbes()
	message := ""
	if p.ExitCode() != 0 {
		message = process.Tail(c.logFile(), 5)
	}
	c.setTerminated(p.ExitCode(), message)
	return p.ExitCode()
}

// restartsAfter applies the restart policy. An app container that is done ends its pod.
func (c *container) restartsAfter(code int) bool {
	switch policy := c.worker.pod.Spec.RestartPolicy; {
	case c.runsOnce():
		return code != 0
	case c.init || policy == corev1.RestartPolicyAlways || policy == corev1.RestartPolicyOnFailure && code != 0:
		return true
	case code == 0:
		c.worker.finish(outcome{phase: corev1.PodSucceeded})
	default:
		c.worker.finish(outcome{phase: corev1.PodFailed})
	}
	return false
}

func (c *container) setWaiting(reason, message string) {
	c.worker.change(func() {
		if c.state.Terminated != nil {
			c.previous = c.state
		}
		c.state = corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: reason, Message: message}}
	})
}

func (c *container) setRunning(ready bool) {
	c.worker.change(func() {
		c.starts++
		c.state, c.ready = corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: now()}}, ready
	})
}

func (c *container) setTerminated(code int, message string) {
	c.worker.change(func() { c.terminate(code, message) })
}

func (c *container) terminate(code int, message string) {
	terminated := &corev1.ContainerStateTerminated{
		ExitCode: int32(code), Reason: "Completed", Message: message, StartedAt: c.state.Running.StartedAt, FinishedAt: now(),
	}
	if code != 0 {
		terminated.Reason = "Error"
	}
	c.process, c.state, c.ready = nil, corev1.ContainerState{Terminated: terminated}, c.runsOnce() && code == 0
}

// currentStatus needs the worker's lock.
func (c *container) currentStatus() corev1.ContainerStatus {
	if c.worker.stopped && c.state.Running != nil {
		c.terminate(0, "")
	}
	status := corev1.ContainerStatus{
		Name: c.spec.Name, Image: c.spec.Image, State: c.state, LastTerminationState: c.previous,
		Ready: c.ready, Started: new(c.state.Running != nil), RestartCount: max(c.starts-1, 0),
	}
	if c.starts > 0 {
		status.ContainerID = fmt.Sprintf("lab://%s-%s-%d", c.worker.pod.UID, c.spec.Name, c.starts)
	}
	return status
}
