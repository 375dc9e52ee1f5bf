package cache

import (
	"context"

	"github.com/prometheus/client_golang/prometheus"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/klog/v2"

	"github.com/nearside-operator/nearside/internal/ledger"
)

func newRefusalCounter() *prometheus.CounterVec {
	counter := prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "nearside_scheduler_kubelet_refusals_total",
		Help: "Pods that this scheduler placed and the kubelet refused, by the kubelet's reason.",
	}, []string{"reason"})
	// Each series starts at 0, or Prometheus would not see its first increase.
	for _, reason := range ledger.RefusalReasons {
		counter.WithLabelValues(reason)
	}
	return counter
}

type podRef struct {
	namespace, name string
	uid             types.UID
}

// countRefusal has to read the pod, because the scheduler's watch never shows a failed one.
func (c *Cache) countRefusal(ctx context.Context, ref podRef) {
	pod, err := c.client.CoreV1().Pods(ref.namespace).Get(ctx, ref.name, metav1.GetOptions{})
	if err != nil || pod.UID != ref.uid {
		return
	}
	reason := ledger.RefusalReason(pod)
	if reason == "" {
		return
	}
	c.refusals.WithLabelValues(reason).Inc()
	klog.FromContext(ctx).Info("The kubelet refused a pod that this scheduler placed",
		"pod", klog.KObj(pod), "node", pod.Spec.NodeName, "reason", pod.Status.Reason, "message", pod.Status.Message)
}
