package node

import (
	"context"
	"fmt"
	"os"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/kubernetes/third_party/forked/golang/expansion"

	"github.com/nearside-operator/nearside/lab/internal/managers"
)

// standInProgram marks the containers that a stand-in plays.
const standInProgram Program = "stand-in"

// StandIn plays, inside the lab's own process, programs that cannot run here.
type StandIn interface {
	Plays(*corev1.Container) bool
	// Run returns when the program exits or ctx ends. An error is its last words, and exit code 1.
	Run(ctx context.Context, task Task) error
}

// Task is one run of a container.
type Task struct {
	Node *Node
	Pod  *corev1.Pod
	// Command has its arguments, expanded as by a kubelet.
	Command []string
	// Address is the pod's.
	Address string
	// Placement is what the kubelet's managers gave the container.
	Placement managers.Placement
}

// SetStandIn applies to the pods that the node admits from now on.
func (n *Node) SetStandIn(standIn StandIn) { n.standIn.Store(&standIn) }

type standInLife struct {
	cancel func()
	done   chan struct{}
	code   int
}

func (c *container) startStandIn(ctx context.Context) (life, error) {
	env, err := c.environment()
	if err != nil {
		return nil, err
	}
	w := c.worker
	task := Task{Node: w.node, Pod: w.pod, Address: w.address, Placement: w.node.Kubelet.Placement(w.pod.UID)[c.spec.Name]}
	for _, arg := range slices.Concat(c.spec.Command, c.spec.Args) {
		task.Command = append(task.Command, expansion.Expand(arg, expansion.MappingFuncFor(env)))
	}
	ctx, cancel := context.WithCancel(ctx)
	l := &standInLife{cancel: cancel, done: make(chan struct{})}
	go func() {
		defer close(l.done)
		defer cancel()
		if err := (*w.node.standIn.Load()).Run(ctx, task); err != nil {
			l.code = 1
			_ = os.WriteFile(c.logFile(), fmt.Appendln(nil, err), 0o600) // the exit code tells the rest
		}
	}()
	return l, nil
}

func (l *standInLife) Done() <-chan struct{} { return l.done }

func (l *standInLife) ExitCode() int {
	<-l.done
	return l.code
}

func (l *standInLife) Kill() {
	l.cancel()
	<-l.done
}

func (l *standInLife) Stop(time.Duration) { l.Kill() }
