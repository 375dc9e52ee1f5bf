package plugin

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/nearside-operator/nearside/internal/module/tokens"
	"github.com/nearside-operator/nearside/internal/numa"
)

const (
	tokensChanging = "node(s) have a change of tokens that their report does not show yet"
	// tokensRetry is the pause before a pod is tried again on such a node. The change may be undone with no new report.
	tokensRetry = time.Second
)

// checkTokens keeps a pod with tokens off a node whose agent is about to list others.
// The kubelet could otherwise refuse the pod, or pin its CPUs in another zone than the report predicts.
func (s *claiming) checkTokens(ctx context.Context, node fwk.NodeInfo, states *numa.Node) *fwk.Status {
	if s.tokens == nil || states == nil || s.tokensAreReported(node, states) {
		return nil
	}
	s.retry.Do(func() { time.AfterFunc(tokensRetry, func() { s.plugin.activate(ctx, s.pod) }) })
	return fwk.NewStatus(fwk.UnschedulableAndUnresolvable, tokensChanging)
}

func (s *claiming) tokensAreReported(node fwk.NodeInfo, states *numa.Node) bool {
	agent := s.agentOn(node)
	if agent == nil {
		return false
	}
	offer, reported := tokens.OfferOf(agent)
	for resource := range s.tokens {
		reported = reported && offer.ShownBy(states, resource)
	}
	return reported
}

// agentOn returns nil if the node has no token agent, or the pod no tokens.
func (s *claiming) agentOn(node fwk.NodeInfo) *corev1.Pod {
	if s.tokens == nil {
		return nil
	}
	for _, info := range node.GetPods() {
		if tokens.IsAgent(info.GetPod(), s.plugin.namespace) {
			return info.GetPod()
		}
	}
	return nil
}

// tokensStand reports whether the node still has the offer by which the pod was judged. The module changes no offer once
// it has seen the pod's allocation, but may have done so just before. It asks the server, since a watch could be behind.
func tokensStand(ctx context.Context, state fwk.CycleState) bool {
	s := claimingOf(state)
	if s == nil || s.agent == nil {
		return true
	}
	agent, err := s.plugin.handle.ClientSet().CoreV1().Pods(s.agent.Namespace).Get(ctx, s.agent.Name, metav1.GetOptions{})
	return err == nil && agent.DeletionTimestamp == nil && agent.Annotations[tokens.OfferAnnotation] == s.agent.Annotations[tokens.OfferAnnotation]
}

// awaitsRelease reports whether only its tokens keep the pod from taking misaligned devices.
func (s *claiming) awaitsRelease() bool { return s.onlyPrefers() && tokens.Steered(s.pod) }
