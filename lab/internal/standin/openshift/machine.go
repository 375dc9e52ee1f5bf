package openshift

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nearside-operator/nearside/lab/internal/managers"
	"github.com/nearside-operator/nearside/lab/internal/node"
)

// rebootTime is long enough to watch a pool go through its nodes.
const rebootTime = time.Second

// machine is the state of one node's rollout. StandIn.mu guards it.
type machine struct {
	node *node.Node
	// current and failed are names of renderings.
	current, failed string
	fault           error
	updating        bool
}

func (s *StandIn) survey(nodes []*corev1.Node, target rendering) progress {
	s.mu.Lock()
	defer s.mu.Unlock()
	var p progress
	for _, object := range nodes {
		n := s.Node(object.Name)
		if n == nil {
			continue
		}
		if s.machines[n] == nil {
			s.machines[n] = firstBoot(n, target)
		}
		p.total++
		switch m := s.machines[n]; {
		case m.updating:
			p.updating++
		case m.current == target.Name:
			p.updated++
		case m.failed == target.Name:
			p.faults = append(p.faults, fmt.Sprintf("Node %s is reporting: %v", n.Name, m.fault))
		default:
			p.waiting = append(p.waiting, m)
		}
	}
	return p
}

// firstBoot counts a new node as up to date, unless its pool wants another kubelet configuration.
func firstBoot(n *node.Node, target rendering) *machine {
	m := &machine{node: n}
	if config, err := target.kubeletFor(n.Config); err == nil && equality.Semantic.DeepEqual(config, n.Config) {
		m.current = target.Name
	}
	return m
}

func (s *StandIn) startUpdate(ctx context.Context, m *machine, target rendering) {
	s.mu.Lock()
	defer s.mu.Unlock()
	m.updating = true
	s.updates.Go(func() {
		err := s.update(ctx, m.node, target)
		s.mu.Lock()
		defer s.mu.Unlock()
		m.updating = false
		if err != nil {
			m.failed, m.fault = target.Name, err
		} else {
			m.current, m.failed = target.Name, ""
		}
		s.poke()
	})
}

// update cordons, drains, reboots and uncordons a node. Of a MachineConfig nothing is applied but the reboot.
func (s *StandIn) update(ctx context.Context, n *node.Node, target rendering) error {
	config, err := target.kubeletFor(n.Config)
	if err != nil {
		return err
	}
	if err := managers.Check(n.Machine, config); err != nil {
		return fmt.Errorf("the kubelet would not start: %w", err)
	}
	if err := s.cordon(ctx, n.Name, true); err != nil {
		return err
	}
	if err := wait.PollUntilContextCancel(ctx, time.Second/4, true, func(ctx context.Context) (bool, error) { return s.drain(ctx, n.Name), nil }); err != nil {
		return err
	}
	if err := n.Reboot(ctx, config, rebootTime); err != nil {
		return err
	}
	return s.cordon(ctx, n.Name, false)
}

func (s *StandIn) cordon(ctx context.Context, name string, on bool) error {
	patch := client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"spec":{"unschedulable":%t}}`, on))
	return s.Client.Patch(ctx, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}}, patch)
}

// drain evicts what a drain would, and reports whether none of it is left.
func (s *StandIn) drain(ctx context.Context, name string) (empty bool) {
	var pods corev1.PodList
	empty = s.Client.List(ctx, &pods, client.MatchingFields{"spec.nodeName": name}) == nil
	for _, pod := range pods.Items {
		owner := metav1.GetControllerOf(&pod)
		if podutil.IsPodTerminal(&pod) || owner != nil && (owner.Kind == "DaemonSet" || owner.Kind == "Node") {
			continue
		}
		empty = false
		// A disruption budget may refuse; the next round asks again.
		_ = s.Client.SubResource("eviction").Create(ctx, &pod, &policyv1.Eviction{})
	}
	return empty
}
