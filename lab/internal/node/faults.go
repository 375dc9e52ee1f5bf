package node

import (
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/kubelet/config/v1beta1"

	"github.com/nearside-operator/nearside/internal/module/guard"
	"github.com/nearside-operator/nearside/lab/internal/managers"
)

// Kill sends SIGKILL to the node's containers of a program, which then restart.
// It returns how many it killed.
func (n *Node) Kill(program Program) int {
	processes := n.Processes(program)
	for _, p := range processes {
		p.Kill()
	}
	return len(processes)
}

// Suspend kills the node's containers of a program, and starts none until resume is called.
func (n *Node) Suspend(program Program) (resume func()) {
	resume = n.programs[program].shut()
	n.Kill(program)
	return resume
}

// SetDevices has a device plugin register or report a change, and updates the Node.
func (n *Node) SetDevices(ctx context.Context, resource string, devices []managers.Device) error {
	if err := n.Kubelet.SetDevices(resource, devices); err != nil {
		return err
	}
	return n.updateStatus(ctx, corev1.ConditionTrue)
}

// KubeletRuns is false while the kubelet is stopped, or the node is down.
func (n *Node) KubeletRuns() bool { return n.up.isOpen() }

// StopKubelet stops admission, status updates, container restarts and the
// kubelet's servers. Running containers carry on.
func (n *Node) StopKubelet() {
	n.lifecycle.Lock()
	defer n.lifecycle.Unlock()
	if n.stopKubelet != nil {
		n.markUp = n.up.shut()
		n.stopKubelet()
		n.stopKubelet = nil
	}
}

// StartKubelet starts a stopped kubelet from its state files.
func (n *Node) StartKubelet(ctx context.Context) error {
	n.lifecycle.Lock()
	defer n.lifecycle.Unlock()
	if n.stopKubelet != nil {
		return fmt.Errorf("node %s: the kubelet is already running", n.Name)
	}
	refused, err := n.Kubelet.Restart()
	if err != nil {
		return fmt.Errorf("node %s: %w", n.Name, err)
	}
	n.fail(refused)
	if err := n.updateStatus(ctx, corev1.ConditionTrue); err != nil {
		return err
	}
	return n.startKubelet(ctx)
}

// Reboot takes the node down for a while, and brings it back with another
// kubelet configuration and no state files. A configuration that the kubelet
// would reject is an error, and the node stays up.
func (n *Node) Reboot(ctx context.Context, config *v1beta1.KubeletConfiguration, downtime time.Duration) error {
	if err := managers.Check(n.Machine, config); err != nil {
		return fmt.Errorf("the kubelet would not start: %w", err)
	}
	n.StopKubelet()
	n.lifecycle.Lock()
	defer n.lifecycle.Unlock()
	for _, program := range Programs {
		n.Kill(program)
	}
	wentDown := n.updateStatus(ctx, corev1.ConditionFalse)
	guard.Sleep(ctx, downtime)
	refused, err := n.Kubelet.Reboot(config)
	n.fail(refused)
	if err := errors.Join(wentDown, err, n.writeConfig()); err != nil {
		return err
	}
	if err := n.updateStatus(ctx, corev1.ConditionTrue); err != nil {
		return err
	}
	return n.startKubelet(ctx)
}
